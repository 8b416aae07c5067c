"""The measures of prediction against R and cases solved by hand, and true models judged as true."""

import numpy as np
import pandas as pd
import pytest
from results.made_up import fit_of, follow_up
from support import run_r

import bayesift as bs
from bayesift.assess import calibration, metrics
from bayesift.data.study import Survival


def outcome_of(frame, **more):
    ones = np.ones(len(frame))
    given = {"weights": ones, "stratum": 0 * ones.astype(int), **more}
    return Survival(frame["time"].to_numpy(float), frame["y"].to_numpy() == 1, **given)


def test_concordance_and_its_error_equal_rs_with_ties_weights_strata_and_entry():
    frame = follow_up(300).assign(x0=lambda rows: rows.x0.round(1))
    full = {
        "weights": 1.0 * frame.copies.to_numpy(),
        "stratum": pd.factorize(frame.site)[0],
        "entry": frame.start.to_numpy(),
    }
    code = """both <- function(f) c(f$concordance, sqrt(f$var))
        rbind(both(concordance(Surv(time, y) ~ x0, d, reverse = TRUE)),
              both(concordance(Surv(start, time, y) ~ x0 + strata(site), d[rep(1:300, d$copies), ], reverse = TRUE)))"""
    found = [metrics.concordance(outcome_of(frame, **more), frame.x0.to_numpy()) for more in ({}, full)]
    np.testing.assert_allclose(found, run_r(code, frame), rtol=1e-8)


def test_censoring_weights_equal_rttright_at_tied_times():
    frame = follow_up(300)
    np.testing.assert_allclose(
        outcome_of(frame).fates(8.5)[1], run_r("w <- rttright(Surv(time, y) ~ 1, d, times = 8.5); w / mean(w)", frame)
    )


def test_net_benefit_solved_by_hand():
    # Four of five are treated at a threshold of 0.2. One of them is censored, and the three left at risk lose one.
    table = pd.DataFrame({"predicted": [0.1, 0.2, 0.3, 0.6, 0.7], "time": [9.0, 9, 4, 2, 1], "y": [0.0, 0, 1, 0, 1]})
    table = table.assign(entry=-1.0, weight=1.0, censoring_weight=np.nan, competed=False)
    risk_if_treated, risk = 1 - 3 / 4 * 1 / 2, 1 - 4 / 5 * 2 / 3
    found = calibration.net_benefit(table, horizon=5).loc[0.2]
    assert found["model"] == pytest.approx(4 / 5 * (risk_if_treated - (1 - risk_if_treated) / 4))
    assert found["all"] == pytest.approx(risk - (1 - risk) / 4)
    yes_no = calibration.net_benefit(table.assign(censoring_weight=1.0), horizon=None)
    assert yes_no.loc[[0.2, 0.5, 0.8], "model"].tolist() == pytest.approx([2 / 5 - 2 / 5 / 4, 1 / 5 - 1 / 5, 0])


@pytest.mark.parametrize("is_risk", [True, False])
def test_the_calibration_band_covers_a_bent_truth(is_risk):
    covered = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        predicted = rng.beta(2, 4, 600)
        y = rng.binomial(1, predicted**1.3) if is_risk else rng.normal(predicted**1.3, predicted)
        table = pd.DataFrame({"predicted": predicted, "y": 1.0 * y, "weight": 1.0, "censoring_weight": 1.0})
        curve = calibration.curve(table, is_risk)
        covered.append((curve.predicted**1.3).between(curve.lower, curve.upper).mean())
    assert 0.91 < np.mean(covered) < 0.99


def test_a_true_model_with_times_in_whole_years_is_well_calibrated():
    rng = np.random.default_rng(1)
    x = rng.normal(size=20_000)
    death, end = np.ceil(rng.exponential(8 / np.exp(0.7 * x))), np.ceil(rng.exponential(5, len(x)))
    frame = pd.DataFrame({"x": x, "time": np.minimum(death, end), "y": death <= end})
    assert fit_of(frame, "cox").validate(2, horizon=5).scores.observed_expected["best"] == pytest.approx(1, abs=0.015)


