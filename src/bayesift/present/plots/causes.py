"""The risk of each cause."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from bayesift.errors import InputError
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.prediction.rows import as_frame
from bayesift.inference.prediction.tables import curves
from bayesift.inference.state import Using
from bayesift.present.findings import outcome
from bayesift.present.plots import style
from bayesift.present.plots.predictions import PredictionPlots, draw_curve

_MOST_ROWS, _PANELS_ACROSS, _POINTS = 6, 3, 150


class CausePlots(PredictionPlots):
    def risk(
        self,
        new: Any = None,
        times: Any = None,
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
        if not 0 < len(frame) <= (most := _MOST_ROWS if ax is None else 1):
            raise InputError(
                "This plot takes at most {most}, not {count:,} rows. Choose some.", most=most, count=len(frame)
            )
        drawn = np.linspace(0, fit.follow_up or 0, _POINTS) if times is None else times
        rows = frame.reset_index(drop=True)
        tables = {}
        for cause in risk.causes:
            in_turn = Predictor([cause, *(other for other in risk.causes if other is not cause)])
            tables[outcome(cause.record.coding)] = curves(in_turn, rows, drawn, level, None, "risk").sort_values("time")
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
                draw_curve(panel, curve, "risk", style.colour(k), "band", steps=False, linestyle=style.dash(k), lw=1.7)
            panel.set(xlim=(0, np.nan_to_num(curve.dropna()["time"].max()) or 1), ylim=(0, min(1.08 * top, 1.02) or 1))
            panel.xaxis.set_major_formatter(style.plain)
            panel.yaxis.set_major_formatter(PercentFormatter(1))
            side = "" if row % _PANELS_ACROSS else f"Risk ({100 * level:g}% interval)"
            title = "" if len(frame) == 1 else style.label(name if isinstance(name, str) else f"Row {name}")
            style.name_axes(panel, style.label(self._time_name(), 40), side, title)
        key: list[style.Entry] = [
            (Line2D([], [], color=style.colour(k), ls=style.dash(k), lw=1.7), name) for k, name in enumerate(tables)
        ]
        style.legend(panels[0], key, above=figure if len(frame) > 1 else None)
        return figure if len(frame) > 1 else panels[0]
