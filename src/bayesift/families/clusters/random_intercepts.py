"""A GLM's likelihood with a normal effect for each cluster integrated out.

The integral is a variational bound. Each effect's posterior is taken to be that of T(z), where z is standard normal and
T is the rising function that maximises the expected log likelihood less the divergence from the prior. Where T is a
straight line this is the bound of Ormerod and Wand (2012), which is exact for a Gaussian outcome. Small clusters that
differ widely have lopsided posteriors, for which T needs two more terms. Its coefficients are the cluster's shape.

The expectation is a sum over a few nodes, so the inner likelihood is the family's own, on a weighted copy of the rows
for each node. Since all else is at a maximum, the derivative in the linear predictor is just the residuals summed over
the copies. Each cluster has a small system of equations, and all are solved together, an entry at a time.
"""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Floats
from bayesift.families.base import POINT_ROWS, RESIDUAL, WEIGHT, Likelihood, Point, RowGroups
from bayesift.families.clusters.newton import (
    COUPLING,
    DOUBT,
    EFFECT,
    FIRST_OWN,
    INFORMATION,
    LONGEST_STEP,
    MOST_STEPS,
    MOST_TERMS,
    SIZE,
    has_risen,
    is_settled,
    log_size_prior,
    size_curvature,
    size_step,
)
from bayesift.runtime import simd
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.linalg import copy, dot
from bayesift.runtime.simd import LANES, load, splat, store, total
from bayesift.runtime.structs import Matrix

STRAIGHT = 2
"""The terms of a T that does not bend."""
_BEND_WIDTH = 2.0
"""In standard deviations of z. A sharper bend would need more nodes."""
# By cluster, a row each: T's slope at one node, and the share of its step that may be taken.
_RISE, _SHARE = range(FIRST_OWN, FIRST_OWN + 2)
# Then a row for each term: the shape at the start of a step, how it would follow the log size, and the step. After
# the step comes the lower triangle of the curvature, which becomes its Cholesky factor.
_OLD, _FOLLOWS, _STEP = range(FIRST_OWN + 2, FIRST_OWN + 2 + 3 * MOST_TERMS, MOST_TERMS)
_MOMENTS = POINT_ROWS
"""From this row on, the point holds each row's part in its cluster's slopes, and then in its curvatures."""
_ETA, _SHAPES = range(2)
"""Rows of the scratch."""


def set_nodes(groups: RowGroups, n_terms: int, n_nodes: int) -> Floats:
    """Tabulates T's terms, which are orthonormal, so that the first is the mean. Returns the nodes' masses."""
    z, masses = np.polynomial.hermite_e.hermegauss(n_nodes)
    masses, hyperbola = masses / masses.sum(), np.hypot(z, _BEND_WIDTH)
    values = np.array([np.ones(n_nodes), z, hyperbola, z / hyperbola])[:n_terms]
    slopes = np.array([np.zeros(n_nodes), np.ones(n_nodes), z / hyperbola, _BEND_WIDTH**2 / hyperbola**3])[:n_terms]
    whiten = np.linalg.inv(np.linalg.cholesky((values * masses) @ values.T))
    values = whiten @ values
    first, second = np.tril_indices(n_terms)
    groups.n_terms, groups.n_nodes, groups.n_moments = n_terms, n_nodes, n_terms + len(first)
    groups.moments, groups.slopes = np.vstack([values, values[first] * values[second]]), whiten @ slopes
    # A straight line has one slope, so one node gives the mean of its logarithm.
    groups.slope_masses = np.ones(1) if n_terms == STRAIGHT else masses
    groups.n_slopes, groups.n_kept = len(groups.slope_masses), _STEP + groups.n_moments
    return masses


@inline
def _entry(n_terms: int, a: int, b: int) -> int:
    """The place of a curvature among the moments, where b is at most a."""
    return n_terms + a * (a + 1) // 2 + b


@inline
def _add(out: Floats, values: Floats, factor: float, count: int) -> None:
    for g in range(0, count, LANES):
        store(out, g, load(out, g) + load(values, g) * factor)


@inline
def _subtract_product(out: Floats, one: Floats, other: Floats, count: int) -> None:
    for g in range(0, count, LANES):
        store(out, g, load(out, g) - load(one, g) * load(other, g))


@inline
def _multiply(out: Floats, by: Floats, count: int) -> None:
    for g in range(0, count, LANES):
        store(out, g, load(out, g) * load(by, g))


@inline
def _clear(groups: RowGroups, point: Point, first: int, n_rows: int) -> None:
    for row in range(first, first + n_rows):
        cells = point.by_group[row]
        for g in range(0, groups.width, LANES):
            store(cells, g, 0.0)


