"""How much the terms explain together, for data in which no single term stands out."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesift.inference.state import State, kept

_MODELS = 64
"""The spread is averaged over this many of the sampled models."""
_ROUGH = 0.1


@dataclass(frozen=True)
class JointSignal:
    bayes_factor: float
    """For some free term mattering, against none. It is a lower bound if no sampled model was empty."""
    spread: float
    """The posterior median of the linear predictor's standard deviation between rows."""


def signal(state: State) -> JointSignal | None:
    """None unless the fit expects many weak effects. With costs, the model prior no longer speaks of evidence."""
    found = _signal(state) if state.has_data or state.has("signal") else None
    return found if found and found.spread > 0 else None


@kept("signal", "This")
def _signal(state: State) -> JointSignal:
    analysis = state.analysis
    problem, found, rules = analysis.problem, analysis.found, analysis.space.rules
    if not problem.is_diffuse or analysis.space.priced or rules.by_term.any():
        return JointSignal(1.0, 0.0)
    sizes = np.arange(rules.max_parents + 1)
    by_size = rules.by_size[sizes] - special.betaln(sizes + 1, problem.n_free - sizes + 1)
    prior_odds = math.exp(min(special.logsumexp(by_size[1:]) - by_size[0], 700)) if rules.max_parents else 1.0
    empty = max(float(found.sizes[0]), 1 / len(found.sample))

    models = found.sample[:: len(found.sample) // _MODELS]
    variances, varying = np.zeros(len(models)), analysis.study.terms.varying
    for modes in problem.modes_of(models, _ROUGH):
        flat = modes.mean.shape[1] - modes.columns.shape[1]
        for i, columns in enumerate(modes.columns if modes.columns.shape[1] else []):
            # A changing effect adds nothing to the average over time.
            steady = ~varying[columns]
            mean, covariance = (
                modes.mean[i, flat:] * steady,
                modes.covariance[i, flat:, flat:] * np.outer(steady, steady),
            )
            between_rows = np.cov(analysis.study.x[columns], aweights=analysis.study.outcome.weights)
            variances[modes.model[i]] += modes.weight[i] * np.sum(between_rows * (np.outer(mean, mean) + covariance))
    return JointSignal((1 - empty) / empty / prior_odds, math.sqrt(np.median(variances)))
