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
from bayesift.runtime.simd import LANES, load, log, splat, store, where_above
from bayesift.scores import fitting
from bayesift.scores.expansion import N_VARIANCES, Absorber, Expansion
from bayesift.scores.fitting import Fit, Scorer, Work

_LEAST_DISPERSION = 0.1
"""As a share of the one that is held."""
_converge = routine(fitting.converge)


@routine
def _slot(scorer: Scorer, own: Absorber, column: int) -> int:
    """Where a column's couplings to the background and its slopes are kept. They are found now if they are new."""
    if not own.slot_of[column]:
        expansion, n, x = scorer.expansion, scorer.family.n, scorer.family.x[column]
        coupling, slopes = own.couplings[own.n_used], own.slopes[own.n_used]
        cross(expansion.curved, expansion.numbers, expansion.rank, n, x, x, coupling, own.spare)
        _less_background(expansion, own, dot(x, expansion.slope, n), coupling, expansion.pull, slopes)
        own.column_in[own.n_used] = column
        own.slot_of[column] = own.n_used = own.n_used + 1
    return own.slot_of[column] - 1


@routine
def _less_background(expansion: Expansion, own: Absorber, plain: float, u: Floats, v: Floats, out: Floats) -> None:
    """By V: a slope or a curvature, less what the background takes of it through these couplings."""
    for at in range(0, expansion.rank, LANES):
        store(own.spare, at, load(u, at) * load(v, at))
    cross(expansion.posterior, expansion.numbers, N_VARIANCES, expansion.rank, own.spare, own.spare, out, out)
    for at in range(0, N_VARIANCES, LANES):
        store(out, at, plain - load(out, at))


@routine
def _find_curvatures(scorer: Scorer, work: Work, fit: Fit, i: int) -> None:
    """Those of the model's column i with the ones up to it. The rows are read only if a pair is not remembered."""
    family, expansion, own, are_read = scorer.family, scorer.expansion, work.absorber, False
    x, coupling = family.x[fit.columns[i]], own.couplings[own.slots[i]]
    for j in range(i + 1):
        pair = 1 + fit.columns[i] * own.n_columns + fit.columns[j]
        place = pair % own.n_pairs
        if own.pair_in[place] != pair:
            if not are_read:
                family.curve(family, own.point, x, work.curved)
                for at in range(0, family.n, LANES):
                    store(work.curved, at, load(work.curved, at) + load(expansion.stiffening, at) * load(x, at))
                cross(family.x, fit.columns, i + 1, family.n, work.curved, work.curved, own.beta, own.beta)
            _less_background(expansion, own, own.beta[j], coupling, own.couplings[own.slots[j]], own.pairs[place])
            own.pair_in[place], are_read = pair, True
        prior = own.precision * fit.prior[i][j] if j >= scorer.flat else 0.0
        for at in range(0, N_VARIANCES, LANES):
            store(own.curvature[i], N_VARIANCES * j + at, load(own.pairs[place], at) + prior)


@routine
def _eliminate(own: Absorber, i: int) -> None:
    """Extends the factors L D L' by row i, for every V at once, and solves L for the slope."""
    row, end = own.factor[i], N_VARIANCES * i
    for at in range(0, N_VARIANCES, LANES):
        pivot, slope = load(own.curvature[i], end + at), load(own.slopes[own.slots[i]], at)
        for j in range(i):
            earlier, value = own.factor[j], load(own.curvature[i], N_VARIANCES * j + at)
            for h in range(j):
                value -= load(own.unscaled, LANES * h) * load(earlier, N_VARIANCES * h + at)
            multiplier = value * load(earlier, N_VARIANCES * j + at)
            store(own.unscaled, LANES * j, value)
            store(row, N_VARIANCES * j + at, multiplier)
            pivot, slope = pivot - value * multiplier, slope - multiplier * load(own.solved[j], at)
        store(row, end + at, 1.0 / pivot)
        store(own.solved[i], at, slope)


@routine
def _gather(scorer: Scorer, work: Work, fit: Fit, precision: float) -> None:
    """Lays out and factorises the quadratic in the model's coefficients, with their prior and without the background.

    The leading columns that are those of the last model need no work.
    """
    own, shared = work.absorber, 0
    if own.n_used + fit.k > own.n_slots:
        for slot in range(own.n_used):
            own.slot_of[own.column_in[slot]] = 0
        own.n_used = own.k = 0
    if precision == own.precision:
        while shared < min(fit.k, own.k) and own.column_in[own.slots[shared]] == fit.columns[shared]:
            shared += 1
    own.k, own.precision = fit.k, precision
    for i in range(shared, fit.k):
        own.slots[i] = _slot(scorer, own, fit.columns[i])
        _find_curvatures(scorer, work, fit, i)
        _eliminate(own, i)


