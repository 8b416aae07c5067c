"""Evidences that average the conventional prior over its scale g: the adaptive and the robust.

The integral runs over s = 1/g, from its largest value down. The mode is refitted at a few values of s, as far
apart as the prior's pull allows, and between them the objective and the log determinant are interpolated in
log(s + c). With c chosen from that pull both are nearly straight, whether the data dominate or separate.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.families.base import BoundFamily
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.linalg import backward, forward, symmetric_product
from bayesift.scores.evidence.base import Evidence, Recipe, added_volume, laplace_volume, unexplained, zellner
from bayesift.scores.fitting import Fit, Scorer, Work

MIXTURE = 5
"""How many equally likely values of g stand for its posterior in draws."""
MOST_NODES = 2048

_POINTS, _MASSES = np.polynomial.legendre.leggauss(4)
_STRIDE, _STRAIGHT, _NEGLIGIBLE = 0.25, 0.06, 1e-3
# Under complete separation the flat intercept makes the integral grow with log g for ever, so it has to end.
LEAST_PRECISION = 1e-7
_N, _TAIL, _TYPICAL_VARIANCE, _SHIFTS = range(4)
Cubic = tuple[float, float, float, float]
LEAST_VARIANCE, SCALE, TAIL = 0.05, 0.5, 3.0
"""The variance V has a density proportional to (V + SCALE)^-(TAIL + 1) above LEAST_VARIANCE."""


class Scales(NamedTuple):
    """A shifted Pareto distribution of g: with u = g / least, the density of u > 1 falls as (u + shift)^-(tail + 1).

    The arrays have an entry for each number of columns.
    """

    least: Floats
    shift: Floats
    tail: float
    typical_variance: float
    """Of the linear predictor, where the data say little. Only the sampler's guesses use it."""


class Anchor(NamedTuple):
    """The mode at one value of s."""

    s: float
    objective: float
    slope: float
    """The objective's derivative in s."""
    volume: float
    """The Laplace volume."""
    pull: float
    """How fast the prior moves the mode and the volume as s changes."""


class ScaleMixture(Evidence):
    """A subclass supplies only its distribution of g."""

    @abstractmethod
    def scales(self, family: BoundFamily, k: Floats) -> Scales: ...

    def recipe(self, family: BoundFamily, k: Floats) -> Recipe:
        scales = self.scales(family, k)
        settings = [family.n_units, scales.tail, scales.typical_variance, *scales.shift]
        return Recipe(1 / scales.least, settings, _finish, _guess)

    def posterior_precisions(self, scorer: Scorer, mixture: Floats, looseness: Floats) -> Floats:
        # A model with no columns has no mixture, and any precision will do for it.
        return np.where(mixture[:, :1] > 0, mixture, 1.0)


@inline
def log_scale_density(scorer: Scorer, k: int, u: float) -> float:
    """The prior's log density of log u, where g is u times its least value for k columns."""
    tail, shift = scorer.settings[_TAIL], scorer.settings[_SHIFTS + k]
    share = (1 + shift) / (u + shift)
    return math.log(tail * u / (u + shift)) + tail * math.log(share)


@routine
def _anchor(scorer: Scorer, work: Work, fit: Fit) -> Anchor:
    for j in range(fit.k):
        work.base[j] = fit.beta[j] + fit.step[j]
    form = symmetric_product(fit.prior, scorer.flat, fit.k, work.base, work.spare)
    pull = forward(fit.factor, fit.k, work.spare, work.spare) / max(form, 1e-300)
    # Now how fast the mode moves with s, which under separation is what changes the information.
    backward(fit.factor, fit.k, work.spare)
    for j in range(scorer.flat, fit.k):
        drift = abs(work.spare[j]) * scorer.skew[fit.columns[j]]
        pull = max(pull, drift, (fit.factor[j][j] / fit.prior_factor[j][j]) ** 2)
    return Anchor(fit.precision, fit.objective, -0.5 * form, laplace_volume(fit), min(pull, 1 / fit.precision))


@inline
def _place(high: Anchor, low: Anchor, s: float) -> float:
    """Where s lies on the scale of interpolation, which is 0 at `high` and 1 at `low`."""
    return math.log1p((s - high.s) * high.pull) / math.log1p((low.s - high.s) * high.pull)


@inline
def _curve(high: Anchor, low: Anchor, third: Anchor) -> Cubic:
    """The objective, from its ends and their slopes, plus the volume, as a parabola through three anchors."""
    span = math.log1p((low.s - high.s) * high.pull)
    rise, start = low.objective - high.objective, high.slope * span / high.pull
    end = low.slope * span * (1 / high.pull + low.s - high.s)
    growth, t = low.volume - high.volume, _place(high, low, third.s)
    bow = (third.volume - high.volume - t * growth) / (t * (t - 1)) if t else 0.0
    return high.objective + high.volume, start + growth - bow, 3 * rise - 2 * start - end + bow, start + end - 2 * rise


