"""The likelihoods for clusters and matched sets, against R and against sums that are done the slow way."""

import itertools

import numpy as np
import pandas as pd
import pytest
from engine.grouped_tables import TERMS, clustered, clustered_fit, matched
from engine.tables import each_mode
from scipy import special
from support import run_r

import bayesift as bs

FAMILIES = ["cox", "binomial", "poisson", "negative-binomial", "gaussian"]
R_MODELS = {
    "cox": "coxph(Surv(time, y) ~ within + between + noise + frailty(centre, eps = 1e-8), d)",
    "binomial": "glmer(y ~ within + between + noise + (1 | centre), d, binomial, nAGQ = 15)",
    "poisson": "glmer(y ~ within + between + noise + (1 | centre), d, poisson, nAGQ = 15)",
    "gaussian": "lmer(y ~ within + between + noise + (1 | centre), d)",
}


def mode_of(fit):
    problem = fit._state.analysis.problem
    model = tuple(np.flatnonzero(problem.widths).tolist())
    (mode,) = each_mode(problem, model)
    k = len(mode.columns)
    return mode.mean[-k:], np.sqrt(mode.covariance.diagonal())[-k:], problem.cluster_effects(model)


@pytest.mark.parametrize("family", R_MODELS)
def test_estimates_errors_and_size_agree_with_r(family):
    frame = clustered(family, clusters=200, size=4)
    summary = "c(coef(m)[1:3], sqrt(diag(m$var))[1:3], sqrt(m$history[[1]]$theta))"
    if family != "cox":
        summary = "c(fixef(m)[-1], sqrt(diag(as.matrix(vcov(m))))[-1], attr(VarCorr(m)$centre, 'stddev'))"
    library = "" if family == "cox" else "suppressMessages(library(lme4));"
    *theirs, size = run_r(f"{library} m <- {R_MODELS[family]}; unname({summary})", frame)
    estimates, errors, effects = mode_of(clustered_fit(frame, family, evidence="bic"))
    np.testing.assert_allclose(estimates / errors, np.array(theirs[:3]) / errors, atol=0.15)
    # R's errors leave out some or all of the doubt about the size.
    assert (errors / theirs[3:] > 0.99).all() and (errors / theirs[3:] < 1.1).all()
    assert effects.size == pytest.approx(size, rel=0.04)


@pytest.mark.parametrize(("family", "sd"), [("binomial", 3.0), ("poisson", 2.0)])
def test_strongly_correlated_pairs_agree_with_fine_quadrature(family, sd):
    frame = clustered(family, clusters=600, size=2, sd=sd, between=1.0)
    model = f"glmer(y ~ within + between + noise + (1 | centre), d, {family}, nAGQ = 25)"
    summary = "c(fixef(m)[-1], sqrt(diag(as.matrix(vcov(m))))[-1], attr(VarCorr(m)$centre, 'stddev'))"
    *theirs, size = run_r(f"suppressMessages(library(lme4)); m <- {model}; unname({summary})", frame)
    estimates, errors, effects = mode_of(clustered_fit(frame, family, evidence="bic"))
    np.testing.assert_allclose([*estimates, *errors], theirs, rtol=0.03, atol=0.002)
    assert effects.size == pytest.approx(size, rel=0.04)


