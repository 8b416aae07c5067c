"""The linear predictors that a background can give, as combinations of no more vectors than there are rows."""

from __future__ import annotations

import math

import numpy as np
from scipy import linalg, sparse

from bayesift.arrays import Floats, Ints
from bayesift.families.indicators import prior_gram
from bayesift.scores.problem import Problem

MOST_VECTORS = 1500
"""A table with more rows and more columns than this has a background in the span of so many of its rows."""
_FEW_COLUMNS = 16
"""A column's share of the variance is never that of fewer than twice as many, or it would be no small effect. With
fewer than this it fades away, since two or three clear effects would themselves pass for a background."""
_CELLS_AT_ONCE = 1_000_000
_NEGLIGIBLE = 1e-9


class BackgroundBasis:
    """Standard normal coordinates on `vectors` give a background with the variance that is given.

    Every column of a free candidate has an equal share of that variance. A term's columns are first made uncorrelated,
    so that a factor's reference level does not matter.
    """

    def __init__(self, problem: Problem, variance: float) -> None:
        likelihood, starts = problem.family.likelihood, problem.scorer.starts
        self._x = x = likelihood.x
        starts = starts[: problem.study.terms.n_candidates + 1]
        self.columns: Ints = problem.scorer.columns[: starts[-1]]
        count = len(self.columns)
        blocks = [(np.arange(count), self.columns, np.repeat(np.diff(starts) == 1, np.diff(starts)) * 1.0)]
        for term in np.flatnonzero(np.diff(starts) > 1):
            own = np.arange(starts[term], starts[term + 1])
            inverse = np.linalg.inv(np.linalg.cholesky(prior_gram(likelihood, self.columns[own])))
            blocks.append((np.repeat(own, len(own)), np.tile(self.columns[own], len(own)), inverse.ravel()))
        rows, columns, values = map(np.concatenate, zip(*blocks, strict=True))
        share = variance * min(count / _FEW_COLUMNS, 1) ** 3 / max(count, 2 * _FEW_COLUMNS)
        self._mixing = sparse.csr_array((values * math.sqrt(share), (rows, columns)), (count, len(x)))
        self._rows: Ints | None = None
        if count <= min(likelihood.n, MOST_VECTORS):
            self.vectors: Floats = self._mixing @ x
        else:
            self.vectors = self._through_rows()

    def _through_rows(self) -> Floats:
        """By a pivoted Cholesky factor of the products between rows."""
        (count, _), n = self._mixing.shape, self._x.shape[1]
        chosen = np.linspace(0, n - 1, min(n, MOST_VECTORS)).astype(np.int64)
        products, step = np.zeros((len(chosen), n)), max(_CELLS_AT_ONCE // n, MOST_VECTORS)
        for first in range(0, count, step):
            block = self._mixing[first : first + step] @ self._x
            products += (block if len(chosen) == n else block[:, chosen]).T @ block
        among = products[:, chosen]
        least = _NEGLIGIBLE * np.median(among.diagonal()[among.diagonal() > 0])
        factor, order, rank, _ = linalg.lapack.dpstrf(among, tol=least, lower=True)
        order = order[:rank] - 1
        self._rows, self._factor = chosen[order], factor[:rank, :rank]
        return linalg.solve_triangular(self._factor, products[order], lower=True)

    def coefficients(self, coordinates: Floats, columns: Ints | slice = slice(None)) -> Floats:
        """Some of the likelihood's columns, by the columns of `coordinates`."""
        mixing = self._mixing[:, columns].T
        if self._rows is None:
            return mixing @ coordinates
        by_row = np.zeros((self._x.shape[1], coordinates.shape[1]))
        by_row[self._rows] = linalg.solve_triangular(self._factor, coordinates, lower=True, trans="T")
        if isinstance(columns, slice):
            return mixing @ (self._mixing @ (self._x @ by_row))
        return (mixing @ self._mixing) @ self._x @ by_row
