"""Simulated annealing: random moves, with losses accepted less and less readily."""

from __future__ import annotations

import numpy as np

from bayesift.arrays import Model
from bayesift.search.utility.trail import Trail

_AHEAD = 8
"""Proposals scored at once. The first to be accepted is taken, so the chain is the ordinary one."""
_STEPS_PER_TERM = 15
_LIVELY = 0.15
_COOLING = 10.0
"""The ratio of the first temperature of a round to its last."""


def annealing(trail: Trail) -> None:
    neighbours, rng = trail.neighbours, trail.rng
    model, utility = neighbours.base, trail.utility([neighbours.base])[0]
    changes = np.abs(trail.utility([neighbours.flip(model, term) for term in neighbours.free]) - utility)
    changes = changes[np.isfinite(changes) & (changes > 0)]
    hottest = np.median(changes) / 3 if len(changes) else 1.0
    steps = _STEPS_PER_TERM * len(neighbours.free)
    while True:
        step = accepted = 0
        while step < steps:
            temperature = hottest / _COOLING ** (step / steps)
            proposals = [_propose(trail, model) for _ in range(_AHEAD)]
            for proposal, offered in zip(proposals, trail.utility(proposals), strict=True):
                step += 1
                if offered >= utility - temperature * rng.exponential():
                    model, utility = proposal, offered
                    accepted += 1
                    break
        # A chain that hardly moved was too cold to leave its hill; one that moved freely learnt nothing.
        hottest *= 2.0 if accepted < _LIVELY * steps else 0.7


def _propose(trail: Trail, model: Model) -> Model:
    """Flips any term, or drops or swaps one of the model's own."""
    neighbours = trail.neighbours
    inside, kind, other = neighbours.chosen(model), trail.rng.random(), trail.any_term(neighbours.free)
    if kind < 0.5 or not inside:
        return neighbours.flip(model, other)
    leaving = trail.any_term(inside)
    return neighbours.drop(model, leaving) if kind < 0.7 else neighbours.swap(model, leaving, other)
