"""Finding explanations that no chain would reach one term at a time.

Some terms matter only together, and some sets of terms explain the same thing as other sets. Both are found here, on
a least-squares approximation to the likelihood, by subspace pursuit (Dai and Milenkovic 2009): add many candidates at
once, then eliminate backwards. Each find becomes a switch, a move that trades one set of terms for another. The chains
accept or refuse it by the exact posterior, so a poor find costs only time.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from bayesift.arrays import Floats, Ints, Model
from bayesift.families.base import RESIDUAL, WEIGHT, evaluate, new_point
from bayesift.runtime.workers import Workers
from bayesift.scores.problem import Problem
from bayesift.scores.space import Rules, Space
from bayesift.search.sampling.neighbours import CorrelatedSets

Switch = tuple[Model, Model]
"""Two sets of terms that may take each other's place. One of them may be empty."""
Subset = frozenset[int]
"""Some free columns of the likelihood."""

_NARROW = 120
"""With no more columns than this, and three rows for each, all of them are candidates at once."""
_SINGLES, _SETS, _STEPS, _SUBSTITUTES, _MOST_CHALLENGED = 8, 5, 6, 4, 40
_ROUGH = 0.3
_NEAR = 9.0
"""A substitute that falls short by more than this in log probability is not worth a switch."""


class SubspacePursuit:
    def __init__(self, problem: Problem, space: Space, workers: Workers) -> None:
        self._problem, self._space, self._workers = problem, space, workers
        scorer = problem.scorer
        self._owner = np.full(len(scorer.family.x), -1)
        self._owner[scorer.columns] = np.repeat(np.arange(scorer.n_terms + 1), np.diff(scorer.starts))
        self._free = np.flatnonzero(np.isin(self._owner, space.rules.free))
        self._sets: CorrelatedSets | None = None

    def switches(self, model: Model) -> list[Switch]:
        """Those that lead away from a typical model, or from a better one that is found on the way."""
        surface = _Approximation(self._problem, self._space.rules, model, self._free)
        if self._sets is None:
            strength = np.abs(surface.scores(frozenset()))[self._free]
            self._sets = CorrelatedSets(surface.likelihood, self._free, strength, self._workers)
        start = frozenset(np.flatnonzero(np.isin(self._owner, model)).tolist())
        best = self._pursue(surface, start, frozenset())
        pairs = [(start, best), *((best, other) for other in self._near_misses(surface, best))]
        pairs += [(best, other) for other in self._challengers(surface, best, start)]
        found = {self._switch(*pair) for pair in pairs}
        # The sweeps themselves add and drop single terms.
        return sorted(switch for switch in found if len(switch[0]) + len(switch[1]) > 1)

    def _candidates(self, surface: _Approximation, subset: Subset, barred: Subset) -> list[Subset]:
        """Groups of columns that might add to a subset."""
        assert self._sets
        scores = surface.scores(subset)
        scores[list(barred)] = 0.0
        singles = self._free[np.argsort(-np.abs(scores[self._free]), kind="stable")[:_SINGLES]]
        groups = [self._free if surface.is_narrow else singles]
        groups += self._sets.most_promising(scores, surface.penalty, _SETS)
        return [frozenset(group.tolist()) - barred for group in groups]

    def _pursue(self, surface: _Approximation, subset: Subset, barred: Subset) -> Subset:
        """Climbs to a subset without the barred columns that no group of candidates improves."""
        subset = surface.eliminate(subset - barred)
        for _ in range(1 if surface.is_narrow else _STEPS):
            pool = subset
            for group in self._candidates(surface, subset, barred):
                if len(pool | group) <= surface.most_columns:
                    pool |= group
            reached = surface.eliminate(pool)
            if surface.value(reached) <= surface.value(subset) + 1e-6:
                break
            subset = reached
        return subset

    def _near_misses(self, surface: _Approximation, best: Subset) -> Iterator[Subset]:
        """The best subset with a group added in which every column is needed, though the whole may not pay."""
        for group in self._candidates(surface, best, frozenset()):
            if len(best | group) <= surface.most_columns:
                yield surface.eliminate(best | group, first_stop=True)

    def _challengers(self, surface: _Approximation, best: Subset, known: Subset) -> Iterator[Subset]:
        """For each term of the best subset, the best that can be done without it, and then without its stand-ins."""
        level = surface.value(best)
        for term in np.unique(self._owner[list(best)])[:_MOST_CHALLENGED]:
            barred = frozenset(np.flatnonzero(self._owner == term).tolist())
            is_new = barred.isdisjoint(known)
            for _ in range(_SUBSTITUTES):
                substitute = self._pursue(surface, best, barred)
                is_near = surface.value(substitute) > level - _NEAR
                if is_near or is_new:
                    yield substitute
                if not is_near or substitute <= best:
                    break
                barred, is_new = barred | {min(substitute - best)}, False

    def _switch(self, one: Subset, other: Subset) -> Switch:
        space = self._space
        first, second = (set(space.add(space.forced, *self._owner[list(side)].tolist())) for side in (one, other))
        sides = sorted([tuple(sorted(first - second)), tuple(sorted(second - first))])
        return sides[0], sides[1]


