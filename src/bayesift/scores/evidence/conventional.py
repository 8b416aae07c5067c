"""The conventional prior: normal, with the information of one observation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import get_args

from bayesift.arrays import Floats
from bayesift.choices import NullHazard
from bayesift.data.options import check_choice, check_number
from bayesift.families.base import BoundFamily
from bayesift.scores.evidence.base import Evidence, Recipe, added_volume, laplace_volume, unexplained, zellner
from bayesift.scores.fitting import Fit, Scorer, Work

_N, _G = range(2)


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


def _finish(scorer: Scorer, work: Work, fit: Fit) -> float:
    if not scorer.converge(scorer, work, fit, fit.precision, work.tolerance):
        return math.nan
    if scorer.quadratic:
        return zellner(scorer.settings[_N], fit.k, unexplained(scorer, fit.objective), scorer.settings[_G])
    return fit.objective + 0.5 * (fit.k - scorer.flat) * math.log(fit.precision) + laplace_volume(fit)


def _guess(scorer: Scorer, work: Work, parent: Fit, fit: Fit) -> float:
    if scorer.quadratic:
        n, g = scorer.settings[_N], scorer.settings[_G]
        before, after = (
            unexplained(scorer, parent.objective),
            unexplained(scorer, parent.objective + work.gain),
        )
        return zellner(n, fit.k, after, g) - zellner(n, parent.k, before, g)
    return work.gain + 0.5 * (fit.k - work.kept) * math.log(fit.precision) + added_volume(work, fit)
