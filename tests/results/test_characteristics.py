"""The table of characteristics, against pandas and R."""

import numpy as np
import pandas as pd
import pytest
from support import run_r

import bayesift as bs


@pytest.fixture(scope="module")
def patients():
    frame = bs.datasets.gbsg()[["rfstime", "status", "age", "size", "grade", "meno"]]
    return frame.assign(size=frame["size"].mask(frame.index % 9 == 0), grade=frame["grade"].mask(frame.index % 50 == 0))


def cox(frame, **options):
    return bs.cox(frame, time="rfstime", event="status", categorical=["grade"], **options)


def test_weighted_rows_agree_with_pandas_and_r_on_repeated_rows(patients):
    copies = 1 + patients.index % 3
    found = cox(patients.assign(copies=copies), weights="copies", strata="meno", missing="median").characteristics()
    rows, table = patients.loc[patients.index.repeat(copies)], found.table.set_index(["group", "variable", "level"])
    for group, part in {"all": rows, "event": rows.query("status == 1"), "censored": rows.query("status == 0")}.items():
        assert found.sizes[group] == len(part)
        size, grade = table.loc[group, "size", ""], table.loc[group, "grade", "3"]
        assert size[["q1", "median", "q3"]].tolist() == part["size"].quantile([0.25, 0.5, 0.75]).tolist()
        assert (size["n"], size["missing"]) == (part["size"].count(), part["size"].isna().sum())
        assert grade["percent"] == pytest.approx(100 * part["grade"].value_counts(normalize=True)[3])
        assert (grade["missing"], table["count"][group, "meno", "1"]) == (
            part["grade"].isna().sum(),
            part["meno"].sum(),
        )
    in_r = run_r('unname(summary(survfit(Surv(rfstime, 1 - status) ~ 1, d))$table["median"])', rows)
    assert found.median_follow_up == in_r


def test_only_the_rows_analysed_count_and_a_subject_counts_once(patients):
    whole = patients.dropna().assign(who=lambda frame: frame.index, start=0.0)
    half = whole["rfstime"] / 2
    split = pd.concat(
        [whole.assign(start=half, age=whole["age"] + 20), whole.assign(rfstime=half, status=0)], ignore_index=True
    )
    plain, by_subject = cox(patients, missing="drop"), cox(split, entry="start", id="who")
    plain, by_subject = plain.characteristics(), by_subject.characteristics()
    assert plain.sizes["all"] == len(whole)
    pd.testing.assert_frame_equal(plain.table.drop(columns="missing"), by_subject.table.drop(columns="missing"))
    missing = plain.table.groupby(["variable", "group"])["missing"].first()["size"]
    gaps = patients["size"].isna()
    assert missing.to_dict() == {
        "all": gaps.sum(),
        "event": gaps @ patients["status"],
        "censored": gaps @ (1 - patients["status"]),
    }
    assert plain.median_follow_up == by_subject.median_follow_up


def test_trials_count_and_a_few_patients_values_are_not_given_away():
    frame = pd.DataFrame({"dose": [1.5, 2.5, 7.25, 9.0], "y": [0, 0, 1, 2], "n": [4, 4, 4, 4]})
    found = bs.glm(frame, response="y", trials="n").characteristics()
    assert found.sizes == {"all": 16, "event": 3, "no event": 13}
    assert found.in_words().loc["dose"].tolist() == ["4.88 (2.25 to 7.69)", "–", "2.5 (1.5 to 7.25)", "0"]


def test_wide_tables_many_levels_and_loaded_fits(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 60))).add_prefix("x")
    frame = frame.assign(y=frame.pop("x0") + 3 * frame["x59"], site=[f"s{k % 25}" for k in range(200)])
    fit = bs.glm(frame, response="y", family="gaussian", max_size=1)
    found = fit.characteristics()
    assert (len(found.in_words()), list(found.sizes), found.median_follow_up) == (40, ["all"], None)
    assert "x59" in found.in_words().index
    assert "Not shown: 20 variables" in str(found)
    assert fit.characteristics(["site"]).in_words().loc["site: (6 other levels)"].iloc[0] == "48 (24.0%)"
    with pytest.raises(bs.InputError, match="site"):
        fit.characteristics(["sitee"])
    fit.save(tmp_path / "fit")
    with pytest.raises(bs.InputError, match="needs the data"):
        bs.load(tmp_path / "fit").characteristics()
