"""The report's account of what the fit costs."""

from __future__ import annotations

import math
from collections.abc import Callable

import pandas as pd

from bayesift.inference.tables import pricing
from bayesift.present.document import Block, Facts, Paragraph, table
from bayesift.present.plots import PosteriorPlots
from bayesift.present.plots.costs import corners
from bayesift.present.plots.svg import picture
from bayesift.present.posterior import BasePosterior
from bayesift.present.report.parts import attempt, fixed, model_text, prices, section
from bayesift.present.text import amount

_MOST_POINTS = 20
_COMPARED: dict[str, tuple[str, Callable[[float], str]]] = {
    "cost": ("Cost", amount),
    "size": ("Terms", fixed(0)),
    "min_deviance": ("Minimum deviance", fixed(1)),
    "median_deviance": ("Median deviance", fixed(1)),
    "log_score": ("Log score", fixed(4)),
}


@section("Costs")
def costs(fit: BasePosterior) -> list[Block]:
    if not fit.has_costs:
        return []
    # The frontier and the path may need more searches, which someone who stopped the first does not want.
    return [*([] if fit.search.interrupted else attempt(_frontier_figure, fit)), *attempt(_comparison, fit)]


@section("Costs in detail")
def details(fit: BasePosterior) -> list[Block]:
    parts = (_prices,) if fit.search.interrupted else (_frontier_table, _path, _prices)
    return [block for part in parts for block in attempt(part, fit)] if fit.has_costs else []


def _frontier_figure(fit: BasePosterior) -> list[Block]:
    caption = (
        "The best fit that each price can buy. Where the line is steep, a little more money buys much; where it is"
        " flat, dearer models add little."
    )
    return [picture(PosteriorPlots(fit).frontier, caption)]


def _prices(fit: BasePosterior) -> list[Block]:
    return prices(fit._record, pricing(fit._record, "The list of prices").costs)


def _frontier_table(fit: BasePosterior) -> list[Block]:
    frontier = fit.frontier()
    shown = frontier.iloc[corners(frontier["cost"].to_numpy(), frontier["log_bayes_factor"].to_numpy(), _MOST_POINTS)]
    frame = pd.DataFrame(
        {"Cost": shown["cost"], "Log Bayes factor": shown["log_bayes_factor"], "Terms": shown["terms"].map(model_text)}
    )
    part = f" These are {len(shown)} of the {len(frontier):,}." if len(shown) < len(frontier) else ""
    found = " that the search found" if fit.search.chains else ""
    caption = f"The models{found} that no cheaper one beats.{part}"
    return [table(frame, caption, {"Cost": amount, "Log Bayes factor": fixed(2)})]


def _comparison(fit: BasePosterior) -> list[Block]:
    found = fit.comparison()
    rows = {
        label: [*map(write, found[name]), _change(found[f"{name}_pct"].iloc[1])]
        for name, (label, write) in _COMPARED.items()
    }
    frame = pd.DataFrame.from_dict(rows, orient="index", columns=["Benefit only", "Cost-benefit", "Change"])
    caption = (
        "The best model were everything free, beside the best with costs. Lower deviances mean a better fit, and a"
        " higher log score better predictions for rows left out."
    )
    return [
        Paragraph("With and without costs", "title"),
        Facts(dict(zip(frame.columns, found["terms"].map(model_text), strict=False))),
        table(frame, caption, dict.fromkeys(frame.columns, str), index="Measure"),
    ]


def _change(percent: float) -> str:
    return "–" if math.isnan(percent) else f"{'+' if percent >= 0.05 else ''}{fixed(1)(percent)}%"


def _path(fit: BasePosterior) -> list[Block]:
    caption = (
        "How inclusion changes with the weight given to costs. On the left costs hardly count; at 1, each further"
        " multiple of the cheapest price is penalised like one more coefficient under BIC."
    )
    return [picture(PosteriorPlots(fit).cost_path, caption)]
