"""Source columns as one matrix of cells, columns by rows, in which a factor's level is its code and a gap is NaN."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.provenance import Codebook
from bayesift.data.terms import design, expressions
from bayesift.data.terms.design import Piece, Values
from bayesift.data.terms.encoder import Encoder, level_numbers
from bayesift.data.terms.expressions import Expression
from bayesift.data.values.variables import Variables, tamed

_NO_LABELS = pd.Index([])


@dataclass(frozen=True)
class Gaps:
    """Every source column of a study that has missing cells."""

    names: tuple[str, ...]
    cells: Floats
    """The gaps hold the stand-ins from which the study's design was built."""
    missing: NDArray[np.bool_]

    @classmethod
    def of(cls, names: Sequence[str], cells: Floats) -> Gaps:
        """The stand-ins are each column's own values in random order, so they keep its mean, spread and quantiles."""
        missing, random = np.isnan(cells), np.random.RandomState(0)
        for k in np.flatnonzero(missing.any(axis=1)):
            known, count = np.sort(tamed(cells[k, ~missing[k]])), missing[k].sum()
            cells[k, missing[k]] = known[(2 * random.permutation(count) + 1) * len(known) // (2 * count)]
        return cls(tuple(names), cells, missing)

    @property
    def observed(self) -> Floats:
        return np.where(self.missing, np.nan, self.cells)

    @property
    def incomplete(self) -> list[str]:
        """The columns that have gaps."""
        return [self.names[k] for k in np.flatnonzero(self.missing.any(axis=1))]

    @property
    def are_drawn(self) -> NDArray[np.bool_]:
        """By column. One that has no known value, as may happen in a fold, keeps its stand-ins."""
        return np.logical_and(self.missing.any(axis=1), ~self.missing.all(axis=1))

    def take(self, rows: Ints) -> Gaps:
        return Gaps(self.names, self.cells.take(rows, axis=1), self.missing.take(rows, axis=1))

    def only(self, names: Sequence[str]) -> Gaps:
        position = {name: k for k, name in enumerate(self.names)}
        chosen = [position[name] for name in names]
        return Gaps(tuple(names), self.cells[chosen], self.missing[chosen])

    def filled(self, stand_ins: Floats) -> Gaps:
        """With other values in the gaps, given in the order of `cells[missing]`."""
        cells = self.cells.copy()
        cells[self.missing] = stand_ins
        return replace(self, cells=cells)


def level_counts(names: Sequence[str], variables: Variables) -> list[int]:
    """0 for a number."""
    return [len(variables.factors[name].levels) if name in variables.factors else 0 for name in names]


def cells_of(values: Values, names: Sequence[str], variables: Variables, codebook: Codebook) -> Floats:
    cells = np.empty((len(names), values.numbers.shape[1]))
    for row, name in zip(cells, names, strict=True):
        if name in values.codes:
            row[:] = np.where(values.codes[name] < 0, np.nan, values.codes[name])
        elif name in variables.factors:
            distance = np.abs(values.number(name)[:, None] - level_numbers(name, variables, codebook))
            row[:] = np.where(np.isnan(values.number(name)), np.nan, distance.argmin(axis=1))
        else:
            row[:] = values.number(name)
    return cells


def values_of(
    cells: Floats, position: Mapping[str, int], like: Values, variables: Variables, codebook: Codebook
) -> Values:
    """Cells without gaps, read as the same numbers and codes as `like` holds."""
    numeric = {name: k for k, name in enumerate(name for name in like.position if name in position)}
    numbers = cells[[position[name] for name in numeric]]
    for name in variables.factors.keys() & numeric.keys():
        numbers[numeric[name]] = level_numbers(name, variables, codebook)[cells[position[name]].astype(np.int64)]
    codes = {name: cells[position[name]].astype(np.int64) for name in like.codes}
    return Values(numbers, numeric, codes, like.index, like.rows)


def exempt_cells(cells: Floats, names: Sequence[str], encoder: Encoder) -> Floats:
    """Shaped like the cells: a column's stand-in where the others say that it does not apply, and NaN elsewhere."""

    def as_cell(name: str, value: float | str) -> float:
        if not isinstance(value, str):
            return value
        levels = encoder.variables[name].levels
        return levels.index(value) if value in levels else np.nan

    found = np.full(cells.shape, np.nan)
    for exemption in encoder.exemptions:
        if exemption.column in names and exemption.decider in names:
            exempting = [as_cell(exemption.decider, value) for value in exemption.values]
            is_exempt = np.isin(cells[names.index(exemption.decider)], exempting)
            found[names.index(exemption.column), is_exempt] = as_cell(exemption.column, exemption.stand_in)
    return found


class TermBuilder:
    """Makes some terms' design columns from the cells of their `sources`."""

    def __init__(self, encoder: Encoder, terms: Model) -> None:
        self.encoder, self._terms = encoder, terms
        self._names = [encoder.names[term] for term in terms]
        numeric, factors = encoder.sources(terms)
        self.sources = list(dict.fromkeys([*numeric, *factors]))
        self._position = {name: k for k, name in enumerate(self.sources)}
        position = {name: self._position[name] for name in numeric}
        self._like = Values(np.empty((0, 0)), position, dict.fromkeys(factors, np.empty(0, np.int64)), _NO_LABELS)
        self._is_plain = self._names == self.sources and not encoder.variables.factors.keys() & self._position.keys()
        pieces = (piece for name in self._names for piece in encoder.recipes.get(name, ()))
        self._compound: set[Expression] = {piece.expression for piece in pieces if isinstance(piece.expression, tuple)}

    def read(self, frame: pd.DataFrame) -> Floats:
        encoder = self.encoder
        return cells_of(encoder.values(frame, self._terms), self.sources, encoder.variables, encoder.codebook)

    def cells_in(self, frame: pd.DataFrame, gaps: Gaps | None) -> Floats:
        """Those of a study, with its gaps as they are filled."""
        return self.read(frame) if gaps is None else gaps.only(self.sources).cells

    def build(self, cells: Floats, were_blank: NDArray[np.bool_] | None = None) -> Floats:
        """NaN where drawn values leave a term undefined, as they may log(a - b). `missing(x)` needs `were_blank`."""
        if self._is_plain:
            return cells.copy()
        values = self._values(cells, self._compound)
        if were_blank is not None:
            values.blanks = dict(zip(self.sources, were_blank, strict=True))
        return design.build(self._names, self.encoder.recipes, values)

    def piece(self, piece: Piece, cells: Floats) -> Floats:
        """The same for one piece of one of the terms."""
        return piece.build(self._values(cells, {piece.expression} & self._compound))

    def _values(self, cells: Floats, compound: set[Expression]) -> Values:
        """A row that leaves one of these expressions undefined is given a gap."""
        values = values_of(cells, self._position, self._like, self.encoder.variables, self.encoder.codebook)
        for expression in compound:
            undefined = ~np.isfinite(expressions.evaluate(expression, values.number))
            values.number(expressions.sources(expression)[0])[undefined] = np.nan
        return values
