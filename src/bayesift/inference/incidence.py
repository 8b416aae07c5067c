"""The cumulative incidence of the event, from draws of every cause's hazard.

Follow-up is cut into intervals. Within one, the hazards keep their ratios, so of those who leave in it the event takes
its share of the total hazard. That is exact for a single cause, and is the Aalen-Johansen estimate for several.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.outcomes.competing import MOST_CAUSES
from bayesift.data.outcomes.periods import Periods
from bayesift.inference.baseline import Baseline
from bayesift.inference.noise import DRAWS, places
from bayesift.runtime.workers import Workers

Singles = NDArray[np.float32]

INTERVALS = 40
_THINNING = 8
"""A mean without a band takes one pair of draws in so many."""
_CELLS_AT_ONCE = 32_000
_LARGEST_LOG = 40.0


class CauseHazard(NamedTuple):
    """One cause's draws, and the rows to apply them to."""

    baseline: Baseline
    coefficients: Floats
    """Draws by columns."""
    x: Floats
    """Rows by columns, standardised."""
    shuffle: int
    """All causes' draws come from the same random numbers. Each takes them in its own order, to be independent."""
    doubt: Singles | None = None
    """By rows and draws, what gaps add to the linear predictor."""
    periods: Periods | None = None
    change: Floats | None = None
    """Like `x`, for the changing effects, which the periods' trend multiplies."""


