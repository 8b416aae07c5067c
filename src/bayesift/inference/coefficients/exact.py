"""Where the normal distribution at a mode misleads, and draws from the exact posterior in its place."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.inference.coefficients.density import (
    SKEWED,
    Density,
    Lines,
    density_of,
    gradients,
    largest_changes,
    log_densities,
    misfits,
)
from bayesift.inference.coefficients.markov import run_chains
from bayesift.inference.coefficients.noise import DRAWS
from bayesift.runtime.workers import Workers

if TYPE_CHECKING:
    from bayesift.scores.modes import Fitted, Modes
    from bayesift.scores.problem import Problem

_TOLERANCE = 0.04
"""The normal may misplace the mean of any row's linear predictor by this. A limit then moves by about twice as much,
and a probability's limit by at most 0.02."""
_OUTLYING = 10 * _TOLERANCE
"""One mode among many is held only to this, as long as the mixture as a whole meets the tolerance."""
_MOST_PAIRS = 48
_ONE_SIDED, _ONE_SIDED_WHEN_TALL = 1.0, 4.0
"""An axis is one-sided if its misfit is above this. Each such axis costs several passes over the rows a move."""
_SUSPECT = 0.5
"""No axis has a misfit of 1 unless its column's standard deviation times its third absolute moment reaches this."""
_TALL = 100_000
"""From this many operations a gradient, it pays to see whether a mode's axes are independent."""
_PILOT_DRAWS = 24
_INDEPENDENT = 0.25
"""The axes are so if the log of the exact density over the product of theirs has no greater standard deviation."""
_MOST_SKEWED = 64
"""With more skewed axes, testing their independence costs more than a chain, and it fails."""
_OTHER_SIGN = -7.0
"""Under a non-local prior, a mode of the other sign matters if its relative log density is above this."""
_DRAWS_PER_CHAIN = 500
_SECONDS = 12.0
"""What the chains behind all the draws may take by the problem's own yardstick, which overstates their work."""
_FEWEST_PASSES = 4.0
"""However tall the table, a draw may take this many passes over its rows."""
_COLUMNS_PER_PASS = 100
"""Multiplying this many columns by their coefficients takes as long as the likelihood itself."""


@dataclass(frozen=True)
class Wanted:
    """Modes of one width, and how many draws each is to give."""

    modes: Modes
    counts: Ints

    def take(self, which: Ints) -> Wanted:
        return Wanted(self.modes.take(which), self.counts[which])


def misleading(problem: Problem, groups: Sequence[Wanted], workers: Workers) -> list[NDArray[np.bool_]]:
    """For each group, the modes whose draws must come from the exact posterior."""
    parts = [list(_in_parts(group)) for group in groups]
    found = workers.map(functools.partial(_errors, problem), [part for own in parts for part in own])
    errors = [np.concatenate([next(found) for _ in own]) for own in parts]
    counts = np.concatenate([group.counts for group in groups])
    overall = np.average(np.minimum(np.concatenate(errors), _OUTLYING), weights=counts)
    return [error > (_TOLERANCE / 2 if overall > _TOLERANCE else _OUTLYING) for error in errors]


def departures_from_modes(
    problem: Problem, groups: Sequence[Wanted], noise: Sequence[Floats], workers: Workers, repeats: int = 1
) -> list[Floats]:
    """For each group, exact draws less their modes, on the user's scale. Each has a row of normals in `noise`.

    Where only means will be read, each draw may serve for several `repeats`.
    """
    if repeats > 1:
        fewer, sources, places = zip(*(_thinned(group, repeats) for group in groups), strict=True)
        found = departures_from_modes(
            problem, fewer, [own[rows] for own, rows in zip(noise, sources, strict=True)], workers
        )
        return [own[rows] for own, rows in zip(found, places, strict=True)]
    tasks: list[tuple[Wanted, Floats, int]] = []
    owners = []
    for place, (group, normals) in enumerate(zip(groups, noise, strict=True)):
        mode_of_draw = np.repeat(np.arange(len(group.counts)), group.counts)
        for start in range(0, len(mode_of_draw), _DRAWS_PER_CHAIN):
            part = slice(start, start + _DRAWS_PER_CHAIN)
            which, counts = np.unique(mode_of_draw[part], return_counts=True)
            tasks.append((Wanted(group.modes.take(which), counts), normals[part], len(tasks)))
            owners.append(place)
    drawn: list[list[Floats]] = [[normals[:0]] for normals in noise]
    for done, values in enumerate(workers.map(lambda task: _draw(problem, *task), tasks)):
        drawn[owners[done]].append(values)
        workers.report(done / len(tasks))
    return [np.concatenate(parts) for parts in drawn]


