"""What a row's known cells say about its gaps, with no outcome. It is saved with a fit, so it holds no one's values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy import special

from bayesift.arrays import Floats, Ints
from bayesift.data.gaps import margins
from bayesift.data.gaps.cells import Gaps, TermBuilder, level_counts
from bayesift.data.gaps.margins import Margin
from bayesift.data.saved import DesignSizes, require, require_shape
from bayesift.data.values.variables import Variables
from bayesift.data.values.wild import tamed

_FEWEST_PATIENTS = 5
_MOST_GROUPS, _FEW_VALUES = 50, 12
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class ColumnModel:
    """A Gaussian copula whose margins are pooled over at least five patients a value."""

    MEAN_DRAWS: ClassVar[int] = 64
    """How many draws an expected value is the mean of."""

    names: tuple[str, ...]
    n_levels: tuple[int, ...]
    margins: tuple[Margin, ...]
    correlation: Floats
    """Both are by coordinate."""

    @classmethod
    def of(cls, tables: Sequence[Gaps], variables: Variables, weights: Floats, patient: Ints | None) -> ColumnModel:
        """`tables` are completions of the same rows. A column that too few patients have is left out."""
        names, counts, found = [], [], []
        scores: list[Floats] = []
        weights = np.tile(weights, len(tables)) / len(tables)
        for k, n_levels in enumerate(level_counts(tables[0].names, variables)):
            observed = np.where(tables[0].missing[k], np.nan, tables[0].cells[k])
            support = _pooled_values(observed, patient, is_factor=n_levels > 0)
            if len(support):
                completed = np.concatenate([table.cells[k] for table in tables])
                nearest = support[np.searchsorted((support[1:] + support[:-1]) / 2, completed)]
                if n_levels:
                    nearest = np.where(nearest == completed, nearest, np.nan)
                parts = margins.split(nearest, n_levels)
                own = [Margin.of(part, weights) for part in parts]
                names.append(tables[0].names[k])
                counts.append(n_levels)
                found += own
                scores += map(Margin.score_of, own, parts)
        correlation = _latent_correlation(np.reshape(scores, (len(found), len(weights))), weights)
        return cls(tuple(names), tuple(counts), tuple(found), correlation)

    def independent(self) -> ColumnModel:
        """The model in which no column says anything about another."""
        return replace(self, correlation=np.eye(len(self.margins)))

    def designs(
        self, builder: TermBuilder, cells: Floats, variables: Variables, count: int
    ) -> Iterator[tuple[Ints, Floats]]:
        """Some of the rows with gaps at a time, and draws of their design: columns by rows by `count`.

        Only the builder's own sources are consulted. Every row gets the same random numbers, in any company.
        """
        names = builder.sources
        rows = np.flatnonzero(np.isnan(cells).any(axis=0))
        cells = _with_typical(cells, names, set(self.names), variables)
        starts = np.cumsum([0, *map(margins.n_coordinates, self.n_levels)])
        place = {name: k for k, name in enumerate(self.names)}
        modelled = [(k, place[name]) for k, name in enumerate(names) if name in place]
        spans = {k: np.arange(starts[own], starts[own + 1]) for k, own in modelled}
        known = np.full((len(self.margins), len(rows)), np.nan)
        for k, own in modelled:
            known[spans[k]] = margins.split(cells[k, rows], self.n_levels[own])
        reliability = np.array([margin.reliability for margin in self.margins])
        scores = np.reshape(list(map(Margin.score_of, self.margins, known)), known.shape)
        informs = ~np.isnan(known) & (reliability[:, None] > 1e-9)
        patterns = np.packbits(np.vstack([np.isnan(cells[:, rows]), informs]), axis=0).T
        pattern_of = np.unique(patterns, axis=0, return_inverse=True)[1].ravel()
        order, noise = np.argsort(pattern_of, kind="stable"), _even_normals(len(self.margins), count)
        size = max(1, _CELLS_AT_ONCE // (count * len(names)))
        for members in np.split(order, np.flatnonzero(np.diff(pattern_of[order])) + 1) if len(rows) else ():
            lacking = [k for k in spans if np.isnan(cells[k, rows[members[0]]])]
            unknown = np.concatenate([np.zeros(0, np.int64), *(spans[k] for k in lacking)])
            seen = np.flatnonzero(informs[:, members[0]])
            slopes, root = self._regression(unknown, seen, reliability[seen])
            for part in np.split(members, range(size, len(members), size)):
                normals = (slopes @ scores[np.ix_(seen, part)])[:, :, None] + (root @ noise[unknown])[:, None]
                drawn = {at: self.margins[at].value_at(z) for at, z in zip(unknown.tolist(), normals, strict=True)}
                filled = np.repeat(cells[:, rows[part], None], count, axis=2)
                for k in lacking:
                    filled[k] = margins.joined(np.array([drawn[at] for at in spans[k].tolist()]))
                x = builder.build(filled.reshape(len(names), -1)).reshape(-1, len(part), count)
                yield rows[part], _defined(x)

    def fill(self, x: Floats, builder: TermBuilder, cells: Floats, variables: Variables) -> None:
        """Overwrites the builder's design columns, on the rows with gaps, with their expected values."""
        for rows, drawn in self.designs(builder, cells, variables, self.MEAN_DRAWS):
            x[:, rows] = drawn.mean(axis=2)

    def _regression(self, unknown: Ints, seen: Ints, reliability: Floats) -> tuple[Floats, Floats]:
        """Slopes on the scores, and a root of what is left. A coarse value is a noisy measurement of its normal."""
        between = self.correlation[np.ix_(seen, unknown)]
        among = self.correlation[np.ix_(seen, seen)] + np.diag(1 / reliability - 1)
        slopes = np.linalg.solve(among, between).T
        left = self.correlation[np.ix_(unknown, unknown)] - slopes @ between
        return slopes / reliability, np.asarray(np.linalg.cholesky(left), dtype=float)

    def check_saved(self, sizes: DesignSizes) -> None:
        count = sum(map(margins.n_coordinates, self.n_levels))
        require(len(self.names) == len(self.n_levels) and len(self.margins) == count)
        require_shape((count, count), self.correlation)
        require((np.linalg.eigvalsh(self.correlation) > 0).all())


