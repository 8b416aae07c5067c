"""A variable's values cut into cells with round edges, for a chart that is read by hand."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.disclosure import FEWEST_PATIENTS, round_step_below
from bayesift.data.values import columns
from bayesift.data.values.variables import Variable

_MOST_CODES = 10
_MOST_SPREADS = 25
"""How far the cells may reach beyond the middle nine tenths of the rows, in lengths of that stretch."""


@dataclass(frozen=True)
class Cells:
    """The levels of a factor, or the ranges of a number. The first and the last range are open."""

    variable: str
    levels: tuple[str, ...]
    edges: Floats
    """Where each range starts."""
    values: Floats
    """The value that stands for each range. It is the edge itself if the range holds no other."""
    is_rare: NDArray[np.bool_]
    """Whether each cell lies in an outer twentieth of the rows."""
    grain: float = 0.0
    """The precision to which the values were recorded, or 0 if it is very fine."""

    @classmethod
    def of(cls, name: str, variable: Variable, column: pd.Series, count: int) -> Cells:
        """About `count` cells span the middle of the rows. The rest reach to the mean of the five most extreme."""
        if variable.levels:
            return cls(name, variable.levels, np.zeros(0), np.zeros(0), np.zeros(len(variable.levels), bool))
        values = columns.numbers(column)
        values = np.sort(values[~np.isnan(values)])
        distinct, sizes = np.unique(values, return_counts=True)
        if len(distinct) <= _MOST_CODES and (sizes.min() >= FEWEST_PATIENTS or np.isin(distinct, (0, 1)).all()):
            return cls(name, (), distinct, distinct, np.zeros(len(distinct), bool))
        low, high = np.quantile(values, [0.05, 0.95])
        least, most = values[:FEWEST_PATIENTS].mean(), values[-FEWEST_PATIENTS:].mean()
        spread, grain = high - low or most - least or distinct[-1] - distinct[0], _grain(distinct)
        first = max(least, low - _MOST_SPREADS * spread)
        last = min(most, high + _MOST_SPREADS * spread)
        step = max(round_step_below(spread / count), grain)
        edges = step * np.arange(math.floor(first / step), math.floor(last / step) + 2)
        if first >= 0 and count > 20:
            # Near zero a logarithm bends sharply, so there every number of two digits is an edge.
            small = np.outer(10.0 ** (math.floor(math.log10(step)) - np.arange(4)), np.arange(10, 100)).ravel()
            small = small[(small >= first) & (small < 10 * step) & (small < last)]
            edges = np.append(edges, np.round(small / grain) * grain if grain else small)
        edges = np.unique([float(f"{edge:.12g}") for edge in edges if edge > 0 or distinct[0] <= 0])
        middles = np.array([float(f"{value:.12g}") for value in (edges[:-1] + edges[1:] - grain) / 2])
        return cls(name, (), edges[:-1], middles, (edges[1:] <= low) | (edges[:-1] > high), grain)

    def __len__(self) -> int:
        return len(self.is_rare)

    def last_in(self, cell: int) -> float:
        """The highest round value that a range holds. It must not be the last range."""
        start, stop = self.edges[cell : cell + 2]
        if self.values[cell] == start:
            return start
        return stop - max(self.grain, 10.0 ** math.floor(math.log10(stop - start) + 1e-9))

    def cell_of(self, column: pd.Series) -> Ints:
        """Each row's cell, or -1 if it has no value."""
        if self.levels:
            return columns.codes(column, self.levels)
        values = columns.numbers(column)
        return np.where(np.isnan(values), -1, np.maximum(np.searchsorted(self.edges, values, side="right") - 1, 0))


def _grain(distinct: Floats) -> float:
    grains = (grain for grain in (1, 0.1, 0.01) if np.allclose(distinct / grain, np.round(distinct / grain), 0, 1e-6))
    return next(grains, 0.0) if distinct[-1] - distinct[0] > 0.01 else 0.0
