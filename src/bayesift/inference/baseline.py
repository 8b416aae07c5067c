"""Draws of the cumulative baseline hazard, in a form that holds no rows and does not grow with them.

Given the coefficients, the hazard is a sum of independent exponentials. Neighbouring event times are pooled into
knots wherever that moves no band by 0.002; a knot's increment is a gamma variable with the sum's mean and variance.
How that mean moves with the coefficients is kept as a few components, rounded to the precision of the Monte Carlo
noise, so that a saved fit says no more about a risk set than its predictions do.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.saved import DesignSizes, require, require_indices, require_shape, require_starts
from bayesift.inference.hazard import Deaths, cumulative
from bayesift.inference.hazard_draws import BLOCK, RiskWalk
from bayesift.inference.mixture import Draws
from bayesift.inference.noise import DRAWS, evenly, gammas, normals
from bayesift.runtime.simd import aligned_zeros
from bayesift.runtime.workers import Workers

_PRECISION = 0.03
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
    """Knots by components, in units of _PRECISION."""
    components: NDArray[np.float32]
    """Components by draws."""

    @classmethod
    def of(cls, deaths: Deaths, x: NDArray[np.float32], draws: Draws, workers: Workers) -> Baseline:
        """`x` holds the draws' columns, standardised, for the rows in the risk sets' order."""
        sets, outcome = deaths.sets, deaths.outcome
        score = np.empty(len(x))
        score[sets.order] = x @ draws.mean().astype(np.float32)
        rates = deaths.rates(deaths.risks(score))
        # Groups run backwards in time; this order turns each stratum round.
        forward = np.lexsort((sets.time, sets.stratum))
        stratum, time = sets.stratum[forward], sets.time[forward]
        rise, variance = deaths.by_group(1 / rates)[forward], deaths.by_group(rates**-2.0)[forward]
        knot, steps = _pool(rise, variance, stratum)
        knot_rise = np.bincount(knot, rise)
        shape = np.maximum(knot_rise**2 / np.bincount(knot, variance), 1.0)
        share = np.minimum(cumulative(rise, knot) / knot_rise[knot], 1.0)
        walk = RiskWalk.of(deaths, x, knot[forward])
        last_time = outcome.time[sets.order[np.minimum(sets.starts[:-1], len(x) - 1)]]
        last_time[np.diff(sets.starts) == 0] = -1.0
        starts = np.searchsorted(stratum[steps], np.arange(len(last_time) + 1))
        level, loadings, components = _compress(walk, _batches(stratum, knot), draws, shape, workers)
        return cls(last_time, starts, time[steps], knot[steps], share[steps], level, shape, loadings, components)

    def steps_at(self, stratum: int, times: Floats) -> Ints:
        """The step in force at each time: -1 before the stratum's first event, -2 after its follow-up."""
        if stratum >= len(self.last_time):
            return np.full(len(times), -2)
        first, last = self.starts[stratum : stratum + 2]
        passed = np.searchsorted(self.time[first:last], times * (1 + 1e-12), side="right")
        steps = np.where(passed > 0, first + passed - 1, -1)
        return np.where(times * (1 - 1e-12) > self.last_time[stratum], -2, steps)

    def log_hazard(self, stratum: int, steps: Ints) -> NDArray[np.float32]:
        """The log cumulative hazard at some of a stratum's steps, by draw."""
        curves = self._recent.get(stratum)
        if curves is None:
            self._recent.clear()
            curves = self._recent[stratum] = self._knot_curves(stratum)
        (before, rise), knots = curves, self.knot[steps] - self.knot[self.starts[stratum]]
        out = aligned_zeros(len(steps), DRAWS, dtype=np.float32)
        for row, knot, share in zip(out, knots, self.share[steps], strict=True):
            row[:] = np.log(before[knot] + share * rise[knot])
        return out

    @functools.cached_property
    def _recent(self) -> dict[int, tuple[Floats, Floats]]:
        return {}

    def _knot_curves(self, stratum: int) -> tuple[Floats, Floats]:
        """Knots by draws: the hazard before each knot, and its increment."""
        first, last = self.starts[stratum : stratum + 2]
        knots = slice(self.knot[first], self.knot[last - 1] + 1)
        shape = self.shape[knots]
        rise = (self.loadings[knots] * (_PRECISION / np.sqrt(shape))[:, None]) @ self.components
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
        first = self.knot[self.starts[stratum]]
        rise = np.exp(self.level[first : self.knot[steps[-1]] + 1])
        knot = np.where(steps < 0, 0, self.knot[steps] - first)
        hazard = np.where(steps < 0, 0, np.cumsum(rise)[knot] - (1 - self.share[steps]) * rise[knot])
        return np.clip(hazard[:-1] / hazard[-1], 0, 1)

    def check_saved(self, sizes: DesignSizes) -> None:
        steps, knots, components = len(self.time), len(self.level), len(self.components)
        require_shape((steps,), self.time, self.knot, self.share)
        require_shape((knots,), self.level, self.shape)
        require_shape((knots, components), self.loadings)
        require_shape((components, DRAWS), self.components)
        require_starts(self.starts, len(self.last_time), steps)
        require_indices(self.knot, below=knots)
        require(self.last_time.ndim == 1 and np.isin(np.diff(self.knot), (0, 1)).all())


