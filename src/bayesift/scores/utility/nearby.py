"""The fit to one split, as a short walk in singles from the fit to all rows.

The columns are first transformed so that the Hessian on all rows is the identity. A split's Hessian is then close
to a multiple of it, so BFGS converges in a few passes with no Gram matrix, and singles lose nothing to
collinearity. The walk reports how far its log odds may be out, or gives up.
"""

from __future__ import annotations

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.linalg import cholesky, combine, dot, forward
from bayesift.runtime.simd import LANES, aligned_zeros, exp, load, minimum, padded, splat, store, total
from bayesift.runtime.structs import Matrix, Struct
from bayesift.scores.utility.logistic import FAR, Logistic, gram

Singles = NDArray[np.float32]
Vectors = tuple[Singles, Singles, Singles, Singles]

WIDE = 2 * LANES
BLOCK = 4 * WIDE
"""Rows that a pass keeps in registers."""

_ROUNDING = 1e-5
_SURE = 40.0
"""Beyond these log odds a residual is as good as zero, and denormal numbers would slow the processor."""
_MARGIN = 0.4
"""How near to the outermost cutoff, in log odds, a walk may bring a far row."""
_MAX_STEPS = 24
_FLAT = 0.05
"""A split is flat in a direction where it has less than this share of the curvature expected of its rows."""


class Nearby(Struct):
    """The neighbourhood of one model's fit to all rows."""

    n: int
    k: int
    z: Singles
    """The transformed columns, by block, column and row."""
    origin: Singles
    """Each row's log odds at the fit to all rows."""
    origin_residual: Singles
    beta: Floats
    """The coefficients there."""
    inverse: Matrix
    """Row j is the change in the coefficients for a unit along transformed column j."""
    reach: Floats
    """The most that such a unit moves a row's log odds, with far rows discounted."""
    far_reach: Floats
    """The most that it moves a far row, as a share of that row's distance from the cutoffs."""
    weights: Singles
    eta: Singles
    shift: Floats
    """Where the walk stands, and `coefficients` is the same on the original columns."""
    coefficients: Floats
    single_shift: Singles
    sums: Annotated[Singles, "rows"]
    metric: Matrix
    """BFGS's inverse Hessian."""
    gradient: Floats
    change: Floats
    step: Floats
    product: Floats


def new_nearby(n: int, widest: int) -> Nearby:
    k = padded(widest)
    singles = ("origin", "origin_residual", "weights", "eta")
    doubles = ("beta", "reach", "far_reach", "shift", "coefficients", "gradient", "change", "step", "product")
    return Nearby(
        n=n,
        z=aligned_zeros(n * widest, dtype=np.float32),
        single_shift=aligned_zeros(k, dtype=np.float32),
        sums=aligned_zeros(k, WIDE, dtype=np.float32),
        **{name: aligned_zeros(n, dtype=np.float32) for name in singles},
        **{name: aligned_zeros(k) for name in doubles},
        **{name: aligned_zeros(k, k) for name in ("inverse", "metric")},
    )


@routine
def settle(w: Nearby, f: Logistic) -> None:
    """Makes f's fit to all rows the origin."""
    k = w.k = f.k
    near, far = f.scratch[0], f.scratch[1]
    for i in range(w.n):
        w.origin[i] = f.eta[i]
        distance = abs(f.eta[i]) - f.outermost
        far[i] = 1.0 / (distance - _MARGIN) if distance > FAR else 0.0
        near[i] = 0.3 * far[i] if distance > FAR else 1.0
    for i in range(0, w.n, WIDE):
        store(w.origin_residual, i, _residual(load(w.origin, i)))
    for j in range(k):
        w.beta[j] = f.beta[j]
        for i in range(k):
            w.step[i] = i == j
        forward(f.factor, k, w.step, w.product)
        for i in range(k):
            w.inverse[i][j] = w.product[i]
    column = f.move
    for j in range(k):
        combine(f.x, f.columns, j + 1, w.n, w.inverse[j], f.zeros, column)
        reach = far_reach = 0.0
        for start in range(0, w.n, BLOCK):
            z, values = w.z[start * k + j * BLOCK :], column[start:]
            for i in range(BLOCK):
                z[i] = values[i]
        for i in range(w.n):
            reach = max(reach, abs(column[i]) * near[i])
            far_reach = max(far_reach, abs(column[i]) * far[i])
        w.reach[j], w.far_reach[j] = reach, far_reach


@routine
def walkable(w: Nearby, f: Logistic) -> bool:
    """Whether the rows that `weights` marks pin down every coefficient. The first few of them nearly always do.

    Where a split is flat, as for a level that it lacks, a walk would stay where the validation rows had put it.
    """
    rows = WIDE * w.k
    while True:
        rows, pinned = min(rows, w.n), 0
        for i in range(rows):
            f.curvature[i] = w.weights[i] * w.origin_residual[i] * (1 - w.origin_residual[i])
        gram(f, f.curvature, rows)
        for j in range(w.k):
            if not cholesky(f.hessian, f.factor, j, j + 1, _FLAT * rows / w.n / w.inverse[j][j] ** 2):
                break
            pinned += 1
        if pinned == w.k or rows == w.n:
            return pinned == w.k
        rows *= 4


