"""Whether the data show a background of many small effects, and how much of the signal it holds."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bayesift.inference.coefficients.background import by_width
from bayesift.inference.state import State, kept
from bayesift.scores.evidence import Background

_MODELS = 200
"""So many of the sampled models are looked at."""
_LEAST_CHANCE = 1e-9


@dataclass(frozen=True)
class JointSignal:
    bayes_factor: float
    """For a background, against none."""
    spread: float
    """The standard deviation of the whole linear predictor between rows."""
    diffuse_share: float | None = None
    """The background's part of that variance. A file of format 2 lacks it, and speaks of all the terms together."""


def signal(state: State) -> JointSignal | None:
    """None for a fit without a background."""
    found = _signal(state) if state.has_data or state.has("signal") else None
    return found if found and found.spread > 0 else None


@kept("signal", "This")
def _signal(state: State) -> JointSignal:
    problem, sample = state.analysis.background, state.record.found.sample
    if problem is None:
        return JointSignal(1.0, 0.0)
    likelihood, directions = problem.family.likelihood, problem.expansion.directions
    weight = likelihood.prior_weight / likelihood.prior_weight.sum()
    none = diffuse = of_terms = 0.0
    for own in by_width(problem, sample[:: len(sample) // _MODELS]):
        none += float(own.weight @ own.variances[:, 0])
        known = (own.background.coordinates @ directions) ** 2 @ weight
        diffuse += own.weight @ (known + own.background.variance @ (directions**2 @ weight))
        for share, columns, beta in zip(own.weight, own.columns, own.beta, strict=True):
            of_terms += (
                share * (beta[problem.scorer.flat :] @ likelihood.x[columns[problem.scorer.flat :]]) ** 2 @ weight
            )
    assert isinstance(problem.evidence, Background)
    prior_odds = math.expm1(-problem.evidence.variances()[1][0])
    spread = problem.family.unit_of_score * math.sqrt(diffuse + of_terms)
    odds = (1 - none) / max(none, _LEAST_CHANCE)
    return JointSignal(float(odds / prior_odds), spread, float(diffuse / np.maximum(diffuse + of_terms, 1e-300)))
