"""What the heuristics share: an allowance of models to score, and a last climb to a summit."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.runtime.workers import Workers
from bayesift.search.utility.objective import Objective

_REVISITS = 12
"""So many requests count as one model scored, so that a search which finds nothing new still ends."""
_SWAPS = 600


def allowance(free_terms: int) -> int:
    """The most models that a heuristic scores before its last climb."""
    return min(300 + 40 * free_terms, 20_000 + 4 * free_terms)


class _Spent(Exception):
    """The allowance is used up, or the search has stalled."""


class Trail:
    """A heuristic's view of the objective. It ends the heuristic, which never ends by itself."""

    def __init__(self, objective: Objective, workers: Workers, rng: np.random.Generator) -> None:
        self.neighbours, self.rng = objective.neighbours, rng
        self._objective, self._workers = objective, workers
        self._allowance = allowance(len(self.neighbours.free))
        self._patience = 700 + self._allowance // 4
        self._requests, self._best, self._improved_at, self._share = 0, -np.inf, 0.0, 0.0

    def utility(self, models: Sequence[Model]) -> Floats:
        scored = len(self._objective.scores)
        effort = max(scored, self._requests / _REVISITS)
        self._share = max(self._share, effort / min(self._allowance, self._improved_at + self._patience))
        if self._share >= 1:
            raise _Spent
        self._workers.report(self._share, f"Searching: {scored:,} models")
        self._requests += max(len(models), 1)
        utilities = self._objective(models, self._workers)
        if utilities.max(initial=-np.inf) > self._best:
            self._best, self._improved_at = utilities.max(), effort + len(self._objective.scores) - scored
        return utilities

    def any_term(self, terms: Sequence[int]) -> int:
        return terms[int(self.rng.integers(len(terms)))]

    def follow(self, heuristic: Callable[[Trail], None]) -> None:
        if self.neighbours.free:
            with contextlib.suppress(_Spent):
                heuristic(self)
            climb(self._objective, self._workers)


def climb(objective: Objective, workers: Workers, scenario: int = 0) -> Model:
    """From the best model so far to one that no addition, removal or likely swap improves."""
    neighbours, model = objective.neighbours, objective.best(scenario)
    while True:
        flipped = objective([neighbours.flip(model, term) for term in neighbours.free], workers, scenario)
        if objective.best(scenario) == model and (inside := neighbours.chosen(model)):
            outside = [
                neighbours.free[i] for i in np.argsort(-flipped, kind="stable") if neighbours.free[i] not in model
            ]
            entering = outside[: max(_SWAPS // len(inside), 1)]
            objective([neighbours.swap(model, a, b) for a in inside for b in entering], workers, scenario)
        model, previous = objective.best(scenario), model
        if model == previous:
            return model
