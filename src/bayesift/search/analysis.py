"""One analysis from study to posterior: family x evidence x model prior x search."""

from __future__ import annotations

import copy
import functools
import heapq
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.data.completion import filled_once, is_very_wide
from bayesift.data.gaps.cells import Gaps
from bayesift.data.pricing import check_budget
from bayesift.data.study import ChildRequest, Study
from bayesift.errors import InputError
from bayesift.messages import say
from bayesift.runtime.lazy import cached_property
from bayesift.runtime.workers import Workers, is_nested
from bayesift.scores.background.problem import BackgroundProblem, with_background
from bayesift.scores.evidence import Background
from bayesift.scores.priors import Uniform
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.background import climb, evidence_for
from bayesift.search.base import Search, SearchResult
from bayesift.search.children import with_chosen_children
from bayesift.search.enumerate import MOST_MODELS, Enumerate, occams_window, size_of
from bayesift.search.found import Found
from bayesift.search.frontier import search_frontier
from bayesift.search.gaps import wide
from bayesift.search.gaps.imputation import Imputation
from bayesift.search.gaps.news import with_telling_blanks
from bayesift.search.remarks import remarked
from bayesift.search.sampling.driver import RunLength
from bayesift.search.sampling.samplers import Gibbs
from bayesift.search.settings import Settings
from bayesift.search.strategies import Auto, TwoStep

_MOST_TRIED = 20_000
_PATH_TOLERANCE = 0.03
"""With gaps, each of the cost path's many searches is sampled, and a curve needs less precision than a table."""


