"""The Cox partial likelihood with a gamma frailty for each cluster integrated out.

With frailties of mean 1 and variance 1/nu, that integral is exactly the partial likelihood penalised by nu (u - exp u)
for each log frailty u, at its maximum over them, plus a function of nu and the clusters' counts of events (Therneau,
Grambsch and Pankratz 2003). Risk sets tie all the clusters together, so their equations are solved by conjugate
gradients, for one pass over the rows a step however many clusters there are.
"""

from __future__ import annotations

import math

from bayesift.arrays import Floats
from bayesift.families.base import RESIDUAL, WEIGHT, Likelihood, Point
from bayesift.families.clusters.newton import (
    COUPLING,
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
    sum_by_group,
)
from bayesift.families.glm import reduced_log_gamma
from bayesift.runtime.jit import routine
from bayesift.runtime.linalg import copy, dot
from bayesift.runtime.simd import LANES, load, store

# By cluster: the frailty less 1, the start of a step, the step, the slope, and how the effect would follow the log
# size; then the penalty's curvature, the reciprocal of the whole curvature, and what conjugate gradients work with.
_EXCESS, _OLD_EFFECT, _STEP, _SLOPE, _FOLLOWS = range(FIRST_OWN, FIRST_OWN + 5)
_PENALTY, _INVERSE, _LEFT, _DIRECTION, _IMAGE, _SOLUTION = range(FIRST_OWN + 5, FIRST_OWN + 11)
KEPT_ROWS = FIRST_OWN + 11
_EVENTS, _FREQUENCIES = range(2)
"""Rows of the constants: each distinct count of events in a cluster, and how many clusters have it."""
_SPREAD, _CURVED = range(2)
"""Rows of the scratch."""
# Conjugate gradients stop when this share of the squared error is left. Nearly all the information about a column
# that varies only between large clusters cancels, so `curve` needs many digits.
_ROUGH, _FOR_STEPS, _FINE = 3e-2, 1e-3, 1e-9


@routine
def _counts_part(family: Likelihood, nu: float) -> tuple[float, float, float]:
    """What integrating adds to maximising, and its first two derivatives in nu."""
    base, base_first, base_second = reduced_log_gamma(nu)
    value = first = second = 0.0
    for j in range(family.n_constants):
        own, own_first, own_second = reduced_log_gamma(nu + family.constants[_EVENTS][j])
        frequency = family.constants[_FREQUENCIES][j]
        value += frequency * (own - base)
        first += frequency * (own_first - base_first)
        second += frequency * (own_second - base_second)
    return value, first, second


@routine
def _penalised(family: Likelihood, eta: Floats, point: Point) -> float:
    groups, kept, shifted = family.groups, point.by_group, point.scratch[_SPREAD]
    effect, size, penalty = kept[EFFECT], kept[SIZE][0], 0.0
    for i in range(family.n):
        shifted[i] = eta[i] + effect[groups.of_row[i]]
    for g in range(groups.count):
        kept[_EXCESS][g] = math.expm1(effect[g])
        penalty += groups.copies[g] * (effect[g] - kept[_EXCESS][g])
    partial = groups.inner.evaluate(groups.inner, shifted, point.inner)
    return partial + penalty / size**2 + _counts_part(family, 1 / size**2)[0] + log_size_prior(size)


@routine
def _precondition(family: Likelihood, point: Point, vector: Floats, out: Floats) -> None:
    """Solves the equations as they would be if the baseline hazard could change only by a constant factor."""
    kept, pull, stiffness = point.by_group, 0.0, 0.0
    information, inverse = kept[INFORMATION], kept[_INVERSE]
    for g in range(family.groups.count):
        pull += information[g] * inverse[g] * vector[g]
        stiffness += information[g] * inverse[g] * kept[_PENALTY][g]
    level = pull / max(stiffness, 1e-300)
    for g in range(family.groups.count):
        out[g] = inverse[g] * (vector[g] + information[g] * level)


@routine
def _solve(family: Likelihood, point: Point, solution: Floats, by_row: Floats, tolerance: float) -> None:
    """The change of the effects that meets the pull in `_LEFT`. What it does to the residuals is added to `by_row`."""
    groups, kept, spread, curved = family.groups, point.by_group, point.scratch[_SPREAD], point.scratch[_CURVED]
    count, left, direction, image = groups.count, kept[_LEFT], kept[_DIRECTION], kept[_IMAGE]
    for g in range(count):
        solution[g] = 0.0
    _precondition(family, point, left, direction)
    error = dot(left, direction, count)
    enough = tolerance * error
    for _ in range(MOST_STEPS):
        if not error > max(enough, 1e-200):
            return
        for i in range(family.n):
            spread[i] = direction[groups.of_row[i]]
        groups.inner.curve(groups.inner, point.inner, spread, curved)
        sum_by_group(family, curved, image)
        for g in range(count):
            image[g] += kept[_PENALTY][g] * direction[g]
        length = error / dot(direction, image, count)
        for i in range(0, family.n, LANES):
            store(by_row, i, load(by_row, i) - load(curved, i) * length)
        for g in range(count):
            solution[g] += length * direction[g]
            left[g] -= length * image[g]
        _precondition(family, point, left, image)
        before, error = error, dot(left, image, count)
        for g in range(count):
            direction[g] = image[g] + error / before * direction[g]


