"""What a row's known cells say about its gaps, with no outcome. It is saved with a fit, so it holds no one's values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesift.arrays import Floats, Ints
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.gaps import margins
from bayesift.data.gaps.cells import Gaps, TermBuilder, exempt_cells, level_counts
from bayesift.data.gaps.margins import Margin
from bayesift.data.gaps.products import Product, find_products, multiplied
from bayesift.data.saved import DesignSizes, require, require_indices, require_shape
from bayesift.data.terms.encoder import Encoder
from bayesift.data.values.variables import Variables, tamed

_MOST_GROUPS, _FEW_VALUES = 50, 12
_CELLS_AT_ONCE = 2_000_000
_NEW_GAPS = 0.1
"""In choosing products, new rows are expected to lack any cell this often, besides those that the study lacked."""


@dataclass(frozen=True)
class ColumnModel:
    """A Gaussian copula whose margins are pooled over at least five patients a value."""

    MEAN_DRAWS: ClassVar[int] = 64
    """How many draws an expected value is the mean of."""

    names: tuple[str, ...]
    n_levels: tuple[int, ...]
    margins: tuple[Margin, ...]
    """By coordinate."""
    correlation: Floats
    """By coordinate, and then by product."""
    products: tuple[Product, ...] = ()
    product_scales: tuple[tuple[float, float], ...] = ()
    """Each one's mean and standard deviation."""

    @classmethod
    def of(cls, tables: Sequence[Gaps], encoder: Encoder, weights: Floats, patient: Ints | None) -> ColumnModel:
        """`tables` are completions of the same rows, or one table whose gaps are NaN.

        A column that too few patients have is left out.
        """
        names, counts, found = [], [], []
        sources: list[int] = []
        scores: list[Floats] = []
        first, each = tables[0], np.tile(weights, len(tables)) / len(tables)
        applies = np.isnan(exempt_cells(first.observed, first.names, encoder))
        for k, n_levels in enumerate(level_counts(first.names, encoder.variables)):
            observed = np.where(applies[k] & ~first.missing[k], first.cells[k], np.nan)
            support = _pooled_values(observed, patient, is_factor=n_levels > 0)
            if len(support):
                completed = np.concatenate([np.where(applies[k], table.cells[k], np.nan) for table in tables])
                nearest = support[np.searchsorted((support[1:] + support[:-1]) / 2, completed)]
                is_usable = nearest == completed if n_levels else ~np.isnan(completed)
                parts = margins.split(np.where(is_usable, nearest, np.nan), n_levels)
                own = [Margin.of(part, each) for part in parts]
                names.append(first.names[k])
                counts.append(n_levels)
                found += own
                sources += [k] * len(own)
                scores += (np.where(is_usable, z, np.nan) for z in map(Margin.score_of, own, parts))
        table, missing = np.reshape(scores, (len(found), len(each))), first.missing[sources]
        known, informs = np.where(missing, np.nan, table[:, : len(weights)]), np.ones(len(found), bool)
        products = find_products(known, np.array(sources), informs, np.maximum(missing, _NEW_GAPS), weights)
        scales = tuple(_rounded_scale(own, each) for own in multiplied(products, table))
        correlation = _latent_correlation(_with_products(table, products, scales), each)
        return cls(tuple(names), tuple(counts), tuple(found), correlation, tuple(products), scales)

    def independent(self) -> ColumnModel:
        """The model in which no column says anything about another."""
        return replace(self, correlation=np.eye(len(self.correlation)))

    def designs(
        self, builder: TermBuilder, cells: Floats, variables: Variables, count: int
    ) -> Iterator[tuple[Ints, Floats]]:
        """Some of the rows with gaps at a time, and draws of their design: columns by rows by `count`.

        Only the builder's own sources are consulted. Every row gets the same random numbers, in any company.
        """
        names, is_blank = builder.sources, np.isnan(cells)
        rows = np.flatnonzero(is_blank.any(axis=0))
        cells = _with_typical(cells, names, set(self.names), variables)
        starts = np.cumsum([0, *map(margins.n_coordinates, self.n_levels)])
        place = {name: k for k, name in enumerate(self.names)}
        modelled = [(k, place[name]) for k, name in enumerate(names) if name in place]
        spans = {k: np.arange(starts[own], starts[own + 1]) for k, own in modelled}
        coordinates = np.concatenate([np.zeros(0, np.int64), *spans.values()])
        scores = self._known_scores(cells[:, rows], builder, spans)
        reliability = np.array([*(margin.reliability for margin in self.margins), *np.ones(len(self.products))])
        informs = ~np.isnan(scores) & (reliability[:, None] > 1e-9)
        patterns = np.packbits(np.vstack([np.isnan(cells[:, rows]), informs]), axis=0).T
        pattern_of = np.unique(patterns, axis=0, return_inverse=True)[1].ravel()
        order, noise = np.argsort(pattern_of, kind="stable"), _even_normals(len(self.margins), count)
        size = max(1, _CELLS_AT_ONCE // (count * len(names)))
        for batch in np.split(order, range(size, len(order), size)) if len(rows) else ():
            own = cells[:, rows[batch]]
            is_unknown = np.zeros((len(self.margins), len(batch)), bool)
            for k, span in spans.items():
                is_unknown[span] = np.isnan(own[k])
            # Rows that share a pattern share a regression, and all else is done for the whole batch at once.
            normals = {at: np.empty((len(batch), count)) for at in np.flatnonzero(is_unknown.any(axis=1)).tolist()}
            for alike in np.split(np.arange(len(batch)), np.flatnonzero(np.diff(pattern_of[batch])) + 1):
                unknown, seen = (
                    coordinates[is_unknown[coordinates, alike[0]]],
                    np.flatnonzero(informs[:, batch[alike[0]]]),
                )
                slopes, root = self._regression(unknown, seen, reliability[seen])
                drawn = (slopes @ scores[np.ix_(seen, batch[alike])])[:, :, None] + (root @ noise[unknown])[:, None]
                for at, z in zip(unknown.tolist(), drawn, strict=True):
                    normals[at][alike] = z
            filled = np.repeat(own[:, :, None], count, axis=2)
            for k, span in spans.items():
                if (lacks := np.isnan(own[k])).any():
                    parts = [self.margins[at].value_at(normals[at][lacks]) for at in span.tolist()]
                    filled[k, lacks] = margins.joined(np.array(parts))
            x = _built(builder, filled.reshape(len(names), -1), np.repeat(is_blank[:, rows[batch]], count, axis=1))
            yield rows[batch], _defined(x.reshape(-1, len(batch), count))

    def fill(self, x: Floats, builder: TermBuilder, cells: Floats, variables: Variables) -> None:
        """Overwrites the builder's design columns, on the rows with gaps, with their expected values."""
        for rows, drawn in self.designs(builder, cells, variables, self.MEAN_DRAWS):
            x[:, rows] = drawn.mean(axis=2)

    def _known_scores(self, cells: Floats, builder: TermBuilder, spans: dict[int, Ints]) -> Floats:
        """By coordinate and product, and by row. `spans` has the coordinates of each source that the model has."""
        applies = np.isnan(exempt_cells(cells, builder.sources, builder.encoder))
        scores = np.full((len(self.margins), cells.shape[1]), np.nan)
        is_asked = np.zeros(scores.shape, bool)
        for k, span in spans.items():
            parts = margins.split(cells[k], self.n_levels[self.names.index(builder.sources[k])])
            scores[span] = [self.margins[at].score_of(part) for at, part in zip(span, parts, strict=True)]
            scores[np.ix_(span, np.isnan(cells[k]) | ~applies[k])] = np.nan
            is_asked[span] = ~np.isnan(parts)
        scores = _with_products(scores, self.products, self.product_scales)
        # A factor's questions past the one that settles its level say nothing by themselves.
        scores[: len(self.margins)][~is_asked] = np.nan
        return scores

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
        require(len(self.products) == len(self.product_scales) and all(sd > 0 for _, sd in self.product_scales))
        require_indices([part for product in self.products for part in product], below=count)
        require_shape((count + len(self.products),) * 2, self.correlation)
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
    common = counts >= FEWEST_PATIENTS
    if is_factor or (len(distinct) <= _FEW_VALUES and counts[common].sum() >= 0.8 * len(values)):
        return distinct[common]
    n_groups = min(_MOST_GROUPS, len(values) // (FEWEST_PATIENTS * copies))
    groups = np.array_split(values, n_groups) if n_groups else []
    return np.unique([group[0] if group[0] == group[-1] else group.mean() for group in groups])


def _rounded_scale(product: Floats, weights: Floats) -> tuple[float, float]:
    known = ~np.isnan(product)
    mean = np.average(product[known], weights=weights[known])
    sd = np.sqrt(np.average((product[known] - mean) ** 2, weights=weights[known]))
    return round(float(mean), 2), max(float(f"{sd:.2g}"), 0.01)


def _with_products(scores: Floats, products: Sequence[Product], scales: Sequence[tuple[float, float]]) -> Floats:
    standardised = ((own - mean) / sd for own, (mean, sd) in zip(multiplied(products, scores), scales, strict=True))
    return np.vstack([scores, *standardised])


def _latent_correlation(scores: Floats, weights: Floats) -> Floats:
    """To first order, two scores' covariance is their normals' correlation times their variances."""
    known, scores = ~np.isnan(scores) * 1.0, np.nan_to_num(scores)
    covariance = (scores * weights) @ scores.T / np.maximum((known * weights) @ known.T, FEWEST_PATIENTS)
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


def _built(builder: TermBuilder, drawn: Floats, were_blank: NDArray[np.bool_]) -> Floats:
    """A drawn value gives way to its column's stand-in, where the other draws say that the column does not apply."""
    if builder.encoder.exemptions:
        stand_ins = exempt_cells(drawn, builder.sources, builder.encoder)
        drawn = np.where(were_blank & ~np.isnan(stand_ins), stand_ins, drawn)
    return builder.build(drawn, were_blank)


def _defined(x: Floats) -> Floats:
    """A draw that leaves a term undefined takes the mean of the row's other draws."""
    if not (undefined := np.isnan(x)).any():
        return x
    with np.errstate(invalid="ignore"):
        return np.where(undefined, (np.nansum(x, axis=2) / (~undefined).sum(axis=2))[:, :, None], x)
