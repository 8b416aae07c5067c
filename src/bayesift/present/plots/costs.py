"""What the fit costs."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesift.arrays import Floats
from bayesift.present.plots import style
from bayesift.present.plots.base import Names, Plots, how_many
from bayesift.present.plots.margin import Name, name_in_margin
from bayesift.present.plots.style import BLUE, GREEN, GREY, RED
from bayesift.present.text import amount

_WRAPPER = textwrap.TextWrapper(40, subsequent_indent="\N{NO-BREAK SPACE}" * 4, break_on_hyphens=False)


class _Mark(NamedTuple):
    terms: tuple[str, ...]
    cost: float
    log_bayes_factor: float
    colour: str
    marker: str
    name: str


class CostPlots(Plots):
    def frontier(self, *, names: int = 9, ax: Axes | None = None) -> Axes:
        """The best fit that each price can buy. About `names` models are named, those at the largest steps."""
        fit, names = self._fit, how_many("names", names)
        frontier = fit.frontier()
        cost, evidence = frontier["cost"].to_numpy(), frontier["log_bayes_factor"].to_numpy()
        marked = self._marked()
        named = pd.DataFrame(marked)[["terms", "cost", "log_bayes_factor"]]
        chosen = corners(cost, evidence, names - len(marked), np.flatnonzero(frontier["terms"].isin(named["terms"])))
        named = pd.concat([named, frontier.iloc[chosen]]).drop_duplicates("terms").sort_values("log_bayes_factor")
        ax = style.axes(ax, 4.4, grid=None)
        (line,) = ax.plot(cost, evidence, "o-", drawstyle="steps-post", color=BLUE, lw=1, ms=2.2)
        ax.plot(named["cost"], named["log_bayes_factor"], "o", color=BLUE, ms=5, clip_on=False)
        key: list[style.Entry] = [(line, "Best for the price")]
        for mark in marked:
            (point,) = ax.plot(mark.cost, mark.log_bayes_factor, mark.marker, color=mark.colour, ms=7, clip_on=False)
            key.append((point, mark.name))
        # A long, flat tail of dearer models would squeeze the named ones.
        dearest = named["cost"].max()
        dearest = np.clip(cost[-1], dearest, 1.25 * dearest) or 1.0
        if fit.budget is not None and fit.budget <= 2 * dearest:
            key.append((ax.axvline(fit.budget, color=RED, linewidth=0.9, linestyle="--"), "Budget"))
            dearest = max(dearest, fit.budget)
        ax.set_xlim(-0.02 * dearest, 1.04 * dearest)
        ax.set_ylim(ax.get_ylim())
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(style.plain)
        style.name_axes(ax, "Cost per case", "Fit (log Bayes factor)")
        style.legend(ax, key, columns=2)
        style.write(ax, "Cost: terms", (1.05, 1), (1, 5), xycoords=ax.transAxes, va="bottom", style="italic")
        colours = {mark.terms: mark.colour for mark in marked}
        labels, below = [], None
        for model in named.itertuples():
            text = model_label(f"{amount(model.cost)}:", model.terms, below, 3 if model.terms in colours else 2)
            labels.append(
                Name(model.cost, model.log_bayes_factor, text, colours.get(model.terms), model.terms in colours)
            )
            below = model.terms
        name_in_margin(ax, labels)
        return ax

    def _marked(self) -> list[_Mark]:
        """The best model and, if it is another, the best were everything free. Neither need be on the frontier."""
        record, best = self._fit._record, self._fit.models.iloc[0]
        marks = [_Mark(best["terms"], best["cost"], best["log_bayes_factor"], RED, "D", "Best with costs")]
        if record.pricing and np.isfinite(evidence := record.pricing.free_log_bayes_factor):
            free, cost = record.names(record.pricing.free_best), record.pricing.costs.of(record.pricing.free_best)
            if free != best["terms"]:
                marks.append(_Mark(free, cost, evidence, GREEN, "s", "Best if all were free"))
        return marks

    def cost_path(self, terms: Names = None, *, top: int = 20, ax: Axes | None = None) -> Axes:
        """Each term's inclusion probability, as a strip that thins as costs are given more weight."""
        fit = self._fit
        path = fit.cost_path()
        shown = self._pick(terms, top, pd.concat([path.mean(), path.max()], axis=1))
        path = path[path.index > 0]
        ax = style.axes(ax, 1.0 + 0.28 * max(len(shown), 3), grid=None)
        rows, ends = np.arange(len(shown)), (path.index.min(), path.index.max())
        ax.barh(rows, ends[1] - ends[0], left=ends[0], height=0.8, color=GREY, alpha=0.15)
        for row, term in enumerate(shown):
            ax.fill_between(path.index, row + 0.4, row + 0.4 - 0.8 * path[term], color=BLUE, linewidth=0)
        key: list[style.Entry] = [(ax.collections[-1], "Inclusion probability, from 0 to 1")]
        if fit.cost_weight and ends[0] <= fit.cost_weight <= ends[1]:
            key.append((ax.axvline(fit.cost_weight, color=RED, lw=1.2, ls="--", clip_on=False), "This fit"))
        style.log_axis(ax, *ends)
        style.name_rows(ax, shown)
        style.value_column(ax, [amount(price) for price in fit.inclusion["cost"][shown]], "Cost")
        style.name_axes(ax, "Weight given to costs" + self._among(shown, terms))
        style.legend(ax, key)
        return ax


def corners(x: Floats, y: Floats, count: int, given: Iterable[int] = ()) -> list[int]:
    """Points that outline a rising staircase: those `given` and the first, then each that adds the most area."""
    chosen = sorted({0, *given})
    reach = 0.05 * (x[-1] - x[0])
    for _ in range(min(count, len(x)) - 1):
        before = np.searchsorted(chosen, np.arange(len(x)), side="right") - 1
        gain = (y - y[chosen][before]) * (np.append(x[chosen][1:], x[-1])[before] - x + reach)
        if gain.max() <= 0:
            break
        chosen = sorted([*chosen, int(gain.argmax())])
    return chosen


def model_label(start: str, terms: Sequence[str], below: Sequence[str] | None, most: int) -> str:
    """A model in `most` lines or fewer: its terms, or else how it differs from the one named `below` it."""
    words = [_listed(terms) or "no terms"]
    if below:
        added = [term for term in terms if term not in below]
        dropped = [term for term in below if term not in terms]
        changes = [f"{sign} {_listed(part)}" for sign, part in (("+", added), ("−", dropped)) if part]
        words.append(" ".join(["as below", *changes]))
    fitting = [text for text in words if len(_WRAPPER.wrap(f"{start} {text}")) <= most]
    text = fitting[0] if fitting else f"{len(terms)} terms, {min(words, key=len)}"
    lines = _WRAPPER.wrap(f"{start} {text}")
    return "\n".join(lines[:most]) + (" …" if len(lines) > most else "")


def _listed(terms: Sequence[str]) -> str:
    return ", ".join(style.label(term, 24) for term in terms)
