"""The copula's two updates: its regressions given the normals, and the normals given its regressions."""

from __future__ import annotations

import math

from numpy.random import Generator

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import inline, kernel, routine
from bayesift.runtime.linalg import backward, cholesky, copy, forward
from bayesift.runtime.simd import LANES, load, splat, store, total
from bayesift.runtime.structs import IntMatrix, Matrix, Struct

GRID, GRID_REACH = 2048, 4.0
"""A coordinate's code is looked up in this many equal steps of its normal, out to this far on each side."""
_MIRROR = 0.8
"""Overrelaxation (Adler 1981) of the slopes, which would otherwise creep along with the gaps."""
_UNITS_AT_ONCE = 64


class Latents(Struct):
    n_units: int
    n_fixed: int
    n_latent: int
    weights: Floats
    df: float
    n_regressors: Ints
    ridge: Floats
    is_binary: Ints
    n_bounded: int
    bounded_units: Ints
    bounded_coordinates: Ints
    low: Floats
    high: Floats
    """These four describe each normal that a known value only bounds."""
    gap_starts: Ints
    gap_coordinates: Ints
    """Unit u lacks gap_coordinates[gap_starts[u]:gap_starts[u + 1]]."""
    n_slots: int
    slot_starts: Ints
    """A slot's coordinates are those from slot_starts[s] to slot_starts[s + 1] of the gaps."""
    grid: IntMatrix
    n_conditional: int
    conditional_slots: Ints
    deciding_slots: Ints
    decided_codes: IntMatrix
    """Slots whose column applies only at some values of another unknown. By that unknown's code, the code that the slot
    takes where its column does not apply, or else -1."""
    z: Matrix
    """For each unit, the fixed regressors and then the coordinates."""
    proposed: Floats
    codes: Ints
    """A new normal for each gap, and the code that those give each slot."""
    products: Matrix
    """The lower triangle of the weighted products of the columns of `z`."""
    precision: Matrix
    """The coordinates' rows of the joint precision matrix."""
    last_slopes: Matrix
    last_sds: Floats
    """Each coordinate's regression as last drawn. The residual standard deviation is 0 before the first draw."""
    factor: Matrix
    vector: Floats


@routine
def _find_products(latents: Latents) -> None:
    """The coordinates' rows. Four are found at a time, so a few rows of padding get products too."""
    z, out, width = latents.z, latents.products, latents.n_fixed + latents.n_latent
    for first in range(0, latents.n_units, _UNITS_AT_ONCE):
        for i in range(latents.n_fixed, width, 4):
            for j in range(0, min(i + 4, width), LANES):
                a = b = c = d = splat(0.0)
                if first:
                    a, b, c, d = load(out[i], j), load(out[i + 1], j), load(out[i + 2], j), load(out[i + 3], j)
                for unit in range(first, min(first + _UNITS_AT_ONCE, latents.n_units)):
                    row = z[unit]
                    v = load(row, j) * latents.weights[unit]
                    a, b, c, d = a + v * row[i], b + v * row[i + 1], c + v * row[i + 2], d + v * row[i + 3]
                store(out[i], j, a)
                store(out[i + 1], j, b)
                store(out[i + 2], j, c)
                store(out[i + 3], j, d)


