"""One variable's adjusted effect: as a ratio, and as what it would change if every patient had one value or another."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.disclosure import round_step_below
from bayesift.data.gaps.cells import TermBuilder
from bayesift.data.names import counted
from bayesift.data.outcomes.base import Outcome
from bayesift.data.saved import DesignSizes, require
from bayesift.errors import InputError
from bayesift.families.links import bounded_exp
from bayesift.inference.coefficients.noise import DRAWS, evenly
from bayesift.inference.draws import Draws
from bayesift.inference.effects.confounders import Adjustment, adjustment, exposure_of
from bayesift.inference.effects.request import EffectRequest, Value, compared_values, subgroups
from bayesift.inference.prediction.bands import summary
from bayesift.inference.prediction.incidence import Incidence
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.prediction.rows import Rows
from bayesift.inference.prediction.times import Grid
from bayesift.inference.state import State
from bayesift.messages import Message, quote, say
from bayesift.search.analysis import Analysis

EVERYONE = "all"
COLUMNS = ["measure", "time", "group", "estimate", "lower", "upper", "value", "reference", "n"]

_MOST_CURVES, _MOST_RESPONSES = 400, 2000
"""With more rows, a mean is over so many that are spread evenly from the lowest risk to the highest."""
_ROWS_AT_ONCE = 32
_MOST_EXPOSURES = 2
"""More `always` variables than this are taken to be there for adjustment."""
_STILL_FOLLOWED = 0.25
"""The default time is a round one at which at least this share of the patients are still followed."""


@dataclass(frozen=True)
class EffectEstimates:
    """The numbers of an adjusted effect."""

    request: EffectRequest
    table: pd.DataFrame
    """`n` is the fewest rows that a line describes: its group's, or those with one of its two levels."""
    adjustment: Adjustment
    fits_each_group: bool
    """Whether each subgroup has its own coefficients. Otherwise the model has the interaction already."""
    warnings: tuple[Message, ...]

    def check_saved(self, sizes: DesignSizes) -> None:
        require(list(self.table) == COLUMNS)


class _Measured(NamedTuple):
    measure: str
    time: float
    draws: Floats


class _InOwnClusters(Draws):
    """A mean over patients is over their clusters too, so each row brings a cluster's effect and no draw adds one."""

    def new_cluster(self) -> NDArray[np.float32]:
        return np.zeros(DRAWS, np.float32)


def standardised(state: State, request: EffectRequest) -> EffectEstimates:
    """What was worked out before, even before the fit was saved, is not worked out again."""
    if request not in state.effects:
        state.data("This adjusted effect")
        state.effects[request] = _worked_out(state, request)
    return state.effects[request]


def effects_to_show(state: State) -> list[EffectEstimates]:
    """Those that were asked for and, where only a few variables are in every model, each one's usual effect."""
    terms = state.record.terms
    columns = dict.fromkeys(name for term in terms.forced for name in terms.sources[term])
    if state.has_data and len(columns) <= _MOST_EXPOSURES and not state.record.interrupted:
        for column in columns:
            if all(request.column != column for request in state.effects):
                with contextlib.suppress(InputError):
                    standardised(state, EffectRequest(column))
    return list(state.effects.values())


