"""Draws of the risk of the event, from draws of every cause's hazard.

Follow-up is cut into intervals. Within one, the hazards keep their ratios, so of those who leave in it the event takes
its share of the total hazard. That is exact for a single cause, and is the Aalen-Johansen estimate for several.
A subject's path is a chain of episodes: each adds its own risk, times the chance of being free of every cause when it
starts.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints, Singles
from bayesift.data.outcomes.coding import MOST_CAUSES
from bayesift.inference.coefficients.noise import DRAWS, places
from bayesift.inference.draws import FILLINGS, Draws
from bayesift.inference.prediction.rows import Rows

ROUGH_FILLINGS = 50
"""A mean without a band draws a row's gaps this many times."""
THINNING = 8
"""A mean without a band takes one pair of draws in so many."""

_INTERVALS = 40
_SLACK = 0.1
"""A stratum that is a period of time may end short of the next episode by this share of the episode's length."""


class Incidence:
    """The first cause's risk at some times, which must be in rising order."""

    def __init__(self, causes: Sequence[Draws], times: Floats, rough: bool = False) -> None:
        self._causes, self._times, self._fillings = causes, times, ROUGH_FILLINGS if rough else FILLINGS
        self._is_rough = rough
        labels = sorted(cause.state.label for cause in causes)
        self._draws = [draw_order(labels.index(cause.state.label), rough) for cause in causes]
        self._baselines = [cause.baseline for cause in causes]
        self._cluster_effects = [cause.new_cluster() for cause in causes]
        self._timetable = functools.lru_cache(maxsize=8)(self._make_timetable)

    def draws(self, rows: Rows) -> Iterator[Singles]:
        """For each time, the risk by subjects and draws. It is missing past the follow-up of a subject's stratum."""
        if rows.given is None:
            return (risk for risk, _ in self._risk_and_free(rows))
        assert rows.start is not None
        # Having come so far tells of the patient's blanks and cluster, so a draw counts by how likely that was.
        before = replace(rows, stop=rows.given if rows.stop is None else np.minimum(rows.stop, rows.given))
        until = Incidence(self._causes, rows.given.max(keepdims=True), self._is_rough)
        picks = _resampled(next(until._risk_and_free(before))[1])
        after = replace(rows, start=np.maximum(rows.start, rows.given))
        return (np.take_along_axis(risk, picks, axis=1) for risk, _ in self._risk_and_free(after))

    def _risk_and_free(self, rows: Rows) -> Iterator[tuple[Singles, Singles]]:
        strata = pd.Series(rows.stratum).groupby(rows.stratum).indices
        by_stratum = [self._within(stratum, rows.take(members)) for stratum, members in strata.items()]
        restored = np.argsort(np.concatenate(list(strata.values())))
        for parts in zip(*by_stratum, strict=True):
            risk, free = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)[:, restored]
            yield (risk, free) if rows.subject is None else _chained(risk, free, rows.subject)

    def _within(self, stratum: int, rows: Rows) -> Iterator[tuple[Singles, Singles]]:
        """For each time and by rows and draws: the risk during each row's episode, and the chance of no cause in it."""
        timetable, is_missing = self._timetable(stratum), self._is_missing(stratum, rows)
        hazards = [self._hazard(place, stratum, rows) for place in range(len(self._causes))]
        risk = np.zeros((len(rows), len(self._draws[0])), np.float32)
        free, interval = np.ones_like(risk), 0

        def advanced(until: Floats) -> tuple[Singles, Singles]:
            """From the beginning of the present interval, until each cause's clock has these readings."""
            parts = zip(hazards, timetable.trends[interval], timetable.at_ends[interval], until, strict=True)
            rises = [hazard.rise(trend, begin, end) for hazard, trend, begin, end in parts]
            total = sum(rises[1:], rises[0] + 1e-30)
            neither = np.exp(-total)
            return risk + free * (1 - neither) * rises[0] / total, free * neither

        # A time branches off from the intervals and does not cut them, so its answer owes nothing to the other times.
        for place, own_interval in enumerate(timetable.interval_of_time):
            while interval < own_interval:
                risk, free = advanced(timetable.at_ends[interval + 1])
                interval += 1
            risk_now, free_now = advanced(timetable.at_times[place])
            risk_now[is_missing[:, place]] = np.nan
            yield risk_now, free_now

    def _is_missing(self, stratum: int, rows: Rows) -> np.ndarray:
        """By rows and times, whether the episode reaches past its stratum's follow-up."""
        last, stop = self._baselines[0].steps.end_of(stratum), np.inf if rows.stop is None else rows.stop
        start = np.full(len(rows), -np.inf) if rows.start is None else rows.start
        is_covered = (start < last) & (stop < last + _SLACK * (last - np.maximum(start, 0)))
        is_late = self._baselines[0].steps.is_late(stratum, self._times)
        return is_late & (self._times > start[:, None]) & ~is_covered[:, None]

    def _hazard(self, place: int, stratum: int, rows: Rows) -> _Hazard:
        cause, design, draws = self._causes[place], rows.designs[place], self._draws[place]
        steady = cause.linear_predictor(design, fillings=self._fillings)
        steady.level[:] += rows.offset
        steady.spread[:] += self._cluster_effects[place]
        changing = cause.linear_predictor(design, True, self._fillings).values(draws) if cause.periods else None
        floor = None if rows.start is None else self._clock(place, stratum, rows.start)
        ceiling = None if rows.stop is None else self._clock(place, stratum, rows.stop)
        accrual = functools.partial(self._baselines[place].accrual, draws=draws)
        return _Hazard(accrual, steady.values(draws), changing, floor, ceiling)

    def _clock(self, place: int, stratum: int, times: Floats) -> Floats:
        """One cause's, by times and draws."""
        return self._baselines[place].clock(stratum, times, self._draws[place])

    def _make_timetable(self, stratum: int) -> _Timetable:
        cuts = [cause.periods.cuts for cause in self._causes if cause.periods]
        ends = np.unique(np.concatenate([self._even_ends(stratum), *cuts]))
        ends = ends[ends < self._times[-1]]
        last_moments = np.append(ends, self._times[-1])
        trends = [
            cause.periods.trend_at(last_moments) if cause.periods else np.zeros(len(last_moments))
            for cause in self._causes
        ]
        moments = np.concatenate([[-np.inf], ends, self._times])
        clocks = np.stack([self._clock(place, stratum, moments) for place in range(len(self._causes))], axis=1)
        at_ends, at_times = np.split(clocks, [len(ends) + 1])
        return _Timetable(np.searchsorted(ends, self._times), np.transpose(trends), at_ends, at_times)

    def _even_ends(self, stratum: int) -> Floats:
        """Times that cut follow-up evenly in the hazards' progress."""
        if len(self._causes) == 1:
            return np.zeros(0)
        steps = np.unique(np.concatenate([baseline.steps.times_of(stratum) for baseline in self._baselines]))
        if len(steps) <= _INTERVALS:
            return steps
        progress = np.mean([baseline.progress(stratum, steps) for baseline in self._baselines], axis=0)
        return steps[np.diff(np.floor(progress * _INTERVALS), append=np.inf) != 0]


