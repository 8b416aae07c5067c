"""Missing values as unknowns of the posterior."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesift as bs

QUICK = {"search": bs.Auto(tolerance=0.05), "missing": "impute"}
COX = {"time": "time", "event": "event"}


def patients(n=200, seed=0):
    """Age and stage matter. The marker follows age, and each of the three has gaps."""
    rng = np.random.default_rng(seed)
    age, stage = rng.normal(60, 10, n), rng.choice(["I", "II", "III"], n)
    score = 0.08 * (age - 60) + (stage == "III")
    frame = pd.DataFrame({"age": age, "marker": np.exp(age / 10 + rng.normal(0, 0.5, n)), "stage": stage})
    frame = frame.mask(rng.random(frame.shape) < 0.25).assign(sex=rng.integers(0, 2, n))
    time = rng.exponential(np.exp(-score))
    return frame.assign(time=np.minimum(time, 2), event=(time < 2) * 1)


@pytest.fixture(scope="module")
def fit():
    return bs.cox(patients(), **COX, **QUICK)


def test_against_summing_over_every_completion():
    """With six gaps in a yes/no column, the posterior is a sum over 64 tables."""
    rng = np.random.default_rng(3)
    x = rng.integers(0, 2, 60).astype(float)
    frame = pd.DataFrame({"x": x, "y": 0.7 * x + rng.normal(size=60)})
    rows, options = np.argsort(frame["y"].to_numpy())[[0, 1, 2, -3, -2, -1]], {"response": "y", "family": "gaussian"}
    ones, weights, factors = np.delete(x, rows).sum(), [], []
    for values in np.ndindex((2,) * 6):
        x[rows] = values
        weights.append(special.beta(1 + ones + sum(values), 61 - ones - sum(values)))
        factors.append((1 + 60) ** 29 * (1 + 60 * (1 - np.corrcoef(x, frame["y"])[0, 1] ** 2)) ** -29.5)
    expected = np.average(factors, weights=weights)
    frame.loc[rows, "x"] = np.nan
    found = bs.glm(frame, **options, missing="impute", evidence="conventional", search=bs.Auto(tolerance=0.007))
    assert found.inclusion["probability"]["x"] == pytest.approx(expected / (1 + expected), abs=0.025)
    assert found.log_bayes_factor(["x"]) == pytest.approx(np.log(expected), abs=0.2)


def test_gaps_that_depend_on_the_outcome_leave_a_strong_effect_unbiased():
    rng = np.random.default_rng(1)
    x = rng.normal(size=1500)
    y = 2 + x + rng.normal(size=1500)
    frame = pd.DataFrame({"x": np.where(rng.random(1500) < special.expit(1.5 * (y - 2)), np.nan, x), "y": y})
    found = bs.glm(frame, response="y", family="gaussian", **QUICK)
    # With y always known, maximum likelihood regresses x on it and turns that round (Anderson 1957).
    line = stats.linregress(*frame.dropna()[["y", "x"]].T.to_numpy())
    left = np.var((frame["x"] - line.slope * frame["y"]).dropna())
    slope = line.slope * y.var() / (left + line.slope**2 * y.var())
    effect = found.coefficients().loc["x"]
    assert effect["mean"] == pytest.approx(slope, abs=0.03)
    assert effect["sd"] > 1.15 / np.sqrt(1500)
    assert np.polyfit(*frame.dropna().T.to_numpy(), 1)[0] < slope - 0.1


def test_a_complete_table_is_analysed_as_if_gaps_were_dropped():
    frame = patients().dropna()
    imputing, dropping = (bs.cox(frame, **COX, missing=rule) for rule in ("impute", "drop"))
    pd.testing.assert_frame_equal(imputing.inclusion, dropping.inclusion)
    pd.testing.assert_frame_equal(imputing.survival(frame[:3], [1]), dropping.survival(frame[:3], [1]))
    assert imputing.gaps.empty
    assert imputing.predict(patients()).notna().all(axis=None)


def test_jobs_do_not_change_the_answer(fit):
    alone = bs.cox(patients(), **COX, **QUICK, jobs=1)
    pd.testing.assert_frame_equal(alone.inclusion, fit.inclusion)
    pd.testing.assert_frame_equal(alone.coefficients(), fit.coefficients())


def test_a_new_row_with_gaps_gets_a_wider_answer_from_what_is_known(fit, tmp_path):
    new = pd.DataFrame({"age": [75, None, None], "marker": [1800, 1800, 90], "stage": "II", "sex": 1})
    fit.save(tmp_path / "fit")
    for result in (fit, bs.load(tmp_path / "fit")):
        table = result.predict(new)
        width = table["upper"] - table["lower"]
        assert width[1] > 1.5 * width[0]
        assert table["mean"][1] > table["mean"][2] + 1
        pd.testing.assert_frame_equal(result.predict(new[1:2]), table[1:2], rtol=1e-4)
        curves = result.survival(new, [0.3])
        assert (curves["upper"] - curves["lower"]).argmax() > 0
        pd.testing.assert_frame_equal(result.gaps, fit.gaps)
    saved = bs.load(tmp_path / "fit")._state.kept["column_model"]
    assert not np.isin(saved.margins[0].values, patients()["age"]).any()


def test_the_summary_and_report_give_the_gaps(fit):
    assert fit.n_rows == 200
    assert fit.gaps["missing"].to_dict() == patients().isna().sum()[:3].to_dict()
    # The marker tells much of age, and nothing tells the stage.
    assert fit.gaps["information_lost"]["age"] < 0.2 < fit.gaps["information_lost"]["stage"]
    assert "Information lost" in str(fit)
    page = fit.report_html()
    assert "missing at random" in page and "missing together" in page


def test_a_model_gains_nothing_from_a_column_that_it_has_not_paid_for():
    rng = np.random.default_rng(2)
    dear = rng.normal(size=400)
    cheap = np.where(np.arange(400) < 60, dear + rng.normal(0, 0.5, 400), np.nan)
    frame = pd.DataFrame({"cheap": cheap, "dear": dear, "y": rng.binomial(1, special.expit(2 * dear))})
    priced = bs.glm(frame, response="y", costs={"cheap": 1, "dear": 100}, budget=5, **QUICK)
    alone = bs.glm(frame.drop(columns="dear"), response="y", **QUICK)
    assert priced.log_bayes_factor(["cheap"]) == pytest.approx(alone.log_bayes_factor(["cheap"]), abs=3)
    assert priced.needs() == ("cheap",)


def test_validation_does_not_fill_a_row_from_its_own_outcome():
    rng = np.random.default_rng(4)
    x = rng.normal(size=300)
    frame = pd.DataFrame({"x": np.where(np.arange(300) < 60, x, np.nan), "y": x + rng.normal(0, 0.2, 300)})
    scores = bs.glm(frame, response="y", family="gaussian", **QUICK).validate(2).scores
    assert scores["rmse"].min() > 0.8


def test_weights_and_split_follow_up_are_the_same_patients():
    frame = patients(80)
    halves = [frame.assign(start=0.0, time=frame["time"] / 2, event=0), frame.assign(start=frame["time"] / 2)]
    split = pd.concat(halves).rename_axis("patient").reset_index()
    options = COX | QUICK | {"always": ["age", "stage"], "terms": ["age", "stage", "marker"]}
    twice = bs.cox(pd.concat([frame, frame], ignore_index=True), **options).coefficients(terms=["age", "stage"])
    weighted = bs.cox(split.assign(count=2), entry="start", id="patient", weights="count", **options)
    found = weighted.coefficients(terms=["age", "stage"])
    assert (abs(found["mean"] - twice["mean"]) < 0.3 * twice["sd"]).all()
    np.testing.assert_allclose(found["sd"], twice["sd"], rtol=0.12)


@pytest.mark.parametrize(
    "options",
    [
        {"terms": "spline(age) + log(marker) + stage*sex"},
        {"curves": True, "interactions": True, "evidence": "adaptive"},
        {"strata": "sex", "evidence": "bic"},
        {"always": ["age", "marker", "stage", "sex"]},
        {"cluster": "centre"},
        {"response": "event", "exclude": ["time", "centre"]},
        {"response": "event", "exclude": ["time"], "cluster": "centre"},
        {"response": "event", "exclude": ["time"], "matched": "centre"},
        {"response": "count", "family": "negative-binomial", "terms": "age + stage + sex"},
        {"response": "speed", "family": "gaussian", "terms": "age + stage + sex", "cluster": "centre"},
    ],
    ids=lambda options: " ".join(options),
)
def test_each_kind_of_analysis_finds_the_effect(options, monkeypatch):
    monkeypatch.setattr("bayesift.search.gaps.driver._TABLE_COUNTS", (10,))
    frame = patients(150)
    frame["centre"] = np.arange(150) % 15 if {"cluster", "matched"} & set(options) else 1
    if "family" in options:
        frame = frame.assign(speed=-np.log(frame["time"]), count=np.minimum(1 // frame["time"], 30))
    quick = QUICK | {"search": bs.Auto(sweeps=8, chains=2)}
    found = bs.glm(frame, **options, **quick) if "response" in options else bs.cox(frame, **COX, **options, **quick)
    young, old = found.predict(pd.DataFrame({"age": [45, 75], "marker": [90, 1800], "stage": None, "sex": 0}))["mean"]
    assert old > young and found.n_rows == 150


def test_a_very_wide_table_is_filled_once():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(150, 1)) + rng.normal(size=(150, 130))
    frame = pd.DataFrame(np.where(rng.random(x.shape) < 0.1, np.nan, x)).add_prefix("g")
    found = bs.glm(frame.assign(y=x[:, 7] + rng.normal(size=150)), response="y", family="gaussian", **QUICK)
    assert found.median_model == ("g7",)
    assert "filled once" in " ".join(str(found).split())
    assert found.predict(frame[:3]).notna().all(axis=None)


def test_a_column_with_gaps_that_gives_the_outcome_away_is_caught():
    frame = patients()
    with pytest.raises(bs.InputError, match="only one class"):
        bs.cox(frame.assign(cause=frame["age"].where(frame["event"] == 1)), **COX, **QUICK)
    copy = (frame["event"] * 2.0).mask(np.arange(200) % 3 == 0)
    found = bs.cox(frame.assign(copy=copy), **COX, missing="impute", search=bs.Auto(sweeps=4))
    assert any("follows the outcome" in warning for warning in found.warnings)
