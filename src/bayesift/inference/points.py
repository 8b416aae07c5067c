"""A model's score as whole points for ranges of each variable, and the risk for each total."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.names import resolve
from bayesift.data.saved import DesignSizes, require, require_shape
from bayesift.data.study import Study, Survival
from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES
from bayesift.inference.new_cluster import survival_at_ratio
from bayesift.inference.predictor import Predictor
from bayesift.inference.ranges import Cells
from bayesift.inference.risk import RiskPredictor
from bayesift.inference.risk_score import designs_of, risk_score, risks_of_scores
from bayesift.messages import Member

TOLERANCE = 0.03
"""Between the chart's risk and the model's."""

_WANTED_AGREEMENT = 0.97
_UNITS = (0.3, 0.2, 0.15, 0.12, 0.1, 0.08, 0.065, 0.05, 0.04, 0.03, 0.02)
"""What one point may add to the log odds or the log hazard. The largest that is accurate enough is taken."""
_RARE_STEP = 3
"""Among rare values, points go up by this many at a time, which keeps long tails short."""
_FINE_CELLS, _COARSE_CELLS, _MOST_CELLS = 80, 12, 100_000
_MOST_VARIABLES, _MOST_STRATA, _MOST_TOTALS = 20, 12, 5000
_CHECKED_ROWS = 2000


@dataclass(frozen=True)
class ChartItem:
    """One variable, or several that interact, with points for each combination of their cells."""

    cells: tuple[Cells, ...]
    points: Ints

    def points_of(self, frame: pd.DataFrame) -> Floats:
        places = resolve([cells.variable for cells in self.cells], frame.columns.tolist(), "column")
        found = np.array([cells.cell_of(frame.iloc[:, k]) for cells, k in zip(self.cells, places, strict=True)])
        return np.where((found < 0).any(axis=0), np.nan, self.points[tuple(found)])

    def check_saved(self, sizes: DesignSizes) -> None:
        require(self.points.shape == tuple(map(len, self.cells)) and self.points.size > 0 and len(self.cells) > 0)
        for cells in self.cells:
            require_shape((len(cells) - len(cells.levels),), cells.edges, cells.values)


@dataclass(frozen=True)
class PointScale:
    """A total of t points stands for a score of `origin` + t `unit`, against the average patient."""

    items: tuple[ChartItem, ...]
    unit: float
    origin: float
    uncertainty: float
    """The typical standard deviation of a patient's score, with any GLM's clusters, over which the risk is averaged."""
    agreement: float = math.nan
    """The share of the training rows whose risk is within TOLERANCE of the model's, at the worst of several times."""
    profiles: tuple[Floats, ...] = ()
    """Where causes compete or effects change with time, those of the `RiskScore`."""

    @property
    def totals(self) -> Ints:
        return np.arange(sum(int(item.points.max()) for item in self.items) + 1)

    def total_of(self, frame: pd.DataFrame) -> Floats:
        return sum((item.points_of(frame) for item in self.items), np.zeros(len(frame)))

    def risks(self, predictor: Predictor, totals: Floats | Ints, times: Floats | None) -> Floats:
        """By totals, strata and times. For a yes/no outcome there is one stratum and one time."""
        if self.profiles and times is not None:
            return risks_of_scores(
                RiskPredictor.like(predictor), self.profiles, self.origin + self.unit * totals, times
            )
        nodes, weights = np.polynomial.hermite_e.hermegauss(5)
        score = (self.origin + self.unit * totals)[:, None, None, None] + self.uncertainty * nodes
        if times is None:
            return special.expit(predictor.mixture.draws.mean()[0] + score) @ weights / weights.sum()
        strata = np.arange(len(predictor.record.encoder.strata_levels))
        average = np.repeat(predictor.record.centre[predictor.columns, None], len(strata), axis=1)
        survival = predictor.curves(average, strata, times, None)[0]
        survival = survival_at_ratio(survival[:, :, None], np.exp(np.minimum(score, 300)), predictor.cluster_size)
        return 1 - survival @ weights / weights.sum()

    def check_saved(self, sizes: DesignSizes) -> None:
        require(0 <= sum(int(item.points.max()) for item in self.items) <= _MOST_TOTALS)


def point_scale(predictor: Predictor, times: Floats | None = None) -> PointScale:
    """Where no one score serves all times, it is made for any `times` that are given, if the rows are at hand."""
    if predictor.state.original is not predictor.state:
        # A saved fit has the chart of the original, which was checked against every row and stratum.
        predictor = Predictor(predictor.state.original, predictor.choice)
    record = predictor.record
    if not FAMILIES[record.family].predicts_risk or record.encoder.offset_column:
        raise _no_chart("needs a Cox regression, or a logistic one with no offset")
    if len(record.encoder.strata_levels) > _MOST_STRATA:
        raise _no_chart("has no room for so many strata")
    if times is not None and predictor.state.analysis and not RiskPredictor.like(predictor).is_proportional:
        return _coarsest(predictor, predictor.state.analysis.study, times)
    return predictor.state.once(("points", predictor.choice), "This chart", lambda on: _coarsest(predictor, on.study))


def _no_chart(reason: str) -> InputError:
    return InputError("A chart of points {reason}. Use {equation}.", reason=reason, equation=Member("equation()"))


