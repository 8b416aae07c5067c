"""One small analysis through every kernel, on sizes that fill no vector and leave no room to spare.

`make test` runs this first, so that the parallel workers find the kernels compiled. `make test-bounds` and
`make test-lowest` run it too. A new kernel belongs in it.
"""

import numpy as np
import pandas as pd
import pytest
from battery.studies import SURVIVAL, Study
from engine.grouped_tables import clustered, clustered_fit, matched
from engine.tables import FAMILIES, table
from results.made_up import fit_of, follow_up

import bayesift as bs


@pytest.mark.parametrize("evidence", ["conventional", "robust", "bic", "pimom"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_and_evidence_finds_the_one_effect(family, evidence):
    frame = table(family, n=153, p=5, rho=0.2, effects=(1.2,))
    fit = fit_of(frame, family, evidence=evidence)
    assert fit.inclusion.probability.idxmax() == "x0" and fit.inclusion.probability["x0"] > 0.99
    predicted = fit.predict(frame.head(7))
    assert (predicted.lower < predicted.upper).all()


@pytest.mark.parametrize("search", ["gibbs", "mc3", "rjmcmc", "tempered"])
@pytest.mark.parametrize("limit", [{}, {"max_size": 2}, {"budget": 2, "costs": {f"x{j}": 1 for j in range(5)}}])
def test_every_sampler_agrees_with_enumeration(search, limit):
    frame = table("cox", n=121, p=5)
    exact, sampled = (fit_of(frame, "cox", search=name, **limit) for name in ("enumerate", search))
    np.testing.assert_allclose(sampled.inclusion.probability, exact.inclusion.probability, atol=0.05)


@pytest.mark.parametrize(("n", "p"), [(101, 601), (6001, 9)])
@pytest.mark.parametrize("family", ["cox", "binomial", "gaussian"])
def test_wide_and_tall_tables(family, n, p):
    fit = fit_of(table(family, n, p, rho=0.2, effects=(2.0,)), family, search=bs.Gibbs(sweeps=32))
    assert fit.inclusion.probability.idxmax() == "x0"


@pytest.mark.parametrize("family", FAMILIES)
def test_a_background_in_every_family(family):
    frame = table(family, n=101, p=7, rho=0.2, effects=(2.0,))
    fit = fit_of(frame, family, background=True, search=bs.Gibbs(sweeps=16))
    assert fit.inclusion.probability.idxmax() == "x0" and len(fit.predict(frame.head(3))) == 3


@pytest.mark.parametrize("grain", [2, 10_000])
def test_every_feature_of_follow_up_from_fit_to_saved_curves(grain, tmp_path):
    frame = follow_up(131, grain=grain)
    fit = fit_of(frame, "cox", strata="site", entry="start", weights="copies")
    fit.save(tmp_path / "fit")
    for curves in (fit.survival(frame.head(3)), bs.load(tmp_path / "fit").survival(frame.head(3))):
        assert (curves.dropna().groupby("row").survival.diff().dropna() <= 0).all()
    assert fit.inclusion.probability["x0"] > 0.99


@pytest.mark.parametrize("search", ["enumerate", "tabu"])
def test_utility_buys_the_one_useful_column(search):
    frame = table("binomial", n=203, p=5, rho=0.2, effects=(2.0,))
    costs = {f"x{j}": 1 for j in range(5)}
    found = bs.maximize_utility(frame, response="y", costs=costs, payoffs=bs.Payoffs(10, -20, -10, 1), search=search)
    assert found.models.terms.iloc[0] == ("x0",)


@pytest.mark.parametrize("family", ["ordinal", "gamma", "weibull", "lognormal", "loglogistic"])
def test_families_with_parameters_of_their_own(family):
    options = ["gaps", "clusters", *(["entry", "visits"] if family in SURVIVAL else [])]
    study = Study(family, options, 101)
    fit = study.fit(search=bs.Auto(sweeps=16))
    assert fit.inclusion.probability["strong"] > fit.inclusion.probability["null"]
    assert len(fit.predict(study.frame.head(3), "best")) >= 3


def test_gaps_are_drawn():
    frame = table("cox", n=101, p=3, rho=0.2, effects=(2.0,))
    fit = fit_of(frame.assign(x0=frame["x0"].mask(frame.index < 9), x1=(frame["x1"] > 0).astype(float).shift()), "cox")
    assert fit.inclusion.probability.idxmax() == "x0" and fit.n_rows == 101


def test_validation_follows_subjects_along_their_rows():
    frame = follow_up(120).drop(columns="copies").assign(who=lambda rows: rows.index)
    middle = (frame["start"] + frame["time"]) / 2
    rows = pd.concat([frame.assign(time=middle, y=0), frame.assign(start=middle)], ignore_index=True)
    assert fit_of(rows, "cox", entry="start", id="who").validate(2).scores["concordance"]["best"] > 0.5


@pytest.mark.parametrize("family", FAMILIES)
def test_clusters_in_every_family(family):
    fit = clustered_fit(clustered(family, clusters=33, size=5), family)
    assert fit.inclusion.probability.idxmax() == "within"


@pytest.mark.parametrize("cases", [1, 2])
def test_matched_sets(cases):
    fit = bs.glm(matched(41, 5, cases), response="y", matched="pair")
    assert fit.inclusion.probability.idxmax() == "exposure"
