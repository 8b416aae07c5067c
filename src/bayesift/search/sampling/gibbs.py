"""A Gibbs sweep that skips nearly every fit, and is still exact.

Let r be a term's conditional probability of inclusion, and q any chance that depends only on the model without
it. An absent term is fitted with chance q and added with chance min(q, r) overall; a present one is dropped with
chance (1 - r) min(1, q / r). That is in detailed balance for every q above 0, and is plain Gibbs where q >= r.
Here q is the lesser of the plan's fixed chance of a look, and a generous score test.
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
    guessed_log_odds,
    is_cached,
    keep_fit,
    log_odds,
    propose,
    uniform,
)

_GENEROSITY = 1.6
_FLOOR = 0.003


@inline
def _expit(x: float) -> float:
    return 1.0 / (1.0 + math.exp(-x))


@routine
def _screen(chain: Chain, without: Walker, holding: Walker, term: int, power: float) -> tuple[float, float]:
    """q, and the guess at r."""
    look = chain.plan.look[term]
    if not chain.plan.screen:
        return look, 0.0
    guess = _expit(guessed_log_odds(chain, without, holding, term, power))
    return min(look, _GENEROSITY * guess + _FLOOR * look), guess


@inline
def _offer(chain: Chain, walker: Walker, term: int) -> None:
    """An absent term that the sweep looks at."""
    if not propose(chain, walker.terms, walker.size, NOTHING, term):
        return
    look = chain.plan.look[term]
    q, guess = _screen(chain, walker, chain.proposal, term, walker.power)
    keep_fit(chain, walker)
    chain.appetite[term] += guess / look
    # The estimate's mean is min(q, r); the guess is a control variate, and a cached score needs none.
    u, known, control = uniform(chain) * look, is_cached(chain, chain.proposal.key), min(guess, q)
    estimate = control / look
    if known or u < q:
        chance = min(q, _expit(log_odds(chain, walker)))
        estimate += (chance - control) / (look if known else q)
        if u < chance:
            accept(chain, walker)
    chain.included[term] += estimate


@inline
def _review(chain: Chain, walker: Walker, term: int) -> None:
    """A present term."""
    stays = 1.0
    if propose(chain, walker.terms, walker.size, term, NOTHING):
        r = _expit(-log_odds(chain, walker))
        u, leaves = uniform(chain), 1 - r
        if u < leaves:
            share = min(1.0, _screen(chain, chain.proposal, walker, term, walker.power)[0] / r)
            # q is known only here, so the estimate makes up for it only here.
            stays += 1 - share
            if u < leaves * share:
                accept(chain, walker)
        stays -= leaves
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
