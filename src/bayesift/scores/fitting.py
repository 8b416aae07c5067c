"""Finding one model's posterior mode from a neighbouring model's.

`begin` lays a model out from its parent: it copies what they share, adds rows for new columns from the parent's
point, and takes a Newton step without touching the likelihood. `converge` keeps that matrix for as long as it
works, so a fit usually costs a few gradients and one information matrix, at the mode.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from bayesift.arrays import Floats, Ints
from bayesift.families.base import RESIDUAL, Likelihood, Point
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.linalg import backward, cholesky, combine, copy, cross, dot, forward, symmetric_product
from bayesift.runtime.simd import LANES, load, splat, store, total
from bayesift.runtime.structs import Matrix, Struct

DEPENDENT = 1e-10
"""A column is linearly dependent when the others leave less than this share of its variance."""
_KEPT, _WANTED = 2, 1


class Fit(Struct):
    """A model at a value of its coefficients. Matrices hold lower triangles."""

    key: int
    k: int
    columns: Ints
    owner: Ints
    beta: Floats
    step: Floats
    """What is left of the way to the mode."""
    gradient: Floats
    information: Matrix
    prior: Matrix
    prior_factor: Matrix
    factor: Matrix
    """Of the information plus the prior's curvature."""
    precision: float
    """1/g."""
    nonlocal_prior: int
    plain_factor: int
    """Whether `factor` is exactly that of information + precision * prior, so that a child may extend it."""
    loglik: float
    form: float
    """beta' prior beta."""
    objective: float
    """The log likelihood plus the log prior's kernel, at the mode."""
    point: Point


class Work(Struct):
    """One thread's scratch."""

    stop: Ints
    tolerance: float
    marks: Ints
    source: Ints
    dropped: Ints
    eta: Floats
    u: Floats
    v: Floats
    room: Matrix
    pull: Floats
    base: Floats
    spare: Floats
    kept: int
    """How many columns `begin` took from the parent."""
    gain: float
    """What the new columns should add to the objective."""
    floor: float
    """An objective that the model is known to reach: at the parent's coefficients, or if `cold` at zero."""
    cold: int
    decrement: float
    stalled: int
    failed: int
    mixture: Floats
    nodes: Matrix


class Scorer(Struct):
    family: Likelihood
    n_terms: int
    """The term with this number holds the columns of every model."""
    starts: Ints
    columns: Ints
    flat: int
    """Leading columns with a flat prior: 1 with an intercept."""
    most_columns: int
    """In one model, besides those."""
    skew: Floats
    """How fast each coefficient moves the log determinant; 0 if the evidence does not use that."""
    unit: Floats
    """Each column's standard deviation, in the likelihood's units."""
    quadratic: int
    """Whether the information is the same everywhere."""
    null_loglik: float
    precision: Floats
    """By number of columns."""
    settings: Floats
    """The evidence's own numbers."""
    reference: float
    """The log evidence of the model with only the forced terms."""
    begin: Callable[[Scorer, Work, Fit, Fit, Ints, int], int]
    converge: Callable[[Scorer, Work, Fit, float, float], int]
    finish: Callable[[Scorer, Work, Fit], float]
    """After `begin`: the log evidence, or NaN."""
    guess: Callable[[Scorer, Work, Fit, Fit], float]
    """After `begin` has added a term to a parent: roughly the log Bayes factor between them."""


@inline
def score(scorer: Scorer, work: Work, parent: Fit, fit: Fit, terms: Ints, size: int) -> float:
    """A model's log Bayes factor: minus infinity if its columns are dependent or, counted, if it fails."""
    if not scorer.begin(scorer, work, parent, fit, terms, size):
        return -math.inf
    value = scorer.finish(scorer, work, fit) - scorer.reference
    if not abs(value) < math.inf:
        work.failed += 1
        return -math.inf
    return value


@routine
def _penalise(scorer: Scorer, work: Work, fit: Fit) -> float:
    """The log prior's kernel, leaving its gradient, negated, in `work.pull`."""
    pull = work.pull
    if scorer.quadratic:
        for j in range(fit.k):
            pull[j] = 0.0
        return 0.0
    fit.form = symmetric_product(fit.prior, scorer.flat, fit.k, fit.beta, pull)
    kernel = -0.5 * fit.precision * fit.form
    for j in range(scorer.flat, fit.k):
        pull[j] *= fit.precision
        if fit.nonlocal_prior:
            b = fit.beta[j] * scorer.unit[fit.columns[j]]
            barrier, tail = scorer.settings[0] / (b * b), scorer.settings[1] + 1
            kernel -= barrier + tail * math.log(abs(b))
            pull[j] += (tail - 2 * barrier) / fit.beta[j]
    return kernel


