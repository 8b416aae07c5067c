"""One row's likelihood in a generalised linear model, as a function of its linear predictor (offset included)."""

from __future__ import annotations

import numpy as np
from scipy import special

from bayesift.data.study import Floats, Response


def log_density(outcome: Response, eta: Floats, dispersion: float | None) -> Floats:
    """With all constants. The last axis of `eta` runs over the rows."""
    y = outcome.y
    if outcome.family == "binomial":
        n = 1.0 if outcome.trials is None else outcome.trials
        return y * eta - n * np.logaddexp(0, eta) - np.log1p(n) - special.betaln(y + 1, n - y + 1)
    if outcome.family == "poisson":
        return y * eta - np.exp(np.minimum(eta, 700)) - special.gammaln(y + 1)
    assert dispersion is not None
    if outcome.family == "gaussian":
        return -0.5 * (np.log(2 * np.pi * dispersion) + (y - eta) ** 2 / dispersion)
    odds = eta - np.log(dispersion)
    ways = -np.log(y + dispersion) - special.betaln(y + 1, dispersion)
    return y * odds - (y + dispersion) * np.logaddexp(0, odds) + ways


def slope_and_curvature(outcome: Response, eta: Floats, dispersion: float | None) -> tuple[Floats, Floats]:
    """The first derivative of the log density and minus the second, for the families of counts."""
    if outcome.family == "poisson":
        mean = np.exp(np.minimum(eta, 700))
        return outcome.y - mean, mean
    if dispersion is None:
        n, share = 1.0 if outcome.trials is None else outcome.trials, special.expit(eta)
    else:
        n, share = outcome.y + dispersion, special.expit(eta - np.log(dispersion))
    return outcome.y - n * share, n * share * (1 - share)
