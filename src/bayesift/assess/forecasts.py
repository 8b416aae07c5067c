"""What a choice of models predicts for rows that it was not fitted to, beside what happened to them.

Each kind of outcome has a `Forecaster`, and nothing else in a validation asks which kind it has.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np
import pandas as pd
from scipy import special

from bayesift.arrays import Floats, Ints
from bayesift.assess import calibration, metrics
from bayesift.assess.metrics import UNKNOWN, Measurement
from bayesift.data.study import Response, Survival
from bayesift.errors import InputError
from bayesift.families.matched import expected_cases
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.prediction.rows import Rows
from bayesift.inference.record import Record

Outcome = TypeVar("Outcome", Response, Survival)
RowsOf = Callable[[Ints], Rows]
"""Gives the rows at some positions of an outcome, as a predictor reads them."""

_DENSITY_CELLS = 5_000_000
_FEWEST_DRAWS, _MOST_DRAWS = 100, 1000
"""The mean log density over many rows is steady with fewer draws for each."""
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Forecast:
    table: pd.DataFrame
    """`predicted` and `weight` with either `y`, or `entry`, `time`, `event` and `competed` for each subject."""
    log_score: Measurement
    units: float
    """What the log score is a mean over: the rows, the matched sets, or for Cox regression the events."""
    hazards: tuple[Survival, Floats] | None = None
    """Where predictions are relative: the rows' follow-up, and the predicted log hazards by which they are ranked."""


@dataclass(frozen=True)
class Forecaster(ABC, Generic[Outcome]):
    family: str
    ties: str
    horizon: float | None = None
    landmark: float | None = None

    @classmethod
    def of(cls, record: Record, outcome: Outcome, horizon: float | None, landmark: float | None) -> Forecaster[Outcome]:
        """Checks what the user asked for, and fills in any default."""
        if horizon is not None or landmark is not None:
            raise InputError("A {@horizon} or a {@landmark} applies only to a time to an event.")
        return cls.without_horizon(record)

    @classmethod
    def without_horizon(cls, record: Record) -> Self:
        return cls(record.family, record.settings.ties or "efron")

    @abstractmethod
    def forecast(self, predictor: Predictor, outcome: Outcome, rows_of: RowsOf, held: Floats) -> Forecast:
        """`held` is the weight of each row that the predictor was fitted without."""

    def calibration_slope(self, forecasts: Sequence[Forecast], table: pd.DataFrame) -> Measurement:
        """Where risks are predicted. `table` is what `observed` gives for all the forecasts."""
        return calibration.logistic_slope(table)

    def observed(self, table: pd.DataFrame) -> pd.DataFrame:
        """The forecasts' rows that can be judged, each with its outcome `y` and its `censoring_weight`."""
        return table.assign(censoring_weight=1.0)


class ResponseForecaster(Forecaster[Response]):
    def forecast(self, predictor: Predictor, outcome: Response, rows_of: RowsOf, held: Floats) -> Forecast:
        outcome, rows = outcome.reweighted(held), rows_of(np.flatnonzero(held))
        predicted = predictor.responses(rows, None)[0]
        if outcome.kind == "binary" and outcome.trials is None:
            densities = metrics.log_chances(np.where(outcome.y > 0, predicted, 1 - predicted))
        else:
            densities = log_densities(predictor, rows, outcome)
        return Forecast(
            response_table(predicted, outcome), metrics.mean(densities, outcome.weights), outcome.weights.sum()
        )


class GradeForecaster(ResponseForecaster):
    def forecast(self, predictor: Predictor, outcome: Response, rows_of: RowsOf, held: Floats) -> Forecast:
        """The prediction is the mean grade. For ranking, a higher grade is an earlier event."""
        found = super().forecast(predictor, outcome, rows_of, held)
        grade, weights, predicted = (found.table[name].to_numpy() for name in ("y", "weight", "predicted"))
        ranked = Survival(-grade, np.ones(len(grade), bool), weights, np.zeros(len(grade), np.int64))
        return replace(found, hazards=(ranked, predicted))


class MatchedForecaster(Forecaster[Response]):
    def forecast(self, predictor: Predictor, outcome: Response, rows_of: RowsOf, held: Floats) -> Forecast:
        """Each person's chance of being a case, given how many the set has. Sets of one kind alone are left out."""
        outcome, rows = outcome.reweighted(held), rows_of(np.flatnonzero(held))
        score, matched = predictor.event.mean_predictor(rows.designs[0].x), outcome.matched
        assert matched is not None
        people, cases = outcome.people, outcome.weights * outcome.y
        is_used = (np.bincount(matched, cases) * np.bincount(matched, people - cases) > 0)[matched]
        log_score, expected = UNKNOWN, np.zeros(len(score))
        if n_sets := len(np.unique(matched[is_used])):
            log_likelihood, expected = expected_cases(outcome, score)
            log_score = Measurement(log_likelihood / n_sets, np.nan)
        table = response_table(expected / people, replace(outcome, weights=outcome.weights * is_used))
        # For ranking, a set is a stratum in which the cases die at the time at which the controls are censored.
        weights, is_case = np.concatenate([cases, people - cases]), np.repeat([True, False], len(score))
        present = np.flatnonzero(weights)
        set_of = np.unique(np.tile(matched, 2)[present], return_inverse=True)[1]
        ranked = Survival(np.ones(len(present)), is_case[present], weights[present], set_of, subject=set_of)
        return Forecast(table, log_score, n_sets, (ranked, np.tile(score + rows.offset, 2)[present]))


def response_table(predicted: Floats, outcome: Response) -> pd.DataFrame:
    """Successes out of trials become weighted rows of yes and no."""
    table = pd.DataFrame({"predicted": predicted, "weight": outcome.weights, "y": outcome.y})
    if outcome.trials is not None:
        counts = {1.0: outcome.y, 0.0: outcome.trials - outcome.y}
        table = pd.concat([table.assign(y=y, weight=outcome.weights * n) for y, n in counts.items()], ignore_index=True)
    return table[table["weight"] > 0]


def log_densities(predictor: Predictor, rows: Rows, outcome: Outcome) -> Floats:
    """The logarithm of each row's mean density over the draws."""
    count = int(np.clip(_DENSITY_CELLS // len(rows), _FEWEST_DRAWS, _MOST_DRAWS))
    try:
        nuisance = predictor.event.nuisance[:, :count, None]
    except InputError:
        return np.full(len(rows), np.nan)
    family, found = predictor.record.regression, np.empty(len(rows))
    for some in np.array_split(np.arange(len(rows)), 1 + len(rows) // _ROWS_AT_ONCE):
        level, spread = predictor.in_new_cluster(rows.take(some), rough=True)
        densities = family.log_density(outcome.take(some), level + spread[:, :count].T, nuisance)
        found[some] = special.logsumexp(densities, axis=0) - np.log(count)
    return found
