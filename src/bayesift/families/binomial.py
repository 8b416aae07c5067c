"""Logistic regression."""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.study import Response
from bayesift.families.base import RESIDUAL, WEIGHT, BoundFamily, Likelihood, Point
from bayesift.families.glm import glm_family, sum_over_values
from bayesift.runtime import simd
from bayesift.runtime.simd import LANES, load, splat, store, total

# A product of this many rows' factors, each at most 2, stays finite in every lane.
_RUN = 2048


def _evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    y, count, residual, weight = family.y, family.count, point.rows[RESIDUAL], point.rows[WEIGHT]
    single_trials = family.constants[0][0]
    loglik = splat(0.0)
    for start in range(0, family.n, _RUN):
        product = splat(1.0)
        for i in range(start, min(start + _RUN, family.n), LANES):
            v, trials, successes = load(eta, i), load(count, i), load(y, i)
            odds = simd.exp(simd.maximum(0.0 - simd.absolute(v), -300.0))
            likelier = 1.0 / (1.0 + odds)
            rarer = trials * odds * likelier
            store(residual, i, simd.where_above(v, 0.0, rarer - (trials - successes), successes - rarer))
            store(weight, i, rarer * likelier)
            loglik += v * simd.where_above(v, 0.0, successes - trials, successes)
            if single_trials:
                product *= 1.0 + trials * odds
            else:
                loglik -= trials * simd.log(1.0 + odds)
        loglik -= simd.log(product)
    return total(loglik)


def _log_orderings(y: Floats, trials: Floats, weights: Floats) -> float:
    """The sum of the log binomial coefficients."""
    whole, successes, failures = (sum_over_values(math.lgamma, v + 1, weights) for v in (trials, y, trials - y))
    return whole - successes - failures


def binomial(outcome: Response) -> BoundFamily:
    y, weights = outcome.y, outcome.weights
    trials = np.ones(len(y)) if outcome.trials is None else outcome.trials
    count = weights * trials
    n, successes = float(count.sum()), float(weights @ y)
    return glm_family(
        outcome,
        _evaluate,
        y=weights * y,
        count=count,
        controls=trials - y,
        start=math.log(successes / (n - successes)),
        constants=np.array([[float(count.max() == 1)]]),
        n_scarce=min(successes, n - successes),
        constant=_log_orderings(y, trials, weights) if trials.max() > 1 else 0.0,
    )
