"""The calibration slope and observed over expected, against folds refitted by hand and scored in R."""

import numpy as np
import pandas as pd
import pytest
from support import run_r

import bayesift as bs
from bayesift.assess.folds import Folds
from bayesift.inference.coefficients import mixture

TERMS = ["age", "size", "nodes", "pgr"]


def left_out(frame, analyse, predict):
    """The validation's full row, and the rows with what a fit without their fold predicts."""
    fit = analyse(frame)
    folds, parts = Folds(fit._state.analysis.study, 3, seed=0), []
    for fold in range(3):
        held = folds.held_out(fold) > 0
        parts.append(frame[held].assign(fold=fold, **predict(analyse(frame[~held]), frame[held])))
    found = fit.validate(3, horizon=1000 if fit.family == "cox" else None).with_errors().loc["full"]
    names = ["calibration_slope", "calibration_slope_se", "observed_expected", "observed_expected_se"]
    return found[names].tolist(), pd.concat(parts)


def test_logistic(monkeypatch):
    study = (
        bs.datasets.gbsg(),
        lambda rows: bs.glm(rows, response="status", terms=TERMS),
        lambda fit, rows: {"p": fit.predict(rows, using="full")["mean"]},
    )
    # A fold takes fewer exact draws than a fit does, which may move a score by a small part of its error.
    with_fewer, _ = left_out(*study)
    monkeypatch.setattr(mixture, "_REPEATS", 1)
    found, rows = left_out(*study)
    assert (np.abs(np.subtract(with_fewer, found))[::2] < np.array(found[1::2]) / 10).all()
    code = """o <- mean(d$status); slope <- coef(summary(glm(status ~ qlogis(p), binomial, d)))[2, 1:2]
    unname(c(slope, c(o, sqrt(o * (1 - o) / nrow(d))) / mean(d$p)))"""
    np.testing.assert_allclose(found, run_r(code, rows), rtol=1e-4)


def test_cox():
    found, rows = left_out(
        bs.datasets.gbsg(),
        lambda rows: bs.cox(rows, time="rfstime", event="status", terms=TERMS, strata="meno"),
        lambda fit, rows: {
            "score": fit.predict(rows, using="full")["mean"],
            "p": 1 - fit.survival(rows, [1000], using="full")["survival"].to_numpy(),
        },
    )
    code = """slope <- coef(summary(coxph(Surv(rfstime, status) ~ score + strata(fold, meno), d)))[1, c(1, 3)]
    km <- summary(survfit(Surv(rfstime, status) ~ 1, d), times = 1000)
    unname(c(slope, c(1 - km$surv, km$std.err) / mean(d$p)))"""
    in_r = run_r(code, rows)
    np.testing.assert_allclose(found[:3], in_r[:3], rtol=2e-3)
    assert found[3] == pytest.approx(in_r[3], rel=0.03)


@pytest.mark.parametrize("outcome", [{"response": "y"}, {"time": "t", "event": "y"}])
def test_a_model_with_no_terms_has_no_slope(outcome):
    frame = pd.DataFrame({"t": np.arange(200) // 4 + 1, "y": [0, 0, 1, 1] * 50, "x": [0, 1] * 100})
    best = (bs.cox if "time" in outcome else bs.glm)(frame, terms=["x"], **outcome).validate(3).scores.loc["best"]
    assert np.isnan(best["calibration_slope"])
    assert best["observed_expected"] == pytest.approx(1, abs=0.05)