def two_periods(n=4000):
    """The effect of x is 1 until time 1, and 0 after it."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"who": np.arange(n), "x": rng.normal(size=n), "z": rng.normal(size=n)})
    early, late = (rng.exponential(4 * np.exp(-effect * frame.x - 0.5 * frame.z)) for effect in (1, 0))
    death, end = np.where(early < 1, early, 1 + late), rng.uniform(0, 12, n)
    frame = frame.assign(time=np.minimum(death, end), y=1 * (death < end))
    first = frame.assign(start=0.0, time=frame.time.clip(upper=1), y=frame.y * (frame.time <= 1), period=1)
    second = frame[frame.time > 1].assign(start=1.0, period=2)
    rows = pd.concat([first, second], ignore_index=True)
    return rows.assign(early=rows.x * (rows.period == 1), late=rows.x * (rows.period == 2))


@pytest.mark.parametrize("strata", [None, "period"])
def test_subjects_are_predicted_from_a_landmark_and_along_a_given_path(strata):
    rows, terms = two_periods(), ["early", "late", "z"]
    fit = fit_of(rows, "cox", entry="start", id="who", strata=strata, terms=terms, always=terms)
    scores, second = fit.validate(2, horizon=4, landmark=1).scores.loc["best"], rows[rows.period == 2]
    truth = 1 - np.exp(-np.exp(0.5 * second.z) * 3 / 4)
    assert scores.observed_expected == pytest.approx(1, abs=0.02)
    assert scores.brier == pytest.approx(np.mean(truth * (1 - truth)), abs=0.008)
    # Strata that are periods of time are known in advance, so a risk from entry runs through both.
    steady = fit_of(rows, "cox", entry="start", id="who", strata=strata, terms="z").validate(2, horizon=4)
    assert steady.scores.observed_expected["best"] == pytest.approx(1, abs=0.02)

    path = pd.DataFrame(
        {"who": "Ann", "start": [1, 0], "period": [2, 1], "early": [0, 1.5], "late": [1.5, 0], "z": 0.3}
    )
    found = fit.survival(path, [0.5, 1, 3], id="who")
    code = f"""f <- coxph(Surv(start, time, y) ~ early + late + z {"+ strata(period)" if strata else ""}, d)
        new <- data.frame(who = 1, start = 0:1, time = c(1, 9), y = 0, period = 1:2,
                          early = c(1.5, 0), late = c(0, 1.5), z = 0.3)
        s <- summary(survfit(f, new, id = who, conf.type = "log-log"), times = c(0.5, 1, 3))
        cbind(s$surv, s$lower, s$upper)"""
    assert found.row.tolist() == ["Ann"] * 3
    np.testing.assert_allclose(found[["survival", "lower", "upper"]], run_r(code, rows), atol=0.008)
    with pytest.raises(bs.InputError, match="same 'start'"):
        fit.survival(path.assign(start=0), [1], id="who")


def test_a_marker_that_comes_later_is_worth_nothing_at_entry():
    rng, n = np.random.default_rng(1), 900
    onset, other, end = rng.exponential(3, n), rng.exponential(25, n), rng.uniform(2.5, 6, n)
    death = np.where(other < onset, other, onset + rng.exponential(0.8, n))
    frame = pd.DataFrame(
        {"who": np.arange(n), "z": rng.normal(size=n), "time": np.minimum(death, end), "y": death < end}
    )
    is_split = onset < frame.time
    before = frame.assign(start=0.0, marker=0, time=np.minimum(frame.time, onset), y=frame.y & ~is_split)
    rows = pd.concat([before, frame.assign(start=onset, marker=1)[is_split]], ignore_index=True)
    fit = fit_of(rows, "cox", entry="start", id="who")
    at_entry = fit.validate(horizon=2)
    assert fit.best_model == ("marker",) and "known at entry" in str(at_entry)
    np.testing.assert_allclose(at_entry.scores.loc["average", ["auc", "concordance"]], 0.5, atol=0.06)
    assert (at_entry.net_benefit["average"] < at_entry.net_benefit[["all", "none"]].max(axis=1) + 0.02).all()

    later, current = fit.validate(horizon=2, landmark=1), rows[(rows.start <= 1) & (rows.time > 1)]
    died = current.who.isin(rows.who[rows.y & (rows.time <= 2)]).to_numpy()
    by_hand = 0.5 + (current.marker[died].mean() - current.marker[~died].mean()) / 2
    assert later.scores.auc["best"] == pytest.approx(by_hand, abs=0.01) and by_hand > 0.65