def _thinned(group: Wanted, repeats: int) -> tuple[Wanted, Ints, Ints]:
    """The group with each mode's first few draws alone, where those were, and which of them stands for each draw."""
    counts = -(-group.counts // repeats)
    mode = np.repeat(np.arange(len(counts)), group.counts)
    turn = np.arange(len(mode)) - (np.cumsum(group.counts) - group.counts)[mode]
    places = (np.cumsum(counts) - counts)[mode] + turn % counts[mode]
    return Wanted(group.modes, counts), np.flatnonzero(turn < counts[mode]), places


def _in_parts(group: Wanted) -> Iterator[Wanted]:
    for start in range(0, len(group.counts), _DRAWS_PER_CHAIN):
        yield group.take(np.arange(start, min(start + _DRAWS_PER_CHAIN, len(group.counts))))


def _errors(problem: Problem, wanted: Wanted) -> Floats:
    """For each mode, about the most by which the normal misplaces the mean of a row's linear predictor.

    To first order the posterior's mean is the mode plus the covariance times the mean gradient under the normal.
    Mirrored points cancel the gradient's linear part, so that a few of them are enough.
    """
    fitted = wanted.modes.fitted
    count, k = fitted.beta.shape
    if k == 0 or np.isfinite(wanted.modes.df).all():
        return np.zeros(count)
    density, pairs = density_of(problem.scorer, fitted), np.clip(wanted.counts // 32, 1, _MOST_PAIRS)
    which = np.repeat(np.arange(count), pairs)
    steps = products(fitted.root, which, np.random.RandomState(0).standard_normal((len(which), k)))
    with np.errstate(all="ignore"):
        both = sum(gradients(density, which, fitted.beta[which] + sign * steps) for sign in (-1, 1))
        mean = np.add.reduceat(both, np.cumsum(pairs) - pairs) / (2 * pairs[:, None])
        shift = np.einsum("mij,mj->mi", fitted.root, np.einsum("mij,mi->mj", fitted.root, mean))
    errors = largest_changes(density, np.arange(count), shift)
    errors[~np.isfinite(shift).all(axis=1)] = np.inf
    if density.nonlocal_prior:
        errors[_has_other_sign(density, fitted, problem.scorer.flat)] = np.inf
    # A fit that stalled at the edge of double precision leaves a chain nowhere to start from.
    errors[np.isinf(log_densities(density, np.arange(count), fitted.beta))] = 0.0
    return errors


def _has_other_sign(density: Density, fitted: Fitted, flat: int) -> NDArray[np.bool_]:
    """Whether any coefficient could as well be the negative of its mode, with the others following it."""
    which, covariance = np.arange(len(fitted.beta)), fitted.root @ fitted.root.swapaxes(1, 2)
    at_mode, found = log_densities(density, which, fitted.beta), np.zeros(len(which), dtype=bool)
    for j in range(flat, density.k):
        mirrored = fitted.beta - covariance[:, j] * (2 * fitted.beta[:, j] / covariance[:, j, j])[:, None]
        found |= log_densities(density, which, mirrored) > at_mode + _OTHER_SIGN
    return found


def _draw(problem: Problem, wanted: Wanted, noise: Floats, seed: int) -> Floats:
    modes, fitted = wanted.modes, wanted.modes.fitted
    density, k = density_of(problem.scorer, fitted), fitted.beta.shape[1]
    rotation = _loosest_first(fitted.root, problem.scorer.flat)
    axes = (fitted.root @ rotation).swapaxes(1, 2)
    is_tall = problem.scorer.family.n * (k + 10) >= _TALL and not density.nonlocal_prior
    skew = np.append(problem.columns.skew, 1.0)[fitted.columns]
    suspect = np.linalg.norm(fitted.root, axis=2) * skew > _SUSPECT * (SKEWED if is_tall else _ONE_SIDED)
    misfit = np.zeros(fitted.beta.shape)
    misfit[suspect] = misfits(density, fitted, np.nonzero(suspect)[0], axes[suspect])
    which = np.repeat(np.arange(len(wanted.counts)), wanted.counts)
    positions, done = noise[:, :k].copy(), np.zeros(len(wanted.counts), dtype=bool)
    for mode in np.flatnonzero(is_tall & (wanted.counts >= _PILOT_DRAWS // 2)).tolist():
        found = _independent_axes(density, fitted, mode, axes[mode], misfit[mode] > SKEWED, positions[which == mode])
        if found is not None:
            positions[which == mode], done[mode] = found, True
    if (left := ~done[which]).any():
        one_sided = (misfit > (_ONE_SIDED_WHEN_TALL if is_tall else _ONE_SIDED)).astype(np.int64)
        starts = np.append(0, np.cumsum(np.where(done, 0, wanted.counts)))
        allowance = _passes_per_draw(problem, k)
        positions[left] = run_chains(density, fitted.beta, axes, one_sided, starts, positions[left], allowance, seed)
    # The Gaussian family's intercept is not in its likelihood, and keeps its normal noise.
    whitened = np.hstack([products(rotation, which, positions), noise[:, k:]])
    return products(modes.root, which, whitened)


def _passes_per_draw(problem: Problem, k: int) -> float:
    """How many times a chain over k columns may evaluate the density for each of its draws."""
    # The likelihood alone costs what a fit would that had no columns, not even the forced ones.
    seconds = problem.seconds_per_fit(-float(problem.width_of(()))) * (1 + k / _COLUMNS_PER_PASS)
    return max(_SECONDS / DRAWS / seconds, _FEWEST_PASSES)


def _loosest_first(root: Floats, flat: int) -> Floats:
    """The rotation of a root of the covariance into the Cholesky factor that takes the loosest coefficients first.

    Column j of that factor belongs to coefficient j. A loose coefficient's axis then moves all the others as they
    follow it, and the others' axes leave it alone, so that they do not run into its wall.
    """
    looseness = np.linalg.norm(root, axis=2)
    looseness[:, :flat] = 0
    order = np.argsort(-looseness, axis=1, kind="stable")
    rotation, triangle = np.linalg.qr(np.take_along_axis(root, order[:, :, None], axis=1).swapaxes(1, 2))
    rotation *= np.sign(np.diagonal(triangle, axis1=1, axis2=2))[:, None, :]
    return np.take_along_axis(rotation, np.argsort(order, axis=1)[:, None, :], axis=2)


def _independent_axes(
    density: Density, fitted: Fitted, mode: int, axes: Floats, is_skewed: NDArray[np.bool_], noise: Floats
) -> Floats | None:
    """Positions drawn one axis at a time, or None if the posterior is not close to the product of its axes' densities.

    With many rows it usually is: a few rare levels are skewed, each by itself, and all else is normal.
    """

    def log_density(points: Floats) -> Floats:
        return log_densities(density, np.full(len(points), mode), fitted.beta[mode] + points)

    skewed = np.flatnonzero(is_skewed)
    if not 0 < len(skewed) <= _MOST_SKEWED:
        return None
    lines = Lines.of(density, fitted, np.full(len(skewed), mode), axes[skewed])
    positions = np.vstack([np.random.RandomState(0).standard_normal((_PILOT_DRAWS, density.k)), noise])
    for line, axis in enumerate(skewed):
        positions[:, axis] = lines.quantiles(line, positions[:, axis])
    pilot = positions[:_PILOT_DRAWS]
    product = sum(log_density(np.outer(pilot[:, axis], axes[axis])) for axis in skewed)
    product -= 0.5 * np.sum(pilot[:, ~is_skewed] ** 2, axis=1)
    with np.errstate(invalid="ignore"):
        return positions[_PILOT_DRAWS:] if np.std(log_density(pilot @ axes) - product) <= _INDEPENDENT else None


def products(matrices: NDArray[np.floating], which: Ints, vectors: Floats) -> Floats:
    """Each vector times the matrix that `which` names, in rising order."""
    if len(matrices) > 32 and vectors.shape[1] < 48:
        return np.einsum("dij,dj->di", matrices[which], vectors)
    parts = np.split(vectors, np.searchsorted(which, np.arange(1, len(matrices))))
    return np.concatenate([part @ matrix.T for part, matrix in zip(parts, matrices, strict=True)])
