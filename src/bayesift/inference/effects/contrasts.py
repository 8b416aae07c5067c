"""Effects as a clinician quotes them: per a round amount, or at one round value against another."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.data.terms.design import Piece
from bayesift.data.values.variables import Variable
from bayesift.inference.draws import Draws
from bayesift.inference.effects.summaries import coefficients
from bayesift.inference.prediction.bands import summary
from bayesift.inference.record import Record
from bayesift.inference.state import Choice, State

WORTH_SHOWING = 0.25
"""A curve with this probability is shown in place of the straight line."""
_FEWEST_DRAWS = 100
_ENDS = ["mean", "lower", "upper"]
_DOUBLING = {"log": math.log(2), "log2": 1.0, "log10": math.log10(2)}


class Change(NamedTuple):
    """A change in one variable: to a `level`, by a `step`, to twice its value, or to a `value` from a `reference`."""

    variable: str
    level: str | None = None
    step: float | None = None
    doubling: bool = False
    value: float | None = None
    reference: float | None = None


class Contrast(NamedTuple):
    """The effect of a change on the linear predictor, given that the term is in.

    For an interaction it is how much the effect of the first change grows with the others.
    """

    term: int
    changes: tuple[Change, ...]
    probability: float
    mean: float
    lower: float
    upper: float


def contrasts(state: State, choice: Choice, level: float, terms: Sequence[int]) -> list[Contrast]:
    """In the terms' order. A curve has none of its own: it is part of its parent's."""
    record = state.record
    curves = {record.terms.parents[term][0]: term for term, kind in record.terms.kinds.items() if kind == "curve"}
    parents = {curve: parent for parent, curve in curves.items()}
    terms = list(dict.fromkeys(parents.get(term, term) for term in terms))
    table, found = coefficients(state, choice, level, record.names(terms)), []
    by_term = np.split(table[["p_zero", *_ENDS]].to_numpy(), np.cumsum(np.diff(record.terms.starts)[terms]))
    spreads = np.where(record.continuous(), record.sd, 0.0)[record.terms.starts[:-1]]
    spread_of = dict(zip(record.terms.names, spreads.tolist(), strict=True))
    for term, own in zip(terms, by_term, strict=False):
        probability = 1 - float(own[:, 0].min())
        # A changing effect is quoted for the same change as its parent.
        is_varying = record.terms.kinds.get(term) == "varying"
        quoted = record.terms.parents[term][0] if is_varying else term
        recipe = record.encoder.recipe_of(quoted)
        curve = curves.get(term)
        bends = curve is not None and (
            record.found.inclusion[curve] > WORTH_SHOWING if choice == "average" else curve in choice
        )
        rows = []
        if len(recipe) == 1 and (bends or recipe[0].knots) and len(record.terms.sources[term]) == 1:
            rows = _along_curve(Draws(state, choice), (term,) if curve is None else (term, curve), level)
        if not rows:
            by_column = itertools.product(*(_changes(record, piece, quoted, spread_of) for piece in reversed(recipe)))
            for parts, ends in zip(by_column, own[:, 1:], strict=True):
                changes, sizes = zip(*reversed(parts), strict=True)
                rows.append((changes, ends * math.prod(sizes)))
        found += [Contrast(term, changes, probability, *ends) for changes, ends in rows if not np.isnan(ends[0])]
    return found


def round_step(spread: float) -> float:
    """The nearest of 1, 2, 5, 10, 20 and so on."""
    if not spread > 0:
        return 1.0
    power = 10.0 ** math.floor(math.log10(spread))
    return float(
        f"{min((digit * power for digit in (1, 2, 5, 10)), key=lambda step: abs(math.log(step / spread))):.1g}"
    )


def round_values(about: Variable) -> tuple[float, float, float]:
    """Near the 10th, 50th and 90th percentiles, each with the digits that tell it from its neighbour."""
    assert about.low is not None and about.high is not None
    low, middle, high = about.low, float(about.typical), about.high
    below, above = middle - low, high - middle

    def rounded(value: float, gap: float) -> float:
        gap = min(gap, abs(value) or gap) if low > 0 else gap
        step = round_step(gap / 4)
        return float(f"{round(value / step) * step:.12g}") if gap > 0 else value

    if not below and not above:
        return low, middle, high
    middle = rounded(middle, min(below, above) or max(below, above) / 1e3)
    return rounded(low, below) if below else middle, middle, rounded(high, above) if above else middle


def _along_curve(draws: Draws, terms: tuple[int, ...], level: float) -> list[tuple[tuple[Change, ...], Floats]]:
    """A low and a high value against a middling one. Nothing if too few of the draws hold the term."""
    record = draws.record
    (name,), columns = record.terms.sources[terms[0]], record.columns_of(terms)
    if not (about := record.encoder.variables[name]).numeric:
        return []
    low, middle, high = round_values(about)
    values, drawn = [value for value in (low, high) if value != middle], draws.of_columns(columns)
    if len(drawn := drawn[drawn.any(axis=1)]) < _FEWEST_DRAWS:
        return []
    x = record.encoder.encode(pd.DataFrame({name: [middle, *values]}), terms)
    effects = drawn @ (x[:, 1:] - x[:, :1])
    ends = summary(effects.T, level).T
    return [((Change(name, value=value, reference=middle),), row) for value, row in zip(values, ends, strict=True)]


def _changes(record: Record, piece: Piece, term: int, spread_of: dict[str, float]) -> list[tuple[Change, float]]:
    """For each of a piece's columns, a change that a reader can picture, and how far it moves that column.

    `spread_of` has each continuous term's standard deviation, and zero for the others.
    """
    expression, variables = piece.expression, record.encoder.variables
    if piece.levels:
        return [(Change(str(expression), level=level), 1.0) for level in piece.levels[piece.first :]]
    if piece.knots:
        name = expression if isinstance(expression, str) else piece.label
        first, *others = (float(f"{knot:.3g}") for knot in piece.knots)
        return [(Change(name, value=knot, reference=first), 1.0) for knot in others]
    if piece.bend:
        (name, *_) = sources = record.terms.sources[_own_term(record, piece, term)]
        if len(sources) > 1 or not variables[name].numeric:
            return [(Change(piece.label), 1.0)]
        low, middle, high = round_values(variables[name])
        values = (middle, high) if high > middle else (low, middle)
        plain = record.encoder.encode(pd.DataFrame({name: values}), (_own_term(record, piece, term),))
        return [(Change(name, value=values[1], reference=values[0]), float(np.diff(piece.shaped(plain))[0, 0]))]
    if isinstance(expression, tuple) and expression[0] in _DOUBLING and isinstance(expression[1], str):
        return [(Change(expression[1], doubling=True), _DOUBLING[expression[0]])]
    if (spread := spread_of.get(piece.label)) is not None:
        step = round_step(spread) if spread else None
    elif isinstance(expression, str) and (about := variables[expression]).numeric:
        step = round_step(((about.high or 0) - (about.low or 0)) / 2.5) if (about.low, about.high) != (0, 1) else None
    else:
        step = None
    if step and step < 1 and isinstance(expression, str) and _is_whole(record, expression):
        step = 1.0
    return [(Change(piece.label, step=step), step or 1.0)]


def _is_whole(record: Record, name: str) -> bool:
    """Whether a column seems to hold only whole numbers, such as a grade."""
    about = record.encoder.variables[name]
    return about.numeric and all(float(value or 0).is_integer() for value in (about.low, about.typical, about.high))


def _own_term(record: Record, piece: Piece, child: int) -> int:
    """The parent that one piece of a child is made from."""
    return record.terms.parents[child][record.encoder.recipes[record.terms.names[child]].index(piece)]
