"""Finding one model's posterior mode from a neighbouring model's.

`begin` lays a model out from its parent: it copies what they share, adds rows for new columns from the parent's
point, and takes a Newton step without touching the likelihood. `converge` keeps that matrix for as long as it
works, so a fit usually costs a few gradients and one information matrix, at the mode.

The loop knows the conventional normal prior, at any precision. An evidence with another prior supplies it as
`Scorer.barrier`, and least squares has its own pair of functions, since one step is exact there.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from bayesift.arrays import Floats, Ints
from bayesift.families.base import RESIDUAL, Likelihood, Point, start_from
from bayesift.families.indicators import inform, products
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.linalg import backward, cholesky, combine, copy, cross, dot, forward, symmetric_product
from bayesift.runtime.simd import LANES, load, splat, store, total
from bayesift.runtime.structs import Matrix, Struct
from bayesift.scores.aliasing import DEPENDENT, Aliasing, mark_aliased
from bayesift.scores.expansion import Absorber, Expansion

_KEPT, _WANTED = 2, 1
_MOST_STEPS = 200


class Fit(Struct):
    """A model at a value of its coefficients. Matrices hold lower triangles."""

    key: int
    """Which model this is, for a search that keeps fits."""
    k: int
    columns: Ints
    """Without any that are aliased."""
    beta: Floats
    step: Floats
    """What is left of the way to the mode."""
    gradient: Floats
    information: Matrix
    prior: Matrix
    """The conventional prior's precision matrix when g is 1."""
    prior_factor: Matrix
    """Its Cholesky factor. The diagonal of a factor holds reciprocals."""
    factor: Matrix
    """Of the information plus the prior's curvature."""
    precision: float
    """1/g."""
    uses_barrier: int
    """Whether `Scorer.barrier` is part of the prior. `begin` turns it off."""
    plain_factor: int
    """Whether `factor` is exactly that of information + precision * prior, so that a child may extend it."""
    loglik: float
    form: float
    """beta' prior beta."""
    objective: float
    """The log likelihood plus the log prior's kernel, at the mode."""
    quadratic_evidence: float
    """With a background, the log evidence by its expansion alone."""
    point: Point


class Work(Struct):
    """One thread's scratch."""

    stop: Ints
    tolerance: float
    marks: Ints
    """By column: whether the model that is being laid out wants it, or has kept it from its parent."""
    aliasing: Aliasing
    lenient: int
    """Whether to fit even a model with a redundant term, without that term's columns."""
    source: Ints
    """Where each kept column stands in the parent."""
    dropped: Ints
    """Where the parent's other columns stand in it."""
    offset: Floats
    """The likelihood's own, unless a background adds to it for each model."""
    absorber: Absorber
    eta: Floats
    curved: Floats
    weighted: Floats
    """A new column, times the likelihood's curvature and times the prior's weights."""
    buffer: Matrix
    """For `Likelihood.inform`."""
    pull: Floats
    """Minus the log prior's gradient."""
    barrier_curvature: Floats
    to_barrier: Floats
    """The move that would take each coefficient to where its prior density is zero."""
    base: Floats
    """The coefficients from which a step starts."""
    spare: Floats
    kept: int
    """How many columns `begin` took from the parent."""
    gain: float
    """What the new columns should add to the objective."""
    floor: float
    """An objective that the model is known to reach: at the parent's coefficients, or if `cold` at zero."""
    cold: int
    """Whether columns were dropped, so that the parent's coefficients may be a worse start than zero."""
    decrement: float
    """The squared Newton decrement where `begin` left off."""
    stalled: int
    failed: int
    """Counts of the fits that stopped short of the mode, and of those that gave no number."""
    mixture: Floats
    nodes: Matrix


