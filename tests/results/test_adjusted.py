"""Adjusted effects, survival times and conditional survival, against plain twins and R."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import run_r

import bayesift as bs
from bayesift.cli import main

ENDS = ["estimate", "lower", "upper"]


def confounded(n=600, seed=0, bent=False, effect=lambda frame: 0.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 6))).add_prefix("x").assign(old=rng.integers(2, size=n))
    confounder = frame.x0**2 - 1 if bent else frame.x0
    frame["trt"] = 1 * (1.2 * confounder + rng.logistic(size=n) > 0)
    eta = 0.05 * confounder + 0.7 * frame.x1 + effect(frame) * frame.trt
    event, end = rng.exponential(np.exp(-eta)), rng.uniform(0, 3, n)
    return frame.assign(time=np.minimum(event, end), event=1 * (event < end))


def cox(frame, **options):
    return bs.cox(frame, time="time", event="event", **{"always": "trt"} | options)


def measure(effect, name):
    return effect.table[effect.table.measure == name].set_index("group")


@pytest.fixture(scope="module")
def study():
    frame = confounded()
    return frame, cox(frame)


def test_a_confounder_that_the_outcome_hardly_shows_is_kept(study):
    _, fit = study
    effect = fit.adjusted_effect("trt")
    assert fit.inclusion.probability["x0"] < 0.25
    assert effect.confounders.reason["x0"] == "predicts trt" and "the outcome" in effect.confounders.reason["x1"]
    own = fit.ratios(list(effect.confounders.index)).loc["trt", ["ratio", "lower", "upper"]].to_numpy(float)
    np.testing.assert_allclose(fit.contrasts().loc["trt", ["effect", "lower", "upper"]].to_numpy(float), own)
    np.testing.assert_allclose(measure(effect, "ratio")[ENDS].iloc[0], own, 0.01)
    assert fit.ratios().ratio["trt"] != pytest.approx(own[0], abs=0.005)
    assert f"{own[0]:.2f} ({own[1]:.2f} to {own[2]:.2f})" in str(fit)


def test_a_confounder_that_bends_is_kept_with_its_curve():
    assert "curve(x0)" in cox(confounded(bent=True), curves=True).adjusted_effect("trt").confounders.index


def test_differences_are_means_over_the_rows_of_two_predictions(study):
    frame, fit = study
    effect, times = fit.adjusted_effect("trt", times=[1.0]), np.linspace(0, 1, 201)
    model = list(effect.confounders.index)
    treated, untreated = (fit.risk(frame.assign(trt=k), times, model).groupby("time").risk.mean() for k in (1, 0))
    difference = (treated - untreated).to_numpy()
    assert measure(effect, "difference").estimate.item() == pytest.approx(difference[-1], abs=5e-4)
    assert measure(effect, "restricted_mean").estimate.item() == pytest.approx(-difference.mean(), abs=5e-4)


def test_the_risk_difference_is_that_of_r():
    """R standardises the same Cox model by hand."""
    frame = bs.datasets.rotterdam()[["dtime", "death", "hormon", "age", "meno", "grade", "nodes"]]
    effect = bs.cox(frame, time="dtime", event="death", always="hormon").adjusted_effect("hormon", times=1825)
    code = f"""fit <- coxph(Surv(dtime, death) ~ hormon + {" + ".join(effect.confounders.index)}, d)
    risk <- function(k) 1 - mean(summary(survfit(fit, transform(d, hormon = k), se.fit = FALSE), times = 1825)$surv)
    c(exp(coef(fit))[["hormon"]], risk(1) - risk(0))"""
    np.testing.assert_allclose(effect.table.estimate[:2], run_r(code, frame), atol=0.002)


def test_subgroups_have_their_own_effects_and_an_interaction_names_them():
    frame = confounded(2000, effect=lambda frame: -0.8 * frame.old)
    separate = measure(cox(frame).adjusted_effect("trt", by="old"), "ratio")
    assert separate.index.tolist() == ["all", "0", "1"]
    assert separate.lower["0"] < 1 < separate.upper["0"] and separate.lower["1"] < np.exp(-0.8) < separate.upper["1"]
    fit = cox(frame, always="trt*old")
    together = measure(fit.adjusted_effect("trt", by="old"), "ratio").estimate[["0", "1"]]
    assert "trt" not in fit.contrasts().index
    np.testing.assert_allclose(fit.contrasts().effect[["trt, where old = 0", "trt, where old = 1"]], together, 1e-6)
    np.testing.assert_allclose(together, separate.estimate[["0", "1"]], 0.1)


def test_levels_and_doses_in_a_linear_model():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"age": rng.normal(60, 10, 900), "noise": rng.normal(size=900)})
    frame["arm"] = np.array(["a", "b", "c"])[np.digitize(frame.age + 15 * rng.normal(size=900), [52, 68])]
    frame["y"] = frame.arm.map({"a": 0, "b": 1, "c": 3}) + 0.1 * frame.age + rng.normal(size=900)
    fit = bs.glm(frame, response="y", family="gaussian", exclude="noise")
    x = np.column_stack([np.ones(900), frame.arm == "b", frame.arm == "c", frame.age])
    _, b, c, slope = np.linalg.lstsq(x, frame.y, rcond=None)[0]
    arms = measure(fit.adjusted_effect("arm"), "difference")
    assert arms.value.tolist() == ["b", "c"] and arms.estimate.to_numpy() == pytest.approx([b, c], abs=0.02)
    assert fit.adjusted_effect("arm", ["c", "b"]).table.estimate[0] == pytest.approx(b - c, abs=0.02)
    assert fit.adjusted_effect("age", [50, 70]).table.estimate[0] == pytest.approx(20 * slope, abs=0.02)


def test_a_difference_is_averaged_over_the_clusters():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(
        {"centre": np.arange(4000) % 200, "trt": rng.integers(2, size=4000), "x": rng.normal(size=4000)}
    )
    frame["y"] = 1 * (rng.random(4000) < special.expit(1.5 * rng.normal(size=200)[frame.centre] + frame.trt - 0.5))
    found = measure(bs.glm(frame, response="y", cluster="centre").adjusted_effect("trt"), "difference").iloc[0]
    assert found.estimate == pytest.approx(np.diff(frame.groupby("trt").y.mean())[0], abs=0.02)
    assert found.upper - found.lower < 0.07


def test_groups_that_hardly_overlap_get_a_warning(study):
    frame, fit = study
    assert not fit.adjusted_effect("trt").warnings
    apart = cox(frame.assign(trt=1 * (frame.x0 + 0.3 * frame.x5 > 0)), exclude="x5")
    with pytest.warns(bs.InputWarning, match="hardly overlap"):
        apart.adjusted_effect("trt")
    assert "hardly overlap" in " ".join(apart.findings())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"column": "tr"}, "trt"),
        ({"values": [1]}, "reference"),
        ({"values": ["none", "some"]}, "trt"),
        ({"times": [99]}, "follow-up"),
        ({"times": [0]}, "above 0"),
        ({"by": "trt"}, "another column"),
        ({"by": "event"}, "before the outcome"),
    ],
)
def test_a_bad_request_is_refused(study, arguments, words):
    with pytest.raises(bs.InputError, match=words):
        study[1].adjusted_effect(**{"column": "trt"} | arguments)


def test_a_saved_fit_has_the_effects_but_no_small_subgroup(tmp_path):
    frame = confounded().sort_values("time", ascending=False, ignore_index=True)
    frame["site"] = np.where(frame.index.isin(frame[frame.event == 1].groupby("trt").head(4).index), "tiny", "large")
    fit = cox(frame, exclude="site")
    live = fit.adjusted_effect("trt", by="site").table
    fit.save(tmp_path / "fit")
    loaded = bs.load(tmp_path / "fit")
    pd.testing.assert_frame_equal(loaded.contrasts(), fit.contrasts())
    kept = live[live.group != "tiny"].reset_index(drop=True)
    pd.testing.assert_frame_equal(loaded.adjusted_effect("trt", by="site").table, kept)
    assert "tiny" in set(live.group) and "tiny" not in loaded.report_html()
    with pytest.raises(bs.InputError, match="needs the data"):
        loaded.adjusted_effect("x1")


def test_the_mean_and_the_median_are_those_of_the_curve(study):
    frame, fit = study
    new, times = frame.head(4).assign(x1=[-4, -0.5, 0.5, 2]), np.linspace(0, 2, 2001)
    found, curves = fit.survival_time(new, horizon=2), fit.survival(new, times)
    np.testing.assert_allclose(found.restricted_mean, 2 * curves.groupby("row").survival.mean(), atol=0.006)
    for name, band in {"median": "survival", "median_lower": "lower", "median_upper": "upper"}.items():
        crossing = curves[curves[band] <= 0.5].groupby("row").time.min().reindex(new.index)
        np.testing.assert_allclose(found[name], crossing, rtol=0.04)
    assert (found.restricted_mean_lower < found.restricted_mean).all() and np.isnan(found["median"][0])


def test_a_parametric_mean_runs_past_follow_up():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.normal(size=3000)})
    time = rng.exponential(10 * np.exp(0.5 * frame.x))
    fit = bs.parametric(frame.assign(time=np.minimum(time, 8), event=1 * (time < 8)), time="time", event="event")
    found = fit.survival_time({"x": 0.0}, horizon=100).iloc[0]
    assert found.extrapolated and found.restricted_mean_lower < 10 < found.restricted_mean_upper
    assert found["median"] == pytest.approx(fit.predict({"x": 0.0})["mean"].item(), rel=0.005)


def test_conditional_survival_is_a_ratio_of_survivals(study):
    frame, fit = study
    new = frame.head(2).assign(x1=[0, np.nan])
    plain = fit.survival(new, [0.5, 1.0, 1.5]).survival.to_numpy().reshape(2, 3)
    found = fit.survival(new, [0.2, 1.5], given=[0.5, 1.0]).survival.to_numpy().reshape(2, 2)
    np.testing.assert_allclose(found, np.column_stack([[1, 1], plain[:, 2] / plain.diagonal()]), atol=0.003)
    np.testing.assert_allclose(fit.risk(new, [1.5], given=[0.5, 1.0]).risk, 1 - found[:, 1], atol=1e-6)


def test_the_command_line_gives_the_same(study, tmp_path, capsys):
    frame, fit = study
    table, saved, out = (str(tmp_path / name) for name in ("table.csv", "fit", "out.csv"))
    frame.to_csv(table, index=False)
    analysis = ["cox", table, "--time", "time", "--event", "event", "--always", "trt", "--save", saved]
    assert main([*analysis, "--effect", "trt", "--effect-by", "old", "--effect-values", "1", "0", "--times", "1"]) == 0
    assert str(fit.adjusted_effect("trt", [1, 0], [1], "old")) in capsys.readouterr().out
    assert main(["predict", saved, table, "--survival-time", "--horizon", "2", "--output", out]) == 0
    np.testing.assert_allclose(pd.read_csv(out)["median"], bs.load(saved).survival_time(frame, 2)["median"], 1e-4)
    assert main(["predict", saved, table, "--times", "2", "--given", "1", "--output", out]) == 0
    np.testing.assert_allclose(pd.read_csv(out).survival, bs.load(saved).survival(frame, 2, given=1).survival, 1e-4)
