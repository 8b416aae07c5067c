"""Hazard ratios that change with time."""

import numpy as np
import pandas as pd
import pytest
from support import run_r

import bayesift as bs
from bayesift.assess.hazard_trends import HazardTrends

NEW = pd.DataFrame({"a": [-1.5, 1.5], "b": [0.0, 1.0], "noise": 0.0})
TIMES = [0.2, 0.6, 1.5]


def cohort(n=600, seed=0, late=-0.4):
    """The log hazard ratio of a is 0.8 until time 0.5, and `late` afterwards. That of b is constant."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, 3)), columns=["a", "b", "noise"])
    first, later = (random.exponential(size=n) / np.exp(beta * frame["a"] + 0.5 * frame["b"]) for beta in (0.8, late))
    time, censored = np.where(first < 0.5, first, 0.5 + later), random.uniform(0, 4, n)
    return frame.assign(time=np.minimum(time, censored), event=time < censored)


def analyse(frame, **options):
    return bs.cox(frame, time="time", event="event", **options)


@pytest.fixture(scope="module")
def fit():
    return analyse(cohort(), varying=True)


def test_a_change_is_found_only_where_there_is_one(fit):
    assert fit.best_model == ("a", "b", "varying(a)")
    assert analyse(cohort(late=0.8), varying=True).best_model == ("a", "b")
    assert any("change with time for a" in sentence for sentence in fit.findings())
    assert any("varying=['a']" in note.replace('"', "'") for note in analyse(cohort()).diagnostics().notes)


def test_evidence_does_not_depend_on_how_follow_up_is_split():
    frame = cohort().assign(id=range(600), entry=0.0, centre=np.arange(600) % 3)
    early, late = frame.assign(time=frame["time"] / 3, event=False), frame.assign(entry=frame["time"] / 3)
    options = {"id": "id", "entry": "entry", "strata": "centre"}
    plain, whole = analyse(frame, **options), analyse(frame, varying=True, **options)
    split = analyse(pd.concat([early, late], ignore_index=True), varying=True, **options)
    assert whole.log_bayes_factor(["a", "b"]) == pytest.approx(plain.log_bayes_factor(["a", "b"]), abs=1e-8)
    assert split.log_bayes_factor(["varying(a)"]) == pytest.approx(whole.log_bayes_factor(["varying(a)"]), abs=0.01)


def test_ratios_and_survival_are_those_of_split_rows_in_r():
    frame = cohort(2500)
    fit, model = analyse(frame, varying="a"), ["b", "varying(a)"]
    periods = fit._record.terms.periods
    expected = run_r(
        f"""cuts <- c{periods.cuts}; trend <- c{periods.trend}; d$event <- d$event == "True"
        s <- survSplit(Surv(time, event) ~ ., d, cut = cuts, episode = "k"); s$change <- s$a * trend[s$k]
        fit <- coxph(Surv(tstart, time, event) ~ a + b + change, s)
        path <- data.frame(tstart = c(0, cuts), time = c(cuts, 3), event = 0, a = 1.5, b = 1, change = 1.5 * trend)
        curve <- survfit(fit, path, id = rep(1, nrow(path)), se.fit = FALSE)
        list(ratio = coef(fit)[1] + coef(fit)[3] * trend, survival = summary(curve, c(0.2, 0.6, 1.5))$surv)""",
        frame,
    )
    np.testing.assert_allclose(np.log(fit.ratios_by_time("a", model)["ratio"]), expected["ratio"], atol=0.005)
    np.testing.assert_allclose(fit.survival(NEW.tail(1), TIMES, model)["survival"], expected["survival"], atol=0.003)


def test_scaled_residuals_are_those_of_cox_zph():
    frame = cohort(200).round({"time": 1})
    expected = run_r('d$event <- d$event == "True"; cox.zph(coxph(Surv(time, event) ~ a + b, d))$y[, 1]', frame)
    found = HazardTrends(analyse(frame)._state.analysis.problem, (0, 1)).residuals("a")
    np.testing.assert_allclose(np.sort(found.residual), np.sort(expected), atol=1e-3)


def test_a_saved_fit_follows_the_change(fit, tmp_path):
    fit.save(tmp_path / "fit")
    loaded = bs.load(tmp_path / "fit")
    np.testing.assert_allclose(*(each.risk(NEW, TIMES)["risk"] for each in (loaded, fit)), atol=0.02)
    assert loaded.ratios_by_time("a")["ratio"].equals(fit.ratios_by_time("a")["ratio"])
    assert "hazard ratio for a against time" in loaded.report_html()


def test_allowing_for_the_change_validates_better(fit):
    other = cohort(2000, seed=1)
    changing, constant = (
        each.validate(data=other, horizon=0.4).scores.loc["best"] for each in (fit, analyse(cohort()))
    )
    assert changing["brier"] < constant["brier"]
    assert changing["log_score"] > constant["log_score"] + 0.03
    assert fit.validate(3).scores.loc["average", "observed_expected"] == pytest.approx(1, abs=0.08)


def test_gaps_clusters_and_causes_together_with_a_change():
    frame = cohort(400).assign(centre=np.arange(400) % 20)
    frame["event"] = np.where(frame["event"], 1, 2 * (np.arange(400) % 2))
    whole = analyse(frame, event_value=1, competing=2, cluster="centre", varying="a")
    frame.loc[::8, "a"] = np.nan
    gappy = analyse(frame, event_value=1, competing=2, exclude="centre", varying="a", missing="impute")
    np.testing.assert_allclose(*(np.log(each.ratios_by_time("a")["ratio"]) for each in (whole, gappy)), atol=0.15)
    np.testing.assert_allclose(*(each.risk(NEW, TIMES)["risk"] for each in (whole, gappy)), atol=0.05)
    known, unknown = (gappy.risk({"a": a, "b": 0.0, "noise": 0.0}, [0.3]).iloc[0] for a in (0.0, np.nan))
    assert unknown["upper"] - unknown["lower"] > 2 * (known["upper"] - known["lower"])


def test_too_few_events_are_refused_only_for_a_named_term():
    with pytest.raises(bs.InputError, match="early events"):
        analyse(cohort(20), varying="a")
    assert "varying(a)" not in analyse(cohort(20), varying=True).inclusion.index
