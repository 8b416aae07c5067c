"""The allowed models as a tree in which each model adds one term to its parent, walked depth first.

Every constraint but heredity only tightens as terms are added, and the order puts parents before their
interactions, so a model that is not allowed has no allowed descendants. A path holds places in the order.
"""

from __future__ import annotations

import math

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.structs import IntMatrix, Matrix, Struct
from bayesift.scores.fitting import Fit, Scorer, Work, score
from bayesift.scores.space import Rules, weigh


class Cursor(Struct):
    rules: Rules
    order: Ints
    path: Ints
    terms: Ints
    depth: int
    """-1 past the last model."""
    tried: int


class ModelBlock(Struct):
    """The columns of a `ModelTable`, to be filled."""

    count: int
    terms: IntMatrix
    numbers: Matrix
    fits: list[Fit]
    """The empty fit, then one for each depth."""
    sound: Ints
    """For each depth, the nearest of `fits` on the path that was fitted."""


@routine
def _advance(cursor: Cursor) -> None:
    rules, depth = cursor.rules, cursor.depth
    place = cursor.path[depth - 1] + 1 if depth else 0
    if depth == rules.max_size:
        place = rules.n_free
    while depth >= 0:
        while place < rules.n_free:
            cursor.terms[depth], cursor.tried = cursor.order[place], cursor.tried + 1
            if weigh(rules, cursor.terms, depth + 1)[0] > -math.inf:
                cursor.path[depth], cursor.depth = place, depth + 1
                return
            place += 1
        depth -= 1
        place = cursor.path[max(depth, 0)] + 1
    cursor.depth = -1


@kernel
def skip(cursor: Cursor, seconds: Floats, allowance: float, most_tried: int) -> tuple[int, float, int]:
    """Passes models until their seconds, given by size, reach the allowance: their count, seconds and depth."""
    count, spent, deepest, cursor.tried = 0, 0.0, 0, 0
    while cursor.depth >= 0 and spent < allowance and cursor.tried < most_tried:
        count, spent, deepest = count + 1, spent + seconds[cursor.depth], max(deepest, cursor.depth)
        _advance(cursor)
    return count, spent, deepest


@kernel
def score_block(scorer: Scorer, work: Work, cursor: Cursor, block: ModelBlock) -> None:
    # The first model's ancestors are fitted too, and not recorded.
    for i in range(-cursor.depth, block.count):
        depth = cursor.depth + min(i, 0)
        parent = block.sound[depth - 1] if depth else 0
        value = score(scorer, work, block.fits[parent], block.fits[depth + 1], cursor.terms, depth)
        block.sound[depth] = depth + 1 if value > -math.inf else parent
        if work.stop[0]:
            return
        if i >= 0:
            for j in range(depth):
                block.terms[i][j] = cursor.terms[j]
            block.numbers[0][i] = value
            block.numbers[1][i], block.numbers[2][i], block.numbers[3][i] = weigh(cursor.rules, cursor.terms, depth)
            _advance(cursor)
