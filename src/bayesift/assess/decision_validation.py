"""What the whole procedure, search included, earns on rows that it has not seen."""

from __future__ import annotations

import functools
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.assess.folds import Folds
from bayesift.data.options import check_number
from bayesift.data.saved import DesignSizes, require
from bayesift.data.study import Study
from bayesift.errors import InputError
from bayesift.runtime.workers import Workers
from bayesift.scores.utility.scorer import design_columns, events
from bayesift.scores.utility.splits import Splits, two_sided
from bayesift.search.utility.choice import Plan, choose
from bayesift.search.utility.run import Run

FOLDS = 5
_SCORES = ("utility", "se", "gain", "gain_se")


@dataclass(frozen=True, repr=False)
class Validation:
    """Money per case on rows that were left out. It prints as its table."""

    scores: pd.DataFrame
    """Indexed by what is collected: "chosen", "everything" (if it can be fitted) and "nothing". The columns are
    `utility`, its `gain` over collecting nothing, and their standard errors over the rows, `se` and `gain_se`."""
    choices: pd.DataFrame
    """What the search chose in each fold, as `terms` and `cutoff`, and its `utility` on the rows left out."""

    @property
    def utility(self) -> float:
        """Of the chosen variables."""
        return float(self.scores["utility"]["chosen"])

    @property
    def gain(self) -> float:
        """Of the chosen variables, over collecting nothing."""
        return float(self.scores["gain"]["chosen"])

    @property
    def folds(self) -> int:
        return len(self.choices)

    def __repr__(self) -> str:
        return str(self.scores.to_string(float_format="{:z.3f}".format))

    def check_saved(self, sizes: DesignSizes) -> None:
        require(tuple(self.scores) == _SCORES and list(self.choices) == ["terms", "cutoff", "utility"])
        require({"chosen", "nothing"} <= set(self.scores.index) and self.scores.index.is_unique)


@dataclass(frozen=True)
class _Fold:
    model: Model
    cutoff: float
    earned: dict[str, Floats]
    """Each left-out row's payoff less the cost, by what is collected."""


def validate(run: Run, folds: int) -> Validation:
    event = events(run.study)
    check_number("folds", folds, at_least=2, below=len(event) + 1, whole=True)
    if min(event.sum(), (~event).sum()) < 2:
        raise InputError("Validation needs at least two rows with the event and two without.")
    dealt = Folds(run.study, int(folds), run.plan.seed)
    held = [np.flatnonzero(dealt.held_out(fold)) for fold in range(dealt.count)]
    results = []
    with run.workers("Validating") as workers:
        for result in workers.map(functools.partial(_fold, run.study, run.splits, run.plan, len(held)), held):
            results.append(result)
            workers.report(len(results) / len(held))
    names = [name for name in results[0].earned if all(name in fold.earned for fold in results)]
    earned = pd.DataFrame({name: np.concatenate([fold.earned[name] for fold in results]) for name in names})
    earned["nothing"] = _best_constant_call(run.plan, event[np.concatenate(held)])
    gained = earned.sub(earned["nothing"], axis=0)
    scores = dict(zip(_SCORES, (earned.mean(), earned.sem(), gained.mean(), gained.sem()), strict=True))
    choices = {
        "terms": [tuple(run.study.terms.names[term] for term in fold.model) for fold in results],
        "cutoff": [fold.cutoff for fold in results],
        "utility": [fold.earned["chosen"].mean() for fold in results],
    }
    return Validation(pd.DataFrame(scores), pd.DataFrame(choices))


def _best_constant_call(plan: Plan, event: NDArray[np.bool_]) -> Floats:
    """What each row earns with nothing collected.

    A fold with more events than usual leaves fewer to fit, so near the break-even rate a call chosen fold by fold
    would be the wrong one each time, and would flatter every gain.
    """
    return max((_earnings(plan, event, np.full(len(event), call)) for call in (False, True)), key=np.sum)


def _earnings(plan: Plan, event: NDArray[np.bool_], called: NDArray[np.bool_]) -> Floats:
    return np.take(astuple(plan.payoffs), 2 * ~event + ~called)


def _fold(study: Study, splits: Splits, plan: Plan, folds: int, held: Ints) -> _Fold:
    kept = np.setdiff1d(np.arange(splits.shape[1]), held)
    inner = splits[:, kept]
    inner = inner[two_sided(inner)]
    if not len(inner):
        raise InputError("Once a fold is left out, no split has rows on both sides. Use more rows or more splits.")
    with Workers() as workers:
        choice = choose(study.take(kept), inner, plan, workers, folds)
    rules = {
        "chosen": (choice.rule, choice.model),
        "everything": (choice.everything, tuple(range(len(study.terms.names)))),
    }
    payoffs, event, earned = astuple(plan.payoffs), events(study)[held], {}
    for name, (rule, model) in rules.items():
        if rule:
            x = study.x[design_columns(study.terms.starts, model)][:, held]
            called = rule.calls(x, rule.best(payoffs)[0])
            earned[name] = _earnings(plan, event, called) - plan.costs.of(model)
    return _Fold(choice.model, choice.rule.best(payoffs)[0], earned)
