"""The grids on which a baseline hazard is made: at the event times, or at round times that give no patient away."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.data.disclosure import FEWEST_PATIENTS, round_multiples, round_step_below
from bayesift.data.saved import DesignSizes, require, require_shape, require_starts
from bayesift.data.study import Survival
from bayesift.inference.hazards.deaths import Deaths, cumulative
from bayesift.messages import Message, say

_ROUNDING = 1e-12
"""Times that differ by this share are one time."""
_LOG_STEP = 0.002
"""Event times that move the log hazard by less than this share one step of the curve."""
_PARTS_OF_A_SPAN, _PARTS_OF_FOLLOW_UP = 8, 50
"""A round time is a multiple of a round length that goes into its span, or into all follow-up, about this often."""
_HARMLESS_ERROR = 0.003
"""In survival. A round step is cut in two only to mend a larger error than this."""
_HIGHEST_RATIO = 40.0
"""That error is judged for patients with up to this many times the usual hazard."""


@dataclass(frozen=True)
class Steps:
    """When a hazard accrues. Neighbouring steps may share a knot, whose increment is drawn as one.

    Steps and knots run by stratum, then by time.
    """

    last_time: Floats
    """The end of each stratum's follow-up."""
    starts: Ints
    """Where each stratum's steps start, and the last ends."""
    time: Floats
    knot: Ints
    share: Floats
    """Of its knot's increment, what has accrued by each step."""
    begin: Floats | None = None
    """Round steps accrue evenly, from here to `time`. Otherwise a step is a jump at `time`."""
    whole_times: bool = False
    """Whether round steps accrue only at whole times. They then begin and end half way between two."""

    def times_of(self, stratum: int) -> Floats:
        return self.time[slice(*self.starts[stratum : stratum + 2])] if stratum < len(self.last_time) else np.zeros(0)

    def end_of(self, stratum: int) -> float:
        """A stratum that the fit has no curve for ends before time 0."""
        return float(self.last_time[stratum]) if stratum < len(self.last_time) else -1.0

    def is_late(self, stratum: int, times: Floats) -> np.ndarray:
        return times * (1 - _ROUNDING) > self.end_of(stratum)

    def position(self, stratum: int, times: Floats) -> Floats:
        """How far along the steps each time is, or -1 if no hazard has accrued. Step s is complete at s + 1."""
        if stratum >= len(self.last_time):
            return np.full(len(times), -1.0)
        first, last = self.starts[stratum : stratum + 2]
        now = np.nextafter(times * (1 + _ROUNDING), np.inf)
        now = np.floor(now) + 0.5 if self.whole_times else now
        passed = first + np.searchsorted(self.time[first:last], now, side="right")
        position = passed.astype(float)
        if self.begin is not None:
            inside = np.flatnonzero(passed < last)
            begin, end = self.begin[passed[inside]], self.time[passed[inside]]
            position[inside] += np.maximum(now[inside] - begin, 0) / (end - begin)
        return np.where(position > first, position, -1)

    def within_knots(self, stratum: int, times: Floats) -> tuple[Ints, Floats]:
        """For each time: its knot among the stratum's, and the share of that knot's increment that has accrued."""
        position, first = self.position(stratum, times), self.starts[stratum]
        step = np.maximum(np.ceil(position).astype(np.int64) - 1, first)
        return self.knot[step] - self.knot[first], self.share[step] * np.maximum(position - step, 0)

    def check_saved(self, sizes: DesignSizes) -> None:
        require_shape((len(self.time),), self.time, self.knot, self.share)
        require(self.begin is None or (self.begin.shape == self.time.shape and (self.begin < self.time).all()))
        require_starts(self.starts, len(self.last_time), len(self.time))
        require(self.last_time.ndim == 1 and np.isin(np.diff(self.knot), (0, 1)).all())


