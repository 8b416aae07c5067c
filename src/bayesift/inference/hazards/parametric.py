"""Draws of a hazard that follows from a family's own parameters, and so goes on past the end of follow-up."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesift.arrays import Floats, Ints, Singles
from bayesift.families.family import Family
from bayesift.inference.hazards.steps import Steps

_GRID = np.concatenate([np.linspace(0, 1, 201)[1:] ** 2, np.geomspace(1.05, 100, 100)])
"""Times at which such a curve is looked at, in lengths of follow-up. High risks are decided early."""


class ParametricBaseline:
    """It answers as `Baseline` does. There is one stratum, and its clock is the time itself."""

    def __init__(self, family: Family[Any], nuisance: Floats, last_time: float) -> None:
        self._family, self._nuisance = family, nuisance.astype(np.float32)
        times = np.unique([float(f"{time:.3g}") for time in last_time * _GRID])
        count = len(times)
        self.steps = Steps(np.array([np.inf]), np.array([0, count]), times, np.arange(count), np.ones(count))

    def clock(self, stratum: int, times: Floats, draws: Ints | slice) -> Floats:
        return np.maximum(times, 0)[:, None]

    def progress(self, stratum: int, times: Floats) -> Floats:
        return np.searchsorted(self.steps.time, times, side="right") / len(self.steps.time)

    def accrual(self, score: Singles, draws: Ints) -> Callable[[Floats, Floats], Singles]:
        def hazard_by(time: Floats) -> Singles | float:
            nuisance = self._nuisance[:, draws]
            return self._family.cumulative_hazard(time.astype(np.float32), score, nuisance) if time.any() else 0.0

        return lambda begin, end: np.maximum(hazard_by(end) - hazard_by(begin), np.zeros_like(score))
