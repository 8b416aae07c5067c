"""What one choice of models predicts for rows that it was not fitted to, beside what happened to them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from bayesift.arrays import Floats, Ints
from bayesift.assess import metrics
from bayesift.assess.metrics import UNKNOWN, Measurement
from bayesift.assess.scoring import dispersion_of
from bayesift.assess.subjects import by_subject, hazard_by_horizon
from bayesift.data.outcomes.follow_up import fates
from bayesift.data.study import Response, Survival
from bayesift.errors import InputError
from bayesift.families.matched import expected_cases
from bayesift.families.registry import FAMILIES, GLM_FAMILIES
from bayesift.inference import new_cluster
from bayesift.inference.hazard import Deaths
from bayesift.inference.predictor import Predictor
from bayesift.inference.state import Choice, State

_DENSITY_CELLS = 2_000_000


@dataclass(frozen=True)
class Forecast:
    table: pd.DataFrame
    """`predicted` and `weight` with either `y`, or `entry`, `time`, `event` and `competed` for each subject."""
    log_score: Measurement
    units: float
    """What the log score is a mean over: the rows, the matched sets, or for Cox regression the events."""
    hazards: tuple[Survival, Floats] | None = None
    """For Cox regression, the rows' follow-up and predicted log hazards."""


def of_responses(predictor: Predictor, x: Floats, outcome: Response) -> Forecast:
    """`x` has the predictor's columns by rows."""
    if outcome.matched is not None:
        return of_matched(log_hazards(predictor, x), outcome)
    predicted = predictor.responses(x, outcome.offset, None)[0]
    log_score = metrics.mean(_log_densities(predictor, x, outcome, predicted), outcome.weights)
    return Forecast(response_table(predicted, outcome), log_score, outcome.weights.sum())


def of_matched(score: Floats, outcome: Response) -> Forecast:
    """Each person's chance of being a case, given how many the set has. Sets of one kind alone are left out."""
    assert outcome.matched is not None
    people = outcome.weights if outcome.trials is None else outcome.weights * outcome.trials
    cases = outcome.weights * outcome.y
    is_used = (np.bincount(outcome.matched, cases) * np.bincount(outcome.matched, people - cases) > 0)[outcome.matched]
    log_score, expected = UNKNOWN, np.zeros(len(score))
    if n_sets := len(np.unique(outcome.matched[is_used])):
        log_likelihood, expected = expected_cases(outcome, score)
        log_score = Measurement(log_likelihood / n_sets, np.nan)
    table = response_table(expected / people, replace(outcome, weights=outcome.weights * is_used))
    # For ranking, a set is a stratum in which the cases die at the time at which the controls are censored.
    weights, is_case = np.concatenate([cases, people - cases]), np.repeat([True, False], len(score))
    rows, total = np.flatnonzero(weights), score if outcome.offset is None else score + outcome.offset
    set_of = np.unique(np.tile(outcome.matched, 2)[rows], return_inverse=True)[1]
    ranked = Survival(np.ones(len(rows)), is_case[rows], weights[rows], set_of)
    return Forecast(table, log_score, n_sets, (ranked, np.tile(total, 2)[rows]))


def response_table(predicted: Floats, outcome: Response) -> pd.DataFrame:
    """Successes out of trials become weighted rows of yes and no."""
    table = pd.DataFrame({"predicted": predicted, "weight": outcome.weights, "y": outcome.y})
    if outcome.trials is not None:
        counts = {1.0: outcome.y, 0.0: outcome.trials - outcome.y}
        table = pd.concat([table.assign(y=y, weight=outcome.weights * n) for y, n in counts.items()], ignore_index=True)
    return table[table["weight"] > 0]


