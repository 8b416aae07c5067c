"""The analyses. Each turns a table into a study, runs the engine and wraps the result.

Their keywords are declared in `options.py`, and so is the help on each.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar, cast, get_args

from bayesift.choices import Distribution
from bayesift.data.names import join, nearest
from bayesift.data.options import check_choice
from bayesift.data.outcomes.grades import UNORDERED
from bayesift.data.prepare import response_study, survival_study
from bayesift.data.pricing import read_costs
from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES, GLM_FAMILIES
from bayesift.inference.state import State
from bayesift.messages import Setting
from bayesift.options import (
    KEYWORDS,
    CoxOptions,
    GlmOptions,
    Keyword,
    ParametricOptions,
    ResponseOptions,
    SurvivalOptions,
    UtilityOptions,
    declared,
    values_for,
)
from bayesift.posterior import Posterior
from bayesift.search.analysis import Analysis
from bayesift.search.settings import Settings

if TYPE_CHECKING:
    from bayesift.data.study import Study
    from bayesift.decision import Decision

Arguments = ParamSpec("Arguments")
Given = TypeVar("Given")
Returned = TypeVar("Returned")

_HELP_WIDTH = 116
_HELP = """{summary}

Args:
    data: A pandas or Polars frame, or the path of a table.
{keywords}

Raises:
    InputError: If the data or the settings cannot be analysed as given.
"""


def _taking(
    options: Callable[Arguments, Given],
) -> Callable[[Callable[[Given], Returned]], Callable[Arguments, Returned]]:
    """Turns a function of one class of options into a function of its fields, with their signature and their help."""
    keywords = declared(cast(type, options))
    parameters = [inspect.Parameter("data", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=object)]
    parameters += map(_parameter, keywords.values())

    def decorate(analyse: Callable[[Given], Returned]) -> Callable[Arguments, Returned]:
        signature = inspect.signature(analyse).replace(parameters=parameters)

        @functools.wraps(analyse)
        def public(*arguments: Arguments.args, **named: Arguments.kwargs) -> Returned:
            _check_call(analyse.__name__, signature, arguments, named)
            return analyse(options(*arguments, **named))

        public.__signature__ = signature  # type: ignore[attr-defined]
        public.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        public.__annotations__["return"] = signature.return_annotation
        public.__doc__ = _HELP.format(
            summary=inspect.getdoc(analyse), keywords="\n".join(map(_help, keywords.values()))
        )
        return public

    return decorate


def _parameter(keyword: Keyword) -> inspect.Parameter:
    default = inspect.Parameter.empty if keyword.required else keyword.default
    return inspect.Parameter(
        keyword.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=keyword.annotation
    )


def _help(keyword: Keyword) -> str:
    sentences = [f"{keyword.name}:", keyword.option.help]
    if keyword.choices:
        names = [f'"{choice}"' for choice in keyword.choices]
        sentences.append(f"Give {join(names, word='or', most=len(names))}.")
    if keyword.option.takes == "offer":
        sentences.append("Give True for all the candidates, or name some.")
    text = " ".join([*sentences, keyword.option.in_python])
    return textwrap.fill(text, _HELP_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8, break_on_hyphens=False)


def _check_call(
    function: str, signature: inspect.Signature, arguments: tuple[object, ...], named: dict[str, object]
) -> None:
    """Python's own complaint would name the class of options, and would suggest nothing."""
    for name in named:
        if name not in signature.parameters:
            if others := [f"`{other}`" for other, keywords in KEYWORDS.items() if name in keywords]:
                template = "{setting} is for {others}, and `{function}` has no use for it. Leave it out."
                raise InputError(template, setting=Setting(name), others=join(others), function=function)
            near = nearest(name, list(signature.parameters))
            advice = f" Did you mean {near[0]!r}?" if near else ""
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}.{advice}")
    try:
        signature.bind(*arguments, **named)
    except TypeError as error:
        raise TypeError(f"{function}(): {error}") from None


@_taking(CoxOptions)
def cox(given: CoxOptions) -> Posterior:
    """Bayesian variable selection and model averaging for Cox regression."""
    # Settings are checked first, so that a mistake in them costs no wait for a large file.
    settings = Settings(**values_for(Settings, given))
    study = survival_study(given.data, **values_for(SurvivalOptions, given))
    return _posterior(study, settings)


@_taking(ParametricOptions)
def parametric(given: ParametricOptions) -> Posterior:
    """Bayesian variable selection and model averaging for accelerated failure time models."""
    check_choice("distribution", given.distribution, get_args(Distribution))
    settings = Settings(**values_for(Settings, given))
    rule = FAMILIES[given.distribution].outcome_rule
    return _posterior(survival_study(given.data, family=rule, **values_for(SurvivalOptions, given)), settings)


@_taking(GlmOptions)
def glm(given: GlmOptions) -> Posterior:
    """Bayesian variable selection and model averaging for generalised linear models."""
    if given.family in ("multinomial", "nominal", "categorical"):
        raise InputError(UNORDERED, about="family", ordinal=Setting("family", "ordinal"))
    check_choice("family", given.family, GLM_FAMILIES)
    settings = Settings(**values_for(Settings, given))
    rule = GLM_FAMILIES[given.family].outcome_rule
    study = response_study(given.data, family=rule, **values_for(ResponseOptions, given))
    return _posterior(study, settings)


def _posterior(study: Study, settings: Settings) -> Posterior:
    if settings.costs is not None:
        settings = dataclasses.replace(settings, costs=read_costs(settings.costs, study.terms))
    return Posterior(State.of(Analysis(study, settings)))


@_taking(UtilityOptions)
def maximize_utility(given: UtilityOptions) -> Decision:
    """Find the variables, and the cutoff, that are worth the most money per case.

    Here `missing="impute"` is "median", since a rule must work from the columns that it pays for.
    """
    from bayesift.decision import Decision
    from bayesift.inference.decision_record import DecisionRecord
    from bayesift.search.utility.decide import decide

    run = decide(_study_for_utility(given), given)
    return Decision(DecisionRecord.of(run), run.study, lambda: run)


def _study_for_utility(given: UtilityOptions) -> Study:
    named = {name for name in ("response", "time", "event", "horizon") if getattr(given, name) is not None}
    if named not in ({"response"}, {"time", "event", "horizon"}):
        raise InputError("Give either {@response}, a yes/no outcome, or all of {@time}, {@event} and {@horizon}.")
    if given.missing == "impute":
        given = dataclasses.replace(given, missing="median")
    if given.time is not None:
        return survival_study(given.data, **values_for(SurvivalOptions, given))
    if given.start is not None:
        raise InputError("{@start} is only for a {@time} that holds dates. Leave it out.")
    if given.competing is not None:
        raise InputError("{@competing} is only for a {@time} to an event. Leave it out.")
    return response_study(given.data, **values_for(ResponseOptions, given))
