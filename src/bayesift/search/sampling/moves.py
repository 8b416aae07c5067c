"""The moves that every sampler adds to its sweep, the loop around them, and the plainest sweep."""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Ints
from bayesift.runtime.jit import inline, kernel, routine
from bayesift.runtime.structs import IntMatrix, Matrix, Struct, pointer
from bayesift.scores.space import Rules, weigh
from bayesift.search.sampling.chain import (
    GENEROSITY,
    NOTHING,
    Chain,
    Walker,
    accept,
    bisect,
    exponential,
    guessed_log_bayes_factor,
    keep_fit,
    log_odds,
    metropolis,
    propose,
    score_visited,
    uniform,
)

_SWAP_SHARE = 0.2
_TRUST, _SWAP_FLOOR, _SWITCH_FLOOR = 0.8, 0.02, 0.1


class VisitLog(Struct):
    """The first walker's model at every `stride` sweeps: the columns of a `ModelTable`, and keys."""

    stride: int
    count: int
    widest: int
    keys: Ints
    terms: IntMatrix
    numbers: Matrix


def new_log(rules: Rules, count: int, stride: int = 1) -> VisitLog:
    keys, terms = np.zeros(count, dtype=np.int64), np.zeros((count, rules.max_size), dtype=np.int64)
    return VisitLog(stride=stride, keys=keys, terms=terms, numbers=np.zeros((4, count)))


@routine
def random_swap(chain: Chain, walker: Walker) -> None:
    """Any present term for any absent one, which moves along a budget or a size limit."""
    tuning, p = chain.tuning, chain.rules.n_free
    if walker.size:
        drop = walker.terms[int(uniform(chain) * walker.size)]
        add = chain.rules.free[bisect(tuning.running_test_rate, p, uniform(chain) * tuning.running_test_rate[p - 1])]
        if not walker.member[add]:
            metropolis(chain, walker, drop, add, math.log(tuning.test_rate[drop] / tuning.test_rate[add]))


@inline
def _count_present(walker: Walker, terms: Ints, first: int, last: int) -> int:
    count = 0
    for at in range(first, last):
        count += walker.member[terms[at]]
    return count


@routine
def _try_switches(chain: Chain, walker: Walker) -> None:
    """Correlated terms trade places, as do alternative explanations, and terms that matter only together come or go."""
    tuning = chain.tuning
    starts, terms = tuning.switch_starts, tuning.switch_terms
    for i in range(tuning.n_switches):
        first, middle, last = starts[2 * i], starts[2 * i + 1], starts[2 * i + 2]
        one, other = _count_present(walker, terms, first, middle), _count_present(walker, terms, middle, last)
        applies = (one == middle - first and other == 0) or (one == 0 and other == last - middle)
        if applies and uniform(chain) < tuning.switch_rates[i]:
            _flip_all(chain, walker, terms[first:], last - first)


@routine
def _log_chance_of_fit(chain: Chain, origin: Walker, target: Walker, power: float, floor: float) -> float:
    """The guess is flattened, since it compares two gains that may both be large."""
    evidence = guessed_log_bayes_factor(chain, origin, target, NOTHING)
    odds = chain.sharpness * (power * evidence + target.log_prior - origin.log_prior)
    return math.log(min(GENEROSITY * math.exp(_TRUST * min(odds, 0.0)) + floor, 1.0))


@inline
def _screened_switch(chain: Chain, walker: Walker, floor: float) -> None:
    """As in Gibbs's sweep, the proposal is fitted with a chance q, and taken with chance min(q, R, q' R) overall."""
    proposal, log_u = chain.proposal, -exponential(chain)
    is_fitted = _log_chance_of_fit(chain, walker, proposal, walker.power, floor) > log_u
    keep_fit(chain, walker)
    odds = log_odds(chain, walker) if is_fitted else -math.inf
    if odds > log_u and odds + _log_chance_of_fit(chain, proposal, walker, walker.power, floor) > log_u:
        accept(chain, walker)


