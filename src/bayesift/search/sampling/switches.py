"""The moves that trade one set of terms for another, and how often a sweep tries each."""

from __future__ import annotations

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.families.base import Likelihood
from bayesift.runtime.jit import kernel
from bayesift.runtime.linalg import cross
from bayesift.runtime.simd import LANES, aligned_zeros
from bayesift.runtime.structs import pointer
from bayesift.runtime.workers import Workers
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.sampling.pursuit import SubspacePursuit, Switch

_PURSUED_RATE, _MOST_RATE = 0.6, 0.8
"""A switch that was always tried could make a chain alternate for ever."""
_SHARED_RATE = 20.0
_LEADING, _PAIRED_TERMS, _PARTNERS, _CORRELATED = 0.02, 200, 12, 0.3


class Switches:
    """They come from subspace pursuit, and from correlated columns."""

    def __init__(self, problem: Problem, space: Space, workers: Workers) -> None:
        self._problem, self._free = problem, space.rules.free
        self._finder = SubspacePursuit(problem, space, workers)
        self._searched_from: set[int] | None = None
        self._partners: dict[int, tuple[Ints, Floats]] = {}
        self.pursued: list[Switch] = []

    def pursue(self, inclusion: Floats) -> None:
        """Searches from the model of the likely terms, unless nothing sure has joined it since the last search."""
        free = self._free
        if self._searched_from is not None and self._searched_from.issuperset(free[inclusion[free] > 0.9].tolist()):
            return
        likely = tuple(free[inclusion[free] > 0.5].tolist())
        self._searched_from = set(likely).union(self._searched_from or ())
        self.pursued = sorted({*self.pursued, *self._finder.switches(likely)})

    def with_rates(self, pairs: dict[Switch, float]) -> dict[Switch, float]:
        """All the switches. `pairs` are those of `correlated_pairs`."""
        return pairs | dict.fromkeys(self.pursued, _PURSUED_RATE)

    def correlated_pairs(self, inclusion: Floats, are_cheap: bool) -> dict[Switch, float]:
        """Likely terms, each with the terms whose columns resemble its own. A cheap switch needs no fit."""
        inclusion = np.clip(inclusion, 1e-6, 1.0)
        pairs: dict[Switch, float] = {}
        leading = np.flatnonzero(inclusion > _LEADING)
        for term in leading[np.argsort(-inclusion[leading], kind="stable")[:_PAIRED_TERMS]].tolist():
            if term not in self._partners:
                self._partners[term] = self._correlated_with(term)
            partners, correlation = self._partners[term]
            # A swap succeeds about as often as the two are alike; a near-copy is tried even if it was never seen.
            ratio = inclusion[partners] / inclusion[term]
            rates = np.minimum(ratio, 1 / ratio) * correlation**2 + correlation**12
            if are_cheap:
                # Two likely terms that share one effect would otherwise be the last to settle.
                rates += _SHARED_RATE * inclusion[term] * inclusion[partners]
            for partner, rate in zip(partners.tolist(), np.minimum(rates, _MOST_RATE).tolist(), strict=True):
                pairs[(min(term, partner),), (max(term, partner),)] = rate
        return pairs

    def _correlated_with(self, term: int) -> tuple[Ints, Floats]:
        scorer, starts = self._problem.scorer, self._problem.scorer.starts[:-1]
        family, columns, p = scorer.family, scorer.columns, int(starts[-1])
        strength, products, z = np.zeros(p), np.zeros(p + LANES), aligned_zeros(family.n)
        for column in columns[starts[term] : starts[term + 1]][:3]:
            np.multiply(family.x[column], family.prior_weight, out=z)
            _correlate(family, columns, p, z, products)
            np.maximum(strength, np.abs(products[:p]), out=strength)
        strength[starts[term] : starts[term + 1]] = 0.0
        close = np.flatnonzero(strength > _CORRELATED)
        close = close[np.argsort(-strength[close], kind="stable")]
        # However many near-copies there are, each is a partner.
        close = close[: max(_PARTNERS, int((strength[close] > 0.95).sum()))]
        partners = np.searchsorted(starts, close, side="right") - 1
        allowed = np.isin(partners, self._free)
        return partners[allowed], strength[close][allowed]


@kernel
def _correlate(family: Likelihood, columns: Ints, count: int, z: Floats, out: Floats) -> None:
    cross(family.x, pointer(columns), count, family.n, pointer(z), pointer(z), pointer(out), pointer(out))
