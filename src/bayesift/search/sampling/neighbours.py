"""Each column with the columns most correlated with it, and what each such set would add to a model.

Columns that matter only together are always correlated: two visits whose difference matters, or a total and its
parts. So these sets are the places to look for what no single term reveals.
"""

from __future__ import annotations

import functools
import math

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.families.base import Likelihood
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.linalg import cholesky, dot, gram
from bayesift.runtime.structs import IntMatrix, Matrix, Struct
from bayesift.runtime.workers import Workers

Singles = NDArray[np.float32]
Blocks = list[tuple[Ints | slice, Ints | slice]]
"""Pairs of groups of columns whose correlations are all computed."""

SET_SIZE = 16
_MOST_ROWS = 1024
_LEAST_CORRELATION, _CHANCE_CORRELATION = 0.2, 4.0
"""A neighbour passes the first, and the second in standard errors."""
_MOST_PRODUCTS = 6e10
"""Columns squared times rows. Beyond this, only columns that are likely to be alike are compared."""
_STRIPE, _BUCKET, _HASHES, _TASKS = 256, 128, 6, 2


class SetTable(Struct):
    count: int
    sizes: Ints
    members: IntMatrix
    """A column, then its neighbours from the most correlated down."""
    factors: Matrix
    """A row for each set: the Cholesky factor of its block of the prior's matrix, as a packed lower triangle."""
    scratch: Matrix


