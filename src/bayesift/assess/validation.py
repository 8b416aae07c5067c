"""Validation of a posterior: the whole analysis repeated without some rows, or the fit as it stands on new ones."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.assess.folds import Folds, Groups, cross_validate, reweighted
from bayesift.assess.follow_up import FailureTimeForecaster, SurvivalForecaster
from bayesift.assess.forecasts import Forecast, Forecaster, GradeForecaster, MatchedForecaster, ResponseForecaster
from bayesift.assess.measures import (
    FOLDS,
    Curves,
    Scoring,
    ValidationDesign,
    ValidationScores,
    earlier,
    values_and_errors,
)
from bayesift.data.cohort import Cohort
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.names import counted, listing
from bayesift.data.study import Response, Study, Survival
from bayesift.errors import InputError
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.record import Record
from bayesift.inference.state import MOST_FULL_COLUMNS, State
from bayesift.messages import Message, say
from bayesift.runtime.workers import Workers
from bayesift.search.analysis import Analysis
from bayesift.search.settings import Settings

CHOICES = ("average", "best", "full")

_FORECASTERS: dict[str, type[Forecaster[Any]]] = {
    "survival": SurvivalForecaster,
    "matched": MatchedForecaster,
    "grade": GradeForecaster,
}
"""By kind of outcome. Any other has a mean response."""
_MOST_FOLDS, _MOST_DESCRIBED = 1000, 40


def forecaster_for(record: Record) -> type[Forecaster[Any]]:
    if record.regression.is_survival and not record.regression.has_baseline:
        return FailureTimeForecaster
    return _FORECASTERS.get(record.regression.outcome, ResponseForecaster)


class Refit(NamedTuple):
    """How to repeat an analysis without a fold, and what to forecast that fold with."""

    study: Study
    settings: Settings
    forecaster: Forecaster[Any]
    predictors: Callable[[State], dict[str, Predictor]]
    benefit_only: bool = False


class FoldResult(NamedTuple):
    forecasts: dict[str, Forecast]
    converged: bool


def repeated(refit: Refit, held: Sequence[Floats]) -> list[FoldResult]:
    """`held` has, for each fold, the weight of each row that is left out."""
    study, settings = refit.study, refit.settings
    bare = refit._replace(
        study=replace(study, frame=study.frame.iloc[:, :0]),
        settings=replace(settings, progress=False, for_prediction=True),
    )
    workers = Workers(settings.jobs, settings.progress, "Validating")
    return cross_validate(functools.partial(_one_fold, bare), held, workers)


def _one_fold(refit: Refit, held: Floats) -> FoldResult:
    study = refit.study
    fitted = reweighted(study, study.outcome.weights - held)
    if fitted.outcome.n_scarce == 0:
        raise InputError("Once a fold is left out, there are no events to fit. Use more folds.")
    analysis = Analysis(fitted, refit.settings, benefit_only=refit.benefit_only)

    def forecast(predictor: Predictor) -> Forecast:
        return refit.forecaster.forecast(predictor, study.outcome, lambda at: predictor.rows_of(study.take(at)), held)

    predictors = refit.predictors(State.of(analysis))
    return FoldResult({using: forecast(predictor) for using, predictor in predictors.items()}, analysis.found.converged)


def _standard_predictors(state: State) -> dict[str, Predictor]:
    """Those that can be fitted."""
    terms, predictors = state.record.terms, {}
    for using in CHOICES:
        if using != "full" or terms.starts[terms.n_candidates] <= MOST_FULL_COLUMNS:
            try:
                predictors[using] = Predictor.of(state, using)
            except InputError:
                continue
    return predictors


def internal(state: State, folds: int, by: object, horizon: float | None, landmark: float | None) -> ValidationScores:
    """In folds or by groups. What was run before, even before the fit was saved, is not run again."""
    record = state.record
    if by is None and folds == FOLDS:
        folds = max(min(folds, record.counts.groups or folds), 2)
    if state.has_data:
        forecaster = forecaster_for(record).of(record, state.analysis.study.outcome, horizon, landmark)
        horizon = forecaster.horizon
    if design := earlier(state.validations, folds, by, horizon, landmark):
        return state.validations[design]
    if not state.has_data:
        raise InputError(
            "This validation needs the data, and was not run before the fit was saved. A saved fit can be validated"
            " on another cohort, given as {@data}."
        )
    study, groups = state.analysis.study, None if by is None else Groups.of(state.analysis.study, by)
    held = random_folds(study, folds, record.seed) if groups is None else groups.held_out(study)
    refit = Refit(
        groups.hidden_in(study) if groups else study, state.analysis.settings, forecaster, _standard_predictors
    )
    scoring = Scoring(record.regression.predicts_risk, forecaster, study.outcome.cluster is not None)
    results = repeated(refit, held)

    notes, forecasts = groups.notes(study) if groups else [], {}
    for using in CHOICES:
        if all(using in result.forecasts for result in results):
            forecasts[using] = [result.forecasts[using] for result in results]
        else:
            template = "The {using} model is left out: it is too large, or cannot be fitted in every fold."
            notes.append(say(template, using=using))
    if unfinished := sum(not result.converged for result in results):
        notes.append(say("The search did not converge in {folds}.", folds=counted(unfinished, "fold")))
    column = groups.column if groups else None
    design = ValidationDesign(len(held), study.n_rows, study.n_events, horizon, column, landmark=forecaster.landmark)
    found = scored(design, scoring, forecasts, notes)
    return found if groups is None else replace(found, groups=_by_group(scoring, forecasts, groups.labels, held))


def random_folds(study: Study, folds: int, seed: int) -> list[Floats]:
    split = Folds(study, min(int(folds), _MOST_FOLDS), seed)
    if folds > (most := min(split.n_units, _MOST_FOLDS)):
        raise InputError("{folds:,} folds are too many. Use at most {most:,}.", about="folds", folds=folds, most=most)
    if study.outcome.n_scarcest < 2:
        raise InputError("Validation needs at least two rows with each outcome, so that every fold can be fitted.")
    return [weights for weights in map(split.held_out, range(split.count)) if weights.any()]


def external(state: State, data: object, by: object, horizon: float | None, landmark: float | None) -> ValidationScores:
    """On another cohort, which must have the best model's columns. It needs none of the rows that were fitted."""
    record, best = state.record, Predictor.of(state, "best")
    cohort = Cohort(data, record.coding, record.encoder, record.regression.outcome_rule)
    cohort.require(best.needs())
    predictors = _standard_predictors(state)
    for using in CHOICES:
        if using not in predictors:
            cohort.notes.append(
                say("The {using} model is left out: it is too large, or cannot be fitted.", using=using)
            )
        elif absent := cohort.lacks(predictors[using].needs()):
            template = "The {using} model is left out: the cohort lacks {absent}."
            cohort.notes.append(say(template, using=using, absent=listing(absent)))
            del predictors[using]

    widest = predictors.get("full") or predictors.get("average") or best
    cohort.compare(widest.candidates, predictors.get("average", best).slopes())
    given = {using: predictor.rows(cohort.frame) for using, predictor in predictors.items()}
    used, outcome = cohort.take(np.all([rows.is_known for rows in given.values()], axis=0))
    forecaster = forecaster_for(record).of(record, outcome, horizon, landmark)
    strata = cohort.strata_of_fit(outcome)
    if forecaster.horizon is not None and len(np.unique(outcome.patient)) == len(strata):
        # A stratum whose curve ends too soon gives no risk. With several rows a subject, it may be only a first period.
        last_time = best.event.baseline.steps.last_time
        strata = np.where(np.isin(strata, np.flatnonzero(last_time < forecaster.horizon)), len(last_time), strata)
    taken = {using: replace(rows.take(used), stratum=strata) for using, rows in given.items()}

    def forecasts_of(parts: list[Ints]) -> dict[str, list[Forecast]]:
        """Each part is judged as a cohort of its own."""
        return {
            using: [
                forecaster.forecast(predictor, outcome.take(part), taken[using].take(part).take, outcome.weights[part])
                for part in parts
            ]
            for using, predictor in predictors.items()
        }

    groups = None if by is None else Groups.among(cohort.frame.iloc[used], by, outcome.unit, record.coding)
    counts, scoring = (
        (int(outcome.weights.sum()), outcome.n_events),
        Scoring(record.regression.predicts_risk, forecaster),
    )
    design = ValidationDesign(
        0, *counts, forecaster.horizon, groups.column if groups else None, cohort.name, forecaster.landmark
    )
    found = scored(design, scoring, forecasts_of([np.arange(len(used))]), cohort.notes)
    found = replace(found, cohort=_described(widest, cohort.frame.iloc[used], outcome))
    if groups is None:
        return found
    parts = [np.flatnonzero(groups.codes == code) for code in range(len(groups.labels))]
    return replace(
        found, groups=_by_group(scoring, forecasts_of(parts), groups.labels, [outcome.weights[p] for p in parts])
    )


