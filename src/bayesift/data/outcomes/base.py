"""What the rest of the package may ask of any outcome, so that it need not ask which kind it has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.outcomes.coding import Coding


@dataclass(frozen=True)
class Counts:
    """Frequency weights are counted."""

    rows: int
    events: int | None
    others: int | None
    """Censored rows (or subjects), or binomial failures."""
    subjects: int | None
    last_time: float | None
    competing: int = 0
    """The rows that ended in a competing cause, which are not among `others`."""
    groups: int | None = None
    """The clusters or the matched sets."""


class Classes(NamedTuple):
    """The patients, divided by their outcome as in a paper's first table."""

    rows: Ints
    """Each patient's first."""
    weights: dict[str, Floats]
    """For "all", and then for each class, how many each of those rows stands for."""
    unit: Literal["row", "subject", "trial"]
    median_follow_up: float | None = None


class Outcome(ABC):
    """The outcome on the rows that are used. A subclass is a dataclass, whose arrays have one entry for each row."""

    family: str
    weights: Floats
    """Whole numbers above zero."""
    stratum: Ints
    """Codes from 0; all 0 without strata."""
    cluster: Ints | None
    """Codes from 0, for rows that share an effect. A fold may lack some of the codes."""
    subject: Ints | None
    """Codes from 0, where `id` was given."""
    offset: Floats | None

    def take(self, rows: Ints) -> Self:
        """These row positions, which may repeat. Codes are kept as they are."""
        return self.changed(**{name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)})

    def reweighted(self, weights: Floats) -> Self:
        """The rows whose new weight is above zero."""
        return self.changed(weights=weights).take(np.flatnonzero(weights))

    def changed(self, **fields: object) -> Self:
        itself: Any = self
        return replace(itself, **fields)

    def with_subjects(self, copy: Ints | int = 0) -> Self:
        """With its subjects numbered afresh. Rows that differ in `copy` belong to different ones."""
        if self.subject is None:
            return self
        subject = np.unique(self.subject * (np.max(copy) + 1) + copy, return_inverse=True)[1]
        return self.changed(subject=subject, cluster=subject if self.subjects_are_clusters else self.cluster)

    @property
    def patient(self) -> Ints:
        """Codes for whom each row belongs to."""
        return np.arange(len(self.weights)) if self.subject is None else self.subject

    @property
    def shared_group(self) -> Ints | None:
        """Each row's cluster or matched set."""
        return self.cluster

    @property
    def unit(self) -> Ints:
        """Codes for the rows that a fold must keep together."""
        return self.patient if self.shared_group is None else self.shared_group

    @property
    def subjects_are_clusters(self) -> bool:
        """A subject's weight then counts identical clusters. Otherwise a weight counts rows within one."""
        return self.subject is not None and self.cluster is not None and lies_within(self.cluster, self.subject)

    @property
    def people(self) -> Floats:
        """How many observations each row stands for."""
        return self.weights

    @property
    def patient_shares(self) -> Floats:
        """The same, with each subject shared out among its rows."""
        return self.people

    @property
    def compared_within(self) -> Ints:
        """Codes for the strata or the matched sets, between which no effect is estimated."""
        return self.stratum

    @property
    def in_order(self) -> Ints:
        """The rows, with each subject's from the earliest to the latest."""
        return np.arange(len(self.weights))

    @property
    def event_times(self) -> Floats | None:
        """None unless the outcome is a time to an event."""
        return None

    def competitors(self) -> dict[int, Self]:
        """The outcome as seen from each competing cause that occurs, by its number from 1."""
        return {}

    def shareable(self, coding: Coding) -> tuple[Self, Coding]:
        """With no parameter of its own that would describe fewer than five patients, and its coding then."""
        return self, coding

    def check_horizon(self, horizon: float | None) -> None:  # noqa: B027
        """Refuses a time by which the rows' fates cannot be judged."""

    @property
    def n_scarcest(self) -> float:
        """How many independent units have whichever outcome a fit could least do without."""
        return self.n_scarce

    def _n_groups(self) -> int | None:
        return None if self.shared_group is None else len(np.unique(self.shared_group))

    @property
    @abstractmethod
    def n_events(self) -> int | None:
        """The events, or the successes of a yes/no outcome."""

    @property
    @abstractmethod
    def n_scarce(self) -> float:
        """The events, the rarer class or the rows: whichever limits how many terms the data can carry."""

    @property
    @abstractmethod
    def is_case(self) -> NDArray[np.bool_]:
        """The rows that folds should share evenly."""

    @property
    @abstractmethod
    def by_role(self) -> dict[str, Floats]:
        """What each of the outcome's own columns says of the rows."""

    @abstractmethod
    def counts(self) -> Counts: ...

    @abstractmethod
    def classes(self) -> Classes: ...

    @abstractmethod
    def fates(self, horizon: float | None) -> tuple[NDArray[np.bool_], Floats]:
        """Whether each row had the event, by the horizon if that matters, and how many rows it stands for in that."""


def lies_within(inner: Ints, outer: Ints) -> bool:
    """Whether all the rows of each inner group are in one outer group."""
    return len(np.unique(inner * (outer.max() + 1) + outer)) == len(np.unique(inner))
