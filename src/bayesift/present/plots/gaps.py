"""Which columns are missing together."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from bayesift.assess.gaps import gap_summary
from bayesift.errors import InputError
from bayesift.present.plots import style
from bayesift.present.plots.base import Plots
from bayesift.present.plots.style import PALE, RED, axes, name_axes, name_rows, rows_height
from bayesift.present.text import percent

_MOST_PATTERNS = 12


class GapPlots(Plots):
    def gaps(self, *, ax: Axes | None = None) -> Axes:
        """The commonest patterns of missing cells, with how many rows have each, and each column's share of gaps."""
        found, n_rows = gap_summary(self._fit._state), self._fit.n_rows
        if found is None or not len(found.patterns):
            raise InputError("There is no pattern to draw: no gaps were imputed, or no five patients share theirs.")
        patterns, counts = found.patterns[:_MOST_PATTERNS].T, found.pattern_counts[:_MOST_PATTERNS]
        ax = axes(ax, rows_height(len(patterns), 1.2), grid=None, width=min(style.WIDTH, 3.6 + 0.5 * len(counts)))
        edges = (np.arange(size + 1) - 0.5 for size in patterns.shape[::-1])
        ax.pcolormesh(*edges, patterns, cmap=ListedColormap([PALE, RED]), vmin=0, vmax=1, edgecolors="white")
        ax.set_xticks(range(len(counts)), [f"{count:,}" for count in counts])
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        name_rows(ax, found.columns[: len(patterns)])
        style.value_column(ax, [percent(count / n_rows) for count in found.counts[: len(patterns)]])
        others = n_rows - counts.sum()
        name_axes(ax, "Rows with each pattern" + (f" ({others:,} more have rarer ones)" if others else ""))
        style.legend(ax, [(Patch(color=RED), "Missing"), (Patch(color=PALE), "Known")])
        return ax
