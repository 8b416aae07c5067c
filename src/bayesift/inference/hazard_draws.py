"""The expected increments of the baseline hazard under each draw of the coefficients.

`Deaths` sums over the same risk sets for one set of coefficients, and the likelihood's kernels put a row in each lane
of a vector. Here each lane is a draw, so that thousands of them share a pass over the rows and no risk is stored.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.inference.hazard import LEAST_SCORE, Deaths
from bayesift.runtime.jit import inline, kernel, routine
from bayesift.runtime.simd import LANES, aligned_zeros, exp, load, maximum, minimum, splat, store
from bayesift.runtime.workers import stop_flag

BLOCK = 4 * LANES
"""Draws are taken this many at a time."""


class _Rows(NamedTuple):
    """In the order in which they join the risk sets, from the latest time back."""

    x: NDArray[np.float32]
    weights: Floats
    leaving: Ints
    """The rows in the order in which they leave."""
    greatest_score: float


class DeathGroups(NamedTuple):
    """For each group of deaths, places among the rows as in `RiskSets`, its knot and its pieces as in `Deaths`."""

    stratum_start: Ints
    first_death: Ints
    end: Ints
    n_left: Ints
    """The rows before this place in `leaving` have left."""
    knot: Ints
    piece_starts: Ints
    piece_count: Floats
    piece_share: Floats


class _Block(NamedTuple):
    """Scratch for BLOCK draws."""

    beta: Floats
    """Columns by draws, with one more column for the unused slots."""
    used: Ints
    """The columns that any of these draws holds."""
    sums: Floats
    """By draw, the risk of the survivors, and then that of the deaths."""


@dataclass(frozen=True)
class RiskWalk:
    """What a pass over the risk sets reads."""

    rows: _Rows
    groups: DeathGroups

    @classmethod
    def of(cls, deaths: Deaths, x: NDArray[np.float32], knot: Ints) -> RiskWalk:
        """`x` has the standardised rows in the risk sets' order."""
        sets = deaths.sets
        place = np.empty_like(sets.order)
        place[sets.order] = np.arange(len(place))
        leaving = place if sets.by_entry is None else place[sets.by_entry]
        places = sets.starts[sets.stratum], sets.first_death, sets.end, sets.entered
        return cls(
            _Rows(x, deaths.risk_weights[sets.order], leaving, deaths.greatest_score),
            DeathGroups(*places, knot, deaths.starts, deaths.count, deaths.share),
        )

    def log_increments(self, run: tuple[int, int], draws: tuple[Ints, Floats]) -> Floats:
        """Knots by draws, for a run of groups that covers whole strata. Draws are padded columns and values."""
        (first, last), (columns, values) = run, draws
        knots, width = self.groups.knot[first:last], self.rows.x.shape[1]
        out = np.zeros((np.ptp(knots) + 1, len(columns)))
        block = _Block(aligned_zeros(width + 1, BLOCK), np.empty(width, np.int64), aligned_zeros(2, BLOCK))
        _walk(self.rows, self.groups, first, last, columns, values, block, knots.min(), stop_flag(), out)
        return np.log(np.maximum(out, 1e-300, out=out), out=out)


@routine
def _lay_out(columns: Ints, values: Floats, first_draw: int, block: _Block) -> int:
    """Fills `block.beta` and `block.used`, and returns how many columns are used."""
    beta, k = block.beta, 0
    for i in range(0, beta.size, LANES):
        store(beta, i, 0.0)
    for lane in range(BLOCK):
        for j in range(columns.shape[1]):
            beta[columns[first_draw + lane, j], lane] += values[first_draw + lane, j]
    for column in range(len(block.used)):
        size = 0.0
        for lane in range(BLOCK):
            size += abs(beta[column, lane])
        if size > 0:
            block.used[k] = column
            k += 1
    return k


@inline
def _add_risk(rows: _Rows, row: int, weight: float, block: _Block, k: int, at: Any) -> None:
    x, beta, used, sums = rows.x, block.beta, block.used, block.sums
    a = b = c = d = splat(0.0)
    for j in range(k):
        value, i = splat(np.float64(x[row, used[j]])), used[j] * BLOCK
        a, b = a + value * load(beta, i), b + value * load(beta, i + LANES)
        c, d = c + value * load(beta, i + 2 * LANES), d + value * load(beta, i + 3 * LANES)
    for score in (a, b, c, d):
        store(sums, at, load(sums, at) + weight * exp(minimum(maximum(score, LEAST_SCORE), rows.greatest_score)))
        at += LANES


@kernel
def _walk(
    rows: _Rows,
    groups: DeathGroups,
    first_group: int,
    last_group: int,
    columns: Ints,
    values: Floats,
    block: _Block,
    first_knot: int,
    stop: Ints,
    out: Floats,
) -> None:
    sums = block.sums
    for first_draw in range(0, out.shape[1], BLOCK):
        if stop[0]:
            return
        k = _lay_out(columns, values, first_draw, block)
        joined = left = stratum = -1
        for g in range(first_group, last_group):
            first_death, end, gone = groups.first_death[g], groups.end[g], groups.n_left[g]
            # Where only the deaths are at risk, start afresh and carry no rounding error over.
            if groups.stratum_start[g] != stratum or gone == first_death:
                stratum = groups.stratum_start[g]
                joined = left = gone if gone == first_death else stratum
                for i in range(0, BLOCK, LANES):
                    store(sums, i, 0.0)
            for i in range(BLOCK, 2 * BLOCK, LANES):
                store(sums, i, 0.0)
            for row in range(joined, end):
                _add_risk(rows, row, rows.weights[row], block, k, np.int64(BLOCK if row >= first_death else 0))
            for place in range(left, gone):
                _add_risk(rows, rows.leaving[place], -rows.weights[rows.leaving[place]], block, k, np.int64(0))
            joined, left = end, gone
            for i in range(0, BLOCK, LANES):
                survivors, dead = maximum(load(sums, i), 0.0), load(sums, BLOCK + i)
                at = (groups.knot[g] - first_knot) * out.shape[1] + first_draw + i
                increment = load(out, at)
                for piece in range(groups.piece_starts[g], groups.piece_starts[g + 1]):
                    increment += groups.piece_count[piece] / (survivors + groups.piece_share[piece] * dead)
                store(out, at, increment)
                store(sums, i, survivors + dead)
