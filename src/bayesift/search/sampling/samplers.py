"""The samplers that users choose between."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

from bayesift.errors import InputError
from bayesift.messages import Setting
from bayesift.runtime.workers import Workers
from bayesift.scores.evidence import Conventional, Expanding
from bayesift.scores.evidence.scale_mixture import ScaleMixture
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.base import Search, SearchResult
from bayesift.search.enumerate import Enumerate
from bayesift.search.sampling import gibbs
from bayesift.search.sampling.driver import Driver, RunLength
from bayesift.search.sampling.moves import mc3_sweep
from bayesift.search.sampling.rounds import Moves


@dataclass(frozen=True)
class Sampler(RunLength, Search):
    @abstractmethod
    def moves(self, problem: Problem) -> Moves: ...

    def run(self, problem: Problem, space: Space, seed: int, workers: Workers) -> SearchResult:
        moves = self.moves(problem)
        if space.rules.max_size == 0:
            return Enumerate().run(problem, space, seed, workers)
        return Driver(self, moves, problem, space, seed, workers).run()


@dataclass(frozen=True)
class Gibbs(Sampler):
    """Update each term in turn from its conditional distribution, fitting only those that have a chance."""

    name = "gibbs"

    def moves(self, problem: Problem) -> Moves:
        return Moves(self.name, gibbs.sweep)


@dataclass(frozen=True)
class Mc3(Sampler):
    """Propose one add, drop or swap at a time, and accept by Metropolis-Hastings."""

    name = "mc3"

    def moves(self, problem: Problem) -> Moves:
        return Moves(self.name, mc3_sweep)


@dataclass(frozen=True)
class RjMcmc(Sampler):
    """Sample models and coefficients together. It needs no Laplace approximation, and so is a check on it."""

    name = "rjmcmc"

    def moves(self, problem: Problem) -> Moves:
        if not isinstance(problem.evidence, Conventional | Expanding | ScaleMixture):
            raise InputError(
                "{search} needs a normal prior on the coefficients: use {conventional}, or the adaptive or robust one.",
                search=Setting("search", "rjmcmc"),
                conventional=Setting("evidence", "conventional"),
            )
        # The Gaussian evidence is exact already.
        joint = not problem.scorer.quadratic
        return Moves(self.name, gibbs.sweep, joint=joint, varies_scale=isinstance(problem.evidence, ScaleMixture))


@dataclass(frozen=True)
class Tempered(Sampler):
    """Run Gibbs at five temperatures in each chain, with exchanges between neighbours."""

    name = "tempered"

    def moves(self, problem: Problem) -> Moves:
        return Moves(self.name, gibbs.sweep, powers=(1.0, 0.7, 0.45, 0.25, 0.1))
