"""What the whole procedure, search included, earns on rows that it has not seen."""

from __future__ import annotations

import functools
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.assess.folds import deal
from bayesift.data.options import check_number
from bayesift.data.saved import DesignSizes, require
from bayesift.data.study import Study
from bayesift.errors import InputError
from bayesift.runtime.workers import Workers
from bayesift.scores.utility.cases import Cases
from bayesift.scores.utility.payoffs import Payoffs
from bayesift.scores.utility.scorer import design_columns
from bayesift.scores.utility.splits import Splits, two_sided
from bayesift.search.utility.choice import UtilityPlan, choose
from bayesift.search.utility.run import Run

FOLDS = 5
_SCORES = ("utility", "se", "gain", "gain_se")


@dataclass(frozen=True, repr=False)
class ValidatedUtility:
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


def validate(run: Run, folds: int) -> ValidatedUtility:
    cases = run.cases
    check_number("folds", folds, at_least=2, below=len(cases.row) + 1, whole=True)
    if min(cases.event.sum(), (~cases.event).sum()) < 2:
        raise InputError("Validation needs at least two rows with the event and two without.")
    fold_of_case = deal(cases.event, int(folds), run.plan.seed)
    held = [np.flatnonzero(fold_of_case == fold) for fold in range(int(folds))]
    task, results = functools.partial(_one_fold, run.study, cases, run.splits, run.plan, len(held)), []
    with run.workers("Validating") as workers:
        for result in workers.map(task, held):
            results.append(result)
            workers.report(len(results) / len(held))
    names = [name for name in results[0].earned if all(name in fold.earned for fold in results)]
    earned = pd.DataFrame({name: np.concatenate([fold.earned[name] for fold in results]) for name in names})
    choices = {
        "terms": [tuple(run.study.terms.names[term] for term in fold.model) for fold in results],
        "cutoff": [fold.cutoff for fold in results],
        "utility": [
            np.average(fold.earned["chosen"], weights=cases.take(rows).weight)
            for fold, rows in zip(results, held, strict=True)
        ],
    }
    return ValidatedUtility(_scores(earned, cases.take(np.concatenate(held)), run.plan.payoffs), pd.DataFrame(choices))


def _scores(earned: pd.DataFrame, cases: Cases, payoffs: Payoffs) -> pd.DataFrame:
    """Collecting nothing earns what the better of the two constant calls does on all these cases.

    A fold with more events than usual leaves fewer to fit, so near the break-even rate a call chosen fold by fold
    would be the wrong one each time, and would flatter every gain.
    """
    constant = (_earnings(payoffs, cases.event, np.full(len(earned), call)) for call in (False, True))
    earned = earned.assign(nothing=max(constant, key=cases.weight.dot))
    rows = {name: (*_mean(values, cases), *_mean(values - earned["nothing"], cases)) for name, values in earned.items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=_SCORES)


def _mean(values: pd.Series, cases: Cases) -> tuple[float, float]:
    """With its standard error."""
    mean, n = np.average(values, weights=cases.weight), cases.copies.sum()
    squares = cases.copies @ (cases.censoring_weight * (values.to_numpy() - mean)) ** 2
    return mean, np.sqrt(squares * n / (n - 1)) / cases.weight.sum()


def _earnings(payoffs: Payoffs, event: NDArray[np.bool_], called: NDArray[np.bool_]) -> Floats:
    if_event = np.where(called, payoffs.true_positive, payoffs.false_negative)
    return np.where(event, if_event, np.where(called, payoffs.false_positive, payoffs.true_negative))


def _one_fold(study: Study, cases: Cases, splits: Splits, plan: UtilityPlan, folds: int, held: Ints) -> _Fold:
    kept = np.setdiff1d(np.arange(splits.shape[1]), held)
    inner = splits[:, kept]
    inner = inner[two_sided(inner)]
    if not len(inner):
        raise InputError("Once a fold is left out, no split has rows on both sides. Use more rows or more splits.")
    with Workers() as workers:
        choice = choose(study, cases.take(kept), inner, plan, workers, folds)
    rules = {
        "chosen": (choice.rule, choice.model),
        "everything": (choice.everything, tuple(range(len(study.terms.names)))),
    }
    payoffs, left_out, earned = astuple(plan.payoffs), cases.take(held), {}
    for name, (rule, model) in rules.items():
        if rule:
            x = study.x[design_columns(study.terms.starts, model)][:, left_out.row]
            called = rule.calls(x, rule.best(payoffs)[0])
            earned[name] = _earnings(plan.payoffs, left_out.event, called) - plan.costs.of(model)
    return _Fold(choice.model, choice.rule.best(payoffs)[0], earned)
