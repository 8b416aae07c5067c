"""What the fit costs."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesift.data.study import Floats
from bayesift.results.plots import style
from bayesift.results.plots.base import Names, Plots
from bayesift.results.plots.margin import Name, name_in_margin
from bayesift.results.plots.style import BLUE, GREY, RED
from bayesift.results.text import amount

_LINE = 40
"""Characters of a model's name on one line."""


class CostPlots(Plots):
    def frontier(self, *, names: int = 9, ax: Axes | None = None) -> Axes:
        """The best fit that each price can buy. About `names` models are named, those at the sharpest bends."""
        fit = self._fit
        frontier = fit.frontier()
        cost, evidence = frontier["cost"].to_numpy(), frontier["log_bayes_factor"].to_numpy()
        best = fit.models.iloc[:1]
        named = frontier.iloc[bends(cost, evidence, names - 1)]
        named = pd.concat([best[named.columns], named]).drop_duplicates("terms").sort_values("log_bayes_factor")
        ax = style.axes(ax, 4.6)
        (line,) = ax.plot(cost, evidence, "o-", drawstyle="steps-post", color=BLUE, lw=1, ms=3, clip_on=False)
        ax.plot(named["cost"], named["log_bayes_factor"], "o", color=BLUE, ms=5.5, mec="white", clip_on=False)
        look = {"color": RED, "ms": 8, "mec": "white", "zorder": 4, "clip_on": False}
        (chosen,) = ax.plot(best["cost"], best["log_bayes_factor"], "D", **look)
        key: list[style.Entry] = [(line, "Best for the price"), (chosen, "Most probable")]
        dearest = named["cost"].max() or 1.0
        if fit.budget is not None and fit.budget <= 2 * dearest:
            key.append((ax.axvline(fit.budget, color=RED, linewidth=0.9, linestyle="--"), "Budget"))
            dearest = max(dearest, fit.budget)
        ax.set_xlim(-0.02 * dearest, 1.04 * dearest)
        ax.set_ylim(ax.get_ylim())
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(style.plain)
        style.name_axes(ax, "Cost per case", "Fit (log Bayes factor)")
        style.legend(ax, key)
        labels, below = [], None
        for model in named.itertuples():
            text = model_label(f"{amount(model.cost)}:", model.terms, below)
            top = model.terms == fit.best_model
            labels.append(Name(model.cost, model.log_bayes_factor, text, RED if top else None, top))
            below = model.terms
        name_in_margin(ax, labels)
        return ax

    def cost_path(self, terms: Names = None, *, top: int = 20, ax: Axes | None = None) -> Axes:
        """Each term's inclusion probability, as a strip that thins as costs are given more weight."""
        fit = self._fit
        path = fit.cost_path()
        shown = self._pick(terms, top, path.max())
        if terms is None:
            shown = self._pick(None, top, path[shown].mean())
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


def bends(x: Floats, y: Floats, count: int) -> list[int]:
    """The ends of a rising curve, then one by one the point that stands highest above those chosen."""
    chosen = sorted({0, len(x) - 1})
    while len(chosen) < min(count, len(x)):
        gain = y - np.interp(x, x[chosen], y[chosen])
        gain[chosen] = -np.inf
        chosen = sorted([*chosen, int(gain.argmax())])
    return chosen


def model_label(start: str, terms: Sequence[str], below: Sequence[str] | None) -> str:
    """A model in two lines at most: its terms, or else how it differs from the one named `below` it."""
    words = [_listed(terms) or "no terms"]
    if below:
        added = [term for term in terms if term not in below]
        dropped = [term for term in below if term not in terms]
        changes = [f"{sign} {_listed(part)}" for sign, part in (("+", added), ("−", dropped)) if part]
        words.append(" ".join(["as below", *changes]))
    fitting = [text for text in words if len(textwrap.wrap(f"{start} {text}", _LINE)) <= 2]
    text = fitting[0] if fitting else f"{len(terms)} terms, {min(words, key=len)}"
    return textwrap.fill(f"{start} {text}", _LINE, max_lines=2, placeholder=" …", break_on_hyphens=False)


def _listed(terms: Sequence[str]) -> str:
    return ", ".join(style.label(term, 24) for term in terms)
