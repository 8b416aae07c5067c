"""The Bayesian information criterion."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.options import check_number
from bayesift.families.base import BoundFamily
from bayesift.runtime.jit import inline
from bayesift.scores.evidence.base import Evidence, Recipe, unexplained
from bayesift.scores.fitting import Fit, Scorer, Work

# Under separation the likelihood has a supremum but no maximum. This much prior puts a mode next to it.
RIDGE = 1e-10
# Data that leave a coefficient this many times looser than the conventional prior alone would separate the outcome.
SEPARATED = 10.0
_N, _PENALTY = range(2)


@dataclass(frozen=True)
class Bic(Evidence):
    """The maximum log likelihood less half of log n for each column; for Cox regression n counts events.

    Args:
        window: Keep only the models within this factor of the best, and renormalise (Occam's window).
    """

    window: float | None = None
    name = "bic"
    uses_curvature = False

    def __post_init__(self) -> None:
        if self.window is not None:
            check_number("window", self.window, at_least=1)

    def recipe(self, family: BoundFamily, k: Floats) -> Recipe:
        return Recipe(RIDGE, [family.n_bic, math.log(family.n_bic) / 2], _finish, _guess)

    def posterior_precisions(self, scorer: Scorer, mixture: Floats, looseness: Floats) -> Floats:
        """Where no maximum exists, intervals come from the conventional prior."""
        return np.where(looseness > SEPARATED, 1.0, 0.0)[:, None]


@inline
def _criterion(scorer: Scorer, objective: float, k: int) -> float:
    if scorer.quadratic:
        objective = -0.5 * scorer.settings[_N] * math.log(unexplained(scorer, objective))
    return objective - k * scorer.settings[_PENALTY]


def _finish(scorer: Scorer, work: Work, fit: Fit) -> float:
    if not scorer.converge(scorer, work, fit, fit.precision, 0.01 * work.tolerance):
        return math.nan
    return _criterion(scorer, fit.objective, fit.k)


def _guess(scorer: Scorer, work: Work, parent: Fit, fit: Fit) -> float:
    before = parent.objective if scorer.quadratic else 0.0
    return _criterion(scorer, before + work.gain, fit.k) - _criterion(scorer, before, work.kept)
