"""The form of a result that is saved or reported, from which no patient's values or times can be read."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from bayesift.arrays import Ints, Model
from bayesift.data.study import Study, Survival
from bayesift.data.terms.encoder import Encoder
from bayesift.errors import InputError
from bayesift.inference.decision_record import DecisionRecord
from bayesift.inference.hazard import deaths_of
from bayesift.inference.pooling import FEWEST_PATIENTS, Pooling
from bayesift.inference.record import BaseRecord
from bayesift.inference.state import State, Value
from bayesift.messages import Message, Row, say
from bayesift.runtime.workers import Workers
from bayesift.scores.problem import Problem
from bayesift.scores.utility.scorer import Rule
from bayesift.search.analysis import Analysis
from bayesift.storage.extremes import FEWEST_FOR_PERCENTILES, without_extremes

AnyRecord = TypeVar("AnyRecord", bound=BaseRecord)


def shareable_state(state: State) -> State:
    if state.analysis is not None:
        return _ShareableState(state, state.analysis)
    loaded = copy.copy(state)
    loaded.record = _warned(state.record, state.record.counts.rows)
    return loaded


def shareable_decision(record: DecisionRecord, study: Study | None) -> DecisionRecord:
    """`study` is None for a loaded decision."""
    if study is None:
        return _warned(record, record.n_rows)
    safe = without_extremes(study)

    def restated(rule: Rule, model: Model) -> Rule:
        """The nearest log odds that the columns of the moved knots can give."""
        columns = record.columns_of(model)
        if np.array_equal(study.x[columns], safe.x[columns]):
            return rule
        log_odds, centre = rule.log_odds(study.x[columns]), safe.x[columns].mean(axis=1)
        centred = safe.x[columns].T - centre
        scale = np.where(centred.any(axis=0), np.linalg.norm(centred, axis=0), 1.0)
        coefficients = np.linalg.lstsq(centred / scale, log_odds - log_odds.mean(), rcond=None)[0] / scale
        return replace(rule, intercept=float(log_odds.mean()), centre=centre, coefficients=coefficients)

    everything = record.everything and restated(record.everything, record.all_terms)
    return replace(_shareable_record(record, safe), rule=restated(record.rule, record.models[0]), everything=everything)


class _ShareableState(State):
    """It pools its baseline hazards, and refits the models if a spline's knots moved. The rest is the original's."""

    def __init__(self, original: State, analysis: Analysis, pooling: Pooling | None = None) -> None:
        """`pooling` has the steps of all causes, if they are known already."""
        study = without_extremes(analysis.study)
        record = _shareable_record(original.record, study)
        self._original, self._own = original, {"baseline"}
        if study.x is not analysis.study.x:
            analysis = copy.copy(analysis)
            with Workers(analysis.settings.jobs, False, local=True):
                analysis.study, analysis.problem = (
                    study,
                    Problem(study, analysis.settings.evidence, analysis.settings.ties),
                )
            record = replace(record, centre=analysis.problem.centre, sd=analysis.problem.sd)
            self._own |= {"mixture", "rare"}
        own_steps = None
        if isinstance(study.outcome, Survival):
            pooling, encoder = pooling or Pooling.of(deaths_of(study, "breslow")), record.encoder
            own_steps = pooling.of_event(study.outcome)
            if encoder.strata_columns:
                encoder = _only_strata(encoder, pooling.strata)
            counts = replace(record.counts, last_time=float(pooling.last_time.max(initial=0.0)))
            record = replace(record, encoder=encoder, counts=counts)
        super().__init__(record, analysis)
        self.pooling, self._all_steps, self.checks = own_steps, pooling, original.checks

    @functools.cached_property
    def competing(self) -> dict[str, State]:
        others = self._original.competing.items()
        return self.compete_with(
            {label: _ShareableState(other, other.data("Saving"), self._all_steps) for label, other in others}
        )

    @property
    def original(self) -> State:
        return self._original

    def has(self, key: Hashable) -> bool:
        return super().has(key) or self._original.has(key)

    def once(self, key: Hashable, purpose: str, compute: Callable[[Analysis], Value]) -> Value:
        if (key[0] if isinstance(key, tuple) else key) in self._own:
            return super().once(key, purpose, compute)
        return self._original.once(key, purpose, compute)


def _only_strata(encoder: Encoder, codes: Ints) -> Encoder:
    levels, codebook = tuple(encoder.strata_levels[code] for code in codes), dict(encoder.codebook)
    for place, name in enumerate(encoder.strata_columns):
        if name in codebook and name not in encoder.variables:
            named = {stratum[place] for stratum in levels}
            codebook[name] = {label: code for label, code in codebook[name].items() if label in named}
    return replace(encoder, strata_levels=levels, withheld_strata=encoder.n_strata - len(levels), codebook=codebook)


def _shareable_record(record: AnyRecord, study: Study) -> AnyRecord:
    warnings, notes = (tuple(map(_without_cells, messages)) for messages in (record.warnings, record.notes))
    return replace(record, encoder=study.encoder, warnings=warnings, notes=notes, shareable=True)


def _without_cells(message: Message) -> Message:
    """A frame's index often holds the patients' identifiers, and a fact named `example` quotes the table's text."""

    def safe(name: str, fact: Any) -> Any:
        if isinstance(fact, Message):
            return _without_cells(fact)
        if name == "example":
            return "a cell that is left out here"
        return Row(fact.number) if isinstance(fact, Row) else fact

    return replace(message, facts=tuple((name, safe(name, fact)) for name, fact in message.facts))


def _disclosure(record: BaseRecord, n_rows: int) -> Message | None:
    """What a result from a format-1 file may tell about single patients. Only the rows could mend that."""
    roles, encoder = record.coding.columns, record.encoder
    if record.shareable:
        return None
    if "time" in roles:
        what = "a baseline hazard with a step for each event"
    elif any(piece.knots for recipe in encoder.recipes.values() for piece in recipe):
        what = "a spline whose outer knots are the most extreme values"
    elif n_rows < FEWEST_FOR_PERCENTILES or "weights" in roles or encoder.impute:
        what = "percentiles that may rest on a few rows"
    else:
        return None
    return say(
        "This fit was saved by bayesift 0.1 and holds {what}, which can give single patients away."
        " Repeat the analysis on the data to get one that is safe to share.",
        what=what,
    )


def _warned(record: AnyRecord, n_rows: int) -> AnyRecord:
    if warning := _disclosure(record, n_rows):
        return replace(record, warnings=(warning, *record.warnings))
    return replace(record, shareable=True)


def check_safe_to_save(record: BaseRecord, n_rows: int) -> None:
    if reason := _disclosure(record, n_rows):
        raise InputError("The fit cannot be saved again. {reason}", reason=reason)
    if n_rows < FEWEST_PATIENTS:
        raise InputError("A fit to fewer than {n} rows cannot be saved: it would give them away.", n=FEWEST_PATIENTS)
