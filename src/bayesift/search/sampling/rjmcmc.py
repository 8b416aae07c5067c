"""Reversible jump: the state holds a model and its coefficients, under the conventional prior.

A move proposes a model, then coefficients from a t distribution around that model's mode. The acceptance ratio
splits into the Laplace approximation's ratio, tested first, and the exact density's correction to it, so the
approximation cancels and the chain's target is the exact joint posterior.
"""

from __future__ import annotations

import math

from bayesift.runtime.linalg import backward, combine, symmetric_product
from bayesift.scores.evidence.base import laplace_volume
from bayesift.search.sampling.chain import Chain, exponential, fit_of, uniform

_HALF_DF = 8


def weigh_draw(chain: Chain) -> float:
    scorer, work, fit = chain.scorer, chain.work, fit_of(chain, chain.proposal)
    if fit.key != chain.proposal.key:
        return -math.inf
    family, k, beta, gamma, squares = scorer.family, fit.k, work.base, 0.0, 0.0
    for _ in range(_HALF_DF):
        gamma += exponential(chain)
    for j in range(k):
        beta[j] = math.sqrt(2 * exponential(chain) * _HALF_DF / gamma) * math.cos(2 * math.pi * uniform(chain))
        squares += beta[j] * beta[j]
    backward(fit.factor, k, beta)
    for j in range(k):
        beta[j] += fit.beta[j] + fit.step[j]
    combine(family.x, fit.columns, k, family.n, beta, family.offset, work.eta)
    chain.spare.point.dispersion = fit.point.dispersion
    density = family.evaluate(family, work.eta, chain.spare.point)
    density -= 0.5 * fit.precision * symmetric_product(fit.prior, scorer.flat, k, beta, work.spare)
    density += 0.5 * (k - scorer.flat) * math.log(fit.precision) + laplace_volume(fit)
    proposed = math.lgamma(_HALF_DF + k / 2) - math.lgamma(_HALF_DF) - 0.5 * k * math.log(_HALF_DF)
    proposed -= (_HALF_DF + k / 2) * math.log1p(squares / (2 * _HALF_DF))
    return density - proposed - scorer.reference - chain.proposal.log_bayes_factor
