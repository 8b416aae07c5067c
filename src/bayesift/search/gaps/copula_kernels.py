"""The copula's two updates: its regressions given the normals, and the normals given its regressions."""

from __future__ import annotations

import math

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.linalg import backward, cholesky, forward
from bayesift.runtime.simd import LANES, load, store
from bayesift.runtime.structs import Matrix, Struct

GRID, GRID_REACH = 2048, 4.0
"""A coordinate's value is looked up in this many equal steps of its normal, out to this far on each side."""


class Latents(Struct):
    n_units: int
    n_fixed: int
    n_latent: int
    n_regressors: Ints
    ridge: Floats
    is_binary: Ints
    bounded_starts: Ints
    bounded_units: Ints
    low: Floats
    high: Floats
    """Coordinate a's bounded normals are those from bounded_starts[a] to bounded_starts[a + 1] of these three."""
    gap_starts: Ints
    gap_coordinates: Ints
    """Unit u lacks gap_coordinates[gap_starts[u]:gap_starts[u + 1]]."""
    grid: Matrix
    z: Matrix
    """Coordinates by units."""
    proposed: Floats
    values: Floats
    """For each of `gap_coordinates`, a new normal and the value that it stands for."""
    products: Matrix
    """Of the regressors and then the coordinates, with each other."""
    precision: Matrix
    """The coordinates' rows of the joint precision matrix."""
    pull: Matrix
    """That times the units."""
    factor: Matrix
    vector: Floats
    moves: Floats


@kernel
def draw_precision(latents: Latents, chi_squares: Floats, normals: Floats) -> None:
    """Each regression from its conjugate posterior. A yes/no coordinate's residual variance is 1 by convention."""
    factor, slopes, n_fixed = latents.factor, latents.vector, latents.n_fixed
    for a in range(latents.n_latent):
        for j in range(n_fixed + latents.n_latent):
            latents.precision[a][j] = 0.0
    for a in range(latents.n_latent):
        k, own = latents.n_regressors[a], n_fixed + a
        for i in range(k + 1):
            source = latents.products[i if i < k else own]
            for j in range(i):
                factor[i][j] = source[j]
            factor[i][i] = source[i] + latents.ridge[a] if i < k else source[own] + 1.0
        cholesky(factor, factor, 0, k + 1, 0.0)
        sd = 1.0 if latents.is_binary[a] else 1 / (factor[k][k] * math.sqrt(chi_squares[a]))
        for j in range(k):
            slopes[j] = factor[k][j] + sd * normals[a, j]
        backward(factor, k, slopes)
        for j in range(own + 1):
            slopes[j] = -slopes[j] / sd if j < k else 0.0
        slopes[own] = 1 / sd
        for b in range(a + 1):
            row, weight = latents.precision[b], slopes[n_fixed + b]
            for j in range(own + 1):
                row[j] += weight * slopes[j]


@kernel
def move_bounded(latents: Latents, exponentials: Floats, uniforms: Floats) -> None:
    """A slice step (Neal 2003) for each normal that a known value only bounds."""
    moves = latents.moves
    for a in range(latents.n_latent):
        first, last, own = latents.bounded_starts[a], latents.bounded_starts[a + 1], latents.n_fixed + a
        z, pull, variance = latents.z[a], latents.pull[a], 1 / latents.precision[a][own]
        for at in range(first, last):
            unit = latents.bounded_units[at]
            away = pull[unit] * variance
            mean, reach = z[unit] - away, math.sqrt(away * away + 2 * variance * exponentials[at])
            low, high = max(latents.low[at], mean - reach), min(latents.high[at], mean + reach)
            moves[unit] = low + uniforms[at] * (high - low) - z[unit]
        if last > first:
            for b in range(latents.n_latent):
                _add_multiple(latents.pull[b], moves, latents.precision[b][own], latents.n_units)
            for unit in range(latents.n_units):
                z[unit], moves[unit] = z[unit] + moves[unit], 0.0


@routine
def _add_multiple(target: Floats, source: Floats, multiple: float, n: int) -> None:
    whole = n - n % LANES
    for i in range(0, whole, LANES):
        store(target, i, load(target, i) + load(source, i) * multiple)
    for i in range(whole, n):
        target[i] += source[i] * multiple


@kernel
def propose(latents: Latents, angle: float, normals: Floats) -> None:
    """A unit's gaps move together, by a Crank-Nicolson step about their conditional mean."""
    factor, step, kept, fresh = latents.factor, latents.vector, math.cos(angle), math.sin(angle)
    factored, n_factored = latents.gap_coordinates, 0
    for unit in range(latents.n_units):
        first, count = latents.gap_starts[unit], latents.gap_starts[unit + 1] - latents.gap_starts[unit]
        lacking, is_same = latents.gap_coordinates[first:], count == n_factored
        for i in range(count if is_same else 0):
            is_same &= lacking[i] == factored[i]
        if not is_same:
            for i in range(count):
                for j in range(i + 1):
                    factor[i][j] = latents.precision[lacking[i]][latents.n_fixed + lacking[j]]
            cholesky(factor, factor, 0, count, 0.0)
            factored, n_factored = lacking, count
        for i in range(count):
            step[i] = latents.pull[lacking[i]][unit]
        forward(factor, count, step, step)
        for i in range(count):
            step[i] = (kept - 1) * step[i] + fresh * normals[first + i]
        backward(factor, count, step)
        for i in range(count):
            latents.proposed[first + i] = z = latents.z[lacking[i]][unit] + step[i]
            cell = int((z + GRID_REACH) * (GRID / (2 * GRID_REACH)))
            latents.values[first + i] = latents.grid[lacking[i]][max(0, min(cell, GRID - 1))]
