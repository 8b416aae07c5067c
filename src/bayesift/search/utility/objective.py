"""The one cached objective that every search for utility climbs, and the moves among the allowed models."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, tee

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.data.pricing import Costs
from bayesift.runtime.workers import Workers
from bayesift.scores.space import Space
from bayesift.scores.utility.scorer import UtilityScorer
from bayesift.scores.utility.tally import PAYOFF

_TASKS = 8
"""How many tasks a short list of models is cut into."""
_SMALLEST_TASK, _LARGEST_TASK = 4, 64
_TASK_CELLS = 50_000_000
"""Models times splits times rows: about a quarter of a second."""


class Objective:
    """Utilities, each worked out once. A scenario is 0 for the payoffs as given, or one of their changes."""

    def __init__(self, scorer: UtilityScorer, neighbours: Neighbours, lenient: bool = False) -> None:
        self.scorer, self.neighbours = scorer, neighbours
        self.scores: dict[Model, Floats] = {}
        """The scorer's rows, net of cost, in the order of scoring."""
        self._score = functools.partial(scorer.score, lenient=lenient)

    def __call__(self, models: Sequence[Model], workers: Workers, scenario: int = 0) -> Floats:
        """Minus infinity for a model that is not allowed."""
        new = [model for model in dict.fromkeys(models) if model not in self.scores and self.neighbours.allows(model)]
        self.score(new, len(new), workers)
        rows = map(self.scores.get, models)
        return np.array([-np.inf if row is None else row[PAYOFF + scenario] for row in rows])

    def score(self, models: Iterable[Model], count: int, workers: Workers, label: str | None = None) -> None:
        """Scores `count` new, allowed models. With a label it reports progress."""
        affordable = max(_TASK_CELLS // (self.scorer.n_splits * self.scorer.n_rows), 1)
        size = min(max(-(-count // _TASKS), _SMALLEST_TASK), _LARGEST_TASK, affordable)
        source = iter(models)
        sent, awaited = tee(iter(lambda: list(islice(source, size)), []))
        for batch, rows in zip(awaited, workers.map(self._score, sent), strict=True):
            rows = rows.copy()
            rows[:, PAYOFF:] -= np.array([self.neighbours.cost(model) for model in batch])[:, None]
            self.scores.update(zip(batch, rows, strict=True))
            if label:
                workers.report(len(self.scores) / count, label)

    def best(self, scenario: int = 0) -> Model:
        return min(self.scores, key=lambda model: self.rank(model, scenario))

    def rank(self, model: Model, scenario: int = 0) -> tuple[float, int, Model]:
        """Sorts the best first and, of equals, the smallest."""
        return -float(f"{self.scores[model][PAYOFF + scenario]:.12g}"), len(model), model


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
