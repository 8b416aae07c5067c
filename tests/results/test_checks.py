"""Comparison, validation, diagnostics and sensitivity."""

import re

import numpy as np
import pandas as pd
import pytest
from engine.tables import table
from results.made_up import fit_of, follow_up, modes, pbc_fit, plain_draws
from scipy import special, stats
from support import run_r

import bayesift as bs
from bayesift.assess import metrics
from bayesift.assess.folds import Folds


def plain_log_density(family, y, eta, dispersion):
    if family == "binomial":
        return stats.binom.logpmf(y, 1, special.expit(eta))
    if family == "poisson":
        return stats.poisson.logpmf(y, np.exp(eta))
    return stats.nbinom.logpmf(y, dispersion, dispersion / (dispersion + np.exp(eta)))


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative-binomial"])
def test_compare_agrees_with_selecting_and_fitting_in_each_fold(family):
    frame, terms = table(family, 80, 3), ["x0", "x1", "x2"]
    rng, scores, selected = np.random.default_rng(0), [], fit_of(frame, family)
    folds = Folds(selected._state.analysis.study, 5, 0)
    for is_held in (folds.held_out(fold) > 0 for fold in range(5)):
        rest, held = frame[~is_held], frame[is_held]
        fit = fit_of(rest, family)
        x = np.vstack([np.ones(len(held)), (held[terms] - rest[terms].mean()).T])
        eta, dispersion = plain_draws(fit, 4000, rng, fit.best_model) @ x, modes(fit, fit.best_model)[0].dispersion
        scores += list(np.log(np.exp(plain_log_density(family, held.y.to_numpy(), eta, dispersion)).mean(axis=0)))
    # The twin draws from the normal distribution, which on 64 rows is a little off the posterior.
    assert bs.compare({"best": selected}).log_score.item() == pytest.approx(np.mean(scores), abs=0.015)

    whole = fit_of(frame, family, always=terms)
    found = bs.compare({"all": whole}).iloc[0]
    eta = plain_draws(whole, 4000, rng) @ np.vstack([np.ones(80), (frame[terms] - frame[terms].mean()).T])
    deviance = -2 * plain_log_density(family, frame.y.to_numpy(), eta, modes(whole, terms)[0].dispersion).sum(axis=1)
    np.testing.assert_allclose([found.min_deviance, found.median_deviance], np.quantile(deviance, [0, 0.5]), atol=0.25)


def test_a_model_that_was_selected_from_noise_scores_no_better_than_none():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame(rng.normal(size=(80, 12))).add_prefix("x").assign(y=rng.integers(0, 2, 80))
    options = {"evidence": bs.Conventional(g=0.1), "model_prior": bs.Bernoulli(0.8), "max_size": 4}
    selected = fit_of(frame, "binomial", **options)
    found = bs.compare({"none": fit_of(frame, "binomial", max_size=0), "selected": selected})
    assert len(selected.best_model) == 4 and found.median_deviance_pct["selected"] < 0
    assert found.log_score["selected"] < found.log_score["none"]

    costs = {name: 1 + k for k, name in enumerate(frame.columns[:-1])}
    priced = fit_of(frame, "binomial", costs=costs, budget=4, **options)
    stated = re.search(r"repeated, .* ranks ([\d.]+)% .* against ([\d.]+)%", " ".join(priced.findings())).groups()
    expected = [100 * fit.validate().scores.auc["best"] for fit in (priced, selected)]
    np.testing.assert_allclose(np.array(stated, float), expected, atol=0.051)


def test_cox_scores_agree_with_refits_in_r():
    frame = follow_up(200).drop(columns="copies")
    fit = fit_of(frame, "cox", strata="site", entry="start", always=["x0", "x1", "x2", "grade"], evidence="bic")
    code = """model <- Surv(start, time, y) ~ x0 + x1 + x2 + grade + strata(site)
        gain <- function(k) {
            f <- coxph(model, d[d$fold != k, ])
            coxph(model, d, init = coef(f), iter.max = 0)$loglik[2] - f$loglik[2]
        }
        c(sum(sapply(unique(d$fold), gain)) / sum(d$y), -2 * coxph(model, d)$loglik[2])"""

    def in_r(count):
        folds = Folds(fit._state.analysis.study, count, 0)
        return run_r(code, frame.assign(fold=sum(k * folds.held_out(k) for k in range(count))))

    (log_score, deviance), found = in_r(5), bs.compare({"all": fit}).iloc[0]
    assert found.log_score == pytest.approx(log_score, abs=1e-4)
    assert 0 < found.min_deviance - deviance < 0.3
    assert found.median_deviance - deviance == pytest.approx(stats.chi2.median(5), abs=0.2)
    assert fit.validate(3).scores.log_score.tolist() == pytest.approx([in_r(3)[0]] * 3, abs=1e-3)