def _worked_out(state: State, request: EffectRequest) -> EffectEstimates:
    study, terms = state.analysis.study, state.record.terms
    exposure = exposure_of(terms, request.column)
    builder = TermBuilder(study.encoder, exposure)
    observed = builder.cells_in(study.frame, study.gaps)[builder.sources.index(request.column)]
    values, times = compared_values(study, builder, request, observed), _times(state, request)
    states = [state, *state.competing.values()]
    models = [adjustment(cause, exposure).model for cause in states]
    groups = {} if request.by is None else subgroups(study, request.by)
    fits_each_group = bool(groups) and not any(
        {request.column, request.by} <= set(terms.sources[term]) for term in models[0]
    )

    lines, warnings, people = [], list[Message](), _people(state)
    with state.workers("Standardising") as workers:
        for done, (group, is_member) in enumerate({EVERYONE: np.ones(len(people), bool), **groups}.items()):
            workers.report(done / (len(groups) + 1))
            counts = {value: _patients(study.outcome, is_member & value.may_describe(observed)) for value in values}
            rows, weights = np.flatnonzero(is_member), people[is_member]
            try:
                if np.ptp(observed[is_member]) == 0 or not counts[values[0]]:
                    raise InputError("No two of its rows have the values to compare.")
                if fits_each_group and not is_member.all():
                    population = _Population(_fitted_to(states, models, rows), np.arange(len(rows)), weights, times)
                else:
                    population = _Population(list(map(_InOwnClusters, states, models)), rows, weights, times)
                compared = population.compare(request.column, [value for value in values if counts[value]])
                for value, (measure, time, draws) in compared:
                    ends = summary(draws, request.level)
                    ends = bounded_exp(ends) if measure == "ratio" and state.record.regression.ratio else ends
                    n = min(counts[value], counts[values[0]])
                    lines.append((measure, time, group, *ends, value.label, values[0].label, n))
                warnings += population.warnings if is_member.all() else []
            except InputError as error:
                if is_member.all():
                    raise
                warnings.append(
                    say("The group {group} is left out. {reason}", group=quote(group), reason=error.message)
                )
    table = pd.DataFrame(lines, columns=COLUMNS)
    measures = table["measure"].map({"ratio": 0, "difference": 1, "restricted_mean": 2})
    table = table.iloc[np.lexsort((table["time"].fillna(0), measures))].reset_index(drop=True)
    return EffectEstimates(request, table, adjustment(state, exposure), fits_each_group, tuple(warnings))


def _people(state: State) -> Floats:
    """How many each row stands for. A subject who is followed over several rows is taken as at entry."""
    outcome = state.analysis.study.outcome
    if not state.record.regression.is_survival:
        return outcome.people
    classes = outcome.classes()
    return np.bincount(classes.rows, classes.weights["all"], len(outcome.weights)).astype(float)


def _patients(outcome: Outcome, is_counted: NDArray[np.bool_]) -> int:
    """How many have any of these rows."""
    firsts = np.unique(outcome.patient[is_counted], return_index=True)[1]
    return int(outcome.people[is_counted][firsts].sum())


def _times(state: State, request: EffectRequest) -> Floats:
    family = state.record.regression
    if not family.is_survival:
        if request.times is not None:
            raise InputError("{@times} apply only to a time to an event.")
        return np.zeros(0)
    if request.times is None:
        follow_up = state.analysis.study.follow_up
        latest = float(np.quantile(follow_up.by_subject()["time"], 1 - _STILL_FOLLOWED)) or follow_up.time.max()
        step = round_step_below(latest / 2)
        return np.array([float(f"{latest // step * step:.12g}")])
    if family.has_baseline and request.times[-1] > (last := state.record.counts.last_time or 0):
        raise InputError("{@times} must be within follow-up, which ends at {last:,.10g}.", last=last)
    return np.array(request.times)


def _fitted_to(states: list[State], models: list[Model], rows: Ints) -> list[Draws]:
    """The same models, with coefficients and baseline hazards from these rows alone."""
    causes: list[Draws] = []
    for state, model in zip(states, models, strict=True):
        whole = state.analysis.given
        study = replace(whole.take(rows), children_asked=whole.children_asked)
        if study.outcome.n_scarce:
            settings = state.analysis.settings.for_named_models()
            causes.append(_InOwnClusters(State.of(Analysis(study, settings, benefit_only=False)), model))
        elif not causes:
            raise InputError("Its rows all have the same outcome.")
    return causes


