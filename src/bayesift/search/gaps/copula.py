"""The columns' joint model, which proposes values for the gaps: a Gaussian copula, sampled along with them.

Each coordinate of a column with gaps is a normal regression on the complete columns and on the coordinates before it.
A value that few rows share fixes its normal, a common one bounds it, and a gap leaves it free. The regressions have
their own intercepts and variances, so the rows with gaps may differ from the others.
"""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.gaps import margins
from bayesift.data.gaps.cells import level_counts
from bayesift.data.gaps.margins import Margin
from bayesift.data.study import Study, Survival
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.linalg import backward, cholesky, forward
from bayesift.runtime.simd import LANES, aligned_zeros, padded
from bayesift.runtime.structs import IntMatrix, Matrix, Struct
from bayesift.search.gaps.units import units_of

_FIXED, _BOUNDED, _MISSING = range(3)
_COMMON = 0.08
"""A value with this share of the rows is an interval of its normal, and not a point."""
_QUANTILES = 4096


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
        self.nested: list[slice] = []
        for k in sorted(np.flatnonzero(lacking), key=lambda k: (not informs[k], lacking[k])):
            own = gaps.missing[k, first_rows]
            first_coordinate[k] = len(parts)
            parts += margins.split(np.where(own, np.nan, gaps.cells[k, first_rows]), n_levels[k])
            missing += [own] * (len(parts) - first_coordinate[k])
            n_shared = len(parts) if informs[k] else n_shared
            if len(parts) - first_coordinate[k] > 1:
                self.nested.append(slice(first_coordinate[k], len(parts)))
        self.n_regressors = len(self.regressors) + np.minimum(np.arange(len(parts)), n_shared)
        self.ridge = np.array(
            [margins.shrinkage(k, weights @ ~own) for k, own in zip(self.n_regressors, missing, strict=True)]
        )
        self._lay_out(np.array(parts), np.array(missing))
        column, row = np.nonzero(gaps.missing)
        self.unit_of_gap = self.unit_of_row[row]
        self.place_of_gap = first_coordinate[column] * len(weights) + self.unit_of_gap
        # A column that a fold never sees keeps its stand-ins.
        self.is_frozen, self.stand_ins = gaps.missing.all(axis=1)[column], gaps.cells[gaps.missing]

    def _lay_out(self, parts: Floats, missing: np.ndarray) -> None:
        self.kinds = np.where(missing, _MISSING, _BOUNDED)
        self.start, self.low, self.high = np.zeros((3, *parts.shape))
        self.quantiles, self.is_binary = np.zeros((len(parts), _QUANTILES)), np.zeros(len(parts), np.int64)
        for a, part in enumerate(parts):
            margin, known = Margin.of(part, self.weights), ~np.isnan(part)
            rank = np.searchsorted(margin.values, np.where(known, part, margin.values[0]))
            self.kinds[a, known & (margin.shares[rank] < _COMMON) & (len(margin.values) > 2)] = _FIXED
            self.start[a] = margin.score_of(part)
            self.low[a] = np.where(known, margin.cuts[rank], -np.inf)
            self.high[a] = np.where(known, margin.cuts[rank + 1], np.inf)
            ranks = np.searchsorted(np.cumsum(margin.shares)[:-1], (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
            self.quantiles[a], self.is_binary[a] = margin.values[ranks], len(margin.values) <= 2
        self.n_random = int((self.kinds == _BOUNDED).sum()), int(missing.sum())


def _outcome_columns(study: Study, rows: Ints) -> list[Floats]:
    """The strata and the offset, which are known of every row and may tell of its gaps."""
    outcome = study.outcome
    if isinstance(outcome, Survival):
        n_strata = int(outcome.stratum.max()) + 1
        return margins.split(outcome.stratum[rows].astype(float), n_strata)
    return [] if outcome.offset is None else [outcome.offset[rows]]


class _Latents(Struct):
    n_units: int
    n_fixed: int
    n_latent: int
    n_regressors: Ints
    ridge: Floats
    is_binary: Ints
    kinds: IntMatrix
    low: Matrix
    high: Matrix
    quantiles: Matrix
    z: Matrix
    proposed: Matrix
    values: Matrix
    """These three are coordinates by units."""
    products: Matrix
    """Of the regressors and then the coordinates, with each other."""
    precision: Matrix
    """The coordinates' rows of the joint precision matrix."""
    pull: Matrix
    """That times the units."""
    factor: Matrix
    vector: Floats
    lacking: Ints


class CopulaChain:
    """One chain's normals, from which it draws the copula's regressions and proposes new values for the gaps."""

    def __init__(self, copula: Copula, z: Floats | None) -> None:
        self._copula, (n_latent, n_units), n_fixed = copula, copula.start.shape, len(copula.regressors)
        self._all = np.vstack([copula.regressors, copula.start if z is None else z])
        self.z, width = self._all[n_fixed:], len(self._all)
        self._products = np.zeros((width, width))
        self._products[:n_fixed, :n_fixed] = (copula.regressors * copula.weights) @ copula.regressors.T
        self._is_weighted, self._df = (copula.weights != 1).any(), copula.weights.sum() + 2
        self._latents = _Latents(
            n_units=n_units,
            n_fixed=n_fixed,
            n_latent=n_latent,
            **{name: getattr(copula, name) for name in ("n_regressors", "ridge", "is_binary", "kinds", "low", "high")},
            quantiles=copula.quantiles,
            z=self.z,
            proposed=self.z.copy(),
            values=np.zeros(self.z.shape),
            products=self._products,
            precision=np.zeros((n_latent, width)),
            pull=np.zeros(self.z.shape),
            factor=aligned_zeros(width + 1, padded(width) + LANES),
            vector=aligned_zeros(padded(width) + LANES),
            lacking=np.zeros(n_latent, np.int64),
        )

    def propose(self, rng: np.random.Generator, angle: float) -> Floats:
        """A value for each gap. The move leaves the copula invariant, so only the outcome decides whether to accept.

        At a right `angle` the values are independent of the present ones. Less keeps them near, and more mirrors them.
        """
        copula, latents, (n_bounded, n_missing) = self._copula, self._latents, self._copula.n_random
        weighted = self.z * copula.weights if self._is_weighted else self.z
        np.matmul(weighted, self._all.T, out=self._products[-len(self.z) :])
        _draw_precision(latents, rng.chisquare(self._df, len(self.z)), rng.standard_normal(latents.precision.shape))
        np.matmul(latents.precision, self._all, out=latents.pull)
        _propose(latents, angle, rng.random((n_bounded, 2)), rng.standard_normal(n_missing))
        for factor in copula.nested:
            latents.values[factor.start] = margins.joined(latents.values[factor])
        return np.where(copula.is_frozen, copula.stand_ins, latents.values.take(copula.place_of_gap))

    def accept(self, units: np.ndarray) -> None:
        np.copyto(self.z, self._latents.proposed, where=units)


@kernel
def _draw_precision(latents: _Latents, chi_squares: Floats, normals: Floats) -> None:
    """Each regression from its conjugate posterior. A yes/no coordinate's residual variance is 1 by convention."""
    factor, slopes, n_fixed = latents.factor, latents.vector, latents.n_fixed
    for a in range(latents.n_latent):
        for j in range(n_fixed + latents.n_latent):
            latents.precision[a][j] = 0.0
    for a in range(latents.n_latent):
        k, own = latents.n_regressors[a], n_fixed + a
        for i in range(k + 1):
            source = latents.products[i if i < k else own]
            for j in range(i):
                factor[i][j] = source[j]
            factor[i][i] = source[i] + latents.ridge[a] if i < k else source[own] + 1.0
        cholesky(factor, factor, 0, k + 1, 0.0)
        sd = 1.0 if latents.is_binary[a] else 1 / (factor[k][k] * math.sqrt(chi_squares[a]))
        for j in range(k):
            slopes[j] = factor[k][j] + sd * normals[a, j]
        backward(factor, k, slopes)
        for j in range(own + 1):
            slopes[j] = -slopes[j] / sd if j < k else 0.0
        slopes[own] = 1 / sd
        for b in range(a + 1):
            row, weight = latents.precision[b], slopes[n_fixed + b]
            for j in range(own + 1):
                row[j] += weight * slopes[j]


@routine
def _slice_step(latents: _Latents, a: int, unit: int, height: float, along: float) -> None:
    """Moves one bounded normal within its bounds (Neal 2003)."""
    own, z = latents.n_fixed + a, latents.z[a][unit]
    variance = 1 / latents.precision[a][own]
    away = latents.pull[a][unit] * variance
    reach = math.sqrt(away * away - 2 * variance * math.log(1 - height))
    low, high = max(latents.low[a][unit], z - away - reach), min(latents.high[a][unit], z - away + reach)
    latents.z[a][unit] = latents.proposed[a][unit] = moved = low + along * (high - low)
    for b in range(latents.n_latent):
        latents.pull[b][unit] += latents.precision[b][own] * (moved - z)


@kernel
def _propose(latents: _Latents, angle: float, uniforms: Floats, normals: Floats) -> None:
    """A unit's gaps move together, by a Crank-Nicolson step about their conditional mean."""
    factor, step, lacking = latents.factor, latents.vector, latents.lacking
    kept, fresh = math.cos(angle), math.sin(angle)
    used_uniforms = used_normals = 0
    factored = -1
    for unit in range(latents.n_units):
        count, is_same = 0, True
        for a in range(latents.n_latent):
            if latents.kinds[a][unit] == _BOUNDED:
                _slice_step(latents, a, unit, uniforms[used_uniforms, 0], uniforms[used_uniforms, 1])
                used_uniforms += 1
            elif latents.kinds[a][unit] == _MISSING:
                is_same &= lacking[count] == a
                lacking[count], count = a, count + 1
        if not is_same or count != factored:
            for i in range(count):
                for j in range(i + 1):
                    factor[i][j] = latents.precision[lacking[i]][latents.n_fixed + lacking[j]]
            cholesky(factor, factor, 0, count, 0.0)
            factored = count
        for i in range(count):
            step[i] = latents.pull[lacking[i]][unit]
        forward(factor, count, step, step)
        for i in range(count):
            step[i] = (kept - 1) * step[i] + fresh * normals[used_normals + i]
        backward(factor, count, step)
        used_normals += count
        for i in range(count):
            a = lacking[i]
            latents.proposed[a][unit] = z = latents.z[a][unit] + step[i]
            share = 0.5 * math.erfc(-z / math.sqrt(2.0))
            latents.values[a][unit] = latents.quantiles[a][max(0, min(int(share * _QUANTILES), _QUANTILES - 1))]