class Analysis:
    """The posterior over models, and with costs its benefit-only twin, frontier and path.

    Ctrl-C gives what there is so far, with `interrupted` set; inside another pool's task it is raised.
    """

    def __init__(self, study: Study, settings: Settings, benefit_only: bool = True, found: Found | None = None) -> None:
        """What an earlier search of the same study `found` spares this one, unless it has gaps to draw."""
        check_budget(settings.budget, settings.costs, study.terms)
        is_first = settings.as_given is None
        has_gaps = study.gaps is not None and bool(study.gaps.are_drawn.any())
        evidence = evidence_for(settings)
        with Workers(settings.jobs, False, local=True):
            draws_gaps = has_gaps and not is_very_wide(study)
            # A background is worked out for one table.
            draws_gaps = draws_gaps and not isinstance(Problem(study, evidence, settings.ties).evidence, Background)
            if has_gaps and not draws_gaps:
                study = filled_once(study, borrows=settings.costs is None)
            asked = ChildRequest(settings.curves, settings.interactions, settings.varying, settings.informative or ())
            study = with_chosen_children(study, asked, settings.ties, must_offer=is_first)
            self.problem = Problem(study, evidence, settings.ties)
        self.problem.is_for_means = settings.for_prediction
        self.given = study
        """With its children, but with nothing that the search learnt."""
        if settings.costs is not None:
            settings = replace(settings, costs=settings.costs.with_children(study.terms))
        # The automatic choices are made once, so that folds and repeats of this analysis keep them.
        prior = settings.model_prior.chosen_for(self.problem)
        settings = replace(
            settings, evidence=self.problem.evidence, model_prior=prior, as_given=settings.as_given or settings
        )
        if draws_gaps and not isinstance(settings.search, Gibbs):
            length = vars(settings.search) if isinstance(settings.search, RunLength) else {}
            note = say("With gaps to impute, the models are sampled by Gibbs sweeps, whatever {@search} names.")
            settings, study = replace(settings, search=Gibbs(**length)), replace(study, notes=(*study.notes, note))
            self.problem.study = study
        self.study, self.settings = study, settings
        usual = 1.0 if settings.costs is not None and settings.budget is None else 0.0
        self.cost_weight = usual if settings.cost_weight is None else float(settings.cost_weight)
        self.space = Space(self.problem, settings.model_prior, settings.max_size, settings.costs, settings.budget)
        with Workers(settings.jobs, False, local=True):
            expanded = with_background(self.problem, (), functools.partial(climb, self.space))
        self.background = expanded if isinstance(expanded, BackgroundProblem) else None
        """The problem of the search and of the average. A model that is named has no background."""
        self._in_search = None
        """The imputation that the search samples along with the models. A very wide table has none."""
        if draws_gaps:
            self._in_search = Imputation(self.problem, self.space, int(settings.seed), settings.for_prediction)
        searched = self._result if found is None or self._in_search else None
        if self._in_search:
            # What looks at a single table, as the diagnostics do, gets one draw of the gaps.
            self.study = self._in_search.one_table()
            self.problem = Problem(self.study, settings.evidence, settings.ties)
        self.interrupted = searched is not None and searched.interrupted
        self.found = found if found and searched is None else remarked(self._result.found, self.averaged, self.space)
        self.imputation = self._in_search
        if has_gaps and not draws_gaps:
            inclusion = self.found.inclusion
            self.imputation = wide.imputation_under(self.median_model, inclusion, self.problem, self.space, settings)
        if has_gaps and is_first and settings.informative is None:
            with Workers(settings.jobs, False, local=True):
                self.study = self.problem.study = with_telling_blanks(self.study, settings.ties)
        self.benefit_only: Found | None = None
        if settings.costs is not None and benefit_only:
            self.benefit_only = self._without_costs()

    @property
    def averaged(self) -> Problem:
        """The problem whose models are averaged."""
        return self.background or self.problem

    @property
    def samples_gaps(self) -> bool:
        """Whether the search drew the gaps along with the models. Otherwise any were filled once."""
        return self._in_search is not None

    def on_table(self, problem: Problem) -> Problem:
        """A problem of the same terms with other values, with a background of its own if this analysis has one."""
        return with_background(problem, self.background.typical_model) if self.background else problem

    @cached_property
    def _result(self) -> SearchResult:
        return self._search(self._at(self.cost_weight))

    def on(self, study: Study, recode: Callable[[Gaps], Gaps]) -> Analysis:
        """The same posterior over models, for the same rows and terms under another coding of their columns."""
        other, settings = copy.copy(self), self.settings
        with Workers(settings.jobs, False, local=True):
            other.study, other.problem = study, Problem(study, settings.evidence, settings.ties)
            expanded = self.on_table(other.problem)
        other.background = expanded if isinstance(expanded, BackgroundProblem) else None
        other.space = Space(other.problem, Uniform(), len(study.terms.names), settings.costs, settings.budget)
        other.imputation = self.imputation and self.imputation.on(other.problem, other.space, recode)
        other._in_search = self._in_search and other.imputation
        return other

    def _at(self, cost_weight: float) -> Space:
        return self.space.changed(slope=self.space.slope(cost_weight))

    def _search(self, space: Space, search: Search | None = None) -> SearchResult:
        settings = self.settings
        with Workers(settings.jobs, settings.progress) as workers:
            search = search or settings.search
            if self._in_search and isinstance(search, RunLength):
                result = self._in_search.search(search, space, workers)
            else:
                result = search.run(self.averaged, space, int(settings.seed), workers)
        window = getattr(settings.evidence, "window", None)
        return result if window is None else occams_window(result, space, window)

    @property
    def expected_problem(self) -> Problem:
        """With any gaps at their expected values. It suits weak terms, and scores that must not see the outcome."""
        return self._in_search.expected if self._in_search else self.problem

    def log_bayes_factor(self, model: Model) -> float:
        if not self._in_search:
            return self.averaged.log_bayes_factor(model)
        with Workers(self.settings.jobs, self.settings.progress, "Averaging over the gaps") as workers:
            return self._in_search.log_bayes_factor(model, workers)

    def _without_costs(self) -> Found | None:
        # With gaps, costs also decide which columns may fill them, so the search without costs is a different one.
        if self.settings.budget is None and not self._in_search and (self._result.free or not self.cost_weight):
            return self._result.free or self.found
        if self.interrupted:
            return None
        space = self.space.changed(ceiling=math.inf)
        space.priced = False
        # A budget can make enumeration possible where it is not otherwise.
        too_many = isinstance(self.settings.search, Enumerate) and size_of(self.problem, space)[0] > min(
            MOST_MODELS, max(2**22, 4 * self.found.n_scored)
        )
        try:
            result = self._search(space, Auto() if too_many else None)
        except KeyboardInterrupt:
            if is_nested():
                raise
            result = None
        if result is None or not result.found.converged:
            self.interrupted = result is None or result.interrupted
            unfinished = say("Not converged: the search for the benefit-only probabilities did not finish.")
            self.found = replace(self.found, converged=False, warnings=(*self.found.warnings, unfinished))
        return result.found if result else None

    @cached_property
    def median_model(self) -> Model:
        """The terms above one half or, if those are not allowed together, the allowed model that is nearest."""
        margin = self.found.inclusion - 0.5
        above = tuple(np.flatnonzero(margin > 1e-9).tolist())
        # Leaving out a term costs its margin. Try the cheapest ways first.
        queue = [(0.0, above, -1)]
        for _ in range(_MOST_TRIED):
            loss, model, last = heapq.heappop(queue)
            if model == self.found.models[0] or (
                self.space.allows(model) and self.problem.log_bayes_factor(model) > -math.inf
            ):
                return model
            for term in model:
                if term > last and term not in self.space.forced:
                    heapq.heappush(queue, (loss + margin[term], tuple(t for t in model if t != term), term))
        return max(self.found.models, key=lambda model: margin[list(model)].sum())

    def cost_path(self) -> tuple[Floats, Floats]:
        """Cost weights, and the inclusion probabilities at each."""
        inclusion = np.array(self._result.path or [result.found.inclusion for result in self._along_path])
        inclusion[:, list(self.space.forced)] = 1.0
        return self.space.cost_weights(), inclusion

    def frontier(self) -> list[tuple[Model, float]]:
        """By rising cost, each model that no cheaper one beats, with its log Bayes factor."""
        table = self._result.efficient
        if table is None:
            raise InputError("This needs an analysis with {@costs}.")
        if self.found.chains or isinstance(self.settings.search, TwoStep):
            with Workers(self.settings.jobs, self.settings.progress, "Searching the frontier", local=True) as workers:
                table = search_frontier(self.background or self.expected_problem, self.space, self._result, workers)
                table = self._in_search.rescored(table, workers) if self._in_search else table
        return list(zip(table.models(self.space.forced), table.log_bayes_factor.tolist(), strict=True))

    @cached_property
    def _along_path(self) -> list[SearchResult]:
        if self.settings.costs is None:
            raise InputError("This needs an analysis with {@costs}.")
        spaces = [self._at(weight) for weight in self.space.cost_weights()]
        results = []
        for space in spaces:
            results.append(self._search(space, Auto(_PATH_TOLERANCE) if self._in_search else None))
            if results[-1].interrupted:
                raise KeyboardInterrupt
        return results
