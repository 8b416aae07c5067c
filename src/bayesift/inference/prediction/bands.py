"""The mean and the two quantiles of a prediction over its draws, for many rows and times.

A prediction that rises with one linear predictor has its quantiles found on that scale, without sorting. If a share p
of the draws lies above a point, then a share 1 - (1 - p)^g of the maxima of random groups of g does; so one pass takes
the maxima and the minima, and a few passes of counting select among those. Like a plain order statistic this never
falls as the draws rise, so bands are monotone in time, and a cell's answer depends on nothing outside it.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import special

from bayesift.arrays import Floats, Ints, Singles
from bayesift.families.links import bounded_exp
from bayesift.inference.coefficients.noise import DRAWS
from bayesift.inference.coefficients.sparse import LinearPredictor
from bayesift.inference.draws import Draws
from bayesift.inference.hazards.baseline import Baseline
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.simd import SINGLE_LANES, exp, load, maximum, minimum, splat, store, total, where_above

_ROWS_AT_ONCE = 8
"""So many rows' draws stay in the processor's cache while the times go by."""
_HALF = DRAWS // 2
"""A survival curve's mean uses only half of the draws, and is still more precise than its band."""
_MODERATE_LOG = 40.0
"""A hazard whose logarithm is further from 0 cannot be multiplied in single precision."""
_HUGE = 1e15
_ZERO, _INFINITY = np.float32(0), np.float32(np.inf)
_NO_SHIFT = np.zeros((1, DRAWS), np.float32)


def summary(draws: Floats, level: float | None) -> Floats:
    """The mean and the limits, along a new first axis, of any values that have their draws on the last."""
    found = np.full((3, *draws.shape[:-1]), np.nan)
    found[0] = draws.mean(axis=-1)
    if level is not None:
        found[1:] = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=-1)
    return found


def of_risks(by_time: Iterable[Singles], level: float | None) -> Floats:
    """The mean and the limits by subjects and times, from each time's draws by subject."""
    summaries = []
    for draws in by_time:
        found = np.full((3, len(draws)), np.nan)
        found[0] = draws.mean(axis=1, dtype=float)
        if level is not None:
            rank = min(int((1 - level) / 2 * DRAWS), _HALF - 1)
            found[1:] = np.sort(draws, axis=1)[:, [rank, -1 - rank]].T
        summaries.append(found)
    return np.minimum(np.stack(summaries, axis=2), 1.0)


def limits(predictor: LinearPredictor, level: float | None, shifts: Singles = _NO_SHIFT) -> Floats:
    """The lower and upper limits of a linear predictor plus each of some `shifts`, by rows and shifts."""
    out = np.full((2, len(predictor.level), len(shifts)), np.nan)
    if level is not None:
        _limits(predictor.spread, shifts, _tail(level), np.empty((2, DRAWS + 2 * SINGLE_LANES), np.float32), out)
    return out + predictor.level[:, None]


class ProportionalRisks:
    """What `of_risks` gives, several times faster, for one cause whose hazards keep their ratios from the beginning."""

    def __init__(self, draws: Draws, times: Floats, level: float | None) -> None:
        self._baseline, self._frailties = cast(Baseline, draws.baseline), draws.new_cluster()
        self._times, self._level = times, level
        self._log_hazards = functools.lru_cache(maxsize=2)(self._log_hazards_of)

    def __call__(self, predictor: LinearPredictor, stratum: Ints) -> Floats:
        """The rows must be in order of their strata."""
        edges = np.flatnonzero(np.diff(stratum)) + 1
        parts = map(LinearPredictor, np.split(predictor.level, edges), np.split(predictor.spread, edges))
        return np.concatenate(list(map(self._within, parts, stratum[[0, *edges]].tolist())), axis=1)

    def _within(self, predictor: LinearPredictor, stratum: int) -> Floats:
        log_hazards, eighths, column_of_time = self._log_hazards(stratum)
        out = np.zeros((3, len(predictor.level), len(log_hazards) + 2))
        survival, scratch = np.empty((len(predictor.level), len(log_hazards))), np.empty(_HALF, np.float32)
        _mean_survivals(predictor.level, predictor.spread, log_hazards, eighths, scratch, survival)
        out[0, :, :-2] = 1 - survival
        out[1:, :, :-2] = -np.expm1(-bounded_exp(limits(predictor, self._level, log_hazards)))
        out[:, :, -1] = np.nan
        return out[:, :, column_of_time]

    def _log_hazards_of(self, stratum: int) -> tuple[Singles, Singles, Ints]:
        """The log baseline hazard by distinct values and draws, an eighth of that hazard, and each time's value.

        Two more values follow those: one for the times before any hazard, and one for those after follow-up.
        """
        steps = self._baseline.steps
        position, is_late = steps.position(stratum, self._times), steps.is_late(stratum, self._times)
        has_hazard = (position >= 0) & ~is_late
        _, firsts, which = np.unique(position[has_hazard], return_index=True, return_inverse=True)
        hazards = self._baseline.cumulative(stratum, self._times[has_hazard][firsts])
        logs = np.log(np.maximum(hazards, 1e-300)).astype(np.float32) + self._frailties
        is_moderate = np.abs(logs[:, :_HALF]).max(axis=1, keepdims=True) < _MODERATE_LOG
        eighths = np.exp(logs[:, :_HALF], where=is_moderate, out=np.zeros((len(logs), _HALF), np.float32)) / 8
        column_of_time = len(logs) + is_late.astype(np.int64)
        column_of_time[has_hazard] = which
        return logs, eighths, column_of_time


