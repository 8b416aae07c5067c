"""A finite fit for a model whose likelihood has no maximum. Designs are columns by rows, the intercept first."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesift.arrays import Floats

_CERTAIN = 8.0
"""Log odds that a separated row exceeds despite the slight ridge of `logistic.py`."""
_MAX_STEPS = 200


def is_separated(x: Floats, log_odds_of_outcome: Floats) -> bool:
    """Whether some coefficient rests only on rows whose outcome the fit takes for certain."""
    doubtful = x[:, log_odds_of_outcome < _CERTAIN]
    if doubtful.shape[1] == x.shape[1]:
        return False
    return doubtful.shape[1] < len(x) or np.linalg.matrix_rank(doubtful) < len(x)


def firth(x: Floats, event: NDArray[np.bool_], weights: Floats) -> Floats:
    """The coefficients that maximise the likelihood times Jeffreys's prior (Firth 1993; Heinze and Schemper 2002)."""
    # The fit is the same in any basis, and an orthonormal one keeps the information well conditioned.
    basis, triangle = np.linalg.qr(x.T)
    sign = np.where(event, 1.0, -1.0)

    def evaluate(beta: Floats) -> tuple[float, Floats, Floats]:
        eta = basis @ beta
        risk = special.expit(eta)
        information = (basis.T * (weights * risk * (1 - risk))) @ basis
        return weights @ special.log_expit(sign * eta) + np.linalg.slogdet(information)[1] / 2, risk, information

    beta = np.zeros(len(x))
    objective, risk, information = evaluate(beta)
    for _ in range(_MAX_STEPS):
        variance = risk * (1 - risk)
        leverage = weights * variance * np.einsum("ij,ji->i", basis, np.linalg.solve(information, basis.T))
        # Each row gains half its leverage in events and half in non-events, and this is Newton's step for such data.
        gradient = basis.T @ (weights * (event - risk) + leverage * (0.5 - risk))
        step = np.linalg.solve((basis.T * ((weights + leverage) * variance)) @ basis, gradient)
        while (largest := np.abs(basis @ step).max()) > 1e-7 and not (trial := evaluate(beta + step))[0] >= objective:
            step /= 2
        if not largest > 1e-7:
            break
        beta += step
        objective, risk, information = trial
    return np.linalg.solve(triangle, beta)
