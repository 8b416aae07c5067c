"""The marginal test of an absent term: one pass over its column, against the model's residuals.

A proper score test also needs the term's variance given the model's own columns, which costs a pass over each of
them. This test takes the plain variance instead. It shrinks that by as much as the variances of a few probe terms
shrink, and then halves it, so that it errs towards a full test.
"""

from __future__ import annotations

import math

from bayesift.families.base import RESIDUAL, WEIGHT, Point
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.simd import LANES, load, splat, total
from bayesift.scores.fitting import Fit
from bayesift.scores.space import size_odds
from bayesift.search.sampling.chain import Chain, Walker, fit_of

PROBES = 3
_CAUTION = 0.5
_BONUS = 0.5
_JOINT_GENEROSITY = 1.3


@inline
def _score_and_variance(chain: Chain, point: Point, term: int) -> tuple[float, float]:
    scorer, residual, weight = chain.scorer, point.rows[RESIDUAL], point.rows[WEIGHT]
    x, score, variance = scorer.family.x[scorer.columns[scorer.starts[term]]], splat(0.0), splat(0.0)
    for i in range(0, scorer.family.n, LANES):
        v = load(x, i)
        score, variance = score + v * load(residual, i), variance + v * v * load(weight, i)
    return total(score), total(variance)


@routine
def _calibrate(chain: Chain, model: Walker, fit: Fit) -> None:
    scorer, spare, plain, given = chain.scorer, chain.spare, 1e-9, 1e-9
    displaced = model.terms[model.size]
    for i in range(PROBES):
        model.terms[model.size] = probe = chain.tuning.probes[i]
        absent = True
        for j in range(model.size):
            absent &= model.terms[j] != probe
        if absent and scorer.begin(scorer, chain.work, fit, spare, model.terms, model.size + 1) and spare.k > fit.k:
            plain += _score_and_variance(chain, fit.point, probe)[1] + fit.precision
            given += spare.factor[fit.k][fit.k] ** -2
    model.terms[model.size] = displaced
    noise = fit.objective / scorer.null_loglik if scorer.quadratic else 1.0
    chain.marginal_key, chain.marginal_scale = model.key, plain / (2 * _CAUTION * given * noise)
    prior_odds = size_odds(chain.rules, model.terms, model.size)
    chain.marginal_offset = prior_odds + _BONUS - 0.5 * math.log(max(given / PROBES, 1.0))


@routine
def _odds_given_coefficients(chain: Chain, without: Walker, term: int) -> float:
    drawn, rules = chain.drawn if chain.drawn.key == without.key else chain.proposed, chain.rules
    if without.size == rules.max_size or drawn.k == chain.scorer.most_columns:
        return 0.0
    score, variance = _score_and_variance(chain, drawn.point, term)
    precision = chain.scorer.precision[drawn.k + 1] / drawn.widening
    prior = size_odds(rules, without.terms, without.size)
    prior += rules.by_term[term] - rules.slope * rules.own_excess[term]
    gain = 0.5 * score * score / (variance + precision) * (_JOINT_GENEROSITY + chain.tuning.tail_allowance[term] / 2)
    return math.exp(prior + gain) / math.sqrt(1 + variance / precision)


@routine
def marginal_odds(chain: Chain, without: Walker, term: int) -> float:
    """A generous guess at a term's conditional odds. It depends only on the model without the term."""
    if chain.joint:
        return _odds_given_coefficients(chain, without, term)
    fit, rules = fit_of(chain, without), chain.rules
    if (
        fit.key != without.key
        or without.size == rules.max_size
        or fit.k - chain.scorer.flat == chain.scorer.most_columns
    ):
        return 0.0
    if chain.marginal_key != without.key:
        _calibrate(chain, without, fit)
    score, variance = _score_and_variance(chain, fit.point, term)
    prior = rules.by_term[term] - rules.slope * rules.own_excess[term]
    gain = chain.marginal_scale * score * score / (variance + fit.precision + 1e-300)
    return math.exp(chain.marginal_offset + prior + gain * (1 + chain.tuning.tail_allowance[term] / 2))
