"""Exports that would give a wrong answer in silence, each on a small trial of our own making."""

import io

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import run_r

import bayesift as bs
from bayesift.cli import main
from bayesift.data.prepare import response_study, survival_study
from bayesift.data.values.columns import factor
from bayesift.families.registry import GLM_FAMILIES

N = 200


@pytest.fixture
def trial():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"age": rng.normal(60, 9, N).round(), "sex": rng.integers(1, 3, N)})
    frame["bmi"] = rng.normal(27, 4, N).round(1)
    death, end = rng.exponential(800 * np.exp(-0.06 * (frame["age"] - 60))), rng.uniform(200, 1500, N)
    return frame.assign(time=np.ceil(np.minimum(death, end)), status=(death <= end).astype(int))


def cox(frame, **options):
    return survival_study(frame, **{"time": "time", "event": "status"} | options)


def said(messages):
    return " ".join(map(str, messages))


def assert_same(study, clean):
    assert study.terms.columns == clean.terms.columns
    np.testing.assert_allclose(study.x, clean.x)
    np.testing.assert_allclose(study.outcome.time, clean.outcome.time)
    np.testing.assert_array_equal(study.outcome.event, clean.outcome.event)


@pytest.mark.parametrize("name", ["CNSR", "censored", "OS_CNSR", "is_censored", "Censor", "alive", "event_free"])
def test_a_flag_that_may_mean_censored_needs_its_event_value(trial, name):
    flagged = trial.drop(columns="status").assign(**{name: 1 - trial["status"]})
    with pytest.raises(bs.InputError, match=r"may mean censored.*event_value=0"):
        cox(flagged, event=name)
    assert_same(cox(flagged, event=name, event_value=0), cox(trial))
    assert response_study(flagged, response=name, exclude="time").n_events == flagged[name].sum()


@pytest.mark.parametrize("name", ["uncensored", "not_censored", "death_censored_graft_failure", "census"])
def test_other_names_are_read_as_they_stand(trial, name):
    assert_same(cox(trial.rename(columns={"status": name}), event=name), cox(trial))


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        ("age", [999]),
        ("age", [-9]),
        ("age", [998, 999]),
        ("bmi", [99.9]),
        ("sex", [9]),
        ("sex", [8, 9]),
        ("time", [9999]),
    ],
)
def test_a_code_for_unknown(trial, column, codes):
    trial["time"] += 10
    coded = trial.astype(float)
    coded.loc[:7, column] = np.resize(codes, 8)
    with pytest.raises(bs.InputError, match=rf"'{column}' has '{codes[0]}'.*missing_values"):
        cox(coded)
    for marks in (codes, {column.upper(): codes}, list(map(str, codes))):
        assert_same(cox(coded, missing_values=marks, missing="drop"), cox(trial[8:]))
    assert cox(coded, missing_values=[]).n_rows == N


@pytest.mark.parametrize(("column", "value"), [("age", 99), ("bmi", 0), ("sex", 3), ("sex", -1)])
def test_values_that_only_look_like_codes(trial, column, value):
    trial.loc[:3, column] = value
    assert cox(trial).n_rows == N


def test_marks_reach_the_command_line_a_saved_fit_and_new_rows(trial, tmp_path, capsys):
    trial.assign(age=trial["age"].mask(trial.index < 6, -9)).to_csv(tmp_path / "t.csv", index=False)
    command = ["cox", str(tmp_path / "t.csv"), "--time", "time", "--event", "status", "--missing", "drop"]
    assert main(command) == 2
    assert "give --missing-values age=-9" in " ".join(capsys.readouterr().err.split())
    for marks, rows in [([], N), (["-9"], N - 6), (["age=-9"], N - 6)]:
        assert main([*command, "--save", str(tmp_path / "fit"), "--missing-values", *marks]) == 0
        assert bs.load(tmp_path / "fit").n_rows == rows
    encoder = bs.load(tmp_path / "fit").encoder
    np.testing.assert_array_equal(encoder.encode(pd.DataFrame({"age": [-9, 50]}), (0,)), [[np.nan, 50]])


@pytest.mark.parametrize("mark", ["[Not Available]", "[Discrepancy]", ".a", "#DIV/0!", "#WERT!", "'--"])
def test_marks_of_missing_in_numbers_factors_and_the_status(trial, mark, tmp_path):
    clean = trial.assign(sex=trial["sex"].map({1: "f", 2: "m"}), status=trial["status"].map({0: "alive", 1: "dead"}))
    marked = clean.astype(object)
    for row, column in enumerate(["age", "sex", "status"]):
        marked.loc[row, column] = mark
    marked.to_csv(tmp_path / "t.csv", index=False)
    for data in (marked, tmp_path / "t.csv"):
        assert_same(cox(data, event_value="dead", missing="drop"), cox(clean[3:], event_value="dead"))


