"""The form of a result that is saved or reported, which holds nothing that describes fewer than five patients.

Both are made from the result that `shareable_state` or `shareable_decision` gives, and never from the original. Its
models are fitted to a recoded study (`recoding.py`), its hazards have round steps (`hazards/steps.py`), and a file
holds only the classes in `SHAREABLE`.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bayesift.arrays import Model
from bayesift.assess.measures import Curves, ValidationScores
from bayesift.data.disclosure import FEWEST_PATIENTS, RARE_VALUE, rounded
from bayesift.data.outcomes.coding import Coding
from bayesift.data.study import Study
from bayesift.data.terms.encoder import Encoder
from bayesift.errors import InputError
from bayesift.inference.decision_record import DecisionRecord
from bayesift.inference.effects.standardised import EffectEstimates, effects_to_show
from bayesift.inference.hazards.steps import round_ends
from bayesift.inference.record import BaseRecord
from bayesift.inference.state import State
from bayesift.messages import Fact, Message, Row, Setting, Value, quote, say
from bayesift.scores.evidence import Evidence
from bayesift.scores.priors import ModelPrior
from bayesift.scores.utility.scorer import Rule
from bayesift.search.base import Search
from bayesift.storage.migrations import AnyRecord, known_disclosure, with_disclosure_warning
from bayesift.storage.recoding import recoded

SHAREABLE = {
    "what the user asked for, and the names of things": (
        "SavedPosterior SavedDecision Results Refusal Record DecisionRecord UsedSettings ValidationDesign Terms Coding"
        " Encoder Marks Exemption Piece Costs Payoffs Message Column Setting Member Row InPython EffectRequest"
    ),
    "the parameters of a model": (
        "Found Trace Pricing Mixture Stack SmallEffects Marginals Rule PointScale ChartItem RiskScale ColumnModel"
        " Product"
    ),
    "statistics of five patients or more": (
        "Counts Variable Ranges Codes Bell Margin GapSummary AssumptionChecks JointSignal SelectionScores"
        " ValidationScores Adjustment EffectEstimates"
    ),
    "curves on round points": "Baseline Steps Bend Periods Cells Curves",
}
"""The classes that a shared file may hold, beside those of the settings. Nothing else is written."""

_BY_DESIGN_COLUMN = ("mixture", "rare", "baseline", "dispersion", "cluster_size", "points", "column_model")
"""What must be worked out again when recoding changes the design. All else is by term."""
_QUOTING_CELLS = ("example", "examples", "values")
"""The facts of a note that quote the table's text."""
_FEW_ROWS = re.compile(rf"'(?:(?!' \().)*' (\([1-{FEWEST_PATIENTS - 1}] rows?\))")
"""In a tally of a column's values, one that hardly anyone has."""
_WITHHELD = "(withheld)"
_PLOTTED_PARTS, _NET_BENEFIT_DECIMALS = 100, 3


def check_shareable(classes: set[type]) -> None:
    allowed = " ".join(SHAREABLE.values()).split()
    for kind in classes:
        if kind.__name__ not in allowed and not issubclass(kind, Evidence | ModelPrior | Search):
            raise TypeError(f"{kind.__name__} is not on the list of what may be shared.")


def shareable_state(state: State) -> State:
    if not state.has_data:
        shared = copy.copy(state)
        shared.record = with_disclosure_warning(state.record, state.record.counts.rows)
    else:
        shared = state.shareable = state.shareable or _shareable_causes(state)
    found = state.validations.items()
    shared.validations = {design: shareable_validation(scores, shared.record) for design, scores in found}
    shared.sensitivity = state.sensitivity
    effects = (_shareable_effect(found, state.record) for found in effects_to_show(state))
    shared.effects = {found.request: found for found in effects if found}
    return shared


def _shareable_causes(state: State) -> State:
    """This cause's state, which competes with the others' shareable states."""
    labels, causes = _public_labels(state.event.record.coding), [state, *state.competing.values()]
    sources = [_recoded(cause, labels) for cause in causes]
    shared = [_with_round_steps(source) for source in sources]
    for states in (sources, shared):
        states[0].compete_with(states[1:], event=states[causes.index(state.event)])
    return shared[0]


