"""The prior of child terms, against a plain enumeration of it."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

from bayesift.data.children import without_children
from bayesift.data.prepare import response_study
from bayesift.data.study import ChildRequest
from bayesift.scores.priors import ScottBerger
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space, _weigh_one
from bayesift.search.analysis import Analysis
from bayesift.search.children import with_chosen_children
from bayesift.search.settings import Settings


def study_of(n=250, always=None):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"a": rng.normal(size=n), "b": rng.lognormal(size=n), "c": rng.normal(size=n)})
    frame["f"] = rng.choice(["u", "v", "w"], n)
    frame["y"] = rng.random(n) < 1 / (1 + np.exp(0.4 - 0.7 * frame.a**2 - 0.4 * frame.c - 0.9 * frame.a * frame.c))
    return response_study(frame, response="y", always=always)


def prior_of_parents(study, max_size):
    space, sums = Space(Problem(study), ScottBerger(), max_size), defaultdict(float)
    free = space.rules.free.tolist()
    for model in itertools.chain.from_iterable(itertools.combinations(free, k) for k in range(len(free) + 1)):
        weight = math.exp(_weigh_one(space.rules, np.array(model, dtype=np.int64))[0])
        sums[tuple(term for term in model if term not in study.terms.kinds)] += weight
    return sums


@pytest.mark.parametrize(
    ("interactions", "always", "max_size"),
    [(True, None, None), (("a", "b", "c", "f"), "a", 2), (("c",), ["a", "c"], None)],
)
def test_children_leave_the_parents_prior_as_it_was(interactions, always, max_size):
    study = with_chosen_children(study_of(always=always), ChildRequest(True, interactions))
    assert set(study.terms.kinds.values()) == {"curve", "pair"}
    assert prior_of_parents(study, max_size) == pytest.approx(prior_of_parents(without_children(study), max_size))


@pytest.mark.parametrize("search", ["gibbs", "mc3", "rjmcmc", "tempered"])
def test_every_sampler_agrees_with_enumeration(search):
    exact, sampled = (
        Analysis(study_of(), Settings(curves=True, interactions=True, search=name, jobs=1)).found
        for name in ("enumerate", search)
    )
    assert exact.inclusion[4:].max() > 0.2
    assert sampled.inclusion == pytest.approx(exact.inclusion, abs=0.035)
