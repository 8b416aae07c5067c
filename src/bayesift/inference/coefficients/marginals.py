"""Each coefficient's distribution given that it is in the model: a mixture of normals or t's, solved exactly.

A posterior that is neither enters as many narrow normals, made from its exact draws or from its density.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesift.arrays import Floats, Ints, joined
from bayesift.data.saved import DesignSizes, require_indices, require_shape
from bayesift.inference.coefficients.mixture import Mixture
from bayesift.inference.coefficients.sparse import INTERCEPT

ENOUGH_DRAWS = 1000
"""With fewer draws than this, a column's limits would be rougher than those of the normal approximation."""
_SLICES = 500


@dataclass(frozen=True)
class Marginals:
    """Components of several columns' mixtures, on the user's scale. Weights need not add to 1."""

    column: Ints
    weight: Floats
    mean: Floats
    scale: Floats
    df: Floats

    @classmethod
    def of(cls, mixture: Mixture, sd: Floats) -> Marginals:
        """A column with few draws keeps its normal distributions, even where the mixture has exact draws."""
        is_exact, parts = np.isin(np.arange(len(mixture.picks)), mixture.exact_rows), []
        drawn = well_drawn_columns(mixture)
        for stack, (rows, which) in zip(mixture.stacks, mixture.by_stack(mixture.picks), strict=True):
            weight = np.bincount(which, minlength=len(stack.mean))
            replaced = np.bincount(which, is_exact[rows], len(stack.mean))[:, None] > 0
            scale, unit = np.linalg.norm(stack.factor.astype(float), axis=2), np.append(sd, 1.0)[stack.columns]
            wanted = (stack.columns != INTERCEPT) & ~(replaced & np.isin(stack.columns, drawn))
            parts.append(cls.where(wanted, stack.columns, weight, stack.mean / unit, scale / unit, stack.df))
        if len(drawn):
            draws = mixture.draws
            column = np.append(draws.columns, INTERCEPT)[draws.place[is_exact]]
            wanted = np.isin(column, drawn)
            parts.append(cls._of_draws(column[wanted], draws.values[is_exact][wanted] / sd[column[wanted]]))
        return cls.join(parts)

    @classmethod
    def _of_draws(cls, column: Ints, values: Floats) -> Marginals:
        """Each column's draws, sorted and cut into equal slices, each of which is all but a point at its mean."""
        order = np.lexsort((values, column))
        present, group, counts = np.unique(column[order], return_inverse=True, return_counts=True)
        rank = np.arange(len(order)) - (np.cumsum(counts) - counts)[group]
        slices, member = np.unique(group * _SLICES + rank * _SLICES // counts[group], return_inverse=True)
        weight = np.bincount(member).astype(float)
        mean = np.bincount(member, values[order]) / weight
        return cls(
            present[slices.astype(np.int64) // _SLICES],
            weight,
            mean,
            1e-9 * np.abs(mean) + 1e-300,
            np.full(len(mean), np.inf),
        )

    @classmethod
    def where(
        cls, wanted: np.ndarray, columns: Ints, weight: np.ndarray, mean: Floats, scale: Floats, df: Floats
    ) -> Marginals:
        """The wanted cells of a table of distributions by columns."""
        rows = np.nonzero(wanted)[0]
        return cls(columns[wanted], weight[rows].astype(float), mean[wanted], scale[wanted], df[rows].astype(float))

    @classmethod
    def join(cls, parts: Iterable[Marginals]) -> Marginals:
        empty = cls(np.zeros(0, np.int64), *np.zeros((4, 0)))
        return joined([empty, *parts])

    def take(self, which: np.ndarray) -> Marginals:
        return Marginals(*(values[which] for values in vars(self).values()))

    def only(self, columns: Ints) -> Marginals:
        return self.take(np.isin(self.column, columns))

    def summarise(self, columns: Ints, level: float) -> Floats:
        """The columns by mean, sd, lower and upper. NaN for a column without components."""
        present, group = np.unique(self.column, return_inverse=True)
        weight = self.weight / np.bincount(group, self.weight)[group]
        mean = np.bincount(group, weight * self.mean)
        # Near saturation a t has too few degrees of freedom for a variance; the scale then stands in for it.
        inflation = 1 + 2 / np.where(self.df > 2, self.df - 2, np.inf)
        sd = np.sqrt(np.bincount(group, weight * (inflation * self.scale**2 + (self.mean - mean[group]) ** 2)))
        ends = [self._quantiles(group, weight, share) for share in ((1 - level) / 2, (1 + level) / 2)]
        table = np.vstack([np.column_stack([mean, sd, *ends]), np.full(4, np.nan)])
        return table[np.where(np.isin(columns, present), np.searchsorted(present, columns), -1)]

    def sample(self, column: int, n: int, random: np.random.RandomState) -> Floats:
        own = np.flatnonzero(self.column == column)
        if not len(own):
            return np.full(n, np.nan)
        picks = random.choice(own, n, p=self.weight[own] / self.weight[own].sum())
        # Stratified, so that a histogram is smooth.
        shares = (random.permutation(n) + 0.5) / n
        return self.mean[picks] + self.scale[picks] * special.stdtrit(self.df[picks], shares)

    def _quantiles(self, group: Ints, weight: Floats, share: float) -> Floats:
        """By bisection between the least and the greatest of the components' own quantiles."""
        dfs, which = np.unique(self.df, return_inverse=True)
        own = self.mean + self.scale * special.stdtrit(dfs, share)[which]
        low, high = (np.full(group.max(initial=-1) + 1, start) for start in (np.inf, -np.inf))
        np.minimum.at(low, group, own)
        np.maximum.at(high, group, own)
        mixed = (high > low)[group]
        group = group[mixed]
        weight, mean, scale, df = (values[mixed] for values in (weight, self.mean, self.scale, self.df))
        for _ in range(30):
            middle = (low + high) / 2
            z = (middle[group] - mean) / scale
            below = special.ndtr(z) if np.isinf(dfs).all() else special.stdtr(df, z)
            short = np.bincount(group, weight * below, len(middle)) < share
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return (low + high) / 2

    def check_saved(self, sizes: DesignSizes) -> None:
        require_shape((len(self.column),), *vars(self).values())
        require_indices(self.column, below=sizes.columns)


def well_drawn_columns(mixture: Mixture) -> Ints:
    """The design columns that are in enough draws to be summarised from them. None without exact draws."""
    if not len(mixture.exact_rows):
        return np.zeros(0, np.int64)
    draws = mixture.draws
    return draws.columns[(draws.counts >= ENOUGH_DRAWS) & (draws.columns != INTERCEPT)]
