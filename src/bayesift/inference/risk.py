"""The risk of the event for new rows, allowing for any competing causes."""

from __future__ import annotations

import copy
import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.data import limits
from bayesift.errors import InputWarning
from bayesift.inference.incidence import Singles, incidence
from bayesift.inference.noise import DRAWS
from bayesift.inference.predictor import Predictor, as_frame, check_level, check_times
from bayesift.inference.state import STANDARD, Choice, State, Using
from bayesift.messages import quote, say
from bayesift.search.causes import RARE

_GAPPY_AT_ONCE = 256


class RiskPredictor:
    """A predictor for each cause, with the event's first."""

    def __init__(self, state: State, using: Using | None) -> None:
        pricing = state.record.pricing
        if using is None and state.competing and pricing and pricing.full_is_over_budget:
            # Between them, the causes' averages may read more than the budget buys.
            using = "best"
        using = state.default_using if using is None else using
        self.causes = [Predictor(state, state.choice(using))]
        self.causes += [Predictor(other, choice_for(other, state, using)) for other in state.competing.values()]

    @classmethod
    def like(cls, predictor: Predictor) -> RiskPredictor:
        """With the same models for the event."""
        state, choice = predictor.state, predictor.choice
        named = [using for using in STANDARD if state.choice(using) == choice]
        return cls(state, named[0] if named or choice == "average" else state.record.names(choice))

    @property
    def is_proportional(self) -> bool:
        """Whether the risk depends on the rows only through one linear predictor."""
        return not self.others and self.event.periods is None

    @property
    def event(self) -> Predictor:
        return self.causes[0]

    @property
    def others(self) -> list[Predictor]:
        return self.causes[1:]

    @property
    def shuffles(self) -> list[int]:
        """For each cause, the order of its draws. It does not depend on which cause is the event."""
        labels = [cause.record.coding.event_label or "" for cause in self.causes]
        return [sorted(labels).index(label) for label in labels]

    def by_cause(self) -> list[RiskPredictor]:
        """The same models, with each cause in turn as the event."""
        turned = [copy.copy(self) for _ in self.causes]
        for place, risk in enumerate(turned):
            risk.causes = self.causes[place:] + self.causes[:place]
        return turned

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
        limits.check(len(frame) * len(times), limits.CELLS // 10, "That makes {} points", "Ask for fewer at once.")
        for other in self.others:
            if not other.record.found.converged:
                template = "Not converged: the search for the models of cause {label}, on which the risks depend."
                warnings.warn(InputWarning(say(template, label=quote(other.record.coding.event_label))), stacklevel=3)
        read = {term for cause in self.causes for term in cause.terms if term < record.terms.n_candidates}
        record.encoder.warn_of_far_values(frame, tuple(sorted(read)), stacklevel=3)
        designs, strata = self.encode(frame), record.encoder.strata(frame)
        out = self.curves(designs, strata, times, level)
        if record.encoder.draws_gaps:
            self._widen_for_gaps(out, frame, strata, times, level)
        return long_table(frame.index.to_flat_index(), times, "risk", out)

    def _widen_for_gaps(self, out: Floats, frame: pd.DataFrame, strata: Ints, times: Floats, level: float) -> None:
        """Works the risks of the rows with gaps out again, with the doubt that those leave in each cause's hazard."""
        gappy = np.flatnonzero(
            np.any([np.isnan(c.record.encoder.encode(frame, c.terms)).any(axis=0) for c in self.causes], axis=0)
        )
        for start in range(0, len(gappy), _GAPPY_AT_ONCE):
            rows = gappy[start : start + _GAPPY_AT_ONCE]
            designs, doubts = self.encode(frame.iloc[rows]), np.zeros((len(self.causes), len(rows), DRAWS), np.float32)
            for cause, x, doubt in zip(self.causes, designs, doubts, strict=True):
                for some, shifts in cause.doubts(x, frame.iloc[rows]):
                    doubt[some] = shifts
            out[:, rows] = self.curves(designs, strata[rows], times, level, list(doubts))

    def curves(
        self,
        designs: Sequence[Floats],
        strata: Ints,
        times: Floats,
        level: float | None,
        doubts: Sequence[Singles] = (),
    ) -> Floats:
        """Risk, lower and upper by rows and times. Without a level, only the first is meant to be read."""
        if not self.others:
            return 1 - self.event.curves(designs[0], strata, times, level, *doubts)[[0, 2, 1]]
        hazards = [
            cause.hazard(x, doubt, shuffle)
            for cause, x, doubt, shuffle in itertools.zip_longest(self.causes, designs, doubts, self.shuffles)
        ]
        with self.event.state.workers("Predicting") as workers:
            return incidence(hazards, strata, times, level, workers)


def long_table(rows: pd.Index, times: Floats, name: str, curves: Floats) -> pd.DataFrame:
    """`curves` has the estimate, lower and upper, by rows and times."""
    table = {"row": rows.repeat(len(times)), "time": np.tile(times, len(rows))}
    return pd.DataFrame(table | dict(zip((name, "lower", "upper"), curves.reshape(3, -1), strict=True)), copy=False)


def choice_for(other: State, state: State, using: Using) -> Choice:
    """The models of a competing cause that go with the event's.

    It has its own average, best and median. Where columns cost money, a single model reads only what the event's does.
    A rare cause takes a model with more columns than it has events only as far as its own best model agrees.
    """
    if isinstance(using, str) and (using == "average" or (using != "full" and state.record.pricing is None)):
        return other.choice(using)
    model, known = state.choice(using), set(other.record.terms.names)
    assert model != "average"
    record = other.record
    model = record.model([name for name in state.record.names(model) if name in known])
    if (record.counts.events or 0) < min(RARE, len(record.columns_of(model))):
        return tuple(term for term in model if term in record.found.models[0])
    return model
