"""Where one column bends with another, or follows the product of others.

A Gaussian copula joins its coordinates by straight lines. So products of their normal scores, squares among them, are
given to it as further coordinates, which are known wherever all their parts are. A product is added only where it
clearly improves the guess of some column's gaps, and most tables get none. Nothing here reads the outcome.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.disclosure import FEWEST_PATIENTS

Product = tuple[int, ...]
"""Coordinates, which may repeat."""

MOST_PRODUCTS = 12
_MOST_FOR_ONE, _MOST_PARTS, _SHORTLIST = 6, 5, 12
_REACH = 3.0
"""Scores are drawn in towards this limit, so that a power of one stays moderate in the tails."""
_CHANCE = 0.1
"""About the share of the tables without any bend that are given a product all the same."""
_LEAST_WORTH = 3.0
"""A product must move the gaps' scores by this much, in squares summed over the rows."""
_MOST_WORK, _ROW_LIMITS = 1e8, (1000, 20_000)


class _Choice(NamedTuple):
    worth: float
    product: Product


def multiplied(products: Sequence[Product], scores: Floats) -> Floats:
    """Products by rows, from coordinates by rows. NaN where a part is."""
    return _product_rows(products, _drawn_in(scores)) if products else scores[:0]


def _drawn_in(scores: Floats) -> Floats:
    return _REACH * np.tanh(scores / _REACH)


def _product_rows(products: Sequence[Product], parts: Floats) -> Floats:
    return np.array([functools.reduce(np.multiply, (parts[k] for k in product)) for product in products])


def find_products(
    scores: Floats, sources: Ints, informs: NDArray[np.bool_], wanted: Floats, weights: Floats
) -> list[Product]:
    """The products that help most to guess the `wanted` cells, by forward selection for one coordinate at a time.

    Args:
        scores: Coordinates by rows, NaN where unknown.
        sources: Each coordinate's column. A column is never guessed from itself.
        informs: Whether each coordinate may be part of a product.
        wanted: How much a guess of each score matters, from 0 to 1.
        weights: How many patients each row stands for.
    """
    targets = np.flatnonzero(wanted @ weights > _LEAST_WORTH)
    if not len(targets):
        return []
    total = weights.sum()
    count = int(min(total, np.clip(_MOST_WORK / (len(targets) * len(scores) ** 2), *_ROW_LIMITS)))
    rows = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) * total / count)
    scores, wanted = scores[:, rows], wanted[:, rows] * total / count
    # The greatest of so many chi-squared statistics seldom passes this.
    hurdle = 2 * math.log(len(targets) * len(scores) ** 2 / _CHANCE)
    parts, choices = np.nan_to_num(_drawn_in(scores)), []
    for target in targets.tolist():
        others = np.flatnonzero(informs & (sources != sources[target]))
        choices += _forward_selection(scores, parts, target, others, wanted[target], hurdle)
    return list(dict.fromkeys(choice.product for choice in sorted(choices, reverse=True)))[:MOST_PRODUCTS]


def unexplained_share(y: Floats, others: Ints, scores: Floats, products: Sequence[Product]) -> float:
    """Of the variance of y, where it is known, by some other coordinates and by the products of those."""
    known, own = ~np.isnan(y), [product for product in products if np.isin(product, others).all()]
    x = np.nan_to_num(np.vstack([np.ones(len(y)), scores[others], multiplied(own, scores)]))[:, known]
    slopes = np.linalg.solve(x @ x.T + 1e-6 * np.eye(len(x)), x @ y[known])
    return float(np.var(y[known] - slopes @ x) / (np.var(y[known]) or 1.0))


def _forward_selection(
    scores: Floats, parts: Floats, target: int, others: Ints, wanted: Floats, hurdle: float
) -> list[_Choice]:
    """A candidate multiplies a score by another, by a square, or by a product that is already chosen."""
    known, chosen = ~np.isnan(scores[target]), list[_Choice]()
    y, x = scores[target, known], np.vstack([np.ones(len(known)), np.nan_to_num(scores[others])])
    singles: list[Product] = [(k,) for k in others.tolist()]
    while singles and len(chosen) < _MOST_FOR_ONE and (df := len(y) - len(x) - 1) > hurdle:
        seen = x.compress(known, axis=1)
        gram = seen @ seen.T + 1e-6 * np.eye(len(x))
        residual = y - np.linalg.solve(gram, seen @ y) @ seen
        stems = [*singles, *(2 * single for single in singles), *(choice.product for choice in chosen)]
        candidates = _shortlist(parts.compress(known, axis=1), residual, stems, singles)
        columns = _product_rows(candidates, parts)
        new = columns - np.linalg.solve(gram, seen @ columns[:, known].T).T @ x
        squares = new[:, known] ** 2
        size = squares.sum(axis=1) + 1e-6
        slope = new[:, known] @ residual / size
        explained, worth = slope**2 * size, slope**2 * (new**2 @ wanted)
        is_clear = explained * df > hurdle * (residual @ residual - explained)
        # A saved fit holds its products, so none may rest on a few rows.
        is_shared = size**2 >= FEWEST_PATIENTS * (squares**2).sum(axis=1)
        if not (passes := is_clear & is_shared & (worth > _LEAST_WORTH)).any():
            break
        best = int(np.argmax(explained * passes))
        chosen.append(_Choice(float(worth[best]), candidates[best]))
        x = np.vstack([x, columns[best]])
    return chosen


def _shortlist(parts: Floats, residual: Floats, stems: list[Product], singles: list[Product]) -> list[Product]:
    """The products of a stem and a score that follow the residual best, before allowing for what is in already."""
    stems = [stem for stem in stems if len(stem) < _MOST_PARTS]
    left, right = _product_rows(stems, parts), _product_rows(singles, parts)
    left -= left.mean(axis=1, keepdims=True)
    fit = ((left * residual) @ right.T) ** 2 / (np.outer((left**2).sum(axis=1), (right**2).sum(axis=1)) + 1e-9)
    best = zip(*np.unravel_index(np.argsort(-fit, axis=None)[:_SHORTLIST], fit.shape), strict=True)
    return sorted({tuple(sorted(stems[i] + singles[j])) for i, j in best})
