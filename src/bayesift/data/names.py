"""Finding what users name, and quoting it back to them."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from bayesift.errors import InputError
from bayesift.messages import QUOTED_LENGTH
from bayesift.messages import printable as printable
from bayesift.messages import quote as quote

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


def as_list(names: object) -> list[str]:
    """None, one name or several, as a list."""
    if names is None:
        return []
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return sorted(map(str, names)) if isinstance(names, set | frozenset) else [str(name) for name in names]


class Lookup:
    """The positions of known names."""

    def __init__(self, known: Sequence[str], what: str) -> None:
        self.known = known
        self.what = what
        self._exact = dict(zip(known, range(len(known)), strict=True))
        self._tidied: dict[str, int] | None = None

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        if self._tidied is None:
            self._tidied = {tidy(known): position for position, known in enumerate(self.known)}
        return self._tidied.get(tidy(name))

    def position(self, name: str) -> int:
        position = self.find(name)
        if position is None:
            raise InputError(f"There is no {self.what} {quote(name)}. {suggestion(name, self.known)}")
        return position

    def name(self, name: str) -> str:
        """The known spelling."""
        return self.known[self.position(name)]


def nearest(name: str, known: Sequence[str]) -> list[str]:
    """The few known names that `name` may be a misspelling of."""
    folded = {other.casefold()[:QUOTED_LENGTH]: other for other in known}
    name = name.casefold()[:QUOTED_LENGTH]
    pairs = {name[i : i + 2] for i in range(len(name) - 1)}
    pool = list(folded)
    if len(pool) > 2000:
        pool = sorted(pool, key=lambda other: -sum(pair in other for pair in pairs))[:2000]
    near = [name] if name in folded else difflib.get_close_matches(name, pool, n=3)
    return [folded[other] for other in near]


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
