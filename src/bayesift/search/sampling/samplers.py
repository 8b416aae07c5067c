"""The samplers that users choose between."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

from bayesift.data.options import check_number
from bayesift.errors import InputError
from bayesift.runtime.workers import Workers
from bayesift.scores.evidence import Conventional
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.base import Search, Survey
from bayesift.search.enumerate import Enumerate
from bayesift.search.sampling import gibbs, mc3, rjmcmc
from bayesift.search.sampling.driver import Driver
from bayesift.search.sampling.rounds import Moves


@dataclass(frozen=True)
class Sampler(Search):
    """Settings that all samplers share.

    Args:
        tolerance: Stop once every inclusion probability's standard error is below this.
        sweeps: Instead, run each chain for about this many sweeps after its warm-up.
        chains: How many chains start from different models.
        max_seconds: Stop after about this long, converged or not. None sets no limit.
    """

    tolerance: float = 0.01
    sweeps: int | None = None
    chains: int = 4
    max_seconds: float | None = 600.0

    def __post_init__(self) -> None:
        check_number("tolerance", self.tolerance, above=0)
        check_number("chains", self.chains, at_least=1, below=1025, whole=True)
        if self.sweeps is not None:
            check_number("sweeps", self.sweeps, at_least=2, whole=True)
        if self.max_seconds not in (None, float("inf")):
            check_number("max_seconds", self.max_seconds, above=0)

    @abstractmethod
    def moves(self, problem: Problem) -> Moves: ...

    def run(self, problem: Problem, space: Space, seed: int, workers: Workers) -> Survey:
        moves = self.moves(problem)
        if space.rules.max_size == 0:
            return Enumerate().run(problem, space, seed, workers)
        return Driver(self, moves, problem, space, seed, workers).run()


@dataclass(frozen=True)
class Gibbs(Sampler):
    """Update each term in turn from its conditional distribution, fitting only those that have a chance."""

    name = "gibbs"

    def moves(self, problem: Problem) -> Moves:
        return Moves(gibbs.sweep)


@dataclass(frozen=True)
class Mc3(Sampler):
    """Propose one add, drop or swap at a time, and accept by Metropolis-Hastings."""

    name = "mc3"

    def moves(self, problem: Problem) -> Moves:
        return Moves(mc3.sweep)


@dataclass(frozen=True)
class RjMcmc(Sampler):
    """Sample models and coefficients together. It needs no Laplace approximation, and so is a check on it."""

    name = "rjmcmc"

    def moves(self, problem: Problem) -> Moves:
        if not isinstance(problem.evidence, Conventional):
            raise InputError(
                'search="rjmcmc" samples under the conventional prior, so it needs evidence="conventional".'
            )
        # The Gaussian evidence is exact already.
        return Moves(mc3.sweep, weigh_draw=None if problem.scorer.quadratic else rjmcmc.weigh_draw)


@dataclass(frozen=True)
class Tempered(Sampler):
    """Run Gibbs at five temperatures in each chain, with exchanges between neighbours."""

    name = "tempered"

    def moves(self, problem: Problem) -> Moves:
        return Moves(gibbs.sweep, powers=(1.0, 0.7, 0.45, 0.25, 0.1))