@routine
def _factorise(scorer: Scorer, fit: Fit, first: int) -> bool:
    """Where the curvature is not positive, a ridge grows until it is."""
    ridge = 0.0
    while ridge < 1e12:
        for i in range(first, fit.k):
            row, information, prior = fit.factor[i], fit.information[i], fit.prior[i]
            precision = fit.precision if i >= scorer.flat else 0.0
            for j in range(0, i + 1, LANES):
                store(row, j, load(information, j) + load(prior, j) * precision)
            if fit.nonlocal_prior and i >= scorer.flat:
                b = fit.beta[i] * scorer.unit[fit.columns[i]]
                bend = (6 * scorer.settings[0] / (b * b) - scorer.settings[1] - 1) / fit.beta[i] ** 2
                row[i] += max(bend, 0.0) if ridge else bend
            row[i] += ridge
        if cholesky(fit.factor, fit.factor, first, fit.k, 0.0):
            fit.plain_factor = ridge == 0 and not fit.nonlocal_prior
            return True
        ridge, first = max(30 * ridge, 1e-10), 0
    return False


@routine
def _newton_step(work: Work, fit: Fit) -> float:
    """Sets the step and returns the squared Newton decrement."""
    for j in range(fit.k):
        fit.step[j] = fit.gradient[j] - work.pull[j]
    decrement = forward(fit.factor, fit.k, fit.step, fit.step)
    work.gain = 0.5 * dot(fit.step[work.kept :], fit.step[work.kept :], fit.k - work.kept)
    backward(fit.factor, fit.k, fit.step)
    return decrement


@inline
def _choose_columns(scorer: Scorer, work: Work, parent: Fit, fit: Fit, terms: Ints, size: int) -> tuple[int, int]:
    """The parent's columns that stay, in its order, then the new ones. Returns how many go and the first to."""
    marks, k, n_dropped, first = work.marks, 0, 0, parent.k
    for i in range(-1, size):
        marks[terms[i] if i >= 0 else scorer.n_terms] = _WANTED
    for c in range(parent.k):
        owner = parent.owner[c]
        if marks[owner]:
            marks[owner], work.source[k] = _KEPT, c
            fit.columns[k], fit.owner[k], fit.beta[k] = parent.columns[c], owner, parent.beta[c]
            k += 1
        else:
            work.dropped[n_dropped], first = c, min(first, c)
            n_dropped += 1
    work.kept = k
    for i in range(-1, size):
        term = terms[i] if i >= 0 else scorer.n_terms
        if marks[term] == _WANTED:
            for c in range(scorer.starts[term], scorer.starts[term + 1]):
                fit.columns[k], fit.owner[k], fit.beta[k] = scorer.columns[c], term, 0.0
                k += 1
        marks[term] = 0
    fit.k = k
    return n_dropped, first


def begin(scorer: Scorer, work: Work, parent: Fit, fit: Fit, terms: Ints, size: int) -> int:
    """False if the model's columns are dependent."""
    family = scorer.family
    n_dropped, first = _choose_columns(scorer, work, parent, fit, terms, size)
    fit.precision, fit.nonlocal_prior = 0.0 if scorer.quadratic else scorer.precision[fit.k - scorer.flat], 0
    fit.point.dispersion = parent.point.dispersion
    same = first if parent.plain_factor and parent.precision == fit.precision else 0
    for i in range(work.kept):
        c = work.source[i]
        if i < first:
            copy(parent.information[i], fit.information[i], i + 1)
            copy(parent.prior[i], fit.prior[i], i + 1)
            copy(parent.prior_factor[i], fit.prior_factor[i], i + 1)
            copy(parent.factor[i], fit.factor[i], i + 1)
        else:
            for j in range(i + 1):
                fit.information[i][j] = parent.information[c][work.source[j]]
                fit.prior[i][j] = parent.prior[c][work.source[j]]
        gradient = parent.gradient[c]
        for j in range(n_dropped):
            gone = work.dropped[j]
            gradient += parent.information[max(c, gone)][min(c, gone)] * parent.beta[gone]
        fit.gradient[i] = gradient
    u, v, weight, residual = work.u, work.v, family.prior_weight, parent.point.rows[RESIDUAL]
    for i in range(work.kept, fit.k):
        z, slope = family.x[fit.columns[i]], splat(0.0)
        family.curve(family, parent.point, z, u)
        for row in range(0, family.n, LANES):
            store(v, row, load(z, row) * load(weight, row))
            slope += load(z, row) * load(residual, row)
        cross(family.x, fit.columns, i + 1, family.n, u, v, fit.information[i], fit.prior[i])
        fit.gradient[i] = total(slope)
        for j in range(n_dropped):
            gone = work.dropped[j]
            fit.gradient[i] += dot(family.x[parent.columns[gone]], u, family.n) * parent.beta[gone]
    if not (cholesky(fit.prior, fit.prior_factor, first, fit.k, DEPENDENT) and _factorise(scorer, fit, same)):
        return False
    kernel = _penalise(scorer, work, fit)
    fit.loglik, work.cold = parent.loglik, n_dropped > 0
    work.floor = scorer.null_loglik if work.cold else parent.loglik + kernel
    work.decrement = _newton_step(work, fit)
    return True


