"""Aiming the moves from what the chains have seen. Nothing here can change the target, only the speed."""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.runtime.workers import Workers
from bayesift.scores.evidence.scale_mixture import ScaleMixture
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.base import tail_allowances
from bayesift.search.sampling.chain import Tuning
from bayesift.search.sampling.marginal import PROBES
from bayesift.search.sampling.quadratic import Quadratic, quadratic_of
from bayesift.search.sampling.rounds import Visits
from bayesift.search.sampling.switches import Switches
from bayesift.search.table import ModelTable

# Past this many rows a score test costs nearly as much as a fit, so a quadratic approximation takes its place. Where
# there is none, the fixed rates serve alone: with so many rows, conditional odds hardly vary between models.
_TALL = 20_000
_TESTED_CELLS, _MARGINAL_CELLS = 40_000, 400_000
"""What a sweep may spend on unpromising terms, in cells of the table."""
_WIDE = 200
_MARGIN, _TALL_MARGIN = 12, 4
"""A term is updated this many times as often as it is in the model, or out of it."""
_LEAST_VISIT_RATE, _STAND_IN_RATE, _LEAST_REVIEW_RATE = 0.01, 0.2, 0.05
_FLOOR, _PROVEN_FLOOR = 0.003, 0.1
_GOOD_MODELS = 4096
_SCORED_BEYOND = 4
"""A model with more terms than this beyond the likely ones cannot be among the best."""
_JOINT_MARGINAL_CELLS = 80_000


