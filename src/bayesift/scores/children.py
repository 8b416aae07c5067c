"""The prior of a model's child terms, given its other terms.

Each kind of child has a rate of inclusion of its own, which is Beta(1, b). Averaging over that rate gives a
distribution over the children that the model's parents allow. It sums to 1, so offering children leaves the prior of
the parents as it was. The number b grows with the children that are possible, to correct for multiplicity.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.study import ChildKind, Terms
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.structs import IntMatrix, Struct


class Rarity(NamedTuple):
    """With m possible children of a kind, the prior odds against any one are b = base + per_child * m."""

    base: float
    per_child: float

    def odds_against(self, possible: float) -> float:
        return self.base + self.per_child * possible


RARITY: dict[ChildKind, Rarity] = {
    "curve": Rarity(6, 1),
    "pair": Rarity(8, 2),
    "varying": Rarity(6, 1),
    "missing": Rarity(1, 0),
}
NO_KIND = -1


class ChildPrior(Struct):
    n_kinds: int
    """Zero if no children are offered. The other arrays are then empty, except for `kind`."""
    kind: Ints
    """For each term, its kind's place among those offered, or NO_KIND."""
    base: Floats
    per_child: Floats
    unconditional: Ints
    """By kind: the children whose parents are all forced."""
    of_term: IntMatrix
    """By kind and term: the children whose only free parent is that term."""
    pair_kind: int
    place: Ints
    of_two: IntMatrix
    """Two free terms have `of_two[place[a]][place[b]]` pairs as children. Place 0 is for the terms that have none."""
    is_screened: Ints
    n_forced_screened: int
    """The terms in `Terms.screened`. All their pairs count as possible, whether or not they were given columns."""


def child_prior(terms: Terms, is_free: NDArray[np.bool_]) -> ChildPrior:
    kinds, n_terms = sorted(set(terms.kinds.values())), len(terms.names)
    kind, place, is_screened = np.full(n_terms, NO_KIND), *np.zeros((2, n_terms), dtype=np.int64)
    unconditional, of_term = np.zeros(len(kinds), dtype=np.int64), np.zeros((len(kinds), n_terms), dtype=np.int64)
    couples = []
    for child, name in terms.kinds.items():
        kind[child] = kinds.index(name)
        free_parents = [parent for parent in terms.parents[child] if parent not in terms.forced]
        if not is_free[child]:
            continue
        if len(free_parents) == 2:
            couples.append(free_parents)
        elif free_parents:
            of_term[kind[child], free_parents[0]] += 1
        else:
            unconditional[kind[child]] += 1
    coupled = sorted({parent for couple in couples for parent in couple})
    place[coupled] = np.arange(1, len(coupled) + 1)
    of_two = np.zeros((len(coupled) + 1, len(coupled) + 1), dtype=np.int64)
    for first, second in couples:
        of_two[place[first], place[second]] = of_two[place[second], place[first]] = 1
    is_screened[list(terms.screened)] = 1
    return ChildPrior(
        n_kinds=len(kinds),
        kind=kind,
        base=np.array([RARITY[name].base for name in kinds], dtype=float),
        per_child=np.array([RARITY[name].per_child for name in kinds], dtype=float),
        unconditional=unconditional,
        of_term=of_term,
        pair_kind=kinds.index("pair") if "pair" in kinds else NO_KIND,
        place=place,
        of_two=of_two,
        is_screened=is_screened,
        n_forced_screened=int(is_screened[list(terms.forced)].sum()),
    )


@inline
def count_parents(prior: ChildPrior, terms: Ints, size: int) -> int:
    """How many of the terms are not children. The model prior and the size limits count only these."""
    count = size
    for i in range(size if prior.n_kinds else 0):
        count -= prior.kind[terms[i]] != NO_KIND
    return count


@routine
def log_child_prior(prior: ChildPrior, terms: Ints, size: int) -> float:
    """For a model that holds the parents of all its children."""
    log_prior = 0.0
    for kind in range(prior.n_kinds):
        offered, present, screened = prior.unconditional[kind], 0, 0
        for i in range(size):
            offered += prior.of_term[kind][terms[i]]
            present += prior.kind[terms[i]] == kind
        if kind == prior.pair_kind:
            screened = prior.n_forced_screened
            for i in range(size):
                screened += prior.is_screened[terms[i]]
                place = prior.place[terms[i]]
                for j in range(i if place else 0):
                    offered += prior.of_two[place][prior.place[terms[j]]]
        against = prior.base[kind] + prior.per_child[kind] * max(offered, screened * (screened - 1) // 2)
        chance = against / (against + offered)
        for j in range(1, present + 1):
            chance *= j / (against + offered - j)
        log_prior += math.log(max(chance, 1e-300))
    return log_prior
