"""The exact log posterior of one model's coefficients, in the likelihood's own units, at points and along lines.

Lines pass through the mode. Line i belongs to the posterior `which[i]`, and `steps[i]` is one of the normal's standard
deviations along it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesift.arrays import Floats, Ints
from bayesift.families.base import RESIDUAL, Point, new_point
from bayesift.families.indicators import linear_predictor, products
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.simd import LANES, aligned_zeros, load, padded, splat, store, total
from bayesift.runtime.structs import IntMatrix, Struct, pointer
from bayesift.scores.fitting import Fit, Scorer, Work
from bayesift.scores.modes import Fitted

SKEWED = 0.2
"""A line is skewed if its misfit is above this."""
_GRID = np.linspace(-1, 1, 64)
_REACH = 40.0
"""The grid extends this many steps to each side."""
_NEGLIGIBLE = 30.0
"""A line is followed no further once its log density is this far below the mode's."""


class Density(Struct):
    """Several posteriors over k columns each, of which one is selected at a time. One thread's scratch goes with it."""

    scorer: Scorer
    k: int
    columns: IntMatrix
    precision: Floats
    dispersion: Floats
    nonlocal_prior: int
    """Whether the prior is the scorer's barrier, which reads `fit` and writes to `work`."""
    fit: Fit
    work: Work
    selected: int
    point: Point
    zeros: Floats
    eta: Floats
    """The linear predictor, offset included."""
    pull: Floats
    """The log posterior's derivative with respect to each row's linear predictor."""
    gradient: Floats
    spare: Floats


def density_of(scorer: Scorer, fitted: Fitted) -> Density:
    k, point = fitted.columns.shape[1], new_point(scorer.family)
    point.holds_dispersion = True
    zeros, eta, pull = aligned_zeros(3, scorer.family.n + LANES)
    gradient, spare, barrier_pull, curvature, to_barrier = aligned_zeros(5, padded(k) + LANES)
    nonlocal_prior = hasattr(scorer, "barrier")
    own_precision = 0.0 if nonlocal_prior else scorer.precision[k - scorer.flat]
    return Density(
        scorer=scorer,
        k=k,
        columns=np.ascontiguousarray(fitted.columns),
        precision=np.where(fitted.precision > 0, fitted.precision, own_precision),
        dispersion=fitted.dispersion,
        nonlocal_prior=nonlocal_prior,
        fit=Fit(k=k),
        work=Work(
            pull=barrier_pull, barrier_curvature=curvature, to_barrier=to_barrier, buffer=aligned_zeros(2, len(eta))
        ),
        point=point,
        zeros=zeros,
        eta=eta,
        pull=pull,
        gradient=gradient,
        spare=spare,
    )


@routine
def select(density: Density, which: int) -> None:
    density.selected, density.point.dispersion = which, density.dispersion[which]


@routine
def predictor(density: Density, beta: Floats, start: Floats, out: Floats) -> None:
    """out = start + the selected columns times beta."""
    family = density.scorer.family
    linear_predictor(family, density.columns[density.selected], density.k, beta, start, out)


@routine
def log_density(density: Density, beta: Floats) -> float:
    """Up to a constant, where `density.eta` already goes with `beta`. Minus infinity where it cannot be computed."""
    scorer, family, eta = density.scorer, density.scorer.family, density.eta
    value = family.evaluate(family, eta, density.point)
    # The normal prior's quadratic form is the weighted sum of squares of the linear predictor, less its intercept.
    intercept, precision = beta[0] if scorer.flat else 0.0, density.precision[density.selected]
    residual, form = density.point.rows[RESIDUAL], splat(0.0)
    for i in range(0, family.n, LANES):
        centred = load(eta, i) - load(family.offset, i) - intercept
        weighted = centred * load(family.prior_weight, i) * precision
        form += weighted * centred
        store(density.pull, i, load(residual, i) - weighted)
    value -= 0.5 * total(form)
    if density.nonlocal_prior:
        density.fit.columns, density.fit.beta = density.columns[density.selected], beta
        for j in range(density.k):
            density.work.pull[j] = 0.0
        value += scorer.barrier(scorer, density.work, density.fit)
    return value if abs(value) < math.inf else -math.inf


@routine
def log_density_at(density: Density, beta: Floats) -> float:
    predictor(density, beta, density.scorer.family.offset, density.eta)
    return log_density(density, beta)