def test_an_unknown_status_is_never_censored(trial):
    worded = trial["status"].map({0: "Alive", 1: "Dead"}).mask(trial.index < 4, "Not Reported")
    assert_same(cox(trial.assign(status=worded), event_value="Dead"), cox(trial[4:]))
    with pytest.raises(bs.InputError, match="'status' has '9'"):
        cox(trial.assign(status=trial["status"].mask(trial.index < 1, 9)), event_value=1)
    signs = trial.assign(y=np.where(trial["status"], "+", "-"))
    assert response_study(signs, response="y", event_value="+", terms="age").n_rows == N


@pytest.mark.parametrize(
    ("time_name", "status_name", "unit"),
    [("DFS_DAYS", "DFS_STATUS", 1), ("PFS months", "prog", 30.4375), ("u", "v", 1)],
)
def test_another_endpoint_is_left_out_with_its_status(trial, time_name, status_name, unit):
    relapse = np.ceil(np.random.default_rng(0).exponential(2000, N))
    other = {time_name: (np.minimum(trial["time"], relapse) / unit).round(1)}
    other[status_name] = ((relapse < trial["time"]) | (trial["status"] == 1)).astype(int)
    both = trial.assign(**other)
    study = cox(both)
    assert_same(study, cox(trial))
    assert f"'{time_name}' and '{status_name}': another endpoint" in said(study.warnings)
    assert cox(both, terms=["age", time_name]).terms.names == ("age", time_name)
    assert "time" not in cox(both, time=time_name, event=status_name).terms.names


def test_a_length_of_stay_is_no_endpoint(trial):
    stay = np.where((trial["status"] == 1) & (trial["time"] < 200), trial["time"], trial["bmi"].round())
    assert "stay_days" in cox(trial.assign(stay_days=np.minimum(stay, trial["time"]))).terms.names


def test_blanks_that_depend_on_how_follow_up_ended(trial):
    for kept, kind in [(1, "censored rows"), (0, "rows with an event")]:
        with pytest.raises(bs.InputError, match=f"'time' is blank on .* {kind}"):
            cox(trial.assign(time=trial["time"].where(trial["status"] == kept)))
    with pytest.raises(bs.InputError, match="censored rows"):
        cox(trial.assign(time=trial["time"].mask((trial["status"] == 0) & (trial.index < 70))))
    with pytest.raises(bs.InputError, match="only events, and is blank"):
        cox(trial.assign(status=trial["status"].replace(0, np.nan)))


@pytest.mark.parametrize("cell", ["age: {:.0f}", "age (yrs)={:.1f}", "age at diagnosis: {:.0f} years"])
def test_a_number_after_its_name_is_refused(trial, cell):
    with pytest.raises(bs.InputError, match="'age' has 'age"):
        cox(trial.assign(age=trial["age"].map(cell.format)))


@pytest.mark.parametrize(
    "spell",
    ["ZZ-{:03d}".format, "1{:03d}A".format, lambda k: 100 + 7 * k, lambda k: 5001 + k, lambda k: 7_000_000 + 4999 * k],
)
def test_a_repeated_code_under_any_name(trial, spell):
    coded = trial.assign(tag=[spell(k) for k in range(N)])
    repeated = pd.concat([coded, coded[:120]]).sample(frac=1, random_state=0)
    study = cox(repeated)
    assert study.terms.names == ("age", "sex", "bmi")
    assert "'tag' repeats" in str(study.warnings[0])
    assert 'cluster="tag"' in str(study.warnings[0])


