"""The posterior of a study with gaps: its search, its completed tables and its Bayes factors."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.data.completion import Refiller, column_model
from bayesift.data.gaps.cells import Gaps
from bayesift.data.gaps.column_model import ColumnModel
from bayesift.data.study import Study
from bayesift.runtime.lazy import cached_property
from bayesift.runtime.workers import Workers
from bayesift.scores.priors import Uniform
from bayesift.scores.problem import Problem
from bayesift.scores.space import Rules, Space
from bayesift.search.base import SearchResult
from bayesift.search.enumerate import Enumerate
from bayesift.search.found import SAMPLED_MODELS
from bayesift.search.gaps.augmentation import Augmentation, FixedModelRun, GapLayout
from bayesift.search.gaps.outcomes import MOVES
from bayesift.search.gaps.units import one_row_each
from bayesift.search.sampling.chain import Tuning
from bayesift.search.sampling.driver import Driver, RunLength
from bayesift.search.sampling.estimates import relative_error
from bayesift.search.sampling.rounds import CompletedTable, Completion, Visits
from bayesift.search.table import ModelTable

_CHAINS, _WARM_UP, _STRIDE = 5, 12, 3
_MOST_DEPENDENCE, _LONG_RUN_SECONDS = 3.0, 8.0
"""So many of one model's tables should be worth an independent one."""
_POWERS, _POWER_WEIGHTS = (np.polynomial.legendre.leggauss(4) + np.array([[1], [0]])) / 2
_PATH_ERROR, _PATH_STEPS = 0.03, (30, 10_000)
_WELL_VISITED = 0.02
"""A model with this share of the visits has its Bayes factor from them."""
_MODEL_TABLES = 5
_KEPT_MODELS = 3
"""The tables of so many models are remembered, which is enough for the best, the median and the full one."""
_FEWEST_MODELS_PER_TABLE, _MOST_MODELS_BY_TABLE = 8, 1000
_TABLE_ERROR, _TABLE_ERROR_FOR_PREDICTION = 0.05, 0.15
"""How far the choice of tables may move an effect, in its standard deviations."""
_TOLERANCE_FOR_PREDICTION = 0.03
"""Probabilities that are never shown need be no more precise than the few tables behind the predictions."""


class ColumnsInUse(NamedTuple):
    """Of a very wide table, the columns that tell of its gaps, and those that the model for new rows covers."""

    telling: frozenset[str]
    modelled: list[str]


