"""What the models predict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from bayesift.errors import InputError
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.prediction.rows import as_frame
from bayesift.inference.prediction.tables import curves
from bayesift.inference.state import Using
from bayesift.present.causes import event_name
from bayesift.present.plots import style
from bayesift.present.plots.base import Plots
from bayesift.present.plots.style import GREY

_POOLED_POINTS = 200
_MOST_CURVES = 1000

_MOST_PANELS, _PANELS_ACROSS, _RISK_POINTS = 6, 3, 150


class PredictionPlots(Plots):
    def survival(
        self,
        new: object = None,
        times: ArrayLike | None = None,
        *,
        using: Using | Sequence[Using] | None = None,
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes:
        """Survival curves with bands for the rows of `new`, or for a typical patient.

        `using=["average", "best", "full"]` lays them over each other. More than six rows get no bands.
        """
        fit, models = self._fit, self._models(self._fit._state.default_using if using is None else using)
        frame = None if new is None else as_frame(new)
        if frame is not None and not 0 < len(frame) <= _MOST_CURVES:
            raise InputError(
                "A plot takes from 1 to {most:,} rows, not {count:,}. Choose some.", most=_MOST_CURVES, count=len(frame)
            )
        rows = None if frame is None else frame.reset_index(drop=True)
        # Pooled and parametric curves rise between their steps, so they are drawn on a grid.
        pooled = times is None and (fit._record.shareable or not fit._record.regression.has_baseline)
        drawn = np.linspace(0, fit.follow_up or 0, _POOLED_POINTS) if pooled else times
        tables = [
            fit.survival(fit.typical(model) if rows is None else rows, times=drawn, using=model, level=level)
            for _, model in models
        ]
        names = [""] if frame is None else [name if isinstance(name, str) else f"Row {name}" for name in frame.index]
        ax = style.axes(ax, 3.9)
        crowd, alone = len(names) > len(style.COLOURS), len(names) == 1
        for m, table in enumerate(tables):
            for r, (_, curve) in enumerate(table.sort_values("time").groupby("row")):
                colour = style.colour(m if alone or crowd else r)
                dash = style.dash(r if len(models) == 1 and not crowd else m)
                weight = {"lw": 0.7, "alpha": 0.4} if crowd else {"lw": 1.7, "zorder": 3 - m / 10}
                ends = "band" if m == 0 and not crowd else "lines" if alone else None
                _draw_curve(ax, curve, "survival", colour, ends, steps=drawn is None, linestyle=dash, **weight)
        _scale_axes(ax, tables[0], 1.02, fit.follow_up)
        interval = "" if crowd else f" ({100 * level:g}% interval)"
        name = "Cause-specific survival" if fit.coding.competing else "Survival"
        style.name_axes(ax, style.label(self._time_name(), 60), f"{name}{interval}")
        key = _survival_key([name for name, _ in models], [] if alone or crowd else names)
        if alone and len(models) > 1:
            colour, whose = (style.colour(1), "Its interval") if len(models) == 2 else (GREY, "Their intervals")
            key.append((Line2D([], [], color=colour, linewidth=0.6), whose))
        style.legend(ax, key if len(models) > 1 or not crowd else [], columns=4)
        return ax

    def risk(
        self,
        new: object = None,
        times: ArrayLike | None = None,
        *,
        using: Using | None = None,
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes | Figure:
        """The cumulative incidence of each cause, with bands, for one row of `new` or for a typical patient.

        Up to six rows get a panel each, and then it returns their figure.
        """
        fit = self._fit
        risk = Predictor.of(fit._state, using)
        frame = risk.typical() if new is None else as_frame(new)
        if not 0 < len(frame) <= (most := _MOST_PANELS if ax is None else 1):
            raise InputError(
                "This plot takes at most {most}, not {count:,} rows. Choose some.", most=most, count=len(frame)
            )
        drawn = np.linspace(0, fit.follow_up or 0, _RISK_POINTS) if times is None else times
        rows = frame.reset_index(drop=True)
        tables = {}
        for cause in risk.causes:
            in_turn = Predictor([cause, *(other for other in risk.causes if other is not cause)])
            risks = curves(in_turn, rows, drawn, level, None, "risk")
            tables[event_name(cause.record.coding)] = risks.sort_values("time")
        if len(frame) == 1:
            panels = [style.axes(ax, 3.9)]
        else:
            across = min(len(frame), _PANELS_ACROSS)
            down = -(-len(frame) // across)
            figure = style.new_figure(0.6 + 2.6 * down)
            panels = [style.dress(figure.add_subplot(down, across, k + 1)) for k in range(len(frame))]
        top = max(np.nan_to_num(table["upper"].max()) for table in tables.values())
        for row, (panel, name) in enumerate(zip(panels, frame.index, strict=True)):
            for k, table in enumerate(tables.values()):
                curve = table[table["row"] == row]
                _draw_curve(panel, curve, "risk", style.colour(k), "band", steps=False, linestyle=style.dash(k), lw=1.7)
            _scale_axes(panel, curve, min(1.08 * top, 1.02) or 1, fit.follow_up)
            panel.yaxis.set_major_formatter(PercentFormatter(1))
            side = "" if row % _PANELS_ACROSS else f"Risk ({100 * level:g}% interval)"
            title = "" if len(frame) == 1 else style.label(name if isinstance(name, str) else f"Row {name}")
            style.name_axes(panel, style.label(self._time_name(), 40), side, title)
        key: list[style.Entry] = [
            (Line2D([], [], color=style.colour(k), ls=style.dash(k), lw=1.7), name) for k, name in enumerate(tables)
        ]
        style.legend(panels[0], key, above=figure if len(frame) > 1 else None)
        return figure if len(frame) > 1 else panels[0]


def _scale_axes(ax: Axes, curves: pd.DataFrame, top: float, follow_up: float | None) -> None:
    """Time runs as far as the curves are known, and is shaded where they are extrapolated."""
    end = np.nan_to_num(curves.dropna()["time"].max()) or 1
    ax.set(xlim=(0, end), ylim=(0, top))
    if follow_up and np.any(curves.get("extrapolated")):
        ax.axvspan(follow_up, end, color=GREY, alpha=0.1, linewidth=0, zorder=0)
        ax.annotate(
            "Extrapolated", (1, 1), (-4, -4), "axes fraction", "offset points", ha="right", va="top", color=GREY
        )
    ax.xaxis.set_major_formatter(style.plain)


def _draw_curve(
    ax: Axes, curve: pd.DataFrame, column: str, colour: str, ends: str | None, steps: bool, **look: Any
) -> None:
    """Steps suit event times; between chosen times they would claim that nothing happens."""
    time, drawstyle = curve["time"], "steps-post" if steps else "default"
    ax.plot(time, curve[column], color=colour, drawstyle=drawstyle, **look)
    if ends == "band":
        ax.fill_between(time, curve["lower"], curve["upper"], step="post" if steps else None, fc=colour, alpha=0.17)
    elif ends == "lines":
        ax.plot(time, curve[["lower", "upper"]], color=colour, drawstyle=drawstyle, linewidth=0.6)


def _survival_key(models: list[str], rows: list[str]) -> list[style.Entry]:
    """Colour tells rows apart, or else models. Dashes tell models apart, or else rows."""
    key: list[style.Entry] = []
    for r, name in enumerate(rows):
        key.append((Line2D([], [], color=style.colour(r), ls=style.dash(r if len(models) == 1 else 0), lw=1.7), name))
    for m, name in enumerate(models if len(models) > 1 or not rows else []):
        colour = GREY if rows else style.colour(m)
        line = Line2D([], [], color=colour, linestyle=style.dash(m), lw=1.7)
        key.append((line if m else (Patch(color=colour, alpha=0.17, linewidth=0), line), name))
    return key
