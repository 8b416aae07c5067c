"""The form of a result that is saved or reported, from which no patient's values or times can be read."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from bayesift.arrays import Model
from bayesift.assess.measures import Curves, ValidationScores
from bayesift.data.disclosure import FEWEST_PATIENTS, rounded
from bayesift.data.study import Study, Survival
from bayesift.data.terms.encoder import Encoder
from bayesift.errors import InputError
from bayesift.inference.decision_record import DecisionRecord
from bayesift.inference.hazards.steps import round_ends
from bayesift.inference.record import BaseRecord
from bayesift.inference.state import State
from bayesift.messages import Message, Row, say
from bayesift.runtime.workers import Workers
from bayesift.scores.problem import Problem
from bayesift.scores.utility.scorer import Rule
from bayesift.storage.extremes import FEWEST_FOR_PERCENTILES, without_extremes

AnyRecord = TypeVar("AnyRecord", bound=BaseRecord)

_PLOTTED_PARTS, _NET_BENEFIT_DECIMALS = 100, 3


def shareable_state(state: State) -> State:
    if not state.has_data:
        shared = copy.copy(state)
        shared.record = _warned(state.record, state.record.counts.rows)
        return shared
    recoded = [_recoded(cause) for cause in (state, *state.competing.values())]
    shared, *others = map(_pooled, recoded)
    recoded[0].compete_with(recoded[1:])
    shared.compete_with(others)
    shared.validations = {
        design: shareable_validation(found, state.record) for design, found in state.validations.items()
    }
    shared.sensitivity = state.sensitivity
    return shared


def shareable_validation(found: ValidationScores, record: BaseRecord) -> ValidationScores:
    """Without single patients' steps and digits, and without the labels of clusters or sets."""
    curves, is_by_own_groups = found.curves, found.design.by in record.coding.identifiers
    groups = curves.calibration[curves.calibration["n"] >= FEWEST_PATIENTS].reset_index(drop=True)
    precision = np.ptp(groups[["lower", "upper"]].to_numpy(float)) / _PLOTTED_PARTS if len(groups) else 0.0
    smooth = curves.calibration_curve.apply(lambda own: own if own.name == "using" else rounded(own, precision))
    benefit = None if curves.pooled_net_benefit is None else curves.pooled_net_benefit.round(_NET_BENEFIT_DECIMALS)
    return replace(
        found, curves=Curves(groups, smooth, benefit, benefit), groups=None if is_by_own_groups else found.groups
    )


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


def _recoded(original: State) -> State:
    analysis, study = original.analysis, without_extremes(original.analysis.study)
    record, own = replace(_shareable_record(original.record, study), shareable=False), list[str]()
    if study.x is not analysis.study.x:
        analysis = copy.copy(analysis)
        with Workers(analysis.settings.jobs, False, local=True):
            analysis.study, analysis.problem = study, Problem(study, analysis.settings.evidence, analysis.settings.ties)
        record = replace(record, centre=analysis.problem.centre, sd=analysis.problem.sd)
        own = ["mixture", "rare", "baseline", "points"]
    return State(record, analysis, original, own)


def _pooled(source: State) -> State:
    record, outcome = replace(source.record, shareable=True), source.analysis.study.outcome
    if isinstance(outcome, Survival):
        ends, encoder = round_ends(outcome), record.encoder
        counts = replace(record.counts, last_time=max((end for _, end in ends.values()), default=0.0))
        record = replace(
            record, encoder=_only_strata(encoder, list(ends)) if encoder.strata_columns else encoder, counts=counts
        )
    return State(record, source.analysis, source, ("baseline",))


def _only_strata(encoder: Encoder, codes: list[int]) -> Encoder:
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
    if record.early_format != 1:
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


def check_safe_to_save(record: BaseRecord, n_rows: int, n_groups: int | None = None) -> None:
    if reason := _disclosure(record, n_rows):
        raise InputError("The fit cannot be saved again. {reason}", reason=reason)
    if n_rows < FEWEST_PATIENTS:
        raise InputError("A fit to fewer than {n} rows cannot be saved: it would give them away.", n=FEWEST_PATIENTS)
    if (n_groups or FEWEST_PATIENTS) < FEWEST_PATIENTS:
        template = "A fit to fewer than {n} clusters or sets cannot be saved: it would give them away."
        raise InputError(template, n=FEWEST_PATIENTS)