@routine
def _set_rise(groups: RowGroups, point: Point, shape: int, node: int, out: Floats) -> None:
    """Each cluster's slope of T at a node, for the shape that starts at a given row."""
    for g in range(0, groups.count, LANES):
        rise = splat(0.0)
        for a in range(1, groups.n_terms):
            rise += load(point.by_group[shape + a], g) * groups.slopes[a][node]
        store(out, g, rise)


@inline
def _place_nodes(family: Likelihood, eta: Floats, point: Point, n_terms: int) -> None:
    n, groups, at_nodes, shapes = family.n, family.groups, point.scratch[_ETA], point.scratch[_SHAPES]
    of_row, values, kept = groups.of_row, groups.moments, point.by_group
    for i in range(n):
        g = of_row[i]
        for a in range(n_terms):
            shapes[a * n + i] = kept[EFFECT + a][g]
    for node in range(groups.n_nodes):
        for i in range(0, n, LANES):
            shifted = load(eta, i) + load(shapes, i)
            for a in range(1, n_terms):
                shifted += load(shapes, a * n + i) * values[a][node]
            store(at_nodes, node * n + i, shifted)


@routine
def _bound(family: Likelihood, eta: Floats, point: Point) -> float:
    groups, kept = family.groups, point.by_group
    count, size, rise = groups.count, kept[SIZE][0], kept[_RISE]
    # A constant number of terms lets the compiler unroll the loops over them.
    if groups.n_terms == STRAIGHT:
        _place_nodes(family, eta, point, STRAIGHT)
    else:
        _place_nodes(family, eta, point, MOST_TERMS)
    value = groups.inner.evaluate(groups.inner, point.scratch[_ETA], point.inner) + log_size_prior(size)
    for a in range(groups.n_terms):
        value -= 0.5 * dot(kept[EFFECT + a], kept[EFFECT + a], count) / size**2
    for node in range(groups.n_slopes):
        _set_rise(groups, point, EFFECT, node, rise)
        store(rise, count, size)
        logs = splat(0.0)
        for g in range(0, count, LANES):
            logs += simd.log(load(rise, g) * (1 / size))
        value += groups.slope_masses[node] * total(logs)
    return value + 0.5 * count


@inline
def _set_moments(family: Likelihood, point: Point, copies: Floats, first: int, count: int) -> None:
    """Two or three of the point's moments in one pass, as sums over the copies of each row."""
    n, factors, rows, last = family.n, family.groups.moments, point.rows, first + count - 1
    n_nodes, for_a, for_b, for_c = family.groups.n_nodes, factors[first], factors[first + 1], factors[last]
    for i in range(0, n, LANES):
        a = b = c = splat(0.0)
        for node in range(n_nodes):
            value = load(copies, node * n + i)
            a, b, c = a + value * for_a[node], b + value * for_b[node], c + value * for_c[node]
        store(rows[_MOMENTS + first], i, a)
        store(rows[_MOMENTS + first + 1], i, b)
        if count == 3:
            store(rows[_MOMENTS + last], i, c)


@inline
def _sum_copies(family: Likelihood, point: Point, n_terms: int) -> None:
    """Fills the point's moments, and adds them up by cluster."""
    groups, kept, rows, inner = family.groups, point.by_group, point.rows, point.inner.rows
    n_moments, of_row, at_once = _entry(n_terms, n_terms, 0), groups.of_row, 3 if n_terms == STRAIGHT else 2
    for m in range(0, n_terms, 2):
        _set_moments(family, point, inner[RESIDUAL], m, 2)
    for m in range(n_terms, n_moments, at_once):
        _set_moments(family, point, inner[WEIGHT], m, at_once)
    _clear(groups, point, _STEP, n_moments)
    for i in range(family.n):
        g = of_row[i]
        for m in range(n_moments):
            kept[_STEP + m][g] += rows[_MOMENTS + m][i]


@routine
def _add_divergence(groups: RowGroups, point: Point) -> None:
    """Adds the prior's and the entropy's parts to each cluster's slopes and curvatures."""
    kept, count, n_terms = point.by_group, groups.count, groups.n_terms
    precision, inverse = 1 / kept[SIZE][0] ** 2, kept[_RISE]
    for a in range(n_terms):
        _add(kept[_STEP + a], kept[EFFECT + a], -precision, count)
        diagonal = kept[_STEP + _entry(n_terms, a, a)]
        for g in range(count):
            diagonal[g] += precision
    for node in range(groups.n_slopes):
        mass = groups.slope_masses[node]
        _set_rise(groups, point, EFFECT, node, inverse)
        for g in range(count):
            inverse[g] = 1 / inverse[g]
        for a in range(1, n_terms):
            _add(kept[_STEP + a], inverse, mass * groups.slopes[a][node], count)
        _multiply(inverse, inverse, count)
        for a in range(1, n_terms):
            for b in range(1, a + 1):
                factor = mass * groups.slopes[a][node] * groups.slopes[b][node]
                _add(kept[_STEP + _entry(n_terms, a, b)], inverse, factor, count)


