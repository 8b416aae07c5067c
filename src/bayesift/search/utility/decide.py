"""From a study and a user's settings to a finished search."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayesift.data.options import read_offer, read_options
from bayesift.data.pricing import check_budget, read_costs
from bayesift.data.study import ChildRequest, Study
from bayesift.errors import InputError
from bayesift.messages import Message, say
from bayesift.options import UtilityOptions
from bayesift.runtime.progress import Progress
from bayesift.runtime.workers import Workers
from bayesift.scores.problem import Problem
from bayesift.scores.utility.cases import Cases, Splits, read_splits
from bayesift.scores.utility.payoffs import read_payoffs
from bayesift.search.children import with_chosen_children
from bayesift.search.remarks import separation
from bayesift.search.utility.choice import Selection, UtilityPlan, allowed_models, choose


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
