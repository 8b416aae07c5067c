"""What the two kernels for clusters share, as they take Newton's steps in the effects and in the log of their size."""

from __future__ import annotations

import math

from bayesift.arrays import Floats, Ints
from bayesift.families.base import Likelihood, Point
from bayesift.families.indicators import inform_by_columns, products
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.structs import Matrix

SIZE, EFFECT, DOUBT = range(3)
"""Rows of `Point.by_group`: in one cell, the standard deviation between clusters; each one's effect; and for a GLM
about that effect's standard deviation."""
MOST_TERMS = 4
"""A cluster's effect is described by up to this many rows, from `EFFECT` on."""
INFORMATION = EFFECT + MOST_TERMS
"""The row for the information about each effect in the cluster's own rows."""
FIRST_OWN = INFORMATION + 1
"""A kernel uses the rows from this one on as it likes."""
COUPLING = 2
"""A row of the point: how the residuals move with the log of the size, over the root of the information about that."""

MOST_STEPS = 100
_SETTLED, _SETTLED_FOR_DRAWS = 1e-7, 0.05
LONGEST_STEP = 2.0
_LONGEST_SIZE_STEP = 0.5
_MOST_COUPLED = 0.7


@inline
def log_size_prior(size: float) -> float:
    """The log density of the size's logarithm, where the size is exponential with mean 1. It keeps the mode off 0."""
    return math.log(size) - size


@inline
def size_curvature(exact: float, effective_groups: float) -> float:
    """The curvature in the log size once the effects follow it. Far from the mode the exact one may be negative."""
    return max(exact, 0.2 * effective_groups + 0.3)


@inline
def size_step(slope: float, curvature: float) -> float:
    return max(-_LONGEST_SIZE_STEP, min(slope / curvature, _LONGEST_SIZE_STEP))


@inline
def is_settled(point: Point, decrement: float, value: float) -> bool:
    """Whether the last step may be taken on paper. Draws, which hold the dispersion, need fewer digits than modes."""
    return abs(decrement) < (_SETTLED_FOR_DRAWS if point.holds_dispersion else _SETTLED) + 1e-13 * abs(value)


@inline
def has_risen(value: float, before: float) -> bool:
    return value >= before - 1e-9 - 1e-13 * abs(before)


@routine
def sum_by_group(family: Likelihood, values: Floats, out: Floats) -> None:
    of_row = family.groups.of_row
    for g in range(family.groups.count + 1):
        out[g] = 0.0
    for i in range(family.n):
        out[of_row[i]] += values[i]


def inform(family: Likelihood, point: Point, columns: Ints, k: int, out: Matrix, buffer: Matrix) -> None:
    """The information, less what is lost by not knowing the size of the effects.

    Far from a mode that loss can exceed the information. It is capped, and `curve` leaves it out.
    """
    inform_by_columns(family, point, columns, k, out, buffer)
    coupling, coupled = point.rows[COUPLING], buffer[0]
    products(family, columns, k, coupling, coupling, coupled, coupled, buffer)
    share = 0.0
    for i in range(k):
        share += coupled[i] * coupled[i] / max(out[i][i], 1e-300)
    scale = _MOST_COUPLED / max(share, _MOST_COUPLED)
    for i in range(k):
        for j in range(i + 1):
            out[i][j] -= scale * coupled[i] * coupled[j]
