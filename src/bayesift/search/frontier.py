"""The best fit at every cost, where there are too many models to enumerate.

A sampler sees only models near the posterior's peak, so the frontier needs a search of its own. This one works
upwards in cost, as dynamic programming does for a knapsack. It adds terms to every model that at most a few others
beat, and swaps terms in those that none beats. A generous score test decides which of the results are worth a fit.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence

import numpy as np

from bayesift.arrays import Floats, Ints, Model
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.structs import Struct, pointer
from bayesift.runtime.workers import Workers
from bayesift.scores.fitting import Fit, Scorer, Work, score
from bayesift.scores.problem import Problem
from bayesift.scores.space import Rules, Space, weigh
from bayesift.search.base import SearchResult, tail_allowances
from bayesift.search.table import NO_TERM, ModelTable

_LAYERS = 4
"""A model is built on while fewer than this many others are as cheap and fit better."""
_GENEROSITY = 0.15
"""By what share of itself a score test may understate the gain of a well-behaved column."""
_MOST_CANDIDATES, _WIDE_CANDIDATES, _WIDE_SECONDS = 200, 180, 0.5
"""With more terms than the first, noise alone extends the frontier almost without end. The search then keeps to the
leading terms, and stops after this much work by the problem's yardstick."""


class Additions(Struct):
    """Groups of terms that are offered to a model whole. Group i is members[starts[i]:starts[i + 1]]."""

    starts: Ints
    members: Ints
    terms: Ints
    """The model's terms, followed by those that a group adds."""
    costs: Floats
    """Of the model with each group, or infinity where that is not allowed or adds nothing."""
    guesses: Floats


def search_frontier(problem: Problem, space: Space, result: SearchResult, workers: Workers) -> ModelTable:
    """By rising cost, the models that no cheaper one beats."""
    assert result.efficient is not None
    rules = space.rules
    is_wide = rules.n_free > _MOST_CANDIDATES
    terms = _leading_terms(problem, rules, result) if is_wide else rules.free
    offered = [*zip(terms.tolist()), *result.joint_terms]
    groups = {tuple(term for term in space.add((), *group) if term not in space.forced) for group in offered}
    search = _FrontierSearch(problem, rules, sorted(groups))
    search.run([(), *result.efficient.models(())], _WIDE_SECONDS if is_wide else math.inf, workers)
    return ModelTable.join([search.table(), result.efficient]).efficient()


