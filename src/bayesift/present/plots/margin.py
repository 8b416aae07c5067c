"""Names in a column to the right of the axes, each joined to its point and none overlapping another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from bayesift.arrays import Floats
from bayesift.present.plots.style import GREY, SMALL, write

_LINE = 1.25 * SMALL
_FRAME = 50.0
"""Points of the axes' cell that ticks, an axis label and a key may take."""


class Name(NamedTuple):
    x: float
    y: float
    text: str
    colour: str | None = None
    bold: bool = False


def name_in_margin(ax: Axes, names: Sequence[Name]) -> None:
    """Call once the axes' limits are final."""
    if not names:
        return
    names = sorted(names, key=lambda name: name.y)
    spots = (ax.transScale + ax.transLimits).transform([(name.x, name.y) for name in names])
    lines = np.array([name.text.count("\n") + 1.25 for name in names])
    room = _height(ax)
    shrink = min(1.0, room / (_LINE * lines.sum()))
    places = spread(spots[:, 1], lines * _LINE * shrink / room)
    for name, (x, y), place in zip(names, spots, places, strict=True):
        ax.plot(
            [x, 1, 1.045],
            [y, y, place],
            transform=ax.transAxes,
            color=name.colour or GREY,
            linewidth=0.6,
            linestyle=(0, (1, 1.5)),
            clip_on=False,
            in_layout=False,
            zorder=1,
        )
        weight = "bold" if name.bold else "normal"
        write(
            ax,
            name.text,
            (1.05, place),
            (1, 0),
            xycoords=ax.transAxes,
            fontsize=SMALL * shrink,
            weight=weight,
        )


def spread(wanted: Floats, heights: Floats) -> Floats:
    """Centres near the rising `wanted`, such that boxes of these heights lie apart and within 0 to 1."""
    stacked = np.cumsum(heights) - heights / 2
    slack = wanted - stacked
    # The slack must not fall from one box to the next; halfway between its two envelopes shares the moves.
    rising = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return stacked + np.clip(rising, 0, max(1 - heights.sum(), 0))


def _height(ax: Axes) -> float:
    """The least height in points that the axes will have once laid out."""
    assert ax.figure is not None
    figure = ax.figure.bbox.height * 72 / ax.figure.dpi
    cell = ax.get_subplotspec()
    if cell is None or ax.figure.figure.get_layout_engine() is None:
        return ax.get_position().height * figure
    return max(figure * len(cell.rowspan) / cell.get_gridspec().nrows - _FRAME, _FRAME)
