"""The columns' joint model, which proposes values for the gaps: a Gaussian copula, sampled along with them.

Each coordinate of a column with gaps is a normal regression on the complete columns and on the coordinates before it.
A value that few rows share fixes its normal, a common one bounds it, and a gap leaves it free. The regressions have
their own intercepts and variances, so the rows with gaps may differ from the others.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.gaps import margins
from bayesift.data.gaps.cells import level_counts
from bayesift.data.gaps.margins import Margin
from bayesift.data.study import Study, Survival
from bayesift.runtime.simd import LANES, aligned_zeros, padded
from bayesift.search.gaps.copula_kernels import GRID, GRID_REACH, Latents, draw_precision, move_bounded, propose
from bayesift.search.gaps.units import units_of

_SHARED_FIELDS = (
    "n_regressors",
    "ridge",
    "is_binary",
    "bounded_starts",
    "bounded_units",
    "low",
    "high",
    "gap_starts",
    "gap_coordinates",
    "grid",
)
_COMMON = 0.08
"""A value with this share of the rows is an interval of its normal, and not a point."""


class Copula:
    """What stays the same throughout. A gap is told only by the `shared` columns, or by all if that is None."""

    def __init__(self, study: Study, shared: Collection[str] | None) -> None:
        gaps = study.gaps
        assert gaps is not None
        self.unit_of_row, first_rows = units_of(study)
        self.weights = weights = study.outcome.weights[first_rows]
        n_levels, lacking = level_counts(gaps.names, study.encoder.variables), gaps.missing.sum(axis=1)
        informs = [shared is None or name in shared for name in gaps.names]
        known = [
            part
            for k in np.flatnonzero((lacking == 0) & informs)
            for part in margins.split(gaps.cells[k, first_rows], n_levels[k])
        ]
        scores = [Margin.of(part, weights).score_of(part) for part in (*known, *_outcome_columns(study, first_rows))]
        self.regressors = np.array([np.ones(len(weights)), *(z / z.std() for z in scores if z.std() > 1e-9)])

        parts: list[Floats] = []
        missing, n_shared, first_coordinate = [], 0, np.zeros(len(lacking), np.int64)
        nested: list[slice] = []
        for k in sorted(np.flatnonzero(lacking), key=lambda k: (not informs[k], lacking[k])):
            own = gaps.missing[k, first_rows]
            first_coordinate[k] = len(parts)
            parts += margins.split(np.where(own, np.nan, gaps.cells[k, first_rows]), n_levels[k])
            missing += [own] * (len(parts) - first_coordinate[k])
            n_shared = len(parts) if informs[k] else n_shared
            if len(parts) - first_coordinate[k] > 1:
                nested.append(slice(first_coordinate[k], len(parts)))
        self.n_regressors = len(self.regressors) + np.minimum(np.arange(len(parts)), n_shared)
        self.ridge = np.array(
            [margins.shrinkage(k, weights @ ~own) for k, own in zip(self.n_regressors, missing, strict=True)]
        )
        self._lay_out(np.array(parts), np.array(missing))
        place = np.zeros((len(parts), len(weights)), np.int64)
        place[self.gap_coordinates, self.gap_units] = np.arange(len(self.gap_units))
        self.nested = [place[factor][:, missing[factor.start]] for factor in nested]
        """For each factor of several coordinates, where their gaps stand among all."""
        column, row = np.nonzero(gaps.missing)
        self.unit_of_gap = self.unit_of_row[row]
        self.place_of_gap = place[first_coordinate[column], self.unit_of_gap]
        # A column that a fold never sees keeps its stand-ins.
        self.is_frozen, self.stand_ins = np.all(gaps.missing, axis=1)[column], gaps.cells[gaps.missing]

    def _lay_out(self, parts: Floats, missing: np.ndarray) -> None:
        self.gap_units, self.gap_coordinates = map(np.ascontiguousarray, np.nonzero(missing.T))
        self.gap_starts = np.searchsorted(self.gap_units, np.arange(parts.shape[1] + 1))
        is_bounded, (self.start, low, high) = ~missing, np.zeros((3, *parts.shape))
        self.grid, self.is_binary = np.zeros((len(parts), GRID)), np.zeros(len(parts), np.int64)
        for a, part in enumerate(parts):
            margin, known = Margin.of(part, self.weights), ~np.isnan(part)
            rank = np.searchsorted(margin.values, np.where(known, part, margin.values[0]))
            is_bounded[a, known & (margin.shares[rank] < _COMMON) & (len(margin.values) > 2)] = False
            self.start[a], self.is_binary[a] = margin.score_of(part), len(margin.values) <= 2
            low[a], high[a] = np.where(known, [margin.cuts[rank], margin.cuts[rank + 1]], [[-np.inf], [np.inf]])
            self.grid[a] = margin.value_at(((2 * np.arange(GRID) + 1) / GRID - 1) * GRID_REACH)
        self.bounded_starts = np.append(0, np.cumsum(is_bounded.sum(axis=1)))
        self.bounded_units, self.low, self.high = np.nonzero(is_bounded)[1].copy(), low[is_bounded], high[is_bounded]


def _outcome_columns(study: Study, rows: Ints) -> list[Floats]:
    """The strata and the offset, which are known of every row and may tell of its gaps."""
    outcome = study.outcome
    if isinstance(outcome, Survival):
        n_strata = int(outcome.stratum.max()) + 1
        return margins.split(outcome.stratum[rows].astype(float), n_strata)
    return [] if outcome.offset is None else [outcome.offset[rows]]


class CopulaChain:
    """One chain's normals, from which it draws the copula's regressions and proposes new values for the gaps."""

    def __init__(self, copula: Copula, z: Floats | None) -> None:
        self._copula, (n_latent, n_units), n_fixed = copula, copula.start.shape, len(copula.regressors)
        self._all = np.vstack([copula.regressors, copula.start if z is None else z])
        self.z, width = self._all[n_fixed:], len(self._all)
        self._products = np.zeros((width, width))
        self._products[:n_fixed, :n_fixed] = (copula.regressors * copula.weights) @ copula.regressors.T
        self._places = copula.gap_coordinates * n_units + copula.gap_units
        self._is_weighted, self._df = (copula.weights != 1).any(), copula.weights.sum() + 2
        self._latents = Latents(
            n_units=n_units,
            n_fixed=n_fixed,
            n_latent=n_latent,
            **{name: getattr(copula, name) for name in _SHARED_FIELDS},
            z=self.z,
            proposed=np.zeros(len(copula.gap_units)),
            values=np.zeros(len(copula.gap_units)),
            products=self._products,
            precision=np.zeros((n_latent, width)),
            pull=np.zeros(self.z.shape),
            factor=aligned_zeros(width + 1, padded(width) + LANES),
            vector=aligned_zeros(padded(width) + LANES),
            moves=np.zeros(n_units),
        )

    def propose(self, rng: np.random.Generator, angle: float, is_whole: bool) -> Floats:
        """A value for each gap. The move leaves the copula invariant, so only the outcome decides whether to accept.

        At a right `angle` the values are independent of the present ones. Less keeps them near, and more mirrors them.
        Unless the move `is_whole`, the regressions and the bounded normals stay as they are.
        """
        copula, latents = self._copula, self._latents
        if is_whole or not latents.precision.any():
            weighted = self.z * copula.weights if self._is_weighted else self.z
            np.matmul(weighted, self._all.T, out=self._products[-len(self.z) :])
            draw_precision(latents, rng.chisquare(self._df, len(self.z)), rng.standard_normal(latents.precision.shape))
        np.matmul(latents.precision, self._all, out=latents.pull)
        if is_whole:
            move_bounded(latents, rng.standard_exponential(len(copula.low)), rng.random(len(copula.low)))
        propose(latents, angle, rng.standard_normal(len(latents.values)))
        for places in copula.nested:
            latents.values[places[0]] = margins.joined(latents.values[places])
        return np.where(copula.is_frozen, copula.stand_ins, latents.values.take(copula.place_of_gap))

    def accept(self, units: np.ndarray) -> None:
        moved = units.take(self._copula.gap_units)
        self.z.put(self._places[moved], self._latents.proposed[moved])
