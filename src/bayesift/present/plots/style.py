"""The look of every figure. Artists are styled one by one, so matplotlib's global settings stay as they are."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.typing import ColorType, LineStyleType

from bayesift.errors import InputError
from bayesift.messages import printable
from bayesift.present.text import probability

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY, PALE = "#1F2328", "#7A828C", "#E4E7EB"
COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY)
DASHES: tuple[LineStyleType, ...] = ("-", "--", ":", "-.")
MARKERS = ("o", "s", "^", "D", "v", "P")

WIDTH = 7.0
"""Inches: a journal's two columns."""
SIZE, SMALL = 9.0, 8.0
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Keywords for any text that holds a user's words."""

Entry = tuple[Artist | tuple[Artist, ...], str]
"""A line of a legend."""

_detached: ContextVar[bool] = ContextVar("detached", default=False)


@contextmanager
def detached() -> Iterator[None]:
    """Figures made inside are unknown to pyplot: nothing shows them and nobody needs to close them."""
    token = _detached.set(True)
    try:
        yield
    finally:
        _detached.reset(token)


def new_figure(height: float, width: float = WIDTH) -> Figure:
    """A figure that notebooks and `plt.show()` find, except off the main thread, where pyplot is unsafe."""
    layout = ConstrainedLayoutEngine(w_pad=0.07, h_pad=0.05)
    options: dict[str, Any] = {"figsize": (width, height), "layout": layout, "facecolor": "white"}
    if _detached.get() or threading.current_thread() is not threading.main_thread():
        return Figure(**options)
    from matplotlib import pyplot

    return pyplot.figure(**options)


def axes(ax: Axes | None, height: float = 3.6, grid: Literal["x", "y"] | None = "y", width: float = WIDTH) -> Axes:
    """The caller's axes, or new ones on a figure of their own, dressed in the package's style."""
    if ax is not None and not isinstance(ax, Axes):
        raise InputError("{@ax} must be one matplotlib Axes, not a {kind}.", kind=type(ax).__name__)
    return dress(ax or new_figure(height, width).add_subplot(), grid, own=ax is None)


def dress(ax: Axes, grid: Literal["x", "y"] | None = "y", own: bool = True) -> Axes:
    """Open frame and a faint grid. Axes that are not our `own` keep their colours and type sizes."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(False)
    if grid:
        ax.grid(True, axis=grid, color=GREY, alpha=0.2, linewidth=0.6)
    ax.set_axisbelow(True)
    if own:
        ax.set_facecolor("white")
        ax.spines[:].set(color=GREY, linewidth=0.7)
        ax.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=SIZE, width=0.7)
        for axis in (ax.xaxis, ax.yaxis):
            axis.label.set(color=INK, fontsize=SIZE)
    return ax


def rows_height(rows: int, margin: float = 0.9) -> float:
    """Inches for a figure with one named row each."""
    return margin + 0.23 * max(rows, 3)


def label(name: object, limit: int = 36) -> str:
    """A name on one line, shortened in the middle, since long names tend to differ at their ends."""
    text = printable(" ".join(str(name).split()))
    return text if len(text) <= limit else f"{text[: limit - limit // 2 - 1]}…{text[-(limit // 2) :]}"


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def dash(number: int) -> LineStyleType:
    return DASHES[number % len(DASHES)]


def ink(ax: Axes) -> ColorType:
    """The colour of the axes' own text, which on a caller's dark axes is light."""
    return ax.xaxis.label.get_color()


def figure_of(drawn: Axes | Figure) -> Figure:
    assert drawn.figure is not None
    return drawn.figure.figure


def plain(value: float, _: object = None) -> str:
    """A tick's number, without an offset or typeset powers."""
    return f"{value:,.8g}".replace("-", "−") if value else "0"


def _text_style(ax: Axes, size: float) -> dict[str, Any]:
    return {**LITERAL, "color": ink(ax), "fontsize": size}


def name_axes(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    if title:
        ax.set_title(title, loc="left", y=1, weight="bold", **_text_style(ax, SIZE))


def name_rows(ax: Axes, names: Sequence[object], limit: int = 36) -> None:
    """Name the rows at y = 0, 1, 2, ..., the first on top."""
    ax.set_yticks(range(len(names)), [label(name, limit) for name in names], **LITERAL)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def write(ax: Axes, text: str, xy: tuple[float, float], offset: tuple[float, float] = (0, 0), **options: Any) -> Text:
    """Small literal text, `offset` points from `xy`. Other keywords are those of `Axes.annotate`."""
    defaults = {"xytext": offset, "textcoords": "offset points", "va": "center", "annotation_clip": False}
    return ax.annotate(text, xy, **{**_text_style(ax, SMALL), **defaults, **options})


def value_column(ax: Axes, values: Sequence[str], header: str = "", offset: float = 8) -> None:
    """A value for each named row, `offset` points to the right of the axes."""
    for row, value in enumerate(values):
        write(ax, value, (1, row), (offset, 0), xycoords=ax.get_yaxis_transform())
    if header:
        write(ax, header, (1, 1), (offset, 2), xycoords=ax.transAxes, va="bottom", weight="bold")


def log_axis(ax: Axes, low: float, high: float, which: Literal["x", "y"] = "x") -> None:
    """A logarithmic axis with plain numbers at its ticks."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    ax.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    decades = math.log10(high / low)
    subs = (1, 1.5, 2, 3, 5, 7) if decades < 1.1 else (1, 2, 5) if decades < 2.1 else (1, 3) if decades < 3 else (1,)
    axis.set_major_locator(MaxNLocator(5) if decades < 0.6 else LogLocator(subs=subs, numticks=7))
    axis.set_major_formatter(plain)
    axis.set_minor_locator(NullLocator())


def legend(ax: Axes, entries: Sequence[Entry], columns: int = 3, above: Figure | None = None) -> None:
    """A key above the axes, or `above` a whole figure, where it hides no data. It takes the place of a title."""
    if not entries:
        return
    handles: list[Any] = [handle for handle, _ in entries]
    blanks = [" "] * len(entries)
    look: dict[str, Any] = {
        "ncols": columns,
        "frameon": False,
        "fontsize": SMALL,
        "columnspacing": 1.4,
        "handlelength": 2.4,
    }
    if above:
        key = above.legend(handles, blanks, loc="outside upper left", **look)
    else:
        title = 1.6 if ax.get_title(loc="left") else 0
        place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.4 + title}
        key = ax.legend(handles, blanks, borderpad=0, **place, **look)
    # Set afterwards, or a name that starts with an underscore may be taken as a request to hide it.
    for text, (_, name) in zip(key.get_texts(), entries, strict=True):
        text.set(text=label(name, 48), **_text_style(ax, SMALL))


def chance(p: float) -> str:
    """A probability beside a mark, where there is room for two decimals."""
    return probability(p, 2)
