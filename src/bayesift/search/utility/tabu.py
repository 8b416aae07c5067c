"""Tabu search: take the best move, even downhill, but not one that undoes a recent move."""

from __future__ import annotations

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.search.utility.trail import Trail

_PATIENCE = 10
"""Moves without a new best before starting again near the best model."""
_SHORTLIST = 16
_REVIEW = 6
"""Every so many moves all absent terms are tried. In between, only the shortlist of those that did best."""
_SWAPPED = 3


def tabu(trail: Trail) -> None:
    neighbours, rng = trail.neighbours, trail.rng
    best, most = neighbours.base, trail.utility([neighbours.base])[0]
    model = best
    while True:
        found, utility = _wander(trail, model)
        if utility > most:
            best, most = found, utility
        kept = [term for term in neighbours.chosen(best) if rng.random() < 0.5]
        model = neighbours.pack([*(trail.any_term(neighbours.free) for _ in range(2)), *kept])


def _wander(trail: Trail, model: Model) -> tuple[Model, float]:
    """The best model on one path."""
    neighbours = trail.neighbours
    best, most = model, trail.utility([model])[0]
    barred: dict[int, int] = {}
    shortlist: list[int] = []
    move = improved = 0
    while move - improved < _PATIENCE:
        terms = neighbours.free if move % _REVIEW == 0 else sorted({*shortlist, *neighbours.chosen(model)})
        flips = [neighbours.flip(model, term) for term in terms]
        flipped = trail.utility(flips)
        inside, outside = _ranked(model, terms, flipped)
        shortlist = inside + outside[:_SHORTLIST]
        swaps = [neighbours.swap(model, a, b) for a in inside[:_SWAPPED] for b in outside[:_SWAPPED]]
        models, utilities = flips + swaps, np.concatenate([flipped, trail.utility(swaps)])
        move += 1
        for i in np.argsort(-utilities, kind="stable"):
            changed = set(model).symmetric_difference(models[i])
            permitted = utilities[i] > most or all(barred.get(term, 0) < move for term in changed)
            if permitted and utilities[i] > -np.inf:
                break
        else:
            break
        model = models[i]
        barred.update(dict.fromkeys(changed, move + int(trail.rng.integers(2, 6))))
        if utilities[i] > most:
            best, most, improved = model, utilities[i], move
    return best, most


def _ranked(model: Model, terms: list[int], flipped: Floats) -> tuple[list[int], list[int]]:
    """The terms in the model and those outside it, each with the best to flip first."""
    order = [terms[i] for i in np.argsort(-flipped, kind="stable")]
    return [term for term in order if term in model], [term for term in order if term not in model]
