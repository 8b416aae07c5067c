"""The report's results: what was found, for which terms, how large, and at what price."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesift.data.names import counted, join
from bayesift.errors import InputError
from bayesift.results.report.page import Block, Facts, Picture, Section, Text, picture, table
from bayesift.results.text import amount, number, percent, probability

if TYPE_CHECKING:
    from bayesift.results.posterior import Posterior

MOST_TERMS = 40
_MOST_MODELS, _MOST_EFFECTS, _MOST_PANELS, _MOST_POINTS = 10, 20, 8, 30


def section(title: str) -> Callable[[Callable[[Posterior], list[Block]]], Callable[[Posterior], Section]]:
    """Make a section of a function's blocks. If they cannot be worked out, it says why."""

    def decorate(blocks: Callable[[Posterior], list[Block]]) -> Callable[[Posterior], Section]:
        return wraps(blocks)(lambda fit: Section(title, attempt(lambda: blocks(fit))))

    return decorate


def attempt(blocks: Callable[[], list[Block]]) -> list[Block]:
    try:
        return blocks()
    except InputError as error:
        return [Text(str(error), "note")]


def by_probability(fit: Posterior, most: int) -> pd.DataFrame:
    """The leading rows of `fit.inclusion`. With costs, a term that would lead were it free is among them."""
    interest = fit.inclusion.filter(["probability", "benefit_only"]).max(axis=1)
    shown = fit.inclusion.loc[interest.nlargest(most).index]
    return shown.sort_values("probability", ascending=False, kind="stable")


def fixed(digits: int) -> Callable[[float], str]:
    return lambda value: f"{value:z,.{digits}f}".replace("-", "−")


_COMPARED: dict[str, tuple[str, Callable[[float], str]]] = {
    "cost": ("Cost", amount),
    "size": ("Terms", fixed(0)),
    "min_deviance": ("Minimum deviance", fixed(1)),
    "median_deviance": ("Median deviance", fixed(1)),
    "log_score": ("Log score", fixed(4)),
}


@section("Findings")
def findings(fit: Posterior) -> list[Block]:
    meaning = (
        "the chance that a term belongs in a model that is worth its price"
        if fit.has_costs
        else "the chance, given the data and the priors, that a term belongs in the model alongside the others"
    )
    return [
        *(Text(warning, "warning") for warning in fit.warnings),
        *(Text(sentence, "lead") for sentence in fit.findings()),
        picture(
            lambda: fit.plot.inclusion(top=20),
            f"The inclusion probability is {meaning}. It tells neither how large an effect is nor that it is causal.",
        ),
    ]


@section("Terms")
def inclusion(fit: Posterior) -> list[Block]:
    shown = by_probability(fit, MOST_TERMS)
    frame = pd.DataFrame({"Probability": shown["probability"]})
    if fit.search.chains:
        frame["Monte Carlo error"] = shown["mc_error"]
    if fit.has_costs:
        frame["Were everything free"], frame["Cost alone"] = shown["benefit_only"], shown["cost"]
    for name, model in (("Best model", fit.best_model), ("Median model", fit.median_model)):
        frame[name] = ["always" if term in fit.always else "yes" if term in model else "" for term in shown.index]
    caption = "Inclusion probabilities. The median model holds the terms above one half, as far as they are allowed."
    if len(rest := fit.inclusion["probability"].drop(shown.index)):
        caption += f" Not shown: {counted(len(rest), 'term')}, the highest at {probability(rest.max())}."
    formats = {"Probability": probability, "Monte Carlo error": fixed(3), "Were everything free": probability}
    return [table(frame, caption, {**formats, "Cost alone": amount}, index="Term")]


@section("Models")
def models(fit: Posterior) -> list[Block]:
    names = {"terms": "Terms", "probability": "Probability", "log_bayes_factor": "Log Bayes factor", "cost": "Cost"}
    best = fit.models.head(_MOST_MODELS)
    frame = best.filter(list(names)).rename(columns=names).assign(Terms=best["terms"].map(_model))
    frame.insert(0, "Rank", range(1, len(frame) + 1))
    null = "only the terms that are always in" if fit.always else "no terms"
    caption = (
        f"The most probable models, which together hold {percent(min(best['probability'].sum(), 1))} of the"
        f" probability. Bayes factors are against the model with {null}."
    )
    formats = {"Rank": str, "Probability": probability, "Log Bayes factor": fixed(2), "Cost": amount}
    return [
        table(frame, caption, formats),
        picture(lambda: fit.plot.models(_MOST_MODELS), "Which terms are in the most probable models."),
        picture(fit.plot.size, "How many terms the model holds."),
    ]


