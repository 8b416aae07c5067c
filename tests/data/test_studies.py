"""What a Study holds, and how its Encoder treats new rows."""

import json

import numpy as np
import pandas as pd
import pytest
from support import run_r

import bayesift as bs
from bayesift.data.outcomes.survival import merge_times
from bayesift.data.prepare import response_study, survival_study
from bayesift.data.saved import DesignSizes
from bayesift.data.terms.encoder import Encoder
from bayesift.data.values.variables import quantiles
from bayesift.families.registry import GLM_FAMILIES
from bayesift.storage import codec


@pytest.fixture
def table():
    rng = np.random.default_rng(3)
    numbers = {"t": rng.exponential(size=60), "y": rng.integers(0, 2, 60), "a": rng.lognormal(size=60)}
    return pd.DataFrame(numbers | {"code": ["01", "02", "A3"] * 20, "k": [1, 2] * 30, "site": [*"nnns"] * 15})


def cox(table, **options):
    return survival_study(table, time="t", event="y", **options)


def through_json(thing):
    return codec.decode(json.loads(json.dumps(codec.encode(thing), default=np.ndarray.tolist)), type(thing))


def test_a_saved_encoder_repeats_the_design_row_by_row(table):
    table.loc[3, "a"] = table.loc[4, "code"] = np.nan
    study = cox(table, terms="spline(log(a)) + a*code + C(k)", strata=["site", "k"], missing="median")
    encoder, everything = through_json(study.encoder), tuple(range(len(study.terms.names)))
    assert "'C(k)': constant within every stratum" in " ".join(map(str, study.notes))
    np.testing.assert_array_equal(encoder.encode(table, everything), study.x)
    np.testing.assert_array_equal(encoder.encode(table[3:4], everything), study.x[:, 3:4])
    np.testing.assert_array_equal(encoder.strata(table), study.outcome.stratum)
    assert encoder.stratum_labels == ("site=n, k=1", "site=n, k=2", "site=s, k=2")
    variable = encoder.variables["a"]
    assert [variable.typical, variable.low, variable.high] == pytest.approx(table["a"].quantile([0.5, 0.1, 0.9]))
    assert through_json(study.coding) == study.coding
    with pytest.raises(bs.InputError, match="not seen the stratum 'site=s, k=1'"):
        encoder.strata(table.assign(site="s"))


def test_new_rows_need_only_the_columns_used(table):
    encoder = cox(table).encoder
    np.testing.assert_array_equal(encoder.encode(pd.DataFrame({"a": [2, None]}), (0,)), [[2, np.nan]])
    with pytest.raises(bs.InputError, match=r"no column 'code'.*Did you mean 'codes'"):
        encoder.encode(pd.DataFrame({"codes": ["01"]}), (1,))


def test_levels_match_however_a_file_typed_them(table):
    encoder = cox(table, terms=["code", "k"], categorical="k").encoder
    for code, k in [(2, 2.0), (2.0, "2"), (" 02", "2.0")]:
        assert encoder.encode(pd.DataFrame({"code": [code], "k": [k]}), (0, 1)).ravel().tolist() == [1, 0, 1]
    encoder = cox(table.assign(code=["1.1", "1.10", "V3"] * 20), terms="code", categorical="code").encoder
    with pytest.raises(bs.InputError, match="several levels"):
        encoder.encode(pd.DataFrame({"code": [1.1]}), (0,))


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: record.pop("names"),
        lambda record: record.update(names=["log(a)", "nowhere"]),
        lambda record: record["variables"].update(summaries=np.zeros((2, 2))),
        lambda record: record["variables"]["factors"]["code"].update(typical=[]),
        lambda record: record["recipes"]["log(a)"][0].update(expression=["eval", "a"]),
        lambda record: record["recipes"]["log(a)"][0].update(knots=[2, 1]),
        lambda record: record.update(strata_levels=[["x"]]),
    ],
)
def test_a_damaged_record_is_refused(table, damage):
    record = codec.encode(cox(table, terms="log(a) + code").encoder)
    codec.decode(record, Encoder).check_saved(DesignSizes(2, 3))
    damage(record)
    with pytest.raises((ValueError, TypeError, LookupError)):
        codec.decode(record, Encoder).check_saved(DesignSizes(2, 3))


def test_a_fold_keeps_the_encoding(table):
    study = cox(table.assign(who=range(60), w=2), id="who", weights="w", strata="site")
    fold = study.take(np.array([7, 11, 3]))
    assert (fold.terms, fold.n_rows, fold.frame.index.tolist()) == (study.terms, 6, [7, 11, 3])
    assert (fold.outcome.stratum.tolist(), fold.outcome.subject.tolist()) == ([1, 1, 1], [1, 2, 0])
    np.testing.assert_array_equal(fold.x, study.x[:, [7, 11, 3]])


def test_weighted_quantiles_are_those_of_repeated_rows():
    rng = np.random.default_rng(0)
    values, weights, shares = rng.normal(size=(3, 9)), rng.integers(1, 5, 9), [0, 0.1, 0.5, 1]
    values[0, 2] = np.nan
    expected = np.nanquantile(values.repeat(weights, axis=1), shares, axis=1).T
    np.testing.assert_allclose(quantiles(values, weights.astype(float), shares), expected)


