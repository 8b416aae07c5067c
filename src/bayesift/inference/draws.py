"""The draws behind every effect and prediction: after the search, nothing else is consulted.

A draw has a model, its coefficients, and the family's nuisance parameters: a baseline hazard, cutpoints, a scale or a
dispersion, and the effect of a new cluster. Where the table has gaps, each draw goes with one completion of it. The
parts are worked out from the data when they are first needed, and they are what a saved fit keeps.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints, Model, Singles
from bayesift.data.completion import MOST_MODELLED_COLUMNS, column_model
from bayesift.data.gaps.cells import Gaps, TermBuilder
from bayesift.data.gaps.column_model import ColumnModel
from bayesift.data.study import Study
from bayesift.errors import InputError
from bayesift.families.base import ClusterEffects
from bayesift.inference.coefficients.completed import CompletedTables
from bayesift.inference.coefficients.mixture import Mixture
from bayesift.inference.coefficients.noise import DRAWS, even_shares
from bayesift.inference.coefficients.sparse import INTERCEPT, LinearPredictor
from bayesift.inference.hazards.baseline import Baseline
from bayesift.inference.hazards.deaths import Deaths, in_periods
from bayesift.inference.hazards.parametric import ParametricBaseline
from bayesift.inference.state import Choice, State, kept
from bayesift.messages import Member
from bayesift.runtime.lazy import cached_property

FILLINGS = 500
"""How many times a new row's gaps are drawn. Each filling serves several draws of the coefficients."""

_WIDE_FILLINGS = 100
_NAMED_MODEL = "A model other than the average, the best, the median and the full"


@dataclass(frozen=True)
class Design:
    """Rows as one choice of models reads them."""

    x: Floats
    """The models' design columns by rows. A gap holds its expected value or, if the fit does not draw gaps, NaN."""
    cells: Floats | None = None
    """If there are gaps to draw: the source columns by rows, with NaN in the gaps."""
    shift: Floats | None = None
    """What each row's cluster adds to its linear predictor, if that is taken as known."""

    def take(self, rows: Ints) -> Design:
        return Design(self.x[:, rows], *(None if own is None else own[..., rows] for own in (self.cells, self.shift)))


