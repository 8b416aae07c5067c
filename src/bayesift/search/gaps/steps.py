"""Data augmentation (Tanner and Wong 1987): the steps of one chain over the model, its coefficients and the gaps.

On the table as now completed, the model takes an ordinary sweep with its coefficients integrated out. Coefficients are
then drawn, the copula proposes new values for each unit's gaps, and that unit's likelihood accepts or refuses them.
Where causes compete, the likelihood is the product of theirs. Each other cause keeps one model, whose coefficients are
drawn in the same way.

The target is the joint posterior of model, coefficients, copula and gaps: prior x copula x likelihood, to the accuracy
of the evidence and of the coefficients' draw. Where the outcome is overdispersed, one conditional is changed. The gaps
are then drawn from copula x likelihood^(1 / divisor), while model and coefficients keep their ordinary posterior given
the table, and the target is the stationary distribution of those two conditionals. The divisor is measured during the
warm-up. After that it is a constant, which all the chains share.
"""

from __future__ import annotations

import math

from numpy.random import Generator

from bayesift.arrays import Floats, Ints
from bayesift.families.base import INDEPENDENT, PARTIAL, RESIDUAL, WEIGHT
from bayesift.families.rewriting import LiveDesign, find_shifts, rewrite
from bayesift.families.row_gains import untie
from bayesift.runtime.jit import random_kernel, routine
from bayesift.runtime.structs import Matrix, Struct
from bayesift.search.gaps.coefficients import CoefficientDraw, draw_coefficients, refresh
from bayesift.search.gaps.copula_kernels import (
    Latents,
    draw_regressions,
    keep_proposed,
    move_bounded,
    propose,
    read_codes,
)
from bayesift.search.gaps.lookup import CellLookup, find_changes
from bayesift.search.sampling.chain import Chain, Walker
from bayesift.search.sampling.moves import VisitLog, run_sweeps, take_terms

_WIDEST_ANGLE = 2.3
"""Past a right angle the gaps overshoot their conditional mean, which speeds the slowest part of the chain."""
_ACCEPTANCE = 0.5
_KEY_SPREAD = 1021
"""An odd number that takes 53 random bits to nearly 63."""
_GAINS, _RESIDUALS, _VARIANCES = range(3)
"""The rows of `GapBlock.by_unit`."""


class GapBlock(Struct):
    """The gaps of one level, which move in the same step."""

    latents: Latents
    unit_of_row: Ints
    """By row of the study, and then for padding, which belongs to one more unit than there are."""
    unit_of_cell: Ints
    unit_of_slot: Ints
    angle: float
    codes_before: Ints
    by_unit: Matrix
    accepted: Ints
    """These three are scratch."""


class OutcomeModel(Struct):
    """One likelihood that judges the gaps, with its model."""

    chain: Chain
    walker: Walker
    design: LiveDesign
    row_of_place: Ints
    """The study's row at each of the likelihood's. Padding has one more than there are."""
    draw: CoefficientDraw
    size: int
    terms: Ints
    """The model that the walker takes on each new table."""
    shifts: Floats
    """Scratch."""


class GapChain(Struct):
    n_outcomes: int
    outcomes: list[OutcomeModel]
    """The outcome under study, and then any competing causes."""
    n_blocks: int
    blocks: list[GapBlock]
    """They take turns."""
    lookup: CellLookup
    usual_key: int
    """The empty model's key as the driver knows it."""
    steps: int
    divisor: float
    measures_divisor: int
    """Whether the divisor follows the overdispersion at each step, as it does only in a warm-up."""
    divisor_total: float
    """Its sum over those steps."""
    change: Floats
    """Scratch."""


@routine
def _overdispersion(outcome: OutcomeModel, block: GapBlock) -> float:
    """How many times as variable the outcomes are as the likelihood says, less what chance would explain.

    Unknown values can soak up such excess, as a random effect would, and a term would get the credit for that. Dividing
    a unit's log likelihood by this factor takes the credit away. It is 1 where the model fits.
    """
    rows, point, n_units = outcome.design.rows, outcome.draw.point, block.latents.n_units
    if rows.tie != INDEPENDENT and rows.tie != PARTIAL:
        return 1.0
    residuals, variances = block.by_unit[_RESIDUALS], block.by_unit[_VARIANCES]
    for unit in range(n_units):
        residuals[unit] = variances[unit] = 0.0
    for i in range(rows.likelihood.n):
        unit = block.unit_of_row[outcome.row_of_place[i]]
        residuals[unit] += point.rows[RESIDUAL][i]
        variances[unit] += point.rows[WEIGHT][i]
    expected = excess = noise = 0.0
    for unit in range(n_units):
        copies = block.latents.weights[unit]
        own = residuals[unit] ** 2 / copies - variances[unit]
        expected, excess, noise = expected + variances[unit], excess + own, noise + own * own / copies
    return 1 + (excess - noise / excess) / expected if excess > math.sqrt(noise) else 1.0


