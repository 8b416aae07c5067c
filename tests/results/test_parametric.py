"""Parametric survival, from intervals to curves past the end of follow-up."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesift as bs
from bayesift.cli import main

DISTRIBUTIONS = ("weibull", "lognormal", "loglogistic")


def followed(n=600, seed=0, error=stats.gumbel_l):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    true_time, end = np.exp(1 + 0.5 * x + 0.7 * error.rvs(size=n, random_state=rng)), rng.uniform(1, 5, n)
    return pd.DataFrame({"x": x, "z": z, "time": np.minimum(true_time, end), "status": 1 * (true_time < end)})


def by_visits(frame):
    """Events are seen at the next whole time."""
    after = np.floor(frame.time).where(frame.status == 1)
    return frame.assign(after=after, time=(after + 1).fillna(frame.time))


def parametric(frame, **keywords):
    return bs.parametric(frame, time="time", event="status", jobs=1, **keywords)


def test_curves_go_past_follow_up_and_say_so(tmp_path):
    fit, times = parametric(followed(3000)), np.array([0, 2, 4.5, 8, 12])
    fit.save(tmp_path / "fit")
    truth = np.exp(-((times / np.exp(1.5)) ** (1 / 0.7)))
    for own in (fit, bs.load(tmp_path / "fit")):
        curve = own.survival({"x": 1.0, "z": 0.0}, times)
        assert curve.extrapolated.tolist() == [False, False, False, True, True]
        assert ((curve.lower <= truth) & (truth <= curve.upper) & (curve.upper - curve.lower < 0.06)).all()
    assert not fit.survival(fit.typical()).extrapolated.any()
    assert "(extrapolated)" in fit.report_html(times=[2, 8]) and "extrapolated" in str(fit.points(times=[8]))


def test_intervals_find_what_their_ends_would_miss():
    frame = by_visits(followed(3000))
    right, naive = parametric(frame, after="after"), parametric(frame.drop(columns="after"))
    assert right.coefficients().lower["x"] < 0.5 < right.coefficients().upper["x"]
    assert naive.coefficients().upper["x"] < 0.45
    scores = right.validate().scores.loc["average"]
    assert scores.calibration_slope == pytest.approx(1, abs=0.05) and scores.concordance > 0.65


def test_intervals_may_be_dates_or_open_on_the_right():
    frame, origin = by_visits(followed(200).round({"time": 0}).query("time > 0")), pd.Timestamp("2020-01-01")
    expected = parametric(frame, after="after").coefficients()
    is_open = frame.status == 0
    open_ended = frame.assign(after=frame.after.fillna(frame.time), time=frame.time.mask(is_open))
    pd.testing.assert_frame_equal(parametric(open_ended, after="after").coefficients(), expected)
    dated = frame.assign(**{name: origin + pd.to_timedelta(frame[name], "D") for name in ("time", "after")})
    pd.testing.assert_frame_equal(parametric(dated, after="after", start=origin).coefficients(), expected)


def test_times_of_zero_are_valid():
    frame = followed(200)
    frame.loc[:5, "time"] = 0
    for distribution in DISTRIBUTIONS:
        fit = parametric(frame, distribution=distribution)
        assert fit.inclusion.probability["x"] > 0.99 and any("at time 0" in note for note in fit.notes)


def test_the_distributions_are_set_side_by_side():
    frame = followed(1500, error=stats.norm)
    fits = {name: parametric(frame, distribution=name) for name in DISTRIBUTIONS}
    table = bs.compare(fits)
    assert table.log_score.idxmax() == table.min_deviance.idxmin() == "lognormal"
    assert "distribution='lognormal'" in " ".join(fits["weibull"].findings()).replace('"', "'")
    assert "Another distribution" not in str(fits["lognormal"])
    columns = fits["weibull"].sensitivity()
    np.testing.assert_allclose(columns["lognormal distribution"], fits["lognormal"].inclusion.probability)
    with pytest.raises(bs.InputError, match="partial likelihood"):
        bs.compare({"cox": bs.cox(frame, time="time", event="status"), **fits})


def test_competing_causes_give_the_true_risk():
    """Both hazards are constant, so the risk is the event's share of them times the chance of either."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    ends = pd.DataFrame({1: rng.exponential(np.exp(-0.7 * x)), 2: rng.exponential(2, 4000), 0: rng.uniform(0, 2, 4000)})
    fit, times = (
        parametric(
            pd.DataFrame({"x": x, "time": ends.min(axis=1), "status": ends.idxmin(axis=1)}), event_value=1, competing=2
        ),
        np.array([0.3, 1, 50]),
    )
    rate = np.exp(0.7)
    truth = rate / (rate + 0.5) * (1 - np.exp(-(rate + 0.5) * times))
    np.testing.assert_allclose(fit.risk({"x": 1.0}, times).risk, truth, atol=0.02)


@pytest.mark.parametrize(
    ("change", "keywords", "message"),
    [
        ({}, {"strata": "z"}, "`strata` is for `cox`"),
        ({}, {"varying": True}, "`varying` is for `cox`"),
        ({}, {"distribution": "gompertz"}, "must be 'weibull'"),
        ({"after": 99.0}, {"after": "after"}, "later than the time"),
        (
            {"status": np.arange(600) % 3, "after": 0.0},
            {"after": "after", "event_value": 1, "competing": 2},
            "where causes compete",
        ),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(change, keywords, message):
    with pytest.raises(bs.InputError, match=message):
        parametric(followed().assign(**change), **keywords)


def test_a_table_with_hardly_any_events_has_an_answer():
    frame = followed(40).assign(**{f"noise{k}": np.random.default_rng(k).normal(size=40) for k in range(6)})
    frame["status"] *= frame.status.cumsum() <= 4
    for distribution in DISTRIBUTIONS:
        fit = parametric(frame, distribution=distribution)
        assert fit.converged and np.isfinite(fit.survival(frame.head(3), [2]).iloc[:, -3:].to_numpy()).all()


def test_the_command_line(tmp_path, capsys):
    by_visits(followed()).to_csv(tmp_path / "d.csv", index=False)
    table, saved = str(tmp_path / "d.csv"), str(tmp_path / "fit")
    outcome = ["--time", "time", "--event", "status", "--after", "after", "--distribution", "loglogistic"]
    assert main(["parametric", table, *outcome, "--save", saved]) == 0
    assert "Log-logistic regression" in capsys.readouterr().out
    assert main(["predict", saved, table, "--times", "9"]) == 0
    assert capsys.readouterr().out.startswith("row,time,extrapolated,survival,lower,upper")
