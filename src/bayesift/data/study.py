"""A table after validation and coding: what the engine works on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Model = tuple[int, ...]
"""Term numbers in rising order, forced terms included."""
GlmFamily = Literal["binomial", "poisson", "negative-binomial", "gaussian"]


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


@dataclass(frozen=True)
class Response:
    """The outcome of a GLM."""

    family: GlmFamily
    y: Floats
    """For the binomial, the count of successes."""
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


@dataclass(frozen=True)
class Study:
    """The rows that every model sees."""

    outcome: Survival | Response
    terms: Terms
    x: Floats
    """Design columns by rows, on the user's scale. Never written to: it may be a view of the user's table."""
    frame: pd.DataFrame
    """The rows used, under their own labels."""
    notes: tuple[str, ...] = ()
    """Sentences on what was done to the data."""
    warnings: tuple[str, ...] = ()
    """Sentences that a summary must open with."""
