"""Each model's posterior for its coefficients, on the user's scale."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.families.base import BoundFamily, Estimates
from bayesift.families.columns import Columns
from bayesift.scores.batch import Batch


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
    """Modes with equally many columns: the fields of `Mode`, with one more leading axis."""

    model: Ints
    """The position of each mode's model in the list that was asked for."""
    weight: Floats
    columns: Ints
    mean: Floats
    covariance: Floats
    dispersion: Floats | None
    df: Floats
    root: Floats
    """This times its transpose is the covariance."""
    fitted: Fitted

    def take(self, which: Ints) -> Modes:
        arrays = {name: values[which] for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        fitted = Fitted(**{name: values[which] for name, values in vars(self.fitted).items()})
        return replace(self, fitted=fitted, **arrays)

    def __iter__(self) -> Iterator[Mode]:
        for i, weight in enumerate(self.weight):
            dispersion = None if self.dispersion is None else float(self.dispersion[i])
            yield Mode(weight, self.columns[i], self.mean[i], self.covariance[i], dispersion, float(self.df[i]))


def modes_in(
    batch: Batch, widths: Ints, precisions: Floats, family: BoundFamily, facts: Columns, scored: np.ndarray
) -> list[Modes]:
    """The modes of the `scored` models, grouped by width. The batch has one fit for each of the `precisions`."""
    per_model, precision = precisions.shape[1], precisions.ravel()
    usable = np.repeat(scored, per_model) & np.isfinite(batch.log_bayes_factor)
    starts, cells = np.cumsum(widths) - widths, np.cumsum(widths**2) - widths**2
    groups = []
    for k in np.unique(widths[usable]):
        at = np.flatnonzero(usable & (widths == k))
        place = starts[at, None] + np.arange(k)
        factor = batch.factor[cells[at, None] + np.arange(k * k)].reshape(len(at), k, k)
        factor[:, np.arange(k), np.arange(k)] **= -1
        root = family.widened(batch.columns[place], batch.beta[place], np.linalg.inv(factor).swapaxes(1, 2))
        fitted = Fitted(batch.columns[place], batch.beta[place], root, precision[at], batch.dispersion[at])
        columns, mean, root = _undo_scaling(family, facts, fitted.columns, fitted.beta, root)
        found = Estimates(mean, root, batch.dispersion[at], np.full(len(at), np.inf))
        mean, root, dispersion, df = family.complete(found, batch.loglik[at], precision[at])
        weight = np.full(len(at), 1 / per_model)
        covariance = root @ root.swapaxes(1, 2)
        groups.append(Modes(at // per_model, weight, columns, mean, covariance, dispersion, df, root, fitted))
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
