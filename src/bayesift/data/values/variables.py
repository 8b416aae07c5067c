"""What is typical of each source column."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.data import limits
from bayesift.data.values import columns

_SHARES = (0.5, 0.1, 0.9)
_BATCH_CELLS = 1 << 20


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