def test_repeated_events_make_the_subjects_clusters():
    cgd = pd.DataFrame(run_r("cgd[c('id', 'tstart', 'tstop', 'status', 'treat')]", pd.DataFrame({"x": [0]})))
    code = "unname(exp(confint(coxph(Surv(tstart, tstop, status) ~ treat + cluster(id), d))))[1, ]"
    outcome = {"time": "tstop", "entry": "tstart", "event": "status", "id": "id"}
    fit = bs.cox(cgd, **outcome)
    np.testing.assert_allclose(fit.ratios()[["lower", "upper"]].iloc[0], run_r(code, cgd), rtol=0.1)
    assert "repeated events" in fit.notes[0]
    pd.testing.assert_frame_equal(bs.cox(cgd, **outcome, cluster="id").inclusion, fit.inclusion)
    twice = bs.cox(pd.concat([cgd, cgd.assign(id=cgd["id"] + 1000)]), **outcome).log_bayes_factor(["treat"])
    weighted = bs.cox(cgd.assign(n=2), **outcome, weights="n").log_bayes_factor(["treat"])
    assert weighted == pytest.approx(twice, abs=2e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_are_repeated_rows_of_one_cluster_in_any_order(family):
    frame = clustered(family, clusters=15, size=5).assign(n=np.arange(75) % 3 + 1)
    repeated = frame.loc[frame.index.repeat(frame["n"])].drop(columns="n").sample(frac=1, random_state=0)
    fits = clustered_fit(frame, family, weights="n"), clustered_fit(repeated, family)
    np.testing.assert_allclose(*(fit.log_bayes_factor(TERMS) for fit in fits), atol=2e-3)


@pytest.mark.parametrize("family", ["cox", "poisson", "gaussian"])
def test_noise_between_clusters_stays_out_and_a_true_effect_there_comes_in(family):
    frame = clustered(family, clusters=20, size=30, between=1.5)
    random, group = np.random.default_rng(1), pd.factorize(frame["centre"])[0]
    frame = frame.assign(**{f"site{j}": random.normal(size=20)[group] for j in range(4)})
    found = clustered_fit(frame, family).inclusion["probability"]
    assert found[["within", "between"]].min() > 0.95 and found.filter(like="site").max() < 0.3
    ignored = clustered_fit(frame, family, cluster=None, exclude="centre").inclusion["probability"]
    assert ignored.filter(like="site").max() > 0.5


@pytest.mark.parametrize(("family", "search"), [("cox", "rjmcmc"), ("gaussian", "gibbs")])
def test_samplers_agree_with_enumeration_whatever_the_cores(family, search):
    frame = clustered(family, clusters=30, size=3, between=0.3)
    exact, one, two = (
        clustered_fit(frame, family, search=name, jobs=jobs).inclusion["probability"]
        for name, jobs in (("enumerate", 1), (search, 1), (search, 2))
    )
    np.testing.assert_allclose(one, exact, atol=0.06)
    pd.testing.assert_series_equal(one, two, check_exact=True)


@pytest.mark.parametrize("evidence", ["adaptive", "robust", "pimom"])
@pytest.mark.parametrize("family", ["cox", "gaussian"])
def test_every_evidence_works_with_clusters(family, evidence):
    fit = clustered_fit(clustered(family), family, evidence=evidence)
    found = fit.inclusion["probability"]
    assert found["within"] > 0.99 and found["noise"] < found["between"] and not fit.warnings


@pytest.mark.parametrize("family", FAMILIES)
def test_clusters_that_do_not_differ_and_clusters_that_differ_hugely(family):
    for sd in (0.01, 3.0):
        fit = clustered_fit(clustered(family, clusters=60, sd=sd, seed=2), family)
        estimates, errors, effects = mode_of(fit)
        assert abs(estimates[0] / (20 if family == "gaussian" else 1) - 0.7) < 4 * errors[0] and not fit.warnings
        assert (effects.size / (20 if family == "gaussian" else 1) > 1) == (sd > 1)


@pytest.mark.parametrize(("size", "cases"), [(2, 1), (4, 1), (5, 2), (6, 5), (60, 25)])
def test_matched_sets_agree_with_clogit(size, cases):
    frame = matched(1800 // size, size, cases)
    code = "m <- clogit(y ~ exposure + noise + strata(pair), d); unname(c(coef(m), sqrt(diag(vcov(m)))))"
    theirs = run_r(code, frame)
    fit = bs.glm(frame, response="y", matched="pair")
    estimates, errors, _ = mode_of(fit)
    np.testing.assert_allclose([*estimates, *errors], theirs, atol=0.005)
    np.testing.assert_allclose(fit.coefficients("full")["mean"].iloc[:2], theirs[:2], atol=0.01)
    assert fit.inclusion.loc["age", "probability"] == 0


def test_the_conditional_likelihood_is_the_sum_over_all_choices_of_cases():
    frame = pd.concat([matched(6, 5, 2), matched(4, 3, 1).assign(pair=lambda rows: rows["pair"] + "b")])
    frame = frame.assign(shift=np.linspace(-1, 1, len(frame)), n=np.arange(len(frame)) % 2 + 1)
    frame.loc[frame["pair"] == "set 0", "y"] = 1
    fit = bs.glm(frame, response="y", matched="pair", offset="shift", weights="n")
    assert "1 set with only cases" in fit.notes[0]
    people = frame.iloc[np.repeat(np.arange(len(frame)), frame["n"])]
    for beta in (0.0, 0.7, -40.0):
        expected = 0.0
        for _, rows in people.groupby("pair"):
            score = beta * rows["exposure"].to_numpy() + rows["shift"].to_numpy()
            choices = [sum(chosen) for chosen in itertools.combinations(score, rows["y"].sum())]
            expected += score @ rows["y"] - special.logsumexp(choices)
        found = fit._state.analysis.problem.log_likelihood(np.array([0]), np.array([[beta]]))
        assert found[0] == pytest.approx(expected, abs=1e-7)


def test_trials_are_people_of_one_set():
    frame = matched(30, 8, 3).assign(exposure=lambda rows: rows["exposure"].round())[["exposure", "y", "pair"]]
    counted = frame.groupby(["pair", "exposure"], as_index=False).agg(y=("y", "sum"), n=("y", "size"))
    fits = bs.glm(frame, response="y", matched="pair"), bs.glm(counted, response="y", trials="n", matched="pair")
    np.testing.assert_allclose(*(fit.log_bayes_factor(["exposure"]) for fit in fits), atol=1e-6)
