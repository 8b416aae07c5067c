"""Survival for subjects whose values, or whose strata, change during follow-up."""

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
from bayesift.inference.noise import DRAWS
from bayesift.inference.predictor import Predictor, as_frame, check_level, check_times
from bayesift.messages import Column


def survival_along(predictor: Predictor, new: Any, id: str, times: Any, level: float) -> pd.DataFrame:
    """A row's values hold from its entry time until the subject's next row starts, and the last row's for good."""
    frame, level, baseline = as_frame(new), check_level(level), predictor.baseline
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

    x, strata = predictor.standardised(predictor.encode(frame)), predictor.record.encoder.strata(frame)
    coefficients, out = predictor.mixture.draws.dense().T, np.empty((3, len(labels), len(times)))
    for code, rows in pd.Series(codes).groupby(codes).indices.items():
        rows, hazard = rows[np.argsort(start[rows])], np.zeros((len(times), DRAWS))
        for row, stop in zip(rows, [*start[rows[1:]], np.inf], strict=True):
            during = times > start[row]
            accrued = _accrued(baseline, strata[row], start[row], np.minimum(times[during], stop), stop)
            hazard[during] += accrued * np.exp(np.minimum(x[row] @ coefficients, 300))
        survival = np.exp(-hazard)
        out[0, code], out[1:, code] = (
            survival.mean(axis=1),
            np.quantile(survival, [0.5 - level / 2, 0.5 + level / 2], 1),
        )
    table = {"row": labels.repeat(len(times)), "time": np.tile(times, len(labels))}
    return pd.DataFrame(table | dict(zip(("survival", "lower", "upper"), out.reshape(3, -1), strict=True)))


def _accrued(baseline: Baseline, stratum: int, start: float, times: Floats, stop: float) -> Floats:
    """A stratum's baseline hazard from `start` to each time, by draw. It is missing past the stratum's follow-up.

    A stratum that is a period of time may end just short of `stop`, where the next row starts. That gap adds nothing.
    """
    last = baseline.last_time[stratum] if stratum < len(baseline.last_time) else -1.0
    times = np.append(start, times)
    if start < last and stop - last < 0.1 * (last - start):
        times = np.minimum(times, last)
    steps, which = np.unique(baseline.steps_at(stratum, times), return_inverse=True)
    hazard = np.where(steps[:, None] == -1, np.zeros(DRAWS), np.nan)
    if (steps >= 0).any():
        hazard[steps >= 0] = np.exp(baseline.log_hazard(stratum, steps[steps >= 0]), dtype=float)
    return hazard[which[1:]] - hazard[which[0]]
