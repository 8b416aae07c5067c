"""One chain's work between two meetings of all the chains. It depends only on its arguments, so it runs anywhere."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.scores.space import Rules
from bayesift.scores.workspace import Fitter
from bayesift.search.sampling import rjmcmc
from bayesift.search.sampling.chain import Chain, Tuning, Walker
from bayesift.search.sampling.moves import VisitLog, new_log, place, run
from bayesift.search.table import ModelTable

_RECORDS_PER_LEG, _JOINT_RECORDS_PER_LEG = 128, 32
"""A joint chain pays for a fit at each record."""


class Completion(NamedTuple):
    """With gaps, what a chain carries from one round to the next besides its model."""

    blocks: tuple[tuple[Floats, float], ...] = ()
    """Each level's normals and angle."""
    steps: int = 0
    divisor: float = 1.0
    """Of the log likelihood, where it judges the gaps."""


class CompletedTable(NamedTuple):
    codes: Ints
    model: Ints
    """The free terms that the chain held with it."""


class ChainWithGaps(Protocol):
    chain: Chain
    tables: list[CompletedTable]
    """Some of those that it has been through."""

    @property
    def completion(self) -> Completion: ...

    def run(self, sweeps: int) -> Visits:
        """Each sweep is followed by new values in the gaps."""


class GapStep(Protocol):
    """The step that redraws a study's gaps. `search/gaps/` supplies it."""

    seconds_per_step: float
    n_tables: int
    """How many completed tables the results need."""

    def start(self, rules: Rules, tuning: Tuning, rng: np.random.Generator, state: ChainState) -> ChainWithGaps: ...


@dataclass(frozen=True)
class Moves:
    """What makes one sampler differ from another."""

    name: str
    sweep: Callable[[Chain, Walker], None]
    powers: tuple[float, ...] = (1.0,)
    joint: bool = False
    """Whether coefficients are drawn along with the model, in place of Laplace's approximation."""
    varies_scale: bool = False
    """Whether the prior's scale is drawn too."""
    gaps: GapStep | None = None
    """It follows each sweep. A Bayes factor then holds for one table only, so none is kept."""


@dataclass(frozen=True)
class ChainState:
    rng: np.random.Generator
    models: Sequence[Ints]
    """One for each walker."""
    coefficients: rjmcmc.Snapshot | None = None
    completion: Completion | None = None


@dataclass(frozen=True)
class Leg:
    """A run of sweeps. It may start afresh, and raise the Bayes factors or the whole posterior to a power."""

    sweeps: int
    power: float = 1.0
    sharpness: float = 1.0
    start: Ints | None = None
    settling: bool = False
    """Whether the chain is still too far from the posterior for its guesses to count."""


@dataclass(frozen=True)
class Visits:
    keys: Ints
    table: ModelTable

    def __getitem__(self, rows: Ints | slice) -> Visits:
        return Visits(self.keys[rows], self.table[rows])

    @classmethod
    def of(cls, record: VisitLog) -> Visits:
        return cls(record.keys, ModelTable(record.terms[:, : record.widest] - 1, *record.numbers))

    @classmethod
    def join(cls, parts: Sequence[Visits]) -> Visits:
        return cls(np.concatenate([part.keys for part in parts]), ModelTable.join([part.table for part in parts]))

    def best(self, slope: float, count: int) -> Visits:
        """In their present order."""
        return self[np.sort(self.table.leading(slope, count))]

    def scored(self) -> Visits:
        """Those that have a Bayes factor."""
        return self[np.flatnonzero(self.table.log_bayes_factor > -np.inf)]

    def distinct(self) -> Visits:
        """By rising key."""
        return self[np.unique(self.keys, return_index=True)[1]]


@dataclass(frozen=True)
class RoundResult:
    state: ChainState
    means: list[Floats]
    """Each leg's estimate of the inclusion probabilities."""
    visits: list[Visits]
    guessed_inclusion: Floats
    learnt: tuple[Ints, Floats]
    """New entries for the cache."""
    counts: Ints
    """Fits, guesses, stalled fits and failed fits."""
    tables: Sequence[CompletedTable]


