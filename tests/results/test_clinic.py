"""From a fit to the clinic: another cohort, one centre at a time, and a chart for paper."""

import re

import numpy as np
import pandas as pd
import pytest
from engine.tables import table
from results.made_up import fit_of
from support import run_r
from utility.twin import decide, earnings, patients

import bayesift as bs

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.InputWarning")


@pytest.fixture(scope="module")
def cohorts():
    rotterdam, gbsg = bs.datasets.rotterdam().query("nodes > 0"), bs.datasets.gbsg()
    rotterdam = rotterdam.assign(rfstime=rotterdam.rtime, status=rotterdam.recur)
    sizes = pd.cut(gbsg["size"], [0, 20, 50, np.inf], labels=["<=20", "20-50", ">50"])
    return rotterdam, gbsg.assign(size=sizes.astype(str), grade=gbsg.grade.clip(lower=2))


@pytest.fixture(scope="module")
def fit(cohorts):
    terms = "meno + size + grade + log2(nodes) + log2(pgr + 1) + hormon"
    return bs.cox(cohorts[0], time="rfstime", event="status", terms=terms)


def test_another_cohort_is_scored_as_r_scores_the_same_predictions(fit, cohorts):
    gbsg = cohorts[1]
    found = fit.validate(data=gbsg, horizon=1825)
    rows = gbsg.assign(score=fit.predict(gbsg)["mean"], risk=1 - fit.survival(gbsg, [1825]).survival.to_numpy())
    code = """s <- riskRegression::Score(list(m = d$risk), Hist(rfstime, status) ~ 1, d,
                                        times = 1825, null.model = FALSE)
        c <- concordance(Surv(rfstime, status) ~ score, d, reverse = TRUE)
        slope <- coef(summary(coxph(Surv(rfstime, status) ~ score, d)))[1, c(1, 3)]
        km <- function(rows) summary(survfit(Surv(rfstime, status) ~ 1, rows), times = 1825)
        treated <- 1 - km(d[d$risk >= 0.5, ])$surv
        list(scores = rbind(c(c$concordance, sqrt(c$var)), c(s$AUC$score$AUC, s$AUC$score$se),
             c(s$Brier$score$Brier, s$Brier$score$se), unname(slope), c(1 - km(d)$surv, km(d)$std.err) / mean(d$risk)),
             benefit = mean(d$risk >= 0.5) * (2 * treated - 1))"""
    theirs = run_r(f"library(prodlim); {code}", rows)
    names = ["concordance", "auc", "brier", "calibration_slope", "observed_expected"]
    ours = np.column_stack([found.scores.loc["average", names], found.errors.loc["average", names]])
    np.testing.assert_allclose(ours[:, 0], np.array(theirs["scores"])[:, 0], atol=5e-4)
    errors = ours[:, 1] / np.array(theirs["scores"])[:, 1]
    assert errors[:-1] == pytest.approx(1, abs=0.01) and 1 <= errors[-1] < 1.25, "censoring weights count as known"
    assert found.net_benefit.loc[0.5, "average"] == pytest.approx(theirs["benefit"])
    assert list(found.net_benefit) == ["average", "best", "full", "all", "none"]


def test_a_loaded_fit_keeps_its_checks_and_can_be_validated_elsewhere(fit, cohorts, tmp_path):
    internal, other = fit.validate(2, horizon=1825), fit.sensitivity(evidence=["bic"], model_prior=[])
    fit.save(tmp_path / "fit")
    loaded = bs.load(tmp_path / "fit")
    assert str(loaded.validate(2)) == str(internal)
    # The saved curve pools patients, which tells most at the thresholds that few of them pass.
    pd.testing.assert_frame_equal(loaded.validate(2).net_benefit[:0.6], internal.net_benefit[:0.6], atol=0.01)
    pd.testing.assert_frame_equal(loaded.sensitivity(), other)
    pd.testing.assert_frame_equal(loaded.points(times=[1825]).points, fit.points(times=[1825]).points)
    with pytest.raises(bs.InputError, match="not run before"):
        loaded.validate(7)
    cohorts[1].to_csv(tmp_path / "german.csv", index=False)
    there = loaded.validate(data=tmp_path / "german.csv", horizon=1825)
    pd.testing.assert_frame_equal(there.scores, fit.validate(data=cohorts[1], horizon=1825).scores, atol=0.005)
    html = loaded.report_html(description="Two <cohorts>", units={"pgr": "fmol/L"})
    assert all(part in html for part in ("External validation", "A chart of points", "Two &lt;cohorts&gt;", "fmol/L"))


