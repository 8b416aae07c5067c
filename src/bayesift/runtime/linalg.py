"""The dense algebra of one model, for kernels. Long vectors and the rows of small matrices are padded."""

from __future__ import annotations

import math

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.simd import LANES, load, splat, store, totals
from bayesift.runtime.structs import Matrix

# Rows are taken in runs, so that whatever is read again is still in the cache.
_SHORT_RUN, _LONG_RUN = 512, 8192


@inline
def four(x: Matrix, columns: Ints, j: int, k: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Columns j to j + 3 of k, with the last standing in for any that are missing."""
    a = x[columns[j]]
    b = x[columns[j + 1]] if j + 1 < k else a
    c = x[columns[j + 2]] if j + 2 < k else b
    return a, b, c, x[columns[j + 3]] if j + 3 < k else c


@inline
def _products(
    x: Matrix,
    columns: Ints,
    k: int,
    rows: tuple[int, int],
    u: Floats,
    v: Floats,
    xu: Floats,
    xv: Floats,
    w: Floats,
    weighted: bool,
) -> None:
    """Over one run of rows. Later runs add to what the first wrote."""
    start, stop = rows
    for j in range(0, k, LANES):
        a, b, c, d = four(x, columns, j, k)
        au = bu = cu = du = av = bv = cv = dv = splat(0.0)
        for i in range(start, stop, LANES):
            ui, vi = load(u, i), load(v, i)
            if weighted:
                ui, vi = ui * load(w, i), vi * load(w, i)
            ai, bi, ci, di = load(a, i), load(b, i), load(c, i), load(d, i)
            au, bu, cu, du = au + ai * ui, bu + bi * ui, cu + ci * ui, du + di * ui
            av, bv, cv, dv = av + ai * vi, bv + bi * vi, cv + ci * vi, dv + di * vi
        with_u, with_v = totals(au, bu, cu, du), totals(av, bv, cv, dv)
        if start:
            with_u, with_v = with_u + load(xu, j), with_v + load(xv, j)
        store(xv, j, with_v)
        store(xu, j, with_u)


@routine
def cross(x: Matrix, columns: Ints, k: int, n: int, u: Floats, v: Floats, xu: Floats, xv: Floats) -> None:
    """The products of k columns with each of two vectors. Two cost little more than one."""
    for start in range(0, n, _LONG_RUN):
        _products(x, columns, k, (start, min(start + _LONG_RUN, n)), u, v, xu, xv, u, False)


@routine
def gram(x: Matrix, columns: Ints, k: int, n: int, weight: Floats, out: Matrix) -> None:
    """The lower triangle of X' diag(weight) X."""
    for start in range(0, n, _SHORT_RUN):
        rows = (start, min(start + _SHORT_RUN, n))
        for i in range(k - 1, -1, -2):
            h = i - 1 if i else 0
            _products(x, columns, i + 1, rows, x[columns[i]], x[columns[h]], out[i], out[h], weight, True)


@routine
def combine(x: Matrix, columns: Ints, k: int, n: int, beta: Floats, offset: Floats, out: Floats) -> None:
    """out = offset + the k columns times beta."""
    for first in range(0, n, _LONG_RUN):
        for j in range(0, max(k, 1), LANES):
            start = out if j else offset
            a, wa = (x[columns[j]], beta[j]) if j < k else (offset, 0.0)
            b, wb = (x[columns[j + 1]], beta[j + 1]) if j + 1 < k else (a, 0.0)
            c, wc = (x[columns[j + 2]], beta[j + 2]) if j + 2 < k else (a, 0.0)
            d, wd = (x[columns[j + 3]], beta[j + 3]) if j + 3 < k else (a, 0.0)
            for i in range(first, min(first + _LONG_RUN, n), LANES):
                store(out, i, load(start, i) + load(a, i) * wa + load(b, i) * wb + load(c, i) * wc + load(d, i) * wd)


@inline
def copy(source: Floats, target: Floats, n: int) -> None:
    """Copies whole vectors, so up to three cells past n."""
    for i in range(0, n, LANES):
        store(target, i, load(source, i))


@inline
def dot(a: Floats, b: Floats, k: int) -> float:
    product = 0.0
    for i in range(k):
        product += a[i] * b[i]
    return product


@routine
def forward(factor: Matrix, k: int, b: Floats, out: Floats) -> float:
    """Solves L out = b and returns the squared length of out."""
    length = 0.0
    for i in range(k):
        row = factor[i]
        out[i] = (b[i] - dot(row, out, i)) * row[i]
        length += out[i] * out[i]
    return length


@routine
def backward(factor: Matrix, k: int, b: Floats) -> None:
    """Solves L' x = b in place."""
    for i in range(k - 1, -1, -1):
        row = factor[i]
        x = b[i] = b[i] * row[i]
        for j in range(i):
            b[j] -= row[j] * x


@routine
def cholesky(a: Matrix, factor: Matrix, first: int, k: int, smallest: float) -> bool:
    """Extends the lower factor L of a's lower triangle from row `first`; it may overwrite a.

    The diagonal holds reciprocals. False if a pivot is not above `smallest`.
    """
    for i in range(first, k):
        pivot = a[i][i] - forward(factor, i, a[i], factor[i])
        if not pivot > smallest:
            return False
        factor[i][i] = 1.0 / math.sqrt(pivot)
    return True


@routine
def half_log_determinant(factor: Matrix, k: int) -> float:
    logs, product = 0.0, 1.0
    for i in range(k):
        product *= factor[i][i]
        if not 1e-100 < product < 1e100:
            logs, product = logs + math.log(product), 1.0
    return -logs - math.log(product)


@routine
def symmetric_product(a: Matrix, first: int, k: int, x: Floats, out: Floats) -> float:
    """out = A x and x'A x over indices first to k, from A's lower triangle. Earlier cells of out become 0."""
    form = 0.0
    for i in range(first):
        out[i] = 0.0
    for i in range(first, k):
        row, xi, below = a[i], x[i], 0.0
        for j in range(first, i):
            below += row[j] * x[j]
            out[j] += row[j] * xi
        out[i] = below + row[i] * xi
        form += xi * (below + out[i])
    return form
