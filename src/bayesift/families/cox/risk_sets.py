"""Who is at risk at each event time, and the sums over tied deaths as short weighted sums."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.study import Survival
from bayesift.runtime.simd import padded

_GAUSS_POINTS = 6


@dataclass(frozen=True)
class RiskSets:
    """Rows sorted so that every risk set is a run of them, less a run of the rows that have yet to enter.

    A group is one stratum's deaths at one time; groups are in the rows' order, so latest first. Group g's risk set
    is order[starts[stratum[g]]:end[g]] without by_entry[starts[stratum[g]]:entered[g]].
    """

    order: Ints
    """By stratum, then falling time; at one time, censored rows come first."""
    starts: Ints
    """Where each stratum starts in `order` and `by_entry`, and the last ends."""
    by_entry: Ints | None
    """By stratum, then falling entry."""
    stratum: Ints
    time: Floats
    first_death: Ints
    end: Ints
    entered: Ints
    deaths: Floats
    """Counted with their weights."""

    @classmethod
    def of(cls, outcome: Survival) -> RiskSets:
        times = outcome.time if outcome.entry is None else np.concatenate([outcome.time, outcome.entry])
        distinct, rank = np.unique(times, return_inverse=True)
        n = len(outcome.time)
        place = (outcome.stratum + 1) * len(distinct) - rank.reshape(-1, n)
        key = 2 * place[0] + outcome.event
        order = np.argsort(key, kind="stable")
        bounds = np.flatnonzero(np.diff(key[order], prepend=-1, append=-1))
        died = outcome.event[order[bounds[:-1]]]
        first_death, end = bounds[:-1][died], bounds[1:][died]
        leaders = order[first_death]
        starts = np.concatenate([[0], np.cumsum(np.bincount(outcome.stratum))])
        by_entry, entered = None, starts[outcome.stratum[leaders]]
        if outcome.entry is not None:
            by_entry = np.argsort(place[1], kind="stable")
            entered = np.searchsorted(place[1][by_entry], place[0][leaders], side="right")
        deaths = np.add.reduceat(outcome.weights[order], bounds[:-1])[died]
        stratum, time = outcome.stratum[leaders], outcome.time[leaders]
        return cls(order, starts, by_entry, stratum, time, first_death, end, entered, deaths)


@functools.lru_cache(maxsize=4096)
def _gauss_rule(length: int) -> Floats:
    """Points and masses that sum a smooth function over 0, 1, ..., length - 1."""
    if length <= _GAUSS_POINTS:
        return np.array([np.arange(length), np.ones(length)])
    j = np.arange(1.0, _GAUSS_POINTS)
    points, vectors = np.linalg.eigh(np.diag(j / 2 * np.sqrt((length**2 - j**2) / (4 * j**2 - 1)), -1))
    return np.array([points + (length - 1) / 2, length * vectors[0] ** 2])


def _nodes(deaths: int, efron: bool) -> Floats:
    """Fractions r/d and masses that stand for the sum over r = 0 ... d - 1, padded to whole vectors.

    Efron's sum takes O(log d) terms: its only singularity lies past r = d - 1, so a run of r that is no longer
    than its distance from there is summed to about ten digits by a six-point Gauss rule.
    """
    runs = [] if efron else [np.array([[0.0], [deaths]])]
    left = deaths if efron else 0
    while left:
        length = min(left, max(deaths - left, _GAUSS_POINTS))
        left -= length
        points, masses = _gauss_rule(length)
        runs.append(np.array([(left + points) / deaths, masses]))
    count = sum(run.shape[1] for run in runs)
    return np.concatenate([*runs, np.zeros((2, padded(count) - count))], axis=1)


def tie_nodes(deaths: Floats, efron: bool) -> tuple[Ints, Floats]:
    """Where each group's nodes start, and all groups' fractions and masses."""
    sizes, kind = np.unique(deaths, return_inverse=True)
    rules = [_nodes(int(size), efron) for size in sizes]
    lengths = np.array([rule.shape[1] for rule in rules], dtype=np.int64)
    starts = np.concatenate([[0], np.cumsum(lengths[kind])])
    shift = (np.cumsum(lengths) - lengths)[kind] - starts[:-1]
    table = np.concatenate([np.zeros((2, 0)), *rules], axis=1)
    return starts, table.take(np.arange(starts[-1]) + np.repeat(shift, lengths[kind]), axis=1)
