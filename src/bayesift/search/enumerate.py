"""Scoring every allowed model, and Occam's window, which counts only those near the best."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.names import counted
from bayesift.errors import InputError
from bayesift.messages import Message, Setting, say
from bayesift.runtime.workers import Workers, is_nested
from bayesift.scores.problem import Problem
from bayesift.scores.space import Rules, Space
from bayesift.scores.workspace import Fitter
from bayesift.search.base import Search, SearchResult, trouble
from bayesift.search.found import KEPT_MODELS, SAMPLED_MODELS, Found
from bayesift.search.table import NO_TERM, ModelTable, systematic
from bayesift.search.tally import WeightSums
from bayesift.search.tree import Cursor, ModelBlock, score_block, skip

MOST_MODELS = 2**30
_MOST_COUNTED = 2**23
_BLOCK_MODELS = 2**15
_BLOCK_SECONDS = (0.005, 0.5)
_JOIN_EVERY = 8


@dataclass(frozen=True)
class Enumerate(Search):
    """Fit every allowed model, so that the probabilities have no Monte Carlo error."""

    name = "enumerate"

    def run(self, problem: Problem, space: Space, seed: int, workers: Workers) -> SearchResult:
        rules = space.rules
        count, seconds = size_of(problem, space)
        if count > MOST_MODELS:
            size = f"{count:,}" if count < 10**15 else f"about 10^{math.log10(count):.0f}"
            raise InputError(
                "{free:,} free terms make {size} models, and enumeration stops at {most:,}."
                " Use {auto} to sample them, or lower {@max_size}.",
                free=rules.n_free,
                size=size,
                most=MOST_MODELS,
                auto=Setting("search", "auto"),
            )
        slopes = [rules.slope, *([0.0, *map(space.slope, space.cost_weights())] if space.priced else [])]
        order = _order(problem, rules, by_strength=True)
        job = _Job(problem.fitter, rules, order, slopes, (space.n_terms, rules.max_size + 1), seed)
        allowance = min(float(np.clip(seconds / 16, *_BLOCK_SECONDS)), _BLOCK_MODELS * seconds / count)
        rng, scored, interrupted = np.random.default_rng(seed), 0, False
        parts: list[_BlockSums] = []
        try:
            for part in workers.map(job, _blocks(problem, rules, order, allowance)):
                parts = [*parts, part] if len(parts) < _JOIN_EVERY else [_BlockSums.join([*parts, part], rng)]
                scored += part.count
                workers.report(scored / count, f"Fitting {count:,} models")
        except KeyboardInterrupt:
            if not parts or is_nested():
                raise
            interrupted = True
        whole = _BlockSums.join(parts, rng)
        warnings = trouble(whole.stalled, whole.failed)
        if interrupted:
            cut = say(
                "Not converged: stopped after {done:,} of {count:,} models, so the probabilities leave the others out"
                " and may be far from the truth.",
                done=whole.count,
                count=count,
            )
            warnings = (cut, *warnings)
        found, best = summarise(whole.tallies[0], space, rng, whole.count, not interrupted, warnings)
        if not space.priced:
            return SearchResult(found, best, None, interrupted)
        free = summarise(whole.tallies[1], space, rng, whole.count, not interrupted, warnings)[0]
        return SearchResult(found, best, whole.efficient, interrupted, free, [t.inclusion for t in whole.tallies[2:]])


def size_of(problem: Problem, space: Space, most_seconds: float = math.inf) -> tuple[int, float]:
    """How many models there are and their seconds by the problem's yardstick; upper bounds where they are many."""
    rules, seconds = space.rules, _seconds(problem, space.rules)
    counts = [1]
    while len(counts) <= rules.max_size and (counts[-1] <= MOST_MODELS or rules.n_free <= 2000):
        counts.append(counts[-1] * (rules.n_free - len(counts) + 1) // len(counts))
    count = sum(counts)
    wide_terms = rules.widths.max(initial=0) * rules.max_size > rules.max_columns
    if len(rules.parents) or math.isfinite(rules.ceiling) or (wide_terms and count <= MOST_MODELS):
        cursor = _cursor(rules, _order(problem, rules, by_strength=False))
        exact, spent, _ = skip(cursor, seconds, most_seconds, _MOST_COUNTED)
        if cursor.depth < 0:
            return exact, spent
    return count, float(seconds[: len(counts)] @ counts) if count <= MOST_MODELS else math.inf


def summarise(
    tally: WeightSums,
    space: Space,
    rng: np.random.Generator,
    scored: int,
    converged: bool,
    warnings: tuple[Message, ...],
) -> tuple[Found, ModelTable]:
    best, mass = tally.best.ranked(tally.slope, KEPT_MODELS), tally.by_size.sum()
    inclusion = np.minimum(tally.inclusion, 1.0)
    inclusion[list(space.forced)] = 1.0
    found = Found(
        method=Enumerate.name,
        inclusion=inclusion,
        mc_error=np.zeros(space.n_terms),
        models=best.models(space.forced),
        probability=np.exp(best.log_weight(tally.slope) - tally.level) / mass,
        probability_error=np.zeros(len(best)),
        log_bayes_factor=best.log_bayes_factor,
        sizes=tally.by_size / mass,
        sample=tally.pool[systematic(tally.pool_weights, SAMPLED_MODELS, rng)].models(space.forced),
        n_scored=scored,
        converged=converged,
        warnings=warnings,
    )
    return found, best


def _seconds(problem: Problem, rules: Rules) -> Floats:
    width = rules.widths[rules.free].mean() if rules.n_free else 0.0
    return problem.seconds_per_fit(np.arange(rules.max_size + 1) * width)


def _order(problem: Problem, rules: Rules, by_strength: bool) -> Ints:
    """Parents first, and then strong terms first: most models then add a weak term, and so start near their mode."""
    parents = problem.study.terms.parents
    gains = problem.first_gains(rules.free) if by_strength else np.zeros(rules.n_free)

    @functools.cache
    def generation(term: int) -> int:
        return 1 + max(map(generation, parents.get(term, ())), default=0)

    return rules.free[np.lexsort((-gains.astype(np.float32), np.array([generation(t) for t in rules.free.tolist()])))]


def _cursor(rules: Rules, order: Ints, start: Ints | tuple[()] = ()) -> Cursor:
    path, terms = np.zeros((2, rules.max_size + 1), dtype=np.int64)
    depth = len(start)
    path[:depth] = start
    terms[:depth] = order[path[:depth]]
    return Cursor(rules=rules, order=order, path=path, terms=terms, depth=depth)


def _blocks(problem: Problem, rules: Rules, order: Ints, allowance: float) -> Iterator[tuple[Ints, int, int]]:
    """Runs of models with equal work: each one's first path, length and greatest depth."""
    cursor, seconds = _cursor(rules, order), _seconds(problem, rules)
    while cursor.depth >= 0:
        start = cursor.path[: cursor.depth].copy()
        count, _, deepest = skip(cursor, seconds, allowance, _MOST_COUNTED)
        yield start, count, deepest


@dataclass(frozen=True)
class _BlockSums:
    count: int
    stalled: int
    failed: int
    tallies: list[WeightSums]
    """One for each slope; none if no model could be fitted."""
    efficient: ModelTable

    @classmethod
    def join(cls, parts: list[_BlockSums], rng: np.random.Generator) -> _BlockSums:
        by_slope = zip(*(part.tallies for part in parts if part.tallies), strict=True)
        count, stalled, failed = np.sum([(part.count, part.stalled, part.failed) for part in parts], axis=0).tolist()
        efficient = ModelTable.join([part.efficient for part in parts]).efficient()
        return cls(count, stalled, failed, [WeightSums.join(list(tallies), rng) for tallies in by_slope], efficient)


@dataclass(frozen=True)
class _Job:
    fitter: Fitter
    rules: Rules
    order: Ints
    slopes: list[float]
    shape: tuple[int, int]
    seed: int

    def __call__(self, task: tuple[Ints, int, int]) -> _BlockSums:
        start, count, deepest = task
        workspace = self.fitter.workspace()
        block = ModelBlock(
            count=count,
            terms=np.full((count, deepest), NO_TERM),
            numbers=np.zeros((4, count)),
            fits=[workspace.empty, *workspace.fits(deepest + 1)],
            sound=np.zeros(deepest + 1, dtype=np.int64),
        )
        score_block(self.fitter.scorer, workspace.work, _cursor(self.rules, self.order, start), block)
        table = ModelTable(block.terms, *block.numbers)
        if not (fitted := table.log_bayes_factor > -math.inf).all():
            table = table[fitted]
        rng = np.random.default_rng([self.seed, *start.tolist()])
        slopes = enumerate(self.slopes if len(table) else [])
        tallies = [WeightSums.of(table, slope, self.shape, rng if i < 2 else None) for i, slope in slopes]
        efficient = table.efficient() if len(self.slopes) > 1 else table[:0]
        return _BlockSums(count, workspace.work.stalled, workspace.work.failed, tallies, efficient)


def occams_window(result: SearchResult, space: Space, window: float) -> SearchResult:
    """Keeps the models within a factor `window` of the most probable, and renormalises over them."""
    found, slope, rng = result.found, space.rules.slope, np.random.default_rng(0)
    log_weight = result.best.log_weight(slope)
    inside = result.best[log_weight >= log_weight.max() - math.log(window)]
    if len(inside) == KEPT_MODELS:
        raise InputError(
            "A window of {window:g} holds over {most:,} models. Narrow it, or leave it out.",
            about="evidence",
            window=window,
            most=KEPT_MODELS,
        )
    tally = WeightSums.of(inside, slope, (space.n_terms, len(found.sizes)), rng)
    kept, best = summarise(tally, space, rng, found.n_scored, found.converged, found.warnings)
    among = " among those that the chains visited" if found.chains else ""
    note = say(
        "Occam's window keeps the {models} within a factor {window:g} of the best{among}.",
        models=counted(len(best), "model"),
        window=window,
        among=among,
    )
    kept = replace(kept, method=found.method, chains=found.chains, sweeps=found.sweeps, trace=found.trace)
    kept = replace(kept, mc_error=found.mc_error, notes=(*found.notes, note))
    return SearchResult(kept, best, result.efficient, result.interrupted)
