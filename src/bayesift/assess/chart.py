"""Validation of a chart of points as it would be used on paper, beside the model that it stands for."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.assess import metrics
from bayesift.assess.folds import cross_validate
from bayesift.assess.forecasts import Forecast, Forecaster, response_table
from bayesift.assess.measures import Scoring, ValidationDesign, ValidationScores
from bayesift.assess.validation import forecaster_for, random_folds, scored
from bayesift.data.cohort import Cohort
from bayesift.data.study import Response, Study, Survival
from bayesift.errors import InputError
from bayesift.inference.chart.points import PointScale, point_scale
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.state import State, Using
from bayesift.messages import Message, say
from bayesift.runtime.workers import Workers
from bayesift.search.analysis import Analysis
from bayesift.search.settings import Settings

_RANKS_AND_RISKS = ["concordance", "auc", "brier", "observed_expected"]
"""The other scores are of a likelihood, which a chart does not have."""


def internal(state: State, using: Using, times: Floats | None, folds: int, horizon: float | None) -> ValidationScores:
    """Each fold selects its own model and makes its own chart."""
    analysis, record = state.data("Validation of a chart in folds"), state.record
    study = analysis.study
    forecaster = _forecaster(state, study.outcome, horizon)
    settings = replace(analysis.settings, progress=False, for_prediction=True)
    held = random_folds(study, folds, record.seed)
    one_fold = functools.partial(_one_fold, study, settings, using, times, forecaster)
    results = cross_validate(one_fold, held, Workers(settings.jobs, analysis.settings.progress, "Validating"))
    design = ValidationDesign(len(held), study.n_rows, study.n_events, forecaster.horizon)
    return _scores(design, forecaster, results, [])


def external(predictor: Predictor, scale: PointScale, data: object, horizon: float | None) -> ValidationScores:
    state, record = predictor.event.state, predictor.record
    cohort = Cohort(data, record.coding, record.encoder, record.regression.outcome_rule)
    cohort.require(predictor.needs())
    cohort.compare(predictor.candidates, predictor.slopes())
    rows = predictor.rows(cohort.frame)
    used, outcome = cohort.take(rows.is_known)
    forecaster, strata = _forecaster(state, outcome, horizon), cohort.strata_of_fit(outcome)
    forecasts = {
        "chart": _forecast(predictor, scale, cohort.frame.iloc[used], outcome, strata, forecaster.horizon),
        "model": forecaster.forecast(
            predictor, outcome, replace(rows.take(used), stratum=strata).take, outcome.weights
        ),
    }
    design = ValidationDesign(0, int(outcome.weights.sum()), outcome.n_events, forecaster.horizon, cohort=cohort.name)
    return _scores(design, forecaster, [forecasts], cohort.notes)


def _forecaster(state: State, outcome: Survival | Response, horizon: float | None) -> Forecaster[Any]:
    if state.record.regression.is_survival and (outcome.by_subject()["entry"] > 0).any():  # type: ignore[union-attr]
        raise InputError("A chart gives the risk from time 0, so it cannot be judged on patients who enter later.")
    return forecaster_for(state.record).of(state.record, outcome, horizon, None)


def _one_fold(
    study: Study, settings: Settings, using: Using, times: Floats | None, forecaster: Forecaster[Any], held: Floats
) -> dict[str, Forecast]:
    fitted, left_out = (study.reweighted(weights) for weights in (study.outcome.weights - held, held))
    predictor = Predictor.of(State.of(Analysis(fitted, settings, benefit_only=False)), using)
    scale, outcome = point_scale(predictor, times), left_out.outcome
    return {
        "chart": _forecast(predictor, scale, left_out.frame, outcome, outcome.stratum, forecaster.horizon),
        "model": forecaster.forecast(predictor, study.outcome, lambda at: predictor.rows_of(study.take(at)), held),
    }


def _forecast(
    predictor: Predictor,
    scale: PointScale,
    frame: pd.DataFrame,
    outcome: Survival | Response,
    strata: Ints,
    horizon: float | None,
) -> Forecast:
    totals, typical = np.zeros(len(frame)), predictor.typical()
    for item in scale.items:
        totals += np.nan_to_num(item.points_of(frame), nan=item.points_of(typical)[0])
    by_stratum = scale.risks(predictor, totals, None if horizon is None else np.array([horizon]))[:, :, 0]
    # A stratum that the fit has not seen comes last, and has no risk.
    risks = np.column_stack([by_stratum, np.full(len(totals), np.nan)])[np.arange(len(totals)), strata]
    if isinstance(outcome, Response):
        return Forecast(response_table(risks, outcome), metrics.UNKNOWN, outcome.weights.sum())
    table = outcome.by_subject()
    first_rows = table["first_row"].to_numpy()
    at_entry = totals[first_rows][np.unique(outcome.patient, return_inverse=True)[1]]
    return Forecast(table.assign(predicted=risks[first_rows]), metrics.UNKNOWN, outcome.n_events, (outcome, at_entry))


def _scores(
    design: ValidationDesign, forecaster: Forecaster[Any], folds: list[dict[str, Forecast]], notes: list[Message]
) -> ValidationScores:
    forecasts = {name: [fold[name] for fold in folds] for name in folds[0]}
    notes = [*notes, say("In the chart, a blank takes the points of its variable's typical value.")]
    found = scored(design, Scoring(True, forecaster), forecasts, notes)
    assert found.errors is not None
    return replace(found, scores=found.scores.filter(_RANKS_AND_RISKS), errors=found.errors.filter(_RANKS_AND_RISKS))
