"""Fitting from Python: the memory that each thread needs, and batches of given models."""

from __future__ import annotations

import math
import threading

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.families.base import VALUES, evaluate, new_point
from bayesift.runtime.jit import kernel
from bayesift.runtime.simd import LANES, aligned_zeros, padded
from bayesift.runtime.structs import Matrix, Struct, pointer
from bayesift.runtime.workers import stop_flag
from bayesift.scores.aliasing import new_aliasing
from bayesift.scores.evidence.scale_mixture import MIXTURE, MOST_NODES
from bayesift.scores.expansion import N_VARIANCES, new_absorber
from bayesift.scores.fitting import Fit, Scorer, Work, score

SEARCH_TOLERANCE = 1e-3
"""Keeps log Bayes factors within about 0.0005 of their converged values."""


class Fitter:
    """A scorer, and a workspace for each thread that uses it."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self._local = scorer, threading.local()

    def __reduce__(self) -> tuple[type[Fitter], tuple[Scorer]]:
        return Fitter, (self.scorer,)

    def workspace(self, tolerance: float = SEARCH_TOLERANCE, lenient: bool = False) -> Workspace:
        """This thread's, with its counts at zero."""
        if not hasattr(self._local, "space"):
            self._local.space = Workspace(self.scorer)
        work = self._local.space.work
        work.stop, work.tolerance, work.lenient = stop_flag(), tolerance, lenient
        work.stalled = work.failed = 0
        if self.scorer.has_background:
            work.absorber.k = work.absorber.shortfall[:] = 0
        return self._local.space

    def fit(
        self, starts: Ints, terms: Ints, widths: Ints, tolerance: float, precision: Floats | None, lenient: bool
    ) -> Batch:
        """The models that `Batch` describes, where `widths` counts all their columns."""
        size = len(widths)
        scores, loglik, dispersion, looseness = np.zeros((4, size))
        batch = Batch(
            size=size,
            starts=starts,
            terms=terms,
            precision=np.zeros(size) if precision is None else precision,
            log_bayes_factor=scores,
            loglik=loglik,
            dispersion=dispersion,
            looseness=looseness,
            mixture=np.zeros((size, MIXTURE)),
            variances=np.zeros((size, N_VARIANCES if self.scorer.has_background else 0)),
            widths=widths,
            columns=np.zeros(widths.sum(), dtype=np.int64),
            beta=np.zeros(widths.sum()),
            factor=np.zeros(widths @ widths),
        )
        space = self.workspace(tolerance, lenient)
        leader, follower = space.fits(2)
        fit_batch(self.scorer, space.work, space.empty, leader, follower, batch)
        if space.work.stop[0]:
            raise KeyboardInterrupt
        # Aliased columns leave some of the room unused.
        batch.columns, batch.beta = batch.columns[: widths.sum()], batch.beta[: widths.sum()]
        batch.factor = batch.factor[: widths @ widths]
        return batch


class Workspace:
    """Scratch, the fit with no columns, and as many other fits as are asked for."""

    def __init__(self, scorer: Scorer) -> None:
        self._family = family = scorer.family
        self._width = width = padded(scorer.most_columns + 2) + LANES
        eta, curved, weighted = aligned_zeros(3, family.n + LANES)
        pull, barrier_curvature, to_barrier, base, spare = aligned_zeros(5, width)
        source, dropped = np.zeros((2, width), dtype=np.int64)
        self.work = Work(
            marks=np.zeros(len(family.x), dtype=np.int64),
            aliasing=new_aliasing(scorer.owner, scorer.tier, width),
            source=source,
            dropped=dropped,
            offset=family.offset,
            eta=eta,
            curved=curved,
            weighted=weighted,
            buffer=aligned_zeros(width // LANES, family.buffer_width),
            pull=pull,
            barrier_curvature=barrier_curvature,
            to_barrier=to_barrier,
            base=base,
            spare=spare,
            mixture=np.zeros(MIXTURE),
            nodes=np.zeros((2, MOST_NODES)),
        )
        if scorer.has_background:
            self.work.offset, self.work.absorber = family.offset.copy(), new_absorber(scorer.expansion, family, width)
        self._scratch = new_point(family).scratch
        self._fits: list[Fit] = []
        self.empty = self._new_fit()
        self.clear(self.empty)

    def clear(self, fit: Fit) -> None:
        """Makes it the fit with no columns."""
        fit.key, fit.k, fit.point.dispersion = 0, 0, 0.0
        if count := self._family.n_nuisance:
            fit.point.nuisance[VALUES, :count] = self._family.null_nuisance
        fit.loglik = evaluate(self._family, self._family.offset, fit.point)

    def fits(self, count: int) -> list[Fit]:
        self._fits += [self._new_fit() for _ in range(count - len(self._fits))]
        return self._fits[:count]

    def _new_fit(self) -> Fit:
        width = self._width
        beta, step, gradient = aligned_zeros(3, width)
        # Interleaved, so that a small model's rows share a few pages however wide the widest model is.
        information, prior, prior_factor, factor = aligned_zeros(width, 4, width).swapaxes(0, 1)
        return Fit(
            columns=np.zeros(width, dtype=np.int64),
            beta=beta,
            step=step,
            gradient=gradient,
            information=information,
            prior=prior,
            prior_factor=prior_factor,
            factor=factor,
            point=new_point(self._family, self._scratch),
        )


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
    variances: Matrix
    """With a background, the posterior probability of each value of its variance."""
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
        for j in range(N_VARIANCES if scorer.has_background else 0):
            batch.variances[i][j] = work.absorber.weights[j]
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
