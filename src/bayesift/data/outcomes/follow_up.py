"""Censored follow-up without a model: the Kaplan-Meier curve, and what is known of each row at a horizon."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.options import check_number
from bayesift.data.outcomes.records import Survival
from bayesift.errors import InputError


@dataclass(frozen=True)
class ProductLimit:
    """A curve that starts at 1 and falls at each of `times` by the share of those at risk who leave."""

    times: Floats
    leaving: Floats
    at_risk: Floats

    @classmethod
    def of_events(cls, outcome: Survival) -> ProductLimit:
        """Kaplan and Meier's estimate, with the strata pooled."""
        times, place, at_risk = _risk_sets(outcome)
        return cls(times, _totals(place, outcome.weights * outcome.event), at_risk)

    @classmethod
    def of_censoring(cls, outcome: Survival) -> ProductLimit:
        """The chance of still being followed. At a tied time, the events leave before anyone is censored."""
        times, place, at_risk = _risk_sets(outcome)
        ended = outcome.event | outcome.competed
        return cls(times, _totals(place, outcome.weights * ~ended), at_risk - _totals(place, outcome.weights * ended))

    def before(self, times: Floats | float) -> Floats:
        return self._values()[np.searchsorted(self.times, times, side="left")]

    def after(self, times: Floats | float) -> Floats:
        return self._values()[np.searchsorted(self.times, times, side="right")]

    def _values(self) -> Floats:
        shares = np.divide(self.leaving, self.at_risk, out=np.zeros(len(self.times)), where=self.at_risk > 0)
        return np.cumprod(np.append(1.0, 1 - shares))


def _totals(place: Ints, weights: Floats, count: int = 0) -> Floats:
    return np.bincount(place, weights, count).astype(float)


def _risk_sets(outcome: Survival) -> tuple[Floats, Ints, Floats]:
    """The distinct times, each row's place among them, and the weight at risk at each."""
    times, place = np.unique(outcome.time, return_inverse=True)
    at_risk = np.cumsum(_totals(place, outcome.weights)[::-1])[::-1]
    if outcome.entry is not None:
        first_at_risk = np.searchsorted(times, outcome.entry, side="right")
        at_risk = at_risk - (outcome.weights.sum() - np.cumsum(_totals(first_at_risk, outcome.weights, len(times))))
    return times, place, at_risk


def by_subject(outcome: Survival) -> pd.DataFrame:
    """Each subject's `entry`, `time`, `event`, `competed` and `weight` up to the first event, and its `first_row`."""
    rows = np.lexsort((outcome.time, outcome.patient))
    event = outcome.event[rows]
    rows = rows[pd.Series(event).groupby(outcome.patient[rows]).cumsum().to_numpy() == event]
    is_last = np.diff(outcome.patient[rows], append=-1) != 0
    first, last = rows[np.roll(is_last, 1)], rows[is_last]
    entry = np.full(len(first), -1.0) if outcome.entry is None else outcome.entry[first]
    ends = {"time": outcome.time[last], "event": outcome.event[last], "competed": outcome.competed[last]}
    return pd.DataFrame({"first_row": first, "entry": entry, **ends, "weight": outcome.weights[first]})


def fates(outcome: Survival, horizon: float) -> tuple[NDArray[np.bool_], Floats]:
    """Whether each row had the event by the horizon, and its weight for censoring (Graf et al. 1999).

    A row that was censored before the horizon has a weight of zero. The others are weighted up to stand for it.
    One that ended in a competing cause is known to be free of the event.
    """
    happened = outcome.event & (outcome.time <= horizon)
    known = happened | outcome.competed | (outcome.time >= horizon)
    followed = ProductLimit.of_censoring(outcome)
    at_entry = 1.0 if outcome.entry is None else followed.after(outcome.entry)
    at_end = followed.before(np.minimum(outcome.time, horizon))
    # With delayed entry the curve can reach zero before a row enters, and then it says nothing about that row.
    return happened, np.where(known, np.divide(at_entry, at_end, out=np.ones(len(known)), where=at_end > 0), 0.0)


def check_horizon(horizon: float, outcome: Survival) -> float:
    check_number("horizon", horizon, at_least=0)
    first, last = outcome.time[outcome.event].min(), outcome.time.max()
    if not first <= horizon <= last:
        raise InputError(
            "{@horizon} must be from the first event, at {first:,.10g}, to the end of follow-up, at {last:,.10g};"
            " not {horizon:,.10g}.",
            first=first,
            last=last,
            horizon=horizon,
        )
    return float(horizon)
