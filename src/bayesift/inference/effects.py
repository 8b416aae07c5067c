"""Coefficients: a point mass at zero, and a distribution given an effect."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints, Model
from bayesift.data import limits
from bayesift.data.names import resolve
from bayesift.data.options import check_number
from bayesift.errors import InputError
from bayesift.families.traits import FAMILIES
from bayesift.inference.marginals import Marginals
from bayesift.inference.mixture import INTERCEPT, fit_all
from bayesift.inference.predictor import Predictor, check_level
from bayesift.inference.record import Record, flatten
from bayesift.inference.state import Choice, State

if TYPE_CHECKING:
    from bayesift.search.analysis import Analysis

_ENOUGH_MODELS = 40
"""A term in fewer of the sampled models is rare, and gets models of its own."""


def coefficients(state: State, choice: Choice, level: float, terms: Sequence[str] | None) -> pd.DataFrame:
    record, level = state.record, check_level(level)
    chosen = _chosen(record, terms)
    columns = record.columns_of(chosen)
    owners = record.terms.owners[columns]
    table = _marginals(state, choice, chosen).summarise(columns, level)
    included = record.found.inclusion[owners] if choice == "average" else np.isin(owners, choice) * 1.0
    frame = pd.DataFrame(table, index=_labels(record, columns), columns=["mean", "sd", "lower", "upper"])
    # A column that the rest of its term determines is in no model, even when its term is.
    frame.insert(0, "p_zero", np.where(np.isnan(table[:, 0]), 1.0, np.clip(1 - included, 0, 1)))
    return frame


def ratios(state: State, choice: Choice, level: float, terms: Sequence[str] | None) -> pd.DataFrame:
    record = state.record
    if FAMILIES[record.family].ratio is None:
        raise InputError("A linear regression's effects are differences, not ratios. Use `coefficients`.")
    table = coefficients(state, choice, level, terms)
    logs = table[["mean", "lower", "upper"]].to_numpy()
    steps = np.where(record.continuous(), record.sd, np.nan)[record.columns_of(_chosen(record, terms))]
    logs = np.hstack([logs, logs * steps[:, None]])
    names = [name + unit for unit in ("", "_per_sd") for name in ("ratio", "lower", "upper")]
    with np.errstate(over="ignore"):
        return table[["p_zero"]].assign(**dict(zip(names, np.exp(logs).T, strict=True)))


def draws(state: State, n: int, choice: Choice, terms: Sequence[str] | None, intercept: bool) -> pd.DataFrame:
    record, mixture = state.record, Predictor(state, choice).mixture
    columns = record.columns_of(_chosen(record, terms))
    n = _count(n, max(len(columns), mixture.width))
    drawn = mixture.random_draws(n, record.seed)
    used = np.append(drawn.columns, INTERCEPT)[drawn.place]
    values = drawn.values / np.append(record.sd, 1.0)[used]
    target = np.full(len(record.sd) + 1, -1)
    target[columns] = np.arange(len(columns))
    table = _untouched_zeros(len(columns), n)
    draw, slot = np.nonzero(target[used] >= 0)
    table[target[used[draw, slot]], draw] = values[draw, slot]
    frame = pd.DataFrame(table.T, columns=_labels(record, columns), copy=False)
    if intercept and record.family != "cox":
        at_zero = (values * np.append(-record.centre, 1.0)[used]).sum(axis=1)
        frame.insert(0, "(intercept)", at_zero, allow_duplicates=True)
    return frame


def effect_draws(state: State, term: str, n: int, choice: Choice) -> pd.DataFrame:
    record = state.record
    chosen = _chosen(record, [term])
    columns, marginals = record.columns_of(chosen), _marginals(state, choice, chosen)
    n = _count(n, len(columns))
    random = np.random.RandomState(record.seed % 2**32)
    values = np.column_stack([marginals.sample(column, n, random) for column in columns])
    return pd.DataFrame(values, columns=_labels(record, columns))


def rare_marginals(state: State, terms: Ints | None = None) -> Marginals:
    """For those of the terms (by default, of all) that too few sampled models hold."""
    rare = _rare_terms(state.record)
    wanted = rare if terms is None else np.intersect1d(rare, terms)
    if len(wanted) == len(rare) or "rare" in state.kept:
        return state.once("rare", "This", lambda analysis: _fit_rare(state, analysis, rare, len(rare)))
    return _fit_rare(state, state.data("This"), wanted, len(rare))


def _chosen(record: Record, terms: Sequence[str] | None) -> Ints:
    if terms is None:
        return np.arange(len(record.terms.names))
    return np.array(list(dict.fromkeys(resolve(terms, record.terms.names, "term"))), dtype=np.int64)


def _labels(record: Record, columns: Ints) -> pd.Index:
    return pd.Index([record.terms.columns[column] for column in columns.tolist()], dtype=str, name="column")


def _count(n: int, width: int) -> int:
    check_number("n", n, at_least=1, whole=True)
    limits.check(int(n) * max(width, 10), limits.CELLS, "That takes {} numbers", "Ask for fewer draws or `terms`.")
    return int(n)


def _untouched_zeros(rows: int, columns: int) -> Floats:
    """Takes memory only where it is written to. NumPy asks for huge pages, which scattered values would all touch."""
    pages = mmap.mmap(-1, 8 * max(rows * columns, 1), access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, count=rows * columns).reshape(rows, columns)


def _marginals(state: State, choice: Choice, terms: Ints) -> Marginals:
    record = state.record
    sampled = Marginals.of(Predictor(state, choice).mixture, record.sd).only(record.columns_of(terms))
    if choice != "average":
        return sampled
    rare = rare_marginals(state, terms).only(record.columns_of(terms))
    return Marginals.join([rare, sampled.only(np.setdiff1d(sampled.column, rare.column))])


def _rare_terms(record: Record) -> Ints:
    counts = np.bincount(flatten(record.found.sample)[1], minlength=len(record.terms.names))
    return np.flatnonzero(counts < _ENOUGH_MODELS)


def _fit_rare(state: State, analysis: Analysis, terms: Ints, n_rare: int) -> Marginals:
    """Each term's most probable kept models or, failing those, the best model with the term added."""
    record, problem, found = state.record, analysis.problem, state.record.found
    best = found.models[0]
    affordable = 2.0 / problem.seconds_per_fit(len(best) + 1) / max(n_rare, 1)
    most = int(np.clip(affordable, 1, _ENOUGH_MODELS))
    holder, held = flatten(found.models)
    order = np.argsort(held, kind="stable")
    firsts, lasts = (np.searchsorted(held[order], terms, side=side).tolist() for side in ("left", "right"))
    wanted: list[tuple[Model, int, float]] = []
    for term, first, last in zip(terms.tolist(), firsts, lasts, strict=True):
        if kept := holder[order[first : min(last, first + most)]].tolist():
            wanted += [(found.models[k], term, max(found.probability[k], 1e-300)) for k in kept]
        elif model := analysis.space.make_room(best, term, found.inclusion):
            wanted.append((model, term, 1.0))
    fitted = _fit_terms(state, analysis, wanted)
    # The best model may hold what the term duplicates, or have no room for it.
    left = np.setdiff1d(terms, record.terms.owners[fitted.column]).tolist()
    alone = [(model, term, 1.0) for term in left if (model := analysis.space.make_room((), term, found.inclusion))]
    return Marginals.join([fitted, _fit_terms(state, analysis, alone)])


def _fit_terms(state: State, analysis: Analysis, wanted: list[tuple[Model, int, float]]) -> Marginals:
    """Each entry has a model, the term whose columns are wanted from it, and a weight."""
    problem = analysis.problem
    widths = problem.widths.tolist()
    wanted = [entry for entry in wanted if sum(widths[term] for term in entry[0]) <= problem.most_columns]
    parts = []
    with state.workers("Fitting the rare terms") as workers:
        for start in range(0, len(wanted), 10_000):
            models, terms, weights = zip(*wanted[start : start + 10_000], strict=True)
            for modes in fit_all(problem, models, workers):
                flat = modes.mean.shape[1] - modes.columns.shape[1]
                own = state.record.terms.owners[modes.columns] == np.array(terms)[modes.model, None]
                weight = modes.weight * np.array(weights)[modes.model]
                scale = np.sqrt(np.diagonal(modes.covariance, axis1=1, axis2=2))[:, flat:]
                parts.append(Marginals.where(own, modes.columns, weight, modes.mean[:, flat:], scale, modes.df))
    return Marginals.join(parts)
