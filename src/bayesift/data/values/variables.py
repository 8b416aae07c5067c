"""What is typical of each source column, and which of its values are wild."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data import limits
from bayesift.data.values import columns

_SHARES = (0.5, 0.1, 0.9)
_BATCH_CELLS = 1 << 20

_CELLS_AT_ONCE = 4_000_000
# A value is wild when the gap between it and the rest of its column is this many times the range of that rest.
_WILD_GAP = 10.0
# No more than one row in this many can be wild. Where more are, long tails are the nature of the table.
_ROWS_PER_WILD_ROW = 100
# With fewer rows than this, the range of the rest says too little.
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Variable:
    """A source column: a number if `levels` is empty, else a factor."""

    typical: float | str
    """The median, or the commonest level."""
    low: float | None = None
    high: float | None = None
    """The 10th and 90th percentiles of a number."""
    levels: tuple[str, ...] = ()

    @classmethod
    def of_factor(cls, name: str, factor: columns.Factor, weights: Floats) -> Variable:
        limits.check_levels(name, len(factor.levels))
        return cls(factor.levels[factor.counts(weights).argmax()], levels=factor.levels)

    @property
    def numeric(self) -> bool:
        return not self.levels


def quantiles(values: Floats, weights: Floats, shares: Sequence[float] | Floats) -> Floats:
    """R's default quantiles of each column (columns by rows), skipping NaN, with rows repeated by weight."""
    if (weights == 1).all():
        ordered, running = np.sort(values, axis=1), None
        total = (~np.isnan(ordered)).sum(axis=1)
    else:
        order = np.argsort(values, axis=1)
        ordered = np.take_along_axis(values, order, axis=1)
        running = np.cumsum(np.where(np.isnan(ordered), 0, weights[order]), axis=1)
        total = running[:, -1]

    def at(ranks: Floats) -> Floats:
        if running is not None:
            ranks = np.stack([(running <= rank[:, None]).sum(axis=1) for rank in ranks.T], axis=1)
        return np.take_along_axis(ordered, np.minimum(ranks, len(weights) - 1).astype(int), axis=1)

    ranks = np.outer(np.maximum(total - 1, 0), shares)
    below, above = at(np.floor(ranks)), at(np.ceil(ranks))
    return below + (ranks - np.floor(ranks)) * (above - below)


class Variables(Mapping[str, Variable]):
    """The source columns by name. Numbers are summarised when first asked for, as there may be very many."""

    def __init__(
        self,
        names: Sequence[str],
        factors: dict[str, Variable],
        summaries: Floats | None = None,
        rows: tuple[pd.DataFrame, Floats] | None = None,
    ) -> None:
        """Give either `summaries` (median, low and high of each name) or the `rows` and their weights."""
        self.factors = factors
        self._position = dict(zip(names, range(len(names)), strict=True))
        self._summaries = np.full((len(names), 3), np.nan) if summaries is None else summaries
        self._rows = rows

    def only(self, names: Sequence[str]) -> Variables:
        if len(names) == len(self):
            return self
        factors = {name: self.factors[name] for name in names if name in self.factors}
        return Variables(names, factors, self._summaries[[self._position[name] for name in names]], self._rows)

    def positions(self, names: Sequence[str]) -> Ints:
        return np.array([self._position[name] for name in names], dtype=np.int64)

    def summaries(self, names: Sequence[str]) -> Floats:
        """The median and the 10th and 90th percentiles of these columns; NaN for a factor."""
        positions = self.positions(names)
        if self._rows is not None:
            frame, weights = self._rows
            unknown = np.flatnonzero(np.isnan(self._summaries[positions, 0])).tolist()
            unknown = [k for k in unknown if names[k] not in self.factors]
            if unknown:
                values = columns.block(frame, frame.columns.get_indexer([names[k] for k in unknown]))
                step = max(1, _BATCH_CELLS // len(frame))
                for start in range(0, len(unknown), step):
                    batch = slice(start, start + step)
                    self._summaries[positions[unknown[batch]]] = quantiles(values[batch], weights, _SHARES)
        return self._summaries[positions]

    def __getitem__(self, name: str) -> Variable:
        if name in self.factors:
            return self.factors[name]
        position = self._position[name]
        if np.isnan(self._summaries[position, 0]):
            self.summaries([name])
        return Variable(*self._summaries[position].tolist())

    def __contains__(self, name: object) -> bool:
        return name in self._position

    def __iter__(self) -> Iterator[str]:
        return iter(self._position)

    def __len__(self) -> int:
        return len(self._position)


class WildValues(NamedTuple):
    """Values so far from the rest of their column that they must not set its scale, nor be copied into its gaps."""

    columns: NDArray[np.bool_]
    discount: Floats
    """A factor for each row's weight."""


def wild_values(x: Floats, farthest: Floats) -> WildValues | None:
    """`farthest` is how many standard deviations each column's farthest value lies from its mean."""
    n = x.shape[1]
    most, discount, wild = max(1, n // _ROWS_PER_WILD_ROW), np.ones(n), np.zeros(len(x), dtype=bool)
    # Only values that hold half of a column's variance between them can do harm.
    suspects = np.flatnonzero(farthest**2 > n / (2 * most))
    if n < _FEWEST_ROWS or not len(suspects):
        return None
    for chunk in np.array_split(suspects, 1 + len(suspects) * n // _CELLS_AT_ONCE):
        ascending = np.sort(x[chunk], axis=1)
        for sign, ordered in ((1, ascending), (-1, -ascending[:, ::-1])):
            spans, gaps = ordered[:, -most - 1 : -1] - ordered[:, [most]], np.diff(ordered[:, -most - 1 :])
            for i, at in zip(*np.nonzero((gaps > _WILD_GAP * spans) & (spans[:, :1] > 0)), strict=True):
                wild[chunk[i]] = True
                distance = sign * x[chunk[i]] - ordered[i, most]
                discount = np.minimum(discount, (spans[i, at] / np.maximum(distance, spans[i, at])) ** 2)
        if (discount < 1).sum() > max(most, 2):
            return None
    return WildValues(wild, discount) if wild.any() else None


def tamed(values: Floats) -> Floats:
    """One column's values, with any wild one moved to the nearest that is not."""
    found = wild_values(values[None], np.array([np.inf]))
    if found is None:
        return values
    ordinary = values[found.discount == 1]
    return np.clip(values, ordinary.min(), ordinary.max())
