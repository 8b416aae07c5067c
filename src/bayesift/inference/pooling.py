"""Where to cut follow-up into steps that give no patient away, and that follow the hazard as closely as they can.

The cuts depend on the outcome alone. Every model of a fit, and every fit to the same rows, has the same ones, so that
no difference between two baseline hazards is finer than a step. Competing causes share their cuts too.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.data.study import Survival
from bayesift.inference.hazard import Deaths
from bayesift.messages import Message, say

FEWEST_PATIENTS = 5
"""So many must leave the risk set in each step, and remain in it afterwards. A row's weight counts for nothing."""

_LOG_SPACING = 0.02
"""Event times that move the log hazard by less than this share one place to cut."""
_PLACES_IN_A_GAP = (0.2, 0.5, 0.8)
_STARTS_TRIED = 30
_HARMLESS_ERROR = 0.003
"""In survival. A step is added only where it mends a larger error than this."""
_WELL_FOLLOWED = 30
_HIGHEST_RISK = 40.0
"""Errors are judged for patients with up to this many times the usual hazard."""


@dataclass(frozen=True)
class Pooling:
    """The steps of the strata that are large enough to have a curve. A step holds the events in (begin, end]."""

    strata: Ints
    last_time: Floats
    """Where each of these strata's curves ends."""
    starts: Ints
    begin: Floats
    end: Floats
    whole_times: bool
    """Whether every time is a whole number. The cuts then fall on halves."""

    @classmethod
    def of(cls, deaths: Deaths) -> Pooling:
        """The steps that hold an event of any cause."""
        outcome, by_cause = deaths.outcome, np.ones((len(deaths.sets.time), 1))
        if outcome.cause is not None:
            causes = [outcome.event, *(outcome.cause == number for number in range(1, outcome.cause.max() + 1))]
            outcome = replace(outcome, event=outcome.event | outcome.competed)
            deaths = Deaths(outcome, "breslow")
            # The causes are put in an order that does not depend on which of them is the event.
            dead = deaths.among_dead(outcome.weights[:, None] * np.array(sorted(causes, key=np.argmax)).T)
            by_cause = dead / deaths.sets.deaths[:, None]
        sets, whole_times = deaths.sets, bool((outcome.time % 1 == 0).all())
        rise = deaths.by_group(1 / deaths.rates(outcome.weights))[:, None] * by_cause
        strata, last_time, steps = [], [], []
        for code, stratum in _large_strata(outcome):
            groups = slice(*np.searchsorted(sets.stratum, [code, code + 1]))
            # The groups of deaths run backwards in time.
            times, hazard = sets.time[groups][::-1], np.cumsum(rise[groups][::-1], axis=0)
            cuts = _best_cuts(stratum, times, hazard, whole_times)
            if len(cuts) > 1:
                has_events = np.diff(np.searchsorted(times, cuts, side="right")) > 0
                steps.append(np.array([cuts[:-1], cuts[1:]])[:, has_events])
                strata.append(code)
                last_time.append(cuts[-1])
        starts = np.cumsum([0, *(found.shape[1] for found in steps)])
        begin, end = np.hstack([np.empty((2, 0)), *steps])
        return cls(np.array(strata, np.int64), np.array(last_time, float), starts, begin, end, whole_times)

    def of_event(self, outcome: Survival) -> Pooling:
        """Only the steps that hold one of this outcome's own events."""
        order = np.argsort(outcome.stratum[outcome.event], kind="stable")
        steps = self.step_of(outcome.stratum[outcome.event][order], outcome.time[outcome.event][order])
        steps = np.unique(steps[steps >= 0])
        return replace(self, starts=np.searchsorted(steps, self.starts), begin=self.begin[steps], end=self.end[steps])

    def step_of(self, stratum: Ints, time: Floats) -> Ints:
        """The step that holds each event, or -1 if it is in none. The events must be in order of stratum."""
        step = np.full(len(time), -1)
        for code, first, last in zip(self.strata, self.starts[:-1], self.starts[1:], strict=True):
            events = slice(*np.searchsorted(stratum, [code, code + 1]))
            found = first + np.searchsorted(self.end[first:last], time[events])
            step[events] = np.where(found < last, found, -1)
        return step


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


