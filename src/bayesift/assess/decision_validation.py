"""What the whole procedure, search included, earns on rows that it has not seen."""

from __future__ import annotations

import functools
from dataclasses import astuple, dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.assess import metrics
from bayesift.assess.folds import Groups, cross_validate, deal, reweighted
from bayesift.assess.measures import Curves, ValidationDesign, ValidationScores
from bayesift.data.children import with_children_of
from bayesift.data.cohort import Cohort
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.options import check_number
from bayesift.data.study import ChildRequest, Study
from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES
from bayesift.inference.decision_record import DecisionRecord
from bayesift.runtime.workers import Workers
from bayesift.scores.utility.cases import Cases, Splits, two_sided
from bayesift.scores.utility.payoffs import Payoffs
from bayesift.scores.utility.scorer import Rule, design_columns
from bayesift.search.children import with_chosen_children
from bayesift.search.utility.decide import Run, UtilityPlan, choose

_SCORES = ("utility", "se", "gain", "gain_se")


@dataclass(frozen=True)
class Calls:
    """What one search's rules did with cases that it had not seen. The mappings are by what is collected."""

    cases: Cases
    terms: tuple[str, ...]
    cutoff: float
    probability: dict[str, Floats] = field(default_factory=dict)
    earned: dict[str, Floats] = field(default_factory=dict)
    """Each case's payoff less the cost."""

    def add(self, collected: str, rule: Rule, x: Floats, payoffs: Payoffs, cost: float) -> None:
        """`x` has the rule's design columns by the rows that the cases refer to."""
        x = x[:, self.cases.row]
        called = rule.calls(x, rule.best(astuple(payoffs))[0])
        self.probability[collected] = rule.probability(x)
        self.earned[collected] = _earnings(payoffs, self.cases.event, called) - cost


def in_folds(run: Run, folds: int) -> ValidationScores:
    cases = run.cases
    check_number("folds", folds, at_least=2, below=len(cases.row) + 1, whole=True)
    if min(cases.event.sum(), (~cases.event).sum()) < 2:
        raise InputError("Validation needs at least two rows with the event and two without.")
    results = _repeat(run, run.study, deal(cases.event, int(folds), run.plan.seed))
    return _gather(_design(run, len(results)), results, run.plan.payoffs)


def by_group(run: Run, by: object) -> ValidationScores:
    groups, payoffs = Groups.of(run.study, by), run.plan.payoffs
    codes = groups.codes[run.cases.row]
    results = _repeat(run, groups.hidden_in(run.study), codes)
    found = _gather(replace(_design(run, len(results)), by=groups.column), results, payoffs)
    # In every group, collecting nothing means the call that is better over all of them.
    call, rows = _better_constant_call(run.cases, payoffs), []
    for code, calls in zip(np.unique(codes), results, strict=True):
        if (n := round(calls.cases.copies.sum())) >= FEWEST_PATIENTS:
            scores = _scores(calls.earned, calls.cases, payoffs, call).loc["chosen"]
            rows.append({"group": groups.labels[code], "using": "chosen", "n": n, **scores})
    return replace(found, groups=pd.DataFrame(rows) if rows else None, notes=tuple(groups.notes(run.study)))


def external(record: DecisionRecord, data: object) -> ValidationScores:
    """The rule as it stands, on another cohort."""
    best, horizon = record.models[0], record.horizon
    cohort = Cohort(
        data, record.coding, record.encoder, FAMILIES["binomial" if horizon is None else "cox"].outcome_rule
    )
    cohort.require(record.sources(best))
    cohort.compare(best if cohort.lacks(record.sources(record.all_terms)) else record.all_terms)
    x = record.encoder.encode(cohort.frame, best)
    rows, outcome = cohort.take(~np.isnan(x.sum(axis=0)))
    calls = Calls(Cases.of(outcome, horizon), record.names(best), float(record.cutoff[0]))
    calls.add("chosen", record.rule, x[:, rows], record.payoffs, record.costs.of(best))
    # Everything is scored too if the cohort has all of it, so that both are judged on the same rows.
    if record.everything and not cohort.lacks(record.sources(record.all_terms)):
        x = record.encoder.encode(cohort.frame, record.all_terms)[:, rows]
        if not np.isnan(x).any():
            calls.add("everything", record.everything, x, record.payoffs, record.costs.of(record.all_terms))
    design = ValidationDesign(0, int(outcome.weights.sum()), calls.cases.n_events, horizon, cohort=cohort.name)
    return replace(_gather(design, [calls], record.payoffs), notes=tuple(cohort.notes))


