"""Negative binomial regression with a log link: the variance is mu + mu**2 / theta.

Theta is maximised out at every value of the linear predictor, so the engine sees a profile likelihood.
"""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.study import Response
from bayesift.families.base import RESIDUAL, WEIGHT, Family, Likelihood, Point
from bayesift.families.glm import glm_family, log_factorials
from bayesift.runtime import simd
from bayesift.runtime.jit import routine
from bayesift.runtime.simd import LANES, load, splat, store, total

_MEAN = 2
_VALUES, _FREQUENCIES, _LARGEST_THETA = range(3)
_SMALLEST_THETA = 1e-6
# Up to this, ratios of gamma functions are plain products.
_SMALL = 16


@routine
def _gamma_ratio(theta: float, y: float) -> tuple[float, float, float]:
    """log(Gamma(theta + y) / (Gamma(theta) theta**y)) and its first two derivatives in theta."""
    product, first, second = 1.0, 0.0, 0.0
    for j in range(int(min(y, _SMALL))):
        inverse = 1 / (theta + j)
        product, first, second = product * (1 + j / theta), first + inverse, second - inverse * inverse
    value = math.log(product)
    if y > _SMALL:
        # Stirling's series, differenced so that a huge theta loses no digits.
        low, gap = theta + _SMALL, y - _SMALL
        a, b, growth = 1 / low, 1 / (theta + y), math.log1p(gap / low)
        a2, b2 = a * a, b * b
        value += (low - 0.5) * growth + gap * (math.log1p(y / theta) - 1)
        value += (b - a) / 12 - (b * b2 - a * a2) / 360 + (b * b2 * b2 - a * a2 * a2) / 1260
        first += growth - (b - a) / 2 - (b2 - a2) / 12 + (b2 * b2 - a2 * a2) / 120
        second += b - a + (b2 - a2) / 2 + (b * b2 - a * a2) / 6
    return value, first - y / theta, second + y / (theta * theta)


@routine
def _at_theta(family: Likelihood, point: Point, theta: float) -> tuple[float, float, float]:
    """Fills the point. Returns what depends on theta in the log likelihood, and two derivatives in log theta."""
    y, count, mean = family.y, family.count, point.rows[_MEAN]
    residual, weight = point.rows[RESIDUAL], point.rows[WEIGHT]
    values = slopes = bends = splat(0.0)
    inverse = 1 / theta
    for i in range(0, family.n, LANES):
        mu, observed, sizes = load(mean, i), load(y, i), load(count, i) * theta
        spread = 1.0 + mu * inverse
        logs, kept = simd.log(spread), 1.0 / spread
        share = mu * inverse * kept
        pull = (observed + sizes) * share
        store(residual, i, observed - pull)
        store(weight, i, pull * kept)
        values -= (observed + sizes) * logs
        slopes += pull - sizes * logs
        bends += sizes * (2.0 * share - logs) - pull * kept
    value, slope, bend = total(values), total(slopes), total(bends)
    for j in range(family.n_constants):
        ratio, first, second = _gamma_ratio(theta, family.constants[_VALUES][j])
        frequency = family.constants[_FREQUENCIES][j]
        value += frequency * ratio
        slope += frequency * theta * first
        bend += frequency * theta * (first + theta * second)
    return value, slope, bend


def _evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    y, mean, linear = family.y, point.rows[_MEAN], splat(0.0)
    for i in range(0, family.n, LANES):
        v = simd.minimum(load(eta, i), 300.0)
        store(mean, i, simd.exp(v))
        linear += load(y, i) * v
    theta, reach, last = point.dispersion or 1.0, 2.0, 0.0
    for _ in range(100):
        value, slope, bend = _at_theta(family, point, theta)
        reach *= 0.5 if slope * last < 0 else 1.0
        step = max(-reach, min(-slope / bend, reach)) if bend < 0 else math.copysign(reach, slope)
        moved = max(_SMALLEST_THETA, min(theta * math.exp(step), family.constants[_LARGEST_THETA][0]))
        if point.holds_dispersion or moved == theta or abs(step) < 2e-6 or abs(slope * step) < 1e-10:
            break
        theta, last = moved, slope
    point.dispersion = theta
    return total(linear) + value


def _expected_weight(eta: Floats, point: Point) -> Floats:
    return 1 / (np.exp(-eta) + 1 / point.dispersion)


def negative_binomial(outcome: Response) -> Family:
    weights = outcome.weights
    values, kind = np.unique(outcome.y, return_inverse=True)
    mean = float(np.average(outcome.y, weights=weights))
    # Here the variance is the Poisson's to within a part in 100,000.
    largest = np.full(len(values), 1e5 * max(mean, 1.0))
    return glm_family(
        outcome,
        _evaluate,
        count=weights,
        controls=weights,
        start=math.log(mean),
        constants=np.array([values, np.bincount(kind, weights), largest]),
        n_scarce=float(weights.sum()),
        constant=-log_factorials(outcome.y, weights),
        working_weight=_expected_weight,
    )
