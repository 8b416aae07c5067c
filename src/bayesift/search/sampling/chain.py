"""A chain's state in the kernels, and what every move needs: proposing, scoring through a cache, and accepting.

A model's key is the exclusive or of its terms' random keys. The cache is one slot per key's low bits, so its size
is fixed. Fits are made only on a miss, starting from whichever model was last fitted and kept.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from bayesift.arrays import Floats, Ints
from bayesift.families.base import Point
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.structs import IntMatrix, Matrix, Struct
from bayesift.scores.fitting import Fit, Scorer, Work, score
from bayesift.scores.space import Rules, weigh
from bayesift.search.sampling.quadratic import Quadratic, quadratic_guess

NOTHING = -1
GENEROSITY = 1.6
"""A model is fitted this many times as often as a guess says that the chain would move to it."""
_GUESS_SALT = 0x2545F4914F6CDD1D


class Walker(Struct):
    """A model. Only a chain's real walkers have `member`; its proposal does not."""

    size: int
    terms: Ints
    member: Ints
    key: int
    log_bayes_factor: float
    log_prior: float
    power: float
    """The power to which the Bayes factor is raised, which is below 1 for a tempered walker."""


class Coefficients(Struct):
    """One draw of a model's coefficients, for the moves in `rjmcmc.py`. It is held as its linear predictor."""

    key: int
    k: int
    columns: Ints
    factor: Matrix
    """The Cholesky factor of the columns' block of the prior's matrix."""
    score: Floats
    """Each row's linear predictor, less the offset and the intercept."""
    squares: float
    """The score's squared length in the prior's metric."""
    intercept: float
    widening: float
    """How many times its least value g is."""
    loglik: float
    point: Point


class Tuning(Struct):
    """How the moves are aimed. It is fixed while chains run, so any tuning leaves the posterior invariant."""

    term_keys: Ints
    """One for each term, then the empty model's."""
    visit_rate: Floats
    """The chance that a sweep visits an absent term."""
    visit_hazard: Floats
    """-log(1 - visit_rate), so that one random number can skip a run of terms."""
    test_rate: Floats
    """The least chance that an absent term gets a full score test. Where this is below `visit_rate`, the cheaper
    marginal test decides the rest of the visits."""
    probes: Ints
    """A few fixed terms on which the marginal test is calibrated."""
    review_rate: Floats
    """The chance that a sweep considers dropping a present term."""
    screen: int
    """Whether a score test decides which of the visited terms are fitted."""
    screen_any: int
    """Whether a guess stands before the fits that drop or swap a term as well."""
    quadratic: Quadratic
    floor: Floats
    review_floor: Floats
    """The least chance of a fit that a guess can give, for an absent term and for a present one."""
    tail_allowance: Floats
    """By what share the test may understate a term's gain in likelihood, as it does for heavy tails."""
    occam_penalty: float
    """Roughly how far a term's log Bayes factor falls short of its gain in likelihood."""
    n_switches: int
    switch_starts: Ints
    switch_terms: Ints
    """Switch i trades the terms from switch_starts[2i] for those from switch_starts[2i + 1], or the other way."""
    switch_rates: Floats
    """The chance that a sweep tries each switch, where the model has one side of it and none of the other."""
    swaps: int
    """Whether each sweep tries, for each present term, a swap of a random one for a random other."""
    running_test_rate: Floats
    """Cumulative, over the free terms."""
    n_good: int
    good_keys: Ints
    """Of a fixed set of good models, rising."""
    good_terms: IntMatrix
    good_sizes: Ints
    good_log_weights: Floats
    running_good: Floats
    largest_scored: int
    """Where coefficients are drawn, a recorded model gets its Bayes factor only if it has no more terms than this."""


