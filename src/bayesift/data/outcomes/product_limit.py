"""Kaplan and Meier's curve."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints


@dataclass(frozen=True)
class ProductLimit:
    """A curve that starts at 1 and falls at each of `times` by the share of those at risk who leave."""

    times: Floats
    leaving: Floats
    at_risk: Floats

    @classmethod
    def of(
        cls,
        time: Floats,
        leaves: NDArray[np.bool_],
        weights: Floats,
        entry: Floats | None = None,
        goes_first: NDArray[np.bool_] | bool = False,
    ) -> ProductLimit:
        """At a tied time, a row that `goes_first` is no longer at risk when the others leave."""
        times, place = np.unique(time, return_inverse=True)
        at_risk = np.cumsum(_totals(place, weights)[::-1])[::-1] - _totals(place, weights * goes_first)
        if entry is not None:
            first_at_risk = np.searchsorted(times, entry, side="right")
            at_risk -= weights.sum() - np.cumsum(_totals(first_at_risk, weights, len(times)))
        return cls(times, _totals(place, weights * leaves), at_risk)

    def before(self, times: Floats | float) -> Floats:
        return self._values()[np.searchsorted(self.times, times, side="left")]

    def after(self, times: Floats | float) -> Floats:
        return self._values()[np.searchsorted(self.times, times, side="right")]

    @property
    def median(self) -> float | None:
        """Where the curve rests at one half, the middle of that stretch. None if it stays above."""
        curve = self._values()[1:]
        ends = np.concatenate([self.times[curve < 0.5 + rounding][:1] for rounding in (1e-9, -1e-9)])
        return float(ends.mean()) if len(ends) else None

    def _values(self) -> Floats:
        shares = np.divide(self.leaving, self.at_risk, out=np.zeros(len(self.times)), where=self.at_risk > 0)
        return np.cumprod(np.append(1.0, 1 - shares))


def _totals(place: Ints, weights: Floats, count: int = 0) -> Floats:
    return np.bincount(place, weights, count).astype(float)