class _Tail(NamedTuple):
    """How to find the quantile that cuts off one tail of the draws."""

    group: int
    """The draws are taken in groups of this many."""
    rank: int
    """Which of the groups' extremes is the quantile."""
    normal_score: float
    """About how many standard deviations from their mean that one lies."""


def _tail(level: float) -> _Tail:
    tail = (1 - level) / 2
    # Larger groups would often hide one draw of the tail behind another.
    group = next(size for size in (10, 5, 2, 1) if size * tail < 0.26 or size == 1)
    share = 1 - (1 - tail) ** group
    return _Tail(group, max(1, round(share * (DRAWS // group + 1))), -float(special.ndtri(max(share, 1e-3))))


@routine
def _count_above(values: Singles, n: int, limit: np.float32) -> float:
    a = b = splat(_ZERO)
    for i in range(0, n, 2 * SINGLE_LANES):
        a += where_above(load(values, i), limit, 1.0, 0.0)
        b += where_above(load(values, i + SINGLE_LANES), limit, 1.0, 0.0)
    return total(a + b)


@routine
def _extremes(values: Singles, n: int, low: np.float32, high: np.float32) -> tuple[Any, Any]:
    """The least value above `low`, and the greatest that is not above `high`."""
    least, greatest = splat(_INFINITY), splat(-_INFINITY)
    for i in range(0, n, SINGLE_LANES):
        value = load(values, i)
        least = minimum(least, where_above(value, low, value, _INFINITY))
        greatest = maximum(greatest, where_above(value, high, -_INFINITY, value))
    store(values, n, least)
    store(values, n + SINGLE_LANES, greatest)
    first, last = _INFINITY, -_INFINITY
    for i in range(SINGLE_LANES):
        first, last = min(first, values[np.uint64(n + i)]), max(last, values[np.uint64(n + SINGLE_LANES + i)])
    return first, last


@routine
def _select(values: Singles, n: int, rank: int, reach: float) -> float:
    """The rank-th greatest value, which lies about `reach` standard deviations above the mean.

    Interpolation usually ends the search, and bisection always does.
    """
    sums = squares = splat(_ZERO)
    for i in range(0, n, SINGLE_LANES):
        away = load(values, i) - values[0]
        sums, squares = sums + away, squares + away * away
    drift = total(sums) / n
    spread = np.sqrt(min(max(total(squares) / n - drift * drift, 0.0), _HUGE**2))
    low, high, above_low, above_high = -_INFINITY, _INFINITY, 2.0 * n, 0.0
    limit = np.float32(values[0] + drift + reach * spread)
    for attempt in range(n):
        count = _count_above(values, n, limit)
        if count >= rank:
            low, above_low = limit, count
        else:
            high, above_high = limit, count
        if above_low == rank or above_high == rank - 1 or attempt > 6:
            first, last = _extremes(values, n, low, high)
            if above_low == rank or first == last:
                return first
            if above_high == rank - 1:
                return last
            middle = np.float32(0.5 * first + 0.5 * last)
            limit = middle if middle < last else first
        elif high - low < _INFINITY:
            limit = np.float32(low + (high - low) * (above_low - rank + 0.5) / (above_low - above_high))
        else:
            limit = np.float32(limit + 2 * spread * (count - rank + 0.5) / (count + rank))
    return np.nan


@routine
def _quantiles(scores: Singles, shift: Singles, tail: _Tail, kept: Singles) -> tuple[float, float]:
    group, rank, reach = tail
    n = DRAWS // group
    for i in range(0, n, SINGLE_LANES):
        least = greatest = load(scores, i * group) + load(shift, i * group)
        for d in range(i * group + SINGLE_LANES, (i + SINGLE_LANES) * group, SINGLE_LANES):
            value = load(scores, d) + load(shift, d)
            least, greatest = minimum(least, value), maximum(greatest, value)
        store(kept[0], i, 0.0 - least)
        store(kept[1], i, greatest)
    return -_select(kept[0], n, rank, reach), _select(kept[1], n, rank, reach)


@kernel
def _limits(spread: Singles, shifts: Singles, tail: _Tail, scratch: Singles, out: Floats) -> None:
    for start in range(0, len(spread), _ROWS_AT_ONCE):
        for shift in range(len(shifts)):
            for row in range(start, min(start + _ROWS_AT_ONCE, len(spread))):
                out[0, row, shift], out[1, row, shift] = _quantiles(spread[row], shifts[shift], tail, scratch)


@kernel
def _mean_survivals(
    level: Floats, spread: Singles, log_hazards: Singles, eighths: Singles, ratios: Singles, out: Floats
) -> None:
    """`eighths` has an eighth of each baseline hazard, or zeros where that is too far from 1 to be multiplied.

    With u its product with the hazard ratio, survival is exp(u) to the power of -8, and five terms of the series for
    exp(u) get that to 3e-5.
    """
    for row in range(len(level)):
        own = np.float32(level[row])
        for draw in range(0, _HALF, SINGLE_LANES):
            store(ratios, draw, exp(load(spread[row], draw) + own))
        for time in range(len(log_hazards)):
            sums, eighth = splat(_ZERO), eighths[time]
            if eighth[0] > 0:
                for draw in range(0, _HALF, SINGLE_LANES):
                    u = load(ratios, draw) * load(eighth, draw)
                    root = 1.0 + u * (1.0 + u * (1 / 2 + u * (1 / 6 + u * (1 / 24))))
                    square = root * root
                    square *= square
                    sums += 1.0 / (square * square)
            else:
                for draw in range(0, _HALF, SINGLE_LANES):
                    sums += exp(0.0 - exp(load(spread[row], draw) + load(log_hazards[time], draw) + own))
            out[row, time] = total(sums) / _HALF
