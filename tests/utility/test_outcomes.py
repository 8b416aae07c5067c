"""Rare outcomes, separation, frequency weights and censored follow-up."""

import numpy as np
import pandas as pd
import pytest
from support import run_r
from utility.twin import PAYOFFS, decide, draw_splits, patients, payoff

import bayesift as bs


@pytest.mark.parametrize("mirrored", [False, True])
def test_cutoffs_cover_lopsided_payoffs(mirrored):
    frame, splits = patients(8000, effects=(2.0,), intercept=-7.5), draw_splits(8000, 6)
    payoffs = (0, -10_000, -10, 0)
    if mirrored:
        frame, payoffs = frame.assign(y=1 - frame["y"]), payoffs[::-1]
    best = decide(frame, cost=1, payoffs=payoffs, splits=splits)
    assert best.best_model == ("x0",) and 1e-4 < abs(best.cutoff - mirrored) < 0.01
    expected = payoff(frame, ["x0"], splits, payoffs, best._record.rule.cutoffs)
    assert (best.utility + 1, best.models["se"][0], best.cutoff) == pytest.approx(expected)
    assert f"cutoff of {best.cutoff:.4f}".rstrip("0") in " ".join(best.findings())


def test_calling_everyone_wins_when_a_test_is_too_weak_for_a_rare_disease():
    frame = patients(8000, effects=(0.3,), intercept=-5.5)
    best = decide(frame, cost=1, payoffs=(0, -10_000, -10, 0), splits=20)
    assert best.best_model == () and best.predict(frame)["call"].all()
    assert best.utility == pytest.approx(-10 * (1 - frame["y"].mean()), abs=0.01)
    assert "Call every case positive" in str(best)


@pytest.mark.parametrize(("payoffs", "cutoff"), [((1, 0, 0, 0), 0), ((0, 0, 0, 1), 1)])
def test_a_forced_model_may_call_everyone_or_no_one(payoffs, cutoff):
    frame = patients(100, effects=(9.0,))
    best = decide(frame, always=["x0"], payoffs=payoffs, splits=5)
    assert best.cutoff == cutoff and (best.predict(frame)["call"] != cutoff).all()


def test_a_separated_rule_is_firths():
    # For one yes/no column, Firth's estimate adds a half to each cell of the table.
    frame = pd.DataFrame({"woman": [1] * 15 + [0] * 60, "y": [0] * 45 + [1] * 30})
    best = decide(frame, cost=0, always=["woman"], splits=10)
    assert best.predict({"woman": [1, 0]})["probability"].tolist() == pytest.approx([0.5 / 16, 30.5 / 61], abs=1e-6)
    assert any("Firth" in note for note in best.notes)


def test_separation_by_two_columns_together_is_found():
    frame = patients(60, effects=(0.0, 0.0))
    best = decide(frame.assign(y=frame["x0"] > frame["x1"]), always=["x0", "x1"], splits=5)
    assert best._record.rule.penalised and best.equation()["value"].abs().max() < 30


def test_weights_are_repeated_rows():
    frame = patients(150).assign(copies=1 + np.arange(150) % 4)
    weighted = decide(frame, weights="copies", splits=8)
    repeated = decide(frame.loc[frame.index.repeat(frame["copies"])].drop(columns="copies"), splits=8)
    pd.testing.assert_frame_equal(weighted.models, repeated.models)
    pd.testing.assert_frame_equal(weighted.validate(2).scores, repeated.validate(2).scores)
    assert (weighted.n_rows, weighted.n_events) == (repeated.n_rows, repeated.n_events)


def test_a_table_of_huge_counts():
    frame = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": np.array([6, 1, 1, 2]) * 10**8})
    best = decide(frame, weights="n", payoffs=(10, -10, -4, 1), cost=0.1, splits=10)
    assert best.predict({"x": [0, 1]})["probability"].tolist() == pytest.approx([1 / 7, 2 / 3])
    assert best.validate(2).utility == pytest.approx((20 - 10 - 4 + 6) / 10 - 0.1, abs=0.01)


def follow_up(n, censored):
    rng, frame = np.random.default_rng(1), patients(n).drop(columns="y")
    death = np.ceil(rng.exponential(8 * np.exp(-frame["x0"] + 0.5 * frame["x1"])))
    end = np.ceil(rng.exponential(10, n)) if censored else np.full(n, 12)
    return frame.assign(t=np.minimum(death, end), y=1 * (death <= end))


def by_horizon(frame, **options):
    return decide(frame, **{"response": None, "time": "t", "event": "y", "horizon": 5, **options})


def test_without_censoring_survival_utility_is_the_yes_no_one():
    frame = follow_up(300, censored=False)
    timed, plain = by_horizon(frame, splits=8), decide(frame.assign(y=frame["t"] <= 5).drop(columns="t"), splits=8)
    pd.testing.assert_frame_equal(timed.models, plain.models)
    pd.testing.assert_frame_equal(timed.validate(2).scores, plain.validate(2).scores)
    pd.testing.assert_frame_equal(timed.predict(frame), plain.predict(frame))


def test_censored_utility_equals_weighted_refits_in_r(tmp_path):
    frame, splits = follow_up(400, censored=True), draw_splits(400, 6)
    code = f"""w <- rttright(Surv(t, y) ~ 1, d, times = 5.5); y <- d$y == 1 & d$t <= 5.5; x <- cbind(1, d$x0, d$x1)
        pay <- c{PAYOFFS}
        by_split <- sapply(grep("^s", names(d)), function(j) {{
          s <- d[[j]] == 1; p <- plogis(x[s, ] %*% glm.fit(x[!s, ], y[!s], w[!s], family = quasibinomial())$coef)
          sapply(1:99 / 100, function(c) weighted.mean(pay[1 + 2 * (!y[s]) + (p <= c)], w[s]))}})
        max(rowMeans(by_split))"""
    best = by_horizon(frame, cost=0, horizon=5.5, terms=["x0", "x1"], always=["x0", "x1"], splits=splits)
    assert best.utility == pytest.approx(run_r(code, frame.join(pd.DataFrame(1 * splits.T).add_prefix("s"))))
    best.save(tmp_path / "best")
    assert "censored before the horizon" in " ".join(str(bs.load(tmp_path / "best")).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [({"horizon": None}, "all of"), ({"response": "y"}, "either"), ({"horizon": 99}, "end of follow-up")],
)
def test_a_bad_horizon_is_named(options, message):
    with pytest.raises(bs.InputError, match=message):
        by_horizon(follow_up(50, censored=False), **options)