@routine
def _move(scorer: Scorer, work: Work, fit: Fit, length: float) -> float:
    """Goes part of the step from `work.base`, and returns the objective there."""
    family = scorer.family
    for j in range(fit.k):
        fit.beta[j] = work.base[j] + length * fit.step[j]
    combine(family.x, fit.columns, fit.k, family.n, fit.beta, family.offset, work.eta)
    fit.loglik = family.evaluate(family, work.eta, fit.point)
    return fit.loglik + _penalise(scorer, work, fit)


@routine
def _near(scorer: Scorer, fit: Fit, decrement: float, tolerance: float) -> bool:
    """Whether the rest of the way changes neither the objective nor, to first order, the log determinant."""
    drift = 0.0
    for j in range(fit.k):
        drift += abs(fit.step[j]) * scorer.skew[fit.columns[j]]
        if fit.nonlocal_prior and j >= scorer.flat:
            drift += 5 * abs(fit.step[j] / fit.beta[j])
    return decrement < 1e-4 * tolerance * tolerance or (decrement < min(tolerance, 1e-3) and drift < tolerance)


def converge(scorer: Scorer, work: Work, fit: Fit, precision: float, tolerance: float) -> int:
    """Goes on from `begin`, or from a mode if the prior has changed."""
    family, last, floor, cold = scorer.family, work.decrement, work.floor, work.cold
    work.cold = 0
    if precision != fit.precision or fit.nonlocal_prior:
        fit.precision = precision
        reached = fit.loglik + _penalise(scorer, work, fit)
        floor = floor if cold else -math.inf if fit.nonlocal_prior else reached
        if not _factorise(scorer, fit, 0):
            return False
        last = _newton_step(work, fit)
    for left in range(200, -1, -1):
        copy(fit.beta, work.base, fit.k)
        length = 1.0
        for j in range(scorer.flat, fit.k if fit.nonlocal_prior else 0):
            # Stay in the orthant.
            length = min(length, 0.5 / max(-fit.step[j] / fit.beta[j], 0.5))
        slack = 1e-8 + 1e-13 * abs(floor)
        while True:
            objective = _move(scorer, work, fit, length)
            if objective >= floor - slack or length == 0:
                break
            if cold:
                for j in range(fit.k):
                    work.base[j] = 0.0
            length = 0.0 if cold or length < 1e-12 else 0.25 * length
        if work.stop[0] or not objective > -math.inf:
            return False
        stuck = length < 1 and not cold and (objective < floor + 1e-7 or left == 0)
        residual = fit.point.rows[RESIDUAL]
        cross(family.x, fit.columns, fit.k, family.n, residual, residual, fit.gradient, work.spare)
        if scorer.quadratic and length == 1:
            # One whole step is exact. The gradient is kept so that rounding does not build up from fit to fit.
            for j in range(fit.k):
                fit.step[j] = 0.0
            fit.objective = objective
            return True
        decrement = _newton_step(work, fit)
        near = _near(scorer, fit, decrement, tolerance)
        if near or length < 1 or decrement > 0.1 * last:
            family.inform(family, fit.point, fit.columns, fit.k, fit.information, work.room)
            if not _factorise(scorer, fit, 0):
                return False
            decrement = _newton_step(work, fit)
            if stuck or _near(scorer, fit, decrement, tolerance):
                # A fit that cannot go on is scored where it stands, and counted.
                work.stalled += decrement > 1e-3
                fit.objective = objective + (0.0 if stuck else 0.5 * decrement)
                return True
        floor, last, cold = objective, decrement, 0
    return False
