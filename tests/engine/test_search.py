import itertools
import pickle
from math import comb

import numpy as np
import pandas as pd
import pytest
from engine.tables import FAMILIES, predictors, run, table
from scipy import special

import bayesift as bs

SAMPLERS = ["gibbs", "mc3", "rjmcmc", "tempered"]


def by_brute_force(analysis, log_prior):
    """Every subset's probability, from single fits and a prior written out by the test."""
    terms, forced = range(len(analysis.study.terms.names)), set(analysis.study.terms.forced)
    models = [m for k in range(len(terms) + 1) for m in itertools.combinations(terms, k) if forced <= set(m)]
    logs = [analysis.problem.log_bayes_factor(m) + log_prior(m) for m in models]
    return {m: p for m, p in zip(models, special.softmax(logs), strict=True) if p > 0}


def assert_exact(analysis, log_prior):
    expected, found = by_brute_force(analysis, log_prior), analysis.found
    assert dict(zip(found.models, found.probability, strict=True)) == pytest.approx(expected, abs=2e-4)
    inclusion = [sum(p for m, p in expected.items() if t in m) for t in range(len(found.inclusion))]
    np.testing.assert_allclose(found.inclusion, inclusion, atol=2e-4)
    assert list(found.probability) == sorted(found.probability, reverse=True)


@pytest.mark.parametrize(
    ("prior", "log_prior"),
    [
        ("scott-berger", lambda m: -np.log(comb(5, len(m) - 1))),
        ("uniform", lambda m: 0.0),
        (bs.Sparse(1), lambda m: special.betaln(len(m), 4 + 5 - (len(m) - 1))),
        (bs.Bernoulli(0.2), lambda m: len(m) * np.log(0.25)),
        (bs.Bernoulli({"x2": 0.9}), lambda m: (2 in m) * np.log(9)),
    ],
)
def test_model_priors_count_only_free_terms(prior, log_prior):
    analysis = run(table("cox", p=6), model_prior=prior, always=["x1"])
    assert analysis.found.inclusion[1] == 1
    assert_exact(analysis, log_prior)


def test_constraints_remove_models_and_renormalise():
    frame = table("binomial").assign(copy=lambda f: 3 * f.x0)
    analysis = run(frame, "binomial", terms="x0 + x1 + x2 + copy + x0:x2", max_size=3)

    def log_prior(m):
        return -np.log(comb(5, len(m))) if len(m) <= 3 and (4 not in m or {0, 2} <= set(m)) else -np.inf

    assert_exact(analysis, log_prior)
    assert not any({0, 3} <= set(model) for model in analysis.found.models)


PRICES = pd.DataFrame(
    {"variable": ["x0", "x1", "x2", "x3"], "cost": [2, 0, 3, 2.5], "group": ["a", "a", None, "a"]}
).assign(group_cost=[1.5, 1.5, None, 1.5])


@pytest.mark.parametrize(("options", "b"), [({}, 1), ({"cost_weight": 0.3}, 0.3), ({"budget": 6.5}, 0)])
def test_costs_are_paid_once_for_each_column_and_group(options, b):
    frame = table("cox")
    analysis = run(frame, terms="x0 + x1 + x2 + x3 + I(x0**2)", costs=PRICES, model_prior="uniform", **options)

    def log_prior(m):
        used = {0 if t == 4 else t for t in m}
        cost = PRICES.cost[list(used)].sum() + 1.5 * bool(used - {2})
        penalty = b / 2 * (cost / 2 - len(used - {1})) * np.log(frame.y.sum())
        return -penalty if cost <= options.get("budget", np.inf) else -np.inf

    assert_exact(analysis, log_prior)
    free = run(frame, terms="x0 + x1 + x2 + x3 + I(x0**2)", model_prior="uniform").found
    np.testing.assert_allclose(analysis.benefit_only.inclusion, free.inclusion, atol=1e-9)


