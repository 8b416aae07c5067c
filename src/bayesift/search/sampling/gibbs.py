"""A Gibbs sweep that skips nearly every fit, and is still exact.

Let r be a term's conditional probability of inclusion, and q any chance that depends only on the model without
it. An absent term is fitted with chance q and added with chance min(q, r) overall; a present one is dropped with
chance (1 - r) min(1, q / r). That is in detailed balance for every q above 0, and is plain Gibbs where q >= r.
Here q is the least of three, each dearer than the last: the plan's fixed chance of a look, a glance at the
residuals, and a score test. In the same way, the model without a term that is nearly always present is fitted only
with a fixed chance s, which caps the chance of dropping it at s and that of adding it at s r / (1 - r).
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
from bayesift.search.sampling.glance import glance

_GENEROSITY = 1.6


@inline
def _expit(x: float) -> float:
    return 1.0 / (1.0 + math.exp(-x))


@inline
def _after_glance(chain: Chain, without: Walker, term: int) -> float:
    look, heed = chain.plan.look[term], chain.plan.heed[term]
    return min(look, heed + glance(chain, without, term)) if heed < look else look


@routine
def _screen(
    chain: Chain, without: Walker, holding: Walker, term: int, power: float, look: float
) -> tuple[float, float]:
    """q, and the guess at r."""
    if not chain.plan.screen:
        return look, 0.0
    plan, prior_odds = chain.plan, holding.log_prior - without.log_prior
    evidence = guessed_log_bayes_factor(chain, without, holding, term)
    generous = evidence + plan.slack[term] * max(evidence + plan.occam, 0.0)
    q = _GENEROSITY * _expit(chain.sharpness * (power * generous + prior_odds)) + plan.floor[term]
    return min(look, q), _expit(chain.sharpness * (power * evidence + prior_odds))


@inline
def _offer(chain: Chain, walker: Walker, term: int) -> None:
    """An absent term that the sweep looks at."""
    u, look = uniform(chain) * chain.plan.look[term], _after_glance(chain, walker, term)
    keep_fit(chain, walker)
    if u >= look or not propose(chain, walker.terms, walker.size, NOTHING, term):
        return
    q, guess = _screen(chain, walker, chain.proposal, term, walker.power, look)
    keep_fit(chain, walker)
    chain.appetite[term] += guess / look
    # The estimate's mean is the chance of adding. The guess is a control variate, and a cached score needs none.
    known, control = is_cached(chain, chain.proposal.key), min(guess, q)
    estimate = control / look
    if known or u < q:
        odds = log_odds(chain, walker)
        chance = min(q, _expit(odds), chain.plan.doubt[term] * math.exp(odds))
        estimate += (chance - control) / (look if known else q)
        if u < chance:
            accept(chain, walker)
    chain.included[term] += estimate


@inline
def _review(chain: Chain, walker: Walker, term: int) -> None:
    """A present term."""
    doubt, stays = chain.plan.doubt[term], 1.0
    u = uniform(chain)
    if u < doubt and propose(chain, walker.terms, walker.size, term, NOTHING):
        r = _expit(-log_odds(chain, walker))
        most = min(1 - r, doubt)
        stays -= most / doubt
        if u < most:
            look = _after_glance(chain, chain.proposal, term)
            q = _screen(chain, chain.proposal, walker, term, walker.power, look)[0]
            leaves = most if q >= r else min(most, (1 - r) * q / r)
            # q is known only here, so the estimate makes up for it only here.
            stays += 1 - leaves / most
            if u < leaves:
                accept(chain, walker)
    chain.included[term] += stays


def sweep(chain: Chain, walker: Walker) -> None:
    free, hazard, member, clock = chain.rules.free, chain.plan.hazard, walker.member, exponential(chain)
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
