"""Reading and checking the columns that make up the outcome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data import limits
from bayesift.data.names import counted, join, quote
from bayesift.data.outcomes.coding import Coding, Status
from bayesift.data.study import OutcomeRule, Response, Survival
from bayesift.data.terms.encoder import cross
from bayesift.data.values import columns
from bayesift.data.values.columns import Factor, reject
from bayesift.errors import InputError

_TIME_TOLERANCE = float(np.sqrt(np.finfo(float).eps))
_MOST_COUNT = 1e15
_MOST_OFFSET = 300


class OutcomeColumns:
    """The outcome on every row of the table, before any is dropped."""

    def __init__(self, frame: pd.DataFrame, roles: Mapping[str, str], notes: list[str]) -> None:
        self.frame = frame
        self.roles = dict(roles)
        self.notes = notes
        self.gaps: dict[str, NDArray[np.bool_]] = {}
        """For each column read, the rows that lack it."""
        self.status: Status | None = None
        self.events: Floats | None = None
        """Events on each row, for the families that have them."""
        self.strata_columns: tuple[str, ...] = ()
        self.strata_levels: tuple[tuple[str, ...], ...] = ((),)
        self.weights = np.ones(len(frame))
        self.counting = np.ones(len(frame), dtype=bool)
        """The rows that stand for somebody."""
        if "weights" in roles:
            advice = "Weights are counts of identical rows, so each must be a whole number, 0 or more."
            self.weights = np.nan_to_num(self._counts("weights", advice), nan=1.0)
            self._skip(self.weights == 0, "weights")

    def _column(self, role: str) -> pd.Series:
        return self.frame[self.roles[role]]

    def _numbers(self, role: str) -> Floats:
        values = columns.numbers(self._column(role))
        reject(self._column(role), np.abs(values) > limits.LARGEST, "That is too large to compute with. Rescale it.")
        self.gaps[self.roles[role]] = np.isnan(values)
        return values

    def _counts(self, role: str, advice: str) -> Floats:
        values = self._numbers(role)
        whole = np.round(values)
        reject(self._column(role), (values < 0) | (np.abs(values - whole) > 1e-9 * values), advice)
        reject(self._column(role), values > _MOST_COUNT, "That is too large for a count. Correct the cell.")
        return whole

    def _skip(self, zero: NDArray[np.bool_], role: str) -> None:
        if zero.any():
            self.counting &= ~zero
            self.notes.append(f"Dropped {counted(zero.sum(), 'row')} where {quote(self.roles[role])} is 0.")

    def _status(self, role: str, event_value: object) -> Status:
        advice = ' For a count use family="poisson", for a measurement family="gaussian", and for successes `trials`.'
        self.status = Status(self._column(role), event_value, self.notes, advice if role == "response" else "")
        self.gaps[self.roles[role]] = self.status.missing
        self.events = self.status.event.astype(float)
        return self.status

    def coding(self, rows: Ints | slice) -> Coding:
        if self.status is None:
            return Coding(self.roles)
        coding = self.status.coding(self.roles, rows, self.weights[rows])
        if coding.other_events:
            others = join([f"{quote(label)} ({counted(n, 'row')})" for label, n in coding.other_events.items()])
            fate = "censored, so results are cause-specific" if "time" in self.roles else "no event"
            self.notes.append(f"In {quote(coding.outcome)}, {others} counted as {fate}.")
        return coding

    def _refuse_uniform(self, what: str, rows: Ints | slice) -> InputError:
        name = self.roles.get("event") or self.roles["response"]
        used = len(self.weights[rows])
        among = f" among the {counted(used, 'row')} left after dropping others" if used < len(self.frame) else ""
        return InputError(
            f"Column {quote(name)} has {what}{among}, so there is nothing to explain. "
            "Check that it is the right column and that `event_value`, if any, is right."
        )

    def take(self, rows: Ints | slice) -> Survival | Response:
        """The outcome on the rows that are used."""
        raise NotImplementedError


class SurvivalColumns(OutcomeColumns):
    def __init__(
        self,
        frame: pd.DataFrame,
        roles: Mapping[str, str],
        strata: Sequence[str],
        event_value: object,
        notes: list[str],
    ) -> None:
        super().__init__(frame, roles, notes)
        self.time = self._times("time")
        self.event = self._status("event", event_value).event
        self.entry = self._times("entry") if "entry" in roles else None
        self.subject = self._subjects(roles["id"]) if "id" in roles else None
        self.strata = [self._labels(name) for name in strata]
        self.strata_columns = tuple(strata)
        self.censor_time = None
        if "censor_time" in roles:
            self.censor_time = np.where(self.event, self._times("censor_time"), self.time)
            self.gaps[roles["censor_time"]] &= self.event
            reject(
                self._column("censor_time"),
                self.censor_time < self.time * (1 - _TIME_TOLERANCE),
                f"That is before the event, at {quote(roles['time'])}. `censor_time` is when follow-up would "
                "have ended had there been no event, on the same clock.",
            )

    def _times(self, role: str) -> Floats:
        values = self._numbers(role)
        reject(self._column(role), values < 0, "Times cannot be negative. Correct it, or drop the row.")
        return values

    def _labels(self, name: str) -> Factor:
        labels = columns.factor(self.frame[name], self.notes)
        self.gaps[name] = labels.codes < 0
        return labels

    def _subjects(self, name: str) -> Ints:
        """Case counts in an identifier, though spacing does not."""
        column = self.frame[name]
        if columns.is_numeric(column.dtype):
            codes = pd.factorize(column)[0]
        else:
            spelt, _ = columns.spellings(column)
            codes = np.append(pd.factorize(np.array(spelt.levels, dtype=object))[0], -1)[spelt.codes]
        self.gaps[name] = codes < 0
        return codes

    def take(self, rows: Ints | slice) -> Survival:
        event = self.event[rows]
        if not event.any():
            raise self._refuse_uniform("no events", rows)
        time, entry = self._merged(rows)
        positions = np.arange(len(self.frame))[rows]
        if entry is not None:
            late = np.zeros(len(self.frame), dtype=bool)
            late[positions[entry >= time]] = True
            advice = f"Entry must be before the exit time in {quote(self.roles['time'])}. Correct it, or drop the row."
            reject(self._column("entry"), late, advice)
        stratum = np.zeros(len(time), dtype=np.int64)
        if self.strata:
            stratum, self.strata_levels = cross([Factor(f.codes[rows], f.levels) for f in self.strata])
            if np.bincount(stratum, self.weights[rows])[stratum[event]].max() < 2:
                raise InputError(
                    "Every event is alone in its stratum, so no rows can be compared. "
                    "Give `strata` a column with a few levels."
                )
        subject = None
        if self.subject is not None:
            subject = pd.factorize(self.subject[rows])[0]
            self._check_intervals(subject, entry, time, positions)
        censor_time = None
        if self.censor_time is not None:
            censor_time = np.where(event, _snap(np.maximum(self.censor_time[rows], time), time), time)
        return Survival(time, event, self.weights[rows], stratum, entry, subject, censor_time)

    def _merged(self, rows: Ints | slice) -> tuple[Floats, Floats | None]:
        times = self.time[rows] if self.entry is None else np.concatenate([self.time[rows], self.entry[rows]])
        merged = merge_times(times)
        if moved := int((merged != times).sum()):
            self.notes.append(
                f"Counted {counted(moved, 'time')} as tied with a neighbour that differs only by rounding noise."
            )
        return (merged, None) if self.entry is None else (merged[: len(merged) // 2], merged[len(merged) // 2 :])

    def _check_intervals(self, subject: Ints, entry: Floats | None, time: Floats, positions: Ints) -> None:
        order = np.lexsort((time, subject))
        begins = np.full(len(time), -np.inf) if entry is None else entry
        overlap = (np.diff(subject[order]) == 0) & (begins[order[1:]] < time[order[:-1]])
        bad = np.zeros(len(self.frame), dtype=bool)
        bad[positions[order[1:][overlap]]] = True
        advice = (
            "Give each row's start with `entry`, or keep one row per subject."
            if entry is None
            else ("Correct the intervals so that each starts no earlier than the one before stops.")
        )
        reject(self._column("id"), bad, f"That subject has rows whose follow-up overlaps. {advice}")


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


class ResponseColumns(OutcomeColumns):
    def __init__(
        self, frame: pd.DataFrame, roles: Mapping[str, str], rule: OutcomeRule, event_value: object, notes: list[str]
    ) -> None:
        super().__init__(frame, roles, notes)
        self.rule = rule
        self.trials = None
        if "trials" in roles and rule.kind != "binary":
            raise InputError("`trials` is only for the binomial family. For exposure, give its log as `offset`.")
        if event_value is not None and (rule.kind != "binary" or "trials" in roles):
            raise InputError("`event_value` is only for a binomial response without `trials`. Leave it out.")
        if "trials" in roles:
            self.trials = self._counts("trials", "Trials are counts, so each must be a whole number, 0 or more.")
            advice = "With `trials`, the response is the number of successes: a whole number, not a proportion."
            self.y = self.events = self._counts("response", advice)
            advice = f"That is more successes than the trials in {quote(roles['trials'])}. Correct one of them."
            reject(self._column("response"), self.y > self.trials, advice)
            self._skip(self.trials == 0, "trials")
        elif rule.kind == "binary":
            self.y = self._status("response", event_value).event.astype(float)
        elif rule.kind == "measurement":
            self.y = self._numbers("response")
        else:
            self.y = self._counts(
                "response",
                f"The {rule.family} family needs counts: whole numbers, 0 or more. For a rate, give the count and "
                'the log of the exposure as `offset`; for a measurement, use family="gaussian".',
            )
        if rule.above is not None:
            advice = f"The {rule.family} family needs values above {rule.above:g}."
            reject(self._column("response"), self.y <= rule.above, advice)
        self.offset = self._numbers("offset") if "offset" in roles else None
        if self.offset is not None and rule.log_offset:
            advice = "An offset is on the link scale: give the logarithm of an exposure, not the exposure."
            reject(self._column("offset"), np.abs(self.offset) > _MOST_OFFSET, advice)

    def take(self, rows: Ints | slice) -> Response:
        y = self.y[rows].copy()
        trials = None if self.trials is None else self.trials[rows]
        offset = None if self.offset is None else self.offset[rows].copy()
        if self.rule.kind == "measurement":
            left = y if offset is None else y - offset
            if np.ptp(left) <= 4 * np.finfo(float).eps * np.abs(y).max():
                raise self._refuse_uniform("only one value" + ("" if offset is None else " beyond the offset"), rows)
        elif not y.any():
            raise self._refuse_uniform("no events" if self.rule.kind == "binary" else "only zeros", rows)
        elif self.rule.kind == "binary" and (y == (1 if trials is None else trials)).all():
            raise self._refuse_uniform("only events (one class)", rows)
        return Response(self.rule.family, self.rule.kind, y, self.weights[rows], trials, offset)
