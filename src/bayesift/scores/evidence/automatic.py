"""The default evidence, which is chosen from the table's shape and never from its values."""

from __future__ import annotations

from dataclasses import dataclass

from bayesift.arrays import Floats
from bayesift.families.base import BoundFamily
from bayesift.scores.evidence.adaptive import Adaptive
from bayesift.scores.evidence.base import Evidence, Recipe
from bayesift.scores.evidence.conventional import Conventional, Expanding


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