class _Timetable(NamedTuple):
    """One stratum's intervals."""

    interval_of_time: Ints
    trends: Floats
    """Intervals by causes."""
    at_ends: Floats
    """The clock as each interval begins, by causes and draws."""
    at_times: Floats


class _Hazard:
    """One cause's hazard for some episodes. The arrays are by rows and draws."""

    def __init__(
        self,
        accrual: Callable[[Singles], Callable[[Floats, Floats], Singles]],
        steady: Singles,
        changing: Singles | None,
        floor: Floats | None,
        ceiling: Floats | None,
    ) -> None:
        """`floor` and `ceiling` are the clock's readings when the episodes start and stop."""
        self._floor, self._ceiling = floor, ceiling
        self._accrual_at = functools.lru_cache(maxsize=1)(
            lambda trend: accrual(steady if changing is None else steady + float(trend) * changing)
        )

    def rise(self, trend: float, begin: Floats, end: Floats) -> Singles:
        """What accrues within each episode while the clock goes from `begin` to `end`."""
        begin = begin if self._floor is None else np.maximum(begin, self._floor)
        end = end if self._ceiling is None else np.minimum(end, self._ceiling)
        return self._accrual_at(trend)(begin, end)


def _chained(risk: Singles, free: Singles, subject: Ints) -> tuple[Singles, Singles]:
    """From episodes to subjects."""
    firsts = np.flatnonzero(np.diff(subject, prepend=-1))
    lengths = np.diff(firsts, append=len(subject))
    total, still_free = risk[firsts], free[firsts]
    for episode in range(1, lengths.max()):
        going_on = np.flatnonzero(lengths > episode)
        total[going_on] += still_free[going_on] * risk[firsts[going_on] + episode]
        still_free[going_on] *= free[firsts[going_on] + episode]
    return total, still_free


def _resampled(weights: Singles) -> Ints:
    """For each subject, as many draws as there were, picked evenly in proportion to their weights."""
    running = np.cumsum(weights.astype(float) + 1e-30, axis=1)
    shares = (np.arange(weights.shape[1]) + 0.5) / weights.shape[1]
    return np.array([np.searchsorted(own, shares * own[-1]) for own in running])


@functools.cache
def draw_order(cause: int, thinned: bool) -> Ints:
    """All the draws, or mirrored pairs that are spread evenly over the models.

    Every cause's draws come from the same random numbers, so each takes them in its own order, to be independent.
    """
    chosen = np.flatnonzero(places() // 2 % THINNING == 0) if thinned else np.arange(DRAWS)
    # The draws are in random order, so any shift pairs them at random. These keep a new row's gaps filled alike.
    return np.roll(chosen, cause * len(chosen) // (MOST_CAUSES + 1))
