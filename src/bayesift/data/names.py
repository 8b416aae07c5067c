"""Finding what users name, and quoting it back to them."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from bayesift.errors import InputError
from bayesift.messages import QUOTED_LENGTH, Column, quote
from bayesift.runtime.lazy import cached_property

_INVISIBLE = str.maketrans("", "", "\0\u00ad\u200b\u200e\u200f\u2060\ufeff")


def join(phrases: Sequence[str], most: int = 10, word: str = "and") -> str:
    """Phrases as "a, b and c", cut short after `most`."""
    if len(phrases) > most:
        return f"{', '.join(phrases[:most])} and {len(phrases) - most:,} more"
    return f"{', '.join(phrases[:-1])} {word} {phrases[-1]}" if len(phrases) > 1 else "".join(phrases)


def listing(names: Iterable[object], most: int = 10, word: str = "and") -> str:
    """Names quoted and joined."""
    return join([quote(name) for name in names], most, word)


def counted(count: float, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def tidy(text: str) -> str:
    """Text without the differences that nobody can see: the form of its accents, and its spacing."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def words(name: str) -> str:
    """A name as lower-case words: `PatientID`, `patient_id` and `Patient ID` are alike."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def as_list(names: object) -> list[str]:
    """None, one name or several, as a list."""
    if names is None:
        return []
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return sorted(map(str, names)) if isinstance(names, set | frozenset) else [str(name) for name in names]


class Lookup:
    """The positions of known names. Spacing and case do not count, unless they tell two known names apart."""

    def __init__(self, known: Sequence[str], what: str) -> None:
        self.known = known
        self.what = what
        self._exact = dict(zip(known, range(len(known)), strict=True))

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {}
        for position, known in enumerate(self.known):
            groups.setdefault(tidy(known).casefold(), []).append(position)
        return groups

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        alike = self._alike.get(tidy(name).casefold(), [])
        if len(alike) > 1:
            alike = [position for position in alike if tidy(self.known[position]) == tidy(name)]
        return alike[0] if len(alike) == 1 else None

    def find_each(self, names: Sequence[str]) -> list[int | None]:
        """As `find`, but two different names never share a position: `Age` does not stand in for `age` too."""
        taken = {self._exact[name] for name in names if name in self._exact}
        found = [self.find(name) for name in names]
        return [None if k in taken and name not in self._exact else k for name, k in zip(names, found, strict=True)]

    def position(self, name: str, about: str | Column | None = None) -> int:
        """`about` is the keyword that gave the name."""
        position = self.find(name)
        if position is None:
            raise InputError(
                "There is no {what} {name}. {hint}",
                about=about,
                what=self.what,
                name=quote(name),
                hint=suggestion(name, self.known),
            )
        return position

    def name(self, name: str, about: str | Column | None = None) -> str:
        """The known spelling."""
        return self.known[self.position(name, about)]


def nearest(name: str, known: Sequence[str]) -> list[str]:
    """The few known names that `name` may be a misspelling of."""
    if alike := [other for other in known if tidy(other).casefold() == tidy(name).casefold()]:
        return alike[:3]
    folded = {other.casefold()[:QUOTED_LENGTH]: other for other in known}
    name = name.casefold()[:QUOTED_LENGTH]
    pairs = {name[i : i + 2] for i in range(len(name) - 1)}
    pool = list(folded)
    if len(pool) > 2000:
        pool = sorted(pool, key=lambda other: -sum(pair in other for pair in pairs))[:2000]
    return [folded[other] for other in difflib.get_close_matches(name, pool, n=3)]


def suggestion(name: str, known: Sequence[str], otherwise: str | None = None) -> str:
    """A sentence that offers the nearest known names. If none is near: `otherwise`, or else the first few."""
    if near := nearest(name, known):
        return f"Did you mean {listing(near, word='or')}?"
    if otherwise is not None or not known:
        return otherwise or ""
    return f"Choose from {listing(known, most=20, word='or')}."


def resolve(names: object, known: Sequence[str], what: str) -> list[int]:
    """The positions of one name or several among `known`. `what` is a noun such as "term" or "column"."""
    lookup = Lookup(known, what)
    return [lookup.position(name) for name in as_list(names)]
