"""From the chains' batches to probabilities and their standard errors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats
from bayesift.search.found import Trace
from bayesift.search.sampling.rounds import Visits
from bayesift.search.table import ModelTable, log_sum

MOST_BATCHES = 32
_TRACED_TERMS = 30
_TERMS_AT_ONCE = 8192
_FIT_ERROR = 2e-4


@dataclass(frozen=True)
class Batches:
    """Equal runs of each chain's sweeps, by chain and then time. Neighbours merge so that they stay few."""

    length: int
    means: list[list[Floats]]
    visits: list[list[Visits]]

    def __len__(self) -> int:
        return len(self.means[0])

    def extended(self, means: list[list[Floats]], visits: list[list[Visits]]) -> Batches:
        means = [old + new for old, new in zip(self.means, means, strict=True)]
        visits = [old + new for old, new in zip(self.visits, visits, strict=True)]
        return Batches(self.length, means, visits)

    def halved(self) -> Batches:
        means = [[(a + b) / 2 for a, b in zip(chain[::2], chain[1::2], strict=True)] for chain in self.means]
        pairs = [[Visits.join(chain[i : i + 2]) for i in range(0, len(chain), 2)] for chain in self.visits]
        visits = [[pair[1::2] if len(pair.keys) > 128 else pair for pair in chain] for chain in pairs]
        return Batches(2 * self.length, means, visits)

    def later_half(self) -> Batches:
        first = len(self) // 2
        return Batches(self.length, [chain[first:] for chain in self.means], [chain[first:] for chain in self.visits])

    def evidence_error(self) -> float:
        return relative_error([[part.table.log_bayes_factor for part in chain] for chain in self.visits])

    def inclusion(self) -> tuple[Floats, Floats]:
        """Estimates and their standard errors."""
        parts = []
        for first in range(0, len(self.means[0][0]), _TERMS_AT_ONCE):
            values = np.array([[mean[first : first + _TERMS_AT_ONCE] for mean in chain] for chain in self.means])
            parts.append((values.mean(axis=(0, 1), dtype=float), standard_error(values)))
        mean, error = np.concatenate(parts, axis=1)
        # What happens less than once in all the sweeps leaves no trace in the batches.
        return np.clip(mean, 0.0, 1.0), np.hypot(error, 1 / (self.length * len(self) * len(self.means)))

    def trace(self, inclusion: Floats) -> Trace:
        terms = np.argsort(-inclusion, kind="stable")[: min(_TRACED_TERMS, np.count_nonzero(inclusion))]
        counts = np.arange(1, len(self) + 1)
        running = np.cumsum([[mean[terms] for mean in chain] for chain in self.means], axis=1, dtype=float)
        return Trace(terms, counts * self.length, np.clip(running / counts[:, None], 0.0, 1.0))

    def log_constant(self, earlier: Visits, slope: float) -> tuple[float, float]:
        """The log of the posterior's normalising constant, and its relative standard error.

        A set's weight is known, and its probability is how often the chains are in it. Each half of the run is
        counted against the models that were seen outside that half, so no set is chosen by the visits it counts.
        """
        halves = (slice(None, len(self) // 2), slice(len(self) // 2, None))
        shares, weights = np.zeros((len(self.means), len(self), 1)), np.zeros(len(self))
        for counted, others in (halves, halves[::-1]):
            outside = [visits for chain in self.visits for visits in chain[others]]
            fixed = Visits.join([earlier, *outside]).scored().distinct()
            weights[counted] = log_sum(fixed.table.log_weight(slope))
            for chain, row in zip(self.visits, shares, strict=True):
                for visits, cell in zip(chain[counted], row[counted], strict=True):
                    place = np.searchsorted(fixed.keys, visits.keys).clip(max=len(fixed.keys) - 1)
                    cell[0] = np.mean(fixed.keys[place] == visits.keys)
        least = 1 / sum(len(visits.keys) for chain in self.visits for visits in chain)
        share = max(float(shares.mean()), least / 2)
        # A handful of misses says little about their own variance, so the binomial's is added for them.
        rare = math.sqrt(least * (min(1 - share, 30 * least) + 9 * least))
        error = math.hypot(standard_error(shares)[0] / share, rare / share, _FIT_ERROR)
        return log_sum(weights) - math.log(len(self) * share), error

    def frequencies(self, count: int) -> tuple[ModelTable, Floats, Floats]:
        """The most visited models, with their shares of the visits and the errors of those."""
        draws = self.draws()
        keys, first, visits = np.unique(draws.keys, return_index=True, return_counts=True)
        order = np.argsort(-visits, kind="stable")[:count]
        share, leading = visits[order] / len(draws.keys), keys[order[:10]]
        error = np.sqrt((share * (1 - share) + 1 / len(draws.keys)) / len(draws.keys))
        # The leading models show by how much autocorrelation widens the binomial error.
        shares = np.array([[(part.keys[:, None] == leading).mean(axis=0) for part in chain] for chain in self.visits])
        return draws.table[first[order]], share, error * max(1.0, (standard_error(shares) / error[:10]).max())

    def draws(self) -> Visits:
        return Visits.join([visits for chain in self.visits for visits in chain])


def relative_error(scores: Sequence[Sequence[Floats]]) -> float:
    """Of the mean of some log Bayes factors, by chain and batch: its standard error over their standard deviation.

    The tails are clipped, so that it speaks of the bulk, and not of rare models.
    """
    pooled = np.concatenate([batch for chain in scores for batch in chain])
    low, high = np.quantile(pooled, [0.1, 0.9])
    means = np.array([[[batch.clip(low, high).mean()] for batch in chain] for chain in scores])
    return float(standard_error(means)[0] / max(pooled.clip(low, high).std(), _FIT_ERROR))


def standard_error(values: Floats) -> Floats:
    """Of the grand mean of values[chain, batch, quantity].

    Autocovariances are taken about the grand mean, so chains that disagree look correlated at every lag and widen
    the error to their spread. They are summed while pairs of lags stay positive (Geyer 1992).
    """
    chains, batches = values.shape[:2]
    centred = values - values.mean(axis=(0, 1))

    def covariance(lag: int) -> Floats:
        return np.einsum("cbq,cbq->q", centred[:, lag:], centred[:, : batches - lag]) / (chains * (batches - lag))

    variance = covariance(0).astype(float)
    spread, active = variance.copy(), np.arange(len(variance))
    for lag in range(1, batches - 1, 2):
        pair = covariance(lag) + covariance(lag + 1)
        centred, active, pair = centred[:, :, pair > 0], active[pair > 0], pair[pair > 0]
        if not len(active):
            break
        spread[active] += 2 * pair * (1 - lag / batches)
    # The grand mean takes one degree of freedom from however many independent batches there are.
    independent = chains * batches * np.divide(variance, spread, out=np.ones_like(spread), where=spread > 0)
    return np.sqrt(variance / np.maximum(independent - 1, 0.5))
