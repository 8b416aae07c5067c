"""Marked patients are planted, every feature is used, and every number and word that is shared is searched for them."""

import base64
import html
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from results.made_up import fit_of

import bayesift as bs
from bayesift.data.study import Study
from bayesift.storage.sharing import check_shareable

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.InputWarning")

DOSE, DAY = 37.2519, 313.0
WORDS = ["Zyxwv", "suicide", "Qjkhg", "ward-", "patient-"]
TERMS = "spline(age) + marker + dose + syndrome + stage + carrier + stage:smoker + smoker"


def planted(seed=0, n=260):
    """Every measurement has all its digits, so that none can be met by chance."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.normal(60, 9, n), "marker": rng.lognormal(2, 0.7, n), "dose": 0.0, "carrier": 0})
    frame["stage"], frame["smoker"] = rng.choice(["I", "II", "III"], n), rng.binomial(1, 0.4, n)
    frame["syndrome"], frame["ward"] = rng.choice(["A", "B"], n), [f"ward-{k % 8}" for k in range(n)]
    eta = 0.05 * (frame.age - 60) + 0.8 * np.log(frame.marker / 7) + 0.6 * (frame.stage == "III")
    ends = np.array([rng.exponential(400 * np.exp(-eta)), rng.exponential(1500, n), rng.uniform(50, 1200, n)])
    frame["time"], frame["status"] = ends.min(axis=0), np.array(["relapse", "died", "censored"])[ends.argmin(axis=0)]
    frame["y"] = 1 * (rng.logistic(size=n) < eta)
    frame.loc[7, "dose"], frame.loc[[8, 9], "carrier"] = DOSE, 1
    frame.loc[10, "syndrome"], frame.loc[[11, 12], "syndrome"] = "Zyxwv", "Qjkhg"
    frame.loc[13, ["time", "status"]] = DAY + 0.3712, "suicide"
    return frame.set_axis([f"patient-{k}" for k in range(n)])


def everything(kind, frame):
    """A fit that has used every feature that it has."""
    prices = dict.fromkeys(frame, 0.01)
    if kind == "decision":
        fit = bs.maximize_utility(frame, response="y", terms=TERMS, costs=prices, payoffs=(9, 0, 0, 9), splits=5)
        return fit, [fit.validate(data=planted(1)), fit.validate(2)]
    options = {"terms": TERMS, "always": ["dose", "syndrome"], "curves": "marker", "costs": prices}
    if kind == "cox":
        fit = bs.cox(frame, time="time", event="status", event_value="relapse", varying="marker", **options)
    else:
        gappy = frame.assign(age=frame.age.mask(np.arange(len(frame)) % 9 == 2))
        fit = bs.glm(gappy, response="y", search=bs.Gibbs(sweeps=20), **options)
    fit.points("median")
    fit.sensitivity(evidence=["bic"], model_prior=[])
    return fit, [fit.validate(data=planted(1))]


def in_file(path):
    with zipfile.ZipFile(path) as file:
        text = file.read("bayesift.json").decode()
        numbers = [np.load(file.open(name)).ravel() for name in file.namelist() if name.endswith(".npy")]
    json.loads(text, parse_float=lambda number: numbers.append([float(number)]))
    return text, np.concatenate(numbers).astype(float)


def in_report(page):
    """With the text of its figures."""
    figures = [base64.b64decode(code).decode() for code in re.findall(r"base64,([^\"]+)", page)]
    labels = [label for figure in figures for label in re.findall(r"<text[^>]*>([^<]*)", figure)]
    assert len(figures) > 3 and labels
    text = html.unescape(" ".join([re.sub(r"base64,[^\"]+", "", page), *labels]))
    return text, np.array([float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*\.\d+", text)])


def nearest(numbers, secrets):
    """The least relative distance between any of the numbers and any of the secrets."""
    known = np.sort(np.abs(numbers[np.isfinite(numbers)]))
    place = np.clip(np.searchsorted(known, secrets), 1, len(known) - 1)
    return np.min(np.minimum(np.abs(known[place] - secrets), np.abs(known[place - 1] - secrets)) / secrets)


@pytest.mark.parametrize("kind", ["cox", "binomial", "decision"])
def test_no_marked_patient_is_in_a_file_or_a_report(kind, tmp_path):
    frame = planted()
    fit, (external, *_) = everything(kind, frame)
    fit.save(tmp_path / "fit")
    loaded, n = bs.load(tmp_path / "fit"), len(frame)
    # A column that one patient has gives that value away through its mean or its standard deviation.
    secrets = np.concatenate([*frame[["age", "marker", "time"]].T.to_numpy(), DOSE / np.array([1, n, np.sqrt(n)])])
    if kind == "binomial":
        secrets = np.append(secrets, fit.predict(planted(1))["mean"])
    for text, numbers in (in_file(tmp_path / "fit"), in_report(fit.report_html()), in_report(loaded.report_html())):
        assert not [word for word in WORDS if word in text] and "37.25" not in text
        assert nearest(numbers[numbers != numbers.astype(np.float32)], secrets) > 1e-11
        assert nearest(numbers, np.array([DOSE, DAY + 0.3712])) > 1e-5
    assert "(n = 1)" not in fit.report_html() and "pool the rare levels of 'syndrome'" in " ".join(loaded.notes)

    # Between two thresholds, the change in net benefit tells how many had the event, and how many did not.
    def lone_steps(found):
        using, harm = found.net_benefit.columns[0], found.net_benefit.index / (1 - found.net_benefit.index)
        benefit, harm = found.net_benefit[using].to_numpy() * n, harm.to_numpy()
        events, others = np.meshgrid(np.arange(n), np.arange(n))
        exact = [np.abs(events - others * h - b).min() < 1e-9 for b, h in zip(benefit[20:70], harm[20:70], strict=True)]
        return np.mean(exact)

    if kind != "cox":
        (saved,) = [found for found in loaded.validations if found.design == external.design]
        assert lone_steps(external) == 1 and lone_steps(saved) < 0.2
        np.testing.assert_allclose(saved.net_benefit[:0.8], external.net_benefit[:0.8], atol=0.05)


def test_a_background_is_saved_as_two_numbers_a_column_and_none_is_a_lone_patients(tmp_path):
    frame = planted(n=131).drop(columns=["time", "status", "ward"])
    genes = pd.DataFrame(np.random.default_rng(1).normal(size=(131, 150)), frame.index).add_prefix("gene")
    fit = bs.glm(frame.join(genes), response="y", search=bs.Gibbs(sweeps=20))
    fit.save(tmp_path / "fit")
    loaded, (text, numbers) = bs.load(tmp_path / "fit"), in_file(tmp_path / "fit")
    assert {"dose", "carrier"} <= set(fit.needs()) and {"dose", "carrier"}.isdisjoint(loaded.needs())
    assert not [word for word in WORDS if word in text] and nearest(numbers, np.array([DOSE])) > 1e-5
    background = loaded._predictor(None).event.mixture.background
    assert {values.shape for values in vars(background).values()} == {background.columns.shape}
    new = frame.join(genes).query("syndrome in ['A', 'B'] and dose == 0 and carrier == 0")
    np.testing.assert_allclose(loaded.predict(new)["mean"], fit.predict(new)["mean"], atol=0.05)


def test_a_validation_by_the_clusters_names_none_of_them(tmp_path):
    fit = fit_of(planted(), "gaussian", terms="age", cluster="ward")
    assert "ward-3" in fit.validate(by="ward").groups.group.tolist()
    fit.save(tmp_path / "fit")
    assert "ward-" not in in_file(tmp_path / "fit")[0] + in_report(fit.report_html())[0]


def test_a_rare_cause_has_one_even_hazard_and_no_name(tmp_path):
    frame = planted()
    fit = bs.cox(frame, time="time", event="status", event_value="relapse", terms="age + marker")
    fit.save(tmp_path / "fit")
    loaded, new, times = bs.load(tmp_path / "fit"), frame.head(3), [200, DAY, DAY + 1, 600]
    assert list(loaded.causes) == ["died", "rare value 1"]
    hazard = -np.log(loaded.causes["rare value 1"].survival(new.head(1), times).survival)
    np.testing.assert_allclose(hazard / times, hazard[0] / times[0], rtol=0.05)
    np.testing.assert_allclose(loaded.risk(new, times).risk, fit.risk(new, times).risk, atol=0.04)


def test_rare_levels_are_predicted_as_one_with_a_warning(tmp_path):
    frame = planted()
    frame.loc[frame.index[20:26], ["syndrome", "y"]] = [["C", 1], ["C", 1], ["D", 1], ["D", 1], ["E", 1], ["E", 0]]
    fit_of(frame, "binomial", terms="age + syndrome", always="syndrome").save(tmp_path / "fit")
    loaded, is_rare = bs.load(tmp_path / "fit"), ~frame.syndrome.isin(["A", "B"])
    by_hand = fit_of(
        frame.assign(syndrome=frame.syndrome.mask(is_rare, "Z")), "binomial", terms="age + syndrome", always="syndrome"
    )
    with pytest.warns(bs.InputWarning, match="'Zyxwv'.*does not name"):
        found = loaded.predict(frame[is_rare], "full")
    np.testing.assert_allclose(found, by_hand.predict(frame[is_rare].assign(syndrome="Z"), "full"), atol=1e-6)


@pytest.mark.parametrize("cell", [("a", "u"), ("b", "u"), ("b", "v")])
def test_an_interaction_does_not_give_the_outcome_of_a_patient_alone_in_a_cell(cell, tmp_path):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"arm": rng.choice(["a", "b"], 200), "site": rng.choice(["u", "v"], 200)})
    frame["y"] = rng.normal(size=200)
    in_cell = (frame.arm == cell[0]) & (frame.site == cell[1])
    alone = frame[in_cell].head(1).assign(y=9.0)
    fit = bs.glm(pd.concat([frame[~in_cell], alone]), response="y", family="gaussian", terms="arm * site")
    assert fit.predict(alone, using="full")["mean"].item() > 7
    fit.save(tmp_path / "fit")
    assert bs.load(tmp_path / "fit").predict(alone, using="full")["mean"].item() < 1.5


def test_counts_of_identical_rows_are_patients(tmp_path):
    table = pd.DataFrame({"group": list("aabbcc"), "y": [0, 1] * 3, "n": [40, 10, 30, 30, 9, 50]})
    fit = fit_of(table, "binomial", weights="n")
    fit.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(bs.load(tmp_path / "fit").predict(table), fit.predict(table))


def test_what_is_not_on_the_list_is_not_written():
    with pytest.raises(TypeError, match="Study is not on the list"):
        check_shareable({Study})


def test_a_private_copy_is_the_very_same_fit(tmp_path):
    frame = planted().assign(note=lambda rows: [1, "two"] * (len(rows) // 2))
    options = {"terms": "spline(age) + marker + stage", "strata": "smoker", "costs": dict.fromkeys(frame, 0.01)}
    fit = bs.cox(frame, time="time", event="status", event_value="relapse", **options)
    checked = fit.validate(2)
    fit.save(tmp_path / "fit", with_data=True)
    loaded = bs.load(tmp_path / "fit")
    assert loaded.has_data and "private copy" in loaded.notes[-1] and str(loaded) == str(fit)
    for member in (
        lambda own: own.risk(frame.head(15), [100, 300]),
        lambda own: own.causes["suicide"].survival(frame.head(2)),
        lambda own: own.coefficients(["spline(age)", "stage"]),
        lambda own: own.characteristics().table,
        lambda own: own.frontier(),
        lambda own: own.validate(by="note").scores,
    ):
        pd.testing.assert_frame_equal(member(loaded), member(fit))
    pd.testing.assert_frame_equal(loaded.validations[0].net_benefit, checked.net_benefit)

    loaded.save(tmp_path / "shared")
    assert "suicide" not in in_file(tmp_path / "shared")[0]
    with pytest.raises(bs.InputError, match="needs the data"):
        bs.load(tmp_path / "shared").save(tmp_path / "again", with_data=True)


def test_a_private_copy_of_a_decision_can_still_be_validated(tmp_path):
    frame = planted()
    options = {"costs": dict.fromkeys(frame, 0.01), "payoffs": (9, 0, 0, 9), "splits": 5}
    decision = bs.maximize_utility(frame, response="y", terms="age + marker + syndrome", **options)
    decision.save(tmp_path / "fit", with_data=True)
    loaded = bs.load(tmp_path / "fit")
    pd.testing.assert_frame_equal(loaded.predict(frame), decision.predict(frame))
    pd.testing.assert_frame_equal(loaded.validate(3).scores, decision.validate(3).scores)
    pd.testing.assert_frame_equal(loaded.sensitivity(), decision.sensitivity())
