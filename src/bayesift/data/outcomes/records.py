"""The two kinds of outcome as the engine takes them: a time to an event, and the response of a GLM."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.choices import OutcomeKind
from bayesift.data.names import counted
from bayesift.data.options import check_number
from bayesift.data.outcomes.base import Classes, Counts, Outcome
from bayesift.data.outcomes.product_limit import ProductLimit
from bayesift.errors import InputError

_FEWEST_FOLLOWED = 10


@dataclass(frozen=True)
class Survival(Outcome):
    """Follow-up over (entry, time]. Times that differ only by rounding noise are already merged."""

    time: Floats
    event: NDArray[np.bool_]
    weights: Floats
    stratum: Ints
    entry: Floats | None = None
    subject: Ints | None = None
    censor_time: Floats | None = None
    """Never below `time`, and equal to it on censored rows."""
    family: str = "cox"
    cause: Ints | None = None
    """Where causes compete: which of the others ended each row, from 1, or 0 if none did."""
    cluster: Ints | None = None
    after: Floats | None = None
    until: Floats | None = None
    """Where these two differ, the event lies somewhere in (after, until], and `time` is the middle of that."""
    offset = None

    @property
    def competed(self) -> NDArray[np.bool_]:
        """Whether each row ended in a competing cause."""
        return np.zeros(len(self.time), bool) if self.cause is None else self.cause > 0

    @property
    def in_order(self) -> Ints:
        return super().in_order if self.subject is None else np.argsort(self.time, kind="stable")

    @property
    def patient_shares(self) -> Floats:
        if self.subject is None or self.entry is None:
            return self.weights
        length = np.maximum(self.time - np.maximum(self.entry, 0), np.finfo(float).tiny)
        return self.weights * length / np.bincount(self.subject, length)[self.subject]

    @property
    def event_times(self) -> Floats:
        return self.time[self.event]

    @property
    def by_role(self) -> dict[str, Floats]:
        return {"event": self.event.astype(float), "time": self.time}

    @property
    def is_case(self) -> NDArray[np.bool_]:
        return self.event

    @property
    def n_events(self) -> int:
        return int(self.weights @ self.event)

    @property
    def n_scarce(self) -> float:
        return self.n_events

    @property
    def n_scarcest(self) -> float:
        return len(np.unique(self.unit[self.event])) if self.cluster is not None else self.n_events

    def competitors(self) -> dict[int, Self]:
        """In each, the event and that cause change places."""
        if self.cause is None:
            return {}
        found = {}
        for number in np.unique(self.cause[self.competed]).tolist():
            event = self.cause == number
            cause = np.where(self.event, number, np.where(event, 0, self.cause))
            found[number] = replace(self, event=event, cause=cause, censor_time=None)
        return found

    def counts(self) -> Counts:
        weights = np.zeros(self.patient.max() + 1)
        weights[self.patient] = self.weights
        is_censored = np.bincount(self.patient, self.event | self.competed) == 0
        subjects = None if self.subject is None else int(weights.sum())
        return Counts(
            rows=int(self.weights.sum()),
            events=self.n_events,
            others=int(weights @ is_censored),
            subjects=subjects,
            last_time=float(self.time.max()),
            competing=int(self.weights @ self.competed),
            groups=subjects if self.subjects_are_clusters else self._n_groups(),
        )

    def classes(self) -> Classes:
        """The median follow-up is that of Schemper and Smith (1996)."""
        subjects = self.by_subject()
        rows, weights, event, competed = (subjects[k].to_numpy() for k in ("first_row", "weight", "event", "competed"))
        classes, is_censored = {"all": weights, "event": weights * event}, ~(event | competed)
        if competed.any():
            classes["competing"] = weights * competed
        classes["censored"] = weights * is_censored
        length = (subjects["time"] - subjects["entry"].clip(lower=0)).to_numpy()
        follow_up = ProductLimit.of(length, is_censored, weights).median
        return Classes(rows, classes, "row" if self.subject is None else "subject", follow_up)

    def by_subject(self) -> pd.DataFrame:
        """Each subject's `first_row`, and `entry`, `time`, `event`, `competed` and `weight` up to the first event."""
        rows = np.lexsort((self.time, self.patient))
        event = self.event[rows]
        rows = rows[pd.Series(event).groupby(self.patient[rows]).cumsum().to_numpy() == event]
        is_last = np.diff(self.patient[rows], append=-1) != 0
        first, last = rows[np.roll(is_last, 1)], rows[is_last]
        entry = np.full(len(first), -1.0) if self.entry is None else self.entry[first]
        ends = {"time": self.time[last], "event": self.event[last], "competed": self.competed[last]}
        return pd.DataFrame({"first_row": first, "entry": entry, **ends, "weight": self.weights[first]})

    def kaplan_meier(self) -> ProductLimit:
        """With the strata pooled."""
        return ProductLimit.of(self.time, self.event, self.weights, self.entry)

    def censoring(self) -> ProductLimit:
        """The chance of still being followed."""
        ended = self.event | self.competed
        return ProductLimit.of(self.time, ~ended, self.weights, self.entry, goes_first=ended)

    def check_horizon(self, horizon: float | None) -> None:
        if horizon is None:
            raise InputError("With a time to an event, give {@horizon}: the time by which the event is to be called.")
        check_number("horizon", horizon, at_least=0)
        first, last = self.event_times.min(), self.time.max()
        if not first <= horizon <= last:
            raise InputError(
                "{@horizon} must be from the first event, at {first:,.10g}, to the end of follow-up, at {last:,.10g};"
                " not {horizon:,.10g}.",
                first=first,
                last=last,
                horizon=horizon,
            )
        at_risk = (self.time >= horizon) & (True if self.entry is None else self.entry < horizon)
        if (followed := self.weights[at_risk].sum()) < min(_FEWEST_FOLLOWED, self.weights.sum() / 20):
            raise InputError(
                "At the {@horizon} of {horizon:,.10g}, follow-up is down to {followed}, who would stand for all that"
                " are free of the event. Choose an earlier one.",
                followed=counted(followed, "subject"),
                horizon=horizon,
            )

    def fates(self, horizon: float | None) -> tuple[NDArray[np.bool_], Floats]:
        """A row that was censored before the horizon has no weight, and the others stand for it (Graf et al. 1999).

        One that ended in a competing cause is known to be free of the event.
        """
        assert horizon is not None
        happened = self.event & (self.time <= horizon)
        known, followed = happened | self.competed | (self.time >= horizon), self.censoring()
        at_entry = 1.0 if self.entry is None else followed.after(self.entry)
        at_end = followed.before(np.minimum(self.time, horizon))
        # With delayed entry the curve can reach zero before a row enters, and then it says nothing about that row.
        return happened, np.where(known, np.divide(at_entry, at_end, out=np.ones(len(known)), where=at_end > 0), 0.0)


