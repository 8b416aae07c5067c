"""What the results need to know about each family: its words, its link and one row's likelihood."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from bayesift.arrays import Floats
from bayesift.data.study import Response
from bayesift.present.text import number


@dataclass(frozen=True)
class Family:
    """The functions take the outcome, the linear predictor (offset included, rows last) and any dispersion."""

    title: str
    models: str
    """As a methods paragraph names them."""
    link: Literal["identity", "logit", "log"]
    """Between the linear predictor and what `predict` gives."""
    ratio: str | None
    """What the exponential of a coefficient is called; None where effects are differences."""
    from_score: str
    """How to finish a prediction by hand."""
    predicts_risk: bool = False
    log_density: Callable[[Response, Floats, float], Floats] | None = None
    """With all constants. None where the likelihood is no sum over the rows."""
    derivatives: Callable[[Response, Floats, float], tuple[Floats, Floats]] | None = None
    """The log density's first, and minus its second. None where leaving a row out does not need them."""
    dispersion_note: Callable[[float], str] | None = None
    """For a family that estimates a dispersion, what it means."""


def _trials(outcome: Response) -> Floats | float:
    return 1.0 if outcome.trials is None else outcome.trials


def _binomial(outcome: Response, eta: Floats, _: float) -> Floats:
    y, n = outcome.y, _trials(outcome)
    return y * eta - n * np.logaddexp(0, eta) - np.log1p(n) - special.betaln(y + 1, n - y + 1)


def _poisson(outcome: Response, eta: Floats, _: float) -> Floats:
    return outcome.y * eta - np.exp(np.minimum(eta, 700)) - special.gammaln(outcome.y + 1)


def _negative_binomial(outcome: Response, eta: Floats, theta: float) -> Floats:
    y, odds = outcome.y, eta - np.log(theta)
    ways = -np.log(y + theta) - special.betaln(y + 1, theta)
    return y * odds - (y + theta) * np.logaddexp(0, odds) + ways


def _gaussian(outcome: Response, eta: Floats, variance: float) -> Floats:
    return -0.5 * (np.log(2 * np.pi * variance) + (outcome.y - eta) ** 2 / variance)


def _logit_derivatives(y: Floats, n: Floats | float, odds: Floats) -> tuple[Floats, Floats]:
    share = special.expit(odds)
    return y - n * share, n * share * (1 - share)


def _poisson_derivatives(outcome: Response, eta: Floats, _: float) -> tuple[Floats, Floats]:
    mean = np.exp(np.minimum(eta, 700))
    return outcome.y - mean, mean


FAMILIES = {
    "cox": Family(
        title="Cox regression",
        models="Cox proportional hazards models",
        link="identity",
        ratio="hazard ratio",
        from_score="the score is the log hazard relative to the average patient",
        predicts_risk=True,
    ),
    "binomial": Family(
        title="Logistic regression",
        models="logistic regression models",
        link="logit",
        ratio="odds ratio",
        from_score="probability = 1 / (1 + exp(-score))",
        predicts_risk=True,
        log_density=_binomial,
        derivatives=lambda outcome, eta, _: _logit_derivatives(outcome.y, _trials(outcome), eta),
    ),
    "poisson": Family(
        title="Poisson regression",
        models="Poisson regression models",
        link="log",
        ratio="rate ratio",
        from_score="mean = exp(score)",
        log_density=_poisson,
        derivatives=_poisson_derivatives,
    ),
    "negative-binomial": Family(
        title="Negative binomial regression",
        models="negative binomial regression models, each with its own dispersion,",
        link="log",
        ratio="rate ratio",
        from_score="mean = exp(score)",
        log_density=_negative_binomial,
        derivatives=lambda outcome, eta, theta: _logit_derivatives(outcome.y, outcome.y + theta, eta - np.log(theta)),
        dispersion_note=lambda theta: (
            f"Theta is {number(theta, 3)}: a count's variance is its mean plus the mean squared over theta."
        ),
    ),
    "gaussian": Family(
        title="Linear regression",
        models="linear regression models",
        link="identity",
        ratio=None,
        from_score="mean = score",
        log_density=_gaussian,
        dispersion_note=lambda variance: f"The residual standard deviation is {number(variance**0.5, 3)}.",
    ),
}


def log_density(outcome: Response, eta: Floats, dispersion: float | None) -> Floats:
    density = FAMILIES[outcome.family].log_density
    assert density is not None
    return density(outcome, eta, dispersion or 1.0)


def slope_and_curvature(outcome: Response, eta: Floats, dispersion: float | None) -> tuple[Floats, Floats]:
    derivatives = FAMILIES[outcome.family].derivatives
    assert derivatives is not None
    return derivatives(outcome, eta, dispersion or 1.0)
