"""What the families with an intercept share: the null fit, whose working weights define the prior, and log gammas."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.outcomes.base import Outcome
from bayesift.families import profile
from bayesift.families.base import (
    RESIDUAL,
    VALUES,
    WEIGHT,
    BoundFamily,
    Likelihood,
    Point,
    RowGain,
    curve,
    diagonal_curve,
    diagonal_inform,
    evaluate,
    lay_out,
    new_point,
    padded_rows,
)
from bayesift.runtime.jit import routine

_STIRLING_FROM = 10.0


def glm_family(
    outcome: Outcome,
    likelihood_at: Callable[[Likelihood, Floats, Point], float],
    row_gain: RowGain,
    *,
    y: Floats,
    count: Floats,
    start: float,
    constant: float,
    constants: Floats | None = None,
    controls: Floats | None = None,
    nuisance: Floats | None = None,
    working_weight: Callable[[Floats, Point], Floats] | None = None,
) -> BoundFamily:
    """Fits the model with only an intercept, and lays the outcome out around it.

    Args:
        likelihood_at: The kernel. It fills each row's residual and weight, and returns the log likelihood.
        row_gain: The kernel by which a row judges new values for its gaps.
        y: The outcome as the kernel wants it.
        count: How many observations each row stands for.
        start: A value near the intercept of that model.
        constant: What the kernel leaves out of the log likelihood.
        constants: Any further table for the kernel.
        controls: For a binary outcome, each row's failures.
        nuisance: Values near those of any parameters that the kernel takes as `profile.py` explains.
        working_weight: The expected information of one observation, where it differs from the observed.
    """
    constants = np.zeros((1, 0)) if constants is None else constants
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
    if nuisance is not None:
        likelihood.n_nuisance, likelihood.null_nuisance, likelihood.at_nuisance = len(nuisance), nuisance, likelihood_at
        likelihood.evaluate, likelihood.curve, likelihood.inform = profile.evaluate, profile.curve, profile.inform
    n = float(count.sum())
    point, intercept, reach = new_point(likelihood), start - float(count @ offset) / n, 2.0
    ones, curved, last = np.ones(len(rows)), np.zeros(len(rows)), 0.0
    for _ in range(200):
        likelihood.offset = lay_out(offset + intercept, rows)
        evaluate(likelihood, likelihood.offset, point)
        curve(likelihood, point, ones, curved)
        step = point.rows[RESIDUAL].sum() / max(curved.sum(), 1e-100)
        if abs(step) < 1e-11:
            break
        # Halving the reach at each change of direction rules out Newton's cycles.
        reach /= 2 if step * last < 0 else 1
        intercept, last = intercept + float(np.clip(step, -reach, reach)), step
    if nuisance is not None:
        nuisance[:] = point.nuisance[VALUES, : len(nuisance)]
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
        controls=lay_out(count if controls is None else controls, rows),
        n_units=n,
        n_bic=n,
        n_scarce=outcome.n_scarce,
        row_gain=row_gain,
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


@routine
def reduced_log_gamma(z: float) -> tuple[float, float, float]:
    """log Gamma(z) - z log z + z, up to a constant, and its first two derivatives. Huge arguments lose no digits."""
    far, product, first, second = z, 1.0, 0.0, 0.0
    while far < _STIRLING_FROM:
        inverse = 1 / far
        far, product, first, second = far + 1, product * far, first - inverse, second + inverse * inverse
    a, log_far = 1 / far, math.log(far)
    a2 = a * a
    value = -0.5 * log_far + a * (1 / 12 - a2 * (1 / 360 - a2 * (1 / 1260 - a2 / 1680)))
    first -= a / 2 + a2 * (1 / 12 - a2 * (1 / 120 - a2 * (1 / 252 - a2 / 240)))
    second += a2 / 2 + a * a2 * (1 / 6 - a2 * (1 / 30 - a2 / 42))
    if far > z:
        log_z = math.log(z)
        value += far * (log_far - 1) - z * (log_z - 1) - math.log(product)
        first, second = first + log_far - log_z, second + a - 1 / z
    return value, first, second
