"""From a study and a user's settings to a finished search."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayesift.data.options import check_choice, check_number
from bayesift.data.pricing.costs import check_budget, read_costs
from bayesift.data.study import Study
from bayesift.errors import InputError
from bayesift.messages import Message, say
from bayesift.runtime.progress import Progress
from bayesift.runtime.workers import Workers
from bayesift.scores.problem import Problem
from bayesift.scores.utility.cases import Cases
from bayesift.scores.utility.payoffs import read_payoffs
from bayesift.scores.utility.splits import read_splits
from bayesift.search.offers import offered, read_offer
from bayesift.search.remarks import separation
from bayesift.search.utility.choice import SEARCHES, UtilityPlan, allowed_models, choose
from bayesift.search.utility.run import Run


def decide(
    study: Study,
    *,
    costs: Any,
    payoffs: Any,
    horizon: float | None = None,
    curves: object = False,
    interactions: object = False,
    splits: Any = 100,
    validation_share: float = 1 / 3,
    budget: float | None = None,
    search: str = "auto",
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = None,
) -> Run:
    """`study` has one yes/no outcome a row, or a time to an event that is to be called by `horizon`."""
    check_choice("search", search, SEARCHES)
    check_number("seed", seed, at_least=0, whole=True)
    offers = read_offer("curves", curves), read_offer("interactions", interactions)
    if costs is None:
        raise InputError("Selection by expected utility needs {@costs}: each candidate's price per case.")
    priced, checked = read_costs(costs, study.terms), read_payoffs(payoffs)
    check_budget(budget, priced, study.terms)
    budget = None if budget is None or budget == np.inf else float(budget)
    cases = Cases.of(study.outcome, horizon)
    divided = read_splits(splits, validation_share, study.kept, cases.row, np.random.default_rng([int(seed), 0]))

    with Workers(jobs, progress, "Searching") as workers:
        study = offered(study, *offers)
        problem, priced = Problem(study), priced.with_children(study.terms)
        space = allowed_models(problem, priced, budget)
        plan = UtilityPlan(priced, checked, budget, space, search, int(seed), problem.usable, *offers)
        choice = choose(study, cases, divided, plan, workers)
    notes: list[Message] = [separation(problem)] if problem.separating_terms else []
    if choice.rule.penalised:
        notes.append(
            say(
                "The chosen terms separate the outcome, so maximum likelihood would give some cases a probability of 0"
                " or 1. The rule is fitted by Firth's penalised likelihood instead."
            )
        )
    return Run(
        study, None if horizon is None else float(horizon), cases, divided, plan, choice, tuple(notes), jobs, progress
    )
