"""A model's score as whole points for ranges of each variable, and the risk for each total."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.names import resolve
from bayesift.data.saved import DesignSizes, require, require_shape
from bayesift.data.study import Study
from bayesift.errors import InputError
from bayesift.inference.chart.ranges import Cells
from bayesift.inference.chart.score import RiskScale, closest_score
from bayesift.inference.draws import Design, Draws
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.record import Record
from bayesift.messages import Member

TOLERANCE = 0.03
"""Between the chart's risk and the model's."""

_WANTED_AGREEMENT = 0.97
_UNITS = (0.3, 0.2, 0.15, 0.12, 0.1, 0.08, 0.065, 0.05, 0.04, 0.03, 0.02)
"""What one point may add to the log odds or the log hazard. The largest that is accurate enough is taken."""
_RARE_STEP = 3
"""Among rare values, points go up by at least this many at a time, which keeps long tails short."""
_GROWTHS = (0.0, 0.1, 0.2, 0.3, 0.5, 0.1)
"""Those steps may also be this share of the way from the common values. The least that fits the page is taken.
If none does, accuracy comes first, and the last is."""
_LINES_ON_A_PAGE = 90
_FINE_CELLS, _COARSE_CELLS, _MOST_CELLS = 80, 12, 100_000
_MOST_VARIABLES, _MOST_STRATA, _MOST_TOTALS = 20, 12, 5000
_CHECKED_ROWS, _CHECKED_TIMES = 2000, 7


@dataclass(frozen=True)
class ChartItem:
    """One variable, or several that interact, with points for each combination of their cells."""

    cells: tuple[Cells, ...]
    points: Ints

    @property
    def n_lines(self) -> int:
        """Neighbouring ranges with the same points share a line."""
        return self.points.size if self.cells[-1].levels else int(np.count_nonzero(np.diff(self.points, prepend=-1)))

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
    risk_scale: RiskScale
    agreement: float = math.nan
    """The share of the training rows whose risk is within TOLERANCE of the model's, at the worst of several times."""

    @property
    def totals(self) -> Ints:
        return np.arange(sum(int(item.points.max()) for item in self.items) + 1)

    def total_of(self, frame: pd.DataFrame) -> Floats:
        return sum((item.points_of(frame) for item in self.items), np.zeros(len(frame)))

    def risks(self, predictor: Predictor, totals: Floats | Ints, times: Floats | None) -> Floats:
        """By totals, strata and times. For a yes/no outcome there is one stratum and one time."""
        return self.risk_scale.risks(predictor, self.origin + self.unit * totals, times)

    def check_saved(self, sizes: DesignSizes) -> None:
        require(0 <= sum(int(item.points.max()) for item in self.items) <= _MOST_TOTALS)


def point_scale(predictor: Predictor, times: Floats | None = None) -> PointScale:
    """Where no one score serves all times, it is made for any `times` that are given, if the rows are at hand."""
    record, choices = predictor.record, [cause.choice for cause in predictor.causes]
    if not record.regression.predicts_risk or record.encoder.offset_column:
        raise _no_chart("needs a time to an event, or a yes/no outcome with no offset")
    if len(record.encoder.strata_levels) > _MOST_STRATA:
        raise _no_chart("has no room for so many strata")
    # A shared fit has the chart of its source, which was checked against every row and stratum.
    state, key = predictor.event.state.owner("points"), ("points", choices[0])
    if state.has_data:
        causes = zip([state, *state.competing.values()], choices, strict=True)
        exact = Predictor([Draws(cause, choice) for cause, choice in causes])
        if times is not None and not predictor.is_proportional:
            return _coarsest(exact, times)
        if key not in state.kept:
            state.keep(key, _coarsest(exact))
    return state.recall(key, "This chart")


def _no_chart(reason: str) -> InputError:
    return InputError("A chart of points {reason}. Use {equation}.", reason=reason, equation=Member("equation()"))


