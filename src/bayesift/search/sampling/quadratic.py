"""Guesses that need no rows, for tall tables and for fits that are dear.

With many rows the likelihood is all but quadratic near the full model's mode, and every model that matters lies
there. One fit of the full model then gives any term's score test from a few small matrices.
"""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import routine
from bayesift.runtime.linalg import backward, cholesky, dot, forward
from bayesift.runtime.structs import Matrix, Struct
from bayesift.scores.fitting import Fit, Scorer, Work
from bayesift.scores.problem import Problem

_MOST_COLUMNS = 300
_ROUGH = 0.3
_SURE = 5.0


class Quadratic(Struct):
    """The quadratic, by design column. Empty where it cannot be had."""

    exists: int
    curvature: Matrix
    slope: Floats
    """At zero."""
    sure: Ints
    """Terms whose effect is beyond doubt in the full model."""


def quadratic_of(problem: Problem, free: Ints) -> Quadratic:
    model = tuple(free.tolist())
    is_unsuited = problem.scorer.quadratic or problem.scorer.has_background
    if is_unsuited or problem.width_of(model) > min(_MOST_COLUMNS, problem.most_columns):
        return Quadratic()
    batch, (k,) = problem.fit_models([model], _ROUGH, precision=np.ones(1))
    has_aliased_columns = k < problem.width_of(model) + problem.scorer.flat
    if has_aliased_columns or not math.isfinite(batch.log_bayes_factor[0]):
        return Quadratic()
    factor = batch.factor.reshape(k, k)
    factor[np.diag_indices(k)] **= -1
    size = batch.columns.max() + 1
    curvature, beta = np.zeros((size, size)), np.zeros(size)
    curvature[np.ix_(batch.columns, batch.columns)], beta[batch.columns] = factor @ factor.T, batch.beta
    strong = batch.columns[np.abs(batch.beta) > _SURE * np.linalg.norm(np.linalg.inv(factor), axis=0)]
    owners = problem.study.terms.owners
    sure = np.intersect1d(owners[strong[strong < len(owners)]], free)
    return Quadratic(exists=True, curvature=curvature, slope=curvature @ beta, sure=sure)


@routine
def quadratic_guess(
    quadratic: Quadratic, scorer: Scorer, work: Work, fit: Fit, terms: Ints, size: int, added: int
) -> float:
    """What `begin` and `guess` would say of adding a term to a model."""
    k = 0
    for i in range(-1, size + 1):
        # The forced terms come first, and the added one last.
        term = scorer.n_terms if i < 0 else added if i == size else terms[i]
        work.kept = k
        for c in range(scorer.starts[term], scorer.starts[term + 1]):
            fit.columns[k], k = scorer.columns[c], k + 1
    for i in range(k):
        fit.step[i] = quadratic.slope[fit.columns[i]]
        for j in range(i + 1):
            fit.factor[i][j] = quadratic.curvature[fit.columns[i]][fit.columns[j]]
    if not cholesky(fit.factor, fit.factor, 0, k, 0.0):
        return 0.0
    forward(fit.factor, k, fit.step, fit.step)
    work.gain = 0.5 * dot(fit.step[work.kept :], fit.step[work.kept :], k - work.kept)
    backward(fit.factor, k, fit.step)
    for i in range(k):
        # The other columns are taken to explain as much of this one under the prior as under the likelihood.
        fit.prior_factor[i][i] = fit.factor[i][i] * math.sqrt(quadratic.curvature[fit.columns[i]][fit.columns[i]])
    fit.k, fit.precision, fit.form = k, scorer.precision[k - scorer.flat], dot(fit.step, fit.step, k)
    work.cold = False
    return scorer.guess(scorer, work, fit, fit)