@routine
def _add_gains(outcome: OutcomeModel, block: GapBlock, change: Floats, divisor: float, rng: Generator) -> None:
    """What the change to its cells does to each unit's log likelihood."""
    draw, rows, shifts, gains = outcome.draw, outcome.design.rows, outcome.shifts, block.by_unit[_GAINS]
    untie(rows, draw.eta, draw.point, draw.power, rng)
    find_shifts(outcome.design, change, draw.beta, shifts)
    for i in range(rows.likelihood.n):
        if shifts[i]:
            gain = rows.row_gain(rows.likelihood, i, draw.eta[i], shifts[i], draw.point)
            gains[block.unit_of_row[outcome.row_of_place[i]]] += draw.power / divisor * gain


@routine
def _judge(state: GapChain, block: GapBlock, rng: Generator) -> None:
    """Says which units accept the change to their cells."""
    latents, gains = block.latents, block.by_unit[_GAINS]
    if state.measures_divisor:
        state.divisor = _overdispersion(state.outcomes[0], block)
        state.divisor_total += state.divisor
    for unit in range(latents.n_units):
        gains[unit] = 0.0
    for k in range(state.n_outcomes):
        _add_gains(state.outcomes[k], block, state.change, 1.0 if k else state.divisor, rng)
    for unit in range(latents.n_units):
        log_ratio = gains[unit] / latents.weights[unit]
        block.accepted[unit] = log_ratio >= 0 or log_ratio > -rng.standard_exponential()


@routine
def _undo_refused(state: GapChain, block: GapBlock) -> float:
    """Takes back the proposals of the units that refused them. Returns the share of the slots that accepted."""
    latents, accepted, moved = block.latents, block.accepted, 0
    for cell in range(state.lookup.n_cells):
        if not abs(state.change[cell]) < math.inf:
            accepted[block.unit_of_cell[cell]] = False
    for cell in range(state.lookup.n_cells):
        state.change[cell] = state.change[cell] if accepted[block.unit_of_cell[cell]] else 0.0
    for slot in range(latents.n_slots):
        is_kept = accepted[block.unit_of_slot[slot]]
        latents.codes[slot], moved = latents.codes[slot] if is_kept else block.codes_before[slot], moved + is_kept
    return moved / latents.n_slots


@routine
def _adopt(state: GapChain, rng: Generator) -> None:
    """Writes the changes to the design, and scores the model on the new table."""
    lookup, change = state.lookup, state.change
    for cell in range(lookup.n_cells):
        change[cell] = change[cell] if abs(change[cell]) < math.inf else 0.0
        lookup.present[cell] += change[cell]
    for k in range(state.n_outcomes):
        outcome = state.outcomes[k]
        chain = outcome.chain
        rewrite(outcome.design, change)
        # A model's key includes that of the empty model, so changing this one empties the cache.
        chain.tuning.term_keys[chain.scorer.n_terms] = 1 + int(rng.random() * 2**53) * _KEY_SPREAD
        refresh(chain)
        take_terms(chain, outcome.walker, outcome.terms, outcome.size)


@routine
def _redraw_gaps(state: GapChain, rng: Generator) -> None:
    for k in range(state.n_outcomes):
        outcome = state.outcomes[k]
        if not draw_coefficients(outcome.chain, outcome.walker, outcome.draw, rng):
            return
    block = state.blocks[state.steps % state.n_blocks]
    latents = block.latents
    draw_regressions(latents, rng)
    move_bounded(latents, rng)
    propose(latents, block.angle, rng)
    for slot in range(latents.n_slots):
        block.codes_before[slot] = latents.codes[slot]
    read_codes(latents)
    find_changes(state.lookup, state.change)
    _judge(state, block, rng)
    surplus = _undo_refused(state, block) - _ACCEPTANCE
    keep_proposed(latents, block.accepted)
    _adopt(state, rng)
    # Every angle has the same target, and the adjustments die away.
    state.steps += 1
    block.angle = min(block.angle * math.exp(2 * surplus / math.sqrt(state.steps)), _WIDEST_ANGLE)


@random_kernel
def complete(state: GapChain, rng: Generator) -> None:
    """Makes the design follow the lookup's codes, whatever the outcome says."""
    find_changes(state.lookup, state.change)
    _adopt(state, rng)


@routine
def _sweep(state: GapChain, record: VisitLog) -> None:
    own = state.outcomes[0]
    chain, walker = own.chain, own.walker
    run_sweeps(chain, 1, record)
    if not chain.work.stop[0]:
        record.keys[record.count - 1] ^= chain.tuning.term_keys[chain.scorer.n_terms] ^ state.usual_key
    own.size = walker.size
    for i in range(walker.size):
        own.terms[i] = walker.terms[i]


@random_kernel
def advance(state: GapChain, rng: Generator, count: int, record: VisitLog, sweeps: bool, redraws: bool) -> None:
    """Where the model takes no `sweeps`, the record gets only its log Bayes factor on each table."""
    own = state.outcomes[0]
    for step in range(count):
        if sweeps:
            _sweep(state, record)
        else:
            record.numbers[0][step] = own.walker.log_bayes_factor if own.walker.size == own.size else -math.inf
        if own.chain.work.stop[0]:
            return
        if redraws and state.n_blocks:
            _redraw_gaps(state, rng)