def at_event_times(deaths: Deaths, rise: Floats, variance: Floats) -> tuple[Steps, Ints]:
    """The steps, and the knot of each group of deaths, given the hazard's increment there and its variance.

    Neighbouring event times share a knot wherever that moves no band by 0.002.
    """
    sets = deaths.sets
    # Groups run backwards in time; this order turns each stratum round, and so is its own inverse.
    forward = np.lexsort((sets.time, sets.stratum))
    stratum, time, rise, variance = sets.stratum[forward], sets.time[forward], rise[forward], variance[forward]
    hazard, spread = cumulative(rise, stratum), np.sqrt(cumulative(variance, stratum))
    # Interpolating across a knot loses up to a quarter of its variance, and misses any drift of the risk set.
    need = np.minimum(np.maximum(64 * (variance / spread) / hazard, 4 * rise / hazard), 1.0)
    is_alone = need == 1
    opens = (np.diff(np.floor(cumulative(need, stratum)), prepend=-1) != 0) | is_alone | np.roll(is_alone, 1)
    has_moved = np.diff(np.floor(np.log(hazard) / _LOG_STEP), prepend=-np.inf) != 0
    knot, is_step = np.cumsum(opens) - 1, has_moved | opens | np.roll(opens, -1)
    share = np.minimum(cumulative(rise, knot) / np.bincount(knot, rise)[knot], 1.0)

    last_time = deaths.outcome.time[sets.order[np.minimum(sets.starts[:-1], len(sets.order) - 1)]]
    last_time[np.diff(sets.starts) == 0] = -1.0
    starts = np.searchsorted(stratum[is_step], np.arange(len(last_time) + 1))
    return Steps(last_time, starts, time[is_step], knot[is_step], share[is_step]), knot[forward]


def at_round_times(outcome: Survival) -> tuple[Steps, Ints]:
    """The steps, and the knot of each group of deaths, which is -1 for a group that no step holds.

    Each step is a knot, and holds the events of at least five patients, or else all those of its stratum. Only the
    strata of `round_ends` have steps, and they are numbered in that order. The steps depend on the outcome alone, so
    every model has the same ones, and no difference between two baseline hazards is finer than a step.
    """
    deaths, ends, whole_times = Deaths(outcome, "breslow"), round_ends(outcome), _has_whole_times(outcome)
    sets, rise = deaths.sets, deaths.by_group(1 / deaths.rates(outcome.weights))
    events = _table(outcome)[outcome.event].sort_values("time", kind="stable")
    events_by_stratum = events.groupby("stratum").indices
    spans: list[tuple[float, float]] = []
    starts, knot = [0], np.full(len(rise), -1)
    for stratum, (origin, end) in ends.items():
        groups = np.arange(*np.searchsorted(sets.stratum, [stratum, stratum + 1]))[::-1]
        if len(groups := groups[sets.time[groups] <= end]):
            own = events.iloc[events_by_stratum[stratum]]
            cutter = _Cutter(sets.time[groups], np.cumsum(rise[groups]), own[own["time"] <= end], whole_times)
            found = list(cutter.spans(origin, end, 0, len(groups)))
            knot[groups] = len(spans) + np.searchsorted([stop for _, stop in found], sets.time[groups])
            spans += found
        starts.append(len(spans))
    begin, time = np.reshape(spans, (-1, 2)).T.copy() + 0.5 * whole_times
    last_time, count = np.array([end for _, end in ends.values()], float), len(spans)
    return Steps(last_time, np.array(starts), time, np.arange(count), np.ones(count), begin, whole_times), knot


def round_ends(outcome: Survival) -> dict[int, tuple[float, float]]:
    """For each stratum of ten patients or more, round times before anyone enters and while five are still followed."""
    rows, ends, least_step = _table(outcome), {}, float(_has_whole_times(outcome))
    is_large = rows.groupby("stratum")["patient"].transform("nunique") >= 2 * FEWEST_PATIENTS
    for stratum, members in rows[is_large].groupby("stratum"):
        entries, exits = np.sort(members["entry"]), np.sort(members["time"])
        if not (last := float(exits[-FEWEST_PATIENTS])) > entries[0]:
            continue
        step = max(round_step_below((last - entries[0]) / _PARTS_OF_FOLLOW_UP), least_step)
        times = round_multiples(step, entries[0] - step, last)
        followed = np.searchsorted(entries, times) - np.searchsorted(exits, times, side="right")
        # A curve may run up to the day on which the study closed.
        allowed = [last] if (exits == last).sum() >= FEWEST_PATIENTS else times[followed >= FEWEST_PATIENTS]
        if len(allowed):
            ends[int(stratum)] = (float(times[0]), float(allowed[-1]))
    return ends


