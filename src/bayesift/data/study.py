"""A table after validation and coding: what the engine works on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.gaps.cells import Gaps
from bayesift.data.outcomes.coding import Coding
from bayesift.data.outcomes.outcome import OutcomeRule as OutcomeRule
from bayesift.data.outcomes.periods import Periods
from bayesift.data.outcomes.records import Response as Response
from bayesift.data.outcomes.records import Survival as Survival
from bayesift.data.terms.encoder import Encoder
from bayesift.messages import Message

ChildKind = Literal["curve", "pair", "varying", "missing"]
Wanted = bool | tuple[str, ...]
"""For all the candidates, for none, or for those named."""


@dataclass(frozen=True)
class ChildRequest:
    """The keywords that ask for children."""

    curves: Wanted = False
    interactions: Wanted = False
    varying: Wanted = False
    informative: tuple[str, ...] = ()


@dataclass(frozen=True)
class Terms:
    """The candidates, in input order, and then any children that were offered. Holds no rows."""

    names: tuple[str, ...]
    columns: tuple[str, ...]
    """Names of the design columns."""
    starts: Ints
    """Term t owns the design columns starts[t]:starts[t + 1]."""
    forced: Model
    parents: dict[int, Model]
    """For each interaction and each child, the candidates that must be in any model that holds it."""
    sources: tuple[tuple[str, ...], ...]
    """The table's columns that each term reads."""
    kinds: dict[int, ChildKind] = field(default_factory=dict)
    """Each child's kind. An interaction that the user wrote in a formula is a candidate, not a child."""
    screened: Model = ()
    """The candidates whose pairs were all looked at, though only the promising ones became terms."""
    periods: Periods | None = None
    """Where effects may change with time, the periods in which they do."""

    @property
    def varying(self) -> NDArray[np.bool_]:
        """Whether each design column belongs to a changing effect, and so is multiplied by the periods' trend."""
        return np.isin(self.owners, [term for term, kind in self.kinds.items() if kind == "varying"])

    @property
    def n_candidates(self) -> int:
        return len(self.names) - len(self.kinds)

    @property
    def owners(self) -> Ints:
        """The term of each design column."""
        return np.repeat(np.arange(len(self.names)), np.diff(self.starts))


@dataclass(frozen=True)
class DroppedRows:
    """The rows that were dropped for missing values. The arrays run over these rows alone."""

    weights: Floats
    with_event: Floats
    without_event: Floats
    """Both are zero where the outcome is unknown."""
    gaps: dict[str, NDArray[np.bool_]]
    """For each column with gaps, the rows that lack it."""


@dataclass(frozen=True)
class Study:
    """The rows that every model sees."""

    outcome: Survival | Response
    terms: Terms
    x: Floats
    """Design columns by rows, on the user's scale. Never written to: it may be a view of the user's table."""
    frame: pd.DataFrame
    """The rows used, under their own labels."""
    encoder: Encoder
    coding: Coding
    kept: NDArray[np.bool_]
    """For each row of the user's table, whether it is used. A fold keeps that of the whole study."""
    notes: tuple[Message, ...] = ()
    """What was done to the data."""
    warnings: tuple[Message, ...] = ()
    """What a summary must open with."""
    dropped: DroppedRows | None = None
    gaps: Gaps | None = None
    """The source columns, if missing cells are to be drawn. `x` then holds stand-ins for them."""
    children_asked: ChildRequest | None = None
    """The request for which the children were chosen, as long as the rows and the outcome are those that chose them."""

    @property
    def family(self) -> str:
        return self.outcome.family

    @property
    def follow_up(self) -> Survival:
        """The outcome, for code that only a time to an event reaches."""
        assert isinstance(self.outcome, Survival)
        return self.outcome

    @property
    def n_rows(self) -> int:
        """Frequency weights counted."""
        return int(self.outcome.weights.sum())

    @property
    def n_events(self) -> int | None:
        """Events, or binomial successes, frequency weights counted. None for the other families."""
        return self.outcome.n_events

    def under(self, family: str) -> Study:
        """For another family that has the same outcome."""
        return replace(self, outcome=self.outcome.changed(family=family))

    def take(self, rows: Ints | NDArray[np.bool_]) -> Study:
        """A fold: these row positions, with the same terms, encoding and stratum codes.

        So a stratum may be empty there, a design column constant, or the outcome without events.
        """
        rows = np.arange(len(self.frame))[rows]
        outcome = self.outcome.take(rows).with_subjects()
        gaps = None if self.gaps is None else self.gaps.take(rows)
        x, frame = self.x.take(rows, axis=1), self.frame.iloc[rows]
        return replace(self, outcome=outcome, x=x, frame=frame, gaps=gaps, children_asked=None)

    def reweighted(self, weights: Floats) -> Study:
        """The rows whose new weight is above zero."""
        part = self.take(weights > 0)
        return replace(part, outcome=part.outcome.changed(weights=weights[weights > 0]))
