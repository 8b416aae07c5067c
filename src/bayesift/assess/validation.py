"""Cross-validation of the whole analysis, selection included."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from operator import itemgetter

import numpy as np
import pandas as pd
from scipy import special

from bayesift.arrays import Floats
from bayesift.assess import metrics
from bayesift.assess.calibration import Estimate, cox_slope, logistic_slope, observed_over_expected
from bayesift.assess.folds import Folds, partial_likelihood_gain, reweighted
from bayesift.assess.scoring import dispersion_of
from bayesift.data.names import counted
from bayesift.data.options import check_number
from bayesift.data.study import Response, Study, Survival
from bayesift.errors import InputError, needing
from bayesift.families.traits import FAMILIES, log_density
from bayesift.inference.hazard import deaths_of
from bayesift.inference.predictor import Predictor
from bayesift.inference.record import Record
from bayesift.inference.state import MOST_FULL_COLUMNS, State
from bayesift.present.text import Block, Paragraph, Printable, Table, amount
from bayesift.runtime.workers import Workers
from bayesift.search.analysis import Analysis, Settings

_CHOICES = ("average", "best", "full")
_HEADINGS = {
    "concordance": "Concordance",
    "auc": "AUC",
    "rmse": "RMSE",
    "brier": "Brier score",
    "log_score": "Log score",
    "calibration_slope": "Calibration slope",
    "observed_expected": "Observed / expected",
}
_DENSITY_DRAWS = 1000


@dataclass(frozen=True, repr=False)
class Validation(Printable):
    """Scores on rows that were left out. It prints as a short summary."""

    scores: pd.DataFrame
    """By "average", "best" and "full": `concordance` (Cox) or `auc` and `brier`, or else `rmse`; and `log_score`.

    Cox and logistic regressions also have `calibration_slope` and `observed_expected`, which are 1 at best.
    """
    errors: pd.DataFrame
    """The scores' standard errors, rough if folds are few: all but the last two come from the spread over folds."""
    calibration: pd.DataFrame
    """`using`, `predicted`, `observed`, `lower`, `upper` and `n`, for up to ten groups by rising prediction."""
    horizon: float | None
    """For Cox regression, the time at which the Brier score and the calibration are taken."""
    folds: int
    notes: tuple[str, ...]
    full_is_over_budget: bool = False

    def in_words(self) -> pd.DataFrame:
        """Each score as "0.865 (0.021)", under its heading. A full model that is over the budget says so."""
        cells = {_HEADINGS[name]: _with_errors(self.scores[name], self.errors[name]) for name in self.scores}
        table = pd.DataFrame(cells, self.scores.index)
        return table.rename(index={"full": "full (over budget)"}) if self.full_is_over_budget else table

    def with_errors(self) -> pd.DataFrame:
        """`scores`, and then `errors` under names that end in `_se`."""
        return self.scores.join(self.errors.add_suffix("_se"))

    def _blocks(self) -> list[Block]:
        table = self.in_words().T
        return [
            Paragraph(f"{self.folds}-fold cross-validation, with the selection repeated in each fold", "title"),
            Table(
                ["Model", *table],
                list(table.itertuples()),
                "<" + ">" * table.shape[1],
                "Standard errors are in brackets.",
            ),
            *(Paragraph(note, "note") for note in self.notes),
        ]


def _with_errors(scores: pd.Series, errors: pd.Series) -> list[str]:
    """To the second digit of the typical error."""
    typical = errors.fillna(0).median()
    form = f",.{max(1 - int(np.floor(np.log10(typical))), 0)}f" if 1e-7 < typical < 1e7 else ".4g"
    return [
        f"{score:{form}}" + f" ({error:{form}})" * bool(np.isfinite(error)) if np.isfinite(score) else "–"
        for score, error in zip(scores, errors, strict=True)
    ]


@dataclass(frozen=True)
class _Scored:
    """One choice of models on one fold's held-out rows."""

    table: pd.DataFrame
    """The outcome, `weight` and `predicted`: a row for each row, or for each subject of a Cox regression."""
    ranking: float
    log_density: float
    """Summed."""
    units: int
    """What it is averaged over: the rows, or for Cox regression the events."""
    hazards: tuple[Survival, Floats] | None = None
    """For Cox regression, the rows' follow-up and predicted log hazards."""


