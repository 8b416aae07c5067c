"""Simulated annealing, a genetic algorithm and tabu search. Each has an allowance of models, and ends in a climb."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.runtime.workers import Workers
from bayesift.search.utility.objective import Objective

_REVISITS = 12
"""So many requests count as one model scored, so that a search which finds nothing new still ends."""
_SWAPS = 600


def allowance(free_terms: int) -> int:
    """The most models that a heuristic scores before its last climb."""
    return min(300 + 40 * free_terms, 20_000 + 4 * free_terms)


class _Spent(Exception):
    """The allowance is used up, or the search has stalled."""


class HeuristicRun:
    """A heuristic's view of the objective. It ends the heuristic, which never ends by itself."""

    def __init__(self, objective: Objective, workers: Workers, rng: np.random.Generator) -> None:
        self.neighbours, self.rng = objective.neighbours, rng
        self._objective, self._workers = objective, workers
        self._allowance = allowance(len(self.neighbours.free))
        self._patience = 700 + self._allowance // 4
        self._requests, self._best, self._improved_at, self._share = 0, -np.inf, 0.0, 0.0

    def utility(self, models: Sequence[Model]) -> Floats:
        scored = len(self._objective.scores)
        effort = max(scored, self._requests / _REVISITS)
        self._share = max(self._share, effort / min(self._allowance, self._improved_at + self._patience))
        if self._share >= 1:
            raise _Spent
        self._workers.report(self._share, f"Searching: {scored:,} models")
        self._requests += max(len(models), 1)
        utilities = self._objective(models, self._workers)
        if utilities.max(initial=-np.inf) > self._best:
            self._best, self._improved_at = utilities.max(), effort + len(self._objective.scores) - scored
        return utilities

    def any_term(self, terms: Sequence[int]) -> int:
        return terms[int(self.rng.integers(len(terms)))]

    def follow(self, heuristic: Callable[[HeuristicRun], None]) -> None:
        if self.neighbours.free:
            with contextlib.suppress(_Spent):
                heuristic(self)
            climb(self._objective, self._workers)