@pytest.mark.parametrize("search", ["enumerate", "gibbs"])
def test_frontier_and_cost_path(search):
    frame, prices = (
        table("binomial", n=300, p=6),
        dict(zip([f"x{j}" for j in range(6)], [9, 1, 4, 1, 2, 3], strict=True)),
    )
    analysis = run(frame, "binomial", costs=prices, search=search)
    cost, evidence = analysis.settings.costs.of, analysis.problem.log_bayes_factor
    models = by_brute_force(analysis, lambda m: 0.0)
    best = [m for m in models if not any(cost(o) <= cost(m) and evidence(o) > evidence(m) for o in models)]
    assert [model for model, _ in analysis.frontier()] == sorted(best, key=cost)
    weights, inclusion = analysis.cost_path()
    again = run(frame, "binomial", costs=prices, cost_weight=weights[-5]).found
    np.testing.assert_allclose(inclusion[-5], again.inclusion, atol=0.03 if search == "gibbs" else 1e-9)


def test_rounding_never_decides_a_budget():
    found = run(table("cox"), costs={"x0": 0.1, "x1": 0.3000001, "x2": 0.2, "x3": 1}, budget=0.3).found
    assert set(found.models) == {(), (0,), (2,), (0, 2)}


def test_the_median_model_is_the_nearest_allowed_one():
    frame = table("gaussian", n=200, p=3, rho=0, effects=(0.5, 0.5, 0.5))
    frame["y"] -= 2 * frame[["x0", "x1", "x2"]] @ (np.linalg.lstsq(frame[["x0", "x1", "x2"]], frame.y - 3)[0] / 2 - 0.3)
    analysis = run(frame, "gaussian", max_size=2)
    allowed = by_brute_force(analysis, lambda m: 0.0 if len(m) <= 2 else -np.inf)
    distance = {m: np.abs(np.isin(range(3), m) - analysis.found.inclusion).sum() for m in allowed}
    assert analysis.median_model == min(distance, key=distance.get)


def misses(sampled, exact):
    """Standardised errors of the inclusion probabilities and of the five best models' probabilities."""
    truth = dict(zip(exact.models, exact.probability, strict=True))
    of_models = (sampled.probability[:5] - [truth[m] for m in sampled.models[:5]]) / sampled.probability_error[:5]
    return (sampled.inclusion - exact.inclusion) / sampled.mc_error, of_models


@pytest.mark.parametrize("budget", [None, 5])
@pytest.mark.parametrize("search", SAMPLERS)
@pytest.mark.parametrize("family", FAMILIES)
def test_samplers_agree_with_enumeration(family, search, budget):
    frame = table(family, n=250, p=9, rho=0.8, effects=(0.4, 0.0, -0.3, 0.0, 0.25))
    options = {"costs": {f"x{j}": 1 + j % 3 for j in range(9)}, "budget": budget} if budget else {}
    exact, analysis = run(frame, family, **options).found, run(frame, family, search=search, **options)
    found = analysis.found
    assert found.converged
    assert found.mc_error.max() < 0.01
    slack = 0.01 if search == "rjmcmc" else 2e-4
    assert (np.abs(found.inclusion - exact.inclusion) < 4 * found.mc_error + slack).all()
    assert abs(found.probability[0] - exact.probability[0]) < 4 * found.probability_error[0] + slack
    assert not budget or max(map(analysis.settings.costs.of, {*found.models, *found.sample})) <= budget


@pytest.mark.parametrize("evidence", ["conventional", "robust", "bic", "pimom"])
def test_errors_are_honest(evidence):
    terms, models = [], []
    for seed in range(4):
        frame = table("cox", n=150, p=11, rho=0.85, seed=seed, effects=(0.6, 0, 0, -0.5, 0, 0.3))
        exact = run(frame, evidence=evidence).found
        for chain_seed in range(4):
            one, other = misses(run(frame, evidence=evidence, search="gibbs", seed=chain_seed).found, exact)
            terms, models = [*terms, *one], [*models, *other]
    assert np.mean(np.abs(terms) < 2) > 0.9
    assert np.std(terms) > 0.5
    assert np.abs(models).max() < 4


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("family", ["cox", "binomial"])
def test_poor_guesses_do_not_bias_the_sampler(family, background):
    frame = table(family, n=150, p=8, rho=0.85, effects=(0.9, 0, 0, -0.6, 0, 0.4))
    # A quadratic misjudges long tails and rare values, whether a term comes, goes or is swapped.
    frame = frame.assign(x1=np.exp(frame.x1), x3=1 * (frame.x3 > 1), x4=1 * (frame.x4 > 1.3), x5=frame.x5**3)
    exact = run(frame, family, background=background, search="enumerate").found
    found = run(frame, family, background=background, search=bs.Gibbs(sweeps=40_000)).found
    assert found.mc_error.max() < 0.003
    assert (np.abs(found.inclusion - exact.inclusion) < 4 * found.mc_error + 2e-4).all()


