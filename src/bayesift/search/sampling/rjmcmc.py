"""Reversible jump (Green 1995): the state holds a model, its coefficients and the prior's scale.

Under a prior N(0, g P^-1), the linear predictor is spherical within the span of the model's columns, once lengths are
measured with the prior's row weights. So the state is kept as that linear predictor, the score, and every move changes
it along directions of unit length. A new column brings the direction that is orthogonal to the others, along which the
posterior is nearly independent of the rest. Such a move mixes almost as well as one that integrates the coefficients
out, for one pass over the rows in place of a fit, and its target is the exact posterior.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.families.base import RESIDUAL, WEIGHT, Likelihood, new_point, start_from
from bayesift.runtime.jit import inline, kernel, routine
from bayesift.runtime.linalg import backward, cholesky, combine, copy, cross, dot, forward
from bayesift.runtime.simd import LANES, aligned_zeros, load, padded, splat, store, total
from bayesift.runtime.structs import Matrix, pointer
from bayesift.scores.aliasing import DEPENDENT
from bayesift.scores.evidence.scale_mixture import LEAST_PRECISION, log_scale_density
from bayesift.scores.fitting import list_columns
from bayesift.search.sampling.chain import Chain, Coefficients, Walker, exponential, fit_of, uniform

_UNIT, _SPARE, _COSINES, _SINES = range(4)
"""The rows of `Chain.vectors`."""
_ZEROS, _FIRST_DIRECTION = 0, 1
"""The rows of `Chain.directions`."""
_RANDOM_WALK_SHARE = 0.25
"""Of the moves within a model. They keep a chain moving in a one-sided posterior, where Newton's steps overshoot."""


class Snapshot(NamedTuple):
    """What a chain carries from one round to the next, besides its model."""

    score: Floats
    intercept: float
    widening: float


def begin(chain: Chain, walker: Walker, saved: Snapshot | None, varies_scale: bool) -> None:
    """Gives a placed walker its coefficients: those saved, or else its model's mode."""
    likelihood, rules = chain.scorer.family, chain.rules
    forced = int(np.diff(chain.scorer.starts)[-1])
    width = padded(min(rules.max_size * int(rules.widths.max()), rules.max_columns) + forced + 1) + LANES
    chain.drawn, chain.proposed = (_new_coefficients(likelihood, width) for _ in range(2))
    chain.directions, chain.vectors = aligned_zeros(2 * width, likelihood.n + LANES), aligned_zeros(4, width)
    chain.weigh_jump, chain.redraw, chain.varies_scale = weigh_jump, redraw, varies_scale
    if saved is None:
        _start_at_mode(chain, walker)
    else:
        chain.drawn.score[: likelihood.n], chain.drawn.intercept, chain.drawn.widening = saved
    _settle(chain, walker)
    chain.joint = True


def snapshot(chain: Chain) -> Snapshot:
    score = np.zeros(chain.scorer.family.n)
    return Snapshot(score, *_export(chain, score))


def _new_coefficients(likelihood: Likelihood, width: int) -> Coefficients:
    columns = np.zeros(width, dtype=np.int64)
    factor, score = aligned_zeros(width, width), aligned_zeros(likelihood.n + LANES)
    return Coefficients(columns=columns, factor=factor, score=score, point=new_point(likelihood))


@inline
def _normal(chain: Chain) -> float:
    return math.sqrt(2 * exponential(chain)) * math.cos(2 * math.pi * uniform(chain))


@routine
def _inner(n: int, a: Floats, b: Floats, weight: Floats) -> float:
    # Two running sums keep the processor from waiting on each addition.
    even = odd = splat(0.0)
    for i in range(0, n, LANES):
        even, odd = odd, even + load(a, i) * load(b, i) * load(weight, i)
    return total(even + odd)


@routine
def _step(n: int, start: Floats, direction: Floats, length: float, out: Floats) -> None:
    for i in range(0, n, LANES):
        store(out, i, load(start, i) + load(direction, i) * length)


@inline
def _precision(chain: Chain, state: Coefficients) -> float:
    return chain.scorer.precision[state.k] / state.widening


@routine
def _log_prior(chain: Chain, state: Coefficients) -> float:
    """Of the coefficients and the scale. Factors of 2 pi cancel with those of the proposals."""
    precision = _precision(chain, state)
    density = 0.5 * (state.k * math.log(precision) - precision * state.squares)
    if not chain.varies_scale:
        return density
    allowed = state.widening >= 1 and precision >= LEAST_PRECISION
    return density + log_scale_density(chain.scorer, state.k, state.widening) if allowed else -math.inf


