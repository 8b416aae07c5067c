"""What is known about a decision as soon as its search ends. It holds no rows."""

from __future__ import annotations

from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.pricing import Costs
from bayesift.data.provenance import file_name
from bayesift.data.saved import DesignSizes, require, require_indices, require_shape
from bayesift.inference.record import BaseRecord, distinct, flatten, versions
from bayesift.messages import say
from bayesift.scores.utility.payoffs import Payoffs
from bayesift.scores.utility.scorer import Rule
from bayesift.scores.utility.tally import CUTOFF, ERROR, PAYOFF
from bayesift.search.utility.decide import Run

KEPT_MODELS = 100_000
LEADING_MODELS = 20


@dataclass(frozen=True, kw_only=True)
class DecisionRecord(BaseRecord):
    costs: Costs
    payoffs: Payoffs
    budget: float | None
    n_rows: int
    n_events: int
    n_splits: int
    validation_share: float
    method: str
    models: list[Model]
    """The best, best first. The next three arrays go with them."""
    utility: Floats
    se: Floats
    cutoff: Floats
    scored_size: Ints
    scored_utility: Floats
    """Of every model scored, in the order of the search."""
    rule: Rule
    nothing: Rule
    everything: Rule | None
    horizon: float | None = None
    """With a time to an event, the time by which it is called. `n_events` counts those seen by then."""
    n_censored: int = 0
    """The rows whose follow-up ended without the event before the horizon."""

    @classmethod
    def of(cls, run: Run) -> DecisionRecord:
        study, plan, choice, notes = run.study, run.plan, run.choice, list(run.notes)
        scored = {model: row for model, row in choice.objective.scores.items() if row[PAYOFF] > -np.inf}
        models = sorted(scored, key=choice.objective.rank)[:KEPT_MODELS]
        kept = np.array([scored[model] for model in models])
        stopped = say("The search was interrupted after {n:,} of the models, so a better one may exist.", n=len(scored))
        if dependent := len(choice.objective.scores) - len(scored):
            notes = [*notes, say("Passed over {n:,} of the models, whose columns are linearly dependent.", n=dependent)]
        return cls(
            terms=study.terms,
            encoder=study.encoder,
            coding=study.coding,
            data_file=file_name(study.frame),
            costs=plan.costs,
            payoffs=plan.payoffs,
            budget=plan.budget,
            seed=plan.seed,
            n_rows=study.n_rows,
            n_events=run.cases.n_events,
            n_splits=len(run.splits),
            validation_share=float(run.splits.mean()),
            method=choice.method,
            interrupted=choice.interrupted,
            models=models,
            utility=kept[:, PAYOFF].copy(),
            se=kept[:, ERROR].copy(),
            cutoff=kept[:, CUTOFF].copy(),
            scored_size=np.array([len(model) for model in scored]),
            scored_utility=np.array([row[PAYOFF] for row in scored.values()]),
            rule=choice.rule,
            nothing=choice.nothing,
            everything=choice.everything,
            versions=versions(),
            warnings=distinct([stopped, *study.warnings] if choice.interrupted else study.warnings),
            notes=distinct([*study.notes, *notes]),
            horizon=run.horizon,
            n_censored=study.n_rows - round(run.cases.copies.sum()),
        )

    @property
    def all_terms(self) -> Model:
        return tuple(range(len(self.terms.names)))

    def sources(self, model: Model) -> tuple[str, ...]:
        """The table's columns that a model reads."""
        return tuple(dict.fromkeys(column for term in model for column in self.terms.sources[term]))

    def table(self, count: int) -> pd.DataFrame:
        """So many of the best models, best first."""
        models = self.models[:count]
        columns = {
            "terms": [self.names(model) for model in models],
            "utility": self.utility[:count],
            "se": self.se[:count],
            "cutoff": self.cutoff[:count],
            "cost": [self.costs.of(model) for model in models],
            "size": [len(model) for model in models],
        }
        return pd.DataFrame(columns)

    def importance(self) -> pd.Series:
        """Each term's share of the leading models."""
        leading, names = self.models[:LEADING_MODELS], self.terms.names
        counts = np.bincount(flatten(leading)[1], minlength=len(names))
        return pd.Series(counts / len(leading), pd.Index(names, name="term"), name="importance")

    def curves(self) -> dict[str, Floats]:
        """Utility by cutoff, for the "chosen" model, for "everything" if it could be fitted, and for "nothing"."""
        rules = {
            "chosen": (self.rule, self.models[0]),
            "everything": (self.everything, self.all_terms),
            "nothing": (self.nothing, ()),
        }
        payoffs = astuple(self.payoffs)
        return {name: rule.payoff(payoffs) - self.costs.of(model) for name, (rule, model) in rules.items() if rule}

    def check_saved(self, sizes: DesignSizes) -> None:
        super().check_saved(sizes)
        require(0 < self.n_events < self.n_rows)
        require_indices(flatten(self.models)[1], below=sizes.terms)
        require_shape((len(self.models),), self.utility, self.se, self.cutoff)
        require(np.isin(self.cutoff, self.rule.cutoffs).all())
        require_shape((len(self.scored_size),), self.scored_size, self.scored_utility)
        require_indices(self.scored_size, below=sizes.terms + 1)
        _check_rule(self.rule, len(self.columns_of(self.models[0])))
        _check_rule(self.nothing, 0)
        if self.everything:
            _check_rule(self.everything, sizes.columns)


def _check_rule(rule: Rule, width: int) -> None:
    require_shape((width,), rule.centre, rule.coefficients)
    require_shape((4, len(rule.cutoffs)), rule.shares)
    require(rule.cutoffs.ndim == 1 and len(rule.cutoffs) > 0)