class _Population:
    """Some of a study's rows, over which predictions are averaged."""

    def __init__(self, causes: list[Draws], rows: Ints, weights: Floats, times: Floats) -> None:
        self._predictor, self._times = Predictor(causes), times
        self._study, self.warnings = causes[0].state.analysis.study, list[Message]()
        self._rows, self._weights = rows[weights > 0], weights[weights > 0]

    def compare(self, column: str, values: list[Value]) -> Iterator[tuple[Value, _Measured]]:
        """Each of the other values against the first."""
        event, weights = self._predictor.event, self._weights / self._weights.sum()
        reference, *others = (self._given(column, value.cell) for value in values)
        at_reference = None
        for value, rows in zip(values[1:], others, strict=True):
            change = (rows.designs[0].x - reference.designs[0].x) @ weights * ~event.varies
            yield value, _Measured("ratio", np.nan, event.of_columns(event.columns) @ change)
            if event.record.regression.is_matched:
                continue
            if at_reference is None:
                sample = self._sample(reference, rows)
                at_reference = self._means(reference, *sample)
            for (measure, time, draws), baseline in zip(self._means(rows, *sample), at_reference, strict=True):
                yield value, _Measured(measure, time, draws - baseline.draws)

    def _given(self, column: str, cell: float) -> Rows:
        """Gaps keep the values that were drawn for them beside the row's real treatment."""
        study, outcome = self._study.take(self._rows), self._study.outcome.take(self._rows)
        designs = tuple(cause.design_given(study, column, cell) for cause in self._predictor.causes)
        return Rows(designs, outcome.stratum, np.zeros(len(self._rows)) if outcome.offset is None else outcome.offset)

    def _sample(self, reference: Rows, other: Rows) -> tuple[Ints, Floats]:
        """The positions of the rows that stand for all, and their shares."""
        event, weights = self._predictor.event, self._weights * self._is_followed(reference.stratum)
        most = _MOST_CURVES if len(self._times) else _MOST_RESPONSES
        if len(weights) <= most and not event.record.counts.groups:
            return np.flatnonzero(weights), weights[weights > 0] / weights.sum()
        before, after = (event.mean_predictor(rows.designs[0].x) + rows.offset for rows in (reference, other))
        order = np.lexsort((before, (after - before).round(1), reference.stratum))
        places = np.searchsorted(np.cumsum(weights[order]) / weights.sum(), (np.arange(most) + 0.5) / most)
        return order[places], np.full(most, 1 / most)

    def _is_followed(self, stratum: Ints) -> NDArray[np.bool_]:
        if not len(self._times):
            return np.ones(len(stratum), bool)
        is_followed = self._predictor.event.baseline.steps.last_time[stratum] >= self._times[-1] * (1 - 1e-12)
        if not is_followed.any():
            raise InputError("Its follow-up ends before time {time:,.10g}.", time=self._times[-1])
        if not is_followed.all():
            template = "The risks leave out {rows}, in strata whose follow-up ends before time {time:,.10g}."
            rows = counted(int(self._weights @ ~is_followed), "row")
            self.warnings.append(say(template, rows=rows, time=self._times[-1]))
        return is_followed

    def _means(self, rows: Rows, sample: Ints, shares: Floats) -> list[_Measured]:
        predictor, times = self._predictor, self._times
        rows = self._in_clusters(rows.take(sample))
        blocks = np.array_split(np.arange(len(rows)), 1 + len(rows) // _ROWS_AT_ONCE)
        if not len(times):
            means = sum(shares[block] @ predictor.response_draws(rows.take(block)) for block in blocks)
            return [_Measured("difference", np.nan, np.asarray(means))]
        grid = Grid.of(predictor.event.baseline.steps, times)
        moments = np.unique([*grid.middles, *times])
        incidence = Incidence(predictor.causes, moments)

        def part(block: Ints) -> Floats:
            return np.array([shares[block].astype(np.float32) @ risk for risk in incidence.draws(rows.take(block))])

        with predictor.event.state.workers("Standardising") as workers:
            risks = np.sum(list(workers.map(part, blocks)), axis=0, dtype=float)
        lost = (grid.widths * (grid.middles < times[:, None])) @ risks[np.searchsorted(moments, grid.middles)]
        return [
            *(_Measured("difference", time, risks[np.searchsorted(moments, time)]) for time in times),
            *(_Measured("restricted_mean", time, time - own) for time, own in zip(times, lost, strict=True)),
        ]

    def _in_clusters(self, rows: Rows) -> Rows:
        """Each row gets one of evenly spaced effects of a cluster. Causes have them in different orders."""
        ranks, designs = np.argsort(np.argsort(evenly(len(rows)))), []
        for place, (cause, design) in enumerate(zip(self._predictor.causes, rows.designs, strict=True)):
            order = np.random.RandomState(place).permutation(len(rows)) if place else ranks
            size, family = cause.cluster_size, cause.record.regression
            designs.append(
                replace(design, shift=family.cluster_effects(size, (order + 0.5) / len(rows)) if size else None)
            )
        return replace(rows, designs=tuple(designs))
