"""What the background adds to the draws: for each column, a mean and a standard deviation.

A model's own columns have their whole effects in the mixture, so the background speaks for a column only in the draws
that lack it. Its doubt is summarised as independent noise, sized to give a new row the right variance on average. The
true covariance would span the patients, and could not be shared.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.saved import DesignSizes, require, require_indices, require_shape
from bayesift.inference.coefficients.noise import shared_normals

if TYPE_CHECKING:
    from bayesift.scores.background.problem import BackgroundProblem, Conditional

STREAMS = 64
"""The columns take turns at this many rows of noise."""
_MOST_LEVERAGE = 0.9


class Group(NamedTuple):
    """Sampled models of one width, with the background given each."""

    weight: Floats
    columns: Ints
    beta: Floats
    variances: Floats
    background: Conditional


def by_width(problem: BackgroundProblem, sample: Sequence[Model]) -> list[Group]:
    """The weights of all the groups add to 1."""
    counts = Counter(sample)
    batch, groups = problem.fitted(list(counts)), []
    weight = np.array(list(counts.values())) * np.isfinite(batch.log_bayes_factor)
    for k in np.unique(batch.widths[weight > 0]):
        at = np.flatnonzero((batch.widths == k) & (weight > 0))
        place = (np.cumsum(batch.widths) - batch.widths)[at, None] + np.arange(k)
        columns, variances = batch.columns[place], batch.variances[at]
        given = problem.given(columns, variances)
        groups.append(Group(weight[at] / weight.sum(), columns, batch.beta[place], variances, given))
    return groups


@dataclass(frozen=True)
class SmallEffects:
    """Per standard deviation of each column."""

    columns: Ints
    mean: Floats
    sd: Floats

    @classmethod
    def of(cls, problem: BackgroundProblem, sample: Sequence[Model]) -> SmallEffects:
        groups, expansion, likelihood = by_width(problem, sample), problem.expansion, problem.family.likelihood
        mean = problem.coefficients(np.sum([own.weight @ own.background.coordinates for own in groups], axis=0))
        absent = np.ones(len(mean))
        for own in groups:
            np.subtract.at(mean, own.columns, own.weight[:, None] * own.background.shares)
            np.subtract.at(absent, own.columns, own.weight[:, None])
        columns = np.sort(problem.basis.columns)
        absent = np.where(absent > 1e-9, absent, 0.0)[columns]
        mean = mean[columns] / np.where(absent > 0, absent, np.inf)

        # The doubt about a row that was fitted grows, for one that was not, by its leverage.
        variance = np.sum([own.weight @ own.background.variance for own in groups], axis=0)
        leverage = min(variance @ expansion.information / problem.family.n_units, _MOST_LEVERAGE)
        doubt = variance @ (expansion.directions**2 @ likelihood.prior_weight) / (1 - leverage)
        unit = problem.family.unit_of_score * problem.sd[columns] / problem.columns.scale[columns]
        return cls(columns, unit * mean, unit * np.sqrt(doubt * absent / len(columns)))

    @classmethod
    def averaged(cls, parts: Sequence[SmallEffects]) -> SmallEffects:
        """Over completed tables. A mean counts by how many of its table's draws it speaks for."""
        columns = functools.reduce(np.union1d, [part.columns for part in parts])
        mean, sd = np.array([part.at(columns) for part in parts]).transpose(1, 0, 2)
        total = (sd**2).sum(axis=0)
        return cls(columns, (sd**2 * mean).sum(axis=0) / np.maximum(total, 1e-300), np.sqrt(total / len(parts)))

    def at(self, columns: Ints) -> tuple[Floats, Floats]:
        """The means and standard deviations of any columns, with zeros for those that it lacks."""
        place = np.searchsorted(self.columns, columns).clip(max=len(self.columns) - 1)
        is_held = self.columns[place] == columns
        return self.mean[place] * is_held, self.sd[place] * is_held

    def noise(self, columns: Ints) -> Floats:
        """Draws by these columns."""
        return shared_normals(STREAMS)[columns % STREAMS].T * (self.at(columns)[1] * _signs(columns))

    def loadings(self, x: Floats, columns: Ints) -> Floats:
        """For standardised rows by these columns: each row's multiples of the streams of noise."""
        parts = x * (self.at(columns)[1] * _signs(columns))
        stream = columns % STREAMS
        sums = np.array([np.bincount(stream, row, STREAMS) for row in parts]).reshape(len(x), STREAMS)
        # Columns that share a stream would add or cancel by chance, so each row gets back its own variance.
        wanted, found = (np.einsum("rc,rc->r", own, own) for own in (parts, sums))
        return sums * np.sqrt(wanted / np.maximum(found, 1e-300))[:, None]

    def check_saved(self, sizes: DesignSizes) -> None:
        require_shape((len(self.columns),), self.columns, self.mean, self.sd)
        require_indices(self.columns, below=sizes.columns)
        require(len(self.columns) > 0 and (np.diff(self.columns) > 0).all())


def _signs(columns: Ints) -> Floats:
    """They look random, so that correlated columns in one stream do not add up."""
    return 1.0 - 2 * ((columns * columns * 2654435761 >> 20) & 1)
