"""The outcome on the rows that are used, as the engine takes it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.choices import OutcomeKind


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
class _ByRow:
    """An outcome whose arrays all have one entry for each row."""

    def take(self, rows: Ints) -> Self:
        """These row positions, which may repeat. Codes are kept as they are."""
        arrays: dict[str, Any] = {
            name: values[rows] for name, values in vars(self).items() if isinstance(values, np.ndarray)
        }
        return replace(self, **arrays)


@dataclass(frozen=True)
class Survival(_ByRow):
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
    cause: Ints | None = None
    """Where causes compete: which of the others ended each row, from 1, or 0 if none did."""
    cluster: Ints | None = None
    """Codes from 0, for rows that share an effect. A fold may lack some of the codes."""

    @property
    def competed(self) -> NDArray[np.bool_]:
        """Whether each row ended in a competing cause."""
        return np.zeros(len(self.time), bool) if self.cause is None else self.cause > 0


@dataclass(frozen=True)
class Response(_ByRow):
    """The outcome of a GLM."""

    family: str
    kind: OutcomeKind
    y: Floats
    """For a binary outcome, the count of successes."""
    weights: Floats
    """Whole numbers above zero."""
    trials: Floats | None = None
    offset: Floats | None = None
    cluster: Ints | None = None
    matched: Ints | None = None
    """Both are codes like `Survival.cluster`."""
