"""What the sections of a posterior's report have in common."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps

from bayesift.errors import InputError
from bayesift.present.document import Block, Paragraph, Section
from bayesift.present.views import PosteriorView

MOST_TERMS = 40


def section(title: str) -> Callable[[Callable[[PosteriorView], list[Block]]], Callable[[PosteriorView], Section]]:
    """Make a section of a function's blocks."""

    def decorate(blocks: Callable[[PosteriorView], list[Block]]) -> Callable[[PosteriorView], Section]:
        return wraps(blocks)(lambda fit: Section(title, attempt(blocks, fit)))

    return decorate


def attempt(blocks: Callable[..., list[Block]], *arguments: object) -> list[Block]:
    """The blocks or, if they cannot be worked out, as from a saved fit, the reason."""
    try:
        return blocks(*arguments)
    except InputError as error:
        return [Paragraph(error.message, "note")]


def fixed(digits: int) -> Callable[[float], str]:
    return lambda value: f"{value:z,.{digits}f}".replace("-", "−")


def model_text(terms: tuple[str, ...]) -> str:
    return ", ".join([*terms[:MOST_TERMS], "…"] if len(terms) > MOST_TERMS else terms) or "(no terms)"
