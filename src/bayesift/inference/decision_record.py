"""What is known about a decision as soon as its search ends, and its saved form. It holds no rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.outcomes.coding import Coding
from bayesift.data.pricing.costs import Costs
from bayesift.data.saved import texts
from bayesift.data.study import Terms
from bayesift.data.terms.encoder import Encoder
from bayesift.inference.record import versions
from bayesift.scores.utility.payoffs import Payoffs
from bayesift.scores.utility.scorer import CUTOFF, ERROR, PAYOFF, Rule, design_columns, events
from bayesift.scores.utility.tally import CUTOFFS
from bayesift.search.utility.run import Run
from bayesift.storage.fields import Tree, array, pack, terms_from_saved, terms_to_saved, unpack

KEPT_MODELS = 100_000


@dataclass(frozen=True)
class Record:
    terms: Terms
    encoder: Encoder
    coding: Coding
    costs: Costs
    payoffs: Payoffs
    budget: float | None
    seed: int
    n_rows: int
    n_events: int
    n_splits: int
    validation_share: float
    method: str
    interrupted: bool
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
    versions: dict[str, str]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, run: Run, notes: Sequence[str]) -> Record:
        study, plan, choice = run.study, run.plan, run.choice
        scored = {model: row for model, row in choice.objective.scores.items() if row[PAYOFF] > -np.inf}
        models = sorted(scored, key=choice.objective.rank)[:KEPT_MODELS]
        kept = np.array([scored[model] for model in models])
        stopped = f"The search was interrupted after {len(scored):,} of the models, so a better one may exist."
        if dependent := len(choice.objective.scores) - len(scored):
            notes = [*notes, f"Passed over {dependent:,} of the models, whose columns are linearly dependent."]
        return cls(
            terms=study.terms,
            encoder=study.encoder,
            coding=study.coding,
            costs=plan.costs,
            payoffs=plan.payoffs,
            budget=plan.budget,
            seed=plan.seed,
            n_rows=study.n_rows,
            n_events=int(events(study).sum()),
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
            warnings=(*[stopped] * choice.interrupted, *study.warnings),
            notes=(*study.notes, *notes),
        )

    @property
    def all_terms(self) -> Model:
        return tuple(range(len(self.terms.names)))

    def names(self, model: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.terms.names[term] for term in model)

    def sources(self, model: Model) -> tuple[str, ...]:
        """The table's columns that a model reads."""
        return tuple(dict.fromkeys(column for term in model for column in self.terms.sources[term]))

    def curves(self) -> dict[str, Floats]:
        """Utility by cutoff, for the "chosen" model, for "everything" if it could be fitted, and for "nothing"."""
        rules = {
            "chosen": (self.rule, self.models[0]),
            "everything": (self.everything, self.all_terms),
            "nothing": (self.nothing, ()),
        }
        payoffs = astuple(self.payoffs)
        return {name: rule.payoff(payoffs) - self.costs.of(model) for name, (rule, model) in rules.items() if rule}

    def to_saved(self) -> Tree:
        return vars(self) | {
            "terms": terms_to_saved(self.terms),
            "encoder": self.encoder.to_dict(),
            "coding": self.coding.to_dict(),
            "costs": self.costs.to_dict(),
            "payoffs": vars(self.payoffs),
            "models": pack(self.models),
            "rule": vars(self.rule),
            "nothing": vars(self.nothing),
            "everything": self.everything and vars(self.everything),
        }

    @classmethod
    def from_saved(cls, saved: Tree) -> Record:
        terms, encoder = terms_from_saved(saved["terms"]), Encoder.from_dict(saved["encoder"])
        costs, models = Costs.from_dict(saved["costs"]), unpack(saved["models"], len(terms.names))
        cutoff = array(saved["cutoff"], float, len(models))
        matched = encoder.names == terms.names and len(costs.starts) == len(terms.starts)
        if not (matched and np.isin(cutoff, CUTOFFS).all() and 0 < saved["n_events"] < saved["n_rows"]):
            raise ValueError("the parts do not belong together")
        sizes = array(saved["scored_size"], np.int64, None, below=len(terms.starts))
        return cls(
            terms=terms,
            encoder=encoder,
            coding=Coding.from_dict(saved["coding"]),
            costs=costs,
            payoffs=Payoffs(**saved["payoffs"]),
            budget=None if saved["budget"] is None else float(saved["budget"]),
            seed=int(saved["seed"]),
            n_rows=int(saved["n_rows"]),
            n_events=int(saved["n_events"]),
            n_splits=int(saved["n_splits"]),
            validation_share=float(saved["validation_share"]),
            method=str(saved["method"]),
            interrupted=bool(saved["interrupted"]),
            models=models,
            utility=array(saved["utility"], float, len(models)),
            se=array(saved["se"], float, len(models)),
            cutoff=cutoff,
            scored_size=sizes,
            scored_utility=array(saved["scored_utility"], float, len(sizes)),
            rule=_rule(saved["rule"], len(design_columns(terms.starts, models[0]))),
            nothing=_rule(saved["nothing"], 0),
            everything=None if saved["everything"] is None else _rule(saved["everything"], len(terms.columns)),
            versions={name: str(value) for name, value in saved["versions"].items()},
            warnings=texts(saved["warnings"]),
            notes=texts(saved["notes"]),
        )


def _rule(saved: Tree, width: int) -> Rule:
    centre, coefficients = (array(saved[name], float, width) for name in ("centre", "coefficients"))
    return Rule(float(saved["intercept"]), centre, coefficients, array(saved["shares"], float, 4, len(CUTOFFS)))
