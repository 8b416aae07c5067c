"""From fits to money: each split's validation cases counted by cutoff, and the best cutoff's mean payoff.

Quick fits leave a few cases too near a cutoff to call. Where that could change the best cutoff or its payoff, the
split is fitted again in doubles, so the score is that of exact refits.
"""

from __future__ import annotations

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import inline, kernel, routine
from bayesift.runtime.simd import LANES, exp, load, minimum, store
from bayesift.runtime.structs import Matrix, Struct
from bayesift.scores.utility.logistic import RIDGE, Logistic, fit_all_rows, full_rank, maximise
from bayesift.scores.utility.nearby import WIDE, Nearby, settle, walk, walkable

Reals = NDArray[np.floating]

CUTOFFS = np.arange(1, 100) / 100
CELLS = 200
"""A case that surely exceeds c cutoffs is counted in cell 2c, and one that may just exceed the next in 2c + 1."""
TIE = 1e-8
"""A probability that equals a cutoff but for rounding does not exceed it."""


class Tally(Struct):
    """The splits, the payoffs, and room for one model's counts."""

    n_rows: int
    n_splits: int
    modelling: Annotated[NDArray[np.uint8], "rows"]
    cases: NDArray[np.int32]
    starts: Ints
    """Split s validates the non-events cases[starts[2s]:starts[2s + 1]], then the events up to starts[2s + 2]."""
    payoffs: Matrix
    """A row of four for each scenario. The first decides the cutoff."""
    n_scenarios: int
    tolerance: float
    """Of the first fits. Zero makes every cutoff's counts exact."""
    stop: Ints
    counts: Annotated[NDArray[np.int32], "rows"]
    """By split: the cells of the non-events, then those of the events."""
    above: Floats
    """The mean share of validation cases in each cell or a higher one of its class."""
    curve: Floats
    contested: Ints
    fit: Logistic
    nearby: Nearby


@routine
def _count(t: Tally, split: int, eta: Reals, low: Reals, high: Reals, lanes: np.int64, error: float) -> None:
    """Counts one split's validation cases from log odds, singles or doubles, that are good to `error`."""
    counts = t.counts[split]
    for cell in range(2 * CELLS):
        counts[cell] = 0
    for event in range(2):
        first = t.starts[2 * split + event]
        cases, m, cells = t.cases[first:], t.starts[2 * split + event + 1] - first, counts[event * CELLS :]
        for i in range(m):
            low[i] = eta[cases[i]]
        for i in range(0, m, lanes):
            percent = 100.0 / (1.0 + exp(load(low, i) * (1 - 2 * event)))
            margin = percent * (100.0 - percent) * (error / 100) + (2e-5 if error else 0.0)
            store(low, i, minimum(percent - margin - 100 * TIE, 99.5))
            store(high, i, minimum(percent + margin - 100 * TIE, 99.5))
        for i in range(m):
            cells[np.int32(low[i]) + np.int32(high[i])] += 1


@inline
def _validated(t: Tally, split: int) -> int:
    return t.starts[2 * split + 2] - t.starts[2 * split]


@routine
def _mark(weights: Reals, modelling: NDArray[np.uint8], n: int) -> None:
    for i in range(n):
        weights[i] = modelling[i]


@routine
def _refit(t: Tally, split: int, start: Floats) -> None:
    f = t.fit
    _mark(f.weights, t.modelling[split], f.n)
    full_rank(f)
    for j in range(f.k):
        f.beta[j] = 0.0 if f.aliased[j] else start[j]
    f.ridge = RIDGE * (t.n_rows - _validated(t, split))
    maximise(f, t.stop)
    _count(t, split, f.eta, f.scratch[0], f.scratch[1], np.int64(LANES), 0.0)


@routine
def _fit_split(t: Tally, split: int, tolerance: float) -> None:
    w, start, rows = t.nearby, t.nearby.beta, t.n_rows - _validated(t, split)
    _mark(w.weights, t.modelling[split], w.n)
    if tolerance > 0 and walkable(w, t.fit):
        error = walk(w, rows / t.n_rows, RIDGE * rows, tolerance)
        if error < 0.01:
            _count(t, split, w.eta, w.spare, w.weights, np.int64(WIDE), error)
            return
        if error < np.inf:
            start = w.coefficients
    _refit(t, split, start)