class Imputation:
    """With costs, a gap is told only by the columns that cost nothing, or that the model in question pays for."""

    def __init__(
        self, problem: Problem, space: Space, seed: int, for_prediction: bool, in_use: ColumnsInUse | None = None
    ) -> None:
        self._in_use = in_use
        self._problem, self._space, self._seed, self._for_prediction = problem, space, seed, for_prediction
        self.study, self.original_rows = one_row_each(problem.study)
        """The study that the tables complete, in which a weighted row may have become several."""
        self._first_copies = np.flatnonzero(np.diff(self.original_rows, prepend=-1))
        self.refiller = Refiller(self.study)
        self._layouts: dict[frozenset[str] | None, GapLayout] = {}
        self._scores: dict[Model, float] = {}
        self._start: Completion | None = None
        """Where the first search ended. Chains for single models begin there, and keep its divisor."""
        self._tables_given: dict[Model, list[Floats]] = {}
        self.tables: list[Floats] = []
        """The gaps' values in each of the first search's tables, which its `sample` runs through in order."""

    def search(self, length: RunLength, space: Space, workers: Workers) -> SearchResult:
        if space.rules.max_size == 0:
            self.tables = self.tables or self.tables_given(space.forced, workers)
            return Enumerate().run(self._problem, space, self._seed, workers)
        if self._for_prediction:
            length = replace(length, tolerance=max(length.tolerance, _TOLERANCE_FOR_PREDICTION))
        layout = self._layout((), space.priced)
        driver = Driver(length, replace(MOVES, gaps=layout), self._problem, space, self._seed, workers)
        result = driver.run()
        count = layout.table_count(at_most=len(driver.tables))
        tables = [driver.tables[at] for at in np.resize(driver.rng.permutation(len(driver.tables)), count)]
        if not self.tables:
            self.tables = [layout.stand_ins(table.codes) for table in tables]
            self._start = driver.states[0].completion
            sample = _sample_by_table(driver, layout, tables, result.interrupted)
            result = replace(result, found=replace(result.found, sample=sample))
        return self._with_bayes_factors(result, space, workers)

    def _with_bayes_factors(self, result: SearchResult, space: Space, workers: Workers) -> SearchResult:
        """The visits give the Bayes factors between models, so one model's against the smallest settles them all."""
        found, best = result.found, result.best
        scores = np.log(found.probability) - best.log_prior + space.rules.slope * best.excess
        leading = found.models[: max(1, int((found.probability >= _WELL_VISITED).sum()))]
        at = next((k for k, model in enumerate(leading) if not self._has_gaps(model)), 0)
        if result.interrupted or self._for_prediction:
            # A prediction reads no Bayes factors, and an interrupted search should end at once.
            value = self._problem.log_bayes_factor(leading[at])
        else:
            value = self._integrated(leading[at], space.priced, 0.08, workers)
        scores += value - scores[at]
        # A model without gaps has one exact Bayes factor, wherever it is shown.
        for k in [k for k, model in enumerate(leading) if not self._has_gaps(model) and not self._for_prediction]:
            scores[k] = self._problem.log_bayes_factor(leading[k])
        if space.priced == self._space.priced:
            self._scores = dict(zip(leading, scores.tolist(), strict=False)) | self._scores
        best = replace(best, log_bayes_factor=scores)
        efficient = best.efficient() if space.priced else None
        return replace(result, found=replace(found, log_bayes_factor=scores), best=best, efficient=efficient)

    def log_bayes_factor(self, model: Model, workers: Workers, seconds: float = 0.5) -> float:
        if not self._has_gaps(model):
            return self._problem.log_bayes_factor(model)
        if model not in self._scores:
            self._scores[model] = self._integrated(model, self._space.priced, seconds, workers)
        return self._scores[model]

    def rescored(self, frontier: ModelTable, workers: Workers) -> ModelTable:
        scores = [self.log_bayes_factor(model, workers, 0.1) for model in frontier.models(self._space.forced)]
        return replace(frontier, log_bayes_factor=np.array(scores)).efficient()

    def _has_gaps(self, model: Model) -> bool:
        return not set(self.refiller.terms).isdisjoint(model)

    def _integrated(self, model: Model, priced: bool, seconds: float, workers: Workers) -> float:
        """By path sampling (Gelman and Meng 1998), from gaps that ignore the outcome to those that follow it."""
        value, forced = self._problem.log_bayes_factor(model), self._space.forced
        if model == forced or value == -math.inf or not self._has_gaps(model):
            return value
        layout = self._layout(model, priced)
        per_step = self._seconds_per_step(layout, model)
        # From table to table, a log Bayes factor varies by about this.
        variance = 2 * (abs(value) + self._problem.width_of(model)) * layout.largest_share(model)
        steps = int(np.clip(min(seconds / per_step, variance / _PATH_ERROR**2), *_PATH_STEPS))

        def integral(terms: Model) -> float:
            run = self._run(layout, terms, 1, steps)
            tasks = zip(np.random.SeedSequence(self._seed).spawn(len(_POWERS)), _POWERS, strict=True)
            scores = [own[np.isfinite(own)] for _, own in workers.map(run, tasks)]
            return _POWER_WEIGHTS @ [own.mean() if len(own) else math.nan for own in scores]

        found = integral(model) - (integral(forced) if self._has_gaps(forced) else 0.0)
        # No chain can hold a model that lacks an interaction's parts.
        return self.expected.log_bayes_factor(model) if math.isnan(found) else float(found)

    def tables_given(self, model: Model, workers: Workers) -> list[Floats]:
        """The gaps' values in each of several tables, from their posterior under one model."""
        if self._in_use and self.tables:
            # A very wide table's are drawn only once, under its median model.
            return self.tables
        if model not in self._tables_given:
            latest = list(self._tables_given.items())[1 - _KEPT_MODELS :]
            self._tables_given = dict(latest) | {model: self._draw_tables(model, workers)}
        return self._tables_given[model]

    def _draw_tables(self, model: Model, workers: Workers) -> list[Floats]:
        """They are taken further apart until they are nearly independent, or until that would take too long."""
        layout = self._layout(model, self._space.priced)
        count, tasks = layout.table_count(model), [(s, 1.0) for s in np.random.SeedSequence(self._seed).spawn(_CHAINS)]
        run = self._run(layout, model, count // _CHAINS, _STRIDE)
        while True:
            tables, scores = zip(*workers.map(run, tasks), strict=True)
            is_enough = not np.isfinite(scores).all() or relative_error(scores) ** 2 * count < _MOST_DEPENDENCE
            if is_enough or count * run.stride * self._seconds_per_step(layout, model) > _LONG_RUN_SECONDS:
                return [table for own in tables for table in own]
            run = replace(run, warm_up=run.warm_up + run.records * run.stride, stride=4 * run.stride)

    def _seconds_per_step(self, layout: GapLayout, model: Model) -> float:
        return layout.seconds_per_step + 2 * self._problem.seconds_per_fit(self._problem.width_of(model))

    def _run(self, layout: GapLayout, model: Model, records: int, stride: int) -> FixedModelRun:
        rules = Space(self._problem, Uniform(), max_size=len(self.study.terms.names)).rules
        terms = np.array([term for term in model if term in rules.free], dtype=np.int64)
        run = FixedModelRun(layout, rules, terms, None, _WARM_UP, records, stride)
        start = (self._start or run.settled(self._seed))._replace(steps=0)
        if self._start and self._space.priced:
            # Each model has a copula of its own, which the search's normals do not fit.
            return replace(run, start=start._replace(blocks=()), warm_up=3 * _WARM_UP)
        return replace(run, start=start)

    def _layout(self, model: Model, priced: bool) -> GapLayout:
        shared = None
        if self._in_use:
            shared = self._in_use.telling
        elif priced:
            rules, sources = self._space.rules, self.study.terms.sources
            free = np.flatnonzero((rules.own_cost == 0) & (np.diff(rules.item_starts) == 0) & (rules.widths > 0))
            shared = frozenset(name for term in (*free.tolist(), *model) for name in sources[term])
        if shared not in self._layouts:
            # Only the latest is kept, since there may be one for each model.
            problem, error = self._problem, _TABLE_ERROR_FOR_PREDICTION if self._for_prediction else _TABLE_ERROR
            self._layouts = {shared: GapLayout(self.study, problem.evidence, problem.ties, shared, error)}
        return self._layouts[shared]

    def on(self, problem: Problem, space: Space, recode: Callable[[Gaps], Gaps]) -> Imputation:
        """With the same tables, for the same rows under another coding of their columns."""
        gaps, drawn = problem.study.gaps, self._problem.study.gaps
        assert gaps and drawn
        problem = copy.copy(problem)
        problem.study = replace(problem.study, gaps=replace(gaps, missing=drawn.missing))
        other, own = Imputation(problem, space, self._seed, self._for_prediction, self._in_use), self.refiller.gaps
        other.tables = [recode(own.filled(table)).cells[own.missing] for table in self.tables]
        return other

    def one_table(self) -> Study:
        """The user's own rows, with one draw of their gaps."""
        gaps = self.refiller.gaps.filled(self.tables[0]).take(self._first_copies)
        return Refiller(self._problem.study).completed(gaps)

    @cached_property
    def column_model(self) -> ColumnModel:
        gaps = self.refiller.gaps
        names = self._in_use.modelled if self._in_use else gaps.names
        tables = [gaps.filled(table).only(names).take(self._first_copies) for table in self.tables[:_MODEL_TABLES]]
        return column_model(self._problem.study, tables)

    def expected_study(self, study: Study) -> Study:
        """With each gap at its expected value, which owes nothing to its row's outcome."""
        if self._in_use:
            return study
        return Refiller(study).expected(self.column_model.independent() if self._space.priced else self.column_model)

    @cached_property
    def expected(self) -> Problem:
        return Problem(self.expected_study(self._problem.study), self._problem.evidence, self._problem.ties)


def _sample_by_table(
    driver: Driver, layout: GapLayout, tables: Sequence[CompletedTable], interrupted: bool
) -> list[Model]:
    """A sample of models that runs through the tables in order, with equally many from the posterior given each."""
    forced, n_tasks = driver.space.forced, min(len(driver.states), len(tables))
    by_table: list[Sequence[Model]] = [[tuple(sorted([*forced, *table.model.tolist()]))] for table in tables]
    if not interrupted:
        in_all = min(_MOST_MODELS_BY_TABLE, driver.sweeps * len(driver.states) // 2)
        sweeps = max(_FEWEST_MODELS_PER_TABLE, in_all // len(tables))
        work = functools.partial(_models_given, layout, driver.rules, driver.tuning, sweeps)
        tasks = [(rng, tables[k::n_tasks]) for k, rng in enumerate(driver.rng.spawn(n_tasks))]
        for k, found in enumerate(driver.workers.map(work, tasks)):
            by_table[k::n_tasks] = [sorted(visits.table.models(forced)) for visits in found]
    each = SAMPLED_MODELS // len(by_table)
    return [own[at * len(own) // each] for own in by_table for at in range(each)]


def _models_given(
    layout: GapLayout,
    rules: Rules,
    tuning: Tuning,
    sweeps: int,
    task: tuple[np.random.Generator, Sequence[CompletedTable]],
) -> list[Visits]:
    rng, tables = task
    chain = Augmentation(layout, rules, tuning, copy.deepcopy(rng), None)
    return [chain.models_given(table, sweeps) for table in tables]
