"""Proportional odds (McCullagh 1980), signed so that a positive coefficient raises the grade.

The log odds of grade k or below are cutpoint k less the linear predictor. A grade's probability is then a product of
three: that of being at most this grade, that of being at least this grade, and one less the exponential of minus the
gap between its cutpoints. So each row is two rows of a logistic regression, and the gaps need only the grades' counts.
The engine fits an intercept, so a weighted mean of the cutpoints is held at 0. Its weights make the intercept
orthogonal to them in the null model.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesift.arrays import Floats
from bayesift.data.outcomes.grades import Grades
from bayesift.families.base import (
    RESIDUAL,
    SLOPES,
    VALUES,
    WEIGHT,
    BoundFamily,
    Likelihood,
    Point,
)
from bayesift.families.binomial import log_one_plus_exp
from bayesift.families.family import GlmBase, LikelihoodOptions
from bayesift.families.glm import glm_family
from bayesift.families.links import LOGIT
from bayesift.families.profile import FREE
from bayesift.runtime import simd
from bayesift.runtime.jit import routine
from bayesift.runtime.linalg import dot
from bayesift.runtime.simd import LANES, load, splat, store, total

_PATIENTS, _PULL, _ANCHOR = range(3)
"""Rows of the constants. By grade: its patients, and a pull on its gap. By cutpoint: its weight in that mean."""
_ABOVE, _BELOW, _CURVATURES = range(FREE, FREE + 3)
"""By grade, the odds of a higher one and of a lower one where the linear predictor is 0. Then a row by cutpoint."""
_UP, _DOWN, _UP_WEIGHT, _DOWN_WEIGHT = range(2, 6)
"""Rows of the point, for the two logistic regressions: first the odds, and then the residuals and the weights."""
_PHANTOM = 0.5
"""A fold may lack a grade. That grade then counts as this much of a patient, so that the cutpoints stay apart."""
_STIFFNESS = 1000.0
"""Per patient, the curvature of the penalty that holds the mean. The intercept makes up for any give in it."""
_FAR = 300.0
_MOST_DIRECTIONS = 2
"""The test lets an effect follow a polynomial of this degree in the cutpoints. With up to four grades, that is any."""


@routine
def _gaps_part(family: Likelihood, point: Point) -> float:
    """What the gaps and the anchor add to the log likelihood. It adds their part to the derivatives."""
    kept, anchor, second = point.nuisance, family.constants[_ANCHOR], point.information
    cuts, slopes = kept[VALUES], kept[SLOPES]
    drift = dot(anchor, cuts, family.n_nuisance)
    value = -0.5 * drift * drift
    for k in range(family.n_nuisance):
        for j in range(k + 1):
            second[k][j] = anchor[k] * anchor[j]
        slopes[k], second[k][k] = slopes[k] - anchor[k] * drift, second[k][k] + kept[_CURVATURES][k]
    for k in range(1, family.n_nuisance):
        gap, patients, pull = cuts[k] - cuts[k - 1], family.constants[_PATIENTS][k], family.constants[_PULL][k]
        if not gap > 0:
            return -math.inf
        rate = 1 / math.expm1(gap)
        slope, curvature = patients * rate - pull, patients * rate * (1 + rate)
        value -= patients * math.log1p(rate) + pull * gap
        slopes[k], slopes[k - 1] = slopes[k] + slope, slopes[k - 1] - slope
        second[k][k], second[k - 1][k - 1] = second[k][k] + curvature, second[k - 1][k - 1] + curvature
        second[k][k - 1] -= curvature
    return value


def _at_cutpoints(family: Likelihood, eta: Floats, point: Point) -> float:
    kept, rows, grade, last = point.nuisance, point.rows, family.y, family.n_nuisance - 1
    above, below, slopes, curvatures = kept[_ABOVE], kept[_BELOW], kept[SLOPES], kept[_CURVATURES]
    up, down, up_weight, down_weight = rows[_UP], rows[_DOWN], rows[_UP_WEIGHT], rows[_DOWN_WEIGHT]
    above[last + 1] = below[0] = 0.0
    for k in range(last + 1):
        below[k + 1] = math.exp(max(-_FAR, min(kept[VALUES][k], _FAR)))
        above[k], slopes[k], curvatures[k] = 1 / below[k + 1], 0.0, 0.0
    for i in range(family.n):
        up[i], down[i] = above[int(grade[i])], below[int(grade[i])]
    logs = splat(0.0)
    for i in range(0, family.n, LANES):
        ratio, count = simd.exp(simd.maximum(simd.minimum(load(eta, i), _FAR), -_FAR)), load(family.count, i)
        higher, lower = load(up, i) * ratio, load(down, i) / ratio
        product = (1.0 + higher) * (1.0 + lower)
        inverse = 1.0 / product
        at_most, at_least = (1.0 + lower) * inverse, (1.0 + higher) * inverse
        higher, lower = count * higher * at_most, count * lower * at_least
        logs += count * simd.log(product)
        store(up, i, higher)
        store(down, i, lower)
        store(up_weight, i, higher * at_most)
        store(down_weight, i, lower * at_least)
        store(rows[RESIDUAL], i, lower - higher)
        store(rows[WEIGHT], i, higher * at_most + lower * at_least)
    for i in range(family.n):
        # An end grade has only one cutpoint, and its part for the other is zero.
        upper, under = min(int(grade[i]), last), max(int(grade[i]) - 1, 0)
        slopes[upper] += up[i]
        slopes[under] -= down[i]
        curvatures[upper] += up_weight[i]
        curvatures[under] += down_weight[i]
        point.coupling[under][i] = -down_weight[i]
        point.coupling[upper][i] = -up_weight[i] - (down_weight[i] if upper == under else 0.0)
    return _gaps_part(family, point) - total(logs)


def _row_gain(family: Likelihood, row: int, eta: float, shift: float, point: Point) -> float:
    grade, cuts, gain = int(family.y[row]), point.nuisance[VALUES], 0.0
    if grade < family.n_nuisance:
        gain += log_one_plus_exp(eta - cuts[grade]) - log_one_plus_exp(eta + shift - cuts[grade])
    if grade > 0:
        gain += log_one_plus_exp(cuts[grade - 1] - eta) - log_one_plus_exp(cuts[grade - 1] - eta - shift)
    return family.count[row] * gain


@dataclass(frozen=True, kw_only=True)
class _Graded(BoundFamily):
    grade: Floats

    def separating(self, x: Floats, found: Floats) -> Floats:
        """A column separates the grades if it puts them all in order."""
        by_grade = [x[:, self.grade == grade] for grade in np.unique(self.grade)]
        low, high = np.array([[own.min(axis=1), own.max(axis=1)] for own in by_grade]).swapaxes(0, 1)
        in_order = (low[1:] >= high[:-1]).all(axis=0) | (high[1:] <= low[:-1]).all(axis=0)
        return 1.0 * (in_order & (low.min(axis=0) < high.max(axis=0)))


class Ordinal(GlmBase[Grades]):
    name = "ordinal"
    title = "Ordinal logistic regression"
    models = "proportional odds models"
    link = LOGIT
    ratio = "odds ratio"
    from_score = "the probability of a grade above a cutpoint = 1 / (1 + exp(cutpoint - score))"
    scarce = "outside the commonest grade"
    has_nuisance = True

    def bind(self, outcome: Grades, options: LikelihoodOptions) -> BoundFamily:
        patients = outcome.by_grade
        is_absent = np.pad(patients == 0, 1)
        patients = np.where(patients > 0, patients, _PHANTOM)
        cuts = special.logit(np.cumsum(patients)[:-1] / patients.sum())
        shares = (patients[1:] + patients[:-1]) * special.expit(cuts) * special.expit(-cuts)
        middle = float(np.average(cuts, weights=shares))
        anchor = np.append(shares, 0.0) / shares.sum() * math.sqrt(_STIFFNESS * patients.sum())
        # Beside an absent end grade, nothing else would stop a cutpoint from running off.
        pull = _PHANTOM * (is_absent[:-2] | is_absent[2:])
        bound = glm_family(
            outcome,
            _at_cutpoints,
            _row_gain,
            y=outcome.y,
            count=outcome.weights,
            controls=1.0 * (outcome.y < outcome.y.max()),
            start=-middle,
            nuisance=cuts - middle,
            constants=np.array([patients, pull, anchor]),
            constant=0.0,
            working_weight=lambda eta, point: self._information(eta, point.nuisance[VALUES, : len(cuts), None]),
        )
        return _Graded(**vars(bound), grade=outcome.y)

    def _information(self, eta: Floats, cuts: Floats) -> Floats:
        """What one row is expected to say about its linear predictor."""
        return (1 - np.sum(self.chances(eta, cuts) ** 3, axis=0)) / 3

    def response(self, eta: Floats, nuisance: Floats) -> Floats:
        """The mean grade, with the lowest counted as 0."""
        return sum((special.expit(eta - cut) for cut in nuisance), np.zeros(eta.shape))

    def chances(self, eta: Floats, nuisance: Floats) -> Floats:
        # A rare grade's two cutpoints may cross in a draw.
        at_most = [special.expit(cut - eta) for cut in np.sort(nuisance, axis=0)]
        return np.diff(np.stack(at_most, axis=-2), axis=-2, prepend=0.0, append=1.0)

    def log_density(self, outcome: Grades, eta: Floats, nuisance: Floats) -> Floats:
        cuts = np.pad(np.sort(nuisance[..., 0], axis=0), ((1, 1), (0, 0)), constant_values=(-np.inf, np.inf))
        under, upper = (cuts[outcome.y.astype(np.int64) + step].T for step in (0, 1))
        gap_part = np.log(np.maximum(-np.expm1(under - upper), 1e-300))
        return special.log_expit(upper - eta) + special.log_expit(eta - under) + gap_part

    def constants(self, intercept: Floats, nuisance: Floats, grades: Sequence[str]) -> dict[str, Floats]:
        names = (f"(cutpoint {lower} | {higher})" for lower, higher in itertools.pairwise(grades))
        return dict(zip(names, np.sort(nuisance, axis=0) - intercept, strict=True))

    def departures(self, outcome: Grades, eta: Floats, nuisance: Floats, x: Floats) -> tuple[Floats, Floats] | None:
        """By the expected information, allowing for the cutpoints and the columns' constant effects."""
        count = len(nuisance)
        if count < 2:
            return None
        # The directions are smooth in the cutpoints, so that a rare grade's few patients cannot decide the test.
        powers = np.vander(nuisance - nuisance.mean(), 1 + min(count - 1, _MOST_DIRECTIONS), increasing=True)
        at_most = special.expit(nuisance[:, None] - eta)

        def slopes(cut: int) -> Floats:
            """Of the probability up to a cutpoint, by parameters and rows."""
            own = np.repeat(np.eye(count)[cut, :, None], len(eta), axis=1)
            return np.vstack([own, *(power * x for power in powers[cut])]) * at_most[cut] * (1 - at_most[cut])

        size = count + len(x) * powers.shape[1]
        score: Floats = np.zeros(size)
        information = np.zeros((size, size))
        before: Floats = np.zeros((size, len(eta)))
        for grade, chance in enumerate(np.maximum(self.chances(eta, nuisance[:, None]), 1e-12)):
            after = slopes(grade) if grade < count else np.zeros_like(before)
            weighted = (after - before) * outcome.weights / chance
            score += weighted @ (outcome.y == grade)
            information += weighted @ (after - before).T
            before = after
        fitted, tested = slice(count + len(x)), slice(count + len(x), None)
        carried = information[tested, fitted] @ np.linalg.pinv(information[fitted, fitted], 1e-10, hermitian=True)
        score = (score[tested] - carried @ score[fitted]).reshape(-1, len(x))
        return score, information[tested, tested] - carried @ information[fitted, tested]