def _pool(rise: Floats, variance: Floats, stratum: Ints) -> tuple[Ints, NDArray[np.bool_]]:
    """Each event time's knot, and whether it is kept as a step."""
    hazard, spread = cumulative(rise, stratum), np.sqrt(cumulative(variance, stratum))
    # Interpolating across a knot loses up to a quarter of its variance, and misses any drift of the risk set.
    need = np.minimum(np.maximum(64 * (variance / spread) / hazard, 4 * rise / hazard), 1.0)
    alone = need == 1
    opens = (np.diff(np.floor(cumulative(need, stratum)), prepend=-1) != 0) | alone | np.roll(alone, 1)
    moved = np.diff(np.floor(np.log(hazard) / _LOG_STEP), prepend=-np.inf) != 0
    return np.cumsum(opens) - 1, moved | opens | np.roll(opens, -1)


def _batches(stratum: Ints, knot: Ints) -> list[tuple[int, int]]:
    """Runs of groups that cover whole strata and a few hundred knots."""
    firsts = np.flatnonzero(np.diff(stratum, prepend=-1))
    opening = firsts[np.diff(knot[firsts] // _KNOTS_AT_ONCE, prepend=-1) != 0]
    return list(pairwise([*opening.tolist(), len(knot)]))


def _compress(
    walk: RiskWalk, batches: list[tuple[int, int]], draws: Draws, shape: Floats, workers: Workers
) -> tuple[Floats, NDArray[np.int32], NDArray[np.float32]]:
    """The knots' mean log increments, and the principal components of their movement from draw to draw."""
    level, components = np.empty(len(shape)), np.empty((0, DRAWS))
    loadings = np.zeros((len(shape), _MOST_COMPONENTS), np.int32)
    dither, first = evenly(len(shape) + _MOST_COMPONENTS), 0
    for done, batch in enumerate(batches):
        workers.report(done / len(batches))
        knots = slice(first, first := walk.groups[slice(*batch), 4].max() + 1)
        moves = _log_increments(walk, batch, draws, shape[knots], workers)
        level[knots] = moves.mean(axis=1)
        moves -= level[knots, None]
        moves *= np.sqrt(shape[knots])[:, None]
        known = moves @ components.T / DRAWS
        variances, axes = np.linalg.eigh(moves @ moves.T / DRAWS - known @ known.T)
        wanted = np.flatnonzero(variances > max(_PRECISION**2, 1e-13 * variances[-1]))[::-1]
        wanted = wanted[: _MOST_COMPONENTS - len(components)]
        spread, axes = np.sqrt(variances[wanted]), axes[:, wanted] * np.copysign(1, axes[:, wanted].sum(axis=0))
        added = (axes.T @ moves - (axes.T @ known) @ components) / spread[:, None]
        components = np.concatenate([components, added])
        # Dithering keeps the rounding unbiased along a curve, where small loadings add up.
        shifts = dither[np.add.outer(np.arange(knots.start, knots.stop), np.arange(len(components)))]
        scaled = np.floor(np.hstack([known, axes * spread]) / _PRECISION + shifts)
        loadings[knots, : len(components)] = np.clip(scaled, -2e9, 2e9)
    return level, loadings[:, : len(components)].copy(), components.astype(np.float32)


def _log_increments(walk: RiskWalk, batch: tuple[int, int], draws: Draws, shape: Floats, workers: Workers) -> Floats:
    def exact(chosen: Ints) -> Floats:
        rows = walk.groups[batch[1] - 1, 2] - walk.groups[batch[0], 0]
        size = BLOCK * int(np.clip(2_000_000 // (BLOCK * rows), 1, DRAWS // (2 * BLOCK)))
        parts = [(draws.place[part], draws.values[part]) for part in np.split(chosen, range(size, len(chosen), size))]
        return np.hstack(list(workers.map(functools.partial(walk.log_increments, batch), parts)))

    if len(walk.x) > _PILOT_ROWS and len(draws.columns) < _PILOT_DRAWS // 3:
        # Many rows leave so little doubt about the coefficients that the log increments are usually linear in them.
        pilot = np.linspace(0, DRAWS - 1, _PILOT_DRAWS).astype(np.int64)
        design = np.column_stack([np.ones(DRAWS), draws.dense() - draws.mean()])
        found = exact(pilot)
        slopes = np.linalg.lstsq(design[pilot], found.T, rcond=None)[0].T
        if np.sum(shape * np.mean((found - slopes @ design[pilot].T) ** 2, axis=1)) < (2 * _PRECISION) ** 2:
            return slopes @ design.T
    return exact(np.arange(DRAWS))
