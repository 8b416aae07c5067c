"""What `maximize_utility` returns."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesift.assess.decision_sensitivity import sensitivity
from bayesift.assess.decision_validation import by_group, external, in_folds
from bayesift.assess.measures import FOLDS, ValidationDesign, ValidationScores, check_request, earlier
from bayesift.data.names import counted
from bayesift.data.new_rows import unlike_study, warn_of
from bayesift.data.pricing import price_list
from bayesift.data.study import Study
from bayesift.errors import InputError
from bayesift.inference.decision_record import LEADING_MODELS, DecisionRecord
from bayesift.inference.prediction.rows import as_frame
from bayesift.present.decision import equation, findings, summary, title
from bayesift.present.document import Block
from bayesift.present.render import as_text
from bayesift.present.result import Result
from bayesift.present.validation import DecisionValidation
from bayesift.runtime.lazy import cached_property
from bayesift.search.utility.decide import Run

if TYPE_CHECKING:
    from bayesift.assess.compare import ComparedModel
    from bayesift.present.plots.decision import DecisionPlots
    from bayesift.storage.contents import SavedDecision
    from bayesift.storage.private import PrivateDecision


class Decision(Result):
    """The variables that are worth the most money per case, and the cutoff to use with them.

    Attributes:
        best_model: The chosen terms, in input order, those in `always` included.
        cutoff: A case is called positive when its probability exceeds this. 0 calls every case, and 1 none.
        horizon: With a time to an event, the time by which it is called.
        utility: The best model's mean payoff per case, less its cost. It is optimistic: see `validate`.
        cost: What the best model costs per case.
        search: "enumerate", or the heuristic that ran.
        converged: False if the search was interrupted.
        notes: The warnings, then sentences on what was done to the data.
        messages: The same as data, for an interface to word.
        study: The coded rows; None for a loaded decision.
    """

    family = "binomial"

    def __init__(
        self, record: DecisionRecord, study: Study | None = None, run: Callable[[], Run] | None = None
    ) -> None:
        """A result that has its rows has a `study`, and can give the `run` of its search."""
        super().__init__(record)
        self._record, self._run, self.study = record, run, study
        self._validations: dict[ValidationDesign, ValidationScores] = {}
        self._sensitivity: pd.DataFrame | None = None
        self._unvalidated = "" if run and not record.interrupted else "It has not been validated."
        self.best_model, self.cost = record.names(record.models[0]), record.costs.of(record.models[0])
        self.cutoff, self.utility = float(record.cutoff[0]), float(record.utility[0])
        self.n_rows, self.n_events, self.horizon = record.n_rows, record.n_events, record.horizon
        self.title, self.search = title(record), record.method
        self.converged = not record.interrupted

    @cached_property
    def models(self) -> pd.DataFrame:
        """The models scored (the best 100,000), best first: `terms`, `utility`, `se`, `cutoff`, `cost`, `size`."""
        return self._record.table(len(self._record.models))

    @cached_property
    def importance(self) -> pd.Series:
        """Each term's share of the 20 best models, in input order."""
        return self._record.importance()

    def prices(self) -> pd.DataFrame:
        """By `item`: its `cost`, and a `note` on the costs that are shared."""
        return price_list(self._record.costs, self._record.terms, self.encoder.strata_columns)

    def findings(self) -> list[str]:
        """The result in plain sentences. The first call runs `validate`."""
        return findings(self._record, self.quoted_validation())

    def needs(self) -> tuple[str, ...]:
        """The columns to collect, which are all that `predict` reads."""
        return self._record.sources(self._record.models[0])

    def typical(self) -> pd.DataFrame:
        """One row of new data with typical values in the columns of `needs`."""
        return pd.DataFrame({name: self.encoder.variables[name].typical for name in self.needs()}, index=[0])

    def equation(self) -> pd.DataFrame:
        """The best model, fitted to all rows, to apply by hand: each `item`'s `value`, and `how` to use it."""
        return equation(self._record)

    def predict(self, new: object) -> pd.DataFrame:
        """On the index of `new`: the event's `probability`, and the `call`, true where that exceeds the cutoff.

        Both are missing for a row that lacks a chosen variable, unless the analysis filled in missing values.
        """
        frame, rule = as_frame(new), self._record.rule
        warn_of(unlike_study(self.encoder, frame, self._record.models[0]), stacklevel=2)
        x = self.encoder.encode(frame, self._record.models[0])
        table = pd.DataFrame({"probability": rule.probability(x), "call": rule.calls(x, self.cutoff)}, frame.index)
        if (unknown := table["probability"].isna().to_numpy()).any():
            table["call"] = pd.arrays.BooleanArray(table["call"].to_numpy(copy=True), unknown)
        return table

    def validate(self, folds: int = FOLDS, *, by: str | None = None, data: object = None) -> DecisionValidation:
        """Repeat the search, the fit and the choice of cutoff without each fold, and score that fold.

        Args:
            folds: How many random parts the rows are dealt into.
            by: Instead of random parts, leave out the rows with each value of this column, such as a centre.
            data: Instead, score the rule as it stands on this cohort, which has the same columns.
        """
        check_request(folds, by, data)
        if data is not None:
            found = external(self._record, data)
        elif design := earlier(self._validations, folds, by, None):
            found = self._validations[design]
        else:
            run = self._with_data("This validation")
            found = in_folds(run, folds) if by is None else by_group(run, by)
        if found.design.may_be_kept:
            self._validations[found.design] = found
        return DecisionValidation(found)

    @property
    def validations(self) -> list[DecisionValidation]:
        """Those that have been run. A saved decision keeps them."""
        return list(map(DecisionValidation, self._validations.values()))

    def sensitivity(self) -> pd.DataFrame:
        """The best model as each payoff is halved and doubled.

        A row gives the `payoff`, its `factor` and new `value`; the best `terms` with their `utility`, `cutoff` and
        `cost`; and the `regret` per case of keeping `best_model` and moving only its cutoff.
        """
        if self._sensitivity is None:
            self._sensitivity = sensitivity(self._with_data("The sensitivity analysis"))
        return self._sensitivity.copy()

    def quoted_validation(self, run: bool = True) -> DecisionValidation | str:
        """The validation to quote, or why there is none. Ctrl-C here loses nothing but the validation."""
        internal = {found.folds: found for found in self.validations if found.folds}
        if internal:
            return internal.get(FOLDS) or next(iter(internal.values()))
        if run and not self._unvalidated:
            try:
                return self.validate()
            except KeyboardInterrupt:
                self._unvalidated = "Its validation was interrupted."
            except InputError as error:
                self._unvalidated = f"It could not be validated. {error}"
        return self._unvalidated or "Printing this result, or validating it, gives a fair figure."

    def quoted_sensitivity(self) -> pd.DataFrame | None:
        """The sensitivity analysis, unless it was interrupted."""
        if self._run:
            with contextlib.suppress(KeyboardInterrupt):
                self.sensitivity()
        return self._sensitivity

    @property
    def plot(self) -> DecisionPlots:
        """Matplotlib figures: `size`, `cutoff`, `progress`, and those of a validation."""
        from bayesift.present.plots.decision import DecisionPlots

        return DecisionPlots(self._record, self.validate)

    def report_html(
        self,
        *,
        validate: DecisionValidation | bool = True,
        sensitivity: pd.DataFrame | bool = True,
        title: str | None = None,
        description: str | None = None,
        units: Mapping[str, str] | None = None,
    ) -> str:
        """The report as text. `validate` and `sensitivity` may be False, or what those methods returned.

        `description` and `units`, by column, tell its readers about the data.
        """
        from bayesift.present.report.decision import page
        from bayesift.present.report.parts import DataDescription, check_section

        about = DataDescription(description, units)
        check_section("validate", validate, DecisionValidation)
        check_section("sensitivity", sensitivity, pd.DataFrame)
        validation = self.quoted_validation(run=validate is True)
        if isinstance(validate, DecisionValidation) and validate.folds:
            validation = validate
        if not isinstance(sensitivity, pd.DataFrame):
            sensitivity = self.quoted_sensitivity() if sensitivity else None
        shared = self._shareable()
        shown = [] if validate is False else list(map(DecisionValidation, shared.validations))
        return page(shared.record, validation, shown, sensitivity, title, about)

    def to_dict(self) -> dict[str, Any]:
        """The main results as plain values."""
        curves = self._record.curves()
        return {
            "n_rows": self.n_rows,
            "n_events": self.n_events,
            "best_model": list(self.best_model),
            "utility": self.utility,
            "cutoff": self.cutoff,
            "cost": self.cost,
            "saving": {name: self.utility - float(curves[name].max()) for name in curves if name != "chosen"},
            "importance": self.importance.to_dict(),
            "models": self._record.table(LEADING_MODELS).to_dict("records"),
            "search": self.search,
            "converged": self.converged,
            "warnings": self.warnings,
            "notes": self.notes,
        }

    @classmethod
    def _from_saved(cls, saved: SavedDecision | PrivateDecision) -> Decision:
        from bayesift.storage.private import PrivateDecision

        decision = cls(saved.record)
        if isinstance(saved, PrivateDecision):
            study = saved.rows.restored()
            decision = cls(saved.record, study, functools.cache(lambda: saved.run(study)))
        decision._validations = {found.design: found for found in saved.validations}
        decision._sensitivity = saved.sensitivity
        return decision

    def _compared(self) -> ComparedModel:
        from bayesift.assess.compare import ComparedModel

        def log_score() -> float:
            validation = self.quoted_validation() if self.horizon is None else ""
            return np.nan if isinstance(validation, str) else self._validations[validation.design].log_score

        return ComparedModel.of_decision(self._record, self.study, log_score)

    def _shareable(self) -> SavedDecision:
        from bayesift.storage.contents import SavedDecision
        from bayesift.storage.sharing import shareable_decision, shareable_validation

        validations = [shareable_validation(found, self._record) for found in self._validations.values()]
        return SavedDecision(shareable_decision(self._record, self.study), validations, self._sensitivity)

    def _shared(self) -> SavedDecision:
        from bayesift.storage.sharing import check_safe_to_save

        check_safe_to_save(self._record, self.n_rows)
        self.quoted_validation()
        self.quoted_sensitivity()
        return self._shareable()

    def _private(self) -> PrivateDecision:
        from bayesift.storage.private import PrivateDecision, SavedStudy

        run, checks = self._with_data("A private copy"), (list(self._validations.values()), self._sensitivity)
        choices = run.plan.search, run.plan.curves, run.plan.interactions
        return PrivateDecision(self._record, SavedStudy.of(run.study), run.splits, *choices, *checks)

    def _blocks(self) -> list[Block]:
        return summary(self._record, self.quoted_validation())

    def __str__(self) -> str:
        return as_text(self._blocks())

    def __repr__(self) -> str:
        return as_text(summary(self._record, self.quoted_validation(run=False)))

    def _with_data(self, what: str) -> Run:
        if self._run is None:
            raise InputError(
                "{what} needs the {rows} of data, which a saved decision does not hold."
                " Repeat the analysis and run it before saving.",
                what=what,
                rows=counted(self.n_rows, "row"),
            )
        return self._run()
