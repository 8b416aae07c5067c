"""Attempts to get patients back from saved fits and reports."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from engine.tables import table
from results.made_up import fit_of, follow_up, pbc_fit

import bayesift as bs
from bayesift.inference.hazards.baseline import PRECISION

MODELS = ("average", "best", "median", "full")
COLUMNS = ["age", "sex", "hiv", "stage"]
FORMAT_1 = Path(__file__).parent / "saved"


def cohort(n, per_stratum, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.integers(30, 90, n), "sex": rng.integers(0, 2, n)})
    frame["hiv"], frame["stage"] = rng.binomial(1, 0.3, n), rng.integers(1, 5, n)
    frame["family"] = [f"family-{k // per_stratum:03}" for k in range(n)]
    hazard = np.exp(0.02 * (frame.age - 60) + 0.3 * frame.stage + 0.3 * frame.hiv - 0.8)
    return frame.assign(time=np.ceil(rng.exponential(900 / hazard)), y=1 * (rng.random(n) < 0.8))


def reloaded(fit, tmp_path):
    fit.save(tmp_path / "fit")
    return bs.load(tmp_path / "fit")


def contents(path):
    """The file's text, and every number in it that is not a count or a position."""
    with zipfile.ZipFile(path) as archive:
        text = archive.read("bayesift.json").decode()
        arrays = [np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")]
    numbers = [array.ravel() for array in arrays if array.dtype == float]
    json.loads(text, parse_float=lambda number: numbers.append([float(number)]))
    return text, np.concatenate(numbers)


def read_from_loadings(fit):
    """For each knot, the values of whoever is at risk, as its slopes on the coefficients give them."""
    predictor = fit._predictor("full").event
    baseline, draws = predictor.baseline, predictor.mixture.draws.dense()
    moves = (baseline.loadings * (PRECISION / np.sqrt(baseline.shape))[:, None]) @ baseline.components
    slopes = np.linalg.lstsq(draws - draws.mean(axis=0), moves.T, rcond=None)[0].T
    return fit._record.centre - slopes * fit._record.sd


def recovered(guesses, frame):
    """The guesses that fall on some patient in every column."""
    rows = frame[COLUMNS].to_numpy()
    return int((np.abs(guesses[:, None] - rows) < [2, 0.1, 0.1, 0.15]).all(axis=2).any(axis=1).sum())


@pytest.mark.parametrize("per_stratum", [2, 10, 25])
def test_the_loadings_give_no_patient_back(tmp_path, per_stratum):
    frame = cohort(400, per_stratum)
    fit = fit_of(frame, "cox", strata="family")
    assert recovered(read_from_loadings(fit), frame) >= 2
    assert recovered(read_from_loadings(reloaded(fit, tmp_path)), frame) == 0


def test_a_patient_who_carries_all_the_risk_is_not_in_the_loadings(tmp_path):
    frame = cohort(200, 200).drop(columns="family")
    frame.loc[0, ["age", "time", "y"]] = [500, 0.5, 1]
    frame.loc[1:4, ["time", "y"]] = [0.6, 0]
    fit = fit_of(frame, "cox")
    assert read_from_loadings(fit)[:, 0].max() > 350
    assert read_from_loadings(reloaded(fit, tmp_path))[:, 0].max() < 150


def test_differences_between_the_four_models_steps_give_no_patient_back(tmp_path):
    """One over a step of one death is the sum of the risks in its risk set, and two steps differ by those who left."""
    frame = cohort(60, 60, seed=3).drop(columns="family").assign(y=1)
    frame["time"] += np.arange(60) / 100
    fit = fit_of(frame, "cox", ties="breslow")

    def patients_found(source):
        left, own = [], []
        for using in MODELS:
            predictor = source._predictor(using).event
            baseline = predictor.baseline
            sums = baseline.shape / np.exp(baseline.level)
            scores = predictor.mean_predictor(predictor.design(frame).x)
            left.append(-np.diff(sums, append=0)[-8:])
            own.append(np.exp(scores))
        ratios = np.array(left)[:, :, None] / np.array(own)[:, None, :]
        return int((np.abs(ratios - 1) < 0.1).all(axis=0).any(axis=1).sum())

    loaded = reloaded(fit, tmp_path)
    assert patients_found(fit) >= 5 and patients_found(loaded) == 0
    first, *others = (loaded._predictor(using).event.baseline.steps for using in MODELS)
    assert all(np.array_equal([first.begin, first.time], [other.begin, other.time]) for other in others)


def split_in_four(frame):
    parts = [
        frame.assign(start=frame.time * k / 4, time=frame.time * (k + 1) / 4, y=frame.y * (k == 3), last=k == 3)
        for k in range(4)
    ]
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("kind", ["plain", "tied", "weights", "strata", "start-stop", "start-stop without id"])
def test_every_step_holds_five_events_and_leaves_five(tmp_path, kind):
    frame = cohort(120, 30).assign(who=np.arange(120), copies=6, start=0.0, last=True)
    options = {
        "weights": {"weights": "copies"},
        "strata": {"strata": "family"},
        "start-stop": {"entry": "start", "id": "who"},
        "start-stop without id": {"entry": "start"},
    }.get(kind, {})
    frame["time"] = np.ceil(frame.time / 365) if kind == "tied" else frame.time + frame.who / 997
    frame = split_in_four(frame) if "entry" in options else frame
    loaded = reloaded(fit_of(frame, "cox", terms=COLUMNS, **options), tmp_path)
    baseline, patients = loaded._predictor("best").event.baseline.steps, frame[frame["last"]]
    groups = patients.groupby("family") if kind == "strata" else [("all", patients)]
    for stratum, (_, members) in enumerate(groups):
        steps = slice(*baseline.starts[stratum : stratum + 2])
        assert len(baseline.time[steps]) >= 1
        for begin, end in zip(baseline.begin[steps], baseline.time[steps], strict=True):
            assert members.time[members.y == 1].between(begin, end, inclusive="right").sum() >= 5
        assert (members.time > baseline.last_time[stratum]).sum() >= 5 - (
            members.time == baseline.last_time[stratum]
        ).sum()
    if kind != "tied":
        assert not np.isin(frame.time, contents(tmp_path / "fit")[1]).any()


def test_small_strata_have_no_curve_and_no_name(tmp_path):
    frame = cohort(100, 2)
    frame.loc[:59, "family"] = "large"
    fit = fit_of(frame, "cox", strata="family")
    loaded = reloaded(fit, tmp_path)
    assert "family-" not in contents(tmp_path / "fit")[0] + fit.report_html()
    assert loaded.survival(frame.head(1), [300]).survival.notna().all()
    with pytest.raises(bs.InputError, match="20 of 21, whose patients are so few"):
        loaded.survival(frame.tail(1), [300])
    pd.testing.assert_frame_equal(loaded.predict(frame), fit.predict(frame))
    assert str(loaded) == str(fit)


@pytest.mark.parametrize("options", [{"strata": "family"}, {}])
def test_a_fit_with_no_curve_at_all_does_the_rest(tmp_path, options):
    frame = cohort(80 if options else 9, 2)
    loaded = reloaded(fit_of(frame, "cox", terms=["age", "sex"], **options), tmp_path)
    with pytest.raises(bs.InputError, match="give them away"):
        loaded.survival(frame.head(1))
    assert loaded.effect("age").notna().all(axis=None) and "age" in loaded.equation("full").index
    assert "give them away" in loaded.report_html()


def test_past_the_limit_a_loaded_fit_says_why(tmp_path):
    pbc, loaded = bs.datasets.pbc(), reloaded(pbc_fit(), tmp_path)
    assert 5 <= (pbc.time > loaded.follow_up).sum() < 10
    with pytest.warns(UserWarning, match="still at risk"):
        found = loaded.survival(pbc.head(1), [1000, loaded.follow_up + 1])
    assert found.survival.isna().tolist() == [False, True]


@pytest.mark.parametrize("kind", ["days", "whole years", "closed at five years", "visits", "large"])
def test_loaded_curves_stay_close_while_thirty_are_at_risk(tmp_path, kind):
    pbc, visits = bs.datasets.pbc(), np.array([0.25, 0.7, 1.3, 2.9, 4.1, 7.7, 13.0])
    frame = {
        "days": pbc,
        "whole years": pbc.assign(time=np.ceil(pbc.time / 365)),
        "closed at five years": pbc.assign(time=pbc.time.clip(upper=1825), death=pbc.death * (pbc.time <= 1825)),
        "visits": pbc.assign(time=visits[np.searchsorted(visits, pbc.time / 365)].clip(0.7)),
        "large": follow_up(2000, grain=1e4).rename(columns={"y": "death"}).drop(columns=["start", "copies"]),
    }[kind]
    fit = pbc_fit() if kind == "days" else bs.cox(frame, time="time", event="death")
    end, rows = np.sort(frame.time)[-30], frame.head(60)
    times = np.union1d(np.linspace(0, end, 40), frame.time[frame.time <= end][:150])
    errors = (reloaded(fit, tmp_path).survival(rows, times).survival - fit.survival(rows, times).survival).abs()
    # One early death moves the sickest patients' curves by over 0.04, and a step holds five.
    assert errors.notna().all() and errors.quantile(0.98) < 0.02 and errors.max() < 0.08


@pytest.mark.parametrize("kind", ["cox", "gaussian", "decision"])
def test_no_extreme_value_is_saved_or_reported(tmp_path, kind):
    frame = table("binomial" if kind == "decision" else kind, 150)[
        lambda rows: rows.filter(regex="x0|x2|time|y").columns
    ]
    frame["x0"] = (50 + 10 * frame.x0).round(3)
    frame["time"] = frame.get("time", 0) + np.sqrt(np.arange(2, 152)) / 77
    terms = "spline(x0) + x2"
    if kind == "decision":
        fit = bs.maximize_utility(
            frame, response="y", terms=terms, costs={"x0": 0, "x2": 0}, payoffs=(9, 0, 0, 9), splits=5
        )
    else:
        fit = fit_of(frame, kind, terms=terms)
    loaded, page = reloaded(fit, tmp_path), re.sub(r"<svg.*?</svg>", "", fit.report_html(), flags=re.S)
    numbers = contents(tmp_path / "fit")[1]
    assert "spline(x0)" in page
    for value in [frame.x0.min(), frame.x0.max(), *([frame.time.min(), frame.time.max()] if kind == "cox" else [])]:
        assert not np.isclose(numbers, value, rtol=1e-6, atol=0).any() and f"{value:.6g}" not in page
    assert fit.encoder.recipes["spline(x0)"][0].knots[-1] == frame.x0.max()
    inner = frame[frame.x0.between(*frame.x0.quantile([0.05, 0.95]))]
    np.testing.assert_allclose(loaded.predict(inner).iloc[:, 0], fit.predict(inner).iloc[:, 0], atol=0.03)


@pytest.mark.parametrize("n", [6, 11, 21])
def test_a_tiny_table_shows_none_of_its_values(tmp_path, n):
    frame = table("gaussian", n, 3)[["x0", "x2", "y"]]
    fit = fit_of(frame, "gaussian")
    variable = reloaded(fit, tmp_path).encoder.variables["x0"]
    assert not np.isin(frame, contents(tmp_path / "fit")[1]).any()
    assert n < 10 or min((frame.x0 < variable.low + 0.1).sum(), (frame.x0 > variable.high - 0.1).sum()) >= 5


def test_a_first_format_file_is_saved_again_only_if_that_is_safe(tmp_path):
    for name, reason in [("cox", "a step for each event"), ("gaussian", "percentiles")]:
        old = bs.load(FORMAT_1 / f"format-1-{name}.bayesift")
        with pytest.raises(bs.InputError, match=f"cannot be saved again.*{reason}"):
            old.save(tmp_path / "fit")
        assert not (tmp_path / "fit").exists()
    assert "can give single patients away" in old.report_html()
    old = bs.load(FORMAT_1 / "format-1-poisson.bayesift")
    pd.testing.assert_frame_equal(reloaded(old, tmp_path).coefficients(), old.coefficients())


def test_a_note_does_not_quote_a_patients_name(tmp_path):
    frame = cohort(60, 60).assign(family=[f"Müller-Lüdenscheidt {k}" for k in range(60)])
    frame.to_csv(tmp_path / "rows.csv", index=False, encoding="cp1252")
    fit = fit_of(tmp_path / "rows.csv", "cox", terms=COLUMNS)
    assert "denscheidt" in " ".join(fit.notes)
    fit.save(tmp_path / "fit")
    assert "denscheidt" not in contents(tmp_path / "fit")[0] + fit.report_html()
