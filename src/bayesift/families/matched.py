"""Conditional logistic regression: the chance that each matched set's cases are who they are, given how many it has.

With one case to a set that is Cox's partial likelihood, with the sets as strata. Otherwise the sum over all ways to
choose a set's cases is built up one person at a time (Gail, Lubin and Rubinstein 1981). It is kept as the probabilities
of counts among independent trials whose expected total is the number of cases, so it neither overflows nor vanishes.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.study import OutcomeRule, Response, Survival
from bayesift.errors import InputError
from bayesift.families import binomial
from bayesift.families.base import (
    MATCHED,
    RESIDUAL,
    WEIGHT,
    BoundFamily,
    Likelihood,
    Point,
    RowGroups,
    evaluate,
    lay_out,
    new_point,
)
from bayesift.families.cox import partial_likelihood
from bayesift.families.family import Family, LikelihoodOptions
from bayesift.families.indicators import inform_by_columns
from bayesift.families.links import IDENTITY
from bayesift.runtime.jit import routine
from bayesift.runtime.simd import LANES
from bayesift.runtime.structs import Matrix

MOST_CELLS = 1_000_000
"""A set's people times its cases."""
_YES, _NO, _ZEROS = range(3, 6)
"""Rows of the point: the chances of each row's trial, and nothing."""
_BEFORE, _TOTAL_BEFORE, _AFTER, _TOTAL_AFTER = range(4)
"""Rows of `Point.by_group`. The first two are tables of people by counts: the chance of that count among those before
a person, and that times the expected total of a vector over them. The others are the same for those after one."""


@routine
def _set_trials(family: Likelihood, eta: Floats, point: Point, g: int) -> float:
    """Sets one set's chances, by bisection. Returns the log of the factor that turns a probability into the sum."""
    groups, yes, no = family.groups, point.rows[_YES], point.rows[_NO]
    people, size, cases = groups.members[groups.starts[g] :], groups.starts[g + 1] - groups.starts[g], groups.events[g]
    low, high, log_odds = math.inf, -math.inf, math.log(cases / (size - cases))
    for i in range(size):
        low, high = min(low, log_odds - eta[people[i]]), max(high, log_odds - eta[people[i]])
    shift = log_odds
    for _ in range(200):
        shift, expected = 0.5 * (low + high), 0.0
        for i in range(size):
            row = people[i]
            odds = math.exp(max(-300.0, min(eta[row] + shift, 300.0)))
            no[row] = 1 / (1 + odds)
            yes[row] = odds * no[row]
            expected += yes[row]
        if not abs(expected - cases) > 0.5:
            break
        low, high = (shift, high) if expected < cases else (low, shift)
    log_factor = -cases * shift
    for i in range(size):
        row = people[i]
        log_factor += -math.log(no[row]) if no[row] > 0.5 else eta[row] + shift - math.log(yes[row])
    return log_factor


@routine
def _moments(family: Likelihood, point: Point, g: int, z: Floats, expected: Floats, covariance: Floats) -> float:
    """Adds each row's expected cases, and their covariance with the cases' total of z. Returns the count's chance."""
    groups, kept, yes, no = family.groups, point.by_group, point.rows[_YES], point.rows[_NO]
    people, size = groups.members[groups.starts[g] :], groups.starts[g + 1] - groups.starts[g]
    cases = int(groups.events[g])
    width, after, total_after = cases + 1, kept[_AFTER], kept[_TOTAL_AFTER]
    for j in range(width):
        kept[_BEFORE][j] = after[j] = 1.0 if j == 0 else 0.0
        kept[_TOTAL_BEFORE][j] = total_after[j] = 0.0
    for i in range(size):
        row, before, total = people[i], kept[_BEFORE][i * width :], kept[_TOTAL_BEFORE][i * width :]
        before[width], total[width] = no[row] * before[0], 0.0
        for j in range(1, width):
            before[width + j] = no[row] * before[j] + yes[row] * before[j - 1]
            total[width + j] = no[row] * total[j] + yes[row] * (total[j - 1] + z[row] * before[j - 1])
    chance = kept[_BEFORE][size * width + cases]
    mean = kept[_TOTAL_BEFORE][size * width + cases] / chance
    for i in range(size - 1, -1, -1):
        row, before, total = people[i], kept[_BEFORE][i * width :], kept[_TOTAL_BEFORE][i * width :]
        others = their_total = 0.0
        for j in range(cases):
            others += before[j] * after[cases - 1 - j]
            their_total += total[j] * after[cases - 1 - j] + before[j] * total_after[cases - 1 - j]
        expected[row] += yes[row] * others / chance
        covariance[row] += yes[row] * (their_total + (z[row] - mean) * others) / chance
        for j in range(cases - 1, 0, -1):
            total_after[j] = no[row] * total_after[j] + yes[row] * (total_after[j - 1] + z[row] * after[j - 1])
            after[j] = no[row] * after[j] + yes[row] * after[j - 1]
        after[0] *= no[row]
    return chance


