"""One model's evidence with the background integrated out.

Under the quadratic in `scores/expansion.py` that integral has a closed form, and so has the background's mean. The
quadratic is poor along a rare or long-tailed column, so the terms are then fitted by the exact likelihood, with the
background held at that mean. The evidence is that fit's, times what the quadratic gains by letting the background go.
"""

from __future__ import annotations

import math

from bayesift.arrays import Floats
from bayesift.runtime.jit import routine
from bayesift.runtime.linalg import backward, cholesky, combine, cross, dot, forward, half_log_determinant
from bayesift.runtime.simd import LANES, load, splat, store, total
from bayesift.scores import fitting
from bayesift.scores.expansion import Absorber, Expansion, Marginal
from bayesift.scores.fitting import Fit, Scorer, Work

_LEAST_DISPERSION = 0.1
"""As a share of the one that is held."""
_converge = routine(fitting.converge)


@routine
def _gather(scorer: Scorer, work: Work, fit: Fit, precision: float) -> int:
    """The quadratic in the model's coefficients, with their prior, and their couplings to the background.

    Returns how many leading columns are those of the last model, and so needed no work.
    """
    family, expansion, own, shared = scorer.family, scorer.expansion, work.absorber, 0
    if own.n_used + fit.k > own.n_slots:
        for slot in range(own.n_used):
            own.slot_of[own.column_in[slot]] = 0
        own.n_used = own.k = 0
    if precision == own.precision:
        while shared < min(fit.k, own.k) and own.column_in[own.slots[shared]] == fit.columns[shared]:
            shared += 1
    own.k, own.precision = fit.k, precision
    for i in range(shared, fit.k):
        column, row = fit.columns[i], own.information[i]
        x = family.x[column]
        if not own.slot_of[column]:
            coupling = own.couplings[own.n_used]
            cross(expansion.curved, expansion.numbers, expansion.rank, family.n, x, x, coupling, own.spare)
            own.column_in[own.n_used] = column
            own.slot_of[column] = own.n_used = own.n_used + 1
        own.slots[i], own.slopes[i] = own.slot_of[column] - 1, dot(x, expansion.slope, family.n)
        family.curve(family, own.point, x, work.curved)
        for at in range(0, family.n, LANES):
            store(work.curved, at, load(work.curved, at) + load(expansion.stiffening, at) * load(x, at))
        cross(family.x, fit.columns, i + 1, family.n, work.curved, work.curved, row, own.beta)
        for j in range(scorer.flat, i + 1):
            row[j] += precision * fit.prior[i][j]
    return shared


@routine
def _solve(expansion: Expansion, own: Absorber, variance: Floats, marginal: Marginal, first: int) -> float:
    """The greatest value of the quadratic with the priors, where the coordinates have these posterior variances.

    It extends the marginal from row `first`, and leaves the coefficients' mode half solved.
    """
    rank, value = expansion.rank, splat(0.0)
    for i in range(first, own.k):
        coupling, row = own.couplings[own.slots[i]], marginal.factor[i]
        for at in range(0, rank, LANES):
            store(own.spare, at, load(coupling, at) * load(variance, at))
        marginal.slopes[i] = own.slopes[i] - dot(own.spare, expansion.pull, rank)
        cross(own.couplings, own.slots, i + 1, rank, own.spare, own.spare, row, own.beta)
        for j in range(i + 1):
            row[j] = own.information[i][j] - row[j]
    if not cholesky(marginal.factor, marginal.factor, first, own.k, 0.0):
        return math.nan
    for at in range(0, rank, LANES):
        value += load(variance, at) * load(expansion.pull, at) * load(expansion.pull, at)
    return 0.5 * (total(value) + forward(marginal.factor, own.k, marginal.slopes, own.beta))


