"""What the models predict, and how well."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bayesift.assess.validation import Validation
from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES
from bayesift.inference.predictor import as_frame
from bayesift.inference.state import Using
from bayesift.messages import Member
from bayesift.present.plots import style
from bayesift.present.plots.base import Plots, model_name
from bayesift.present.plots.style import BLUE, GREY

_MOST_CURVES = 1000


class PredictionPlots(Plots):
    def survival(
        self,
        new: Any = None,
        times: Any = None,
        *,
        using: Using | Sequence[Using] = "average",
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes:
        """Survival curves with bands for the rows of `new`, or for a typical patient.

        `using=["average", "best", "full"]` lays them over each other. More than six rows get no bands.
        """
        fit, models = self._fit, self._models(using)
        frame = None if new is None else as_frame(new)
        if frame is not None and not 0 < len(frame) <= _MOST_CURVES:
            raise InputError(
                "A plot takes from 1 to {most:,} rows, not {count:,}. Choose some.", most=_MOST_CURVES, count=len(frame)
            )
        rows = None if frame is None else frame.reset_index(drop=True)
        curves = [
            fit.survival(fit.typical(model) if rows is None else rows, times=times, using=model, level=level)
            for _, model in models
        ]
        names = [""] if frame is None else [name if isinstance(name, str) else f"Row {name}" for name in frame.index]
        ax = style.axes(ax, 3.9)
        crowd, alone = len(names) > len(style.COLOURS), len(names) == 1
        for m, table in enumerate(curves):
            for r, (_, curve) in enumerate(table.sort_values("time").groupby("row")):
                colour = style.colour(m if alone or crowd else r)
                dash = style.dash(r if len(models) == 1 and not crowd else m)
                weight = {"lw": 0.7, "alpha": 0.4} if crowd else {"lw": 1.7, "zorder": 3 - m / 10}
                ends = "band" if m == 0 and not crowd else "lines" if alone else None
                _curve(
                    ax, curve, colour, ends, steps=times is None and not fit._record.shareable, linestyle=dash, **weight
                )
        ax.set(xlim=(0, np.nan_to_num(curves[0].dropna()["time"].max()) or 1), ylim=(0, 1.02))
        ax.xaxis.set_major_formatter(style.plain)
        interval = "" if crowd else f" ({100 * level:g}% interval)"
        style.name_axes(ax, style.label(self._time_name(), 60), f"Survival{interval}")
        key = _survival_key([name for name, _ in models], [] if alone or crowd else names)
        if alone and len(models) > 1:
            colour, whose = (style.colour(1), "Its interval") if len(models) == 2 else (GREY, "Their intervals")
            key.append((Line2D([], [], color=colour, linewidth=0.6), whose))
        style.legend(ax, key if len(models) > 1 or not crowd else [], columns=4)
        return ax

    def _time_name(self) -> str:
        name = self._fit.coding.columns["time"]
        return "Time" if name.lower() == "time" else f"Time ({name})"

    def calibration(self, validation: Any = None, *, ax: Axes | None = None) -> Axes:
        """Observed against predicted, on rows left out. Pass the result of `fit.validate()` if you have it."""
        validation = self._fit.validate() if validation is None else validation
        if not isinstance(validation, Validation):
            raise InputError(
                "{@validation} must be what {method} returned, not a {kind}.",
                method=Member("validate()"),
                kind=type(validation).__name__,
            )
        table: pd.DataFrame = validation.calibration
        ax = style.axes(ax, 4.3, grid=None, width=4.6)
        key: list[style.Entry] = []
        for m, (using, groups) in enumerate(table.groupby("using", sort=False)):
            (line,) = ax.plot(groups["predicted"], groups["observed"], marker=style.MARKERS[m], ms=4.5)
            line.set(color=style.colour(m), linestyle=style.dash(m), linewidth=0.8 if m else 1.4, zorder=3 - m / 10)
            line.set_fillstyle("none" if m else "full")
            key.append((line, model_name(using)))
            if m == 0:
                ax.vlines(groups["predicted"], groups["lower"], groups["upper"], color=BLUE, alpha=0.45, lw=1)
        values = table[["predicted", "observed", "lower", "upper"]].to_numpy(dtype=float)
        low, high = np.nanmin(values), np.nanmax(values)
        limits = (low - 0.03 * (high - low or 1), high + 0.03 * (high - low or 1))
        ax.plot(limits, limits, color=GREY, linewidth=0.8, zorder=1)
        ax.set(xlim=limits, ylim=limits, aspect="equal")
        what = "risk" if FAMILIES[self._fit.family].predicts_risk else "mean"
        if validation.horizon is not None:
            what += f" by time {style.plain(validation.horizon)}"
        style.name_axes(ax, f"Predicted {what}", f"Observed {what}")
        style.legend(ax, key)
        return ax


def _curve(ax: Axes, curve: pd.DataFrame, colour: str, ends: str | None, steps: bool, **look: Any) -> None:
    """Steps suit event times; between chosen times they would claim that nothing happens."""
    time, drawstyle = curve["time"], "steps-post" if steps else "default"
    ax.plot(time, curve["survival"], color=colour, drawstyle=drawstyle, **look)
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
