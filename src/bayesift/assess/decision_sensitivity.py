"""How the best model changes with the payoffs, which are seldom known exactly."""

from __future__ import annotations

import pandas as pd

from bayesift.data.saved import texts
from bayesift.scores.utility.payoffs import CHANGES, NAMES, scenarios
from bayesift.search.utility.run import Run
from bayesift.search.utility.trail import climb
from bayesift.storage.fields import Tree, array

_NUMBERS = ("factor", "value", "utility", "cutoff", "cost", "regret")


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
            numbers = factor, payoffs[NAMES.index(name)], utility, cutoff, costs.of(model), utility - unchanged
            rows.append({"payoff": name, "terms": terms, **dict(zip(_NUMBERS, numbers, strict=True))})
            workers.report(scenario / len(CHANGES))
    return _arranged(pd.DataFrame(rows))


def sensitivity_from_saved(saved: Tree) -> pd.DataFrame:
    words = {"payoff": texts(saved["payoff"]), "terms": [texts(terms) for terms in saved["terms"]]}
    return _arranged(pd.DataFrame(words | {name: array(saved[name], float, len(CHANGES)) for name in _NUMBERS}))


def _arranged(table: pd.DataFrame) -> pd.DataFrame:
    return table[["payoff", *_NUMBERS[:2], "terms", *_NUMBERS[2:]]]
