"""The mean and the two quantiles of a prediction over the draws, for many rows and times.

Quantiles are exact order statistics on the link scale, found without sorting: one pass keeps the draws that lie far
from their mean, and a few passes of counting narrow those down. A cell's answer depends on nothing outside it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray
from scipy import special

from bayesift.data.study import Floats, Ints
from bayesift.results.mixture import Draws
from bayesift.results.noise import DRAWS
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.simd import (
    absolute,
    aligned_zeros,
    exp,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
    where_above,
)

Singles = NDArray[np.float32]

IDENTITY, LOGIT, LOG, SURVIVAL = range(4)
"""The scale on which the draws are averaged."""

_LANES = 8
_STRIDE = 4 * _LANES
_ROWS_AT_ONCE = 8
_HUGE = 1e15
_ZERO, _INFINITY = np.float32(0), np.float32(np.inf)


@dataclass(frozen=True)
class Scores:
    """Draws arranged for computing linear predictors: in full for the common columns, as lists for the rare."""

    mean: Floats
    """What is taken out of each column's draws, so that single precision serves for the rest."""
    common: Ints
    dense: Singles
    """Runs of draws, by common columns, by draws in the run."""
    rare: Ints
    """For each entry, its column and its draw."""
    sparse: Singles

    @classmethod
    def of(cls, draws: Draws) -> Scores:
        width = len(draws.columns)
        is_common = np.bincount(draws.place.ravel(), minlength=width + 1) > DRAWS // 16
        is_common[width] = False
        common = np.flatnonzero(is_common)
        mean = draws.mean() * is_common[:width]
        dense = aligned_zeros(DRAWS // _STRIDE, len(common), _STRIDE, dtype=np.float32)
        dense[:] = (draws.dense(common) - mean[common]).reshape(len(dense), _STRIDE, -1).transpose(0, 2, 1)
        draw, slot = np.nonzero(~is_common[draws.place] & (draws.place < width))
        rare = np.column_stack([draws.place[draw, slot], draw])
        return cls(mean, common, dense, rare, draws.values[draw, slot].astype(np.float32))

    def bands(self, x: Floats, offset: Floats, shifts: Singles, link: int, level: float) -> Floats:
        """Mean, lower and upper, by rows and by shifts (shifts by draws) of the rows' linear predictors."""
        tail = (1 - level) / 2
        rank, reach = max(1, round(tail * (DRAWS + 1))), -special.ndtri(tail)
        out, base = np.empty((3, len(x), len(shifts))), offset.copy()
        scratch = [aligned_zeros(*shape, dtype=np.float32) for shape in ((_ROWS_AT_ONCE, DRAWS), (2 * DRAWS,))]
        draws = self.mean, self.common, self.dense, self.rare, self.sparse
        _bands(np.clip(x, -_HUGE, _HUGE, order="C"), *draws, shifts, link, rank, reach, *scratch, base, out)
        out[0 if link in (IDENTITY, LOG) else 1 :] += base[:, None]
        if link == LOGIT:
            out[1:] = special.expit(out[1:])
        elif link == LOG:
            out = np.exp(np.minimum(out, 700))
        elif link == SURVIVAL:
            out[1:] = np.exp(-np.exp(np.minimum(out[:0:-1], 700)))
        return out


@intrinsic
def _append_above(typing: Any, out: Any, at: Any, values: Any, keys: Any, limit: Any) -> Any:
    """Writes the lanes of `values` whose key is above the limit to out[at:], and returns the new end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        memory, start, vector, key, bound = arguments
        index = ir.IntType(32)
        orders = [sorted(range(_LANES), key=lambda lane: not mask >> lane & 1) for mask in range(1 << _LANES)]
        kind = ir.ArrayType(ir.VectorType(index, _LANES), len(orders))
        table = cgutils.global_constant(builder, builder.module.get_unique_name("lanes"), kind(orders))
        mask = builder.zext(builder.bitcast(builder.fcmp_ordered(">", key, bound), ir.IntType(_LANES)), start.type)
        order = builder.load(builder.gep(table, [index(0), mask]))
        packed = vector
        for lane in map(index, range(_LANES)):
            source = builder.extract_element(order, lane)
            packed = builder.insert_element(packed, builder.extract_element(vector, source), lane)
        data = context.make_array(signature.args[0])(context, builder, memory).data
        builder.store(packed, builder.bitcast(builder.gep(data, [start]), vector.type.as_pointer()), align=4)
        return builder.add(start, builder.ctpop(mask))

    return types.int64(out, types.int64, values, keys, limit), generate


@routine
def _count_up_to(values: Singles, n: int, sign: np.float32, limit: np.float32) -> float:
    a = b = c = d = splat(_ZERO)
    for i in range(0, n, _STRIDE):
        a += where_above(load(values, i) * sign, limit, 1.0, 0.0)
        b += where_above(load(values, i + _LANES) * sign, limit, 1.0, 0.0)
        c += where_above(load(values, i + 2 * _LANES) * sign, limit, 1.0, 0.0)
        d += where_above(load(values, i + 3 * _LANES) * sign, limit, 1.0, 0.0)
    return n - total((a + b) + (c + d))


@routine
def _extremes(values: Singles, n: int, sign: np.float32, low: np.float32, high: np.float32) -> tuple[Any, Any]:
    """The least value above `low`, and the greatest that is not above `high`."""
    least, greatest = splat(_INFINITY), splat(-_INFINITY)
    for i in range(0, n, _LANES):
        value = load(values, i) * sign
        least = minimum(least, where_above(value, low, value, _INFINITY))
        greatest = maximum(greatest, where_above(value, high, -_INFINITY, value))
    store(values, n, least)
    store(values, n + _LANES, greatest)
    first, last = _INFINITY, -_INFINITY
    for i in range(n, n + _LANES):
        first, last = min(first, values[i]), max(last, values[i + _LANES])
    return first, last


@routine
def _select(values: Singles, n: int, sign: np.float32, rank: int, guess: float, spread: float) -> float:
    """The rank-th smallest of sign * values. Interpolation usually ends it; bisection always does."""
    low, high, below, within = -_INFINITY, _INFINITY, 0.0, 2.0 * n
    limit = np.float32(guess)
    for attempt in range(n):
        count = _count_up_to(values, n, sign, limit)
        if count >= rank:
            high, within = limit, count
        else:
            low, below = limit, count
        if within == rank or below == rank - 1 or attempt > 6:
            first, last = _extremes(values, n, sign, low, high)
            if within == rank or first == last:
                return last
            if below == rank - 1:
                return first
            middle = np.float32(0.5 * first + 0.5 * last)
            limit = middle if middle < last else first
        elif high - low < _INFINITY:
            limit = np.float32(low + (high - low) * (rank - 0.5 - below) / (within - below))
        else:
            limit = np.float32(limit + spread * (rank - 0.5 - count) / (rank + count))
    return np.nan


@routine
def _moments(scores: Singles, i: int, shifts: Singles, j: int, link: int, base: float) -> tuple[Any, Any, Any]:
    """The mean on the link's scale, and the mean and standard deviation on the linear one."""
    # A survival curve's mean is steadier over half of the draws than its band is over all of them.
    n = DRAWS // 2 if link == SURVIVAL else DRAWS
    origin = scores[i // DRAWS, 0] + shifts[j // DRAWS, 0]
    mean = first = second = splat(_ZERO)
    level = np.float32(base)
    for d in range(0, n, _LANES):
        value = load(scores, i + d) + load(shifts, j + d)
        away = value - origin
        first, second = first + away, second + away * away
        if link == SURVIVAL:
            mean += exp(0.0 - exp(value + level))
        elif link == LOGIT:
            mean += 1.0 / (1.0 + exp(-level - value))
        elif link == LOG:
            mean += exp(minimum(value, 70.0))
    drift, average = total(first) / n, total(mean) / n
    spread = np.sqrt(min(max(total(second) / n - drift * drift, 0.0), _HUGE**2))
    if link == IDENTITY:
        average = origin + drift
    elif link == LOG:
        average = np.log(average)
    return average, origin + drift, spread


@routine
def _linear_predictor(
    x: Floats, row: int, common: Ints, dense: Singles, rare: Ints, sparse: Singles, scores: Singles, slot: int
) -> None:
    for run in range(DRAWS // _STRIDE):
        a = b = c = d = splat(_ZERO)
        for j in range(len(common)):
            value, i = splat(np.float32(x[row, common[j]])), (run * len(common) + j) * _STRIDE
            a, b = a + value * load(dense, i), b + value * load(dense, i + _LANES)
            c, d = c + value * load(dense, i + 2 * _LANES), d + value * load(dense, i + 3 * _LANES)
        at = slot * DRAWS + run * _STRIDE
        for part in (a, b, c, d):
            store(scores, at, part)
            at += _LANES
    for entry in range(len(sparse)):
        scores[slot, np.uint64(rare[entry, 1])] += np.float32(x[row, np.uint64(rare[entry, 0])]) * sparse[entry]


@kernel
def _bands(
    x: Floats,
    mean: Floats,
    common: Ints,
    dense: Singles,
    rare: Ints,
    sparse: Singles,
    shifts: Singles,
    link: int,
    rank: int,
    reach: float,
    scores: Singles,
    kept: Singles,
    base: Floats,
    out: Floats,
) -> None:
    for start in range(0, len(x), _ROWS_AT_ONCE):
        end = min(start + _ROWS_AT_ONCE, len(x))
        for row in range(start, end):
            _linear_predictor(x, row, common, dense, rare, sparse, scores, row - start)
            for column in common:
                base[row] += x[row, column] * mean[column]
        for time in range(len(shifts)):
            for row in range(start, end):
                i, j = (row - start) * DRAWS, time * DRAWS
                out[0, row, time], centre, spread = _moments(scores, i, shifts, j, link, base[row])
                middle = np.float32(centre)
                # A skewed cell may leave too few in one tail: then keep more, and at last all.
                for margin in ((reach - 0.35) * spread, (reach - 1.1) * spread, -1.0):
                    n, limit = 0, splat(np.float32(margin))
                    for d in range(0, DRAWS, _LANES):
                        value = load(scores, i + d) + load(shifts, j + d)
                        n = _append_above(kept, n, value, absolute(value - middle), limit)
                    if n < 2 * rank:
                        continue
                    for d in range(n, n + _STRIDE, _LANES):
                        store(kept, d, middle)
                    everything, n = n == DRAWS, -(-n // _STRIDE) * _STRIDE
                    lower = _select(kept, n, np.float32(1), rank, centre - reach * spread, spread)
                    upper = -_select(kept, n, np.float32(-1), rank, -centre - reach * spread, spread)
                    out[1, row, time], out[2, row, time] = lower, upper
                    if everything or lower < middle < upper:
                        break
