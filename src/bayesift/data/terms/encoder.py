"""Encoding new rows exactly as the training rows were."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints, Model
from bayesift.data import limits
from bayesift.data.names import Lookup, listing, quote, suggestion
from bayesift.data.saved import DesignSizes, require
from bayesift.data.terms import design, expressions
from bayesift.data.terms.design import Piece, Recipe, Values
from bayesift.data.values import columns
from bayesift.data.values.variables import Variables
from bayesift.errors import InputError


@dataclass(frozen=True, eq=False)
class Encoder:
    """What was learnt from the training rows: levels, knots, typical values and strata."""

    names: tuple[str, ...]
    """The terms."""
    recipes: dict[str, Recipe]
    """For every term but a numeric column as it stands."""
    variables: Variables = field(repr=False)
    impute: bool = False
    strata_columns: tuple[str, ...] = ()
    strata_levels: tuple[tuple[str, ...], ...] = ((),)
    """For each stratum, its level in each of `strata_columns`."""
    offset_column: str | None = None
    withheld_strata: int = 0
    """How many more strata there were, which are too small for a saved fit to name."""

    @property
    def n_strata(self) -> int:
        return len(self.strata_levels) + self.withheld_strata

    @property
    def stratum_labels(self) -> tuple[str, ...]:
        """Such as "sex=f, site=2". Without strata there is one, "all"."""
        return tuple(map(self._stratum_label, self.strata_levels))

    def _stratum_label(self, levels: Sequence[str]) -> str:
        return ", ".join(map("=".join, zip(self.strata_columns, levels, strict=True))) or "all"

    def encode(self, frame: pd.DataFrame, terms: Model) -> Floats:
        """These terms' design columns, by rows. NaN where a cell is missing, unless the fit imputed."""
        names = [self.names[term] for term in terms]
        numeric: dict[str, None] = {}
        factors: dict[str, None] = {}
        for name in names:
            if name not in self.recipes:
                numeric[name] = None
            for piece in self.recipes.get(name, ()):
                (factors if piece.levels else numeric).update(dict.fromkeys(expressions.sources(piece.expression)))
        positions = _positions(frame, [*numeric, *factors])
        numbers = columns.block(frame, positions[: len(numeric)])
        for k in np.flatnonzero(np.isinf(numbers).any(axis=1)):
            columns.reject_infinite(frame.iloc[:, positions[k]], numbers[k])
        codes = {
            name: columns.codes(frame.iloc[:, position], self.variables[name].levels)
            for name, position in zip(factors, positions[len(numeric) :], strict=True)
        }
        values = Values(numbers, {name: k for k, name in enumerate(numeric)}, codes, frame.index)
        if self.impute:
            fill(values, self.variables)
        x = design.build(names, self.recipes, values)
        return x if x.flags.writeable and x.flags.owndata else x.copy()

    def strata(self, frame: pd.DataFrame) -> Ints:
        """Each row's position among `stratum_labels`."""
        if not self.strata_columns or not len(frame):
            return np.zeros(len(frame), dtype=np.int64)
        factors = []
        for k, position in enumerate(_positions(frame, self.strata_columns)):
            column = frame.iloc[:, position]
            levels = tuple(dict.fromkeys(stratum[k] for stratum in self.strata_levels))
            try:
                factors.append(columns.Factor(columns.codes(column, levels), levels))
            except InputError as error:
                raise self._unknown_stratum(error) from None
            columns.reject(column, factors[-1].codes < 0, "Every row needs its stratum. Fill it in.")
        codes, found = cross(factors)
        known = {levels: k for k, levels in enumerate(self.strata_levels)}
        if unseen := [self._stratum_label(levels) for levels in found if levels not in known]:
            advice = "The fit has not seen the stratum {stratum}. Use {known}."
            error = InputError(advice, stratum=quote(unseen[0]), known=listing(self.stratum_labels, word="or"))
            raise self._unknown_stratum(error)
        return np.array([known[levels] for levels in found], dtype=np.int64)[codes]

    def _unknown_stratum(self, error: InputError) -> InputError:
        if not self.withheld_strata:
            return error
        return InputError(
            "A new row is in none of the strata that this saved fit has a survival curve for: {known}. It leaves out"
            " {n:,} of {total:,}, whose patients are so few that a curve would give them away. Those need the data.",
            known=listing(self.stratum_labels) or "none",
            n=self.withheld_strata,
            total=self.n_strata,
        )

    def offset(self, frame: pd.DataFrame) -> Floats | None:
        if self.offset_column is None:
            return None
        return columns.numbers(frame.iloc[:, _positions(frame, [self.offset_column])[0]])

    def check_saved(self, sizes: DesignSizes) -> None:
        require(len(self.names) == sizes.terms)
        require(all(name in self.recipes or name in self.variables for name in self.names))
        require(self.n_strata > 0 and all(len(levels) == len(self.strata_columns) for levels in self.strata_levels))
        for recipe in self.recipes.values():
            require(recipe and 0 < design.width(recipe) <= limits.LEVELS)
            for piece in recipe:
                _check_piece(piece, self.variables)


def fill(values: Values, variables: Variables) -> None:
    """Put each column's typical value in its missing cells, without writing to the arrays given."""
    for name, codes in values.codes.items():
        variable = variables[name]
        values.codes[name] = np.where(codes < 0, variable.levels.index(str(variable.typical)), codes)
    missing = np.isnan(values.numbers)
    gappy = np.asarray(missing.any(axis=1))
    names = [name for name, k in values.position.items() if gappy[k] and name in variables]
    if names:
        typical = np.zeros(len(gappy))
        typical[[values.position[name] for name in names]] = variables.summaries(names)[:, 0]
        for name in variables.factors.keys() & names:
            typical[values.position[name]] = float(variables[name].typical)
        values.numbers = np.where(missing, typical[:, None], values.numbers)


def cross(factors: Sequence[columns.Factor]) -> tuple[Ints, tuple[tuple[str, ...], ...]]:
    """Codes from 0 for the combinations of levels that occur, and those combinations."""
    codes = np.zeros(len(factors[0].codes), dtype=np.int64)
    for factor in factors:
        codes = pd.factorize(codes * len(factor.levels) + factor.codes, sort=True)[0]
    example = np.zeros(codes.max() + 1, dtype=np.int64)
    example[codes] = np.arange(len(codes))
    levels = ([factor.levels[code] for code in factor.codes[example].tolist()] for factor in factors)
    return codes, tuple(zip(*levels, strict=True))


def _positions(frame: pd.DataFrame, names: Sequence[str]) -> list[int]:
    lookup = Lookup([str(name) for name in frame.columns.tolist()], "column")
    found = [lookup.find(name) for name in names]
    if absent := list(dict.fromkeys(name for name, k in zip(names, found, strict=True) if k is None)):
        spare = [lookup.known[k] for k in sorted(set(range(len(lookup.known))) - set(found))]
        hint = suggestion(absent[0], spare, otherwise="Add it." if len(absent) == 1 else "Add them.")
        raise InputError(f"The new rows have no column {listing(absent, word='or')}, which the fit needs. {hint}")
    return [k for k in found if k is not None]


def _check_piece(piece: Piece, variables: Variables) -> None:
    sources, knots = expressions.sources(piece.expression), np.array(piece.knots)
    require(sources and all(name in variables for name in sources))
    require(not piece.levels or piece.levels == variables.factors[str(piece.expression)].levels)
    require(len(knots) != 1 and len(knots) <= limits.SPLINE_DF + 1 and (np.diff(knots) > 0).all())
    require(piece.first in (0, 1) and np.isfinite([*knots, piece.centre]).all())
