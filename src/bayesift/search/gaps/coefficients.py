"""The two steps that tie a chain over models to a design that keeps changing."""

from __future__ import annotations

import math

from numpy.random import Generator

from bayesift.arrays import Floats
from bayesift.families.base import RESIDUAL, Point, start_from
from bayesift.families.indicators import products
from bayesift.runtime.jit import routine
from bayesift.runtime.linalg import backward, cholesky, combine, gram, symmetric_product
from bayesift.runtime.structs import Struct
from bayesift.scores.evidence.scale_mixture import MIXTURE
from bayesift.scores.fitting import DEPENDENT, Fit, score
from bayesift.search.sampling.chain import Chain, Walker, fit_of, keep_fit, uniform


class CoefficientDraw(Struct):
    """In the likelihood's own units."""

    power: float
    varies_scale: int
    n_columns: int
    beta: Floats
    """By design column."""
    eta: Floats
    point: Point
    spread: Floats
    own: Floats
    """These two are scratch, by the model's own columns."""


@routine
def refresh(chain: Chain) -> None:
    """Makes the last fit a sound start on the changed design. Its old information still serves for a first step."""
    fit, work, family = chain.current, chain.work, chain.scorer.family
    fit.key = chain.trial.key = fit.plain_factor = 0
    if fit.k and not chain.scorer.quadratic:
        gram(family.x, fit.columns, fit.k, family.n, family.prior_weight, fit.prior)
        if cholesky(fit.prior, fit.prior_factor, 0, fit.k, DEPENDENT):
            combine(family.x, fit.columns, fit.k, family.n, fit.beta, family.offset, work.eta)
            fit.loglik = family.evaluate(family, work.eta, fit.point)
            if fit.loglik > -math.inf:
                residual = fit.point.rows[RESIDUAL]
                products(family, fit.columns, fit.k, residual, residual, fit.gradient, work.spare, work.buffer)
                return
    fit.k = 0
    fit.loglik = family.evaluate(family, family.offset, fit.point)


@routine
def _log_density(chain: Chain, fit: Fit, draw: CoefficientDraw, sign: float) -> float:
    family = chain.scorer.family
    for j in range(fit.k):
        draw.own[j] = fit.beta[j] + fit.step[j] + sign * draw.spread[j]
    combine(family.x, fit.columns, fit.k, family.n, draw.own, family.offset, draw.eta)
    start_from(family, fit.point, draw.point)
    form = symmetric_product(fit.prior, chain.scorer.flat, fit.k, draw.own, chain.work.spare)
    return family.evaluate(family, draw.eta, draw.point) - 0.5 * fit.precision * form


@routine
def draw_coefficients(chain: Chain, walker: Walker, draw: CoefficientDraw, rng: Generator) -> bool:
    """From the normal at the mode, given the posterior's skew by choosing between a draw and its mirror image."""
    scorer, work = chain.scorer, chain.work
    fit = fit_of(chain, walker)
    if fit.key != walker.key:
        return False
    keep_fit(chain, walker)
    if draw.varies_scale and not scorer.quadratic and fit.k > scorer.flat:
        work.mixture[0] = -1.0
        score(scorer, work, fit, chain.spare, walker.terms, walker.size)
        precision, work.mixture[0] = work.mixture[int(uniform(chain) * MIXTURE)], 0.0
        if precision > 0 and scorer.converge(scorer, work, chain.spare, precision, work.tolerance):
            fit = chain.spare
    variance = -2 * fit.objective / max(scorer.settings[0] - 1 - fit.k, 1.0) if scorer.quadratic else 1.0
    for j in range(fit.k):
        draw.spread[j] = rng.standard_normal() * math.sqrt(variance / draw.power)
    backward(fit.factor, fit.k, draw.spread)
    mirrored = -math.inf if scorer.quadratic else _log_density(chain, fit, draw, -1.0)
    value = _log_density(chain, fit, draw, 1.0)
    if uniform(chain) * (1 + math.exp(draw.power * (mirrored - value))) > 1:
        value = _log_density(chain, fit, draw, -1.0)
    for column in range(draw.n_columns):
        draw.beta[column] = 0.0
    for j in range(fit.k):
        draw.beta[fit.columns[j]] = draw.own[j]
    return value > -math.inf
