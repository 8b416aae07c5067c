"""From forecasts to a validation's numbers."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesift.assess import calibration, metrics
from bayesift.assess.forecasts import Forecast, Forecaster
from bayesift.assess.metrics import UNKNOWN, Measurement
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.options import check_number
from bayesift.data.saved import DesignSizes, require
from bayesift.errors import InputError
from bayesift.messages import Message

FOLDS = 5


@dataclass(frozen=True)
class ValidationDesign:
    """Which rows were scored. With neither `by` nor `cohort`, they were dealt into folds at random."""

    folds: int
    """0 for another cohort."""
    n_rows: int
    n_events: int | None
    horizon: float | None = None
    by: str | None = None
    cohort: str | None = None
    """The name of the other cohort's file, which is empty if it had none."""
    landmark: float | None = None

    @property
    def may_be_kept(self) -> bool:
        """Whether it may go into a saved fit or a report. A tiny cohort's calibration would give its patients away."""
        return self.cohort is None or self.n_rows >= 4 * FEWEST_PATIENTS


def check_request(folds: object, by: object, data: object) -> None:
    """A validation is in folds, by groups, or on other data, which may have groups too."""
    if isinstance(folds, pd.DataFrame | os.PathLike | str):
        raise InputError("The first argument is {@folds}. Give another cohort as {@data}.")
    check_number("folds", folds, at_least=2, whole=True)
    if folds != FOLDS and (by is not None or data is not None):
        raise InputError("{@folds} are random parts of the study's rows. Leave that out with {@by} or {@data}.")


def earlier(
    designs: Iterable[ValidationDesign], folds: int, by: object, horizon: float | None, landmark: float | None = None
) -> ValidationDesign | None:
    """The latest of these validations that is what was asked for. Without a horizon, any will do."""
    internal = [design for design in designs if design.cohort is None and design.landmark == landmark]
    alike = [design for design in internal if design.by == by and (by is not None or design.folds == folds)]
    return next((design for design in reversed(alike) if horizon in (None, design.horizon)), None)


@dataclass(frozen=True)
class Curves:
    """Observed against predicted, and net benefit, for each choice of models."""

    calibration: pd.DataFrame
    calibration_curve: pd.DataFrame
    net_benefit: pd.DataFrame | None
    pooled_net_benefit: pd.DataFrame | None = None
    """The same without the steps that single patients make, for sharing."""
    spread: pd.DataFrame | None = None
    """How many of the first model's predictions, `n`, lie from each round `start` to its `end`."""

    @classmethod
    def of(cls, tables: Mapping[str, pd.DataFrame], horizon: float | None, is_risk: bool) -> Curves:
        tables = {using: table for using, table in tables.items() if table["censoring_weight"].any()}
        groups = {using: calibration.groups(table, horizon, is_risk) for using, table in tables.items()}
        smooth = {using: calibration.curve(table, is_risk) for using, table in tables.items()}
        stacked = _stacked(groups, calibration.GROUP_COLUMNS), _stacked(smooth, calibration.CURVE_COLUMNS)
        spread = calibration.spread(next(iter(tables.values()))) if tables else None
        if not (is_risk and tables):
            return cls(*stacked, None, spread=spread)
        each = {using: calibration.net_benefit(table, horizon) for using, table in tables.items()}
        treat_all = next(iter(each.values()))["all"]
        exact, pooled = (
            pd.DataFrame({using: own[kind] for using, own in each.items()}) for kind in ("model", "pooled")
        )
        exact, pooled = (models.assign(all=treat_all, none=0.0) for models in (exact, pooled))
        return cls(*stacked, exact, pooled, spread)

    def check_saved(self, sizes: DesignSizes) -> None:
        require(list(self.calibration) == ["using", *calibration.GROUP_COLUMNS])
        require(list(self.calibration_curve) == ["using", *calibration.CURVE_COLUMNS])
        require(self.net_benefit is None or list(self.net_benefit)[-2:] == ["all", "none"])
        require(self.spread is None or list(self.spread) == ["start", "end", "n"])


