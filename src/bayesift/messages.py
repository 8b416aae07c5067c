"""Errors, notes and warnings as data: a template and its facts, which each interface words for its own users.

    say("{column} has {n:,} gaps. Use {fill} or {@exclude}.", column=Column(x), n=n, fill=Setting("missing", "median"))

A template is always a literal of ours. Users' text enters only as a fact, and a fact is never read as a template.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real

QUOTED_LENGTH = 80
_FIELD = re.compile(r"\{(?:@(?P<keyword>\w+)|(?P<fact>\w+)(?::(?P<format>[^{}]*))?)\}")

Value = bool | int | float | str


def printable(text: object) -> str:
    """Users' text on one line, with control characters spelt out so that they cannot drive a terminal."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in text)


def quote(text: object) -> str:
    """A name or a cell as it stands in a message."""
    text = str(text)
    return f"'{printable(text[:QUOTED_LENGTH])}{'…' if len(text) > QUOTED_LENGTH else ''}'"


@dataclass(frozen=True)
class Column:
    """A column of the user's table."""

    name: str

    def __str__(self) -> str:
        return quote(self.name)


@dataclass(frozen=True)
class Setting:
    """A keyword, and perhaps a value to give it. In a template, `{@budget}` is short for `Setting("budget")`."""

    keyword: str
    value: Value | tuple[Value, ...] | None = None
    python: str | None = None
    """How Python writes it, if not as `keyword=value`: `expected_size` is "model_prior=bs.Sparse(5)" there."""

    def __str__(self) -> str:
        return f"`{self.code}`" if self.code == self.keyword else self.code

    @property
    def code(self) -> str:
        if self.python is not None:
            return self.python
        if self.value is None:
            return self.keyword
        if isinstance(self.value, str) and self.value.replace("-", "").isalnum():
            return f'{self.keyword}="{self.value}"'
        return f"{self.keyword}={list(self.value) if isinstance(self.value, tuple) else self.value!r}"


@dataclass(frozen=True)
class Member:
    """A property or method of a result, such as "notes" or "validate()"."""

    code: str

    def __str__(self) -> str:
        return f"`{self.code}`"


@dataclass(frozen=True)
class Row:
    """A row of the user's table. The first row under the header is number 1."""

    number: int
    label: str | None = None
    """Its label in a frame's index, where that says more than the number."""

    def __str__(self) -> str:
        return f"data row {self.number:,}" + ("" if self.label is None else f" (index {quote(self.label)})")


@dataclass(frozen=True)
class InPython:
    """Advice that only a Python programmer can follow. The other interfaces say `otherwise`."""

    advice: str
    otherwise: str = ""

    def __str__(self) -> str:
        return self.advice


Fact = Column | Setting | Member | Row | InPython
Wording = Callable[[Fact], str]
"""How an interface words a fact. Python's wording is `str`."""


@dataclass(frozen=True)
class Message:
    """Made by `say`. Its `str` is the wording for Python."""

    template: str
    facts: tuple[tuple[str, Value | Fact | Message], ...] = ()
    about: Column | Setting | None = None

    def parts(self) -> Iterator[str | Fact]:
        """The finished text and the facts still to be worded, in reading order."""
        facts, end = dict(self.facts), 0
        for field in _FIELD.finditer(self.template):
            fact = Setting(field["keyword"]) if field["keyword"] else facts.get(field["fact"])
            if fact is None:
                continue
            yield self.template[end : field.start()]
            end = field.end()
            if isinstance(fact, Message):
                yield from fact.parts()
            else:
                yield format(fact, field["format"] or "") if isinstance(fact, Value) else fact
        yield self.template[end:]

    def worded(self, wording: Wording) -> str:
        return "".join(part if isinstance(part, str) else wording(part) for part in self.parts())

    def __str__(self) -> str:
        return self.worded(str)

    @property
    def subject(self) -> Column | Setting | None:
        """What is at fault: `about`, or else the first column or setting that is mentioned."""
        inner = (fact.about for _, fact in self.facts if isinstance(fact, Message))
        mentioned = (part for part in self.parts() if isinstance(part, Column | Setting))
        return self.about or next(filter(None, inner), None) or next(mentioned, None)


def say(template: str, /, *, about: str | Column | None = None, **facts: object) -> Message:
    """A message. `about` is the keyword or the column at fault, if that is not the first one mentioned."""
    named = tuple((name, _storable(fact)) for name, fact in facts.items())
    return Message(template, named, Setting(about) if isinstance(about, str) else about)


def sentences(messages: Iterable[Message | Fact | str], between: str = " ") -> Message:
    """Several messages as one. Plain text is taken as it stands, and empty text is left out."""
    facts = {f"part{place}": message for place, message in enumerate(messages) if message}
    return Message(between.join(f"{{{name}}}" for name in facts), tuple(facts.items()))


def _storable(fact: object) -> Value | Fact | Message:
    """NumPy's numbers become Python's, and any other object becomes its text."""
    if isinstance(fact, bool | Fact | Message):
        return fact
    if isinstance(fact, Real):
        return int(fact) if isinstance(fact, Integral) else float(fact)
    return str(fact)
