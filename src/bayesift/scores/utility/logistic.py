"""Logistic regression by Newton's method in doubles. It copes with any split: separated, or lacking a level.

Rows carry their outcome as a sign, so `eta` is the log odds of what happened and a residual keeps its precision
however small it is. A ridge far too slight to move an ordinary fit gives a separated one a single answer, which
therefore owes nothing to the starting point, and so nothing to the rows that were left out. A rule that is to be
used cannot rest on that ridge, and takes Firth's fit instead.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.linalg import backward, cholesky, combine, cross, dot, forward
from bayesift.runtime.simd import (
    LANES,
    absolute,
    aligned_zeros,
    exp,
    load,
    maximum,
    minimum,
    padded,
    splat,
    store,
    total,
    where_above,
)
from bayesift.runtime.structs import Matrix, Struct

RIDGE = 1e-11
"""Per row fitted."""
FAR = 3.4
"""A row is far when its log odds are this much beyond the outermost cutoff's."""

_DEPENDENT = 1e-10
_TOLERANCE = 1e-5
_SURE = 200.0
"""Log odds at which residuals stop shrinking, short of the slow, denormal numbers."""
_MAX_STEPS = 200
_CERTAIN = 8.0
"""Log odds that a separated row exceeds despite the slight ridge."""


class Logistic(Struct):
    """One model's fit to the rows whose `weights` are above zero."""

    x: Matrix
    """Columns by rows, each row negated unless it had the event. The first column is the intercept's."""
    n: int
    row_weight: Floats
    """With a mean of 1, and zero for padding."""
    outermost: float
    """The largest absolute log odds of a cutoff."""
    columns: Ints
    k: int
    weights: Floats
    ridge: float
    beta: Floats
    eta: Floats
    aliased: Ints
    """1 for each column that earlier ones determine on these rows. Its coefficient stays at zero."""
    hessian: Matrix
    factor: Matrix
    gradient: Floats
    step: Floats
    move: Floats
    residual: Floats
    curvature: Floats
    scratch: Matrix
    zeros: Floats


def new_logistic(x: Floats, row_weight: Floats, outermost: float, widest: int) -> Logistic:
    """Room for models of up to `widest` of the columns of x, whose rows are padded to whole vectors."""
    n, k = x.shape[1], padded(widest + 1)
    return Logistic(
        x=x,
        n=n,
        row_weight=row_weight,
        outermost=outermost,
        columns=np.zeros(k, dtype=np.int64),
        aliased=np.zeros(k, dtype=np.int64),
        scratch=aligned_zeros(2, n),
        **{name: aligned_zeros(n) for name in ("weights", "eta", "move", "residual", "curvature", "zeros")},
        **{name: aligned_zeros(k) for name in ("beta", "gradient", "step")},
        **{name: aligned_zeros(k, k) for name in ("hessian", "factor")},
    )


@routine
def gram(f: Logistic, weights: Floats, n: int) -> None:
    """The lower triangle of X'WX over the first n rows."""
    u, v = f.scratch[0], f.scratch[1]
    for j in range(0, f.k, 2):
        a, b = f.x[f.columns[j]], f.x[f.columns[min(j + 1, f.k - 1)]]
        for i in range(0, n, LANES):
            store(u, i, load(a, i) * load(weights, i))
            store(v, i, load(b, i) * load(weights, i))
        cross(f.x, f.columns, min(j + 2, f.k), n, u, v, f.hessian[j], f.hessian[j + 1])


@inline
def _pivot(f: Logistic, j: int, smallest: float) -> bool:
    """Adds row j to the factor. A pivot that fails gets a zero reciprocal, which drops it from every solve."""
    if cholesky(f.hessian, f.factor, j, j + 1, smallest):
        return True
    f.factor[j][j] = 0.0
    return False


@routine
def full_rank(f: Logistic) -> bool:
    """Whether the columns are independent on the marked rows. It marks those that are not."""
    gram(f, f.weights, f.n)
    missing = 0
    for j in range(f.k):
        f.aliased[j] = not _pivot(f, j, _DEPENDENT * f.hessian[j][j])
        missing += f.aliased[j]
    return missing == 0


@routine
def _newton_step(f: Logistic) -> float:
    """Sets `step` and its effect on eta, `move`. Returns the objective's slope along it."""
    for i in range(0, f.n, LANES):
        odds = exp(minimum(load(f.eta, i), _SURE))
        wrong = 1.0 / (1.0 + odds)
        residual = wrong * load(f.weights, i)
        store(f.residual, i, residual)
        store(f.curvature, i, residual * (odds * wrong))
    cross(f.x, f.columns, f.k, f.n, f.residual, f.residual, f.gradient, f.step)
    gram(f, f.curvature, f.n)
    for j in range(f.k):
        f.gradient[j] -= f.ridge * f.beta[j]
        f.hessian[j][j] += f.ridge + 1e-14 * f.hessian[j][j]
        _pivot(f, j, np.inf if f.aliased[j] else 0.0)
    slope = forward(f.factor, f.k, f.gradient, f.step)
    backward(f.factor, f.k, f.step)
    combine(f.x, f.columns, f.k, f.n, f.step, f.zeros, f.move)
    return slope


