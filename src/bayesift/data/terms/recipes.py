"""Learning from the training rows how each term is to be encoded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from bayesift.arrays import Floats
from bayesift.data import limits
from bayesift.data.terms import design
from bayesift.data.terms.candidates import Candidates
from bayesift.data.terms.design import Piece, Recipe, Values
from bayesift.data.terms.formula import Part, Term
from bayesift.data.values.variables import Variable, quantiles
from bayesift.messages import Message, quote, say

_HUGE_MEAN = 1000.0
"""In standard deviations. Beyond it, a product is lost in the rounding of its parents."""
_MOST_CENTRED = 4


def learn(
    candidates: Candidates,
    factors: Mapping[str, Variable],
    by_nature: set[str],
    values: Values,
    weights: Floats,
    notes: list[Message],
) -> dict[str, Recipe]:
    """A recipe for every term but a bare numeric column. `by_nature` are factors even without C()."""
    pieces: dict[Part, Piece] = {}

    def piece_of(part: Part) -> Piece:
        if part not in pieces:
            piece = Piece(part.label, part.expression)
            if part.kind == "factor" or (part.kind == "plain" and part.expression in by_nature):
                piece = replace(piece, levels=factors[str(part.expression)].levels, first=1)
            elif part.kind == "spline":
                piece = replace(piece, knots=_knots(piece, part.df, values, weights, notes))
            pieces[part] = piece
        return pieces[part]

    terms = {name: candidates.parts(name) for name in factors if name in by_nature and name in candidates.terms}
    recipes = {}
    built = 0
    for name, parts in (terms | candidates.formulas()).items():
        recipe = tuple(map(piece_of, parts))
        if len(parts) > 1:
            recipe = _interaction(recipe, parts, candidates, values)
            if any(piece.centre for piece in recipe):
                notes.append(
                    say(
                        "In {term}, a column with a huge mean was centred, as its design columns' names show.",
                        term=quote(name),
                    )
                )
        advice = "Merge rare levels, or leave it out."
        limits.check(
            design.width(recipe), limits.LEVELS, "The term {term} needs {} columns", advice, "terms", term=quote(name)
        )
        built += design.width(recipe)
        recipes[name] = recipe
    advice = "Merge rare levels, or use fewer factors and interactions."
    limits.check(built, limits.COLUMNS, "Factors and formulas need {} design columns", advice, "terms")
    limits.check(built * len(weights), limits.BUILT_CELLS, "Factors and formulas need {} cells", advice, "terms")
    return recipes


def _knots(piece: Piece, df: int, values: Values, weights: Floats, notes: list[Message]) -> tuple[float, ...]:
    """Knots at the extremes and at evenly spaced quantiles, as in R's ns(). Knots that coincide count once."""
    x = piece.number(values)
    shares = np.linspace(0, 1, df + 1)
    knots = np.unique(quantiles(x[None], weights, shares))
    distinct = np.unique(x)
    if len(distinct) <= df:
        knots = distinct
    elif len(knots) == 2 and df > 1:
        knots = np.quantile(distinct, shares)
        notes.append(
            say(
                "Most values in {term} are tied, so its knots are at the quantiles of the distinct values.",
                term=quote(piece.label),
            )
        )
    if 1 < len(knots) <= df:
        notes.append(
            say(
                "Tied values leave {term} with {n} knots, so its df is {df}.",
                term=quote(piece.label),
                n=len(knots),
                df=len(knots) - 1,
            )
        )
    return tuple(knots.tolist()) if len(knots) > 1 else ()


def _interaction(recipe: Recipe, parts: Term, candidates: Candidates, values: Values) -> Recipe:
    """Code the pieces so that neither a reference level nor a huge mean changes the answer."""

    def has_margin(without: tuple[int, ...]) -> bool:
        rest = [part for k, part in enumerate(parts) if k not in without]
        return not rest or candidates.find(rest) is not None

    pieces = list(recipe)
    centres = {}
    for k, piece in enumerate(recipe):
        if piece.levels:
            pieces[k] = replace(piece, first=int(has_margin((k,))))
        elif not piece.knots and has_margin((k,)):
            x = piece.number(values)
            mean, sd = float(x.mean()), float(x.std())
            if sd and abs(mean) > sd * _HUGE_MEAN ** (1 / (len(parts) - 1)):
                centres[k] = round(mean, -int(np.floor(np.log10(sd))))
    subsets = (subset for size in range(2, len(centres) + 1) for subset in combinations(centres, size))
    if len(centres) <= _MOST_CENTRED and all(map(has_margin, subsets)):
        for k, centre in centres.items():
            pieces[k] = replace(pieces[k], centre=centre)
    return tuple(pieces)
