"""What each row's likelihood says of a shift in its own linear predictor.

A likelihood leaves out what ties its rows together: the baseline hazard, the clusters' effects, or the residual
variance and the intercept. Once those are drawn, the rows are independent, and each can judge its own gaps.
"""

from __future__ import annotations

import math

from numpy.random import Generator

from bayesift.arrays import Floats
from bayesift.families.base import (
    FRAILTY,
    LEAST_SQUARES,
    MATCHED,
    PARTIAL,
    RANDOM_INTERCEPTS,
    WEIGHT,
    Likelihood,
    Point,
    RowGain,
)
from bayesift.families.clusters.newton import DOUBT, EFFECT, INFORMATION, SIZE
from bayesift.families.cox.kernels import draw_baseline
from bayesift.runtime.jit import routine
from bayesift.runtime.structs import Struct

_SUREST = 1 - 1e-12


class SingleRows(Struct):
    likelihood: Likelihood
    row_gain: RowGain
    tie: int
    n_units: float
    ones: Floats
    """A column of ones, as the likelihood would hold it."""
    by_cluster: Floats
    """Scratch."""


@routine
def untie(rows: SingleRows, eta: Floats, point: Point, power: float, rng: Generator) -> None:
    """Draws what ties the rows together, under a power of the likelihood, and moves it into `eta`.

    `point` must have been evaluated at `eta`. It is left with the dispersion to go with the new `eta`.
    """
    if rows.tie == LEAST_SQUARES:
        point.dispersion = _draw_variance_and_intercept(rows, eta, power, rng)
    elif rows.tie == RANDOM_INTERCEPTS:
        _draw_intercepts(rows, eta, point, rng)
    elif rows.tie in (PARTIAL, FRAILTY):
        _draw_hazards(rows, eta, point, power, rng)
    elif rows.tie == MATCHED:
        # In a matched set with several cases, each person is taken to be one with a chance that the others set.
        for i in range(rows.likelihood.n):
            chance = min(point.rows[WEIGHT][i] / max(rows.likelihood.count[i], 1.0), _SUREST)
            eta[i] = math.log(max(chance, 1e-300) / (1 - chance))


@routine
def _draw_variance_and_intercept(rows: SingleRows, eta: Floats, power: float, rng: Generator) -> float:
    likelihood, n, squares = rows.likelihood, rows.n_units * power, 1e-12
    for i in range(likelihood.n):
        squares += (likelihood.y[i] - eta[i]) ** 2
    variance = squares * power / (2 * rng.standard_gamma(n / 2))
    intercept = rng.standard_normal() * math.sqrt(variance / n)
    for i in range(likelihood.n):
        eta[i] += intercept * rows.ones[i]
    return variance


@routine
def _draw_intercepts(rows: SingleRows, eta: Floats, point: Point, rng: Generator) -> None:
    groups, kept = rows.likelihood.groups, point.by_group
    for g in range(groups.count):
        rows.by_cluster[g] = kept[EFFECT][g] + kept[DOUBT][g] * rng.standard_normal()
    for i in range(rows.likelihood.n):
        eta[i] += rows.by_cluster[groups.of_row[i]]


@routine
def _draw_hazards(rows: SingleRows, eta: Floats, point: Point, power: float, rng: Generator) -> None:
    """Makes `eta` the log of a row's expected events."""
    likelihood, has_frailty = rows.likelihood, rows.tie == FRAILTY
    partial = point.inner if has_frailty else point
    draw_baseline(likelihood.groups.inner if has_frailty else likelihood, partial, power, rng)
    for i in range(likelihood.n):
        eta[i] = math.log(max(partial.rows[WEIGHT][i], 1e-300) / max(likelihood.count[i], 1.0))
    if has_frailty:
        groups, kept = likelihood.groups, point.by_group
        for g in range(groups.count):
            # A frailty's posterior is a gamma distribution whose mean is its estimate.
            shape = math.exp(kept[EFFECT][g]) / kept[SIZE][0] ** 2 + kept[INFORMATION][g] / groups.copies[g]
            rows.by_cluster[g] = math.log(max(rng.standard_gamma(shape) / shape, 1e-300))
        for i in range(likelihood.n):
            eta[i] += rows.by_cluster[groups.of_row[i]]
