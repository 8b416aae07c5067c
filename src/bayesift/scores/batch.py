"""Fitting a list of given models, and handing their modes back to Python."""

from __future__ import annotations

import math

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import kernel
from bayesift.runtime.structs import Matrix, Struct, pointer
from bayesift.scores.evidence.scale_mixture import MIXTURE
from bayesift.scores.fitting import Fit, Scorer, Work, score


class Batch(Struct):
    """Model i has terms[starts[i]:starts[i + 1]]. Its results follow the last model's in the flat arrays."""

    size: int
    starts: Ints
    terms: Ints
    precision: Floats
    """Where positive, the mode is the conventional prior's with this 1/g, and there is no Bayes factor."""
    log_bayes_factor: Floats
    loglik: Floats
    dispersion: Floats
    looseness: Floats
    """The largest ratio of a posterior standard deviation to the conventional prior's."""
    mixture: Matrix
    widths: Ints
    """How many columns each model has in the arrays below."""
    columns: Ints
    beta: Floats
    factor: Floats


@kernel
def fit_batch(scorer: Scorer, work: Work, empty: Fit, leader: Fit, follower: Fit, batch: Batch) -> None:
    """The first model that can be fitted is the start for all the others."""
    parent, fit, at, cell = empty, leader, 0, 0
    for i in range(batch.size):
        terms, size = batch.terms[batch.starts[i] :], batch.starts[i + 1] - batch.starts[i]
        work.mixture[0] = -1.0
        if batch.precision[i] > 0:
            fitted = scorer.begin(scorer, work, parent, fit, terms, size)
            fitted = fitted and scorer.converge(scorer, work, fit, batch.precision[i], work.tolerance)
            batch.log_bayes_factor[i] = 0.0 if fitted else -math.inf
        else:
            batch.log_bayes_factor[i] = score(scorer, work, parent, fit, terms, size)
        batch.loglik[i], batch.dispersion[i], batch.widths[i] = fit.loglik, fit.point.dispersion, fit.k
        for j in range(MIXTURE):
            batch.mixture[i][j] = work.mixture[j]
        for j in range(fit.k):
            batch.columns[at + j], batch.beta[at + j] = fit.columns[j], fit.beta[j] + fit.step[j]
            if j >= scorer.flat:
                batch.looseness[i] = max(batch.looseness[i], fit.factor[j][j] / fit.prior_factor[j][j])
            for m in range(j + 1):
                batch.factor[cell + j * fit.k + m] = fit.factor[j][m]
        at, cell = at + fit.k, cell + fit.k * fit.k
        if batch.log_bayes_factor[i] > -math.inf:
            parent, fit = leader, follower
    work.mixture[0] = 0.0


@kernel
def first_gains(scorer: Scorer, work: Work, empty: Fit, root: Fit, fit: Fit, terms: Ints, gains: Floats) -> None:
    score(scorer, work, empty, root, pointer(terms), 0)
    room = scorer.most_columns + scorer.flat - root.k
    for i in range(len(terms)):
        fits = scorer.starts[terms[i] + 1] - scorer.starts[terms[i]] <= room
        gains[i] = work.gain if fits and scorer.begin(scorer, work, root, fit, pointer(terms)[i:], 1) else 0.0
