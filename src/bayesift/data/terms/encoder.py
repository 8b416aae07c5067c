"""Encoding new rows exactly as the training rows were."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints, Model
from bayesift.data import limits
from bayesift.data.names import Lookup, listing, suggestion
from bayesift.data.provenance import Codebook, annotated
from bayesift.data.saved import DesignSizes, require, require_shape
from bayesift.data.terms import design, expressions
from bayesift.data.terms.design import Piece, Recipe, Values
from bayesift.data.values import blanks, columns, detection
from bayesift.data.values.blanks import Exemption, Owners
from bayesift.data.values.detection import Bell
from bayesift.data.values.marks import Marks
from bayesift.data.values.ranges import Ranges
from bayesift.data.values.variables import Variables
from bayesift.errors import InputError
from bayesift.messages import Column, quote


@dataclass(frozen=True, eq=False)
class Encoder:
    """What was learnt from the training rows: levels, knots, typical values and strata."""

    names: tuple[str, ...]
    """The terms."""
    recipes: dict[str, Recipe]
    """For every term but a numeric column as it stands."""
    variables: Variables = field(repr=False)
    impute: bool = False
    """Whether a gap takes its column's typical value."""
    strata_columns: tuple[str, ...] = ()
    strata_levels: tuple[tuple[str, ...], ...] = ((),)
    """For each stratum, its level in each of `strata_columns`."""
    offset_column: str | None = None
    withheld_strata: int = 0
    """How many more strata there were, which are too small for a saved fit to name."""
    marks: Marks | None = None
    """What `missing_values` gave, if it was given."""
    codebook: dict[str, dict[str, float]] = field(default_factory=dict)
    """The code behind each label, in the columns that have both."""
    ranges: Ranges | None = field(default=None, repr=False)
    """None in a fit saved in format 1."""
    draws_gaps: bool = False
    """Whether gaps are unknowns, which a prediction averages over."""
    owners: Owners = field(default_factory=dict)
    """The columns that are typed once for a subject."""
    exemptions: tuple[Exemption, ...] = ()
    """Where columns do not apply."""
    telling_blanks: tuple[str, ...] = ()
    """The columns whose blanks predicted the outcome, where the user has not said how to read that."""
    bells: dict[str, Bell] = field(default_factory=dict)
    """The distribution of each column in which the training rows had a laboratory's limits."""

    @property
    def n_strata(self) -> int:
        return len(self.strata_levels) + self.withheld_strata

    @property
    def stratum_labels(self) -> tuple[str, ...]:
        """Such as "sex=f, site=2". Without strata there is one, "all"."""
        return tuple(map(self._stratum_label, self.strata_levels))

    def _stratum_label(self, levels: Sequence[str]) -> str:
        return ", ".join(map("=".join, zip(self.strata_columns, levels, strict=True))) or "all"

    def read(self, frame: pd.DataFrame) -> pd.DataFrame:
        """New rows under the training table's codes for labels, marks of a missing cell and reading of blanks."""
        if self.codebook:
            found = Lookup(frame.columns.tolist(), "column").find_each(list(self.codebook))
            known = zip(found, self.codebook.values(), strict=True)
            frame = annotated(frame, codes={frame.columns[k]: codes for k, codes in known if k is not None})
        frame = frame if self.marks is None else self.marks.blank(frame)[0]
        frame = self._within_limits(frame)
        return blanks.with_stand_ins(blanks.filled_within(frame, self.owners), self.exemptions)

    def _within_limits(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Where the training rows had no limits, their percentiles say what lies beyond one."""
        if not (texts := frame.columns[~columns.typed_as_numbers(frame)].tolist()):
            return frame
        bells, known = {}, Lookup(list(self.variables), "column")
        for name, k in zip(texts, known.find_each(list(map(str, texts))), strict=True):
            if k is not None and (variable := self.variables[known.known[k]]).low is not None and variable.high:
                bells[name] = self.bells.get(known.known[k]) or Bell.of_percentiles(variable.low, variable.high)
        return detection.within_limits(frame, bells)

    def recipe_of(self, term: int) -> Recipe:
        """A bare numeric column is a single piece."""
        name = self.names[term]
        return self.recipes.get(name, (Piece(name, name),))

    def sources(self, terms: Model) -> tuple[list[str], list[str]]:
        """The columns that these terms read as numbers, and those that they read as factors."""
        numeric: dict[str, None] = {}
        factors: dict[str, None] = {}
        for name in (self.names[term] for term in terms):
            if name not in self.recipes:
                numeric[name] = None
            for piece in self.recipes.get(name, ()):
                is_factor = piece.levels or (piece.marks_blanks and piece.expression in self.variables.factors)
                (factors if is_factor else numeric).update(dict.fromkeys(expressions.sources(piece.expression)))
        return list(numeric), list(factors)

    def encode(self, frame: pd.DataFrame, terms: Model) -> Floats:
        """These terms' design columns, by rows. NaN where a cell is missing, unless it takes a typical value."""
        x = design.build([self.names[term] for term in terms], self.recipes, self.values(frame, terms))
        return x if x.flags.writeable and x.flags.owndata else x.copy()

    def values(self, frame: pd.DataFrame, terms: Model) -> Values:
        """The columns that these terms read."""
        numeric, factors = self.sources(terms)
        frame = self.read(frame)
        positions = positions_in(frame, [*numeric, *factors])
        numbers = columns.block(frame, positions[: len(numeric)])
        for k in np.flatnonzero(np.isinf(numbers).any(axis=1)):
            columns.reject_infinite(frame.iloc[:, positions[k]], numbers[k])
        codes = {
            name: columns.codes(frame.iloc[:, position], self.variables[name].levels)
            for name, position in zip(factors, positions[len(numeric) :], strict=True)
        }
        values = Values(numbers, {name: k for k, name in enumerate(numeric)}, codes, frame.index)
        if self.impute:
            fill(values, self.variables, self.codebook)
        return values

    def strata(self, frame: pd.DataFrame) -> Ints:
        """Each row's position among `stratum_labels`."""
        if not self.strata_columns or not len(frame):
            return np.zeros(len(frame), dtype=np.int64)
        frame, factors = self.read(frame), []
        for k, position in enumerate(positions_in(frame, self.strata_columns)):
            column = frame.iloc[:, position]
            levels = tuple(dict.fromkeys(stratum[k] for stratum in self.strata_levels))
            try:
                factors.append(columns.Factor(columns.codes(column, levels), levels))
            except InputError as error:
                raise self._unknown_stratum(error) from None
            columns.reject(column, factors[-1].codes < 0, "Every row needs its stratum. Fill it in.")
        codes, found = columns.cross(factors)
        known = {levels: k for k, levels in enumerate(self.strata_levels)}
        if unseen := [self._stratum_label(levels) for levels in found if levels not in known]:
            advice = "The fit has not seen the stratum {stratum}. Use {known}."
            refusal = InputError(advice, stratum=quote(unseen[0]), known=listing(self.stratum_labels, word="or"))
            raise self._unknown_stratum(refusal)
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
        return columns.numbers(self.read(frame).iloc[:, positions_in(frame, [self.offset_column])[0]])

    def check_saved(self, sizes: DesignSizes) -> None:
        require(len(self.names) == sizes.terms)
        require(all(name in self.recipes or name in self.variables for name in self.names))
        require(self.n_strata > 0 and all(len(levels) == len(self.strata_columns) for levels in self.strata_levels))
        if self.ranges is not None:
            require_shape((len(self.variables),), self.ranges.low, self.ranges.high)
            require(all(codes.values for codes in self.ranges.codes.values()))
        require(all(exemption.values for exemption in self.exemptions))
        for recipe in self.recipes.values():
            require(recipe and 0 < design.width(recipe) <= limits.LEVELS)
            for piece in recipe:
                _check_piece(piece, self.variables)


def fill(values: Values, variables: Variables, codebook: Codebook) -> None:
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
            code = variables[name].levels.index(str(variables[name].typical))
            typical[values.position[name]] = level_numbers(name, variables, codebook)[code]
        values.numbers = np.where(missing, typical[:, None], values.numbers)


def level_numbers(name: str, variables: Variables, codebook: Codebook) -> Floats:
    """What each level is worth, in a column that is read both as a factor and as a number."""
    return np.array([codebook[name][level] if name in codebook else float(level) for level in variables[name].levels])


def positions_in(frame: pd.DataFrame, names: Sequence[str]) -> list[int]:
    lookup = Lookup([str(name) for name in frame.columns.tolist()], "column")
    found = lookup.find_each(names)
    if absent := list(dict.fromkeys(name for name, k in zip(names, found, strict=True) if k is None)):
        spare = [lookup.known[k] for k in sorted(set(range(len(lookup.known))) - set(found))]
        hint = suggestion(absent[0], spare, otherwise="Add it." if len(absent) == 1 else "Add them.")
        raise InputError(
            "The new rows have no column {absent}, which the fit needs. {hint}",
            about=Column(absent[0]),
            absent=listing(absent, word="or"),
            hint=hint,
        )
    return [k for k in found if k is not None]


def _check_piece(piece: Piece, variables: Variables) -> None:
    sources, knots = expressions.sources(piece.expression), np.array(piece.knots)
    require(sources and all(name in variables for name in sources))
    require(not piece.levels or piece.levels == variables.factors[str(piece.expression)].levels)
    require(len(knots) != 1 and len(knots) <= limits.SPLINE_DF + 1 and (np.diff(knots) > 0).all())
    require(piece.first in (0, 1) and np.isfinite([*knots, piece.centre, *piece.shares]).all())
    require(not piece.shares or (piece.levels and len(piece.shares) == piece.width))
    if bend := piece.bend:
        require(bend.columns and all(len(values) == len(bend.knots) > 1 for values in bend.columns))
        require(not piece.levels and np.isfinite([bend.knots, *bend.columns]).all() and (np.diff(bend.knots) > 0).all())
