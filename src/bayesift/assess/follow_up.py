"""Forecasts of a time to an event, from what is known of each subject at entry or at a landmark time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.assess import calibration, metrics
from bayesift.assess.forecasts import Forecast, Forecaster, RowsOf, log_densities
from bayesift.assess.metrics import UNKNOWN, Measurement
from bayesift.data.options import check_number
from bayesift.data.study import Survival
from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES
from bayesift.inference.draws import Draws
from bayesift.inference.hazards.deaths import Deaths, in_periods
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.prediction.rows import Rows
from bayesift.inference.record import Record


class SurvivalForecaster(Forecaster[Survival]):
    """Without a horizon it predicts no risks, which spares the baseline hazards."""

    @classmethod
    def of(cls, record: Record, outcome: Survival, horizon: float | None, landmark: float | None) -> SurvivalForecaster:
        """By default the horizon is about the median time of the events."""
        if landmark is not None:
            check_number("landmark", landmark, at_least=0)
            outcome = _from_landmark(outcome, landmark)[0]
            if not outcome.event.any():
                raise InputError(
                    "No one who is followed at the {@landmark} has the event later. Choose an earlier one."
                )
        latest = (record.regression.has_baseline and record.counts.last_time) or np.inf
        if horizon is None:
            times, weights = outcome.time[outcome.event], outcome.weights[outcome.event]
            median = min(float(np.quantile(times, 0.5, weights=weights, method="inverted_cdf")), latest)
            rounded = float(f"{median:.2g}")
            horizon = rounded if times.min() <= rounded < min(outcome.time.max(), latest) else median
        outcome.check_horizon(horizon)
        if horizon > latest:
            raise InputError("The fit's survival curves end at {end:,.10g}. Choose an earlier {@horizon}.", end=latest)
        landmark = None if landmark is None else float(landmark)
        return replace(cls.without_horizon(record), horizon=float(horizon), landmark=landmark)

    def forecast(self, predictor: Predictor, outcome: Survival, rows_of: RowsOf, held: Floats) -> Forecast:
        draws, rows = predictor.event, rows_of(np.arange(len(held)))
        x = rows.designs[0].x
        log_score, units = self._log_score(predictor, outcome, rows, held)
        followed, known = _from_landmark(outcome.reweighted(held), self.landmark)
        known, table = np.flatnonzero(held)[known], followed.by_subject()
        predicted = np.full(len(table), np.nan)
        if self.horizon is not None and len(table):
            at_entry = replace(rows.take(known[table["first_row"]]), start=table["entry"].to_numpy())
            predicted = _risks(predictor, at_entry, _next_periods(outcome, rows.stratum), self.horizon)
        episodes, row = in_periods(followed, draws.periods)
        score = self._as_hazard(draws, episodes, draws.mean_predictor(x[:, known[row]], episodes.time))
        return Forecast(table.assign(predicted=predicted), log_score, units, (episodes, score))

    def _log_score(
        self, predictor: Predictor, outcome: Survival, rows: Rows, held: Floats
    ) -> tuple[Measurement, float]:
        """What the rows left out add to the log partial likelihood, per event (Verweij and van Houwelingen 1993)."""
        draws, x, fitted = predictor.event, rows.designs[0].x, outcome.weights - held
        gain = self._log_likelihood(draws, x, outcome)
        gain -= self._log_likelihood(draws, x[:, fitted > 0], outcome.reweighted(fitted))
        events = float(held @ outcome.event)
        return Measurement(gain / events, np.nan) if events else UNKNOWN, events

    def _as_hazard(self, draws: Draws, episodes: Survival, score: Floats) -> Floats:
        """The linear predictor as it ranks patients of any cluster, with the highest risk first."""
        if draws.cluster_size and episodes.event.any():
            return score * _attenuation(episodes, score, draws.cluster_size)
        return score

    def calibration_slope(self, forecasts: Sequence[Forecast], table: pd.DataFrame) -> Measurement:
        hazards = [forecast.hazards for forecast in forecasts if forecast.hazards]
        return calibration.survival_slope(hazards, FAMILIES[self.family], self.ties)

    def observed(self, table: pd.DataFrame) -> pd.DataFrame:
        assert self.horizon is not None
        table = table[table["entry"] < self.horizon]
        time, event, weight, entry = (table[name].to_numpy() for name in ("time", "event", "weight", "entry"))
        cause, stratum = table["competed"].to_numpy(np.int64), np.zeros(len(time), np.int64)
        happened, censoring_weight = Survival(time, event, weight, stratum, entry, cause=cause).fates(self.horizon)
        return table.assign(y=happened.astype(float), censoring_weight=censoring_weight)

    def _log_likelihood(self, draws: Draws, x: Floats, outcome: Survival) -> float:
        """At the mean of the coefficients. At each event it uses the values that the rows have by then."""
        if not outcome.event.any():
            return 0.0
        episodes, row = in_periods(outcome, draws.periods)
        return Deaths(episodes, self.ties).log_likelihood(draws.mean_predictor(x[:, row], episodes.time))


class FailureTimeForecaster(SurvivalForecaster):
    """The likelihood is a full one, and the linear predictor is a log time."""

    def _log_score(
        self, predictor: Predictor, outcome: Survival, rows: Rows, held: Floats
    ) -> tuple[Measurement, float]:
        outcome = outcome.reweighted(held)
        densities = log_densities(predictor, rows.take(np.flatnonzero(held)), outcome)
        return metrics.mean(densities, outcome.weights), outcome.weights.sum()

    def _as_hazard(self, draws: Draws, episodes: Survival, score: Floats) -> Floats:
        return -score

    def calibration_slope(self, forecasts: Sequence[Forecast], table: pd.DataFrame) -> Measurement:
        slope, error = super().calibration_slope(forecasts, table)
        return Measurement(-slope, error)


def _from_landmark(outcome: Survival, landmark: float | None) -> tuple[Survival, Ints]:
    """The follow-up of those who are at risk at the landmark, from then on, or else all follow-up.

    With it comes, for each of its rows, the row of `outcome` whose values were known as its subject began.
    """
    rows = np.arange(len(outcome.time))
    if landmark is not None:
        entry = np.zeros(len(rows)) if outcome.entry is None else outcome.entry
        is_later = outcome.time > landmark
        rows = rows[is_later & np.isin(outcome.patient, outcome.patient[is_later & (entry <= landmark)])]
        outcome = replace(outcome, entry=np.maximum(entry, landmark)).take(rows)
    first_row = pd.Series(outcome.time).groupby(outcome.patient).transform("idxmin").to_numpy(np.int64)
    return outcome, rows[first_row]


def _next_periods(outcome: Survival, stratum: Ints) -> dict[int, tuple[float, int]]:
    """The strata that are periods of time, which everyone leaves at once: when each ends, and which follows it."""
    order = np.lexsort((outcome.time, outcome.patient))
    stratum, time = stratum[order], outcome.time[order]
    moves = np.flatnonzero((np.diff(outcome.patient[order]) == 0) & (np.diff(stratum) != 0))
    ways = pd.DataFrame({"stratum": stratum[moves], "time": time[moves], "to": stratum[moves + 1]})
    only_ways = ways.drop_duplicates().drop_duplicates("stratum", keep=False).itertuples(index=False)
    return {own: (end, to) for own, end, to in only_ways if end == time[stratum == own].max()}


def _risks(predictor: Predictor, rows: Rows, periods: dict[int, tuple[float, int]], horizon: float) -> Floats:
    """Each subject's risk from its start to the horizon. It is missing where the fit has no curve for the stratum."""
    assert rows.start is not None
    steps, risks = predictor.event.baseline.steps, np.full(len(rows), np.nan)
    for stratum, members in pd.Series(rows.stratum).groupby(rows.stratum).indices.items():
        strata, starts = [stratum], [rows.start[members]]
        while strata[-1] in periods and periods[strata[-1]][0] < horizon:
            end, following = periods[strata[-1]]
            strata.append(following)
            starts.append(np.full(len(members), end))
        paths = replace(rows.take(members), start=starts[0] if (starts[0] > 0).any() else None)
        if len(strata) > 1:
            subject = np.repeat(np.arange(len(members)), len(strata))
            start, episodes = np.column_stack(starts).ravel(), np.tile(strata, len(members))
            paths = replace(paths.take(subject), stratum=episodes).as_paths(subject, start)
        # Where the fitted rows' follow-up ends sooner, their last estimate has to serve.
        if (end := min(steps.end_of(strata[-1]), horizon)) >= 0:
            risks[members] = predictor.risks(paths, np.array([end]), None)[0, :, 0]
    return risks


def _attenuation(outcome: Survival, score: Floats, frailty: float) -> float:
    """About the share of a log hazard ratio that shows across clusters, as the frail leave the risk set first.

    For a patient whose survival is S, it is S to the power of the frailties' variance. Repeated events remove no one.
    """
    if np.bincount(outcome.patient, outcome.event).max() > 1:
        return 1.0
    deaths = Deaths(outcome, "breslow")
    risks = deaths.risks(score)
    hazard = risks / outcome.weights * deaths.exposure(deaths.count / deaths.rates(risks))
    hazard = np.bincount(outcome.patient, hazard).astype(float)[outcome.patient]
    return float(np.average(np.exp(-(frailty**2) * hazard), weights=outcome.weights * outcome.event))