class Scorer(Struct):
    family: Likelihood
    n_terms: int
    """The term with this number holds the columns of every model."""
    starts: Ints
    columns: Ints
    owner: Ints
    tier: Ints
    """By column of the likelihood: its term, and that term's tier for `aliasing.py`."""
    flat: int
    """Leading columns with a flat prior: 1 with an intercept."""
    most_columns: int
    """In one model, besides those."""
    skew: Floats
    """How fast each coefficient moves the log determinant; 0 if the evidence does not use that."""
    unit: Floats
    """Each column's standard deviation, in the likelihood's units."""
    quadratic: int
    """Whether fits are by least squares, with no prior, so that the evidence must apply its closed form."""
    null_loglik: float
    precision: Floats
    """By number of columns."""
    settings: Floats
    """The evidence's own numbers."""
    reference: float
    """The log evidence of the model with only the forced terms."""
    has_background: int
    expansion: Expansion
    begin: Callable[[Scorer, Work, Fit, Fit, Ints, int], int]
    converge: Callable[[Scorer, Work, Fit, float, float], int]
    finish: Callable[[Scorer, Work, Fit], float]
    """After `begin`: the log evidence, or NaN."""
    guess: Callable[[Scorer, Work, Fit, Fit], float]
    """After `begin` has added a term to a parent: roughly the log Bayes factor between them.

    Where the conventional prior goes with Laplace's method, terms may have been dropped too.
    """
    barrier: Callable[[Scorer, Work, Fit], float]
    """The log kernel of a prior that is a product over the coefficients, and that vanishes somewhere.

    It adds to `Work.pull`, and sets `Work.barrier_curvature` and `Work.to_barrier`. Most evidences have none.
    """


@inline
def score(scorer: Scorer, work: Work, parent: Fit, fit: Fit, terms: Ints, size: int) -> float:
    """A model's log Bayes factor: minus infinity if it has a redundant term or, counted, if it fails."""
    if not scorer.begin(scorer, work, parent, fit, terms, size):
        return -math.inf
    value = scorer.finish(scorer, work, fit) - scorer.reference
    if not abs(value) < math.inf:
        work.failed += 1
        return -math.inf
    return value


@routine
def log_prior(scorer: Scorer, work: Work, fit: Fit) -> float:
    """The log prior's kernel, leaving its gradient, negated, in `work.pull`."""
    fit.form = symmetric_product(fit.prior, scorer.flat, fit.k, fit.beta, work.pull)
    for j in range(scorer.flat, fit.k):
        work.pull[j] *= fit.precision
    kernel = -0.5 * fit.precision * fit.form
    return kernel + scorer.barrier(scorer, work, fit) if fit.uses_barrier else kernel


@routine
def factorise(scorer: Scorer, work: Work, fit: Fit, first: int) -> bool:
    """Factorises the posterior's curvature from row `first` on. Where it is not positive, a ridge grows until it is."""
    ridge = 0.0
    while ridge < 1e12:
        for i in range(first, fit.k):
            row, information, prior = fit.factor[i], fit.information[i], fit.prior[i]
            precision = fit.precision if i >= scorer.flat else 0.0
            for j in range(0, i + 1, LANES):
                store(row, j, load(information, j) + load(prior, j) * precision)
            if fit.uses_barrier and i >= scorer.flat:
                row[i] += max(work.barrier_curvature[i], 0.0) if ridge else work.barrier_curvature[i]
            row[i] += ridge
        if cholesky(fit.factor, fit.factor, first, fit.k, 0.0):
            fit.plain_factor = ridge == 0 and not fit.uses_barrier
            return True
        ridge, first = max(30 * ridge, 1e-10), 0
    return False


@routine
def newton_step(work: Work, fit: Fit) -> float:
    """Sets the step and returns the squared Newton decrement."""
    for j in range(fit.k):
        fit.step[j] = fit.gradient[j] - work.pull[j]
    decrement = forward(fit.factor, fit.k, fit.step, fit.step)
    work.gain = 0.5 * dot(fit.step[work.kept :], fit.step[work.kept :], fit.k - work.kept)
    backward(fit.factor, fit.k, fit.step)
    return decrement


@routine
def list_columns(scorer: Scorer, fit: Fit, terms: Ints, size: int) -> None:
    """Gives the fit all the columns of a model, with the forced ones first."""
    k = 0
    for i in range(-1, size):
        term = terms[i] if i >= 0 else scorer.n_terms
        for at in range(scorer.starts[term], scorer.starts[term + 1]):
            fit.columns[k] = scorer.columns[at]
            k += 1
    fit.k = k


