"""A GLM's likelihood with a normal effect for each cluster integrated out.

The integral is the Gaussian variational bound of Ormerod and Wand (2012). Each effect gets the normal distribution,
with a mean and a standard deviation (its doubt), that maximises the expected log likelihood less its divergence from
the prior. That is exact for a Gaussian outcome. The expectation is a sum over a few nodes, so the inner likelihood is
the family's own, on a weighted copy of the rows for each node. Since all else is at a maximum, the derivative in the
linear predictor is just the residuals summed over the copies.
"""

from __future__ import annotations

import math

from bayesift.arrays import Floats
from bayesift.families.base import RESIDUAL, WEIGHT, Likelihood, Point
from bayesift.families.grouped import (
    COUPLING,
    DOUBT,
    EFFECT,
    FIRST_OWN,
    INFORMATION,
    LONGEST_STEP,
    MOST_STEPS,
    SIZE,
    has_risen,
    is_settled,
    log_size_prior,
    size_curvature,
    size_step,
)
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.linalg import copy
from bayesift.runtime.simd import LANES, load, splat, store

# By cluster: the start of a step, the step, the lower row of the curvature in effect and doubt, that matrix's inverse,
# and how both would follow the log size.
_OLD_EFFECT, _OLD_DOUBT, _EFFECT_STEP, _DOUBT_STEP, _MIXED, _DOUBT_CURVATURE = range(FIRST_OWN, FIRST_OWN + 6)
_INVERSE_EFFECT, _INVERSE_MIXED, _INVERSE_DOUBT, _EFFECT_FOLLOWS, _DOUBT_FOLLOWS = range(FIRST_OWN + 6, FIRST_OWN + 11)
KEPT_ROWS = FIRST_OWN + 11
_TILT = 3
"""A row of the point: the weights times the nodes, summed over the copies."""
_ETA, _FIRST, _SECOND = range(3)
"""Rows of the scratch."""


@routine
def _bound(family: Likelihood, eta: Floats, point: Point) -> float:
    n, groups, kept = family.n, family.groups, point.by_group
    effect, doubt, size = kept[EFFECT], kept[DOUBT], kept[SIZE][0]
    at_nodes, centre, spread = point.scratch[_ETA], point.scratch[_FIRST], point.scratch[_SECOND]
    for i in range(n):
        centre[i], spread[i] = eta[i] + effect[groups.of_row[i]], doubt[groups.of_row[i]]
    for node in range(groups.n_nodes):
        for i in range(0, n, LANES):
            store(at_nodes, node * n + i, load(centre, i) + load(spread, i) * groups.nodes[node])
    value = groups.inner.evaluate(groups.inner, at_nodes, point.inner) + log_size_prior(size)
    for g in range(groups.count):
        value += math.log(doubt[g] / size) + 0.5 - 0.5 * (effect[g] ** 2 + doubt[g] ** 2) / size**2
    return value


@routine
def _sum_copies(family: Likelihood, point: Point) -> None:
    """Fills the point's rows, and each cluster's slopes (in the rows for its step) and curvatures."""
    n, groups, kept, rows, inner = family.n, family.groups, point.by_group, point.rows, point.inner.rows
    tilted_residual, twice_tilted = point.scratch[_FIRST], point.scratch[_SECOND]
    for i in range(0, n, LANES):
        residual = tilted = weight = once = twice = splat(0.0)
        for node in range(groups.n_nodes):
            z, r, w = groups.nodes[node], load(inner[RESIDUAL], node * n + i), load(inner[WEIGHT], node * n + i)
            residual, tilted = residual + r, tilted + r * z
            weight, once, twice = weight + w, once + w * z, twice + w * (z * z)
        store(rows[RESIDUAL], i, residual)
        store(rows[WEIGHT], i, weight)
        store(rows[_TILT], i, once)
        store(tilted_residual, i, tilted)
        store(twice_tilted, i, twice)
    for row in (_EFFECT_STEP, _DOUBT_STEP, INFORMATION, _MIXED, _DOUBT_CURVATURE):
        for g in range(groups.count):
            kept[row][g] = 0.0
    for i in range(n):
        g = groups.of_row[i]
        kept[_EFFECT_STEP][g] += rows[RESIDUAL][i]
        kept[_DOUBT_STEP][g] += tilted_residual[i]
        kept[INFORMATION][g] += rows[WEIGHT][i]
        kept[_MIXED][g] += rows[_TILT][i]
        kept[_DOUBT_CURVATURE][g] += twice_tilted[i]


@inline
def _solve(point: Point, g: int, for_effect: float, for_doubt: float) -> tuple[float, float]:
    kept = point.by_group
    mixed = kept[_INVERSE_MIXED][g]
    return (
        kept[_INVERSE_EFFECT][g] * for_effect + mixed * for_doubt,
        mixed * for_effect + kept[_INVERSE_DOUBT][g] * for_doubt,
    )


