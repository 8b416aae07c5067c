"""What each numeric column may hold in a new row, judged by the training rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.names import join
from bayesift.data.values import cells, columns
from bayesift.data.values.sources import Sources

_MARGIN = 3
_MOST_CODES = 5
_LARGEST_CODE = 9
_NEXT_STEPS = 2
_MOST_CODED_COLUMNS = 100
"""More columns of small whole numbers than this are genotypes or counts, where a new value is no mistake."""


@dataclass(frozen=True)
class Codes:
    """The values of a column that holds only a few small numbers, such as sex 1 and 2, or edema 0, 0.5 and 1."""

    values: tuple[float, ...]
    closed: bool
    """Whether no other value can be meant. A scale or a count may have a next step that the training rows lacked."""

    @classmethod
    def of(cls, column: Floats) -> Codes | None:
        distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        is_flag = distinct.tolist() in ([0, 1], [1, 2])
        # A count thins out, and may go on. Steps of a half are a scale.
        fewest = FEWEST_PATIENTS if (distinct % 1).any() else max(FEWEST_PATIENTS, counts.sum() / 20)
        if len(distinct) > _MOST_CODES or (counts.min() < fewest and not is_flag):
            return None
        has_ends = [distinct[0], distinct[-1]] == [0, 1] or distinct.tolist() in ([1, 2], [-1, 1])
        return cls(tuple(distinct.tolist()), bool(has_ends and (counts.min() >= fewest or distinct[0] != 0)))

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
            # A column that keeps well away from zero is bounded below by ratio, which a smaller unit then breaks.
            by_ratio = 2 ** (np.floor(2 * np.log2(least * np.sqrt(least / centre) / 1.5)) / 2)
            low = np.fmax(low, np.where(least > centre / 15, by_ratio, np.nan))
            high = centre + _rounded_up(greatest - centre)
        positions = np.array([sources.position.get(name, -1) for name in names], dtype=np.int64)
        small = np.append(
            (least % 0.5 == 0) & (greatest % 0.5 == 0) & (least >= -1) & (greatest <= _LARGEST_CODE), False
        )
        coded = np.flatnonzero(small[positions]).tolist()
        codes = {}
        if len(coded) <= _MOST_CODED_COLUMNS:
            codes = {names[k]: found for k in coded if (found := Codes.of(sources.numbers[positions[k]]))}
        return cls(np.append(low, np.nan)[positions], np.append(high, np.nan)[positions], codes)


def _rounded_up(distance: Floats) -> Floats:
    """A distance with its margin, raised to the next power of the square root of 2."""
    return 2 ** (np.ceil(2 * np.log2(_MARGIN * distance)) / 2)