@routine
def _flip_all(chain: Chain, walker: Walker, terms: Ints, count: int) -> None:
    size = 0
    for i in range(walker.size):
        stays = True
        for j in range(count):
            stays &= walker.terms[i] != terms[j]
        if stays:
            chain.switched[size], size = walker.terms[i], size + 1
    for j in range(count):
        if not walker.member[terms[j]]:
            chain.switched[size], size = terms[j], size + 1
    allowed = size <= chain.rules.max_size and propose(chain, chain.switched, size, NOTHING, NOTHING)
    # One model's fit says little of a distant one, but a background's quadratic serves for all.
    is_swap = count == 2 and size == walker.size
    if allowed and chain.tuning.screen_any and not chain.joint and (is_swap or chain.scorer.has_background):
        _screened_switch(chain, walker, _SWAP_FLOOR if is_swap else _SWITCH_FLOOR)
    elif allowed and log_odds(chain, walker) > -exponential(chain):
        accept(chain, walker)


@inline
def _jump(chain: Chain, walker: Walker) -> None:
    """From a good model to any other, in proportion to their probabilities. This is what crosses between islands."""
    tuning = chain.tuning
    here = bisect(tuning.good_keys, tuning.n_good, walker.key - 1)
    if tuning.n_good and tuning.good_keys[here] == walker.key:
        to = bisect(tuning.running_good, tuning.n_good, uniform(chain))
        if to != here and propose(chain, tuning.good_terms[to], tuning.good_sizes[to], NOTHING, NOTHING):
            odds = log_odds(chain, walker) + tuning.good_log_weights[here] - tuning.good_log_weights[to]
            if odds > -exponential(chain):
                accept(chain, walker)


@inline
def _exchange(chain: Chain, first: int) -> None:
    walkers = chain.walkers
    for i in range(first, chain.n_walkers - 1, 2):
        cold, hot = walkers[i], walkers[i + 1]
        if (cold.power - hot.power) * (hot.log_bayes_factor - cold.log_bayes_factor) > -exponential(chain):
            walkers[i], walkers[i + 1], cold.power, hot.power = hot, cold, hot.power, cold.power


@routine
def _take(chain: Chain, walker: Walker, terms: Ints, size: int, add: int) -> bool:
    taken = propose(chain, terms, size, NOTHING, add) and log_odds(chain, walker) > -math.inf
    if taken:
        accept(chain, walker)
    return taken


@routine
def take_terms(chain: Chain, walker: Walker, terms: Ints, size: int) -> None:
    """Gives the walker these terms or, if that model is not allowed, each of them that it can take in turn."""
    if size > chain.rules.max_size or not _take(chain, walker, terms, size, NOTHING):
        _take(chain, walker, walker.terms, 0, NOTHING)
        for i in range(size):
            _take(chain, walker, walker.terms, walker.size, terms[i])


@kernel
def place(chain: Chain, walker: Walker, terms: Ints) -> None:
    take_terms(chain, walker, pointer(terms), len(terms))


@kernel
def run(chain: Chain, sweeps: int, record: VisitLog) -> None:
    run_sweeps(chain, sweeps, record)


@routine
def run_sweeps(chain: Chain, sweeps: int, record: VisitLog) -> None:
    for sweep in range(sweeps):
        for i in range(chain.n_walkers):
            walker = chain.walkers[i]
            chain.included, chain.guessed_inclusion = chain.sums[2 if i else 0], chain.sums[3 if i else 1]
            chain.sweep(chain, walker)
            _try_switches(chain, walker)
            for _ in range(walker.size if chain.tuning.swaps else 0):
                random_swap(chain, walker)
            if chain.jumps and i == 0:
                _jump(chain, walker)
        if chain.joint:
            chain.redraw(chain)
        _exchange(chain, sweep & 1)
        if chain.work.stop[0]:
            return
        if (sweep + 1) % record.stride == 0:
            walker, at, numbers = chain.walkers[0], record.count, record.numbers
            for j in range(walker.size):
                record.terms[at][j] = walker.terms[j] + 1
            record.keys[at] = walker.key
            numbers[0][at] = score_visited(chain, walker) if chain.joint else walker.log_bayes_factor
            numbers[1][at], numbers[2][at], numbers[3][at] = weigh(chain.rules, walker.terms, walker.size)
            record.count, record.widest = at + 1, max(record.widest, walker.size)


def mc3_sweep(chain: Chain, walker: Walker) -> None:
    """Metropolis-Hastings by one add, drop or swap at a time, with as many proposals as there are free terms."""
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
