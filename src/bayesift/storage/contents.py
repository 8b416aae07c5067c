"""What a saved result holds: its record, and everything that would otherwise need the rows."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Model
from bayesift.assess.accuracy import CostAccuracy, cost_accuracy
from bayesift.assess.bends import wanted_curves
from bayesift.assess.decision_sensitivity import COLUMNS
from bayesift.assess.decision_validation import ValidatedUtility
from bayesift.assess.diagnostics import AssumptionChecks, diagnose
from bayesift.assess.forecasts import dispersion
from bayesift.assess.gaps import GapSummary, gap_summary
from bayesift.assess.scoring import MANY_ROWS, SCORES, kept_scores
from bayesift.assess.validation import ValidationScores
from bayesift.data.gaps.column_model import ColumnModel
from bayesift.data.saved import DesignSizes, require, require_indices, require_shape
from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES
from bayesift.inference import joint, tables
from bayesift.inference.baseline import Baseline
from bayesift.inference.decision_record import DecisionRecord
from bayesift.inference.marginals import Marginals
from bayesift.inference.mixture import Mixture
from bayesift.inference.points import PointScale, point_scale
from bayesift.inference.pooling import FEWEST_PATIENTS
from bayesift.inference.predictor import Predictor
from bayesift.inference.rare import rare_marginals
from bayesift.inference.record import Record
from bayesift.inference.risk import choice_for
from bayesift.inference.signal import JointSignal, signal
from bayesift.inference.state import MOST_FULL_COLUMNS, STANDARD, Choice, State
from bayesift.inference.unknowns import kept_column_model
from bayesift.messages import Message, say
from bayesift.storage.sharing import check_safe_to_save

_PATH_SECONDS = 2.0
"""A sampled cost path takes many more searches, so it is saved only if one search is this quick, or it is at hand."""


@dataclass
class Kept:
    """The entries of `State.kept` that are saved. A field has its entry's name, and a mapping is by choice of model."""

    mixture: dict[Choice, Mixture] = field(default_factory=dict)
    baseline: dict[Choice, Baseline] = field(default_factory=dict)
    diagnostics: dict[Choice, AssumptionChecks] = field(default_factory=dict)
    scoring: dict[Choice, Floats] = field(default_factory=dict)
    dispersion: dict[Choice, float] = field(default_factory=dict)
    cluster_size: dict[Choice, float] = field(default_factory=dict)
    points: dict[Choice, PointScale] = field(default_factory=dict)
    accuracy: CostAccuracy | None = None
    rare: Marginals | None = None
    stand_ins: list[tuple[Model, float]] | None = None
    signal: JointSignal | None = None
    wanted_curves: Model | None = None
    gaps: GapSummary | None = None
    column_model: ColumnModel | None = None
    frontier: list[tuple[Model, float]] | None = None
    cost_path: tuple[Floats, Floats] | None = None

    def check_saved(self, sizes: DesignSizes) -> None:
        require_shape((len(SCORES),), *self.scoring.values())
        for model, _ in [*(self.stand_ins or ()), *(self.frontier or ())]:
            require_indices(model, below=sizes.terms)
        require_indices(self.wanted_curves or (), below=sizes.terms)
        if self.cost_path:
            weights, inclusion = self.cost_path
            require_shape((*weights.shape, sizes.terms), inclusion)


@dataclass(frozen=True)
class Refusal:
    """Why an entry could not be worked out before saving."""

    name: str
    choice: Choice | None
    reason: Message


@dataclass(frozen=True)
class SavedCause:
    """A competing cause."""

    record: Record
    kept: Kept
    refused: list[Refusal]


