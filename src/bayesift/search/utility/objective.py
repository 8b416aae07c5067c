"""The one cached objective that every search climbs."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from itertools import islice, tee

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.runtime.workers import Workers
from bayesift.scores.utility.scorer import UtilityScorer
from bayesift.scores.utility.tally import PAYOFF
from bayesift.search.utility.neighbours import Neighbours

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
