"""Metropolis-Hastings over models: one add, drop or swap at a time."""

from __future__ import annotations

from bayesift.search.sampling.chain import NOTHING, Chain, Walker, metropolis, uniform
from bayesift.search.sampling.moves import random_swap

_SWAP_SHARE = 0.2


def sweep(chain: Chain, walker: Walker) -> None:
    """As many proposals as there are free terms."""
    p = chain.rules.n_free
    for _ in range(p):
        term = chain.rules.free[int(uniform(chain) * p)]
        if uniform(chain) < _SWAP_SHARE:
            random_swap(chain, walker)
        elif walker.member[term]:
            metropolis(chain, walker, term, NOTHING, 0.0)
        else:
            metropolis(chain, walker, NOTHING, term, 0.0)
        for i in range(walker.size):
            chain.included[walker.terms[i]] += 1 / p
        if chain.work.stop[0]:
            return
