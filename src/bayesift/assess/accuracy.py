"""What the dearer terms buy: the accuracy of the best model with costs, and of the best were everything free."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.assess import metrics
from bayesift.assess.folds import Folds, narrowed, reweighted
from bayesift.assess.forecasts import of_matched, response_table
from bayesift.data.study import Study, Survival
from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES
from bayesift.inference.state import State
from bayesift.inference.tables import pricing
from bayesift.scores.problem import Problem

if TYPE_CHECKING:
    from bayesift.search.analysis import Analysis

_FOLDS = 5


@dataclass(frozen=True)
class CostAccuracy:
    """Cross-validated with each model's terms held fixed: the concordance or AUC of a risk, and otherwise the RMSE."""

    with_costs: float
    without_costs: float
    error: float
    """The standard error of the difference."""


def cost_accuracy(state: State) -> CostAccuracy:
    models = state.record.found.models[0], pricing(state.record, "The comparison").free_best
    return state.once("accuracy", "The comparison", lambda analysis: _cross_validated(analysis, models))


def _cross_validated(analysis: Analysis, models: tuple[Model, Model]) -> CostAccuracy:
    terms = tuple(sorted(set().union(*models)))
    study, settings, rows = narrowed(analysis.expected_problem.study, terms), analysis.settings, []
    for held in map(Folds(study, _FOLDS, analysis.settings.seed).held_out, range(_FOLDS)):
        fitted = reweighted(study, study.outcome.weights - held)
        if held.any() and fitted.n_events != 0:
            problem, left_out = Problem(fitted, settings.evidence, settings.ties), reweighted(study, held)
            rows.append([_accuracy(problem, tuple(map(terms.index, model)), left_out) for model in models])
    scores = np.reshape(rows, (-1, 2))
    scores = scores[~np.isnan(scores).any(axis=1)]
    if len(scores) < 2:
        raise InputError("There are too few rows to cross-validate.")
    difference = metrics.mean_over_folds(scores[:, 1] - scores[:, 0], np.ones(len(scores)))
    return CostAccuracy(float(scores[:, 0].mean()), float(scores[:, 1].mean()), float(difference.error))


def _accuracy(problem: Problem, model: Model, left_out: Study) -> float:
    modes, outcome, family = problem.modes(model), left_out.outcome, FAMILIES[left_out.family]
    columns, mean = modes[0].columns, np.sum([mode.weight * mode.mean for mode in modes], axis=0)
    # A changing effect counts at its average over time.
    beta = mean[int(family.has_intercept) :] * ~left_out.terms.varying[columns]
    score: Floats = beta @ (left_out.x[columns] - problem.centre[columns, None])
    if isinstance(outcome, Survival):
        return metrics.concordance(outcome, score).value
    if outcome.matched is not None:
        ranked = of_matched(score, outcome).hazards
        assert ranked is not None
        return metrics.concordance(*ranked).value
    score = mean[0] + score + (0 if outcome.offset is None else outcome.offset)
    table = response_table(np.exp(np.minimum(score, 150)) if family.link == "log" else score, outcome)
    rows = [table[name].to_numpy() for name in ("y", "predicted", "weight")]
    return metrics.auc(*rows).value if family.predicts_risk else np.sqrt(metrics.squared_error(*rows).value)
