"""The rows as utility sees them: each with a yes/no outcome and a weight."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.outcomes.follow_up import check_horizon, fates
from bayesift.data.study import Response, Survival
from bayesift.errors import InputError

_MOST_PIECES = 20_000
"""Rows with frequency weights are repeated up to this total. Past it, a case stands for several copies."""


@dataclass(frozen=True)
class Cases:
    """The units that a split or a fold deals out. The copies of one row may fall on different sides."""

    row: Ints
    """Each case's row in the study."""
    event: NDArray[np.bool_]
    copies: Floats
    censoring_weight: Floats
    """How many cases, itself and those censored before the horizon, each copy stands for."""

    @classmethod
    def of(cls, outcome: Survival | Response, horizon: float | None) -> Cases:
        """A row that was censored before the horizon gives no case."""
        if not isinstance(outcome, Survival):
            event, censoring_weight = outcome.y > 0, np.ones(len(outcome.y))
        elif horizon is None:
            raise InputError("With a time to an event, give {@horizon}: the time by which the event is to be called.")
        else:
            event, censoring_weight = fates(outcome, check_horizon(horizon, outcome))
            if event[censoring_weight > 0].all():
                raise InputError("Nobody is known to be free of the event at the {@horizon}. Choose an earlier one.")
        copies = outcome.weights * (censoring_weight > 0)
        pieces = np.ceil(copies / np.ceil(copies.sum() / _MOST_PIECES)).astype(np.int64)
        row = np.repeat(np.arange(len(pieces)), pieces)
        return cls(row, event[row], copies[row] / pieces[row], censoring_weight[row])

    @classmethod
    def join(cls, parts: list[Cases]) -> Cases:
        return cls(*(np.concatenate(values) for values in zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def weight(self) -> Floats:
        return self.copies * self.censoring_weight

    @property
    def n_events(self) -> int:
        return round(self.copies[self.event].sum())

    def take(self, which: Ints | NDArray[np.bool_]) -> Cases:
        return Cases(*(values[which] for values in vars(self).values()))
