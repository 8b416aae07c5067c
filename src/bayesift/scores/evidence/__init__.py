"""How a model's marginal likelihood is defined, and the default, which goes by the table's shape alone."""

from __future__ import annotations

from dataclasses import dataclass

from bayesift.arrays import Floats
from bayesift.families.base import BoundFamily
from bayesift.scores.evidence.base import Evidence, Recipe
from bayesift.scores.evidence.bic import Bic
from bayesift.scores.evidence.conventional import Conventional, Expanding
from bayesift.scores.evidence.pimom import PiMom
from bayesift.scores.evidence.scale_mixture import Adaptive, Robust


@dataclass(frozen=True)
class AutoEvidence(Evidence):
    """Adaptive where the free terms outnumber the events. Otherwise conventional, expanding for a Gaussian outcome."""

    name = "auto"

    def chosen_for(self, family: BoundFamily, n_free: int) -> Evidence:
        if n_free > family.n_scarce:
            return Adaptive()
        return Expanding() if family.quadratic else Conventional()

    def recipe(self, family: BoundFamily, k: Floats) -> Recipe:
        raise NotImplementedError("The evidence that `chosen_for` gives has the recipe.")


EVIDENCES: dict[str, type[Evidence]] = {
    kind.name: kind for kind in (AutoEvidence, Conventional, Adaptive, Robust, Bic, PiMom, Expanding)
}

__all__ = ["EVIDENCES", "Adaptive", "AutoEvidence", "Bic", "Conventional", "Evidence", "Expanding", "PiMom", "Robust"]
