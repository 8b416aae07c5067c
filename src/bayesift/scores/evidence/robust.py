"""The robust prior of Bayarri, Berger, Forte and García-Donato (2012)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats
from bayesift.families.base import BoundFamily
from bayesift.scores.evidence.scale_mixture import ScaleMixture, Scales


@dataclass(frozen=True)
class Robust(ScaleMixture):
    """The conventional prior with g drawn from a heavy-tailed distribution, so that the data choose its width."""

    name = "robust"

    def scales(self, family: BoundFamily, k: Floats) -> Scales:
        n = family.n_units
        least = np.maximum(n - k, 1) / (n * (k + 1))
        return Scales(least, shift=1 / (n * least), tail=0.5, typical_variance=1.0)
