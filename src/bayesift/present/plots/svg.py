"""A figure as SVG for a web page."""

from __future__ import annotations

import io
import math
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure

from bayesift.present.document import Picture
from bayesift.present.plots.style import detached, figure_of

Draw = Callable[[], Axes | Figure]

_POINTS = 72
_METADATA = ("Creator", "Date", "Format", "Type")
_one_at_a_time = threading.RLock()
_widest: ContextVar[float] = ContextVar("widest", default=math.inf)


@contextmanager
def no_wider_than(inches: float) -> Iterator[None]:
    """For a small screen, on which a figure of the usual width could not be read."""
    token = _widest.set(inches)
    try:
        yield
    finally:
        _widest.reset(token)


class _Renderer(RendererSVG):
    """Writes text as text, which matplotlib offers only as a global setting.

    The browser then supplies the glyphs, for any script.
    """

    def _draw_text_as_path(self, *arguments: Any) -> None:
        self._draw_text_as_text(*arguments)


class _Canvas(FigureCanvasSVG):
    """Lays out and draws with one renderer, so that each text is measured once."""

    def __init__(self, figure: Figure, file: io.StringIO) -> None:
        super().__init__(figure)
        figure.set_dpi(_POINTS)
        width, height = figure.get_size_inches() * _POINTS
        self._renderer = _Renderer(width, height, file, metadata=dict.fromkeys(_METADATA))

    def get_renderer(self) -> _Renderer:
        return self._renderer


def picture(draw: Draw, caption: str) -> Picture:
    """A figure, such as `fit.plot.inclusion`, as part of a document."""
    return Picture(to_svg(draw), caption)


def to_svg(draw: Draw) -> str:
    """Call a plot method, such as `fit.plot.inclusion`, out of pyplot's sight. Safe in any thread."""
    file = io.StringIO()
    with _one_at_a_time, detached(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = figure_of(draw())
        figure.set_figwidth(min(figure.get_figwidth(), _widest.get()))
        renderer = _Canvas(figure, file).get_renderer()
        figure.draw(renderer)
        renderer.finalize()
    text = file.getvalue()
    return text[text.index("<svg") :]
