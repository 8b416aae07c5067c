"""What a shared fit holds: its record, and everything that would otherwise need the rows."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Model
from bayesift.assess.bends import wanted_curves
from bayesift.assess.decision_sensitivity import COLUMNS
from bayesift.assess.diagnostics import AssumptionChecks, diagnose
from bayesift.assess.gaps import GapSummary, gap_summary
from bayesift.assess.measures import FOLDS, ValidationScores
from bayesift.assess.selection import SelectionScores, kept_deviances, selection_scores
from bayesift.data.gaps.column_model import ColumnModel
from bayesift.data.saved import DesignSizes, require, require_indices, require_shape
from bayesift.errors import InputError
from bayesift.inference import joint, tables
from bayesift.inference.chart.points import PointScale, point_scale
from bayesift.inference.coefficients.marginals import Marginals
from bayesift.inference.coefficients.mixture import Mixture
from bayesift.inference.decision_record import DecisionRecord
from bayesift.inference.draws import baseline, cluster_size, dispersion, gap_model, mixture
from bayesift.inference.effects.confounders import Adjustment, adjusted_terms, adjustment
from bayesift.inference.effects.rare import all_rare_marginals
from bayesift.inference.effects.standardised import EffectEstimates
from bayesift.inference.hazards.baseline import Baseline
from bayesift.inference.prediction.predictor import Predictor, choice_for
from bayesift.inference.record import Record
from bayesift.inference.signal import JointSignal, signal
from bayesift.inference.state import MOST_FULL_COLUMNS, STANDARD, Choice, Key, State
from bayesift.messages import Message, say

_SEARCH_SECONDS = 2.0
"""What takes more searches is saved only if those are about this quick, or if it has been worked out already."""
_MANY_ROWS, _ROWS_FOR_FOLDS = 100_000, 20_000


@dataclass
class Results:
    """The entries of `State.kept` that are saved. A field has its entry's name, and a mapping is by choice of model."""

    mixture: dict[Choice, Mixture] = field(default_factory=dict)
    baseline: dict[Choice, Baseline] = field(default_factory=dict)
    diagnostics: dict[Choice, AssumptionChecks] = field(default_factory=dict)
    deviances: dict[Choice, Floats] = field(default_factory=dict)
    dispersion: dict[Choice, float] = field(default_factory=dict)
    cluster_size: dict[Choice, float] = field(default_factory=dict)
    points: dict[Choice, PointScale] = field(default_factory=dict)
    adjustment: dict[Choice, Adjustment] = field(default_factory=dict)
    selection: SelectionScores | None = None
    rare: Marginals | None = None
    stand_ins: list[tuple[Model, float]] | None = None
    signal: JointSignal | None = None
    wanted_curves: Model | None = None
    gaps: GapSummary | None = None
    column_model: ColumnModel | None = None
    frontier: list[tuple[Model, float]] | None = None
    cost_path: tuple[Floats, Floats] | None = None

    def check_saved(self, sizes: DesignSizes) -> None:
        require_shape((2,), *self.deviances.values())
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

    @property
    def key(self) -> Key:
        return (self.name,) if self.choice is None else (self.name, self.choice)


