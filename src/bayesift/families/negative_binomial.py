"""Negative binomial regression with a log link: the variance is mu + mu**2 / theta.

Theta is maximised out at every value of the linear predictor, so the engine sees a profile likelihood. That is
computed as the saturated model's, less half the deviance. Both stay small, so huge counts lose no digits.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from bayesift.arrays import Floats
from bayesift.data.study import Response
from bayesift.families.base import RESIDUAL, WEIGHT, BoundFamily, Likelihood, Point
from bayesift.families.binomial import log_one_plus_exp
from bayesift.families.family import GlmBase, LikelihoodOptions, three_digits
from bayesift.families.glm import glm_family, reduced_log_gamma, saturated_poisson, sum_over_values
from bayesift.families.links import LOG
from bayesift.runtime import simd
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.simd import LANES, load, splat, store, total

_MEAN = 2
"""A row of the point."""
_VALUES, _FREQUENCIES, _LARGEST_THETA = range(3)
_SMALLEST_THETA = 1e-6


@inline
def _log_ratio(ratio: Floats, excess: Floats) -> Floats:
    """The log of a ratio, using `excess`, which is the ratio less 1, where that has more digits."""
    series = excess * (1.0 - excess * (0.5 - excess * (1 / 3 - excess * (0.25 - excess * 0.2))))
    return simd.where_above(simd.absolute(excess), 1e-3, simd.log(ratio), series)


@routine
def _at_theta(family: Likelihood, point: Point, theta: float) -> tuple[float, float, float]:
    """The log likelihood without the part that `_fill` gives, and the whole one's two derivatives in log theta."""
    y, count, mean = family.y, family.count, point.rows[_MEAN]
    logs = slopes = bends = splat(0.0)
    for i in range(0, family.n, LANES):
        mu, observed, weight = load(mean, i), load(y, i), load(count, i)
        fitted, saturated = mu + theta, observed + theta
        inverse = 1.0 / (fitted * saturated)
        over_saturated, error = inverse * fitted, (observed - mu) * (inverse * saturated)
        log_ratio = _log_ratio(fitted * over_saturated, (mu - observed) * over_saturated)
        logs += weight * log_ratio
        slopes += weight * (log_ratio + error)
        bends += weight * error * error * over_saturated
    value, first, second = -theta * total(logs), -total(slopes), total(bends)
    base, base_first, base_second = reduced_log_gamma(theta)
    for j in range(family.n_constants):
        own, own_first, own_second = reduced_log_gamma(theta + family.constants[_VALUES][j])
        frequency = family.constants[_FREQUENCIES][j]
        value += frequency * (own - base)
        first += frequency * (own_first - base_first)
        second += frequency * (own_second - base_second)
    return value, theta * first, theta * (first + theta * second)


@routine
def _fill(family: Likelihood, point: Point, theta: float) -> float:
    """Fills the point, and returns the part of the log likelihood in which the counts multiply logs."""
    y, count, mean, logs = family.y, family.count, point.rows[_MEAN], splat(0.0)
    for i in range(0, family.n, LANES):
        mu, observed, weight = load(mean, i), load(y, i), load(count, i)
        fitted, saturated = mu + theta, observed + theta
        share, inverse = theta / fitted, 1.0 / (mu * saturated)
        store(point.rows[RESIDUAL], i, weight * (observed - mu) * share)
        store(point.rows[WEIGHT], i, weight * saturated * share * (mu * share * (1 / theta)))
        ratio = simd.maximum(observed * fitted * inverse, 1e-300)
        logs += weight * observed * _log_ratio(ratio, theta * (observed - mu) * inverse)
    return -total(logs)


def _evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    for i in range(0, family.n, LANES):
        store(point.rows[_MEAN], i, simd.exp(simd.maximum(simd.minimum(load(eta, i), 300.0), -300.0)))
    theta, reach, last = point.dispersion or 1.0, 2.0, 0.0
    for steps_left in range(100, -1, -1):
        value, slope, bend = _at_theta(family, point, theta)
        # Newton's method in log theta. Halving its reach at each change of direction rules out cycles.
        reach *= 0.5 if slope * last < 0 else 1.0
        step = max(-reach, min(-slope / bend, reach)) if bend < 0 else math.copysign(reach, slope)
        moved = max(_SMALLEST_THETA, min(theta * math.exp(step), family.constants[_LARGEST_THETA][0]))
        if point.holds_dispersion or moved == theta or abs(step) < 2e-6 or abs(slope * step) < 1e-10 or not steps_left:
            break
        theta, last = moved, slope
    point.dispersion = theta
    return value + _fill(family, point, theta)


def _row_gain(family: Likelihood, row: int, eta: float, shift: float, point: Point) -> float:
    log_odds, y = eta - math.log(point.dispersion), family.y[row]
    growth = log_one_plus_exp(log_odds + shift) - log_one_plus_exp(log_odds)
    return family.count[row] * (y * shift - (y + point.dispersion) * growth)


def _expected_weight(eta: Floats, point: Point) -> Floats:
    return 1 / (np.exp(-eta) + 1 / point.dispersion)


class NegativeBinomial(GlmBase[Response]):
    name = "negative-binomial"
    title = "Negative binomial regression"
    models = "negative binomial regression models, each with its own dispersion,"
    link = LOG
    ratio = "rate ratio"
    from_score = "mean = exp(score)"
    has_dispersion = True

    def bind(self, outcome: Response, options: LikelihoodOptions) -> BoundFamily:
        weights = outcome.weights
        values, kind = np.unique(outcome.y, return_inverse=True)
        mean = float(np.average(outcome.y, weights=weights))
        # Here the variance is the Poisson's to within a part in 100,000.
        largest = np.full(len(values), 1e5 * max(mean, 1.0))
        return glm_family(
            outcome,
            _evaluate,
            _row_gain,
            y=outcome.y,
            count=weights,
            start=math.log(mean),
            constants=np.array([values, np.bincount(kind, weights), largest]),
            constant=sum_over_values(saturated_poisson, outcome.y, weights),
            working_weight=_expected_weight,
        )

    def log_density(self, outcome: Response, eta: Floats, nuisance: Floats) -> Floats:
        y, theta, log_odds = outcome.y, nuisance[0], eta - np.log(nuisance[0])
        ways = -np.log(y + theta) - special.betaln(y + 1, theta)
        return ways - y * np.logaddexp(0, -log_odds) - theta * np.logaddexp(0, log_odds)

    def dispersion_note(self, dispersion: float) -> str:
        return f"Theta is {three_digits(dispersion)}: a count's variance is its mean plus the mean squared over theta."
