"""Laboratory results that give only a limit, such as `<0.01` and `>500`."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from bayesift.arrays import Floats
from bayesift.data.disclosure import FEWEST_PATIENTS, rounded
from bayesift.data.values import columns
from bayesift.errors import InputError

_SIDES = {"<": -1, "≤": -1, ">": 1, "≥": 1}
_STEPS = 100


@dataclass(frozen=True)
class Bell:
    """The normal distribution that a column follows, or that its logarithm does."""

    mean: float
    sd: float
    is_log: bool

    @classmethod
    def of_percentiles(cls, tenth: float, ninetieth: float) -> Bell:
        low, high = np.log([tenth, ninetieth]) if tenth > 0 else (tenth, ninetieth)
        return cls((low + high) / 2, (high - low) / 2.563, tenth > 0)

    def beyond(self, limits: Floats, sides: Floats) -> Floats:
        """The typical value below (side -1) or above (side 1) each limit."""
        with np.errstate(all="ignore"):
            z = ((np.log(limits) if self.is_log else limits) - self.mean) / self.sd
            typical = self.mean + self.sd * sides * _mills(sides * z)
            typical = np.exp(typical) if self.is_log else np.where(limits > 0, np.maximum(typical, limits / 2), typical)
        return np.where(np.isfinite(typical), typical, limits)


def _mills(z: Floats) -> Floats:
    """The mean of a standard normal variable, given that it exceeds z."""
    return np.exp(-(z**2) / 2 - log_ndtr(-z)) / math.sqrt(2 * math.pi)


def _fitted(values: Floats, sides: Floats, is_log: bool) -> tuple[float, Bell]:
    """By the EM algorithm for censored values. The log likelihood comes first."""
    y = np.log(values) if is_log else values
    (limits, side), counts = np.unique([y[sides != 0], sides[sides != 0]], axis=1, return_counts=True)
    exact, mean, sd = y[sides == 0], y.mean(), y.std()
    centre, variance, shares = exact.mean(), exact.var(), np.append(counts, len(exact)) / len(y)
    for _ in range(_STEPS):
        z = side * (limits - mean) / sd
        means = np.append(mean + sd * side * _mills(z), centre)
        variances = np.append(sd**2 * (1 + _mills(z) * (z - _mills(z))), variance)
        mean = shares @ means
        sd = math.sqrt(shares @ (variances + (means - mean) ** 2))
    density = -(((exact - mean) / sd) ** 2) / 2 - math.log(sd) - is_log * exact
    mean, sd = rounded(np.array([mean, sd]), sd / 10).tolist()
    return density.sum() + counts @ log_ndtr(-z), Bell(mean, sd, is_log)


def _split(column: pd.Series) -> tuple[Floats, Floats] | None:
    """Each row's number and its side, or None unless the column holds numbers and some of them are limits."""
    try:
        spelt = columns.spellings(column)
        if not any(sides := [_SIDES.get(text[0], 0) for text in spelt.levels]):
            return None
        bare = np.array([*(text.lstrip("<>≤≥= ") for text in spelt.levels), None], object)[spelt.codes]
        return columns.numbers(pd.Series(bare)), spelt.by_row(sides, 0.0)
    except InputError:
        return None


def find_limits(frame: pd.DataFrame, names: Collection[str]) -> dict[str, Bell]:
    """For each of these columns that has limits among measurements. Bands, and scales such as 0, 1, >1, are levels."""
    found = {}
    for name in frame.columns[~columns.typed_as_numbers(frame)].intersection(list(names)):
        if frame[name].dtype.kind not in "mM" and (split := _split(frame[name])) is not None:
            values, sides = (part[~np.isnan(split[0])] for part in split)
            if len(np.unique(values[sides == 0])) >= FEWEST_PATIENTS:
                fits = [_fitted(values, sides, is_log) for is_log in {False, bool(values.min() > 0)}]
                found[name] = max(fits, key=lambda fit: fit[0])[1]
    return found


def within_limits(frame: pd.DataFrame, bells: Mapping[str, Bell]) -> pd.DataFrame:
    """The table with a typical value in the place of each limit."""
    filled = frame.copy(deep=False) if bells else frame
    for name, bell in bells.items():
        if (split := _split(frame[name])) is not None:
            filled[name] = np.where(split[1] == 0, split[0], bell.beyond(*split))
    return filled