@routine
def _integrate(
    scorer: Scorer, work: Work, fit: Fit, anchors: tuple[Anchor, Anchor, Anchor], bottom: float, used: int, peak: float
) -> tuple[int, float, bool]:
    """Adds quadrature nodes (log s, log mass) from the first anchor down to the log precision `bottom`.

    Returns the count of nodes, the integrand's peak so far, and whether the rest of the integral is negligible.
    """
    n, k, (high, low, third) = scorer.settings[_N], fit.k - scorer.flat, anchors
    width, top, before = min(2.0, 3.5 / math.sqrt(k + 1)), math.log(high.s), -math.inf
    constant, linear, square, cube = _curve(high, low, third)
    while top > bottom and used + len(_POINTS) <= MOST_NODES:
        half = 0.5 * min(width, top - bottom)
        for i in range(len(_POINTS)):
            log_s = top - half * (1 + _POINTS[i])
            s = math.exp(log_s)
            if scorer.quadratic:
                value = zellner(n, k, unexplained(scorer, fit.objective), 1 / s)
            else:
                t = _place(high, low, s)
                value = constant + t * (linear + t * (square + t * cube)) + 0.5 * k * log_s
            value += log_scale_density(scorer, k, scorer.precision[k] / s)
            work.nodes[0][used], work.nodes[1][used] = log_s, value + math.log(half * _MASSES[i])
            used += 1
            falling, before, peak = value < before, value, max(peak, value)
        top -= 2 * half
        if falling and value < peak + math.log(_NEGLIGIBLE):
            return used, peak, True
    return used, peak, False


@routine
def _total(work: Work, used: int, peak: float) -> float:
    """The nodes' log sum. If `work.mixture` starts below zero, fills it with the mean s of equally likely slices."""
    masses, whole = work.nodes[1], 0.0
    for i in range(used):
        masses[i] = math.exp(masses[i] - peak)
        whole += masses[i]
    if work.mixture[0] < 0:
        i = 0
        for part in range(MIXTURE):
            wanted, work.mixture[part] = whole / MIXTURE, 0.0
            while wanted > 0 and i < used:
                taken = min(wanted, masses[i])
                work.mixture[part] += taken * math.exp(work.nodes[0][i]) * MIXTURE / whole
                wanted, masses[i] = wanted - taken, masses[i] - taken
                if masses[i] <= 0:
                    i += 1
    return peak + math.log(whole)


def _finish(scorer: Scorer, work: Work, fit: Fit) -> float:
    k = fit.k - scorer.flat
    if not scorer.converge(scorer, work, fit, fit.precision, work.tolerance):
        return math.nan
    if k == 0:
        return 0.0 if scorer.quadratic else fit.objective + laplace_volume(fit)
    high = Anchor(scorer.precision[k], 0.0, 0.0, 0.0, 0.0) if scorer.quadratic else _anchor(scorer, work, fit)
    low = third = high
    used, peak, done, bottom, stalled = 0, -math.inf, False, -math.inf, work.stalled
    while not done:
        if not scorer.quadratic:
            s = max(high.s - _STRIDE / high.pull, 0.1 * high.s)
            if not used and (high.s - s) * high.pull * math.sqrt(k) > _STRAIGHT:
                if not scorer.converge(scorer, work, fit, (high.s + s) / 2, work.tolerance):
                    return math.nan
                third = _anchor(scorer, work, fit)
            if not scorer.converge(scorer, work, fit, s, work.tolerance):
                return math.nan
            if used and work.stalled > stalled:
                break
            low = _anchor(scorer, work, fit)
            bottom = -math.inf if s * max(low.pull, high.pull) < 0.05 else math.log(s)
        used, peak, done = _integrate(scorer, work, fit, (high, low, third), bottom, used, peak)
        done = done or low.s < LEAST_PRECISION or used + len(_POINTS) > MOST_NODES
        third, high = high, low
    return _total(work, used, peak)


def _guess(scorer: Scorer, work: Work, parent: Fit, fit: Fit) -> float:
    n, k = scorer.settings[_N], fit.k - scorer.flat
    if scorer.quadratic:
        before, after = unexplained(scorer, parent.objective), unexplained(scorer, parent.objective + work.gain)
        g = max(scorer.settings[_TYPICAL_VARIANCE], (1 - after) / after) / (k + 1)
        return zellner(n, k, after, g) - zellner(n, parent.k, before, g)
    s = (k + 1) / max(fit.form, scorer.settings[_TYPICAL_VARIANCE])
    return work.gain + 0.5 * (fit.k - work.kept) * math.log(s) + added_volume(work, fit)


@dataclass(frozen=True)
class Adaptive(ScaleMixture):
    """The conventional prior with g = V/k for k columns, averaged over V. It suits many weak effects."""

    name = "adaptive"

    def scales(self, family: BoundFamily, k: Floats) -> Scales:
        shift = np.full(len(k), SCALE / LEAST_VARIANCE)
        return Scales(LEAST_VARIANCE / np.maximum(k, 1), shift, TAIL, typical_variance=0.3)


@dataclass(frozen=True)
class Robust(ScaleMixture):
    """The conventional prior with g drawn from a heavy-tailed distribution, so that the data choose its width.

    It is the robust prior of Bayarri, Berger, Forte and García-Donato (2012).
    """

    name = "robust"

    def scales(self, family: BoundFamily, k: Floats) -> Scales:
        n = family.n_units
        least = np.maximum(n - k, 1) / (n * (k + 1))
        return Scales(least, shift=1 / (n * least), tail=0.5, typical_variance=1.0)
