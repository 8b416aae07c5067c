"""Clusters and matched sets, from the table to predictions, validation and the saved file."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from engine.grouped_tables import TERMS, clustered, clustered_fit, matched
from scipy import special
from support import run_r

import bayesift as bs
from bayesift.assess.folds import Folds
from bayesift.cli import main

NEW = pd.DataFrame({"within": [-1.0, 0.0, 1.5], "between": 0.0, "noise": 0.0})


def text_of(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_a_probability_is_the_mean_over_new_clusters_and_its_interval_spans_them():
    found = clustered_fit(clustered("binomial", 600, 8, sd=1.5), "binomial").predict(NEW)
    risks = special.expit(0.7 * NEW[["within"]].to_numpy() + 1.5 * special.ndtri(np.linspace(0.0005, 0.9995, 1000)))
    expected = np.column_stack([risks.mean(axis=1), *np.quantile(risks, [0.025, 0.975], axis=1)])
    np.testing.assert_allclose(found, expected, atol=0.04)


def test_survival_is_the_mean_over_new_clusters_and_is_calibrated():
    fit = clustered_fit(clustered("cox", 600, 4, sd=1.0), "cox")
    expected = 1 / (1 + 2 * np.exp(0.7 * NEW["within"]))
    np.testing.assert_allclose(fit.survival(NEW, times=[2])["survival"], expected, atol=0.04)
    scores = fit.validate(data=clustered("cox", 1500, 2, seed=1, sd=1.0)).scores.loc["average"]
    np.testing.assert_allclose(scores[["calibration_slope", "observed_expected"]], 1, atol=0.12)
    assert fit.points(times=[1]).agreement > 0.9


@pytest.mark.parametrize("family", ["cox", "gaussian"])
def test_a_saved_fit_predicts_alike_and_holds_nothing_of_any_cluster(family, tmp_path):
    sizes = []
    for clusters in (5, 300):
        frame = clustered(family, clusters, 600 // clusters, sd=0.3)
        fit = clustered_fit(frame, family, terms=["within"])
        if clusters == 5:
            assert len(fit.validate(by="centre").groups) == 15
        fit.save(tmp_path / "fit")
        assert b"ward" not in text_of(tmp_path / "fit")
        loaded = bs.load(tmp_path / "fit")
        pd.testing.assert_frame_equal(loaded.predict(NEW), fit.predict(NEW))
        if family == "cox":
            np.testing.assert_allclose(loaded.survival(NEW, [1.0]), fit.survival(NEW, [1.0]), atol=0.03)
        sizes.append(len(text_of(tmp_path / "fit")))
    assert "in 300 clusters" in loaded.sample_size and sizes[1] < 1.2 * sizes[0]
    assert "300 clusters (centre)" in loaded.report_html()


def test_folds_keep_clusters_and_sets_whole_whatever_the_weights():
    frame = clustered("poisson", 12, 5).assign(n=3, half=np.arange(60) % 2)
    fits = (
        clustered_fit(frame, "poisson", weights="n"),
        bs.glm(frame.assign(y=frame["half"]), response="y", matched="centre", weights="n", terms=TERMS),
    )
    for fit in fits:
        folds = Folds(fit._state.analysis.study, 4, seed=0)
        held = pd.DataFrame([folds.held_out(fold) for fold in range(4)]).T.groupby(frame["centre"]).mean()
        assert held.isin([0, 3]).all(axis=None) and (held.sum(axis=1) == 3).all()
        with pytest.raises(bs.InputError, match="rows together"):
            fit.validate(by="half")


def test_a_matched_fit_predicts_log_odds_and_is_validated_within_sets(tmp_path):
    frame = matched(150, 3, 1)
    fit = bs.glm(frame, response="y", matched="pair")
    assert fit.ratio_name == "odds ratio" and "150 matched sets" in fit.sample_size
    rows = pd.DataFrame({"exposure": [0.0, 1.0], "noise": 0.0})
    slope = fit.coefficients("best").loc["exposure", "mean"]
    assert fit.predict(rows, "best")["mean"].diff().iloc[1] == pytest.approx(slope, abs=0.005)
    assert fit.validate().scores.loc["best", "log_score"] > np.log(1 / 3) + 0.1

    fit.save(tmp_path / "fit")
    assert b"set 1" not in text_of(tmp_path / "fit")
    loaded, other = bs.load(tmp_path / "fit"), matched(200, 4, 1, seed=1)
    scores = loaded.validate(data=other).scores.loc["best"]
    score = loaded.predict(other, "best")["mean"]
    chances = np.exp(score) / np.exp(score).groupby(other["pair"]).transform("sum")
    assert scores["log_score"] == pytest.approx(np.log(chances[other["y"] == 1]).mean(), abs=1e-4)
    assert scores["concordance"] == pytest.approx((score.groupby(other["pair"]).rank()[other["y"] == 1].mean() - 1) / 3)
    assert "conditional logistic regression models" in loaded.report_html()
    with pytest.raises(bs.InputError, match="fewer than 5 clusters or sets"):
        bs.glm(frame.head(9), response="y", matched="pair").save(tmp_path / "few")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cluster": "one"}, "one value"),
        ({"cluster": "row"}, "a different value on every row"),
        ({"matched": "row"}, "both a case and a control"),
        ({"matched": "centre", "family": "poisson"}, "for cases and controls"),
        ({"matched": "centre", "cluster": "one"}, "adds nothing"),
    ],
)
def test_groups_that_make_no_sense_are_refused(options, words):
    frame = clustered("binomial").assign(one=1, row=np.arange(240))
    with pytest.raises(bs.InputError, match=words):
        bs.glm(frame, response="y", terms=TERMS, **options)


def test_the_advice_for_two_eyes_is_to_cluster_and_following_it_ends_the_warning():
    eyes = pd.DataFrame(run_r("retinopathy", pd.DataFrame({"x": [0]})))
    (warning,) = bs.cox(eyes, time="futime", event="status").warnings
    assert 'Give cluster="id"' in warning.replace("`", "")
    fit = bs.cox(eyes, time="futime", event="status", cluster="id")
    assert not fit.warnings and fit.inclusion.loc["trt", "probability"] > 0.99


def test_the_command_line_and_scikit_learn_take_groups(tmp_path, capsys):
    from bayesift.sklearn import BayesiftClassifier

    frame = clustered("binomial")
    frame.to_csv(tmp_path / "d.csv", index=False)
    for option, words in (("--cluster", "in 40 clusters"), ("--matched", "in 40 matched sets")):
        assert main(["glm", str(tmp_path / "d.csv"), "--response", "y", option, "centre"]) == 0
        assert words in capsys.readouterr().out
    model = BayesiftClassifier().fit(frame[TERMS], frame["y"], groups=frame["centre"])
    np.testing.assert_allclose(model.inclusion_, clustered_fit(frame, "binomial").inclusion["probability"])