@pytest.mark.parametrize("search", SAMPLERS)
def test_samplers_cross_between_islands(search):
    """The budget buys one dear column or the three cheap ones that it sums, and nothing between is any good."""
    rng = np.random.default_rng(3)
    frame = predictors(rng, 3000, 12, rho=0)
    total = frame.x0 + frame.x1 + frame.x2
    frame["y"] = total + rng.standard_normal(3000)
    frame["dear"] = total
    options = {"costs": dict.fromkeys(frame, 1) | {"dear": 3}, "budget": 3, "evidence": bs.Conventional(g=1e-3)}
    options["model_prior"] = "uniform"
    exact = run(frame, "gaussian", **options).found
    assert 0.1 < exact.inclusion[0] < 0.9
    for seed in range(3):
        found = run(frame, "gaussian", search=search, seed=seed, **options).found
        assert (np.abs(found.inclusion - exact.inclusion) < 4 * found.mc_error).all()


@pytest.mark.parametrize("place", [0, 150])
@pytest.mark.long
def test_the_default_finds_an_island_that_takes_the_whole_budget(place):
    rng = np.random.default_rng(4)
    frame = predictors(rng, 4000, 150, rho=0)
    cheap = [f"x{j}" for j in range(10, 150, 18)]
    frame.insert(place, "dear", frame[cheap].sum(axis=1))
    frame["y"] = frame.dear + 3 * rng.standard_normal(4000)
    options = {"costs": dict.fromkeys(frame, 1) | {"dear": 8}, "budget": 8, "model_prior": "uniform"}
    analysis = run(frame, "gaussian", **options)
    names = analysis.study.terms.names
    islands = [(names.index("dear"),), tuple(map(names.index, cheap))]
    # A prior that makes up the difference in evidence leaves the two islands equally likely.
    gap = np.subtract(*map(analysis.problem.log_bayes_factor, islands))
    options["model_prior"] = bs.Bernoulli({"dear": special.expit(-gap)})
    for seed in range(3):
        found = run(frame, "gaussian", seed=seed, **options).found
        assert found.method == "gibbs"
        assert found.inclusion[[islands[0][0], islands[1][0]]] == pytest.approx([0.5, 0.5], abs=0.04)


@pytest.mark.parametrize("search", SAMPLERS)
def test_heredity_under_sampling(search):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.choice(list("pqr"), 300), "b": rng.choice(list("uv"), 300)})
    frame["y"] = rng.poisson(np.exp(1 + 0.42 * ((frame.a == "p") & (frame.b == "u"))))
    exact, found = (run(frame, "poisson", terms="a + b + a:b", search=s).found for s in ("enumerate", search))
    assert len(exact.models) == 5
    assert (np.abs(found.inclusion - exact.inclusion) < 4 * found.mc_error + 0.002).all()


@pytest.mark.parametrize(
    ("family", "evidence", "twin"),
    [("cox", "conventional", False), ("cox", "pimom", False), ("binomial", "robust", False), ("poisson", "bic", True)],
)
def test_tall_data_equal_enumeration(family, evidence, twin):
    """A twin column rules the full model out, and with it the sketch."""
    frame = table(family, n=24_000, p=7, effects=(0.5, 0.0, -0.03, 0.0, 0.04))
    frame["x6"] = pd.cut(frame.x6, [-9, -1, 0, 9]).astype(str) if not twin else 2 * frame.x4
    exact, found = (run(frame, family, evidence=evidence, always="x1", search=s).found for s in ("enumerate", "gibbs"))
    assert (np.abs(found.inclusion - exact.inclusion) <= 4 * found.mc_error).all()


