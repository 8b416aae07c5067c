"""Poisson regression."""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.study import Response
from bayesift.families.base import RESIDUAL, WEIGHT, Family, Likelihood, Point
from bayesift.families.glm import glm_family, log_factorials
from bayesift.runtime import simd
from bayesift.runtime.simd import LANES, load, splat, store, total


def _evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    y, count, residual, weight = family.y, family.count, point.rows[RESIDUAL], point.rows[WEIGHT]
    loglik = splat(0.0)
    for i in range(0, family.n, LANES):
        v, observed = load(eta, i), load(y, i)
        expected = load(count, i) * simd.exp(v)
        store(residual, i, observed - expected)
        store(weight, i, expected)
        loglik += observed * v - expected
    return total(loglik)


def poisson(outcome: Response) -> Family:
    weights = outcome.weights
    return glm_family(
        outcome,
        _evaluate,
        count=weights,
        controls=weights,
        start=math.log(np.average(outcome.y, weights=weights)),
        constants=np.zeros((1, 0)),
        n_scarce=float(weights.sum()),
        constant=-log_factorials(outcome.y, weights),
    )
