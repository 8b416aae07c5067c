"""What each numeric column may hold in a new row, judged by the training rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.data.names import counted, join
from bayesift.data.values import cells, columns
from bayesift.data.values.sources import Sources
from bayesift.data.values.variables import Variable
from bayesift.messages import Column, Message, quote, say

_MARGIN = 3
_MOST_CODES = 5
_FEWEST_ROWS = 5
_LARGEST_CODE = 9
_NEXT_STEPS = 2
_MOST_CODED_COLUMNS = 100
"""More columns of small whole numbers than this are genotypes or counts, where a new value is no mistake."""


@dataclass(frozen=True)
class Codes:
    """The values of a column that holds only a few small whole numbers, such as sex 1 and 2."""

    values: tuple[float, ...]
    closed: bool
    """Whether no other value can be meant. A scale or a count may have a next step that the training rows lacked."""

    @classmethod
    def of(cls, column: Floats) -> Codes | None:
        distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(distinct) > _MOST_CODES or (distinct % 1).any():
            return None
        common = counts >= max(_FEWEST_ROWS, counts.sum() / 20)
        if not common.all() and distinct.tolist() not in ([0, 1], [1, 2]):
            return None
        is_pair = distinct.tolist() in ([0, 1], [1, 2], [-1, 1])
        return cls(tuple(distinct.tolist()), bool(is_pair and (common.all() or distinct[0] != 0)))

    def unseen(self, column: pd.Series, numbers: Floats) -> np.ndarray:
        """The rows with a value next to the codes. One further off is an error. An average of codes is let through."""
        low, high = self.values[0], self.values[-1]
        is_average = (numbers % 1 != 0) & (numbers > low) & (numbers < high)
        unseen = ~np.isnan(numbers) & ~np.isin(numbers, self.values) & ~is_average
        impossible = self.closed | (numbers < min(low, 0)) | (numbers > high + _NEXT_STEPS)
        advice = "The fit has not seen that code. Use {codes}."
        columns.reject(column, unseen & impossible, advice, codes=join(list(map(cells.label, self.values)), word="or"))
        return unseen


@dataclass(frozen=True, eq=False)
class Ranges:
    """This is saved with a fit, so it holds no patient's value: the bounds are coarse, and lie beyond the data."""

    low: Floats
    high: Floats
    """For each source column, the bounds past which a value is far out. NaN for a factor."""
    codes: dict[str, Codes]

    @classmethod
    def of(cls, sources: Sources, names: Sequence[str]) -> Ranges:
        least, greatest = sources.extremes.low, sources.extremes.high
        with np.errstate(all="ignore"):
            centre = sources.numbers.mean(axis=1)
            for k in np.flatnonzero(np.isnan(centre) & ~np.isnan(least)):
                centre[k] = np.nanmean(sources.numbers[k])
            low = np.maximum(centre - _rounded_up(centre - least), np.where(least >= 0, 0, -np.inf))
            high = centre + _rounded_up(greatest - centre)
        positions = np.array([sources.position.get(name, -1) for name in names], dtype=np.int64)
        small = np.append((least % 1 == 0) & (greatest % 1 == 0) & (least >= -1) & (greatest <= _LARGEST_CODE), False)
        coded = np.flatnonzero(small[positions]).tolist()
        codes = {}
        if len(coded) <= _MOST_CODED_COLUMNS:
            codes = {names[k]: found for k in coded if (found := Codes.of(sources.numbers[positions[k]]))}
        return cls(np.append(low, np.nan)[positions], np.append(high, np.nan)[positions], codes)


def _rounded_up(distance: Floats) -> Floats:
    """A distance with its margin, raised to the next power of the square root of 2."""
    return 2 ** (np.ceil(2 * np.log2(_MARGIN * distance)) / 2)


def far_value(column: pd.Series, far: np.ndarray, variable: Variable) -> Message:
    """The warning for a column's `far` rows."""
    row, others = far.argmax(), far.sum() - 1
    return say(
        "Column {column} has {value} in {row}{more}, outside the data that the fit has seen, where most values lie "
        "from {low:,.4g} to {high:,.4g}. Check the value and its unit: that prediction is an extrapolation.",
        column=Column(str(column.name)),
        value=quote(cells.label(column.iloc[row])),
        row=columns.place(column.index, row),
        more=f" (and {counted(others, 'more row')} like it)" if others else "",
        low=variable.low,
        high=variable.high,
    )
