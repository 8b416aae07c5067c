"""Score tests of many columns at once. They let a guard ask whether some cells matter, without fitting a model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats

_BATCH_CELLS = 1 << 17


class Slopes(NamedTuple):
    """Of residuals on each column, by least squares. NaN where a column does not vary."""

    slope: Floats
    error: Floats

    @classmethod
    def of(cls, x: Floats, residuals: Floats, weights: Floats) -> Slopes:
        """`x` is columns by rows. A row counts for a column where neither its cell nor its residual is NaN."""
        weights, residuals = np.where(np.isnan(residuals), 0, weights), np.nan_to_num(residuals)
        parts = [_slopes(x[batch], residuals, weights) for batch in batches(x)]
        return cls(*np.concatenate([np.empty((2, 0)), *parts], axis=1))

    @property
    def z(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.slope / self.error, posinf=0, neginf=0)


def batches(x: Floats) -> Iterator[slice]:
    """As many columns at a time as stay in the processor's cache."""
    step = max(1, _BATCH_CELLS // x.shape[1])
    return (slice(start, start + step) for start in range(0, len(x), step))


def _slopes(x: Floats, residuals: Floats, weights: Floats) -> Floats:
    known, moments = ~np.isnan(x), np.column_stack([weights, weights * residuals, weights * residuals**2])
    with np.errstate(all="ignore"):
        n, total, squares = (known @ moments).T
        x = np.where(known, x, 0)
        x -= (x @ weights / n)[:, None]
        x *= known
        spread = x**2 @ weights
        return np.array([x @ moments[:, 1] / spread, np.sqrt((squares - total**2 / n) / n / spread)])
