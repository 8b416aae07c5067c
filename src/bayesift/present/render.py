"""A document as plain text for a terminal, and as HTML for a notebook, a report and the app.

Control characters in users' text are spelt out, and no string is ever read as markup.
"""

from __future__ import annotations

import base64
import datetime
import os
import textwrap
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from bayesift.data.files.output import atomic
from bayesift.data.names import join
from bayesift.messages import Fact, InPython, Member, Setting, Wording, printable
from bayesift.present.document import Block, Facts, Items, Paragraph, Prose, Section, Table
from bayesift.version import __version__

if TYPE_CHECKING:
    import jinja2


WIDTH = 88
_LONGEST_CELL = 40
_OPENINGS = {"warning": "Warning: ", "note": "Note: "}


class Printable(ABC):
    """A result that shows its summary when printed, at a prompt and in a notebook."""

    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return for_notebook(self._blocks())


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
    """A last column of words wraps. The others have fixed widths."""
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


def as_html(blocks: Iterable[Block], wording: Wording = str) -> str:
    """Blocks alone, for a page that brings its own styles."""
    return _fill("blocks.html", blocks=blocks, wording=wording)


def for_notebook(blocks: Iterable[Block]) -> str:
    # Notebooks typeset whatever stands between two dollar signs of one text node.
    return _fill("notebook.html", blocks=blocks, wording=str).replace("$", "<span>$</span>")


def as_page(title: str, subtitle: str, sections: Iterable[Section]) -> str:
    """One self-contained file."""
    return _fill(
        "page.html",
        title=title,
        subtitle=subtitle,
        sections=[section for section in sections if section.blocks],
        wording=for_readers,
        version=__version__,
        date=datetime.date.today().isoformat(),
    )


def for_readers(fact: Fact) -> str:
    """A message's fact for someone who has only the page, and may never have run the analysis."""
    match fact:
        case Setting(keyword, value):
            option = f"the option “{keyword.replace('_', ' ')}”"
            if value is None or value is True:
                return option
            values = value if isinstance(value, tuple) else (value,)
            return f"{option} set to {join([str(own) for own in values]) or 'nothing'}"
        case Member(code):
            return f"the fit's “{code.removesuffix('()').replace('_', ' ').replace('.', ' ')}”"
        case InPython(otherwise=otherwise):
            return otherwise
    return str(fact)


def write_page(html: str, path: str | os.PathLike[str]) -> Path:
    with atomic(path) as file:
        file.write(html.encode())
    return Path(path)


def _fill(template: str, **values: object) -> str:
    """One of the files in templates/."""
    return _templates().get_template(template).render(values)


def data_address(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _spans(prose: Prose, wording: Wording) -> list[tuple[str, bool]]:
    """Each run of text, and whether to set it as code, which only Python's keywords and members are."""
    spans = []
    for part in [prose] if isinstance(prose, str) else prose.parts():
        if wording is str and isinstance(part, Setting | Member):
            spans.append((part.code, True))
        else:
            spans.append((part if isinstance(part, str) else wording(part), False))
    return spans


def templates_of(package: str) -> jinja2.Environment:
    """Those in a package's folder templates/. They escape every value, and refuse a name that they were not given."""
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


@cache
def _templates() -> jinja2.Environment:
    environment = templates_of("bayesift.present")
    environment.finalize = lambda value: "\n".join(map(printable, str(value).split("\n")))
    environment.filters.update(kind=lambda block: type(block).__name__, spans=_spans, data_address=data_address)
    return environment