class Tuner:
    """`joint` says whether the chains draw coefficients, so that a move costs no fit."""

    def __init__(self, problem: Problem, space: Space, rng: np.random.Generator, workers: Workers, joint: bool) -> None:
        self._problem, self._rules, self._joint = problem, space.rules, joint
        self._keys = rng.integers(1, 2**63, space.n_terms + 1)
        self._rows = problem.family.likelihood.n
        free = space.rules.free
        # The marginal test knows nothing of a child's prior, so children get the full test.
        is_plain = (problem.widths == 1) & (np.arange(space.n_terms) < problem.study.terms.n_candidates)
        is_plain &= np.exp(problem.log_design_effects) < 2  # Beyond that, the test misjudges dependent rows.
        self._probes = rng.permutation(free[is_plain[free]])[:PROBES]
        is_worth_testing = len(self._probes) == PROBES and len(free) > _WIDE and self._rows <= _TALL
        self._has_marginal_test = is_plain & is_worth_testing
        self._tail_allowance = tail_allowances(problem)
        # One wild value blinds a score test, so its term is always fitted.
        self._is_wild = np.logical_or.reduceat(problem.columns.wild, problem.study.terms.starts[:-1])
        # A score test needs the present model's fit, which is dear if it averages over the prior's scale.
        is_dear = isinstance(problem.evidence, ScaleMixture) and bool(problem.study.terms.kinds) and not problem.is_wide
        wants_quadratic = self._rows > _TALL or (is_dear and not joint)
        self._quadratic = quadratic_of(problem, free) if wants_quadratic else Quadratic()
        self.switches = Switches(problem, space, workers)

    def start(self, chain: int, rng: np.random.Generator) -> Ints:
        """Random terms, more for each chain. Where fits are dear, the sure terms spare the climb to them."""
        terms = rng.choice(self._rules.free, min(chain % 6, self._rules.n_free), replace=False)
        return np.concatenate([terms, np.setdiff1d(self._quadratic.sure, terms)]) if self._quadratic.exists else terms

    def smallest_model(self) -> Visits:
        """The model with no free terms, whose Bayes factor is 1."""
        no_terms, zero = np.zeros((1, 0), dtype=np.int64), np.zeros(1)
        return Visits(self._keys[-1:], ModelTable(no_terms, zero, self._rules.by_size[:1], zero, zero))

    def first_tuning(self) -> Tuning:
        """Visits every term."""
        always = np.ones(len(self._keys) - 1)
        test_rate = np.where(self._has_marginal_test, self._share(_TESTED_CELLS), 1.0)
        return self._tuning(always, test_rate, always, screen=True)

    def tuning(self, inclusion: Floats, guessed_inclusion: Floats, seen: Visits) -> Tuning:
        """From the estimates so far and the best models seen."""
        rules, tall = self._rules, self._rows > _TALL and not self._quadratic.exists
        pairs = self.switches.correlated_pairs(inclusion, are_cheap=self._joint)
        if self._joint:
            visit_rate, test_rate = self._joint_rates(inclusion)
        else:
            paired = np.array(list(pairs), dtype=np.int64).ravel()
            visit_rate, test_rate = self._fitting_rates(np.maximum(inclusion, guessed_inclusion), paired, tall)
        review_rate = _LEAST_REVIEW_RATE + (_TALL_MARGIN if tall else _MARGIN) * (1 - inclusion)
        tuning = self._tuning(visit_rate, test_rate, review_rate, screen=not tall)
        tuning.floor += _PROVEN_FLOOR * inclusion

        switches = self.switches.with_rates(pairs)
        sides = [side for switch in switches for side in switch]
        tuning.n_switches, tuning.switch_rates = len(switches), np.array(list(switches.values()), dtype=float)
        tuning.switch_starts = np.cumsum([0, *map(len, sides)])
        tuning.switch_terms = np.array([term for side in sides for term in side], dtype=np.int64)
        # A budget or a size limit may stand between good models, and only a swap can move along it.
        at_limit = seen.table.terms.shape[1] >= rules.max_parents and rules.max_size < rules.n_free
        tuning.swaps = at_limit or math.isfinite(rules.ceiling)

        good = seen.best(rules.slope, _GOOD_MODELS)
        tuning.good_log_weights = log_weight = good.table.log_weight(rules.slope)
        running = np.cumsum(np.exp(log_weight - log_weight.max()))
        tuning.n_good, tuning.good_keys, tuning.running_good = len(running), good.keys, running / running[-1]
        tuning.good_terms, tuning.good_sizes = good.table.terms, good.table.sizes
        if self._joint and isinstance(self._problem.evidence, ScaleMixture):
            tuning.largest_scored = int(np.sum(inclusion[rules.free] > 0.25)) + _SCORED_BEYOND
        return tuning

    def _share(self, cells: int) -> float:
        return min(1.0, cells / (self._rows * self._rules.n_free))

    def _fitting_rates(self, inclusion: Floats, paired: Ints, tall: bool) -> tuple[Floats, Floats]:
        """The visit and test rates where a score test stands before each fit, so that a visit is cheap."""
        least = 1.0 if self._quadratic.exists else max(_LEAST_VISIT_RATE, self._share(_TESTED_CELLS))
        test_rate = np.where(self._has_marginal_test, least / 10, least)
        test_rate += (_TALL_MARGIN if tall else _MARGIN) * inclusion
        if not tall:
            # A stand-in has a chance only while the term it stands in for is out, so the chains underrate it.
            test_rate[paired] += _STAND_IN_RATE
        marginal_rate = max(_LEAST_VISIT_RATE, self._share(_MARGINAL_CELLS))
        return np.maximum(test_rate, np.where(self._has_marginal_test, marginal_rate, 0.0)), test_rate

    def _joint_rates(self, inclusion: Floats) -> Floats:
        """The same where each test costs a move. The many weak terms need come only as often as they are in."""
        free = self._rules.free
        typical = (1 + inclusion[free].sum()) / len(free)
        # The square gives a visit in every sweep to the leading terms, whose errors decide when the run ends.
        test_rate = 0.15 * typical + 0.5 * inclusion + 60 * inclusion**2
        untested = test_rate + self._share(_JOINT_MARGINAL_CELLS) / 10 + 2 * inclusion
        marginal_rate = 3 * test_rate + self._share(_JOINT_MARGINAL_CELLS)
        return np.where(self._has_marginal_test, [marginal_rate, test_rate], untested)

    def _tuning(self, visit_rate: Floats, test_rate: Floats, review_rate: Floats, screen: bool) -> Tuning:
        visit_rate, test_rate = (np.clip(rate, self._is_wild, 1.0) for rate in (visit_rate, test_rate))
        with np.errstate(divide="ignore"):
            hazard = -np.log1p(-visit_rate)
        return Tuning(
            term_keys=self._keys,
            visit_rate=visit_rate,
            visit_hazard=hazard,
            test_rate=test_rate,
            probes=self._probes,
            review_rate=np.minimum(review_rate, 1.0),
            screen=screen,
            quadratic=self._quadratic,
            floor=np.maximum(
                test_rate * (_FLOOR / 10 if self._quadratic.exists and self._rows > _TALL else _FLOOR), self._is_wild
            ),
            tail_allowance=self._tail_allowance,
            occam_penalty=math.log(self._problem.family.n_bic) / 2,
            running_test_rate=np.cumsum(test_rate[self._rules.free]),
            largest_scored=self._rules.max_size,
        )
