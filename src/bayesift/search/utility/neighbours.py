"""The moves that the searches for utility make among the allowed models."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from bayesift.arrays import Model
from bayesift.data.pricing.costs import Costs
from bayesift.scores.space import Space


class Neighbours:
    """Every move keeps the forced terms and each child's parents. `allows` says if its result is small enough."""

    def __init__(self, space: Space, costs: Costs, n_rows: int) -> None:
        """A fold has fewer rows than the study that the space was made for, so it allows fewer columns."""
        self.base = space.forced
        """The smallest model."""
        spare_columns = n_rows - 2 - int(space.rules.widths[list(self.base)].sum())
        self._space = space = space.changed(max_columns=max(min(space.rules.max_columns, spare_columns), 0))
        self.cost, self.allows, self.add, self.drop = costs.of, space.allows, space.add, space.drop
        self.free = [term for term in space.rules.free.tolist() if self.allows(self.add(self.base, term))]
        """The terms that some models hold and others lack."""

    def chosen(self, model: Model) -> list[int]:
        """The model's free terms."""
        return [term for term in model if term not in self.base]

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
        parents_first = sorted(self.free, key=lambda term: len(self.add((), term)))
        level = [(self.base, 0)]
        yield self.base
        while level:
            smaller, level = level, []
            for model, first in smaller:
                for position in range(first, len(parents_first)):
                    larger = self.add(model, parents_first[position])
                    if len(larger) == len(model) + 1 and self.allows(larger):
                        level.append((larger, position + 1))
                        yield larger

    def count(self, limit: int) -> int:
        """How many models are allowed, or some number above `limit` if it is more than that."""
        rules = self._space.rules
        unbounded = rules.ceiling == math.inf and self.allows(self.add(self.base, *self.free))
        if unbounded and not len(rules.parents):
            return 2 ** len(self.free)
        return sum(1 for _ in islice(self.every(), limit + 1))