class _Stratum:
    """When a stratum's patients enter and leave the risk set. At one time, events come before censoring."""

    def __init__(self, rows: pd.DataFrame) -> None:
        time, event = rows["time"].to_numpy(), rows["event"].to_numpy()
        self.entries, self.ends = np.sort(rows["entry"].to_numpy()), np.sort(time)
        exits = np.where(event, time, np.nextafter(time, np.inf))
        order = np.argsort(exits, kind="stable")
        leaving = order[rows["leaves"].to_numpy()[order]]
        self.exits, self.exit_times = exits[leaving], time[leaving]
        self.patients = rows["patient"].to_numpy()[leaving]
        self._row_exits = exits[order]

    def remaining(self, cuts: Floats) -> Ints:
        return np.searchsorted(self.entries, cuts) - np.searchsorted(self._row_exits, cuts, side="right")

    def latest_begin(self, end: float) -> float:
        """A step that ends here must begin before this time, to span enough patients."""
        seen = set()
        for place in range(np.searchsorted(self.exits, end, side="right") - 1, -1, -1):
            seen.add(self.patients[place])
            if len(seen) == FEWEST_PATIENTS:
                return float(self.exits[place])
        return -np.inf


def _large_strata(outcome: Survival) -> Iterator[tuple[int, _Stratum]]:
    n = len(outcome.time)
    rows = pd.DataFrame({"stratum": outcome.stratum, "time": outcome.time, "event": outcome.event})
    rows["entry"] = -np.inf if outcome.entry is None else outcome.entry
    rows["patient"] = np.arange(n) if outcome.subject is None else outcome.subject
    rows["leaves"] = True if outcome.entry is None else outcome.event | ~_continued(rows, outcome.subject is not None)
    patients = rows[rows["leaves"]].groupby("stratum")["patient"].nunique()
    large = rows[rows["stratum"].isin(patients.index[patients >= 2 * FEWEST_PATIENTS])]
    for code, members in large.groupby("stratum"):
        yield int(code), _Stratum(members)


def _continued(rows: pd.DataFrame, identified: bool) -> np.ndarray:
    """Whether a row's patient goes on in another. Without identifiers, any row that enters as it ends may be that."""
    keys = ["stratum", "patient"] if identified else ["stratum"]
    ends = rows.sort_values("event", kind="stable")[[*keys, "time"]]
    entering = rows.groupby([*keys, "entry"]).size().reindex(pd.MultiIndex.from_frame(ends), fill_value=0)
    return (ends.groupby([*keys, "time"]).cumcount() < entering.to_numpy()).sort_index().to_numpy()


def _best_cuts(stratum: _Stratum, times: Floats, hazard: Floats, whole_times: bool) -> Floats:
    """By dynamic programming, for the Nelson-Aalen `hazard` by event `times` and causes. A lone cut means no curve."""
    overall = hazard.sum(axis=1)
    cuts = _possible_cuts(stratum, times, overall, whole_times)
    hazard = np.pad(hazard.T[hazard.any(axis=0)], ((0, 0), (1, 0)))
    passed = np.searchsorted(times, cuts, side="right")
    # The straight line of a step is compared with the hazard just before and just after each event.
    tested = np.flatnonzero(_moved(overall, _LOG_SPACING / 4))
    at = np.column_stack(_around(times[tested], whole_times)).ravel()
    exact = hazard[:, np.column_stack([tested, tested + 1]).ravel()]
    point = 2 * np.searchsorted(tested, passed)
    weight = 1 / (np.exp(1) * exact + np.minimum(hazard[:, -1:], 1) / _HIGHEST_RISK) / _HARMLESS_ERROR
    # Where few are left the curve is rough in any case, and must not decide the cuts before it.
    weight *= np.minimum(stratum.remaining(at[::2]).repeat(2) / _WELL_FOLLOWED, 1) ** 2
    loss, previous = np.append(0.0, np.full(len(cuts) - 1, np.inf)), np.zeros(len(cuts), np.int64)
    for end in range(1, len(cuts)):
        reached = np.flatnonzero(loss[:end] < np.inf)
        eventless = passed[reached] == passed[end]
        wide = cuts[reached] < stratum.latest_begin(cuts[end])
        begins = np.append(reached[eventless], reached[wide & ~eventless][-_STARTS_TRIED:])
        if len(begins):
            points = slice(point[begins].min(), point[end])
            along = (at[points, None] - cuts[begins]) / np.maximum(cuts[end] - cuts[begins], 1e-300)
            before = hazard[:, None, passed[begins]]
            line = before + np.clip(along, 0, 1) * (hazard[:, passed[end], None, None] - before)
            inside = np.arange(points.start, points.stop)[:, None] >= point[begins]
            error = np.sum(((line - exact[:, points, None]) * weight[:, points, None]) ** 4, axis=(0, 1), where=inside)
            total = loss[begins] + np.where(passed[begins] < passed[end], 1 + error, 0)
            loss[end], previous[end] = total.min(), begins[total.argmin()]
    ends = [end for end in np.flatnonzero(loss < np.inf).tolist() if stratum.latest_begin(cuts[end]) > -np.inf]
    chosen = ends[-1:] or [0]
    while chosen[-1]:
        chosen.append(previous[chosen[-1]])
    return cuts[chosen[::-1]]