def _evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    expected, loglik = point.rows[WEIGHT], 0.0
    for i in range(family.n):
        expected[i] = 0.0
    for g in range(family.groups.count):
        loglik -= _set_trials(family, eta, point, g)
        loglik -= math.log(_moments(family, point, g, point.rows[_ZEROS], expected, point.scratch[0]))
    for i in range(family.n):
        loglik += family.y[i] * eta[i]
        point.rows[RESIDUAL][i] = family.y[i] - expected[i]
    return loglik


def _curve(family: Likelihood, point: Point, z: Floats, out: Floats) -> None:
    for i in range(family.n):
        out[i] = 0.0
    for g in range(family.groups.count):
        _moments(family, point, g, z, point.scratch[0], out)


def _inform(family: Likelihood, point: Point, columns: Ints, k: int, out: Matrix, buffer: Matrix) -> None:
    inform_by_columns(family, point, columns, k, out, buffer)


class Matched(Family[Response]):
    name = "matched"
    title = "Conditional logistic regression"
    models = "conditional logistic regression models"
    link = IDENTITY
    ratio = "odds ratio"
    from_score = "the score is the log odds relative to an average person in the same matched set"
    scarce = "cases with a control"

    @property
    def outcome_rule(self) -> OutcomeRule:
        return binomial.Binomial().outcome_rule

    def bind(self, outcome: Response, options: LikelihoodOptions) -> BoundFamily:
        assert outcome.matched is not None
        set_of = np.unique(outcome.matched, return_inverse=True)[1]
        people = outcome.weights if outcome.trials is None else outcome.weights * outcome.trials
        size, cases = np.bincount(set_of, people), np.bincount(set_of, outcome.weights * outcome.y)
        # A set of only cases or only controls says nothing, and is laid out as if it had no case.
        cases[cases == size] = 0
        if not cases.any():
            raise InputError("No set in {@matched} has both a case and a control, so nothing can be compared.")
        is_used, n = (cases > 0)[set_of], float(size[cases > 0].sum())
        y, one_time = outcome.weights * outcome.y * is_used, np.ones(len(set_of))
        null_information = people * (cases * (size - cases) / (size * np.maximum(size - 1, 1)))[set_of]
        bound = partial_likelihood(Survival(one_time, y > 0, people, set_of), "breslow", null_information)
        likelihood, rows = bound.likelihood, bound.rows
        likelihood.prior_weight, likelihood.y = lay_out(null_information / n, rows), lay_out(y, rows)
        if outcome.offset is not None:
            likelihood.offset = lay_out(outcome.offset, rows)
        is_partial = cases.max() == 1 and outcome.trials is None
        if not is_partial:
            likelihood.groups = _sets(lay_out(people * is_used, rows), size[cases > 0], cases[cases > 0])
            likelihood.evaluate, likelihood.curve, likelihood.inform = _evaluate, _curve, _inform
            likelihood.is_grouped, likelihood.buffer_width = True, likelihood.n + LANES
        scarce = float(np.minimum(cases, size - cases).sum())
        return replace(
            bound,
            frequency=lay_out(outcome.weights, rows),
            cases=likelihood.y,
            controls=lay_out(people * is_used - y, rows),
            n_units=n,
            n_bic=scarce,
            n_scarce=scarce,
            row_gain=bound.row_gain if is_partial else binomial.row_gain,
            tie=bound.tie if is_partial else MATCHED,
            in_time=is_partial,
        )


def _sets(people: Floats, size: NDArray[np.number], cases: NDArray[np.number]) -> RowGroups:
    """`people` is by row, with each set's rows together."""
    largest = int(np.argmax(size * cases))
    if size[largest] * cases[largest] > MOST_CELLS:
        raise InputError(
            "A set in {@matched} has {cases:,.0f} cases among {size:,.0f}, too many for the exact likelihood."
            " For groups this large use {@cluster}, or make them a factor in {@always}.",
            cases=cases[largest],
            size=size[largest],
        )
    members: Ints = np.repeat(np.arange(len(people)), people.astype(np.int64))
    starts, width = np.append(0, np.cumsum(size)).astype(np.int64), int(((size + 1) * (cases + 1)).max())
    return RowGroups(count=len(size), starts=starts, members=members, events=cases, n_kept=4, width=width)


def expected_cases(outcome: Response, score: Floats) -> tuple[float, Floats]:
    """The conditional log likelihood of each row's log odds, and the cases that each row is then expected to have."""
    bound = Matched().bind(outcome, LikelihoodOptions())
    likelihood, real, expected = bound.likelihood, bound.rows >= 0, np.empty(len(score))
    point = new_point(likelihood)
    log_likelihood = evaluate(likelihood, likelihood.offset + lay_out(score, bound.rows), point)
    expected[bound.rows[real]] = point.rows[WEIGHT, : likelihood.n][real]
    return log_likelihood, expected