@inline
def _follow_parent(work: Work, parent: Fit, fit: Fit) -> tuple[int, int]:
    """Puts the columns that the parent has first, in its order. Returns how many of its others go, and the first to."""
    marks, kept, n_dropped, first = work.marks, 0, 0, parent.k
    for i in range(fit.k):
        marks[fit.columns[i]] = _WANTED
    for c in range(parent.k):
        if marks[parent.columns[c]]:
            marks[parent.columns[c]], work.source[kept] = _KEPT, c
            kept += 1
        else:
            work.dropped[n_dropped], first = c, min(first, c)
            n_dropped += 1
    end = fit.k
    for i in range(fit.k - 1, -1, -1):
        column = fit.columns[i]
        if marks[column] == _WANTED:
            end -= 1
            fit.columns[end], fit.beta[end] = column, 0.0
        marks[column] = 0
    for i in range(kept):
        fit.columns[i], fit.beta[i] = parent.columns[work.source[i]], parent.beta[work.source[i]]
    work.kept = kept
    return n_dropped, first


@inline
def inherit(scorer: Scorer, work: Work, parent: Fit, fit: Fit, terms: Ints, size: int) -> int:
    """Gives the fit its columns, and its matrices and gradient as seen from the parent's point.

    Returns how many leading columns are the parent's own, or -1 if the model has a redundant term.
    """
    list_columns(scorer, fit, terms, size)
    shared = _extend_parent(scorer, work, parent, fit)
    if shared >= 0 or not (mark_aliased(work.aliasing, fit.prior, fit.columns, fit.k) or work.lenient):
        return shared
    k = 0
    for i in range(fit.k):
        if not work.aliasing.aliased[i]:
            fit.columns[k] = fit.columns[i]
            k += 1
    fit.k = k
    return _extend_parent(scorer, work, parent, fit)


@routine
def _extend_parent(scorer: Scorer, work: Work, parent: Fit, fit: Fit) -> int:
    """Does that for the columns that the fit lists. Returns -1 if they are dependent."""
    family = scorer.family
    n_dropped, first = _follow_parent(work, parent, fit)
    start_from(family, parent.point, fit.point)
    fit.loglik = parent.loglik
    for row in range(family.n_inherited):
        copy(parent.point.by_group[row], fit.point.by_group[row], family.groups.width)
    fit.uses_barrier, work.cold = False, n_dropped > 0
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
    curved, weighted, weight, residual = work.curved, work.weighted, family.prior_weight, parent.point.rows[RESIDUAL]
    for i in range(work.kept, fit.k):
        z, slope = family.x[fit.columns[i]], splat(0.0)
        family.curve(family, parent.point, z, curved)
        for row in range(0, family.n, LANES):
            store(weighted, row, load(z, row) * load(weight, row))
            slope += load(z, row) * load(residual, row)
        products(family, fit.columns, i + 1, curved, weighted, fit.information[i], fit.prior[i], work.buffer)
        fit.gradient[i] = total(slope)
        for j in range(n_dropped):
            gone = work.dropped[j]
            fit.gradient[i] += dot(family.x[parent.columns[gone]], curved, family.n) * parent.beta[gone]
    return first if cholesky(fit.prior, fit.prior_factor, first, fit.k, DEPENDENT) else -1


def begin(scorer: Scorer, work: Work, parent: Fit, fit: Fit, terms: Ints, size: int) -> int:
    """False if the model has a redundant term."""
    shared = inherit(scorer, work, parent, fit, terms, size)
    fit.precision = scorer.precision[fit.k - scorer.flat]
    reusable = parent.plain_factor and parent.precision == fit.precision
    if shared < 0 or not factorise(scorer, work, fit, shared if reusable else 0):
        return False
    kernel = log_prior(scorer, work, fit)
    work.floor = scorer.null_loglik if work.cold else parent.loglik + kernel
    work.decrement = newton_step(work, fit)
    return True


@routine
def _move(scorer: Scorer, work: Work, fit: Fit, length: float) -> float:
    """Goes part of the step from `work.base`, and returns the objective there."""
    family = scorer.family
    for j in range(fit.k):
        fit.beta[j] = work.base[j] + length * fit.step[j]
    combine(family.x, fit.columns, fit.k, family.n, fit.beta, work.offset, work.eta)
    fit.loglik = family.evaluate(family, work.eta, fit.point)
    return fit.loglik + log_prior(scorer, work, fit)


