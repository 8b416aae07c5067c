"""Draws of the cumulative baseline hazard, in a form that holds no rows and does not grow with them.

Given the coefficients, the hazard is a sum of independent exponentials. Neighbouring event times are pooled into
knots wherever that moves no band by 0.002; a knot's increment is a gamma variable with the sum's mean and variance.
How that mean moves with the coefficients is kept as a few components, rounded to the precision of the Monte Carlo
noise. A saved fit has coarser steps: see `pooled_baseline`.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.saved import DesignSizes, require, require_indices, require_shape, require_starts
from bayesift.inference.hazard import Deaths, cumulative
from bayesift.inference.hazard_draws import BLOCK, RiskWalk
from bayesift.inference.mixture import Draws
from bayesift.inference.new_cluster import log_frailties
from bayesift.inference.noise import DRAWS, draws_by_table, evenly, gammas, normals
from bayesift.runtime.simd import aligned_zeros
from bayesift.runtime.workers import Workers

PRECISION = 0.03
"""Of the components, in standard deviations of a knot's own noise."""
_LOG_STEP = 0.002
"""Event times that move the log hazard by less than this share one step of the curve."""
_MOST_COMPONENTS = 128
_KNOTS_AT_ONCE = 256
_PILOT_DRAWS = 20 * BLOCK
_PILOT_ROWS = 20_000


@dataclass(frozen=True)
class Baseline:
    """The hazard at the training mean of the covariates. Steps and knots run by stratum, then by time."""

    last_time: Floats
    """The end of each stratum's follow-up."""
    starts: Ints
    """Where each stratum's steps start, and the last ends."""
    time: Floats
    knot: Ints
    share: Floats
    """Of its knot's increment, what has accrued by each step."""
    level: Floats
    """The mean log increment of each knot."""
    shape: Floats
    loadings: NDArray[np.int32]
    """Knots by components, in units of PRECISION."""
    components: NDArray[np.float32]
    """Components by draws."""
    begin: Floats | None = None
    """Pooled steps accrue evenly, from here to `time`. Otherwise a step is a jump at `time`."""
    whole_times: bool = False
    """Whether pooled steps accrue only at whole times."""
    frailty: float = 0.0
    """With clusters, the standard deviation of their frailties. Each draw of the hazard is then a new cluster's."""

    @classmethod
    def of(cls, deaths: Deaths, x: NDArray[np.float32], draws: Draws, workers: Workers) -> Baseline:
        """`x` holds the draws' columns, standardised, for the rows in the risk sets' order.

        Where the table has gaps, `x` is rows by completed tables by columns.
        """
        sets, outcome = deaths.sets, deaths.outcome
        _, rise, variance = usual_increments(deaths, x, draws)
        # Groups run backwards in time; this order turns each stratum round.
        forward = np.lexsort((sets.time, sets.stratum))
        stratum, time, rise, variance = sets.stratum[forward], sets.time[forward], rise[forward], variance[forward]
        knot, steps = _pool(rise, variance, stratum)
        knot_rise = np.bincount(knot, rise)
        shape = np.maximum(knot_rise**2 / np.bincount(knot, variance), 1.0)
        share = np.minimum(cumulative(rise, knot) / knot_rise[knot], 1.0)
        last_time = outcome.time[sets.order[np.minimum(sets.starts[:-1], len(x) - 1)]]
        last_time[np.diff(sets.starts) == 0] = -1.0
        starts = np.searchsorted(stratum[steps], np.arange(len(last_time) + 1))
        batches = log_increments(deaths, x, knot[forward], draws, shape, workers)
        level, loadings, components = compress((moves for _, moves in batches), shape)
        return cls(last_time, starts, time[steps], knot[steps], share[steps], level, shape, loadings, components)

    def steps_at(self, stratum: int, times: Floats) -> Floats:
        """How far along the steps each time is: -1 before the stratum's first event, -2 after its follow-up.

        Step s is complete at s + 1. Only a pooled step is ever partly complete.
        """
        if stratum >= len(self.last_time):
            return np.full(len(times), -2.0)
        first, last = self.starts[stratum : stratum + 2]
        now = np.nextafter(times * (1 + 1e-12), np.inf)
        now = np.floor(now) + 0.5 if self.whole_times else now
        passed = first + np.searchsorted(self.time[first:last], now, side="right")
        steps = passed.astype(float)
        if self.begin is not None:
            inside = np.flatnonzero(passed < last)
            begin, end = self.begin[passed[inside]], self.time[passed[inside]]
            steps[inside] += np.maximum(now[inside] - begin, 0) / (end - begin)
        return np.where(times * (1 - 1e-12) > self.last_time[stratum], -2, np.where(steps > first, steps, -1))

    def _place(self, steps: Floats) -> tuple[Ints, Floats]:
        """The knot that each result of `steps_at` is in, and the share of that knot's increment that has accrued."""
        step = np.maximum(np.ceil(steps).astype(np.int64) - 1, 0)
        return self.knot[step], self.share[step] * (steps - step)

    def log_hazard(self, stratum: int, steps: Floats) -> NDArray[np.float32]:
        """The log cumulative hazard at some of a stratum's steps, by draw."""
        curves = self._recent.get(stratum)
        if curves is None:
            self._recent.clear()
            curves = self._recent[stratum] = self._knot_curves(stratum)
        (before, rise), (knots, shares) = curves, self._place(steps)
        out = aligned_zeros(len(steps), DRAWS, dtype=np.float32)
        for row, knot, share in zip(out, knots - self.knot[self.starts[stratum]], shares, strict=True):
            row[:] = np.log(np.maximum(before[knot] + share * rise[knot], 1e-300))
        if self.frailty:
            out += log_frailties(self.frailty)
        return out

    @functools.cached_property
    def _recent(self) -> dict[int, tuple[Floats, Floats]]:
        return {}

    def _knot_curves(self, stratum: int) -> tuple[Floats, Floats]:
        """Knots by draws: the hazard before each knot, and its increment."""
        first, last = self.starts[stratum : stratum + 2]
        knots = slice(self.knot[first], self.knot[last - 1] + 1)
        shape = self.shape[knots]
        rise = (self.loadings[knots] * (PRECISION / np.sqrt(shape))[:, None]) @ self.components
        rise += self.level[knots, None]
        np.exp(np.clip(rise, -600, 600, out=rise), out=rise)
        rise *= gammas(shape, normals("baseline", len(shape)))
        before = np.zeros_like(rise)
        for k in range(1, len(rise)):
            np.add(before[k - 1], rise[k - 1], out=before[k])
        return before, rise

    def accrued(self, stratum: int, times: Floats, end: float) -> Floats:
        """Of the typical cumulative hazard at `end`, the share that has accrued by each time."""
        steps = self.steps_at(stratum, np.append(np.minimum(times, end), end))
        if steps[-1] < 0:
            return np.zeros(len(times))
        first, (knots, shares) = self.knot[self.starts[stratum]], self._place(steps)
        rise = np.exp(self.level[first : knots[-1] + 1])
        knot = np.where(steps < 0, 0, knots - first)
        hazard = np.where(steps < 0, 0, np.cumsum(rise)[knot] - (1 - shares) * rise[knot])
        return np.clip(hazard[:-1] / hazard[-1], 0, 1)

    def check_saved(self, sizes: DesignSizes) -> None:
        steps, knots, components = len(self.time), len(self.level), len(self.components)
        require_shape((steps,), self.time, self.knot, self.share)
        require(self.begin is None or (self.begin.shape == (steps,) and (self.begin < self.time).all()))
        require_shape((knots,), self.level, self.shape)
        require_shape((knots, components), self.loadings)
        require_shape((components, DRAWS), self.components)
        require_starts(self.starts, len(self.last_time), steps)
        require_indices(self.knot, below=knots)
        require(self.frailty >= 0 and self.last_time.ndim == 1 and np.isin(np.diff(self.knot), (0, 1)).all())