def _stacked(frames: Mapping[str, pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    labelled = [frame.assign(using=using) for using, frame in frames.items() if len(frame)]
    stacked = pd.concat(labelled, ignore_index=True) if labelled else pd.DataFrame()
    return stacked.reindex(columns=["using", *columns])


@dataclass(frozen=True)
class ValidationScores:
    """The numbers of any validation, of a posterior or of a decision."""

    design: ValidationDesign
    scores: pd.DataFrame
    curves: Curves
    errors: pd.DataFrame | None = None
    """A decision has its errors among its scores."""
    groups: pd.DataFrame | None = None
    notes: tuple[Message, ...] = ()
    choices: pd.DataFrame | None = None
    """What each fold of a decision chose."""
    log_score: float = math.nan
    """That of a decision's probabilities, for a yes/no outcome."""
    cohort: pd.DataFrame | None = None
    """For another cohort, by design column: its `mean` and `sd`, the share `missing`, and the `fewest` rows that differ
    from the rest."""

    def check_saved(self, sizes: DesignSizes) -> None:
        require(self.scores.size > 0 and self.scores.index.is_unique)
        require(self.errors is None or all(map(pd.Index.equals, self.scores.axes, self.errors.axes)))
        require(self.groups is None or {"group", "using", "n"} <= set(self.groups))
        require(self.cohort is None or list(self.cohort) == ["mean", "sd", "missing", "fewest"])
        require(self.choices is None or list(self.choices) == ["terms", "cutoff", "utility"])


@dataclass(frozen=True)
class Scoring:
    """How forecasts are judged."""

    is_risk: bool
    forecaster: Forecaster[Any]
    is_clustered: bool = False

    def pooled(self, forecasts: Sequence[Forecast]) -> pd.DataFrame:
        """The rows that have a prediction, each with its `fold`, its outcome `y` and its `censoring_weight`."""
        table = pd.concat([part.table.assign(fold=fold) for fold, part in enumerate(forecasts)], ignore_index=True)
        return self.forecaster.observed(table[table["predicted"].notna()])

    def scores(self, forecasts: Sequence[Forecast], table: pd.DataFrame, equal: bool = True) -> dict[str, Measurement]:
        """`table` is pooled. Errors come from the rows, or from the spread of the folds where rows give none.

        `equal` says that the folds are alike in size. Ranks are compared within a fold, since pooling them would also
        rank the folds' intercepts.
        """
        if len(forecasts) == 1:
            return self._finished(self._averaged(forecasts[0], table), forecasts, table)
        parts = [table[table["fold"] == fold] for fold in range(len(forecasts))]
        by_fold = [self._averaged(forecast, part) for forecast, part in zip(forecasts, parts, strict=True)]
        units = np.array([forecast.units for forecast in forecasts])
        sizes = {
            "log_score": units,
            "squared_error": np.array([part["weight"] @ part["censoring_weight"] for part in parts]),
        }
        for_ranks = np.ones(len(units)) if equal else units
        averaged = {}
        for name in by_fold[0]:
            (values, errors), weights = np.array([fold[name] for fold in by_fold]).T, sizes.get(name, for_ranks)
            value, error = metrics.mean_over_folds(values, weights)
            if (known := np.isfinite(errors) & (weights > 0)).any():
                # A few folds say little of an error, unless they are groups that differ or the rows are clustered.
                by_rows = float(np.linalg.norm((weights * errors)[known]) / weights[known].sum())
                error = by_rows if equal and not self.is_clustered else np.fmax(error, by_rows)
            averaged[name] = Measurement(value, error)
        return self._finished(averaged, forecasts, table)

    def _averaged(self, forecast: Forecast, table: pd.DataFrame) -> dict[str, Measurement]:
        """The scores that are worked out fold by fold."""
        rows = [table[name].to_numpy() for name in ("y", "predicted", "weight", "censoring_weight")]
        scores = {"concordance": metrics.concordance(*forecast.hazards)} if forecast.hazards else {}
        if self.is_risk:
            scores["auc"] = metrics.auc(*rows)
        return scores | {"squared_error": metrics.squared_error(*rows), "log_score": forecast.log_score}

    def _finished(
        self, scores: dict[str, Measurement], forecasts: Sequence[Forecast], table: pd.DataFrame
    ) -> dict[str, Measurement]:
        squares, log_score = scores.pop("squared_error"), scores.pop("log_score")
        if not self.is_risk:
            rmse = np.sqrt(squares.value)
            error = squares.error / (2 * rmse) if rmse else 0.0
            return scores | {"rmse": Measurement(rmse, error), "log_score": log_score}
        return scores | {
            "brier": squares,
            "log_score": log_score,
            "calibration_slope": self.forecaster.calibration_slope(forecasts, table),
            "observed_expected": calibration.observed_over_expected(table) if len(table) else UNKNOWN,
        }


def values_and_errors(rows: Mapping[str, Mapping[str, Measurement]], index: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    labels, names = pd.Index(list(rows), name=index), list(next(iter(rows.values())))
    values, errors = np.array([list(row.values()) for row in rows.values()]).transpose(2, 0, 1)
    return pd.DataFrame(values, labels, names), pd.DataFrame(errors, labels, names)
