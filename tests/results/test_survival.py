import numpy as np
import pandas as pd
import pytest
from engine.tables import table
from results.made_up import bands, fit_of, follow_up, pbc_fit, plain_draws
from support import run_r

import bayesift as bs
from bayesift.inference.hazards import walk

VALUES = ["survival", "lower", "upper"]


def plain_survival(fit, rows, times, ties="efron", terms=None, n=20_000):
    """The definition, death by death, for some of the fitted rows."""
    rng, study = np.random.default_rng(1), fit._state.analysis.study
    outcome, risks = study.outcome, np.exp(plain_draws(fit, n, rng, terms) @ study.x)
    entry = -np.inf if outcome.entry is None else outcome.entry
    hazard = np.zeros((n, outcome.stratum.max() + 1, len(times)))
    for stratum, time in sorted({*zip(outcome.stratum[outcome.event], outcome.time[outcome.event], strict=True)}):
        at_risk = outcome.weights * (outcome.stratum == stratum) * (entry < time) * (outcome.time >= time)
        dead = at_risk * outcome.event * (outcome.time == time)
        everyone, died, d = risks @ at_risk, risks @ dead * (ties == "efron"), int(dead.sum())
        rise = sum(rng.exponential(size=n) / (everyone - r / d * died) for r in range(d))
        hazard[:, stratum, times >= time] += rise[:, None]
    return bands(np.exp(-hazard[:, outcome.stratum[rows]] * risks[:, rows, None])).reshape(-1, 3)


def assert_close(found, expected):
    errors = np.abs(found[VALUES].to_numpy() - expected)
    assert errors[:, 0].max() < 0.008
    assert np.sqrt(np.mean(errors**2)) < 0.005
    assert errors.max() < 0.025


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_averaged_bands_follow_the_definition(ties):
    frame = follow_up(100, grain=4)
    fit = fit_of(frame, "cox", strata="site", entry="start", weights="copies", ties=ties)
    rows, times = np.arange(12), np.array([0.5, 1, 2, 3, 5])
    assert_close(fit.survival(frame.iloc[rows], times=times), plain_survival(fit, rows, times, ties))


def test_pooling_event_times_keeps_the_bands():
    frame, terms = follow_up(260, grain=1e6), ["x0", "x2", "grade"]
    fit = fit_of(frame, "cox", exclude=["site", "start", "copies"])
    assert len(fit._predictor(terms).event.baseline.level) < 0.6 * fit.n_events
    rows, times = np.arange(8), np.linspace(1e4, 2.2e6, 12)
    expected = plain_survival(fit, rows, times, terms=terms, n=10_000)
    assert_close(fit.survival(frame.iloc[rows], times=times, using=terms), expected)


@pytest.mark.parametrize(("n", "grain", "ties"), [(4000, 1e5, "efron"), (24_000, 5, "efron"), (4000, 5, "breslow")])
def test_one_model_agrees_with_survfit(n, grain, ties):
    frame, times = follow_up(n, grain=grain), grain * np.array([0.2, 0.6, 1.0, 2.0])
    fit = fit_of(frame, "cox", strata="site", entry="start", exclude="copies", ties=ties)
    code = f"""f <- coxph(Surv(start, time, y) ~ x0 + x1 + x2 + grade + strata(site), d, ties = "{ties}")
        s <- summary(survfit(f, newdata = d[1:6, c("x0", "x1", "x2", "grade", "site")], conf.type = "log-log"),
                     times = c({", ".join(map(str, times))}))
        cbind(s$surv, s$lower, s$upper)"""
    found = fit.survival(frame.head(6), times=times, using="full")
    np.testing.assert_allclose(found[VALUES], run_r(code, frame), atol=0.004)


def test_many_strata_share_components(monkeypatch):
    frame = follow_up(240).assign(site=np.arange(240) % 30)
    monkeypatch.setattr(walk, "_KNOTS_AT_ONCE", 16)
    fit = fit_of(frame, "cox", strata="site", exclude=["start", "copies"])
    rows, times = np.arange(30), np.array([2.0, 4.0])
    assert_close(fit.survival(frame.iloc[rows], times=times), plain_survival(fit, rows, times))


