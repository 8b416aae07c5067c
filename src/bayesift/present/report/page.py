"""The parts that a report is made of, and the page that holds them. No string is ever read as markup."""

from __future__ import annotations

import base64
import datetime
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

import bayesift
from bayesift.data.files.output import atomic
from bayesift.data.names import printable, quote
from bayesift.errors import InputError

if TYPE_CHECKING:
    import jinja2

    from bayesift.present.plots.svg import Draw

_CODE = re.compile(r"""(?<!\w)'[^'\n]*'|(?<![^\s])`([a-z_.]+(?:\(\)|=[\w".-]+)?)`""")
"""A keyword or a member in backticks. What is quoted is a user's own name, and stays as it is."""


@dataclass(frozen=True)
class Text:
    text: str
    kind: Literal["plain", "lead", "note", "warning", "heading", "code"] = "plain"


@dataclass(frozen=True)
class Items:
    items: Sequence[str]
    numbered: bool = False


@dataclass(frozen=True)
class Facts:
    """Named values, one to a line."""

    facts: Mapping[str, object]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    """Which columns are aligned to the right."""
    caption: str


@dataclass(frozen=True)
class Picture:
    source: str
    caption: str


Formats = Mapping[str, Callable[[Any], str]]
Block = Text | Items | Facts | Table | Picture


@dataclass(frozen=True)
class Section:
    """A section with no blocks is left out."""

    title: str
    blocks: Sequence[Block]


def table(frame: pd.DataFrame, caption: str, formats: Formats, index: str | None = None) -> Table:
    """Columns with a format are numbers, the rest words. `index` heads the index, which is otherwise omitted."""
    if index is not None:
        frame = frame.set_axis(frame.index.rename(None)).reset_index(names="\0")
    writers = [formats.get(column, _words) for column in frame.columns]
    rows = [
        ["–" if pd.isna(cell) is True else write(cell) for write, cell in zip(writers, row, strict=True)]
        for row in frame.itertuples(index=False)
    ]
    header = [(index or "") if column == "\0" else str(column) for column in frame.columns]
    return Table(header, rows, [column in formats for column in frame.columns], caption)


def _words(cell: object) -> str:
    return (", ".join(map(str, cell)) or "(no terms)") if isinstance(cell, tuple) else str(cell)


def picture(draw: Draw, caption: str) -> Picture:
    """Draw a figure, such as `fit.plot.inclusion`, for the page."""
    from bayesift.present.plots.svg import to_svg

    return Picture("data:image/svg+xml;base64," + base64.b64encode(to_svg(draw).encode()).decode(), caption)


def render(title: str, subtitle: str, sections: Iterable[Section]) -> str:
    return (
        _templates()
        .get_template("page.html")
        .render(
            title=title,
            subtitle=subtitle,
            sections=[section for section in sections if section.blocks],
            version=bayesift.__version__,
            date=datetime.date.today().isoformat(),
        )
    )


def blocks_html(blocks: Iterable[Block]) -> str:
    """Blocks alone, for a page that brings its own styles."""
    return _templates().get_template("blocks.html").render(blocks=blocks)


def write(html: str, path: str | os.PathLike[str]) -> Path:
    with atomic(path) as file:
        file.write(html.encode())
    return Path(path)


def check_section(name: str, value: object, kind: type) -> None:
    """A slow section is asked for with True, or with what the method of its name returned."""
    if value is not None and not isinstance(value, (bool, kind)):
        raise InputError(f"`{name}` must be True, False or what `{name}()` returned, not {quote(value)}.")


def _visible(value: object) -> str:
    return "\n".join(map(printable, str(value).split("\n")))


def _code_spans(text: str) -> list[str]:
    """Words and code by turns."""
    pieces, start = [], 0
    for match in _CODE.finditer(text):
        if match[1]:
            pieces += [text[start : match.start()], match[1]]
            start = match.end()
    return [*pieces, text[start:]]


@cache
def _templates() -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesift.present.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["code_spans"] = _code_spans
    return environment
