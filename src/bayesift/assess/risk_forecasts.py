"""Each subject's risk by a horizon where other causes compete."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.assess.forecasts import Forecast, log_hazards
from bayesift.assess.subjects import hazard_by_horizon
from bayesift.data.study import Survival
from bayesift.inference.incidence import cumulative_hazard, from_hazards
from bayesift.inference.predictor import Predictor
from bayesift.inference.risk import RiskPredictor

_PATH_INTERVALS = 12


def with_other_causes(
    forecast: Forecast, risk: RiskPredictor, designs: Sequence[Floats], outcome: Survival, strata: Ints, horizon: float
) -> Forecast:
    """The event's own forecast, with the cumulative incidence as its prediction. `designs` are by cause."""
    if not risk.others:
        return forecast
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
    return replace(forecast, table=forecast.table.assign(predicted=predicted))


def _along_paths(cause: Predictor, x: Floats, outcome: Survival, strata: Ints, ends: Floats, times: Floats) -> Floats:
    """By times and subjects, one cause's cumulative hazard since entry, at the mean of its coefficients."""
    assert outcome.entry is not None
    baseline, score = cause.baseline, log_hazards(cause, x)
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
