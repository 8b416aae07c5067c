"""Reading and checking the columns of a time to an event."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.names import counted
from bayesift.data.outcomes.coding import grouped, named_levels, plain_causes
from bayesift.data.outcomes.outcome import OutcomeColumns, clusters_of_subjects
from bayesift.data.outcomes.product_limit import ProductLimit
from bayesift.data.outcomes.records import Survival
from bayesift.data.values import columns, dates
from bayesift.data.values.columns import Factor, cross, reject
from bayesift.errors import InputError
from bayesift.messages import Message, Setting, say

_TIME_TOLERANCE = float(np.sqrt(np.finfo(float).eps))
_FEWEST_BLANK = 5
_LEAST_DAY_COUNT = 1000
"""Dates stored as numbers are mostly beyond this. Entry times in days seldom are."""


class SurvivalColumns(OutcomeColumns):
    def __init__(
        self,
        frame: pd.DataFrame,
        roles: Mapping[str, str],
        strata: Sequence[str],
        event_value: object,
        notes: list[Message],
        competing: object = None,
        clusters: Sequence[str] = (),
    ) -> None:
        super().__init__(frame, roles, notes, clusters)
        self._from_dates = self._days_from_start() if "start" in roles else {}
        self.time = self._times("time")
        status = self._status("event", event_value)
        self.event = status.event
        self._named_causes = None if competing is None else named_levels(status, competing)
        self._complete_times()
        self.measured[roles["time"]] = self.time
        self._refuse_one_sided_blanks()
        self.entry = self._times("entry") if "entry" in roles else None
        self.subject = self._identifiers("id")
        self.strata = [self._labels(name) for name in strata]
        self.strata_columns = tuple(strata)
        self.censor_time = None
        if "censor_time" in roles:
            self.censor_time = np.where(self.event, self._times("censor_time"), self.time)
            self.gaps[roles["censor_time"]] &= self.event
            reject(
                self._column("censor_time"),
                self.censor_time < self.time * (1 - _TIME_TOLERANCE),
                "That is before the event, at {time}. {@censor_time} is when follow-up would have ended had there "
                "been no event, on the same clock.",
                time=self._named("time"),
            )

    def _complete_times(self) -> None:
        """For a subclass that has more to say of them."""

    def _days_from_start(self) -> dict[str, Floats]:
        """For `time`, and for the other times if they are dates too, the days since `start`."""
        start, time = self._column("start"), self._column("time")
        if not dates.holds_dates(start) and np.median(np.abs(np.nan_to_num(columns.numbers(start)))) < _LEAST_DAY_COUNT:
            raise InputError(
                "{@start} is the date from which follow-up runs, and {column} holds no dates. "
                "For the time at which each row enters, give {entry}.",
                column=self._named("start"),
                entry=Setting("entry", self.roles["start"]),
            )
        dated = [
            "time",
            *(role for role in ("entry", "censor_time", "after") if role in self.roles and self._is_on_calendar(role)),
        ]
        if not self._is_on_calendar("time"):
            raise InputError(
                "{@start} is only for a {@time} that holds dates, and {column} does not. Leave it out.",
                column=self._named("time"),
            )
        origin, *days = dates.as_days([start, time, *map(self._column, dated[1:])])
        self.calendar = {self.roles["start"]: origin, self.roles["time"]: days[0]}
        self.gaps[self.roles["start"]] = np.isnan(origin)
        for role, values in zip(dated, days, strict=True):
            self.gaps[self.roles[role]] = np.isnan(values)
            advice = "That is before the start, in {start}. Correct it, or drop the row."
            reject(self._column(role), values < origin, advice, start=self._named("start"))
        self.notes.append(
            say("Follow-up is in days, from {start} to {time}.", start=self._named("start"), time=self._named("time"))
        )
        return {role: values - origin for role, values in zip(dated, days, strict=True)}

    def _is_on_calendar(self, role: str) -> bool:
        """Whether a column holds dates, or numbers of the size of those in `start`."""
        column, start = self._column(role), self._column("start")
        if dates.holds_dates(column):
            return True
        both_numeric = columns.is_numeric(column.dtype) and columns.is_numeric(start.dtype)
        return both_numeric and bool((column >= start).sum() > column.count() / 2)

    def _times(self, role: str) -> Floats:
        if role in self._from_dates:
            return self._from_dates[role]
        column = self._column(role)
        # With entry times, numbers on the calendar are a time scale like any other.
        calendar_scale = "entry" in self.roles and columns.is_numeric(column.dtype)
        if not calendar_scale and dates.holds_dates(column):
            raise InputError(
                "Column {column} holds dates. Give the date from which follow-up runs as {@start}, "
                "and the duration is then counted in days.",
                column=self._named(role),
            )
        values = self._numbers(role)
        advice = "Times cannot be negative. Correct it, or if it means unknown, give it in {@missing_values}."
        reject(column, values < 0, advice)
        return values

    def _refuse_one_sided_blanks(self) -> None:
        """Dropping rows that are blank because of how follow-up ended would leave only the other kind."""
        no_time, no_status = self.gaps[self.roles["time"]], self.gaps[self.roles["event"]]
        groups = {"censored rows": ~self.event & ~no_status, "rows with an event": self.event}
        for (kind, rows), others in zip(groups.items(), reversed(groups.values()), strict=True):
            blank = (no_time & rows).sum()
            share, share_of_others = blank / max(rows.sum(), 1), (no_time & others).sum() / max(others.sum(), 1)
            lopsided = (share > 0.5 and share_of_others < 0.25) or (share > 0.2 and share_of_others < share / 20)
            if blank >= _FEWEST_BLANK and lopsided:
                raise InputError(
                    "Column {column} is blank on {blank:,} of the {rows:,} {kind}, and dropping them would bias every "
                    "result. Each row needs a time: to the event if there was one, and otherwise to the last "
                    "follow-up. Merge those two into one column.",
                    column=self._named("time"),
                    blank=blank,
                    rows=rows.sum(),
                    kind=kind,
                )
        blank = (no_status & ~no_time).sum()
        if not groups["censored rows"].any() and blank >= max(_FEWEST_BLANK, self.event.sum() / 10):
            raise InputError(
                "Column {column} holds only events, and is blank on {rows} with a time. If those are censored, fill "
                "them in. If their status is unknown, drop them from the table.",
                column=self._named("event"),
                rows=counted(blank, "row"),
            )

    def _labels(self, name: str) -> Factor:
        labels = columns.factor(self.frame[name], self.notes)
        self.gaps[name] = labels.codes < 0
        return labels

    def take(self, rows: Ints | slice) -> Survival:
        event = self.event[rows]
        if not event.any():
            raise self._refuse_uniform("no events", rows)
        time, entry = self._merged(rows)
        positions = np.arange(len(self.frame))[rows]
        if entry is not None:
            late = np.zeros(len(self.frame), dtype=bool)
            late[positions[entry >= time]] = True
            advice = "Entry must be before the exit time in {time}. Correct it, or drop the row."
            reject(self._column("entry"), late, advice, time=self._named("time"))
        stratum = np.zeros(len(time), dtype=np.int64)
        if self.strata:
            stratum, self.strata_levels = cross([Factor(f.codes[rows], f.levels) for f in self.strata])
            if np.bincount(stratum, self.weights[rows])[stratum[event]].max() < 2:
                raise InputError(
                    "Every event is alone in its stratum, so no rows can be compared. "
                    "Give {@strata} a column with a few levels."
                )
        subject, cluster = None, self._clusters(rows, self.weights[rows])
        if self.subject is not None:
            subject = pd.factorize(self.subject[rows])[0]
            self._check_intervals(subject, entry, time, positions)
            cluster = clusters_of_subjects(subject, event.astype(float), cluster, self.roles, self.notes)
        censor_time = None
        if self.censor_time is not None:
            censor_time = np.where(event, _snap(np.maximum(self.censor_time[rows], time), time), time)
        cause = self._causes(positions, time, subject)
        return Survival(
            time, event, self.weights[rows], stratum, entry, subject, censor_time, cause=cause, cluster=cluster
        )

    def _causes(self, positions: Ints, time: Floats, subject: Ints | None) -> Ints | None:
        """Which competing cause ended each of these rows, as `Survival.cause` has it."""
        assert self.status is not None
        codes, names, chosen = self.status.factor.codes[positions], self.status.factor.levels, self._named_causes
        goes_on = np.zeros(len(self.frame), bool)
        if subject is not None:
            goes_on[positions] = time < pd.Series(time).groupby(subject).transform("max").to_numpy()
        if chosen is None:
            chosen = plain_causes(self.status, codes, set(codes[goes_on[positions]].tolist()))
        advice = "That subject has later rows, so this does not end follow-up. Leave it out of {@competing}."
        reject(self._column("event"), goes_on & np.isin(self.status.factor.codes, chosen), advice)
        groups, cause_of_level = grouped(chosen, codes), np.zeros(len(names), np.int64)
        for number, group in enumerate(groups, start=1):
            cause_of_level[group] = number
        self.competing = tuple(tuple(names[level] for level in group) for group in groups)
        return cause_of_level[codes] if groups else None

    def coded_status(self) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        """A code that is named as a competing cause is a real one."""
        if not self._named_causes:
            yield from super().coded_status()

    def residuals(self) -> Floats:
        """The martingale residuals of Nelson and Aalen's hazard, with the strata pooled."""
        entry = np.full(len(self.time), -1.0) if self.entry is None else self.entry
        known, residuals = self.counting & ~self.gaps[self.name] & (entry < self.time), np.full(len(entry), np.nan)
        if known.any():
            time, event, entry = self.time[known], self.event[known], entry[known]
            curve = ProductLimit.of(time, event, self.weights[known], entry)
            hazard = np.append(0, np.cumsum(curve.leaving / curve.at_risk))
            first, last = np.searchsorted(curve.times, [entry, time], side="right")
            residuals[known] = event - (hazard[last] - hazard[first])
        return residuals

    def subjects_of_intervals(self) -> Ints | None:
        if self.subject is None:
            return None if self.entry is None else self.cluster
        return None if self.cluster_columns == (self.roles["id"],) else self.subject

    def _merged(self, rows: Ints | slice) -> tuple[Floats, Floats | None]:
        times = self.time[rows] if self.entry is None else np.concatenate([self.time[rows], self.entry[rows]])
        merged = merge_times(times)
        if moved := int((merged != times).sum()):
            self.notes.append(
                say(
                    "Counted {times} as tied with a neighbour that differs only by rounding noise.",
                    times=counted(moved, "time"),
                )
            )
        return (merged, None) if self.entry is None else (merged[: len(merged) // 2], merged[len(merged) // 2 :])

    def _check_intervals(self, subject: Ints, entry: Floats | None, time: Floats, positions: Ints) -> None:
        order = np.lexsort((time, subject))
        begins = np.full(len(time), -np.inf) if entry is None else entry
        overlap = (np.diff(subject[order]) == 0) & (begins[order[1:]] < time[order[:-1]])
        bad = np.zeros(len(self.frame), dtype=bool)
        bad[positions[order[1:][overlap]]] = True
        if entry is None:
            remedy = say("Give each row's start with {@entry}. If a subject has several outcomes, use {@cluster}.")
        else:
            remedy = say("Correct the intervals so that each starts no earlier than the one before stops.")
        reject(self._column("id"), bad, "That subject has rows whose follow-up overlaps. {remedy}", remedy=remedy)


def _noise(distinct: Floats) -> float:
    """R's aeqSurv tolerance. Its absolute part is dropped for small units, where it would merge real gaps."""
    scale = float(distinct.mean())
    return _TIME_TOLERANCE * (max(scale, 1.0) if scale >= 0.1 else scale)


def merge_times(times: Floats) -> Floats:
    """Each run of times that differ only by rounding noise becomes its first, as in R's survival."""
    distinct = np.unique(times)
    apart = np.diff(distinct, prepend=-np.inf) > _noise(distinct)
    if apart.all():
        return times.copy()
    return distinct[apart][np.searchsorted(distinct[apart], times, side="right") - 1]


def _snap(values: Floats, times: Floats) -> Floats:
    """Values within rounding noise of one of the times become that time."""
    distinct = np.unique(times)
    noise = _noise(distinct)
    near = distinct[np.searchsorted(distinct, values + noise, side="right") - 1]
    return np.where(np.abs(values - near) <= noise, near, values)