def usual_increments(deaths: Deaths, x: NDArray[np.float32], draws: Draws) -> tuple[Floats, Floats, Floats]:
    """At the mean coefficients: each row's risk, and each group of deaths' increment of the hazard and its variance."""
    score = np.empty(len(x))
    score[deaths.sets.order] = (x @ draws.mean().astype(np.float32)).reshape(len(x), -1).mean(axis=1)
    risks = deaths.risks(score)
    rates = deaths.rates(risks)
    return risks, deaths.by_group(1 / rates), deaths.by_group(rates**-2.0)


def _pool(rise: Floats, variance: Floats, stratum: Ints) -> tuple[Ints, NDArray[np.bool_]]:
    """Each event time's knot, and whether it is kept as a step."""
    hazard, spread = cumulative(rise, stratum), np.sqrt(cumulative(variance, stratum))
    # Interpolating across a knot loses up to a quarter of its variance, and misses any drift of the risk set.
    need = np.minimum(np.maximum(64 * (variance / spread) / hazard, 4 * rise / hazard), 1.0)
    alone = need == 1
    opens = (np.diff(np.floor(cumulative(need, stratum)), prepend=-1) != 0) | alone | np.roll(alone, 1)
    moved = np.diff(np.floor(np.log(hazard) / _LOG_STEP), prepend=-np.inf) != 0
    return np.cumsum(opens) - 1, moved | opens | np.roll(opens, -1)