class CorrelatedSets:
    """`columns` are rows of the likelihood's `x`, and `strength` says how strong each is on its own."""

    def __init__(self, likelihood: Likelihood, columns: Ints, strength: Floats, workers: Workers) -> None:
        neighbours = _nearest(_unit_columns(likelihood, columns), strength, workers)
        members = np.column_stack([np.arange(len(columns)), neighbours])[neighbours[:, 0] >= 0]
        self._table = SetTable(
            count=len(members),
            sizes=(members >= 0).sum(axis=1),
            members=columns[members],
            factors=np.zeros((len(members), SET_SIZE * (SET_SIZE + 1) // 2)),
            scratch=np.zeros((SET_SIZE, SET_SIZE)),
        )
        _factorise(self._table, likelihood)

    def most_promising(self, scores: Floats, penalty: float, count: int) -> list[Ints]:
        """The sets that gain most, less a penalty for each column. `scores` are scaled to the prior's matrix."""
        table = self._table
        gains, lengths = np.zeros(table.count), np.zeros(table.count, dtype=np.int64)
        _best_prefixes(table, scores, penalty, gains, lengths)
        leading = np.argsort(-gains, kind="stable")[: 4 * count]
        distinct = dict.fromkeys(tuple(sorted(table.members[i, : lengths[i]].tolist())) for i in leading)
        return [np.array(members) for members in list(distinct)[:count]]


def _unit_columns(likelihood: Likelihood, columns: Ints) -> Singles:
    rows = slice(None, None, -(-likelihood.n // _MOST_ROWS))
    x, root = likelihood.x[:, rows], np.sqrt(likelihood.prior_weight[rows])
    unit = np.empty((len(columns), len(root)), dtype=np.float32)
    for start in range(0, len(columns), _STRIPE):
        part = x[columns[start : start + _STRIPE]] * root
        unit[start : start + _STRIPE] = part / np.maximum(np.linalg.norm(part, axis=1, keepdims=True), 1e-300)
    return unit


def _nearest(unit: Singles, strength: Floats, workers: Workers) -> Ints:
    """For each column, the positions of its neighbours from the most correlated down, padded with -1."""
    p, rows = unit.shape
    if p * p * rows <= _MOST_PRODUCTS:
        blocks: Blocks = [(slice(start, start + _STRIPE), slice(start, None)) for start in range(0, p, _STRIPE)]
    else:
        blocks = _hashed_blocks(unit)
        strongest = np.argsort(-strength, kind="stable")[:_STRIPE]
        blocks += [(strongest, slice(start, start + 16 * _STRIPE)) for start in range(0, p, 16 * _STRIPE)]
    least = max(_LEAST_CORRELATION, min(_CHANCE_CORRELATION / math.sqrt(rows), 0.6))
    found = workers.map(functools.partial(_compare, unit, least), [blocks[i::_TASKS] for i in range(_TASKS)])
    (neighbours, correlations), *others = found
    for other in others:
        _merge(*other, neighbours, correlations)
    return neighbours


def _hashed_blocks(unit: Singles) -> Blocks:
    """Columns that fall on the same sides of random planes, as near-copies nearly always do (Charikar 2002)."""
    rng, bits, blocks = np.random.default_rng(0), math.ceil(math.log2(len(unit) / _BUCKET)) + 1, Blocks()
    for _ in range(_HASHES):
        sides = unit @ rng.standard_normal((unit.shape[1], bits), dtype=np.float32) > 0
        # Comparing each side with the first gives a column and its negative the same code.
        order = np.argsort((sides[:, 1:] == sides[:, :1]) @ 2 ** np.arange(bits - 1), kind="stable")
        buckets = np.split(order, range(_BUCKET, len(order), _BUCKET))
        blocks += [(bucket, order[i * _BUCKET : (i + 2) * _BUCKET]) for i, bucket in enumerate(buckets)]
    return blocks


def _compare(unit: Singles, least: float, blocks: Blocks) -> tuple[Ints, Singles]:
    positions = np.arange(len(unit))
    neighbours = np.full((len(unit), SET_SIZE - 1), -1)
    correlations = np.full(neighbours.shape, least, dtype=np.float32)
    for left, right in blocks:
        _keep_closest(unit[left] @ unit[right].T, positions[left], positions[right], least, neighbours, correlations)
    return neighbours, correlations


@routine
def _insert(neighbours: Ints, correlations: Singles, other: int, correlation: float) -> None:
    """Into one column's list, which stays in falling order."""
    at = len(neighbours) - 1
    if correlation <= correlations[at]:
        return
    for known in neighbours:
        if known == other:
            return
    while at and correlations[at - 1] < correlation:
        neighbours[at], correlations[at] = neighbours[at - 1], correlations[at - 1]
        at -= 1
    neighbours[at], correlations[at] = other, correlation


@kernel
def _keep_closest(
    products: Singles, left: Ints, right: Ints, least: float, neighbours: Ints, correlations: Singles
) -> None:
    for i in range(len(left)):
        for j in range(len(right)):
            correlation = abs(products[i, j])
            if correlation > least and left[i] != right[j]:
                _insert(neighbours[left[i]], correlations[left[i]], right[j], correlation)
                _insert(neighbours[right[j]], correlations[right[j]], left[i], correlation)


@kernel
def _merge(found: Ints, closeness: Singles, neighbours: Ints, correlations: Singles) -> None:
    for i in range(len(found)):
        for j in range(found.shape[1]):
            _insert(neighbours[i], correlations[i], found[i, j], closeness[i, j])


@kernel
def _factorise(table: SetTable, likelihood: Likelihood) -> None:
    for i in range(table.count):
        factor, size = table.scratch, table.sizes[i]
        gram(likelihood.x, table.members[i], size, likelihood.n, likelihood.prior_weight, factor)
        for j in range(size):
            if not cholesky(factor, factor, j, j + 1, 1e-9):
                # A zero reciprocal leaves a dependent column out of every solution.
                factor[j][j] = 0.0
            for m in range(j + 1):
                table.factors[i][j * (j + 1) // 2 + m] = factor[j][m]


@kernel
def _best_prefixes(table: SetTable, scores: Floats, penalty: float, gains: Floats, lengths: Ints) -> None:
    """For each set, how many of its first columns gain most together, and that gain."""
    whitened = table.scratch[0]
    for i in range(table.count):
        gain, gains[i] = 0.0, -math.inf
        for j in range(table.sizes[i]):
            row = table.factors[i][j * (j + 1) // 2 :]
            whitened[j] = (scores[table.members[i][j]] - dot(row, whitened, j)) * row[j]
            gain += 0.5 * whitened[j] ** 2 - penalty
            if j and gain > gains[i]:
                gains[i], lengths[i] = gain, j + 1
