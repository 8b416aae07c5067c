"""The conventional prior: normal, with the information of one observation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import get_args

import numpy as np

from bayesift.arrays import Floats
from bayesift.choices import NullHazard
from bayesift.data.options import check_choice, check_number
from bayesift.errors import InputError
from bayesift.families.base import BoundFamily
from bayesift.runtime.jit import inline
from bayesift.scores.evidence.base import Evidence, Recipe, added_volume, laplace_volume, unexplained, zellner
from bayesift.scores.fitting import Fit, Scorer, Work

_N, _G = range(2)
_NO_BACKGROUND = 0.25
_VARIANCES = 2.0 ** np.array([-4, -3, -2, -1, 0, 1, 2, 3, 5, 7, 9])
"""The prior chance that a background has no variance; and otherwise the values, whose log is standard normal.
The largest are for large counts that vary more than their family allows, which a flood of terms would otherwise fit."""


@dataclass(frozen=True)
class Conventional(Evidence):
    """Coefficients are normal with `g` times the variance that one observation would leave.

    Args:
        g: Widens or narrows the prior.
        baseline: For Cox regression, the null hazard that weights the rows: "breslow" or "weibull".
    """

    g: float = 1.0
    baseline: str = "breslow"
    name = "conventional"

    def __post_init__(self) -> None:
        check_number("g", self.g, above=0)
        check_choice("baseline", self.baseline, get_args(NullHazard))

    def recipe(self, family: BoundFamily, k: Floats) -> Recipe:
        return Recipe(1 / self.g, [family.n_units, self.g], _finish, _guess)


@dataclass(frozen=True)
class Background(Conventional):
    """The conventional prior for the terms that stand out from a background of many small effects.

    Args:
        g: Widens or narrows the prior of those terms.
        baseline: As for `Conventional`.
        scale: Multiplies the background's variance.
    """

    g: float = 0.25
    scale: float = 1.0
    name = "background"
    closed_form = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("scale", self.scale, above=0)

    def variances(self) -> tuple[Floats, Floats]:
        """The values that the background's variance may take, and their log prior. The first is 0."""
        weights = np.exp(-0.5 * np.log(_VARIANCES) ** 2)
        prior = np.append(_NO_BACKGROUND, (1 - _NO_BACKGROUND) * weights / weights.sum())
        return np.append(0.0, self.scale * _VARIANCES), np.log(prior)


@dataclass(frozen=True)
class Expanding(Evidence):
    """For a Gaussian outcome: the conventional prior, with g raised above 1 in a model whose effects ask for that.

    With g = 1, a share 1/n of what a model explains counts as noise, so one dominant column hides the others.
    """

    name = "expanding"

    def recipe(self, family: BoundFamily, k: Floats) -> Recipe:
        if not family.quadratic:
            raise InputError("The expanding prior is for a Gaussian outcome. Leave {@evidence} out.")
        return Recipe(1.0, [family.n_units], _finish_expanding, _guess_expanding)

    def posterior_precisions(self, scorer: Scorer, mixture: Floats, looseness: Floats) -> Floats:
        return mixture[:, :1]


@inline
def _likeliest_g(n: float, k: int, left: float) -> float:
    """The g of at least 1 under which the data are likeliest, where `left` is 1 - R squared."""
    f_statistic = (1 - left) * (n - 1 - k) / (left * max(k, 1))
    return max((f_statistic - 1) / n, 1.0)


def _finish_expanding(scorer: Scorer, work: Work, fit: Fit) -> float:
    if not scorer.converge(scorer, work, fit, fit.precision, work.tolerance):
        return math.nan
    n, left = scorer.settings[_N], unexplained(scorer, fit.objective)
    g = _likeliest_g(n, fit.k, left)
    work.mixture[0] = 1 / g
    return zellner(n, fit.k, left, g)


def _guess_expanding(scorer: Scorer, work: Work, parent: Fit, fit: Fit) -> float:
    n = scorer.settings[_N]
    before, after = unexplained(scorer, parent.objective), unexplained(scorer, parent.objective + work.gain)
    smaller = zellner(n, parent.k, before, _likeliest_g(n, parent.k, before))
    return zellner(n, fit.k, after, _likeliest_g(n, fit.k, after)) - smaller


def _finish(scorer: Scorer, work: Work, fit: Fit) -> float:
    if not scorer.converge(scorer, work, fit, fit.precision, work.tolerance):
        return math.nan
    if scorer.quadratic:
        return zellner(scorer.settings[_N], fit.k, unexplained(scorer, fit.objective), scorer.settings[_G])
    return fit.objective + 0.5 * (fit.k - scorer.flat) * math.log(fit.precision) + laplace_volume(fit)


@inline
def _objective_without(work: Work, parent: Fit, fit: Fit) -> float:
    """After `begin` has dropped some of the parent's columns: the objective at the mode, by the parent's quadratic."""
    loglik = parent.loglik
    for i in range(parent.k - work.kept):
        one = work.dropped[i]
        slope = parent.gradient[one] + 0.5 * parent.information[one][one] * parent.beta[one]
        for j in range(i):
            slope += parent.information[one][work.dropped[j]] * parent.beta[work.dropped[j]]
        loglik -= slope * parent.beta[one]
    return loglik - 0.5 * fit.precision * fit.form + 0.5 * work.decrement


def _guess(scorer: Scorer, work: Work, parent: Fit, fit: Fit) -> float:
    if scorer.quadratic:
        n, g = scorer.settings[_N], scorer.settings[_G]
        before, after = unexplained(scorer, parent.objective), unexplained(scorer, parent.objective + work.gain)
        return zellner(n, fit.k, after, g) - zellner(n, parent.k, before, g)
    if work.cold:
        change = 0.5 * (fit.k - parent.k) * math.log(fit.precision) + laplace_volume(fit) - laplace_volume(parent)
        return _objective_without(work, parent, fit) - parent.objective + change
    return work.gain + 0.5 * (fit.k - work.kept) * math.log(fit.precision) + added_volume(work, fit)
