"""Numbers such as 99, 999 and -9 that stand for "unknown"."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.names import counted, join
from bayesift.data.values import cells
from bayesift.errors import InputError
from bayesift.messages import Column, Setting, quote

_NINES = [10**digits - 1 for digits in range(1, 10)] + [9.9, 9.99, 99.9, 99.99, 999.9, 999.99, 9999.9]
_COMPANIONS = [97, 98, 996, 997, 998, 9997, 9998, 66, 77, 88, 666, 777, 888, 7777, 8888]
"""Surveys use these beside the nines, for "refused" or "does not apply"."""
_HIGH = np.array(_NINES + _COMPANIONS, dtype=float)
_LOW = -np.array([*_NINES, *_COMPANIONS, *range(1, 9)], dtype=float)
_FEW_CODES = 6


def suspects(low: Floats, high: Floats) -> list[int]:
    """The columns whose extremes are codes that people use."""
    return np.flatnonzero(np.isin(high.round(4), _HIGH) | np.isin(low.round(4), _LOW)).tolist()


def find(values: Floats) -> dict[float, int]:
    """The codes that repeat far outside the column's other values, with the rows of each."""
    distinct, counts = np.unique(values[np.isfinite(values)].round(4), return_counts=True)
    negative = distinct < 0
    below = negative & np.isin(distinct, _LOW).all(where=negative) & _negatives_are_codes(distinct, counts)
    found = below.copy()
    if not below.any():
        found[: _far_codes(-distinct[::-1], counts[::-1])] = True
    found[len(distinct) - _far_codes(distinct[~found], counts[~found]) :] = True
    return dict(zip(distinct[found].tolist(), counts[found].tolist(), strict=True))


def _far_codes(distinct: Floats, counts: np.ndarray) -> int:
    """How many of the largest values are codes. A gap must part them from the others."""
    for n_codes in range(1, min(4, len(distinct) - 2) + 1):
        codes, rest, repeats = distinct[-n_codes:], distinct[:-n_codes], counts[-n_codes:].max()
        if not np.isin(codes, _HIGH).all():
            return n_codes if _are_single_digit_codes(codes, rest, repeats) else 0
        gap, span = codes[0] - rest[-1], rest[-1] - rest[0]
        if codes[0] < 10 and len(rest) > _FEW_CODES and not (rest % 1).any():
            return 0
        apart = gap > 2 * np.diff(rest[-5:]).max()
        if np.isin(codes, _NINES).any():
            # A 9 may well be a true count, so it needs more rows than a 99 does.
            least = 2 if codes[-1] > 10 else 3
            far = (repeats >= least and gap > span) or (repeats > least and gap > span / 2)
        else:
            far = repeats >= 3 and gap > 2 * span
        if apart and far:
            return n_codes
    return 0


def _are_single_digit_codes(codes: Floats, rest: Floats, repeats: int) -> bool:
    """7 for "refused" or 8 for "does not apply" beside 9, after a few answers coded from 0 or 1."""
    return len(codes) > 1 and set(codes) <= {7, 8, 9} and codes[-1] == 9 and 0 <= rest[-1] <= 4 and repeats >= 3


def _negatives_are_codes(distinct: Floats, counts: np.ndarray) -> bool:
    """Whether the few negative values stand apart in a column that otherwise has none."""
    codes, rest = distinct[distinct < 0], distinct[distinct >= 0]
    if not 0 < len(codes) <= 3 or len(rest) < 2 or counts[: len(codes)].max() < 2:
        return False
    step = np.median(np.diff(rest[:10]))
    repeats = counts[: len(codes)].max()
    return bool(rest[0] - codes[-1] > 4 * step and (repeats >= 3 or codes[-1] <= -9))


def refusal(found: Mapping[str, Mapping[float, int]]) -> InputError:
    """The error for these columns' codes."""
    first, *others = found
    codes = sorted({code for column in found.values() for code in column})
    marks = tuple(int(code) if code.is_integer() else code for code in codes)
    by_column = {name: [marks[codes.index(code)] for code in found[name]] for name in list(found)[:10]}
    python = f"missing_values={by_column!r}" if len(found) <= len(by_column) else None
    return InputError(
        "Column {column} has {codes}, far outside its other values, like a code for unknown.{others} "
        "If that is what it means, give {as_missing}. If the values are real, give {as_real}.",
        column=Column(first),
        codes=join([f"{quote(cells.label(code))} on {counted(n, 'row')}" for code, n in found[first].items()]),
        others=f" So it is with {join([quote(name) for name in others])}." if others else "",
        as_missing=Setting(
            "missing_values",
            marks if python is None else tuple(f"{name}={mark}" for name in by_column for mark in by_column[name]),
            python=python,
        ),
        as_real=Setting("missing_values", ()),
    )