def _coarsest(predictor: Predictor, study: Study, times: Floats | None = None) -> PointScale:
    """The shortest chart that agrees with the model on the training rows, or else nearly as well as any does."""
    chosen, beta, mean = predictor.terms, np.zeros(len(study.x)), predictor.mixture.draws.mean()
    beta[predictor.columns] = mean[len(mean) - len(predictor.columns) :] / predictor.record.sd[predictor.columns]
    profiles: tuple[Floats, ...] = ()
    rows = np.unique(np.linspace(0, study.x.shape[1] - 1, _CHECKED_ROWS).astype(np.int64))
    x, frame, weights = study.x[np.ix_(predictor.columns, rows)], study.frame.iloc[rows], study.outcome.weights[rows]
    uncertainty = float(
        np.sqrt(np.median(np.var(predictor.standardised(x) @ predictor.mixture.draws.dense()[::4].T, 1)))
    )
    if isinstance(outcome := study.outcome, Survival):
        times = np.quantile(outcome.time[outcome.event], np.linspace(0.1, 1, 7)) if times is None else times
        strata = outcome.stratum[rows]
        risk = RiskPredictor.like(predictor)
        model = risk.curves(designs_of(risk, rows), strata, times, None)[0]
        if not risk.is_proportional:
            chosen, beta, profiles = risk_score(risk, study, rows, model)
    else:
        uncertainty = math.hypot(uncertainty, predictor.cluster_size)
        times, strata, model = None, np.zeros(len(rows), np.int64), predictor.responses(x, None, None)[0][:, None]
    parts, scales = [_scores(predictor, study, terms, beta) for terms in _interacting(study, chosen)], []
    for unit in _UNITS:
        items = [ChartItem(cells, _points(cells, score, unit)) for cells, score in parts]
        origin = sum(score.min() for _, score in parts)
        scale = PointScale(
            tuple(item for item in items if item.points.any()), unit, float(origin), uncertainty, profiles=profiles
        )
        if sum(int(item.points.max()) for item in items) > _MOST_TOTALS:
            break
        totals = scale.total_of(frame)
        misses = np.abs(scale.risks(predictor, totals, times)[np.arange(len(rows)), strata] - model) > TOLERANCE
        scales.append(replace(scale, agreement=float(1 - (weights @ misses).max() / weights[~np.isnan(totals)].sum())))
        if scales[-1].agreement >= _WANTED_AGREEMENT:
            return scales[-1]
    if not scales:
        raise _no_chart("cannot hold effects this large")
    # Where one score cannot hold the risk, finer points would add little but length.
    enough = max(scale.agreement for scale in scales) - (0.03 if profiles else 0.005)
    return next(scale for scale in scales if scale.agreement >= enough)


def _points(cells: tuple[Cells, ...], score: Floats, unit: float) -> Ints:
    exact = (score - score.min()) / unit
    points, is_rare = np.round(exact), cells[-1].is_rare
    if is_rare.any() and not is_rare.all():
        # Each tail's coarser steps start from the nearest common cell, so the points never turn back.
        common = np.flatnonzero(~is_rare)
        nearest = points[..., np.clip(np.arange(len(is_rare)), common[0], common[-1])]
        points = nearest + _RARE_STEP * np.round((exact - nearest) / _RARE_STEP)
    return np.maximum(points, 0).astype(np.int64)


def _interacting(study: Study, terms: Model) -> list[Model]:
    """The terms in sets that share no variable with one another."""
    sources = study.terms.sources
    if len({name for term in terms for name in sources[term]}) > _MOST_VARIABLES:
        raise _no_chart("has no room for so many variables")
    sets: list[Model] = []
    for term in terms:
        linked = [group for group in sets if any(set(sources[term]) & set(sources[other]) for other in group)]
        sets = [*(group for group in sets if group not in linked), tuple(sorted(sum(linked, (term,))))]
    return sorted(sets)


def _scores(
    predictor: Predictor, study: Study, terms: Model, beta: Floats, margin: float = 1.0
) -> tuple[tuple[Cells, ...], Floats]:
    """The cells of the terms' variables, and what the terms add to the score in each combination of them."""
    record, variables = predictor.record, study.encoder.variables
    names = dict.fromkeys(name for term in terms for name in record.terms.sources[term])
    # The variable with the most values comes last, and alone is cut finely.
    ordered = sorted(names, key=lambda name: (not variables[name].levels, study.frame[name].nunique()))
    cells = tuple(
        Cells.of(
            name, variables[name], study.frame[name], _FINE_CELLS if name == ordered[-1] else _COARSE_CELLS, margin
        )
        for name in ordered
    )
    if math.prod(map(len, cells)) > _MOST_CELLS:
        raise _no_chart("has no room for so many variables that interact")
    grid = pd.MultiIndex.from_product([part.levels or part.values for part in cells], names=ordered).to_frame(
        index=False
    )
    try:
        x = record.encoder.encode(grid, terms)
    except InputError:
        # A transform may have no value beyond the rows.
        if not margin:
            raise
        return _scores(predictor, study, terms, beta, margin=0.0)
    columns = record.columns_of(terms)
    return cells, (beta[columns] @ (x - record.centre[columns, None])).reshape([len(part) for part in cells])
