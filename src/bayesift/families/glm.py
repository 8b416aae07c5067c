"""What the families with an intercept share: the null fit, whose working weights define the prior."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.study import Response
from bayesift.families.base import (
    RESIDUAL,
    WEIGHT,
    BoundFamily,
    Likelihood,
    Point,
    diagonal_curve,
    diagonal_inform,
    evaluate,
    lay_out,
    new_point,
    padded_rows,
)


def glm_family(
    outcome: Response,
    likelihood_at: Callable[[Likelihood, Floats, Point], float],
    *,
    y: Floats,
    count: Floats,
    controls: Floats,
    start: float,
    constants: Floats,
    n_scarce: float,
    constant: float,
    working_weight: Callable[[Floats, Point], Floats] | None = None,
) -> BoundFamily:
    """`start` is near the null intercept; `working_weight` is needed only where it is not the observed one."""
    rows = padded_rows(len(count))
    offset = np.zeros(len(count)) if outcome.offset is None else outcome.offset
    likelihood = Likelihood(
        n=len(rows),
        y=lay_out(y, rows),
        count=lay_out(count, rows),
        evaluate=likelihood_at,
        curve=diagonal_curve,
        inform=diagonal_inform,
        n_constants=constants.shape[1],
        constants=constants,
    )
    n = float(count.sum())
    point, intercept, reach = new_point(likelihood), start - float(count @ offset) / n, 2.0
    last = 0.0
    for _ in range(200):
        likelihood.offset = lay_out(offset + intercept, rows)
        evaluate(likelihood, likelihood.offset, point)
        step = point.rows[RESIDUAL].sum() / point.rows[WEIGHT].sum()
        if abs(step) < 1e-11:
            break
        # Halving the reach at each change of direction rules out Newton's cycles.
        reach /= 2 if step * last < 0 else 1
        intercept, last = intercept + float(np.clip(step, -reach, reach)), step
    if working_weight is None:
        likelihood.prior_weight = point.rows[WEIGHT, : len(rows)] / n
    else:
        likelihood.prior_weight = working_weight(likelihood.offset, point) * likelihood.count / n
    return BoundFamily(
        likelihood,
        rows,
        blocks=np.array([0, len(rows)]),
        frequency=lay_out(outcome.weights, rows),
        cases=likelihood.y,
        controls=lay_out(controls, rows),
        n_units=n,
        n_bic=n,
        n_scarce=n_scarce,
        intercept=intercept,
        constant=constant,
        has_dispersion=point.dispersion > 0,
    )


def sum_over_values(function: Callable[[float], float], values: Floats, weights: Floats) -> float:
    """The weighted sum of a function of the values, which is called once for each distinct one."""
    distinct, kind = np.unique(values, return_inverse=True)
    return float(np.bincount(kind, weights) @ [function(value) for value in distinct.tolist()])


def saturated_poisson(y: float) -> float:
    """The log probability of a count under the Poisson distribution with that mean."""
    if y > 1000:
        # Stirling's series avoids a difference of huge numbers.
        return -0.5 * math.log(2 * math.pi * y) - 1 / (12 * y)
    return y * math.log(max(y, 1.0)) - y - math.lgamma(y + 1)
