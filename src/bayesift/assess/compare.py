"""Several results' best models, side by side."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Model
from bayesift.assess.scoring import SCORES, kept_scores, scores
from bayesift.data.names import listing, quote, resolve
from bayesift.data.options import check_choice
from bayesift.data.pricing.costs import Costs
from bayesift.data.study import Terms
from bayesift.errors import InputError
from bayesift.inference.state import State
from bayesift.inference.tables import pricing
from bayesift.scores.problem import Problem

if TYPE_CHECKING:
    from bayesift.decision import Decision
    from bayesift.posterior import Posterior


@dataclass(frozen=True)
class _Entry:
    terms: Terms
    model: Model
    costs: Costs | None
    rows: tuple[object, ...] | None
    """What must be equal for two entries' scores to be compared."""
    scores: Callable[[], Floats]

    @classmethod
    def of_state(cls, state: State, model: Model) -> _Entry:
        record = state.record
        rows = _rows(record.family, record.counts.rows, record.counts.events)
        costs = record.pricing.costs if record.pricing else None
        return cls(record.terms, model, costs, rows, lambda: kept_scores(state, model))

    @classmethod
    def of_decision(cls, decision: Decision) -> _Entry:
        study, terms = decision.study, decision.terms
        model = tuple(resolve(decision.best_model, terms.names, "term"))
        if study is None:
            return cls(terms, model, decision.costs, None, lambda: np.full(len(SCORES), np.nan))
        rows = _rows("binomial", study.n_rows, study.n_events)
        return cls(terms, model, decision.costs, rows, lambda: scores(Problem(study), model))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.terms.names[term] for term in self.model)

    def cost(self, others: list[_Entry]) -> float:
        """A result that has no costs is priced by the first that has a price for all of its terms."""
        for other in (self, *others):
            if other.costs is not None and set(self.names) <= set(other.terms.names):
                return other.costs.of(tuple(resolve(self.names, other.terms.names, "term")))
        return np.nan


def compare(results: Mapping[str, Posterior | Decision], *, by: Literal["model", "term"] = "model") -> pd.DataFrame:
    """Compare the best models of several results.

    Args:
        results: Posteriors and Decisions by label. The first is the one that the others are measured against.
        by: "model" gives a row for each result: `terms`, `cost`, `size`, `min_deviance` and `median_deviance` over
            posterior draws, `log_score` (the mean leave-one-out log predictive density; for Cox regression, the
            cross-validated partial likelihood per event), and each figure's percentage difference from the first
            row's, as `cost_pct` and so on. "term" gives a row for each term that any of the models holds: whether
            each holds it, and whether they all `agree`.
    """
    check_choice("by", by, ("model", "term"))
    if not isinstance(results, Mapping) or not results:
        raise InputError('`compare` takes results by label, such as {"benefit only": fit, "within budget": other}.')
    entries = {label: _entry(label, result) for label, result in results.items()}
    return _by_model(entries) if by == "model" else _by_term(entries)


def with_and_without_costs(state: State, by: str) -> pd.DataFrame:
    check_choice("by", by, ("model", "term"))
    prices = pricing(state.record, "The comparison")
    if np.isnan(prices.free_log_bayes_factor):
        raise InputError("The analysis was interrupted before the benefit-only model was found. Run it again.")
    models = {"benefit only": prices.free_best, "cost-benefit": state.record.found.models[0]}
    entries = {label: _Entry.of_state(state, model) for label, model in models.items()}
    return _by_model(entries) if by == "model" else _by_term(entries)


def _rows(family: str, n_rows: int, n_events: int | None) -> tuple[object, ...]:
    return family == "cox", n_rows, n_events


def _entry(label: str, result: Any) -> _Entry:
    if isinstance(state := getattr(result, "_state", None), State):
        return _Entry.of_state(state, state.record.found.models[0])
    from bayesift.decision import Decision

    if not isinstance(result, Decision):
        raise InputError(
            f"{quote(label)} is a {type(result).__name__}, not a result of `cox`, `glm` or `maximize_utility`."
        )
    return _Entry.of_decision(result)


def _by_model(entries: dict[str, _Entry]) -> pd.DataFrame:
    listed = list(entries.values())
    rows = [(entry.names, entry.cost(listed), len(entry.model), *entry.scores()) for entry in listed]
    table = pd.DataFrame(rows, index=list(entries), columns=["terms", "cost", "size", *SCORES])
    figures = table.iloc[:, 1:].astype(float)
    change = figures - figures.iloc[0]
    percent = (100 * change / figures.iloc[0].abs()).mask(change == 0, 0.0).replace([np.inf, -np.inf], np.nan)
    unlike = np.array([None not in (entry.rows, listed[0].rows) and entry.rows != listed[0].rows for entry in listed])
    if unlike.any():
        percent.loc[unlike, list(SCORES)] = np.nan
        warnings.warn(
            f"{listing(table.index[unlike])} and {quote(table.index[0])} were fitted to different rows or outcomes,"
            " so their deviances and log scores cannot be compared. Drop or fill in missing values first.",
            stacklevel=3,
        )
    return table.join(percent.add_suffix("_pct"))


def _by_term(entries: dict[str, _Entry]) -> pd.DataFrame:
    held = {label: set(entry.names) for label, entry in entries.items()}
    anywhere = set().union(*held.values())
    names = dict.fromkeys(name for entry in entries.values() for name in entry.terms.names if name in anywhere)
    index = pd.Index(list(names), dtype=str, name="term")
    table = pd.DataFrame({label: index.isin(terms) for label, terms in held.items()}, index=index)
    table.insert(len(held), "agree", table.all(axis=1), allow_duplicates=True)
    return table
