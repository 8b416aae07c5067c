"""From a study to its family, and the likelihood on the user's scale."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.study import Response, Study, Survival
from bayesift.families.base import Family, evaluate, new_point
from bayesift.families.binomial import binomial
from bayesift.families.columns import Columns, standardise
from bayesift.families.cox import cox
from bayesift.families.cox_weights import prior_weights
from bayesift.families.gaussian import PERFECT_FIT, compress, gaussian, response_scale
from bayesift.families.negative_binomial import negative_binomial
from bayesift.families.poisson import poisson

_WITH_INTERCEPT = {"binomial": binomial, "poisson": poisson, "negative-binomial": negative_binomial}


def assemble(study: Study, ties: str, baseline: str, closed_form: bool) -> tuple[Family, Columns]:
    outcome = study.outcome
    if isinstance(outcome, Survival):
        family = cox(outcome, ties, prior_weights(outcome, baseline))
    elif outcome.family == "gaussian":
        family = gaussian(outcome, closed_form)
        columns = standardise(study, family)
        compress(family.likelihood, family.n_units)
        return family, columns
    else:
        family = _WITH_INTERCEPT[outcome.family](outcome)
    return family, standardise(study, family)


def log_likelihood(
    study: Study,
    family: Family,
    facts: Columns,
    columns: Ints,
    coefficients: Floats,
    intercept: Floats | None,
    dispersion: Any,
) -> Floats:
    likelihood, outcome = family.likelihood, study.outcome
    x, beta = likelihood.x[columns], coefficients * facts.scale[columns]
    levels = np.zeros(len(beta))
    if intercept is not None:
        levels = intercept - coefficients @ (facts.centre - facts.origin)[columns] - (family.intercept or 0.0)
    if isinstance(outcome, Response) and outcome.family == "gaussian":
        n, (_, mean, sd) = family.n_units, response_scale(outcome)
        squares = np.array([((sd * likelihood.y - b @ x) ** 2).sum() for b in beta]) + n * (levels - mean) ** 2
        variance = np.maximum(squares / n, PERFECT_FIT * sd**2) if dispersion is None else dispersion
        return -0.5 * (n * np.log(2 * math.pi * variance) + squares / variance)
    point = new_point(likelihood)
    point.holds_dispersion = dispersion is not None
    values = np.empty(len(beta))
    for i, theta in enumerate(np.broadcast_to(1.0 if dispersion is None else dispersion, len(beta))):
        point.dispersion = theta
        values[i] = evaluate(likelihood, likelihood.offset + levels[i] + beta[i] @ x, point)
    return values + family.constant


def pearson(outcome: Response, eta: Floats) -> float:
    """Pearson's statistic for a Poisson or grouped binomial outcome; `eta` leaves the offset out."""
    rate = np.exp(np.clip(eta if outcome.offset is None else eta + outcome.offset, -300, 300))
    mean = rate if outcome.trials is None else outcome.trials * rate / (1 + rate)
    variance = mean if outcome.trials is None else mean / (1 + rate)
    return float(outcome.weights @ ((outcome.y - mean) ** 2 / np.maximum(variance, 1e-300)))