def _shareable_effect(found: EffectEstimates, record: BaseRecord) -> EffectEstimates | None:
    """Without the subgroups and the levels that few patients have. None if the request itself names such a one."""
    request, table = found.request, found.table[found.table["n"] >= FEWEST_PATIENTS].reset_index(drop=True)
    names_rare_value = request.values and set(table["value"]) < set(found.table["value"])
    if table.empty or names_rare_value or request.by in record.coding.identifiers:
        return None
    warnings = tuple(warning for warning in found.warnings if "group" not in dict(warning.facts))
    return replace(found, table=table, warnings=warnings)


def _recoded(original: State, labels: dict[str, str]) -> State:
    analysis = original.analysis
    study, recoding = recoded(analysis.study)
    record = _recoded_record(original.record, study, labels, recoding.rare_levels)
    if study.x is analysis.study.x and study.outcome is analysis.study.outcome:
        return State(record, analysis, original)
    analysis = analysis.on(study, recoding)
    record = replace(record, centre=analysis.problem.centre, sd=analysis.problem.sd)
    return State(record, analysis, original, _BY_DESIGN_COLUMN)


def _with_round_steps(source: State) -> State:
    record = replace(source.record, shareable=True)
    if record.regression.is_survival:
        ends = round_ends(source.analysis.study.follow_up)
        counts = replace(record.counts, last_time=max((end for _, end in ends.values()), default=0.0))
        record = replace(record, encoder=_only_strata(record.encoder, list(ends)), counts=counts)
    return State(record, source.analysis, source, ["baseline"])


def _only_strata(encoder: Encoder, codes: list[int]) -> Encoder:
    if not encoder.strata_columns:
        return encoder
    levels, codebook = tuple(encoder.strata_levels[code] for code in codes), dict(encoder.codebook)
    for place, name in enumerate(encoder.strata_columns):
        if name in codebook and name not in encoder.variables:
            named = {stratum[place] for stratum in levels}
            codebook[name] = {label: code for label, code in codebook[name].items() if label in named}
    return replace(encoder, strata_levels=levels, withheld_strata=encoder.n_strata - len(levels), codebook=codebook)


def shareable_decision(record: DecisionRecord, study: Study | None) -> DecisionRecord:
    """`study` is None for a loaded decision."""
    if study is None:
        return with_disclosure_warning(record, record.n_rows)
    safe, recoding = recoded(study)
    shared = _recoded_record(record, safe, _public_labels(record.coding), recoding.rare_levels)

    def restated(rule: Rule, model: Model) -> Rule:
        """The nearest log odds that the recoded columns can give."""
        old, new = study.x[record.columns_of(model)], safe.x[shared.columns_of(model)]
        if np.array_equal(old, new):
            return rule
        log_odds, centre = rule.log_odds(old), new.mean(axis=1)
        centred = new.T - centre
        scale = np.where(centred.any(axis=0), np.linalg.norm(centred, axis=0), 1.0)
        coefficients = np.linalg.lstsq(centred / scale, log_odds - log_odds.mean(), rcond=None)[0] / scale
        return replace(rule, intercept=float(log_odds.mean()), centre=centre, coefficients=coefficients)

    everything = record.everything and restated(record.everything, record.all_terms)
    return replace(shared, rule=restated(record.rule, record.models[0]), everything=everything, shareable=True)


