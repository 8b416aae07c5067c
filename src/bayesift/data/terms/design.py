"""How a term's source columns become design columns, for the training rows and for new ones alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.terms import expressions
from bayesift.data.terms.expressions import Expression
from bayesift.data.values import columns
from bayesift.errors import InputError
from bayesift.messages import Column, quote


@dataclass
class Values:
    """Source columns after reading. A column used both ways is among the numbers and the codes."""

    numbers: Floats
    """Columns by rows."""
    position: dict[str, int]
    codes: dict[str, Ints]
    index: pd.Index
    rows: Ints | None = None
    """Where these rows stand in `index`, if they are not all of it."""
    blanks: Mapping[str, NDArray[np.bool_]] | None = None
    """Where each column was blank, if values have been drawn for those cells."""

    def is_blank(self, name: str) -> NDArray[np.bool_]:
        if self.blanks is not None:
            return self.blanks[name]
        return self.codes[name] < 0 if name in self.codes else np.isnan(self.number(name))

    def number(self, name: str) -> Floats:
        return self.numbers[self.position[name]]


@dataclass(frozen=True)
class Bend:
    """Functions of a number, given by their values at knots. They are straight between those, and flat beyond."""

    knots: tuple[float, ...]
    columns: tuple[tuple[float, ...], ...]

    def at(self, x: Floats) -> Floats:
        return np.array([np.interp(x, self.knots, values) for values in self.columns])


@dataclass(frozen=True)
class Piece:
    """One side of an interaction, or the whole of any other term: a number, a factor or a spline."""

    label: str
    expression: Expression
    levels: tuple[str, ...] = ()
    first: int = 0
    """The first level that has a column: 1 where level 0 is the reference."""
    knots: tuple[float, ...] = ()
    centre: float = 0.0
    bend: Bend | None = None
    """In a child, the functions of the number that stand in its place."""
    shares: tuple[float, ...] = ()
    """In a child, what is taken from each of a factor's columns to centre it."""
    marks_blanks: bool = False
    """In a child, whether the piece is 1 where its column is blank and 0 elsewhere."""

    @property
    def width(self) -> int:
        if self.bend:
            return len(self.bend.columns)
        return len(self.levels) - self.first if self.levels else max(len(self.knots) - 1, 1)

    def names(self) -> list[str]:
        if self.levels or self.knots or self.width > 1:
            tags = self.levels[self.first :] or range(1, self.width + 1)
            return [f"{self.label}[{tag}]" for tag in tags]
        if self.centre:
            return [f"({self.label} {'-' if self.centre > 0 else '+'} {abs(self.centre):.15g})"]
        return [self.label]

    def number(self, values: Values) -> Floats:
        """The expression's value on each row. An error where it has none though no cell is missing."""
        result = expressions.evaluate(self.expression, values.number)
        sources = expressions.sources(self.expression)
        bad = ~np.isfinite(result)
        for name in sources:
            bad &= ~np.isnan(values.number(name))
        if bad.any():
            row = bad.argmax()
            where = " and ".join(f"{quote(name)} is {values.number(name)[row]:g}" for name in sources[:5])
            place = columns.place(values.index, row if values.rows is None else values.rows[row])
            raise InputError(
                "{term} has no finite value in {row}, where {where}. A logarithm needs values above 0, a root values "
                "of at least 0, and a divisor must not be 0. Change the term, as in log(x + 1), or correct the cell.",
                about=Column(sources[0]),
                term=quote(self.label),
                row=place,
                where=where,
            )
        return result

    def mark_levels(self, values: Values, out: Floats) -> None:
        """Turn zeros into a factor's indicator columns, in place, since they may be very many."""
        codes = values.codes[str(self.expression)]
        rows = np.flatnonzero(codes >= self.first)
        out[codes[rows] - self.first, rows] = 1.0
        out[:, np.flatnonzero(codes < 0)] = np.nan

    def build(self, values: Values) -> Floats:
        if self.marks_blanks:
            return values.is_blank(str(self.expression))[None].astype(float)
        if self.levels:
            self.mark_levels(values, dummies := np.zeros((self.width, values.numbers.shape[1])))
            return self.shaped(dummies)
        return self.shaped(self.number(values)[None])

    def shaped(self, plain: Floats) -> Floats:
        """The piece's columns, from a factor's indicators or from a number as one row."""
        if self.levels:
            return plain - np.array(self.shares)[:, None] if self.shares else plain
        if self.bend:
            return self.bend.at(plain[0])
        return natural_spline(plain[0], np.array(self.knots)) if self.knots else plain - self.centre


