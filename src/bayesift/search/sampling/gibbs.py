"""A Gibbs sweep that skips nearly every fit, and is still exact.

Let r be the chance that Gibbs's step gives to adding or dropping a term, and R the odds of the model that results.
Let q be any chance above 0 that depends only on the move, and q' that of the move back. The new model is fitted with
chance q, and taken with chance min(q, r, q' R) overall. That is in detailed balance, and is plain Gibbs where q and q'
are generous. Here q is the least of up to three chances, each dearer than the last: the term's fixed rate of visits or
reviews, a marginal test against the residuals, and a guess from the present model's fit.
"""

from __future__ import annotations

import math

from bayesift.runtime.jit import inline, routine
from bayesift.search.sampling.chain import (
    GENEROSITY,
    NOTHING,
    Chain,
    Walker,
    accept,
    exponential,
    guessed_log_bayes_factor,
    is_cached,
    keep_fit,
    log_odds,
    propose,
    uniform,
)
from bayesift.search.sampling.marginal import marginal_odds

_METROPOLIS_SHARE = 0.9
"""Below 1, so that a term with even odds does not simply alternate."""


@inline
def _expit(x: float) -> float:
    return 1.0 / (1.0 + math.exp(-x))


@inline
def _flip_chance(chain: Chain, log_odds: float) -> float:
    """Gibbs's chance of a flip or, where coefficients are drawn, nearly Metropolis's greater one."""
    return _METROPOLIS_SHARE * math.exp(min(log_odds, 0.0)) if chain.joint else _expit(log_odds)


@inline
def _after_marginal_test(chain: Chain, without: Walker, term: int) -> float:
    visit_rate, test_rate = chain.tuning.visit_rate[term], chain.tuning.test_rate[term]
    return min(visit_rate, test_rate + marginal_odds(chain, without, term)) if test_rate < visit_rate else visit_rate


@routine
def _screen(chain: Chain, origin: Walker, target: Walker, term: int, power: float, rate: float) -> tuple[float, float]:
    """Returns the chance q of fitting the target, which is at most `rate`, and the guess at r."""
    tuning, adds = chain.tuning, target.size > origin.size
    if chain.joint or not (tuning.screen if adds else tuning.screen_any):
        return rate, 0.0
    prior_odds, evidence = target.log_prior - origin.log_prior, guessed_log_bayes_factor(chain, origin, target, term)
    # Heavy tails make a guess understate a term, which is generous already to a move that drops it.
    slack = tuning.tail_allowance[term] * max(evidence + tuning.occam_penalty, 0.0) if adds else 0.0
    floor = tuning.floor[term] if adds else tuning.review_floor[term]
    q = GENEROSITY * _expit(chain.sharpness * (power * (evidence + slack) + prior_odds)) + floor
    return min(rate, q), _expit(chain.sharpness * (power * evidence + prior_odds))


@routine
def _flip(chain: Chain, walker: Walker, term: int, u: float, rate: float) -> float:
    """Tries the proposal, which comes up at this rate. `u` is uniform below the rate.

    Returns an unbiased estimate of the chance that the sweep makes this move.
    """
    proposal, adds = chain.proposal, not walker.member[term]
    q, guess = _screen(chain, walker, proposal, term, walker.power, rate)
    keep_fit(chain, walker)
    if adds:
        chain.guessed_inclusion[term] += guess / rate
    # The guess is a control variate, and a cached score needs none.
    known, control = is_cached(chain, proposal.key), min(guess, q)
    estimate = control / rate
    if known or u < q:
        odds = log_odds(chain, walker)
        ratio = math.exp(min(odds, 700.0))
        rate_back = chain.tuning.review_rate[term] if adds else chain.tuning.visit_rate[term]
        most = min(q, _flip_chance(chain, odds), rate_back * ratio)
        estimate += (most - control) / (rate if known else q)
        if u < most:
            if not adds:
                rate_back = _after_marginal_test(chain, proposal, term)
            chance = min(most, _screen(chain, proposal, walker, term, walker.power, rate_back)[0] * ratio)
            # q' is known only here, so the estimate makes up for it only here.
            estimate -= 1 - chance / most
            if u < chance:
                accept(chain, walker)
    return estimate


@inline
def _offer(chain: Chain, walker: Walker, term: int) -> None:
    """Updates an absent term that the sweep visits."""
    u, rate = uniform(chain) * chain.tuning.visit_rate[term], _after_marginal_test(chain, walker, term)
    keep_fit(chain, walker)
    if u < rate and propose(chain, walker.terms, walker.size, NOTHING, term):
        chain.included[term] += _flip(chain, walker, term, u, rate)


@inline
def _review(chain: Chain, walker: Walker, term: int) -> None:
    """Updates a present term."""
    u, rate, stays = uniform(chain), chain.tuning.review_rate[term], 1.0
    if u < rate and propose(chain, walker.terms, walker.size, term, NOTHING):
        stays -= _flip(chain, walker, term, u, rate)
    chain.included[term] += stays


def sweep(chain: Chain, walker: Walker) -> None:
    free, hazard, member, clock = chain.rules.free, chain.tuning.visit_hazard, walker.member, exponential(chain)
    for i in range(chain.rules.n_free):
        term = free[i]
        if member[term]:
            _review(chain, walker, term)
        elif hazard[term] < clock:
            clock -= hazard[term]
            continue
        else:
            if hazard[term] < math.inf:
                clock = exponential(chain)
            _offer(chain, walker, term)
        if chain.work.stop[0]:
            return
