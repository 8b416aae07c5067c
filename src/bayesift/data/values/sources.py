"""Reading the candidates' source columns, and leaving out those that cannot be predictors."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data import limits
from bayesift.data.values import columns, dates, identifiers
from bayesift.data.values.columns import Factor, Kind
from bayesift.messages import Message, say

_FEW = 30
_NOISE = 4 * np.finfo(float).eps
_ADVICE = say("If the column holds categories, name it in {@categorical}; to leave it out, in {@exclude}.")


class Extremes(NamedTuple):
    """For each numeric column, its least and greatest value and whether any cell is missing."""

    low: Floats
    high: Floats
    gappy: NDArray[np.bool_]

    @classmethod
    def of(cls, numbers: Floats) -> Extremes:
        low, high = numbers.min(axis=1), numbers.max(axis=1)
        gappy = np.isnan(low)
        if gappy.any():
            low, high = np.fmin.reduce(numbers, axis=1), np.fmax.reduce(numbers, axis=1)
        return cls(low, high, gappy)


@dataclass
class Sources:
    """Source columns on every row of the table."""

    numbers: Floats
    """Columns by rows; NaN where missing."""
    position: dict[str, int]
    extremes: Extremes
    factors: dict[str, Factor] = field(default_factory=dict)
    unusable: dict[str, Kind] = field(default_factory=dict)

    def take(self, frame: pd.DataFrame, rows: Ints) -> Sources:
        """These rows, which `frame` holds. A column may be constant or empty there."""
        names = list(self.position)
        positions = frame.columns.get_indexer(names)
        viewable = columns.typed_as_numbers(frame)[positions].all()
        numbers = columns.block(frame, positions) if viewable else self.numbers.take(rows, axis=1)
        extremes = Extremes.of(numbers)
        unusable = numeric_kinds(names, numbers, extremes, asked=self.position)
        factors = {name: factor.take(rows) for name, factor in self.factors.items()}
        return Sources(numbers, self.position, extremes, factors, unusable | _uniform(factors))

    def gaps(self, names: Collection[str]) -> dict[str, NDArray[np.bool_]]:
        """The rows that lack each of these columns, for those that lack any."""
        gaps = {}
        for name in names:
            if name in self.factors:
                if (missing := self.factors[name].codes < 0).any():
                    gaps[name] = missing
            elif self.extremes.gappy[self.position[name]]:
                gaps[name] = np.isnan(self.numbers[self.position[name]])
        return gaps


def is_flat(low: Floats, high: Floats) -> NDArray[np.bool_]:
    """Whether columns with these extremes differ by rounding at most, whatever their scale."""
    return high - low <= _NOISE * np.maximum(np.abs(low), np.abs(high))


def kind_of(column: pd.Series, as_factor: bool = False, asked: bool = False) -> Kind:
    """What a column that is not typed as numbers holds."""
    if columns.is_date(column):
        return "date"
    if column.dtype.kind == "m":
        return "number"
    spelt = columns.spellings(column)
    kind = columns.kind_of_text(spelt)
    declared = isinstance(column.dtype, pd.CategoricalDtype) and (kind == "number" or len(spelt.levels) <= _FEW)
    if kind in ("number", "mixed") and (as_factor or declared):
        kind = "category"
    if kind in ("category", "mixed") and identifiers.is_text_identifier(str(column.name), spelt, kind, asked):
        return "identifier"
    return kind


def numeric_kinds(names: Sequence[str], numbers: Floats, extremes: Extremes, asked: Collection[str]) -> dict[str, Kind]:
    """The numeric columns that are empty, constant or infinite, and the identifiers and dates not in `asked`."""
    low, high = extremes.low, extremes.high
    telling = dates.may_be_dates(low, high) | identifiers.may_be_serial(low, high, numbers.shape[1])
    kinds: dict[str, Kind] = {}
    for k in sorted({*identifiers.suspects(names), *np.flatnonzero(telling).tolist()}):
        if names[k] in asked:
            continue
        if dates.are_dates(names[k], numbers[k]):
            kinds[names[k]] = "date"
        elif identifiers.is_numeric_identifier(names[k], numbers[k]):
            kinds[names[k]] = "identifier"
    with np.errstate(invalid="ignore", over="ignore"):
        flat = is_flat(low, high)
    marked: dict[Kind, NDArray[np.bool_]] = {"constant": flat, "empty": np.isnan(low)}
    marked["mixed"] = np.isinf(low) | np.isinf(high)
    kinds |= {names[k]: kind for kind, flags in marked.items() for k in np.flatnonzero(flags).tolist()}
    return kinds


def read_sources(
    frame: pd.DataFrame,
    names: Sequence[str],
    asked: Collection[str],
    as_factors: Collection[str],
    as_numbers: Collection[str],
    notes: list[Message],
) -> Sources:
    """Read these columns. Those in neither `as_factors` nor `as_numbers` are read as what they hold."""
    positions = frame.columns.get_indexer(names)
    numeric = columns.typed_as_numbers(frame)[positions]
    special = ~numeric
    if as_factors:
        special |= np.array([name in as_factors for name in names], dtype=bool)
    factors: dict[str, Factor] = {}
    unusable: dict[str, Kind] = {}
    for k in np.flatnonzero(special).tolist():
        name, column = names[k], frame.iloc[:, positions[k]]
        if numeric[k]:
            columns.numbers(column)
            limits.check_levels(name, column.nunique())
        kind = "category" if numeric[k] else kind_of(column, name in as_factors, name in asked)
        if kind == "date" and name in asked:
            raise columns.refuse_date(name)
        if kind == "mixed":
            columns.numbers(column, _ADVICE)
        numeric[k] = kind in ("number", "mixed") or (kind == "category" and name in as_numbers)
        if kind == "category" and (name in as_factors or name not in as_numbers):
            factors[name] = columns.factor(column, notes)
        elif not numeric[k]:
            unusable[name] = kind
    numeric_names = [name for name, flag in zip(names, numeric.tolist(), strict=True) if flag]
    numbers = columns.block(frame, positions[numeric])
    position = dict(zip(numeric_names, range(len(numbers)), strict=True))
    extremes = Extremes.of(numbers)
    kinds = numeric_kinds(numeric_names, numbers, extremes, asked)
    for name, kind in kinds.items():
        if kind == "mixed":
            columns.reject_infinite(frame[name], numbers[position[name]])
    return Sources(numbers, position, extremes, factors, unusable | kinds | _uniform(factors))


def _uniform(factors: dict[str, Factor]) -> dict[str, Kind]:
    return {name: "constant" if f.levels else "empty" for name, f in factors.items() if len(f.levels) < 2}
