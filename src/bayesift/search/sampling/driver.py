"""Running chains until their answer is precise enough.

Chains work in rounds and meet between them to pool their caches and to be judged. Every choice rests on counts,
never on the clock or on which worker ran what, so a seed fixes the answer unless a time limit cuts it short.

The target is the posterior over models, or over models and gaps where the moves have a step for those.
"""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.options import check_number
from bayesift.messages import Message, Setting, say
from bayesift.runtime.workers import Workers, is_nested
from bayesift.scores.evidence import Adaptive, Background
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.base import SearchResult, trouble
from bayesift.search.found import KEPT_MODELS, SAMPLED_MODELS, Found
from bayesift.search.sampling.estimates import MOST_BATCHES, Batches
from bayesift.search.sampling.rounds import (
    ChainState,
    CompletedTable,
    Leg,
    Moves,
    Round,
    RoundResult,
    Visits,
    empty_cache,
)
from bayesift.search.sampling.tuning import Tuner
from bayesift.search.table import NO_TERM, ModelTable, log_sum, systematic

# These are seconds by the problem's yardstick, summed over the chains.
_ROUND_SECONDS, _BATCH_SECONDS, _LONG_SECONDS = 1.5, 0.06, 20.0
_CACHE_SLOTS = 2**17
_RESTARTS, _STRONGEST_TERMS = 24, 200
_CHEAP_SECONDS, _CHEAP_SECONDS_WITH_GAPS = 6.0, 1.5
"""Until it has taken this long, a run goes well past its tolerance. With gaps even the smallest table is sampled, and
its user expects an answer at once."""
_LONGEST_FIRST_BATCH, _LONGEST_FIRST_BATCH_WITH_GAPS, _LONGEST_FIRST_BATCH_WITH_BACKGROUND = 32, 12, 6
_EVIDENCE_TOLERANCE = 10
"""Times the tolerance, this bounds `Batches.evidence_error`. The default thus asks for 100 independent tables."""


@dataclass(frozen=True)
class RunLength:
    """Settings that all samplers share.

    Args:
        tolerance: Stop once every inclusion probability's standard error is below this.
        sweeps: Instead, run each chain for about this many sweeps after its warm-up.
        chains: How many chains start from different models.
        max_seconds: Stop after about this long, converged or not. None sets no limit.
    """

    tolerance: float = 0.01
    sweeps: int | None = None
    chains: int = 4
    max_seconds: float | None = 600.0

    def __post_init__(self) -> None:
        check_number("tolerance", self.tolerance, above=0)
        check_number("chains", self.chains, at_least=1, below=1025, whole=True)
        if self.sweeps is not None:
            check_number("sweeps", self.sweeps, at_least=2, whole=True)
        if self.max_seconds not in (None, float("inf")):
            check_number("max_seconds", self.max_seconds, above=0)


