"""Terms that matter only together, rival explanations, and the frontier of a sampled search."""

import numpy as np
import pandas as pd
import pytest
from engine.tables import predictors, run, table
from support import shared

import bayesift as bs
from bayesift.search.sampling import neighbours


def with_outcome(frame, family, eta, rng):
    if family == "cox":
        failure, censoring = rng.exponential(np.exp(-eta)), rng.exponential(4, len(eta))
        return frame.assign(time=np.minimum(failure, censoring), y=failure < censoring)
    noisy = {"binomial": rng.logistic(size=len(eta)) < 2 * eta, "gaussian": eta + rng.standard_normal(len(eta))}
    return frame.assign(y=noisy[family])


@pytest.mark.parametrize(("family", "p"), [("cox", 20), ("binomial", 150), ("cox", 2000), ("gaussian", 2000)])
@pytest.mark.parametrize("parts", [1, 5])
@pytest.mark.long
def test_terms_that_matter_only_together_are_found(family, p, parts):
    """What matters is a change between two visits, or what is left of a total once its parts are taken off."""
    rng = np.random.default_rng(1)
    frame, hidden = predictors(rng, 400, p, rho=0), rng.standard_normal(400)
    frame[f"x{p - 1}"] = frame.iloc[:, :parts].sum(axis=1) + 0.04 * hidden
    frame = with_outcome(frame, family, 0.9 * hidden + 0.5 * frame.x10, rng)
    for seed in range(2):
        found = run(frame, family, search="gibbs" if p == 20 else "auto", seed=seed).found
        assert found.converged
        assert found.inclusion[[*range(parts), 10, p - 1]].min() > 0.98


def test_near_copies_are_found_without_comparing_every_pair(monkeypatch):
    monkeypatch.setattr(neighbours, "_MOST_PRODUCTS", 0)
    rng = np.random.default_rng(2)
    frame, hidden = predictors(rng, 200, 3000, rho=0), rng.standard_normal(200)
    frame["x2500"] = 0.05 * hidden - frame.x7
    found = run(with_outcome(frame, "gaussian", hidden, rng), "gaussian").found
    assert found.inclusion[[7, 2500]].min() > 0.98


@pytest.mark.parametrize(("family", "p"), [("gaussian", 20), ("cox", 20), ("cox", 1500), ("binomial", 1500)])
@pytest.mark.long
def test_chains_cross_between_equal_explanations(family, p):
    """Three pairs have the same difference, so each holds a third of the probability."""
    rng = np.random.default_rng(3)
    frame, hidden = predictors(rng, 300, p, rho=0), rng.standard_normal(300)
    # Mirroring the rows makes the pairs exactly exchangeable.
    frame = pd.concat([frame] * 3, ignore_index=True)
    frame[["x0", "x2", "x4"]] = np.vstack([np.roll(frame[["x0", "x2", "x4"]][:300], i, axis=1) for i in range(3)])
    outcome = with_outcome(pd.DataFrame(index=range(300)), family, hidden, rng)
    frame.iloc[:, 6:] = rng.standard_normal((900, p - 6))
    for first in 0, 2, 4:
        frame[f"x{first + 1}"] = frame[f"x{first}"] + 0.05 * np.tile(hidden, 3)
    frame = frame.join(pd.concat([outcome] * 3, ignore_index=True))
    for seed in range(2):
        found = run(frame, family, search="gibbs" if p == 20 else "auto", seed=seed).found
        assert (np.abs(found.inclusion[:6] - 1 / 3) < 4 * found.mc_error[:6] + 0.03).all()


def test_a_total_and_its_parts_share_the_probability():
    rng = np.random.default_rng(4)
    frame = predictors(rng, 2000, 12, rho=0)
    frame["x3"] = frame.x0 + frame.x1 + frame.x2 + 0.115 * frame.x3
    frame = with_outcome(frame, "gaussian", frame.x0 + frame.x1 + frame.x2, rng)
    exact = run(frame, "gaussian", search="enumerate").found
    for seed in range(3):
        found = run(frame, "gaussian", search="gibbs", seed=seed).found
        assert (np.abs(found.inclusion - exact.inclusion) < 4 * found.mc_error + 2e-4).all()


def shortfall(exact, found):
    """The most by which a frontier falls below the enumerated one, at any cost."""
    reached = [found.log_bayes_factor[found.cost <= cost + 1e-9].max() for cost in exact.cost]
    return (exact.log_bayes_factor - reached).max()


@pytest.mark.parametrize("budget", [None, 12])
@pytest.mark.parametrize("seed", range(3))
def test_a_sampled_frontier_equals_the_enumerated_one(seed, budget):
    rng = np.random.default_rng(seed)
    frame = table("cox", n=600, p=11, rho=0.8, seed=seed, effects=rng.normal(0, 0.6, 8))
    prices = pd.DataFrame({"variable": frame.columns[:11], "cost": rng.lognormal(0, 1, 11).round(1)})
    prices = prices.assign(group=["a", None, "b"] * 3 + ["a", None], group_cost=[3, None, 8] * 3 + [3, None])
    options = {"time": "time", "event": "y", "terms": ". + x0:x1", "always": "x4", "costs": prices, "budget": budget}
    exact, found = (bs.cox(frame, search=search, **options).frontier() for search in ("enumerate", "gibbs"))
    assert shortfall(exact, found) < 0.01


def test_the_thyroid_frontier_has_its_cheap_models():
    options = {"response": "hypothyroid", "costs": shared("costs/thyroid_costs.csv")}
    exact = bs.glm(shared("costs/thyroid.csv"), search="enumerate", max_size=2, **options).frontier()
    found = bs.glm(shared("costs/thyroid.csv"), **options).frontier()
    assert ("TT4",) in set(found.terms)
    assert shortfall(exact, found) < 0.01
