"""How long patients stay free of the event: the restricted mean and the median of a survival curve."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.inference.hazards.steps import Steps

_CELLS = 20
"""A restricted mean's span is cut into this many parts of equal length, and as many with equal numbers of steps."""


class Grid(NamedTuple):
    """The midpoint rule for the area above a survival curve. It is exact for a curve with few steps."""

    middles: Floats
    widths: Floats

    @classmethod
    def of(cls, steps: Steps, horizons: Floats) -> Grid:
        """Each horizon, in rising order, is the end of a cell."""
        edges = np.unique(steps.time[steps.time < horizons[-1]])
        if len(edges) > 2 * _CELLS or steps.begin is not None:
            among_steps = np.quantile(edges, np.linspace(0, 1, _CELLS), method="nearest") if len(edges) else []
            edges = np.append(among_steps, np.linspace(0, horizons[-1], _CELLS, endpoint=False))
        edges = np.unique([0.0, *edges, *horizons])
        return cls((edges[1:] + edges[:-1]) / 2, np.diff(edges))


def halfway(risks: Floats, times: Floats, is_smooth: bool) -> Floats:
    """When each risk, with the times on its last axis, reaches one half. NaN if it never does."""
    has_reached = risks >= 0.5
    after = has_reached.argmax(axis=-1)
    found = times[after]
    if is_smooth:
        before = np.maximum(after - 1, 0)
        low, high = (np.take_along_axis(risks, own[..., None], -1)[..., 0] for own in (before, after))
        found = found - (found - times[before]) * (high - 0.5) / np.maximum(high - low, 1e-12)
    return np.where(has_reached.any(axis=-1), found, np.nan)
