"""Setting up and running one chain over the model and the gaps. `steps.py` has its kernels."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.completion import Refiller
from bayesift.data.gaps.cells import Gaps
from bayesift.data.study import Study
from bayesift.families.base import BoundFamily
from bayesift.scores.evidence import Evidence
from bayesift.scores.problem import Problem
from bayesift.scores.space import Rules
from bayesift.search.gaps.copula import Copula, slots_of
from bayesift.search.gaps.lookup import CellRecipes
from bayesift.search.gaps.outcomes import OutcomeLayout, other_causes
from bayesift.search.gaps.steps import GapBlock, GapChain, advance, complete
from bayesift.search.gaps.units import levels_of
from bayesift.search.sampling.chain import Tuning
from bayesift.search.sampling.moves import VisitLog, new_log
from bayesift.search.sampling.rounds import ChainState, CompletedTable, Completion, Visits

_SETTLING_STEPS, _MOST_SETTLING_RUNS, _SETTLED = 16, 30, 0.97
"""A new chain takes runs of this many steps, until the divisor no longer falls below this share of the last run's."""
_TABLE_COUNTS = (10, 25, 50, 125)
"""Each divides the draws into whole blocks of those that the baseline hazard takes together."""
_MOST_TABLE_CELLS = 30_000_000


def _fixed_tuning(n_terms: int, rng: np.random.Generator) -> Tuning:
    """For a chain whose model does not move."""
    return Tuning(term_keys=rng.integers(1, 2**63, n_terms + 1))


class GapLayout:
    """A study with gaps, laid out for chains. It is never changed, so they may share it as their `GapStep`."""

    def __init__(
        self, study: Study, evidence: Evidence, ties: str, shared: Collection[str] | None, table_error: float
    ) -> None:
        """`table_error` is how far the choice of tables may move an effect, in its standard deviations."""
        assert study.gaps is not None
        self.study, self._gaps, self._table_error = study, study.gaps, table_error
        self._copulas = [Copula(study, level, shared) for level in levels_of(study)]
        self.slots, problem = slots_of(study.gaps, self._copulas), Problem(study, evidence, ties)
        self.cells = CellRecipes(study, Refiller(study).terms, self.slots)
        self.outcome = OutcomeLayout(problem, self.cells)
        self.other_causes = list(other_causes(study, ties, shared, self.cells))
        self._shares = dict(zip(study.gaps.names, _shares(study.gaps, problem.family).tolist(), strict=True))
        by_copula = max((copula.seconds_per_step for copula in self._copulas), default=0.0)
        by_causes = sum(cause.seconds_per_step for cause in self.other_causes)
        self.seconds_per_step = by_copula + self.outcome.seconds_per_step + by_causes
        """To redraw the gaps, by the same kind of yardstick as `Problem.seconds_per_fit`."""
        self.n_tables = self.table_count()

    def start(self, rules: Rules, tuning: Tuning, rng: np.random.Generator, state: ChainState) -> Augmentation:
        chain = Augmentation(self, rules, tuning, rng, state.completion)
        chain.place(state.models[0])
        if state.completion is None:
            chain.settle(sweeps=True)
        return chain

    def table_count(self, model: Model | None = None, at_most: float = math.inf) -> int:
        """How many completed tables stand for the gaps' posterior in the draws of the coefficients."""
        wanted = self.largest_share(model) / self._table_error**2
        most = max(min(at_most, _MOST_TABLE_CELLS / self.study.x.size), _TABLE_COUNTS[0])
        possible = [count for count in _TABLE_COUNTS if count <= most]
        return next((count for count in possible if count >= wanted), possible[-1])

    def largest_share(self, model: Model | None = None) -> float:
        """About the most information that gaps take from any of a model's columns, or from any column at all."""
        names = self._shares if model is None else (name for term in model for name in self.study.terms.sources[term])
        return max((self._shares[name] for name in names), default=0.0)

    def stand_ins(self, codes: Ints) -> Floats:
        return self.slots.stand_ins(self._gaps, codes)

    def blocks(self, start: Completion, codes: Ints) -> list[GapBlock]:
        """For one chain. They keep their slots' codes in `codes`, and set them now."""
        blocks, first = [], 0
        for k, copula in enumerate(self._copulas):
            normals, angle = start.blocks[k] if start.blocks else (None, math.pi / 2)
            latents, unit_of_row = copula.latents(normals, codes[first:]), copula.level.unit_of_row
            block = GapBlock(
                latents=latents,
                unit_of_row=np.append(unit_of_row, latents.n_units),
                unit_of_cell=unit_of_row[self.cells.rows],
                unit_of_slot=copula.unit_of_slot,
                angle=angle,
                codes_before=np.zeros(latents.n_slots, dtype=np.int64),
                by_unit=np.zeros((3, latents.n_units + 1)),
                accepted=np.zeros(latents.n_units, dtype=np.int64),
            )
            blocks.append(block)
            first += latents.n_slots
        return blocks


