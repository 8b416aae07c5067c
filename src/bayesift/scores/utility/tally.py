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
from bayesift.runtime.structs import Matrix, Struct
from bayesift.scores.utility.logistic import RIDGE, Logistic, fit_all_rows, full_rank, maximise
from bayesift.scores.utility.nearby import Nearby, settle, walk, walkable

Reals = NDArray[np.floating]

BUCKETS = 128
"""For each unit of log odds, in the table that finds a case's nearest cutoff."""
CUTOFF, ERROR, PAYOFF = 0, 1, 2
"""The columns of a table of scores. Those after PAYOFF hold the best payoff under each change of the payoffs."""


class CallCounts(Struct):
    """The splits, the payoffs, and room for one model's counts.

    Cutoff 0 calls every case. A case that surely exceeds cutoff c, and no higher one, is counted in cell 2c. If it
    is too near the next cutoff to tell, it is counted in cell 2c + 1.
    """

    n_rows: int
    n_splits: int
    modelling: Annotated[NDArray[np.uint8], "rows"]
    cases: NDArray[np.int32]
    starts: Ints
    """Split s validates the non-events cases[starts[2s]:starts[2s + 1]], then the events up to starts[2s + 2]."""
    validated: Floats
    """The weight of each split's validation cases."""
    payoffs: Matrix
    """A row of four for each scenario. The first decides the cutoff."""
    n_scenarios: int
    n_cutoffs: int
    cutoffs: Floats
    edges: Floats
    """The log odds that a case must exceed, for each cutoff."""
    reach: float
    nearest: NDArray[np.int32]
    """The nearest cutoff to each bucket of log odds from -reach to reach."""
    tolerance: float
    """Of the first fits. Zero makes every cutoff's counts exact."""
    stop: Ints
    n_cells: int
    counts: Matrix
    """By split: the weight in the cells of the non-events, then in those of the events."""
    above: Floats
    """The mean share of validation cases in each cell or a higher one of its class."""
    curve: Floats
    contested: Ints
    fit: Logistic
    nearby: Nearby


@routine
def _count(t: CallCounts, split: int, eta: Reals, error: float) -> None:
    """Counts one split's validation cases from log odds, singles or doubles, that are good to `error`."""
    counts, weights, edges, nearest, reach = t.counts[split], t.fit.row_weight, t.edges, t.nearest, t.reach
    for cell in range(2 * t.n_cells):
        counts[cell] = 0.0
    for event in range(2):
        cases, cells, sign = t.cases, counts[event * t.n_cells :], 2.0 * event - 1.0
        for i in range(t.starts[2 * split + event], t.starts[2 * split + event + 1]):
            log_odds = sign * eta[cases[i]]
            bounded = min(log_odds, reach) if log_odds > -reach else -reach
            cutoff = nearest[np.int64((bounded + reach) * BUCKETS)]
            lead = log_odds - edges[cutoff]
            cells[2 * cutoff - 2 + (lead > -error) + (lead > error)] += weights[cases[i]]


@routine
def _mark(weights: Reals, row_weight: Floats, modelling: NDArray[np.uint8], n: int) -> None:
    for i in range(n):
        weights[i] = row_weight[i] * modelling[i]


@routine
def _refit(t: CallCounts, split: int, start: Floats) -> None:
    f = t.fit
    _mark(f.weights, f.row_weight, t.modelling[split], f.n)
    full_rank(f)
    for j in range(f.k):
        f.beta[j] = 0.0 if f.aliased[j] else start[j]
    f.ridge = RIDGE * (t.n_rows - t.validated[split])
    maximise(f, t.stop)
    _count(t, split, f.eta, 0.0)


@routine
def _fit_split(t: CallCounts, split: int, tolerance: float) -> None:
    w, start, rows = t.nearby, t.nearby.beta, t.n_rows - t.validated[split]
    _mark(w.weights, t.fit.row_weight, t.modelling[split], w.n)
    if tolerance > 0 and walkable(w, t.fit):
        error = walk(w, rows / t.n_rows, RIDGE * rows, tolerance)
        if error < 0.01:
            _count(t, split, w.eta, error)
            return
        if error < np.inf:
            start = w.coefficients
    _refit(t, split, start)