@routine
def _evaluate(chain: Chain, state: Coefficients) -> float:
    """Fills in what follows from the score and the intercept, and returns the log posterior given the model."""
    family, eta = chain.scorer.family, chain.work.eta
    for i in range(0, family.n, LANES):
        store(eta, i, load(family.offset, i) + load(state.score, i) + state.intercept)
    start_from(family, chain.drawn.point, state.point)
    state.loglik = family.evaluate(family, eta, state.point)
    state.squares = _inner(family.n, state.score, state.score, family.prior_weight)
    chain.guesses += 1
    return state.loglik + _log_prior(chain, state)


@routine
def _products(chain: Chain, state: Coefficients, k: int, values: Floats, out: Floats) -> None:
    """Of the first k columns with a vector, in the prior's metric."""
    family, weighted = chain.scorer.family, chain.work.weighted
    for i in range(0, family.n, LANES):
        store(weighted, i, load(values, i) * load(family.prior_weight, i))
    cross(family.x, state.columns, k, family.n, weighted, weighted, out, chain.vectors[_SPARE])


@routine
def _append(chain: Chain, state: Coefficients, column: int) -> bool:
    """False if the column depends on the others."""
    k = state.k
    state.columns[k], state.k = column, k + 1
    _products(chain, state, k + 1, chain.scorer.family.x[column], state.factor[k])
    return cholesky(state.factor, state.factor, k, k + 1, DEPENDENT)


@routine
def _remove_from_factor(factor: Matrix, k: int, place: int, cosines: Floats, sines: Floats) -> None:
    """Deletes one row and column from a Cholesky factorisation, by Givens rotations of the rows below it."""
    for i in range(place + 1, k):
        old, new = factor[i], factor[i - 1]
        left = old[place]
        copy(old, new, place)
        for j in range(place + 1, i):
            new[j - 1], left = cosines[j] * old[j] + sines[j] * left, cosines[j] * left - sines[j] * old[j]
        diagonal = 1 / old[i]
        new[i - 1] = 1 / math.sqrt(diagonal * diagonal + left * left)
        cosines[i], sines[i] = diagonal * new[i - 1], left * new[i - 1]


@routine
def _to_rows(chain: Chain, state: Coefficients, coordinates: Floats, out: Floats) -> None:
    """The vector with these coordinates in the orthonormal basis of the columns. It overwrites the coordinates."""
    family = chain.scorer.family
    backward(state.factor, state.k, coordinates)
    combine(family.x, state.columns, state.k, family.n, coordinates, chain.directions[_ZEROS], out)


@routine
def _own_direction(chain: Chain, state: Coefficients, place: int, out: Floats) -> None:
    """The unit vector that one column adds to the span of the others."""
    unit, squares = chain.vectors[_UNIT], 0.0
    for i in range(place):
        unit[i] = 0.0
    for i in range(place, state.k):
        row = state.factor[i]
        unit[i] = ((1.0 if i == place else 0.0) - dot(row[place:], unit[place:], i - place)) * row[i]
        squares += unit[i] * unit[i]
    for i in range(place, state.k):
        unit[i] /= math.sqrt(squares)
    _to_rows(chain, state, unit, out)


@routine
def _curvature(chain: Chain, state: Coefficients, first: int, last: int) -> float:
    """The likelihood's mean curvature along some directions, which is the same for any basis of their span."""
    n, curvature = chain.scorer.family.n, 0.0
    for row in range(first, last):
        curvature += _inner(n, chain.directions[row], chain.directions[row], state.point.rows[WEIGHT])
    return curvature / max(last - first, 1)


@inline
def _coordinate(chain: Chain, state: Coefficients, direction: Floats) -> float:
    return _inner(chain.scorer.family.n, direction, state.score, chain.scorer.family.prior_weight)


@inline
def _slope(chain: Chain, state: Coefficients, direction: Floats) -> float:
    return dot(direction, state.point.rows[RESIDUAL], chain.scorer.family.n)


@routine
def _newton_target(chain: Chain, state: Coefficients, direction: Floats, curvature: float, precision: float) -> float:
    """Where one Newton step from a state would put the coordinate along a direction."""
    pull = _slope(chain, state, direction) + curvature * _coordinate(chain, state, direction)
    return pull / (curvature + precision)


