"""Aiming the moves from what the chains have seen. Nothing here can change the target, only the speed."""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.families.base import Likelihood
from bayesift.runtime.jit import kernel
from bayesift.runtime.linalg import cross
from bayesift.runtime.simd import LANES, aligned_zeros
from bayesift.runtime.structs import pointer
from bayesift.runtime.workers import Workers
from bayesift.scores.evidence.conventional import Conventional
from bayesift.scores.evidence.scale_mixture import ScaleMixture
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.base import tail_allowances
from bayesift.search.sampling.chain import Tuning
from bayesift.search.sampling.marginal import PROBES
from bayesift.search.sampling.pursuit import SubspacePursuit, Switch
from bayesift.search.sampling.quadratic import Quadratic, quadratic_of
from bayesift.search.sampling.rounds import Visits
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
_PURSUED_RATE, _MOST_RATE = 0.6, 0.8
"""A switch that was always tried could make a chain alternate for ever."""
_SHARED_RATE = 20.0
_LEADING, _PAIRED_TERMS, _PARTNERS, _CORRELATED = 0.02, 200, 12, 0.3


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
        if self._has_marginal_test.any():
            # The marginal test counts the information that a background takes, and so understates a gain.
            absorbed = np.maximum.reduceat(problem.absorbed_shares(), problem.study.terms.starts[:-1])
            self._tail_allowance += absorbed / np.maximum(1 - absorbed, 0.05)
        # One wild value blinds a score test, so its term is always fitted.
        self._is_wild = np.logical_or.reduceat(problem.columns.wild, problem.study.terms.starts[:-1])
        # A score test needs the present model's fit, which is dear if it averages over the prior's scale.
        is_dear = isinstance(problem.evidence, ScaleMixture) and bool(problem.study.terms.kinds) and not problem.is_wide
        wants_quadratic = self._rows > _TALL or (is_dear and not joint)
        self._quadratic = quadratic_of(problem, free) if wants_quadratic else Quadratic()
        is_laplace = isinstance(problem.evidence, Conventional) and not problem.scorer.quadratic
        self._guesses_any_move = is_laplace and not self._quadratic.exists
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
        # Beside a background, too, the weak terms are many and a full test of one costs nearly as much as a move.
        is_thrifty = self._joint or (self._problem.scorer.has_background and self._has_marginal_test.any())
        pairs = self.switches.correlated_pairs(inclusion, are_cheap=bool(is_thrifty))
        if is_thrifty:
            visit_rate, test_rate = self._joint_rates(inclusion)
        else:
            paired = np.array(list(pairs), dtype=np.int64).ravel()
            visit_rate, test_rate = self._fitting_rates(np.maximum(inclusion, guessed_inclusion), paired, tall)
        review_rate = _LEAST_REVIEW_RATE + (_TALL_MARGIN if tall else _MARGIN) * (1 - inclusion)
        tuning = self._tuning(visit_rate, test_rate, review_rate, screen=not tall)
        tuning.floor += _PROVEN_FLOOR * inclusion
        tuning.review_floor += _PROVEN_FLOOR * np.maximum(1 - inclusion, 0.0)

        switches = pairs | dict.fromkeys(self.switches.pursued, _PURSUED_RATE)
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
        floor = _FLOOR / 10 if self._quadratic.exists and self._rows > _TALL else _FLOOR
        return Tuning(
            term_keys=self._keys,
            visit_rate=visit_rate,
            visit_hazard=hazard,
            test_rate=test_rate,
            probes=self._probes,
            review_rate=np.minimum(review_rate, 1.0),
            screen=screen,
            screen_any=screen and self._guesses_any_move,
            quadratic=self._quadratic,
            floor=np.maximum(test_rate * floor, self._is_wild),
            review_floor=np.maximum(_FLOOR, self._is_wild),
            tail_allowance=self._tail_allowance,
            occam_penalty=math.log(self._problem.family.n_bic) / 2,
            running_test_rate=np.cumsum(test_rate[self._rules.free]),
            largest_scored=self._rules.max_size,
        )


class Switches:
    """The moves that trade one set of terms for another. They come from subspace pursuit and correlated columns."""

    def __init__(self, problem: Problem, space: Space, workers: Workers) -> None:
        self._problem, self._free = problem, space.rules.free
        self._finder = SubspacePursuit(problem, space, workers)
        self._searched_from: set[int] | None = None
        self._partners: dict[int, tuple[Ints, Floats]] = {}
        self.pursued: list[Switch] = []

    def pursue(self, inclusion: Floats) -> None:
        """Searches from the model of the likely terms, unless nothing sure has joined it since the last search."""
        free = self._free
        if self._searched_from is not None and self._searched_from.issuperset(free[inclusion[free] > 0.9].tolist()):
            return
        likely = tuple(free[inclusion[free] > 0.5].tolist())
        self._searched_from = set(likely).union(self._searched_from or ())
        self.pursued = sorted({*self.pursued, *self._finder.switches(likely)})

    def correlated_pairs(self, inclusion: Floats, are_cheap: bool) -> dict[Switch, float]:
        """Likely terms, each with the terms whose columns resemble its own. A cheap switch needs no fit."""
        inclusion = np.clip(inclusion, 1e-6, 1.0)
        pairs: dict[Switch, float] = {}
        leading = np.flatnonzero(inclusion > _LEADING)
        for term in leading[np.argsort(-inclusion[leading], kind="stable")[:_PAIRED_TERMS]].tolist():
            if term not in self._partners:
                self._partners[term] = self._correlated_with(term)
            partners, correlation = self._partners[term]
            # A swap succeeds about as often as the two are alike; a near-copy is tried even if it was never seen.
            ratio = inclusion[partners] / inclusion[term]
            rates = np.minimum(ratio, 1 / ratio) * correlation**2 + correlation**12
            if are_cheap:
                # Two likely terms that share one effect would otherwise be the last to settle.
                rates += _SHARED_RATE * inclusion[term] * inclusion[partners]
            for partner, rate in zip(partners.tolist(), np.minimum(rates, _MOST_RATE).tolist(), strict=True):
                pairs[(min(term, partner),), (max(term, partner),)] = rate
        return pairs

    def _correlated_with(self, term: int) -> tuple[Ints, Floats]:
        scorer, starts = self._problem.scorer, self._problem.scorer.starts[:-1]
        family, columns, p = scorer.family, scorer.columns, int(starts[-1])
        strength, products, z = np.zeros(p), np.zeros(p + LANES), aligned_zeros(family.n)
        for column in columns[starts[term] : starts[term + 1]][:3]:
            np.multiply(family.x[column], family.prior_weight, out=z)
            _correlate(family, columns, p, z, products)
            np.maximum(strength, np.abs(products[:p]), out=strength)
        strength[starts[term] : starts[term + 1]] = 0.0
        close = np.flatnonzero(strength > _CORRELATED)
        close = close[np.argsort(-strength[close], kind="stable")]
        # However many near-copies there are, each is a partner.
        close = close[: max(_PARTNERS, int((strength[close] > 0.95).sum()))]
        partners = np.searchsorted(starts, close, side="right") - 1
        allowed = np.isin(partners, self._free)
        return partners[allowed], strength[close][allowed]


@kernel
def _correlate(family: Likelihood, columns: Ints, count: int, z: Floats, out: Floats) -> None:
    cross(family.x, pointer(columns), count, family.n, pointer(z), pointer(z), pointer(out), pointer(out))