def _possible_cuts(stratum: _Stratum, times: Floats, hazard: Floats, whole_times: bool) -> Floats:
    """The first is before every event. No other is a patient's time, or next to one, unless many patients share it."""
    distinct, place = np.unique(stratum.exit_times, return_inverse=True)
    patients = np.bincount(np.unique(np.array([place, stratum.patients]), axis=1)[0])
    shared = distinct[patients >= FEWEST_PATIENTS]
    moved = _moved(hazard, _LOG_SPACING)
    among_exits = _between(distinct, whole_times)
    among_events = _between(times, whole_times)[moved] if len(times) > 1 else among_exits[:1]
    blurred = np.setdiff1d(np.append(among_events, among_exits[-2 * FEWEST_PATIENTS :]), stratum.ends)
    tied = np.searchsorted(stratum.exits, times, side="right") - np.searchsorted(stratum.exits, times) > 1
    jumps = _around(np.intersect1d(shared, times[moved & tied]), whole_times)
    # A curve may run up to the day on which the study closed, with those who were censored then still at risk.
    cuts = np.unique(np.concatenate([blurred, *jumps, shared[-1:]]))
    cuts = cuts[stratum.remaining(cuts) >= FEWEST_PATIENTS]
    first = min([among_events[0, 0], *cuts[:1]])
    return np.append(first, cuts[cuts > first])


def _moved(hazard: Floats, spacing: float) -> np.ndarray:
    """Whether each event takes the log hazard past a multiple of the spacing."""
    return np.diff(np.floor(np.log(hazard) / spacing), prepend=-np.inf) != 0


def _between(times: Floats, whole_times: bool) -> Floats:
    """For each time, a row of places in the gap before it, on a grid that is nearly as coarse as the gaps."""
    place, last = np.arange(len(times)), len(times) - 1
    low, high = np.maximum(place - 3, 0), np.minimum(place + 2, last)
    spacing = (times[high] - times[low]) / (high - low) if last else np.maximum(times, 1e-9)
    unit = 2.0 ** np.floor(np.log2(spacing / 2))[:, None]
    before = np.append(times[0] - 2 * spacing[0], times[:-1])
    cuts = (np.floor((before[:, None] + np.outer(times - before, _PLACES_IN_A_GAP)) / unit) + 0.5) * unit
    cuts = np.floor(cuts) + 0.5 if whole_times else cuts
    just_before = _around(times[:1], whole_times)[0][0]
    cuts[0] = np.clip(cuts[0], min(just_before, 0), just_before)
    return cuts


def _around(times: Floats, whole_times: bool) -> tuple[Floats, Floats]:
    """Just before each time, and just after."""
    if whole_times:
        return times - 0.5, times + 0.5
    return np.nextafter(times, -np.inf), np.nextafter(times, np.inf)
