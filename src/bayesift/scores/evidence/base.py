"""What an evidence gives the engine, and the pieces that several share."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesift.arrays import Floats
from bayesift.families.base import BoundFamily
from bayesift.families.gaussian import PERFECT_FIT
from bayesift.runtime.jit import inline
from bayesift.runtime.linalg import half_log_determinant
from bayesift.scores.fitting import Fit, Scorer, Work


@dataclass(frozen=True)
class Recipe:
    """The fields of a `Scorer` that an evidence decides."""

    precision: Floats | float
    settings: list[float]
    finish: Callable[[Scorer, Work, Fit], float]
    guess: Callable[[Scorer, Work, Fit, Fit], float]
    barrier: Callable[[Scorer, Work, Fit], float] | None = None


class Evidence(ABC):
    name: ClassVar[str]
    closed_form: ClassVar[bool] = True
    """Whether the Gaussian family's evidence follows from least squares."""
    keeps_from_zero: ClassVar[bool] = False
    """Whether a term that is in a model cannot have an effect near zero."""
    uses_curvature: ClassVar[bool] = True
    """Whether the evidence depends on the information at the mode, which must then be found more exactly."""

    def chosen_for(self, family: BoundFamily, n_free: int) -> Evidence:
        """The evidence to use with this many free terms. Only an automatic choice gives another than itself."""
        return self

    @abstractmethod
    def recipe(self, family: BoundFamily, k: Floats) -> Recipe:
        """`k` holds each possible number of columns."""

    def posterior_precisions(self, scorer: Scorer, mixture: Floats, looseness: Floats) -> Floats:
        """For each model, a row of equally likely values of 1/g whose modes together stand for its posterior.

        A zero keeps the mode that the evidence itself found. The arrays are those of a fitted `Batch`.
        """
        return np.full((len(looseness), 1), scorer.precision[0] if scorer.quadratic else 0.0)


@inline
def laplace_volume(fit: Fit) -> float:
    """Half the log determinant of the prior's matrix, less that of the posterior's."""
    return half_log_determinant(fit.prior_factor, fit.k) - half_log_determinant(fit.factor, fit.k)


@inline
def added_volume(work: Work, fit: Fit) -> float:
    """The new columns' part of `laplace_volume`."""
    ratio = 1.0
    for j in range(work.kept, fit.k):
        ratio *= fit.factor[j][j] / fit.prior_factor[j][j]
    return math.log(max(ratio, 1e-300))


@inline
def unexplained(scorer: Scorer, objective: float) -> float:
    """1 - R squared, from a least-squares fit's objective."""
    return max(objective / scorer.null_loglik, PERFECT_FIT)


@inline
def zellner(n: float, k: int, left: float, g: float) -> float:
    """The Gaussian log Bayes factor against the intercept alone, where `left` is 1 - R squared."""
    return 0.5 * (n - 1 - k) * math.log1p(g * n) - 0.5 * (n - 1) * math.log1p(g * n * left)
