"""The expected increments of the baseline hazard under each draw of the coefficients.

`Deaths` sums over the same risk sets for one set of coefficients, and the likelihood's kernels put a row in each lane
of a vector. Here each lane is a draw, so that thousands of them share a pass over the rows and no risk is stored.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints, Singles
from bayesift.inference.coefficients.noise import DRAWS, draws_by_table
from bayesift.inference.coefficients.sparse import CoefficientDraws
from bayesift.inference.hazards.deaths import LEAST_SCORE, Deaths
from bayesift.runtime.jit import inline, kernel, routine
from bayesift.runtime.simd import LANES, aligned_zeros, exp, load, maximum, minimum, splat, store
from bayesift.runtime.workers import Workers, stop_flag

BLOCK = 4 * LANES
"""Draws are taken this many at a time."""

_KNOTS_AT_ONCE = 256
_CELLS_PER_TASK = 2_000_000
_PILOT_DRAWS = 20 * BLOCK
_PILOT_ROWS = 20_000


def log_increments(
    deaths: Deaths, x: Singles, knot: Ints, coefficients: CoefficientDraws, weight: Floats, workers: Workers
) -> Iterator[tuple[Ints, Floats]]:
    """A few hundred knots at a time, with their log increments by draw.

    `x` is as in `Baseline.of`, and `knot` is that of each group of deaths, or -1 to leave the group out. An error in
    the knots' log increments is harmless if the sum of its squares, each times its knot's `weight`, is under 4.
    """
    # The walk covers whole strata, so what a stratum leaves out goes into a spare knot after its own.
    count, stratum = len(weight), deaths.sets.stratum
    walked = np.unique(np.where(knot < 0, count, knot) + (count + 1) * stratum, return_inverse=True)[1]
    given = np.empty(walked.max() + 1, np.int64)
    given[walked] = knot
    walk, firsts = _RiskWalk.of(deaths, x[0], walked), np.flatnonzero(np.diff(stratum, prepend=-1))
    opening = firsts[np.diff(np.minimum.reduceat(walked, firsts) // _KNOTS_AT_ONCE, prepend=-1) != 0]
    for done, run in enumerate(pairwise([*opening.tolist(), len(knot)])):
        workers.report(done / len(opening))
        knots = given[np.unique(walked[slice(*run)])]
        if (is_wanted := knots >= 0).any():
            if len(x) > 1:
                found = _by_table(walk, x, run, coefficients, workers)
            else:
                found = _for_one_table(walk, run, coefficients, np.append(weight, 0.0)[knots], workers)
            yield knots[is_wanted], found[is_wanted]


def _by_table(
    walk: _RiskWalk, x: Singles, run: tuple[int, int], coefficients: CoefficientDraws, workers: Workers
) -> Floats:
    chosen = draws_by_table(len(x))

    def of_table(table: int) -> Floats:
        return replace(walk, rows=walk.rows._replace(x=x[table])).log_increments(run, coefficients, chosen[table])

    return np.hstack(list(workers.map(of_table, range(len(x)))))[:, np.argsort(chosen.ravel())]


def _for_one_table(
    walk: _RiskWalk, run: tuple[int, int], coefficients: CoefficientDraws, weight: Floats, workers: Workers
) -> Floats:
    def exact(draws: Ints) -> Floats:
        rows = walk.groups.end[run[1] - 1] - walk.groups.stratum_start[run[0]]
        size = BLOCK * int(np.clip(_CELLS_PER_TASK // (BLOCK * rows), 1, DRAWS // (2 * BLOCK)))
        parts = np.split(draws, range(size, len(draws), size))
        return np.hstack(list(workers.map(functools.partial(walk.log_increments, run, coefficients), parts)))

    if len(walk.rows.x) > _PILOT_ROWS and len(coefficients.columns) < _PILOT_DRAWS // 3:
        # Many rows leave so little uncertainty in the coefficients that the log increments are usually linear in them.
        pilot = np.linspace(0, DRAWS - 1, _PILOT_DRAWS).astype(np.int64)
        design = np.column_stack([np.ones(DRAWS), coefficients.dense() - coefficients.mean])
        found = exact(pilot)
        slopes = np.linalg.lstsq(design[pilot], found.T, rcond=None)[0].T
        if weight @ np.mean((found - slopes @ design[pilot].T) ** 2, axis=1) < 4:
            return slopes @ design.T
    return exact(np.arange(DRAWS))


class _RiskRows(NamedTuple):
    """In the order in which they join the risk sets, from the latest time back."""

    x: Singles
    weights: Floats
    leaving: Ints
    """The rows in the order in which they leave."""
    greatest_score: float


class _DeathGroups(NamedTuple):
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
class _RiskWalk:
    """What a pass over the risk sets reads."""

    rows: _RiskRows
    groups: _DeathGroups

    @classmethod
    def of(cls, deaths: Deaths, x: Singles, knot: Ints) -> _RiskWalk:
        sets = deaths.sets
        place = np.empty_like(sets.order)
        place[sets.order] = np.arange(len(place))
        leaving = place if sets.by_entry is None else place[sets.by_entry]
        places = sets.starts[sets.stratum], sets.first_death, sets.end, sets.entered
        return cls(
            _RiskRows(x, deaths.risk_weights[sets.order], leaving, deaths.greatest_score),
            _DeathGroups(*places, knot, deaths.starts, deaths.count, deaths.share),
        )

    def log_increments(self, run: tuple[int, int], coefficients: CoefficientDraws, draws: Ints) -> Floats:
        """Knots by some of the draws, for a run of groups that covers whole strata."""
        (first, last), columns, values = run, coefficients.place[draws], coefficients.values[draws]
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
def _add_risk(rows: _RiskRows, row: int, weight: float, block: _Block, k: int, at: np.int64) -> None:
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
    rows: _RiskRows,
    groups: _DeathGroups,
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
