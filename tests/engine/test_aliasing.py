"""Terms that share columns: factors with a level in common, nested factors, twins."""

import itertools

import numpy as np
import pandas as pd
import pytest
from engine.tables import FAMILIES, run, table

import bayesift as bs
from bayesift.search.sampling.samplers import Gibbs, Mc3, RjMcmc, Tempered


def operated(family, n=240, seed=0):
    """`margin` and `nodes` share the level "none", and `surgery` is nested in both."""
    frame, rng = table(family, n=n, p=3, seed=seed, rho=0.0), np.random.default_rng(seed + 1)
    had = rng.random(n) < 0.7
    margin, nodes = (np.where(had, np.where(frame[x] + rng.normal(size=n) > 0, "b", "a"), "none") for x in ("x0", "x2"))
    return frame.drop(columns=["x0", "x2"]).assign(margin=margin, nodes=nodes, surgery=np.where(had, "yes", "no"))


def named(problem, *names):
    return tuple(sorted(problem.study.terms.names.index(name) for name in names))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("evidence", ["conventional", "bic", "robust"])
def test_factors_that_share_a_level_have_the_evidence_of_their_independent_columns(family, evidence):
    frame, options = operated(family), {"evidence": evidence, "max_size": 1}
    by_hand = frame.assign(margin=1 * (frame.margin == "b"), nodes=1 * (frame.nodes == "b"))
    plain = run(by_hand, family, **options).problem
    expected = plain.log_bayes_factor(named(plain, "margin", "nodes", "surgery"))
    for columns in (frame.columns, frame.columns[::-1]):
        problem = run(frame[columns], family, **options).problem
        for names in (["margin", "nodes"], ["margin", "nodes", "surgery"]):
            assert problem.log_bayes_factor(named(problem, *names)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("evidence", ["conventional", "pimom"])
def test_evidence_does_not_depend_on_the_model_that_a_fit_starts_from(evidence):
    problem = run(operated("binomial"), "binomial", evidence=evidence).problem
    models = [model for size in range(5) for model in itertools.combinations(range(4), size)]
    expected = [problem.log_bayes_factor(model) for model in models]
    assert np.isfinite(expected).all()
    for start in models:
        batch, _ = problem.fit_models([start, *(model[::-1] for model in models)], 1e-6)
        assert batch.log_bayes_factor[1:] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("sampler", [Gibbs, Mc3, RjMcmc, Tempered])
def test_samplers_agree_with_enumeration(sampler):
    frame = operated("binomial", n=400)
    exact = run(frame, "binomial").found.inclusion
    assert run(frame, "binomial", search=sampler()).found.inclusion == pytest.approx(exact, abs=0.03)


def test_coefficients_and_predictions_are_those_of_least_squares():
    frame = operated("gaussian")
    fit = bs.glm(frame, response="y", family="gaussian", evidence="bic", always=["margin"], exclude="surgery")
    x = np.column_stack([pd.get_dummies(frame[["margin", "nodes"]]), frame.x1]).astype(float)
    expected = x @ np.linalg.lstsq(x, frame.y)[0]
    assert fit.predict(frame, using="full").iloc[:, 0].to_numpy() == pytest.approx(expected, abs=0.03)
    assert fit.inclusion.probability["nodes"] > 0.9
    assert "'margin' and 'nodes' overlap" in " ".join(fit.notes)
    assert fit.contrasts().select_dtypes("number").notna().all().all()


def test_a_nested_factor_keeps_its_columns_but_a_number_stays_a_rival():
    centre = np.arange(390) % 13
    frame = table("binomial", n=390, p=3).assign(centre=centre.astype(str), region=np.array(list("abcd"))[centre % 4])
    terms = "C(centre) + region + beds"
    problem = run(frame.assign(beds=centre**2), "binomial", terms=terms).problem
    assert problem.log_bayes_factor((0, 1)) == pytest.approx(problem.log_bayes_factor((0,)), abs=1e-6)
    assert problem.study.terms.owners[problem.aliased_columns((0, 1))].tolist() == [0, 0, 0]
    assert problem.log_bayes_factor((0, 2)) == -np.inf
    forced = run(frame, "binomial", terms="x0", always=["C(centre)", "region"])
    assert forced.problem.width_of(()) == 12
    assert "is nested in 'region'" in " ".join(map(str, forced.study.notes))


def test_a_shared_level_is_never_the_reference():
    frame = operated("gaussian", n=600).drop(columns="surgery").replace("none", "0 none")
    frame["y"] += 2.0 * (frame.nodes == "b")
    fit = bs.glm(frame, response="y", family="gaussian")
    alone, beside = (fit.coefficients(model)["mean"]["nodes[b]"] for model in (["nodes"], ["margin", "nodes"]))
    assert alone == pytest.approx(beside, abs=0.1)
    assert "nodes[0 none]" in fit.columns


def test_twin_factors_exclude_each_other():
    frame = operated("binomial")[["y", "margin"]]
    analysis = run(frame.assign(again=frame.margin.map({"a": "z", "b": "y", "none": "x"})), "binomial")
    assert analysis.problem.log_bayes_factor((0, 1)) == -np.inf
    assert "carry the same information" in " ".join(map(str, analysis.study.notes))


def test_utility_can_choose_factors_that_share_a_level():
    frame = operated("gaussian", n=600)[["margin", "nodes"]]
    frame["y"] = ((frame.margin == "b") & (frame.nodes == "b")) ^ (np.arange(600) % 20 == 0)
    costs = {"margin": 0.01, "nodes": 0.01}
    decision = bs.maximize_utility(frame, response="y", costs=costs, payoffs=(1, -1, -1, 1))
    assert decision.best_model == ("margin", "nodes")


@pytest.mark.parametrize("family", ["cox", "binomial", "gaussian"])
def test_a_model_with_a_redundant_term_is_fitted_without_it_on_request(family):
    frame = table(family, p=3)
    problem = run(frame.assign(total=frame.x0 + frame.x1), family).problem
    assert problem.aliased_columns((0, 1, 2, 3)).tolist() == [3]
    found, expected = problem.posterior_of((0, 1, 2, 3)), problem.posterior_of((0, 1, 2))
    assert found.columns.tolist() == [[0, 1, 2]]
    assert found.mean == pytest.approx(expected.mean)
    assert problem.log_bayes_factor((0, 1, 2, 3)) == -np.inf