def validate(state: State, folds: int, horizon: float | None) -> Validation:
    analysis, record = state.data("Validation"), state.record
    study, settings = analysis.study, analysis.settings
    with needing("sklearn", "Validation"):
        import_module("sklearn")
        import_module("lifelines")
    check_number("folds", folds, at_least=2, whole=True)
    horizon = _horizon(study, horizon)
    split = Folds(study, min(int(folds), 1000), record.seed)
    if folds > min(split.n_units, 1000):
        raise InputError(f"{folds:,} folds are too many. Use at most {min(split.n_units, 1000):,}.")
    events, others = record.counts.events, record.counts.others or 0
    if events is not None and (split.n_cases if record.family == "cox" else min(events, others)) < 2:
        raise InputError("Validation needs at least two rows with each outcome, so that every fold can be fitted.")
    bare = replace(study, frame=study.frame.iloc[:, :0])
    task = functools.partial(_one_fold, bare, replace(settings, progress=False), horizon)
    held = [weights for weights in map(split.held_out, range(split.count)) if weights.any()]
    results = []
    with Workers(settings.jobs, settings.progress, "Validating") as workers:
        for result in workers.map(task, held):
            results.append(result)
            workers.report(len(results) / len(held))
    return _gather(record, results, horizon, settings.ties)


def _horizon(study: Study, given: float | None) -> float | None:
    outcome = study.outcome
    if not isinstance(outcome, Survival):
        if given is not None:
            raise InputError("A `horizon` applies only to Cox regression.")
        return None
    times = outcome.time[outcome.event]
    if given is None:
        median = float(np.quantile(times, 0.5, weights=outcome.weights[outcome.event], method="inverted_cdf"))
        rounded = float(f"{median:.2g}")
        return rounded if times.min() <= rounded < outcome.time.max() else median
    check_number("horizon", given, at_least=0)
    if not times.min() <= given <= outcome.time.max():
        raise InputError(
            f"`horizon` must be from the first event, at {amount(times.min())}, to the end of follow-up, at"
            f" {amount(outcome.time.max())}; not {amount(given)}."
        )
    return float(given)


def _one_fold(study: Study, settings: Settings, horizon: float | None, held: Floats) -> tuple[dict[str, _Scored], bool]:
    weights = study.outcome.weights - held
    fitted, left_out = reweighted(study, weights), reweighted(study, held)
    if fitted.n_events == 0:
        raise InputError("A fold has no events to fit. Use more folds.")
    analysis = Analysis(fitted, settings, benefit_only=False)
    state, scored = State(Record.of(analysis), analysis), {}
    if horizon is not None:
        both = deaths_of(study, settings.ties), deaths_of(fitted, settings.ties), weights > 0
    for using in _CHOICES[: 3 if len(study.terms.columns) <= MOST_FULL_COLUMNS else 2]:
        try:
            predictor = Predictor(state, state.choice(using))
        except InputError:
            continue
        if horizon is None:
            scored[using] = _score_responses(predictor, left_out)
        else:
            mean = predictor.mixture.draws.mean()
            score = predictor.standardised(study.x[predictor.columns]) @ mean
            table, ranking = _score_survival(predictor, left_out, score[held > 0], horizon)
            assert isinstance(left_out.outcome, Survival)
            gain, hazards = partial_likelihood_gain(*both, score), (left_out.outcome, score[held > 0])
            scored[using] = _Scored(table, ranking, gain, left_out.n_events or 0, hazards)
    return scored, analysis.found.converged


