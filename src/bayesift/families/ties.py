"""Sums over tied deaths, as short weighted sums."""

from __future__ import annotations

import functools

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.runtime.simd import padded

_GAUSS_POINTS = 6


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
