"""How a model's marginal likelihood is defined, and the default, which goes by the table's shape alone."""

from __future__ import annotations

import math
from dataclasses import dataclass

from bayesift.arrays import Floats
from bayesift.families.base import BoundFamily
from bayesift.scores.evidence.base import Evidence, Recipe
from bayesift.scores.evidence.bic import Bic
from bayesift.scores.evidence.conventional import Background, Conventional, Expanding
from bayesift.scores.evidence.pimom import PiMom
from bayesift.scores.evidence.scale_mixture import Adaptive, Robust

FULLY_WIDE = 1.5
"""Free terms for each event."""


def breadth(family: BoundFamily, n_free: int) -> float:
    """0 unless a table is wide, and 1 once it is fully so. The automatic priors follow it, so that none jumps."""
    return min(math.log(max(n_free / family.n_scarce, 1.0), FULLY_WIDE), 1.0)


@dataclass(frozen=True)
class AutoEvidence(Evidence):
    """Conventional, or expanding for a Gaussian outcome, unless the free terms outnumber the events.

    Such a table has a background if one is allowed, and otherwise the adaptive prior.
    """

    allows_background: bool = False
    name = "auto"

    def chosen_for(self, family: BoundFamily, n_free: int) -> Evidence:
        if wide := breadth(family, n_free):
            g, scale = (float(f"{value:.3g}") for value in (Background.g**wide, wide**2))
            return Background(g, scale=scale) if self.allows_background else Adaptive()
        return Expanding() if family.quadratic else Conventional()

    def recipe(self, family: BoundFamily, k: Floats) -> Recipe:
        raise NotImplementedError("The evidence that `chosen_for` gives has the recipe.")


EVIDENCES: dict[str, type[Evidence]] = {
    kind.name: kind for kind in (AutoEvidence, Conventional, Adaptive, Robust, Bic, PiMom, Expanding, Background)
}

__all__ = [
    "EVIDENCES",
    "Adaptive",
    "AutoEvidence",
    "Background",
    "Bic",
    "Conventional",
    "Evidence",
    "Expanding",
    "PiMom",
    "Robust",
    "breadth",
]
