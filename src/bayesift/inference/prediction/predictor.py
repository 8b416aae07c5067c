"""From rows to draws of their predictions. Bands, risks, paths, charts and validations are summaries of those.

A summary has the mean, the lower limit and the upper limit on its first axis. Without a level only the mean is worked
out, which is quicker.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.children import with_children_of
from bayesift.data.study import Study
from bayesift.inference.coefficients.sparse import LinearPredictor
from bayesift.inference.draws import FILLINGS, Design, Draws
from bayesift.inference.prediction import bands
from bayesift.inference.prediction.incidence import ROUGH_FILLINGS, THINNING, Incidence, draw_order
from bayesift.inference.prediction.rows import Rows
from bayesift.inference.prediction.times import Grid, halfway
from bayesift.inference.state import Choice, State, Using
from bayesift.search.causes import RARE

_ROWS_AT_ONCE = 512
_CELLS_AT_ONCE = 4000
"""Rows times times, for one task of the compiled summaries."""
_DRAWN_AT_ONCE = 32
"""So many rows, with all their draws, stay in the processor's cache."""
_DEFAULT_TIMES = 200


class Predictor:
    """The draws of each cause, with the event's first. Most outcomes have only the one."""

    def __init__(self, causes: Sequence[Draws]) -> None:
        self.causes, self.event, self.record = list(causes), causes[0], causes[0].record

    @classmethod
    def of(cls, state: State, using: Using | None, competing: bool = True) -> Predictor:
        """Without `competing`, the predictions are cause-specific."""
        states = [state, *(state.competing.values() if competing else ())]
        return cls([Draws(cause, choice_for(cause, state, using)) for cause in states])

    @property
    def is_proportional(self) -> bool:
        """Whether one linear predictor multiplies a row's hazard or odds, and nothing else moves its prediction."""
        return len(self.causes) == 1 and self.event.periods is None and not self.record.regression.has_nuisance

    @property
    def candidates(self) -> Model:
        """The user's own terms that any cause reads."""
        read = {term for cause in self.causes for term in cause.terms}
        return tuple(term for term in sorted(read) if term < self.record.terms.n_candidates)

    def slopes(self) -> dict[str, float]:
        """For the columns that enter only as they stand: how far a unit moves the mean linear predictor of any cause.

        For a measurement, that is in standard deviations of the response.
        """
        found, size, shaped = dict[str, float](), self.record.coding.size, set[str]()
        unit = size[1] if size and self.record.regression.outcome == "measurement" else 1.0
        for cause in self.causes:
            terms, means = cause.record.terms, cause.mixture.draws.mean[np.isin(cause.mixture.columns, cause.columns)]
            slopes = np.abs(means) / cause.record.sd[cause.columns] / unit
            for term, slope in zip(terms.owners[cause.columns].tolist(), slopes.tolist(), strict=True):
                if (name := terms.names[term]) in cause.record.encoder.recipes:
                    shaped.update(terms.sources[term])
                found[name] = max(found.get(name, 0.0), slope)
        return {name: slope for name, slope in found.items() if name not in shaped}

    def needs(self) -> tuple[str, ...]:
        encoder = self.record.encoder
        read = [name for cause in self.causes for term in cause.terms for name in cause.record.terms.sources[term]]
        offset = [] if encoder.offset_column is None else [encoder.offset_column]
        return tuple(dict.fromkeys([*read, *encoder.strata_columns, *offset]))

    def typical(self) -> pd.DataFrame:
        encoder, needed = self.record.encoder, self.needs()
        encoder.variables.summaries([name for name in needed if name in encoder.variables])
        values = {name: encoder.variables[name].typical if name in encoder.variables else 0.0 for name in needed}
        if encoder.strata_columns and encoder.strata_levels:
            most_events = np.diff(self.event.baseline.steps.starts).argmax()
            values |= dict(zip(encoder.strata_columns, encoder.strata_levels[most_events], strict=True))
        return pd.DataFrame(values, index=[0])

    def default_times(self) -> Floats:
        """0, up to 200 event times, and the end of follow-up."""
        steps = self.event.baseline.steps
        end = min(steps.last_time.max(initial=0), self.record.counts.last_time or 0)
        times = np.unique(np.minimum(steps.time, end))
        if len(times) > _DEFAULT_TIMES:
            times = times[np.linspace(0, len(times) - 1, _DEFAULT_TIMES).astype(np.int64)]
        return np.unique([0.0, *times, end])

    def rows(self, frame: pd.DataFrame, stratum: Ints | None = None) -> Rows:
        """Of new data. Only a prediction that reads the baseline hazard needs each row's `stratum`."""
        offset = self.record.encoder.offset(frame)
        return _rows([cause.design(frame) for cause in self.causes], stratum, offset)

    def rows_of(self, study: Study) -> Rows:
        """Of a study with the same candidates. Each cause gives it the children that it chose for itself."""
        designs = [cause.design_of(with_children_of(study, cause.state.analysis.study)) for cause in self.causes]
        return _rows(designs, study.outcome.stratum, study.outcome.offset)

    def average_rows(self, stratum: Ints) -> Rows:
        """The patient who has the training mean of every column, in each of these strata."""
        means = [cause.record.centre[cause.columns, None] for cause in self.causes]
        return _rows([Design(np.repeat(mean, len(stratum), axis=1)) for mean in means], stratum, None)

    def linear_predictor(self, rows: Rows, rough: bool = False) -> LinearPredictor:
        """The event's, by rows and draws, with any offset."""
        found = self.event.linear_predictor(rows.designs[0], fillings=ROUGH_FILLINGS if rough else FILLINGS)
        found.level[:] += rows.offset
        return found

    def in_new_cluster(self, rows: Rows, rough: bool = False) -> LinearPredictor:
        """The same, with the effect of a cluster that the fit has not seen."""
        found = self.linear_predictor(rows, rough)
        # A prediction without an intercept compares patients within a cluster, so no cluster's effect is part of it.
        if self.record.regression.has_intercept and self.event.cluster_size:
            found.spread[:] += self.event.new_cluster()
        return found

    def response_draws(self, rows: Rows, rough: bool = False) -> Floats:
        """Each row's response, by draws. `rough` ones are fewer, and serve for a mean."""
        return self.record.regression.response(*self._scores_and_nuisance(rows, rough))

    def responses(self, rows: Rows, level: float | None) -> Floats:
        """The summary of `response_draws`. One that is a function of the linear predictor alone is found faster."""
        family = self.record.regression

        def summarise(some: Rows) -> Floats:
            if family.has_nuisance:
                return bands.summary(self.response_draws(some, level is None)[:, None], level)
            found = self.in_new_cluster(some, rough=level is None)
            limits = family.link.inverse(bands.limits(found, level))
            return np.concatenate([family.link.mean(*found)[None, :, None], limits])

        return self._in_blocks(rows, 1, _ROWS_AT_ONCE, summarise)[:, :, 0]

    def chance_draws(self, rows: Rows, rough: bool = False) -> Floats:
        """For a graded outcome, the probabilities by rows, grades and draws."""
        return self.record.regression.chances(*self._scores_and_nuisance(rows, rough))

    def chances(self, rows: Rows, level: float | None) -> Floats:
        """Their summary."""
        count = len(self.record.coding.grades)
        return self._in_blocks(
            rows, count, _DRAWN_AT_ONCE, lambda some: bands.summary(self.chance_draws(some, level is None), level)
        )

    def _scores_and_nuisance(self, rows: Rows, rough: bool) -> tuple[Floats, Floats]:
        draws, (level, spread) = draw_order(0, rough), self.in_new_cluster(rows, rough)
        return level[:, None] + spread[:, draws], self.event.mixture.draws.nuisance[:, draws]

    def risks(self, rows: Rows, times: Floats, level: float | None) -> Floats:
        """The summary of the risk of the event, by subjects and times."""
        distinct, place = np.unique(times, return_inverse=True)
        if not len(distinct):
            return self._in_blocks(rows, 0, _ROWS_AT_ONCE, lambda some: np.empty((3, 1, 0)))
        if self.is_proportional and rows.start is None:
            size = min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(distinct) + 1)
            curves = bands.ProportionalRisks(self.event, distinct, level)
            out = self._in_blocks(
                rows, len(distinct), size, lambda some: curves(self.linear_predictor(some, level is None), some.stratum)
            )
        else:
            incidence = Incidence(self.causes, distinct, rough=level is None)
            size = _DRAWN_AT_ONCE * (THINNING if level is None else 1)
            out = self._in_blocks(rows, len(distinct), size, lambda some: bands.of_risks(incidence.draws(some), level))
        return out if np.array_equal(distinct, times) else out[:, :, place]

    def time_lost(self, rows: Rows, horizon: float, level: float) -> Floats:
        """The summary of the area under each row's risk, up to the horizon."""
        grid = Grid.of(self.event.baseline.steps, np.array([horizon]))
        incidence = Incidence(self.causes, grid.middles)

        def summarise(some: Rows) -> Floats:
            lost = sum(np.float32(width) * risk for width, risk in zip(grid.widths, incidence.draws(some), strict=True))
            return bands.summary(np.asarray(lost)[:, None], level)

        return self._in_blocks(rows, 1, _DRAWN_AT_ONCE, summarise)[:, :, 0]

    def median_times(self, rows: Rows, level: float) -> Floats:
        """When each row's mean risk and its two limits reach one half, which are the quantiles of its median time."""
        steps = self.event.baseline.steps
        times = self.default_times() if self.record.regression.has_baseline else np.append(0.0, steps.time)
        # A hazard that accrues smoothly reaches the half between two of the times.
        is_smooth = steps.begin is not None or not self.record.regression.has_baseline
        parts = np.array_split(np.arange(len(rows)), 1 + len(rows) // _CELLS_AT_ONCE)
        return np.hstack([halfway(self.risks(rows.take(part), times, level), times, is_smooth) for part in parts])

    def _in_blocks(self, rows: Rows, n_times: int, size: int, summarise: Callable[[Rows], Floats]) -> Floats:
        """Summaries by subjects and times, from about `size` rows at a time. A subject with a gap may have none."""
        subject = np.arange(len(rows)) if rows.subject is None else rows.subject
        out = np.full((3, subject.max(initial=-1) + 1, n_times), np.nan)
        known = np.flatnonzero(~np.isin(subject, subject[~rows.is_known]))
        if rows.subject is None:
            known = known[np.argsort(rows.stratum[known], kind="stable")]
        firsts = np.flatnonzero(np.diff(subject[known], prepend=-1))
        edges = [*firsts[np.diff(firsts // size, prepend=-1) != 0], len(known)]

        def work(block: Ints) -> int:
            out[:, pd.unique(subject[block])] = summarise(rows.take(block))
            return len(block)

        with self.event.state.workers("Predicting") as workers:
            blocks = (known[first:last] for first, last in itertools.pairwise(edges))
            for done in itertools.accumulate(workers.map(work, blocks)):
                workers.report(done / len(known))
        return out


def _rows(designs: list[Design], stratum: Ints | None, offset: Floats | None) -> Rows:
    count = designs[0].x.shape[1]
    stratum = np.zeros(count, np.int64) if stratum is None else stratum
    return Rows(tuple(designs), stratum, np.zeros(count) if offset is None else offset)


def choice_for(cause: State, asked: State, using: Using | None) -> Choice:
    """The models of one cause for a prediction that is `asked` of it or of another cause.

    Each cause has its own average, best and median. Where columns cost money, the user's event decides which are
    collected, and a single model of any other cause reads only those. Whichever cause is asked, the models are then the
    same, so the risks add up. A rare cause takes a model with more columns than it has events only as far as its own
    best model agrees.
    """
    using, record = asked.default_using if using is None else using, cause.record
    leader = asked.event if isinstance(using, str) else asked
    is_own = isinstance(using, str) and (using == "average" or (using != "full" and record.pricing is None))
    if cause is leader or is_own:
        return cause.choice(using)
    led = leader.choice(using)
    assert led != "average"
    model = record.model([name for name in leader.record.names(led) if name in record.terms.names])
    if (record.counts.events or 0) < min(RARE, len(record.columns_of(model))):
        return tuple(term for term in model if term in record.found.models[0])
    return model