def _working_values(problem: Problem, model: Model) -> tuple[Floats, Floats]:
    """Each row's working weight at a model's mode, and its working response times that weight."""
    likelihood, eta = problem.family.likelihood, np.zeros(problem.family.likelihood.n)
    if problem.width_of(model) <= problem.most_columns:
        batch, _ = problem.fit_models([model], _ROUGH, precision=np.ones(1))
        if math.isfinite(batch.log_bayes_factor[0]):
            eta = batch.beta @ likelihood.x[batch.columns]
    point = new_point(likelihood)
    loglik = evaluate(likelihood, likelihood.offset + eta, point)
    weight, residual = point.rows[[WEIGHT, RESIDUAL], : likelihood.n]
    # Least squares leaves the residual variance out. The conventional prior adds about 1/n to it.
    variance = (1 - 2 * loglik) / problem.family.n_units if problem.scorer.quadratic else 1.0
    return weight / variance, (weight * eta + residual) / variance


class _Approximation:
    """The weighted least-squares problem that a Newton step from one model would solve."""

    def __init__(self, problem: Problem, rules: Rules, model: Model, free: Ints) -> None:
        self.likelihood, scorer = problem.family.likelihood, problem.scorer
        self._x = self.likelihood.x
        self._weight, self._target = _working_values(problem, model)
        self._always = scorer.columns[scorer.starts[-2] :].tolist()
        if problem.family.in_time:
            # A partial likelihood ignores the level of the linear predictor, just as an intercept would absorb it.
            self._always.append(len(self._x) - 1)
        self._slopes = self._x @ self._target
        self._information = self._weight.sum() / self.likelihood.prior_weight.sum()
        self.most_columns = max(problem.family.n_units // 3, 4)
        self.is_narrow = len(free) <= min(_NARROW, self.most_columns)
        self._gram = (self._x * self._weight) @ self._x.T if len(self._x) <= 2 * _NARROW else None
        size = min(sum(term < problem.study.terms.n_candidates for term in model), rules.max_parents - 1)
        prior_odds = rules.by_size[size + 1] - rules.by_size[max(size, 0)]
        self.penalty = max(0.5 * math.log(problem.family.n_bic) - prior_odds, 1.0)
        """What a column must add to the log likelihood to raise a model's probability."""

    def scores(self, subset: Subset) -> Floats:
        """Every column's score given the subset, scaled as if the prior's matrix were the information."""
        columns, _, beta = self._solve(subset)
        if self._gram is None:
            explained = self._x @ (self._weight * (beta @ self._x[columns]))
        else:
            explained = beta @ self._gram[columns]
        return (self._slopes - explained) / math.sqrt(self._information)

    def value(self, subset: Subset) -> float:
        """The log posterior probability, roughly and up to a constant."""
        columns, _, beta = self._solve(subset)
        return float(beta @ self._slopes[columns]) / 2 - self.penalty * len(subset)

    def eliminate(self, subset: Subset, first_stop: bool = False) -> Subset:
        """Drops the weakest column again and again, and gives the best subset on the way, or the first summit."""
        columns, covariance, beta = self._solve(subset)
        remaining, kept = list(range(len(self._always), len(columns))), subset
        change = best_change = 0.0
        while remaining and change + self.penalty * len(remaining) > best_change:
            losses = beta[remaining] ** 2 / np.maximum(2 * covariance[remaining, remaining], 1e-300)
            weakest = int(losses.argmin())
            if first_stop and losses[weakest] > 0.7 * self.penalty:
                break
            change += self.penalty - losses[weakest]
            j = remaining.pop(weakest)
            regression = covariance[j] / max(covariance[j, j], 1e-300)
            beta, covariance = beta - regression * beta[j], covariance - np.outer(regression, covariance[j])
            if change > best_change:
                best_change, kept = change, frozenset(columns[i] for i in remaining)
        return kept

    def _solve(self, subset: Subset) -> tuple[list[int], Floats, Floats]:
        """The columns, with the covariance and the estimates of their coefficients."""
        columns = [*self._always, *sorted(subset)]
        if self._gram is None:
            gram = (self._x[columns] * self._weight) @ self._x[columns].T
        else:
            gram = self._gram[np.ix_(columns, columns)]
        # The ridge makes a dependent column look weak, so that it is the first to be dropped.
        covariance = np.linalg.inv(gram + np.diag(1e-8 * gram.diagonal() + 1e-12 * self._information))
        return columns, covariance, covariance @ self._slopes[columns]
