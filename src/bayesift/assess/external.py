"""A result as it stands, scored on another cohort. It needs none of the rows that it was fitted to."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayesift.assess import forecasts
from bayesift.assess.decision_validation import Calls, ValidatedUtility, gather
from bayesift.assess.measures import Curves, ValidationDesign, values_and_errors
from bayesift.assess.risk_forecasts import log_likelihood, with_incidence
from bayesift.assess.validation import CHOICES, ValidationScores, choose_horizon, scoring_of, unpredicted
from bayesift.data.cohort import Cohort
from bayesift.data.names import listing
from bayesift.data.study import Survival
from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES, GLM_FAMILIES
from bayesift.inference.decision_record import DecisionRecord
from bayesift.inference.hazard import Deaths
from bayesift.inference.risk import RiskPredictor
from bayesift.inference.state import MOST_FULL_COLUMNS, State
from bayesift.messages import say
from bayesift.scores.utility.cases import Cases


def of_posterior(state: State, data: object, horizon: float | None) -> ValidationScores:
    record, family = state.record, GLM_FAMILIES.get(state.record.family)
    if FAMILIES[record.family].is_matched:
        family = GLM_FAMILIES["binomial"]
    cohort = Cohort(data, record.coding, record.encoder, None if family is None else family.outcome_rule)
    predictors = _predictors(state, cohort)
    designs = {using: predictor.encode(cohort.frame) for using, predictor in predictors.items()}
    rows, outcome = cohort.take(~np.any([np.isnan(x).any(axis=0) for own in designs.values() for x in own], axis=0))
    latest = record.counts.last_time or 0.0
    horizon = choose_horizon(outcome, horizon, latest or np.inf)
    scoring, found = scoring_of(record, horizon), {}
    if isinstance(outcome, Survival):
        assert horizon is not None
        if horizon > latest > 0:
            raise InputError("The fit's survival curves end at {end:,.10g}. Choose an earlier {@horizon}.", end=latest)
        deaths, strata, events = Deaths(outcome, scoring.ties), cohort.strata_of_fit(outcome), outcome.event
        for using, risk in predictors.items():
            predictor, by_cause = risk.event, [x[:, rows] for x in designs[using]]
            x, last_time = by_cause[0], predictor.baseline.last_time
            if outcome.subject is None:
                # A stratum whose curve ends too soon gives no risk. Along a path, it may be only the first period.
                strata = np.where(np.isin(strata, np.flatnonzero(last_time < horizon)), len(last_time), strata)
            fit = log_likelihood(predictor, x, deaths, scoring.ties)
            found[using] = forecasts.of_survival(predictor, x, outcome, strata, horizon, fit)
            found[using] = with_incidence(found[using], risk, by_cause, outcome, strata, horizon)
        n_events: int | None = int(outcome.weights @ events)
    else:
        for using, risk in predictors.items():
            found[using] = forecasts.of_responses(risk.event, designs[using][0][:, rows], outcome)
        n_events = int(outcome.weights @ outcome.y) if outcome.kind == "binary" else None
    design = ValidationDesign(0, int(outcome.weights.sum()), n_events, horizon, cohort=cohort.name)
    tables = {using: forecasts.pooled([forecast], horizon) for using, forecast in found.items()}
    scores = {using: scoring.of_cohort(forecast, tables[using]) for using, forecast in found.items()}
    notes = (*cohort.notes, *unpredicted([next(iter(found.values())).table]))
    curves = Curves.of(tables, horizon, scoring.is_risk)
    return ValidationScores(design, *values_and_errors(scores, "using"), curves, notes=notes)


def _predictors(state: State, cohort: Cohort) -> dict[str, RiskPredictor]:
    """The choices of models whose columns the cohort has. It must have those of the best model."""
    best = RiskPredictor(state, "best")
    cohort.require(best.needs())
    state.record.encoder.warn_of_far_values(cohort.frame, best.event.terms, stacklevel=4)
    predictors = {}
    for using in CHOICES:
        if using == "full" and len(state.record.sd) > MOST_FULL_COLUMNS:
            continue
        try:
            predictor = RiskPredictor(state, using)
        except InputError:
            cohort.notes.append(say("The {using} model is left out: it cannot be fitted.", using=using))
            continue
        if absent := cohort.lacks(predictor.needs()):
            template = "The {using} model is left out: the cohort lacks {absent}."
            cohort.notes.append(say(template, using=using, absent=listing(absent)))
        else:
            predictors[using] = predictor
    return predictors


def of_decision(record: DecisionRecord, data: object) -> ValidatedUtility:
    best, horizon = record.models[0], record.horizon
    rule = GLM_FAMILIES["binomial"].outcome_rule if horizon is None else None
    cohort = Cohort(data, record.coding, record.encoder, rule)
    cohort.require(record.sources(best))
    record.encoder.warn_of_far_values(cohort.frame, best, stacklevel=3)
    x = record.encoder.encode(cohort.frame, best)
    rows, outcome = cohort.take(~np.isnan(x.sum(axis=0)))
    calls = Calls(Cases.of(outcome, horizon), record.names(best), float(record.cutoff[0]))
    calls.add("chosen", record.rule, x[:, rows], record.payoffs, record.costs.of(best))
    # Everything is scored too if the cohort has all of it, so that both are judged on the same rows.
    if record.everything and not cohort.lacks(record.sources(record.all_terms)):
        x = record.encoder.encode(cohort.frame, record.all_terms)[:, rows]
        if not np.isnan(x).any():
            calls.add("everything", record.everything, x, record.payoffs, record.costs.of(record.all_terms))
    design = ValidationDesign(0, int(outcome.weights.sum()), calls.cases.n_events, horizon, cohort=cohort.name)
    return replace(gather(design, [calls], record.payoffs), notes=tuple(cohort.notes))
