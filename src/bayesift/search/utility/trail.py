"""What the heuristics share: an allowance of models to score, and a last climb to a summit."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

import numpy as np

from bayesift.data.study import Floats, Model
from bayesift.runtime.workers import Workers
from bayesift.search.utility.objective import Objective

_REVISITS = 12
"""Requests for each model of the allowance, after which a search that finds nothing new gives up."""
_SWAPS = 600


class _Spent(Exception):
    """The allowance is used up."""


class Trail:
    """A heuristic's view of the objective. It ends the heuristic, which never ends by itself."""

    def __init__(self, objective: Objective, workers: Workers, rng: np.random.Generator, allowance: int) -> None:
        self.space, self.rng = objective.space, rng
        self._objective, self._workers, self._allowance = objective, workers, allowance
        self._requests = 0

    def utility(self, models: Sequence[Model]) -> Floats:
        share = max(len(self._objective.scores), self._requests / _REVISITS) / self._allowance
        if share >= 1:
            raise _Spent
        self._workers.report(share)
        self._requests += max(len(models), 1)
        return self._objective(models, self._workers)

    def any_term(self, terms: Sequence[int]) -> int:
        return terms[self.rng.integers(len(terms))]

    def follow(self, heuristic: Callable[[Trail], None]) -> None:
        if self.space.free:
            with contextlib.suppress(_Spent):
                heuristic(self)
            climb(self._objective, self._workers)


def climb(objective: Objective, workers: Workers, scenario: int = 0) -> Model:
    """From the best model so far to one that no addition, removal or likely swap improves."""
    space, model = objective.space, objective.best(scenario)
    while True:
        flipped = objective([space.flip(model, term) for term in space.free], workers, scenario)
        if objective.best(scenario) == model and (inside := space.chosen(model)):
            outside = [space.free[i] for i in np.argsort(-flipped, kind="stable") if space.free[i] not in model]
            entering = outside[: max(_SWAPS // len(inside), 1)]
            objective([space.swap(model, a, b) for a in inside for b in entering], workers, scenario)
        model, previous = objective.best(scenario), model
        if model == previous:
            return model
