"""Several results' best models, side by side."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Model
from bayesift.assess.selection import WITH_COSTS, WITHOUT_COSTS, deviances, kept_deviances, log_score
from bayesift.data.names import listing, resolve
from bayesift.data.options import check_choice
from bayesift.data.pricing import Costs
from bayesift.data.study import Study, Terms
from bayesift.errors import InputError
from bayesift.inference.decision_record import DecisionRecord
from bayesift.inference.record import BaseRecord
from bayesift.inference.state import State
from bayesift.inference.tables import pricing
from bayesift.messages import Setting, quote
from bayesift.scores.problem import Problem

SCORES = ("min_deviance", "median_deviance", "log_score")


@dataclass(frozen=True)
class ComparedModel:
    """One model of one result."""

    record: BaseRecord
    model: Model
    costs: Costs | None
    rows: tuple[int, int | None]
    """The counts of rows and events, which must be equal for two models' scores to be compared."""
    scores: Callable[[], Floats]
    is_partial: bool | None = None
    """Whether its likelihood is Cox's, which leaves out the times. None if it has no likelihood to compare."""

    @classmethod
    def of_posterior(cls, state: State, label: str = WITH_COSTS) -> ComparedModel:
        record, prices = state.record, state.record.pricing
        model = prices.free_best if prices and label == WITHOUT_COSTS else record.found.models[0]
        rows, costs = (record.counts.rows, record.counts.events), prices.costs if prices else None

        def scores() -> Floats:
            return np.append(kept_deviances(state, model), log_score(state, label))

        return cls(record, model, costs, rows, scores, record.regression.has_baseline)

    @classmethod
    def of_decision(cls, record: DecisionRecord, study: Study | None, validated: Callable[[], float]) -> ComparedModel:
        """`validated` gives its log score."""
        model, rows = record.models[0], (record.n_rows, record.n_events if study is None else study.n_events)

        def scores() -> Floats:
            return np.append(np.full(2, np.nan) if study is None else deviances(Problem(study), model), validated())

        return cls(record, model, record.costs, rows, scores)

    @property
    def terms(self) -> Terms:
        return self.record.terms

    @property
    def outcome(self) -> dict[str, str]:
        """The columns that the outcome is read from, by their keywords."""
        columns = self.record.coding.columns
        return {role: columns[role] for role in ("time", "event", "response") if role in columns}

    def has_outcome_of(self, other: ComparedModel) -> bool:
        labels = {self.record.coding.event_label, other.record.coding.event_label} - {None}
        return self.outcome == other.outcome and (len(labels) < 2 or self.rows == other.rows)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.terms.names[term] for term in self.model)

    def cost(self, others: list[ComparedModel]) -> float:
        """A result that has no costs is priced by the first that has a price for all of its terms."""
        for other in (self, *others):
            if other.costs is not None and set(self.names) <= set(other.terms.names):
                return other.costs.of(tuple(resolve(self.names, other.terms.names, "term")))
        return np.nan


@runtime_checkable
class Comparable(Protocol):
    """A Posterior or a Decision."""

    def _compared(self) -> ComparedModel: ...


def compare(results: Mapping[str, Comparable], *, by: Literal["model", "term"] = "model") -> pd.DataFrame:
    """Compare the best models of several results.

    Args:
        results: Posteriors and Decisions by label. The first is the one that the others are measured against, and
            for scores to be compared they must all be of the same outcome.
        by: "model" gives a row for each result: `terms`, `cost`, `size`, `min_deviance` and `median_deviance` over
            posterior draws, `log_score` (as in `validate`: in five folds, each of which
            selects its own best model), and each figure's percentage difference from the first
            row's, as `cost_pct` and so on. "term" gives a row for each term that any of the models holds: whether
            each holds it, and whether they all `agree`.
    """
    check_choice("by", by, ("model", "term"))
    if not isinstance(results, Mapping) or not results:
        example = '{"benefit only": fit, "within budget": other}'
        raise InputError("{@results} must be given by label, such as {example}.", example=example)
    entries = {label: _entry(label, result) for label, result in results.items()}
    return _by_model(entries) if by == "model" else _by_term(entries)


def with_and_without_costs(state: State, by: str) -> pd.DataFrame:
    check_choice("by", by, ("model", "term"))
    prices = pricing(state.record, "The comparison")
    if np.isnan(prices.free_log_bayes_factor):
        raise InputError("The analysis was interrupted before the benefit-only model was found. Run it again.")
    entries = {label: ComparedModel.of_posterior(state, label) for label in (WITHOUT_COSTS, WITH_COSTS)}
    return _by_model(entries) if by == "model" else _by_term(entries)


def _entry(label: str, result: object) -> ComparedModel:
    if not isinstance(result, Comparable):
        raise InputError(
            "{label} is a {kind}, not the result of an analysis.", label=quote(label), kind=type(result).__name__
        )
    return result._compared()


def _refuse_other_outcomes(entries: dict[str, ComparedModel]) -> None:
    def outcome(entry: ComparedModel) -> str:
        event = entry.record.coding.event_label
        return listing(entry.outcome.values()) + ("" if event is None else f", where {quote(event)} is the event")

    (first_label, first), *others = entries.items()
    for label, entry in others:
        if not entry.has_outcome_of(first):
            raise InputError(
                "{one} and {other} are fits of different outcomes ({ours}; and {theirs}), so their scores cannot be"
                " compared. To see which terms they share, use {by}.",
                about="results",
                one=quote(first_label),
                other=quote(label),
                ours=outcome(first),
                theirs=outcome(entry),
                by=Setting("by", "term"),
            )
    if {True, False} <= {entry.is_partial for entry in entries.values()}:
        raise InputError(
            "Cox's partial likelihood cannot be compared with a full one. Compare the fits' validations or, to see"
            " which terms they share, use {by}.",
            about="results",
            by=Setting("by", "term"),
        )


def _by_model(entries: dict[str, ComparedModel]) -> pd.DataFrame:
    _refuse_other_outcomes(entries)
    listed = list(entries.values())
    rows = [(entry.names, entry.cost(listed), len(entry.model), *entry.scores()) for entry in listed]
    table = pd.DataFrame(rows, index=list(entries), columns=["terms", "cost", "size", *SCORES])
    figures = table.iloc[:, 1:].astype(float)
    change = figures - figures.iloc[0]
    percent = (100 * change / figures.iloc[0].abs()).mask(change == 0, 0.0).replace([np.inf, -np.inf], np.nan)
    unlike = np.array([entry.rows != listed[0].rows for entry in listed])
    if unlike.any():
        percent.loc[unlike, list(SCORES)] = np.nan
        warnings.warn(
            f"{listing(table.index[unlike])} and {quote(table.index[0])} were fitted to different rows,"
            " so their deviances and log scores cannot be compared. Drop or fill in missing values first.",
            stacklevel=3,
        )
    return table.join(percent.add_suffix("_pct"))


def _by_term(entries: dict[str, ComparedModel]) -> pd.DataFrame:
    held = {label: set(entry.names) for label, entry in entries.items()}
    anywhere = set().union(*held.values())
    names = dict.fromkeys(name for entry in entries.values() for name in entry.terms.names if name in anywhere)
    index = pd.Index(list(names), dtype=str, name="term")
    table = pd.DataFrame({label: index.isin(terms) for label, terms in held.items()}, index=index)
    table.insert(len(held), "agree", table.all(axis=1), allow_duplicates=True)
    return table