def test_wide_data_equal_enumeration_of_small_models():
    frame = table("cox", n=100, p=400, effects=(0.45, 0, -0.45))
    exact, found = (run(frame, max_size=2, search=search).found for search in ("enumerate", "gibbs"))
    assert exact.n_scored == 1 + 400 + comb(400, 2)
    terms, models = misses(found, exact)
    assert np.mean(np.abs(terms) < 2) > 0.9
    assert np.abs(found.inclusion - exact.inclusion).max() < 0.03
    assert np.abs(models).max() < 4


@pytest.mark.parametrize("family", ["cox", "binomial", "gaussian"])
@pytest.mark.long
def test_near_copies_among_thousands_share_their_probability(family):
    frame = table(family, n=300, p=2000, rho=0, effects=(1.2,))
    frame["x1500"] = frame.x0 + 1e-3 * frame.x1500
    for columns in (frame.columns, frame.columns[::-1]):
        analysis = run(frame[columns], family)
        inclusion = dict(zip(analysis.study.terms.names, analysis.found.inclusion, strict=True))
        assert [inclusion["x0"], inclusion["x1500"]] == pytest.approx([0.5, 0.5], abs=0.05)


@pytest.mark.parametrize("search", ["enumerate", *SAMPLERS])
def test_a_seed_fixes_the_answer_whatever_the_jobs(search):
    frame = table("negative-binomial", p=11)
    one, two, three = (run(frame, "negative-binomial", search=search, jobs=jobs).found for jobs in (1, 2, 3))
    for other in (two, three):
        assert one.inclusion.tolist() == other.inclusion.tolist()
        assert [*one.models, *one.sample] == [*other.models, *other.sample]


def test_draws_cover_the_whole_posterior_and_not_only_the_kept_models():
    found = run(table("gaussian", n=40, p=17, effects=(0.0,)), "gaussian", evidence="bic", model_prior="uniform").found
    outside = np.mean([model not in kept for kept in [set(found.models)] for model in found.sample])
    assert outside == pytest.approx(1 - found.probability.sum(), abs=0.02)
    assert outside > 0.05


def test_two_step_is_conditional_on_its_cut():
    frame = table("cox", p=8)
    full, cut = run(frame).found, run(frame, search=bs.TwoStep(0.3)).found
    kept = set(np.flatnonzero(full.inclusion > 0.3))
    inside = {m: p for m, p in zip(full.models, full.probability, strict=True) if set(m) <= kept}
    assert cut.probability == pytest.approx(np.array(list(inside.values())) / sum(inside.values()), abs=1e-3)
    assert "conditional" in str(cut.warnings[0])


@pytest.mark.parametrize("search", ["enumerate", bs.Gibbs(tolerance=1e-5)])
def test_an_interrupt_returns_what_there_is(search):
    def impatient(share, label):
        if share > 0:
            raise KeyboardInterrupt

    analysis = run(table("cox", p=22), search=search, progress=impatient)
    assert analysis.interrupted
    assert not analysis.found.converged
    assert str(analysis.found.warnings[0]).startswith("Not converged")
    assert np.isfinite(analysis.found.inclusion).all()


@pytest.mark.parametrize("limit", [{"max_seconds": 1e-6}, {"max_seconds": 0.2}, {"sweeps": 50}])
def test_a_limit_is_reported(limit):
    found = run(table("cox", p=30), search=bs.Gibbs(tolerance=1e-6, **limit)).found
    assert not found.converged
    assert str(found.warnings[0]).startswith("Not converged")
    assert 0 < found.probability.sum() <= 1 + 1e-9


def test_enumerating_too_much_is_refused_with_the_size():
    with pytest.raises(bs.InputError, match=r"1,099,511,627,776 models.*auto"):
        run(table("gaussian", p=40), "gaussian", search="enumerate")


def test_a_tight_budget_makes_enumeration_possible():
    frame = table("gaussian", p=60)
    found = run(frame, "gaussian", costs=dict.fromkeys(frame, 1), budget=2).found
    assert (found.method, found.n_scored) == ("enumerate", 1 + 60 + comb(60, 2))


def test_an_analysis_survives_pickling():
    analysis = run(table("cox"), costs=PRICES)
    again = pickle.loads(pickle.dumps(analysis))
    assert again.problem.log_bayes_factor((0, 2)) == analysis.problem.log_bayes_factor((0, 2))
    assert again.frontier() == analysis.frontier()
