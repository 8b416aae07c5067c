"""Calibration in two numbers: the slope of the outcome on the score, and observed over expected risk."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import optimize, special

from bayesift.arrays import Floats
from bayesift.data.study import Survival
from bayesift.inference.hazard import Deaths

Estimate = tuple[float, float]
"""A score and its standard error."""

_UNKNOWN = np.nan, np.nan
_FLAT = 1e-9
_STEEPEST = 20.0
"""Log hazard per standard deviation of the score."""
_STEP = 1e-3


def observed_over_expected(table: pd.DataFrame, known: pd.DataFrame) -> Estimate:
    """`known` is the rows of `table` whose outcome `y` is known, weighted to stand for the others too."""
    expected = np.average(table["predicted"], weights=table["weight"])
    if known.empty or not expected > 0:
        return _UNKNOWN
    share = known["weight"] / known["weight"].sum()
    observed = share @ known["y"]
    variance = ((share * (known["y"] - observed)) ** 2 / table["weight"][known.index]).sum()
    return observed / expected, np.sqrt(variance) / expected


def logistic_slope(table: pd.DataFrame) -> Estimate:
    """Of the outcome on the predicted log odds. There is none if these only differ by fold, or separate the classes."""
    score = special.logit(table["predicted"].clip(1e-12, 1 - 1e-12))
    if not score.groupby(table["fold"]).std().max() > _FLAT:
        return _UNKNOWN
    y, weight, sd = table["y"].to_numpy(), table["weight"].to_numpy(), score.std()
    x, beta = np.vstack([np.ones(len(y)), (score - score.mean()) / sd]), np.zeros(2)
    for _ in range(30):
        risk = special.expit(beta @ x)
        information = (x * weight * risk * (1 - risk)) @ x.T
        if not np.linalg.det(information) > _FLAT:
            break
        covariance = np.linalg.inv(information)
        beta += (step := covariance @ x @ (weight * (y - risk)))
        if np.abs(step).max() < 1e-7:
            return beta[1] / sd, np.sqrt(covariance[1, 1]) / sd
    return _UNKNOWN


def cox_slope(folds: Sequence[tuple[Survival, Floats]], ties: str) -> Estimate:
    """Of the hazard on the predicted log hazard, given each fold's outcome and score. Folds count as strata."""
    parts = [(Deaths(outcome, ties), score - score.mean()) for outcome, score in folds if outcome.event.any()]
    sd = max(score.std() for _, score in parts)
    if not sd > _FLAT:
        return _UNKNOWN

    def loss(slope: float) -> float:
        return -sum(deaths.log_likelihood(slope / sd * score) for deaths, score in parts)

    best = optimize.minimize_scalar(loss, bounds=(-_STEEPEST, _STEEPEST), method="bounded")
    curvature = (loss(best.x - _STEP) - 2 * best.fun + loss(best.x + _STEP)) / _STEP**2
    if abs(best.x) > _STEEPEST - 1 or not curvature > _STEEPEST**-2:
        return _UNKNOWN
    return best.x / sd, curvature**-0.5 / sd
