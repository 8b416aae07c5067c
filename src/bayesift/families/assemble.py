"""From a study to its family."""

from __future__ import annotations

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.study import Response, Study, Survival
from bayesift.families.base import BoundFamily
from bayesift.families.binomial import binomial
from bayesift.families.columns import Columns, standardise
from bayesift.families.cox import cox
from bayesift.families.cox_weights import prior_weights
from bayesift.families.gaussian import compress, gaussian
from bayesift.families.negative_binomial import negative_binomial
from bayesift.families.poisson import poisson

_WITH_INTERCEPT = {"binomial": binomial, "poisson": poisson, "negative-binomial": negative_binomial}


def assemble(study: Study, ties: str, baseline: str, closed_form: bool) -> tuple[BoundFamily, Columns]:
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


def pearson(outcome: Response, eta: Floats) -> float:
    """Pearson's statistic for a Poisson or grouped binomial outcome; `eta` leaves the offset out."""
    rate = np.exp(np.clip(eta if outcome.offset is None else eta + outcome.offset, -300, 300))
    mean = rate if outcome.trials is None else outcome.trials * rate / (1 + rate)
    variance = mean if outcome.trials is None else mean / (1 + rate)
    return float(outcome.weights @ ((outcome.y - mean) ** 2 / np.maximum(variance, 1e-300)))
