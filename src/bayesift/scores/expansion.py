"""For a background: the log likelihood to second order about one linear predictor, as the kernels read it.

The background is `directions` times coordinates that are independent normals with variance V. The directions are
chosen so that the information about the coordinates is diagonal, which makes every V as cheap as any other.
"""

from __future__ import annotations

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.families.base import Likelihood, Point, evaluate, new_point
from bayesift.runtime.simd import LANES, aligned_zeros, padded
from bayesift.runtime.structs import Matrix, Struct

_KEPT_CELLS = 4_000_000
"""Each thread remembers the couplings of as many columns as fit in this."""


class Expansion(Struct):
    rank: int
    """How many directions there are. Zeros pad them to whole vectors."""
    numbers: Ints
    """0, 1, 2 and so on, for the routines that take a list of rows."""
    eta: Floats
    """Where the likelihood was expanded."""
    constant: float
    """The log likelihood there, less the quadratic."""
    stiffening: Floats
    """By row: what is added to the curvature there."""
    slope: Floats
    """By row: the quadratic's gradient where there are no terms and no background."""
    directions: Matrix
    curved: Matrix
    """The directions, and those times minus the second derivative."""
    information: Floats
    pull: Floats
    typical: Floats
    """By direction: the curvature, the gradient at zero, and the coordinate that the likelihood's offset includes."""
    n_variances: int
    variances: Floats
    posterior: Matrix
    """By V and direction: a coordinate's posterior variance, given the terms' coefficients."""
    log_weights: Floats
    """By V: its log prior, less what the coordinates cost."""
    misfit: Floats
    """By V: how far the quadratic falls short of the likelihood at a typical model's mode."""
    df: float
    level: float
    """With a dispersion, its degrees of freedom, and the value of the quadratic for which its estimate is right."""


class Marginal(Struct):
    """The quadratic in a model's coefficients, with the coordinates integrated out."""

    factor: Matrix
    slopes: Floats


class Absorber(Struct):
    """One thread's scratch for integrating the background out."""

    point: Point
    """At `Expansion.eta`."""
    couplings: Matrix
    """Each row has one column's products with `Expansion.curved`."""
    n_slots: int
    n_used: int
    slot_of: Ints
    """For each column, 1 more than its row of `couplings`, or 0."""
    column_in: Ints
    k: int
    precision: float
    slots: Ints
    """These three describe the last model. The next keeps the rows of the leading columns that it shares."""
    information: Matrix
    slopes: Floats
    by_variance: list[Marginal]
    averaged: Marginal
    beta: Floats
    spare: Floats
    weights: Floats
    dispersions: Floats
    """By V, in the last model: its posterior probability, and the dispersion as a share of the one that is held."""
    variance: Floats
    coordinates: Floats
    """The posterior variance and mean of each coordinate in the last model."""


def new_absorber(expansion: Expansion, likelihood: Likelihood, width: int) -> Absorber:
    """For models of up to `width` columns."""
    rank, point = expansion.rank, new_point(likelihood)
    evaluate(likelihood, expansion.eta, point)
    n_slots = width + min(len(likelihood.x), _KEPT_CELLS // rank)
    information, *factors = aligned_zeros(width, expansion.n_variances + 2, width).swapaxes(0, 1)
    averaged, *by_variance = (Marginal(factor=factor, slopes=aligned_zeros(width)) for factor in factors)
    slopes, beta = aligned_zeros(2, width)
    variance, coordinates, spare = aligned_zeros(3, rank + LANES)
    return Absorber(
        point=point,
        couplings=aligned_zeros(n_slots, rank),
        n_slots=n_slots,
        slot_of=np.zeros(len(likelihood.x), dtype=np.int64),
        column_in=np.zeros(n_slots, dtype=np.int64),
        slots=np.zeros(width, dtype=np.int64),
        information=information,
        slopes=slopes,
        by_variance=by_variance,
        averaged=averaged,
        spare=spare,
        beta=beta,
        weights=np.zeros(padded(expansion.n_variances)),
        dispersions=np.zeros(expansion.n_variances),
        variance=variance,
        coordinates=coordinates,
    )