@inline
def _log_odds(w: Nearby, i: int) -> Vectors:
    z, shift = w.z[i * w.k :], w.single_shift
    a, b, c, d = _block(w.origin[i:])
    for j in range(w.k):
        column, by = _block(z[j * BLOCK :]), splat(shift[j])
        a, b, c, d = a + column[0] * by, b + column[1] * by, c + column[2] * by, d + column[3] * by
    return a, b, c, d


@routine
def _predict(w: Nearby) -> None:
    for i in range(0, w.n, BLOCK):
        eta, (a, b, c, d) = w.eta[i:], _log_odds(w, i)
        store(eta, 0, a)
        store(eta, WIDE, b)
        store(eta, 2 * WIDE, c)
        store(eta, 3 * WIDE, d)


@inline
def _residual(eta: Singles) -> Singles:
    return 1.0 / (1.0 + exp(minimum(eta, _SURE)))


@inline
def _block(values: Singles) -> Vectors:
    return load(values, 0), load(values, WIDE), load(values, 2 * WIDE), load(values, 3 * WIDE)


@inline
def _accumulate(w: Nearby, i: int, residuals: Vectors) -> None:
    weights, z, sums = _block(w.weights[i:]), w.z[i * w.k :], w.sums
    a, b = residuals[0] * weights[0], residuals[1] * weights[1]
    c, d = residuals[2] * weights[2], residuals[3] * weights[3]
    for j in range(w.k):
        column = _block(z[j * BLOCK :])
        store(sums[j], 0, load(sums[j], 0) + (column[0] * a + column[1] * b + column[2] * c + column[3] * d))


@routine
def _differentiate(w: Nearby, moved: bool, ridge: float) -> None:
    """Sets `gradient`, and `change` to how far it fell."""
    k, sums = w.k, w.sums
    for j in range(k):
        store(sums[j], 0, 0.0)
    if moved:
        # Three blocks are in hand at once, a stage apart, so that fetching overlaps with arithmetic.
        eta = _log_odds(w, 0)
        residuals = _block(w.origin_residual)
        for i in range(0, w.n + BLOCK, BLOCK):
            ready, (a, b, c, d) = residuals, eta
            residuals = _residual(a), _residual(b), _residual(c), _residual(d)
            if i + BLOCK < w.n:
                eta = _log_odds(w, i + BLOCK)
            if i:
                _accumulate(w, i - BLOCK, ready)
    else:
        for i in range(0, w.n, BLOCK):
            _accumulate(w, i, _block(w.origin_residual[i:]))
    for j in range(k):
        slope = total(load(sums[j], 0)) - ridge * dot(w.inverse[j], w.coefficients, j + 1)
        w.change[j], w.gradient[j] = w.gradient[j] - slope, slope


@routine
def _update_metric(w: Nearby) -> bool:
    """BFGS's update for the last step. False if rounding has hidden the curvature."""
    k, step, product = w.k, w.step, w.product
    curvature = dot(step, w.change, k)
    if not curvature > 0:
        return False
    for j in range(k):
        product[j] = dot(w.metric[j], w.change, k) / curvature
    along = (1.0 + dot(product, w.change, k)) / curvature
    for j in range(k):
        row, by_step, by_product = w.metric[j], along * step[j] - product[j], step[j]
        for i in range(0, k, LANES):
            store(row, i, load(row, i) + load(step, i) * by_step - load(product, i) * by_product)
    return True


@inline
def _length(step: Floats, reach: Floats, k: int) -> float:
    squares = 0.0
    for j in range(k):
        squares += (step[j] * reach[j]) ** 2
    return math.sqrt(squares)


@routine
def walk(w: Nearby, share: float, ridge: float, tolerance: float) -> float:
    """Fits the `share` of the rows that `weights` marks, and sets `eta` for all rows.

    Returns a bound on the error of those log odds that lie among the cutoffs. It is 1 if the walk went so far
    that discounted rows may now matter, and infinite if it did not converge.
    """
    k = w.k
    for j in range(k):
        w.shift[j], w.coefficients[j] = 0.0, w.beta[j]
        for i in range(k):
            w.metric[j][i] = (i == j) / share
    before = rate = 0.0
    for turn in range(_MAX_STEPS):
        _differentiate(w, turn > 0, ridge)
        if turn and not _update_metric(w):
            break
        for j in range(k):
            w.step[j] = dot(w.metric[j], w.gradient, k)
            w.shift[j] += w.step[j]
            w.single_shift[j] = w.shift[j]
            for i in range(j + 1):
                w.coefficients[i] += w.step[j] * w.inverse[j][i]
        size = _length(w.step, w.reach, k)
        if not size < 50:
            break
        if turn:
            rate = max(rate, size / before)
            if size < tolerance:
                if _length(w.shift, w.far_reach, k) >= 1:
                    return 1.0
                _predict(w)
                return size * 3 * rate + _ROUNDING
        before = size
    return np.inf