@routine
def _factorise(groups: RowGroups, point: Point) -> None:
    """Each cluster's Cholesky factor, with reciprocals on its diagonal."""
    kept, count, n_terms = point.by_group, groups.count, groups.n_terms
    for a in range(n_terms):
        for b in range(a + 1):
            entry = kept[_STEP + _entry(n_terms, a, b)]
            for c in range(b):
                one, other = kept[_STEP + _entry(n_terms, a, c)], kept[_STEP + _entry(n_terms, b, c)]
                _subtract_product(entry, one, other, count)
            if b < a:
                _multiply(entry, kept[_STEP + _entry(n_terms, b, b)], count)
            else:
                for g in range(count):
                    entry[g] = 1 / math.sqrt(entry[g])


@routine
def _forward(groups: RowGroups, point: Point, first: int) -> None:
    """The first half of solving each cluster's equations in place, for the right side that starts at a given row."""
    kept, count, n_terms = point.by_group, groups.count, groups.n_terms
    for a in range(n_terms):
        for b in range(a):
            _subtract_product(kept[first + a], kept[_STEP + _entry(n_terms, a, b)], kept[first + b], count)
        _multiply(kept[first + a], kept[_STEP + _entry(n_terms, a, a)], count)


@routine
def _backward(groups: RowGroups, point: Point, first: int) -> None:
    kept, count, n_terms = point.by_group, groups.count, groups.n_terms
    for a in range(n_terms - 1, -1, -1):
        for b in range(a + 1, n_terms):
            _subtract_product(kept[first + a], kept[_STEP + _entry(n_terms, b, a)], kept[first + b], count)
        _multiply(kept[first + a], kept[_STEP + _entry(n_terms, a, a)], count)


@routine
def _newton_step(family: Likelihood, point: Point) -> tuple[float, float, float]:
    """Sets the clusters' steps. Returns the squared decrement, and the log size's step and curvature."""
    groups, kept = family.groups, point.by_group
    count, size, information = groups.count, kept[SIZE][0], kept[INFORMATION]
    if groups.n_terms == STRAIGHT:
        _sum_copies(family, point, STRAIGHT)
    else:
        _sum_copies(family, point, MOST_TERMS)
    copy(kept[_STEP + groups.n_terms], information, count)
    _add_divergence(groups, point)
    _factorise(groups, point)
    precision, effective = 1 / size**2, 0.0
    for g in range(count):
        effective += (information[g] / (information[g] + precision)) ** 2
    slope, curvature, decrement = 1 - size - count, size, 0.0
    for a in range(groups.n_terms):
        shape, follows = kept[EFFECT + a], kept[_FOLLOWS + a]
        for g in range(count):
            follows[g] = 2 * precision * shape[g]
    _forward(groups, point, _STEP)
    _forward(groups, point, _FOLLOWS)
    for a in range(groups.n_terms):
        steps, follows = kept[_STEP + a], kept[_FOLLOWS + a]
        squares = precision * dot(kept[EFFECT + a], kept[EFFECT + a], count)
        decrement += dot(steps, steps, count)
        slope += squares + dot(follows, steps, count)
        curvature += 2 * squares - dot(follows, follows, count)
    curvature = size_curvature(curvature, effective)
    step = size_step(slope, curvature)
    for a in range(groups.n_terms):
        _add(kept[_STEP + a], kept[_FOLLOWS + a], step, count)
    _backward(groups, point, _STEP)
    return decrement + slope * step, step, curvature


@routine
def _limit_steps(groups: RowGroups, point: Point) -> None:
    """No effect moves far, and T's slope neither doubles nor loses over nine tenths at any node."""
    kept, count = point.by_group, groups.count
    share, rise, change, effect_step = kept[_SHARE], kept[_RISE], kept[_OLD], kept[_STEP]
    for g in range(count):
        share[g] = LONGEST_STEP / max(abs(effect_step[g]), LONGEST_STEP)
    for node in range(groups.n_slopes):
        _set_rise(groups, point, EFFECT, node, rise)
        _set_rise(groups, point, _STEP, node, change)
        for g in range(count):
            share[g] = min(share[g], rise[g] / max(rise[g], change[g], change[g] / -0.9))
    for a in range(groups.n_terms):
        copy(kept[EFFECT + a], kept[_OLD + a], count)