def _shares(gaps: Gaps, family: BoundFamily) -> Floats:
    """Each column's gaps as a share of the rows, of the cases or of the controls, whichever is largest."""
    missing, groups = gaps.missing[:, family.rows], (family.frequency, family.cases, family.controls)
    return np.max([missing @ weights / weights.sum() for weights in groups if weights.sum() > 0], axis=0)


class Augmentation:
    """It has a likelihood of its own, whose design it rewrites. Begin by placing it."""

    def __init__(
        self,
        layout: GapLayout,
        rules: Rules,
        tuning: Tuning,
        rng: np.random.Generator,
        start: Completion | None,
        power: float = 1.0,
    ) -> None:
        self._rng, self._rules, start = rng, rules, start or Completion()
        self._own, self.tables = layout.outcome.model(rules, tuning, rng, power), list[CompletedTable]()
        self.chain, outcomes = self._own.chain, [self._own]
        for cause in layout.other_causes:
            outcomes.append(cause.outcome.model(cause.rules, _fixed_tuning(len(cause.rules.widths), rng), rng, 1.0))
            outcomes[-1].size, outcomes[-1].terms[: len(cause.terms)] = len(cause.terms), cause.terms
        codes = np.zeros(layout.slots.size + 1, dtype=np.int64)
        blocks = layout.blocks(start, codes)
        self._state = GapChain(
            n_outcomes=len(outcomes),
            outcomes=outcomes,
            n_blocks=len(blocks),
            blocks=blocks,
            lookup=layout.cells.lookup(codes),
            usual_key=tuning.term_keys[-1],
            steps=start.steps,
            divisor=start.divisor,
            change=np.zeros(len(layout.cells.rows)),
        )

    @property
    def codes(self) -> Ints:
        """Those of the gaps' values in the table as now completed."""
        return self._state.lookup.codes.copy()

    @property
    def completion(self) -> Completion:
        state = self._state
        return Completion(tuple((b.latents.z, b.angle) for b in state.blocks), state.steps, state.divisor)

    def place(self, terms: Ints, codes: Ints | None = None) -> None:
        """Gives the chain a model. With `codes` it gets that table too, whose gaps it cannot then redraw."""
        self._own.size, self._own.terms[: len(terms)] = len(terms), terms
        if codes is not None:
            self._state.lookup.codes[:] = codes
        complete(self._state, self._rng)

    def settle(self, sweeps: bool) -> None:
        """Lets the gaps leave their stand-ins, which make the outcome look overdispersed, then fixes the divisor."""
        state, divisor = self._state, math.inf
        state.measures_divisor = True
        for _ in range(_MOST_SETTLING_RUNS):
            state.divisor_total, before = 0.0, divisor
            self._advance(_SETTLING_STEPS, sweeps, True)
            divisor = max(state.divisor_total / _SETTLING_STEPS, 1.0)
            if _SETTLED * divisor < 1 or divisor > _SETTLED * before:
                break
        state.measures_divisor, state.divisor = False, divisor
        self.chain.sums[:] = 0.0

    def run(self, sweeps: int) -> Visits:
        """Each sweep is followed by new values in the gaps. It keeps the tables of the middle and of the end."""
        halves, walker = [], self._own.walker
        for count in filter(None, (sweeps // 2, sweeps - sweeps // 2)):
            halves.append(Visits.of(self._advance(count, True, True)))
            self.tables.append(CompletedTable(self.codes, walker.terms[: walker.size].copy()))
        return Visits.join(halves)

    def models_given(self, table: CompletedTable, count: int) -> Visits:
        """So many models from the posterior given one table."""
        self.place(table.model, table.codes)
        return Visits.of(self._advance(count, True, False))

    def redraw(self, count: int) -> Floats:
        """Moves only the gaps. Returns the model's log Bayes factor on the table before each step."""
        return self._advance(count, False, True).numbers[0]

    def _advance(self, count: int, sweeps: bool, redraws: bool) -> VisitLog:
        record = new_log(self._rules, count)
        advance(self._state, self._rng, count, record, sweeps, redraws)
        if self.chain.work.stop[0]:
            raise KeyboardInterrupt
        return record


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
        """The gaps' values by record, and the log Bayes factors by record and step. A task is a seed and a power."""
        chain = self._chain(*task)
        chain.redraw(self.warm_up)
        tables, scores = [], []
        for _ in range(self.records):
            scores.append(chain.redraw(self.stride))
            tables.append(self.layout.stand_ins(chain.codes))
        return tables, np.array(scores)

    def settled(self, seed: int) -> Completion:
        """A start for such chains, where no search has given one."""
        chain = self._chain(np.random.SeedSequence(seed), 1.0)
        chain.settle(sweeps=False)
        return chain.completion

    def _chain(self, seed: np.random.SeedSequence, power: float) -> Augmentation:
        rng = np.random.default_rng(seed)
        tuning = _fixed_tuning(len(self.layout.study.terms.names), rng)
        chain = Augmentation(self.layout, self.rules, tuning, rng, self.start, power)
        chain.place(self.terms)
        return chain
