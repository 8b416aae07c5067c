"""Blanks that are no ordinary unknowns: those that do not apply, those typed once, and those that are news."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayesift as bs
from bayesift.data.prepare import response_study

QUICK = {"search": bs.Auto(tolerance=0.05)}
GAUSSIAN = {"response": "y", "family": "gaussian"}


def drinkers(n=600, seed=0):
    """Only drinkers have units and a favourite drink. Both matter, and drinking does not beyond them."""
    rng = np.random.default_rng(seed)
    drinks, units, spirits = rng.random(n) < 0.45, rng.gamma(3, 5, n).round() + 1, rng.random(n) < 0.3
    frame = pd.DataFrame({"drinks": np.where(drinks, "yes", "no"), "age": rng.normal(50, 10, n).round()})
    frame["units"] = np.where(drinks, units, np.nan)
    frame["favourite"] = np.where(drinks, np.where(spirits, "spirits", "beer"), None)
    return frame.assign(y=drinks * (0.08 * units + spirits) + rng.normal(size=n))


def test_a_column_acts_only_where_it_applies(tmp_path):
    frame = drinkers()
    by_hand = frame.fillna({"units": 0, "favourite": "beer"})
    fit, twin = bs.glm(frame, **GAUSSIAN), bs.glm(by_hand, **GAUSSIAN)
    pd.testing.assert_frame_equal(fit.inclusion, twin.inclusion)
    assert fit.gaps.empty and fit.median_model == ("units", "favourite")
    assert sum("not to apply" in note for note in fit.notes) == 2
    new = pd.DataFrame({"drinks": ["No", "yes"], "age": 50, "units": None, "favourite": [None, "beer"]})
    expected = twin.predict(new.assign(units=[0, frame["units"].mean()], favourite="beer"))
    fit.save(tmp_path / "fit")
    for result in (fit, bs.load(tmp_path / "fit")):
        found = result.predict(new)
        np.testing.assert_allclose(found.loc[0], expected.loc[0], atol=0.02)
        # A drinker's blank is unknown, and is drawn from the drinkers alone.
        assert found["mean"][1] == pytest.approx(expected["mean"][1], abs=0.08) and found["lower"][1] > 0.1


def test_true_gaps_beside_blanks_that_do_not_apply():
    frame, rng = drinkers(1500).drop(columns="favourite"), np.random.default_rng(1)
    gappy = frame.assign(**{name: frame[name].mask(rng.random(1500) < 0.2) for name in ("units", "drinks")})
    # A few who do not drink have typed 0.
    gappy.loc[(gappy["drinks"] == "no") & (rng.random(1500) < 0.1), "units"] = 0
    fit = bs.glm(gappy, **GAUSSIAN, **QUICK, always=["units", "drinks"])
    effect = fit.coefficients().loc["units"]
    whole = bs.glm(frame, **GAUSSIAN, always=["units", "drinks"]).coefficients().loc["units", "mean"]
    assert effect["mean"] == pytest.approx(whole, abs=1.5 * effect["sd"])
    imputation = fit._state.analysis.imputation
    gaps = imputation.study.gaps.filled(imputation.tables[0]).only(["drinks", "units"])
    both = gaps.missing.all(axis=0)
    assert (gaps.cells[0, both] == 0).sum() > 50 and not gaps.cells[1, both & (gaps.cells[0] == 0)].any()


@pytest.mark.parametrize("term", ["onset", "log(onset)"])
def test_a_number_far_from_zero_does_not_stand_in_for_the_deciding_column(term):
    rng = np.random.default_rng(2)
    female = rng.integers(0, 2, 500)
    frame = pd.DataFrame({"female": female, "onset": np.where(female, rng.normal(50, 4, 500), np.nan)})
    fit = bs.glm(frame.assign(y=female + rng.normal(size=500)), **GAUSSIAN, terms=["female", term])
    assert fit.median_model == ("female",) and fit.inclusion["probability"]["female"] > 0.99


def test_blanks_at_random_are_neither_exempt_nor_filled_down():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        stage, unit = rng.integers(0, 5, 300), np.repeat(np.arange(75), 4)
        frame = pd.DataFrame({"stage": stage, "centre": unit % 3, "unit": unit, "y": rng.integers(0, 2, 300)})
        frame["steep"] = np.where(rng.random(300) < special.expit(3 * (stage - 2.5)), np.nan, rng.normal(size=300))
        frame["sparse"] = np.where(rng.random(300) < 0.8, np.nan, rng.normal(size=300))
        frame["unrecorded"] = np.where(frame["centre"] == 0, np.nan, rng.normal(size=300))
        study = response_study(frame, response="y", cluster="unit")
        assert not study.encoder.exemptions and not study.encoder.owners


def visits(seed=0):
    rng = np.random.default_rng(seed)
    patient, visit = np.repeat(np.arange(80), 3), np.tile(np.arange(3), 80)
    frame = pd.DataFrame({"patient": patient, "visit": visit, "height": rng.normal(size=80)[patient]})
    frame = frame.assign(sex=rng.choice(["F", "M"], 80)[patient], pulse=rng.normal(size=240))
    return frame.assign(y=frame["height"] + rng.normal(size=80)[patient] + rng.normal(size=240))


def test_a_value_typed_once_is_its_subjects(tmp_path):
    whole = visits()
    # The first row is a baseline form, with no outcome.
    whole["y"] = whole["y"].where(whole["visit"] > 0)
    once = whole.assign(**{name: whole[name].where(whole["visit"] == 0) for name in ("height", "sex")})
    fit, twin = (bs.glm(frame, **GAUSSIAN, cluster="patient", exclude="visit") for frame in (once, whole))
    pd.testing.assert_frame_equal(fit.inclusion, twin.inclusion)
    fit.save(tmp_path / "fit")
    np.testing.assert_allclose(bs.load(tmp_path / "fit").predict(once[:6]), twin.predict(whole[:6]), atol=0.05)


def test_the_same_for_start_stop_rows_whose_other_gaps_stay_unknown():
    frame = visits().drop(columns="y").rename(columns={"visit": "start"})
    frame = frame.assign(time=frame["start"] + 1, event=(frame["start"] == 2) & (frame["patient"] % 2 == 0))
    frame = frame.assign(height=frame["height"].where(frame["start"] == 0), pulse=frame["pulse"][::2])
    fit = bs.cox(frame, time="time", event="event", entry="start", id="patient", informative=[], **QUICK)
    assert fit.gaps["missing"].to_dict() == {"pulse": 120}


def ordered_for_the_sick(n=600, seed=0):
    rng = np.random.default_rng(seed)
    sick, age = rng.random(n) < 0.35, rng.normal(size=n)
    troponin = np.where(rng.random(n) < np.where(sick, 0.9, 0.1), rng.normal(size=n) + sick, np.nan)
    return pd.DataFrame({"troponin": troponin, "age": age, "y": rng.binomial(1, special.expit(2.5 * sick - 2))})


def test_blanks_that_foretell_the_outcome_are_reported_until_the_user_has_spoken(tmp_path):
    frame, blank = ordered_for_the_sick(), {"troponin": None, "age": 0}
    fit = bs.glm(frame, response="y", **QUICK)
    assert "'troponin'" in fit.warnings[0] and "informative=['troponin']" in fit.warnings[0]
    fit.save(tmp_path / "fit")
    for result in (fit, bs.load(tmp_path / "fit")):
        with pytest.warns(bs.InputWarning, match="foretold"):
            result.predict(blank)
    answered = bs.glm(frame, response="y", informative=[], **QUICK)
    with warnings.catch_warnings(action="error"):
        fit.predict(blank | {"troponin": 1})
        answered.predict(blank)
    assert not answered.warnings
    pd.testing.assert_frame_equal(answered.inclusion, fit.inclusion)


def test_a_blank_that_is_news_has_an_effect_of_its_own(tmp_path):
    frame = ordered_for_the_sick()
    fit = bs.glm(frame, response="y", informative="troponin", **QUICK)
    assert fit.inclusion["probability"]["missing(troponin)"] > 0.99 and not fit.warnings
    assert "missing(troponin)" in fit.report_html() and fit.validate(2).scores["auc"]["average"] > 0.68
    observed = frame["y"].groupby(frame["troponin"].isna()).mean()
    fit.save(tmp_path / "fit")
    for result in (fit, bs.load(tmp_path / "fit")):
        predicted = result.predict(frame)["mean"].groupby(frame["troponin"].isna()).mean()
        np.testing.assert_allclose(predicted, observed, atol=0.025)
    with pytest.raises(bs.InputError, match="impute"):
        bs.glm(frame, response="y", informative="troponin", missing="median")


def test_a_factors_blank_may_be_news_and_a_complete_column_has_none():
    frame = ordered_for_the_sick()
    frame["troponin"] = pd.cut(frame["troponin"], [-9, 0, 1, 9], labels=["low", "middle", "high"])
    fit = bs.glm(frame, response="y", informative=["troponin", "age"], **QUICK)
    assert list(fit.inclusion.index) == ["troponin", "age", "missing(troponin)"]
    blank, low = fit.predict(pd.DataFrame({"troponin": [None, "low"], "age": 0}))["mean"]
    assert blank < 0.2 < low


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_blanks_that_follow_another_column_are_no_news(family):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        age, marker = rng.normal(size=(2, 1000))
        y = rng.binomial(1, special.expit(age + marker)) if family == "binomial" else rng.poisson(np.exp(marker + age))
        marker[rng.random(1000) < special.expit(2 * age)] = np.nan
        frame = pd.DataFrame({"age": age, "marker": marker, "y": y})
        assert not bs.glm(frame, response="y", family=family, **QUICK).encoder.telling_blanks
