"""A document as HTML, for a notebook, the report and the app. No string is ever read as markup."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from bayesift.messages import Member, Setting, Wording, printable
from bayesift.present.document import Block, Prose

if TYPE_CHECKING:
    import jinja2


def as_html(blocks: Iterable[Block], wording: Wording = str) -> str:
    """Blocks alone, for a page that brings its own styles."""
    return fill("blocks.html", blocks=blocks, wording=wording)


def for_notebook(blocks: Iterable[Block]) -> str:
    # Notebooks typeset whatever stands between two dollar signs of one text node.
    return fill("notebook.html", blocks=blocks, wording=str).replace("$", "<span>$</span>")


def fill(template: str, **values: object) -> str:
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


@cache
def _templates() -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesift.present"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "\n".join(map(printable, str(value).split("\n"))),
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["spans"] = _spans
    environment.filters["data_address"] = data_address
    return environment
