"""The columns' joint model, which proposes values for the gaps: a Gaussian copula, sampled along with them.

Each coordinate of a column with gaps is a normal regression on the complete columns and on the coordinates before it.
A value that few rows share fixes its normal, a common one bounds it, and a gap leaves it free. The regressions have
their own intercepts and variances, so the rows with gaps may differ from the others.
"""

from __future__ import annotations

import copy
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.gaps import margins
from bayesift.data.gaps.cells import level_counts
from bayesift.data.gaps.lookup import Slots
from bayesift.data.gaps.margins import Margin
from bayesift.data.study import Study, Survival
from bayesift.data.values.wild import tamed
from bayesift.runtime.simd import LANES, aligned_zeros, padded
from bayesift.search.gaps.copula_kernels import GRID, GRID_REACH, Latents, read_codes
from bayesift.search.gaps.units import units_of

_COMMON = 0.08
"""A value with this share of the rows is an interval of its normal, and not a point."""


class _Coordinate(NamedTuple):
    """The arrays are by unit, but for `grid`."""

    source: int
    missing: NDArray[np.bool_]
    is_bounded: NDArray[np.bool_]
    low: Floats
    high: Floats
    start: Floats
    grid: Ints
    is_binary: bool


class Copula:
    """What stays the same throughout. A gap is told only by the `shared` columns, or by all if that is None."""

    def __init__(self, study: Study, shared: Collection[str] | None) -> None:
        gaps = study.gaps
        assert gaps is not None
        self.unit_of_row, first_rows = units_of(study)
        cells, missing, weights = (
            gaps.cells[:, first_rows],
            gaps.missing[:, first_rows],
            study.outcome.weights[first_rows],
        )
        n_levels, lacking = level_counts(gaps.names, study.encoder.variables), missing.sum(axis=1)
        informs = np.array([shared is None or name in shared for name in gaps.names])
        known = [
            part for k in np.flatnonzero((lacking == 0) & informs) for part in margins.split(cells[k], n_levels[k])
        ]
        scores = [Margin.of(part, weights).score_of(part) for part in (*known, *_outcome_columns(study, first_rows))]
        regressors = np.array([np.ones(len(weights)), *(z / _unit(z) for z in scores if z.std() > 1e-9)])

        drawn = sorted(np.flatnonzero(gaps.are_drawn).tolist(), key=lambda k: (not informs[k], lacking[k]))
        coordinates = [own for k in drawn for own in _coordinates(k, cells[k], missing[k], n_levels[k], weights)]
        self._latents, units, columns = _lay_out(regressors, coordinates, informs, weights)
        self.unit_of_slot = units
        slot_of_unit = np.full(missing.shape, len(units))
        slot_of_unit[columns, units] = np.arange(len(units))
        values = [np.zeros(1)] * len(cells)
        for k in drawn:
            is_split = margins.n_coordinates(n_levels[k]) > 1
            values[k] = np.arange(n_levels[k], dtype=float) if is_split else np.unique(cells[k, ~missing[k]])
        self.slots = Slots(len(units), slot_of_unit[:, self.unit_of_row], values)

    @property
    def seconds_per_step(self) -> float:
        """By the same kind of yardstick as `Problem.seconds_per_fit`."""
        latents = self._latents
        width, n_gaps = latents.n_fixed + latents.n_latent, len(latents.gap_coordinates)
        products = latents.n_latent * width * (latents.n_units / 12 + width)
        return 1e-9 * (products + (latents.n_bounded + 2 * n_gaps) * (20 + width / 4))

    def latents(self, z: Floats | None) -> Latents:
        """For one chain, which starts from these normals or else from those of the stand-ins."""
        latents = copy.copy(self._latents)
        start, width = latents.z if z is None else z, latents.z.shape[1]
        latents.z, latents.products = aligned_zeros(*start.shape), latents.products.copy()
        latents.z[:] = start
        gap_units = np.repeat(np.arange(latents.n_units), np.diff(latents.gap_starts))
        latents.proposed = start[gap_units, latents.n_fixed + latents.gap_coordinates]
        latents.precision, latents.factor = aligned_zeros(latents.n_latent, width), aligned_zeros(width, width)
        latents.vector, latents.codes = aligned_zeros(width), np.zeros(latents.n_slots + 1, np.int64)
        read_codes(latents)
        return latents


