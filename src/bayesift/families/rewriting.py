"""A likelihood whose design changes while it is in use, and what a change to one row does to it."""

from __future__ import annotations

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.study import Response, Study
from bayesift.families import grouped
from bayesift.families.base import RESIDUAL, WEIGHT, BoundFamily, Likelihood, Point, lay_out
from bayesift.families.columns import Columns
from bayesift.families.cox_periods import trend_by_row
from bayesift.families.family import LikelihoodOptions
from bayesift.families.registry import FAMILIES, GLM_FAMILIES
from bayesift.runtime.jit import kernel
from bayesift.runtime.simd import LANES, aligned_zeros, load, splat, store, total
from bayesift.runtime.structs import Struct, pointer


class _Targets(Struct):
    likelihood: Likelihood
    columns: Ints
    inverse_scale: Floats
    places: Ints
    ones: Floats
    """A column of ones, as the likelihood would hold it."""
    n_blocks: int
    blocks: Ints


class LiveDesign:
    """Some rows of some design columns. Make it before any workspace, since it may change the likelihood's size."""

    def __init__(self, study: Study, family: BoundFamily, facts: Columns, columns: Ints, rows: Ints) -> None:
        self._family, self._columns, likelihood = family, columns, family.likelihood
        self._is_least_squares = FAMILIES[study.family].closed_form and study.outcome.cluster is None
        ones = self._expand(study, facts) if self._is_least_squares else likelihood.x[-1]
        if likelihood.has_indicators and likelihood.indicators.step[columns].any():
            likelihood.has_indicators = False
        places = np.flatnonzero(np.isin(family.rows, rows))
        self._places = places[np.argsort(family.rows[places], kind="stable")]
        # Where effects change with time a row has a place in each period, and some columns carry that period's trend.
        self._row_of_place, self._trend = np.searchsorted(rows, family.rows[self._places]), None
        if study.terms.periods:
            trend = trend_by_row(study, family)[self._places]
            self._trend = np.where(study.terms.varying[columns, None], trend, 1.0)
        self._block = np.searchsorted(family.blocks, self._places, side="right") - 1
        self._deaths = np.maximum(np.add.reduceat(likelihood.y, family.blocks[:-1]), 1.0)
        scale = facts.scale[columns]
        self._targets = _Targets(
            likelihood=likelihood,
            columns=columns,
            inverse_scale=np.divide(1.0, scale, out=np.zeros(len(scale)), where=scale > 0),
            places=self._places,
            ones=ones,
            n_blocks=len(family.blocks) - 1,
            blocks=family.blocks,
        )
        self._outcome = study.outcome.take(rows)

    def _expand(self, study: Study, facts: Columns) -> Floats:
        """Gives a least-squares likelihood its rows back, each times the root of its weight, which is returned."""
        likelihood, rows = self._family.likelihood, self._family.rows
        root = lay_out(np.sqrt(study.outcome.weights), rows)
        x = aligned_zeros(len(study.x) + 1, len(rows))
        for column in np.flatnonzero(facts.scale > 0):
            x[column] = lay_out(study.x[column] - facts.origin[column], rows) * root / facts.scale[column]
        x[-1] = FAMILIES[study.family].bind(study.outcome, LikelihoodOptions()).likelihood.y * root
        likelihood.x, likelihood.y, likelihood.n = x, x[-1], len(rows)
        likelihood.offset, likelihood.prior_weight = np.zeros(len(rows)), np.full(len(rows), 1 / self._family.n_units)
        return root

    def add(self, change: Floats) -> None:
        """`change` is columns by rows, on the user's scale. The columns stay centred."""
        _add(self._targets, self._by_place(change))

    def _by_place(self, change: Floats) -> Floats:
        return change if self._trend is None else change.take(self._row_of_place, axis=1) * self._trend

    def log_ratios(
        self, change: Floats, beta: Floats, eta: Floats, point: Point, power: float, rng: np.random.Generator
    ) -> Floats:
        """What each row's log likelihood, for one of its copies, would gain from its own part of a change.

        `beta` is by design column, and `eta` and `point` go with it. What they leave open is drawn here, under this
        power of the likelihood: the residual variance and the intercept, each cluster's effect, or the level of each
        stratum's hazard.
        """
        likelihood, places, outcome = self._family.likelihood, self._places, self._outcome
        shift = (beta[self._columns] * self._targets.inverse_scale) @ self._by_place(change)
        if self._is_least_squares:
            n, residual = self._family.n_units * power, likelihood.y - eta[: likelihood.n]
            variance = max(float(residual @ residual), 1e-12) * power / rng.chisquare(n)
            own = residual[places] / self._targets.ones[places] - rng.normal(0, np.sqrt(variance / n))
            return shift * (own - shift / 2) / variance
        count, weight = np.maximum(likelihood.count[places], 1.0), point.rows[WEIGHT, places]
        if isinstance(outcome, Response) and FAMILIES[outcome.family].has_intercept:
            family, (effect, doubt) = GLM_FAMILIES[outcome.family], self._cluster_effects(point, rng)
            if family.closed_form:
                return shift * (point.rows[RESIDUAL, places] - weight * (doubt + shift / 2)) / count
            now = eta[places] + (effect + doubt)
            before, after = family.log_density(outcome, np.array([now, now + shift]), point.dispersion or 1.0)
            return after - before
        events, growth = likelihood.y[places], np.expm1(np.minimum(shift, 300))
        if not self._family.in_time:
            # In a matched set with several cases, each person is one with a chance that the others set.
            return events * shift / count - np.log1p(np.minimum(weight / count, 1 - 1e-12) * growth)
        # Given the baseline hazard, each row's events are a Poisson count.
        level = rng.standard_gamma(power * self._deaths) / (power * self._deaths)
        by_place = (events * shift - weight * level[self._block] * growth) / count
        return np.bincount(self._row_of_place, by_place).astype(float)

    def _cluster_effects(self, point: Point, rng: np.random.Generator) -> tuple[Floats | float, Floats | float]:
        """By row, the estimate of its cluster's effect and a draw of that estimate's error."""
        if self._outcome.cluster is None:
            return 0.0, 0.0
        kept, group = point.by_group, self._family.likelihood.groups.of_row[self._places]
        variance = kept[grouped.SIZE, 0] ** 2
        error = rng.normal(0, np.sqrt(variance / (1 + variance * np.maximum(kept[grouped.INFORMATION], 0))))
        return kept[grouped.EFFECT, group], error[group]


@kernel
def _add(targets: _Targets, change: Floats) -> None:
    likelihood, ones, places = targets.likelihood, targets.ones, targets.places
    for j in range(len(change)):
        x, amounts, inverse = likelihood.x[targets.columns[j]], pointer(change[j]), targets.inverse_scale[j]
        for i in range(change.shape[1]):
            x[places[i]] += amounts[i] * inverse * ones[places[i]]
        for block in range(targets.n_blocks):
            moment = mass = splat(0.0)
            for i in range(targets.blocks[block], targets.blocks[block + 1], LANES):
                weight = load(likelihood.prior_weight, i) * load(ones, i)
                moment, mass = moment + weight * load(x, i), mass + weight * load(ones, i)
            mean = total(moment) / max(total(mass), 1e-300)
            for i in range(targets.blocks[block], targets.blocks[block + 1], LANES):
                store(x, i, load(x, i) - load(ones, i) * mean)
