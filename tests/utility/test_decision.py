"""What a Decision tells its user."""

import base64
import dataclasses
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit
from utility.twin import PAYOFFS, decide, design, draw_splits, earnings, fit, patients, payoff

import bayesift as bs
from bayesift.assess.folds import Folds
from bayesift.storage import archive as storage
from bayesift.storage.contents import SavedDecision

FRAME, SPLITS = patients(400, effects=(1.2, -0.8, 0.3, 0.0, 0.1)), draw_splits(400)


@pytest.fixture(scope="module")
def best():
    return decide(FRAME, splits=SPLITS)


def test_the_summary_gives_variables_cutoff_savings_validation_and_rivals(best):
    text = " ".join(str(best).split())
    everything, nothing = payoff(FRAME, FRAME.columns[:5], SPLITS)[0] - 2.5, payoff(FRAME, (), SPLITS)[0]
    saving = {"everything": best.utility - everything, "nothing": best.utility - nothing}
    assert best.to_dict()["saving"] == pytest.approx(saving)
    rivals = (best.models["utility"] >= best.utility - 2 * best.models["se"][0]).sum() - 1
    assert re.search(f"Collect {'(, | and )'.join(best.best_model)}, at a cost", text)
    assert f"cutoff of {best.cutoff:.2f}" in text
    assert best.findings()[0].startswith("Validation supports this choice")
    assert f"saves {best.validate().gain:.2f} per case" in best.findings()[0]
    assert text.count("collecting nothing") == 1
    assert f"the utility is {best.validate().utility:.2f}" in text
    assert f"{rivals} other models are within noise" in text


def test_importance_is_the_share_of_the_20_best(best):
    leading = best.models["terms"][:20]
    assert best.importance.to_dict() == {term: np.mean([term in m for m in leading]) for term in FRAME.columns[:5]}


def test_predict_needs_only_the_chosen_variables(best):
    x = design(FRAME, best.best_model)
    beta = fit(x, FRAME["y"].to_numpy())
    new = FRAME[list(best.needs())].set_axis(FRAME.index + 1000)
    predicted = best.predict(new)
    assert predicted.index.equals(new.index)
    assert predicted["probability"].to_numpy() == pytest.approx(expit(x @ beta), abs=1e-8)
    assert predicted["call"].equals(predicted["probability"] > best.cutoff)
    assert best.equation()["value"].to_numpy() == pytest.approx(beta)

    first = new.columns[0]
    with_gap, with_median = (new[:2].assign(**{first: value}) for value in (np.nan, FRAME[first].median()))
    assert best.predict(with_gap)["probability"].to_numpy() == pytest.approx(
        best.predict(with_median)["probability"].to_numpy(), abs=0.02
    )
    with pytest.raises(bs.InputError, match="no column 'x0'"):
        best.predict(new.drop(columns="x0"))


def test_validate_repeats_the_whole_analysis_in_each_fold(best):
    folds, earned = Folds(best.study, 3, 0), []
    for fold in range(3):
        held = folds.held_out(fold) > 0
        inner = decide(FRAME[~held], splits=SPLITS[:, ~held])
        assert best.validate(3).choices["terms"][fold] == inner.best_model
        probability = inner.predict(FRAME[held])["probability"].to_numpy()
        earned += list(earnings(probability, FRAME["y"][held], inner.cutoff) - inner.cost)
    assert best.validate(3).utility == pytest.approx(np.mean(earned))
    assert best.validate(3).gain > 2 * best.validate(3).scores["gain_se"]["chosen"]


def test_on_pure_noise_validation_shows_no_gain():
    claimed, validated = [], []
    for seed in range(8):
        noise = decide(patients(200, effects=np.zeros(7), seed=seed, intercept=-0.8), cost=0.01, splits=16)
        claimed.append(noise.to_dict()["saving"]["nothing"])
        validated.append(noise.validate().gain)
    assert np.mean(claimed) > 2
    assert np.mean(validated) < np.std(validated) / 8**0.5


def test_a_fold_that_lacks_a_forced_level_does_no_harm():
    frame = patients(120).assign(site=["a", "b"] * 59 + ["c", "d"])
    validation = decide(frame, always=["site"], splits=6).validate()
    assert np.isfinite(validation.scores).all(axis=None)
    assert all("site" in terms for terms in validation.choices["terms"])


def test_the_summary_prints_when_validation_cannot_run():
    frame = patients(30).assign(y=[1] + [0] * 29)
    assert "could not be validated" in " ".join(str(decide(frame, splits=4)).split())


@pytest.mark.parametrize("search", ["enumerate", "tabu"])
def test_sensitivity_equals_new_analyses(search):
    chosen = decide(FRAME, splits=SPLITS, search=search)
    table = chosen.sensitivity()
    assert len(table) == 8 and (table["regret"] > 0).any()
    for row in table.itertuples():
        assert row.value == getattr(chosen._record.payoffs, row.payoff) * row.factor
        again = decide(FRAME, splits=SPLITS, payoffs=vars(chosen._record.payoffs) | {row.payoff: row.value})
        kept = again.models.set_index("terms")["utility"].to_dict()[chosen.best_model]
        assert row.terms == again.best_model
        assert (row.utility, row.cutoff, row.regret) == pytest.approx(
            (again.utility, again.cutoff, again.utility - kept)
        )


def test_plots_show_the_scores(best):
    lines = {name: getattr(best.plot, name)(ax=Figure().add_subplot()).lines for name in ("size", "cutoff", "progress")}
    assert sorted(lines["size"][0].get_ydata()) == sorted(best.models["utility"])
    assert lines["size"][1].get_ydata() == pytest.approx(best.models.groupby("size")["utility"].max())
    assert max(lines["cutoff"][0].get_xydata().tolist(), key=lambda xy: xy[1]) == pytest.approx(
        [best.cutoff, best.utility]
    )
    assert lines["progress"][1].get_ydata()[-1] == best.utility