def _gather(design: ValidationDesign, results: list[Calls], payoffs: Payoffs) -> ValidationScores:
    cases = Cases.join([calls.cases for calls in results])
    collected = [name for name in results[0].earned if all(name in calls.earned for calls in results)]
    earned = {name: np.concatenate([calls.earned[name] for calls in results]) for name in collected}
    scores = _scores(earned, cases, payoffs, _better_constant_call(cases, payoffs))
    scores["auc"] = [*(_auc(results, name) for name in collected), 0.5]
    outcomes = pd.DataFrame(
        {"y": 1.0 * cases.event, "weight": cases.copies, "censoring_weight": cases.censoring_weight}
    )
    tables = {
        name: outcomes.assign(predicted=np.concatenate([calls.probability[name] for calls in results]))
        for name in collected
    }
    choices = {
        "terms": [calls.terms for calls in results],
        "cutoff": [calls.cutoff for calls in results],
        "utility": [np.average(calls.earned["chosen"], weights=calls.cases.weight) for calls in results],
    }
    found = ValidationScores(design, scores, Curves.of(tables, None, is_risk=True), choices=pd.DataFrame(choices))
    if design.horizon is not None:
        return found
    chances = np.where(cases.event, tables["chosen"]["predicted"], 1 - tables["chosen"]["predicted"])
    return replace(found, log_score=metrics.mean(metrics.log_chances(chances), cases.copies).value)


def _design(run: Run, folds: int) -> ValidationDesign:
    return ValidationDesign(folds, run.study.n_rows, run.cases.n_events, run.horizon)


def _repeat(run: Run, study: Study, fold_of_case: Ints) -> list[Calls]:
    held = [np.flatnonzero(fold_of_case == fold) for fold in np.unique(fold_of_case)]
    refit = functools.partial(_one_fold, study, run.cases, run.splits, run.plan, len(held))
    return cross_validate(refit, held, run.workers("Validating"))


def _auc(results: list[Calls], collected: str) -> float:
    areas = [
        metrics.auc(calls.cases.event.astype(float), calls.probability[collected], calls.cases.weight).value
        for calls in results
    ]
    return metrics.mean_over_folds(np.array(areas), np.array([calls.cases.weight.sum() for calls in results])).value


def _better_constant_call(cases: Cases, payoffs: Payoffs) -> bool:
    """What is called when nothing is collected. It is judged on all the cases.

    A fold with more events than usual leaves fewer to fit, so near the break-even rate a call chosen fold by fold
    would be the wrong one each time, and would flatter every gain.
    """
    return bool(np.average(cases.event, weights=cases.weight) > payoffs.break_even)


def _scores(earned: dict[str, Floats], cases: Cases, payoffs: Payoffs, constant_call: bool) -> pd.DataFrame:
    def mean(values: Floats) -> tuple[float, float]:
        (value, error), n = metrics.mean(values, cases.copies, cases.censoring_weight), cases.copies.sum()
        return value, error * np.sqrt(n / max(n - 1, 1))

    nothing = _earnings(payoffs, cases.event, np.full(len(cases.row), constant_call))
    rows = {name: (*mean(values), *mean(values - nothing)) for name, values in {**earned, "nothing": nothing}.items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=_SCORES)


def _earnings(payoffs: Payoffs, event: NDArray[np.bool_], called: NDArray[np.bool_]) -> Floats:
    if_event = np.where(called, payoffs.true_positive, payoffs.false_negative)
    return np.where(event, if_event, np.where(called, payoffs.false_positive, payoffs.true_negative))


def _one_fold(study: Study, cases: Cases, splits: Splits, plan: UtilityPlan, folds: int, held: Ints) -> Calls:
    kept = np.setdiff1d(np.arange(splits.shape[1]), held)
    inner = splits[:, kept]
    inner = inner[two_sided(inner)]
    if not len(inner):
        raise InputError("Once a fold is left out, no split has rows on both sides. Use more rows or more splits.")
    with Workers() as workers:
        if study.terms.kinds:
            # The children are chosen again, without the cases that are left out.
            weights = study.outcome.weights - np.bincount(cases.row[held], cases.copies[held], study.x.shape[1])
            asked = ChildRequest(plan.curves, plan.interactions)
            fitted = with_chosen_children(reweighted(study, weights.round()), asked, must_offer=False)
            study = with_children_of(study, fitted)
            plan = plan.for_terms_of(study)
        choice = choose(study, cases.take(kept), inner, plan, workers, folds)
    rules = {
        "chosen": (choice.rule, choice.model),
        "everything": (choice.everything, tuple(range(len(study.terms.names)))),
    }
    names = tuple(study.terms.names[term] for term in choice.model)
    calls = Calls(cases.take(held), names, choice.rule.best(astuple(plan.payoffs))[0])
    for name, (rule, model) in rules.items():
        if rule:
            calls.add(
                name, rule, study.x[design_columns(study.terms.starts, model)], plan.payoffs, plan.costs.of(model)
            )
    return calls
