"""Running the chains over models and gaps, under the ordinary driver's rules for tuning, errors and stopping."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints, Model
from bayesift.runtime.workers import Workers, is_nested
from bayesift.scores.problem import Problem
from bayesift.scores.space import Rules, Space
from bayesift.search.base import Survey
from bayesift.search.found import KEPT_MODELS, SAMPLED_MODELS
from bayesift.search.gaps.augmentation import MOVES, Augmentation, Completion, GapLayout
from bayesift.search.sampling.chain import Tuning
from bayesift.search.sampling.driver import Driver, RunLength
from bayesift.search.sampling.estimates import Batches
from bayesift.search.sampling.rounds import ChainState, Leg, Moves, RoundResult, Visits

_FIRST_STEPS = 16
_EVIDENCE_TOLERANCE = 10
"""Times the tolerance, this bounds `Batches.evidence_error`. The default thus asks for 100 independent tables."""
_FEWEST_MODELS_PER_TABLE, _MOST_MODELS_BY_TABLE = 8, 1000
_TABLE_COUNTS = (10, 25, 50, 125)
"""Each divides the draws into whole blocks of those that the baseline hazard takes together."""
_MOST_TABLE_CELLS = 30_000_000
_TABLE_ERROR, _TABLE_ERROR_IN_A_FOLD = 0.05, 0.15
"""How far the choice of tables may move an effect, in its standard deviations. Validation needs only predictions."""


def table_count(layout: GapLayout, model: Model | None = None, at_most: float = math.inf) -> int:
    """How many completed tables stand for the gaps' posterior in the draws of the coefficients."""
    wanted = layout.largest_share(model) / (_TABLE_ERROR_IN_A_FOLD if is_nested() else _TABLE_ERROR) ** 2
    most = max(min(at_most, _MOST_TABLE_CELLS / layout.study.x.size), _TABLE_COUNTS[0])
    possible = [count for count in _TABLE_COUNTS if count <= most]
    return next((count for count in possible if count >= wanted), possible[-1])


class CompletedTable(NamedTuple):
    codes: Ints
    model: Ints
    """The free terms that the chain held with it."""


@dataclass(frozen=True)
class _StateWithGaps(ChainState):
    completion: Completion | None = None
    tables: Sequence[CompletedTable] = ()
    """Those of the latest round."""