class Chain(Struct):
    scorer: Scorer
    work: Work
    rules: Rules
    tuning: Tuning
    current: Fit
    trial: Fit
    spare: Fit
    """Scratch, for guesses and for the columns of a jump."""
    proposal: Walker
    switched: Ints
    """Scratch for the terms of a model after a switch."""
    n_walkers: int
    walkers: list[Walker]
    """The first samples the posterior, and the others flatter versions of it."""
    cache_mask: int
    """One less than the number of slots, which is a power of 2."""
    cache_keys: Ints
    cache_values: Floats
    generator: int
    next_double: Callable[[int], float]
    sweep: Callable[[Chain, Walker], None]
    """Adds to `included` an unbiased estimate of each term's inclusion probability."""
    sharpness: float
    """A power on the posterior: 1 when sampling, more when climbing."""
    jumps: int
    joint: int
    """Whether the state holds coefficients too. The fields down to `redraw` are set only then."""
    varies_scale: int
    drawn: Coefficients
    proposed: Coefficients
    directions: Matrix
    """Scratch, with a row for each column that one move adds or drops."""
    vectors: Matrix
    """Scratch for vectors with an entry for each column."""
    weigh_jump: Callable[[Chain, Walker], float]
    """Draws coefficients for the proposal, and returns the log acceptance ratio without the model prior."""
    redraw: Callable[[Chain], None]
    """Moves the coefficients within their model."""
    included: Floats
    guessed_inclusion: Floats
    """Sums of absent terms' guessed conditional probabilities."""
    sums: Matrix
    """Rows for `included` and `guessed_inclusion`: the first walker's, then the others', which nobody reads."""
    marginal_key: int
    marginal_scale: float
    marginal_offset: float
    fits: int
    guesses: int


@inline
def uniform(chain: Chain) -> float:
    return chain.next_double(chain.generator)


@inline
def exponential(chain: Chain) -> float:
    return -math.log(1.0 - uniform(chain))


@inline
def bisect(running: Floats | Ints, count: int, value: float) -> int:
    """The first place that holds more than `value`, or the last."""
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if running[middle] > value else (middle + 1, high)
    return low


@routine
def propose(chain: Chain, terms: Ints, size: int, drop: int, add: int) -> bool:
    """Makes the proposal these terms, less one and with one more; either may be NOTHING. Says if it is allowed."""
    proposal, keys, count = chain.proposal, chain.tuning.term_keys, 0
    proposal.key = keys[chain.scorer.n_terms]
    for i in range(size + (add != NOTHING)):
        term = terms[i] if i < size else add
        if term != drop:
            proposal.terms[count], count = term, count + 1
            proposal.key ^= keys[term]
    log_prior, _, excess = weigh(chain.rules, proposal.terms, count)
    proposal.size, proposal.log_prior = count, log_prior - chain.rules.slope * excess
    return log_prior > -math.inf


@routine
def _fit(chain: Chain, model: Walker) -> float:
    value = score(chain.scorer, chain.work, chain.current, chain.trial, model.terms, model.size)
    chain.trial.key, chain.fits = model.key if value > -math.inf else 0, chain.fits + 1
    return value


@inline
def is_cached(chain: Chain, key: int) -> bool:
    return chain.cache_keys[key & chain.cache_mask] == key


@inline
def _remember(chain: Chain, key: int, value: float) -> None:
    chain.cache_keys[key & chain.cache_mask], chain.cache_values[key & chain.cache_mask] = key, value


@inline
def keep_fit(chain: Chain, walker: Walker) -> None:
    if chain.trial.key == walker.key:
        chain.current, chain.trial = chain.trial, chain.current
        chain.trial.key = 0


@routine
def score_visited(chain: Chain, walker: Walker) -> float:
    """The log Bayes factor of a walker that has moved without any."""
    if walker.size > chain.tuning.largest_scored:
        return -math.inf
    if not is_cached(chain, walker.key):
        _remember(chain, walker.key, _fit(chain, walker))
        keep_fit(chain, walker)
    return chain.cache_values[walker.key & chain.cache_mask]


