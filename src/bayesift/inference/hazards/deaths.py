"""Sums over risk sets for one set of coefficients, and the rate at which each death occurs."""

from __future__ import annotations

import functools

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.data.outcomes.periods import Periods
from bayesift.data.study import Survival
from bayesift.families.cox.risk_sets import RiskSets

LEAST_SCORE, _GREATEST_SCORE = -300.0, 300.0
"""Log hazards are cut off here, so that their exponentials can be squared and summed."""
_GREATEST_DELAYED_SCORE = 25.0
"""With delayed entry a row's risk is added to a running sum and taken off again, and must leave the rest its digits."""


class Deaths:
    """The deaths of a study. Death r of a group's d has the rate survivors + (1 - r/d) * dead under Efron's rule.

    Deaths whose rates are within 1/64 of each other form one piece, so huge weights cost nothing. Under Breslow's
    rule a group is one piece.
    """

    def __init__(self, outcome: Survival, ties: str, offset: Floats | float = 0.0) -> None:
        """`offset` is added to every score in the risk sets. It holds the clusters' effects."""
        self.outcome = outcome
        self.risk_weights: Floats = outcome.weights * np.exp(offset)
        self.sets = sets = RiskSets.of(outcome)
        self.greatest_score = _GREATEST_SCORE if sets.by_entry is None else _GREATEST_DELAYED_SCORE
        edges = _piece_edges() if ties == "efron" else np.array([0.0, np.inf])
        pieces = np.searchsorted(edges, sets.deaths)
        self.starts: Ints = np.concatenate([[0], np.cumsum(pieces)])
        self.group: Ints = np.repeat(np.arange(len(pieces)), pieces)
        place, deaths = np.arange(len(self.group)) - self.starts[self.group], sets.deaths[self.group]
        low, high = edges[place], np.minimum(edges[place + 1], deaths)
        self.count: Floats = high - low
        self.share: Floats = (low + high + 1) / (2 * deaths) if ties == "efron" else np.ones(len(deaths))

    def risks(self, score: Floats) -> Floats:
        """Each row's weight times its relative hazard."""
        return self.risk_weights * np.exp(np.clip(score, LEAST_SCORE, self.greatest_score))

    def among_dead(self, values: Floats) -> Floats:
        """For each group, the sum over its deaths of `values` (rows by columns)."""
        sets = self.sets
        sizes = sets.end - sets.first_death
        dead = sets.order[self.outcome.event[sets.order]]
        return np.add.reduceat(values[dead], np.cumsum(sizes) - sizes)

    def at_risk(self, values: Floats) -> Floats:
        """For each piece, the sum over its risk set of `values` (rows by columns)."""
        sets = self.sets
        survivors = self._running(values, sets.order, sets.first_death)
        if sets.by_entry is not None:
            survivors -= self._running(values, sets.by_entry, sets.entered)
            survivors[sets.entered == sets.first_death] = 0
        return survivors[self.group] + self.share[:, None] * self.among_dead(values)[self.group]

    def rates(self, risks: Floats) -> Floats:
        """For each piece, the sum of `risks` over its risk set, which rounding cannot take below the deaths'."""
        least = self.share * self.among_dead(risks)[self.group]
        return np.maximum(self.at_risk(risks[:, None])[:, 0], least)

    def exposure(self, values: Floats) -> Floats:
        """For each row, the sum of the pieces' `values` over the risk sets that hold it. It transposes `at_risk`."""
        sets, by_group = self.sets, np.add.reduceat(values, self.starts[:-1])
        exposed = self._held_before(by_group, sets.order, sets.first_death)
        if sets.by_entry is not None:
            exposed -= self._held_before(by_group, sets.by_entry, sets.entered)
        dead = sets.order[self.outcome.event[sets.order]]
        exposed[dead] += np.repeat(np.add.reduceat(self.share * values, self.starts[:-1]), sets.end - sets.first_death)
        return exposed

    def by_group(self, values: Floats) -> Floats:
        """For each group, the sum over its deaths of a value given for each piece."""
        return np.add.reduceat(self.count * values, self.starts[:-1])

    def log_likelihood(self, score: Floats) -> float:
        """The log partial likelihood of each row's log hazard."""
        own = (self.outcome.weights * np.clip(score, LEAST_SCORE, self.greatest_score))[self.outcome.event].sum()
        return float(own - self.count @ np.log(self.rates(self.risks(score))))

    def _held_before(self, values: Floats, order: Ints, until: Ints) -> Floats:
        """For each row, the sum of the values of its stratum's groups whose run of `order` reaches it."""
        started = until > self.sets.starts[self.sets.stratum]
        last_held = np.bincount(until[started] - 1, values[started], len(order)).astype(float)
        sums = np.empty(len(order))
        sums[order[::-1]] = cumulative(last_held[::-1], self.outcome.stratum[order[::-1]])
        return sums

    def _running(self, values: Floats, order: Ints, until: Ints) -> Floats:
        sums = cumulative(values[order], self.outcome.stratum[order])
        started = until > self.sets.starts[self.sets.stratum]
        return sums[until - 1] * started[:, None]


def in_periods(outcome: Survival, periods: Periods | None) -> tuple[Survival, Ints]:
    """Follow-up in episodes over which no effect changes, and the row that each is a part of."""
    return (outcome, np.arange(len(outcome.time))) if periods is None else periods.split(outcome)[:2]


def cumulative(values: Floats, stratum: Ints) -> Floats:
    """Running sums down the rows that start afresh in each stratum, whose rows must be together."""
    if stratum[0] == stratum[-1]:
        return np.cumsum(values, axis=0)
    return pd.DataFrame(values).groupby(stratum).cumsum().to_numpy().reshape(values.shape)


@functools.cache
def _piece_edges() -> Floats:
    return np.concatenate([np.arange(64), np.floor(64 * (1 + 1 / 64) ** np.arange(2400))])
