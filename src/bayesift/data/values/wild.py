"""Values so far from the rest of their column that they must not set its scale, nor be copied into its gaps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats

_CELLS_AT_ONCE = 4_000_000
# A value is wild when the gap between it and the rest of its column is this many times the range of that rest.
_WILD_GAP = 10.0
# No more than one row in this many can be wild. Where more are, long tails are the nature of the table.
_ROWS_PER_WILD_ROW = 100
# With fewer rows than this, the range of the rest says too little.
_FEWEST_ROWS = 20


class WildValues(NamedTuple):
    columns: NDArray[np.bool_]
    discount: Floats
    """A factor for each row's weight."""


def wild_values(x: Floats, farthest: Floats) -> WildValues | None:
    """`farthest` is how many standard deviations each column's farthest value lies from its mean."""
    n = x.shape[1]
    most, discount, wild = max(1, n // _ROWS_PER_WILD_ROW), np.ones(n), np.zeros(len(x), dtype=bool)
    # Only values that hold half of a column's variance between them can do harm.
    suspects = np.flatnonzero(farthest**2 > n / (2 * most))
    if n < _FEWEST_ROWS or not len(suspects):
        return None
    for chunk in np.array_split(suspects, 1 + len(suspects) * n // _CELLS_AT_ONCE):
        ascending = np.sort(x[chunk], axis=1)
        for sign, ordered in ((1, ascending), (-1, -ascending[:, ::-1])):
            spans, gaps = ordered[:, -most - 1 : -1] - ordered[:, [most]], np.diff(ordered[:, -most - 1 :])
            for i, at in zip(*np.nonzero((gaps > _WILD_GAP * spans) & (spans[:, :1] > 0)), strict=True):
                wild[chunk[i]] = True
                distance = sign * x[chunk[i]] - ordered[i, most]
                discount = np.minimum(discount, (spans[i, at] / np.maximum(distance, spans[i, at])) ** 2)
        if (discount < 1).sum() > max(most, 2):
            return None
    return WildValues(wild, discount) if wild.any() else None


def tamed(values: Floats) -> Floats:
    """One column's values, with any wild one moved to the nearest that is not."""
    found = wild_values(values[None], np.array([np.inf]))
    if found is None:
        return values
    ordinary = values[found.discount == 1]
    return np.clip(values, ordinary.min(), ordinary.max())