@routine
def _near(scorer: Scorer, work: Work, fit: Fit, decrement: float, tolerance: float) -> bool:
    """Whether the rest of the way changes neither the objective nor, to first order, the log determinant."""
    drift = 0.0
    for j in range(fit.k):
        drift += abs(fit.step[j]) * scorer.skew[fit.columns[j]]
        if fit.uses_barrier and j >= scorer.flat:
            drift += 5 * abs(fit.step[j] / work.to_barrier[j])
    return decrement < 1e-4 * tolerance * tolerance or (decrement < min(tolerance, 1e-3) and drift < tolerance)


def converge(scorer: Scorer, work: Work, fit: Fit, precision: float, tolerance: float) -> int:
    """Goes on from `begin`, or from a mode if the prior has changed."""
    family, last, floor, cold = scorer.family, work.decrement, work.floor, work.cold
    work.cold = 0
    if precision != fit.precision or fit.uses_barrier:
        fit.precision = precision
        reached = fit.loglik + log_prior(scorer, work, fit)
        if not cold:
            floor = -math.inf if fit.uses_barrier else reached
        if not factorise(scorer, work, fit, 0):
            return False
        last = newton_step(work, fit)
    for steps_left in range(_MOST_STEPS, -1, -1):
        copy(fit.beta, work.base, fit.k)
        length = 1.0
        for j in range(scorer.flat, fit.k if fit.uses_barrier else 0):
            # No coefficient goes more than half of the way to its barrier.
            length = min(length, 0.5 / max(fit.step[j] / work.to_barrier[j], 0.5))
        rounding = 1e-8 + 1e-13 * abs(floor)
        while True:
            objective = _move(scorer, work, fit, length)
            if objective >= floor - rounding or length == 0:
                break
            if cold:
                for j in range(fit.k):
                    work.base[j] = 0.0
            length = 0.0 if cold or length < 1e-12 else 0.25 * length
        if work.stop[0] or not objective > -math.inf:
            return False
        stuck = length < 1 and not cold and (objective < floor + 1e-7 or steps_left == 0)
        residual = fit.point.rows[RESIDUAL]
        products(family, fit.columns, fit.k, residual, residual, fit.gradient, work.spare, work.buffer)
        decrement = newton_step(work, fit)
        near = _near(scorer, work, fit, decrement, tolerance)
        # The information is computed afresh at the end, and whenever the old one has stopped giving fast progress.
        if near or length < 1 or decrement > 0.1 * last:
            inform(family, fit.point, fit.columns, fit.k, fit.information, work.buffer)
            if not factorise(scorer, work, fit, 0):
                return False
            decrement = newton_step(work, fit)
            if stuck or _near(scorer, work, fit, decrement, tolerance):
                # A fit that cannot go on is scored where it stands, and counted.
                work.stalled += decrement > 1e-3
                fit.objective = objective + (0.0 if stuck else 0.5 * decrement)
                return True
        floor, last, cold = objective, decrement, 0
    return False


def begin_least_squares(scorer: Scorer, work: Work, parent: Fit, fit: Fit, terms: Ints, size: int) -> int:
    """With a quadratic log likelihood one step from any start is exact. The evidence's closed form adds the prior."""
    shared = inherit(scorer, work, parent, fit, terms, size)
    fit.precision = 0.0
    if shared < 0 or not factorise(scorer, work, fit, shared if parent.plain_factor else 0):
        return False
    for j in range(fit.k):
        work.pull[j] = 0.0
    newton_step(work, fit)
    return True


def converge_least_squares(scorer: Scorer, work: Work, fit: Fit, precision: float, tolerance: float) -> int:
    family, residual = scorer.family, fit.point.rows[RESIDUAL]
    for j in range(fit.k):
        fit.beta[j], fit.step[j] = fit.beta[j] + fit.step[j], 0.0
    combine(family.x, fit.columns, fit.k, family.n, fit.beta, family.offset, work.eta)
    fit.objective = fit.loglik = family.evaluate(family, work.eta, fit.point)
    # The gradient is zero but for rounding. Keeping it stops that from building up from one fit to the next.
    cross(family.x, fit.columns, fit.k, family.n, residual, residual, fit.gradient, work.spare)
    return not work.stop[0] and fit.objective > -math.inf
