"""Running sums over enumerated models, in memory that does not grow with their number."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import kernel
from bayesift.search.found import KEPT_MODELS, SAMPLED_MODELS
from bayesift.search.table import NO_TERM, ModelTable, systematic


@dataclass(frozen=True)
class WeightSums:
    """Some models' weights, as multiples of exp(level)."""

    slope: float
    level: float
    by_term: Floats
    by_size: Floats
    best: ModelTable
    pool: ModelTable
    pool_weights: Floats
    """A weighted sample that stands for all the models."""

    @classmethod
    def of(cls, table: ModelTable, slope: float, shape: tuple[int, int], rng: np.random.Generator | None) -> WeightSums:
        """`shape` is the number of terms and of sizes. Without `rng`, no models are kept."""
        log_weight = table.log_weight(slope)
        level = float(log_weight.max())
        weights, by_term, by_size = np.exp(log_weight - level), np.zeros(shape[0]), np.zeros(shape[1])
        _add_up(table.terms, weights, by_term, by_size)
        if rng is None:
            return cls(slope, level, by_term, by_size, table[:0], table[:0], weights[:0])
        best = table.best(slope, KEPT_MODELS)
        return cls(slope, level, by_term, by_size, best, *_thinned(table, weights, rng))

    @classmethod
    def join(cls, tallies: list[WeightSums], rng: np.random.Generator) -> WeightSums:
        slope, level = tallies[0].slope, max(tally.level for tally in tallies)
        scaled = [(math.exp(tally.level - level), tally) for tally in tallies]
        by_term = np.sum([scale * tally.by_term for scale, tally in scaled], axis=0)
        by_size = np.sum([scale * tally.by_size for scale, tally in scaled], axis=0)
        weights = np.concatenate([scale * tally.pool_weights for scale, tally in scaled])
        pool = _thinned(ModelTable.join([tally.pool for tally in tallies]), weights, rng, 4 * SAMPLED_MODELS)
        best = ModelTable.join([tally.best for tally in tallies]).best(slope, KEPT_MODELS)
        return cls(slope, level, by_term, by_size, best, *pool)

    @property
    def inclusion(self) -> Floats:
        return self.by_term / self.by_size.sum()


def _thinned(
    table: ModelTable, weights: Floats, rng: np.random.Generator, count: int = SAMPLED_MODELS
) -> tuple[ModelTable, Floats]:
    if len(table) <= count:
        return table, weights
    rows, repeats = np.unique(systematic(weights, count, rng), return_counts=True)
    return table[rows], repeats * weights.sum() / count


@kernel
def _add_up(terms: Ints, weights: Floats, by_term: Floats, by_size: Floats) -> None:
    for i in range(len(weights)):
        size = 0
        while size < terms.shape[1] and terms[i, size] != NO_TERM:
            by_term[terms[i, size]] += weights[i]
            size += 1
        by_size[size] += weights[i]