@routine
def log_odds(chain: Chain, walker: Walker) -> float:
    """Scores the proposal, and returns its log odds against the walker."""
    proposal = chain.proposal
    if chain.joint:
        return chain.weigh_jump(chain, walker) + proposal.log_prior - walker.log_prior
    if not is_cached(chain, proposal.key):
        _remember(chain, proposal.key, _fit(chain, proposal))
        if chain.current.key != walker.key:
            # The walker has moved on through the cache, so its neighbour is now the better start.
            keep_fit(chain, proposal)
    proposal.log_bayes_factor = chain.cache_values[proposal.key & chain.cache_mask]
    evidence = walker.power * (proposal.log_bayes_factor - walker.log_bayes_factor)
    return chain.sharpness * (evidence + proposal.log_prior - walker.log_prior)


@inline
def fit_of(chain: Chain, model: Walker) -> Fit:
    """A model's fit, made now if it is not at hand. Its key differs from the model's if that fails."""
    if chain.current.key == model.key:
        return chain.current
    if chain.trial.key != model.key:
        _fit(chain, model)
    return chain.trial


@routine
def _quadratic_evidence(chain: Chain, model: Walker) -> float:
    """With a background, the guess at a model needs no fit of any other."""
    key = model.key + _GUESS_SALT
    if not is_cached(chain, key):
        scorer, value, chain.guesses = chain.scorer, -math.inf, chain.guesses + 1
        if scorer.begin(scorer, chain.work, chain.current, chain.spare, model.terms, model.size):
            scorer.guess(scorer, chain.work, chain.current, chain.spare)
            value = chain.spare.quadratic_evidence
        _remember(chain, key, value)
    return chain.cache_values[key & chain.cache_mask]


@routine
def guessed_log_bayes_factor(chain: Chain, origin: Walker, target: Walker, term: int) -> float:
    """Of the target against the origin, and a function of those two alone. `term` is what the move adds, if any."""
    if chain.scorer.has_background:
        change = _quadratic_evidence(chain, target) - _quadratic_evidence(chain, origin)
        return change if change < math.inf else 0.0
    key = origin.key + (origin.key ^ target.key) * _GUESS_SALT
    if not is_cached(chain, key):
        scorer, work, spare, value = chain.scorer, chain.work, chain.spare, -math.inf
        if chain.tuning.quadratic.exists:
            value = quadratic_guess(chain.tuning.quadratic, scorer, work, spare, origin.terms, origin.size, term)
        else:
            parent, chain.guesses = fit_of(chain, origin), chain.guesses + 1
            if parent.key == origin.key and scorer.begin(scorer, work, parent, spare, target.terms, target.size):
                value = scorer.guess(scorer, work, parent, spare)
        _remember(chain, key, value if value < math.inf else 0.0)
    return chain.cache_values[key & chain.cache_mask]


@routine
def accept(chain: Chain, walker: Walker) -> None:
    """Moves to the proposal that `log_odds` has just scored."""
    proposal = chain.proposal
    if chain.joint:
        chain.drawn, chain.proposed = chain.proposed, chain.drawn
    for i in range(walker.size):
        walker.member[walker.terms[i]] = 0
    for i in range(proposal.size):
        walker.terms[i], walker.member[proposal.terms[i]] = proposal.terms[i], 1
    walker.size, walker.key = proposal.size, proposal.key
    walker.log_bayes_factor, walker.log_prior = proposal.log_bayes_factor, proposal.log_prior
    keep_fit(chain, walker)


@routine
def metropolis(chain: Chain, walker: Walker, drop: int, add: int, log_ratio: float) -> None:
    """`log_ratio` compares the chance of proposing the way back with that of the way there."""
    allowed = propose(chain, walker.terms, walker.size, drop, add)
    if allowed and log_odds(chain, walker) + log_ratio > -exponential(chain):
        accept(chain, walker)
