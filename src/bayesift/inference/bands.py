"""The mean and the two quantiles of a prediction over the draws, for many rows and times.

Quantiles are found on the link scale without sorting. If a share p of the draws lies above a point, then a share
1 - (1 - p)^g of the maxima of random groups of g does; so one pass takes the maxima and the minima, and a few passes of
counting select among those. Like a plain order statistic this never falls as the draws rise, so bands are monotone
in time, and a cell's answer depends on nothing outside it.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesift.arrays import Floats, Ints
from bayesift.inference.mixture import Draws
from bayesift.inference.noise import DRAWS
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.simd import aligned_zeros, exp, load, maximum, minimum, splat, store, total, where_above

Singles = NDArray[np.float32]

IDENTITY, LOGIT, LOG, SURVIVAL = range(4)
"""The scale on which the draws are averaged."""

_LANES = 8
_STRIDE = 4 * _LANES
_ROWS_AT_ONCE = 8
_HALF = DRAWS // 2
"""A survival curve's mean uses only half of the draws, and is still more precise than its band."""
_HUGE = 1e15
_ZERO, _INFINITY = np.float32(0), np.float32(np.inf)


class Scores(NamedTuple):
    """Draws arranged for computing linear predictors: in full for the common columns, as lists for the rare."""

    mean: Floats
    """What is taken out of each column's draws, so that single precision serves for the rest."""
    common: Ints
    dense: Singles
    """Runs of draws, by common columns, by draws in the run."""
    rare_column: Ints
    rare_draw: Ints
    rare_value: Singles

    @classmethod
    def of(cls, draws: Draws) -> Scores:
        width = len(draws.columns)
        is_common = np.bincount(draws.place.ravel(), minlength=width + 1) > DRAWS // 16
        is_common[width] = False
        common = np.flatnonzero(is_common)
        mean = draws.mean() * is_common[:width]
        dense = _singles(DRAWS // _STRIDE, len(common), _STRIDE)
        dense[:] = (draws.dense(common) - mean[common]).reshape(len(dense), _STRIDE, len(common)).transpose(0, 2, 1)
        draw, slot = np.nonzero(~is_common[draws.place] & (draws.place < width))
        return cls(
            mean, common, dense, draws.place[draw, slot], draw.copy(), draws.values[draw, slot].astype(np.float32)
        )

    def bands(self, x: Floats, offset: Floats, shifts: Singles, link: int, level: float | None) -> Floats:
        """Mean, lower and upper, by rows and by shifts (shifts by draws) of the rows' linear predictors.

        Without a level only the means are worked out, which is quicker.
        """
        out, base = np.full((3, len(x), len(shifts)), np.nan), offset.copy()
        # Zeros mark a hazard too far from 1 to be multiplied in single precision.
        moderate = np.abs(shifts[:, :_HALF]).max(axis=1, keepdims=True) < 40
        hazards = np.exp(shifts[:, :_HALF], where=moderate, out=_singles(len(shifts), _HALF))
        hazards /= 8
        scratch = _Scratch(
            _singles(_ROWS_AT_ONCE, DRAWS), _singles(_ROWS_AT_ONCE, _HALF), _singles(2, DRAWS + 2 * _LANES)
        )
        _bands(np.clip(x, -_HUGE, _HUGE, order="C"), self, shifts, hazards, link, _tail(level), scratch, base, out)
        # The kernel has used the rows' levels already where it averages a probability.
        out[0 if link in (IDENTITY, LOG) else 1 :] += base[:, None]
        if link == LOGIT:
            out[1:] = special.expit(out[1:])
        elif link == LOG:
            out = np.exp(np.minimum(out, 700))
        elif link == SURVIVAL:
            out[1:] = np.exp(-np.exp(np.minimum(out[:0:-1], 700)))
        return out


class _Tail(NamedTuple):
    """How to find the quantile that cuts off one tail of the draws."""

    group: int
    """The draws are taken in groups of this many. 0 if no quantile is wanted."""
    rank: int
    """Which of the groups' extremes is the quantile."""
    normal_score: float
    """About how many standard deviations from their mean that one lies."""


class _Scratch(NamedTuple):
    scores: Singles
    """A few rows' linear predictors, by draw."""
    risks: Singles
    """Their exponentials, for survival."""
    extremes: Singles
    """The groups' negated minima, and their maxima."""


def _tail(level: float | None) -> _Tail:
    if level is None:
        return _Tail(0, 0, 0.0)
    tail = (1 - level) / 2
    # Larger groups would often hide one draw of the tail behind another.
    group = next(size for size in (10, 5, 2, 1) if size * tail < 0.26 or size == 1)
    share = 1 - (1 - tail) ** group
    return _Tail(group, max(1, round(share * (DRAWS // group + 1))), -float(special.ndtri(max(share, 1e-3))))


def _singles(*shape: int) -> Singles:
    return aligned_zeros(*shape, dtype=np.float32)


@routine
def _count_above(values: Singles, n: int, limit: np.float32) -> float:
    a = b = splat(_ZERO)
    for i in range(0, n, 2 * _LANES):
        a += where_above(load(values, i), limit, 1.0, 0.0)
        b += where_above(load(values, i + _LANES), limit, 1.0, 0.0)
    return total(a + b)


@routine
def _extremes(values: Singles, n: int, low: np.float32, high: np.float32) -> tuple[Any, Any]:
    """The least value above `low`, and the greatest that is not above `high`."""
    least, greatest = splat(_INFINITY), splat(-_INFINITY)
    for i in range(0, n, _LANES):
        value = load(values, i)
        least = minimum(least, where_above(value, low, value, _INFINITY))
        greatest = maximum(greatest, where_above(value, high, -_INFINITY, value))
    store(values, n, least)
    store(values, n + _LANES, greatest)
    first, last = _INFINITY, -_INFINITY
    for i in range(_LANES):
        first, last = min(first, values[np.uint64(n + i)]), max(last, values[np.uint64(n + _LANES + i)])
    return first, last


@routine
def _select(values: Singles, n: int, rank: int, reach: float) -> float:
    """The rank-th greatest value, which lies about `reach` standard deviations above the mean.

    Interpolation usually ends the search, and bisection always does.
    """
    sums = squares = splat(_ZERO)
    for i in range(0, n, _LANES):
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
    for i in range(0, n, _LANES):
        least = greatest = load(scores, i * group) + load(shift, i * group)
        for d in range(i * group + _LANES, (i + _LANES) * group, _LANES):
            value = load(scores, d) + load(shift, d)
            least, greatest = minimum(least, value), maximum(greatest, value)
        store(kept[0], i, 0.0 - least)
        store(kept[1], i, greatest)
    return -_select(kept[0], n, rank, reach), _select(kept[1], n, rank, reach)


@routine
def _mean(scores: Singles, shift: Singles, link: int, level: np.float32) -> float:
    """On the link's scale. For the identity and the logarithm, `level` is still to be added."""
    n = _HALF if link == SURVIVAL else DRAWS
    sums, top = splat(_ZERO), _ZERO
    if link == LOG:
        # A one-sided posterior puts the draws that matter far above their mean.
        greatest = splat(-_INFINITY)
        for d in range(0, n, _LANES):
            greatest = maximum(greatest, load(scores, d) + load(shift, d))
        top = np.float32(total(greatest) / _LANES)
    for d in range(0, n, _LANES):
        value = load(scores, d) + load(shift, d)
        if link == SURVIVAL:
            value = exp(0.0 - exp(value + level))
        elif link == LOGIT:
            value = 1.0 / (1.0 + exp(-level - value))
        elif link == LOG:
            value = exp(minimum(value - top, 70.0))
        sums += value
    return top + np.log(total(sums) / n) if link == LOG else total(sums) / n


@routine
def _mean_survival(risks: Singles, hazard: Singles) -> float:
    """A quicker `_mean`, from the relative risks and an eighth of the baseline hazard.

    With u their product, survival is exp(u) to the power of -8, and five terms of the series for exp(u) get it to 3e-5.
    """
    sums = splat(_ZERO)
    for d in range(0, _HALF, _LANES):
        u = load(risks, d) * load(hazard, d)
        root = 1.0 + u * (1.0 + u * (1 / 2 + u * (1 / 6 + u * (1 / 24))))
        square = root * root
        square *= square
        sums += 1.0 / (square * square)
    return total(sums) / _HALF


@routine
def _linear_predictor(x: Floats, draws: Scores, count: int, scores: Singles) -> None:
    common, dense = draws.common, draws.dense
    for run in range((count + _STRIDE - 1) // _STRIDE):
        a = b = c = d = splat(_ZERO)
        for j in range(len(common)):
            value, i = splat(np.float32(x[np.uint64(common[j])])), (run * len(common) + j) * _STRIDE
            a, b = a + value * load(dense, i), b + value * load(dense, i + _LANES)
            c, d = c + value * load(dense, i + 2 * _LANES), d + value * load(dense, i + 3 * _LANES)
        at = run * _STRIDE
        for part in (a, b, c, d):
            store(scores, at, part)
            at += _LANES
    for entry in range(len(draws.rare_value)):
        own = np.float32(x[np.uint64(draws.rare_column[entry])])
        scores[np.uint64(draws.rare_draw[entry])] += own * draws.rare_value[entry]


@kernel
def _bands(
    x: Floats,
    draws: Scores,
    shifts: Singles,
    hazards: Singles,
    link: int,
    tail: _Tail,
    scratch: _Scratch,
    base: Floats,
    out: Floats,
) -> None:
    scores, risks, kept = scratch
    count = _HALF if link == SURVIVAL and not tail.group else DRAWS
    for start in range(0, len(x), _ROWS_AT_ONCE):
        end = min(start + _ROWS_AT_ONCE, len(x))
        for row in range(start, end):
            _linear_predictor(x[row], draws, count, scores[row - start])
            for column in draws.common:
                base[row] += x[row, column] * draws.mean[column]
            for d in range(0, _HALF if link == SURVIVAL else 0, _LANES):
                store(risks[row - start], d, exp(load(scores[row - start], d) + base[row]))
        for time in range(len(shifts)):
            for row in range(start, end):
                own = scores[row - start]
                if link == SURVIVAL and hazards[time, 0] > 0:
                    out[0, row, time] = _mean_survival(risks[row - start], hazards[time])
                else:
                    out[0, row, time] = _mean(own, shifts[time], link, np.float32(base[row]))
                if tail.group:
                    out[1, row, time], out[2, row, time] = _quantiles(own, shifts[time], tail, kept)