def _coarsest(predictor: Predictor, times: Floats | None = None) -> PointScale:
    """The shortest chart that agrees with the model on the training rows, or else nearly as well as any does."""
    record, study = predictor.record, predictor.event.state.analysis.study
    checked = np.unique(np.linspace(0, study.x.shape[1] - 1, _CHECKED_ROWS).astype(np.int64))
    frame, outcome = study.frame.iloc[checked], study.outcome
    weights, strata = outcome.weights[checked], record.encoder.strata(frame)
    if times is None and outcome.event_times is not None:
        times = np.quantile(outcome.event_times, np.linspace(0.1, 1, _CHECKED_TIMES))
    designs = [Design(cause.state.analysis.study.x[np.ix_(cause.columns, checked)]) for cause in predictor.causes]
    rows = replace(predictor.average_rows(strata), designs=tuple(designs))
    score, model = closest_score(predictor, rows, study.x[:, checked], weights, times)
    parts = [_scores(record, study, terms, score.coefficients) for terms in _interacting(study, score.terms)]
    origin, scales = score.at_centre + float(sum(values.min() for _, values in parts)), list[PointScale]()
    for unit in _UNITS:
        for growth in _GROWTHS:
            items = [ChartItem(cells, _points(cells, values, unit, growth)) for cells, values in parts]
            if sum(item.n_lines for item in items) <= _LINES_ON_A_PAGE:
                break
        scale = PointScale(tuple(item for item in items if item.points.any()), unit, origin, score.scale)
        if sum(int(item.points.max()) for item in items) > _MOST_TOTALS:
            break
        totals = scale.total_of(frame)
        misses = np.abs(scale.risks(predictor, totals, times)[np.arange(len(checked)), strata] - model) > TOLERANCE
        scales.append(replace(scale, agreement=float(1 - (weights @ misses).max() / weights[~np.isnan(totals)].sum())))
        if scales[-1].agreement >= _WANTED_AGREEMENT:
            return scales[-1]
    if not scales:
        raise _no_chart("cannot hold effects this large")
    # Where one score cannot hold the risk, finer points would add little but length.
    enough = max(scale.agreement for scale in scales) - (0.03 if score.scale.profiles else 0.005)
    return next(scale for scale in scales if scale.agreement >= enough)


def _points(cells: tuple[Cells, ...], score: Floats, unit: float, growth: float) -> Ints:
    exact = (score - score.min()) / unit
    points, is_rare = np.round(exact), cells[-1].is_rare
    if is_rare.any() and not is_rare.all():
        # Each tail's coarser steps start from the nearest common cell, so the points never turn back.
        common = np.flatnonzero(~is_rare)
        nearest = points[..., np.clip(np.arange(len(is_rare)), common[0], common[-1])]
        away, rungs = np.abs(exact - nearest), [0, _RARE_STEP]
        while rungs[-1] < min(away.max(), _MOST_TOTALS):
            rungs.append(rungs[-1] + max(_RARE_STEP, round(growth * rungs[-1])))
        rung = np.rint(np.interp(away, rungs, np.arange(len(rungs)))).astype(np.int64)
        points = nearest + np.sign(exact - nearest) * np.array(rungs)[rung]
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


def _scores(record: Record, study: Study, terms: Model, beta: Floats) -> tuple[tuple[Cells, ...], Floats]:
    """The cells of the terms' variables, and what the terms add to the score in each combination of them."""
    variables = study.encoder.variables
    names = dict.fromkeys(name for term in terms for name in record.terms.sources[term])
    # The variable with the most values comes last, and alone is cut finely.
    ordered = sorted(names, key=lambda name: (not variables[name].levels, study.frame[name].nunique()))
    cells = tuple(
        Cells.of(name, variables[name], study.frame[name], _FINE_CELLS if name == ordered[-1] else _COARSE_CELLS)
        for name in ordered
    )
    if math.prod(map(len, cells)) > _MOST_CELLS:
        raise _no_chart("has no room for so many variables that interact")
    grid = pd.MultiIndex.from_product([part.levels or part.values for part in cells], names=ordered).to_frame(
        index=False
    )
    x = record.encoder.encode(grid, terms)
    columns = record.columns_of(terms)
    return cells, (beta[columns] @ (x - record.centre[columns, None])).reshape([len(part) for part in cells])
