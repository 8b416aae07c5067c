"""Each column as a rising function of normal variables, which is what a Gaussian copula joins.

A number, a yes/no column or a factor with very many levels is one such coordinate. Any other factor is a series of
yes/no coordinates: is it the first level, if not is it the second, and so on.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesift.arrays import Floats
from bayesift.data.saved import DesignSizes, require, require_shape
from bayesift.data.values.variables import tamed
from bayesift.runtime.lazy import cached_property

_MOST_NESTED_LEVELS = 12
_STRAIGHT_REACH = 3.9
"""Just within the normals that a chain tells apart."""


def n_coordinates(n_levels: int) -> int:
    return n_levels - 1 if 2 < n_levels <= _MOST_NESTED_LEVELS else 1


def split(cells: Floats, n_levels: int) -> list[Floats]:
    """One column's coordinates. They are NaN in a gap, and past the question that settles a level."""
    if n_coordinates(n_levels) == 1:
        return [cells]
    return [np.where(cells >= level, cells == level, np.nan) for level in range(n_levels - 1)]


def joined(coordinates: Floats) -> Floats:
    """The inverse of `split`."""
    if len(coordinates) == 1:
        return coordinates[0]
    return np.where(coordinates.any(axis=0), coordinates.argmax(axis=0), len(coordinates))


@dataclass(frozen=True)
class Margin:
    """One coordinate's distribution."""

    values: Floats
    """In rising order."""
    shares: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> Margin:
        known = ~np.isnan(values)
        if not known.any():
            return cls(np.zeros(1), np.ones(1))
        distinct, which = np.unique(values[known], return_inverse=True)
        return cls(distinct, np.bincount(which, weights[known]) / weights[known].sum())

    @cached_property
    def cuts(self) -> Floats:
        """Value k is taken between cuts k and k + 1 of a standard normal."""
        inner = special.ndtri(np.clip(np.cumsum(self.shares)[:-1], 1e-12, 1 - 1e-12))
        return np.concatenate([[-np.inf], inner, [np.inf]])

    @cached_property
    def scores(self) -> Floats:
        """The normal's mean between each value's cuts."""
        return -np.diff(np.exp(-(self.cuts**2) / 2)) / np.sqrt(2 * np.pi) / self.shares

    @property
    def reliability(self) -> float:
        """The share of the normal's variance that the value reveals."""
        return float(self.shares @ self.scores**2)

    def score_of(self, values: Floats) -> Floats:
        """0, the mean, for NaN."""
        return np.where(np.isnan(values), 0.0, np.interp(values, self.values, self.scores))

    def value_at(self, normal: Floats) -> Floats:
        return self.values[np.searchsorted(self.cuts[1:-1], normal)]

    def check_saved(self, sizes: DesignSizes) -> None:
        require_shape((len(self.values),), self.values, self.shares)
        require(len(self.values) and np.isfinite(self.values).all() and (self.shares > 0).all())


class StraightMargin(Margin):
    """A number whose normal is the value itself, rescaled.

    A bend makes a column skewed though its noise is even, and normal scores would make that noise uneven.
    """

    @cached_property
    def scores(self) -> Floats:
        ordinary = tamed(self.values)
        return _STRAIGHT_REACH * (2 * (ordinary - ordinary[0]) / (np.ptp(ordinary) or 1.0) - 1)

    @cached_property
    def cuts(self) -> Floats:
        return np.concatenate([[-np.inf], (self.scores[1:] + self.scores[:-1]) / 2, [np.inf]])


def shrinkage(n_coordinates: int, n_rows: float) -> float:
    """How many rows' worth of independence a copula is given beforehand. It matters only where rows are few."""
    return max(1.0, n_coordinates**2 / max(n_rows, 1.0))