def _log_densities(predictor: Predictor, x: Floats, outcome: Response, predicted: Floats) -> Floats:
    if outcome.kind == "binary" and outcome.trials is None:
        return np.log(np.maximum(np.where(outcome.y > 0, predicted, 1 - predicted), 1e-8))
    try:
        spread = dispersion(predictor.state, predictor.choice)
    except InputError:
        # A file of the first format does not hold the dispersion.
        return np.full(len(predicted), np.nan)
    # The mean over many rows is steady with fewer draws for each.
    draws = predictor.mixture.draws.dense()[: int(np.clip(5_000_000 // len(predicted), 100, 1000))]
    if predictor.cluster_size:
        draws[:, 0] += new_cluster.intercepts(predictor.cluster_size)[: len(draws)]
    design, total = predictor.standardised(x).T, np.full(len(predicted), -np.inf)
    for part in np.array_split(draws, min(len(draws), 1 + len(draws) * len(predicted) // _DENSITY_CELLS)):
        eta = part @ design + (0 if outcome.offset is None else outcome.offset)
        total = np.logaddexp(
            total, special.logsumexp(GLM_FAMILIES[outcome.family].log_density(outcome, eta, spread), axis=0)
        )
    return total - np.log(len(draws))


def dispersion(state: State, choice: Choice) -> float:
    """The family's own, such as the residual variance, or 1 if it has none. The average takes the best model's."""
    if not FAMILIES[state.record.family].has_dispersion:
        return 1.0
    model = state.record.found.models[0] if choice == "average" else choice
    return state.once(("dispersion", choice), "The log score", lambda on: dispersion_of(on.problem.modes(model)) or 1.0)


def log_hazards(predictor: Predictor, x: Floats) -> Floats:
    return predictor.standardised(x) @ predictor.mixture.draws.mean()


def of_survival(
    predictor: Predictor, x: Floats, outcome: Survival, strata: Ints, horizon: float, log_likelihood: float
) -> Forecast:
    """Each subject's risk from entry to the horizon. It is missing where the fit has no curve for the stratum.

    `strata` are the rows' positions among the fit's, and `log_likelihood` is what the rows add to the partial one.
    """
    baseline, score, table = predictor.baseline, log_hazards(predictor, x), by_subject(outcome)
    # Where the fitted rows' follow-up ends sooner, their last estimate has to serve.
    ends = np.minimum(np.append(baseline.last_time, -1.0)[np.minimum(strata, len(baseline.last_time))], horizon)
    first, survival = table["first_row"].to_numpy(), np.full(len(table), np.nan)
    for end, members in table.groupby(ends[first]).indices.items():
        if end >= 0:
            rows = first[members]
            survival[members] = predictor.curves(x[:, rows], strata[rows], np.array([end]), None)[0, :, 0]
    if outcome.entry is not None:
        by_entry, by_exit, by_end = np.zeros((3, len(score)))
        for stratum, rows in pd.Series(strata).groupby(strata).indices.items():
            end = ends[rows[0]]
            if end >= 0 and (step := baseline.steps_at(stratum, np.array([end]))) >= 0:
                by_end[rows] = np.exp(baseline.log_hazard(stratum, step).mean(dtype=float))
                by_entry[rows] = by_end[rows] * baseline.accrued(stratum, outcome.entry[rows], end)
                by_exit[rows] = by_end[rows] * baseline.accrued(stratum, outcome.time[rows], end)
        # The first row's survival is a posterior mean. The rest of the path scales its hazard.
        along_path = hazard_by_horizon(outcome, score, by_entry, by_exit, by_end)
        held_fixed = (np.exp(np.clip(score, -100, 100)) * by_end)[first]
        scaled = new_cluster.survival_at_ratio(survival, along_path / np.maximum(held_fixed, 1e-300), baseline.frailty)
        survival = np.where((held_fixed > 1e-3) | np.isnan(survival), scaled, np.exp(-along_path))
    events = outcome.weights[outcome.event].sum()
    log_score = Measurement(log_likelihood / events, np.nan) if events else UNKNOWN
    if baseline.frailty and events:
        score = score * _attenuation(outcome, score, baseline.frailty)
    return Forecast(table.assign(predicted=1 - survival), log_score, events, (outcome, score))


def _attenuation(outcome: Survival, score: Floats, frailty: float) -> float:
    """About the share of a log hazard ratio that shows across clusters, as the frail leave the risk set first.

    For a patient whose survival is S, it is S to the power of the frailties' variance. Repeated events remove no one.
    """
    if outcome.subject is not None and np.bincount(outcome.subject, outcome.event).max() > 1:
        return 1.0
    deaths = Deaths(outcome, "breslow")
    risks = deaths.risks(score)
    hazard = risks / outcome.weights * deaths.exposure(deaths.count / deaths.rates(risks))
    if outcome.subject is not None:
        hazard = np.bincount(outcome.subject, hazard).astype(float)[outcome.subject]
    return float(np.average(np.exp(-(frailty**2) * hazard), weights=outcome.weights * outcome.event))


def pooled(forecasts: list[Forecast], horizon: float | None) -> pd.DataFrame:
    """The rows that have a prediction, each with its `fold`, its outcome `y` and its `censoring_weight`."""
    table = pd.concat([forecast.table.assign(fold=fold) for fold, forecast in enumerate(forecasts)], ignore_index=True)
    table = table[table["predicted"].notna()]
    if horizon is None:
        return table.assign(censoring_weight=1.0)
    table = table[table["entry"] < horizon]
    time, event, weight, entry = (table[name].to_numpy() for name in ("time", "event", "weight", "entry"))
    outcome = Survival(
        time, event, weight, np.zeros(len(time), np.int64), entry, cause=table["competed"].to_numpy(np.int64)
    )
    happened, censoring_weight = fates(outcome, horizon)
    return table.assign(y=happened.astype(float), censoring_weight=censoring_weight)