def log_increments(
    deaths: Deaths, x: NDArray[np.float32], knot: Ints, draws: Draws, shape: Floats, workers: Workers
) -> Iterator[tuple[slice, Floats]]:
    """Runs of a few hundred knots that cover whole strata, each with its log increments by draw.

    `knot` is that of each group of deaths.
    """
    walk = RiskWalk.of(deaths, x, knot)
    increments = _log_increments if x.ndim == 2 else _log_increments_by_table
    firsts = np.flatnonzero(np.diff(deaths.sets.stratum, prepend=-1))
    opening = firsts[np.diff(np.minimum.reduceat(knot, firsts) // _KNOTS_AT_ONCE, prepend=-1) != 0]
    for done, (first, last) in enumerate(pairwise([*opening.tolist(), len(knot)])):
        workers.report(done / len(opening))
        knots = slice(knot[first:last].min(), knot[first:last].max() + 1)
        yield knots, increments(walk, (first, last), draws, shape[knots], workers)


def compress(batches: Iterable[Floats], shape: Floats) -> tuple[Floats, NDArray[np.int32], NDArray[np.float32]]:
    """The knots' mean log increments, and the principal components of their movement from draw to draw."""
    level, components = np.empty(len(shape)), np.empty((0, DRAWS))
    loadings = np.zeros((len(shape), _MOST_COMPONENTS), np.int32)
    dither, first = evenly(len(shape) + _MOST_COMPONENTS), 0
    for moves in batches:
        knots = slice(first, first := first + len(moves))
        level[knots] = moves.mean(axis=1)
        moves -= level[knots, None]
        moves *= np.sqrt(shape[knots])[:, None]
        known = moves @ components.T / DRAWS
        variances, axes = np.linalg.eigh(moves @ moves.T / DRAWS - known @ known.T)
        wanted = np.flatnonzero(variances > max(PRECISION**2, 1e-13 * variances[-1]))[::-1]
        wanted = wanted[: _MOST_COMPONENTS - len(components)]
        spread, axes = np.sqrt(variances[wanted]), axes[:, wanted] * np.copysign(1, axes[:, wanted].sum(axis=0))
        added = (axes.T @ moves - (axes.T @ known) @ components) / spread[:, None]
        components = np.concatenate([components, added])
        # Dithering keeps the rounding unbiased along a curve, where small loadings add up.
        shifts = dither[np.add.outer(np.arange(knots.start, knots.stop), np.arange(len(components)))]
        scaled = np.floor(np.hstack([known, axes * spread]) / PRECISION + shifts)
        loadings[knots, : len(components)] = np.clip(scaled, -2e9, 2e9)
    return level, loadings[:, : len(components)].copy(), components.astype(np.float32)


def _log_increments_by_table(
    walk: RiskWalk, batch: tuple[int, int], draws: Draws, shape: Floats, workers: Workers
) -> Floats:
    chosen = draws_by_table(walk.rows.x.shape[1])

    def of_table(table: int) -> Floats:
        own = replace(walk, rows=walk.rows._replace(x=np.ascontiguousarray(walk.rows.x[:, table])))
        return own.log_increments(batch, (draws.place[chosen[table]], draws.values[chosen[table]]))

    return np.hstack(list(workers.map(of_table, range(len(chosen)))))[:, np.argsort(chosen.ravel())]


def _log_increments(walk: RiskWalk, batch: tuple[int, int], draws: Draws, shape: Floats, workers: Workers) -> Floats:
    def exact(chosen: Ints) -> Floats:
        rows = walk.groups.end[batch[1] - 1] - walk.groups.stratum_start[batch[0]]
        size = BLOCK * int(np.clip(2_000_000 // (BLOCK * rows), 1, DRAWS // (2 * BLOCK)))
        parts = [(draws.place[part], draws.values[part]) for part in np.split(chosen, range(size, len(chosen), size))]
        return np.hstack(list(workers.map(functools.partial(walk.log_increments, batch), parts)))

    if len(walk.rows.x) > _PILOT_ROWS and len(draws.columns) < _PILOT_DRAWS // 3:
        # Many rows leave so little doubt about the coefficients that the log increments are usually linear in them.
        pilot = np.linspace(0, DRAWS - 1, _PILOT_DRAWS).astype(np.int64)
        design = np.column_stack([np.ones(DRAWS), draws.dense() - draws.mean()])
        found = exact(pilot)
        slopes = np.linalg.lstsq(design[pilot], found.T, rcond=None)[0].T
        if np.sum(shape * np.mean((found - slopes @ design[pilot].T) ** 2, axis=1)) < (2 * PRECISION) ** 2:
            return slopes @ design.T
    return exact(np.arange(DRAWS))
