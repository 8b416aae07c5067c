"""The expected increments of the baseline hazard under each draw of the coefficients. One lane is one draw."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.inference.hazard import LEAST_SCORE, Deaths
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.simd import LANES, aligned_zeros, exp, load, maximum, minimum, splat, store
from bayesift.runtime.workers import stop_flag

BLOCK = 4 * LANES
"""Draws are taken this many at a time."""


@dataclass(frozen=True)
class RiskWalk:
    """What a pass over the risk sets reads, with the rows in the order in which they join."""

    x: NDArray[np.float32]
    """Rows by columns, standardised."""
    weights: Floats
    leaving: Ints
    """The rows in the order in which they leave."""
    groups: Ints
    """For each group: its stratum's first row, its first death, its end, the rows gone, and its knot."""
    piece_starts: Ints
    count: Floats
    share: Floats
    greatest_score: float

    @classmethod
    def of(cls, deaths: Deaths, x: NDArray[np.float32], knot: Ints) -> RiskWalk:
        sets = deaths.sets
        place = np.empty_like(sets.order)
        place[sets.order] = np.arange(len(place))
        leaving = place if sets.by_entry is None else place[sets.by_entry]
        groups = np.column_stack([sets.starts[sets.stratum], sets.first_death, sets.end, sets.entered, knot])
        weights = deaths.outcome.weights[sets.order]
        return cls(x, weights, leaving, groups, deaths.starts, deaths.count, deaths.share, deaths.greatest_score)

    def log_increments(self, groups: tuple[int, int], draws: tuple[Ints, Floats]) -> Floats:
        """Knots by draws, for a run of groups that covers whole strata. Draws are padded columns and values."""
        first, last = groups
        knots = self.groups[first:last, 4]
        out = np.zeros((np.ptp(knots) + 1, len(draws[0])))
        width = self.x.shape[1]
        scratch = aligned_zeros(width + 1, BLOCK), np.empty(width, np.int64), aligned_zeros(2, BLOCK)
        pieces = self.piece_starts[first:], self.count, self.share
        rows = self.x, self.weights, self.leaving, self.greatest_score
        _walk(rows, self.groups[first:last], pieces, draws, scratch, knots.min(), stop_flag(), out)
        return np.log(np.maximum(out, 1e-300, out=out), out=out)


@routine
def _add_risk(
    x: Any, row: int, weight: float, used: Ints, k: int, beta: Floats, cap: float, sums: Floats, at: Any
) -> None:
    a = b = c = d = splat(0.0)
    for j in range(k):
        value, i = splat(np.float64(x[row, used[j]])), used[j] * BLOCK
        a, b = a + value * load(beta, i), b + value * load(beta, i + LANES)
        c, d = c + value * load(beta, i + 2 * LANES), d + value * load(beta, i + 3 * LANES)
    for score in (a, b, c, d):
        store(sums, at, load(sums, at) + weight * exp(minimum(maximum(score, LEAST_SCORE), cap)))
        at += LANES


@kernel
def _walk(
    rows: tuple[Any, Floats, Ints, float],
    groups: Ints,
    pieces: tuple[Ints, Floats, Floats],
    draws: tuple[Ints, Floats],
    scratch: tuple[Floats, Ints, Floats],
    first_knot: int,
    stop: Ints,
    out: Floats,
) -> None:
    (x, weights, leaving, cap), (piece_starts, count, share) = rows, pieces
    (columns, values), (beta, used, sums) = draws, scratch
    for block in range(0, out.shape[1], BLOCK):
        if stop[0]:
            return
        for i in range(0, beta.size, LANES):
            store(beta, i, 0.0)
        for lane in range(BLOCK):
            for j in range(columns.shape[1]):
                beta[columns[block + lane, j], lane] += values[block + lane, j]
        k = 0
        for column in range(len(used)):
            size = 0.0
            for lane in range(BLOCK):
                size += abs(beta[column, lane])
            used[k] = column
            k += size > 0
        joined = left = stratum = -1
        for g in range(len(groups)):
            first_death, end, gone = groups[g, 1], groups[g, 2], groups[g, 3]
            # Where only the deaths are at risk, start afresh and carry no rounding error over.
            if groups[g, 0] != stratum or gone == first_death:
                stratum = groups[g, 0]
                joined = left = gone if gone == first_death else stratum
                for i in range(0, BLOCK, LANES):
                    store(sums, i, 0.0)
            for i in range(BLOCK, 2 * BLOCK, LANES):
                store(sums, i, 0.0)
            for row in range(joined, end):
                _add_risk(x, row, weights[row], used, k, beta, cap, sums, BLOCK * (row >= first_death))
            for place in range(left, gone):
                _add_risk(x, leaving[place], -weights[leaving[place]], used, k, beta, cap, sums, np.int64(0))
            joined, left = end, gone
            for i in range(0, BLOCK, LANES):
                survivors, dead = maximum(load(sums, i), 0.0), load(sums, BLOCK + i)
                at = (groups[g, 4] - first_knot) * out.shape[1] + block + i
                increment = load(out, at)
                for piece in range(piece_starts[g], piece_starts[g + 1]):
                    increment += count[piece] / (survivors + share[piece] * dead)
                store(out, at, increment)
                store(sums, i, survivors + dead)
