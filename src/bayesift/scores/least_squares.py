"""Fitting where the log likelihood is quadratic, so that one Newton step from any start is exact.

These stand in for `fitting.begin` and `fitting.converge`. They apply no prior: the evidence's closed form does that.
"""

from __future__ import annotations

import math

from bayesift.arrays import Ints
from bayesift.families.base import RESIDUAL
from bayesift.runtime.linalg import combine, cross
from bayesift.scores.fitting import Fit, Scorer, Work, factorise, inherit, newton_step


def begin(scorer: Scorer, work: Work, parent: Fit, fit: Fit, terms: Ints, size: int) -> int:
    shared = inherit(scorer, work, parent, fit, terms, size)
    fit.precision = 0.0
    if shared < 0 or not factorise(scorer, work, fit, shared if parent.plain_factor else 0):
        return False
    for j in range(fit.k):
        work.pull[j] = 0.0
    newton_step(work, fit)
    return True


def converge(scorer: Scorer, work: Work, fit: Fit, precision: float, tolerance: float) -> int:
    family, residual = scorer.family, fit.point.rows[RESIDUAL]
    for j in range(fit.k):
        fit.beta[j], fit.step[j] = fit.beta[j] + fit.step[j], 0.0
    combine(family.x, fit.columns, fit.k, family.n, fit.beta, family.offset, work.eta)
    fit.objective = fit.loglik = family.evaluate(family, work.eta, fit.point)
    # The gradient is zero but for rounding. Keeping it stops that from building up from one fit to the next.
    cross(family.x, fit.columns, fit.k, family.n, residual, residual, fit.gradient, work.spare)
    return not work.stop[0] and fit.objective > -math.inf
