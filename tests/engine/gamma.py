"""Gamma regression with a log link: a family that the package does not have, written as a new one would be."""

import math

import numpy as np
from scipy import special

from bayesift.families.base import RESIDUAL, WEIGHT
from bayesift.families.family import GlmBase, three_digits
from bayesift.families.glm import glm_family
from bayesift.families.links import LOG
from bayesift.runtime.jit import routine


@routine
def _mean_log_likelihood(shape, half_deviance):
    return shape * (math.log(shape) - 1 - half_deviance) - math.lgamma(shape)


@routine
def _best_shape(half_deviance):
    """Newton's method in the log of the shape, with derivatives by differences."""
    shape, ratio = 0.75 / half_deviance, 1.001
    for _ in range(6):
        below = _mean_log_likelihood(shape / ratio, half_deviance)
        here = _mean_log_likelihood(shape, half_deviance)
        above = _mean_log_likelihood(shape * ratio, half_deviance)
        shape *= ratio ** ((above - below) / (2 * (2 * here - above - below)))
    return shape


def _evaluate(family, eta, point):
    y, count, n, half_deviance = family.y, family.count, 0.0, 0.0
    for i in range(family.n):
        if count[i]:
            ratio = y[i] * math.exp(-eta[i])
            n, half_deviance = n + count[i], half_deviance + count[i] * (ratio - 1 - math.log(ratio))
    if not point.holds_dispersion:
        point.dispersion = _best_shape(half_deviance / n)
    for i in range(family.n):
        point.rows[WEIGHT][i] = count[i] * point.dispersion * y[i] * math.exp(-eta[i])
        point.rows[RESIDUAL][i] = point.rows[WEIGHT][i] - count[i] * point.dispersion
    return n * _mean_log_likelihood(point.dispersion, half_deviance / n)


def _row_gain(family, row, eta, shift, dispersion):
    return -family.count[row] * dispersion * (shift + family.y[row] * math.exp(-eta) * math.expm1(-shift))


class Gamma(GlmBase):
    name = "gamma"
    title = "Gamma regression"
    models = "gamma regression models"
    link = LOG
    has_dispersion = True
    ratio = "ratio of means"
    from_score = "mean = exp(score)"
    response_above = 0.0

    def bind(self, outcome, options):
        return glm_family(
            outcome,
            _evaluate,
            _row_gain,
            y=outcome.y,
            count=outcome.weights,
            start=math.log(np.average(outcome.y, weights=outcome.weights)),
            constant=-float(outcome.weights @ np.log(outcome.y)),
            working_weight=lambda eta, point: point.dispersion,
        )

    def log_density(self, outcome, eta, dispersion):
        scaled = dispersion * outcome.y * np.exp(-eta)
        return dispersion * np.log(scaled) - scaled - np.log(outcome.y) - special.gammaln(dispersion)

    def dispersion_note(self, dispersion):
        return f"The coefficient of variation is {three_digits(dispersion**-0.5)}."


FAMILY = Gamma()
