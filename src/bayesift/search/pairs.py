"""Making the pairs that a search needs.

Columns for every pair of candidates would soon fill the memory, and nearly all would never enter a model. So each pair
is first given a score test against a pilot model, for which two matrix products suffice, and only those with a chance
become terms. The prior still counts all of them (`scores/children.py`), so this choice flatters none.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.data.children import Child, only_piece, own_columns, with_children
from bayesift.data.curves import EvenScale
from bayesift.data.study import Study
from bayesift.data.terms import design
from bayesift.data.terms.design import Piece
from bayesift.scores.children import RARITY
from bayesift.scores.problem import Problem
from bayesift.search.pilot import Pilot

MOST_PAIRS = 30
_FEWEST_PAIRS, _ALL_IF_NAMED = 3, 45
"""So many pairs are made however poor they look, and the latter number if the user listed their columns."""
_LEAST_ODDS = 0.03
_WIDEST = 30
"""The most columns in one pair."""
_SHORTLIST = 120
_MOST_SIDE_COLUMNS, _MOST_PRODUCTS = 2000, 2e10
_TYPICAL_G = 0.1
_SKEWED, _FAR = 2.0, 8.0
"""A number with more skewness than this, or a value more standard deviations out, is paired on its even scale."""


def with_pairs(study: Study, terms: Sequence[int], is_named: bool, pilot: Callable[[], Problem]) -> Study:
    """The pairs among these candidates or, if there is only one, its pairs with all the others."""
    focus = terms[0] if is_named and len(terms) == 1 else None
    members = [
        term
        for term in (terms if focus is None else range(study.terms.n_candidates))
        if (piece := only_piece(study, term)) and piece.width <= _WIDEST
    ]
    count = math.comb(len(members), 2) if focus is None else len(members) - 1
    if count <= (_ALL_IF_NAMED if is_named else _FEWEST_PAIRS):
        sides = {term: _side(study, term) for term in members}
        couples = [both for both in itertools.combinations(members, 2) if focus in (None, *both)]
        return with_children(study, [_pair(study, sides, both) for both in couples if _is_open(study, sides, both)])
    paired = with_children(study, _promising(study, Pilot.of(pilot()), members, focus))
    if focus is None and len(paired.terms.names) > len(study.terms.names):
        return replace(paired, terms=replace(paired.terms, screened=tuple(members)))
    return paired


def _side(study: Study, term: int) -> Piece:
    """A candidate as one side of a pair. It is centred, so that the other side's own effect stays its average one."""
    piece, block, weights = only_piece(study, term), own_columns(study, term), study.outcome.weights
    assert piece is not None
    means = block @ weights / weights.sum()
    if piece.levels:
        return replace(piece, shares=tuple(means.round(3).tolist()))
    centred = block[0] - means[0]
    sd = math.sqrt(weights @ centred**2 / weights.sum())
    if not sd > 0:
        return piece
    z = centred / sd
    is_long_tailed = abs(weights @ (z * z * z)) > _SKEWED * weights.sum() or np.abs(z).max() > _FAR
    if is_long_tailed and (scale := EvenScale.of(study, block[0])):
        return replace(piece, label=f"scaled({piece.label})", bend=scale.bend(scale.values[None]))
    return replace(piece, centre=round(float(means[0]), 1 - math.floor(math.log10(sd))))


def _pair(study: Study, sides: dict[int, Piece], both: Model) -> Child:
    return Child(":".join(study.terms.names[term] for term in both), "pair", both, tuple(sides[term] for term in both))


def _is_open(study: Study, sides: dict[int, Piece], both: Model) -> bool:
    """Whether two candidates read different columns, make a term of bearable width, and are not paired already."""
    first, second = (set(study.terms.sources[term]) for term in both)
    is_narrow = sides[both[0]].width * sides[both[1]].width <= _WIDEST
    return is_narrow and first.isdisjoint(second) and both not in study.terms.parents.values()


def _promising(study: Study, pilot: Pilot, members: Sequence[int], focus: int | None) -> list[Child]:
    widths = np.diff(study.terms.starts)
    strongest = np.array(sorted(members, key=lambda term: (term != focus, -pilot.gains[term])))
    room = min(_MOST_SIDE_COLUMNS, math.sqrt(_MOST_PRODUCTS / study.x.shape[1]))
    tested = np.sort(strongest[np.cumsum(widths[strongest]) <= max(room, 2 * _WIDEST)])
    sides = {term: _side(study, term) for term in tested.tolist()}
    blocks = {term: _unit_length(side.shaped(own_columns(pilot.study, term))) for term, side in sides.items()}

    # What a pair's log odds lose to the prior, to its width, and to any parent that it must bring in with it.
    is_in = np.isin(tested, pilot.model)
    n_in = max(int((is_in & (pilot.gains[tested] > 1)).sum()), 2)
    per_column = math.log1p(_TYPICAL_G * pilot.weight.sum()) / 2
    entry = np.where(is_in, 0.0, math.log(max(len(members) / n_in, 1)))
    hurdle = np.outer(widths[tested], widths[tested]) * per_column + np.add.outer(entry, entry)
    hurdle += math.log(RARITY["pair"].odds_against(math.comb(n_in, 2)))

    z, firsts = np.vstack(list(blocks.values())), np.cumsum(widths[tested]) - widths[tested]
    squares = z * z
    by_column = ((z * pilot.residual) @ z.T) ** 2 / np.maximum((squares * pilot.weight) @ squares.T, 1e-12)
    rough = np.add.reduceat(np.add.reduceat(by_column, firsts), firsts, axis=1) / 2 - hurdle
    rows, columns = np.triu_indices(len(tested), 1)
    if focus is not None:
        has_focus = (tested[rows] == focus) | (tested[columns] == focus)
        rows, columns = rows[has_focus], columns[has_focus]

    log_odds: dict[Model, float] = {}
    for at in np.argsort(-rough[rows, columns], kind="stable")[:_SHORTLIST]:
        both = int(tested[rows[at]]), int(tested[columns[at]])
        if _is_open(study, sides, both):
            products = pilot.unexplained(design.product([blocks[term] for term in both]))
            score, information = products @ pilot.residual, (products * pilot.weight) @ products.T
            gain = score @ np.linalg.solve(information + np.eye(len(score)), score) / 2
            log_odds[both] = gain - hurdle[rows[at], columns[at]]
    ranked = sorted(log_odds, key=log_odds.__getitem__, reverse=True)
    count = np.clip(sum(odds > math.log(_LEAST_ODDS) for odds in log_odds.values()), _FEWEST_PAIRS, MOST_PAIRS)
    return [_pair(study, sides, both) for both in sorted(ranked[:count])]


def _unit_length(block: Floats) -> Floats:
    size = np.sqrt((block * block).mean(axis=1, keepdims=True))
    return block / np.where(size > 0, size, 1.0)
