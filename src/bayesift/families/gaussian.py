"""Linear regression, on a response that is centred and has unit standard deviation.

The compiled likelihood is minus half the residual sum of squares, from which the closed forms follow. A prior with
no closed form gets the likelihood with the variance integrated out.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.study import Response
from bayesift.families.base import (
    LEAST_SQUARES,
    RESIDUAL,
    WEIGHT,
    BoundFamily,
    Dispersion,
    Estimates,
    Likelihood,
    Point,
    diagonal_curve,
    diagonal_inform,
    lay_out,
    padded_rows,
)
from bayesift.families.family import GlmBase, LikelihoodOptions, three_digits
from bayesift.families.glm import glm_family
from bayesift.families.links import IDENTITY
from bayesift.runtime.jit import inline
from bayesift.runtime.simd import LANES, aligned_zeros, load, padded, splat, store, total

PERFECT_FIT = 1e-14
"""The least share of the variance that counts as unexplained."""
_MOST_CONDENSED = 1000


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
    if point.holds_dispersion:
        return -0.5 * (
            df * math.log(point.dispersion) + _squares(family, eta, point, 1 / point.dispersion) / point.dispersion
        )
    point.dispersion = _squares(family, eta, point, 1.0) / df + PERFECT_FIT
    _squares(family, eta, point, 1 / point.dispersion)
    return -0.5 * df * math.log(point.dispersion)


def _by_row(family: Likelihood, eta: Floats, point: Point) -> float:
    """The likelihood as other families give theirs, with the variance as its dispersion."""
    y, count, n, squares = family.y, family.count, family.constants[0][0], splat(0.0)
    for i in range(0, family.n, LANES):
        error = load(y, i) - load(eta, i)
        squares += load(count, i) * error * error
    if not point.holds_dispersion:
        point.dispersion = total(squares) / n + PERFECT_FIT
    for i in range(0, family.n, LANES):
        weight = load(count, i) * (1 / point.dispersion)
        store(point.rows[RESIDUAL], i, weight * (load(y, i) - load(eta, i)))
        store(point.rows[WEIGHT], i, weight)
    return -0.5 * (n * math.log(2 * math.pi * point.dispersion) + total(squares) / point.dispersion)


def _row_gain(family: Likelihood, row: int, eta: float, shift: float, point: Point) -> float:
    return family.count[row] * shift * (family.y[row] - eta - shift / 2) / point.dispersion


@dataclass(frozen=True, kw_only=True)
class _Standardised(BoundFamily):
    """The kernels see the response without its mean and standard deviation, which these methods put back."""

    mean: float
    sd: float

    @property
    def unit_of_score(self) -> float:
        return self.sd

    def condense(self) -> None:
        """Replaces the rows by as few unweighted ones as have the same sums of squares and products."""
        likelihood, table = self.likelihood, self.likelihood.x
        table[-1] = likelihood.y
        table *= np.sqrt(likelihood.count)
        # A factor with many levels puts its columns in one model, which then repays condensing a wider table.
        most = _MOST_CONDENSED * (4 if likelihood.has_indicators else 1)
        likelihood.has_indicators = False
        if len(table) < min(likelihood.n, most):
            values, vectors = np.linalg.eigh(table @ table.T)
            table = aligned_zeros(len(values), padded(len(values)))
            table[:, : len(values)] = vectors * np.sqrt(np.maximum(values, 0))
        likelihood.x, likelihood.y, likelihood.n = table, table[-1], table.shape[1]
        likelihood.offset, likelihood.prior_weight = np.zeros(likelihood.n), np.full(likelihood.n, 1 / self.n_units)

    def complete(self, found: Estimates, loglik: Floats, precision: Floats) -> Estimates:
        n, (mean, root, variance, df) = self.n_units, found
        if self.quadratic:
            df = np.where(precision > 0, n - 1, n - 1 - mean.shape[1])
            shrink = 1 / (1 + precision / n)
            unexplained = np.maximum(-2 * loglik / (n - 1), PERFECT_FIT)
            variance = (n - 1) * (1 - shrink + shrink * unexplained) / df
            mean, root = mean * shrink[:, None], root * np.sqrt(shrink * variance)[:, None, None]
        assert variance is not None
        # The intercept comes first, and is independent of the slopes.
        mean, root = np.pad(mean * self.sd, ((0, 0), (1, 0))), np.pad(root * self.sd, ((0, 0), (1, 0), (0, 1)))
        mean[:, 0], root[:, 0, -1] = self.mean, self.sd * np.sqrt(variance / n)
        return Estimates(mean, root, variance * self.sd**2, df)

    def log_likelihood(self, columns: Ints, beta: Floats, intercept: Floats, dispersion: Dispersion) -> Floats:
        n, x, y = self.n_units, self.likelihood.x[columns], self.sd * self.likelihood.y
        squares = np.array([((y - b @ x) ** 2).sum() for b in beta]) + n * (intercept - self.mean) ** 2
        variance = np.maximum(squares / n, PERFECT_FIT * self.sd**2) if dispersion is None else dispersion
        return -0.5 * (n * np.log(2 * math.pi * variance) + squares / variance)


class Gaussian(GlmBase[Response]):
    name = "gaussian"
    title = "Linear regression"
    models = "linear regression models"
    link = IDENTITY
    ratio = None
    from_score = "mean = score"
    has_dispersion = True
    closed_form = True

    def bind(self, outcome: Response, options: LikelihoodOptions) -> BoundFamily:
        rows, n = padded_rows(len(outcome.y)), float(outcome.weights.sum())
        if outcome.cluster is not None:
            # Clusters leave no closed form, and their effects need the rows as they are.
            count, constants = outcome.weights, np.array([[n]])
            return glm_family(
                outcome, _by_row, _row_gain, y=outcome.y, count=count, start=0.0, constant=0.0, constants=constants
            )
        y = outcome.y if outcome.offset is None else outcome.y - outcome.offset
        # Measuring from one of the values keeps the digits of a response with a huge mean.
        shift = float(np.average(y - y[0], weights=outcome.weights))
        centred = y - y[0] - shift
        sd = math.sqrt(outcome.weights @ centred**2 / (n - 1))
        likelihood = Likelihood(
            n=len(rows),
            prior_weight=lay_out(outcome.weights / n, rows),
            y=lay_out(centred / sd, rows),
            count=lay_out(outcome.weights, rows),
            evaluate=_least_squares if options.closed_form else _variance_integrated,
            curve=diagonal_curve,
            inform=diagonal_inform,
            constants=np.array([[n - 1]]),
        )
        nobody = np.zeros(len(rows))
        return _Standardised(
            likelihood,
            rows,
            blocks=np.array([0, len(rows)]),
            frequency=likelihood.count,
            cases=nobody,
            controls=nobody,
            n_units=n,
            n_bic=n,
            n_scarce=n,
            row_gain=_row_gain,
            tie=LEAST_SQUARES,
            has_dispersion=True,
            quadratic=options.closed_form,
            discounts_wild_rows=False,
            mean=float(y[0]) + shift,
            sd=sd,
        )

    def standardised(self, outcome: Response) -> tuple[Response, float, float]:
        y = outcome.y if outcome.offset is None else outcome.y - outcome.offset
        level = float(np.average(y, weights=outcome.weights))
        unit = math.sqrt(np.average((y - level) ** 2, weights=outcome.weights))
        return replace(outcome, y=(y - level) / unit, offset=None), level, unit

    def log_density(self, outcome: Response, eta: Floats, nuisance: Floats) -> Floats:
        return -0.5 * (np.log(2 * np.pi * nuisance[0]) + (outcome.y - eta) ** 2 / nuisance[0])

    def derivatives(self, outcome: Response, eta: Floats, dispersion: float) -> tuple[Floats, Floats]:
        return (outcome.y - eta) / dispersion, np.full(eta.shape, 1 / dispersion)

    def dispersion_note(self, dispersion: float) -> str:
        return f"The residual standard deviation is {three_digits(dispersion**0.5)}."
