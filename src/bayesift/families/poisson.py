"""Poisson regression.

The kernel measures each row from its own best fit. Its terms then stay small, and huge counts lose no digits.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from bayesift.arrays import Floats
from bayesift.data.study import Response
from bayesift.families.base import RESIDUAL, WEIGHT, BoundFamily, Likelihood, Point
from bayesift.families.family import GlmBase, LikelihoodOptions
from bayesift.families.glm import glm_family, saturated_poisson, sum_over_values
from bayesift.families.links import LOG
from bayesift.messages import Message, Setting, say
from bayesift.runtime import simd
from bayesift.runtime.simd import LANES, load, padded, splat, store, total

# Rows of the constants: each count, or 1 where it is 0, and the log of that.
_SIZE, _LOG_SIZE = range(2)


def _evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    y, count, residual, weight = family.y, family.count, point.rows[RESIDUAL], point.rows[WEIGHT]
    size, log_size, loglik = family.constants[_SIZE], family.constants[_LOG_SIZE], splat(0.0)
    for i in range(0, family.n, LANES):
        log_ratio, observed = load(eta, i) - load(log_size, i), load(y, i)
        expected = load(count, i) * load(size, i) * simd.exp(log_ratio)
        store(residual, i, observed - expected)
        store(weight, i, expected)
        loglik += observed * log_ratio + (observed - expected)
    return total(loglik)


def row_gain(family: Likelihood, row: int, eta: float, shift: float, point: Point) -> float:
    return family.y[row] * shift - family.count[row] * math.exp(eta) * math.expm1(shift)


def _mean(eta: Floats) -> Floats:
    return np.exp(np.clip(eta, -300, 300))


class Poisson(GlmBase[Response]):
    name = "poisson"
    title = "Poisson regression"
    models = "Poisson regression models"
    link = LOG
    ratio = "rate ratio"
    from_score = "mean = exp(score)"

    def bind(self, outcome: Response, options: LikelihoodOptions) -> BoundFamily:
        weights = outcome.weights
        size = np.ones(padded(len(weights)))
        size[: len(weights)] = np.maximum(outcome.y, 1.0)
        return glm_family(
            outcome,
            _evaluate,
            row_gain,
            y=weights * outcome.y,
            count=weights,
            start=math.log(np.average(outcome.y, weights=weights)),
            constants=np.array([size, np.log(size)]),
            constant=sum_over_values(saturated_poisson, outcome.y, weights),
        )

    def log_density(self, outcome: Response, eta: Floats, nuisance: Floats) -> Floats:
        return outcome.y * eta - _mean(eta) - special.gammaln(outcome.y + 1)

    def derivatives(self, outcome: Response, eta: Floats, dispersion: float) -> tuple[Floats, Floats]:
        return outcome.y - _mean(eta), _mean(eta)

    def overdispersion_remedy(self, outcome: Response) -> Message:
        return say("Use the negative binomial: {family}.", family=Setting("family", "negative-binomial"))
