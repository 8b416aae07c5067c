"""The risk of the event for new rows, allowing for any competing causes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.inference.incidence import CauseHazard, incidence
from bayesift.inference.predictor import Predictor, as_frame, check_level, check_points, check_times, long_table
from bayesift.inference.state import Choice, State, Using


class RiskPredictor:
    """A predictor for each cause, with the event's first."""

    def __init__(self, state: State, using: Using | None) -> None:
        pricing = state.record.pricing
        if using is None and state.competing and pricing and pricing.full_is_over_budget:
            # Between them, the causes' averages may read more than the budget buys.
            using = "best"
        using = state.default_using if using is None else using
        self.event = Predictor(state, state.choice(using))
        self.others = [Predictor(other, choice_for(other, state, using)) for other in state.competing.values()]
        self.causes = [self.event, *self.others]
        labels = [cause.record.coding.event_label or "" for cause in self.causes]
        self.shuffles = [sorted(labels).index(label) for label in labels]

    def needs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for cause in self.causes for name in cause.needs()))

    def typical(self) -> pd.DataFrame:
        rows = pd.concat([cause.typical() for cause in self.causes], axis=1) if self.others else self.event.typical()
        return rows.loc[:, ~rows.columns.duplicated()]

    def default_times(self) -> Floats:
        return self.event.default_times()

    def encode(self, frame: pd.DataFrame) -> list[Floats]:
        """For each cause, its columns by rows."""
        return [cause.encode(frame) for cause in self.causes]

    def table(self, new: Any, times: Any, level: float) -> pd.DataFrame:
        frame, level, record = as_frame(new), check_level(level), self.event.record
        times = self.default_times() if times is None else check_times(times)
        check_points(len(frame), times)
        read = {term for cause in self.causes for term in cause.terms if term < record.terms.n_candidates}
        record.encoder.warn_of_far_values(frame, tuple(sorted(read)), stacklevel=3)
        out = self.curves(self.encode(frame), record.encoder.strata(frame), times, level)
        return long_table(frame.index.to_flat_index(), times, "risk", out)

    def curves(self, designs: Sequence[Floats], strata: Ints, times: Floats, level: float | None) -> Floats:
        """Risk, lower and upper by rows and times. Without a level, only the first is meant to be read."""
        if not self.others:
            return 1 - self.event.curves(designs[0], strata, times, level)[[0, 2, 1]]
        hazards = [
            CauseHazard(cause.baseline, cause.mixture.draws.dense(), cause.standardised(x), shuffle)
            for cause, x, shuffle in zip(self.causes, designs, self.shuffles, strict=True)
        ]
        with self.event.state.workers("Predicting") as workers:
            return incidence(hazards, strata, times, level, workers)


def choice_for(other: State, state: State, using: Using) -> Choice:
    """The models of a competing cause that go with the event's.

    It has its own average, best and median. Where columns cost money, a single model reads only what the event's does.
    """
    if isinstance(using, str) and (using == "average" or state.record.pricing is None):
        return other.choice(using)
    model, known = state.choice(using), set(other.record.terms.names)
    assert model != "average"
    return other.record.model([name for name in state.record.names(model) if name in known])
