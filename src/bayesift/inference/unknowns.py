"""New rows with gaps. Their values are drawn given the row's other cells, among the columns that the models read."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.completion import MOST_MODELLED_COLUMNS, column_model
from bayesift.data.gaps.cells import Gaps, TermBuilder
from bayesift.data.gaps.column_model import ColumnModel
from bayesift.data.study import Study
from bayesift.inference.mixture import Draws
from bayesift.inference.noise import DRAWS
from bayesift.inference.state import State
from bayesift.search.analysis import Analysis

_FILLINGS, _WIDE_FILLINGS = 500, 100
"""How many times a row's gaps are drawn. Each serves several draws of the coefficients."""


def kept_column_model(state: State) -> ColumnModel:
    return state.once("column_model", "A prediction for a row with gaps", _column_model)


def _column_model(analysis: Analysis) -> ColumnModel:
    """On a very wide table it has only the likeliest terms' columns, and a gap in another takes the typical value."""
    if analysis.imputation:
        return analysis.imputation.column_model
    study, terms = analysis.study, []
    names: set[str] = set()
    for term in np.argsort(-analysis.found.inclusion[: study.terms.n_candidates], kind="stable").tolist():
        if len(names) >= MOST_MODELLED_COLUMNS:
            break
        terms.append(term)
        names.update(study.terms.sources[term])
    builder = TermBuilder(study.encoder, tuple(sorted(terms)))
    if study.gaps is not None:
        return column_model(study, [study.gaps.only(builder.sources)])
    cells = builder.read(study.frame)
    return column_model(study, [Gaps(tuple(builder.sources), cells, np.isnan(cells))])


class Unknowns:
    """For the design `columns` of some terms."""

    def __init__(self, state: State, terms: Model, columns: Ints) -> None:
        self._state, self._record, self._columns = state, state.record, columns
        self._builder = TermBuilder(state.record.encoder, terms)
        self._kept = np.searchsorted(state.record.columns_of(terms), columns)

    def fill(self, x: Floats, frame: pd.DataFrame) -> Floats:
        """`x`, which was encoded from the frame, with the expected values in its gaps."""
        return self._expected(x, self._builder.read(frame))

    def of_study(self, study: Study) -> Floats:
        """A study's columns with the expected values in their gaps, which owe nothing to the rows' outcomes."""
        x = study.x[self._columns]
        if study.gaps is None or not len(x):
            return x
        return self._expected(x, study.gaps.only(self._builder.sources).observed)

    def shifts(self, x: Floats, frame: pd.DataFrame, draws: Draws) -> Iterator[tuple[Ints, NDArray[np.float32]]]:
        """Some of the rows with gaps at a time, and by draw how far their linear predictors lie from those of `x`."""
        count = _FILLINGS if len(self._builder.sources) <= MOST_MODELLED_COLUMNS else _WIDE_FILLINGS
        positions, sd = np.searchsorted(draws.columns, self._columns), self._record.sd[self._columns]
        for rows, drawn in self._designs(self._builder.read(frame), count):
            away = drawn[self._kept] - x[:, rows, None]
            moved = np.flatnonzero(np.abs(away).max(axis=(1, 2)) > 1e-9 * sd)
            beta = (draws.dense(positions[moved]) / sd[moved]).reshape(DRAWS // count, count, len(moved))
            by_filling = beta.transpose(1, 0, 2) @ away[moved].transpose(2, 0, 1)
            yield rows, np.ascontiguousarray(by_filling.transpose(2, 1, 0).reshape(len(rows), DRAWS), np.float32)

    def _expected(self, x: Floats, cells: Floats) -> Floats:
        for rows, drawn in self._designs(cells, ColumnModel.MEAN_DRAWS):
            x[:, rows] = drawn[self._kept].mean(axis=2)
        return x

    def _designs(self, cells: Floats, count: int) -> Iterator[tuple[Ints, Floats]]:
        if np.isnan(cells).any():
            yield from self._model.designs(self._builder, cells, self._record.encoder.variables, count)

    @functools.cached_property
    def _model(self) -> ColumnModel:
        return kept_column_model(self._state)
