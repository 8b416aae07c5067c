"""The memory that one thread needs to fit models."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from bayesift.families.base import evaluate, new_point
from bayesift.runtime.simd import LANES, aligned_zeros, padded
from bayesift.runtime.workers import stop_flag
from bayesift.scores.aliasing import new_aliasing
from bayesift.scores.evidence.scale_mixture import MIXTURE, MOST_NODES
from bayesift.scores.fitting import Fit, Scorer, Work

SEARCH_TOLERANCE = 1e-3
"""Keeps log Bayes factors within about 0.0005 of their converged values."""


class Bench:
    """A scorer, and a workspace for each thread that uses it."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self._local = scorer, threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Bench, (self.scorer,)

    def workspace(self, tolerance: float = SEARCH_TOLERANCE, lenient: bool = False) -> Workspace:
        """This thread's, with its counts at zero."""
        if not hasattr(self._local, "space"):
            self._local.space = Workspace(self.scorer)
        work = self._local.space.work
        work.stop, work.tolerance, work.lenient = stop_flag(), tolerance, lenient
        work.stalled = work.failed = 0
        return self._local.space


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
        self._scratch = new_point(family).scratch
        self._fits: list[Fit] = []
        self.empty = self._new_fit()
        self.clear(self.empty)

    def clear(self, fit: Fit) -> None:
        """Makes it the fit with no columns."""
        fit.key, fit.k, fit.point.dispersion = 0, 0, 0.0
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
