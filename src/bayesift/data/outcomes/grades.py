"""An outcome on an ordered scale, and how it is read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.names import listing
from bayesift.data.outcomes.base import Classes
from bayesift.data.outcomes.coding import Coding, without_unknown
from bayesift.data.outcomes.records import Response
from bayesift.data.outcomes.response import ResponseColumns
from bayesift.data.values import cells, columns, levels
from bayesift.errors import InputError
from bayesift.messages import Column, Setting, quote, say

MOST_GRADES = 50
_MOST_CLASSES = 6
"""A table of the patients has a column for each grade only up to this many."""
UNORDERED = (
    "Unordered classes are not supported. If they have an order, use {ordinal}. Otherwise set one class against the"
    " rest, with {@event_value}."
)


@dataclass(frozen=True)
class Grades(Response):
    """`y` is each row's grade, from 0 for the lowest. A fold may lack some of the grades."""

    values: tuple[tuple[str, ...], ...] = ()
    """What each grade is called in the table."""

    @property
    def by_grade(self) -> Floats:
        return np.bincount(self.y.astype(np.int64), self.weights, len(self.values)).astype(float)

    @property
    def n_scarce(self) -> float:
        return float(self.weights.sum() - self.by_grade.max())

    @property
    def is_case(self) -> NDArray[np.bool_]:
        return self.y != self.by_grade.argmax()

    def classes(self) -> Classes:
        labels = map(" or ".join, self.values if len(self.values) <= _MOST_CLASSES else ())
        by_grade = {f"grade {label}": self.weights * (self.y == grade) for grade, label in enumerate(labels)}
        return Classes(self.patient, {"all": self.weights, **by_grade}, "row")

    def shareable(self, coding: Coding) -> tuple[Self, Coding]:
        """A rare grade joins the rarer of its neighbours, until only two are left."""
        outcome = self
        while len(outcome.values) > 2 and (counts := outcome.by_grade).min() < FEWEST_PATIENTS:
            rare = int(counts.argmin())
            below, above = np.pad(counts, 1, constant_values=np.inf)[[rare, rare + 2]]
            lower, values = rare - (below <= above), list(outcome.values)
            values[lower : lower + 2] = [values[lower] + values[lower + 1]]
            outcome = replace(outcome, y=outcome.y - (outcome.y > lower), values=tuple(values))
        return outcome, replace(coding, grades=outcome.values)


class GradeColumns(ResponseColumns):
    takes = ("order",)

    def _read(self, event_value: object) -> Floats:
        column, given = self._column("response"), self.rule.order
        named = [value for values in given or () for value in values]
        factor = without_unknown(columns.factor(column, self.notes), named)
        if len(factor.levels) > MOST_GRADES:
            raise InputError(
                "Column {column} has {n:,} different values, and an ordinal outcome can have {most}. Group them, or for"
                " a measurement use {gaussian}.",
                column=Column(self.name),
                n=len(factor.levels),
                most=MOST_GRADES,
                gaussian=Setting("family", "gaussian"),
            )
        self.values = given or tuple((level,) for level in self._own_order(column, factor))
        grade_of = {value: grade for grade, values in enumerate(self.values) for value in values}
        if len(named) > len(set(map(cells.key, named))):
            raise InputError("{@order} names a grade twice. List each once, from the lowest to the highest.")
        by_level = np.full(len(factor.levels), np.nan)
        places = levels.match(list(grade_of), factor.levels, columns.labelled_codes(column))
        for grade, place in zip(grade_of.values(), places, strict=True):
            if place is not None:
                by_level[place] = grade
        y, self.gaps[self.name] = factor.by_row(by_level, np.nan), factor.codes < 0
        advice = "That is not among the grades, {grades}. Correct it, or list it in {@order}."
        columns.reject(column, np.isnan(y) & (factor.codes >= 0), advice, grades=listing(grade_of, MOST_GRADES))
        return y

    def _own_order(self, column: pd.Series, factor: columns.Factor) -> list[str]:
        """That of codes behind the labels, of an ordered categorical, or of numbers."""
        codes = dict(columns.labelled_codes(column)) or levels.spelt_codes(factor.levels)
        numbers = [codes.get(level, cells.number(level)) for level in factor.levels]
        if getattr(column.dtype, "ordered", False) and not codes:
            return list(factor.levels)
        if None in numbers:
            raise InputError(
                "Column {column} holds {levels}, and their order is not plain. List them in {@order}, from the lowest"
                " to the highest. Unordered classes are not supported.",
                about="order",
                column=Column(self.name),
                levels=listing(factor.levels, 12),
            )
        if not codes:
            self.measured[self.name] = factor.by_row(np.array(numbers, float), np.nan)
        return [factor.levels[k] for k in np.argsort(np.array(numbers, float), kind="stable")]

    def _uniformity(self, outcome: Response) -> str | None:
        return None if np.ptp(outcome.y) else "only one grade"

    def take(self, rows: Ints | slice) -> Grades:
        """The grades that no row has are dropped, unless they are those of an earlier fit."""
        outcome = Grades(**vars(super().take(rows)), values=self.values)
        if self.rule.is_earlier_order:
            return outcome
        used, grade = np.unique(outcome.y.astype(np.int64), return_inverse=True)
        self.values = tuple(self.values[k] for k in used)
        self.notes.append(
            say(
                "The grades of {column} rise as {order}. An odds ratio above 1 favours the higher ones.",
                column=Column(self.name),
                order=" < ".join(quote(value) for (value,) in self.values),
            )
        )
        return replace(outcome, y=grade.astype(float), values=self.values)

    def coding(self, rows: Ints | slice) -> Coding:
        return replace(super().coding(rows), grades=self.values)
