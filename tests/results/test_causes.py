"""Competing risks."""

import numpy as np
import pandas as pd
import pytest
from support import run_r

import bayesift as bs
from bayesift.data.disclosure import FEWEST_PATIENTS

TIMES = [0.3, 1.0, 2.0]
NEW = pd.DataFrame({"a": [-1.0, 0.0, 2.0], "b": [1.5, 0.0, 1.0], "noise": 0.0})


def cohort(n=600, seed=0):
    """The event's hazard rises with time and with a. That of the other cause is constant, and rises with b."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, 3)), columns=["a", "b", "noise"])
    censored, first = random.uniform(0, 5, n), np.sqrt(random.exponential(size=n) / (0.2 * np.exp(0.7 * frame["a"])))
    times = np.array([censored, first, random.exponential(size=n) / (0.5 * np.exp(0.8 * frame["b"]))])
    return frame.assign(time=times.min(axis=0), status=times.argmin(axis=0))


def analyse(frame, **options):
    return bs.cox(frame, time="time", event="status", **{"event_value": 1, "competing": 2, **options})


@pytest.fixture(scope="module")
def fit():
    return analyse(cohort())


def test_risk_is_that_of_multi_state_survfit():
    frame = cohort(3000)
    expected = run_r(
        """fit <- coxph(Surv(time, factor(status)) ~ a + b, d, id = seq_len(nrow(d)))
        curves <- survfit(fit, data.frame(a = c(-1, 0, 2), b = c(1.5, 0, 1)), se.fit = FALSE)
        t(curves$pstate[findInterval(c(0.3, 1, 2), curves$time), , 2])""",
        frame,
    )
    found = analyse(frame).risk(NEW, TIMES, using=["a", "b"])
    assert list(found) == ["row", "time", "risk", "lower", "upper"]
    np.testing.assert_allclose(found["risk"], np.ravel(expected), atol=0.003)


def test_each_cause_has_its_own_posterior_and_the_events_is_unchanged(fit):
    censoring, other = analyse(cohort(), competing=[]), analyse(cohort(), event_value=2, competing=1)
    pd.testing.assert_frame_equal(fit.inclusion, censoring.inclusion)
    pd.testing.assert_frame_equal(fit.survival(NEW, TIMES), censoring.survival(NEW, TIMES))
    pd.testing.assert_frame_equal(fit.causes["2"].inclusion, other.inclusion)
    np.testing.assert_allclose(censoring.risk(NEW, TIMES)["risk"], 1 - fit.survival(NEW, TIMES)["survival"])
    assert (fit.best_model, fit.causes["2"].best_model, fit.needs("best")) == (("a",), ("b",), ("a", "b"))
    free = fit.survival(NEW, TIMES)["survival"] * other.survival(NEW, TIMES)["survival"]
    total = free + fit.risk(NEW, TIMES)["risk"] + fit.causes["2"].risk(NEW, TIMES)["risk"]
    np.testing.assert_allclose(total, 1, atol=0.002)


def test_bands_come_from_independent_draws():
    """Two like causes share the risk. With the same random numbers for both, that share would seem certain."""
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"x": random.normal(size=400), "time": random.exponential(size=400), "status": [1, 2] * 200})
    last = analyse(frame, competing=2).risk({"x": 0.0}, [frame["time"].max()], using=[]).iloc[0]
    assert last["upper"] - last["lower"] == pytest.approx(2 * 1.96 * 0.025, rel=0.15)


@pytest.mark.parametrize(("competing", "message"), [([1], "is the event"), ([7], "No row has")])
def test_impossible_causes_are_refused(competing, message):
    with pytest.raises(bs.InputError, match=message):
        analyse(cohort(100), competing=competing)


def test_validation_judges_the_cumulative_incidence(fit):
    other = cohort(3000, seed=1)
    expected = run_r("summary(survfit(Surv(time, factor(status)) ~ 1, d), times = 2)$pstate[2]", other)
    checked = fit.validate(data=other, horizon=2)
    risk = fit.risk(other.head(500), [2])["risk"].mean()
    assert checked.net_benefit.loc[0.5, "all"] == pytest.approx(2 * expected - 1, abs=1e-3)
    assert checked.scores.loc["average", "observed_expected"] == pytest.approx(expected / risk, abs=0.06)
    assert fit.validate(3, horizon=2).scores.loc["average", "observed_expected"] == pytest.approx(1, abs=0.05)


def test_start_stop_rows_give_the_same_risks(fit):
    frame = cohort().assign(id=range(600), entry=0.0)
    early, late = frame.assign(time=frame["time"] / 2, status=0), frame.assign(entry=frame["time"] / 2)
    rows = pd.concat([early, late], ignore_index=True)
    split = analyse(rows, id="id", entry="entry")
    path = pd.concat([NEW.assign(entry=entry, id=range(3)) for entry in (0.0, 0.7)])
    np.testing.assert_allclose(split.risk(path, TIMES, id="id")["risk"], fit.risk(NEW, TIMES)["risk"], atol=0.004)
    scores = [each.validate(data=data, horizon=2).scores for each, data in ((split, rows), (fit, frame))]
    np.testing.assert_allclose(*(table[["brier", "observed_expected"]] for table in scores), atol=0.015)


def test_a_rare_cause_has_a_baseline_and_no_effects(tmp_path):
    frame = cohort(200)
    frame.loc[frame["time"].sort_values().index[40], "status"] = 3
    rare = analyse(frame, always="a", curves=True, competing=[2, 3])
    rare.save(tmp_path / "fit")
    assert np.ptp(rare.causes["3"].predict(NEW)["mean"]) == 0
    assert bs.load(tmp_path / "fit").risk(NEW, [1.0])["risk"].between(0, 1).all()
    assert rare.validate(3).scores["brier"].notna().all()


def test_each_step_of_a_saved_cause_holds_five_of_its_events(fit, tmp_path):
    fit.save(tmp_path / "fit")
    loaded, time = bs.load(tmp_path / "fit"), cohort()["time"]
    np.testing.assert_allclose(loaded.risk(NEW, TIMES)["risk"], fit.risk(NEW, TIMES)["risk"], atol=0.015)
    pd.testing.assert_frame_equal(loaded.causes["2"].inclusion, fit.causes["2"].inclusion)
    for cause, saved in {1: loaded, 2: loaded.causes["2"]}.items():
        steps, own = saved._predictor(None).event.baseline.steps, time[cohort()[saved.coding.outcome] == cause]
        assert min(own.between(*step).sum() for step in zip(steps.begin, steps.time, strict=True)) >= FEWEST_PATIENTS
    assert (time > loaded.follow_up).sum() >= FEWEST_PATIENTS
    assert "Risk by" in loaded.report_html()


def test_the_chart_gives_the_cumulative_incidence(fit):
    frame, chart = cohort(), fit.points(times=[1.5])
    assert set(chart.points["variable"]) == {"a", "b"}
    gap = chart.apply(frame)["risk by 1.5"].to_numpy() - fit.risk(frame, [1.5], using="best")["risk"].to_numpy()
    assert abs(gap.mean()) < 0.01
    assert np.mean(np.abs(gap) <= 0.03) >= chart.agreement > 0.5


def test_other_causes_are_not_censoring_in_follow_up_or_utility(fit):
    expected = run_r("unname(median(survfit(Surv(time, status == 0) ~ 1, d))[1])", cohort())
    assert fit.characteristics().median_follow_up == pytest.approx(expected)
    frame, payoffs = cohort().query("status > 0"), bs.Payoffs(1, -1, -0.3, 0)
    given = {"costs": {"a": 0.001, "b": 0.001}, "payoffs": payoffs, "terms": ["a", "b"], "splits": 10}
    timed = bs.maximize_utility(frame, time="time", event="status", event_value=1, competing=2, horizon=2, **given)
    plain = bs.maximize_utility(frame.assign(y=frame.eval("status == 1 and time <= 2")), response="y", **given)
    assert timed.utility == pytest.approx(plain.utility)
