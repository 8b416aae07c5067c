"""The coefficients of terms that too few of the draws hold. Each such term gets models of its own."""

from __future__ import annotations

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesift.arrays import Ints, Model
from bayesift.inference.coefficients.completed import CompletedTables
from bayesift.inference.coefficients.density import SKEWED, Lines, density_of, misfits
from bayesift.inference.coefficients.marginals import Marginals, well_drawn_columns
from bayesift.inference.coefficients.mixture import batch_size
from bayesift.inference.draws import mixture
from bayesift.inference.record import flatten
from bayesift.inference.state import State, kept

if TYPE_CHECKING:
    from bayesift.runtime.workers import Workers
    from bayesift.scores.modes import Modes
    from bayesift.scores.problem import Problem

_ENOUGH_MODELS = 40
"""A term in fewer of the sampled models is rare."""
_SECONDS = 2.0
"""All the terms' fits together should take about this long, by the problem's own yardstick."""
_FEW_GAPS = 0.1
"""Where no column has a greater share of gaps, their expected values will do."""
_EVENTS_PER_COLUMN = 5
"""With fewer, a model of all the terms would fill the gaps from its own noise."""
_MOST_TABLES = 40


class _Request(NamedTuple):
    """A model, the term whose coefficients are wanted from it, and its weight among that term's models."""

    model: Model
    term: int
    weight: float


class _Fits(NamedTuple):
    problem: Callable[[], Problem]
    """A completed table is laid out only when its turn comes."""
    requests: list[_Request]


