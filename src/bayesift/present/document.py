"""The parts of every summary, report and page of the app. They hold no markup: `render.py` sets them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from bayesift.messages import Member, Message, say

Prose = str | Message
"""A Message is worded by the interface that shows it."""
Formats = Mapping[str, Callable[[Any], str]]

_MOST_NOTES = 10


@dataclass(frozen=True)
class Paragraph:
    text: Prose
    kind: Literal["text", "title", "subtitle", "lead", "note", "warning", "code"] = "text"


@dataclass(frozen=True)
class Items:
    items: Sequence[Prose]
    numbered: bool = False


@dataclass(frozen=True)
class Facts:
    """Named values, one to a line."""

    facts: Mapping[str, object]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str
    """For each column "<" or ">"."""
    caption: Prose = ""
    fold: int = 0
    """For a long table set side by side, the columns in each part. A first cell with none beside it is a heading."""


@dataclass(frozen=True)
class Picture:
    svg: str
    caption: str


Block = Paragraph | Items | Facts | Table | Picture


@dataclass(frozen=True)
class Section:
    """A section with no blocks is left out."""

    title: str
    blocks: Sequence[Block]


def table(frame: pd.DataFrame, caption: Prose, formats: Formats, index: str | None = None) -> Table:
    """Columns with a format are numbers, the rest words. `index` heads the index, which is otherwise omitted."""
    header = [str(column) for column in frame.columns]
    align = "".join(">" if column in formats else "<" for column in frame.columns)
    writers = [formats.get(column, _words) for column in frame.columns]
    if index is not None:
        header, align, writers = [index, *header], f"<{align}", [_words, *writers]
    rows = [
        ["–" if pd.isna(cell) is True else write(cell) for write, cell in zip(writers, row, strict=True)]
        for row in frame.itertuples(index=index is not None)
    ]
    return Table(header, rows, align, caption)


def _words(cell: object) -> str:
    return (", ".join(map(str, cell)) or "(no terms)") if isinstance(cell, tuple) else str(cell)


def note_blocks(notes: Sequence[Prose]) -> list[Block]:
    """The first few, and how many more there are."""
    shown = list(notes[:_MOST_NOTES])
    if len(notes) > _MOST_NOTES:
        shown.append(say("{notes} has {count} more.", notes=Member("notes"), count=len(notes) - _MOST_NOTES))
    return [Paragraph(note, "note") for note in shown]