@dataclass(frozen=True)
class _GapRound:
    layout: GapLayout
    rules: Rules
    tuning: Tuning

    def __call__(self, task: tuple[ChainState, list[Leg]]) -> RoundResult:
        state, legs = task
        rng, completion = copy.deepcopy(state.rng), getattr(state, "completion", None)
        walk = Augmentation(self.layout, self.rules, self.tuning, rng, completion)
        walk.place(state.models[0])
        chain, means, visits, tables = walk.chain, [], [], []
        if completion is None:
            walk.sweep(_FIRST_STEPS)
            chain.sums[:] = 0.0
        for leg in legs:
            halves = []
            for count in filter(None, (leg.sweeps // 2, leg.sweeps - leg.sweeps // 2)):
                halves.append(walk.sweep(count))
                tables.append(CompletedTable(walk.codes, walk.model))
            visits.append(Visits.join(halves))
            means.append((chain.sums[0] / leg.sweeps).astype(np.float32))
            chain.sums[0] = 0.0
        state = _StateWithGaps(rng, [walk.model], completion=walk.completion, tables=tables)
        counts = np.array([chain.fits, chain.guesses, chain.work.stalled, chain.work.failed])
        return RoundResult(state, means, visits, chain.sums[1], (np.zeros(0, np.int64), np.zeros(0)), counts)

    def models_given(self, task: tuple[np.random.Generator, Sequence[CompletedTable], int]) -> Visits:
        """So many models from the posterior given each table in turn."""
        rng, tables, count = task
        walk, found = Augmentation(self.layout, self.rules, self.tuning, copy.deepcopy(rng), None), []
        for table in tables:
            walk.place(table.model, table.codes)
            found.append(walk.sweep(count, redraws=False))
        return Visits.join(found)


class GapDriver(Driver):
    """Its survey's `sample` runs through `tables` in order, with equally many models for each.

    A model's probability is its share of the visits. The log Bayes factors are right only up to a common constant.
    """

    # With gaps even the smallest table is sampled, and its user expects an answer at once.
    cheap_seconds, longest_first_batch = 1.5, 12

    def __init__(
        self, length: RunLength, layout: GapLayout, problem: Problem, space: Space, seed: int, workers: Workers
    ) -> None:
        super().__init__(length, MOVES, problem, space, seed, workers)
        self.layout = layout
        self.tables: list[CompletedTable] = []
        self._is_past_warm_up = False

    def _shortfall(self, batches: Batches, error: Floats) -> float:
        """A sure term's probability does not show whether its gaps have settled, but the Bayes factor follows them."""
        unsettled = batches.evidence_error() / (_EVIDENCE_TOLERANCE * self.sampler.tolerance)
        return max(super()._shortfall(batches, error), unsettled**2)

    def _make_room(self, batches: Batches, shortfall: float) -> Batches:
        """Gaps may be slow to leave their stand-ins. If the later half is the more precise, the first was warm-up."""
        later = batches.later_half()
        if self._shortfall(later, later.inclusion()[1]) > shortfall / 2:
            return batches.halved()
        self.tables = self.tables[len(self.tables) // 2 :]
        return later

    def _aside(self, runs: list[list[Leg]]) -> None:
        """Side runs collect Bayes factors, which hold for one table only."""

    def _round(self, legs: list[Leg]) -> list[RoundResult]:
        outcomes = super()._round(legs)
        redrawing = len(self.states) * self.layout.seconds_per_step
        self.seconds_per_sweep += redrawing
        self.seconds += redrawing * sum(leg.sweeps for leg in legs)
        return outcomes

    def _meet(self, moves: Moves, states: list[ChainState], legs: list[list[Leg]]) -> list[RoundResult]:
        outcomes = list(self.workers.map(self._work(), zip(states, legs, strict=True)))
        self.counts += sum(outcome.counts for outcome in outcomes)
        latest = Visits.join([self.seen, *(visits for outcome in outcomes for visits in outcome.visits)])
        self.seen = latest.scored().distinct().best(self.rules.slope, KEPT_MODELS)
        tables = [table for own in zip(*(vars(o.state)["tables"] for o in outcomes), strict=True) for table in own]
        # The warm-up's tables serve only until there are others.
        self.tables = [*self.tables, *tables] if self._is_past_warm_up else tables
        self._is_past_warm_up = self.warm is not None
        if len(self.tables) > 3 * table_count(self.layout):
            self.tables = self._some_tables(2 * table_count(self.layout))
        return outcomes

    def _work(self) -> _GapRound:
        return _GapRound(self.layout, self.rules, self.tuning)

    def _some_tables(self, count: int) -> list[CompletedTable]:
        order = self.rng.permutation(len(self.tables))
        return [self.tables[at] for at in np.resize(order, count)]

    def _survey(self, interrupted: bool) -> Survey:
        survey = super()._survey(interrupted)
        assert self.batches
        best, probability, error = self.batches.frequencies(KEPT_MODELS)
        best = replace(best, log_bayes_factor=np.log(probability) - best.log_prior + self.rules.slope * best.excess)
        self.tables = self._some_tables(table_count(self.layout, at_most=len(self.tables)))
        found = replace(
            survey.found,
            models=best.models(self.space.forced),
            probability=probability,
            probability_error=error,
            log_bayes_factor=best.log_bayes_factor,
            sample=self._sample_by_table(interrupted),
        )
        return replace(survey, found=found, best=best, efficient=best.efficient() if self.space.priced else None)

    def _sample_by_table(self, interrupted: bool) -> list[Model]:
        forced, count = self.space.forced, min(len(self.states), len(self.tables))
        by_table: list[Sequence[Model]] = [[tuple(sorted([*forced, *t.model.tolist()]))] for t in self.tables]
        if not interrupted:
            in_all = min(_MOST_MODELS_BY_TABLE, self.sweeps * len(self.states) // 2)
            sweeps = max(_FEWEST_MODELS_PER_TABLE, in_all // len(self.tables))
            tasks = [(rng, self.tables[k::count], sweeps) for k, rng in enumerate(self.rng.spawn(count))]
            for k, found in enumerate(self.workers.map(self._work().models_given, tasks)):
                models = list(found.table.models(forced))
                by_table[k::count] = [sorted(models[at : at + sweeps]) for at in range(0, len(models), sweeps)]
        each = SAMPLED_MODELS // len(by_table)
        return [own[at * len(own) // each] for own in by_table for at in range(each)]