def test_the_advice_on_repeats_fits_the_design(trial):
    sets = trial[["age", "bmi"]].assign(lot=np.arange(N) // 4, case=np.arange(N) % 4 == 0)
    assert 'matched="lot"' in said(response_study(sets, response="case").warnings)
    assert 'cluster="lot"' in said(response_study(sets.assign(case=trial["status"]), response="case").warnings)
    eyes = trial.assign(id=np.arange(N) // 2, trt=np.arange(N) % 2)
    assert 'cluster="id"' in said(cox(eyes).warnings)
    assert "trt" not in said(cox(eyes).warnings)
    assert 'id="id"' in said(cox(eyes.assign(since=0), entry="since").warnings)


def test_many_levels_and_sorted_measurements_are_no_codes(trial):
    many = trial.assign(ward=[f"W{k % 50}" for k in range(N)], pulse=np.sort(trial["age"]) + 10)
    study = cox(many.assign(fast=many["pulse"] // 10))
    assert {"ward", "pulse"} <= set(study.terms.names)
    assert not study.warnings


def test_the_extra_rows_of_a_repeating_form(trial):
    codes = [f"AB-{k}" for k in range(N)]
    patients = trial.assign(code=codes, smoker=trial["bmi"] > 27)
    labs = pd.DataFrame({"code": codes * 2, "form": "labs", "crp": ["<5", "7", "8", "9"] * (N // 2)})
    study = cox(pd.concat([patients.astype({"smoker": "boolean"}), labs], ignore_index=True))
    assert_same(study, cox(patients))
    assert not study.warnings
    assert "Dropped 400 of 600 rows" in said(study.notes)
    assert "'form' and 'crp': empty" in said(study.notes)


def test_names_match_whatever_their_case_unless_two_do(trial):
    assert_same(cox(trial, time="TIME ", event="Status", terms="AGE + Sex + bmi"), cox(trial))
    with pytest.raises(bs.InputError, match="Did you mean 'age' or 'Age'"):
        cox(trial.assign(Age=trial["bmi"]), terms=["AGE"])
    encoder = cox(trial.assign(Age=trial["bmi"] ** 2), terms=["age", "Age"]).encoder
    with pytest.raises(bs.InputError, match="no column 'Age'"):
        encoder.encode(trial, (0, 1))


@pytest.mark.parametrize("source", ["dta", "text"])
def test_code_and_label_both_work(trial, tmp_path, source):
    trial["stage"] = np.arange(N) % 4 + 1
    labels = {"status": {0: "Censored", 1: "Died"}, "stage": dict(enumerate(["I", "II", "III", "IV"], 1))}
    if source == "dta":
        pyreadstat.write_dta(trial, data := tmp_path / "t.dta", variable_value_labels=labels)
        assert cox(data).n_events == trial["status"].sum()
    else:
        data = trial.assign(**{name: [f"{c}:{known[c]}" for c in trial[name]] for name, known in labels.items()})
    for value in (1, "1", "Died"):
        assert cox(data, event_value=value).n_events == trial["status"].sum()
    for term in ("I(stage > 2)", 'I(stage >= "III")', "I(stage > 'ii')"):
        study = cox(data, event_value=1, terms=f"{term} + stage")
        np.testing.assert_array_equal(study.x[0], trial["stage"] > 2)
        assert len(study.x) == 4
    for new in (4, "IV" if source == "dta" else "4:IV"):
        assert study.encoder.encode(pd.DataFrame({"stage": [new]}), (0, 1)).ravel().tolist() == [1, 0, 0, 1]


def test_plain_labels_in_a_formula(trial):
    trial["site"] = np.resize(["north", "south", "west"], N)
    np.testing.assert_array_equal(cox(trial, terms='I(site != "West")').x[0], trial["site"] != "west")
    for formula, message in [('I(site > "north")', "no order"), ('I(site == "east")', "no level 'east'")]:
        with pytest.raises(bs.InputError, match=message):
            cox(trial, terms=formula)


def test_weights_that_look_like_sampling_weights(trial):
    assert "claim 200,000 subjects from 200 rows" in str(cox(trial.assign(w=1000), weights="w").warnings[0])
    assert not cox(trial.assign(w=5), weights="w").warnings


@pytest.mark.parametrize(
    ("habit", "ours"),
    [
        ("strata(sex)", 'strata="sex"'),
        ("cluster(sex)", 'cluster="sex"'),
        ("(1 | sex)", 'cluster="sex"'),
        ("rcs(age, 5)", "spline(age, 4)"),
        ("splines::ns(age, df = 3)", "spline(age, 3)"),
        ("pspline(age)", "spline(age)"),
        ("as.factor(sex)", "C(sex)"),
    ],
)
def test_habits_from_r_get_our_spelling(trial, habit, ours):
    with pytest.raises(bs.InputError) as caught:
        cox(trial, terms=f"bmi + {habit}")
    assert ours in str(caught.value)


def test_new_rows_far_from_the_training_rows(trial, tmp_path, capsys, recwarn):
    trial["grade"] = np.arange(N) % 3
    live = bs.cox(trial, time="time", event="status", always=["age", "sex", "grade"], jobs=1)
    live.save(tmp_path / "fit")
    row = {"age": 60, "sex": 1, "bmi": 25, "grade": 1}
    for fit in (live, bs.load(tmp_path / "fit")):
        fit.predict(trial)
        fit.predict(row | {"sex": 1.5})
        assert not recwarn.list
        for change, words in [({"age": 540}, "'age' has '540'"), ({"grade": 3}, "'grade' has '3'")]:
            with pytest.warns(bs.InputWarning, match=words):
                assert fit.survival(row | change, times=[100])["survival"].notna().all()
        for change in ({"sex": 0}, {"sex": 3}, {"grade": 9}):
            with pytest.raises(bs.InputError, match="has not seen that code"):
                fit.predict(row | change)
    bounds = live.encoder.ranges
    assert bounds.low[0] < trial["age"].min() - 1 < trial["age"].max() + 1 < bounds.high[0]
    pd.DataFrame([row | {"age": 540}]).to_csv(tmp_path / "new.csv", index=False)
    assert main(["predict", str(tmp_path / "fit"), str(tmp_path / "new.csv")]) == 0
    out, err = capsys.readouterr()
    assert "Warning: Column 'age' has '540'" in err
    assert len(pd.read_csv(io.StringIO(out))) == 1


SPELLINGS = {
    "typed": lambda dates: dates,
    "ISO": lambda dates: dates.dt.strftime("%Y-%m-%d"),
    "day first": lambda dates: dates.dt.strftime("%d/%m/%Y"),
    "month first": lambda dates: dates.dt.strftime("%m/%d/%y"),
    "SAS": lambda dates: dates.dt.strftime("%d%b%Y").str.upper(),
    "packed": lambda dates: dates.dt.strftime("%Y%m%d").astype(int),
    "spreadsheet": lambda dates: (dates - pd.Timestamp("1899-12-30")).dt.days,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_are_left_out_or_give_the_follow_up(trial, spelling):
    spell = SPELLINGS[spelling]
    first = pd.Timestamp("2015-01-01") + pd.to_timedelta(trial["bmi"] * 170 % 900, unit="D").dt.floor("D")
    dated = trial.assign(enrolled=spell(first), left=spell(first + pd.to_timedelta(trial["time"], unit="D")))
    assert_same(cox(dated), cox(trial))
    with pytest.raises(bs.InputError, match=r"'left' holds dates.*`start`"):
        cox(dated, time="left", exclude="time")
    assert_same(cox(dated, time="left", start="enrolled", exclude="time"), cox(trial))
    with pytest.raises(bs.InputError, match="before the start"):
        cox(dated, time="enrolled", start="left")


def test_one_start_for_all_and_starts_that_are_no_dates(trial):
    dated = trial.assign(time=pd.Timestamp("2020-03-01") + pd.to_timedelta(trial["time"], unit="D"))
    for start in ("2020-03-01", pd.Timestamp("2020-03-01")):
        assert_same(cox(dated, start=start), cox(trial))
    with pytest.raises(bs.InputError, match='entry="begun"'):
        cox(trial.assign(begun=trial["time"] // 2), start="begun")
    with pytest.raises(bs.InputError, match="only for a `time` that holds dates"):
        cox(trial, start="2020-03-01")
    with pytest.raises(bs.InputError, match="day or the month"):
        cox(trial.assign(time="03/04/2021", begun="01/02/2020"), start="begun")


@pytest.mark.parametrize(
    "levels",
    [
        ["<=20", "20-50", ">50"],
        ["<5", "5-9", "10-19", "100+", "unknown"],
        ["Under 18", "18 to 64", "65 and over"],
        ["(-Inf,0]", "(0,5]", "(5,100]", "(100, Inf]"],
        ["none", "1-2", ">2"],
        ["T1", "T2", "T10"],
        ["A 9", "B 1", "C 5"],
    ],
)
def test_levels_come_in_their_natural_order(levels):
    assert list(factor(pd.Series(levels[::-1])).levels) == levels


def test_a_spline_on_tied_values_spans_what_ns_does_on_its_distinct_knots(trial):
    trial["nodes"] = np.random.default_rng(0).poisson(6, N) * (np.arange(N) % 5 > 1)
    code = """knots <- setdiff(quantile(d$nodes, 1:3 / 4), range(d$nodes))
    unname(fitted(lm(bmi ~ splines::ns(nodes, knots = knots), d)))"""
    x = np.column_stack([np.ones(N), cox(trial, terms="spline(nodes, 4)").x.T])
    assert x.shape[1] == 4
    np.testing.assert_allclose(x @ np.linalg.lstsq(x, trial["bmi"])[0], run_r(code, trial))


def test_a_group_without_events_does_not_restate_the_outcome(trial):
    quiet = (np.arange(N) < 40).astype(int)
    fixed = trial.assign(quiet=quiet, status=np.where(quiet | (trial["time"] >= 365), 0, trial["status"]))
    assert not cox(fixed.assign(time=fixed["time"].where(fixed["status"] == 1, 365))).warnings
    counts = pd.DataFrame({"quiet": quiet, "y": np.random.default_rng(0).poisson(1.5, N) * (1 - quiet)})
    poisson = GLM_FAMILIES["poisson"].outcome_rule
    assert not response_study(counts, response="y", family=poisson).warnings
    restated = response_study(counts.assign(any=counts["y"] > 0), response="y", family=poisson)
    assert "'any' follows the outcome" in said(restated.warnings)


def test_big_endian_columns(trial):
    swapped = pd.DataFrame({name: column.to_numpy().astype(">f8") for name, column in trial.items()})
    swapped.loc[0, "time"] = np.nan
    assert_same(cox(swapped), cox(trial[1:]))
