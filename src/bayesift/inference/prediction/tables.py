"""Predictions for the user's new rows, as frames."""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesift.data import limits
from bayesift.data.new_rows import unlike_study, warn_of
from bayesift.data.options import check_number
from bayesift.errors import InputError, InputWarning
from bayesift.inference.hazards.steps import curve_limit
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.prediction.rows import Rows, as_frame, check_level, check_times, read_paths
from bayesift.messages import quote, say

_USERS_FRAME = 3
"""How far up the stack the user's call is, for a warning."""


def responses(predictor: Predictor, new: object, level: float) -> pd.DataFrame:
    frame, level = as_frame(new), check_level(level)
    warn_of(unlike_study(predictor.record.encoder, frame, predictor.candidates, predictor.slopes()), _USERS_FRAME)
    if grades := predictor.record.coding.grade_labels:
        chances = predictor.chances(predictor.rows(frame), level).reshape(3, -1)
        table = {"row": frame.index.to_flat_index().repeat(len(grades)), "grade": np.tile(grades, len(frame))}
        return pd.DataFrame(table | dict(zip(("probability", "lower", "upper"), chances, strict=True)))
    summary = predictor.responses(predictor.rows(frame), level)
    return pd.DataFrame(summary.T, frame.index, ["mean", "lower", "upper"])


def curves(
    predictor: Predictor,
    new: object,
    times: ArrayLike | None,
    level: float,
    id: str | None,
    of: str,
    given: ArrayLike | None = None,
) -> pd.DataFrame:
    """The "risk" or the "survival", with a row for each time and each row of `new`, or each subject in it."""
    record, frame, level = predictor.record, as_frame(new), check_level(level)
    rows, labels = _followed_rows(predictor, frame), frame.index.to_flat_index()
    grid = predictor.default_times() if times is None else check_times(times)
    limits.check(len(frame) * len(grid), limits.CELLS // 10, "That makes {} points", "Ask for fewer at once.")
    if id is not None:
        labels, subject, start = read_paths(frame, id, record.coding)
        # Paths of one row each, from the beginning, are plain rows.
        if len(labels) < len(frame) or start.any():
            rows = rows.as_paths(subject, start)
    if given is not None:
        since = check_times(given, "given")
        if len(since) not in (1, len(labels)):
            raise InputError("{@given} must be one time, or one for each of the {n:,} curves.", n=len(labels))
        rows = rows.since(np.broadcast_to(since, len(labels)))
    summary = predictor.risks(rows, grid, level)

    if record.has_round_curves and not predictor.event.state.has_data and times is not None:
        is_known, end = ~np.isnan(summary[0]), record.counts.last_time or 0
        if (is_known.any(axis=1) & ~is_known.all(axis=1)).any() or (grid > end).any():
            warnings.warn(InputWarning(curve_limit(end)), stacklevel=_USERS_FRAME)
    mean, lower, upper = summary.reshape(3, -1)
    if of == "survival":
        np.subtract(1, summary, out=summary)
        mean, upper, lower = summary.reshape(3, -1)
    table = {"row": labels.repeat(len(grid)), "time": np.tile(grid, len(labels))}
    if not record.regression.has_baseline:
        table["extrapolated"] = np.tile(grid > (record.counts.last_time or 0), len(labels))
    return pd.DataFrame(table | {of: mean, "lower": lower, "upper": upper}, copy=False)


def survival_times(predictor: Predictor, new: object, horizon: float | None, level: float) -> pd.DataFrame:
    record, frame, level = predictor.record, as_frame(new), check_level(level)
    rows, steps = _followed_rows(predictor, frame), predictor.event.baseline.steps
    last = record.counts.last_time or 0.0
    end = min((steps.end_of(stratum) for stratum in np.unique(rows.stratum).tolist()), default=last)
    horizon = min(end, last) if horizon is None else horizon
    check_number("horizon", horizon, above=0)
    if horizon > end:
        raise InputError("{@horizon} must be within these rows' follow-up, which ends at {end:,.10g}.", end=end)
    mean, upper, lower = horizon - predictor.time_lost(rows, horizon, level)
    table = {"restricted_mean": mean, "restricted_mean_lower": lower, "restricted_mean_upper": upper}
    median, upper, lower = predictor.median_times(rows, level)
    table |= {
        "median": median,
        "median_lower": lower,
        "median_upper": upper,
        "horizon": np.full(len(frame), horizon, float),
    }
    if not record.regression.has_baseline:
        table["extrapolated"] = (horizon > last) | (median > last)
    return pd.DataFrame(table, frame.index)


def _followed_rows(predictor: Predictor, frame: pd.DataFrame) -> Rows:
    """New rows for a prediction over time, after any warnings about them."""
    record = predictor.record
    if record.has_round_curves and record.counts.last_time == 0:
        raise InputError(curve_limit(0))
    warn_of(unlike_study(record.encoder, frame, predictor.candidates, predictor.slopes()), _USERS_FRAME + 1)
    for cause in predictor.causes[1:]:
        if not cause.record.found.converged:
            template = "Not converged: the search for the models of cause {label}, on which the risks depend."
            warnings.warn(InputWarning(say(template, label=quote(cause.state.label))), stacklevel=_USERS_FRAME + 1)
    return predictor.rows(frame, record.encoder.strata(frame))
