"""The models that may be chosen, and the moves between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from bayesift.arrays import Model
from bayesift.data.pricing.costs import Costs, ceiling
from bayesift.data.study import Terms


class Space:
    """Models that hold the forced terms and each interaction's parents, and are within the budget and the rows."""

    def __init__(self, terms: Terms, costs: Costs, budget: float | None, n_rows: int) -> None:
        self.cost = costs.of
        self._ceiling = None if budget is None else ceiling(budget)
        self._widths: list[int] = np.diff(terms.starts).tolist()
        self._widest = n_rows - 2
        self._parents = terms.parents
        self._children: dict[int, list[int]] = defaultdict(list)
        for child, parents in terms.parents.items():
            for parent in parents:
                self._children[parent].append(child)
        self.base = self.add((), *terms.forced)
        """The smallest model."""
        candidates = sorted(set(range(len(terms.names))).difference(self.base))
        self.free = [term for term in candidates if self.allows(self.add(self.base, term))]
        """The terms that some models hold and others lack."""

    def allows(self, model: Model) -> bool:
        """Whether a model that the moves below have made is small and cheap enough."""
        if sum(self._widths[term] for term in model) > self._widest:
            return False
        return self._ceiling is None or self.cost(model) <= self._ceiling

    def chosen(self, model: Model) -> list[int]:
        """The model's free terms."""
        return [term for term in model if term not in self.base]

    def add(self, model: Model, *terms: int) -> Model:
        """Their parents come too."""
        return tuple(sorted(_with_kin(terms, self._parents).union(model)))

    def drop(self, model: Model, term: int) -> Model:
        """Its interactions go too."""
        leaving = _with_kin([term], self._children)
        return tuple(kept for kept in model if kept not in leaving)

    def flip(self, model: Model, term: int) -> Model:
        return self.drop(model, term) if term in model else self.add(model, term)

    def swap(self, model: Model, leaving: int, entering: int) -> Model:
        return self.add(self.drop(model, leaving), entering)

    def pack(self, terms: Sequence[int]) -> Model:
        """An allowed model with as many of these terms, taken in turn, as there is room for."""
        if self.allows(model := self.add(self.base, *terms)):
            return model
        model = self.base
        for term in terms:
            if self.allows(larger := self.add(model, term)):
                model = larger
        return model

    def every(self) -> Iterator[Model]:
        """Each allowed model once, the smallest first, so that a run cut short has seen the cheap ones."""
        order = sorted(self.free, key=lambda term: len(self.add((), term)))
        level = [(self.base, 0)]
        yield self.base
        while level:
            smaller, level = level, []
            for model, first in smaller:
                for position in range(first, len(order)):
                    larger = self.add(model, order[position])
                    if len(larger) == len(model) + 1 and self.allows(larger):
                        level.append((larger, position + 1))
                        yield larger

    def count(self, limit: int) -> int:
        """How many models are allowed, or some number above `limit` if it is more than that."""
        if self._ceiling is None and not self._parents and sum(self._widths) <= self._widest:
            return 2 ** len(self.free)
        return sum(1 for _ in islice(self.every(), limit + 1))


def _with_kin(terms: Iterable[int], kin: dict[int, Model] | dict[int, list[int]]) -> set[int]:
    found, waiting = set(), list(terms)
    while waiting:
        if (term := waiting.pop()) not in found:
            found.add(term)
            waiting.extend(kin.get(term, ()))
    return found
