"""An ordinal outcome, from reading its order to a saved fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayesift as bs
from bayesift.cli import main

NAMES = ["none", "mild", "moderate", "severe"]


def graded(n=400, seed=0, cuts=(-1, 0.3, 1.8), spread=0.0):
    """`spread` lets x widen the latent scale, which breaks proportional odds."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    latent = 0.9 * x + rng.logistic(size=n) * np.exp(spread * x)
    return pd.DataFrame({"x": x, "z": z, "y": np.searchsorted(cuts, latent)})


def ordinal(frame, **keywords):
    return bs.glm(frame, response="y", family="ordinal", jobs=1, **keywords)


@pytest.mark.parametrize(
    ("written", "keywords"),
    [
        (lambda y: 10 * y - 5, {}),
        (lambda y: pd.Categorical.from_codes(y, NAMES, ordered=True), {}),
        (lambda y: [f"{3 * code}: {NAMES[code]}" for code in y], {}),
        (lambda y: np.array(NAMES)[y], {"order": [*NAMES, "dead"]}),
        (lambda y: 3 - y, {"order": [3, 2, 1, 0]}),
    ],
)
def test_every_way_to_write_the_grades_gives_one_answer(written, keywords):
    frame = graded()
    fit = ordinal(frame.assign(y=written(frame.y)), **keywords)
    pd.testing.assert_frame_equal(fit.coefficients(), ordinal(frame).coefficients())
    assert len(fit.coding.grades) == 4 and any("rise as" in note for note in fit.notes)


def test_stata_labels_keep_the_order_of_their_codes(tmp_path):
    frame = graded()
    frame.to_stata(tmp_path / "d.dta", write_index=False, value_labels={"y": dict(enumerate(NAMES))})
    assert ordinal(tmp_path / "d.dta").coding.grade_labels == tuple(NAMES)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "order is not plain.*Unordered classes"),
        ({"order": NAMES[:3]}, "'severe'.*not among the grades"),
        ({"order": [*NAMES, "Mild"]}, "names a grade twice"),
        ({"family": "multinomial"}, "Unordered classes are not supported"),
        ({"family": "binomial"}, "ordinal.*Unordered classes are not supported"),
        ({"family": "poisson", "order": NAMES}, "only for the ordinal family"),
        ({"order": NAMES, "cluster": "centre/patient"}, "Nested clusters are not supported"),
        ({"order": NAMES, "terms": "x + (1 | centre/patient)"}, "nested clusters are not supported"),
        ({"order": NAMES, "weights": "z"}, "[Ss]ampling"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(keywords, message):
    frame = graded().assign(y=lambda rows: pd.Categorical.from_codes(rows.y, NAMES))
    with pytest.raises(bs.InputError, match=message):
        bs.glm(frame, **{"response": "y", "family": "ordinal"} | keywords)


def test_a_code_for_unknown_is_not_the_top_grade():
    frame = graded()
    for code in (9, 99):
        with pytest.raises(bs.InputError, match="missing_values"):
            ordinal(frame.assign(y=frame.y.mask(frame.index < 12, code)))
    assert ordinal(frame.assign(y=frame.y.astype(object).mask(frame.index < 12, "unknown"))).n_rows == 388


def test_each_grade_has_its_true_probability():
    predicted = ordinal(graded(4000)).predict({"x": 1.0, "z": 0.0})
    truth = np.diff(special.expit(np.array([-np.inf, -1, 0.3, 1.8, np.inf]) - 0.9))
    assert ((predicted.lower < truth) & (truth < predicted.upper) & (predicted.upper - predicted.lower < 0.05)).all()


def test_proportional_odds_are_tested():
    sound, broken = ordinal(graded(1000)), ordinal(graded(1000, spread=0.5))
    assert sound.diagnostics().proportional_odds.p["x"] > 0.05 and "cutpoints" not in str(sound)
    assert broken.diagnostics().proportional_odds.p["x"] < 1e-6 and "differ between cutpoints" in " ".join(
        broken.findings()
    )
    assert broken.diagnostics().proportional_odds.df["x"] == 2


@pytest.mark.parametrize("evidence", ["auto", "bic"])
def test_separation_is_named_and_finite(evidence):
    frame = graded(120).assign(flag=lambda rows: 1 * (rows.y >= 2))
    fit = ordinal(frame, evidence=evidence)
    assert fit.inclusion.probability["flag"] > 0.999 and any("Separation by 'flag'" in note for note in fit.notes)
    assert np.isfinite(fit.coefficients("best")["mean"]["flag"])
    chances = fit.predict({"x": 0.0, "z": 0.0, "flag": 1})
    assert chances.probability[2:].sum() > 0.9 and (chances.lower >= 0).all()


def test_rare_grades_validate_and_are_pooled_for_sharing(tmp_path):
    frame = graded(200)
    frame.loc[[frame.x.idxmax(), frame.x.idxmin()], "y"] = 4, -1
    fit = ordinal(frame)
    scores = fit.validate().scores.loc["average"]
    assert scores.concordance > 0.6 and -1.5 < scores.log_score < -1
    fit.save(tmp_path / "fit")
    loaded = bs.load(tmp_path / "fit")
    assert loaded.coding.grade_labels == ("-1 or 0", "1", "2", "3 or 4")
    own, shared = (one.predict(frame.head(1)).probability.to_numpy() for one in (fit, loaded))
    np.testing.assert_allclose(np.add.reduceat(own, [0, 2, 3, 4]), shared, atol=0.01)
    assert loaded.validate(data=graded(300, seed=1).query("y != 1")).scores.concordance["best"] > 0.6
    assert "Probability of 3 or 4" in fit.report_html()


def test_the_command_line(tmp_path, capsys):
    graded().assign(y=lambda rows: np.array(NAMES)[rows.y]).to_csv(tmp_path / "d.csv", index=False)
    order = [part for name in NAMES for part in ("--order", name)]
    table, saved = str(tmp_path / "d.csv"), str(tmp_path / "fit")
    assert main(["glm", table, "--response", "y", "--family", "ordinal", *order, "--save", saved]) == 0
    assert "Ordinal logistic regression" in capsys.readouterr().out
    assert main(["predict", saved, table]) == 0
    assert capsys.readouterr().out.startswith("row,grade,probability,lower,upper")