def _model(terms: tuple[str, ...]) -> str:
    return ", ".join(terms[:MOST_TERMS]) + ", …" * (len(terms) > MOST_TERMS) or "(no terms)"


@section("Effects")
def effects(fit: Posterior) -> list[Block]:
    from bayesift.results.plots.estimates import estimates, interval

    ranked = fit.inclusion["probability"].nlargest(_MOST_EFFECTS)
    terms = ranked.index[(ranked >= 0.01) | (np.arange(len(ranked)) < 3)].tolist()
    per_unit, per_sd = (estimates(fit, terms, per=per).head(2 * _MOST_EFFECTS) for per in ("unit", "sd"))
    what = fit.ratio_name or "difference"
    frame = pd.DataFrame({"Probability": per_unit["probability"], "Per unit": interval(per_unit)})
    frame["SD"] = per_sd["step"].where(per_sd["scaled"])
    frame["Per SD"] = interval(per_sd).where(per_sd["scaled"])
    caption = (
        f"{what.capitalize()}s with 95% credible intervals, averaged over the models that hold the term. A factor's"
        " levels are compared with its reference level. The parts of a spline or an interaction act only together."
    )
    formats = {"Probability": probability, "Per unit": str, "SD": lambda sd: number(sd, 3), "Per SD": str}
    return [
        Text(
            "A term either has no effect or has one of some size. These estimates are of that size, supposing that"
            " there is an effect, so read each beside its probability."
        ),
        picture(lambda: fit.plot.forest(terms), f"{what.capitalize()}s with 95% credible intervals, given an effect."),
        table(frame, caption, formats, index="Term"),
        picture(lambda: fit.plot.coefficients(top=_MOST_PANELS), "The posterior of the leading coefficients."),
    ]


@section("Survival")
def survival(fit: Posterior) -> list[Block]:
    if fit.family != "cox":
        return []
    patient = fit.typical("best").iloc[0]
    values = [f"{name} {value if isinstance(value, str) else number(value, 3)}" for name, value in patient.items()]
    caption = (
        "Survival of a typical patient, with every variable at its median or commonest level"
        f"{f' ({join(values, most=8)})' if values else ''}. The average's band allows for not knowing the model,"
        " as well as its coefficients and baseline; the best model's thin lines take that model as certain."
    )
    return [picture(lambda: fit.plot.survival(using=["average", "best"]), caption)]


@section("Costs")
def costs(fit: Posterior) -> list[Block]:
    if not fit.has_costs:
        return []
    return [*attempt(lambda: _frontier(fit)), *attempt(lambda: [_path(fit)]), *attempt(lambda: _comparison(fit))]


def _frontier(fit: Posterior) -> list[Block]:
    from bayesift.results.plots.costs import bends

    frontier = fit.frontier()
    shown = frontier.iloc[bends(frontier["cost"].to_numpy(), frontier["log_bayes_factor"].to_numpy(), _MOST_POINTS)]
    frame = pd.DataFrame(
        {"Cost": shown["cost"], "Log Bayes factor": shown["log_bayes_factor"], "Terms": shown["terms"].map(_model)}
    )
    part = f" These are {len(shown)} of the {len(frontier):,}." if len(shown) < len(frontier) else ""
    return [
        picture(
            fit.plot.frontier,
            "The best fit that each price can buy; a name starts with its model's cost. Where the line is steep, a"
            " little more money buys much; where it is flat, dearer models add little.",
        ),
        table(frame, f"The models that no cheaper one beats.{part}", {"Cost": amount, "Log Bayes factor": fixed(2)}),
    ]


def _comparison(fit: Posterior) -> list[Block]:
    found = fit.comparison()
    frame = pd.DataFrame(
        [
            [*map(write, found[name]), "–" if np.isnan(change := found[f"{name}_pct"].iloc[1]) else f"{change:+z.1f}%"]
            for name, (_, write) in _COMPARED.items()
        ],
        index=[label for label, _ in _COMPARED.values()],
        columns=["Benefit only", "Cost-benefit", "Change"],
    )
    free, priced = found["terms"].map(_model)
    caption = (
        "The best model were everything free, and the best with costs. Lower deviances and a higher log score, which"
        " is for rows left out, mean a better fit."
    )
    return [
        Text("With and without costs", "heading"),
        Facts({"Benefit only": free, "Cost-benefit": priced}),
        table(frame, caption, dict.fromkeys(frame.columns, lambda cell: cell.replace("-", "−")), index=""),
    ]


def _path(fit: Posterior) -> Picture:
    return picture(
        fit.plot.cost_path,
        "How inclusion changes with the weight given to costs. On the left costs hardly count; at 1, each multiple of"
        " the cheapest price is penalised like one more coefficient under BIC.",
    )
