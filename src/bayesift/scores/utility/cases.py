"""The rows as utility sees them, each with a yes/no outcome and a weight, and their splits for validation."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.options import check_number
from bayesift.data.outcomes.base import Outcome
from bayesift.errors import InputError
from bayesift.messages import Setting, say

_MOST_PIECES = 20_000
"""Rows with frequency weights are repeated up to this total. Past it, a case stands for several copies."""
Splits = NDArray[np.bool_]
"""Splits by cases, true for validation."""

MAX_SPLITS = 10_000
MAX_CELLS = 1_000_000_000
"""Splits times rows."""


@dataclass(frozen=True)
class Cases:
    """The units that a split or a fold deals out. The copies of one row may fall on different sides."""

    row: Ints
    """Each case's row in the study."""
    event: NDArray[np.bool_]
    copies: Floats
    censoring_weight: Floats
    """How many cases, itself and those censored before the horizon, each copy stands for."""

    @classmethod
    def of(cls, outcome: Outcome, horizon: float | None) -> Cases:
        """A row that was censored before the horizon gives no case."""
        outcome.check_horizon(horizon)
        event, censoring_weight = outcome.fates(horizon)
        if horizon is not None and event[censoring_weight > 0].all():
            raise InputError("Nobody is known to be free of the event at the {@horizon}. Choose an earlier one.")
        copies = outcome.weights * (censoring_weight > 0)
        pieces = np.ceil(copies / np.ceil(copies.sum() / _MOST_PIECES)).astype(np.int64)
        row = np.repeat(np.arange(len(pieces)), pieces)
        return cls(row, event[row], copies[row] / pieces[row], censoring_weight[row])

    @classmethod
    def join(cls, parts: list[Cases]) -> Cases:
        return cls(*(np.concatenate(values) for values in zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def weight(self) -> Floats:
        return self.copies * self.censoring_weight

    @property
    def n_events(self) -> int:
        return round(self.copies[self.event].sum())

    def take(self, which: Ints | NDArray[np.bool_]) -> Cases:
        return Cases(*(values[which] for values in vars(self).values()))


def read_splits(splits: object, share: float, used: NDArray[np.bool_], rows: Ints, rng: np.random.Generator) -> Splits:
    """Draws a count of splits, or checks the user's own.

    `used` marks the table's rows that the study kept, and `rows` has each case's position among those.
    """
    check_number("validation_share", share, above=0, below=1)
    if isinstance(splits, Integral) and not isinstance(splits, bool):
        _check_size(int(splits), len(rows))
        return _draw(int(splits), len(rows), float(share), rng)
    given, n = _as_array(splits), int(used.sum())
    if given.shape[1] not in (n, len(used)):
        raise InputError(
            "{@splits} has {columns:,} columns, but the analysis uses {n:,} rows{of}. Give an array of splits by rows.",
            columns=given.shape[1],
            n=n,
            of=say(" of the table's {n:,}", n=len(used)) if n < len(used) else "",
        )
    _check_size(len(given), len(rows))
    given = given.take(np.flatnonzero(used)[rows] if given.shape[1] > n else rows, axis=1)
    if not (sound := two_sided(given)).all():
        raise InputError(
            "Row {row} of {@splits} puts every case on one side. "
            "Each split needs some for modelling (false) and some for validation (true).",
            row=np.argmin(sound),
        )
    return given


def two_sided(splits: Splits) -> NDArray[np.bool_]:
    return np.logical_and(splits.any(axis=1), ~splits.all(axis=1))


def _as_array(splits: object) -> Splits:
    try:
        given = np.asarray(splits)
    except ValueError:
        given = np.empty(0)
    if given.ndim != 2 or not (given.dtype == bool or np.isin(given, (0, 1)).all()):
        raise InputError(
            "{@splits} must be a whole number, or a boolean array of splits by rows that is true for validation."
        )
    return given.astype(bool, copy=False)


def _check_size(count: int, n: int) -> None:
    most = min(MAX_SPLITS, MAX_CELLS // n)
    if not 1 <= count <= most:
        raise InputError(
            "With {n:,} rows there can be from 1 to {most:,} splits, not {count:,}.",
            about="splits",
            n=n,
            most=most,
            count=count,
        )


def _draw(count: int, n: int, share: float, rng: np.random.Generator) -> Splits:
    size = round(n * share)
    if not 0 < size < n:
        raise InputError(
            "{share} leaves none of the {n:,} rows for {side}. Choose a share nearer one third.",
            share=Setting("validation_share", share),
            n=n,
            side="modelling" if size else "validation",
        )
    splits = np.zeros((count, n), dtype=bool)
    for split in splits:
        split[rng.choice(n, size, replace=False, shuffle=False)] = True
    return splits