def incidence(
    causes: Sequence[CauseHazard], strata: Ints, times: Floats, level: float | None, workers: Workers
) -> Floats:
    """The first cause's risk, lower and upper, by rows and times. Without a level, only the first is worked out."""
    out = np.full((3, len(strata), len(times)), np.nan)
    complete = np.flatnonzero(~np.any([np.isnan(cause.x).any(axis=1) for cause in causes], axis=0))
    draws = [chosen_draws(cause.shuffle, thinned=level is None) for cause in causes]
    coefficients = [cause.coefficients[own].T.astype(np.float32) for cause, own in zip(causes, draws, strict=True)]
    at_once = _CELLS_AT_ONCE // len(draws[0])

    def tasks() -> Iterator[tuple[Ints, _Timetable]]:
        for stratum, members in pd.Series(complete).groupby(strata[complete]).indices.items():
            if len(at := np.flatnonzero(causes[0].baseline.steps_at(stratum, times) != -2)):
                timetable = _Timetable(causes, draws, stratum, times, at)
                for start in range(0, len(members), at_once):
                    yield complete[members[start : start + at_once]], timetable

    def work(task: tuple[Ints, _Timetable]) -> int:
        rows, timetable = task
        scores, changes = [], []
        for cause, beta, own in zip(causes, coefficients, draws, strict=True):
            scores.append(_singles(cause.x[rows]) @ beta + (0 if cause.doubt is None else cause.doubt[rows][:, own]))
            changes.append(0.0 if cause.change is None else _singles(cause.change[rows]) @ beta)
        for at, risk in timetable.risks(scores, changes):
            out[0, rows, at] = risk.mean(axis=1, dtype=float)
            if level is not None:
                rank = min(int((1 - level) / 2 * DRAWS), DRAWS // 2 - 1)
                out[1:, rows, at] = np.sort(risk, axis=1)[:, [rank, -1 - rank]].T
        return len(rows)

    done = 0
    for count in workers.map(work, tasks()):
        workers.report((done := done + count) / len(strata))
    return np.minimum(out, 1.0)


class _Timetable:
    """A stratum's intervals, and each cause's baseline hazard over them by draw."""

    def __init__(
        self, causes: Sequence[CauseHazard], draws: Sequence[Ints], stratum: int, times: Floats, at: Ints
    ) -> None:
        """`at` are the places of the times that are within follow-up."""
        cuts = [cause.periods.cuts for cause in causes if cause.periods]
        ends = np.unique(np.concatenate([interval_ends([cause.baseline for cause in causes], stratum), *cuts]))
        self._ends = ends = ends[ends < times[at].max()]
        self._at, self._interval = at, np.searchsorted(ends, times[at])
        last = np.append(ends, times[at].max())
        self._trends = [cause.periods.trend_at(last) if cause.periods else np.zeros(len(last)) for cause in causes]
        self._whole, self._part = [], []
        for cause, own in zip(causes, draws, strict=True):
            hazard = cumulative_hazard(cause.baseline, stratum, np.concatenate([ends, times[at]]))[:, own]
            starts = np.vstack([np.zeros(len(own)), hazard[: len(ends)]])
            self._whole.append(_bounded(np.diff(starts, axis=0)))
            self._part.append(_bounded(hazard[len(ends) :] - starts[self._interval]))

    def risks(self, scores: Sequence[Singles], changes: Sequence[Any]) -> Iterator[tuple[int, Singles]]:
        """For each time, its place and the risk by rows and draws. The arguments are by cause."""
        relative = [_ratio(score) for score in scores]
        risk, free = np.zeros_like(relative[0]), np.ones_like(relative[0])
        for interval in range(len(self._ends) + 1):
            for cause, trend in enumerate(self._trends):
                if trend[interval] != (trend[interval - 1] if interval else 0):
                    relative[cause] = _ratio(scores[cause] + float(trend[interval]) * changes[cause])
            for k in np.flatnonzero(self._interval == interval):
                rises = [ratio * part[k] for ratio, part in zip(relative, self._part, strict=True)]
                yield self._at[k], risk + free * _chances(rises)[0]
            if interval < len(self._ends):
                rises = [ratio * whole[interval] for ratio, whole in zip(relative, self._whole, strict=True)]
                event, neither = _chances(rises)
                risk += free * event
                free *= neither


def from_hazards(hazards: Sequence[Floats]) -> Floats:
    """The first cause's risk at each time, from each cause's cumulative hazard with the times on the first axis."""
    event, neither = _chances([np.maximum(np.diff(hazard, axis=0, prepend=0.0), 0) for hazard in hazards])
    event[1:] *= np.cumprod(neither[:-1], axis=0)
    return np.minimum(np.cumsum(event, axis=0), 1.0)


def _chances(rises: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Given each cause's hazard over an interval: the chance of the first cause in it, and of no cause at all."""
    total = sum(rises[1:], rises[0] + 1e-30)
    neither = np.exp(-total)
    return (1 - neither) * rises[0] / total, neither


def interval_ends(baselines: Sequence[Baseline], stratum: int) -> Floats:
    """Times that cut follow-up evenly in the root of the hazards, since high risks are decided early."""
    if len(baselines) == 1 or stratum >= len(baselines[0].last_time):
        return np.zeros(0)
    steps = np.unique(np.concatenate([each.time[slice(*each.starts[stratum : stratum + 2])] for each in baselines]))
    if len(steps) <= INTERVALS:
        return steps
    progress = np.mean([np.sqrt(each.accrued(stratum, steps, each.last_time[stratum])) for each in baselines], axis=0)
    return steps[np.diff(np.floor(progress * INTERVALS), append=np.inf) != 0]


def cumulative_hazard(baseline: Baseline, stratum: int, times: Floats) -> Floats:
    """By times and draws. It is missing past the stratum's follow-up."""
    steps, which = np.unique(baseline.steps_at(stratum, times), return_inverse=True)
    hazard = np.where(steps[:, None] == -1, np.zeros(DRAWS), np.nan)
    if (steps >= 0).any():
        hazard[steps >= 0] = np.exp(baseline.log_hazard(stratum, steps[steps >= 0]), dtype=float)
    return hazard[which]


@functools.cache
def chosen_draws(shuffle: int, thinned: bool = False) -> Ints:
    """All the draws, or mirrored pairs that are spread evenly over the models, in the order numbered `shuffle`."""
    chosen = np.flatnonzero(places() // 2 % _THINNING == 0) if thinned else np.arange(DRAWS)
    # The draws are in random order, so any shift pairs them at random. These keep a new row's gaps filled alike.
    return np.roll(chosen, shuffle * len(chosen) // (MOST_CAUSES + 1))


def _singles(x: Floats) -> Singles:
    return np.clip(x, -1e15, 1e15).astype(np.float32)


def _ratio(score: Singles) -> Singles:
    return np.exp(np.clip(score, -_LARGEST_LOG, _LARGEST_LOG))


def _bounded(rise: Floats) -> Singles:
    return np.clip(rise, 0, np.exp(_LARGEST_LOG)).astype(np.float32)