@dataclass(frozen=True)
class SavedPosterior:
    record: Record
    kept: Results
    refused: list[Refusal]
    validations: tuple[ValidationScores, ...] = ()
    sensitivity: pd.DataFrame | None = None
    causes: tuple[SavedPosterior, ...] = ()
    effects: tuple[EffectEstimates, ...] = ()

    @classmethod
    def of(cls, state: State) -> SavedPosterior:
        """`state` must be shareable."""
        causes = tuple(cls._of_cause(other, state) for other in state.competing.values())
        return dataclasses.replace(cls._of_cause(state, state), causes=causes, effects=tuple(state.effects.values()))

    @classmethod
    def _of_cause(cls, state: State, event: State) -> SavedPosterior:
        saved = cls(state.record, Results(), [], tuple(state.validations.values()), state.sensitivity)
        for using in STANDARD:
            for choice in dict.fromkeys([state.choice(using), choice_for(state, event, using)]):
                saved._keep_draws(state, choice)
            predictor_choice = choice_for(state, event, using)
            if (using == "best" and state is event) or state.has("points", predictor_choice):
                saved._keep(
                    state, "points", lambda *_, using=using: point_scale(Predictor.of(state, using)), predictor_choice
                )
        for exposure in dict.fromkeys(adjusted_terms(state).values()):
            saved._keep(state, "adjustment", adjustment, exposure)
            saved._keep(state, "mixture", mixture, adjustment(state, exposure).model)
        saved._keep_findings(state)
        if state is event:
            saved._keep_comparisons(state)
        return saved

    def _keep(self, state: State, name: str, compute: Callable[..., object], *choice: Choice) -> None:
        try:
            value = compute(state, *choice)
        except InputError as error:
            self.refused.append(Refusal(name, next(iter(choice), None), error.message))
            return
        if choice:
            getattr(self.kept, name)[choice[0]] = value
        else:
            setattr(self.kept, name, value)

    def _keep_draws(self, state: State, choice: Choice) -> None:
        record = state.record
        is_selected = choice in ("average", record.found.models[0], record.median_model)
        if not is_selected and len(record.sd) > MOST_FULL_COLUMNS and not state.has("mixture", choice):
            template = "A full model of over {n:,} columns is saved only if it was used before saving."
            self.refused.append(Refusal("mixture", choice, say(template, n=MOST_FULL_COLUMNS)))
            return
        self._keep(state, "mixture", mixture, choice)
        parts: dict[str, tuple[object, Callable[..., object]]] = {
            "baseline": (record.regression.has_baseline, baseline),
            "dispersion": (record.regression.has_dispersion, dispersion),
            "cluster_size": (record.counts.groups, cluster_size),
        }
        for name, (is_needed, compute) in parts.items():
            if is_needed and choice in self.kept.mixture:
                self._keep(state, name, compute, choice)

    def _keep_findings(self, state: State) -> None:
        record = state.record
        self._keep(state, "rare", all_rare_marginals)
        self._keep(state, "stand_ins", joint.stand_ins)
        self._keep(state, "signal", signal)
        self._keep(state, "gaps", gap_summary)
        self._keep(state, "diagnostics", diagnose, record.found.models[0])
        if record.settings.curves is not True:
            self._keep(state, "wanted_curves", wanted_curves)
        if record.encoder.draws_gaps:
            self._keep(state, "column_model", gap_model)

    def _keep_comparisons(self, state: State) -> None:
        record, best = state.record, state.record.found.models[0]
        prices, seconds = record.pricing, _seconds_per_search(state)
        if prices or state.has("deviances", best) or record.counts.rows <= _MANY_ROWS:
            for model in dict.fromkeys([best, prices.free_best] if prices else [best]):
                self._keep(state, "deviances", kept_deviances, model)
        # A wide table's search spends its time on screening, which the yardstick does not count.
        is_quick = FOLDS * seconds < _SEARCH_SECONDS and not state.analysis.problem.is_wide
        is_quick = is_quick and record.counts.rows <= _ROWS_FOR_FOLDS
        # The summary quotes the scores of a selection that costs have changed.
        if state.has("selection") or is_quick or (prices and best != prices.free_best):
            self._keep(state, "selection", selection_scores)
        if prices and (state.has("frontier") or not record.interrupted):
            self._keep(state, "frontier", tables.frontier_points)
        is_enumerated = not record.found.chains and not record.interrupted
        if prices and (state.has("cost_path") or is_enumerated or seconds < _SEARCH_SECONDS):
            self._keep(state, "cost_path", tables.cost_path_points)

    def state(self) -> State:
        state = State(self.record, None)
        for name, value in vars(self.kept).items():
            if isinstance(value, dict):
                state.kept |= {(name, choice): part for choice, part in value.items()}
            elif value is not None:
                state.kept[name,] = value
        state.refused = {refusal.key: refusal.reason for refusal in self.refused}
        state.validations, state.sensitivity = {found.design: found for found in self.validations}, self.sensitivity
        state.effects = {found.request: found for found in self.effects}
        state.compete_with([cause.state() for cause in self.causes])
        return state

    def check_saved(self, sizes: DesignSizes) -> None:
        labels = sorted(cause.record.coding.event_label or "" for cause in self.causes)
        require(not self.causes or labels == sorted(self.record.coding.causes))
        require(all(cause.record.encoder.strata_levels == self.record.encoder.strata_levels for cause in self.causes))
        require(all(found.errors is not None for found in self.validations))
        if (table := self.sensitivity) is not None:
            require(tuple(table.index) == self.record.terms.names and table.to_numpy().dtype == float)


@dataclass(frozen=True)
class SavedDecision:
    record: DecisionRecord
    validations: list[ValidationScores]
    sensitivity: pd.DataFrame | None

    def check_saved(self, sizes: DesignSizes) -> None:
        require(self.sensitivity is None or tuple(self.sensitivity) == COLUMNS)
        for found in self.validations:
            require(found.choices is not None and {"chosen", "nothing"} <= set(found.scores.index))


def _seconds_per_search(state: State) -> float:
    """By the problem's own yardstick, and infinite where no one would want to wait for another."""
    found = state.record.found
    if not state.has_data or state.record.interrupted or state.analysis.imputation:
        return np.inf
    size = float(np.arange(len(found.sizes)) @ found.sizes)
    return float(found.n_scored * state.analysis.problem.seconds_per_fit(size + 1))
