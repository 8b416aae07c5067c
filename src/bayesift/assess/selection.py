"""How well a best model fits its rows, and how well the way it was selected predicts rows that are left out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.assess import metrics
from bayesift.assess.forecasts import Forecast
from bayesift.assess.measures import FOLDS
from bayesift.assess.metrics import Measurement
from bayesift.assess.validation import Refit, forecaster_for, random_folds, repeated
from bayesift.errors import InputError
from bayesift.inference.coefficients.mixture import Mixture
from bayesift.inference.coefficients.noise import DRAWS
from bayesift.inference.draws import Draws, mixture
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.state import State, kept
from bayesift.scores.problem import Problem

WITH_COSTS, WITHOUT_COSTS = "cost-benefit", "benefit only"

_DEVIANCE_CELLS, _FEWEST_DRAWS = 50_000_000, 200


@dataclass(frozen=True)
class SelectionScores:
    """The mappings have `WITH_COSTS` for the best model, and `WITHOUT_COSTS` for the best were everything free."""

    log_score: dict[str, float]
    accuracy: dict[str, float]
    """The concordance or the AUC where there is one, and otherwise the RMSE."""
    error: float
    """The standard error of the difference in accuracy."""
    repeats_selection: bool = True
    """Whether each fold chose its own models. Otherwise they had seen every row, which flatters them."""


@kept("selection", "Scoring the best model")
def selection_scores(state: State) -> SelectionScores:
    """The folds depend on the rows alone, so that fits of the same rows share them."""
    record, analysis = state.record, state.analysis
    forecaster = forecaster_for(record).without_horizon(record)
    refit = Refit(analysis.study, analysis.settings, forecaster, _best_models, benefit_only=True)
    folds = [result.forecasts for result in repeated(refit, random_folds(analysis.study, FOLDS, seed=0))]
    log_score, accuracy = {}, {}
    for label in folds[0]:
        values, units = np.array([(fold[label].log_score.value, fold[label].units) for fold in folds]).T
        log_score[label] = metrics.mean_over_folds(values, units).value
        accuracy[label] = np.array([_accuracy(fold[label], record.regression.predicts_risk) for fold in folds])

    def mean(values: Floats) -> Measurement:
        return metrics.mean_over_folds(values, np.ones(len(values)))

    difference = mean(accuracy[WITH_COSTS] - accuracy.get(WITHOUT_COSTS, np.nan))
    return SelectionScores(log_score, {label: mean(own).value for label, own in accuracy.items()}, difference.error)


def _best_models(state: State) -> dict[str, Predictor]:
    models = {WITH_COSTS: state.record.found.models[0]}
    if state.record.pricing:
        models[WITHOUT_COSTS] = state.record.pricing.free_best
    return {label: Predictor([Draws(state, model)]) for label, model in models.items()}


def _accuracy(forecast: Forecast, is_risk: bool) -> float:
    if forecast.hazards:
        return metrics.concordance(*forecast.hazards).value
    rows = [forecast.table[name].to_numpy() for name in ("y", "predicted", "weight")]
    return metrics.auc(*rows).value if is_risk else np.sqrt(metrics.squared_error(*rows).value)


def log_score(state: State, label: str) -> float:
    """Missing where the rows are too few to cross-validate, or a fit was saved without it."""
    try:
        return selection_scores(state).log_score.get(label, np.nan)
    except InputError:
        return np.nan


@kept("deviances", "Scoring this model")
def kept_deviances(state: State, model: Model) -> Floats:
    analysis = state.analysis
    return deviances(analysis.expected_problem, model, None if analysis.imputation else mixture(state, model))


def deviances(problem: Problem, model: Model, posterior: Mixture | None = None) -> Floats:
    """The least and the median, over the posterior's draws, of -2 times the log likelihood."""
    modes, count = (
        problem.posterior_of(model),
        int(np.clip(_DEVIANCE_CELLS // problem.study.x.shape[1], _FEWEST_DRAWS, DRAWS)),
    )
    columns, drawn = modes.columns[0], (posterior or Mixture.of_model(problem, model)).draws.values[:count]
    intercepts, slopes = np.hsplit(drawn, [drawn.shape[1] - len(columns)])
    dispersion = None if modes.dispersion is None else float(modes.weight @ modes.dispersion)
    intercept = intercepts[:, 0] if intercepts.size else None
    values = -2 * problem.log_likelihood(columns, slopes / problem.sd[columns], intercept, dispersion)
    return np.array([values.min(), np.median(values)])
