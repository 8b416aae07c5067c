"""Scored models in bulk."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import overload

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.runtime.lazy import cached_property

NO_TERM = -1
_FEW = 100


@dataclass(frozen=True)
class ModelTable:
    """One row per model."""

    terms: Ints
    """Free terms in any order, padded with NO_TERM."""
    log_bayes_factor: Floats
    log_prior: Floats
    """Before costs."""
    cost: Floats
    excess: Floats

    def __len__(self) -> int:
        return len(self.cost)

    def __getitem__(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> ModelTable:
        at = np.arange(len(self))[rows] if isinstance(rows, slice) or rows.dtype == bool else rows
        return ModelTable(*(getattr(self, field.name).take(at, axis=0) for field in fields(self)))

    @classmethod
    def join(cls, tables: Sequence[ModelTable]) -> ModelTable:
        terms = np.full((sum(map(len, tables)), max(table.terms.shape[1] for table in tables)), NO_TERM)
        for table, end in zip(tables, np.cumsum([len(table) for table in tables]), strict=True):
            terms[end - len(table) : end, : table.terms.shape[1]] = table.terms
        return cls(terms, *(np.concatenate([getattr(t, field.name) for t in tables]) for field in fields(cls)[1:]))

    @property
    def sizes(self) -> Ints:
        return (self.terms != NO_TERM).sum(axis=1)

    def log_weight(self, slope: float) -> Floats:
        """The log posterior, up to a constant."""
        return self.log_bayes_factor + self.log_prior - slope * self.excess

    def leading(self, slope: float, count: int) -> Ints:
        """The rows of the best models, in no order."""
        return np.argpartition(-self.log_weight(slope), count)[:count] if len(self) > count else np.arange(len(self))

    def best(self, slope: float, count: int) -> ModelTable:
        return self[self.leading(slope, count)] if len(self) > count else self

    def ranked(self, slope: float, count: int) -> ModelTable:
        best = self.best(slope, count)
        return best[np.argsort(-best.log_weight(slope), kind="stable")]

    def efficient(self) -> ModelTable:
        """By rising cost, the models that no cheaper or equally dear one beats."""
        order = np.argsort(self.cost, kind="stable")
        value = self.log_bayes_factor[order]
        order = order[value > np.maximum.accumulate(np.append(-np.inf, value[:-1]))]
        # Costs that differ only by rounding are one cost, and the last of them is the best.
        return self[order[np.diff(self.cost[order], append=np.inf) > 1e-11 * self.cost[order]]]

    def models(self, forced: Model) -> Models:
        return Models(self.terms, forced)


class Models(Sequence[Model]):
    """Padded rows of free terms, read as models. Most results need only the first few, so the rest wait."""

    def __init__(self, terms: Ints, forced: Model) -> None:
        self._terms, self._forced = terms, forced

    def __len__(self) -> int:
        return len(self._terms)

    @overload
    def __getitem__(self, at: int) -> Model: ...

    @overload
    def __getitem__(self, at: slice) -> list[Model]: ...

    def __getitem__(self, at: int | slice) -> Model | list[Model]:
        if "_all" in vars(self) or (isinstance(at, slice) and len(self._terms[at]) > _FEW):
            return self._all[at]
        if isinstance(at, slice):
            return [self[i] for i in range(len(self))[at]]
        return tuple(sorted([*self._forced, *(term for term in self._terms[at].tolist() if term != NO_TERM)]))

    def __iter__(self) -> Iterator[Model]:
        return iter(self._all)

    @cached_property
    def _all(self) -> list[Model]:
        forced = np.tile(np.array(self._forced, dtype=np.int64), (len(self), 1))
        terms = np.sort(np.hstack([self._terms, forced]), axis=1)
        skips, models = (terms == NO_TERM).sum(axis=1), np.empty(len(self), dtype=object)
        models.fill(())
        for skip in np.unique(skips[skips < terms.shape[1]]):
            rows = np.flatnonzero(skips == skip)
            models[rows] = np.fromiter(zip(*terms[rows, skip:].T.tolist(), strict=True), object, len(rows))
        return models.tolist()


def systematic(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Rows drawn in proportion to their weights, evenly spaced so that the draws add little noise."""
    running = np.cumsum(weights)
    return np.searchsorted(running, (np.arange(count) + 1 - rng.random()) / count * running[-1] * (1 - 1e-15))


def log_sum(values: Floats) -> float:
    return float(np.logaddexp.reduce(values))
