"""A rough fit of as many terms as the data allow, against which further columns can be given a score test."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.data.study import Study
from bayesift.families.base import RESIDUAL, WEIGHT, evaluate, new_point
from bayesift.families.registry import FAMILIES
from bayesift.runtime.lazy import cached_property
from bayesift.scores.problem import Problem

_PILOT_COLUMNS, _EVENTS_PER_COLUMN = 200, 4
_ROUGH = 0.1


@dataclass(frozen=True)
class Pilot:
    """A model of the strongest terms, and the likelihood's derivatives at its mode, by the study's rows."""

    study: Study
    model: Model
    gains: Floats
    """What each term would add to the log likelihood on its own."""
    x: Floats
    residual: Floats
    weight: Floats

    @classmethod
    def of(cls, problem: Problem) -> Pilot:
        study, family = problem.study, problem.family
        free = np.setdiff1d(np.flatnonzero(problem.widths), study.terms.forced)
        gains = np.full(len(problem.widths), np.inf)
        gains[free] = problem.first_gains(free)
        room = min(_PILOT_COLUMNS, family.n_scarce / _EVENTS_PER_COLUMN, problem.most_columns - problem.width_of(()))
        order = free[np.argsort(problem.widths[free] / 2 - gains[free], kind="stable")]
        model = tuple(order[np.cumsum(problem.widths[order]) <= room].tolist())
        while not (found := problem.modes_of([model], _ROUGH)):
            aliased = study.terms.owners[problem.aliased_columns(model)]
            model = tuple(term for term in model if term not in aliased) if len(aliased) else model[: len(model) // 2]
        (columns,), (mean,), fitted = found[0].columns, found[0].mean, found[0].fitted
        x = (study.x[columns] - problem.centre[columns, None]) / problem.sd[columns, None]
        if family.quadratic:
            outcome = study.outcome
            eta = mean[0] + (mean[1:] * problem.sd[columns]) @ x
            eta += 0 if outcome.offset is None else outcome.offset
            variance = 1.0 if found[0].dispersion is None else float(found[0].dispersion[0])
            derivatives = FAMILIES[study.family].derivatives(outcome, eta, variance)
            residual, weight = (outcome.weights * part for part in derivatives)
        else:
            likelihood, point = family.likelihood, new_point(family.likelihood)
            evaluate(likelihood, likelihood.offset + fitted.beta[0] @ likelihood.x[fitted.columns[0]], point)
            real = np.flatnonzero(family.rows >= 0)
            residual, weight = (
                np.bincount(family.rows[real], point.rows[row, real], x.shape[1]).astype(float)
                for row in (RESIDUAL, WEIGHT)
            )
        x = np.vstack([np.ones(x.shape[1]), x])
        return cls(study, (*model, *study.terms.forced), gains, x, residual, weight)

    def unexplained(self, columns: Floats) -> Floats:
        """What these columns have that the model's own do not, in the metric of the information."""
        return columns - (columns * self.weight) @ self.x.T @ self._inverse_information @ self.x

    @cached_property
    def _inverse_information(self) -> Floats:
        return np.asarray(np.linalg.pinv((self.x * self.weight) @ self.x.T, 1e-10, hermitian=True), dtype=float)
