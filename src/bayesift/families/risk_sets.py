"""Who is at risk at each event time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.study import Survival


@dataclass(frozen=True)
class RiskSets:
    """Rows sorted so that every risk set is a run of them, less a run of the rows that have yet to enter.

    A group is one stratum's deaths at one time; groups are in the rows' order, so latest first. Group g's risk set
    is order[starts[stratum[g]]:end[g]] without by_entry[starts[stratum[g]]:entered[g]].
    """

    order: Ints
    """By stratum, then falling time; at one time, censored rows come first."""
    starts: Ints
    """Where each stratum starts in `order` and `by_entry`, and the last ends."""
    by_entry: Ints | None
    """By stratum, then falling entry."""
    stratum: Ints
    time: Floats
    first_death: Ints
    end: Ints
    entered: Ints
    deaths: Floats
    """Counted with their weights."""

    @classmethod
    def of(cls, outcome: Survival) -> RiskSets:
        times = outcome.time if outcome.entry is None else np.concatenate([outcome.time, outcome.entry])
        distinct, rank = np.unique(times, return_inverse=True)
        n = len(outcome.time)
        place = (outcome.stratum + 1) * len(distinct) - rank.reshape(-1, n)
        key = 2 * place[0] + outcome.event
        order = np.argsort(key, kind="stable")
        bounds = np.flatnonzero(np.diff(key[order], prepend=-1, append=-1))
        died = outcome.event[order[bounds[:-1]]]
        first_death, end = bounds[:-1][died], bounds[1:][died]
        leaders = order[first_death]
        starts = np.concatenate([[0], np.cumsum(np.bincount(outcome.stratum))])
        by_entry, entered = None, starts[outcome.stratum[leaders]]
        if outcome.entry is not None:
            by_entry = np.argsort(place[1], kind="stable")
            entered = np.searchsorted(place[1][by_entry], place[0][leaders], side="right")
        deaths = np.add.reduceat(outcome.weights[order], bounds[:-1])[died]
        stratum, time = outcome.stratum[leaders], outcome.time[leaders]
        return cls(order, starts, by_entry, stratum, time, first_death, end, entered, deaths)
