"""Effects against time."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayesift.arrays import Floats
from bayesift.assess.hazard_trends import HazardTrends
from bayesift.errors import InputError
from bayesift.inference.draws import Draws
from bayesift.inference.effects.shape import ratios_by_time
from bayesift.inference.state import Using
from bayesift.present.plots import style
from bayesift.present.plots.base import Plots
from bayesift.present.text import number

_MOST_POINTS, _CURVE_POINTS = 3000, 60
_BANDWIDTH = 0.15
"""Of the smooth curve's normal kernel, as a share of the events."""


class TimePlots(Plots):
    def varying(
        self, term: str | None = None, *, using: Using = "average", level: float = 0.95, ax: Axes | None = None
    ) -> Axes:
        """A term's hazard ratio against time, with its band. By default, the term most likely to change."""
        fit, terms = self._fit, self._fit._record.terms
        if term is None:
            offered = [child for child, kind in terms.kinds.items() if kind == "varying"] or [0]
            term = terms.names[max(offered, key=lambda child: fit._record.found.inclusion[child])]
        table = ratios_by_time(Draws(fit._state, fit._state.choice(using)), term, level)
        ax, key, shown = style.axes(ax), [], []
        for k, (column, steps) in enumerate(table.groupby("column", sort=False)):
            scale = fit.scales.loc[column]
            unit = scale["sd"] if scale["continuous"] else 1.0
            shown.append(ratios := steps[["ratio", "lower", "upper"]].to_numpy().repeat(2, axis=0).T ** unit)
            times = steps[["start", "end"]].to_numpy().ravel()
            ax.fill_between(times, ratios[1], ratios[2], fc=style.colour(k), alpha=0.17)
            (line,) = ax.plot(times, ratios[0], color=style.colour(k), linestyle=style.dash(k), lw=1.7)
            key.append((line, f"{column}, per {number(unit, 3)} (one SD)" if scale["continuous"] else str(column)))
        ax.axhline(1, color=style.GREY, lw=0.8)
        style.log_axis(ax, max(min(np.min(shown), 1), 1e-6) / 1.05, min(max(np.max(shown), 1), 1e6) * 1.05, "y")
        ax.set_xlim(0, table["end"].max())
        ax.xaxis.set_major_formatter(style.plain)
        style.name_axes(ax, style.label(self._time_name(), 60), f"Hazard ratio ({100 * level:g}% interval)")
        style.legend(ax, key)
        return ax

    def schoenfeld(self, column: str | None = None, *, using: Using = "best", ax: Axes | None = None) -> Axes:
        """One model's scaled Schoenfeld residuals for a term or design column, with their mean. It needs the data.

        That mean estimates the log hazard ratio at each time. By default it shows the term with the smallest p.
        """
        state = self._fit._state
        if self._fit.follow_up is None or (model := state.choice(using)) == "average":
            raise InputError("Schoenfeld residuals are for one Cox model: 'best', 'median', 'full' or a list of terms.")
        found = HazardTrends(state.data("A plot of residuals").problem, model).residuals(column)
        order = np.argsort(found.time, kind="stable")
        time, residual, weight = found.time[order], found.residual[order], found.weight[order]
        # The axis is the share of the events that have passed, so that each stretch of it holds as much information.
        passed = np.append(0, np.cumsum(weight)) / weight.sum()
        share = (passed[np.searchsorted(time, time)] + passed[np.searchsorted(time, time, side="right")]) / 2
        grid = np.linspace(share[0], share[-1], _CURVE_POINTS)
        mean, error = _local_line(share, residual, weight, grid)
        ax, some = style.axes(ax), slice(None, None, 1 + len(time) // _MOST_POINTS)
        ax.plot(share[some], residual[some], ".", color=style.GREY, alpha=0.35, ms=3, mew=0)
        ax.fill_between(grid, mean - 1.96 * error, mean + 1.96 * error, fc=style.BLUE, alpha=0.2)
        (curve,) = ax.plot(grid, mean, color=style.BLUE, lw=1.7)
        ax.axhline(found.coefficient, color=style.RED, ls="--", lw=1)
        reach = np.concatenate([np.quantile(residual, [0.03, 0.97]), mean - 2.5 * error, mean + 2.5 * error])
        margin = 0.08 * np.ptp(reach) or 1.0
        ticks = np.unique([float(f"{value:.2g}") for value in np.interp(np.linspace(0.05, 0.95, 7), share, time)])
        ax.set_xticks(np.interp(ticks, time, share), [style.plain(tick) for tick in ticks])
        ax.set(xlim=(0, 1), ylim=(reach.min() - margin, reach.max() + margin))
        across = f"{style.label(self._time_name(), 40)}, spaced by events"
        style.name_axes(ax, across, f"Log hazard ratio for {style.label(found.column, 24)}")
        key = [
            (curve, "Smoothed residuals (95% band)"),
            (Line2D([], [], color=style.RED, ls="--", lw=1), "If constant"),
        ]
        style.legend(ax, key)
        return ax


def _local_line(x: Floats, y: Floats, weight: Floats, grid: Floats) -> Floats:
    """The value of a local linear regression at each point of the grid, and its standard error."""
    found = np.empty((2, len(grid)))
    for k, point in enumerate(grid):
        local = weight * np.exp(-0.5 * ((x - point) / _BANDWIDTH) ** 2)
        local /= local.sum()
        centre = local @ x
        shares = local * (1 + (point - centre) * (x - centre) / max(local @ (x - centre) ** 2, 1e-6))
        mean = shares @ y
        found[:, k] = mean, np.sqrt(shares**2 / weight @ (y - mean) ** 2)
    return found
