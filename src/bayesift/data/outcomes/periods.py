"""Follow-up in a few periods, over which a changing effect takes its steps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.outcomes.records import Survival
from bayesift.data.saved import DesignSizes, require

MOST_PERIODS = 5
FEWEST_EVENTS = 10
"""In one period."""


class Episodes(NamedTuple):
    """Rows split at the periods' ends, as start-stop rows of subjects."""

    outcome: Survival
    row: Ints
    """The row that each is a part of."""
    period: Ints


@dataclass(frozen=True)
class Periods:
    """In each period, a changing log hazard ratio is the parent's coefficient plus `trend` times the child's."""

    cuts: tuple[float, ...]
    """A period runs from just after one cut up to the next."""
    trend: tuple[float, ...]
    """It rises with the share of the events that have passed: by 1 in all, and with a mean over the events of 0."""

    @classmethod
    def of(cls, outcome: Survival) -> Periods | None:
        """With about equally many events in each. None if the events are too few, or all at one time."""
        times, weights = outcome.time[outcome.event], outcome.weights[outcome.event]
        count = int(min(weights.sum() // (2 * FEWEST_EVENTS) + 1, MOST_PERIODS))
        cuts: list[float] = []
        for exact in np.quantile(times, np.arange(1, count) / count, weights=weights, method="inverted_cdf"):
            # A cut is saved with the fit, so it is a round number and not a patient's time.
            digits = 1 - int(np.floor(np.log10(min(exact, np.ptp(times)) or 1.0)))
            cut, last = round(float(exact), digits), cuts[-1] if cuts else -np.inf
            if min(weights @ ((times > last) & (times <= cut)), weights @ (times > cut)) >= FEWEST_EVENTS:
                cuts.append(cut)
        if not cuts:
            return None
        shares = np.bincount(np.searchsorted(cuts, times), weights) / weights.sum()
        middles = np.cumsum(shares) - shares / 2 - 0.5
        return cls(tuple(cuts), tuple((middles / np.ptp(middles)).round(3).tolist()))

    def trend_at(self, times: Floats) -> Floats:
        return np.array(self.trend)[np.searchsorted(self.cuts, times)]

    def split(self, outcome: Survival) -> Episodes:
        entry = np.full(len(outcome.time), -1.0) if outcome.entry is None else outcome.entry
        starts, ends = np.append(-np.inf, self.cuts), np.append(self.cuts, np.inf)
        row, period = np.nonzero((outcome.time[:, None] > starts) & (entry[:, None] < ends))
        whole = outcome.take(row)
        is_last = whole.time <= ends[period]
        parts = replace(
            whole,
            time=np.minimum(whole.time, ends[period]),
            entry=np.maximum(entry[row], starts[period]),
            event=whole.event & is_last,
            cause=None if whole.cause is None else np.where(is_last, whole.cause, 0),
            subject=row if whole.subject is None else whole.subject,
            censor_time=None,
        )
        return Episodes(parts, row, period)

    def check_saved(self, sizes: DesignSizes) -> None:
        require(len(self.trend) == len(self.cuts) + 1 and (np.diff(self.cuts) > 0).all())
