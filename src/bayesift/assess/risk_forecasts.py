"""Each subject's risk by a horizon where other causes compete, or effects change with time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.assess.forecasts import Forecast, log_hazards
from bayesift.assess.subjects import hazard_by_horizon
from bayesift.data.study import Survival
from bayesift.inference.hazard import Deaths
from bayesift.inference.incidence import cumulative_hazard, from_hazards
from bayesift.inference.predictor import Predictor
from bayesift.inference.risk import RiskPredictor

_PATH_INTERVALS = 12


def log_likelihood(predictor: Predictor, x: Floats, deaths: Deaths, ties: str) -> float:
    """The log partial likelihood of the rows behind `deaths`, at the mean of the coefficients."""
    outcome, _, score = _by_period(predictor, x, deaths.outcome)
    return (deaths if outcome is deaths.outcome else Deaths(outcome, ties)).log_likelihood(score)


def _by_period(predictor: Predictor, x: Floats, outcome: Survival) -> tuple[Survival, Ints, Floats]:
    """Follow-up in pieces with a constant log hazard each: the pieces, their rows and those log hazards."""
    if predictor.periods is None:
        return outcome, np.arange(len(outcome.time)), log_hazards(predictor, x)
    pieces, rows, _ = predictor.periods.split(outcome)
    return pieces, rows, predictor.standardised_at(x[:, rows], pieces.time) @ predictor.mixture.draws.mean()


def with_incidence(
    forecast: Forecast, risk: RiskPredictor, designs: Sequence[Floats], outcome: Survival, strata: Ints, horizon: float
) -> Forecast:
    """The event's own forecast, with the cumulative incidence as its prediction. `designs` are by cause."""
    if risk.is_proportional:
        return forecast
    pieces, _, score = _by_period(risk.event, designs[0], outcome)
    last_time, first = risk.event.baseline.last_time, forecast.table["first_row"].to_numpy()
    # Where the fitted rows' follow-up ends sooner, their last estimate has to serve.
    ends = np.minimum(np.append(last_time, -1.0)[np.minimum(strata, len(last_time))], horizon)
    if outcome.entry is None:
        predicted = np.full(len(first), np.nan)
        for end, members in forecast.table.groupby(ends[first]).indices.items():
            if end >= 0:
                rows = first[members]
                own = [x[:, rows] for x in designs]
                predicted[members] = risk.curves(own, strata[rows], np.array([end]), None)[0, :, 0]
    else:
        passed = outcome.time[(outcome.event | outcome.competed) & (outcome.time < horizon)]
        times = np.unique([*np.quantile([*passed, horizon], np.linspace(0, 1, _PATH_INTERVALS)[1:]), horizon])
        hazards = [
            _along_paths(cause, x, outcome, strata, ends, times) for cause, x in zip(risk.causes, designs, strict=True)
        ]
        predicted = np.where(ends[first] >= 0, from_hazards(hazards)[-1], np.nan)
    return replace(forecast, table=forecast.table.assign(predicted=predicted), hazards=(pieces, score))


def _along_paths(cause: Predictor, x: Floats, outcome: Survival, strata: Ints, ends: Floats, times: Floats) -> Floats:
    """By times and subjects, one cause's cumulative hazard since entry, at the mean of its coefficients."""
    outcome, whole_rows, score = _by_period(cause, x, outcome)
    assert outcome.entry is not None
    baseline, strata, ends = cause.baseline, strata[whole_rows], ends[whole_rows]
    by_entry, by_exit, by_time = np.zeros(len(score)), np.zeros(len(score)), np.zeros((len(times), len(score)))
    for stratum, rows in pd.Series(strata).groupby(strata).indices.items():
        if (end := ends[rows[0]]) >= 0 and (whole := cumulative_hazard(baseline, stratum, np.array([end]))).all():
            typical = np.exp(np.log(whole).mean())
            by_entry[rows] = typical * baseline.accrued(stratum, outcome.entry[rows], end)
            by_exit[rows] = typical * baseline.accrued(stratum, outcome.time[rows], end)
            by_time[:, rows] = typical * baseline.accrued(stratum, times, end)[:, None]
    return np.array(
        [hazard_by_horizon(outcome, score, np.minimum(by_entry, by), np.minimum(by_exit, by), by) for by in by_time]
    )