class Draws:
    """For one choice of models of one outcome, or of one of its competing causes."""

    def __init__(self, state: State, choice: Choice) -> None:
        self.state, self.choice, self.record = state, choice, state.record
        self.mixture = mixture(state, choice)
        self.columns = self.mixture.columns[self.mixture.columns != INTERCEPT]
        self.terms: Model = tuple(np.unique(self.record.terms.owners[self.columns]).tolist())
        self.varies = self.record.terms.varying[self.columns]
        """Whether each of `columns` belongs to a changing effect."""
        self.periods = self.record.terms.periods if self.varies.any() else None

    @cached_property
    def baseline(self) -> Baseline | ParametricBaseline:
        family = self.record.regression
        if not family.is_survival:
            template = "Survival curves need a time to an event. Use {instead} for this fit."
            raise InputError(template, instead=Member("predict"))
        if family.has_baseline:
            return baseline(self.state, self.choice)
        return ParametricBaseline(family, self.nuisance, self.record.counts.last_time or 1.0)

    @property
    def nuisance(self) -> Floats:
        """The family's own parameters by draws. A dispersion, such as the residual variance, is the same in all."""
        if self.record.regression.has_dispersion:
            return np.full((1, DRAWS), dispersion(self.state, self.choice))
        return self.mixture.draws.nuisance

    @property
    def cluster_size(self) -> float:
        """The standard deviation of the clusters' effects, or 0 without clusters."""
        return cluster_size(self.state, self.choice) if self.record.counts.groups else 0.0

    def new_cluster(self) -> Singles:
        """By draw, what a cluster that the fit has not seen adds to the linear predictor."""
        if not (size := self.cluster_size):
            return np.zeros(DRAWS, np.float32)
        return self.record.regression.cluster_effects(size, even_shares()).astype(np.float32)

    def of_columns(self, columns: Ints) -> Floats:
        """Draws by any of the design columns, per unit of each. A column that no model holds is all zeros."""
        values, used = np.zeros((DRAWS, len(columns))), np.isin(columns, self.columns)
        positions = np.searchsorted(self.mixture.columns, columns[used])
        values[:, used] = self.mixture.draws.dense(positions) / self.record.sd[columns[used]]
        return values

    def design(self, frame: pd.DataFrame) -> Design:
        """Of new rows."""
        x = self.record.encoder.encode(frame, self.terms)
        x = x if len(x) == len(self.columns) else x[self._among_terms]
        if not self.record.encoder.draws_gaps or not np.isnan(x).any():
            return Design(x)
        return self._with_expected_values(x, self._builder.read(frame))

    def design_of(self, study: Study) -> Design:
        """Of a study's rows, as if they were new: what their gaps hold owes nothing to their outcomes."""
        x = study.x[self.columns]
        if study.gaps is None or not len(x):
            return Design(x)
        return self._with_expected_values(x, study.gaps.only(self._builder.sources).observed)

    def design_given(self, study: Study, column: str, cell: float) -> Design:
        """Of a study's rows, had they all this value in one column. Their gaps keep the values that were drawn."""
        builder = self._builder
        if column not in builder.sources:
            return Design(study.x[self.columns])
        cells = builder.cells_in(study.frame, study.gaps)
        cells[builder.sources.index(column)] = cell
        were_blank = study.gaps.only(builder.sources).missing if study.gaps else None
        return Design(builder.build(cells, were_blank)[self._among_terms])

    def standardised(self, x: Floats, changing: bool = False) -> Floats:
        """Rows by the mixture's columns, for the steady part of the linear predictor or for the changing one.

        The periods' trend multiplies the changing part, and averages 0 over the events.
        """
        values = (x.T - self.record.centre[self.columns]) / self.record.sd[self.columns] * (self.varies == changing)
        intercepts = np.full((len(values), len(self.mixture.columns) - len(self.columns)), float(not changing))
        return np.hstack([intercepts, values])

    def mean_predictor(self, x: Floats, times: Floats | None = None) -> Floats:
        """Each row's posterior mean linear predictor, at a time for each row or else averaged over the events."""
        values = self.standardised(x) @ self.mixture.draws.mean
        if self.periods is None or times is None:
            return values
        return values + self.periods.trend_at(times) * (self.standardised(x, changing=True) @ self.mixture.draws.mean)

    def linear_predictor(self, design: Design, changing: bool = False, fillings: int = FILLINGS) -> LinearPredictor:
        """By rows and draws, with the uncertainty that the rows' gaps leave."""
        found = self.mixture.draws.times(self.standardised(design.x, changing))
        if design.shift is not None and not changing:
            found.level[:] += design.shift
        if design.cells is None or not np.isnan(design.cells).any():
            return found
        if len(design.cells) > MOST_MODELLED_COLUMNS:
            fillings = min(fillings, _WIDE_FILLINGS)
        variables, is_read = self.record.encoder.variables, self.varies == changing
        for rows, filled in gap_model(self.state).designs(self._builder, design.cells, variables, fillings):
            away = filled[self._among_terms] - design.x[:, rows, None]
            moved = is_read & (np.abs(away).max(axis=(1, 2)) > 1e-9 * self.record.sd[self.columns])
            # Draw d takes filling d modulo their number.
            beta = self.of_columns(self.columns[moved]).reshape(DRAWS // fillings, fillings, -1)
            by_filling = beta.transpose(1, 0, 2) @ away[moved].transpose(2, 0, 1)
            found.spread[rows] += by_filling.transpose(2, 1, 0).reshape(len(rows), DRAWS)
        return found

    def _with_expected_values(self, x: Floats, cells: Floats) -> Design:
        if not np.isnan(cells).any():
            return Design(x)
        variables = self.record.encoder.variables
        for rows, filled in gap_model(self.state).designs(self._builder, cells, variables, ColumnModel.MEAN_DRAWS):
            x[:, rows] = filled[self._among_terms].mean(axis=2)
        return Design(x, cells)

    @cached_property
    def _builder(self) -> TermBuilder:
        return TermBuilder(self.record.encoder, self.terms)

    @cached_property
    def _among_terms(self) -> Ints:
        """Where `columns` are among all the columns of `terms`, of which the models may have left some out."""
        return np.searchsorted(self.record.columns_of(self.terms), self.columns)


@kept("mixture", _NAMED_MODEL)
def mixture(state: State, choice: Choice) -> Mixture:
    analysis = state.analysis
    with state.workers("Drawing the coefficients") as workers:
        if analysis.imputation:
            return CompletedTables(analysis, state.record, choice, workers).mixture(workers)
        if choice == "average":
            return Mixture.of_sample(analysis.averaged, state.record.found.sample, workers)
        return Mixture.of_model(analysis.problem, choice, workers)


@kept("baseline", _NAMED_MODEL)
def baseline(state: State, choice: Choice) -> Baseline:
    analysis, record, draws = state.analysis, state.record, Draws(state, choice)
    imputation = analysis.imputation
    study, offset = (imputation or analysis).study, _cluster_effects(draws).by_row + _background(draws)
    coefficients = draws.mixture.draws.without_background()
    columns = coefficients.columns
    episodes, rows = in_periods(study.follow_up, draws.periods)
    deaths = Deaths(episodes, analysis.settings.ties, offset[imputation.original_rows[rows] if imputation else rows])
    rows = rows[deaths.sets.order]
    with state.workers("Drawing the baseline hazard") as workers:
        if imputation:
            x = CompletedTables(analysis, record, choice, workers).standardised(columns, rows)
        else:
            x = np.empty((1, len(rows), len(columns)), np.float32)
            for place, column in enumerate(columns):
                x[0, :, place] = (study.x[column, rows] - record.centre[column]) / record.sd[column]
        if draws.periods:
            x[:, :, record.terms.varying[columns]] *= draws.periods.trend_at(episodes.time[deaths.sets.order])[:, None]
        return Baseline.of(deaths, x, coefficients, workers, record.shareable)


def _background(draws: Draws) -> Floats | float:
    """What a background adds to each of the study's log hazards, with its doubt averaged out."""
    background, record = draws.mixture.background, draws.record
    if background is None:
        return 0.0
    beta = np.zeros(len(record.sd))
    beta[background.columns] = background.mean / record.sd[background.columns]
    return beta @ draws.state.analysis.study.x - beta @ record.centre + background.sd @ background.sd / 2


@kept("dispersion", "The log score")
def dispersion(state: State, choice: Choice) -> float:
    """The average takes the best model's."""
    analysis, best = state.analysis, state.record.found.models[0]
    modes = analysis.averaged.posterior_of(best) if choice == "average" else analysis.problem.posterior_of(choice)
    return 1.0 if modes.dispersion is None else float(modes.weight @ modes.dispersion)


@kept("cluster_size", _NAMED_MODEL)
def cluster_size(state: State, choice: Choice) -> float:
    return _cluster_effects(Draws(state, choice)).size


def _cluster_effects(draws: Draws) -> ClusterEffects:
    """At the mean of the coefficients."""
    problem = draws.state.analysis.problem
    if problem.study.outcome.cluster is None:
        return ClusterEffects(0.0, np.zeros(problem.study.x.shape[1]))
    x, mean = problem.study.x[draws.columns], draws.mixture.draws.mean
    return problem.effects_at(draws.standardised(x) @ mean, draws.standardised(x, changing=True) @ mean)


@kept("column_model", "A prediction for a row with gaps")
def gap_model(state: State) -> ColumnModel:
    """On a very wide table it has only the likeliest terms' columns, and a gap in another takes the typical value."""
    analysis = state.analysis
    if analysis.imputation:
        return analysis.imputation.column_model
    study, terms = analysis.study, []
    names: set[str] = set()
    for term in np.argsort(-analysis.found.inclusion[: study.terms.n_candidates], kind="stable").tolist():
        if len(names) >= MOST_MODELLED_COLUMNS:
            break
        terms.append(term)
        names.update(study.terms.sources[term])
    builder = TermBuilder(study.encoder, tuple(sorted(terms)))
    if study.gaps is not None:
        return column_model(study, [study.gaps.only(builder.sources)])
    cells = builder.read(study.frame)
    return column_model(study, [Gaps(tuple(builder.sources), cells, np.isnan(cells))])
