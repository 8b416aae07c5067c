"""Draws of the cumulative baseline hazard, in a form that holds no rows and does not grow with them.

Given the coefficients, the hazard is a sum of independent exponentials. Those in one knot of a grid are drawn as one
gamma variable with their mean and variance. How that mean moves with the coefficients is kept as a few components,
rounded to the precision of the Monte Carlo noise.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Singles
from bayesift.data.saved import DesignSizes, require_indices, require_shape
from bayesift.inference.coefficients.noise import DRAWS, evenly, gammas, normals
from bayesift.inference.coefficients.sparse import CoefficientDraws
from bayesift.inference.hazards.deaths import Deaths
from bayesift.inference.hazards.steps import Steps, at_event_times, at_round_times
from bayesift.inference.hazards.walk import log_increments
from bayesift.runtime.workers import Workers

PRECISION = 0.03
"""Of the components, in standard deviations of a knot's own noise."""

_MOST_COMPONENTS = 128
_COMPONENT_GRID = 16
"""A shared baseline's components, whose standard deviation is 1, are rounded to one part in so many."""
_FEWEST_FOR_CURVATURE = 30
"""With fewer at risk, a shared step is linear in the coefficients. That shows the patients' mean, not their spread."""
_FEWEST_EFFECTIVE = 3.0
"""If one or two patients carry nearly all the risk, even the mean would be theirs. A shared step then does not move."""
_MOST_SLOPES = 100
_LARGEST_LOG = 40.0


@dataclass(frozen=True, eq=False)
class Baseline:
    """The hazard at the training mean of the covariates, in a cluster whose own effect is nil."""

    steps: Steps
    level: Floats
    """The mean log increment of each knot."""
    shape: Floats
    loadings: NDArray[np.int32]
    """Knots by components, in units of PRECISION."""
    components: Singles
    """Components by draws."""

    @classmethod
    def of(cls, deaths: Deaths, x: Singles, coefficients: CoefficientDraws, workers: Workers, shared: bool) -> Baseline:
        """`x` is standardised, by completed tables, by rows in the risk sets' order, by the coefficients' columns.

        A baseline that is to be `shared` has round steps, and says less of each the fewer patients it rests on.
        """
        score = np.empty(x.shape[1])
        score[deaths.sets.order] = (x @ coefficients.mean.astype(np.float32)).mean(axis=0)
        risks = deaths.risks(score)
        rates = deaths.rates(risks)
        rise, variance = deaths.by_group(1 / rates), deaths.by_group(rates**-2.0)
        steps, knot = at_round_times(deaths.outcome) if shared else at_event_times(deaths, rise, variance)

        def by_knot(values: Floats) -> Floats:
            return np.bincount(knot + 1, values)[1:].astype(float)

        def effective_at_risk(row_risks: Floats) -> Floats:
            """Kish's number of rows, as a harmonic mean over each knot's hazard."""
            concentration = deaths.rates(row_risks**2) / deaths.rates(row_risks) ** 2
            return by_knot(rise) / by_knot(rise * concentration[deaths.starts[:-1]])

        shape = np.maximum(by_knot(rise) ** 2 / by_knot(variance), 1.0)
        shape = shape.round() if shared else shape
        batches = log_increments(deaths, x, knot, coefficients, shape / PRECISION**2, workers)
        if not shared:
            return cls(steps, *_compressed(batches, shape))
        is_few = effective_at_risk(np.ones(len(risks))) < _FEWEST_FOR_CURVATURE
        blur = _blurring(coefficients, is_few, is_dominated=~(effective_at_risk(risks) >= _FEWEST_EFFECTIVE))
        level, shape, loadings, components = _compressed(map(blur, batches), shape)
        unit = PRECISION / np.sqrt(shape)
        level = np.floor(level / unit + evenly(len(level))) * unit
        components[:] = np.round(components * _COMPONENT_GRID) / _COMPONENT_GRID
        return cls(steps, level, shape, loadings, components)

    def cumulative(self, stratum: int, times: Floats, draws: Ints | slice = slice(None)) -> Floats:
        """By times and draws. It stops rising at the end of the stratum's follow-up."""
        if not len(self.steps.times_of(stratum)):
            return np.zeros((len(times), DRAWS))[:, draws]
        before, rise = _knot_draws(self, stratum)
        knots, shares = self.steps.within_knots(stratum, times)
        return before[knots][:, draws] + shares[:, None] * rise[knots][:, draws]

    clock = cumulative
    """What `accrual` takes in place of times."""

    def accrual(self, score: Singles, draws: Ints) -> Callable[[Floats, Floats], Singles]:
        """For linear predictors by rows and draws: the hazard that accrues between two readings of the clock."""
        ratio = np.exp(np.clip(score, -_LARGEST_LOG, _LARGEST_LOG))
        return lambda begin, end: ratio * np.clip(end - begin, 0, np.exp(_LARGEST_LOG)).astype(np.float32)

    def progress(self, stratum: int, times: Floats) -> Floats:
        """From 0 to 1, as the root of the stratum's typical cumulative hazard, since high risks are decided early."""
        if not len(self.steps.times_of(stratum)):
            return np.zeros(len(times))
        rise = np.exp(self.level[self.knots_of(stratum)])
        knots, shares = self.steps.within_knots(stratum, times)
        return np.sqrt(np.clip((np.cumsum(rise)[knots] - (1 - shares) * rise[knots]) / rise.sum(), 0, 1))

    def knots_of(self, stratum: int) -> slice:
        first, last = self.steps.starts[stratum : stratum + 2]
        return slice(self.steps.knot[first], self.steps.knot[last - 1] + 1)

    def check_saved(self, sizes: DesignSizes) -> None:
        knots, components = len(self.level), len(self.components)
        require_shape((knots,), self.level, self.shape)
        require_shape((knots, components), self.loadings)
        require_shape((components, DRAWS), self.components)
        require_indices(self.steps.knot, below=knots)


