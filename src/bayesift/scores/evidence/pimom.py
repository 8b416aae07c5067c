"""The product inverse-moment prior of Nikooienejad, Wang and Johnson (2020), which vanishes at zero."""

from __future__ import annotations

import math
from dataclasses import dataclass

from bayesift.arrays import Floats
from bayesift.data.options import check_number
from bayesift.families.base import BoundFamily
from bayesift.runtime.jit import routine
from bayesift.runtime.linalg import half_log_determinant
from bayesift.scores.evidence.base import Evidence, Recipe
from bayesift.scores.fitting import Fit, Scorer, Work

_TAU, _R, _CONSTANT = range(3)


@dataclass(frozen=True)
class PiMom(Evidence):
    """A non-local prior: an effect that is in the model is held away from zero.

    Args:
        tau: Effects per standard deviation much smaller than its square root are ruled out.
        r: The weight of the tails, as in a t distribution with `r` degrees of freedom.
    """

    tau: float = 0.25
    r: float = 1
    name = "pimom"
    closed_form, keeps_from_zero = False, True

    def __post_init__(self) -> None:
        check_number("tau", self.tau, above=0)
        check_number("r", self.r, above=0)

    def recipe(self, family: BoundFamily, k: Floats) -> Recipe:
        constant = self.r / 2 * math.log(self.tau) - math.lgamma(self.r / 2) + math.log(2 * math.pi) / 2
        return Recipe(1.0, [self.tau, self.r, constant], _finish, _guess, _barrier)


def _barrier(scorer: Scorer, work: Work, fit: Fit) -> float:
    """The density of a standardised coefficient b is proportional to exp(-tau / b**2) / |b|**(r + 1)."""
    kernel, tail = 0.0, scorer.settings[_R] + 1
    for j in range(scorer.flat, fit.k):
        beta = fit.beta[j]
        b = beta * scorer.unit[fit.columns[j]]
        repulsion = scorer.settings[_TAU] / (b * b)
        kernel -= repulsion + tail * math.log(abs(b))
        work.pull[j] += (tail - 2 * repulsion) / beta
        work.barrier_curvature[j] = (6 * repulsion - tail) / (beta * beta)
        work.to_barrier[j] = -beta
    return kernel


@routine
def _one_mode(scorer: Scorer, estimate: float, information: float) -> tuple[float, float]:
    """For one standardised coefficient with a normal likelihood: the mode and the curvature there."""
    tau, tail, target = scorer.settings[_TAU], scorer.settings[_R] + 1, abs(estimate)
    b = max(target, min((2 * tau / information) ** 0.25, math.sqrt(2 * tau / tail)))
    for _ in range(4):
        barrier = tau / (b * b)
        bend = information + max(6 * barrier - tail, 0.0) / (b * b)
        b = max(0.5 * b, b + (information * (target - b) + (2 * barrier - tail) / b) / bend)
    return math.copysign(b, estimate), bend


def _finish(scorer: Scorer, work: Work, fit: Fit) -> float:
    # The conventional mode gives the signs. It need be only as exact as it takes to be sure of them.
    tolerance = 0.3
    while True:
        if not scorer.converge(scorer, work, fit, fit.precision, tolerance):
            return math.nan
        sure = True
        for j in range(scorer.flat, fit.k):
            sure &= abs(fit.beta[j] + fit.step[j]) > 0.01 * tolerance * fit.factor[j][j]
        if sure or tolerance < 1e-3:
            break
        tolerance, work.floor = 1e-4, -math.inf
    jacobian = 0.0
    for j in range(scorer.flat, fit.k):
        unit, old = scorer.unit[fit.columns[j]], fit.beta[j]
        information = 1 / (fit.factor[j][j] * unit) ** 2
        fit.beta[j] = _one_mode(scorer, (old + fit.step[j]) * unit, information)[0] / unit
        for i in range(fit.k):
            fit.gradient[i] -= fit.information[max(i, j)][min(i, j)] * (fit.beta[j] - old)
        jacobian += math.log(unit) + scorer.settings[_CONSTANT]
    fit.uses_barrier = True
    if not scorer.converge(scorer, work, fit, 0.0, work.tolerance):
        return math.nan
    return fit.objective + jacobian - half_log_determinant(fit.factor, fit.k)


def _guess(scorer: Scorer, work: Work, parent: Fit, fit: Fit) -> float:
    value = work.gain
    for j in range(work.kept, fit.k):
        unit = scorer.unit[fit.columns[j]]
        estimate, information = fit.step[j] * unit, 1 / (fit.factor[j][j] * unit) ** 2
        b, bend = _one_mode(scorer, estimate, information)
        value -= 0.5 * information * (b - estimate) ** 2 + scorer.settings[_TAU] / (b * b)
        value += scorer.settings[_CONSTANT] - (scorer.settings[_R] + 1) * math.log(abs(b)) - 0.5 * math.log(bend)
    return value
