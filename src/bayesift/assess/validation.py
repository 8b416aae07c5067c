"""Validation of a posterior: the whole analysis repeated without some rows, or the fit as it stands on new ones."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.assess import forecasts
from bayesift.assess.folds import Folds, Groups, reweighted
from bayesift.assess.forecasts import Forecast
from bayesift.assess.measures import SMALLEST_LISTED, Curves, Scoring, ValidationDesign, earlier, values_and_errors
from bayesift.assess.risk_forecasts import log_likelihood, with_incidence
from bayesift.data.children.child import with_children_of
from bayesift.data.names import counted
from bayesift.data.outcomes.follow_up import check_horizon
from bayesift.data.saved import DesignSizes, require
from bayesift.data.study import Response, Study, Survival
from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES
from bayesift.inference.hazard import deaths_of
from bayesift.inference.predictor import Predictor
from bayesift.inference.record import Record
from bayesift.inference.risk import RiskPredictor
from bayesift.inference.state import MOST_FULL_COLUMNS, State
from bayesift.messages import Message, say
from bayesift.runtime.workers import Workers
from bayesift.search.analysis import Analysis
from bayesift.search.settings import Settings

CHOICES = ("average", "best", "full")
SCORE_NAMES = ("concordance", "auc", "rmse", "brier", "log_score", "calibration_slope", "observed_expected")
_MOST_FOLDS = 1000


@dataclass(frozen=True)
class ValidationScores:
    design: ValidationDesign
    scores: pd.DataFrame
    errors: pd.DataFrame
    curves: Curves
    groups: pd.DataFrame | None = None
    notes: tuple[Message, ...] = field(default_factory=tuple)

    def check_saved(self, sizes: DesignSizes) -> None:
        require(set(self.scores) <= set(SCORE_NAMES) and set(self.scores.index) <= set(CHOICES))
        require(self.scores.size > 0 and all(map(pd.Index.equals, self.scores.axes, self.errors.axes)))
        require(self.groups is None or {"group", "using", "n", *self.scores} <= set(self.groups))


@dataclass(frozen=True)
class _FoldResult:
    forecasts: dict[str, Forecast]
    converged: bool


def validate(state: State, folds: int, by: object, horizon: float | None) -> ValidationScores:
    """In folds or by groups. What was run before, even before the fit was saved, is not run again."""
    if state.analysis is not None:
        horizon = choose_horizon(state.analysis.study.outcome, horizon)
    if design := earlier(state.checks, folds, by, horizon):
        return state.checks[design]
    if state.analysis is None:
        raise InputError(
            "This validation needs the data, and was not run before the fit was saved. A saved fit can be validated"
            " on another cohort, given as {@data}."
        )
    return _in_folds(state, folds, horizon) if by is None else _by_group(state, by, horizon)


def _in_folds(state: State, folds: int, horizon: float | None) -> ValidationScores:
    study, record = state.data("Validation").study, state.record
    split = Folds(study, min(int(folds), _MOST_FOLDS), record.seed)
    if folds > (most := min(split.n_units, _MOST_FOLDS)):
        raise InputError("{folds:,} folds are too many. Use at most {most:,}.", about="folds", folds=folds, most=most)
    events, others = record.counts.events, record.counts.others or 0
    if events is not None and (min(events, others) if horizon is None else split.n_cases) < 2:
        raise InputError("Validation needs at least two rows with each outcome, so that every fold can be fitted.")
    held = [weights for weights in map(split.held_out, range(split.count)) if weights.any()]
    design = ValidationDesign(len(held), study.n_rows, events, horizon)
    return _gather(record, design, _repeat(state, study, held, horizon), [])


def _by_group(state: State, by: object, horizon: float | None) -> ValidationScores:
    study, record = state.data("Validation").study, state.record
    groups = Groups.of(study, by)
    held = [study.outcome.weights * (groups.codes == code) for code in range(len(groups.labels))]
    results = _repeat(state, groups.hidden_in(study), held, horizon)
    design = ValidationDesign(len(held), study.n_rows, record.counts.events, horizon, by=groups.column)
    found, scoring, rows = _gather(record, design, results, groups.notes(study)), scoring_of(record, horizon), []
    for label, result, weights in zip(groups.labels, results, held, strict=True):
        for using in found.scores.index:
            forecast = result.forecasts[using]
            if forecast.table["weight"].sum() >= SMALLEST_LISTED:
                scores = scoring.of_cohort(forecast, forecasts.pooled([forecast], horizon))
                values, errors = values_and_errors({using: scores}, "using")
                rows.append({"group": label, "using": using, "n": int(weights.sum()), **values.iloc[0]})
                rows[-1] |= errors.add_suffix("_se").iloc[0].to_dict()
    return replace(found, groups=pd.DataFrame(rows) if rows else None)


def choose_horizon(outcome: Survival | Response, given: float | None, latest: float = np.inf) -> float | None:
    """By default about the median time of the events, and no later than `latest`."""
    if not isinstance(outcome, Survival):
        if given is not None:
            raise InputError("A {@horizon} applies only to Cox regression.")
        return None
    if given is not None:
        return check_horizon(given, outcome)
    times, weights = outcome.time[outcome.event], outcome.weights[outcome.event]
    median = min(float(np.quantile(times, 0.5, weights=weights, method="inverted_cdf")), latest)
    rounded = float(f"{median:.2g}")
    return rounded if times.min() <= rounded < min(outcome.time.max(), latest) else median


def scoring_of(record: Record, horizon: float | None) -> Scoring:
    return Scoring(FAMILIES[record.family].predicts_risk, horizon, record.settings.ties or "efron")


def unpredicted(forecast_tables: Sequence[pd.DataFrame]) -> list[Message]:
    """A note on the subjects whose stratum has no survival curve, if there are any."""
    n = sum(table["weight"] @ table["predicted"].isna() for table in forecast_tables)
    template = "The fit has no survival curve for the strata of {subjects}. They count only where scores are ranked."
    return [say(template, subjects=counted(n, "subject"))] if n else []


def _repeat(state: State, study: Study, held: list[Floats], horizon: float | None) -> list[_FoldResult]:
    """`held` has, for each fold, the weight of each row that is left out."""
    settings, bare = state.data("Validation").settings, replace(study, frame=study.frame.iloc[:, :0])
    task, results = functools.partial(_one_fold, bare, replace(settings, progress=False), horizon), []
    with Workers(settings.jobs, settings.progress, "Validating") as workers:
        for result in workers.map(task, held):
            results.append(result)
            workers.report(len(results) / len(held))
    return results


def _one_fold(study: Study, settings: Settings, horizon: float | None, held: Floats) -> _FoldResult:
    weights = study.outcome.weights - held
    fitted = reweighted(study, weights)
    if fitted.n_events == 0:
        raise InputError("Once a fold is left out, there are no events to fit. Use more folds.")
    analysis = Analysis(fitted, settings, benefit_only=False)
    # The fold has chosen its own children, so the rows left out are given those.
    study = with_children_of(study, analysis.study)
    left_out = reweighted(study, held)
    state, found, outcome = State(Record.of(analysis), analysis), {}, left_out.outcome
    if isinstance(outcome, Survival):
        whole, without = deaths_of(study, settings.ties), deaths_of(fitted, settings.ties)
    for using in CHOICES:
        if using == "full" and study.terms.starts[study.terms.n_candidates] > MOST_FULL_COLUMNS:
            continue
        try:
            risk = RiskPredictor(state, using)
        except InputError:
            continue
        predictor = risk.event
        x = predictor.unknowns.of_study(left_out)
        if isinstance(outcome, Survival):
            assert horizon is not None
            # What the rows left out add to the log partial likelihood (Verweij and van Houwelingen 1993).
            everyone = predictor.unknowns.of_study(study)
            gain = log_likelihood(predictor, everyone, whole, settings.ties)
            gain -= log_likelihood(predictor, everyone[:, weights > 0], without, settings.ties)
            found[using] = forecasts.of_survival(predictor, x, outcome, outcome.stratum, horizon, gain)
            designs = [x, *(_design_of(cause, left_out) for cause in risk.others)]
            found[using] = with_incidence(found[using], risk, designs, outcome, outcome.stratum, horizon)
        else:
            found[using] = forecasts.of_responses(predictor, x, outcome)
    return _FoldResult(found, analysis.found.converged)


def _design_of(cause: Predictor, left_out: Study) -> Floats:
    """Each cause has chosen its own children."""
    return cause.unknowns.of_study(with_children_of(left_out, cause.state.data("Validation").study))


def _gather(
    record: Record, design: ValidationDesign, results: list[_FoldResult], notes: list[Message]
) -> ValidationScores:
    scoring, scores, tables = scoring_of(record, design.horizon), {}, {}
    for using in CHOICES:
        if all(using in result.forecasts for result in results):
            parts = [result.forecasts[using] for result in results]
            tables[using] = forecasts.pooled(parts, design.horizon)
            scores[using] = scoring.of_folds(parts, tables[using], equal=design.by is None)
        else:
            template = "The {using} model is left out: it is too large, or cannot be fitted in every fold."
            notes.append(say(template, using=using))
    notes += unpredicted([part.table for part in parts])
    if unfinished := sum(not result.converged for result in results):
        notes.append(say("The search did not converge in {folds}.", folds=counted(unfinished, "fold")))
    curves = Curves.of(tables, design.horizon, scoring.is_risk)
    return ValidationScores(design, *values_and_errors(scores, "using"), curves, notes=tuple(notes))