def test_a_cohort_with_gaps_fewer_columns_or_other_spellings(fit, cohorts):
    gbsg = cohorts[1].assign(status=lambda rows: rows.status.map({0: "no", 1: "yes"}))
    gappy = gbsg.assign(nodes=gbsg.nodes.mask(gbsg.index < 10))
    found = fit.validate(data=gappy)
    assert found.design.n_rows == 686
    assert found.scores.concordance.to_numpy() == pytest.approx(fit.validate(data=gbsg).scores.concordance, abs=0.01)
    fewer = fit.validate(data=gbsg[["rfstime", "status", *fit.needs("best")]])
    assert fewer.scores.index.tolist() == ["best"] and "lacks" in fewer.notes[0]
    assert fit.validate(data=gbsg.head(12)).design not in [kept.design for kept in fit.validations]
    for call, message in [
        (lambda: fit.validate(data=gbsg.drop(columns="nodes")), "no column 'nodes'"),
        (lambda: fit.validate(data=gbsg, horizon=5000), "end of follow-up"),
        (lambda: fit.validate(gbsg), "another cohort as `data`"),
        (lambda: fit.validate(3, by="meno"), "Leave that out"),
        (lambda: fit.validate(by="pid"), "groups"),
    ]:
        with pytest.raises(bs.InputError, match=message):
            call()


@pytest.mark.parametrize("family", ["binomial", "negative-binomial", "gaussian"])
def test_leaving_out_a_centre_is_validating_on_it(family, tmp_path):
    frame = table(family, 300, 3).assign(centre=np.resize(["north", "south", "west"], 300))
    found = fit_of(frame, family).validate(by="centre")
    fit_of(frame[frame.centre != "west"], family, exclude="centre").save(tmp_path / "fit")
    alone = bs.load(tmp_path / "fit").validate(data=frame[frame.centre == "west"]).with_errors().loc["best"]
    west = found.groups.set_index(["group", "using"]).loc["west", "best"]
    np.testing.assert_allclose(west[alone.index], alone, rtol=0.01)
    assert found.folds == 3 and "do without 'centre'" in found.notes[0]


def test_a_centre_that_is_a_stratum_is_ranked_but_gets_no_risk():
    frame = table("cox", 300, 3).assign(centre=np.resize(["north", "south", "west"], 300))
    fit = fit_of(frame, "cox", strata="centre")
    for found in (fit.validate(by="centre"), fit.validate(data=frame.assign(centre="east"))):
        assert found.scores.concordance.min() > 0.55 and found.scores.brier.isna().all()
        assert found.net_benefit is None and "no survival curve" in str(found)
    assert "Validation by centre" in fit.report_html()


def test_a_decision_on_another_cohort_and_by_centre(tmp_path):
    frame, other = patients(300).assign(centre=np.resize(list("abc"), 300)), patients(500, seed=1)
    best = decide(frame, exclude="centre", splits=6)
    by_centre = best.validate(by="centre")
    assert np.average(by_centre.groups.gain, weights=by_centre.groups.n) == pytest.approx(by_centre.gain)
    best.save(tmp_path / "best")
    loaded = bs.load(tmp_path / "best")
    earned = earnings(best.predict(other).probability.to_numpy(), other.y, best.cutoff)
    assert loaded.validate(data=other).utility == pytest.approx(earned.mean() - best.cost)
    assert len(re.findall("Validation by centre|External validation", loaded.report_html())) >= 2


def test_the_chart_read_by_hand_is_close_to_the_model():
    pbc = bs.datasets.pbc(logged=False)
    fit = bs.cox(pbc, time="time", event="death", terms="spline(age) + log(bili) + log(albumin) + edema")
    chart, totals = fit.points("full", [1825]), np.zeros(len(pbc), int)
    for name, lines in chart.points.groupby("variable"):
        starts = [-np.inf if text.startswith("under") else float(text.split()[0]) for text in lines["range"]]
        totals += lines["points"].to_numpy()[np.searchsorted(starts, pbc[name], side="right") - 1]
    by_hand = chart.risks.iloc[totals, 0].to_numpy()
    np.testing.assert_allclose(by_hand, chart.apply(pbc).iloc[:, 1])
    assert np.mean(np.abs(by_hand - 1 + fit.survival(pbc, [1825], "full").survival) <= 0.03) >= 0.95


@pytest.mark.parametrize("terms", ["glu + bmi + log(ped) + age", "glu*older + bmi:npreg"])
def test_charts_of_logistic_models_with_interactions(terms):
    pima = bs.datasets.pima().assign(older=lambda rows: np.where(rows.age > 30, "yes", "no"))
    fit = bs.glm(pima, response="type", event_value="Yes", terms=terms)
    misses = (fit.points("full").apply(pima).risk - fit.predict(pima, "full")["mean"]).abs() > 0.03
    assert misses.mean() <= 0.05
    with pytest.raises(bs.InputError, match="equation"):
        bs.glm(pima, response="glu", family="gaussian").points()


def test_prices_list_shared_costs_and_strata():
    costs = pd.DataFrame({"variable": ["x0", "x1", "x2"], "cost": [1, 2, 3], "group": [None, "lab", "lab"]})
    frame = table("cox", 100, 3).assign(site=np.resize(["a", "b"], 100))
    prices = fit_of(frame, "cox", strata="site", costs=costs.assign(group_cost=[None, 5, 5])).prices()
    assert prices.cost.to_dict() == {"x0": 1, "x1": 2, "x2": 3, "lab": 5, "site": 0}
    assert "x1 and x2" in prices.note["lab"] and "not charged" in prices.note["site"]