@dataclass(frozen=True)
class Response(Outcome):
    """The outcome of a GLM."""

    family: str
    kind: OutcomeKind
    y: Floats
    """For a binary outcome, the count of successes."""
    weights: Floats
    trials: Floats | None = None
    offset: Floats | None = None
    cluster: Ints | None = None
    matched: Ints | None = None
    """Codes like those of the clusters."""
    subject = None

    @property
    def stratum(self) -> Ints:  # type: ignore[override]
        return np.zeros(len(self.y), np.int64)

    @property
    def compared_within(self) -> Ints:
        return self.stratum if self.matched is None else self.matched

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
        return self.weights if self.trials is None else self.weights * self.trials

    @property
    def n_events(self) -> int | None:
        return int(self.weights @ self.y) if self.kind == "binary" else None

    @property
    def n_scarce(self) -> float:
        total = float(self.people.sum())
        return total if self.n_events is None else min(self.n_events, total - self.n_events)

    def counts(self) -> Counts:
        others = None if self.n_events is None else int(self.people.sum()) - self.n_events
        return Counts(int(self.weights.sum()), self.n_events, others, None, None, groups=self._n_groups())

    def classes(self) -> Classes:
        classes = {"all": self.people}
        if self.kind == "binary":
            classes |= {"event": self.weights * self.y, "no event": self.people - self.weights * self.y}
        return Classes(self.patient, classes, "row" if self.trials is None else "trial")

    def fates(self, horizon: float | None) -> tuple[NDArray[np.bool_], Floats]:
        return self.y > 0, np.ones(len(self.y))
