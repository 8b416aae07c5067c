"""The likelihoods that judge a chain's gaps: that of the outcome under study, and those of any competing causes."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Ints
from bayesift.data.causes import studies_of_causes
from bayesift.data.children import without_children
from bayesift.data.completion import with_expected_values
from bayesift.data.study import Study
from bayesift.families.base import new_point
from bayesift.families.rewriting import live_design, private_copy
from bayesift.runtime.simd import LANES, aligned_zeros, padded
from bayesift.scores.evidence.scale_mixture import ScaleMixture
from bayesift.scores.priors import Uniform
from bayesift.scores.problem import Problem
from bayesift.scores.space import Rules, Space
from bayesift.scores.workspace import Fitter
from bayesift.search.gaps.coefficients import CoefficientDraw
from bayesift.search.gaps.lookup import CellRecipes
from bayesift.search.gaps.steps import OutcomeModel
from bayesift.search.sampling import gibbs
from bayesift.search.sampling.chain import Tuning
from bayesift.search.sampling.rounds import Moves, Round, empty_cache

MOVES = Moves("gibbs", gibbs.sweep)
_CACHE_SLOTS = 2**12
"""Few are needed, since a score holds for one table only."""
_LEAST_GAIN, _EVENTS_PER_COLUMN = 2.0, 10
"""A competing cause's model has the terms that alone add so much to its log likelihood, as far as its events allow."""


class OutcomeLayout:
    """One likelihood, laid out so that each chain can have a copy to rewrite."""

    def __init__(self, problem: Problem, cells: CellRecipes) -> None:
        study, family = problem.study, problem.family
        self._scorer, self._varies_scale = problem.scorer, isinstance(problem.evidence, ScaleMixture)
        # A competing cause has no children, whose cells come last.
        own = cells.columns < len(study.x)
        self._design = live_design(study, family, problem.columns, cells.columns[own], cells.rows[own])
        self._row_of_place = np.where(family.rows < 0, study.x.shape[1], family.rows)
        by_row = len(family.rows) * (80 + self._design.n_columns / 2)
        self.seconds_per_step = 1e-9 * (by_row + 8 * len(self._design.place))

    def model(self, rules: Rules, tuning: Tuning, rng: np.random.Generator, power: float) -> OutcomeModel:
        design, scorer, own_tuning = private_copy(self._design), copy.copy(self._scorer), copy.copy(tuning)
        scorer.family = likelihood = design.rows.likelihood
        own_tuning.term_keys = tuning.term_keys.copy()
        chain = Round(Fitter(scorer), rules, MOVES, own_tuning, *empty_cache(_CACHE_SLOTS)).new_chain(rng)
        chain.jumps, width = False, padded(scorer.most_columns + 2) + LANES
        draw = CoefficientDraw(
            power=power,
            varies_scale=self._varies_scale,
            n_columns=len(likelihood.x),
            beta=np.zeros(len(likelihood.x)),
            eta=aligned_zeros(likelihood.n + LANES),
            point=new_point(likelihood),
            spread=aligned_zeros(width),
            own=aligned_zeros(width),
        )
        return OutcomeModel(
            chain=chain,
            walker=chain.walkers[0],
            design=design,
            row_of_place=self._row_of_place,
            draw=draw,
            terms=np.zeros(scorer.n_terms, dtype=np.int64),
            shifts=np.zeros(likelihood.n),
        )


class OtherCause(NamedTuple):
    outcome: OutcomeLayout
    rules: Rules
    terms: Ints
    seconds_per_step: float


def other_causes(study: Study, ties: str, shared: Collection[str] | None, cells: CellRecipes) -> Iterator[OtherCause]:
    """The competing causes that some column with gaps seems to act on. Each uses only the `shared` columns."""
    study = without_children(study)
    causes = [cause for cause in studies_of_causes(study).values() if (cause.n_events or 0) >= _EVENTS_PER_COLUMN]
    expected = with_expected_values(study).x if causes else study.x
    may_tell = np.array([shared is None or set(sources) <= set(shared) for sources in study.terms.sources])
    for cause in causes:
        cause = replace(cause, terms=replace(cause.terms, forced=(), parents={}))
        screened = Problem(replace(cause, x=expected), ties=ties)
        free = np.flatnonzero(may_tell & (screened.widths > 0))
        gains = screened.first_gains(free) - (screened.widths[free] - 1) / 2
        ranked = free[np.argsort(-gains, kind="stable")][: np.sum(gains > _LEAST_GAIN)]
        terms = ranked[np.cumsum(screened.widths[ranked]) <= (cause.n_events or 0) / _EVENTS_PER_COLUMN]
        if np.isin(cause.terms.owners[cells.columns[cells.columns < len(cause.x)]], terms).any():
            problem = Problem(cause, ties=ties)
            outcome, rules = OutcomeLayout(problem, cells), Space(problem, Uniform(), max_size=len(terms)).rules
            seconds = outcome.seconds_per_step + 2 * problem.seconds_per_fit(problem.widths[terms].sum())
            yield OtherCause(outcome, rules, terms, seconds)