def _score_responses(predictor: Predictor, left_out: Study) -> _Scored:
    outcome, state, x = left_out.outcome, predictor.state, left_out.x[predictor.columns]
    assert isinstance(outcome, Response)
    predicted = predictor.responses(x, outcome.offset, 0.95)[0]
    table = pd.DataFrame({"y": outcome.y, "weight": outcome.weights, "predicted": predicted})
    model = state.record.found.models[0] if predictor.choice == "average" else predictor.choice
    dispersion = dispersion_of(state.data("Validation").problem.modes(model))
    draws = predictor.mixture.draws.dense()[:_DENSITY_DRAWS]
    design, total = predictor.standardised(x).T, np.full(len(table), -np.inf)
    for part in np.array_split(draws, min(len(draws), 1 + len(draws) * len(table) // 2_000_000)):
        eta = part @ design + (0 if outcome.offset is None else outcome.offset)
        total = np.logaddexp(total, special.logsumexp(log_density(outcome, eta, dispersion), axis=0))
    ranking = np.nan
    if outcome.family == "binomial":
        table = metrics.by_trial(table, outcome.trials)
        ranking = metrics.auc(table)
    return _Scored(table, ranking, float(outcome.weights @ (total - np.log(len(draws)))), left_out.n_rows)


def _score_survival(predictor: Predictor, left_out: Study, score: Floats, horizon: float) -> tuple[pd.DataFrame, float]:
    """Each subject's risk by the horizon, as it stood when the subject entered."""
    outcome, baseline = left_out.outcome, predictor.baseline
    assert isinstance(outcome, Survival)
    table = metrics.by_subject(outcome)
    first, entry = table["first_row"].to_numpy(), table["entry"].to_numpy()
    predicted = np.zeros(len(table))
    for stratum, members in table.groupby(outcome.stratum[first]).indices.items():
        # Where the fitted rows' follow-up ends sooner, their last estimate has to serve.
        end = min(horizon, baseline.last_time[stratum]) if stratum < len(baseline.last_time) else 0.0
        x = left_out.x[np.ix_(predictor.columns, first[members])]
        survival = predictor.curves(x, np.full(len(members), stratum), np.array([end]), 0.95)[0, :, 0]
        to_come = 1 - baseline.accrued(stratum, entry[members], end)
        predicted[members] = 1 - np.nan_to_num(survival, nan=1.0) ** to_come
    return table.assign(predicted=predicted), metrics.concordance(outcome, score)


def _scores(
    family: str, parts: list[_Scored], table: pd.DataFrame, horizon: float | None, ties: str
) -> dict[str, Estimate]:
    # Ranks are compared within a fold: pooling them would also rank the folds' intercepts.
    ranks = pd.Series([part.ranking for part in parts])
    sums, units = np.array([(part.log_density, part.units) for part in parts]).T
    log_score = sums.sum() / units.sum(), metrics.error_of_mean(sums, units)
    known = table if horizon is None else metrics.fates(table, horizon)
    error = metrics.error_of_squares(known)
    if not FAMILIES[family].predicts_risk:
        rmse = metrics.rmse(table)
        return {"rmse": (rmse, error / (2 * rmse) if rmse else 0.0), "log_score": log_score}
    ranking = "auc" if horizon is None else "concordance"
    hazards = [part.hazards for part in parts if part.hazards]
    return {
        ranking: (ranks.mean(), ranks.sem()),
        "brier": (metrics.brier(known), error),
        "log_score": log_score,
        "calibration_slope": cox_slope(hazards, ties) if hazards else logistic_slope(table),
        "observed_expected": observed_over_expected(table, known),
    }


def _gather(
    record: Record, results: list[tuple[dict[str, _Scored], bool]], horizon: float | None, ties: str
) -> Validation:
    scores, calibration, notes = {}, [], []
    for using in _CHOICES:
        if not all(using in scored for scored, _ in results):
            notes.append(f"The {using} model is left out: it is too large, or cannot be fitted in every fold.")
            continue
        parts = [scored[using] for scored, _ in results]
        table = pd.concat([part.table.assign(fold=fold) for fold, part in enumerate(parts)], ignore_index=True)
        if horizon is not None:
            table = table[table["entry"] < horizon]
        scores[using] = _scores(record.family, parts, table, horizon, ties)
        calibration.append(metrics.calibration(table, record.family, horizon).assign(using=using))
    notes += _notes(record, "full" in scores, horizon)
    if unfinished := sum(not converged for _, converged in results):
        notes.append(f"The search did not converge in {counted(unfinished, 'fold')}.")
    groups = pd.concat(calibration, ignore_index=True)[["using", "predicted", "observed", "lower", "upper", "n"]]
    both = pd.DataFrame.from_dict(scores, orient="index").rename_axis("using")
    over = record.pricing is not None and record.pricing.full_is_over_budget
    return Validation(
        both.map(itemgetter(0)), both.map(itemgetter(1)), groups, horizon, len(results), tuple(notes), over
    )


def _notes(record: Record, has_full: bool, horizon: float | None) -> Iterator[str]:
    if horizon is not None:
        yield (
            f"The Brier score, observed / expected and the calibration groups are for the risk by time"
            f" {amount(horizon)}. The log score is the cross-validated partial likelihood per event."
        )
    if has_full and (pricing := record.pricing):
        over = ", which is over the budget" * pricing.full_is_over_budget
        yield f"The full model costs {amount(pricing.full_cost)}{over}."