def test_compare_prices_every_row_and_measures_from_the_first():
    data, costs = bs.datasets.admissions(900), bs.datasets.admissions_costs()
    free, cheap = bs.glm(data, response="died"), bs.glm(data, response="died", costs=costs, budget=0.6)
    payoffs = bs.Payoffs(34.8, -139.2, -69.6, 8.7)
    chosen = bs.maximize_utility(data, response="died", costs=costs, payoffs=payoffs, terms=["age", "urea"], splits=10)
    results = {"benefit only": free, "cost-benefit": cheap, "utility": chosen}
    found, price = bs.compare(results), costs.set_index("variable").cost
    assert found.terms.tolist() == [result.best_model for result in results.values()]
    assert found.cost.tolist() == pytest.approx([price[list(terms)].sum() for terms in found.terms])
    assert found.cost_pct.tolist() == pytest.approx(100 * (found.cost / found.cost.iloc[0] - 1))
    assert found.median_deviance_pct.iloc[1] > 0 > found.log_score_pct.iloc[1]
    pd.testing.assert_frame_equal(cheap.comparison(), found.head(2))
    by_term = bs.compare(results, by="term")
    assert set(by_term.index[by_term.agree]) == set.intersection(*(set(terms) for terms in found.terms))
    assert tuple(by_term.index[by_term["utility"]]) == chosen.best_model
    with pytest.warns(UserWarning, match="different rows"):
        assert np.isnan(bs.compare({"a": free, "b": bs.glm(data[1:], response="died")}).log_score_pct["b"])
    with pytest.raises(bs.InputError, match="by label"):
        bs.compare([free, cheap])


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_proportional_hazards_equal_cox_zph(ties):
    frame = follow_up(300)
    fit = fit_of(frame, "cox", strata="site", entry="start", weights="copies", ties=ties)
    code = f"""f <- coxph(Surv(start, time, y) ~ x0 + x1 + x2 + grade + strata(site), d[rep(1:300, d$copies), ],
                          ties = "{ties}")
        unname(cox.zph(f)$table)"""
    found = fit.diagnostics("full").proportional_hazards
    assert found.index.tolist() == ["x0", "x1", "x2", "grade", "GLOBAL"]
    np.testing.assert_allclose(found, run_r(code, frame), atol=1e-4)


def test_diagnostics_name_dispersion_and_competing_events():
    counts = table("negative-binomial")
    checked = fit_of(counts, "poisson", evidence="bic").diagnostics(["x0"])
    expected = run_r("summary(glm(y ~ x0, quasipoisson, d))$dispersion", counts)
    assert checked.dispersion == pytest.approx(expected, rel=1e-3)
    assert "negative-binomial" in str(checked)
    frame = table("cox")
    frame.loc[:6, "y"] = 2
    assert "cause-specific" in fit_of(frame, "cox", event_value=1, competing=2).diagnostics().notes[-1]


def test_validation_repeats_the_selection():
    frame = table("binomial", 150)
    fit = fit_of(frame, "binomial")
    folds, risks = Folds(fit._state.analysis.study, 3, 0), []
    for fold in range(3):
        out = folds.held_out(fold) > 0
        risks.append(fit_of(frame[~out], "binomial").predict(frame[out], using="best")["mean"])
    areas = [
        stats.mannwhitneyu(r[frame.y == 1], r[frame.y == 0])[0] / np.prod(np.bincount(frame.y[r.index])) for r in risks
    ]
    risk = pd.concat(risks).sort_index()
    expected = np.mean(areas), np.mean((frame.y - risk) ** 2), stats.bernoulli.logpmf(frame.y, risk).mean()
    found = fit.validate(3)
    np.testing.assert_allclose(found.scores.loc["best", ["auc", "brier", "log_score"]], expected, atol=2e-3)
    assert found.errors.brier["best"] == pytest.approx(stats.sem((frame.y - risk) ** 2), rel=0.02)
    groups = found.calibration.query("using == 'best'")
    assert groups.n.sum() == 150
    assert np.average(groups.observed, weights=groups.n) == pytest.approx(frame.y.mean())


@pytest.mark.parametrize("family", ["poisson", "negative-binomial", "gaussian"])
def test_validation_agrees_with_leave_one_out(family):
    fit = fit_of(table(family, 400, 3), family, always=["x0", "x1", "x2"])
    found = fit.validate().scores.loc["average"]
    assert found.log_score == pytest.approx(bs.compare({"": fit}).log_score.item(), abs=0.02)
    assert found.rmse > 0