@routine
def _pool(t: Tally) -> None:
    above = t.above
    for cell in range(2 * CELLS):
        above[cell] = 0.0
    for split in range(t.n_splits):
        counts, weight = t.counts[split], 1.0 / (_validated(t, split) * t.n_splits)
        for cell in range(2 * CELLS):
            above[cell] += weight * counts[cell]
    for cell in range(CELLS - 2, -1, -1):
        above[cell] += above[cell + 1]
        above[CELLS + cell] += above[CELLS + cell + 1]


@inline
def _payoff(payoffs: Floats, events: float, hits: float, others: float, alarms: float) -> float:
    return payoffs[0] * hits + payoffs[1] * (events - hits) + payoffs[2] * alarms + payoffs[3] * (others - alarms)


@inline
def _mean_payoff(t: Tally, scenario: int, event_cell: int, other_cell: int) -> float:
    """When events are called from one cell upwards and non-events from another."""
    events, others = t.above[CELLS:], t.above
    return _payoff(t.payoffs[scenario], events[0], events[event_cell], others[0], others[other_cell])


@kernel
def best_cutoff(curve: Floats, payoffs: Floats) -> int:
    """The position of the highest payoff among CUTOFFS.

    Of equals it takes the nearest to the probability at which a call breaks even. The end of a tied run is a cliff
    that the fit to all rows may lie beyond: a model with no terms would then call every case wrongly.
    """
    gain, loss = payoffs[0] - payoffs[1], payoffs[3] - payoffs[2]
    even = 100 * loss / (gain + loss) - 1 if gain + loss > 0 else 49.0
    rounding = 1e-13 * (abs(payoffs[0]) + abs(payoffs[1]) + abs(payoffs[2]) + abs(payoffs[3]))
    best = 0
    for c in range(1, 99):
        lead = curve[c] - curve[best]
        if lead > rounding or (lead >= -rounding and abs(c - even) < abs(best - even)):
            best = c
    return best


@routine
def _resolve(t: Tally, tolerance: float) -> None:
    """Refits the splits with a doubtful case at any cutoff that could be the best."""
    assured, m, stale = -np.inf, 0, False
    for c in range(1, 100):
        assured = max(assured, _mean_payoff(t, 0, 2 * c, 2 * c - 1))
    for c in range(1, 100):
        if _mean_payoff(t, 0, 2 * c - 1, 2 * c) >= assured - 1e-12 * abs(assured):
            t.contested[m] = 2 * c - 1
            m += 1
    for split in range(t.n_splits):
        counts, doubtful = t.counts[split], 0
        for i in range(m):
            doubtful += counts[t.contested[i]] + counts[CELLS + t.contested[i]]
        if doubtful and not t.stop[0]:
            _fit_split(t, split, tolerance)
            stale = True
    if stale:
        _pool(t)


@routine
def _standard_error(t: Tally, cutoff: int) -> float:
    mean, squares = _mean_payoff(t, 0, 2 * cutoff, 2 * cutoff), 0.0
    for split in range(t.n_splits):
        counts, hits, alarms = t.counts[split], 0, 0
        for cell in range(2 * cutoff, CELLS):
            hits, alarms = hits + counts[CELLS + cell], alarms + counts[cell]
        cases, others = _validated(t, split), t.starts[2 * split + 1] - t.starts[2 * split]
        squares += (_payoff(t.payoffs[0], cases - others, hits, others, alarms) / cases - mean) ** 2
    return math.sqrt(squares / (t.n_splits * (t.n_splits - 1))) if t.n_splits > 1 else np.nan


@kernel
def score(t: Tally, out: Floats) -> bool:
    """Scores the columns in `t.fit`: the best cutoff, the standard error, then each scenario's best payoff.

    False, with nothing written, if the columns are dependent or the work was stopped.
    """
    if not fit_all_rows(t.fit, t.n_rows, t.stop):
        return False
    settle(t.nearby, t.fit)
    for split in range(t.n_splits):
        _fit_split(t, split, t.tolerance)
        if t.stop[0]:
            return False
    _pool(t)
    _resolve(t, t.tolerance / 50)
    _resolve(t, 0.0)
    if t.stop[0]:
        return False
    for scenario in range(t.n_scenarios):
        for c in range(1, 100):
            t.curve[c - 1] = _mean_payoff(t, scenario, 2 * c, 2 * c)
        cutoff = 1 + best_cutoff(t.curve, t.payoffs[scenario])
        out[2 + scenario] = t.curve[cutoff - 1]
        if scenario == 0:
            out[0], out[1] = cutoff / 100, _standard_error(t, cutoff)
    return True
