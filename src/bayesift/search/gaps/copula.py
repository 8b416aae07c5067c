"""The columns' joint model, which proposes values for the gaps: a Gaussian copula, sampled along with them.

Each coordinate of a column with gaps is a normal regression on the complete columns and on the coordinates before it.
A value that few rows share fixes its normal, a common one bounds it, and a gap leaves it free. The regressions have
their own intercepts and variances, so the rows with gaps may differ from the others. Where a column bends
with others or follows their product, that product is one more regressor or, if it has gaps, one more coordinate.

Columns that belong to whole clusters have a copula of their own, whose units are the clusters.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.gaps import margins
from bayesift.data.gaps.cells import Gaps, exempt_cells, level_counts
from bayesift.data.gaps.margins import Margin, StraightMargin
from bayesift.data.gaps.products import find_products, multiplied, unexplained_share
from bayesift.data.study import Study
from bayesift.data.terms.encoder import Encoder
from bayesift.data.values.variables import tamed
from bayesift.runtime.simd import LANES, aligned_zeros, padded
from bayesift.search.gaps.copula_kernels import GRID, GRID_REACH, Latents, read_codes
from bayesift.search.gaps.lookup import Slots
from bayesift.search.gaps.units import Level

_COMMON = 0.08
"""A value with this share of the rows is an interval of its normal, and not a point."""
_CLEARLY_LESS = 0.9
"""A number keeps its own scale if that cuts its unexplained share to this, against its normal scores."""


class _Coordinate(NamedTuple):
    """The arrays are by unit, but for `grid`."""

    source: int
    missing: NDArray[np.bool_]
    is_bounded: NDArray[np.bool_]
    low: Floats
    high: Floats
    start: Floats
    """For a known value, its normal score."""
    grid: Ints
    is_binary: bool

    @property
    def known_scores(self) -> Floats:
        """Standardised, and NaN in the gaps."""
        known = self.start[~self.missing]
        return np.where(self.missing, np.nan, (self.start - known.mean()) / (known.std() or 1.0))


class Copula:
    """For one level, what stays the same throughout. A gap is told only by the `shared` columns, or by all if None."""

    def __init__(self, study: Study, level: Level, shared: Collection[str] | None) -> None:
        gaps, self.level = study.gaps, level
        assert gaps is not None
        n_levels = level_counts(gaps.names, study.encoder.variables)
        informs = np.array([shared is None or name in shared for name in gaps.names])
        # Where a column does not apply, its stand-in says nothing about its values.
        is_exempt = ~np.isnan(exempt_cells(gaps.observed, gaps.names, study.encoder))
        is_exempt &= ~(is_exempt | gaps.missing).all(axis=1, keepdims=True)

        def cells_of(column: int) -> Floats:
            return np.where(is_exempt[column], np.nan, gaps.cells[column])

        complete = np.flatnonzero(informs & ~gaps.missing.any(axis=1))
        known = [part for k in complete.tolist() for part in margins.split(cells_of(k), n_levels[k])]
        scores = [Margin.of(part, study.outcome.weights).score_of(part) for part in (*known, *_outcome_columns(study))]
        varying = [level.of_units(z / _unit(z)) for z in scores if z.std() > 1e-9]
        regressors = np.array([np.ones(len(level.weights)), *(z - z.mean() for z in varying)])

        def coordinates_of(column: int, kind: type[Margin]) -> list[_Coordinate]:
            cells, missing = cells_of(column)[level.first_rows], level.lacks(gaps.missing[column])
            return _coordinates(column, cells, missing, n_levels[column], level.weights, kind)

        coordinates, self.values = [], dict[int, Floats]()
        """For each of the level's columns, the values that its codes stand for."""
        for k in level.columns.tolist():
            own, cells = coordinates_of(k, Margin), cells_of(k)[level.first_rows]
            observed = cells[~own[0].missing & ~np.isnan(cells)]
            self.values[k] = np.arange(n_levels[k], dtype=float) if len(own) > 1 else np.unique(observed)
            coordinates += own
        bends = _Bends(regressors, coordinates, informs, level.weights)
        if bends.products:
            for at, coordinate in enumerate(coordinates):
                if not n_levels[coordinate.source] and not coordinate.is_binary:
                    coordinates[at] = bends.better_explained(
                        coordinate, *coordinates_of(coordinate.source, StraightMargin)
                    )
            bends = _Bends(regressors, coordinates, informs, level.weights)
        regressors, products = bends.added_to(regressors, first_source=len(informs))
        informs = np.append(informs, np.ones(len(products), bool))
        coordinates = sorted(coordinates + products, key=lambda own: (not informs[own.source], own.missing.sum()))
        self._latents, self.unit_of_slot, self.column_of_slot = _lay_out(
            regressors, coordinates, informs, level.weights
        )
        self._add_exemptions(gaps.names, study.encoder)

    def _add_exemptions(self, names: Sequence[str], encoder: Encoder) -> None:
        """Where a unit lacks both a column and its decider, the decider's draw says whether the column applies."""
        links = []
        for exemption in encoder.exemptions:
            pair = (exemption.column, exemption.decider)
            if not {names[k] for k in self.values}.issuperset(pair):
                continue
            column, decider = map(names.index, pair)
            stand_ins = exempt_cells(np.tile(self.values[decider], (2, 1)), pair, encoder)[0]
            codes = np.where(np.isnan(stand_ins), -1, len(self.values[column]))
            self.values[column] = np.append(self.values[column], stand_ins[codes >= 0][:1])
            own, deciding = (np.flatnonzero(self.column_of_slot == k) for k in (column, decider))
            _, first, second = np.intersect1d(self.unit_of_slot[own], self.unit_of_slot[deciding], return_indices=True)
            links += [(slot, other, codes) for slot, other in zip(own[first], deciding[second], strict=True)]
        if links:
            latents, (slots, deciding_slots, by_code) = self._latents, zip(*links, strict=True)
            latents.n_conditional, width = len(links), max(map(len, by_code)) + 1
            latents.conditional_slots, latents.deciding_slots = np.array(slots), np.array(deciding_slots)
            latents.decided_codes = np.array([np.append(own, np.full(width - len(own), -1)) for own in by_code])

    @property
    def seconds_per_step(self) -> float:
        """By the same kind of yardstick as `Problem.seconds_per_fit`."""
        latents = self._latents
        width, n_gaps = latents.n_fixed + latents.n_latent, len(latents.gap_coordinates)
        products = latents.n_latent * width * (latents.n_units / 12 + width)
        return 1e-9 * (products + (latents.n_bounded + 2 * n_gaps) * (20 + width / 4))

    def latents(self, z: Floats | None, codes: Ints) -> Latents:
        """For one chain, which starts from these normals or else from those of the stand-ins. It writes to `codes`."""
        latents = copy.copy(self._latents)
        start, width = latents.z if z is None else z, latents.z.shape[1]
        latents.z, latents.products = aligned_zeros(*start.shape), latents.products.copy()
        latents.z[:] = start
        gap_units = np.repeat(np.arange(latents.n_units), np.diff(latents.gap_starts))
        latents.proposed = start[gap_units, latents.n_fixed + latents.gap_coordinates]
        latents.precision, latents.factor = aligned_zeros(latents.n_latent, width), aligned_zeros(width, width)
        latents.last_slopes, latents.last_sds = aligned_zeros(latents.n_latent, width), np.zeros(latents.n_latent)
        latents.vector, latents.codes = aligned_zeros(width), codes
        read_codes(latents)
        return latents


