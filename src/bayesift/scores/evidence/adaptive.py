"""The adaptive prior: a model's columns share one variance of the linear predictor, whose size the data choose."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats
from bayesift.families.base import BoundFamily
from bayesift.scores.evidence.scale_mixture import ScaleMixture, Scales

LEAST_VARIANCE, SCALE, TAIL = 0.05, 0.5, 3.0
"""The variance V has a density proportional to (V + SCALE)^-(TAIL + 1) above LEAST_VARIANCE."""


@dataclass(frozen=True)
class Adaptive(ScaleMixture):
    """The conventional prior with g = V/k for k columns, averaged over V. It suits many weak effects."""

    name = "adaptive"

    def scales(self, family: BoundFamily, k: Floats) -> Scales:
        shift = np.full(len(k), SCALE / LEAST_VARIANCE)
        return Scales(LEAST_VARIANCE / np.maximum(k, 1), shift, TAIL, typical_variance=0.3)