Recipe = tuple[Piece, ...]
"""A term whose design columns are the products of its pieces' columns."""


def width(recipe: Recipe) -> int:
    return prod(piece.width for piece in recipe)


def product(blocks: Sequence[Floats]) -> Floats:
    """Every product of one column from each block. The first block's columns vary fastest."""
    result = blocks[0]
    for block in blocks[1:]:
        with np.errstate(over="ignore"):
            result = (block[:, None] * result).reshape(len(block) * len(result), -1)
    return result


def column_names(recipe: Recipe) -> list[str]:
    names = recipe[0].names()
    for piece in recipe[1:]:
        names = [f"{left}:{right}" for right in piece.names() for left in names]
    return names


def natural_spline(x: Floats, knots: Floats) -> Floats:
    """The natural cubic splines that are 1 at one knot and 0 at the others, for every knot but the first.

    So a coefficient is the effect at its knot against the first. Beyond the outer knots they are straight.
    """
    gaps = np.diff(knots) / (knots[-1] - knots[0])
    slopes = np.diff(np.eye(len(knots)), axis=0) / gaps[:, None]
    bending = np.diag((gaps[:-1] + gaps[1:]) / 3) if len(gaps) > 1 else np.empty((0, 0))
    inner = np.arange(len(gaps) - 2)
    bending[inner, inner + 1] = bending[inner + 1, inner] = gaps[1:-1] / 6
    curvature = np.pad(np.linalg.solve(bending, np.diff(slopes, axis=0)), ((1, 1), (0, 0)))
    left = np.clip(np.searchsorted(knots, x) - 1, 0, len(gaps) - 1)
    along = (x - knots[left]) / (knots[left + 1] - knots[left])
    basis = np.zeros((len(knots), len(x)))
    for knot, share in ((left, 1 - along), (left + 1, along)):
        inside = np.clip(share, 0, 1)
        cubic = inside**3 + 3 * inside**2 * (share - inside) - share
        basis += curvature[knot].T * (cubic * gaps[left] ** 2 / 6)
        basis[knot, np.arange(len(x))] += share
    return basis[1:]


def starts(names: Sequence[str], recipes: Mapping[str, Recipe]) -> Ints:
    """Where each term's design columns begin, and where the last one's end."""
    widths = [width(recipes[name]) if name in recipes else 1 for name in names]
    return np.cumsum([0, *widths], dtype=np.int64)


def build(names: Sequence[str], recipes: Mapping[str, Recipe], values: Values) -> Floats:
    """The design columns of these terms, by rows. A term with no recipe is a numeric column as it stands."""
    bare = np.array([name not in recipes for name in names], dtype=bool)
    sources = np.array([values.position[name] for name in names if name not in recipes], dtype=np.int64)
    if bare.all():
        whole = np.array_equal(sources, np.arange(len(values.numbers)))
        return values.numbers if whole else values.numbers[sources]
    begins = starts(names, recipes)
    x = np.zeros((begins[-1], values.numbers.shape[1]))
    for target, source in zip(begins[:-1][bare].tolist(), sources.tolist(), strict=True):
        x[target] = values.numbers[source]
    for term in np.flatnonzero(~bare).tolist():
        first, *rest = recipes[names[term]]
        if first.levels and not rest:
            first.mark_levels(values, x[begins[term] : begins[term + 1]])
            continue
        x[begins[term] : begins[term + 1]] = product([piece.build(values) for piece in (first, *rest)])
    return x
