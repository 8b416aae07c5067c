"""Which of a model's columns are left out because the others determine them, and whether the model then stands.

Columns are taken by their term's tier (`redundancy.tiers`) and then in the table's order. One that adds nothing to
those before it is aliased, as in R, so the choice depends on the model alone. A term is redundant if the other terms of
its own and earlier tiers determine all its columns, as with twins. A model with such a term is not allowed.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import inline, kernel, routine
from bayesift.runtime.linalg import cholesky
from bayesift.runtime.structs import Matrix, Struct, pointer

DEPENDENT = 1e-10
"""A column is linearly dependent when the others leave less than this share of its variance."""
_ALIASED = 10 * DEPENDENT
"""A wider margin, so that the columns that stay pass the first test in any order."""
_NO_TERM = -1


class Aliasing(Struct):
    owner: Ints
    tier: Ints
    """These two are by design column."""
    order: Ints
    aliased: Ints
    """These two are by place in the model."""
    factor: Matrix


def new_aliasing(owner: Ints, tier: Ints, width: int) -> Aliasing:
    """With room for a model of `width` columns."""
    order, aliased = np.zeros((2, width), dtype=np.int64)
    return Aliasing(owner=owner, tier=tier, order=order, aliased=aliased, factor=np.zeros((width, width)))


@inline
def _priority(work: Aliasing, column: int, last_term: int) -> tuple[int, bool, int]:
    return work.tier[column], work.owner[column] == last_term, column


@routine
def _eliminate(work: Aliasing, gram: Matrix, columns: Ints, k: int, last_term: int) -> bool:
    """Marks the aliased columns, with one term moved to the end of its tier. False if some term keeps no column."""
    order, factor = work.order, work.factor
    for i in range(k):
        at = i
        while at and _priority(work, columns[order[at - 1]], last_term) > _priority(work, columns[i], last_term):
            order[at] = order[at - 1]
            at -= 1
        order[at] = i
    all_add, adds = True, False
    for i in range(k):
        place = order[i]
        for j in range(i + 1):
            factor[i][j] = gram[max(place, order[j])][min(place, order[j])]
        work.aliased[place] = not cholesky(factor, factor, i, i + 1, _ALIASED * factor[i][i])
        if work.aliased[place]:
            # A zero reciprocal leaves the column out of every later row.
            factor[i][i] = 0.0
        else:
            adds = True
        if i == k - 1 or work.owner[columns[order[i + 1]]] != work.owner[columns[place]]:
            all_add, adds = all_add and adds, False
    return all_add


@routine
def mark_aliased(work: Aliasing, gram: Matrix, columns: Ints, k: int) -> bool:
    """Fills `work.aliased` from the lower triangle of the columns' products. False if a term is redundant."""
    allowed = _eliminate(work, gram, columns, k, _NO_TERM)
    is_reordered = False
    for i in range(k):
        # A tier loses as many columns in any order, so only a term that is no wider than that loss can be redundant.
        term, lost, width, is_first = work.owner[columns[i]], 0, 0, True
        for j in range(k):
            lost += work.aliased[j] and work.tier[columns[j]] == work.tier[columns[i]]
            width += work.owner[columns[j]] == term
            is_first &= j >= i or work.owner[columns[j]] != term
        if allowed and is_first and width <= lost:
            allowed, is_reordered = _eliminate(work, gram, columns, k, term), True
    if is_reordered:
        _eliminate(work, gram, columns, k, _NO_TERM)
    return allowed


class _Products(Struct):
    gram: Matrix


@kernel
def _mark(work: Aliasing, products: _Products, columns: Ints) -> bool:
    return mark_aliased(work, products.gram, pointer(columns), len(columns))


def find_aliased(gram: Floats, owner: Ints, tier: Ints) -> tuple[NDArray[np.bool_], bool]:
    """The same for Python, where all three arguments are by place: which are aliased, and whether the model stands."""
    work = new_aliasing(owner, tier, len(owner))
    allowed = _mark(work, _Products(gram=gram), np.arange(len(owner)))
    return work.aliased > 0, allowed