@dataclass(frozen=True)
class SavedPosterior:
    record: Record
    kept: Kept
    refused: list[Refusal]
    validations: tuple[ValidationScores, ...] = ()
    sensitivity: pd.DataFrame | None = None
    causes: tuple[SavedCause, ...] = ()

    @classmethod
    def of(cls, state: State) -> SavedPosterior:
        """`state` must be shareable."""
        causes = []
        for other in state.competing.values():
            saved = cls._of_cause(other, [choice_for(other, state, using) for using in STANDARD])
            causes.append(SavedCause(saved.record, saved.kept, saved.refused))
        return dataclasses.replace(cls._of_cause(state), causes=tuple(causes))

    @classmethod
    def _of_cause(cls, state: State, for_risks: list[Choice] | None = None) -> SavedPosterior:
        """A competing cause also keeps the models `for_risks`, and nothing that would take more searches."""
        check_safe_to_save(state.record, state.record.counts.rows)
        if (state.record.counts.groups or FEWEST_PATIENTS) < FEWEST_PATIENTS:
            raise InputError(
                "A fit to fewer than {n} clusters or sets cannot be saved: it would give them away.", n=FEWEST_PATIENTS
            )
        validations = tuple(
            _without_own_groups(found, state.record)
            for found in state.checks.values()
            if isinstance(found, ValidationScores)
        )
        record, saved = state.record, cls(state.record, Kept(), [], validations, state.checks.get("sensitivity"))
        best = record.found.models[0]

        def keep(name: str, choice: Choice | None, compute: Callable[..., Any]) -> bool:
            try:
                if choice is None:
                    setattr(saved.kept, name, compute(state))
                else:
                    getattr(saved.kept, name)[choice] = compute(state, choice)
            except InputError as error:
                saved.refused.append(Refusal(name, choice, error.message))
                return False
            return True

        for choice in dict.fromkeys(
            [best, record.median_model, *for_risks] if for_risks else map(state.choice, STANDARD)
        ):
            wide = choice not in ("average", best, record.median_model) and len(record.sd) > MOST_FULL_COLUMNS
            if wide and not state.has(("mixture", choice)):
                reason = say(
                    "A full model of over {n:,} columns is saved only if it was used before saving.",
                    n=MOST_FULL_COLUMNS,
                )
                saved.refused.append(Refusal("mixture", choice, reason))
            elif (
                keep("mixture", choice, lambda *given: Predictor(*given).mixture)
                and FAMILIES[record.family].is_survival
            ):
                keep("baseline", choice, lambda *given: Predictor(*given).baseline)
            keep("dispersion", choice, dispersion)
            if choice in saved.kept.mixture:
                keep("cluster_size", choice, lambda *given: Predictor(*given).cluster_size)
            if (choice == best and not for_risks) or state.has(("points", choice)):
                keep("points", choice, lambda *given: point_scale(Predictor(*given)))
        keep("rare", None, rare_marginals)
        keep("stand_ins", None, joint.stand_ins)
        keep("signal", None, signal)
        if record.settings.curves is not True:
            keep("wanted_curves", None, wanted_curves)
        keep("gaps", None, gap_summary)
        if record.encoder.draws_gaps:
            keep("column_model", None, kept_column_model)
        keep("diagnostics", best, diagnose)
        if for_risks:
            return saved
        if record.pricing:
            for model in dict.fromkeys([best, record.pricing.free_best]):
                keep("scoring", model, kept_scores)
            if best != record.pricing.free_best:
                keep("accuracy", None, cost_accuracy)
        elif state.has(("scoring", best)) or record.counts.rows <= MANY_ROWS:
            keep("scoring", best, kept_scores)
        if record.pricing and (state.has("frontier") or not record.interrupted):
            keep("frontier", None, tables.frontier_points)
        if record.pricing and _path_is_cheap(state):
            keep("cost_path", None, tables.cost_path_points)
        return saved

    def state(self) -> State:
        state = State(self.record, None)
        for name in (entry.name for entry in dataclasses.fields(Kept)):
            value = getattr(self.kept, name)
            for choice, part in value.items() if isinstance(value, dict) else [(None, value)]:
                if part is not None:
                    state.kept[_key(name, choice)] = part
        state.refused = {_key(refusal.name, refusal.choice): refusal.reason for refusal in self.refused}
        state.checks = {found.design: found for found in self.validations}
        if self.sensitivity is not None:
            state.checks["sensitivity"] = self.sensitivity
        others = [SavedPosterior(cause.record, cause.kept, cause.refused).state() for cause in self.causes]
        state.compete_with({other.record.coding.event_label or "": other for other in others})
        return state

    def check_saved(self, sizes: DesignSizes) -> None:
        require(
            sorted(cause.record.coding.event_label or "" for cause in self.causes) == sorted(self.record.coding.causes)
        )
        require(all(cause.record.encoder.strata_levels == self.record.encoder.strata_levels for cause in self.causes))
        if (table := self.sensitivity) is not None:
            require(tuple(table.index) == self.record.terms.names and table.to_numpy().dtype == float)


@dataclass(frozen=True)
class SavedDecision:
    record: DecisionRecord
    validations: list[ValidatedUtility]
    sensitivity: pd.DataFrame | None

    def check_saved(self, sizes: DesignSizes) -> None:
        require(self.sensitivity is None or tuple(self.sensitivity) == COLUMNS)


def _without_own_groups(found: ValidationScores, record: Record) -> ValidationScores:
    """A validation by the clusters or sets themselves would list each one's label, and show its effect."""
    own = record.coding.identifiers
    return dataclasses.replace(found, groups=None) if found.design.by in own else found


def _key(name: str, choice: Choice | None) -> Hashable:
    return name if choice is None else (name, choice)


def _path_is_cheap(state: State) -> bool:
    found, analysis = state.record.found, state.analysis
    if analysis is None or state.has("cost_path"):
        return True
    size = float(np.arange(len(found.sizes)) @ found.sizes)
    quick = not found.chains or found.n_scored * analysis.problem.seconds_per_fit(size + 1) < _PATH_SECONDS
    return quick and not state.record.interrupted and not analysis.imputation
