"""Whose gaps are separate unknowns."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.completion import Refiller
from bayesift.data.study import Study

_MOST_COPIES = 20_000
_FEWEST_AGREEING = 3
"""So many clusters must repeat their value before a column counts as theirs."""


def one_row_each(study: Study) -> tuple[Study, Ints]:
    """A row of weight 3 becomes three, since each has its own unknowns. Also returns the row that each came from.

    Where the weights are very large, each copy stands for several subjects.
    """
    weights = study.outcome.weights
    copies = np.ceil(weights / math.ceil(weights.sum() / max(_MOST_COPIES, len(weights)))).astype(np.int64)
    rows, first = np.repeat(np.arange(len(weights)), copies), np.cumsum(copies) - copies
    study = agreeing_within_clusters(replace(study, frame=study.frame.iloc[:, :0]))
    if len(rows) == len(weights):
        return study, rows
    study, copy = study.take(rows), np.arange(len(rows)) - first[rows]
    outcome = study.outcome.reweighted(weights[rows] // copies[rows] + (copy < (weights % copies)[rows]))
    return replace(study, outcome=outcome.with_subjects(copy)), rows


class Level(NamedTuple):
    """The units that hold some columns' unknowns: the clusters, or else the rows."""

    columns: Ints
    unit_of_row: Ints
    first_rows: Ints
    weights: Floats
    """How many identical units each one stands for."""
    averages: bool
    """Whether other columns tell of a unit by their mean over its rows, and not by its earliest row."""

    def of_units(self, by_row: Floats) -> Floats:
        if not self.averages:
            return by_row[self.first_rows]
        return np.bincount(self.unit_of_row, by_row) / np.bincount(self.unit_of_row)

    def lacks(self, missing: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Whether each unit lacks a column in all its rows."""
        return np.bincount(self.unit_of_row, ~missing) == 0


def levels_of(study: Study) -> list[Level]:
    """Those that have anything to draw."""
    gaps, outcome = study.gaps, study.outcome
    assert gaps is not None
    of_clusters, (unit, first_rows) = _columns_of_clusters(study), _row_units(study)
    of_rows = np.setdiff1d(np.flatnonzero(gaps.are_drawn), of_clusters)
    levels = [Level(of_rows, unit, first_rows, outcome.weights[first_rows], averages=False)]
    if len(of_clusters):
        _, first_rows, unit = np.unique(np.asarray(outcome.cluster), return_index=True, return_inverse=True)
        weights = outcome.weights[first_rows] if outcome.subjects_are_clusters else np.ones(len(first_rows))
        clusters = Level(of_clusters, unit, first_rows, weights, averages=True)
        is_unknown = [clusters.lacks(gaps.missing[k]).any() for k in of_clusters]
        levels.append(clusters._replace(columns=of_clusters[is_unknown]))
    return [level for level in levels if len(level.columns)]


def _columns_of_clusters(study: Study) -> Ints:
    """The columns with gaps that clearly never vary within a cluster, such as a hospital's size."""
    gaps, cluster, found = study.gaps, study.outcome.cluster, []
    if gaps is None or cluster is None:
        return np.zeros(0, np.int64)
    for k in np.flatnonzero(gaps.are_drawn):
        known = ~gaps.missing[k]
        (owners, values), rows = np.unique([cluster[known], gaps.cells[k, known]], axis=1, return_counts=True)
        repeated = values[rows > 1]
        if np.diff(owners).all() and len(repeated) >= _FEWEST_AGREEING and np.ptp(repeated) > 0:
            found.append(k)
    return np.array(found, np.int64)


def agreeing_within_clusters(study: Study) -> Study:
    """In a column of the clusters, a gap takes its cluster's value, or else one stand-in for the whole cluster."""
    columns = _columns_of_clusters(study)
    if study.gaps is None or not len(columns):
        return study
    cells, cluster = study.gaps.cells.copy(), np.unique(np.asarray(study.outcome.cluster), return_inverse=True)[1]
    for k in columns:
        known_first = np.argsort(study.gaps.missing[k], kind="stable")
        cells[k] = cells[k, known_first[np.unique(cluster[known_first], return_index=True)[1]]][cluster]
    return Refiller(study).completed(replace(study.gaps, cells=cells))


def _row_units(study: Study) -> tuple[Ints, Ints]:
    """Each row's unit, and each unit's earliest row. Units with the same gaps are neighbours.

    A unit is a row or, with start-stop rows, those of one subject that agree in all the columns that have gaps.
    """
    gaps, outcome = study.gaps, study.outcome
    assert gaps is not None
    gaps = gaps.only(gaps.incomplete)
    order, identity = outcome.in_order, outcome.patient[None]
    if outcome.subject is not None:
        identity = np.vstack([outcome.subject, np.where(gaps.missing, 0.0, gaps.cells)])
    keys = np.vstack([np.packbits(gaps.missing, axis=0), identity])[:, order]
    ranked = np.lexsort(keys[::-1])
    is_new = np.append(True, (keys[:, ranked[1:]] != keys[:, ranked[:-1]]).any(axis=0))
    unit = np.empty(len(order), np.int64)
    unit[order[ranked]] = np.cumsum(is_new) - 1
    return unit, order[ranked[is_new]]