class Driver:
    def __init__(
        self, sampler: RunLength, moves: Moves, problem: Problem, space: Space, seed: int, workers: Workers
    ) -> None:
        self.sampler, self.moves, self.problem, self.space, self.workers = sampler, moves, problem, space, workers
        self.rules, self.started = space.rules, time.monotonic()
        self.rng, *streams = np.random.default_rng(seed).spawn(int(sampler.chains) + 1)
        self.tuner = Tuner(problem, space, self.rng, workers, moves.joint)
        self.tuning = self.tuner.first_tuning()
        self.cache = empty_cache(_CACHE_SLOTS)
        self.states = [ChainState(rng, [self.tuner.start(i, rng)] * len(moves.powers)) for i, rng in enumerate(streams)]
        self.counts = np.zeros(4, dtype=np.int64)
        """Fits, guesses, stalled fits and failed fits."""
        self.sweeps, self.seconds, self.seconds_per_sweep = 0, 0.0, 1.0
        self.guessed_inclusion = np.zeros(space.n_terms)
        self.batches: Batches | None = None
        self.seen = self.tuner.smallest_model()
        self.warm: Visits | None = None
        self.efficient: ModelTable | None = None
        self.tables: list[CompletedTable] = []
        """With gaps: a sample of the completed tables behind `batches`, in order of time."""

    def run(self) -> SearchResult:
        interrupted = False
        try:
            if self._warm_up():
                self._sample()
            self._polish()
        except KeyboardInterrupt:
            if self.batches is None or is_nested():
                raise
            interrupted = True
        return self._result(interrupted)

    @property
    def _out_of_time(self) -> bool:
        return time.monotonic() - self.started > (self.sampler.max_seconds or math.inf)

    def _warm_up(self) -> bool:
        """Each stage is aimed by the last. Until sampling begins, the last stage is the answer."""
        for stage in range(3):
            sweeps = (1, 1 + self._first_length() // 8, self._first_length())[stage]
            self.workers.report(0.0, "Warming up")
            results = self._round([Leg(sweeps, settling=stage == 0), Leg(sweeps), Leg(sweeps)])
            self.batches = Batches(sweeps, [own.means[1:] for own in results], [own.visits[1:] for own in results])
            self._keep_tables(results, afresh=True)
            self._share_divisor()
            if self._out_of_time:
                return False
            inclusion = self.batches.inclusion()[0]
            if stage:
                self.tuner.switches.pursue(inclusion)
            self._tune(inclusion)
            if stage == 1 and self.tuning.swaps:
                self._explore()
                self._tune(inclusion)
        self.warm = self.seen
        return True

    def _share_divisor(self) -> None:
        """Each chain over gaps has measured the overdispersion for itself, and all must have one target."""
        if completions := [state.completion for state in self.states if state.completion]:
            divisor = float(np.mean([own.divisor for own in completions]))
            self.states = [
                replace(state, completion=own._replace(divisor=divisor))
                for state, own in zip(self.states, completions, strict=True)
            ]

    def _keep_tables(self, results: list[RoundResult], afresh: bool) -> None:
        """Adds a round's completed tables, and thins them out when they are many more than are needed."""
        latest = [table for at_once in zip(*(own.tables for own in results), strict=True) for table in at_once]
        self.tables = latest if afresh else self.tables + latest
        if (gaps := self.moves.gaps) and len(self.tables) > 3 * gaps.n_tables:
            kept = self.rng.choice(len(self.tables), 2 * gaps.n_tables, replace=False)
            self.tables = [self.tables[at] for at in np.sort(kept)]

    def _first_length(self) -> int:
        """Sweeps in a batch. Where sweeps are cheap, a run is longer than its tolerance needs."""
        longest = _LONGEST_FIRST_BATCH_WITH_GAPS if self.moves.gaps else _LONGEST_FIRST_BATCH
        longest = _LONGEST_FIRST_BATCH_WITH_BACKGROUND if self.problem.scorer.has_background else longest
        return int(np.clip(_BATCH_SECONDS / self.seconds_per_sweep, 6, longest))

    def _explore(self) -> None:
        """Looks for other islands. One that the chains have missed has a term that is strong on its own."""
        gains = self.problem.first_gains(self.rules.free)
        strongest = self.rules.free[np.argsort(-gains, kind="stable")[:_STRONGEST_TERMS]]
        is_strong = np.isin(np.arange(self.space.n_terms), strongest).astype(float)
        self.tuning = self.tuner.tuning(np.zeros(self.space.n_terms), is_strong, self.seen)
        # Some runs stay on their first term's island, and the others cool slowly from a flattened posterior.
        runs = [[Leg(1, start=np.array([term])), Leg(1), Leg(1)] for term in strongest[: 2 * _RESTARTS]]
        first, *cooler = np.geomspace(1 / max(float(self.seen.table.log_bayes_factor.max()), 4.0), 1, 5)
        for term in self.rng.choice(strongest, _RESTARTS):
            runs.append([Leg(2, first, start=np.array([term])), *(Leg(2, power) for power in cooler)])
        self._run_for_models(runs)

    def _sample(self) -> None:
        sampler, count = self.sampler, len(self.states)
        length, wanted = self._first_length(), MOST_BATCHES // 2
        if sampler.sweeps:
            length = math.ceil(sampler.sweeps / MOST_BATCHES)
            wanted = math.ceil(sampler.sweeps / length)
        batches, tuned_at = Batches(length, [[]] * count, [[]] * count), self.sweeps
        while not self._out_of_time:
            affordable = 2 * max(1, int(_ROUND_SECONDS / (self.seconds_per_sweep * batches.length)) // 2)
            results = self._round([Leg(batches.length)] * min(wanted - len(batches), affordable))
            self._keep_tables(results, afresh=not len(batches))
            self.batches = batches = batches.extended([own.means for own in results], [own.visits for own in results])
            inclusion, error = batches.inclusion()
            shortfall = self._shortfall(batches, error)
            share = len(batches) / wanted if sampler.sweeps else min(1 / shortfall, 2 * len(batches) / MOST_BATCHES)
            self.workers.report(share, f"Sampling; largest standard error {error.max():.3f}")
            # Stopping at the first lucky estimate would understate the errors, so only a long run looks at every round.
            is_long = self.seconds > _LONG_SECONDS and len(batches) >= MOST_BATCHES // 2
            if is_long and not sampler.sweeps and shortfall < 1:
                return
            if len(batches) == wanted:
                if sampler.sweeps or shortfall < 1:
                    return
                if len(batches) == MOST_BATCHES:
                    batches = self._make_room(batches, shortfall)
                wanted = min(MOST_BATCHES, 2 * math.ceil(len(batches) * (1 + 0.8 * (shortfall - 1)) / 2) + 2)
            if self.sweeps > 1.9 * tuned_at:
                self.tuner.switches.pursue(inclusion)
                self._tune(inclusion)
                tuned_at = self.sweeps

    def _shortfall(self, batches: Batches, error: Floats) -> float:
        """How many times as long a run with these errors of the inclusion probabilities should be."""
        # The errors are estimates too, so runs go somewhat past the tolerance, and cheap ones further.
        is_cheap = self.seconds < (_CHEAP_SECONDS_WITH_GAPS if self.moves.gaps else _CHEAP_SECONDS)
        margin = 0.7 if is_cheap and not isinstance(self.problem.evidence, Adaptive | Background) else 0.9
        largest = float(error.max()) / margin
        if self.moves.gaps:
            # A sure term's probability does not show whether its gaps have settled, but the Bayes factor follows them.
            largest = max(largest, batches.evidence_error() / _EVIDENCE_TOLERANCE)
        return (largest / self.sampler.tolerance) ** 2

    def _make_room(self, batches: Batches, shortfall: float) -> Batches:
        """Half as many batches."""
        later = batches.later_half()
        # Gaps may be slow to leave their stand-ins. If the later half is the more precise, the first was warm-up.
        if self.moves.gaps and self._shortfall(later, later.inclusion()[1]) <= shortfall / 2:
            self.tables = self.tables[len(self.tables) // 2 :]
            return later
        return batches.halved()

    def _polish(self) -> None:
        """Where the posterior is so diffuse that its best model may never be visited, climbs towards it."""
        assert self.batches
        draws, count = self.batches.draws(), len(self.states)
        # Beside a background the models are small, however many of them there are.
        is_diffuse = len(np.unique(draws.keys)) > len(draws.keys) / 2 and not self.problem.scorer.has_background
        if is_diffuse and not self._out_of_time:
            starts = self.seen.table.ranked(self.rules.slope, 4 * count).terms
            climbs = [[Leg(16, sharpness=2.0, start=s[s != NO_TERM]), Leg(4, sharpness=20.0)] for s in starts]
            self._run_for_models(climbs)

    def _run_for_models(self, runs: list[list[Leg]]) -> None:
        """Shares out runs that only add to the models seen. With gaps, their Bayes factors would be of no use."""
        if self.moves.gaps:
            return
        count = min(len(self.states), len(runs))
        streams = zip(self.rng.spawn(count), self.states, strict=False)
        states = [ChainState(rng, state.models) for rng, state in streams]
        shares = [[leg for run in runs[chain::count] for leg in run] for chain in range(count)]
        self._meet(replace(self.moves, joint=False), states, shares)

    def _tune(self, inclusion: Floats) -> None:
        guessed = self.guessed_inclusion / (self.sweeps * len(self.states))
        self.tuning = self.tuner.tuning(inclusion, guessed, self.seen)

    def _round(self, legs: list[Leg]) -> list[RoundResult]:
        """Takes every chain further."""
        results = self._meet(self.moves, self.states, [legs] * len(self.states))
        sweeps = sum(leg.sweeps for leg in legs)
        self.states, self.sweeps = [result.state for result in results], self.sweeps + sweeps
        self.guessed_inclusion += sum(result.guessed_inclusion for result in results)
        fits, guesses = np.sum([result.counts[:2] for result in results], axis=0)
        size = np.mean([len(state.models[0]) for state in self.states])
        seconds = self.problem.seconds_per_fit(size) * (fits + guesses / 10)
        self.seconds_per_sweep = seconds / sweeps + 1e-8 * self.rules.n_free
        if self.moves.gaps:
            self.seconds_per_sweep += len(self.states) * self.moves.gaps.seconds_per_step
        self.seconds += self.seconds_per_sweep * sweeps
        return results

    def _meet(self, moves: Moves, states: list[ChainState], legs: list[list[Leg]]) -> list[RoundResult]:
        """Runs the legs, and pools what they learnt."""
        work = Round(self.problem.fitter, self.rules, moves, self.tuning, *self.cache)
        results = list(self.workers.map(work, zip(states, legs, strict=True)))
        keys, values = self.cache = (self.cache[0].copy(), self.cache[1].copy())
        for result in results:
            slots = result.learnt[0] & (_CACHE_SLOTS - 1)
            keys[slots], values[slots] = result.learnt
            self.counts += result.counts
        latest = [visits for result in results for visits in result.visits]
        seen = Visits.join([self.seen, *latest]).scored().distinct()
        self.seen = seen.best(self.rules.slope, KEPT_MODELS)
        if self.space.priced:
            self.efficient = ModelTable.join([seen.table, self.efficient or seen.table[:0]]).efficient()
        return results

    def _result(self, interrupted: bool) -> SearchResult:
        batches, space, slope = self.batches, self.space, self.rules.slope
        assert batches
        inclusion, error = batches.inclusion()
        trace, draws = batches.trace(inclusion), batches.draws()
        error[np.isin(np.arange(space.n_terms), self.rules.free, invert=True)] = 0.0
        inclusion[list(space.forced)] = 1.0
        if self.moves.gaps or (self.moves.joint and not self.moves.varies_scale):
            best, probability, probability_error = batches.frequencies(KEPT_MODELS)
        else:
            best = self.seen.table.ranked(slope, KEPT_MODELS)
            constant, relative = batches.log_constant(self.warm or self.tuner.smallest_model(), slope)
            probability = np.exp(best.log_weight(slope) - max(constant, log_sum(best.log_weight(slope))))
            probability_error = probability * relative
        enough = self.warm is not None and (self.sampler.sweeps is not None or len(batches) >= MOST_BATCHES // 2)
        converged = bool(enough and not interrupted and error.max() < self.sampler.tolerance)
        warnings = trouble(*self.counts[2:].tolist())
        if not converged:
            warnings = (self._why_not_converged(interrupted, error.max()), *warnings)
        found = Found(
            method=self.moves.name,
            inclusion=inclusion,
            mc_error=error,
            models=best.models(space.forced),
            probability=probability,
            probability_error=probability_error,
            log_bayes_factor=best.log_bayes_factor,
            sizes=np.bincount(draws.table.sizes, minlength=self.rules.max_size + 1) / len(draws.keys),
            sample=draws.table[systematic(np.ones(len(draws.keys)), SAMPLED_MODELS, self.rng)].models(space.forced),
            n_scored=int(self.counts[0]),
            converged=converged,
            chains=len(self.states),
            sweeps=self.sweeps,
            trace=trace,
            warnings=warnings,
        )
        joint_terms = [side for switch in self.tuner.switches.pursued for side in switch if len(side) > 1]
        return SearchResult(found, best, self.efficient, interrupted, joint_terms=joint_terms)

    def _why_not_converged(self, interrupted: bool, error: float) -> Message:
        advice: Message | str = ""
        if interrupted:
            cause = "interrupted"
        elif self._out_of_time:
            seconds = math.ceil(10 * (self.sampler.max_seconds or 0))
            longer = Setting("max_seconds", seconds, python=f"search=bs.Auto(max_seconds={seconds})")
            cause, advice = "out of time", say(" Allow longer, as with {longer}.", longer=longer)
        else:
            cause, advice = "out of sweeps", say(" Raise {@sweeps}, or leave it out.")
        return say(
            "Not converged ({cause}): the largest standard error is {error:.3f} after {sweeps:,} sweeps, against a"
            " tolerance of {tolerance:g}.{advice}",
            cause=cause,
            error=error,
            sweeps=self.sweeps,
            tolerance=self.sampler.tolerance,
            advice=advice,
        )
