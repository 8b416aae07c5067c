"""Measures of prediction. Tables have `weight`, `predicted`, and either `y` or `entry`, `time` and `event`."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from scipy import special

from bayesift.arrays import Floats
from bayesift.data.study import Survival
from bayesift.families.traits import FAMILIES
from bayesift.inference.hazard import kaplan_meier_before

_MOST_EVENTS = 2000
"""Beyond this, an evenly spread sample of the events is compared with the risk sets."""
_SMALLEST_GROUP = 30


def by_trial(table: pd.DataFrame, trials: Floats | None) -> pd.DataFrame:
    """Binomial counts as weighted yes and no rows."""
    if trials is None:
        return table
    counts = ((1.0, table["y"]), (0.0, trials - table["y"]))
    both = pd.concat([table.assign(y=y, weight=table["weight"] * count) for y, count in counts], ignore_index=True)
    return both[both["weight"] > 0]


def by_subject(outcome: Survival) -> pd.DataFrame:
    """Each subject's follow-up as far as the first event, and the position of the subject's first row."""
    n = len(outcome.time)
    rows = pd.DataFrame(
        {
            "first_row": np.arange(n),
            "entry": np.full(n, -1.0) if outcome.entry is None else outcome.entry,
            "weight": outcome.weights,
            "time": outcome.time,
            "event": outcome.event,
        }
    )
    if outcome.subject is None:
        return rows
    rows = rows.assign(subject=outcome.subject).sort_values("time")
    rows = rows[rows.groupby("subject")["event"].cumsum() == rows["event"]]
    ends = {"first_row": "first", "entry": "first", "weight": "first", "time": "last", "event": "last"}
    return rows.groupby("subject").agg(ends).reset_index(drop=True)


def auc(table: pd.DataFrame) -> float:
    from sklearn.metrics import roc_auc_score

    if table["y"].nunique() < 2:
        return np.nan
    return roc_auc_score(table["y"], table["predicted"], sample_weight=table["weight"])


def brier(table: pd.DataFrame) -> float:
    from sklearn.metrics import brier_score_loss

    return brier_score_loss(table["y"], table["predicted"].clip(0, 1), sample_weight=table["weight"], pos_label=1)


def rmse(table: pd.DataFrame) -> float:
    from sklearn.metrics import root_mean_squared_error

    return root_mean_squared_error(table["y"], table["predicted"].clip(upper=1e150), sample_weight=table["weight"])


def concordance(outcome: Survival, score: Floats) -> float:
    """Harrell's: how often, of two rows at risk in one stratum, the one with the event has the higher score."""
    time, event, weights = outcome.time, outcome.event, outcome.weights
    if outcome.entry is None and not outcome.stratum.any() and (weights == 1).all():
        from lifelines.utils import concordance_index

        try:
            return concordance_index(time, -score, event)
        except ZeroDivisionError:
            return np.nan
    entry = np.full(len(time), -np.inf) if outcome.entry is None else outcome.entry
    events, agreed, pairs = np.flatnonzero(event), 0.0, 0.0
    for row in events[np.argsort(time[events])][:: 1 + len(events) // _MOST_EVENTS]:
        outlives = (time > time[row]) | ((time == time[row]) & ~event)
        others = outlives & (entry < time[row]) & (outcome.stratum == outcome.stratum[row])
        agreed += weights[row] * weights[others] @ (1 + np.sign(score[row] - score[others])) / 2
        pairs += weights[row] * weights[others].sum()
    return agreed / pairs if pairs else np.nan


def fates(table: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Those whose fate at the horizon is known, weighted to stand for the censored too (Graf et al. 1999)."""
    entry, time, event, weight = (table[name].to_numpy() for name in ("entry", "time", "event", "weight"))
    died = event & (time <= horizon)
    known = died | (time >= horizon)
    censoring = Survival(time, ~event, weight, np.zeros(len(time), np.int64), entry)
    before, after = (
        kaplan_meier_before(censoring, at[known]) for at in (np.nextafter(entry, np.inf), time.clip(max=horizon))
    )
    stands_for = np.where(after > 0, before, 1) / np.where(after > 0, after, 1)
    return table[known].assign(y=1.0 * died[known], weight=weight[known] * stands_for)


def error_of_mean(sums: Floats, weights: Floats) -> float:
    """The standard error of the sums' total over the weights' total, from how the folds that gave them differ."""
    if len(sums) < 2:
        return np.nan
    residuals = (sums - weights * sums.sum() / weights.sum()) / weights.sum()
    return math.hypot(*residuals) * math.sqrt(len(sums) / (len(sums) - 1))


def error_of_squares(table: pd.DataFrame) -> float:
    """That of the mean squared error, for a table that has each row's `fold`."""
    squares = table["weight"] * (table["y"] - table["predicted"].clip(upper=1e140)) ** 2
    return error_of_mean(*(values.groupby(table["fold"]).sum().to_numpy() for values in (squares, table["weight"])))


def calibration(table: pd.DataFrame, family: str, horizon: float | None) -> pd.DataFrame:
    """Observed against predicted, with 95% intervals, in groups of about equal weight."""
    total = table["weight"].sum()
    count = int(np.clip(total // _SMALLEST_GROUP, 2, 10))
    shares = np.arange(1, count) / count
    cuts = np.quantile(table["predicted"], shares, weights=table["weight"], method="inverted_cdf")
    rows = []
    for _, group in table.groupby(np.searchsorted(cuts, table["predicted"])):
        observed = _observed_mean(group, family) if horizon is None else _observed_risk(group, horizon)
        rows.append((np.average(group["predicted"], weights=group["weight"]), *observed, int(group["weight"].sum())))
    return pd.DataFrame(rows, columns=["predicted", "observed", "lower", "upper", "n"])


def _observed_mean(group: pd.DataFrame, family: str) -> tuple[float, float, float]:
    n, mean = group["weight"].sum(), np.average(group["y"], weights=group["weight"])
    link = FAMILIES[family].link
    if link == "logit":
        lower, upper = special.betaincinv(n * mean + 0.5, n * (1 - mean) + 0.5, [0.025, 0.975])
        return mean, min(lower, mean), max(upper, mean)
    df = max(n - 1, 1)
    reach = special.stdtrit(df, 0.975) * np.sqrt(np.average((group["y"] - mean) ** 2, weights=group["weight"]) / df)
    return mean, mean - reach if link == "identity" else max(mean - reach, 0), mean + reach


def _observed_risk(group: pd.DataFrame, horizon: float) -> tuple[float, float, float]:
    from lifelines import KaplanMeierFitter
    from lifelines.exceptions import StatError

    entry = group["entry"] if (group["entry"] >= 0).all() else None
    try:
        curve = KaplanMeierFitter().fit(group["time"], group["event"], [horizon], entry, weights=group["weight"])
    except StatError:
        return np.nan, np.nan, np.nan
    return 1 - curve.survival_function_.iloc[0, 0], *sorted(1 - curve.confidence_interval_.iloc[0])
