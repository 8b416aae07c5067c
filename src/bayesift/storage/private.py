"""What a private copy holds: the rows, and what the search found. All else is worked out from those, as at first."""

from __future__ import annotations

import io
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.assess.measures import ValidationScores
from bayesift.data.provenance import annotated
from bayesift.data.saved import DesignSizes, require, require_indices, require_shape
from bayesift.data.study import Study
from bayesift.data.values import columns
from bayesift.inference.decision_record import DecisionRecord
from bayesift.inference.effects.standardised import EffectEstimates
from bayesift.inference.record import Record
from bayesift.inference.state import State
from bayesift.runtime.workers import Workers
from bayesift.scores.evidence import Evidence
from bayesift.scores.priors import ModelPrior
from bayesift.scores.problem import Problem
from bayesift.scores.utility.cases import Cases
from bayesift.search.analysis import Analysis
from bayesift.search.settings import Settings
from bayesift.search.utility.decide import Run, UtilityPlan, allowed_models, choose


@dataclass(frozen=True)
class SavedStudy:
    study: Study
    """With an empty frame."""
    table: NDArray[np.uint8]
    """The frame, as a Parquet file."""

    @classmethod
    def of(cls, study: Study) -> SavedStudy:
        # A column of objects may mix types, which Parquet cannot, so it is kept as the text that was analysed.
        mixed = [name for name, dtype in study.frame.dtypes.items() if pd.api.types.is_object_dtype(dtype)]
        spelt = {name: columns.spellings(study.frame[name]) for name in mixed}
        texts = {name: np.array([*own.levels, None], object)[own.codes] for name, own in spelt.items()}
        table = study.frame.assign(**texts).to_parquet(index=False)
        return cls(replace(study, frame=pd.DataFrame()), np.frombuffer(table, np.uint8))

    def restored(self) -> Study:
        frame = pd.read_parquet(io.BytesIO(self.table.tobytes()))
        require(len(frame) == self.study.x.shape[1])
        return replace(self.study, frame=annotated(frame, codes=self.study.encoder.codebook))

    def check_saved(self, sizes: DesignSizes) -> None:
        study, n = self.study, len(self.study.outcome.weights)
        by_row = [values for values in vars(study.outcome).values() if isinstance(values, np.ndarray)]
        require_shape((n,), *by_row)
        require_shape((sizes.columns, n), study.x)
        require_indices([values for values in by_row if values.dtype.kind == "i"], below=max(n, len(study.kept)))
        if gaps := study.gaps:
            require_shape((len(gaps.names), n), gaps.cells, gaps.missing)


@dataclass(frozen=True)
class PrivatePosterior:
    record: Record
    rows: SavedStudy
    evidence: Evidence
    model_prior: ModelPrior
    """Both are as the user gave them, since a competing cause makes any automatic choice for itself."""
    validations: tuple[ValidationScores, ...]
    sensitivity: pd.DataFrame | None
    effects: tuple[EffectEstimates, ...]

    @classmethod
    def of(cls, state: State) -> PrivatePosterior:
        analysis = state.data("A private copy")
        given, validations = analysis.settings.as_given or analysis.settings, tuple(state.validations.values())
        rows = SavedStudy.of(analysis.given)
        checks = validations, state.sensitivity, tuple(state.effects.values())
        return cls(state.record, rows, given.evidence, given.model_prior, *checks)

    def state(self) -> State:
        """A search over gaps is run again, with the same seed, since the draws start from where its chains ended."""
        record = self.record
        settings = Settings(**record.settings.as_keywords(), costs=record.pricing.costs if record.pricing else None)
        settings = replace(settings, evidence=self.evidence, model_prior=self.model_prior)
        analysis = Analysis(self.rows.restored(), settings, benefit_only=False, found=record.found)
        state = State(replace(record, found=replace(record.found, sample=analysis.found.sample)), analysis)
        state.validations, state.sensitivity = {found.design: found for found in self.validations}, self.sensitivity
        state.effects = {found.request: found for found in self.effects}
        return state


@dataclass(frozen=True)
class PrivateDecision:
    record: DecisionRecord
    rows: SavedStudy
    splits: NDArray[np.bool_]
    search: str
    curves: bool | tuple[str, ...]
    interactions: bool | tuple[str, ...]
    validations: list[ValidationScores]
    sensitivity: pd.DataFrame | None

    def run(self, study: Study) -> Run:
        """The search again, on the same splits, for what the record does not keep of it."""
        record, problem = self.record, Problem(study)
        cases, space = Cases.of(study.outcome, record.horizon), allowed_models(problem, record.costs, record.budget)
        require(self.splits.shape[1:] == cases.row.shape)
        choices = self.search, record.seed, problem.usable, self.curves, self.interactions
        plan = UtilityPlan(record.costs, record.payoffs, record.budget, space, *choices)
        with Workers(label="Searching") as workers:
            choice = choose(study, cases, self.splits, plan, workers)
        return Run(study, record.horizon, cases, self.splits, plan, choice, (), None, None)
