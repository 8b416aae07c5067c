"""A table after validation and coding: what the engine works on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.choices import OutcomeKind

if TYPE_CHECKING:
    import pandas as pd

    from bayesift.data.outcomes.coding import Coding
    from bayesift.data.terms.encoder import Encoder


@dataclass(frozen=True)
class OutcomeRule:
    """What a family requires of a GLM's response."""

    family: str
    kind: OutcomeKind
    log_offset: bool
    """Whether an offset is a logarithm, so that a large one must be a mistake."""
    above: float | None = None
    """A limit that every response must exceed."""


@dataclass(frozen=True)
class Survival:
    """Follow-up over (entry, time]. Times that differ only by rounding noise are already merged."""

    time: Floats
    event: NDArray[np.bool_]
    weights: Floats
    """Whole numbers above zero."""
    stratum: Ints
    """Codes from 0; all 0 without strata."""
    entry: Floats | None = None
    subject: Ints | None = None
    """Codes from 0, where `id` was given."""
    censor_time: Floats | None = None
    """Never below `time`, and equal to it on censored rows."""
    family: str = "cox"


@dataclass(frozen=True)
class Response:
    """The outcome of a GLM."""

    family: str
    kind: OutcomeKind
    y: Floats
    """For a binary outcome, the count of successes."""
    weights: Floats
    """Whole numbers above zero."""
    trials: Floats | None = None
    offset: Floats | None = None


@dataclass(frozen=True)
class Terms:
    """The candidates, in input order. Holds no rows."""

    names: tuple[str, ...]
    columns: tuple[str, ...]
    """Names of the design columns."""
    starts: Ints
    """Term t owns the design columns starts[t]:starts[t + 1]."""
    forced: Model
    parents: dict[int, Model]
    """For each interaction, the candidates that must be in any model that holds it."""
    sources: tuple[tuple[str, ...], ...]
    """The table's columns that each term reads."""

    @property
    def owners(self) -> Ints:
        """The term of each design column."""
        return np.repeat(np.arange(len(self.names)), np.diff(self.starts))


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
    notes: tuple[str, ...] = ()
    """Sentences on what was done to the data."""
    warnings: tuple[str, ...] = ()
    """Sentences that a summary must open with."""

    @property
    def family(self) -> str:
        return self.outcome.family

    @property
    def n_rows(self) -> int:
        """Frequency weights counted."""
        return int(self.outcome.weights.sum())

    @property
    def n_events(self) -> int | None:
        """Events, or binomial successes, frequency weights counted. None for the other families."""
        if isinstance(self.outcome, Survival):
            return int(self.outcome.weights[self.outcome.event].sum())
        return int(self.outcome.weights @ self.outcome.y) if self.outcome.kind == "binary" else None

    def take(self, rows: Ints | NDArray[np.bool_]) -> Study:
        """A fold: these row positions, with the same terms, encoding and stratum codes.

        So a stratum may be empty there, a design column constant, or the outcome without events.
        """
        rows = np.arange(len(self.frame))[rows]
        arrays: dict[str, Any] = {
            name: values[rows] for name, values in vars(self.outcome).items() if isinstance(values, np.ndarray)
        }
        if "subject" in arrays:
            arrays["subject"] = np.unique(arrays["subject"], return_inverse=True)[1]
        outcome = replace(self.outcome, **arrays)
        return replace(self, outcome=outcome, x=self.x.take(rows, axis=1), frame=self.frame.iloc[rows])
