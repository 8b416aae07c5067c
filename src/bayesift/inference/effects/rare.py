"""The coefficients of terms that too few of the draws hold. Each such term gets models of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesift.arrays import Ints, Model
from bayesift.inference.coefficients.marginals import Marginals, well_drawn_columns
from bayesift.inference.coefficients.mixture import fit_all
from bayesift.inference.draws import mixture
from bayesift.inference.record import flatten
from bayesift.inference.state import State, kept
from bayesift.scores.density import density_of
from bayesift.scores.lines import SKEWED, Lines, misfits

if TYPE_CHECKING:
    from bayesift.scores.modes import Modes
    from bayesift.scores.problem import Problem

_ENOUGH_MODELS = 40
"""A term in fewer of the sampled models is rare."""
_SECONDS = 2.0
"""All the terms' fits together should take about this long, by the problem's own yardstick."""
_MODELS_AT_ONCE = 10_000


class _Request(NamedTuple):
    """A model, the term whose coefficients are wanted from it, and its weight among that term's models."""

    model: Model
    term: int
    weight: float


def rare_marginals(state: State, terms: Ints) -> Marginals:
    """For those of the terms that are rare, or skewed and in too few draws to show it."""
    if state.has("rare") or not state.has_data or len(terms) == len(state.record.terms.names):
        return all_rare_marginals(state)
    return _fit_terms(state, terms)


@kept("rare", "This")
def all_rare_marginals(state: State) -> Marginals:
    return _fit_terms(state, None)


def _fit_terms(state: State, terms: Ints | None) -> Marginals:
    analysis = state.analysis
    record, found, owners = state.record, state.record.found, state.record.terms.owners
    counts = np.bincount(flatten(found.sample)[1], minlength=len(record.terms.names))
    rare, average = np.flatnonzero(counts < _ENOUGH_MODELS), mixture(state, "average")
    scarce = np.zeros(0, np.int64)
    if len(average.exact_rows):
        scarce = np.setdiff1d(np.flatnonzero(counts >= _ENOUGH_MODELS), owners[well_drawn_columns(average)])
    best = found.models[0]
    affordable = _SECONDS / analysis.problem.seconds_per_fit(len(best) + 1) / max(len(rare) + len(scarce), 1)
    most = int(np.clip(affordable, 1, _ENOUGH_MODELS))
    if terms is not None:
        rare, scarce = np.intersect1d(rare, terms), np.intersect1d(scarce, terms)

    def added_to(model: Model, term: int) -> list[_Request]:
        larger = analysis.space.make_room(model, term, found.inclusion)
        return [_Request(larger, term, 1.0)] if larger else []

    # A rare term takes the most probable kept models that hold it or, failing those, is added to the best model.
    requests: list[_Request] = []
    for term, holders in _holders(found.models, rare):
        leading = [_Request(found.models[k], term, max(found.probability[k], 1e-300)) for k in holders[:most]]
        requests += leading or added_to(best, term)
    fitted, _ = _fit(state, analysis.expected_problem, requests)
    # The best model may hold what the term duplicates, or have no room for it.
    left = np.setdiff1d(rare, owners[fitted.column]).tolist()
    alone, _ = _fit(state, analysis.expected_problem, [request for term in left for request in added_to((), term)])
    # The mixture's own normal distributions serve for a scarce term, unless it is skewed.
    sample = sorted(found.sample)
    requests = [
        _Request(sample[holders[(2 * k + 1) * len(holders) // (2 * most)]], term, 1.0)
        for term, holders in _holders(sample, scarce)
        for k in range(most)
    ]
    sampled, skewed = _fit(state, analysis.expected_problem, requests)
    return Marginals.join([fitted, alone, sampled.only(skewed)])


def _holders(models: Sequence[Model], terms: Ints) -> Iterator[tuple[int, list[int]]]:
    """Each term, with the positions of the models that hold it."""
    holder, held = flatten(models)
    order = np.argsort(held, kind="stable")
    firsts, lasts = (np.searchsorted(held[order], terms, side=side).tolist() for side in ("left", "right"))
    for term, first, last in zip(terms.tolist(), firsts, lasts, strict=True):
        yield term, holder[order[first:last]].tolist()


def _fit(state: State, problem: Problem, requests: list[_Request]) -> tuple[Marginals, Ints]:
    """The requested terms' distributions, and the columns that are skewed in any of their models."""
    widths = problem.widths.tolist()
    requests = [one for one in requests if sum(widths[term] for term in one.model) <= problem.most_columns]
    normal, skewed = [], []
    with state.workers("Fitting the rare terms") as workers:
        for start in range(0, len(requests), _MODELS_AT_ONCE):
            models, terms, weights = zip(*requests[start : start + _MODELS_AT_ONCE], strict=True)
            # Thousands of rare terms can afford only the median scale of a prior that has several.
            shares = np.full(len(models), 0.5) if problem.is_wide else None
            for modes in fit_all(problem, models, workers, shares):
                own = state.record.terms.owners[modes.columns] == np.array(terms)[modes.model, None]
                weighted = replace(modes, weight=modes.weight * np.array(weights)[modes.model])
                parts = _marginals(problem, weighted, own)
                normal.append(parts.normal)
                skewed.append(parts.skewed)
    return Marginals.join(normal + skewed), Marginals.join(skewed).column


class _Parts(NamedTuple):
    normal: Marginals
    skewed: Marginals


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
    if np.isfinite(modes.df).all():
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