@routine
def _newton_step(family: Likelihood, point: Point) -> tuple[float, float, float]:
    """Sets the clusters' step and the residuals after it. Returns the decrement, the log size's step and curvature."""
    groups, kept, rows, size = family.groups, point.by_group, point.rows, point.by_group[SIZE][0]
    copy(point.inner.rows[RESIDUAL], rows[RESIDUAL], family.n)
    copy(point.inner.rows[WEIGHT], rows[WEIGHT], family.n)
    sum_by_group(family, rows[RESIDUAL], kept[_SLOPE])
    sum_by_group(family, rows[WEIGHT], kept[INFORMATION])
    nu, effective = 1 / size**2, 0.0
    _, in_nu, bend_in_nu = _counts_part(family, nu)
    for g in range(groups.count):
        copies, excess = groups.copies[g], kept[_EXCESS][g]
        in_nu += copies * (kept[EFFECT][g] - excess)
        kept[_SLOPE][g] -= copies * nu * excess
        kept[_LEFT][g], kept[_PENALTY][g] = 2 * copies * nu * excess, copies * nu * (1 + excess)
        kept[_INVERSE][g] = 1 / (kept[INFORMATION][g] + kept[_PENALTY][g])
        effective += copies * (kept[INFORMATION][g] * kept[_INVERSE][g]) ** 2
    for i in range(0, family.n, LANES):
        store(rows[COUPLING], i, 0.0)
    _solve(family, point, kept[_FOLLOWS], rows[COUPLING], _ROUGH)
    slope, curvature = 1 - size - 2 * nu * in_nu, size - 4 * nu * (in_nu + nu * bend_in_nu)
    for g in range(groups.count):
        curvature -= 2 * groups.copies[g] * nu * kept[_EXCESS][g] * kept[_FOLLOWS][g]
    curvature = size_curvature(curvature, effective)
    step = size_step(slope + dot(kept[_FOLLOWS], kept[_SLOPE], groups.count), curvature)
    for g in range(groups.count):
        kept[_LEFT][g] = kept[_SLOPE][g] + step * 2 * groups.copies[g] * nu * kept[_EXCESS][g]
    _solve(family, point, kept[_STEP], rows[RESIDUAL], _FOR_STEPS)
    return dot(kept[_SLOPE], kept[_STEP], groups.count) + slope * step, step, curvature


@routine
def _move(family: Likelihood, point: Point, length: float, size: float) -> None:
    kept = point.by_group
    kept[SIZE][0] = size
    for g in range(family.groups.count):
        kept[EFFECT][g] = kept[_OLD_EFFECT][g] + length * max(-LONGEST_STEP, min(kept[_STEP][g], LONGEST_STEP))


@routine
def _maximise(family: Likelihood, eta: Floats, point: Point) -> float:
    """From the effects that the point holds. Minus infinity if it does not get there."""
    kept, coupling = point.by_group, point.rows[COUPLING]
    value = _penalised(family, eta, point)
    for _ in range(MOST_STEPS):
        if not abs(value) < math.inf:
            break
        decrement, step, curvature = _newton_step(family, point)
        size, before, length = kept[SIZE][0], value, 1.0
        copy(kept[EFFECT], kept[_OLD_EFFECT], family.groups.count)
        _move(family, point, length, size * math.exp(step))
        if is_settled(point, decrement, value):
            for i in range(0, family.n, LANES):
                store(coupling, i, load(coupling, i) / math.sqrt(curvature))
            return value + 0.5 * decrement
        value = _penalised(family, eta, point)
        while not has_risen(value, before) and length > 1e-6:
            length *= 0.25
            _move(family, point, length, size * math.exp(length * step))
            value = _penalised(family, eta, point)
    return -math.inf


def evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    kept, value = point.by_group, -math.inf
    for afresh in range(1 if point.dispersion == 0 or kept[SIZE][0] == 0 else 0, 2):
        if afresh:
            kept[SIZE][0] = 0.5
            for g in range(family.groups.count):
                kept[EFFECT][g] = 0.0
        value = _maximise(family, eta, point)
        if value > -math.inf:
            point.dispersion = 1.0
            return value
    kept[SIZE][0] = 0.0
    return value


def curve(family: Likelihood, point: Point, z: Floats, out: Floats) -> None:
    inner = family.groups.inner
    inner.curve(inner, point.inner, z, out)
    sum_by_group(family, out, point.by_group[_LEFT])
    _solve(family, point, point.by_group[_SOLUTION], out, _FINE)