@routine
def _integrate(scorer: Scorer, work: Work, fit: Fit, precision: float) -> float:
    """The quadratic's log evidence, without the constant of the coefficients' prior. It leaves the posterior of V."""
    expansion, own, peak, whole = scorer.expansion, work.absorber, -math.inf, 0.0
    shared = _gather(scorer, work, fit, precision)
    for v in range(expansion.n_variances):
        value = _solve(expansion, own, expansion.posterior[v], own.by_variance[v], shared)
        if not abs(value) < math.inf:
            own.k = 0
            return math.nan
        value, own.dispersions[v] = value + expansion.misfit[v], 1.0
        if expansion.df:
            # A model that fits better has a smaller dispersion, as in the t distribution.
            own.dispersions[v] = max(1 - 2 * (value - expansion.level) / expansion.df, _LEAST_DISPERSION)
            value = -0.5 * expansion.df * math.log(own.dispersions[v])
        own.weights[v] = value + expansion.log_weights[v] - half_log_determinant(own.by_variance[v].factor, fit.k)
        peak = max(peak, own.weights[v])
    for v in range(expansion.n_variances):
        own.weights[v] = math.exp(own.weights[v] - peak)
        whole += own.weights[v]
    for v in range(expansion.n_variances):
        own.weights[v] /= whole
    return peak + math.log(whole)


@routine
def _hold_at_mean(scorer: Scorer, work: Work, fit: Fit) -> tuple[float, float]:
    """Sets the coefficients and the offset to their means. Returns the quadratic's objective and volume with them."""
    expansion, own, family = scorer.expansion, work.absorber, scorer.family
    k, rank, factor, variance = fit.k, expansion.rank, own.averaged.factor, own.variance
    for i in range(rank):
        variance[i] = 0.0
    combine(expansion.posterior, expansion.numbers, expansion.n_variances, rank, own.weights, variance, variance)
    _solve(expansion, own, variance, own.averaged, 0)
    backward(factor, k, own.beta)
    for j in range(k):
        fit.beta[j], fit.step[j], own.beta[j] = own.beta[j], 0.0, -own.beta[j]
    combine(own.couplings, own.slots, k, rank, own.beta, expansion.pull, own.coordinates)
    value = 0.0
    for i in range(rank):
        mean = own.coordinates[i] = own.coordinates[i] * variance[i]
        value += mean * (expansion.pull[i] - 0.5 * expansion.information[i] * mean)
        own.spare[i] = mean - expansion.typical[i]
    combine(expansion.directions, expansion.numbers, rank, family.n, own.spare, family.offset, work.offset)
    for j in range(k):
        own.beta[j] = own.slopes[j] - dot(own.couplings[own.slots[j]], own.coordinates, rank)
    cholesky(own.information, factor, 0, k, 0.0)
    return value + 0.5 * forward(factor, k, own.beta, own.beta), -half_log_determinant(factor, k)


@routine
def _log_prior_constant(scorer: Scorer, fit: Fit, precision: float) -> float:
    return half_log_determinant(fit.prior_factor, fit.k) + 0.5 * (fit.k - scorer.flat) * math.log(precision)


def converge(scorer: Scorer, work: Work, fit: Fit, precision: float, tolerance: float) -> int:
    """As `fitting.converge`. The objective includes what the background adds to the evidence."""
    integrated = _integrate(scorer, work, fit, precision)
    if not abs(integrated) < math.inf:
        return False
    objective, volume = _hold_at_mean(scorer, work, fit)
    fit.quadratic_evidence = integrated + _log_prior_constant(scorer, fit, precision)
    fit.precision, work.cold, work.decrement = precision, True, math.inf
    work.floor = scorer.family.evaluate(scorer.family, work.offset, fit.point)
    if not _converge(scorer, work, fit, precision, tolerance):
        return False
    expansion, own = scorer.expansion, work.absorber
    # The misfit that the quadratic's evidence has allowed for must not count twice.
    misfit = fit.objective - objective - expansion.constant - dot(own.weights, expansion.misfit, expansion.n_variances)
    fit.objective = integrated - volume + misfit / dot(own.weights, own.dispersions, expansion.n_variances)
    return True


def guess(scorer: Scorer, work: Work, parent: Fit, fit: Fit) -> float:
    evidence = _integrate(scorer, work, fit, fit.precision) + _log_prior_constant(scorer, fit, fit.precision)
    return evidence - parent.quadratic_evidence
