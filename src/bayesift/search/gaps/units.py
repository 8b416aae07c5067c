"""Whose gaps are separate unknowns."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from bayesift.arrays import Ints
from bayesift.data.outcomes.groups import subjects_are_clusters
from bayesift.data.study import Study, Survival

_MOST_COPIES = 20_000


def one_row_each(study: Study) -> tuple[Study, Ints]:
    """A row of weight 3 becomes three, since each has its own unknowns. Also returns the row that each came from.

    Where the weights are very large, each copy stands for several subjects.
    """
    weights = study.outcome.weights
    copies = np.ceil(weights / math.ceil(weights.sum() / max(_MOST_COPIES, len(weights)))).astype(np.int64)
    rows, first = np.repeat(np.arange(len(weights)), copies), np.cumsum(copies) - copies
    study = replace(study, frame=study.frame.iloc[:, :0])
    if len(rows) == len(weights):
        return study, rows
    study, copy = study.take(rows), np.arange(len(rows)) - first[rows]
    outcome = replace(study.outcome, weights=weights[rows] // copies[rows] + (copy < (weights % copies)[rows]))
    if isinstance(outcome, Survival) and outcome.subject is not None:
        subject = np.unique(outcome.subject * copies.max() + copy, return_inverse=True)[1]
        outcome = replace(
            outcome, subject=subject, cluster=subject if subjects_are_clusters(outcome) else outcome.cluster
        )
    return replace(study, outcome=outcome), rows


def units_of(study: Study) -> tuple[Ints, Ints]:
    """Each row's unit, and each unit's earliest row. Units with the same gaps are neighbours.

    A unit is a row or, with start-stop rows, those of one subject that agree in all the columns that have gaps.
    """
    gaps, outcome = study.gaps, study.outcome
    assert gaps is not None
    gaps = gaps.only(gaps.incomplete)
    order, identity = np.arange(len(outcome.weights)), np.arange(len(outcome.weights))[None]
    if isinstance(outcome, Survival) and outcome.subject is not None:
        order = np.argsort(outcome.time, kind="stable")
        identity = np.vstack([outcome.subject, np.where(gaps.missing, 0.0, gaps.cells)])
    keys = np.vstack([np.packbits(gaps.missing, axis=0), identity])[:, order]
    ranked = np.lexsort(keys[::-1])
    is_new = np.append(True, (keys[:, ranked[1:]] != keys[:, ranked[:-1]]).any(axis=0))
    unit = np.empty(len(order), np.int64)
    unit[order[ranked]] = np.cumsum(is_new) - 1
    return unit, order[ranked[is_new]]
