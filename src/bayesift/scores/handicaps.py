"""What keeps noise that varies between clusters out of the models as surely as any other noise.

A Bayes factor charges a term half the log of the information about it. Clusters leave far less information about a
term that varies between them, so the same chance deviation would buy it in more often. Its prior odds therefore fall
by the square root of its design effect, as if its coefficient's prior had the information of one row under clustering,
and by a little more.
"""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.families.clusters import ClusteredFamily
from bayesift.scores.problem import Problem

POWER = 0.625
"""Of the design effect. At one half, noise between 20 clusters had half as much probability again as other noise."""
HIDDEN_FROM_SCREENS = POWER * math.log(2)
"""With a design effect of 2 or more, a test that takes the rows as independent cannot stand in for a fit."""
_MOST_COLUMNS = 10
_ROUGH = 0.1


def handicaps(problem: Problem) -> Floats:
    """For each term, by how much its log prior odds fall: 0 without clusters."""
    family, terms = problem.family, problem.study.terms
    if not isinstance(family, ClusteredFamily):
        return np.zeros(len(terms.names))
    batch, _ = problem.fit_models([_clear_terms(problem)], _ROUGH, precision=np.ones(1))
    beta = batch.beta if math.isfinite(batch.log_bayes_factor[0]) else np.zeros(len(batch.beta))
    independent, clustered = family.informations(batch.columns, beta)
    precision = max(problem.scorer.precision[min(1, problem.most_columns)], 1.0)
    by_column = POWER * np.log((precision + independent) / (precision + clustered))
    return np.bincount(terms.owners, by_column * problem.usable, len(terms.names)).astype(float)


def _clear_terms(problem: Problem) -> Model:
    """The strongest candidates that would enter alone. Without them, what they explain would pass for the clusters'."""
    terms = problem.study.terms
    free = np.setdiff1d(np.flatnonzero(problem.widths[: terms.n_candidates]), terms.forced)
    margin = problem.first_gains(free) - problem.widths[free] * math.log(problem.family.n_bic) / 2
    order = free[np.argsort(-margin, kind="stable")[: (margin > 0).sum()]]
    room = min(_MOST_COLUMNS, problem.most_columns - problem.width_of(()))
    return tuple(order[np.cumsum(problem.widths[order]) <= room].tolist())
