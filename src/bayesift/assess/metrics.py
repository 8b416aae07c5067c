"""Measures of prediction, as plain functions of arrays.

`weights` count identical rows. `censoring_weights` say how many rows each stands for (see `follow_up.fates`).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.study import Survival
from bayesift.runtime.jit import kernel


class Measurement(NamedTuple):
    value: float
    error: float
    """The standard error."""


UNKNOWN = Measurement(np.nan, np.nan)


def mean(values: Floats, weights: Floats, censoring_weights: Floats | float = 1.0) -> Measurement:
    """The weighted mean of independent rows."""
    total = np.sum(weights * censoring_weights)
    if not total > 0:
        return UNKNOWN
    average = float((weights * censoring_weights) @ values / total)
    return Measurement(average, math.sqrt(weights @ (censoring_weights * (values - average)) ** 2) / total)


def mean_over_folds(values: Floats, weights: Floats) -> Measurement:
    """The weighted mean of the folds that have a value, with an error from how they differ."""
    known = ~np.isnan(values) & (weights > 0)
    count = int(known.sum())
    average, error = mean(values[known], np.ones(count), weights[known])
    return Measurement(average, error * math.sqrt(count / (count - 1)) if count > 1 else np.nan)


def squared_error(
    y: Floats, predicted: Floats, weights: Floats, censoring_weights: Floats | float = 1.0
) -> Measurement:
    """For a yes/no outcome this is the Brier score."""
    return mean((y - np.minimum(predicted, 1e70)) ** 2, weights, censoring_weights)


def log_chances(chances: Floats) -> Floats:
    """Of what happened. One prediction that was sure and wrong must not decide a mean by itself."""
    return np.log(np.maximum(chances, 1e-8))


def auc(y: Floats, predicted: Floats, weights: Floats, censoring_weights: Floats | float = 1.0) -> Measurement:
    """The area under the ROC curve, which is the concordance of events that all come before the non-events."""
    return concordance(Survival(1 - y, y > 0, weights, np.zeros(len(y), np.int64)), predicted, censoring_weights)


def concordance(outcome: Survival, score: Floats, censoring_weights: Floats | float = 1.0) -> Measurement:
    """Harrell's: how often, of two rows at risk in one stratum, the one with the event has the higher score.

    The error is the infinitesimal jackknife's, as in R's `concordance`. Both take O(n log n) time.
    """
    n, event, weights = len(score), outcome.event, outcome.weights * censoring_weights
    if not event.any():
        return UNKNOWN
    # An event is compared with a row exactly when its exit falls strictly between that row's entry and exit. The
    # strata follow each other on this one axis, and at a tied time the events come first.
    entry = np.full(n, -np.inf) if outcome.entry is None else outcome.entry
    times, place = np.unique(np.concatenate([entry, outcome.time]), return_inverse=True)
    enters, exits = 2 * (place.reshape(2, n) + outcome.stratum * len(times)) + 1
    exits = exits - event
    rank = np.unique(score, return_inverse=True)[1]
    twice = np.tile(rank, 2)

    passing = np.concatenate([enters, exits - 1]), twice, np.concatenate([weights, -weights])
    lead, pairs = np.zeros((2, n))
    lead[event], pairs[event] = _earlier_points(*passing, exits[event], rank[event])
    if not (total := weights @ pairs) > 1e-9:
        return UNKNOWN
    somers_d = float(weights @ lead / total)

    earlier = _earlier_points(exits[event], rank[event], weights[event], np.concatenate([exits, enters]), twice)
    lead_over_events, events_outlived = earlier[:, :n] - earlier[:, n:]
    influence = censoring_weights * (lead - lead_over_events - somers_d * (pairs + events_outlived)) / (2 * total)
    if outcome.subject is None:
        variance = outcome.weights @ influence**2
    elif np.array_equal(outcome.subject, outcome.stratum):
        # Both rows of every pair are in one matched set, whose influence would otherwise count the pair twice.
        variance = np.sum((np.bincount(outcome.subject, outcome.weights * influence) / 2) ** 2)
    else:
        variance = (outcome.weights * influence) @ np.bincount(outcome.subject, influence)[outcome.subject]
    return Measurement((1 + somers_d) / 2, math.sqrt(max(variance, 0)))


def _earlier_points(place: Ints, rank: Ints, weight: Floats, query_place: Ints, query_rank: Ints) -> Floats:
    """For each query, of the points before it: the weight of lower rank less that of higher rank, and all weight."""
    points, queries = np.argsort(place), np.argsort(query_place)
    found, tree = np.empty((2, len(queries))), np.zeros(max(rank.max(), query_rank.max()) + 2)
    n_earlier = np.searchsorted(place[points], query_place[queries])
    _sweep(rank[points], weight[points], n_earlier, query_rank[queries], queries, tree, found)
    return found


@kernel
def _sweep(rank: Ints, weight: Floats, n_earlier: Ints, asked: Ints, slot: Ints, tree: Floats, found: Floats) -> None:
    """Adds the points in turn to a Fenwick tree over the ranks, and answers each query when its points are in."""
    added, total = 0, 0.0
    for query in range(len(asked)):
        while added < n_earlier[query]:
            node = rank[added] + 1
            while node < len(tree):
                tree[node] += weight[added]
                node += node & -node
            total += weight[added]
            added += 1
        # The weight below the rank, plus the weight up to it, exceeds the total by the lead.
        lead = -total
        for node in (asked[query], asked[query] + 1):
            while node > 0:
                lead += tree[node]
                node -= node & -node
        found[0, slot[query]], found[1, slot[query]] = lead, total
