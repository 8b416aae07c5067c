"""Gamma regression with a log link. The dispersion is the gamma's shape, and each model has its own."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from bayesift.arrays import Floats
from bayesift.data.study import Response
from bayesift.families.base import RESIDUAL, WEIGHT, BoundFamily, Likelihood, Point, lay_out, padded_rows
from bayesift.families.family import GlmBase, LikelihoodOptions, three_digits
from bayesift.families.gaussian import PERFECT_FIT
from bayesift.families.glm import glm_family, reduced_log_gamma
from bayesift.families.links import LOG, bounded_exp
from bayesift.runtime import simd
from bayesift.runtime.jit import routine
from bayesift.runtime.simd import LANES, load, splat, store, total

_LOG_Y = 0
"""The one row of the constants."""


@routine
def _likeliest_shape(half_deviance: float) -> float:
    """Newton's method in the reciprocal of the shape, in which the equation is nearly linear."""
    shape = 0.5 / half_deviance
    for _ in range(20):
        _, first, second = reduced_log_gamma(shape)
        change = (first + half_deviance) / (shape * second)
        shape /= 1 + max(change, -0.9)
        if abs(change) < 1e-6:
            break
    return shape


def _evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    count, residual, weight = family.count, point.rows[RESIDUAL], point.rows[WEIGHT]
    units, deviances = splat(0.0), splat(0.0)
    for i in range(0, family.n, LANES):
        log_ratio = load(family.constants[_LOG_Y], i) - load(eta, i)
        ratio = simd.exp(simd.minimum(log_ratio, 300.0))
        store(weight, i, ratio)
        units, deviances = units + load(count, i), deviances + load(count, i) * (ratio - 1.0 - log_ratio)
    n = total(units)
    half_deviance = total(deviances) / n + PERFECT_FIT
    if not point.holds_dispersion:
        point.dispersion = _likeliest_shape(half_deviance)
    for i in range(0, family.n, LANES):
        expected = load(count, i) * point.dispersion
        store(residual, i, expected * (load(weight, i) - 1.0))
        store(weight, i, expected * load(weight, i))
    return -n * (reduced_log_gamma(point.dispersion)[0] + point.dispersion * half_deviance)


def _row_gain(family: Likelihood, row: int, eta: float, shift: float, point: Point) -> float:
    return -family.count[row] * point.dispersion * (shift + family.y[row] * math.exp(-eta) * math.expm1(-shift))


class Gamma(GlmBase[Response]):
    name = "gamma"
    title = "Gamma regression"
    models = "gamma regression models with a log link, each with its own shape,"
    link = LOG
    ratio = "mean ratio"
    from_score = "mean = exp(score)"
    has_dispersion = True
    response_above = 0.0

    def bind(self, outcome: Response, options: LikelihoodOptions) -> BoundFamily:
        weights, log_y = outcome.weights, np.log(outcome.y)
        return glm_family(
            outcome,
            _evaluate,
            _row_gain,
            y=outcome.y,
            count=weights,
            start=math.log(np.average(outcome.y, weights=weights)),
            constants=lay_out(log_y, padded_rows(len(log_y)))[None],
            constant=-float(weights @ (log_y + 0.5 * math.log(2 * math.pi))),
            working_weight=lambda eta, point: np.full(len(eta), point.dispersion),
        )

    def log_density(self, outcome: Response, eta: Floats, nuisance: Floats) -> Floats:
        shape, log_y = nuisance[0], np.log(outcome.y)
        log_scaled = np.log(shape) + log_y - eta
        return shape * log_scaled - bounded_exp(log_scaled) - log_y - special.gammaln(shape)

    def dispersion_note(self, dispersion: float) -> str:
        return f"The coefficient of variation is {three_digits(dispersion**-0.5)}, whatever the mean."