@routine
def _slope_at(f: Logistic, length: float) -> float:
    slope = splat(0.0)
    for i in range(0, f.n, LANES):
        move = load(f.move, i)
        slope += load(f.weights, i) * move / (1.0 + exp(minimum(load(f.eta, i) + move * length, _SURE)))
    return total(slope) - f.ridge * (dot(f.beta, f.step, f.k) + length * dot(f.step, f.step, f.k))


@routine
def _step_length(f: Logistic, slope: float) -> float:
    """A length that is sure to gain, judged by slopes alone, since the objective is concave."""
    length, at_end = 1.0, _slope_at(f, 1.0)
    if at_end > 0.3 * slope:
        # The mark of separation, where plain steps creep outwards by one unit of log odds each.
        while length < 16 and _slope_at(f, 2 * length) > 0:
            length *= 2
    while at_end < 0 and length > 1e-30:
        halfway = _slope_at(f, length / 2)
        if halfway + at_end >= 0:
            break
        length, at_end = length / 2, halfway
    return length


@routine
def _largest_moves(f: Logistic) -> tuple[float, float]:
    """The step's largest effect on any row, and the same with rows far from every cutoff discounted."""
    anywhere = near = splat(0.0)
    for i in range(0, f.n, LANES):
        move = absolute(load(f.move, i))
        anywhere = maximum(anywhere, move)
        near = maximum(near, where_above(absolute(load(f.eta, i)), f.outermost + FAR, move * 1e-3, move))
    store(f.scratch[0], 0, anywhere)
    store(f.scratch[1], 0, near)
    a, b = f.scratch[0], f.scratch[1]
    return max(a[0], a[1], a[2], a[3]), max(b[0], b[1], b[2], b[3])


@routine
def maximise(f: Logistic, stop: Ints) -> None:
    """Takes `beta` to the maximum, and leaves `eta` and the Hessian's `factor` there."""
    combine(f.x, f.columns, f.k, f.n, f.beta, f.zeros, f.eta)
    for _ in range(_MAX_STEPS):
        slope = _newton_step(f)
        anywhere, near = _largest_moves(f)
        length = _step_length(f, slope) if anywhere > 0.5 else 1.0
        for j in range(f.k):
            f.beta[j] += length * f.step[j]
        for i in range(0, f.n, LANES):
            store(f.eta, i, load(f.eta, i) + load(f.move, i) * length)
        if near < _TOLERANCE or stop[0]:
            break


@routine
def fit_all_rows(f: Logistic, n_rows: int, stop: Ints) -> bool:
    """Fits the model to every row. False if its columns are dependent."""
    for i in range(f.n):
        f.weights[i] = f.row_weight[i]
    if not full_rank(f):
        return False
    events = 0.0
    for i in range(n_rows):
        events += f.row_weight[i] if f.x[0][i] > 0 else 0.0
    for j in range(f.k):
        f.beta[j] = 0.0 if j else math.log((events + 0.5) / (n_rows - events + 0.5))
    f.ridge = RIDGE * n_rows
    maximise(f, stop)
    return True


def is_separated(x: Floats, log_odds_of_outcome: Floats) -> bool:
    """Whether some coefficient rests only on rows whose outcome the fit takes for certain. x is columns by rows."""
    doubtful = x[:, log_odds_of_outcome < _CERTAIN]
    if doubtful.shape[1] == x.shape[1]:
        return False
    return doubtful.shape[1] < len(x) or np.linalg.matrix_rank(doubtful) < len(x)


def firth(x: Floats, event: NDArray[np.bool_], weights: Floats) -> Floats:
    """The coefficients that maximise the likelihood times Jeffreys's prior (Firth 1993; Heinze and Schemper 2002)."""
    # The fit is the same in any basis, and an orthonormal one keeps the information well conditioned.
    basis, triangle = np.linalg.qr(x.T)
    sign = np.where(event, 1.0, -1.0)

    def evaluate(beta: Floats) -> tuple[float, Floats, Floats]:
        eta = basis @ beta
        risk = special.expit(eta)
        information = (basis.T * (weights * risk * (1 - risk))) @ basis
        return weights @ special.log_expit(sign * eta) + np.linalg.slogdet(information)[1] / 2, risk, information

    beta = np.zeros(len(x))
    objective, risk, information = evaluate(beta)
    for _ in range(_MAX_STEPS):
        variance = risk * (1 - risk)
        leverage = weights * variance * np.einsum("ij,ji->i", basis, np.linalg.solve(information, basis.T))
        # Each row gains half its leverage in events and half in non-events, and this is Newton's step for such data.
        gradient = basis.T @ (weights * (event - risk) + leverage * (0.5 - risk))
        step = np.linalg.solve((basis.T * ((weights + leverage) * variance)) @ basis, gradient)
        while (largest := np.abs(basis @ step).max()) > 1e-7 and not (trial := evaluate(beta + step))[0] >= objective:
            step /= 2
        if not largest > 1e-7:
            break
        beta += step
        objective, risk, information = trial
    return np.linalg.solve(triangle, beta)