@routine
def _pool(t: CallCounts) -> None:
    above = t.above
    for cell in range(2 * t.n_cells):
        above[cell] = 0.0
    for split in range(t.n_splits):
        counts, weight = t.counts[split], 1.0 / (t.validated[split] * t.n_splits)
        for cell in range(2 * t.n_cells):
            above[cell] += weight * counts[cell]
    for cell in range(t.n_cells - 2, -1, -1):
        above[cell] += above[cell + 1]
        above[t.n_cells + cell] += above[t.n_cells + cell + 1]


@inline
def _payoff(payoffs: Floats, events: float, hits: float, others: float, alarms: float) -> float:
    return payoffs[0] * hits + payoffs[1] * (events - hits) + payoffs[2] * alarms + payoffs[3] * (others - alarms)


@inline
def _mean_payoff(t: CallCounts, scenario: int, event_cell: int, other_cell: int) -> float:
    """When events are called from one cell upwards and non-events from another."""
    events, others = t.above[t.n_cells :], t.above
    return _payoff(t.payoffs[scenario], events[0], events[event_cell], others[0], others[other_cell])


@kernel
def best_cutoff(cutoffs: Floats, count: int, curve: Floats, payoffs: Floats) -> int:
    """The position of the highest payoff along a curve.

    Of equals it takes the nearest to the probability at which a call breaks even. The end of a tied run is a cliff
    that the fit to all rows may lie beyond: a model with no terms would then call every case wrongly.
    """
    gain, loss = payoffs[0] - payoffs[1], payoffs[3] - payoffs[2]
    even = loss / (gain + loss) if gain + loss > 0 else 0.5
    rounding = 1e-13 * (abs(payoffs[0]) + abs(payoffs[1]) + abs(payoffs[2]) + abs(payoffs[3]))
    best = 0
    for c in range(1, count):
        lead = curve[c] - curve[best]
        if lead > rounding or (lead >= -rounding and abs(cutoffs[c] - even) < abs(cutoffs[best] - even) - 1e-15):
            best = c
    return best


@routine
def _resolve(t: CallCounts, tolerance: float) -> None:
    """Refits the splits with a doubtful case at any cutoff that could be the best."""
    assured, m, stale = _mean_payoff(t, 0, 0, 0), 0, False
    for c in range(1, t.n_cutoffs):
        assured = max(assured, _mean_payoff(t, 0, 2 * c, 2 * c - 1))
    for c in range(1, t.n_cutoffs - 1):
        if _mean_payoff(t, 0, 2 * c - 1, 2 * c) >= assured - 1e-12 * abs(assured):
            t.contested[m] = 2 * c - 1
            m += 1
    for split in range(t.n_splits):
        counts, doubtful = t.counts[split], 0.0
        for i in range(m):
            doubtful += counts[t.contested[i]] + counts[t.n_cells + t.contested[i]]
        if doubtful and not t.stop[0]:
            _fit_split(t, split, tolerance)
            stale = True
    if stale:
        _pool(t)


@inline
def _standard_error(t: CallCounts, cutoff: int) -> float:
    """Inlined, since a separate copy sums in another order and would differ from the cached one in the last digit."""
    mean, squares = _mean_payoff(t, 0, 2 * cutoff, 2 * cutoff), 0.0
    for split in range(t.n_splits):
        counts, hits, alarms, others = t.counts[split], 0.0, 0.0, 0.0
        for cell in range(t.n_cells):
            others += counts[cell]
        for cell in range(2 * cutoff, t.n_cells):
            hits, alarms = hits + counts[t.n_cells + cell], alarms + counts[cell]
        cases = t.validated[split]
        squares += (_payoff(t.payoffs[0], cases - others, hits, others, alarms) / cases - mean) ** 2
    return math.sqrt(squares / (t.n_splits * (t.n_splits - 1))) if t.n_splits > 1 else np.nan


@kernel
def score(t: CallCounts, out: Floats) -> bool:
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
        for c in range(t.n_cutoffs):
            t.curve[c] = _mean_payoff(t, scenario, 2 * c, 2 * c)
        best = best_cutoff(t.cutoffs, t.n_cutoffs, t.curve, t.payoffs[scenario])
        out[PAYOFF + scenario] = t.curve[best]
        if scenario == 0:
            out[CUTOFF], out[ERROR] = t.cutoffs[best], _standard_error(t, best)
    return True