def _described(predictor: Predictor, frame: pd.DataFrame, outcome: Survival | Response) -> pd.DataFrame:
    """The cohort's values of the likeliest candidates that are one number or one factor."""
    record, weights = predictor.record, outcome.patient_shares
    likeliest = sorted(predictor.candidates, key=lambda term: -record.found.inclusion[term])[:_MOST_DESCRIBED]
    recipes = {term: record.encoder.recipe_of(term) for term in sorted(likeliest)}
    terms = tuple(term for term, (piece, *others) in recipes.items() if not others and not piece.knots)
    lines = {}
    for column, values in zip(record.columns_of(terms), record.encoder.encode(frame, terms), strict=True):
        if (is_known := ~np.isnan(values)).any():
            known, own = values[is_known], outcome.people[is_known]
            mean, fewest = np.average(known, weights=own), weights[is_known] @ (known != np.median(known))
            sd = np.sqrt(np.average((known - mean) ** 2, weights=own))
            lines[record.terms.columns[column]] = mean, sd, np.average(~is_known, weights=weights), fewest
    return pd.DataFrame(
        list(lines.values()), pd.Index(list(lines), dtype=str), ["mean", "sd", "missing", "fewest"], float
    )


def scored(
    design: ValidationDesign, scoring: Scoring, forecasts: dict[str, list[Forecast]], notes: list[Message]
) -> ValidationScores:
    tables = {using: scoring.pooled(parts) for using, parts in forecasts.items()}
    scores = {using: scoring.scores(parts, tables[using], design.by is None) for using, parts in forecasts.items()}
    parts = next(iter(forecasts.values()))
    if n := sum(part.table["weight"] @ part.table["predicted"].isna() for part in parts):
        template = (
            "The fit has no survival curve for the strata of {subjects}. They count only where scores are ranked."
        )
        notes = [*notes, say(template, subjects=counted(n, "subject"))]
    values, errors = values_and_errors(scores, "using")
    return ValidationScores(design, values, Curves.of(tables, design.horizon, scoring.is_risk), errors, notes=(*notes,))


def _by_group(
    scoring: Scoring, forecasts: dict[str, list[Forecast]], labels: Sequence[str], held: Sequence[Floats]
) -> pd.DataFrame | None:
    rows = []
    for group, label in enumerate(labels):
        for using, parts in forecasts.items():
            if (own := parts[group]).table["weight"].sum() >= FEWEST_PATIENTS:
                values, errors = values_and_errors({using: scoring.scores([own], scoring.pooled([own]))}, "using")
                scores = values.join(errors.add_suffix("_se")).iloc[0]
                rows.append({"group": label, "using": using, "n": int(held[group].sum()), **scores})
    return pd.DataFrame(rows) if rows else None