@routine
def _integrate(scorer: Scorer, work: Work, fit: Fit, precision: float) -> float:
    """The quadratic's log evidence, without the constant of the coefficients' prior. It leaves the posterior of V."""
    expansion, own, peak, whole = scorer.expansion, work.absorber, -math.inf, 0.0
    _gather(scorer, work, fit, precision)
    for at in range(0, N_VARIANCES, LANES):
        squares = volume = splat(0.0)
        for i in range(fit.k):
            inverse, slope = load(own.factor[i], N_VARIANCES * i + at), load(own.solved[i], at)
            squares += slope * slope * inverse
            volume += where_above(inverse, 0.0, log(inverse), math.nan)
        store(own.spare, at, 0.5 * squares + load(expansion.gain, at))
        store(own.weights, at, 0.5 * volume)
    for v in range(N_VARIANCES):
        value = own.spare[v]
        if not abs(value + own.weights[v]) < math.inf:
            own.k = 0
            return math.nan
        value, own.dispersions[v] = value + expansion.misfit[v], 1.0
        if expansion.df:
            # A model that fits better has a smaller dispersion, as in the t distribution.
            own.dispersions[v] = max(1 - 2 * (value - expansion.level) / expansion.df, _LEAST_DISPERSION)
            value = -0.5 * expansion.df * math.log(own.dispersions[v])
        own.weights[v] += value + expansion.log_weights[v]
        peak = max(peak, own.weights[v])
    for v in range(N_VARIANCES):
        own.weights[v] = math.exp(own.weights[v] - peak)
        whole += own.weights[v]
    for v in range(N_VARIANCES):
        own.weights[v] /= whole
    return peak + math.log(whole)


@routine
def _hold_at_mean(scorer: Scorer, work: Work, fit: Fit) -> tuple[float, float]:
    """Sets the coefficients and the offset to their means. Returns the quadratic's objective and volume with them."""
    expansion, own, family = scorer.expansion, work.absorber, scorer.family
    k, rank, factor, variance = fit.k, expansion.rank, own.averaged, own.variance
    for i in range(rank):
        variance[i] = 0.0
    combine(expansion.posterior, expansion.numbers, N_VARIANCES, rank, own.weights, variance, variance)
    for i in range(k):
        own.beta[i] = dot(own.slopes[own.slots[i]], own.weights, N_VARIANCES)
        for j in range(i + 1):
            factor[i][j] = dot(own.curvature[i][N_VARIANCES * j :], own.weights, N_VARIANCES)
    cholesky(factor, factor, 0, k, 0.0)
    forward(factor, k, own.beta, own.beta)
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
    # The first V is 0, so its slopes and factors are those with the background held.
    volume = 0.0
    for i in range(k):
        slope = own.slopes[own.slots[i]][0] - dot(own.couplings[own.slots[i]], own.coordinates, rank)
        for j in range(i):
            slope -= own.factor[i][N_VARIANCES * j] * own.beta[j]
        own.beta[i], inverse = slope, own.factor[i][N_VARIANCES * i]
        value, volume = value + 0.5 * slope * slope * inverse, volume + 0.5 * math.log(inverse)
    return value, volume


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
    expansion, own = scorer.expansion, work.absorber
    for j in range(fit.k):
        own.beta[j], fit.beta[j] = fit.beta[j], fit.beta[j] + own.shortfall[fit.columns[j]]
    if not _converge(scorer, work, fit, precision, tolerance):
        return False
    for j in range(fit.k):
        own.shortfall[fit.columns[j]] = fit.beta[j] - own.beta[j]
    # The misfit that the quadratic's evidence has allowed for must not count twice.
    misfit = fit.objective - objective - expansion.constant - dot(own.weights, expansion.misfit, N_VARIANCES)
    fit.objective = integrated - volume + misfit / dot(own.weights, own.dispersions, N_VARIANCES)
    return True


def guess(scorer: Scorer, work: Work, parent: Fit, fit: Fit) -> float:
    integrated = _integrate(scorer, work, fit, fit.precision)
    fit.quadratic_evidence = integrated + _log_prior_constant(scorer, fit, fit.precision)
    return fit.quadratic_evidence - parent.quadratic_evidence
