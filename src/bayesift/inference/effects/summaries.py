"""Coefficients: a point mass at zero, and a distribution given an effect."""

from __future__ import annotations

import mmap
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.data import limits
from bayesift.data.names import resolve
from bayesift.data.options import check_number
from bayesift.errors import InputError
from bayesift.inference.coefficients.background import SmallEffects
from bayesift.inference.coefficients.marginals import Marginals
from bayesift.inference.coefficients.sparse import INTERCEPT
from bayesift.inference.draws import mixture
from bayesift.inference.effects.rare import rare_marginals
from bayesift.inference.prediction.rows import check_level
from bayesift.inference.record import Record
from bayesift.inference.state import Choice, State
from bayesift.messages import Member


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
    if record.regression.ratio is None:
        raise InputError(
            "A linear regression's effects are differences, not ratios. Use {instead}.", instead=Member("coefficients")
        )
    table = coefficients(state, choice, level, terms)
    logs = table[["mean", "lower", "upper"]].to_numpy()
    steps = np.where(record.continuous(), record.sd, np.nan)[record.columns_of(_chosen(record, terms))]
    logs = np.hstack([logs, logs * steps[:, None]])
    names = [name + unit for unit in ("", "_per_sd") for name in ("ratio", "lower", "upper")]
    with np.errstate(over="ignore"):
        return table[["p_zero"]].assign(**dict(zip(names, np.exp(logs).T, strict=True)))


def draws(state: State, n: int, choice: Choice, terms: Sequence[str] | None, intercept: bool) -> pd.DataFrame:
    record, posterior = state.record, mixture(state, choice)
    columns = record.columns_of(_chosen(record, terms))
    n = _count(n, max(len(columns), posterior.width))
    drawn = posterior.random_draws(n, record.seed)
    used = np.append(drawn.columns, INTERCEPT)[drawn.place]
    values = drawn.values / np.append(record.sd, 1.0)[used]
    target = np.full(len(record.sd) + 1, -1)
    target[columns] = np.arange(len(columns))
    table = _untouched_zeros(len(columns), n)
    draw, slot = np.nonzero(target[used] >= 0)
    table[target[used[draw, slot]], draw] = values[draw, slot]
    at_zero = (values * np.append(-record.centre, 1.0)[used]).sum(axis=1)
    if posterior.background:
        at_zero += _add_background(table, columns, posterior.background, record)
    frame = pd.DataFrame(table.T, columns=_labels(record, columns), copy=False)
    if intercept:
        constants = record.regression.constants(at_zero, drawn.nuisance, record.coding.grade_labels)
        for place, (name, own) in enumerate(constants.items()):
            frame.insert(place, name, own, allow_duplicates=True)
    return frame


def _add_background(table: Floats, columns: Ints, background: SmallEffects, record: Record) -> Floats:
    """To draws of some columns. Returns what the intercept at zero gains. Each column has noise of its own."""
    per_unit = background.mean / record.sd[background.columns]
    at_zero = np.full(table.shape[1], -per_unit @ record.centre[background.columns])
    for row, column, mean, sd in zip(table, columns, *background.at(columns), strict=True):
        if sd:
            noise = np.random.default_rng([record.seed, column]).normal(0, sd / record.sd[column], len(row))
            row += mean / record.sd[column] + noise
            at_zero -= noise * record.centre[column]
    return at_zero


def effect_draws(state: State, term: str, n: int, choice: Choice) -> pd.DataFrame:
    record = state.record
    chosen = _chosen(record, [term])
    columns, marginals = record.columns_of(chosen), _marginals(state, choice, chosen)
    n = _count(n, len(columns))
    random = np.random.RandomState(record.seed % 2**32)
    values = np.column_stack([marginals.sample(column, n, random) for column in columns])
    return pd.DataFrame(values, columns=_labels(record, columns))


def _chosen(record: Record, terms: Sequence[str] | None) -> Ints:
    if terms is None:
        return np.arange(len(record.terms.names))
    return np.array(list(dict.fromkeys(resolve(terms, record.terms.names, "term"))), dtype=np.int64)


def _labels(record: Record, columns: Ints) -> pd.Index:
    return pd.Index([record.terms.columns[column] for column in columns.tolist()], dtype=str, name="column")


def _count(n: int, width: int) -> int:
    check_number("n", n, at_least=1, whole=True)
    limits.check(int(n) * max(width, 10), limits.CELLS, "That takes {} numbers", "Ask for fewer draws or {@terms}.")
    return int(n)


def _untouched_zeros(rows: int, columns: int) -> Floats:
    """Zeros that take memory only where they are written to.

    NumPy's own would come in huge pages, and scattered values would touch every one of them.
    """
    pages = mmap.mmap(-1, 8 * max(rows * columns, 1), access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, count=rows * columns).reshape(rows, columns)


def _marginals(state: State, choice: Choice, terms: Ints) -> Marginals:
    record = state.record
    sampled = Marginals.of(mixture(state, choice), record.sd).only(record.columns_of(terms))
    if choice != "average":
        return sampled
    rare = rare_marginals(state, terms).only(record.columns_of(terms))
    return Marginals.join([rare, sampled.only(np.setdiff1d(sampled.column, rare.column))])
