"""The mean payoff of any model on fixed splits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.study import Response, Study
from bayesift.runtime.simd import aligned_zeros, padded
from bayesift.runtime.workers import stop_flag
from bayesift.scores.utility.logistic import new_logistic
from bayesift.scores.utility.nearby import BLOCK, new_nearby
from bayesift.scores.utility.payoffs import Payoffs, scenarios
from bayesift.scores.utility.splits import Splits
from bayesift.scores.utility.tally import CELLS, CUTOFFS, TIE, Tally, best_cutoff, score

CUTOFF, ERROR, PAYOFF = 0, 1, 2
"""The columns of a table of scores. Those after PAYOFF hold the best payoff under each change of the payoffs."""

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

    def payoff(self, payoffs: Sequence[float]) -> Floats:
        """By cutoff."""
        return np.asarray(payoffs) @ self.shares

    def best(self, payoffs: Sequence[float]) -> tuple[float, float]:
        """The best cutoff, and its payoff."""
        payoff = self.payoff(payoffs)
        at = best_cutoff(payoff, np.array(payoffs, dtype=float))
        return float(CUTOFFS[at]), float(payoff[at])

    def probability(self, x: Floats) -> Floats:
        """For the model's design columns by rows."""
        eta = self.intercept + self.coefficients @ (x - self.centre[:, None])
        return 1.0 / (1.0 + np.exp(np.minimum(-eta, 700.0)))

    def calls(self, x: Floats, cutoff: float) -> NDArray[np.bool_]:
        return self.probability(x) > cutoff + TIE


def events(study: Study) -> NDArray[np.bool_]:
    assert isinstance(study.outcome, Response)
    return study.outcome.y > 0


def design_columns(starts: Sequence[int] | Ints, model: Model) -> list[int]:
    return [column for term in model for column in range(starts[term], starts[term + 1])]


class Scorer:
    """A score depends on the model and the splits alone. Threads may share a Scorer, and it pickles."""

    def __init__(self, study: Study, splits: Splits, payoffs: Payoffs, usable: NDArray[np.bool_]) -> None:
        """`usable` marks the design columns that add something to the rest of their own term."""
        event = events(study)
        self.n_splits, self.n_rows = splits.shape
        self._starts, self._usable = study.terms.starts.tolist(), usable.tolist()
        self._payoffs = np.array(scenarios(payoffs))
        self._centre, self._scale = np.array([_location(column) for column in study.x]).reshape(-1, 2).T

        self._x = aligned_zeros(len(study.x) + 1, padded(self.n_rows, BLOCK))
        signs, columns = self._x[0, : self.n_rows], self._x[1:, : self.n_rows]
        signs[:] = np.where(event, 1.0, -1.0)
        np.subtract(study.x, self._centre[:, None], out=columns)
        columns /= self._scale[:, None]
        columns *= signs

        self._modelling = np.zeros((self.n_splits, self._x.shape[1]), dtype=np.uint8)
        np.logical_not(splits, out=self._modelling[:, : self.n_rows].view(bool))
        cases = [np.flatnonzero(split & kind).astype(np.int32) for split in splits for kind in (~event, event)]
        self._cases = np.concatenate(cases)
        self._case_starts = np.cumsum([0, *map(len, cases)], dtype=np.int64)

    def score(self, models: Sequence[Model], lenient: bool = False, exact: bool = False) -> Floats:
        """A row for each model.

        One with dependent columns earns minus infinity, unless `lenient`, which leaves the later of them out.
        `exact` skips the quick fits.
        """
        designs = [[c for c in design_columns(self._starts, model) if self._usable[c]] for model in models]
        tally = self._tally(1 + max(map(len, designs)), exact)
        scores = np.full((len(models), PAYOFF + len(self._payoffs)), -np.inf)
        for columns, row in zip(designs, scores, strict=True):
            _score_columns(tally, columns, row, lenient)
        return scores

    def rule(self, model: Model) -> Rule:
        """A dependent column gets a coefficient of zero."""
        columns = design_columns(self._starts, model)
        tally = self._tally(1 + len(columns), exact=self.n_rows <= _FEW_ROWS)
        kept = _score_columns(tally, columns, np.empty(PAYOFF + len(self._payoffs)), lenient=True)
        coefficients = np.zeros(len(columns))
        coefficients[np.isin(columns, kept)] = tally.nearby.beta[1 : len(kept) + 1] / self._scale[kept]
        others, happened = tally.above.reshape(2, CELLS)[:, ::2]
        shares = np.array([happened[1:], happened[0] - happened[1:], others[1:], others[0] - others[1:]])
        return Rule(float(tally.nearby.beta[0]), self._centre[columns], coefficients, shares)

    def _tally(self, widest: int, exact: bool) -> Tally:
        return Tally(
            n_rows=self.n_rows,
            n_splits=self.n_splits,
            modelling=self._modelling,
            cases=self._cases,
            starts=self._case_starts,
            payoffs=self._payoffs,
            n_scenarios=len(self._payoffs),
            tolerance=0.0 if exact else _TOLERANCE,
            stop=stop_flag(),
            counts=aligned_zeros(self.n_splits, 2 * CELLS, dtype=np.int32),
            above=aligned_zeros(2 * CELLS),
            curve=np.zeros(len(CUTOFFS)),
            contested=np.zeros(CELLS, dtype=np.int64),
            fit=new_logistic(self._x, widest),
            nearby=new_nearby(self._x.shape[1], widest),
        )


def _score_columns(tally: Tally, columns: list[int], out: Floats, lenient: bool) -> list[int]:
    """Returns the columns that were fitted."""
    tally.fit.k = len(columns) + 1
    tally.fit.columns[1 : len(columns) + 1] = [column + 1 for column in columns]
    scored = score(tally, out)
    if tally.stop[0]:
        raise KeyboardInterrupt
    if scored or not lenient:
        return columns
    kept = [column for column, aliased in zip(columns, tally.fit.aliased[1:], strict=False) if not aliased]
    return _score_columns(tally, kept, out, lenient)


def _location(column: Floats) -> tuple[float, float]:
    """A centre and a scale that an outlier cannot inflate, so that the ridge stays slight beside the other rows."""
    centre = _middle(column)
    distances = np.abs(column[column != centre] - centre)
    return centre, _middle(distances) if len(distances) else 1.0


def _middle(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