def climb(objective: Objective, workers: Workers, scenario: int = 0) -> Model:
    """From the best model so far to one that no addition, removal or likely swap improves."""
    neighbours, model = objective.neighbours, objective.best(scenario)
    while True:
        flipped = objective([neighbours.flip(model, term) for term in neighbours.free], workers, scenario)
        if objective.best(scenario) == model and (inside := neighbours.chosen(model)):
            _, outside = _ranked(model, neighbours.free, flipped)
            entering = outside[: max(_SWAPS // len(inside), 1)]
            objective([neighbours.swap(model, a, b) for a in inside for b in entering], workers, scenario)
        model, previous = objective.best(scenario), model
        if model == previous:
            return model


_AHEAD = 8
"""Proposals scored at once. The first to be accepted is taken, so the chain is the ordinary one."""
_STEPS_PER_TERM = 15
_LIVELY = 0.15
_COOLING = 10.0
"""The ratio of the first temperature of a round to its last."""


def annealing(run: HeuristicRun) -> None:
    """Makes random moves, and accepts losses less and less readily."""
    neighbours, rng = run.neighbours, run.rng
    model, utility = neighbours.base, run.utility([neighbours.base])[0]
    changes = np.abs(run.utility([neighbours.flip(model, term) for term in neighbours.free]) - utility)
    changes = changes[np.isfinite(changes) & (changes > 0)]
    hottest = np.median(changes) / 3 if len(changes) else 1.0
    steps = _STEPS_PER_TERM * len(neighbours.free)
    while True:
        step = accepted = 0
        while step < steps:
            temperature = hottest / _COOLING ** (step / steps)
            proposals = [_propose(run, model) for _ in range(_AHEAD)]
            for proposal, offered in zip(proposals, run.utility(proposals), strict=True):
                step += 1
                if offered >= utility - temperature * rng.exponential():
                    model, utility = proposal, offered
                    accepted += 1
                    break
        # A chain that hardly moved was too cold to leave its hill; one that moved freely learnt nothing.
        hottest *= 2.0 if accepted < _LIVELY * steps else 0.7


def _propose(run: HeuristicRun, model: Model) -> Model:
    """Flips any term, or drops or swaps one of the model's own."""
    neighbours = run.neighbours
    inside, kind, other = neighbours.chosen(model), run.rng.random(), run.any_term(neighbours.free)
    if kind < 0.5 or not inside:
        return neighbours.flip(model, other)
    leaving = run.any_term(inside)
    return neighbours.drop(model, leaving) if kind < 0.7 else neighbours.swap(model, leaving, other)


_POPULATION = 32
_STARTING_TERMS = 6
_GENERATIONS = 25
"""Generations without a new best before a fresh population is founded."""


def genetic(run: HeuristicRun) -> None:
    """The better models breed, and the best of parents and children survive."""
    while True:
        population = _survivors(run, [run.neighbours.base, *(_random_model(run) for _ in range(2 * _POPULATION))])
        waited = 0
        while waited < _GENERATIONS:
            leader = population[0]
            population = _survivors(run, population + [_child(run, population) for _ in range(_POPULATION)])
            waited = waited + 1 if population[0] == leader else 0


def _random_model(run: HeuristicRun) -> Model:
    size = run.rng.integers(1, 2 * _STARTING_TERMS)
    return run.neighbours.pack([run.any_term(run.neighbours.free) for _ in range(size)])


def _survivors(run: HeuristicRun, models: list[Model]) -> list[Model]:
    """The best distinct models, best first."""
    distinct = list(dict.fromkeys(models))
    return [distinct[i] for i in np.argsort(-run.utility(distinct), kind="stable")[:_POPULATION]]


def _child(run: HeuristicRun, population: list[Model]) -> Model:
    """Uniform crossover of two parents, each the better of a random pair, then mutation."""
    neighbours, rng = run.neighbours, run.rng
    pairs = rng.integers(len(population), size=(2, 2))
    mother, father = (set(neighbours.chosen(population[pair.min()])) for pair in pairs)
    genes = (mother & father) | {term for term in sorted(mother ^ father) if rng.random() < 0.5}
    if genes and rng.random() < 0.3:
        genes.remove(run.any_term(sorted(genes)))
    if rng.random() < 0.7:
        genes ^= {run.any_term(neighbours.free)}
    return neighbours.pack(rng.permutation(sorted(genes)).tolist())


_MOVES = 10
"""Moves without a new best before starting again near the best model."""
_SHORTLIST = 16
_REVIEW = 6
"""Every so many moves all absent terms are tried. In between, only the shortlist of those that did best."""
_SWAPPED = 3


def tabu(run: HeuristicRun) -> None:
    """Takes the best move, even downhill, but not one that undoes a recent move."""
    neighbours, rng = run.neighbours, run.rng
    best, most = neighbours.base, run.utility([neighbours.base])[0]
    model = best
    while True:
        found, utility = _tabu_path(run, model)
        if utility > most:
            best, most = found, utility
        kept = [term for term in neighbours.chosen(best) if rng.random() < 0.5]
        model = neighbours.pack([*(run.any_term(neighbours.free) for _ in range(2)), *kept])


def _tabu_path(run: HeuristicRun, model: Model) -> tuple[Model, float]:
    """The best model on one path."""
    neighbours = run.neighbours
    best, most = model, run.utility([model])[0]
    barred: dict[int, int] = {}
    shortlist: list[int] = []
    move = improved = 0
    while move - improved < _MOVES:
        terms = neighbours.free if move % _REVIEW == 0 else sorted({*shortlist, *neighbours.chosen(model)})
        flips = [neighbours.flip(model, term) for term in terms]
        flipped = run.utility(flips)
        inside, outside = _ranked(model, terms, flipped)
        shortlist = inside + outside[:_SHORTLIST]
        swaps = [neighbours.swap(model, a, b) for a in inside[:_SWAPPED] for b in outside[:_SWAPPED]]
        models, utilities = flips + swaps, np.concatenate([flipped, run.utility(swaps)])
        move += 1
        for i in np.argsort(-utilities, kind="stable"):
            changed = set(model).symmetric_difference(models[i])
            permitted = utilities[i] > most or all(barred.get(term, 0) < move for term in changed)
            if permitted and utilities[i] > -np.inf:
                break
        else:
            break
        model = models[i]
        barred.update(dict.fromkeys(changed, move + int(run.rng.integers(2, 6))))
        if utilities[i] > most:
            best, most, improved = model, utilities[i], move
    return best, most


def _ranked(model: Model, terms: list[int], flipped: Floats) -> tuple[list[int], list[int]]:
    """The terms in the model and those outside it, each with the best to flip first."""
    order = [terms[i] for i in np.argsort(-flipped, kind="stable")]
    return [term for term in order if term in model], [term for term in order if term not in model]
