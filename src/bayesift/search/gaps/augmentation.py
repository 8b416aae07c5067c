"""Data augmentation (Tanner and Wong 1987): one chain over the model, its coefficients and the gaps.

On the table as now completed, the model takes an ordinary sweep with its coefficients integrated out. Coefficients are
then drawn, the copula proposes new values for each row's gaps, and that row's likelihood accepts or refuses them.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.completion import Refiller
from bayesift.data.study import Study
from bayesift.families.base import new_point
from bayesift.families.rewriting import LiveDesign
from bayesift.runtime.simd import LANES, aligned_zeros, padded
from bayesift.scores.evidence import Evidence
from bayesift.scores.evidence.scale_mixture import ScaleMixture
from bayesift.scores.problem import Problem
from bayesift.scores.space import Rules
from bayesift.scores.workspace import Bench
from bayesift.search.gaps.coefficients import CoefficientDraw, draw_coefficients, refresh
from bayesift.search.gaps.copula import Copula, CopulaChain
from bayesift.search.sampling import gibbs
from bayesift.search.sampling.chain import CACHE_SLOTS, Tuning
from bayesift.search.sampling.moves import VisitLog, place, run
from bayesift.search.sampling.rounds import Moves, Round, Visits
from bayesift.search.table import ModelTable

MOVES = Moves("gibbs", gibbs.sweep)
_WIDEST_ANGLE = 2.3
"""Past a right angle the gaps overshoot their conditional mean, which speeds the slowest part of the chain."""
_ACCEPTANCE = 0.5
_EARLY_STEPS, _LARGE_COPULA = 30, 20_000
"""After these steps, a copula with this many normals moves only at every other one. It matters less than the gaps."""


class Completion(NamedTuple):
    """What a chain carries from one round to the next, besides its model."""

    stand_ins: Floats
    normals: Floats | None = None
    angle: float = math.pi / 2
    steps: int = 0


class GapLayout:
    """A study with gaps, laid out for chains. It is never changed, so they may share it."""

    def __init__(self, study: Study, evidence: Evidence, ties: str, shared: Collection[str] | None) -> None:
        self.study, self.evidence, self.ties = study, evidence, ties
        self.refiller, self.copula = Refiller(study), Copula(study, shared)
        gaps, sources = self.refiller.gaps, self.refiller.builder.sources
        self.rows = np.flatnonzero(gaps.missing.any(axis=0))
        self.unit_of_row = self.copula.unit_of_row[self.rows]
        self.units = np.unique(self.unit_of_row)
        self.cells = gaps.only(sources).cells.take(self.rows, axis=1)
        column, row = np.nonzero(gaps.missing[:, self.rows])
        position = np.array([sources.index(name) if name in sources else -1 for name in gaps.names])[column]
        self.read_gaps = np.flatnonzero(position >= 0)
        self.place_of_gap = (position * len(self.rows) + row)[self.read_gaps]

    @property
    def seconds_per_step(self) -> float:
        """By the same kind of yardstick as `Problem.seconds_per_fit`."""
        copula = self.copula
        width = len(copula.regressors) + len(copula.start)
        return 4e-4 + 1e-9 * (copula.start.size * (10 + width / 4) + 60 * len(copula.stand_ins))


class Augmentation:
    """It has a problem of its own, whose design it rewrites."""

    def __init__(
        self,
        layout: GapLayout,
        rules: Rules,
        tuning: Tuning,
        rng: np.random.Generator,
        start: Completion | None,
        power: float = 1.0,
    ) -> None:
        self._layout, self._rng, self._rules, self._power = layout, rng, rules, power
        study, columns = layout.study, layout.refiller.columns
        problem = Problem(study, layout.evidence, layout.ties)
        self._design = LiveDesign(study, problem.family, problem.columns, columns, layout.rows)
        self._x, self._cells = np.ascontiguousarray(study.x[np.ix_(columns, layout.rows)]), layout.cells.copy()
        # A model's key includes that of the empty model, so changing this one empties the cache.
        self._tuning = copy.copy(tuning)
        self._tuning.term_keys, self._usual_key = tuning.term_keys.copy(), tuning.term_keys[-1]
        cache = np.zeros(CACHE_SLOTS, dtype=np.int64), np.zeros(CACHE_SLOTS)
        self.chain = Round(Bench(problem.scorer), rules, MOVES, self._tuning, *cache).new_chain(rng)
        self.chain.jumps, self.walker = False, self.chain.walkers[0]
        likelihood, width = problem.family.likelihood, padded(problem.most_columns + 2) + LANES
        self._draw = CoefficientDraw(
            power=power,
            varies_scale=isinstance(problem.evidence, ScaleMixture),
            beta=np.zeros(len(study.x) + 1),
            eta=aligned_zeros(likelihood.n + LANES),
            point=new_point(likelihood),
            spread=aligned_zeros(width),
            own=aligned_zeros(width),
        )
        self._most_columns = problem.most_columns + 1
        start = start or Completion(layout.copula.stand_ins)
        self._copula, self._angle, self._steps = CopulaChain(layout.copula, start.normals), start.angle, start.steps
        self.complete_with(start.stand_ins)

    @property
    def model(self) -> Ints:
        """Its free terms."""
        return self.walker.terms[: self.walker.size].copy()

    @property
    def completion(self) -> Completion:
        return Completion(self.stand_ins, self._copula.z.copy(), self._angle, self._steps)

    def complete_with(self, stand_ins: Floats) -> None:
        """The model must then be placed again."""
        self.stand_ins, change = stand_ins, np.nan_to_num(self._change_to(stand_ins))
        self._x += change
        self._design.add(change)

    def place(self, terms: Ints) -> None:
        self._tuning.term_keys[-1] = self._rng.integers(1, 2**63)
        refresh(self.chain)
        place(self.chain, self.walker, terms)

    def redraw_gaps(self) -> None:
        layout, rng, draw = self._layout, self._rng, self._draw
        draw.beta.fill(0.0)
        if not draw_coefficients(self.chain, self.walker, draw, rng.standard_normal(self._most_columns)):
            return
        is_whole = layout.copula.start.size < _LARGE_COPULA or self._steps < _EARLY_STEPS or self._steps % 2 == 0
        proposed = self._copula.propose(rng, self._angle, is_whole)
        change = self._change_to(proposed)
        gains = self._design.log_ratios(change, draw.beta, draw.eta, draw.point, self._power, rng)
        n_units = len(layout.copula.weights)
        accepted = self._power * np.bincount(layout.unit_of_row, gains, n_units) > -rng.standard_exponential(n_units)
        self._copula.accept(accepted)
        self.stand_ins = np.where(accepted[layout.copula.unit_of_gap], proposed, self.stand_ins)
        np.copyto(change, 0.0, where=~accepted[layout.unit_of_row])
        self._x += change
        self._design.add(change)
        # The adjustments die away, so that the chain keeps its target.
        self._steps += 1
        surplus = np.count_nonzero(accepted[layout.units]) / len(layout.units) - _ACCEPTANCE
        self._angle = min(self._angle * math.exp(2 * surplus / math.sqrt(self._steps)), _WIDEST_ANGLE)

    def _change_to(self, stand_ins: Floats) -> Floats:
        self._cells.put(self._layout.place_of_gap, stand_ins[self._layout.read_gaps])
        change = self._layout.refiller.builder.build(self._cells)
        change -= self._x
        return change

    def sweep(self, count: int, redraws: bool = True) -> Visits:
        """Each sweep is followed by new gaps, if it `redraws`."""
        keys, terms = np.zeros(count, dtype=np.int64), np.zeros((count, self._rules.max_size), dtype=np.int64)
        record = VisitLog(stride=1, keys=keys, terms=terms, numbers=np.zeros((4, count)))
        for at in range(count):
            run(self.chain, 1, record)
            if self.chain.work.stop[0]:
                raise KeyboardInterrupt
            keys[at] ^= self._tuning.term_keys[-1] ^ self._usual_key
            if redraws:
                self.redraw_gaps()
                self.place(self.model)
        return Visits(keys, ModelTable(terms[:, : record.widest] - 1, *record.numbers))


@dataclass(frozen=True)
class FixedModelRun:
    """A chain over the gaps and one model's coefficients."""

    layout: GapLayout
    rules: Rules
    terms: Ints
    start: Completion | None
    warm_up: int
    records: int
    stride: int

    def __call__(self, task: tuple[np.random.SeedSequence, float]) -> tuple[list[Floats], Floats]:
        """The gaps' values at each record, and the log Bayes factor after each step. A task is a seed and a power."""
        seed, power = task
        rng = np.random.default_rng(seed)
        tuning = Tuning(term_keys=rng.integers(1, 2**63, len(self.layout.study.terms.names) + 1))
        chain = Augmentation(self.layout, self.rules, tuning, rng, self.start, power)
        chain.place(self.terms)
        tables, scores = [], []
        for step in range(-self.warm_up, max(self.records, 1) * self.stride):
            if chain.chain.work.stop[0]:
                raise KeyboardInterrupt
            chain.redraw_gaps()
            chain.place(self.terms)
            if step >= 0:
                scores.append(chain.walker.log_bayes_factor if chain.walker.size == len(self.terms) else -math.inf)
                if self.records and (step + 1) % self.stride == 0:
                    tables.append(chain.stand_ins)
        return tables, np.array(scores)