def test_validation_finds_nothing_in_noise():
    apparent, validated = [], []
    for seed in range(8):
        frame = table("cox", 60, 40, seed, effects=(0.0,))
        fit = fit_of(frame, "cox", model_prior=bs.Bernoulli(0.99), max_size=2)
        score = fit.predict(frame, "best")["mean"].to_numpy()
        apparent.append(metrics.concordance(fit._state.analysis.study.outcome, score).value)
        validated.append(fit.validate(3).scores.concordance["best"])
    assert np.mean(apparent) > 0.63 and np.mean(validated) < 0.55


def test_split_follow_up_validates_alike():
    frame = follow_up(600).drop(columns="copies").assign(who=np.arange(600))
    cut = (frame.start + frame.time) / 2
    split = pd.concat([frame.assign(time=cut, y=0), frame.assign(start=cut)], ignore_index=True)
    whole, parts = (fit_of(rows, "cox", entry="start", id="who", strata="site").validate(3) for rows in (frame, split))
    pd.testing.assert_frame_equal(whole.scores, parts.scores, atol=2e-3)
    groups = whole.calibration.query("using == 'average'")
    assert np.average(groups.observed - groups.predicted, weights=groups.n) == pytest.approx(0, abs=0.06)


def test_folds_share_out_the_copies_of_a_row():
    frame = table("binomial", 40).assign(copies=np.arange(1, 41))
    folds = Folds(fit_of(frame, "binomial", weights="copies")._state.analysis.study, 4, 0)
    held = np.array([folds.held_out(fold) for fold in range(4)])
    np.testing.assert_array_equal(held.sum(axis=0), frame.copies)
    assert (held[:, -10:] > 0).all()


def test_compare_refuses_other_outcomes():
    frame = table("cox").assign(other=lambda rows: 1 - rows.y)
    options = {"terms": ["x0", "x1"]}
    first = bs.glm(frame, response="y", **options)
    for second in (
        bs.glm(frame, response="other", **options),
        bs.glm(frame, response="y", event_value=0, **options),
        fit_of(frame, "cox", **options),
    ):
        with pytest.raises(bs.InputError, match="different outcomes"):
            bs.compare({"a": first, "b": second})
        assert "agree" in bs.compare({"a": first, "b": second}, by="term")


def test_a_term_that_is_out_because_its_effect_reverses_is_found():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(800, 3)), columns=["x", "turns", "noise"])
    early, late = (rng.exponential(np.exp(-0.6 * frame.x + sign * 0.5 * frame.turns)) for sign in (1, -1))
    frame = frame.assign(time=np.where(early < 0.65, early, 0.65 + late), y=1)
    fit = fit_of(frame, "cox")
    absent = fit.diagnostics().absent_terms
    code = """test <- function(v) cox.zph(coxph(reformulate(c("x", v), "Surv(time, y)"), d))$table[v, 1]
        c(test("turns"), test("noise"))"""
    turns, noise = run_r(code, frame)
    assert fit.best_model == ("x",)
    assert absent.chisq["turns"] == pytest.approx(turns, rel=1e-4) and absent.chisq["noise"] == pytest.approx(
        noise, abs=0.1
    )
    assert "effect of turns, which the model leaves out, clearly changes" in fit.findings()[-1]
    assert not any("changes with time" in sentence for sentence in fit_of(table("cox", 2000), "cox").findings())


def test_sensitivity_of_a_reversible_jump_fit():
    frame = table("binomial")
    found = fit_of(frame, "binomial", search=bs.RjMcmc(sweeps=200)).sensitivity(evidence=["bic"], model_prior=[])
    np.testing.assert_allclose(found.iloc[:, 1], fit_of(frame, "binomial", evidence="bic").inclusion.probability)


def test_sensitivity_is_the_analysis_under_each_prior():
    frame = table("binomial", p=6)
    found = fit_of(frame, "binomial").sensitivity()
    assert found.columns[0] == "conventional, scott-berger" and len(found.columns) == 7
    for label, options in {
        "bic, scott-berger": {"evidence": "bic"},
        "conventional, uniform": {"model_prior": "uniform"},
    }.items():
        np.testing.assert_allclose(found[label], fit_of(frame, "binomial", **options).inclusion.probability)


def test_joint_inclusion_adds_up_the_models():
    fit, terms = fit_of(table("cox", 60, 6), "cox"), {"x1", "x2", "x3"}
    overlap = np.array([len(terms & set(model)) for model in fit.models.terms])
    expected = fit.models.probability @ (overlap > 0), fit.models.probability @ (overlap == 3)
    np.testing.assert_allclose(fit.joint_inclusion(terms), expected)
    sampled = fit_of(table("cox", 60, 6), "cox", search="gibbs")
    np.testing.assert_allclose(sampled.joint_inclusion(terms), expected, atol=0.03)
    assert pbc_fit().joint_inclusion(["edema"]).tolist() == pytest.approx([0.6407] * 2, abs=0.001)