@functools.lru_cache(maxsize=8)
def _knot_draws(baseline: Baseline, stratum: int) -> tuple[Floats, Floats]:
    """Knots by draws: the hazard before each knot, and its increment."""
    knots = baseline.knots_of(stratum)
    shape = baseline.shape[knots]
    rise = (baseline.loadings[knots] * (PRECISION / np.sqrt(shape))[:, None]) @ baseline.components
    rise += baseline.level[knots, None]
    np.exp(np.clip(rise, -600, 600, out=rise), out=rise)
    rise *= gammas(shape, normals("baseline", len(shape)))
    before = np.zeros_like(rise)
    for k in range(1, len(rise)):
        np.add(before[k - 1], rise[k - 1], out=before[k])
    return before, rise


Batch = tuple[Ints, Floats]
"""Some knots, and their log increments by draw."""


def _compressed(batches: Iterable[Batch], shape: Floats) -> tuple[Floats, Floats, NDArray[np.int32], Singles]:
    """The knots' mean log increments, their shapes, and the principal components of their movement between draws."""
    level, components = np.empty(len(shape)), np.empty((0, DRAWS))
    loadings, dither = np.zeros((len(shape), _MOST_COMPONENTS), np.int32), evenly(len(shape) + _MOST_COMPONENTS)
    for knots, moves in batches:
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
        shifts = dither[np.add.outer(knots, np.arange(len(components)))]
        scaled = np.floor(np.hstack([known, axes * spread]) / PRECISION + shifts)
        loadings[knots, : len(components)] = np.clip(scaled, -2e9, 2e9)
    return level, shape, loadings[:, : len(components)].copy(), components.astype(np.float32)


def _blurring(coefficients: CoefficientDraws, is_few: np.ndarray, is_dominated: np.ndarray) -> Callable[[Batch], Batch]:
    """How a knot moves with the coefficients tells who was at risk in it, so some knots must tell less."""
    squares = np.bincount(coefficients.place.ravel(), coefficients.values.ravel() ** 2, len(coefficients.columns) + 1)
    most_varied = np.argsort(coefficients.mean**2 - squares[:-1] / DRAWS, kind="stable")[:_MOST_SLOPES]
    linear = np.linalg.qr(np.column_stack([np.ones(DRAWS), coefficients.dense(most_varied)]))[0]

    def blur(batch: Batch) -> Batch:
        knots, moves = batch
        moves[is_few[knots]] = moves[is_few[knots]] @ linear @ linear.T
        moves[is_dominated[knots]] = moves[is_dominated[knots]].mean(axis=1, keepdims=True)
        return knots, moves

    return blur
