"""The figures of a decision."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bayesift.arrays import Floats
from bayesift.inference.decision_record import DecisionRecord
from bayesift.present.decision import cutoff_in_words
from bayesift.present.plots import style
from bayesift.present.plots.style import BLUE, GREY, RED, axes, legend, name_axes
from bayesift.present.plots.validation import ValidationPlots
from bayesift.present.validation import BaseValidation

_UTILITY = "Expected utility per case"
_LINES = {
    "chosen": ("Chosen variables", BLUE, "-"),
    "everything": ("Collecting everything", style.ORANGE, "-."),
    "nothing": ("Collecting nothing", GREY, "--"),
}


class UtilityPlots:
    def __init__(self, record: DecisionRecord) -> None:
        self._record = record

    def size(self, *, ax: Axes | None = None) -> Axes:
        """The utility of every model scored against its number of terms."""
        record, ax = self._record, axes(ax)
        sizes, utility = record.scored_size, record.scored_utility
        cloud = self._cloud(ax, sizes + np.random.default_rng(0).uniform(-0.25, 0.25, len(sizes)))
        distinct = np.unique(sizes)
        (ridge,) = ax.plot(distinct, [utility[sizes == size].max() for size in distinct], "o-", color=BLUE, ms=3.5)
        nothing = ax.axhline(record.curves()["nothing"].max(), color=GREY, linestyle="--", linewidth=1)
        chosen = self._mark(ax, len(record.models[0]))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set_xlim(distinct[0] - 0.6, distinct[-1] + 0.6)
        name_axes(ax, "Terms in the model", _UTILITY)
        legend(ax, [chosen, (ridge, "Best of its size"), cloud, (nothing, _LINES["nothing"][0])], columns=4)
        return ax

    def cutoff(self, *, ax: Axes | None = None) -> Axes:
        """Utility against the cutoff: for the chosen variables, for all of them, and for none."""
        record, ax, key = self._record, axes(ax), []
        curves, cutoffs = record.curves(), record.rule.cutoffs
        for name, curve in curves.items():
            label, colour, dash = _LINES[name]
            key.append((ax.plot(cutoffs, curve, color=colour, linestyle=dash, linewidth=1.5)[0], label))
        mark = self._mark(ax, record.cutoff[0], f"Cutoff {cutoff_in_words(record.cutoff[0])}")
        # Calling everybody, or nobody, can cost so much that the peaks would look flat.
        peaks = [curve.max() for curve in curves.values()]
        bottom = min(peaks) - 2 * max(np.ptp(peaks), np.ptp(np.quantile(curves["chosen"], [0.4, 1])))
        if ax.get_ylim()[0] < bottom < min(peaks):
            ax.set_ylim(bottom, max(peaks) + 0.07 * (max(peaks) - bottom))
        # Payoffs that break even near one end need a close view of that end.
        even = record.payoffs.break_even
        width = max(10 * min(even, 1 - even), 2 * abs(record.cutoff[0] - round(even))) if len(cutoffs) > 101 else 1
        ax.set_xlim((0, min(width, 1)) if even < 0.5 else (max(1 - width, 0), 1))
        name_axes(ax, "Cutoff: the probability above which a case is called positive", _UTILITY)
        legend(ax, [mark, *key], columns=4)
        return ax

    def progress(self, *, ax: Axes | None = None) -> Axes:
        """Each model's utility in the order of the search, and the best so far."""
        utility, ax = self._record.scored_utility, axes(ax)
        order = np.arange(1.0, len(utility) + 1)
        cloud = self._cloud(ax, order)
        (line,) = ax.step(order, np.maximum.accumulate(utility), where="post", color=BLUE, linewidth=1.5)
        chosen = self._mark(ax, order[utility.argmax()])
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.xaxis.set_major_formatter(style.plain)
        name_axes(ax, "Models scored", _UTILITY)
        legend(ax, [chosen, (line, "Best so far"), cloud])
        return ax

    def _cloud(self, ax: Axes, x: Floats) -> style.Entry:
        """As a bitmap inside a vector figure, since there may be a million points."""
        crowd = np.clip(200 / len(x), 0.05, 1) ** 0.5
        look: dict[str, Any] = {"color": GREY, "marker": "o", "linestyle": "", "mew": 0}
        ax.plot(x, self._record.scored_utility, ms=1.5 + 3 * crowd, alpha=0.8 * crowd, rasterized=True, **look)
        ax.yaxis.set_major_formatter(style.plain)
        return Line2D([], [], ms=3.5, **look), "Models scored"

    def _mark(self, ax: Axes, x: float, label: str = "Chosen") -> style.Entry:
        (point,) = ax.plot(x, self._record.utility[0], "D", color=RED, mec="white", ms=8, zorder=3, clip_on=False)
        return point, label


class DecisionPlots(UtilityPlots, ValidationPlots):
    """Each method draws on `ax`, or on a new figure, and returns the axes."""

    def __init__(self, record: DecisionRecord, validate: Callable[[], BaseValidation]) -> None:
        super().__init__(record)
        self._validate = validate