def _pooled_values(observed: Floats, patient: Ints | None, is_factor: bool) -> Floats:
    """The values that five patients share or, where values are many, the means of groups of five or more."""
    known = ~np.isnan(observed)
    cells = observed[known] if is_factor else tamed(observed[known])
    values = np.sort(cells)
    copies = 1
    if patient is not None:
        values, owners = np.unique([cells, patient[known]], axis=1)
        copies = int(np.bincount(owners.astype(np.int64), minlength=1).max(initial=1))
    distinct, counts = np.unique(values, return_counts=True)
    common = counts >= _FEWEST_PATIENTS
    if is_factor or (len(distinct) <= _FEW_VALUES and counts[common].sum() >= 0.8 * len(values)):
        return distinct[common]
    n_groups = min(_MOST_GROUPS, len(values) // (_FEWEST_PATIENTS * copies))
    groups = np.array_split(values, n_groups) if n_groups else []
    return np.unique([group[0] if group[0] == group[-1] else group.mean() for group in groups])


def _latent_correlation(scores: Floats, weights: Floats) -> Floats:
    """To first order, two scores' covariance is their normals' correlation times their variances."""
    covariance = (scores * weights) @ scores.T / weights.sum()
    variance = np.maximum(np.diag(covariance), 1e-9)
    correlation = np.clip(covariance / np.outer(variance, variance), -1, 1)
    np.fill_diagonal(correlation, 1.0)
    # Rounding hides what any one patient adds. It comes first, since the matrix must end up positive definite.
    values, vectors = np.linalg.eigh(np.round(correlation, 2))
    ridge = margins.shrinkage(len(scores), weights.sum()) / weights.sum() + 0.002
    correlation = (vectors * (np.maximum(values, 0) + ridge)) @ vectors.T
    return correlation / np.sqrt(np.outer(np.diag(correlation), np.diag(correlation)))


def _with_typical(cells: Floats, names: Sequence[str], modelled: set[str], variables: Variables) -> Floats:
    """The gaps of a column that the model lacks take its typical value."""
    cells = cells.copy()
    for k in np.flatnonzero(np.isnan(cells).any(axis=1)).tolist():
        if names[k] not in modelled:
            variable = variables[names[k]]
            typical = variable.typical if variable.numeric else variable.levels.index(str(variable.typical))
            cells[k, np.isnan(cells[k])] = typical
    return cells


def _even_normals(rows: int, count: int) -> Floats:
    """Each row holds evenly spaced normal quantiles, shuffled, in mirrored halves."""
    random, half = np.random.RandomState(0), count // 2
    sizes = special.ndtri(0.5 + (np.arange(half) + 0.5) / count)
    first = np.reshape([random.permutation(sizes) * random.choice([-1, 1], half) for _ in range(rows)], (rows, half))
    return np.hstack([first, -first])


def _defined(x: Floats) -> Floats:
    """A draw that leaves a term undefined takes the mean of the row's other draws."""
    if not (undefined := np.isnan(x)).any():
        return x
    with np.errstate(invalid="ignore"):
        return np.where(undefined, (np.nansum(x, axis=2) / (~undefined).sum(axis=2))[:, :, None], x)
