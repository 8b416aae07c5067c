"""The exact posterior along straight lines through its mode.

Line i belongs to the posterior `which[i]`, and `steps[i]` is one of the normal's standard deviations along it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from bayesift.arrays import Floats, Ints
from bayesift.scores.density import Density, largest_changes, log_densities

if TYPE_CHECKING:
    from bayesift.scores.modes import Fitted

SKEWED = 0.2
"""A line is skewed if its misfit is above this."""
_GRID = np.linspace(-1, 1, 64)
_REACH = 40.0
"""The grid extends this many steps to each side."""


def loosest_first(root: Floats, flat: int) -> Floats:
    """The rotation of a root of the covariance into the Cholesky factor that takes the loosest coefficients first.

    Column j of that factor belongs to coefficient j. A loose coefficient's axis then moves all the others as they
    follow it, and the others' axes leave it alone, so that they do not run into its wall.
    """
    looseness = np.linalg.norm(root, axis=2)
    looseness[:, :flat] = 0
    order = np.argsort(-looseness, axis=1, kind="stable")
    rotation, triangle = np.linalg.qr(np.take_along_axis(root, order[:, :, None], axis=1).swapaxes(1, 2))
    rotation *= np.sign(np.diagonal(triangle, axis1=1, axis2=2))[:, None, :]
    return np.take_along_axis(rotation, np.argsort(order, axis=1)[:, None, :], axis=2)


def misfits(density: Density, fitted: Fitted, which: Ints, steps: Floats) -> Floats:
    """How far the log density is from the normal's, two steps from the mode on the worse side.

    NaN if it cannot be computed at the mode itself.
    """
    at_mode = log_densities(density, np.arange(len(fitted.beta)), fitted.beta)[which]
    sides = [log_densities(density, which, fitted.beta[which] + length * steps) for length in (-2, 2)]
    return np.abs(sides - np.where(np.isinf(at_mode), np.nan, at_mode) + 2).max(axis=0)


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
        return cls(lengths, spacing, special.softmax(logs + np.log(spacing), axis=1))

    def quantiles(self, line: int, normal_scores: Floats) -> Floats:
        """Turns standard normals into lengths along a line."""
        lengths, below = self.lengths[line], np.cumsum(self.mass[line])[:-1]
        scores = special.ndtri(np.clip(below, 1e-12, 1 - 1e-12))
        return np.interp(normal_scores, scores, (lengths[:-1] + lengths[1:]) / 2)