def test_times_merge_as_in_r_but_not_because_the_unit_is_small():
    times = np.array([0.3, 0.1 + 0.2, 1, 1 + 1e-9, 1 + 2e-9, 1 + 1e-6, 70, 70 + 1e-7, 0])
    assert pd.factorize(merge_times(times * 1e-12))[0].tolist() == pd.factorize(merge_times(times))[0].tolist()
    in_r = run_r("match(a <- aeqSurv(Surv(d$t, rep(1, 9)))[, 1], unique(a))", pd.DataFrame({"t": times}))
    assert (pd.factorize(merge_times(times))[0] + 1).tolist() == in_r


def test_a_subjects_intervals_may_touch_but_not_overlap(table):
    spells = table.assign(who=np.arange(60) // 2, s=[0, 0.1 + 0.2] * 30, t=[0.3, 2] * 30)
    assert cox(spells, id="who", entry="s").outcome.subject.max() == 29
    for options in ({"id": "who"}, {"id": "who", "entry": "early"}):
        with pytest.raises(bs.InputError, match=r"'who' has '0' in data row 2.*overlaps"):
            cox(spells.assign(early=[0, 0.2] * 30), **options)


def test_censor_time_matters_only_for_events(table):
    study = cox(table.assign(c=(table["t"] + 1).where(table["y"] == 1)), censor_time="c")
    np.testing.assert_allclose(study.outcome.censor_time, table["t"] + table["y"])
    with pytest.raises(bs.InputError, match="before the event"):
        cox(table.assign(c=table["t"] / 2), censor_time="c")


def test_durations_are_days(table):
    study = cox(table.assign(t=pd.to_timedelta(table["t"], unit="D")))
    np.testing.assert_allclose(study.outcome.time, table["t"], atol=1e-9)


def test_trials(table):
    grouped = table.assign(n=np.arange(60) % 5, y=np.arange(60) % 5 // 2)
    study = response_study(grouped, response="y", trials="n")
    assert (study.n_rows, study.n_events) == (48, grouped["y"].sum())
    for y, message in [(0.5, "not a proportion"), (3, "more successes")]:
        with pytest.raises(bs.InputError, match=message):
            response_study(grouped.assign(y=y), response="y", trials="n")


@pytest.mark.parametrize(
    ("name", "values", "is_identifier"),
    [
        ("PatientID", np.arange(60), True),
        ("Subject no.", np.arange(60) // 3, True),
        ("site_id", np.arange(60) % 19, True),
        ("arm_id", np.arange(60) % 4, False),
        ("pid", np.arange(60) % 2, False),
        ("lipid", np.arange(60) ** 2, False),
        ("Nummer", np.arange(60) + 1001, True),
        ("index", np.arange(60) % 23, False),
        ("dose", np.arange(60), False),
        ("ID4", np.arange(60) ** 2, False),
        ("id", np.arange(60) / 7, False),
    ],
)
def test_identifiers_are_told_from_predictors(table, name, values, is_identifier):
    table[name] = values
    assert (name not in cox(table).terms.names) == is_identifier
    assert name in cox(table, terms=[name]).terms.names


def test_a_wide_table_is_screened_without_a_copy():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 40))
    x[4000] = 1e9 - 1e3 * x[7]
    x[4001] = x[8] + 1e-3 * rng.normal(size=40)
    x[100:103] = np.arange(40) % 3 == np.arange(3)[:, None]
    wide = pd.DataFrame(x.T).add_prefix("x").assign(y=np.arange(40) % 2)
    study = response_study(wide, response="y")
    if not pd.__version__.startswith("2."):  # pandas 2 copies a frame whenever its columns are renamed.
        assert np.shares_memory(study.x, wide["x0"].to_numpy())
    assert [str(note).split(" carry")[0].split(" are")[0] for note in study.notes] == [
        "'x7' and 'x4000'",
        "'x100', 'x101' and 'x102'",
    ]
    assert not study.warnings


def test_a_restated_outcome_is_pointed_out(table):
    warnings = cox(table.assign(years=table["t"] / 365, status=table["y"] + 1), terms=["years", "status"]).warnings
    assert ["exclude=['status']" in str(warnings[0]), "exclude=['years']" in str(warnings[1])] == [True, True]
    assert not cox(table).warnings


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["0", "1", "2", "3+"] * 15, "category"),
        (["1", "2", "3a", "3b"] * 15, "category"),
        (["<5", "5-10", ">10"] * 20, "category"),
        (["+", "-", "++"] * 20, "category"),
        (["0", "1"] * 29 + ["1", "1a"], "mixed"),
        (["<5"] * 40 + ["6", "7", "8", "9", "12"] * 4, "number"),
        (pd.Categorical([*map(str, range(59)), "5 mg"]), "mixed"),
        (["1", "-", "2.5"] * 20, "number"),
    ],
)
def test_codes_are_told_from_numbers_with_stray_text(cells, kind):
    assert bs.describe({"x": cells})["kind"].item() == kind


def test_a_warning_of_dropped_rows_ends_with_the_remedy():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=list("yab"))
    row = frame.index

    def warning(**gaps):
        holed = frame.assign(**{name: frame[name].mask(gap) for name, gap in gaps.items()})
        rule = GLM_FAMILIES["gaussian"].outcome_rule
        return str(response_study(holed, response="y", family=rule, missing="drop").warnings[0])

    assert warning(a=row < 20, b=row.isin([0, 50, 51]), y=row.isin([1, 99])).endswith(
        "'a' out with `exclude` would keep 95 rows, and filling the gaps with missing=\"impute\" would keep 98."
    )
    assert warning(a=row < 20, b=row < 20).endswith('Filling the gaps with missing="impute" would keep 100 rows.')
    assert warning(y=row < 20).endswith("have no outcome in 'y'.")
