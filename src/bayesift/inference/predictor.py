"""Predictions and survival curves for new rows."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints, Model
from bayesift.data import limits
from bayesift.data.files.reading import read_table
from bayesift.data.names import quote
from bayesift.data.study import Survival
from bayesift.errors import InputError
from bayesift.families.clusters import ClusteredFamily, ClusterEffects
from bayesift.families.registry import FAMILIES
from bayesift.inference import bands, new_cluster
from bayesift.inference.baseline import Baseline
from bayesift.inference.completed import CompletedTables
from bayesift.inference.hazard import Deaths, deaths_of
from bayesift.inference.incidence import CauseHazard, incidence
from bayesift.inference.mixture import INTERCEPT, Mixture
from bayesift.inference.pooled_baseline import pooled_baseline
from bayesift.inference.state import Choice, State
from bayesift.inference.unknowns import Unknowns
from bayesift.messages import Member

if TYPE_CHECKING:
    from bayesift.search.analysis import Analysis

_NAMED_MODEL = "A model other than the average, the best, the median and the full"
_LINKS = {"identity": bands.IDENTITY, "logit": bands.LOGIT, "log": bands.LOG}
_CELLS_PER_TASK = 4000
_DEFAULT_TIMES = 200


def check_level(level: float) -> float:
    if isinstance(level, bool) or not isinstance(level, Real) or not 0 < level < 1:
        raise InputError("{@level} must be between 0 and 1, such as 0.95, not {given}.", given=quote(level))
    return float(level)


class Predictor:
    """One choice of models, ready for new rows."""

    def __init__(self, state: State, choice: Choice) -> None:
        self.state, self.choice, self.record = state, choice, state.record
        self._met_gaps = False
        self.mixture = state.once(("mixture", choice), _NAMED_MODEL, self._mixture)
        self.columns = self.mixture.columns[self.mixture.columns != INTERCEPT]
        self.terms: Model = tuple(np.unique(self.record.terms.owners[self.columns]).tolist())
        self._varies = self.record.terms.varying[self.columns]
        self.periods = self.record.terms.periods if self._varies.any() else None

    @property
    def baseline(self) -> Baseline:
        if not FAMILIES[self.record.family].is_survival:
            raise InputError(
                "Survival curves need a Cox regression. Use {instead} for this fit.", instead=Member("predict")
            )
        return self.state.once(("baseline", self.choice), _NAMED_MODEL, self._baseline)

    @property
    def cluster_size(self) -> float:
        """The standard deviation of the clusters' effects, or 0 without clusters."""
        key = ("cluster_size", self.choice)
        if self.state.analysis is None and not self.state.has(key):
            return 0.0
        return self.state.once(key, _NAMED_MODEL, lambda analysis: self._cluster_effects(analysis).size)

    @functools.cached_property
    def unknowns(self) -> Unknowns:
        return Unknowns(self.state, self.terms, self.columns)

    def needs(self) -> tuple[str, ...]:
        encoder, sources = self.record.encoder, self.record.terms.sources
        read = [column for term in self.terms for column in sources[term]]
        offset = [] if encoder.offset_column is None else [encoder.offset_column]
        return tuple(dict.fromkeys([*read, *encoder.strata_columns, *offset]))

    def typical(self) -> pd.DataFrame:
        encoder, needed = self.record.encoder, self.needs()
        encoder.variables.summaries([name for name in needed if name in encoder.variables])
        values: dict[str, Any] = {
            name: encoder.variables[name].typical if name in encoder.variables else 0.0 for name in needed
        }
        if encoder.strata_columns and encoder.strata_levels:
            most_events = np.diff(self.baseline.starts).argmax()
            values |= dict(zip(encoder.strata_columns, encoder.strata_levels[most_events], strict=True))
        return pd.DataFrame(values, index=[0])

    def predict(self, new: Any, level: float) -> pd.DataFrame:
        frame = as_frame(new)
        self.record.encoder.warn_of_far_values(frame, self.terms, stacklevel=3)
        x, offset, level = self.encode(frame), self.record.encoder.offset(frame), check_level(level)
        out = self.responses(x, offset, level)
        for rows, doubt in self.doubts(x, frame):
            out[:, rows] = self.responses(x[:, rows], None if offset is None else offset[rows], level, doubt)
        return pd.DataFrame(dict(zip(("mean", "lower", "upper"), out, strict=True)), index=frame.index)

    def survival(self, new: Any, times: Any, level: float) -> pd.DataFrame:
        frame, level = as_frame(new), check_level(level)
        times = self.default_times() if times is None else check_times(times)
        limits.check(len(frame) * len(times), limits.CELLS // 10, "That makes {} points", "Ask for fewer at once.")
        self.record.encoder.warn_of_far_values(frame, self.terms, stacklevel=3)
        x, strata = self.encode(frame), self.record.encoder.strata(frame)
        out = self.curves(x, strata, times, level)
        for rows, doubt in self.doubts(x, frame):
            out[:, rows] = self.curves(x[:, rows], strata[rows], times, level, doubt)
        table = {"row": frame.index.to_flat_index().repeat(len(times)), "time": np.tile(times, len(frame))}
        table |= dict(zip(("survival", "lower", "upper"), out.reshape(3, -1), strict=True))
        return pd.DataFrame(table, copy=False)

    def default_times(self) -> Floats:
        times = np.unique(self.baseline.time)
        if len(times) > _DEFAULT_TIMES:
            times = times[np.linspace(0, len(times) - 1, _DEFAULT_TIMES).astype(np.int64)]
        return np.unique([0.0, *times, self.baseline.last_time.max(initial=0)])

    def responses(
        self, x: Floats, offset: Floats | None, level: float | None, doubt: bands.Singles | None = None
    ) -> Floats:
        """Mean, lower and upper by rows, for `x` in the form of a study's but with only `columns`."""
        offset = np.zeros(x.shape[1]) if offset is None else offset
        out = np.full((3, x.shape[1], 1), np.nan)
        rows = np.flatnonzero(~np.isnan(x).any(axis=0) & ~np.isnan(offset))
        # A log hazard compares patients within a cluster, so no cluster's effect is part of it.
        size = self.cluster_size if FAMILIES[self.record.family].has_intercept else 0.0
        tasks = [(rows, new_cluster.intercepts(size)[None], np.zeros(1, np.int64), np.zeros(1, np.int64))]
        self._fill(out, x, offset, iter(tasks), _LINKS[FAMILIES[self.record.family].link], level, doubt)
        return out[:, :, 0]

    def curves(
        self, x: Floats, strata: Ints, times: Floats, level: float | None, doubt: bands.Singles | None = None
    ) -> Floats:
        """Survival, lower and upper by rows and times. Without a level, only the first is meant to be read."""
        if self.periods:
            with self.state.workers("Predicting") as workers:
                return 1 - incidence([self.hazard(x, doubt)], strata, times, level, workers)[[0, 2, 1]]
        baseline, out = self.baseline, np.full((3, x.shape[1], len(times)), np.nan)
        complete = np.flatnonzero(~np.isnan(x).any(axis=0))

        def tasks() -> Iterator[tuple[Ints, bands.Singles, Ints, Ints]]:
            for stratum, members in pd.Series(complete).groupby(strata[complete]).indices.items():
                rows, steps = complete[members], baseline.steps_at(stratum, times)
                out[:, rows[:, None], np.flatnonzero(steps == -1)] = 1.0
                if len(at := np.flatnonzero(steps >= 0)):
                    distinct, which = np.unique(steps[at], return_inverse=True)
                    yield rows, baseline.log_hazard(stratum, distinct), at, which

        self._fill(out, x, np.zeros(x.shape[1]), tasks(), bands.SURVIVAL, level, doubt)
        return out

    def hazard(self, x: Floats, doubt: bands.Singles | None = None, shuffle: int = 0) -> CauseHazard:
        change = self._change(x) if self.periods else None
        draws = self.mixture.draws.dense()
        return CauseHazard(self.baseline, draws, self.standardised(x), shuffle, doubt, self.periods, change)

    def encode(self, frame: pd.DataFrame) -> Floats:
        """`columns` by rows. If the fit draws gaps, they hold their expected values."""
        x, built = self.record.encoder.encode(frame, self.terms), self.record.columns_of(self.terms)
        x = x if len(built) == len(self.columns) else x[np.searchsorted(built, self.columns)]
        self._met_gaps = self.record.encoder.draws_gaps and bool(np.isnan(x).any())
        return self.unknowns.fill(x, frame) if self._met_gaps else x

    def doubts(self, x: Floats, frame: pd.DataFrame) -> Iterator[tuple[Ints, bands.Singles]]:
        """After `encode`: some rows with gaps at a time, and by draw what the gaps add to their linear predictors."""
        draws = self.mixture.draws
        if self.periods:
            draws = replace(draws, values=draws.values * ~np.append(self._varies, False)[draws.place])
        return self.unknowns.shifts(x, frame, draws) if self._met_gaps else iter(())

    def standardised(self, x: Floats) -> Floats:
        """Rows by the mixture's columns. A changing effect is at its average over the events, where its trend is 0."""
        values = (x.T - self.record.centre[self.columns]) / self.record.sd[self.columns]
        values[:, self._varies] *= 0.0
        return np.hstack([np.ones((len(values), len(self.mixture.columns) - len(self.columns))), values])

    def standardised_at(self, x: Floats, times: Floats) -> Floats:
        """The same at a time for each row, or for one row at several times."""
        if self.periods is None:
            return self.standardised(x)
        return self.standardised(x) + self._change(x) * self.periods.trend_at(times)[:, None]

    def _change(self, x: Floats) -> Floats:
        """What the trend multiplies, by rows and columns."""
        return (x.T - self.record.centre[self.columns]) / self.record.sd[self.columns] * self._varies

    def _fill(
        self,
        out: Floats,
        x: Floats,
        offset: Floats,
        tasks: Iterator[Any],
        link: int,
        level: float | None,
        doubt: bands.Singles | None,
    ) -> None:
        """A task has rows, shifts by draws, the places in `out` that they fill, and which shift fills each."""
        key = ("scores", self.choice)
        if (scores := self.state.kept.get(key)) is None:
            scores = self.state.kept[key] = bands.Scores.of(self.mixture.draws)

        def pieces() -> Iterator[Any]:
            for rows, shifts, at, which in tasks:
                size = max(1, _CELLS_PER_TASK // (len(shifts) + scores.mean.size // 8))
                size = size if doubt is None else 1
                for start in range(0, len(rows), size):
                    yield rows[start : start + size], shifts, at, which

        def work(piece: Any) -> int:
            rows, shifts, at, which = piece
            shifts = shifts if doubt is None else shifts + doubt[rows]
            found = scores.bands(self.standardised(x[:, rows]), offset[rows], shifts, link, level)
            out[:, rows[:, None], at] = found[:, :, which]
            return len(rows)

        with self.state.workers("Predicting") as workers:
            done = 0
            for count in workers.map(work, pieces()):
                workers.report((done := done + count) / x.shape[1])

    def _mixture(self, analysis: Analysis) -> Mixture:
        with self.state.workers("Drawing the coefficients") as workers:
            if analysis.imputation:
                return CompletedTables(analysis, self.record, self.choice, workers).mixture(workers)
            if self.choice == "average":
                return Mixture.of_sample(analysis.problem, self.record.found.sample, workers)
            return Mixture.of_model(analysis.problem, self.choice, workers)

    def _cluster_effects(self, analysis: Analysis) -> ClusterEffects:
        """At the mean of the coefficients."""
        if not isinstance(analysis.problem.family, ClusteredFamily):
            return ClusterEffects(0.0, np.zeros(0))
        x, mean = analysis.study.x[self.columns], self.mixture.draws.mean()
        change = self._change(x) @ mean if self.periods else np.zeros(x.shape[1])
        return analysis.problem.effects_at(self.standardised(x) @ mean, change)

    def _baseline(self, analysis: Analysis) -> Baseline:
        imputation, record, ties = analysis.imputation, self.record, analysis.settings.ties
        study, clusters = (imputation or analysis).study, self._cluster_effects(analysis)
        rows, offset = np.arange(study.x.shape[1]), np.zeros(study.x.shape[1])
        if clusters.size:
            offset = clusters.by_row[imputation.original_rows] if imputation else clusters.by_row
        if self.periods:
            assert isinstance(study.outcome, Survival)
            episodes, rows, _ = self.periods.split(study.outcome)
            deaths = Deaths(episodes, ties, offset[rows])
        elif clusters.size:
            deaths = deaths_of(study, ties, offset)
        else:
            deaths = self.state.once("deaths", _NAMED_MODEL, lambda _: deaths_of(study, ties))
        rows = rows[deaths.sets.order]
        with self.state.workers("Drawing the baseline hazard") as workers:
            if imputation:
                tables = CompletedTables(analysis, record, self.choice, workers)
                x = tables.standardised(self.columns, rows)
            else:
                x = np.empty((len(rows), len(self.columns)), np.float32)
                for place, column in enumerate(self.columns):
                    x[:, place] = (study.x[column, rows] - record.centre[column]) / record.sd[column]
            if self.periods:
                x.T[self._varies] *= self.periods.trend_at(deaths.outcome.time[deaths.sets.order])
            if self.state.pooling is not None:
                baseline = pooled_baseline(self.state.pooling, deaths, x, self.mixture.draws, workers)
            else:
                baseline = Baseline.of(deaths, x, self.mixture.draws, workers)
        return replace(baseline, frailty=clusters.size)


def check_times(times: Any) -> Floats:
    try:
        given = np.atleast_1d(np.asarray(times))
        checked = given.astype(float) if given.dtype.kind in "iufO" else None
    except (TypeError, ValueError):
        checked = None
    if checked is None or checked.ndim != 1:
        raise InputError(
            "{@times} must be a list of numbers, in the unit of the time column, not {given}.", given=quote(times)
        )
    if len(bad := checked[~(checked >= 0)]):
        raise InputError("{@times} must be 0 or more, not {given:g}.", given=bad[0])
    return checked


def as_frame(new: Any) -> pd.DataFrame:
    """Beside what `read_table` takes, one row may come as a series or as a mapping of single values."""
    if isinstance(new, pd.Series):
        new = new.to_frame().T.infer_objects()
    elif isinstance(new, Mapping) and all(np.ndim(value) == 0 for value in new.values()):
        new = pd.DataFrame([dict(new)])
    return read_table(new)