@inline
def _log_normal(distance: float, precision: float) -> float:
    return 0.5 * (math.log(precision) - precision * distance * distance)


@routine
def _drop_column(chain: Chain, state: Coefficients, place: int, direction: Floats) -> None:
    """Takes out a column, with the score's part along the direction that it adds."""
    _own_direction(chain, state, place, direction)
    _step(chain.scorer.family.n, state.score, direction, -_coordinate(chain, state, direction), state.score)
    _remove_from_factor(state.factor, state.k, place, chain.vectors[_COSINES], chain.vectors[_SINES])
    state.k -= 1
    for i in range(place, state.k):
        state.columns[i] = state.columns[i + 1]


@routine
def _change_columns(chain: Chain) -> tuple[bool, int, int]:
    """Makes the proposed state from the present one, with the columns that `chain.spare` lists.

    Returns whether they are independent, and where the directions of those dropped and of those added end.
    """
    now, new, wanted, is_missing = chain.drawn, chain.proposed, chain.spare, chain.work.marks
    _copy_values(chain)
    for i in range(now.k):
        new.columns[i] = now.columns[i]
        copy(now.factor[i], new.factor[i], i + 1)
    for i in range(chain.scorer.flat, wanted.k):
        is_missing[wanted.columns[i]] = True
    row = _FIRST_DIRECTION
    for place in range(now.k - 1, -1, -1):
        if not is_missing[now.columns[place]]:
            _drop_column(chain, new, place, chain.directions[row])
            row += 1
        is_missing[now.columns[place]] = False
    first_added, independent = row, True
    for i in range(chain.scorer.flat, wanted.k):
        if is_missing[wanted.columns[i]] and independent:
            independent = _append(chain, new, wanted.columns[i])
            if independent:
                _own_direction(chain, new, new.k - 1, chain.directions[row])
                row += 1
        is_missing[wanted.columns[i]] = False
    return independent, first_added, row


@inline
def _list_unaliased(chain: Chain, model: Walker) -> int:
    """Lists in `chain.spare` the columns that a fit of the model would have. False if it has a redundant term."""
    return chain.scorer.begin(chain.scorer, chain.work, chain.current, chain.spare, model.terms, model.size)


def weigh_jump(chain: Chain, walker: Walker) -> float:
    """Any set of terms may leave and any other enter. New coordinates are drawn around one Newton step."""
    scorer, proposal, now, new, directions = chain.scorer, chain.proposal, chain.drawn, chain.proposed, chain.directions
    new.key = proposal.key
    list_columns(scorer, chain.spare, proposal.terms, proposal.size)
    independent, first_added, end = _change_columns(chain)
    if not independent and _list_unaliased(chain, proposal):
        independent, first_added, end = _change_columns(chain)
    if not independent:
        return -math.inf

    ratio = -now.loglik - _log_prior(chain, now)
    curvature, precision = _curvature(chain, now, first_added, end), _precision(chain, new)
    for row in range(first_added, end):
        away = _normal(chain) / math.sqrt(curvature + precision)
        coordinate = _newton_target(chain, now, directions[row], curvature, precision) + away
        _step(scorer.family.n, new.score, directions[row], coordinate, new.score)
        ratio -= _log_normal(away, curvature + precision)
    ratio += _evaluate(chain, new)
    curvature, precision = _curvature(chain, new, _FIRST_DIRECTION, first_added), _precision(chain, now)
    for row in range(_FIRST_DIRECTION, first_added):
        target = _newton_target(chain, new, directions[row], curvature, precision)
        ratio += _log_normal(_coordinate(chain, now, directions[row]) - target, curvature + precision)
    return ratio if ratio < math.inf else -math.inf


@routine
def _copy_values(chain: Chain) -> None:
    """Readies the proposed state, except for its columns and their factor, which a move within the model ignores."""
    now, new = chain.drawn, chain.proposed
    new.k, new.intercept, new.widening = now.k, now.intercept, now.widening
    copy(now.score, new.score, chain.scorer.family.n)


@routine
def _decide(chain: Chain, log_ratio: float) -> None:
    """Accepts or refuses a move within the model. `log_ratio` lacks only the present state's log posterior."""
    now, new = chain.drawn, chain.proposed
    if log_ratio - now.loglik - _log_prior(chain, now) > -exponential(chain):
        now.score, new.score = new.score, now.score
        now.point, new.point = new.point, now.point
        now.loglik, now.squares, now.intercept, now.widening = new.loglik, new.squares, new.intercept, new.widening