@routine
def set_gradient(density: Density) -> None:
    """Fills `density.gradient` for the point whose log density was last computed."""
    family, columns = density.scorer.family, density.columns[density.selected]
    pull = density.pull
    products(family, columns, density.k, pull, pull, density.gradient, density.spare, density.work.buffer)
    for j in range(density.k):
        density.gradient[j] -= density.work.pull[j]


@kernel
def _probe(density: Density, which: Ints, points: Floats, values: Floats, slopes: Floats) -> None:
    for i in range(len(which)):
        select(density, which[i])
        values[i] = log_density_at(density, pointer(points[i]))
        if len(slopes):
            set_gradient(density)
            for j in range(density.k):
                slopes[i, j] = density.gradient[j] if values[i] > -math.inf else math.nan


@kernel
def _largest_changes(density: Density, which: Ints, steps: Floats, changes: Floats) -> None:
    for i in range(len(which)):
        select(density, which[i])
        predictor(density, pointer(steps[i]), density.zeros, density.eta)
        largest = 0.0
        for row in range(density.scorer.family.n):
            largest = max(largest, abs(density.eta[row]))
        changes[i] = largest


def log_densities(density: Density, which: Ints, points: Floats) -> Floats:
    """Of posterior `which[i]` at `points[i]`."""
    values = np.empty(len(which))
    _probe(density, np.ascontiguousarray(which), np.ascontiguousarray(points), values, np.empty((0, density.k)))
    return values


def gradients(density: Density, which: Ints, points: Floats) -> Floats:
    """Of the same log densities. NaN where they cannot be computed."""
    found = np.empty(points.shape)
    _probe(density, np.ascontiguousarray(which), np.ascontiguousarray(points), np.empty(len(which)), found)
    return found


def largest_changes(density: Density, which: Ints, steps: Floats) -> Floats:
    """The most that each step in the coefficients of posterior `which[i]` changes any row's linear predictor."""
    changes = np.empty(len(which))
    _largest_changes(density, np.ascontiguousarray(which), np.ascontiguousarray(steps), changes)
    return changes


def misfits(density: Density, fitted: Fitted, which: Ints, steps: Floats) -> Floats:
    """How far the log density is from the normal's, two steps from the mode on the worse side.

    NaN if it cannot be computed at the mode itself.
    """
    at_mode = log_densities(density, np.arange(len(fitted.beta)), fitted.beta)[which]
    sides = [log_densities(density, which, fitted.beta[which] + length * steps) for length in (-2, 2)]
    return np.abs(sides - np.where(np.isinf(at_mode), np.nan, at_mode) + 2).max(axis=0)


class Lines(NamedTuple):
    """Lines by the points of a grid."""

    lengths: Floats
    """From the mode, in steps."""
    spacing: Floats
    mass: Floats
    """Each point's share of its line."""

    @classmethod
    def of(cls, density: Density, fitted: Fitted, which: Ints, steps: Floats) -> Lines:
        """The grid is finest at the mode, where it resolves a change of well under 1 in any linear predictor."""
        unit = 1 / np.maximum(largest_changes(density, which, steps), 0.5)[:, None]
        stretch = np.arcsinh(_REACH / unit)
        lengths = unit * np.sinh(stretch * _GRID)
        spacing = unit * np.cosh(stretch * _GRID) * stretch * (_GRID[1] - _GRID[0])
        logs, middle = np.full(lengths.shape, -np.inf), len(_GRID) // 2
        for outwards in (range(middle, len(_GRID)), range(middle - 1, -1, -1)):
            live = np.arange(len(which))
            for point in outwards:
                points = fitted.beta[which[live]] + lengths[live, point, None] * steps[live]
                logs[live, point] = log_densities(density, which[live], points)
                # A non-local prior has another mode beyond its valley at zero.
                if not density.nonlocal_prior:
                    live = live[logs[live, point] > logs[live, middle] - _NEGLIGIBLE]
        return cls(lengths, spacing, special.softmax(logs + np.log(spacing), axis=1))

    def quantiles(self, line: int, normal_scores: Floats) -> Floats:
        """Turns standard normals into lengths along a line."""
        lengths, below = self.lengths[line], np.cumsum(self.mass[line])[:-1]
        scores = special.ndtri(np.clip(below, 1e-12, 1 - 1e-12))
        return np.interp(normal_scores, scores, (lengths[:-1] + lengths[1:]) / 2)
