"""A summary's parts, and how they are set for a terminal and for a notebook. Users' text stays text in both."""

from __future__ import annotations

import html
import math
import textwrap
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bayesift.data.names import join, printable

WIDTH = 88
NEARLY_ONE = 1 - 1e-12
"""Only rounding makes a free term, or one of several models, certain."""
_LONGEST_CELL = 40
_MOST_NOTES = 10
_CODE_WIDTH = 72
_STYLES = {
    "title": "font-weight:600;font-size:1.1em",
    "subtitle": "margin-bottom:.9em",
    "warning": "border-left:4px solid #d55e00;padding-left:.6em",
    "text": "",
    "note": "opacity:.8;font-size:.92em",
}


@dataclass(frozen=True)
class Paragraph:
    text: str
    kind: Literal["title", "subtitle", "warning", "text", "note"] = "text"


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str
    """"<" or ">" for each column, or "#" for a last one of bars drawn with that sign. A last "<" column wraps."""
    footer: str = ""


Block = Paragraph | Table


class Printable(ABC):
    """A result that shows its summary when printed, at a prompt and in a notebook."""

    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


def note_blocks(notes: Sequence[str]) -> list[Block]:
    """The first few, and how many more there are."""
    more = [f"`notes` has {len(notes) - _MOST_NOTES} more."] if len(notes) > _MOST_NOTES else []
    return [Paragraph(note, "note") for note in (*notes[:_MOST_NOTES], *more)]


def model_in_words(terms: Sequence[str]) -> str:
    return join(terms, most=15) or "(no terms)"


def probability(value: float, decimals: int = 3) -> str:
    """Rounding never claims a certainty that is not there."""
    step = 10.0**-decimals
    if 0 < value < step / 2:
        return f"<{step:.{decimals}f}"
    return f">{1 - step:.{decimals}f}" if 1 - step / 2 <= value < 1 else f"{value:.{decimals}f}"


def percent(value: float) -> str:
    if 0 < value < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= value < 1 else f"{value:.0%}"


def number(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, and an exponent only at the extremes."""
    if not math.isfinite(value) or not 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.{digits}g}"
    return f"{value:,.0f}"


def amount(value: float) -> str:
    """A cost, with the digits that it was given."""
    return f"{value:,.10g}"


def amounts(values: Sequence[float]) -> list[str]:
    """A column of costs, with their decimal points in line."""
    texts = [amount(value) for value in values]
    decimals = max((len(text.partition(".")[2]) for text in texts), default=0)
    return texts if any("e" in text for text in texts) else [f"{value:,.{decimals}f}" for value in values]


def literal(value: object) -> str:
    """A keyword's value as Python source, inside a call. A long list or dict runs over several lines."""
    text = repr(value)
    if not isinstance(value, list | dict) or len(text) <= _CODE_WIDTH:
        return text
    lines = [""]
    for item in (f"{k!r}: {v!r}" for k, v in value.items()) if isinstance(value, dict) else map(repr, value):
        if lines[-1] and len(lines[-1]) + len(item) > _CODE_WIDTH:
            lines.append("")
        lines[-1] += f" {item},"
    return f"{text[0]}\n" + "".join(f"       {line}\n" for line in lines) + f"    {text[-1]}"


def as_text(blocks: Sequence[Block]) -> str:
    lines: list[str] = []
    last = None
    for block in blocks:
        kind = block.kind if isinstance(block, Paragraph) else None
        if lines and (kind is None or (kind != last and last != "title")):
            lines.append("")
        if isinstance(block, Table):
            lines += _table_lines(block)
        else:
            opening = {"warning": "Warning: ", "note": "Note: "}.get(block.kind, "")
            lines += _wrap(opening + printable(block.text), WIDTH, "  ")
        last = kind
    return "\n".join(lines)


def as_html(blocks: Sequence[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            parts.append(_table_html(block))
        else:
            opening = "<strong>Warning:</strong> " if block.kind == "warning" else ""
            parts.append(f'<p style="margin:.4em 0;{_STYLES[block.kind]}">{opening}{_escape(block.text)}</p>')
    return f'<div class="tex2jax_ignore mathjax_ignore" style="max-width:48em">{"".join(parts)}</div>'


def _escape(text: str) -> str:
    # Notebooks typeset whatever stands between two dollar signs of one text node.
    return html.escape(printable(text)).replace("$", "<span>$</span>")


def _table_html(table: Table) -> str:
    def cell(text: str, side: str, tag: str) -> str:
        content = _escape(text)
        if side == "#":
            content = f'<div style="background:#0072b2;height:.7em;width:{len(text) / 2}em"></div>'
        layout = "text-align:right;white-space:nowrap" if side == ">" else "text-align:left"
        return f'<{tag} style="{layout};padding:.15em .6em">{content}</{tag}>'

    def row(cells: Sequence[str], tag: str) -> str:
        return "".join(cell(text, side, tag) for text, side in zip(cells, table.align, strict=True))

    body = "".join(f"<tr>{row(cells, 'td')}</tr>" for cells in table.rows)
    footer = f'<p style="margin:.2em 0 .8em;{_STYLES["note"]}">{_escape(table.footer)}</p>' if table.footer else ""
    head = f"<thead><tr>{row(table.header, 'th')}</tr></thead>"
    return f'<table style="margin:.8em 0">{head}<tbody>{body}</tbody></table>{footer}'


def _wrap(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(text, width, subsequent_indent=indent, break_on_hyphens=False) or [""]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _shorten(text: str) -> str:
    half = _LONGEST_CELL // 2
    return text if len(text) <= _LONGEST_CELL else f"{text[:half]}…{text[1 - half :]}"


def _table_lines(table: Table) -> list[str]:
    fixed = len(table.align) - table.align.endswith(("<", "#"))
    rows = [[printable(cell) for cell in cells] for cells in (table.header, *table.rows)]
    rows = [[*map(_shorten, cells[:fixed]), *cells[fixed:]] for cells in rows]
    widths = [max(_width(cells[k]) for cells in rows) for k in range(fixed)]
    margin = sum(widths) + 2 * fixed + 2
    lines = []
    for cells in rows:
        start = "  "
        for cell, width, side in zip(cells, widths, table.align, strict=False):
            gap = " " * (width - _width(cell))
            start += f"{cell}{gap}  " if side == "<" else f"{gap}{cell}  "
        first, *more = _wrap("".join(cells[fixed:]), max(WIDTH - margin, 30))
        lines += [(start + first).rstrip(), *(" " * margin + line for line in more)]
    return lines + [f"  {line}" for line in _wrap(printable(table.footer), WIDTH - 2) if line]
