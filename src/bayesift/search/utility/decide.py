"""One whole search, from a study and a user's settings to the model worth most."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Model
from bayesift.data.options import read_offer, read_options
from bayesift.data.pricing import Costs, check_budget, read_costs
from bayesift.data.study import ChildRequest, Study, Wanted
from bayesift.errors import InputError
from bayesift.messages import Message, Setting, say
from bayesift.options import UtilityOptions
from bayesift.runtime.progress import Progress
from bayesift.runtime.workers import Workers, is_nested
from bayesift.scores.priors import Uniform
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.scores.utility.cases import Cases, Splits, read_splits
from bayesift.scores.utility.payoffs import Payoffs, read_payoffs
from bayesift.scores.utility.scorer import Rule, UtilityScorer
from bayesift.search.children import with_chosen_children
from bayesift.search.remarks import separation
from bayesift.search.utility.heuristics import HeuristicRun, allowance, annealing, genetic, tabu
from bayesift.search.utility.objective import Neighbours, Objective

HEURISTICS: dict[str, Callable[[HeuristicRun], None]] = {"annealing": annealing, "genetic": genetic, "tabu": tabu}
SEARCHES = ("auto", "enumerate", *HEURISTICS)
MAX_ENUMERATED_TERMS = 20
MAX_FULL_COLUMNS = 200

_DEFAULT_HEURISTIC = "tabu"
_QUICK_MODELS = 2**14
_QUICK_CELLS = 5_000_000_000
"""Models times splits times rows that take seconds."""


@dataclass(frozen=True)
class UtilityPlan:
    """Everything but the rows that decides the answer."""

    costs: Costs
    payoffs: Payoffs
    budget: float | None
    space: Space
    """Which models are allowed."""
    search: str
    seed: int
    usable: NDArray[np.bool_]
    """The design columns that add something to the rest of their own term."""
    curves: Wanted = False
    interactions: Wanted = False

    def for_terms_of(self, study: Study) -> UtilityPlan:
        """The plan for a study with the same candidates and other children."""
        problem, costs = Problem(study), self.costs.with_children(study.terms)
        return replace(self, costs=costs, space=allowed_models(problem, costs, self.budget), usable=problem.usable)


def allowed_models(problem: Problem, costs: Costs, budget: float | None) -> Space:
    return Space(problem, Uniform(), len(problem.study.terms.names), costs, budget)


@dataclass(frozen=True)
class Selection:
    objective: Objective
    method: str
    model: Model
    rule: Rule
    nothing: Rule
    everything: Rule | None
    """None where the columns are too many to fit together."""
    interrupted: bool


def choose(
    study: Study, cases: Cases, splits: Splits, plan: UtilityPlan, workers: Workers, folds: int = 0
) -> Selection:
    """Ctrl-C gives the best model so far.

    `folds` is the number of such searches in a validation. They share the time that "auto" allows itself, and
    excuse a column that their fewer rows have made dependent.
    """
    neighbours = Neighbours(plan.space, plan.costs, splits.shape[1])
    method = _method(plan.search, neighbours, splits.size, max(folds, 1))
    objective = Objective(UtilityScorer(study, cases, splits, plan.payoffs, plan.usable), neighbours, lenient=folds > 0)
    if objective([neighbours.base], workers)[0] == -np.inf:
        forced = ", ".join(study.terms.names[term] for term in neighbours.base)
        raise InputError(
            "The terms in every model ({forced}) cannot be fitted together: their columns are linearly "
            "dependent, or too many for the rows. Remove one from {@always}.",
            forced=forced,
        )
    (nothing,) = workers.map(objective.scorer.rule, [()])
    interrupted, everything = False, None
    try:
        if len(study.x) <= min(MAX_FULL_COLUMNS, splits.shape[1] - 2):
            (everything,) = workers.map(objective.scorer.rule, [tuple(range(len(study.terms.names)))])
        if method == "enumerate":
            models = (model for model in neighbours.every() if model != neighbours.base)
            objective.score(models, neighbours.count(2**MAX_ENUMERATED_TERMS), workers, "Scoring every model")
        else:
            rng = np.random.default_rng([plan.seed, 1])
            HeuristicRun(objective, workers, rng).follow(HEURISTICS[method])
    except KeyboardInterrupt:
        if is_nested():
            raise
        interrupted = True
    model = objective.best()
    rule = objective.scorer.rule(model)
    return Selection(objective, method, model, rule, nothing, everything, interrupted)


def _method(search: str, neighbours: Neighbours, cells: int, repeats: int) -> str:
    """Judged from the problem's size alone, so that it is repeatable."""
    free = len(neighbours.free)
    if search == "auto":
        limit = max(min(_QUICK_MODELS, _QUICK_CELLS // cells) // repeats, 2 * allowance(min(free, 100)))
        return "enumerate" if neighbours.count(limit) <= limit else _DEFAULT_HEURISTIC
    if search == "enumerate" and free > MAX_ENUMERATED_TERMS and neighbours.count(_QUICK_MODELS) > _QUICK_MODELS:
        raise InputError(
            "{free:,} free terms make up to 2^{free} models, too many to enumerate: the limit is {most} terms."
            " Use {auto}, or one of {others}.",
            free=free,
            most=MAX_ENUMERATED_TERMS,
            auto=Setting("search", "auto"),
            others=", ".join(HEURISTICS),
        )
    return search


@dataclass(frozen=True)
class Run:
    study: Study
    horizon: float | None
    """With a time to an event, the time by which it is to be called."""
    cases: Cases
    splits: Splits
    plan: UtilityPlan
    choice: Selection
    notes: tuple[Message | str, ...]
    jobs: int | None
    progress: Progress

    def workers(self, label: str) -> Workers:
        return Workers(self.jobs, self.progress, label)


def decide(study: Study, given: UtilityOptions) -> Run:
    """`study` has one yes/no outcome a row, or a time to an event that is to be called by the horizon."""
    read_options(given)
    offers = read_offer("curves", given.curves), read_offer("interactions", given.interactions)
    if given.costs is None:
        raise InputError("Selection by expected utility needs {@costs}: each candidate's price per case.")
    costs, payoffs = read_costs(given.costs, study.terms), read_payoffs(given.payoffs)
    check_budget(given.budget, costs, study.terms)
    budget = None if given.budget is None or given.budget == np.inf else float(given.budget)
    cases, seed = Cases.of(study.outcome, given.horizon), int(given.seed)
    splits = read_splits(given.splits, given.validation_share, study.kept, cases.row, np.random.default_rng([seed, 0]))

    with Workers(given.jobs, given.progress, "Searching") as workers:
        study = with_chosen_children(study, ChildRequest(*offers))
        problem, costs = Problem(study), costs.with_children(study.terms)
        space = allowed_models(problem, costs, budget)
        plan = UtilityPlan(costs, payoffs, budget, space, given.search, seed, problem.usable, *offers)
        choice = choose(study, cases, splits, plan, workers)
    notes: list[Message] = [separation(problem)] if problem.separating_terms else []
    if choice.rule.penalised:
        notes.append(
            say(
                "The chosen terms separate the outcome, so maximum likelihood would give some cases a probability of 0"
                " or 1. The rule is fitted by Firth's penalised likelihood instead."
            )
        )
    horizon = None if given.horizon is None else float(given.horizon)
    return Run(study, horizon, cases, splits, plan, choice, tuple(notes), given.jobs, given.progress)