@routine
def _newton_step(family: Likelihood, point: Point) -> tuple[float, float, float]:
    """Sets the clusters' steps. Returns the squared decrement, and the log size's step and curvature."""
    _sum_copies(family, point)
    kept, size = point.by_group, point.by_group[SIZE][0]
    precision, slope, curvature, effective, decrement = 1 / size**2, 1 - size, size, 0.0, 0.0
    for g in range(family.groups.count):
        effect, doubt, mixed = kept[EFFECT][g], kept[DOUBT][g], kept[_MIXED][g]
        first, second = kept[INFORMATION][g] + precision, kept[_DOUBT_CURVATURE][g] + precision + 1 / doubt**2
        inverse = 1 / (first * second - mixed * mixed)
        kept[_INVERSE_EFFECT][g], kept[_INVERSE_DOUBT][g] = second * inverse, first * inverse
        kept[_INVERSE_MIXED][g] = -mixed * inverse
        effect_slope = kept[_EFFECT_STEP][g] - precision * effect
        doubt_slope = kept[_DOUBT_STEP][g] - precision * doubt + 1 / doubt
        kept[_EFFECT_STEP][g], kept[_DOUBT_STEP][g] = _solve(point, g, effect_slope, doubt_slope)
        effect_follows, doubt_follows = _solve(point, g, 2 * precision * effect, 2 * precision * doubt)
        kept[_EFFECT_FOLLOWS][g], kept[_DOUBT_FOLLOWS][g] = effect_follows, doubt_follows
        decrement += effect_slope * kept[_EFFECT_STEP][g] + doubt_slope * kept[_DOUBT_STEP][g]
        slope += precision * (effect**2 + doubt**2) - 1 + effect_follows * effect_slope + doubt_follows * doubt_slope
        curvature += 2 * precision * (effect * (effect - effect_follows) + doubt * (doubt - doubt_follows))
        effective += (kept[INFORMATION][g] / first) ** 2
    curvature = size_curvature(curvature, effective)
    step = size_step(slope, curvature)
    for g in range(family.groups.count):
        kept[_EFFECT_STEP][g] += step * kept[_EFFECT_FOLLOWS][g]
        kept[_DOUBT_STEP][g] += step * kept[_DOUBT_FOLLOWS][g]
    return decrement + slope * step, step, curvature


@routine
def _move(family: Likelihood, point: Point, length: float, size: float) -> None:
    kept = point.by_group
    kept[SIZE][0] = size
    for g in range(family.groups.count):
        doubt = kept[_OLD_DOUBT][g]
        kept[EFFECT][g] = kept[_OLD_EFFECT][g] + length * max(-LONGEST_STEP, min(kept[_EFFECT_STEP][g], LONGEST_STEP))
        kept[DOUBT][g] = doubt + length * max(-0.9 * doubt, min(kept[_DOUBT_STEP][g], doubt))


@routine
def _maximise(family: Likelihood, eta: Floats, point: Point) -> float:
    """From the effects that the point holds. Minus infinity if it does not get there."""
    groups, kept, rows = family.groups, point.by_group, point.rows
    value = _bound(family, eta, point)
    for _ in range(MOST_STEPS):
        decrement, step, curvature = _newton_step(family, point)
        if not (abs(value) < math.inf and decrement < math.inf):
            break
        size, before, length = kept[SIZE][0], value, 1.0
        copy(kept[EFFECT], kept[_OLD_EFFECT], groups.count)
        copy(kept[DOUBT], kept[_OLD_DOUBT], groups.count)
        _move(family, point, length, size * math.exp(step))
        if is_settled(point, decrement, value):
            unit = 1 / math.sqrt(curvature)
            for i in range(family.n):
                g, weight, tilt = groups.of_row[i], rows[WEIGHT][i], rows[_TILT][i]
                rows[RESIDUAL][i] -= weight * kept[_EFFECT_STEP][g] + tilt * kept[_DOUBT_STEP][g]
                rows[COUPLING][i] = unit * (weight * kept[_EFFECT_FOLLOWS][g] + tilt * kept[_DOUBT_FOLLOWS][g])
            return value + 0.5 * decrement
        value = _bound(family, eta, point)
        while not has_risen(value, before) and length > 1e-6:
            length *= 0.25
            _move(family, point, length, size * math.exp(length * step))
            value = _bound(family, eta, point)
    return -math.inf


def evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    kept, inner, value = point.by_group, point.inner, -math.inf
    inner.holds_dispersion = point.holds_dispersion
    for afresh in range(1 if point.dispersion == 0 or kept[SIZE][0] == 0 else 0, 2):
        inner.dispersion = point.dispersion
        if afresh:
            kept[SIZE][0] = 0.5
            for g in range(family.groups.count):
                kept[EFFECT][g], kept[DOUBT][g] = 0.0, 0.2
        value = _maximise(family, eta, point)
        if value > -math.inf:
            point.dispersion = inner.dispersion or 1.0
            return value
    kept[SIZE][0] = 0.0
    return value


def curve(family: Likelihood, point: Point, z: Floats, out: Floats) -> None:
    groups, weight, tilt = family.groups, point.rows[WEIGHT], point.rows[_TILT]
    effect, doubt = point.scratch[_FIRST], point.scratch[_SECOND]
    for g in range(groups.count + 1):
        effect[g] = doubt[g] = 0.0
    for i in range(family.n):
        effect[groups.of_row[i]] += weight[i] * z[i]
        doubt[groups.of_row[i]] += tilt[i] * z[i]
    for g in range(groups.count):
        effect[g], doubt[g] = _solve(point, g, effect[g], doubt[g])
    for i in range(family.n):
        out[i] = weight[i] * (z[i] - effect[groups.of_row[i]]) - tilt[i] * doubt[groups.of_row[i]]