def shareable_validation(found: ValidationScores, record: BaseRecord) -> ValidationScores:
    """Without single patients' steps and digits, and without the labels of clusters or sets."""
    curves, is_by_own_groups = found.curves, found.design.by in record.coding.identifiers
    groups = curves.calibration[curves.calibration["n"] >= FEWEST_PATIENTS].reset_index(drop=True)
    precision = np.ptp(groups[["lower", "upper"]].to_numpy(float)) / _PLOTTED_PARTS if len(groups) else 0.0
    numbers = curves.calibration_curve.drop(columns="using")
    smooth = curves.calibration_curve.assign(**{name: rounded(own, precision) for name, own in numbers.items()})
    benefit = None if curves.pooled_net_benefit is None else curves.pooled_net_benefit.round(_NET_BENEFIT_DECIMALS)
    spread = None if curves.spread is None else curves.spread[curves.spread["n"] >= FEWEST_PATIENTS]
    curves = Curves(groups, smooth, benefit, benefit, None if spread is None else spread.reset_index(drop=True))
    if (cohort := found.cohort) is not None:
        cohort = cohort[cohort.index.isin(record.terms.columns) & (cohort["fewest"] >= FEWEST_PATIENTS)]
        found = replace(
            found,
            cohort=cohort.assign(
                **{name: rounded(cohort[name], cohort["sd"] / _PLOTTED_PARTS) for name in ("mean", "sd")}
            ),
        )
    notes = tuple(_without_cells(note, {}) for note in found.notes)
    return replace(found, curves=curves, groups=None if is_by_own_groups else found.groups, notes=notes)


def _public_labels(coding: Coding) -> dict[str, str]:
    """What to call each value of the outcome, other than the event, that fewer than five patients have."""
    rare = [label for label, n in coding.counts.items() if n < FEWEST_PATIENTS and label not in coding.event_values]
    if len(coding.counts) <= 2:
        return {}
    return {label: f"{RARE_VALUE} {k}" for k, label in enumerate(rare, 1)}


def _recoded_record(record: AnyRecord, study: Study, labels: dict[str, str], levels: Collection[str]) -> AnyRecord:
    """`labels` renames values of the outcome, and `levels` are those of factors that must not be named."""

    def public(values: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(labels.get(value, value) for value in values)

    coding = record.coding
    coding = replace(
        coding,
        event_label=coding.event_label and " or ".join(public(coding.event_values or (coding.event_label,))),
        event_values=public(coding.event_values),
        grades=study.coding.grades,
        competing=tuple(map(public, coding.competing)),
        counts={labels.get(label, label): n for label, n in coding.counts.items()},
        other_events={labels.get(label, label): n for label, n in coding.other_events.items()},
    )
    renamed = dict.fromkeys(levels, _WITHHELD) | labels
    warnings, notes = ([_without_cells(own, renamed) for own in given] for given in (record.warnings, record.notes))
    notes += study.notes
    if labels:
        template = "A saved fit or a report does not name the outcome's values that fewer than {n} patients have."
        notes.append(say(template, n=FEWEST_PATIENTS))
    return replace(
        record, terms=study.terms, encoder=study.encoder, coding=coding, warnings=(*warnings,), notes=(*notes,)
    )


def _without_cells(message: Message, renamed: dict[str, str]) -> Message:
    """A frame's index often holds the patients' identifiers, and a label stands in quotes or in a column's brackets."""

    def safe(name: str, fact: Value | Fact | Message) -> Value | Fact | Message:
        if isinstance(fact, Message):
            return _without_cells(fact, renamed)
        if name in _QUOTING_CELLS:
            return "what is left out here"
        if isinstance(fact, str):
            for label, public in renamed.items():
                fact = fact.replace(quote(label), quote(public)).replace(f"[{label}]", f"[{public}]")
            return _FEW_ROWS.sub(lambda tally: tally[0] if RARE_VALUE in tally[0] else f"a rare value {tally[1]}", fact)
        return Row(fact.number) if isinstance(fact, Row) else fact

    return replace(message, facts=tuple((name, safe(name, fact)) for name, fact in message.facts))


def check_safe_to_save(record: BaseRecord, n_rows: int, n_groups: int | None = None) -> None:
    if reason := known_disclosure(record, n_rows):
        raise InputError("The fit cannot be saved again. {reason}", reason=reason)
    for count, what in ((n_rows, "rows"), (n_groups, "clusters or sets")):
        if count is not None and count < FEWEST_PATIENTS:
            raise InputError(
                "A fit to fewer than {n} {what} cannot be saved to share: it would give them away. For a private copy,"
                " give {private}.",
                n=FEWEST_PATIENTS,
                what=what,
                private=Setting("with_data", True),
            )
