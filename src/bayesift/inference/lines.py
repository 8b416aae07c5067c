"""The exact posterior along straight lines through its mode.

Line i belongs to the posterior `which[i]`, and `steps[i]` is one of the normal's standard deviations along it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from bayesift.arrays import Floats, Ints
from bayesift.inference.density import Density, largest_changes, log_densities

if TYPE_CHECKING:
    from bayesift.scores.modes import Fitted

SKEWED = 0.2
"""A line is skewed if its misfit is above this."""
_GRID = np.linspace(-1, 1, 64)
_REACH = 40.0
"""The grid extends this many steps to each side."""


def misfits(density: Density, fitted: Fitted, which: Ints, steps: Floats) -> Floats:
    """How far the log density is from the normal's, two steps from the mode on the worse side."""
    at_mode = log_densities(density, np.arange(len(fitted.beta)), fitted.beta)[which]
    sides = [log_densities(density, which, fitted.beta[which] + length * steps) for length in (-2, 2)]
    return np.abs(sides - at_mode + 2).max(axis=0)


class Lines(NamedTuple):
    """Lines by the points of a grid."""

    lengths: Floats
    """From the mode, in steps."""
    spacing: Floats
    mass: Floats
    """Each point's share of its line."""

    @classmethod
    def of(cls, density: Density, fitted: Fitted, which: Ints, steps: Floats) -> Lines:
        """The grid is finest at the mode, where it resolves a change of well under 1 in any linear predictor."""
        unit = 1 / np.maximum(largest_changes(density, which, steps), 0.5)[:, None]
        stretch = np.arcsinh(_REACH / unit)
        lengths = unit * np.sinh(stretch * _GRID)
        spacing = unit * np.cosh(stretch * _GRID) * stretch * (_GRID[1] - _GRID[0])
        logs = np.column_stack(
            [log_densities(density, which, fitted.beta[which] + length[:, None] * steps) for length in lengths.T]
        )
        mass = np.exp(logs - logs.max(axis=1, keepdims=True)) * spacing
        return cls(lengths, spacing, mass / mass.sum(axis=1, keepdims=True))

    def quantiles(self, line: int, normal_scores: Floats) -> Floats:
        """Turns standard normals into lengths along a line."""
        lengths, below = self.lengths[line], np.cumsum(self.mass[line])[:-1]
        scores = special.ndtri(np.clip(below, 1e-12, 1 - 1e-12))
        return np.interp(normal_scores, scores, (lengths[:-1] + lengths[1:]) / 2)
