"""Whether predictions can be taken at their face value, and what acting on them would gain.

Tables are those of `forecasts.py`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from bayesift.arrays import Floats, Ints, joined
from bayesift.assess import metrics
from bayesift.assess.metrics import UNKNOWN, Measurement
from bayesift.data.disclosure import FEWEST_PATIENTS, round_multiples, round_step_below, rounded
from bayesift.data.study import Response, Survival
from bayesift.families import binomial
from bayesift.families.base import BoundFamily
from bayesift.families.family import Family, LikelihoodOptions
from bayesift.scores.modes import maximum_likelihood

GROUP_COLUMNS = ["predicted", "observed", "lower", "upper", "n"]
CURVE_COLUMNS = GROUP_COLUMNS[:-1]
THRESHOLDS = np.arange(1, 100) / 100

_FLAT = 1e-9
_SMALLEST_GROUP = 30
_CURVE_POINTS, _CURVE_BINS = 30, 500
_POOLED_ROWS = 2 * FEWEST_PATIENTS
"""A shared decision curve bends only at thresholds with this many rows between them."""
_MOST_TIMES = 2000
_SPREAD_BINS = 15


def observed_over_expected(table: pd.DataFrame) -> Measurement:
    expected = metrics.mean(*_columns(table, "predicted", "weight")).value
    observed = metrics.mean(*_columns(table, "y", "weight", "censoring_weight"))
    return Measurement(observed.value / expected, observed.error / expected) if expected > 0 else UNKNOWN


def spread(table: pd.DataFrame) -> pd.DataFrame:
    """A histogram of the predictions, on round edges. The most extreme count in the outer bins."""
    predicted, weight = _columns(table, "predicted", "weight")
    low, high = np.quantile(predicted, [0.005, 0.995])
    step = round_step_below(max(high - low, _FLAT) / _SPREAD_BINS)
    bins, which = np.unique(np.floor(np.clip(predicted, low, high) / step), return_inverse=True)
    starts, ends = (rounded(edges * step, step) for edges in (bins, bins + 1))
    return pd.DataFrame({"start": starts, "end": ends, "n": np.bincount(which, weight)})


def logistic_slope(table: pd.DataFrame) -> Measurement:
    """Of the outcome on the predicted log odds. There is none if these only differ by fold, or separate the classes."""
    score = special.logit(table["predicted"].clip(1e-12, 1 - 1e-12))
    if not score.groupby(table["fold"]).std().max() > _FLAT:
        return UNKNOWN
    y, weight = _columns(table, "y", "weight")
    if not 0 < weight @ y < weight.sum():
        return UNKNOWN
    outcome = Response("binomial", "binary", y.astype(float), weight.astype(float))
    return _slope(binomial.Binomial().bind(outcome, LikelihoodOptions()), score.to_numpy())


def survival_slope(folds: Sequence[tuple[Survival, Floats]], family: Family[Survival], ties: str) -> Measurement:
    """Of the family's linear predictor on the predicted one, given each fold's outcome and score. Folds are strata."""
    folds = [(outcome, score) for outcome, score in folds if outcome.event.any()]
    if not max((score.std() for _, score in folds), default=0) > _FLAT:
        return UNKNOWN
    outcomes, scores = zip(*folds, strict=True)
    # One fold's model may have an effect that changes, and so have its follow-up in episodes, where another's has not.
    has_entry = any(one.entry is not None for one in outcomes)
    parts = [
        replace(
            one,
            stratum=one.stratum * len(folds) + fold,
            entry=np.full(len(one.time), -1.0) if has_entry and one.entry is None else one.entry,
            subject=None,
            censor_time=None,
        )
        for fold, one in enumerate(outcomes)
    ]
    return _slope(family.bind(joined(parts), LikelihoodOptions(ties)), np.concatenate(scores))


def _slope(family: BoundFamily, score: Floats) -> Measurement:
    (slope,), (error,), exists = maximum_likelihood(family, score[None])
    return Measurement(slope, error) if exists and error > 0 else UNKNOWN


def groups(table: pd.DataFrame, horizon: float | None, is_risk: bool) -> pd.DataFrame:
    """Observed against predicted, with 95% intervals, in up to ten groups of about equal weight."""
    predicted, y, weight = _columns(table, "predicted", "y", "weight")
    group = _equal_groups(predicted, weight, int(np.clip(weight.sum() // _SMALLEST_GROUP, 2, 10)))
    n = np.bincount(group, weight)
    observed = _observed(table, horizon, group, len(n), nested=False)
    variance = None if is_risk else np.bincount(group, weight * (y - observed[group]) ** 2) / n
    ends = _interval(observed, variance, n / _censoring_loss(table, observed))
    columns = np.bincount(group, weight * predicted) / n, observed, *ends, n.astype(np.int64)
    return pd.DataFrame(dict(zip(GROUP_COLUMNS, columns, strict=True)))


def curve(table: pd.DataFrame, is_risk: bool) -> pd.DataFrame:
    """Observed against predicted by local linear regression with tricube weights, and its pointwise 95% band."""
    table = table[table["censoring_weight"] > 0]
    predicted, y, weight, censoring_weight = _columns(table, "predicted", "y", "weight", "censoring_weight")
    n = weight.sum()
    if n < 4 * FEWEST_PATIENTS:
        return pd.DataFrame(np.empty((0, len(CURVE_COLUMNS))), columns=CURVE_COLUMNS)
    # Rows with nearly the same prediction are pooled, so that the work does not grow with their number.
    group, stands_for = _equal_groups(predicted, weight, _CURVE_BINS), weight * censoring_weight
    mass = np.bincount(group, stands_for)
    x, means, squares = (np.bincount(group, stands_for * values) / mass for values in (predicted, y, y**2))
    # The curve is given at round points, and stops short of each end, where it would show single patients.
    edge = max(FEWEST_PATIENTS / n, 0.01)
    first, last = np.quantile(predicted, [edge, 1 - edge], weights=weight, method="inverted_cdf")
    points = (
        round_multiples(round_step_below((last - first) / _CURVE_POINTS), first, last)
        if last > first
        else np.array([first])
    )

    distance = x - points[:, None]
    span = np.clip(0.75 * (n / 1000) ** -0.2, 0.3, 0.75)
    reach = np.quantile(np.abs(distance), span, axis=1, weights=mass, method="inverted_cdf", keepdims=True)
    local = mass * (1 - np.minimum(np.abs(distance) / (1.001 * reach + 1e-300), 1) ** 3) ** 3
    local /= local.sum(axis=1, keepdims=True)
    centre = np.sum(local * distance, axis=1, keepdims=True)
    spread = np.sum(local * (distance - centre) ** 2, axis=1, keepdims=True)
    tilt = np.divide(centre, spread, out=np.zeros_like(spread), where=spread > 1e-6 * reach**2)
    shares = local * (1 - tilt * (distance - centre))

    observed, effective_n = shares @ means, 1 / (shares**2 @ (1 / mass))
    if is_risk:
        observed, variance = observed.clip(0, 1), None
        effective_n /= _censoring_loss(table, observed)
    else:
        on_curve = np.interp(x, points, observed - points) + x
        variance = shares**2 @ (np.maximum(squares - 2 * means * on_curve + on_curve**2, 0) / mass) * effective_n
    return pd.DataFrame(
        dict(zip(CURVE_COLUMNS, (points, observed, *_interval(observed, variance, effective_n)), strict=True))
    )


def net_benefit(table: pd.DataFrame, horizon: float | None) -> pd.DataFrame:
    """By threshold, of treating those whose risk is at least that ("model", and "pooled"), and of treating "all".

    The risk among those treated is estimated from their own follow-up (Vickers et al. 2008).
    """
    predicted, weight = _columns(table, "predicted", "weight")
    passed = np.searchsorted(THRESHOLDS, predicted, side="right")
    treated = _from_here_up(np.bincount(passed, weight, len(THRESHOLDS) + 1)) / weight.sum()
    risk = np.nan_to_num(_observed(table, horizon, passed, len(treated), nested=True))
    found, harm = treated * risk, THRESHOLDS / (1 - THRESHOLDS)

    def benefit(all_treated: Floats, with_event: Floats) -> Floats:
        return with_event - (all_treated - with_event) * harm

    knots = _pooled_thresholds(_from_here_up(np.bincount(passed, minlength=len(treated))))
    pooled = (np.interp(np.arange(1, len(treated)), knots, np.append(own, 0.0)[knots]) for own in (treated, found))
    columns = {
        "model": benefit(treated[1:], found[1:]),
        "pooled": benefit(*pooled),
        "all": benefit(treated[0], found[0]),
    }
    return pd.DataFrame(columns, pd.Index(THRESHOLDS, name="threshold"))


def _pooled_thresholds(n_treated: Floats) -> list[int]:
    """Thresholds in hundredths, from 0 to one that treats nobody, given how many rows each treats."""
    knots = [0]
    for place in range(1, len(n_treated)):
        passed, left = n_treated[knots[-1]] - n_treated[place], n_treated[place]
        # Where many rows share a prediction, the curve stays level until it jumps.
        is_before_jump = passed == 0 and left - np.append(n_treated, 0)[place + 1] >= _POOLED_ROWS
        is_round_end = left == 0 and (place % 10 == 0 or n_treated[place - 1] >= _POOLED_ROWS)
        if is_before_jump or is_round_end or min(passed, left) >= _POOLED_ROWS:
            knots.append(place)
    return [*knots, len(n_treated)]


def _observed(table: pd.DataFrame, horizon: float | None, group: Ints, count: int, nested: bool) -> Floats:
    """The mean outcome in each group or, if `nested`, in it and all higher ones together."""
    y, weight, censoring_weight = _columns(table, "y", "weight", "censoring_weight")

    def totals(values: Floats, step: Ints | int = 0, steps: int = 1) -> Floats:
        sums = np.bincount(group * steps + step, weight * values, count * steps).reshape(count, steps)
        return _from_here_up(sums) if nested else sums.astype(float)

    # With delayed entry, each row's risk runs from its own entry, which no one Kaplan-Meier curve describes.
    if horizon is None or (table["entry"] > 0).any():
        known = totals(censoring_weight)[:, 0]
        return np.divide(totals(censoring_weight * y)[:, 0], known, out=np.full(count, np.nan), where=known > 0)
    time = table["time"].to_numpy()
    competed = table["competed"].to_numpy() & (time <= horizon)
    event_times = np.unique(time[(y > 0) | competed])
    event_times = event_times[:: 1 + len(event_times) // _MOST_TIMES]
    step, steps = np.searchsorted(event_times, time, side="right"), len(event_times) + 1
    at_risk, events = _from_here_up(totals(np.ones(len(y)), step, steps).T).T, totals(y, step, steps)
    # Aalen and Johansen's estimate, which without other causes is one minus Kaplan and Meier's.
    hazard, of_others = np.array([events, totals(1.0 * competed, step, steps)]) / np.where(at_risk > 0, at_risk, 1)
    free = np.cumprod(1 - hazard - of_others, axis=1)
    return np.clip(hazard[:, 0] + np.sum(hazard[:, 1:] * free[:, :-1], axis=1), 0, 1)


def _censoring_loss(table: pd.DataFrame, risk: Floats) -> Floats:
    """The factor by which censoring multiplies the variance of an estimate of each of these risks."""
    y, weight, censoring_weight = _columns(table, "y", "weight", "censoring_weight")
    of_events, of_others = (
        np.nan_to_num(metrics.mean(censoring_weight, weight * censoring_weight * members).value, nan=1.0)
        for members in (y > 0, y <= 0)
    )
    return of_events + (of_others - of_events) * risk


def _interval(observed: Floats, variance: Floats | None, n: Floats) -> tuple[Floats, Floats]:
    """At 95%, for a mean of n rows. Without a variance it is a risk, and gets Jeffreys's interval."""
    if variance is None:
        lower, upper = special.betaincinv(n * observed + 0.5, n * (1 - observed) + 0.5, [[0.025], [0.975]])
        return np.minimum(lower, observed), np.maximum(upper, observed)
    df = np.maximum(n - 1, 1)
    reach = special.stdtrit(df, 0.975) * np.sqrt(variance / df)
    return observed - reach, observed + reach


def _equal_groups(predicted: Floats, weight: Floats, count: int) -> Ints:
    """Codes from 0, by rising prediction. Ties stay together, so there may be fewer than `count`."""
    cuts = np.quantile(predicted, np.arange(1, count) / count, weights=weight, method="inverted_cdf")
    return np.searchsorted(np.unique(cuts), predicted)


def _from_here_up(values: np.ndarray) -> Floats:
    return np.cumsum(values[::-1], axis=0)[::-1]


def _columns(table: pd.DataFrame, *names: str) -> list[Floats]:
    return [table[name].to_numpy() for name in names]
