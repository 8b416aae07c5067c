"""Each model's posterior for its coefficients, on the user's scale."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.families.base import BoundFamily, Estimates, evaluate, new_point
from bayesift.families.columns import Columns, standardise
from bayesift.scores import fitting
from bayesift.scores.evidence.bic import RIDGE, SEPARATED
from bayesift.scores.workspace import Batch, Fitter

_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Fitted:
    """Modes as the engine found them, in the likelihood's units. Each has one index on the leading axis."""

    columns: Ints
    """Rows of the likelihood's `x`, with the intercept's first if it is fitted."""
    beta: Floats
    root: Floats
    """With the same z, beta + root @ z here and mean + root @ z in `Modes` are one point, unless least squares."""
    precision: Floats
    """The 1/g of a refit under the conventional prior; 0 where the mode is the evidence's own."""
    dispersion: Floats


@dataclass(frozen=True)
class Modes:
    """Modes with equally many columns, one to each leading index. A prior that mixes scales gives a model several.

    Each is a normal distribution or, where `df` is finite, a t with `covariance` as its scale matrix.
    """

    model: Ints
    """The position of each mode's model in the list that was asked for."""
    weight: Floats
    """Those of one model add to 1."""
    columns: Ints
    mean: Floats
    """In a GLM, the first is the intercept at the columns' means."""
    covariance: Floats
    dispersion: Floats | None
    """The negative binomial's theta or the Gaussian's variance."""
    df: Floats
    root: Floats
    """This times its transpose is the covariance."""
    fitted: Fitted
    nuisance: Floats
    """By the family's own parameters: the value, how it moves with each of the root's z, and a root for the rest."""

    def take(self, which: Ints) -> Modes:
        arrays = {name: values[which] for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        fitted = Fitted(**{name: values[which] for name, values in vars(self.fitted).items()})
        return replace(self, fitted=fitted, **arrays)


def modes_in(
    batch: Batch,
    precisions: Floats,
    family: BoundFamily,
    facts: Columns,
    scored: NDArray[np.bool_],
    whole_effects: Callable[[Ints, Floats, Floats, Floats], tuple[Floats, Floats]] | None = None,
) -> list[Modes]:
    """The modes of the `scored` models, grouped by width. The batch has one fit for each of the `precisions`."""
    per_model, precision, widths = precisions.shape[1], precisions.ravel(), batch.widths
    usable = np.repeat(scored, per_model) & np.isfinite(batch.log_bayes_factor)
    starts, cells = np.cumsum(widths) - widths, np.cumsum(widths**2) - widths**2
    groups = []
    for k in np.unique(widths[usable]):
        at = np.flatnonzero(usable & (widths == k))
        place = starts[at, None] + np.arange(k)
        factor = batch.factor[cells[at, None] + np.arange(k * k)].reshape(len(at), k, k)
        factor[:, np.arange(k), np.arange(k)] **= -1
        root = family.widened(batch.columns[place], batch.beta[place], np.linalg.inv(factor).swapaxes(1, 2))
        beta = batch.beta[place]
        if whole_effects:
            beta, root = whole_effects(batch.columns[place], beta, root, batch.variances[at])
        root, nuisance = family.nuisance_given(batch.columns[place], batch.beta[place], root)
        fitted = Fitted(batch.columns[place], beta, root, precision[at], batch.dispersion[at])
        columns, mean, root = _undo_scaling(family, facts, fitted.columns, fitted.beta, root)
        found = Estimates(mean, root, batch.dispersion[at], np.full(len(at), np.inf))
        mean, root, dispersion, df = family.complete(found, batch.loglik[at], precision[at])
        weight = np.full(len(at), 1 / per_model)
        covariance = root @ root.swapaxes(1, 2)
        groups.append(Modes(at // per_model, weight, columns, mean, covariance, dispersion, df, root, fitted, nuisance))
    return groups


def _undo_scaling(
    family: BoundFamily, facts: Columns, columns: Ints, mean: Floats, root: Floats
) -> tuple[Ints, Floats, Floats]:
    """Puts the columns in the study's order and units. `root` times its transpose is the covariance."""
    flat = int(family.intercept is not None)
    order = np.argsort(np.where(np.arange(columns.shape[1]) < flat, -1, columns), axis=1)
    columns = np.take_along_axis(columns, order, 1)[:, flat:]
    # The mean rides along as one more column of the root, since the same linear map applies to both.
    both = np.take_along_axis(np.concatenate([mean[:, :, None], root], axis=2), order[:, :, None], 1)
    both[:, flat:] /= facts.scale[columns][:, :, None]
    if family.intercept is not None:
        both[:, 0] += np.einsum("mk,mkj->mj", (facts.centre - facts.origin)[columns], both[:, 1:])
        both[:, 0, 0] += family.intercept
    return columns, both[:, :, 0], both[:, :, 1:]


class Maximum(NamedTuple):
    """Of a likelihood, by column. One that is constant or aliased has a coefficient of 0 and an error of NaN."""

    beta: Floats
    error: Floats
    exists: bool
    """False under separation, where the coefficients are merely far out."""


def maximum_likelihood(family: BoundFamily, x: Floats) -> Maximum:
    """Fits columns that belong to no study, such as a score that is to be calibrated. The family must be fresh."""
    none, flat = np.zeros(0, dtype=np.int64), int(family.intercept is not None)
    facts, likelihood, k = standardise(x, family, none), family.likelihood, len(x) + flat
    scorer = fitting.Scorer(
        family=likelihood,
        starts=np.array([0, k]),
        columns=np.roll(np.arange(k), flat),
        owner=np.zeros(len(x) + 1, dtype=np.int64),
        tier=np.zeros(len(x) + 1, dtype=np.int64),
        flat=flat,
        most_columns=len(x),
        skew=np.append(facts.skew, 1.0),
        null_loglik=evaluate(likelihood, likelihood.offset, new_point(likelihood)),
        precision=np.full(len(x) + 1, RIDGE),
        begin=fitting.begin,
        converge=fitting.converge,
    )
    ridge = np.full(1, RIDGE)
    batch = Fitter(scorer).fit(np.zeros(2, dtype=np.int64), none, np.array([k]), _TOLERANCE, ridge, lenient=True)
    beta, error, is_fitted = np.zeros(len(x)), np.full(len(x), np.nan), np.isfinite(batch.log_bayes_factor)
    for modes in modes_in(batch, ridge[None], family, facts, is_fitted):
        beta[modes.columns[0]] = modes.mean[0, flat:]
        error[modes.columns[0]] = np.sqrt(modes.covariance[0].diagonal()[flat:])
    return Maximum(beta, error, bool(is_fitted[0] and batch.looseness[0] <= SEPARATED))
