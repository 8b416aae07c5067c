"""From a study and a user's settings to a Decision."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayesift.data.options import check_choice, check_number
from bayesift.data.pricing.costs import check_budget, read_costs
from bayesift.data.study import Study
from bayesift.decision import Decision
from bayesift.errors import InputError
from bayesift.inference.decision_record import Record
from bayesift.runtime.progress import Progress
from bayesift.runtime.workers import Workers
from bayesift.scores.problem import Problem
from bayesift.scores.utility.payoffs import read_payoffs
from bayesift.scores.utility.splits import read_splits
from bayesift.search.remarks import separation
from bayesift.search.utility.choice import SEARCHES, Plan, choose
from bayesift.search.utility.run import Run


def decide(
    study: Study,
    *,
    costs: Any,
    payoffs: Any,
    splits: Any = 100,
    validation_share: float = 1 / 3,
    budget: float | None = None,
    search: str = "auto",
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = None,
) -> Decision:
    """`study` has one yes/no outcome a row."""
    check_choice("search", search, SEARCHES)
    check_number("seed", seed, at_least=0, whole=True)
    if costs is None:
        raise InputError("Selection by expected utility needs `costs`: each candidate's price per case.")
    priced, checked = read_costs(costs, study.terms), read_payoffs(payoffs)
    check_budget(budget, priced, study.terms)
    rng = np.random.default_rng([int(seed), 0])
    divided = read_splits(splits, validation_share, study.kept, rng)

    with Workers(jobs, progress, "Searching") as workers:
        problem = Problem(study)
        plan = Plan(
            priced,
            checked,
            None if budget is None or budget == np.inf else float(budget),
            search,
            int(seed),
            problem.usable,
        )
        run = Run(study, divided, plan, choose(study, divided, plan, workers), jobs, progress)
    notes = []
    if problem.separating_terms:
        notes.append(
            f"{separation(problem)} The likelihood then has no maximum, so such cases get a probability next to 0 or 1."
            " The utilities stand, but that certainty may rest on few cases."
        )
    return Decision(Record.of(run, notes), run)
