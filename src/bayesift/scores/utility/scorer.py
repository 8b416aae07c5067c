"""The mean payoff of any model on fixed splits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.checks.redundancy import FORCED_TIER, tiers
from bayesift.data.study import Study
from bayesift.runtime.simd import aligned_zeros, padded
from bayesift.runtime.workers import stop_flag
from bayesift.scores.aliasing import find_aliased
from bayesift.scores.utility.cases import Cases, Splits
from bayesift.scores.utility.logistic import firth, is_separated, new_logistic
from bayesift.scores.utility.nearby import BLOCK, new_nearby
from bayesift.scores.utility.payoffs import PERCENTAGES, Payoffs, cutoffs_for, log_odds_to_exceed, scenarios
from bayesift.scores.utility.tally import BUCKETS, PAYOFF, CallCounts, best_cutoff, score

_TOLERANCE = 1e-3
_FEW_ROWS = 20_000
"""With more, the stray case that quick fits misplace at a cutoff other than the best counts for nothing."""


@dataclass(frozen=True)
class Rule:
    """One model fitted to all rows, and how its calls fall on the splits."""

    intercept: float
    """The log odds at `centre`."""
    centre: Floats
    coefficients: Floats
    shares: Floats
    """The mean share of validation cases with each outcome, in the order of the payoffs, by cutoff."""
    cutoffs: Floats = field(default_factory=PERCENTAGES.copy)
    penalised: bool = False
    """Whether the rows are separated, so that the coefficients are Firth's."""

    def payoff(self, payoffs: Sequence[float]) -> Floats:
        """By cutoff."""
        return np.asarray(payoffs) @ self.shares

    def best(self, payoffs: Sequence[float]) -> tuple[float, float]:
        """The best cutoff, and its payoff."""
        payoff = self.payoff(payoffs)
        at = best_cutoff(self.cutoffs, len(payoff), payoff, np.array(payoffs, dtype=float))
        return float(self.cutoffs[at]), float(payoff[at])

    def log_odds(self, x: Floats) -> Floats:
        """For the model's design columns by rows."""
        return self.intercept + self.coefficients @ (x - self.centre[:, None])

    def probability(self, x: Floats) -> Floats:
        return special.expit(self.log_odds(x))

    def calls(self, x: Floats, cutoff: float) -> NDArray[np.bool_]:
        return self.log_odds(x) > log_odds_to_exceed(cutoff)


def design_columns(starts: Sequence[int] | Ints, model: Model) -> list[int]:
    return [column for term in model for column in range(starts[term], starts[term + 1])]