def _unit(scores: Floats) -> float:
    """The change in a regressor that the prior expects to move a normal by up to its standard deviation.

    For a yes/no regressor that is its one step. By its standard deviation, a rare level could have any effect at all,
    and where all its rows lack a column, as rows that are "not assessed" do, nothing else limits that effect.
    """
    return float(np.ptp(scores) if len(np.unique(scores)) <= 3 else scores.std())


def _coordinates(
    source: int, cells: Floats, missing: NDArray[np.bool_], n_levels: int, weights: Floats
) -> list[_Coordinate]:
    """Those of one column, whose gaps hold stand-ins."""
    parts, found = margins.split(cells, n_levels), []
    for part in parts:
        known = ~missing & ~np.isnan(part)
        margin = Margin.of(np.where(known, part, np.nan), weights)
        rank, is_binary = (
            np.searchsorted(margin.values, np.where(known, part, margin.values[0])),
            len(margin.values) <= 2,
        )
        is_fixed = known & (margin.shares[rank] < _COMMON) & (not is_binary)
        low, high = np.where(known, [margin.cuts[rank], margin.cuts[rank + 1]], [[-np.inf], [np.inf]])
        values = margin.value_at(((2 * np.arange(GRID) + 1) / GRID - 1) * GRID_REACH)
        if not n_levels:
            ordinary = tamed(part[known])
            values = np.clip(values, ordinary.min(), ordinary.max())
        grid = values.astype(np.int64) if len(parts) > 1 else np.searchsorted(margin.values, values)
        found.append(
            _Coordinate(source, missing, ~missing & ~is_fixed, low, high, margin.score_of(part), grid, is_binary)
        )
    return found


def _lay_out(
    regressors: Floats, coordinates: list[_Coordinate], informs: NDArray[np.bool_], weights: Floats
) -> tuple[Latents, Ints, Ints]:
    """The part of the latents that chains share, and each slot's unit and source column."""
    n_fixed, n_latent, n_units = len(regressors), len(coordinates), len(weights)
    source, missing, is_bounded, low, high, start, grid, is_binary = map(np.array, zip(*coordinates, strict=True))
    n_regressors = n_fixed + np.minimum(np.arange(n_latent), informs[source].sum())
    ridge = [margins.shrinkage(k, weights @ ~own) for k, own in zip(n_regressors, missing, strict=True)]
    gap_units, gap_coordinates = map(np.ascontiguousarray, np.nonzero(missing.T))
    slot_starts = np.flatnonzero(np.diff(source, prepend=-1)[gap_coordinates])
    bounded_units, bounded_coordinates = map(np.ascontiguousarray, np.nonzero(is_bounded.T))
    width = padded(n_fixed + n_latent) + LANES
    z, products = np.zeros((n_units, width)), np.zeros((width, width))
    z[:, : n_fixed + n_latent] = np.vstack([regressors, start]).T
    products[:n_fixed, :n_fixed] = (regressors * weights) @ regressors.T
    latents = Latents(
        n_units=n_units,
        n_fixed=n_fixed,
        n_latent=n_latent,
        weights=weights.astype(float),
        df=weights.sum() + 2,
        n_regressors=n_regressors,
        # Regressions that have the same ridge share most of their work.
        ridge=2 ** np.round(np.log2(ridge)),
        is_binary=is_binary.astype(np.int64),
        n_bounded=len(bounded_units),
        bounded_units=bounded_units,
        bounded_coordinates=bounded_coordinates,
        low=low[bounded_coordinates, bounded_units],
        high=high[bounded_coordinates, bounded_units],
        gap_starts=np.searchsorted(gap_units, np.arange(n_units + 1)),
        gap_coordinates=gap_coordinates,
        n_slots=len(slot_starts),
        slot_starts=np.append(slot_starts, len(gap_units)),
        grid=grid,
        z=z,
        products=products,
    )
    return latents, gap_units[slot_starts], source[gap_coordinates[slot_starts]]


def _outcome_columns(study: Study, rows: Ints) -> list[Floats]:
    """The strata and the offset, which are known of every row and may tell of its gaps."""
    outcome = study.outcome
    if isinstance(outcome, Survival):
        n_strata = int(outcome.stratum.max()) + 1
        return margins.split(outcome.stratum[rows].astype(float), n_strata)
    return [] if outcome.offset is None else [outcome.offset[rows]]
