"""Logistic regression."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from bayesift.arrays import Floats
from bayesift.data.study import Response
from bayesift.families.base import RESIDUAL, WEIGHT, BoundFamily, Likelihood, Point
from bayesift.families.family import GlmBase, LikelihoodOptions
from bayesift.families.glm import glm_family, sum_over_values
from bayesift.families.links import LOGIT
from bayesift.messages import Message, say
from bayesift.runtime import simd
from bayesift.runtime.jit import inline
from bayesift.runtime.simd import LANES, load, splat, store, total

# A product of this many rows' factors, each at most 2, stays finite in every lane.
_RUN = 2048


def _evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    y, count, residual, weight = family.y, family.count, point.rows[RESIDUAL], point.rows[WEIGHT]
    # Where every row is one trial, a single log of a product replaces a log for each row.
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


@inline
def log_one_plus_exp(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


def row_gain(family: Likelihood, row: int, eta: float, shift: float, point: Point) -> float:
    return family.y[row] * shift - family.count[row] * (log_one_plus_exp(eta + shift) - log_one_plus_exp(eta))


def _log_orderings(y: Floats, trials: Floats, weights: Floats) -> float:
    """The sum of the log binomial coefficients."""
    whole, successes, failures = (sum_over_values(math.lgamma, v + 1, weights) for v in (trials, y, trials - y))
    return whole - successes - failures


def _trials(outcome: Response) -> Floats:
    return np.ones(len(outcome.y)) if outcome.trials is None else outcome.trials


class Binomial(GlmBase[Response]):
    name = "binomial"
    title = "Logistic regression"
    models = "logistic regression models"
    link = LOGIT
    ratio = "odds ratio"
    from_score = "probability = 1 / (1 + exp(-score))"
    scarce = "in the rarer class"

    def bind(self, outcome: Response, options: LikelihoodOptions) -> BoundFamily:
        y, weights, trials = outcome.y, outcome.weights, _trials(outcome)
        count = weights * trials
        n, successes = float(count.sum()), float(weights @ y)
        return glm_family(
            outcome,
            _evaluate,
            row_gain,
            y=weights * y,
            count=count,
            controls=trials - y,
            start=math.log(successes / (n - successes)),
            constants=np.array([[float(count.max() == 1)]]),
            constant=_log_orderings(y, trials, weights) if trials.max() > 1 else 0.0,
        )

    def log_density(self, outcome: Response, eta: Floats, nuisance: Floats) -> Floats:
        y, n = outcome.y, _trials(outcome)
        return y * eta - n * np.logaddexp(0, eta) - np.log1p(n) - special.betaln(y + 1, n - y + 1)

    def derivatives(self, outcome: Response, eta: Floats, dispersion: float) -> tuple[Floats, Floats]:
        expected = _trials(outcome) * special.expit(eta)
        return outcome.y - expected, expected * special.expit(-eta)

    def overdispersion_remedy(self, outcome: Response) -> Message | None:
        if _trials(outcome).max() <= 1:
            return None
        return say("Look for a missing predictor, or model the counts with the negative binomial.")