def empty_cache(slots: int) -> tuple[Ints, Floats]:
    return np.zeros(slots, dtype=np.int64), np.zeros(slots)


@dataclass(frozen=True)
class Round:
    fitter: Fitter
    rules: Rules
    moves: Moves
    tuning: Tuning
    cache_keys: Ints
    cache_values: Floats

    def __call__(self, task: tuple[ChainState, list[Leg]]) -> RoundResult:
        state, legs = task
        rng = copy.deepcopy(state.rng)
        with_gaps = self.moves.gaps.start(self.rules, self.tuning, rng, state) if self.moves.gaps else None
        chain = with_gaps.chain if with_gaps else self._placed_chain(state, rng)
        walkers = chain.walkers
        means, visits = [], []
        for leg in legs:
            # Exchanges reorder the walkers inside the kernel; their powers say how.
            chain.walkers = walkers = sorted(walkers, key=lambda walker: -walker.power)
            for walker, power in zip(walkers, self.moves.powers, strict=True):
                walker.power = power * leg.power
                if leg.start is not None:
                    place(chain, walker, leg.start)
            chain.sharpness, chain.jumps = leg.sharpness, leg.start is None and chain.jumps
            visits.append(with_gaps.run(leg.sweeps) if with_gaps else self._run(chain, leg.sweeps))
            means.append((chain.sums[0] / leg.sweeps).astype(np.float32))
            chain.sums[: 1 + leg.settling] = 0.0
        walkers = sorted(walkers, key=lambda walker: -walker.power)
        models = [walker.terms[: walker.size].copy() for walker in walkers]
        coefficients = rjmcmc.snapshot(chain) if self.moves.joint else None
        state = ChainState(rng, models, coefficients, with_gaps.completion if with_gaps else None)
        new = np.zeros(0, np.int64) if with_gaps else np.flatnonzero(chain.cache_keys != self.cache_keys)
        learnt = chain.cache_keys[new], chain.cache_values[new]
        counts = np.array([chain.fits, chain.guesses, chain.work.stalled, chain.work.failed])
        return RoundResult(state, means, visits, chain.sums[1], learnt, counts, with_gaps.tables if with_gaps else ())

    def _placed_chain(self, state: ChainState, rng: np.random.Generator) -> Chain:
        chain = self.new_chain(rng)
        for walker, model in zip(chain.walkers, state.models, strict=True):
            place(chain, walker, model)
        if self.moves.joint:
            rjmcmc.begin(chain, chain.walkers[0], state.coefficients, self.moves.varies_scale)
        return chain

    def _run(self, chain: Chain, sweeps: int) -> Visits:
        stride = -(-sweeps // (_JOINT_RECORDS_PER_LEG if self.moves.joint else _RECORDS_PER_LEG))
        record = new_log(self.rules, sweeps // stride, stride)
        run(chain, sweeps, record)
        return Visits.of(record)

    def new_chain(self, rng: np.random.Generator) -> Chain:
        scorer, workspace = self.fitter.scorer, self.fitter.workspace()
        current, trial, spare = workspace.fits(3)
        # A fit with no columns is the same start whatever this thread did before.
        workspace.clear(current)
        trial.key = 0

        def walker(members: int, power: float = 1.0) -> Walker:
            terms = np.zeros(self.rules.max_size + 1, dtype=np.int64)
            return Walker(terms=terms, member=np.zeros(members, dtype=np.int64), power=power)

        bits = rng.bit_generator.ctypes
        return Chain(
            scorer=scorer,
            work=workspace.work,
            rules=self.rules,
            tuning=self.tuning,
            current=current,
            trial=trial,
            spare=spare,
            proposal=walker(0),
            switched=np.zeros(scorer.n_terms, dtype=np.int64),
            n_walkers=len(self.moves.powers),
            walkers=[walker(scorer.n_terms, power) for power in self.moves.powers],
            cache_mask=len(self.cache_keys) - 1,
            cache_keys=self.cache_keys.copy(),
            cache_values=self.cache_values.copy(),
            generator=bits.state_address,
            next_double=bits.next_double,
            sweep=self.moves.sweep,
            sharpness=1.0,
            jumps=True,
            sums=np.zeros((4, scorer.n_terms)),
        )
