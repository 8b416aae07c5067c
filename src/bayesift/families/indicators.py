"""Fast products with the columns of a factor that has many levels.

Once centred and scaled, such a column is a constant in each stratum, plus a step on the few rows at its level. Its
product with a vector therefore needs only the vector's total in each stratum and its cells on those rows, and all the
factor's columns together cost about as much as one ordinary column.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.study import Study
from bayesift.families.base import BoundFamily, Indicators, Likelihood, Point
from bayesift.runtime.jit import inline, kernel, routine
from bayesift.runtime.linalg import combine, cross
from bayesift.runtime.simd import LANES, aligned_zeros, load, padded, splat, store, total
from bayesift.runtime.structs import Matrix, pointer

MANY_COLUMNS = 64
"""Below this many columns, in a term or in a model, dense products are as fast."""
_VECTOR, _TOTALS = range(2)
"""The rows of the buffer that these kernels use."""


def find(study: Study) -> Ints:
    """The 0/1 design columns of the wide terms."""
    terms = study.terms
    wide = np.flatnonzero((np.diff(terms.starts) >= MANY_COLUMNS)[terms.owners])
    return wide[[bool(((study.x[column] == 0) | (study.x[column] == 1)).all()) for column in wide]]


def index(family: BoundFamily, columns: Ints, scale: Floats) -> None:
    """Tells the likelihood that these of its columns are indicators. Whoever rewrites one must take that back.

    Everything is read from the likelihood's own `x`, so it holds however the family orders, repeats or ignores rows.
    """
    likelihood, n_blocks = family.likelihood, len(family.blocks) - 1
    real = np.flatnonzero(family.frequency > 0)
    block = np.searchsorted(family.blocks, real, side="right") - 1
    filled, firsts = np.unique(block, return_index=True)
    step, floor = np.zeros(len(likelihood.x)), np.zeros((len(likelihood.x), n_blocks))
    members = [real[:0]] * len(likelihood.x)
    for column in columns[scale[columns] > 0]:
        values, step[column] = likelihood.x[column, real], 1 / scale[column]
        floor[column, filled] = np.minimum.reduceat(values, firsts)
        members[column] = real[values > floor[column, block] + step[column] / 2]
    likelihood.indicators = Indicators(
        step=step,
        starts=np.cumsum([0, *map(len, members)]),
        rows=np.concatenate(members),
        n_blocks=n_blocks,
        blocks=family.blocks,
        floor=floor,
        real=(family.frequency > 0).astype(float),
    )
    likelihood.has_indicators = True
    likelihood.buffer_width = max(likelihood.buffer_width, likelihood.n + LANES, 2 * n_blocks)


@routine
def _sparse_cross(
    family: Likelihood, columns: Ints, k: int, u: Floats, v: Floats, xu: Floats, xv: Floats, totals: Floats
) -> None:
    found = family.indicators
    for block in range(found.n_blocks):
        total_u = total_v = splat(0.0)
        for i in range(found.blocks[block], found.blocks[block + 1], LANES):
            total_u += load(u, i) * load(found.real, i)
            total_v += load(v, i) * load(found.real, i)
        totals[2 * block], totals[2 * block + 1] = total(total_u), total(total_v)
    j = 0
    while j < k:
        column = columns[j]
        if found.step[column] == 0:
            end = j + 1
            while end < k and found.step[columns[end]] == 0:
                end += 1
            cross(family.x, columns[j:], end - j, family.n, u, v, xu[j:], xv[j:])
            j = end
            continue
        with_u = with_v = 0.0
        for at in range(found.starts[column], found.starts[column + 1]):
            with_u, with_v = with_u + u[found.rows[at]], with_v + v[found.rows[at]]
        with_u, with_v, floor = with_u * found.step[column], with_v * found.step[column], found.floor[column]
        for block in range(found.n_blocks):
            with_u += floor[block] * totals[2 * block]
            with_v += floor[block] * totals[2 * block + 1]
        xv[j], xu[j] = with_v, with_u
        j += 1


@inline
def products(
    family: Likelihood, columns: Ints, k: int, u: Floats, v: Floats, xu: Floats, xv: Floats, buffer: Matrix
) -> None:
    """The products of k of the likelihood's columns with each of two vectors."""
    if family.has_indicators and k >= MANY_COLUMNS:
        _sparse_cross(family, columns, k, u, v, xu, xv, buffer[_TOTALS])
    else:
        cross(family.x, columns, k, family.n, u, v, xu, xv)


@routine
def _sparse_combine(family: Likelihood, columns: Ints, k: int, beta: Floats, start: Floats, out: Floats) -> None:
    found = family.indicators
    for block in range(found.n_blocks):
        floor = 0.0
        for j in range(k):
            floor += beta[j] * found.floor[columns[j]][block]
        for i in range(found.blocks[block], found.blocks[block + 1], LANES):
            store(out, i, load(start, i) + load(found.real, i) * floor)
    for j in range(k):
        column = columns[j]
        if found.step[column] == 0:
            combine(family.x, columns[j:], 1, family.n, beta[j:], out, out)
        for at in range(found.starts[column], found.starts[column + 1]):
            out[found.rows[at]] += beta[j] * found.step[column]


@inline
def linear_predictor(family: Likelihood, columns: Ints, k: int, beta: Floats, start: Floats, out: Floats) -> None:
    """out = start + k of the likelihood's columns times beta."""
    if family.has_indicators and k >= MANY_COLUMNS:
        _sparse_combine(family, columns, k, beta, start, out)
    else:
        combine(family.x, columns, k, family.n, beta, start, out)


@routine
def inform_by_columns(family: Likelihood, point: Point, columns: Ints, k: int, out: Matrix, buffer: Matrix) -> None:
    """The information, as the likelihood's `curve` applied to each column."""
    curved = buffer[_VECTOR]
    for i in range(k):
        family.curve(family, point, family.x[columns[i]], curved)
        products(family, columns, i + 1, curved, curved, out[i], out[i], buffer)


@inline
def inform(family: Likelihood, point: Point, columns: Ints, k: int, out: Matrix, buffer: Matrix) -> None:
    """`Likelihood.inform`, by columns where they are mostly indicators. For rows in groups it always goes so."""
    if family.has_indicators and k >= MANY_COLUMNS and not family.is_grouped:
        inform_by_columns(family, point, columns, k, out, buffer)
    else:
        family.inform(family, point, columns, k, out, buffer)


def prior_gram(likelihood: Likelihood, columns: Ints) -> Floats:
    """The conventional prior's matrix for these columns."""
    if not likelihood.has_indicators:
        block = likelihood.x[columns] * np.sqrt(likelihood.prior_weight)
        return block @ block.T
    lower = aligned_zeros(len(columns), padded(len(columns)) + LANES)
    _fill_prior_gram(likelihood, columns, lower, *aligned_zeros(2, likelihood.n + LANES))
    lower = np.tril(lower[:, : len(columns)])
    return lower + np.tril(lower, -1).T


@kernel
def _fill_prior_gram(
    family: Likelihood, columns: Ints, out: NDArray[np.float64], weighted: Floats, totals: Floats
) -> None:
    vector = pointer(weighted)
    for i in range(len(columns)):
        z, row = family.x[columns[i]], pointer(out[i])
        for at in range(0, family.n, LANES):
            store(vector, at, load(z, at) * load(family.prior_weight, at))
        _sparse_cross(family, pointer(columns), i + 1, vector, vector, row, row, pointer(totals))