def test_the_report_is_one_file_in_which_names_stay_text(tmp_path):
    chosen = decide(FRAME.rename(columns={"x0": "<script>$a_1$"}), splits=6)
    chosen.report(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;$a_1$" in html and "<script>" not in html + chosen._repr_html_()
    assert all(title in html for title in ("Validation", "Sensitivity to the payoffs"))
    assert [b"<svg" in base64.b64decode(text) for text in re.findall(r'src="data:[^,]*,([^"]*)"', html)] == [True] * 5


def test_a_saved_decision_answers_as_the_original(best, tmp_path):
    best.save(tmp_path / "best.bayesift")
    loaded = bs.load(tmp_path / "best.bayesift")
    assert str(loaded) == str(best)
    assert len({re.sub(r'src="[^"]*"', "", d.report_html()) for d in (loaded, best)}) == 1
    for table in (
        lambda d: d.models,
        lambda d: d.predict(FRAME),
        lambda d: d.sensitivity(),
        lambda d: d.validate().scores,
    ):
        pd.testing.assert_frame_equal(table(loaded), table(best))
    with pytest.raises(bs.InputError, match="does not hold"):
        loaded.validate(folds=7)


@pytest.mark.parametrize("name", ["format_1", "format_3", "format_3_private"])
def test_files_from_earlier_releases_open(name):
    loaded = bs.load(Path(__file__).with_name(f"{name}.bayesift"))
    x = design(FRAME, loaded.best_model)
    assert loaded.utility + loaded.cost == pytest.approx(payoff(FRAME, loaded.best_model, SPLITS)[0])
    assert loaded.predict(FRAME)["probability"].to_numpy() == pytest.approx(expit(x @ fit(x, FRAME["y"].to_numpy())))
    assert "Validated" in str(loaded) and len(loaded.sensitivity()) == 8


@pytest.mark.parametrize(
    "change", [{"cutoff": np.full(32, 7.0)}, {"utility": np.zeros(3)}, {"method": 3}, {"n_rows": 0}]
)
def test_a_damaged_file_is_refused(best, tmp_path, change):
    storage.write(tmp_path / "bad.bayesift", SavedDecision(dataclasses.replace(best._record, **change), [], None))
    with pytest.raises(bs.InputError, match="damaged"):
        bs.load(tmp_path / "bad.bayesift")


def test_compare_takes_a_decision(best):
    posterior = bs.glm(FRAME, response="y", costs=dict.fromkeys(FRAME.columns[:5], 0.5))
    table = bs.compare({"utility": best, "cost-adjusted": posterior})
    assert table["terms"].tolist() == [best.best_model, posterior.best_model]
    assert np.isfinite(table["log_score"]).all()


def test_splits_may_cover_rows_that_were_dropped():
    gappy = FRAME.assign(x3=FRAME["x3"].mask(FRAME.index % 50 == 0))
    expected = decide(gappy.dropna(), splits=SPLITS[:, gappy["x3"].notna()]).models
    assert decide(gappy, splits=SPLITS, missing="drop").models.equals(expected)
    assert decide(gappy.set_axis([0] * 400), splits=SPLITS, missing="drop").models.equals(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"payoffs": (34.8, 139.2, 69.6, 8.7)}, "reward an error.*false negative is worth 139.2"),
        ({"payoffs": (1, -1, 3, 2)}, "reward an error.*false positive is worth 3"),
        ({"payoffs": (1, 1, 0, 0)}, "the same whatever is called"),
        ({"payoffs": (1, float("nan"), 0, 1)}, "false_negative must be a finite number"),
        ({"payoffs": PAYOFFS[:3]}, "four amounts"),
        ({"payoffs": None}, "four amounts"),
        ({"costs": None}, "needs `costs`"),
        ({"costs": {"x0": 1}}, "no cost for 'x1'"),
        ({"always": ["x0"], "budget": 0.1}, "budget of 0.1 is below"),
        ({"search": "gibbs"}, "'tabu'"),
        ({"seed": -1}, "seed"),
        ({"splits": 0}, "from 1 to 10,000 splits"),
        ({"splits": 10**9}, "from 1 to 10,000 splits"),
        ({"splits": 2.5}, "whole number"),
        ({"splits": SPLITS.T}, "12 columns.*400 rows"),
        ({"splits": [SPLITS[0], np.ones(400, bool)]}, "Row 1 of `splits`"),
        ({"validation_share": 1}, "validation_share"),
        ({"validation_share": 0.001}, "none of the 400 rows for validation"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(bs.InputError, match=message):
        decide(FRAME, **options)


def test_a_tied_cutoff_is_not_taken_at_the_cliff():
    # The one split's modelling rows have a lower event rate than the table, so every cutoff above theirs ties.
    frame = patients(100).assign(y=np.arange(100) < 20)
    nothing = decide(frame, budget=0, splits=[(np.arange(100) < 14) | (np.arange(100) >= 64)])
    assert nothing.cutoff == 0.31
    assert not nothing.predict(frame)["call"].any()


def test_collecting_nothing_earns_the_better_constant_call():
    frame = patients(60).assign(y=[1, 0, 0, 0, 0] * 12)
    frame.loc[1, "y"] = 1
    validation = decide(frame, payoffs=(0, -360, -100, 0), splits=8).validate()
    assert validation.scores["utility"]["nothing"] == pytest.approx(max(-360 * 13, -100 * 47) / 60)
