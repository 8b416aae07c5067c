"""What users ask of an adjusted effect: the variable, the values to compare, and the subgroups."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bayesift.arrays import Floats
from bayesift.data.gaps.cells import TermBuilder
from bayesift.data.names import resolve
from bayesift.data.study import Study
from bayesift.data.terms.encoder import Encoder
from bayesift.data.values import columns
from bayesift.errors import InputError
from bayesift.inference.effects.contrasts import round_step, round_values
from bayesift.inference.prediction.rows import check_level, check_times
from bayesift.messages import Column, quote

_MOST_VALUES, _MOST_TIMES, _MOST_GROUPS = 30, 50, 30
_MOST_CODES = 6
"""Subgroups by a number with more values than this are its thirds."""


@dataclass(frozen=True)
class EffectRequest:
    """The arguments of `adjusted_effect`, checked as far as that needs no rows."""

    column: str
    values: tuple[str | float, ...] | None = None
    times: tuple[float, ...] | None = None
    by: str | None = None
    level: float = 0.95

    @classmethod
    def of(
        cls, encoder: Encoder, column: str, values: ArrayLike | None, times: ArrayLike | None, by: object, level: float
    ) -> EffectRequest:
        known = list(encoder.variables)
        if not isinstance(column, str) or not isinstance(by, str | None):
            raise InputError("The variable, and {@by} if it is given, must each be the name of one column.")
        name, given, moments = known[resolve([column], known, "variable")[0]], None, None
        if by == name:
            raise InputError("{@by} must be another column than the one whose effect is wanted.")
        if values is not None:
            listed = np.array(values, dtype=object).ravel().tolist()
            given = tuple(
                dict.fromkeys(str(v) if isinstance(v, bool) or not np.isreal(v) else float(v) for v in listed)
            )
            if not 2 <= len(given) <= _MOST_VALUES:
                raise InputError(
                    "{@values} must be the reference and then up to {most} others to compare with it, not {given}.",
                    most=_MOST_VALUES - 1,
                    given=quote(values),
                )
        if times is not None:
            moments = tuple(np.unique(check_times(times)).tolist())
            if not 0 < len(moments) <= _MOST_TIMES or not 0 < moments[0] <= moments[-1] < np.inf:
                raise InputError("{@times} must be from 1 to {most} finite times above 0.", most=_MOST_TIMES)
        return cls(name, given, moments, by, check_level(level))


class Value(NamedTuple):
    label: str
    cell: float
    """The number, or the code of the level."""
    is_level: bool

    def may_describe(self, observed: Floats) -> NDArray[np.bool_]:
        """The rows that tell of this value: those that have the level, or all for a number on a scale."""
        return (observed == self.cell) | (not self.is_level)


def compared_values(study: Study, builder: TermBuilder, request: EffectRequest, observed: Floats) -> list[Value]:
    """The reference, and then the others: by default the levels, or a middling and a high round number."""
    name, about, distinct = request.column, study.encoder.variables[request.column], np.unique(observed)
    if request.values is not None:
        rows = study.frame.iloc[np.zeros(len(request.values), np.int64)].assign(**{name: list(request.values)})
        cells = builder.read(rows)[builder.sources.index(name)]
        if np.isnan(cells).any():
            raise InputError("{@values} must be values of {column}, and none may be blank.", column=Column(name))
    elif about.levels or len(distinct) <= 2:
        if len(cells := distinct) > _MOST_VALUES:
            raise InputError("{column} has too many levels. Give those to compare as {@values}.", column=Column(name))
    else:
        low, middle, high = round_values(about)
        cells = np.array([middle, high] if high > middle else [low, middle] if low < middle else [low, low + 1])
    if about.levels:
        return [Value(about.levels[int(cell)], cell, True) for cell in cells]
    is_yes_or_no = len(distinct) <= 2 and np.isin(cells, distinct).all()
    return [Value(f"{cell:.10g}", cell, bool(is_yes_or_no)) for cell in cells]


def subgroups(study: Study, by: str) -> dict[str, NDArray[np.bool_]]:
    """Whether each row is in each. A row with a blank is in none, and a subject is in that of its first row."""
    known = study.frame.columns.tolist()
    name = known[resolve([by], known, "column")[0]]
    if name in [study.coding.columns.get(role) for role in study.outcome.by_role]:
        raise InputError("{@by} must be known before the outcome, and {column} is part of it.", column=Column(name))
    column = study.encoder.read(study.frame)[name]
    factor = columns.factor(column)
    codes, labels = factor.codes, factor.levels
    if len(labels) > _MOST_CODES and pd.api.types.is_numeric_dtype(column):
        codes, labels = _thirds(columns.numbers(column))
    patient, in_order = study.outcome.patient, study.outcome.in_order
    subjects, firsts = np.unique(patient[in_order], return_index=True)
    codes = codes[in_order[firsts]][np.searchsorted(subjects, patient)]
    if not 2 <= len(used := np.unique(codes[codes >= 0])) <= _MOST_GROUPS:
        template = "{@by} needs from 2 to {most} groups, and {column} has {n:,}."
        raise InputError(template, most=_MOST_GROUPS, column=Column(name), n=len(used))
    return {labels[code]: codes == code for code in used}


def _thirds(numbers: Floats) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Cut at round numbers."""
    thirds = np.nanquantile(numbers, [1 / 3, 2 / 3])
    step = round_step(float(np.ptp(thirds)) / 5)
    cuts = sorted({float(f"{round(cut / step) * step:.12g}") for cut in thirds})
    between = [f"over {low:.10g} to {high:.10g}" for low, high in itertools.pairwise(cuts)]
    labels = (f"up to {cuts[0]:.10g}", *between, f"over {cuts[-1]:.10g}")
    return np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers)), labels
