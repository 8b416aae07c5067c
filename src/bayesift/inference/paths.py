"""Survival and risk for subjects whose values, or whose strata, change during follow-up."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.data import limits
from bayesift.data.names import resolve
from bayesift.data.values import columns
from bayesift.errors import InputError
from bayesift.inference.baseline import Baseline
from bayesift.inference.incidence import chosen_draws, cumulative_hazard, from_hazards, interval_ends
from bayesift.inference.noise import DRAWS
from bayesift.inference.predictor import Predictor, as_frame, check_level, check_times
from bayesift.inference.risk import RiskPredictor, long_table
from bayesift.messages import Column


def survival_along(predictor: Predictor, new: Any, id: str, times: Any, level: float) -> pd.DataFrame:
    table = _risk_along([predictor], [0], new, id, times, level)
    ends = {"risk": 1 - table["risk"], "lower": 1 - table["upper"], "upper": 1 - table["lower"]}
    return table.assign(**ends).rename(columns={"risk": "survival"})


def risk_along(risk: RiskPredictor, new: Any, id: str, times: Any, level: float) -> pd.DataFrame:
    return _risk_along(risk.causes, risk.shuffles, new, id, times, level)


def _risk_along(
    causes: list[Predictor], shuffles: list[int], new: Any, id: str, times: Any, level: float
) -> pd.DataFrame:
    """A row's values hold from its entry time until the subject's next row starts, and the last row's for good."""
    frame, level, predictor = as_frame(new), check_level(level), causes[0]
    baselines = [cause.baseline for cause in causes]
    times = predictor.default_times() if times is None else check_times(times)
    if (entry := predictor.record.coding.columns.get("entry")) is None:
        raise InputError("Survival along a path needs a fit to start-stop rows, with {@entry}.", about="id")
    subject, starts = (frame.iloc[:, place] for place in resolve([id, entry], frame.columns.tolist(), "column"))
    codes, labels = pd.factorize(subject)
    start = columns.numbers(starts)
    columns.reject(subject, codes < 0, "Every row of a path needs its subject. Fill it in.")
    columns.reject(starts, ~(start >= 0), "Every row of a path needs the time at which it starts, 0 or more.")
    if pd.MultiIndex.from_arrays([codes, start]).has_duplicates:
        raise InputError("Two rows of one subject have the same {entry}. Keep one of them.", entry=Column(entry))
    limits.check(len(frame) * len(times), limits.CELLS // 1000, "That makes {} points", "Ask for fewer at once.")

    designs, strata = (
        [cause.encode(frame) for cause in causes],
        predictor.record.encoder.strata(frame),
    )
    coefficients, out = [cause.mixture.draws.dense().T for cause in causes], np.empty((3, len(labels), len(times)))
    for code, rows in pd.Series(codes).groupby(codes).indices.items():
        rows = rows[np.argsort(start[rows])]
        ends = [interval_ends(baselines, stratum) for stratum in np.unique(strata[rows])]
        cuts = [cause.periods.cuts for cause in causes if cause.periods]
        grid, hazards = np.unique(np.concatenate([times, start[rows], *ends, *cuts])), []
        for cause, x, beta, shuffle in zip(causes, designs, coefficients, shuffles, strict=True):
            hazard = np.zeros((len(grid), DRAWS))
            for row, stop in zip(rows, [*start[rows[1:]], np.inf], strict=True):
                during = grid > start[row]
                accrued = _accrued(cause.baseline, strata[row], start[row], np.minimum(grid[during], stop), stop)
                score = cause.standardised_at(x[:, [row]], grid[during]) @ beta
                rises = np.diff(accrued, axis=0, prepend=0.0) * np.exp(np.minimum(score, 300))
                hazard[during] += np.cumsum(rises, axis=0)
            hazards.append(hazard[:, chosen_draws(shuffle)])
        risk = from_hazards(hazards)[np.searchsorted(grid, times)]
        out[0, code], out[1:, code] = risk.mean(axis=1), np.quantile(risk, [0.5 - level / 2, 0.5 + level / 2], 1)
    return long_table(labels, times, "risk", out)


def _accrued(baseline: Baseline, stratum: int, start: float, times: Floats, stop: float) -> Floats:
    """A stratum's baseline hazard from `start` to each time, by draw. It is missing past the stratum's follow-up.

    A stratum that is a period of time may end just short of `stop`, where the next row starts. That gap adds nothing.
    """
    last = baseline.last_time[stratum] if stratum < len(baseline.last_time) else -1.0
    times = np.append(start, times)
    if start < last and stop - last < 0.1 * (last - start):
        times = np.minimum(times, last)
    hazard = cumulative_hazard(baseline, stratum, times)
    return hazard[1:] - hazard[0]