class _Tables:
    """What the terms are fitted to: the study's one table or, where it has many gaps, several completions of it.

    The average's own completions will not do, since they were drawn as if a rare term had no effect. These are drawn
    under the model of all the terms. A study that is too small for that model takes the gaps' expected values, whose
    bias is then small beside the standard errors.
    """

    def __init__(self, state: State, workers: Workers) -> None:
        analysis, problem = state.analysis, state.analysis.problem
        every_term = tuple(np.flatnonzero(problem.widths).tolist())
        gaps = analysis.study.gaps
        self._analysis, self._completed = analysis, None
        if (
            analysis.samples_gaps
            and gaps is not None
            and gaps.missing.mean(axis=1).max() > _FEW_GAPS
            and problem.width_of(every_term) * _EVENTS_PER_COLUMN <= problem.family.n_scarce
            and problem.log_bayes_factor(every_term) > -math.inf
        ):
            self._completed = CompletedTables(analysis, state.record, every_term, workers)

    def share_out(self, requests: list[_Request]) -> list[_Fits]:
        """A term's models take the tables in turn, as many as their weights deserve. One table takes many batches."""
        if self._completed is None:
            problem = self._analysis.background or self._analysis.expected_problem
            size = batch_size(problem, [request.model for request in requests]) if requests else 1
            return [_Fits(lambda: problem, requests[start : start + size]) for start in range(0, len(requests), size)]
        count = min(len(self._completed), _MOST_TABLES)
        total_weight: dict[int, float] = defaultdict(float)
        for request in requests:
            total_weight[request.term] += request.weight
        by_table: dict[int, list[_Request]] = defaultdict(list)
        turns: Counter[int] = Counter()
        for model, term, weight in requests:
            copies = math.ceil(count * weight / total_weight[term])
            for _ in range(copies):
                by_table[turns[term] % count].append(_Request(model, term, weight / copies))
                turns[term] += 1
        return [
            _Fits(functools.partial(self._completed.problem, table * len(self._completed) // count), own)
            for table, own in by_table.items()
        ]


def rare_marginals(state: State, terms: Ints) -> Marginals:
    """For those of the terms that are rare, or skewed and in too few draws to show it."""
    if state.has("rare") or not state.has_data or len(terms) == len(state.record.terms.names):
        return all_rare_marginals(state)
    return _fit_terms(state, terms)


@kept("rare", "This")
def all_rare_marginals(state: State) -> Marginals:
    return _fit_terms(state, None)


def _fit_terms(state: State, terms: Ints | None) -> Marginals:
    analysis, found, owners = state.analysis, state.record.found, state.record.terms.owners
    rare, scarce = _rare_and_scarce(state)
    best = found.models[0]
    affordable = _SECONDS / analysis.problem.seconds_per_fit(len(best) + 1) / max(len(rare) + len(scarce), 1)
    most = int(np.clip(affordable, 1, _ENOUGH_MODELS))
    if terms is not None:
        rare, scarce = np.intersect1d(rare, terms), np.intersect1d(scarce, terms)
    if not len(rare) and not len(scarce):
        return Marginals.join([])

    def added_to(model: Model, term: int) -> list[_Request]:
        larger = analysis.space.make_room(model, term, found.inclusion)
        return [_Request(larger, term, 1.0)] if larger else []

    # A rare term takes the most probable kept models that hold it or, failing those, is added to the best model.
    requests: list[_Request] = []
    for term, holders in _holders(found.models, rare):
        leading = [_Request(found.models[k], term, max(found.probability[k], 1e-300)) for k in holders[:most]]
        requests += leading or added_to(best, term)
    # A scarce term takes evenly spaced ones among the sampled models that hold it.
    sample = sorted(found.sample)
    for term, holders in _holders(sample, scarce):
        places = (2 * np.arange(most) + 1) * len(holders) // (2 * most)
        requests += [_Request(sample[holders[place]], term, 1.0) for place in places]
    with state.workers("Fitting the rare terms") as workers:
        tables = _Tables(state, workers)
        normal, skewed = _fit(tables, requests, workers)
        fitted = Marginals.join([normal, skewed])
        # The best model may hold what the term duplicates, or have no room for it.
        left = np.setdiff1d(rare, owners[fitted.column]).tolist()
        alone = _fit(tables, [request for term in left for request in added_to((), term)], workers)
    # The mixture's own normal distributions serve for a scarce term's column, unless it is skewed.
    wanted = np.union1d(state.record.columns_of(rare), skewed.column)
    return Marginals.join([fitted.only(wanted), *alone])


def _rare_and_scarce(state: State) -> tuple[Ints, Ints]:
    """A scarce term is in enough models, but in too few draws to show that its posterior is not normal."""
    record, average = state.record, mixture(state, "average")
    counts = np.bincount(flatten(record.found.sample)[1], minlength=len(record.terms.names))
    rare = np.flatnonzero(counts < _ENOUGH_MODELS)
    if not len(average.exact_rows):
        return rare, np.zeros(0, np.int64)
    well_drawn = record.terms.owners[well_drawn_columns(average)]
    return rare, np.setdiff1d(np.flatnonzero(counts >= _ENOUGH_MODELS), well_drawn)


def _holders(models: Sequence[Model], terms: Ints) -> Iterator[tuple[int, list[int]]]:
    """Each term, with the positions of the models that hold it."""
    holder, held = flatten(models)
    order = np.argsort(held, kind="stable")
    firsts, lasts = (np.searchsorted(held[order], terms, side=side).tolist() for side in ("left", "right"))
    for term, first, last in zip(terms.tolist(), firsts, lasts, strict=True):
        yield term, holder[order[first:last]].tolist()


class _Parts(NamedTuple):
    normal: Marginals
    skewed: Marginals


def _fit(tables: _Tables, requests: list[_Request], workers: Workers) -> _Parts:
    """The requested terms' distributions."""
    batches, parts = tables.share_out(requests), list[_Parts]()
    for done, found in enumerate(workers.map(_fit_batch, batches)):
        parts += found
        workers.report(done / len(batches))
    return _Parts(Marginals.join(part.normal for part in parts), Marginals.join(part.skewed for part in parts))


def _fit_batch(batch: _Fits) -> list[_Parts]:
    problem, parts = batch.problem(), []
    widths = problem.widths.tolist()
    possible = [one for one in batch.requests if sum(widths[term] for term in one.model) <= problem.most_columns]
    if not possible:
        return []
    models, terms, weights = zip(*possible, strict=True)
    # Thousands of rare terms can afford only the median scale of a prior that has several.
    for modes in problem.modes_of(models, shares=np.full(len(models), 0.5) if problem.is_wide else None):
        wanted = problem.study.terms.owners[modes.columns] == np.array(terms)[modes.model, None]
        weighted = replace(modes, weight=modes.weight * np.array(weights)[modes.model])
        parts.append(_marginals(problem, weighted, wanted))
    return parts


def _marginals(problem: Problem, modes: Modes, wanted: np.ndarray) -> _Parts:
    """For the wanted cells of modes by columns.

    A skewed coefficient gets the posterior's density along the line on which the others follow it as they do under
    the normal. That is its marginal density when the others, given it, are about normal.
    """
    which, place = np.nonzero(wanted)
    row = place + modes.mean.shape[1] - modes.columns.shape[1]
    root, fitted = modes.root[which, row], modes.fitted
    scale = np.linalg.norm(root, axis=1)
    normal = Marginals(modes.columns[which, place], modes.weight[which], modes.mean[which, row], scale, modes.df[which])
    if np.isfinite(modes.df).all() or problem.scorer.has_background:
        return _Parts(normal, Marginals.join([]))
    density = density_of(problem.scorer, fitted)
    steps = np.einsum("cij,cj->ci", fitted.root[which], root[:, : density.k] / scale[:, None])
    # A non-local prior may have a second mode, however normal the first is.
    is_skewed = misfits(density, fitted, which, steps) > (0.0 if density.nonlocal_prior else SKEWED)
    lines = Lines.of(density, fitted, which[is_skewed], steps[is_skewed])
    line, point = np.nonzero(lines.mass > 1e-5)
    own = normal.take(np.flatnonzero(is_skewed)[line])
    skewed = replace(
        own,
        weight=own.weight * lines.mass[line, point],
        mean=own.mean + own.scale * lines.lengths[line, point],
        scale=own.scale * 0.35 * lines.spacing[line, point],
    )
    return _Parts(normal.take(~is_skewed), skewed)