@routine
def draw_regressions(latents: Latents, rng: Generator) -> None:
    """Each from its conjugate posterior. A yes/no coordinate's residual variance is 1 by convention."""
    _find_products(latents)
    factor, slopes, n_fixed = latents.factor, latents.vector, latents.n_fixed
    for a in range(latents.n_latent):
        for j in range(n_fixed + latents.n_latent):
            latents.precision[a][j] = 0.0
    for a in range(latents.n_latent):
        k, own = latents.n_regressors[a], n_fixed + a
        # Under the same ridge, the last regression's factor already covers its regressors.
        known = latents.n_regressors[a - 1] if a and latents.ridge[a] == latents.ridge[a - 1] else 0
        for i in range(known, k + 1):
            source = latents.products[i if i < k else own]
            for j in range(i):
                factor[i][j] = source[j]
            factor[i][i] = source[i] + latents.ridge[a] if i < k else source[own] + 1.0
        cholesky(factor, factor, known, k + 1, 0.0)
        sd = 1.0 if latents.is_binary[a] else 1 / (factor[k][k] * math.sqrt(2 * rng.standard_gamma(latents.df / 2)))
        last, mirror = latents.last_slopes[a], _MIRROR if latents.last_sds[a] else 0.0
        # The last slopes' departure from their mean, on the scale where it is standard normal, is partly mirrored.
        for j in range(k):
            slopes[j] = last[j] / factor[j][j] - factor[k][j]
            for h in range(j):
                slopes[h] += factor[j][h] * last[j]
        kept, fresh = -mirror * sd / (latents.last_sds[a] or 1.0), sd * math.sqrt(1 - mirror * mirror)
        for j in range(k):
            slopes[j] = factor[k][j] + kept * slopes[j] + fresh * rng.standard_normal()
        backward(factor, k, slopes)
        copy(slopes, last, k)
        latents.last_sds[a] = sd
        for j in range(own + 1):
            slopes[j] = -slopes[j] / sd if j < k else 0.0
        slopes[own] = 1 / sd
        for b in range(a + 1):
            row, weight = latents.precision[b], slopes[n_fixed + b]
            for j in range(own + 1):
                row[j] += weight * slopes[j]


@inline
def _pull(latents: Latents, unit: int, coordinate: int) -> float:
    """How far a normal lies from its mean given all the unit's others, over its variance given them."""
    z, precision, pull = latents.z[unit], latents.precision[coordinate], splat(0.0)
    for j in range(0, latents.n_fixed + latents.n_latent, LANES):
        pull += load(z, j) * load(precision, j)
    return total(pull)


@routine
def move_bounded(latents: Latents, rng: Generator) -> None:
    """A slice step (Neal 2003) for each normal that a known value only bounds."""
    for at in range(latents.n_bounded):
        unit, a = latents.bounded_units[at], latents.bounded_coordinates[at]
        z, own = latents.z[unit], latents.n_fixed + a
        variance = 1 / latents.precision[a][own]
        away = _pull(latents, unit, a) * variance
        mean, reach = z[own] - away, math.sqrt(away * away + 2 * variance * rng.standard_exponential())
        low, high = max(latents.low[at], mean - reach), min(latents.high[at], mean + reach)
        z[own] = low + rng.random() * (high - low)


@routine
def propose(latents: Latents, angle: float, rng: Generator) -> None:
    """A unit's gaps move together, by a Crank-Nicolson step about their conditional mean.

    At a right `angle` the new normals are independent of the present ones. Less keeps them near, and more mirrors them.
    The move leaves the copula invariant, so only the outcome decides whether to accept it.
    """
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
            step[i] = _pull(latents, unit, lacking[i])
        forward(factor, count, step, step)
        for i in range(count):
            step[i] = (kept - 1) * step[i] + fresh * rng.standard_normal()
        backward(factor, count, step)
        for i in range(count):
            latents.proposed[first + i] = latents.z[unit][latents.n_fixed + lacking[i]] + step[i]


@inline
def _code(latents: Latents, gap: int) -> int:
    step = int((latents.proposed[gap] + GRID_REACH) * (GRID / (2 * GRID_REACH)))
    return latents.grid[latents.gap_coordinates[gap]][max(0, min(step, GRID - 1))]


@kernel
def read_codes(latents: Latents) -> None:
    """What the proposed normals stand for. With several coordinates, a slot's level is the first that says yes."""
    for slot in range(latents.n_slots):
        first, count = latents.slot_starts[slot], latents.slot_starts[slot + 1] - latents.slot_starts[slot]
        if count == 1:
            latents.codes[slot] = _code(latents, first)
        else:
            level = 0
            while level < count and not _code(latents, first + level):
                level += 1
            latents.codes[slot] = level
    for at in range(latents.n_conditional):
        decided = latents.decided_codes[at][latents.codes[latents.deciding_slots[at]]]
        if decided >= 0:
            latents.codes[latents.conditional_slots[at]] = decided


@routine
def keep_proposed(latents: Latents, accepted: Ints) -> None:
    for unit in range(latents.n_units):
        if accepted[unit]:
            for gap in range(latents.gap_starts[unit], latents.gap_starts[unit + 1]):
                latents.z[unit][latents.n_fixed + latents.gap_coordinates[gap]] = latents.proposed[gap]
