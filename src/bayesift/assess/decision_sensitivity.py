"""How the best model changes with the payoffs, which are seldom known exactly."""

from __future__ import annotations

import pandas as pd

from bayesift.scores.utility.payoffs import CHANGES, NAMES, scenarios
from bayesift.search.utility.decide import Run
from bayesift.search.utility.heuristics import climb

COLUMNS = ("payoff", "factor", "value", "terms", "utility", "cutoff", "cost", "regret")


def sensitivity(run: Run) -> pd.DataFrame:
    """Every model was scored under each change already. After a heuristic search, a climb looks for a better one."""
    choice, costs, rows = run.choice, run.plan.costs, []
    with run.workers("Varying the payoffs") as workers:
        for scenario, payoffs in list(enumerate(scenarios(run.plan.payoffs)))[1:]:
            name, factor = CHANGES[scenario - 1]
            complete = choice.method == "enumerate" or choice.interrupted
            found = choice.objective.best(scenario) if complete else climb(choice.objective, workers, scenario)
            cutoff, payoff = choice.rule.best(payoffs)
            model, utility = choice.model, payoff - costs.of(choice.model)
            unchanged = utility
            if found != model:
                other_cutoff, payoff = choice.objective.scorer.rule(found).best(payoffs)
                if payoff - costs.of(found) > unchanged:
                    model, cutoff, utility = found, other_cutoff, payoff - costs.of(found)
            terms = tuple(run.study.terms.names[term] for term in model)
            value = payoffs[NAMES.index(name)]
            rows.append((name, factor, value, terms, utility, cutoff, costs.of(model), utility - unchanged))
            workers.report(scenario / len(CHANGES))
    return pd.DataFrame(rows, columns=COLUMNS)
