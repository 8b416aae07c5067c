"""The robust prior of Bayarri, Berger, Forte and García-Donato (2012): the conventional one, mixed over g.

The integral runs over s = 1/g, from its largest value down. The mode is refitted at a few values of s, as far
apart as the prior's pull allows, and between them the objective and the log determinant are interpolated in
log(s + c). With c chosen from that pull both are nearly straight, whether the data dominate or separate.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bayesift.families.base import Family
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.linalg import forward, symmetric_product
from bayesift.runtime.structs import Floats
from bayesift.scores.evidence.base import Evidence, Recipe, added_volume, laplace_volume, unexplained, zellner
from bayesift.scores.fitting import Fit, Scorer, Work

MIXTURE = 5
"""How many equally likely values of g stand for its posterior in draws."""
MOST_NODES = 2048

_POINTS, _MASSES = np.polynomial.legendre.leggauss(4)
_STRIDE, _NEGLIGIBLE = 0.35, 1e-4
Anchor = tuple[float, float, float, float, float]
"""At one s: s itself, the objective, its slope, the Laplace volume, and the prior's pull."""


@dataclass(frozen=True)
class Robust(Evidence):
    """The conventional prior with g drawn from a heavy-tailed distribution, so that the data choose its width."""

    name = "robust"

    def recipe(self, family: Family, k: Floats) -> Recipe:
        n = family.n_units
        return Recipe(n * (k + 1) / np.maximum(n - k, 1), [n], _finish, _guess)


@routine
def _anchor(scorer: Scorer, work: Work, fit: Fit) -> Anchor:
    for j in range(fit.k):
        work.base[j] = fit.beta[j] + fit.step[j]
    form = symmetric_product(fit.prior, scorer.flat, fit.k, work.base, work.spare)
    pull = forward(fit.factor, fit.k, work.spare, work.spare) / max(form, 1e-300)
    for j in range(scorer.flat, fit.k):
        pull = max(pull, (fit.factor[j][j] / fit.prior_factor[j][j]) ** 2)
    return fit.precision, fit.objective, -0.5 * form, laplace_volume(fit), min(pull, 1 / fit.precision)


@inline
def _between(high: Anchor, low: Anchor, s: float) -> float:
    """The objective, by a cubic, plus the volume, by a line."""
    span = math.log1p((low[0] - high[0]) * high[4])
    t = math.log1p((s - high[0]) * high[4]) / span
    rise, start = low[1] - high[1], high[2] * span / high[4]
    end = low[2] * span * (1 / high[4] + low[0] - high[0])
    cubic = t * (start + t * (3 * rise - 2 * start - end + t * (start + end - 2 * rise)))
    return high[1] + cubic + high[3] + t * (low[3] - high[3])


@routine
def _integrate(
    scorer: Scorer, work: Work, fit: Fit, high: Anchor, low: Anchor, bottom: float, used: int, peak: float
) -> tuple[int, float, bool]:
    """Adds nodes (log s, log mass) from `high` down to `bottom`. Says whether the rest is negligible."""
    n, k = scorer.settings[0], fit.k - scorer.flat
    width, top, before = min(1.5, 2.5 / math.sqrt(k + 1)), math.log(high[0]), -math.inf
    while top > bottom and used + len(_POINTS) <= MOST_NODES:
        half = 0.5 * min(width, top - bottom)
        for i in range(len(_POINTS)):
            t = top - half * (1 + _POINTS[i])
            s = math.exp(t)
            if scorer.quadratic:
                value = zellner(n, k, unexplained(scorer, fit.objective), 1 / s)
            else:
                value = _between(high, low, s) + 0.5 * k * t
            value += 0.5 * t - 1.5 * math.log1p(s / n)
            work.nodes[0][used], work.nodes[1][used] = t, value + math.log(half * _MASSES[i])
            used, peak, falling, before = used + 1, max(peak, value), value < before, value
        top -= 2 * half
        if falling and value < peak + math.log(_NEGLIGIBLE):
            return used, peak, True
    return used, peak, False


@routine
def _total(work: Work, used: int, peak: float) -> float:
    """The nodes' log sum. Leaves the mean of s in each of MIXTURE equally likely slices."""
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
                i += masses[i] <= 0
    return peak + math.log(whole)


def _finish(scorer: Scorer, work: Work, fit: Fit) -> float:
    n, k = scorer.settings[0], fit.k - scorer.flat
    if not scorer.converge(scorer, work, fit, fit.precision, work.tolerance):
        return math.nan
    if k == 0:
        return 0.0 if scorer.quadratic else fit.objective + laplace_volume(fit)
    high = low = (scorer.precision[k], 0.0, 0.0, 0.0, 0.0) if scorer.quadratic else _anchor(scorer, work, fit)
    used, peak, done, bottom = 0, -math.inf, False, -math.inf
    while not done:
        if not scorer.quadratic:
            s = max(high[0] - _STRIDE / high[4], 0.1 * high[0])
            if not scorer.converge(scorer, work, fit, s, work.tolerance):
                return math.nan
            low = _anchor(scorer, work, fit)
            bottom = -math.inf if s * low[4] < 0.05 else math.log(s)
        used, peak, done = _integrate(scorer, work, fit, high, low, bottom, used, peak)
        done, high = done or used + len(_POINTS) > MOST_NODES, low
    return _total(work, used, peak) + math.log(0.5 * math.sqrt((1 + n) / (n * (k + 1))))


def _guess(scorer: Scorer, work: Work, parent: Fit, fit: Fit) -> float:
    n, k = scorer.settings[0], fit.k - scorer.flat
    if scorer.quadratic:
        before, after = (
            unexplained(scorer, parent.objective),
            unexplained(scorer, parent.objective + work.gain),
        )
        g = max(1 / scorer.precision[k], (1 - after) / (after * (k + 1)))
        return zellner(n, k, after, g) - zellner(n, parent.k, before, g)
    s = (k + 1) / max(fit.form, 1.0)
    return work.gain + 0.5 * (fit.k - parent.k) * math.log(s) + added_volume(work, fit)
