"""A Gibbs sweep that skips nearly every fit, and is still exact.

Let r be a term's conditional probability of inclusion, and q any chance that depends only on the model without
it. An absent term is fitted with chance q and added with chance min(q, r) overall; a present one is dropped with
chance (1 - r) min(1, q / r). That is in detailed balance for every q above 0, and is plain Gibbs where q >= r.
Here q is the least of three chances, each dearer than the last: the term's fixed visit rate, a marginal test against
the residuals, and a score test. In the same way, the model without a term that is nearly always present is fitted
only at a fixed review rate s, which caps the chance of dropping the term at s and that of adding it at s r / (1 - r).
"""

from __future__ import annotations

import math

from bayesift.runtime.jit import inline, routine
from bayesift.search.sampling.chain import (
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

_GENEROSITY = 1.6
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
def _screen(
    chain: Chain, without: Walker, holding: Walker, term: int, power: float, visit_rate: float
) -> tuple[float, float]:
    """Returns the chance q of fitting the term, and the score test's guess at its conditional probability r."""
    if chain.joint or not chain.tuning.screen:
        return visit_rate, 0.0
    tuning, prior_odds = chain.tuning, holding.log_prior - without.log_prior
    evidence = guessed_log_bayes_factor(chain, without, holding, term)
    generous = evidence + tuning.tail_allowance[term] * max(evidence + tuning.occam_penalty, 0.0)
    q = _GENEROSITY * _expit(chain.sharpness * (power * generous + prior_odds)) + tuning.floor[term]
    return min(visit_rate, q), _expit(chain.sharpness * (power * evidence + prior_odds))


@inline
def _offer(chain: Chain, walker: Walker, term: int) -> None:
    """Updates an absent term that the sweep visits."""
    u, visit_rate = uniform(chain) * chain.tuning.visit_rate[term], _after_marginal_test(chain, walker, term)
    keep_fit(chain, walker)
    if u >= visit_rate or not propose(chain, walker.terms, walker.size, NOTHING, term):
        return
    q, guess = _screen(chain, walker, chain.proposal, term, walker.power, visit_rate)
    keep_fit(chain, walker)
    chain.guessed_inclusion[term] += guess / visit_rate
    # The estimate's mean is the chance of adding. The guess is a control variate, and a cached score needs none.
    known, control = is_cached(chain, chain.proposal.key), min(guess, q)
    estimate = control / visit_rate
    if known or u < q:
        odds = log_odds(chain, walker)
        chance = min(q, _flip_chance(chain, odds), chain.tuning.review_rate[term] * math.exp(odds))
        estimate += (chance - control) / (visit_rate if known else q)
        if u < chance:
            accept(chain, walker)
    chain.included[term] += estimate


@inline
def _review(chain: Chain, walker: Walker, term: int) -> None:
    """Updates a present term."""
    review_rate, stays = chain.tuning.review_rate[term], 1.0
    u = uniform(chain)
    if u < review_rate and propose(chain, walker.terms, walker.size, term, NOTHING):
        odds = log_odds(chain, walker)
        most = min(_flip_chance(chain, odds), review_rate)
        stays -= most / review_rate
        if u < most:
            visit_rate = _after_marginal_test(chain, chain.proposal, term)
            q = _screen(chain, chain.proposal, walker, term, walker.power, visit_rate)[0]
            leaves = min(most, q * math.exp(min(odds, 700.0)))
            # q is known only here, so the estimate makes up for it only here.
            stays += 1 - leaves / most
            if u < leaves:
                accept(chain, walker)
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
