"""Each model's posterior for its coefficients, on the user's scale."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.study import Response
from bayesift.families.gaussian import PERFECT_FIT, response_scale
from bayesift.scores.batch import Batch
from bayesift.scores.evidence import Bic, Robust
from bayesift.scores.evidence.robust import MIXTURE

if TYPE_CHECKING:
    from bayesift.scores.problem import Problem

# Data that leave a coefficient this many times looser than the conventional prior alone would separate the outcome.
_SEPARATED = 10.0


@dataclass(frozen=True)
class Mode:
    """A normal distribution or, where `df` is finite, a t with `covariance` as its scale matrix.

    In a GLM, mean[0] is the intercept at the columns' means. `dispersion` is the negative binomial's theta or the
    Gaussian's variance. The robust prior gives a model several modes, whose weights add to 1.
    """

    weight: float
    columns: Ints
    mean: Floats
    covariance: Floats
    dispersion: float | None
    df: float


@dataclass(frozen=True)
class Modes:
    """Modes with equally many columns: the fields of `Mode`, with one more leading axis."""

    model: Ints
    """The position of each mode's model in the list that was asked for."""
    weight: Floats
    columns: Ints
    mean: Floats
    covariance: Floats
    dispersion: Floats | None
    df: Floats

    def __iter__(self) -> Iterator[Mode]:
        for i, weight in enumerate(self.weight):
            dispersion = None if self.dispersion is None else float(self.dispersion[i])
            yield Mode(weight, self.columns[i], self.mean[i], self.covariance[i], dispersion, float(self.df[i]))


def modes_of(problem: Problem, models: Sequence[Model], tolerance: float) -> list[Modes]:
    batch, widths = problem.fit_models(models, tolerance)
    which, weight = np.arange(len(models)), np.ones(len(models))
    fitted = np.isfinite(batch.log_bayes_factor)
    precision: Floats = np.zeros(len(models))
    if isinstance(problem.evidence, Robust):
        which = np.repeat(which, MIXTURE)
        weight, fitted = weight[which] / MIXTURE, fitted[which]
        precision = np.where(batch.mixture[:, :1] > 0, batch.mixture, 1.0).ravel()
    elif isinstance(problem.evidence, Bic):
        # Where no maximum exists, intervals come from the conventional prior.
        precision = (batch.looseness > _SEPARATED).astype(float)
    elif problem.scorer.quadratic:
        precision += problem.scorer.precision[0]
    if precision.any():
        batch, widths = problem.fit_models([models[i] for i in which.tolist()], tolerance, precision)
        fitted &= np.isfinite(batch.log_bayes_factor)
    starts, cells = np.cumsum(widths) - widths, np.cumsum(widths**2) - widths**2
    groups = []
    for k in np.unique(widths[fitted]):
        at = np.flatnonzero(fitted & (widths == k))
        place = starts[at, None] + np.arange(k)
        factor = batch.factor[cells[at, None] + np.arange(k * k)].reshape(len(at), k, k)
        factor[:, np.arange(k), np.arange(k)] **= -1
        root = np.linalg.inv(factor).swapaxes(1, 2)
        parts = _on_users_scale(problem, batch, at, batch.columns[place], batch.beta[place], root, precision[at])
        groups.append(Modes(which[at], weight[at], *parts))
    return groups


def _on_users_scale(
    problem: Problem, batch: Batch, at: Ints, columns: Ints, mean: Floats, root: Floats, precision: Floats
) -> tuple[Ints, Floats, Floats, Floats | None, Floats]:
    """`root` times its transpose is the covariance."""
    outcome, facts, flat = problem.study.outcome, problem.columns, problem.scorer.flat
    order = np.argsort(np.where(np.arange(columns.shape[1]) < flat, -1, columns), axis=1)
    columns = np.take_along_axis(columns, order, 1)[:, flat:]
    # The mean rides along as one more column of the root, since the same linear map applies to both.
    both = np.take_along_axis(np.concatenate([mean[:, :, None], root], axis=2), order[:, :, None], 1)
    both[:, flat:] /= facts.scale[columns][:, :, None]
    df, dispersion = np.full(len(at), np.inf), None
    if problem.family.intercept is not None:
        both[:, 0] += np.einsum("mk,mkj->mj", (facts.centre - facts.origin)[columns], both[:, 1:])
        both[:, 0, 0] += problem.family.intercept
    if problem.study.family == "negative-binomial":
        dispersion = batch.dispersion[at]
    if isinstance(outcome, Response) and outcome.family == "gaussian":
        n, (_, level, sd) = problem.family.n_units, response_scale(outcome)
        variance = batch.dispersion[at]
        if problem.scorer.quadratic:
            df = np.where(precision > 0, n - 1, n - 1 - columns.shape[1])
            shrink = 1 / (1 + precision / n)
            left = np.maximum(batch.loglik[at] / problem.scorer.null_loglik, PERFECT_FIT)
            variance = (n - 1) * (1 - shrink + shrink * left) / df
            both[:, :, 0] *= shrink[:, None]
            both[:, :, 1:] *= np.sqrt(shrink * variance)[:, None, None]
        dispersion = variance * sd**2
        both = np.pad(both * sd, ((0, 0), (1, 0), (0, 1)))
        both[:, 0, 0], both[:, 0, -1] = level, np.sqrt(dispersion / n)
    return columns, both[:, :, 0], both[:, :, 1:] @ both[:, :, 1:].swapaxes(1, 2), dispersion, df
