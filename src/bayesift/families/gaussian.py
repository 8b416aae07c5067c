"""Linear regression, on a response that is centred and has unit standard deviation.

The compiled likelihood is minus half the residual sum of squares, from which the closed forms follow. A prior with
no closed form gets the likelihood with the variance integrated out.
"""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.study import Response
from bayesift.families.base import (
    RESIDUAL,
    WEIGHT,
    Family,
    Likelihood,
    Point,
    diagonal_curve,
    diagonal_inform,
    lay_out,
    padded_rows,
)
from bayesift.runtime.jit import inline
from bayesift.runtime.simd import LANES, aligned_zeros, load, padded, splat, store, total

PERFECT_FIT = 1e-14
"""The least share of the variance that counts as unexplained."""
_MOST_COMPRESSED = 1000


@inline
def _squares(family: Likelihood, eta: Floats, point: Point, precision: float) -> float:
    y, residual, weight, squares = family.y, point.rows[RESIDUAL], point.rows[WEIGHT], splat(0.0)
    for i in range(0, family.n, LANES):
        error = load(y, i) - load(eta, i)
        store(residual, i, error * precision)
        store(weight, i, precision)
        squares += error * error
    return total(squares)


def _least_squares(family: Likelihood, eta: Floats, point: Point) -> float:
    return -0.5 * _squares(family, eta, point, 1.0)


def _variance_integrated(family: Likelihood, eta: Floats, point: Point) -> float:
    df = family.constants[0][0]
    point.dispersion = _squares(family, eta, point, 1.0) / df + PERFECT_FIT
    _squares(family, eta, point, 1 / point.dispersion)
    return -0.5 * df * math.log(point.dispersion)


def response_scale(outcome: Response) -> tuple[Floats, float, float]:
    """The response less its offset and mean, that mean, and its standard deviation."""
    y = outcome.y if outcome.offset is None else outcome.y - outcome.offset
    shifted = y - y[0]
    mean = float(np.average(shifted, weights=outcome.weights))
    centred = shifted - mean
    return centred, float(y[0]) + mean, math.sqrt(outcome.weights @ centred**2 / (outcome.weights.sum() - 1))


def gaussian(outcome: Response, closed_form: bool) -> Family:
    rows, n = padded_rows(len(outcome.y)), float(outcome.weights.sum())
    centred, _, sd = response_scale(outcome)
    likelihood = Likelihood(
        n=len(rows),
        prior_weight=lay_out(outcome.weights / n, rows),
        y=lay_out(centred / sd, rows),
        count=lay_out(outcome.weights, rows),
        evaluate=_least_squares if closed_form else _variance_integrated,
        curve=diagonal_curve,
        inform=diagonal_inform,
        constants=np.array([[n - 1]]),
    )
    nobody = np.zeros(len(rows))
    return Family(likelihood, rows, np.array([0, len(rows)]), likelihood.count, nobody, nobody, n, n, n)


def compress(likelihood: Likelihood, n: float) -> None:
    """Replace the rows by as few unweighted ones as have the same sums of squares and products."""
    table = likelihood.x
    table[-1] = likelihood.y
    table *= np.sqrt(likelihood.count)
    if len(table) < min(likelihood.n, _MOST_COMPRESSED):
        values, vectors = np.linalg.eigh(table @ table.T)
        table = aligned_zeros(len(values), padded(len(values)))
        table[:, : len(values)] = vectors * np.sqrt(np.maximum(values, 0))
    likelihood.x, likelihood.y, likelihood.n = table, table[-1], table.shape[1]
    likelihood.offset, likelihood.prior_weight = np.zeros(likelihood.n), np.full(likelihood.n, 1 / n)