@routine
def _move_along(chain: Chain, direction: Floats, is_intercept: bool) -> None:
    now, new, n = chain.drawn, chain.proposed, chain.scorer.family.n
    precision = 1e-12 if is_intercept else _precision(chain, now)
    coordinate = 0.0 if is_intercept else _coordinate(chain, now, direction)
    drift = 0.0 if uniform(chain) < _RANDOM_WALK_SHARE else 1.0
    there = _inner(n, direction, direction, now.point.rows[WEIGHT]) + precision
    away = _normal(chain) / math.sqrt(there)
    length = drift * (_slope(chain, now, direction) - precision * coordinate) / there + away
    _copy_values(chain)
    if is_intercept:
        new.intercept += length
    else:
        _step(n, now.score, direction, length, new.score)
    ratio = _evaluate(chain, new) - _log_normal(away, there)
    back = _inner(n, direction, direction, new.point.rows[WEIGHT]) + precision
    returning = drift * (_slope(chain, new, direction) - precision * (coordinate + length)) / back
    _decide(chain, ratio + _log_normal(length + returning, back))


@routine
def _move_scale(chain: Chain) -> None:
    """Moves g alone, which suits strong effects, and then along with the score, which suits weak ones."""
    now, new = chain.drawn, chain.proposed
    for _ in range(4):
        before, widening = _log_prior(chain, now), now.widening
        now.widening *= math.exp(3 * _normal(chain) / math.sqrt(now.k + 4))
        if not _log_prior(chain, now) - before > -exponential(chain):
            now.widening = widening
    for _ in range(2):
        stretch = math.exp(0.25 * _normal(chain))
        _copy_values(chain)
        _step(chain.scorer.family.n, now.score, now.score, stretch - 1, new.score)
        new.widening *= stretch * stretch
        _decide(chain, _evaluate(chain, new) + now.k * math.log(stretch))


def redraw(chain: Chain) -> None:
    """Directions are drawn at random, since any fixed basis would depend on the order in which the columns came."""
    scorer, now, unit, direction = chain.scorer, chain.drawn, chain.vectors[_UNIT], chain.directions[_FIRST_DIRECTION]
    for _ in range(min(now.k, 3 + now.k // 8)):
        for i in range(now.k):
            unit[i] = _normal(chain)
        length = math.sqrt(dot(unit, unit, now.k))
        for i in range(now.k):
            unit[i] /= length
        _to_rows(chain, now, unit, direction)
        _move_along(chain, direction, False)
    if scorer.flat:
        ones = scorer.family.x[scorer.columns[scorer.starts[scorer.n_terms]]]
        _move_along(chain, ones, True)
    if chain.varies_scale:
        _move_scale(chain)


@kernel
def _start_at_mode(chain: Chain, walker: Walker) -> None:
    scorer, state, fit = chain.scorer, chain.drawn, fit_of(chain, walker)
    flat, family = scorer.flat, scorer.family
    state.widening = 1.0
    if fit.key == walker.key:
        zeros = chain.directions[_ZEROS]
        combine(family.x, fit.columns[flat:], fit.k - flat, family.n, fit.beta[flat:], zeros, state.score)
        state.intercept = fit.beta[0] if flat else 0.0
        if chain.varies_scale:
            squares = _inner(family.n, state.score, state.score, family.prior_weight)
            state.widening = max(1.0, squares * scorer.precision[fit.k - flat] / max(fit.k - flat, 1))


@kernel
def _settle(chain: Chain, walker: Walker) -> None:
    """Factors the walker's columns afresh and projects the score onto them, so that rounding never builds up."""
    scorer, state, coordinates = chain.scorer, chain.drawn, chain.vectors[_UNIT]
    _list_unaliased(chain, walker)
    for i in range(scorer.flat, chain.spare.k):
        _append(chain, state, chain.spare.columns[i])
    _products(chain, state, state.k, state.score, coordinates)
    forward(state.factor, state.k, coordinates, coordinates)
    _to_rows(chain, state, coordinates, state.score)
    state.key = walker.key
    _evaluate(chain, state)


@kernel
def _export(chain: Chain, score: Floats) -> tuple[float, float]:
    copy(chain.drawn.score, pointer(score), chain.scorer.family.n)
    return chain.drawn.intercept, chain.drawn.widening
