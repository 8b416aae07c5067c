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
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.base import tail_allowances
from bayesift.search.sampling.chain import Tuning
from bayesift.search.sampling.marginal import PROBES
from bayesift.search.sampling.quadratic import Quadratic, quadratic_of
from bayesift.search.sampling.rivals import RivalFinder, Switch
from bayesift.search.sampling.rounds import Visits

# Past this many rows a score test costs nearly as much as a fit, so a quadratic approximation takes its place. Where
# there is none, the fixed rates serve alone: with so many rows, conditional odds hardly vary between models.
_TALL = 20_000
# What a sweep may spend on unpromising terms, in cells of the table.
_TESTED_CELLS, _MARGINAL_CELLS = 40_000, 400_000
_WIDE = 200
_LEAST_VISIT_RATE, _STAND_IN_RATE, _LEAST_REVIEW_RATE = 0.01, 0.2, 0.05
_FLOOR, _PROVEN_FLOOR = 0.003, 0.1
_GOOD_MODELS = 4096
_SWITCH_RATE = 0.6
_PAIRED_TERMS, _PARTNERS, _CORRELATED = 200, 12, 0.3


class Tuner:
    def __init__(self, problem: Problem, space: Space, rng: np.random.Generator, workers: Workers) -> None:
        self._problem, self._rules = problem, space.rules
        self._keys = rng.integers(1, 2**63, space.n_terms + 1)
        self._partners: dict[int, tuple[Ints, Floats]] = {}
        self._rows = problem.family.likelihood.n
        free = space.rules.free
        self._probes = rng.permutation(free[problem.widths[free] == 1])[:PROBES]
        self._has_marginal_test = (
            (problem.widths == 1) & (len(self._probes) == PROBES) & (len(free) > _WIDE and self._rows <= _TALL)
        )
        self._tail_allowance = tail_allowances(problem)
        self._rivals = RivalFinder(problem, space, workers)
        self._rivals_from: set[int] | None = None
        self.switches: list[Switch] = []
        self._quadratic = quadratic_of(problem, free) if self._rows > _TALL else Quadratic()

    def start(self, chain: int, rng: np.random.Generator) -> Ints:
        """Random terms, more for each chain. Where fits are dear, the sure terms spare the climb to them."""
        terms = rng.choice(self._rules.free, min(chain % 6, self._rules.n_free), replace=False)
        return np.concatenate([terms, np.setdiff1d(self._quadratic.sure, terms)]) if self._quadratic.exists else terms

    def first_tuning(self) -> Tuning:
        """Looks at every term."""
        always = np.ones(len(self._keys) - 1)
        return self._tuning(
            always, np.where(self._has_marginal_test, self._share(_TESTED_CELLS), 1.0), always, screen=True
        )

    def find_rivals(self, inclusion: Floats) -> None:
        """Adds switches from the model of the likely terms, unless nothing sure has joined it since the last time."""
        free = self._rules.free
        if self._rivals_from is not None and self._rivals_from.issuperset(free[inclusion[free] > 0.9].tolist()):
            return
        likely = tuple(free[inclusion[free] > 0.5].tolist())
        self._rivals_from = set(likely).union(self._rivals_from or ())
        self.switches = sorted({*self.switches, *self._rivals.switches(likely)})

    def _share(self, cells: int) -> float:
        return min(1.0, cells / (self._rows * self._rules.n_free))

    def tuning(self, inclusion: Floats, guessed_inclusion: Floats, seen: Visits) -> Tuning:
        rules, tall = self._rules, self._rows > _TALL and not self._quadratic.exists
        margin, least = 4 if tall else 12, max(_LEAST_VISIT_RATE, self._share(_TESTED_CELLS))
        least = 1.0 if self._quadratic.exists else least
        test_rate = np.where(self._has_marginal_test, least / 10, least) + margin * np.maximum(
            inclusion, guessed_inclusion
        )
        pairs, rates = self._pairs(np.clip(inclusion, 1e-6, 1.0))
        if not tall:
            # A stand-in has a chance only while the term it stands in for is out, so the chains underrate it.
            test_rate[pairs.ravel()] += _STAND_IN_RATE
        visit_rate = np.maximum(
            test_rate, self._has_marginal_test * max(_LEAST_VISIT_RATE, self._share(_MARGINAL_CELLS))
        )
        review_rate = _LEAST_REVIEW_RATE + margin * (1 - inclusion)
        tuning = self._tuning(
            np.minimum(visit_rate, 1.0), np.minimum(test_rate, 1.0), np.minimum(review_rate, 1.0), screen=not tall
        )
        tuning.floor += _PROVEN_FLOOR * inclusion
        sides = [side for switch in self.switches for side in switch]
        tuning.n_switches = len(rates) + len(self.switches)
        tuning.switch_starts = np.cumsum([0, *np.ones(pairs.size, dtype=np.int64), *map(len, sides)])
        tuning.switch_terms = np.concatenate([pairs.T.ravel(), *sides]).astype(np.int64)
        tuning.switch_rates = np.append(rates, np.full(len(self.switches), _SWITCH_RATE))
        good = seen.best(rules.slope, _GOOD_MODELS)
        log_weight = good.table.log_weight(rules.slope)
        running = np.cumsum(np.exp(log_weight - log_weight.max()))
        tuning.n_good, tuning.good_keys, tuning.running_good = len(running), good.keys, running / running[-1]
        tuning.good_terms, tuning.good_sizes = good.table.terms, good.table.sizes
        tuning.swaps = self._constrained(seen)
        return tuning

    def _constrained(self, seen: Visits) -> bool:
        """Whether a budget or a size limit may stand between good models."""
        rules = self._rules
        at_limit = seen.table.terms.shape[1] >= rules.max_size and rules.max_size < rules.n_free
        return at_limit or math.isfinite(rules.ceiling)

    def _tuning(self, visit_rate: Floats, test_rate: Floats, review_rate: Floats, screen: bool) -> Tuning:
        with np.errstate(divide="ignore"):
            hazard = -np.log1p(-visit_rate)
        running = np.cumsum(test_rate[self._rules.free])
        return Tuning(
            term_keys=self._keys,
            visit_rate=visit_rate,
            visit_hazard=hazard,
            test_rate=test_rate,
            probes=self._probes,
            review_rate=review_rate,
            screen=screen,
            quadratic=self._quadratic,
            floor=test_rate * (_FLOOR / 10 if self._quadratic.exists else _FLOOR),
            tail_allowance=self._tail_allowance,
            occam_penalty=math.log(self._problem.family.n_bic) / 2,
            running_test_rate=running,
        )

    def _pairs(self, inclusion: Floats) -> tuple[Ints, Floats]:
        """Correlated terms, and how often a sweep tries to swap each pair."""
        leading = np.flatnonzero(inclusion > 0.02)
        leading = leading[np.argsort(-inclusion[leading], kind="stable")[:_PAIRED_TERMS]].tolist()
        for term in leading:
            if term not in self._partners:
                self._partners[term] = self._correlated_with(term)
        if not leading:
            return np.zeros((2, 0), dtype=np.int64), np.zeros(0)
        partners = [self._partners[term] for term in leading]
        a = np.repeat(leading, [len(terms) for terms, _ in partners])
        b, correlation = (np.concatenate(part) for part in zip(*partners, strict=True))
        (a, b), first = np.unique([np.minimum(a, b), np.maximum(a, b)], axis=1, return_index=True)
        # A swap succeeds about as often as the two are alike; a near-copy is tried even if it was never seen.
        alike = np.minimum(inclusion[a], inclusion[b]) / np.maximum(inclusion[a], inclusion[b])
        squared = correlation[first] ** 2
        return np.array([a, b]), np.minimum(0.8, alike * squared + squared**6)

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
        allowed = np.isin(partners, self._rules.free)
        return partners[allowed], strength[close][allowed]


@kernel
def _correlate(family: Likelihood, columns: Ints, count: int, z: Floats, out: Floats) -> None:
    cross(family.x, pointer(columns), count, family.n, pointer(z), pointer(z), pointer(out), pointer(out))
