"""For a background: the log likelihood to second order about one linear predictor, as the kernels read it.

The background is `directions` times coordinates that are independent normals with variance V. The directions are
chosen so that the information about the coordinates is diagonal, which makes every V as cheap as any other.
"""

from __future__ import annotations

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.families.base import Likelihood, Point, evaluate, new_point
from bayesift.runtime.simd import LANES, aligned_zeros
from bayesift.runtime.structs import Matrix, Struct

N_VARIANCES = 3 * LANES
"""How many values V may take. The kernels treat them together, in whole vectors."""
_KEPT_PAIRS = 65_521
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
    variances: Floats
    posterior: Matrix
    """By V and direction: a coordinate's posterior variance, given the terms' coefficients."""
    gain: Floats
    """By V: what the background alone adds to the quadratic."""
    log_weights: Floats
    """By V: its log prior, less what the coordinates cost."""
    misfit: Floats
    """By V: how far the quadratic falls short of the likelihood at a typical model's mode."""
    df: float
    level: float
    """With a dispersion, its degrees of freedom, and the value of the quadratic for which its estimate is right."""


class Absorber(Struct):
    """One thread's scratch for integrating the background out."""

    point: Point
    """At `Expansion.eta`."""
    couplings: Matrix
    slopes: Matrix
    """Each row has one column's products with `Expansion.curved`, and by V its slope once the background is gone."""
    n_columns: int
    n_slots: int
    n_used: int
    slot_of: Ints
    """For each column, 1 more than its row of those two, or 0."""
    column_in: Ints
    n_pairs: int
    pair_in: Ints
    pairs: Matrix
    """A cache: each row has, by V, the curvature of one pair of columns once the background is gone."""
    k: int
    precision: float
    slots: Ints
    """These three describe the last model. The next keeps the rows of the leading columns that it shares."""
    curvature: Matrix
    factor: Matrix
    """A cell of these two has a value for each V. The factor is L of L D L', with 1/D as its diagonal."""
    solved: Matrix
    """By column and V: the slopes, solved for L."""
    unscaled: Floats
    averaged: Matrix
    shortfall: Floats
    """By column: how far its last exact mode lay from the quadratic's. The next fit starts with that allowed for."""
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
    n_pairs = min(len(likelihood.x) ** 2, _KEPT_PAIRS)
    curvature, factor = aligned_zeros(width, 2, width * N_VARIANCES).swapaxes(0, 1)
    variance, coordinates, spare = aligned_zeros(3, rank + N_VARIANCES)
    return Absorber(
        point=point,
        couplings=aligned_zeros(n_slots, rank),
        slopes=aligned_zeros(n_slots, N_VARIANCES),
        n_columns=len(likelihood.x),
        n_slots=n_slots,
        slot_of=np.zeros(len(likelihood.x), dtype=np.int64),
        column_in=np.zeros(n_slots, dtype=np.int64),
        n_pairs=n_pairs,
        pair_in=np.zeros(n_pairs, dtype=np.int64),
        pairs=aligned_zeros(n_pairs, N_VARIANCES),
        slots=np.zeros(width, dtype=np.int64),
        curvature=curvature,
        factor=factor,
        solved=aligned_zeros(width, N_VARIANCES),
        unscaled=aligned_zeros(width * LANES),
        averaged=aligned_zeros(width, width),
        shortfall=np.zeros(len(likelihood.x)),
        spare=spare,
        beta=aligned_zeros(width),
        weights=np.zeros(N_VARIANCES),
        dispersions=np.zeros(N_VARIANCES),
        variance=variance,
        coordinates=coordinates,
    )
