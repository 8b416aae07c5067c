"""The outcome on the rows that are used, as the engine takes it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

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

    def reweighted(self, weights: Floats) -> Self:
        """The rows whose new weight is above zero."""
        changes: dict[str, Any] = {"weights": weights}
        return replace(self, **changes).take(np.flatnonzero(weights))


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

    @property
    def patient(self) -> Ints:
        """Codes for whom each row belongs to."""
        return np.arange(len(self.time)) if self.subject is None else self.subject

    @property
    def unit(self) -> Ints:
        """Codes for the rows that a fold must keep together."""
        return self.patient if self.cluster is None else self.cluster

    @property
    def shared_group(self) -> Ints | None:
        """Each row's cluster or matched set."""
        return self.cluster

    @property
    def subjects_are_clusters(self) -> bool:
        """A subject's weight then counts identical clusters. Otherwise a weight counts rows within one."""
        return self.subject is not None and self.cluster is not None and lies_within(self.cluster, self.subject)

    @property
    def by_role(self) -> dict[str, Floats]:
        """What each of the outcome's own columns says of the rows."""
        return {"event": self.event.astype(float), "time": self.time}

    @property
    def people(self) -> Floats:
        return self.weights

    @property
    def is_case(self) -> NDArray[np.bool_]:
        """The rows that folds should share evenly."""
        return self.event

    @property
    def n_events(self) -> int:
        return int(self.weights @ self.event)

    @property
    def n_scarcest(self) -> float:
        """How many independent units have whichever outcome a fit could least do without."""
        return len(np.unique(self.unit[self.event])) if self.cluster is not None else self.n_events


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
    subject: ClassVar[None] = None
    subjects_are_clusters: ClassVar[bool] = False
    """Only follow-up can take several rows for one subject."""

    @property
    def patient(self) -> Ints:
        return np.arange(len(self.y))

    @property
    def stratum(self) -> Ints:
        """All the rows are in one."""
        return np.zeros(len(self.y), np.int64)

    @property
    def unit(self) -> Ints:
        return self.patient if self.shared_group is None else self.shared_group

    @property
    def shared_group(self) -> Ints | None:
        return self.cluster if self.matched is None else self.matched

    @property
    def by_role(self) -> dict[str, Floats]:
        return {"response": self.y if self.trials is None else self.y / self.trials}

    @property
    def is_case(self) -> NDArray[np.bool_]:
        return self.y > 0

    @property
    def people(self) -> Floats:
        """How many observations each row stands for."""
        return self.weights if self.trials is None else self.weights * self.trials

    @property
    def n_events(self) -> int | None:
        """The successes of a yes/no outcome."""
        return int(self.weights @ self.y) if self.kind == "binary" else None

    @property
    def n_scarcest(self) -> float:
        total = float(self.people.sum())
        return total if self.n_events is None else min(self.n_events, total - self.n_events)


def lies_within(inner: Ints, outer: Ints) -> bool:
    """Whether all the rows of each inner group are in one outer group."""
    return len(np.unique(inner * (outer.max() + 1) + outer)) == len(np.unique(inner))