class UtilityScorer:
    """A score depends on the model and the splits alone. Threads may share one, and it pickles."""

    def __init__(self, study: Study, cases: Cases, splits: Splits, payoffs: Payoffs, usable: NDArray[np.bool_]) -> None:
        """`usable` marks the design columns that add something to the rest of their own term."""
        self.n_splits, self.n_rows = splits.shape
        self._cases, self._starts, self._usable = cases, study.terms.starts.tolist(), usable.tolist()
        owner = study.terms.owners
        tier = np.where(np.isin(owner, study.terms.forced), FORCED_TIER, tiers(study.x, study.terms)[owner])
        # These two are by row of `_x`, where the intercept is first.
        self._owner, self._tier = np.append(len(study.terms.names), owner), np.append(FORCED_TIER, tier)
        self._payoffs, self._cutoffs = np.array(scenarios(payoffs)), cutoffs_for(payoffs)
        self._edges = log_odds_to_exceed(self._cutoffs)
        finite = self._edges[1:-1]
        self._outermost = float(np.abs(finite).max())
        self._reach = float(np.ceil(self._outermost + 1))
        buckets = (np.arange(2 * BUCKETS * self._reach + 1) + 0.5) / BUCKETS - self._reach
        midpoints = (finite[1:] + finite[:-1]) / 2
        self._nearest = (1 + np.searchsorted(midpoints, buckets)).astype(np.int32)

        self._x = aligned_zeros(len(study.x) + 1, padded(self.n_rows, BLOCK))
        signs, columns = self._x[0, : self.n_rows], self._x[1:, : self.n_rows]
        signs[:] = np.where(cases.event, 1.0, -1.0)
        for column, given in zip(columns, study.x, strict=True):
            column[:] = given[cases.row]
        self._centre, self._scale = np.array([_location(column) for column in columns]).reshape(-1, 2).T
        columns -= self._centre[:, None]
        columns /= self._scale[:, None]
        columns *= signs
        self._weights = aligned_zeros(self._x.shape[1])
        self._weights[: self.n_rows] = cases.weight / cases.weight.mean()

        self._modelling = np.zeros((self.n_splits, self._x.shape[1]), dtype=np.uint8)
        np.logical_not(splits, out=self._modelling[:, : self.n_rows].view(bool))
        classes = ~cases.event, cases.event
        held = [np.flatnonzero(split & members).astype(np.int32) for split in splits for members in classes]
        self._held, self._held_starts = np.concatenate(held), np.cumsum([0, *map(len, held)], dtype=np.int64)
        self._validated = np.array([self._weights[: self.n_rows][split].sum() for split in splits])

    def score(self, models: Sequence[Model], lenient: bool = False, exact: bool = False) -> Floats:
        """A row for each model.

        Aliased columns are left out. A model with a redundant term earns minus infinity, unless `lenient`.
        `exact` skips the quick fits.
        """
        designs = [[c for c in design_columns(self._starts, model) if self._usable[c]] for model in models]
        tally = self._tally(1 + max(map(len, designs)), exact)
        scores = np.full((len(models), PAYOFF + len(self._payoffs)), -np.inf)
        for columns, row in zip(designs, scores, strict=True):
            self._score_columns(tally, columns, row, lenient)
        return scores

    def rule(self, model: Model) -> Rule:
        """An aliased column gets a coefficient of zero."""
        columns = design_columns(self._starts, model)
        tally = self._tally(1 + len(columns), exact=self.n_rows <= _FEW_ROWS)
        usable = [column for column in columns if self._usable[column]]
        kept = self._score_columns(tally, usable, np.empty(PAYOFF + len(self._payoffs)), lenient=True)
        beta, signs = tally.nearby.beta[: len(kept) + 1], self._x[0, : self.n_rows]
        signed = self._x[[0, *(column + 1 for column in kept)], : self.n_rows]
        if penalised := bool(kept) and bool(is_separated(signed, beta @ signed)):
            beta = firth(signed * signs, self._cases.event, self._cases.weight)
        coefficients = np.zeros(len(columns))
        coefficients[np.isin(columns, kept)] = beta[1:] / self._scale[kept]
        alarms, hits = tally.above.reshape(2, tally.n_cells)[:, ::2]
        shares = np.array([hits, hits[0] - hits, alarms, alarms[0] - alarms])
        return Rule(float(beta[0]), self._centre[columns], coefficients, shares, self._cutoffs, penalised)

    def _tally(self, widest: int, exact: bool) -> CallCounts:
        n_cells = 2 * len(self._cutoffs)
        return CallCounts(
            n_rows=self.n_rows,
            n_splits=self.n_splits,
            modelling=self._modelling,
            cases=self._held,
            starts=self._held_starts,
            validated=self._validated,
            payoffs=self._payoffs,
            n_scenarios=len(self._payoffs),
            n_cutoffs=len(self._cutoffs),
            cutoffs=self._cutoffs,
            edges=self._edges,
            reach=self._reach,
            nearest=self._nearest,
            tolerance=0.0 if exact else _TOLERANCE,
            stop=stop_flag(),
            n_cells=n_cells,
            counts=aligned_zeros(self.n_splits, 2 * n_cells),
            above=aligned_zeros(2 * n_cells),
            curve=np.zeros(len(self._cutoffs)),
            contested=np.zeros(n_cells, dtype=np.int64),
            fit=new_logistic(self._x, self._weights, self._outermost, widest),
            nearby=new_nearby(self._x.shape[1], widest),
        )

    def _score_columns(self, tally: CallCounts, columns: list[int], out: Floats, lenient: bool) -> list[int]:
        """Returns the columns that were fitted."""
        tally.fit.k = k = len(columns) + 1
        tally.fit.columns[1:k] = [column + 1 for column in columns]
        scored = score(tally, out)
        if tally.stop[0]:
            raise KeyboardInterrupt
        if scored:
            return columns
        rows = tally.fit.columns[:k]
        aliased, allowed = find_aliased(tally.fit.hessian, self._owner[rows], self._tier[rows])
        if not (allowed or lenient):
            return columns
        # Columns that are only just dependent may be so in the fit's own order alone.
        aliased = aliased if aliased.any() else tally.fit.aliased[:k] > 0
        kept = [column for column, is_aliased in zip(columns, aliased[1:], strict=True) if not is_aliased]
        return self._score_columns(tally, kept, out, lenient)


def _location(column: Floats) -> tuple[float, float]:
    """A centre and a scale that an outlier cannot inflate, so that the ridge stays slight beside the other rows."""
    centre = _middle(column)
    distances = np.abs(column[column != centre] - centre)
    return centre, _middle(distances) if len(distances) else 1.0


def _middle(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
