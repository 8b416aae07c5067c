"""Effects as a clinician quotes them: per a round amount, or at one round value against another."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Model
from bayesift.data.terms.design import Piece
from bayesift.data.values.variables import Variable
from bayesift.inference.draws import Draws
from bayesift.inference.effects.confounders import quoted_from
from bayesift.inference.effects.summaries import coefficients
from bayesift.inference.prediction.bands import summary
from bayesift.inference.record import Record
from bayesift.inference.state import Choice, State

WORTH_SHOWING = 0.25
"""A curve with this probability is shown in place of the straight line."""
_FEWEST_DRAWS, _MOST_SUBGROUPS = 100, 24
_ENDS = ["mean", "lower", "upper"]
_DOUBLING = {"log": math.log(2), "log2": 1.0, "log10": math.log10(2)}


Subgroup = tuple[tuple[str, str | float], ...]
"""Some variables, each with a value."""


class Change(NamedTuple):
    """A change in one variable: to a `level`, by a `step`, to twice its value, or to a `value` from a `reference`."""

    variable: str
    level: str | None = None
    step: float | None = None
    doubling: bool = False
    value: float | None = None
    reference: float | None = None


class _Step(NamedTuple):
    change: Change
    before: str | float
    after: str | float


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
    subgroup: Subgroup = ()
    """Where the effect depends on other variables, the values of those for which it holds."""


def contrasts(state: State, choice: Choice, level: float, terms: Sequence[int]) -> list[Contrast]:
    """In the terms' order. A curve has none of its own: it is part of its parent's.

    In the average, an `always` term has its adjusted effect. A fit that was saved without that has the average's own.
    """
    record = state.record
    parents = {term: record.terms.parents[term][0] for term, kind in record.terms.kinds.items() if kind == "curve"}
    terms = list(dict.fromkeys(parents.get(term, term) for term in terms))
    by_choice = quoted_from(state, choice, terms)
    found = [row for own, chosen in by_choice.items() for row in _contrasts(Draws(state, own), level, chosen)]
    place = {term: k for k, term in enumerate(terms)}
    return sorted(found, key=lambda row: place[row.term])


def _contrasts(draws: Draws, level: float, terms: list[int]) -> Iterator[Contrast]:
    record, choice = draws.record, draws.choice
    curves = {record.terms.parents[term][0]: term for term, kind in record.terms.kinds.items() if kind == "curve"}
    table = coefficients(draws.state, choice, level, record.names(terms))
    by_term = np.split(table[["p_zero", *_ENDS]].to_numpy(), np.cumsum(np.diff(record.terms.starts)[terms]))
    spreads = np.where(record.continuous(), record.sd, 0.0)[record.terms.starts[:-1]]
    spread_of = dict(zip(record.terms.names, spreads.tolist(), strict=True))

    def is_shown(term: int) -> bool:
        return record.found.inclusion[term] > WORTH_SHOWING if choice == "average" else term in choice

    # A child pair is centred, so its parents' effects are the average ones. A written interaction is not.
    written = [term for term in record.terms.parents if term < record.terms.n_candidates and is_shown(term)]
    for term, own in zip(terms, by_term, strict=False):
        probability = 1 - float(own[:, 0].min())
        # A changing effect is quoted for the same change as its parent.
        is_varying = record.terms.kinds.get(term) == "varying"
        quoted = record.terms.parents[term][0] if is_varying else term
        recipe, (name, *others) = record.encoder.recipe_of(quoted), record.terms.sources[term]
        by_column = itertools.product(*(_changes(record, piece, quoted, spread_of) for piece in reversed(recipe)))
        changes = [tuple(zip(*reversed(parts), strict=True)) for parts in by_column]
        rows = []
        if len(recipe) == 1 and not others and not is_varying:
            bends = term in curves and is_shown(curves[term])
            moderators = [other for other in written if term in record.terms.parents[other]]
            straight = [change for (change,), _ in changes if not (bends or recipe[0].knots)]
            if moderators or not straight:
                carriers = (term, *([curves[term]] if term in curves else ()), *moderators)
                rows = _between_values(draws, carriers, _steps(record, name, straight), level)
        for (parts, sizes), ends in zip(changes, own[:, 1:], strict=True) if not rows else ():
            rows.append((parts, (), ends * math.prod(sizes)))
        for parts, subgroup, (mean, lower, upper) in rows:
            if not np.isnan(mean):
                yield Contrast(term, parts, probability, mean, lower, upper, subgroup)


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


def _steps(record: Record, name: str, changes: list[Change]) -> list[_Step]:
    """The changes as pairs of values or, where they are not plainly such, a low and a high value against the middle."""
    about = record.encoder.variables[name]
    if about.levels:
        return [_Step(Change(name, level=level), about.levels[0], level) for level in about.levels[1:]]
    low, middle, high = round_values(about)
    match changes:
        case [Change(variable, step=float(step)) as change] if variable == name:
            return [_Step(change, middle, middle + step)]
        case [Change(doubling=True) as change]:
            return [_Step(change, middle, 2 * middle)]
        case [Change(variable) as change] if variable == name:
            return [_Step(change, 0.0, 1.0)]
    others = [value for value in (low, high) if value != middle]
    return [_Step(Change(name, value=value, reference=middle), middle, value) for value in others]


def _between_values(
    draws: Draws, terms: Model, steps: list[_Step], level: float
) -> list[tuple[tuple[Change, ...], Subgroup, Floats]]:
    """The effect of each step in each subgroup, through all these terms. Nothing if too few draws hold the first."""
    record = draws.record
    name, *partners = dict.fromkeys(name for term in terms for name in record.terms.sources[term])
    drawn = draws.of_columns(record.columns_of(terms))
    if len(drawn := drawn[drawn.any(axis=1)]) < _FEWEST_DRAWS or not steps:
        return []
    by_partner = [_subgroup_values(record, partner) for partner in partners]
    if len(steps) * math.prod(map(len, by_partner)) > _MOST_SUBGROUPS:
        by_partner = [values[:1] for values in by_partner]
    cases = list(itertools.product(steps, itertools.product(*by_partner)))
    before, after = (
        record.encoder.encode(
            pd.DataFrame([(step[end], *own) for step, own in cases], columns=[name, *partners]), terms
        )
        for end in (1, 2)
    )
    ends = summary((drawn @ (after - before)).T, level).T
    return [
        ((step.change,), tuple(zip(partners, own, strict=True)), row)
        for (step, own), row in zip(cases, ends, strict=True)
    ]


def _subgroup_values(record: Record, name: str) -> list[str | float]:
    """A factor's levels, or a number's low, middling and high round values."""
    about, ranges = record.encoder.variables[name], record.encoder.ranges
    if about.levels:
        return list(about.levels)
    if ranges and name in ranges.codes:
        return list(ranges.codes[name].values)
    return list(dict.fromkeys(round_values(about)))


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