def slots_of(gaps: Gaps, copulas: Sequence[Copula]) -> Slots:
    """Those of one copula after another."""
    size, first = sum(len(copula.unit_of_slot) for copula in copulas), 0
    of_cell, values = np.full(gaps.missing.shape, size), [np.zeros(1)] * len(gaps.names)
    for copula in copulas:
        for column, own in copula.values.items():
            slots, by_unit = np.flatnonzero(copula.column_of_slot == column), np.full(len(copula.level.weights), size)
            by_unit[copula.unit_of_slot[slots]] = first + slots
            of_cell[column], values[column] = by_unit[copula.level.unit_of_row], own
        first += len(copula.unit_of_slot)
    return Slots(size, of_cell, values)


def _unit(scores: Floats) -> float:
    """The change in a regressor that the prior expects to move a normal by up to its standard deviation.

    For a yes/no regressor that is its one step. By its standard deviation, a rare level could have any effect at all,
    and where all its rows lack a column, as rows that are "not assessed" do, nothing else limits that effect.
    """
    return float(np.ptp(scores) if len(np.unique(scores)) <= 3 else scores.std())


def _coordinates(
    source: int, cells: Floats, missing: NDArray[np.bool_], n_levels: int, weights: Floats, kind: type[Margin]
) -> list[_Coordinate]:
    """Those of one column, whose gaps hold stand-ins."""
    parts, found = margins.split(cells, n_levels), []
    for part in parts:
        known = ~missing & ~np.isnan(part)
        margin = kind.of(np.where(known, part, np.nan), weights)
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


class _Bends:
    """The products of a copula's regressors and coordinates that help to guess its gaps."""

    def __init__(
        self, regressors: Floats, coordinates: list[_Coordinate], informs: NDArray[np.bool_], weights: Floats
    ) -> None:
        n_complete = len(regressors) - 1
        self._scores = scores = np.vstack([regressors[1:], *(own.known_scores for own in coordinates)])
        self._sources = np.array([*range(-n_complete, 0), *(own.source for own in coordinates)])
        self._informs = np.append(np.ones(n_complete, bool), informs[self._sources[n_complete:]])
        self.products = find_products(scores, self._sources, self._informs, np.isnan(scores) * 1.0, weights)

    def better_explained(self, usual: _Coordinate, straight: _Coordinate) -> _Coordinate:
        """Of one number's two scales. Under a plain Gaussian copula, none is better explained than the usual one."""
        others = np.flatnonzero(self._informs & (self._sources != usual.source))
        on_usual, on_straight = (
            unexplained_share(own.known_scores, others, self._scores, self.products) for own in (usual, straight)
        )
        return straight if on_straight < _CLEARLY_LESS * on_usual else usual

    def added_to(self, regressors: Floats, first_source: int) -> tuple[Floats, list[_Coordinate]]:
        """The regressors with the products that are always known, and a coordinate for each product that is not.

        Such a coordinate is drawn like any other, and is not recomputed from its parts. It belongs to no column.
        """
        added: list[_Coordinate] = []
        for product in multiplied(self.products, self._scores):
            missing, limit = np.isnan(product), np.full(len(product), np.inf)
            z = np.nan_to_num((product - np.nanmean(product)) / np.nanstd(product))
            if missing.any():
                never, grid = np.zeros(len(z), bool), np.zeros(GRID, np.int64)
                added.append(_Coordinate(first_source + len(added), missing, never, -limit, limit, z, grid, False))
            else:
                regressors = np.vstack([regressors, z])
        return regressors, added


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


def _outcome_columns(study: Study) -> list[Floats]:
    """The strata and the offset, which are known of every row and may tell of its gaps."""
    outcome = study.outcome
    strata = margins.split(outcome.stratum.astype(float), int(outcome.stratum.max()) + 1)
    return strata if outcome.offset is None else [*strata, outcome.offset]
