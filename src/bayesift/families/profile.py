"""A likelihood with parameters of its own, such as cutpoints or a scale, that are maximised at every linear predictor.

A dispersion is orthogonal to the coefficients, and these are not. So the curvature in the linear predictor is that of
the profile likelihood: the rows' weights, less what is lost by not knowing the parameters.

The family's kernel, `Likelihood.at_nuisance`, reads the parameters from the point. It fills in each row's residual and
weight, the parameters' slopes and the lower triangle of their `information`, and for each parameter a row of
`coupling`, with minus the second derivative in it and in each row's linear predictor.
"""

from __future__ import annotations

import math

from bayesift.arrays import Floats, Ints
from bayesift.families.base import (
    RESIDUAL,
    SLOPES,
    VALUES,
    Likelihood,
    Point,
    diagonal_curve,
    diagonal_inform,
)
from bayesift.runtime.jit import routine
from bayesift.runtime.linalg import backward, cholesky, copy, cross, dot, forward
from bayesift.runtime.simd import LANES, load, store
from bayesift.runtime.structs import Matrix

_STEP, _START = SLOPES + 1, SLOPES + 2
FREE = SLOPES + 3
"""From here on, the kernel may use the rows of `Point.nuisance` as it likes."""
_MOST_STEPS, _LONGEST_STEP = 100, 2.0
_SETTLED, _SETTLED_FOR_DRAWS = 1e-5, 0.05
"""Below this squared decrement, the last step is taken on paper. Draws need fewer digits than modes."""


@routine
def _newton_step(count: int, point: Point) -> float:
    """Sets the step and returns the squared decrement. A ridge grows until the curvature is positive."""
    kept, factor, ridge = point.nuisance, point.factor, 0.0
    while ridge < 1e15:
        for a in range(count):
            copy(point.information[a], factor[a], a + 1)
            factor[a][a] += ridge
        if cholesky(factor, factor, 0, count, 0.0):
            decrement = forward(factor, count, kept[SLOPES], kept[_STEP])
            backward(factor, count, kept[_STEP])
            return decrement
        ridge = max(10 * ridge, 1e-6)
    return math.nan


@routine
def _subtract_coupled(family: Likelihood, point: Point, amounts: Floats, out: Floats) -> None:
    for a in range(family.n_nuisance):
        coupling, amount = point.coupling[a], amounts[a]
        if amount != 0:
            for i in range(0, family.n, LANES):
                store(out, i, load(out, i) - load(coupling, i) * amount)


@routine
def _maximise(family: Likelihood, eta: Floats, point: Point) -> float:
    """From the parameters that the point holds. Minus infinity if it does not get there."""
    count, values = family.n_nuisance, point.nuisance[VALUES]
    step, start = point.nuisance[_STEP], point.nuisance[_START]
    value = family.at_nuisance(family, eta, point)
    for _ in range(_MOST_STEPS):
        decrement = _newton_step(count, point)
        if not (abs(value) < math.inf and decrement < math.inf):
            break
        if decrement < (_SETTLED_FOR_DRAWS if point.holds_dispersion else _SETTLED):
            for a in range(count):
                values[a] += step[a]
            _subtract_coupled(family, point, step, point.rows[RESIDUAL])
            return value + 0.5 * decrement
        copy(values, start, count)
        length, least = 1.0, value - 1e-9 - 1e-13 * abs(value)
        for a in range(count):
            length = min(length, _LONGEST_STEP / abs(step[a]))
        for _ in range(20):
            for a in range(count):
                values[a] = start[a] + length * step[a]
            value, length = family.at_nuisance(family, eta, point), 0.25 * length
            if value >= least:
                break
    return -math.inf


def evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    value = _maximise(family, eta, point)
    if value == -math.inf:
        for a in range(family.n_nuisance):
            point.nuisance[VALUES][a] = family.null_nuisance[a]
        value = _maximise(family, eta, point)
    return value


_diagonal_curve, _diagonal_inform = routine(diagonal_curve), routine(diagonal_inform)


def curve(family: Likelihood, point: Point, z: Floats, out: Floats) -> None:
    count, factor, follows = family.n_nuisance, point.factor, point.nuisance[_STEP]
    for a in range(count):
        follows[a] = dot(point.coupling[a], z, family.n)
    forward(factor, count, follows, follows)
    backward(factor, count, follows)
    _diagonal_curve(family, point, z, out)
    _subtract_coupled(family, point, follows, out)


def inform(family: Likelihood, point: Point, columns: Ints, k: int, out: Matrix, buffer: Matrix) -> None:
    """The loss is a sum over independent directions of the parameters."""
    count, direction, by_row, lost = family.n_nuisance, point.nuisance[_STEP], point.scratch[0], point.scratch[1]
    _diagonal_inform(family, point, columns, k, out, buffer)
    for a in range(count):
        for b in range(count):
            direction[b] = 1.0 if a == b else 0.0
        backward(point.factor, a + 1, direction)
        for i in range(0, family.n, LANES):
            store(by_row, i, 0.0)
        _subtract_coupled(family, point, direction, by_row)
        cross(family.x, columns, k, family.n, by_row, by_row, lost, lost)
        for i in range(k):
            for j in range(i + 1):
                out[i][j] -= lost[i] * lost[j]
