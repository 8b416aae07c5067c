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
    Family,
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
    count: Floats,
    controls: Floats,
    start: float,
    constants: Floats,
    n_scarce: float,
    constant: float,
    working_weight: Callable[[Floats, Point], Floats] | None = None,
) -> Family:
    """`start` is near the null intercept; `working_weight` is needed only where it is not the observed one."""
    rows = padded_rows(len(count))
    offset = np.zeros(len(count)) if outcome.offset is None else outcome.offset
    likelihood = Likelihood(
        n=len(rows),
        y=lay_out(outcome.weights * outcome.y, rows),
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
    blocks, others = np.array([0, len(rows)]), lay_out(controls, rows)
    return Family(
        likelihood,
        rows,
        blocks,
        lay_out(outcome.weights, rows),
        likelihood.y,
        others,
        n,
        n,
        n_scarce,
        intercept,
        constant,
    )


def log_factorials(values: Floats, weights: Floats) -> float:
    if values.max() <= 1:
        return 0.0
    distinct, kind = np.unique(values, return_inverse=True)
    return float(np.bincount(kind, weights) @ [math.lgamma(value + 1) for value in distinct])
