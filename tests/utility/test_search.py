"""Which models are offered, and whether the heuristics find the best."""

import itertools

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from utility.twin import PAYOFFS, decide, draw_splits, patients

import bayesift as bs
from bayesift.runtime.workers import Workers
from bayesift.search.utility.decide import HEURISTICS
from bayesift.search.utility.heuristics import HeuristicRun
from bayesift.search.utility.objective import Objective

SEARCHES = ["enumerate", *HEURISTICS]


@pytest.fixture(scope="module")
def enumerated():
    """Few splits make a rougher landscape than the default does."""
    data, costs = bs.datasets.admissions(n=1000), bs.datasets.admissions_costs()
    return bs.maximize_utility(data, response="died", costs=costs, payoffs=PAYOFFS, splits=16, search="enumerate")


class Replay:
    """A scorer that looks its answers up."""

    n_splits = n_rows = 1

    def __init__(self, objective):
        self.objective = objective

    def score(self, models, lenient):
        rows = np.array([self.objective.scores[model] for model in models])
        rows[:, 2:] += np.array([[self.objective.neighbours.cost(model)] for model in models])
        return rows


@pytest.mark.parametrize("name", HEURISTICS)
def test_heuristics_find_the_optimum_of_14_terms(enumerated, name):
    assert len(enumerated.models) == 2**14
    known, found = enumerated._run().choice.objective, 0
    for seed in range(20):
        objective = Objective(Replay(known), known.neighbours)
        with Workers(1) as workers:
            HeuristicRun(objective, workers, np.random.default_rng(seed)).follow(HEURISTICS[name])
        assert len(objective.scores) < 1200
        found += objective.best() == enumerated._record.models[0]
    assert found >= 19


@pytest.mark.parametrize("search", SEARCHES)
def test_budget_always_groups_and_heredity(search):
    frame = patients(effects=(1.2, -0.8, 0.5, 0.4, 0.0))
    costs = pd.DataFrame(
        {"variable": frame.columns[:5], "cost": [0.1, 0.2, 0.1, 0.3, 0.0], "group": [None, None, "lab", "lab", None]}
    ).assign(group_cost=[None, None, 0.2, 0.2, None])
    options = {"terms": "x0 + x1 + x2 + x3 + x4 + x0:x1", "always": ["x4"], "budget": 0.6, "splits": 8}
    best = decide(frame, costs=costs, search=search, **options)

    price = {"x0": 1, "x1": 2, "x2": 1, "x3": 3, "x0:x1": 0}
    allowed = {}
    for terms in itertools.chain(*(itertools.combinations(price, k) for k in range(6))):
        tenths = sum(map(price.get, terms)) + 2 * bool({"x2", "x3"} & {*terms})
        if tenths <= 6 and ("x0:x1" not in terms or {"x0", "x1"} <= {*terms}):
            allowed[frozenset({*terms, "x4"})] = tenths / 10
    offered = dict(zip(map(frozenset, best.models["terms"]), best.models["cost"], strict=True))
    assert offered.items() <= allowed.items()
    if search == "enumerate":
        assert len(best.models) == len(allowed)
    assert best.best_model == decide(frame, costs=costs, search="enumerate", **options).best_model


@pytest.mark.parametrize("search", SEARCHES)
def test_dependent_models_are_not_offered(search):
    frame = patients(effects=(1.2, 0.5))
    best = decide(frame.assign(twin=2 * frame["x0"] + 1), search=search, splits=8)
    utility = best.models.set_index("terms")["utility"].to_dict()
    assert not any({"x0", "twin"} <= {*terms} for terms in utility)
    assert utility[("x0",)] == pytest.approx(utility[("twin",)])
    assert best.to_dict()["saving"]["everything"] >= 0.5


@pytest.mark.parametrize("search", ["auto", *SEARCHES])
def test_nothing_to_choose(search):
    assert decide(patients(), budget=0, search=search, splits=4).models["terms"].tolist() == [()]


def test_an_interaction_with_an_empty_cell_is_offered():
    frame = patients(effects=(1.0,)).assign(a=np.resize(list("pqq"), 300), b=np.resize(list("uuv"), 300))
    frame.loc[::7, "b"] = "w"
    assert ("a", "b", "a:b") in decide(frame, terms="a*b", splits=4).models["terms"].tolist()


@pytest.mark.parametrize("search", SEARCHES)
def test_a_seed_fixes_the_answer_whatever_jobs_is(search):
    frame = patients(120, effects=np.linspace(0, 1, 7))
    one, three, other = (
        decide(frame, search=search, splits=6, jobs=jobs, seed=seed).models for jobs, seed in ((1, 5), (3, 5), (1, 6))
    )
    assert one.equals(three)
    assert not one.equals(other)


@pytest.mark.long
def test_worker_processes_give_the_same_answer():
    frame = patients(120)
    here = decide(frame, splits=6)
    with parallel_config(backend="loky"):
        there = decide(frame, splits=6, jobs=2)
        validated = there.validate(folds=2)
    assert there.models.equals(here.models)
    assert validated.scores.equals(here.validate(folds=2).scores)


def test_auto_enumerates_few_terms_and_searches_more_columns_than_rows():
    assert decide(patients(), splits=4).search == "enumerate"
    wide = decide(patients(70, effects=[4, *np.zeros(89)], intercept=0), cost=8, splits=6)
    assert (wide.search, wide.best_model) == ("tabu", ("x0",))
    assert "too many columns" in " ".join(repr(wide).split())


def test_enumerating_40_terms_is_refused_unless_a_budget_leaves_few_models():
    frame = patients(100, effects=np.zeros(40))
    with pytest.raises(bs.InputError, match=r"2\^40 models.*tabu"):
        decide(frame, search="enumerate")
    assert len(decide(frame, search="enumerate", budget=1, splits=2).models) == 1 + 40 + 780


@pytest.mark.parametrize("search", SEARCHES)
def test_an_interrupt_returns_the_best_so_far(search):
    def interrupt(share, label):
        if share > 0.1:
            raise KeyboardInterrupt

    frame, splits = patients(effects=np.linspace(1, 0, 11)), draw_splits(300, 4)
    best = decide(frame, search=search, splits=splits, progress=interrupt)
    assert best.interrupted and not best.converged
    assert 10 < len(best.models) < 500
    assert best.utility == best.models["utility"].max()
    assert str(best).startswith("Warning: The search was interrupted")