def _leading_terms(problem: Problem, rules: Rules, result: SearchResult) -> Ints:
    """The most probable terms, those that are strongest alone, and those that are strongest for their price."""
    gains = problem.first_gains(rules.free) - math.log(problem.family.n_bic) / 2
    merits = [result.found.inclusion[rules.free], gains, gains / (rules.own_cost[rules.free] + 1e-9)]
    return np.unique([rules.free[np.argsort(-merit, kind="stable")[: _WIDE_CANDIDATES // 3]] for merit in merits])


class _FrontierSearch:
    """Models here hold only their free terms."""

    def __init__(self, problem: Problem, rules: Rules, groups: Sequence[Model]) -> None:
        self._problem, self._rules, self._groups = problem, rules, groups
        self._additions = Additions(
            starts=np.cumsum([0, *map(len, groups)]),
            members=np.array([term for group in groups for term in group], dtype=np.int64),
            terms=np.zeros(rules.n_free + 1, dtype=np.int64),
            costs=np.zeros(len(groups)),
            guesses=np.zeros(len(groups)),
        )
        allowances = tail_allowances(problem)
        self._generosity = np.array([_GENEROSITY + allowances[list(group)].max() for group in groups])
        self._greatest_gain = np.full(len(groups), -np.inf)
        self._occam_penalty = math.log(problem.family.n_bic) / 2
        self._workspace = problem.fitter.workspace()
        self._current, self._trial, self._spare = self._workspace.fits(3)
        self._workspace.clear(self._current)
        self._scored: dict[Model, tuple[float, float]] = {}
        self._visited: set[Model] = set()
        self._extended: set[Model] = set()
        self._queue: list[tuple[float, float, Model]] = []
        # The costs and log Bayes factors of the models in the leading layers, best fit first.
        self._costs, self._values = np.zeros(0), np.zeros(0)
        self._seconds = 0.0

    def run(self, starts: Sequence[Model], most_seconds: float, workers: Workers) -> None:
        for model in starts:
            self._fit(model, self._trial)
            heapq.heappush(self._queue, (self._scored[model][0], -self._scored[model][1], model))
        dearest = max(self._costs.max(), 1e-300)
        while self._queue and self._seconds < most_seconds:
            cost, minus_hope, model = heapq.heappop(self._queue)
            if model not in self._visited and self._beaten(cost, -minus_hope) < _LAYERS:
                self._visit(model)
                workers.report(cost / dearest)

    def table(self) -> ModelTable:
        terms = np.full((len(self._scored), max(map(len, self._scored))), NO_TERM)
        for row, model in zip(terms, self._scored, strict=True):
            row[: len(model)] = model
        costs, values = np.array(list(self._scored.values())).T
        return ModelTable(terms, values, np.zeros(len(terms)), costs, np.zeros(len(terms)))

    def _visit(self, model: Model) -> None:
        self._visited.add(model)
        beaten = self._fit(model, self._trial)
        if beaten >= _LAYERS:
            return
        self._current, self._trial = self._trial, self._current
        self._extend(model, self._current, every_group=beaten == 0)
        if beaten:
            return
        for term in model:
            smaller = tuple(other for other in model if other != term)
            if smaller not in self._extended:
                if self._fit(smaller, self._trial) == 0:
                    heapq.heappush(self._queue, (self._scored[smaller][0], -self._scored[smaller][1], smaller))
                self._extend(smaller, self._trial, every_group=False)

    def _fit(self, model: Model, fit: Fit) -> float:
        """Scores a model, and says how many others beat it."""
        terms, work = np.array(model, dtype=np.int64), self._workspace.work
        cost, value = _cost_and_score(self._problem.scorer, work, self._rules, self._current, fit, terms)
        self._seconds += self._problem.seconds_per_fit(len(model))
        is_new = model not in self._scored
        cost, value = self._scored.setdefault(model, (cost, value))
        if value == -math.inf:
            return math.inf
        beaten = self._beaten(cost, value)
        if is_new and beaten < _LAYERS:
            at = np.searchsorted(-self._values, -value)
            self._costs, self._values = np.insert(self._costs, at, cost), np.insert(self._values, at, value)
        return beaten

    def _beaten(self, cost: float, value: float) -> int:
        return int(np.count_nonzero((self._costs <= cost * (1 + 1e-11)) & (self._values > value)))

    def _hurdles(self, costs: Floats) -> Floats:
        """The log Bayes factor that a model of each cost must pass to be in the leading layers."""
        as_cheap = np.cumsum(self._costs <= costs[:, None] * (1 + 1e-11), axis=1)
        return np.append(self._values, -np.inf)[(as_cheap < _LAYERS).sum(axis=1)]

    def _extend(self, model: Model, fit: Fit, every_group: bool) -> None:
        """Queues the promising additions. Unless `every_group`, one that has never gained enough is passed over."""
        additions, value = self._additions, self._scored[model][1]
        self._extended.add(model)
        if value == -math.inf:
            return
        additions.terms[: len(model)] = model
        _price_additions(self._rules, additions, len(self._groups), len(model))
        offered = np.flatnonzero(additions.costs < math.inf)
        hurdles = self._hurdles(additions.costs[offered])
        if not every_group:
            hopeful = value + self._greatest_gain[offered] > hurdles
            offered, hurdles = offered[hopeful], hurdles[hopeful]
        _guess_additions(self._problem.scorer, self._workspace.work, fit, self._spare, additions, offered, len(model))
        self._seconds += self._problem.seconds_per_fit(len(model)) * len(offered) / 10
        guesses = additions.guesses[offered]
        gains = guesses + self._generosity[offered] * np.maximum(guesses + self._occam_penalty, 0.0)
        self._greatest_gain[offered] = np.maximum(self._greatest_gain[offered], gains)
        # An addition that lowers the Bayes factor leaves the model better off without it.
        for at in np.flatnonzero((value + gains > hurdles) & (gains > 0)).tolist():
            larger = tuple(sorted({*model, *self._groups[offered[at]]}))
            heapq.heappush(self._queue, (additions.costs[offered[at]], -value - gains[at], larger))


@kernel
def _cost_and_score(scorer: Scorer, work: Work, rules: Rules, near: Fit, fit: Fit, terms: Ints) -> tuple[float, float]:
    log_prior, cost, _ = weigh(rules, pointer(terms), len(terms))
    return cost, score(scorer, work, near, fit, pointer(terms), len(terms)) if log_prior > -math.inf else -math.inf


@routine
def _add_group(additions: Additions, group: int, size: int) -> int:
    """Writes the group's new terms after the model's, and returns the larger model's size."""
    larger = size
    for at in range(additions.starts[group], additions.starts[group + 1]):
        is_new = True
        for i in range(size):
            is_new &= additions.terms[i] != additions.members[at]
        if is_new:
            additions.terms[larger], larger = additions.members[at], larger + 1
    return larger


@kernel
def _price_additions(rules: Rules, additions: Additions, n_groups: int, size: int) -> None:
    for group in range(n_groups):
        larger = _add_group(additions, group, size)
        log_prior, cost, _ = weigh(rules, additions.terms, larger)
        additions.costs[group] = cost if larger > size and log_prior > -math.inf else math.inf


@kernel
def _guess_additions(
    scorer: Scorer, work: Work, fit: Fit, spare: Fit, additions: Additions, groups: Ints, size: int
) -> None:
    for group in groups:
        independent = scorer.begin(scorer, work, fit, spare, additions.terms, _add_group(additions, group, size))
        additions.guesses[group] = scorer.guess(scorer, work, fit, spare) if independent else -math.inf