def test_bands_cover_the_truth():
    covered = []
    for seed in range(60):
        frame = table("cox", 200, 5, seed)
        new, times = table("cox", 10, 5, 1000 + seed), np.array([3.0, 8.0])
        truth = np.exp(-np.outer(np.exp(0.7 * new.x0 - 0.35 * new.x2), times / 10)).ravel()
        found = fit_of(frame, "cox").survival(new, times=times)
        covered.append((found.lower < truth) & (truth < found.upper))
    assert 0.91 < np.mean(covered) < 0.98


def test_an_answer_depends_on_nothing_beside_it():
    fit, pbc = pbc_fit(), bs.datasets.pbc()
    times = np.linspace(0, 4500, 31)
    together = fit.survival(pbc, times=times).set_index(["row", "time"])
    alone = fit.survival(pbc.iloc[[200, 17]], times=times[[20, 3, 20]]).set_index(["row", "time"])
    pd.testing.assert_frame_equal(alone, together.loc[alone.index], check_exact=True)
    pd.testing.assert_frame_equal(fit.predict(pbc.iloc[[200, 17]]), fit.predict(pbc).iloc[[200, 17]], check_exact=True)
    again = bs.cox(pbc, time="time", event="death", jobs=1).survival(pbc, times=times).set_index(["row", "time"])
    pd.testing.assert_frame_equal(again, together, check_exact=True)
    assert (np.diff(together.to_numpy().reshape(len(pbc), len(times), 3), axis=1) <= 0).all()


def test_curves_start_at_one_and_end_with_their_stratum():
    frame = follow_up(150)
    frame.loc[frame.site == "south", "time"] = frame.time.clip(upper=12)
    frame.loc[:9, ["site", "y"]] = ["quiet", 0]
    fit = fit_of(frame, "cox", strata="site", exclude=["start", "copies"])
    new = frame.groupby("site").head(1).set_index("site", drop=False)
    found = fit.survival(new, times=[0, 2, 12, 12.5, 1e9]).set_index(["row", "time"])
    assert (found.xs(0, level="time") == 1).all(axis=None)
    assert (found.loc[("quiet", 2)] == 1).all()
    assert found.loc[[("south", 12), ("north", 12.5)]].notna().all(axis=None)
    assert found.loc[[("south", 12.5), ("north", 1e9)]].isna().all(axis=None)
    assert fit.survival(fit.typical()).time.iloc[[0, -1]].tolist() == [0, frame.time.max()]


def test_weights_are_repeated_rows_however_large():
    frame = follow_up(60, grain=3).drop(columns="start").assign(copies=lambda d: 70 * d.copies)
    weighted = fit_of(frame, "cox", strata="site", weights="copies")
    repeated = fit_of(frame.loc[frame.index.repeat(frame.copies)], "cox", strata="site", exclude="copies")
    curves = [fit.survival(frame.head(5), times=[1, 2, 4], using="full") for fit in (weighted, repeated)]
    pd.testing.assert_frame_equal(*curves, atol=0.001)
    huge = fit_of(frame.assign(copies=frame.copies * 1e6), "cox", strata="site", weights="copies")
    limit = huge.survival(frame.head(5), times=[1, 2, 4], using="full")
    np.testing.assert_allclose(limit.survival, curves[0].survival, atol=0.004)


def test_a_score_too_wide_for_single_precision_still_gives_curves():
    x = np.linspace(-1, 1, 400)
    frame = pd.DataFrame({"x": x, "time": 2 - x + 0.02 * np.sin(1000 * x), "y": 1})
    fit = fit_of(frame, "cox", evidence="bic")
    assert fit.coefficients()["mean"].item() > 50
    rows, times = np.array([20, 200, 380]), np.array([1.09, 1.11, 1.99, 2.01, 2.89, 2.91])
    assert_close(fit.survival(frame.iloc[rows], times=times), plain_survival(fit, rows, times, n=5000))


@pytest.mark.parametrize("times", [[-1], ["soon"], [np.nan], [[1, 2], [3, 4]], pd.to_timedelta([1], "D")])
def test_bad_times_are_refused(times):
    with pytest.raises(bs.InputError, match="`times` must be"):
        pbc_fit().survival(bs.datasets.pbc().head(1), times=times)
