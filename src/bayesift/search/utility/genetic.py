"""A genetic algorithm: the better models breed, and the best of parents and children survive."""

from __future__ import annotations

import numpy as np

from bayesift.arrays import Model
from bayesift.search.utility.trail import Trail

_POPULATION = 32
_FOUNDING_TERMS = 6
_PATIENCE = 25
"""Generations without a new best before a fresh population is founded."""


def genetic(trail: Trail) -> None:
    while True:
        population = _survivors(trail, [trail.neighbours.base, *(_founder(trail) for _ in range(2 * _POPULATION))])
        waited = 0
        while waited < _PATIENCE:
            leader = population[0]
            population = _survivors(trail, population + [_child(trail, population) for _ in range(_POPULATION)])
            waited = waited + 1 if population[0] == leader else 0


def _founder(trail: Trail) -> Model:
    size = trail.rng.integers(1, 2 * _FOUNDING_TERMS)
    return trail.neighbours.pack([trail.any_term(trail.neighbours.free) for _ in range(size)])


def _survivors(trail: Trail, models: list[Model]) -> list[Model]:
    """The best distinct models, best first."""
    distinct = list(dict.fromkeys(models))
    return [distinct[i] for i in np.argsort(-trail.utility(distinct), kind="stable")[:_POPULATION]]


def _child(trail: Trail, population: list[Model]) -> Model:
    """Uniform crossover of two parents, each the better of a random pair, then mutation."""
    neighbours, rng = trail.neighbours, trail.rng
    pairs = rng.integers(len(population), size=(2, 2))
    mother, father = (set(neighbours.chosen(population[pair.min()])) for pair in pairs)
    genes = (mother & father) | {term for term in sorted(mother ^ father) if rng.random() < 0.5}
    if genes and rng.random() < 0.3:
        genes.remove(trail.any_term(sorted(genes)))
    if rng.random() < 0.7:
        genes ^= {trail.any_term(neighbours.free)}
    return neighbours.pack(rng.permutation(sorted(genes)).tolist())
