"""The order of a factor's levels, and the other spellings that name them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence

from bayesift.data.values import cells

_FIRST_NUMBER = re.compile(r"(?:(?<!\w)[-−])?(?:\d+(?:,\d{3}(?![\d)\]]))*(?:\.\d+)?|\binf\b)")
_RANGE = re.compile(r"\d ?(?:[-–—]|to) ?<?=?-?\d|^[(\[].+,.+[)\]]$")
_BELOW = re.compile(r"^\D*(?:[<≤]|under|below|less|fewer|up to|younger)|(?:or|and) (?:less|fewer|under|below|younger)")
_ABOVE = re.compile(r"^\D*(?:[>≥]|over|above|more|older)|(?:or|and) (?:more|over|above|older)|\d\+")


def in_order(keys: Sequence[str]) -> list[str]:
    """Numbers and bands such as `<=20`, `20-50` and `>50` by size. Otherwise by alphabet, with `T2` before `T10`."""
    if all(cells.number(key) is not None for key in keys):
        return sorted(keys, key=lambda key: (cells.number(key), key))
    keys = sorted(keys, key=_alphabetical)
    numbered = [key for key in keys if _FIRST_NUMBER.search(key)]
    is_banded = any(pattern.search(key) for key in numbered[:50] for pattern in (_RANGE, _BELOW, _ABOVE))
    prefixes = {re.split(r"[\d<>≤≥(\[-]", key)[0].strip() for key in numbered if _side(key) == 0}
    return sorted(keys, key=_band) if is_banded and len(prefixes) <= 1 and len(numbered) > len(keys) / 2 else keys


def _alphabetical(key: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), key), key


def _side(key: str) -> int:
    """-1 for a band that ends at its number, 1 for one that is open above it, and otherwise 0."""
    if _BELOW.search(key):
        return -1
    return 1 if _ABOVE.search(key) else 0


def _band(key: str) -> tuple[float, int]:
    """Where a band lies. A level with no number, such as `unknown`, comes last."""
    first = _FIRST_NUMBER.search(key)
    if first is None:
        return (-math.inf if key in ("none", "never") else math.inf), 0
    return float(first[0].replace(",", "").replace("−", "-")), _side(key)


def spelt_codes(levels: Sequence[str]) -> dict[str, float]:
    """The code of each level, if all are written as `0:LIVING` and `1:DECEASED` are."""
    halves = [half for half in map(cells.code_and_label, levels) if half]
    codes, labels = {code for code, _ in halves}, {label for _, label in halves}
    if len(codes) == len(labels) == len(levels):
        return {level: code for level, (code, _) in zip(levels, halves, strict=True)}
    return {}


def match(texts: Sequence[str], levels: Sequence[str], codes: Mapping[str, float]) -> list[int | None]:
    """Each text's position among known levels, or None.

    `01`, `1` and `1.0` match where that leaves no doubt. A labelled level answers to its code and to its label.
    """
    by_text = {cells.key(level): k for k, level in enumerate(levels)}
    found = [by_text.get(cells.key(text)) for text in texts]
    if None not in found:
        return found
    if spelt := spelt_codes(levels):
        halves = filter(None, map(cells.code_and_label, levels))
        by_text = {cells.key(label): k for k, (_, label) in enumerate(halves)} | by_text
    by_value = _by_value(levels, codes or spelt)

    def position(text: str) -> int | None:
        alike = by_value.get(_value(text), [])
        return by_text.get(cells.key(text), alike[0] if len(alike) == 1 else None)

    return [position(text) for text in texts]


def spelt_twice(texts: Sequence[str], levels: Sequence[str]) -> list[bool]:
    """For each number, whether several levels spell it, as `1.1` and `1.10` do."""
    by_value = _by_value(levels, {})
    return [len(by_value.get(_value(text), [])) > 1 for text in texts]


def _by_value(levels: Sequence[str], codes: Mapping[str, float]) -> dict[float | None, list[int]]:
    groups: dict[float | None, list[int]] = {}
    for k, level in enumerate(levels):
        if (value := codes.get(level, _value(level))) is not None:
            groups.setdefault(value, []).append(k)
    return groups


def _value(text: str) -> float | None:
    value = cells.number(text)
    return cells.TRUTH.get(text.casefold()) if value is None else value
