"""How much each row counts in the conventional prior's matrix for Cox regression.

A row with null hazard h up to its censoring time weighs 1 - exp(-h) + h exp(-h). Where an event hides the
censoring time, the weight is averaged over the reverse Kaplan-Meier estimate.
"""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.study import Survival
from bayesift.runtime.jit import kernel

_SHAPES = (0.02, 50.0)


def prior_weights(outcome: Survival, baseline: str) -> Floats:
    """Each row's weight, times its frequency."""
    n, weights = len(outcome.time), outcome.weights
    entry = np.full(n, -1.0) if outcome.entry is None else outcome.entry
    given = [outcome.time, entry] + ([] if outcome.censor_time is None else [outcome.censor_time])
    # One grid holds every stratum's times, in order.
    times, rank = np.unique(np.concatenate(given), return_inverse=True)
    cells, where = rank.reshape(-1, n) + outcome.stratum * len(times), rank.reshape(-1, n)
    if outcome.stratum.any():
        grid, where = np.unique(cells, return_inverse=True)
        where = where.reshape(-1, n)
    else:
        grid = np.arange(len(times))
    stratum, leaves, enters = grid // len(times), where[0], where[1]

    def tally(at: Ints, amounts: Floats) -> Floats:
        return np.bincount(at, amounts, len(grid)).astype(float, copy=False)

    flow = tally(enters, weights) - tally(leaves, weights)
    at_risk = np.cumsum(flow) - flow
    deaths = tally(leaves, weights * outcome.event)
    if baseline == "weibull":
        hazard = _weibull(outcome, stratum, times[grid % len(times)])
    else:
        hazard = np.cumsum(deaths / np.maximum(at_risk, 1))
    own = hazard[leaves] - hazard[enters]

    subject = np.arange(n) if outcome.subject is None else np.unique(outcome.subject, return_inverse=True)[1]
    finals = subject if outcome.subject is None else _final_rows(subject, outcome.time)
    h = np.bincount(subject, own)
    # Where u is the further hazard from an event until censoring, `stay` is the mean of exp(-u) and `extra` of
    # u exp(-u). A censored subject has u = 0.
    at, hidden = leaves[finals], outcome.event[finals]
    if outcome.censor_time is None:
        censoring = tally(at, weights[finals] * ~hidden) / np.maximum(at_risk - deaths, 1)
        censoring[np.diff(stratum, append=-1) != 0] = 1.0
        chance, moment = np.empty(len(grid)), np.empty(len(grid))
        _look_ahead(censoring, np.diff(hazard, append=hazard[-1]), chance, moment)
        stay, extra = np.where(hidden, chance[at], 1.0), np.where(hidden, moment[at], 0.0)
    else:
        further = hazard[where[2][finals]] - hazard[at]
        stay = np.exp(-further)
        extra = further * stay
    whole = 1 - np.exp(-h) * (stay * (1 - h) - extra)
    evenly = 1 / np.bincount(subject)[subject]
    return weights * whole[subject] * np.divide(own, h[subject], out=evenly, where=h[subject] > 0)


def _final_rows(subject: Ints, time: Floats) -> Ints:
    order = np.lexsort((time, subject))
    return order[np.diff(subject[order], append=-1) != 0]


@kernel
def _look_ahead(censoring: Floats, rise: Floats, chance: Floats, moment: Floats) -> None:
    """From each time on, the means of exp(-u) and u exp(-u), where u is the hazard until censoring."""
    a = b = 0.0
    for j in range(len(censoring) - 1, -1, -1):
        onward = (1 - censoring[j]) * math.exp(-max(rise[j], 0.0))
        a, b = censoring[j] + onward * a, onward * (b + rise[j] * a)
        chance[j], moment[j] = a, b


def _weibull(outcome: Survival, stratum: Ints, times: Floats) -> Floats:
    """Each stratum's fitted cumulative hazard at the given times, by bisection on the profile score."""
    group, weights = outcome.stratum, outcome.weights
    # A time of 0 has no Weibull density, so it counts as half the earliest other time.
    earliest = outcome.time[outcome.time > 0].min(initial=outcome.time.max() or 1.0) / 2
    unit = max(outcome.time.max(), earliest)
    leave = np.log(np.maximum(outcome.time, earliest) / unit)
    entry = np.zeros(len(group)) if outcome.entry is None else outcome.entry
    enter = np.log(np.where(entry > 0, entry, unit) / unit)
    events = np.bincount(group, weights * outcome.event)
    logs = np.bincount(group, weights * outcome.event * leave)
    low, high = (np.full(len(events), math.log(shape)) for shape in _SHAPES)
    for _ in range(36):
        middle = (low + high) / 2
        shape = np.exp(middle)
        after = weights * np.exp(shape[group] * leave)
        before = weights * np.exp(shape[group] * enter) * (entry > 0)
        exposure = np.maximum(np.bincount(group, after - before), 1e-300)
        score = events / shape + logs - events * np.bincount(group, after * leave - before * enter) / exposure
        low, high = np.where(score > 0, middle, low), np.where(score > 0, high, middle)
    scaled = np.where(times == 0, 0.0 if outcome.entry is not None else earliest, np.maximum(times, 0)) / unit
    return (events / exposure)[stratum] * scaled ** shape[stratum]
