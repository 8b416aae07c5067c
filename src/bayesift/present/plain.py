"""A document as plain text, for a terminal. Control characters in users' text are spelt out."""

from __future__ import annotations

import textwrap
import unicodedata
from collections.abc import Iterable

from bayesift.messages import Wording, printable
from bayesift.present.document import Block, Facts, Items, Paragraph, Prose, Table

WIDTH = 88
_LONGEST_CELL = 40
_OPENINGS = {"warning": "Warning: ", "note": "Note: "}


def as_text(blocks: Iterable[Block], wording: Wording = str) -> str:
    """Paragraphs of one kind follow each other, as does whatever follows a title. Blank lines part the rest."""
    lines: list[str] = []
    last = None
    for block in blocks:
        kind = block.kind if isinstance(block, Paragraph) else None
        if lines and (kind is None or (kind != last and last != "title")):
            lines.append("")
        lines += _lines(block, wording)
        last = kind
    return "\n".join(lines)


def worded(prose: Prose, wording: Wording = str) -> str:
    """On one line, and safe to print."""
    return printable(prose if isinstance(prose, str) else prose.worded(wording))


def _lines(block: Block, wording: Wording) -> list[str]:
    match block:
        case Table():
            caption = _wrap(worded(block.caption, wording), WIDTH - 2)
            return _table_lines(block) + [f"  {line}" for line in caption if line]
        case Paragraph():
            paragraphs = [_OPENINGS.get(block.kind, "") + worded(block.text, wording)]
        case Items():
            paragraphs = [f"- {worded(item, wording)}" for item in block.items]
        case Facts():
            paragraphs = [printable(f"{name}: {value}") for name, value in block.facts.items()]
        case _:
            paragraphs = []
    return [line for paragraph in paragraphs for line in _wrap(paragraph, WIDTH, "  ")]


def _wrap(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(text, width, subsequent_indent=indent, break_on_hyphens=False) or [""]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text if not unicodedata.combining(c))


def _shorten(text: str) -> str:
    half = _LONGEST_CELL // 2
    return text if len(text) <= _LONGEST_CELL else f"{text[:half]}…{text[1 - half :]}"


def _table_lines(table: Table) -> list[str]:
    """A last column of words or bars wraps. The others have fixed widths."""
    fixed = len(table.align) if table.align.endswith(">") else len(table.align) - 1
    rows = [[printable(cell) for cell in cells] for cells in (table.header, *table.rows)]
    rows = [[*map(_shorten, cells[:fixed]), *cells[fixed:]] for cells in rows]
    widths = [max(_width(cells[k]) for cells in rows) for k in range(fixed)]
    margin = sum(widths) + 2 * fixed + 2
    lines = []
    for cells in rows:
        start = "  "
        for place, (cell, width, side) in enumerate(zip(cells, widths, table.align, strict=False)):
            if table.fold and place and place % table.fold == 0:
                start += "| "
            gap = " " * (width - _width(cell))
            start += f"{cell}{gap}  " if side == "<" else f"{gap}{cell}  "
        first, *more = _wrap("".join(cells[fixed:]), max(WIDTH - margin, 30))
        lines += [(start + first).rstrip(), *(" " * margin + line for line in more)]
    return lines
