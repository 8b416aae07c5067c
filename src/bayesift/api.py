"""The three analyses. Each turns a table into a study, runs the engine and wraps the result."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bayesift.data.options import check_choice
from bayesift.data.prepare import response_study, survival_study
from bayesift.data.pricing.costs import read_costs
from bayesift.errors import InputError
from bayesift.families.registry import GLM_FAMILIES
from bayesift.posterior import Posterior
from bayesift.search.analysis import Analysis
from bayesift.search.settings import Settings

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike

    from bayesift.data.study import Study
    from bayesift.decision import Decision
    from bayesift.runtime.progress import Progress
    from bayesift.scores.evidence import Evidence
    from bayesift.scores.priors import ModelPrior
    from bayesift.scores.utility.payoffs import Payoffs
    from bayesift.search.base import Search

Names = str | Sequence[str] | None


def cox(
    data: Any,
    *,
    time: str,
    event: str,
    event_value: object = None,
    competing: object = None,
    strata: Names = None,
    start: object = None,
    entry: str | None = None,
    id: str | None = None,
    cluster: str | None = None,
    censor_time: str | None = None,
    ties: str = "efron",
    terms: Names = None,
    always: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    curves: bool | Names = False,
    interactions: bool | Names = False,
    varying: bool | Names = False,
    missing: str = "impute",
    missing_values: object = None,
    weights: str | None = None,
    evidence: str | Evidence = "auto",
    model_prior: str | ModelPrior = "auto",
    max_size: int | None = None,
    costs: Any = None,
    cost_weight: float | None = None,
    budget: float | None = None,
    search: str | Search = "auto",
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = None,
) -> Posterior:
    """Bayesian variable selection and model averaging for Cox regression.

    Args:
        data: A pandas or Polars frame, or the path of a table.
        time: The column of follow-up times.
        event: The column that says whether follow-up ended in the event.
        event_value: The value that means the event, unless the column is 0/1, true/false or yes/no.
        competing: The values of `event` that are other causes, which rule the event out. By default, all beside the
            event and a plain code for censoring. An empty list makes them censoring.
        strata: Columns whose combinations each have their own baseline hazard.
        start: Where `time` holds dates: the column of dates, or one date, from which follow-up runs, in days.
        entry: The column of entry times, for delayed entry or start-stop rows.
        id: The column that names the subject of start-stop rows. Subjects with repeated events are clusters.
        cluster: The column whose rows share an effect, such as a centre, a family or a patient with two eyes.
        censor_time: The column of times at which follow-up would have ended without the event.
        ties: "efron" or "breslow".
        terms: The candidates: columns, or a formula such as "spline(age) + log(bili) + bili:sex". By default,
            every other column.
        always: Terms that are in every model.
        exclude: Columns to leave out.
        categorical: Numeric columns to treat as factors.
        curves: True, or some numeric candidates: offer `curve(x)`, the part of an effect that a straight line misses.
        interactions: True, or some candidates: offer `a:b` for their pairs. One name is paired with all the others.
        varying: True, or some candidates: offer `varying(x)`, a hazard ratio that changes with time.
        missing: "impute" gaps as unknowns of the posterior, "drop" incomplete rows, fill in the "median", or raise an
            "error".
        missing_values: Further marks of a missing cell, such as 999: a list for every column, or a mapping from a
            column to its list. Giving it, even empty, also says that any other such code is a real value.
        weights: A column of whole-number frequency weights.
        evidence: "auto", "conventional", "adaptive", "robust", "bic" or "pimom", or one of their classes with its
            settings. "auto" is conventional, or adaptive where the free terms outnumber the events.
        model_prior: "auto", "scott-berger", "uniform", `Bernoulli` or `Sparse`. "auto" is Scott-Berger, or sparse
            under the adaptive evidence where the free terms outnumber the events.
        max_size: The most free terms in a model.
        costs: Each column's cost: a mapping, or a table with `variable`, `cost`, `group` and `group_cost`.
        cost_weight: How much costs count against a model. 1 by default, or 0 with a budget.
        budget: The most that a model may cost.
        search: "auto", "enumerate", "gibbs", "mc3", "rjmcmc" or "tempered", or a class such as `Gibbs`.
        seed: Fixes the answer, whatever `jobs` is.
        jobs: How many cores to use. By default, all.
        progress: True or False to force or hide the bar, or a function of the share done and a label.

    Raises:
        InputError: If the data or the settings cannot be analysed as given.
    """
    return _posterior(survival_study, locals())


def glm(
    data: Any,
    *,
    response: str,
    family: str = "binomial",
    event_value: object = None,
    trials: str | None = None,
    offset: str | None = None,
    cluster: str | None = None,
    matched: str | None = None,
    terms: Names = None,
    always: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    curves: bool | Names = False,
    interactions: bool | Names = False,
    missing: str = "impute",
    missing_values: object = None,
    weights: str | None = None,
    evidence: str | Evidence = "auto",
    model_prior: str | ModelPrior = "auto",
    max_size: int | None = None,
    costs: Any = None,
    cost_weight: float | None = None,
    budget: float | None = None,
    search: str | Search = "auto",
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = None,
) -> Posterior:
    """Bayesian variable selection and model averaging for generalised linear models.

    The keywords from `terms` on are those of `cox`, but for `varying`.

    Args:
        data: A pandas or Polars frame, or the path of a table.
        response: The column of outcomes.
        family: "binomial", "poisson", "negative-binomial" or "gaussian".
        event_value: For a yes/no outcome, the value that means yes.
        trials: The column of trials, where a binomial response counts successes.
        offset: A column that is added to the linear predictor, such as the log of exposure.
        cluster: The column whose rows share an effect, such as a centre, a family or a patient with two eyes.
        matched: The column that names each matched set of cases and controls, for conditional logistic regression.
    """
    check_choice("family", family, GLM_FAMILIES)
    return _posterior(response_study, locals() | {"family": GLM_FAMILIES[family].outcome_rule})


def maximize_utility(
    data: Any,
    *,
    response: str | None = None,
    time: str | None = None,
    event: str | None = None,
    horizon: float | None = None,
    start: object = None,
    costs: Any,
    payoffs: Payoffs,
    event_value: object = None,
    competing: object = None,
    splits: int | ArrayLike = 100,
    validation_share: float = 1 / 3,
    budget: float | None = None,
    search: str = "auto",
    terms: Names = None,
    always: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    curves: bool | Names = False,
    interactions: bool | Names = False,
    missing: str = "impute",
    missing_values: object = None,
    weights: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = None,
) -> Decision:
    """Find the variables, and the cutoff, that are worth the most money per case.

    The keywords not listed here are those of `cox`.

    Args:
        data: A pandas or Polars frame, or the path of a table.
        response: The column of yes/no outcomes.
        time: Instead of `response`, the column of follow-up times.
        event: With `time`, the column that says whether follow-up ended in the event.
        horizon: With `time`, the call is that the event happens by this time.
        costs: Each column's cost per case.
        payoffs: What each right and wrong call is worth, in the costs' unit.
        missing: Here "impute" is "median", since a rule must work from the columns that it pays for.
        splits: How many random splits score each model, or a boolean array of splits by rows, true for validation.
        validation_share: The share of the rows that a random split holds out.
        search: "auto", "enumerate", "annealing", "genetic" or "tabu".
    """
    given = dict(locals())
    from bayesift.decision import Decision
    from bayesift.inference.decision_record import DecisionRecord
    from bayesift.search.utility.decide import decide

    search_options = inspect.signature(decide).parameters
    coding = {name: value for name, value in given.items() if name not in search_options and value is not None}
    outcome = {name for name in ("response", "time", "event", "horizon") if given[name] is not None}
    if outcome not in ({"response"}, {"time", "event", "horizon"}):
        raise InputError("Give either {@response}, a yes/no outcome, or all of {@time}, {@event} and {@horizon}.")
    if start is not None and time is None:
        raise InputError("{@start} is only for a {@time} that holds dates. Leave it out.")
    if competing is not None and time is None:
        raise InputError("{@competing} is only for a {@time} to an event. Leave it out.")
    # A gap must not be filled from a column that the rule does not pay for.
    coding["missing"] = "median" if missing == "impute" else missing
    study = (survival_study if response is None else response_study)(**coding | {"data": data})
    run = decide(study, **{name: value for name, value in given.items() if name in search_options})
    return Decision(DecisionRecord.of(run), run)


def _posterior(make_study: Callable[..., Study], arguments: dict[str, Any]) -> Posterior:
    engine = {field.name for field in dataclasses.fields(Settings)}
    # Settings are checked first, so that a mistake in them costs no wait for a large file.
    settings = Settings(**{name: value for name, value in arguments.items() if name in engine})
    study = make_study(**{name: value for name, value in arguments.items() if name not in engine})
    if settings.costs is not None:
        settings = dataclasses.replace(settings, costs=read_costs(settings.costs, study.terms))
    return Posterior.from_analysis(Analysis(study, settings))