class _Cutter:
    """Cuts a span of one stratum's follow-up in two near its middle, again and again, while that is safe and useful."""

    def __init__(self, times: Floats, hazard: Floats, events: pd.DataFrame, whole_times: bool) -> None:
        """`times` are the distinct times of the `events`, and `hazard` is the Nelson-Aalen estimate at them."""
        self._times, self._hazard, self._whole_times = times, np.append(0.0, hazard), whole_times
        self._patients = events["patient"].to_numpy()
        self._first_event = np.append(np.searchsorted(events["time"], times), len(events))

    def spans(self, begin: float, end: float, first: int, last: int) -> Iterator[tuple[float, float]]:
        """Those that hold events, in order. The span that is given holds the times from `first` up to `last`."""
        if first == last:
            return
        for cut in (
            self._cuts(begin, end, first, last) if self._error(begin, end, first, last) > _HARMLESS_ERROR else ()
        ):
            middle = int(np.clip(np.searchsorted(self._times, cut, side="right"), first, last))
            if all(self._is_enough(*part) for part in ((first, middle), (middle, last)) if part[0] < part[1]):
                yield from self.spans(min(begin, self._just_before(cut)), cut, first, middle)
                yield from self.spans(cut, end, middle, last)
                return
        yield begin, end

    def _is_enough(self, first: int, last: int) -> bool:
        patients = self._patients[self._first_event[first] : self._first_event[last]]
        return len(set(patients[: 100 * FEWEST_PATIENTS].tolist())) >= FEWEST_PATIENTS

    def _cuts(self, begin: float, end: float, first: int, last: int) -> list[float]:
        """In order of preference. A time that many patients share is no secret, and there the hazard may jump."""
        counts = np.diff(self._first_event[first : last + 1])
        tied = first + int(counts.argmax())
        cuts = []
        if 4 * counts.max() >= counts.sum() and self._is_enough(tied, tied + 1):
            time = float(self._times[tied])
            cuts = [cut for cut in (time, self._just_before(time)) if begin < cut < end or cut == begin == time]
        step = max(round_step_below((end - begin) / _PARTS_OF_A_SPAN), float(self._whole_times), end * _ROUNDING)
        return cuts + sorted(round_multiples(step, begin, end).tolist(), key=lambda cut: abs(2 * cut - begin - end))

    def _just_before(self, time: float) -> float:
        return time - 1 if self._whole_times else time - max(abs(time) * 1e-9, 1e-300)

    def _error(self, begin: float, end: float, first: int, last: int) -> float:
        """The most by which an even hazard over the span would misplace anyone's survival."""
        times, hazard = self._times[first:last], self._hazard[first : last + 1]
        moments = np.concatenate([times - self._whole_times, times])
        exact = np.concatenate([hazard[:-1], hazard[1:]])
        even = np.interp(moments, [begin, end], hazard[[0, -1]])
        return float(np.max(np.abs(even - exact) / (math.e * exact + min(self._hazard[-1], 1) / _HIGHEST_RATIO)))


def _table(outcome: Survival) -> pd.DataFrame:
    """A patient counts once, however many rows they have and whatever their weight."""
    entry = 0.0 if outcome.entry is None else outcome.entry
    return pd.DataFrame({"stratum": outcome.stratum, "patient": outcome.patient, "entry": entry, "time": outcome.time})


def _has_whole_times(outcome: Survival) -> bool:
    return bool((outcome.time % 1 == 0).all())


def curve_limit(last_time: float) -> Message:
    """Why a saved fit's curves stop."""
    if not last_time:
        return say(
            "A saved fit or a report has no survival curve for fewer than about {n} patients, or for strata as small as"
            " that: it would give them away. Curves need the data.",
            n=2 * FEWEST_PATIENTS,
        )
    return say(
        "In a saved fit or a report, survival curves are pooled over at least {n} patients at a time, so that they give"
        " no one away. They end while {n} are still at risk: at time {end:g}, or sooner in some strata.",
        n=FEWEST_PATIENTS,
        end=last_time,
    )