@routine
def _move(groups: RowGroups, point: Point, length: float, size: float) -> None:
    kept, share = point.by_group, point.by_group[_SHARE]
    kept[SIZE][0] = size
    for a in range(groups.n_terms):
        shape, old, step = kept[EFFECT + a], kept[_OLD + a], kept[_STEP + a]
        for g in range(groups.count):
            shape[g] = old[g] + length * share[g] * step[g]


@inline
def _response(rows: Matrix, kept: Matrix, row: int, g: int, change: int, n_terms: int) -> float:
    """What a row's residual loses by the change of its cluster's shape that starts at a given row."""
    loss = 0.0
    for a in range(n_terms):
        loss += rows[_MOMENTS + _entry(n_terms, a, 0)][row] * kept[change + a][g]
    return loss


@inline
def _fill_rows(family: Likelihood, point: Point, curvature: float, n_terms: int) -> None:
    """The residuals after the last step, the weights, and the coupling with the size."""
    rows, kept, of_row, unit = point.rows, point.by_group, family.groups.of_row, 1 / math.sqrt(curvature)
    _backward(family.groups, point, _FOLLOWS)
    copy(rows[_MOMENTS + n_terms], rows[WEIGHT], family.n)
    for i in range(family.n):
        g = of_row[i]
        rows[RESIDUAL][i] = rows[_MOMENTS][i] - _response(rows, kept, i, g, _STEP, n_terms)
        rows[COUPLING][i] = unit * _response(rows, kept, i, g, _FOLLOWS, n_terms)


@routine
def _maximise(family: Likelihood, eta: Floats, point: Point) -> float:
    """From the shapes that the point holds. Minus infinity if it does not get there."""
    groups, value = family.groups, _bound(family, eta, point)
    for _ in range(MOST_STEPS):
        decrement, step, curvature = _newton_step(family, point)
        if not (abs(value) < math.inf and decrement < math.inf):
            break
        size, before, length = point.by_group[SIZE][0], value, 1.0
        _limit_steps(groups, point)
        _move(groups, point, length, size * math.exp(step))
        if is_settled(point, decrement, value):
            if groups.n_terms == STRAIGHT:
                _fill_rows(family, point, curvature, STRAIGHT)
            else:
                _fill_rows(family, point, curvature, MOST_TERMS)
            return value + 0.5 * decrement
        value = _bound(family, eta, point)
        while not has_risen(value, before) and length > 1e-6:
            length *= 0.25
            _move(groups, point, length, size * math.exp(length * step))
            value = _bound(family, eta, point)
    return -math.inf


def evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    kept, inner, value = point.by_group, point.inner, -math.inf
    inner.holds_dispersion = point.holds_dispersion
    is_new = point.dispersion == 0 or kept[SIZE][0] == 0
    for afresh in range(1 if is_new else 0, 2):
        inner.dispersion = point.dispersion
        if afresh:
            kept[SIZE][0] = 0.5
            for row in range(EFFECT, EFFECT + family.groups.n_terms):
                for g in range(family.groups.count):
                    kept[row][g] = 0.2 if row == DOUBT else 0.0
        value = _maximise(family, eta, point)
        if value > -math.inf:
            point.dispersion = inner.dispersion or 1.0
            return value
    kept[SIZE][0] = 0.0
    return value


@inline
def _curve(family: Likelihood, point: Point, z: Floats, out: Floats, n_terms: int) -> None:
    groups, kept, rows, of_row = family.groups, point.by_group, point.rows, family.groups.of_row
    _clear(groups, point, _OLD, n_terms)
    for i in range(family.n):
        g, value = of_row[i], z[i]
        for a in range(n_terms):
            kept[_OLD + a][g] += rows[_MOMENTS + _entry(n_terms, a, 0)][i] * value
    _forward(groups, point, _OLD)
    _backward(groups, point, _OLD)
    for i in range(family.n):
        out[i] = rows[WEIGHT][i] * z[i] - _response(rows, kept, i, of_row[i], _OLD, n_terms)


def curve(family: Likelihood, point: Point, z: Floats, out: Floats) -> None:
    if family.groups.n_terms == STRAIGHT:
        _curve(family, point, z, out, STRAIGHT)
    else:
        _curve(family, point, z, out, MOST_TERMS)
