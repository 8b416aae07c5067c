"""The five guards: each stops or warns where a table is wrong, and is silent where it is honest."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesift as bs
from bayesift.cli import main
from bayesift.data.prepare import response_study, survival_study
from bayesift.families.registry import GLM_FAMILIES

N = 500
FAMILIES = ("cox", "binomial", "poisson", "gaussian", "ordinal", "gamma")
COX = {"time": "time", "event": "y"}


def with_outcome(frame, eta, family="cox", seed=0):
    rng = np.random.default_rng(seed + 100)
    if family == "cox":
        event, end = rng.exponential(900 * np.exp(-eta)), rng.uniform(30, 2000, len(frame))
        return frame.assign(time=np.ceil(np.minimum(event, end)), y=1 * (event <= end))
    draws = {"binomial": rng.binomial(1, expit(1.5 * eta)), "poisson": rng.poisson(np.exp(eta))}
    draws |= {
        "ordinal": np.digitize(2 * eta + rng.logistic(size=len(eta)), [-1, 0, 2]),
        "gamma": rng.gamma(3, np.exp(eta)),
    }
    return frame.assign(y=draws.get(family, eta + rng.normal(size=len(frame))))


def clinic(family="cox", seed=0):
    """Glucose and age matter, and height does not."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(3, N))
    frame = pd.DataFrame({"glucose": np.exp(1.8 + 0.25 * z[0]).round(1), "age": (60 + 9 * z[1]).round()})
    frame = frame.assign(height=(170 + 9 * z[2]).round(), edema=rng.choice([0, 0.5, 1], N, p=[0.85, 0.11, 0.04]))
    return with_outcome(frame, 0.5 * z[0] + 0.4 * z[1], family, seed)


def study(frame, family="cox", **options):
    if family == "cox":
        return survival_study(frame, **COX | options)
    return response_study(frame, response="y", family=GLM_FAMILIES[family].outcome_rule, **options)


def opening(frame, family="cox", **options):
    return " ".join(map(str, study(frame, family, **options).warnings))


@pytest.mark.parametrize("family", FAMILIES)
def test_detached_cells_stop_only_where_they_matter(family):
    frame = clinic(family)
    few = frame.index % 70 == 3
    assert not opening(frame.assign(height=frame.height.mask(few, frame.height / 100)), family)
    wrong = frame.assign(glucose=frame.glucose.mask(few, (18 * frame.glucose).round()))
    for table, words in [
        (wrong, f"'glucose' has '{wrong.glucose[3]:.0f}'.* on 8 rows, first in data row 4"),
        (frame.assign(glucose=frame.glucose.where(frame.index % 4 == 0, 18 * frame.glucose)), "'glucose' has"),
        (frame.assign(age=frame.age.mask(frame.index % 4 == 0, 0)), "'age' has '0' on 125 rows"),
    ]:
        with pytest.raises(bs.InputError, match=words):
            study(table, family)
    for marks in ([], {"glucose": []}):
        assert study(wrong, family, missing_values=marks).n_rows == N


def test_detached_cells_in_the_outcome():
    frame = clinic("gaussian")
    with pytest.raises(bs.InputError, match=r"'y' has .* on 5 rows"):
        study(frame.assign(y=(frame.y + 10) * np.where(frame.index < 5, 100, 1)), "gaussian")
    frame = clinic()
    first = pd.Timestamp("2010-01-01") + pd.to_timedelta(frame.index * 3, "D")
    dated = frame.assign(first=first.astype(str), time=(first + pd.to_timedelta(frame.time, "D")).astype(str))
    assert not opening(dated, start="first")
    for name, rows, date in [("time", dated.y == 0, "2099-12-31"), ("first", dated.index == 7, "1900-01-01")]:
        with pytest.raises(bs.InputError, match=f"'{name}' has '{date}'"):
            study(dated.assign(**{name: dated[name].mask(rows, date)}), start="first")
    # All the events come in the first month, and everyone else is censored at five years.
    assert not opening(frame.assign(time=np.where(frame.y, frame.time // 60 + 1, 1825)), terms="age")


def test_a_misspelt_level():
    kind = np.resize(["ductal", "lobular", "mucinous"], N)
    frame = with_outcome(pd.DataFrame({"kind": kind}), 0.45 * (kind == "lobular"))
    with pytest.raises(bs.InputError, match="'kind' has 'lobualr' on 1 row"):
        study(frame.assign(kind=frame.kind.mask(frame.index == 1, "lobualr")))
    assert not study(frame.assign(kind=frame.kind.mask(frame.index == 1, "tubular"))).notes
    certain = with_outcome(frame, 2.0 * (kind == "lobular"))
    assert "spelt nearly" in str(study(certain.assign(kind=frame.kind.mask(frame.index == 1, "lobualr"))).notes[0])


def test_marks_settle_only_what_they_name(tmp_path, capsys):
    frame = clinic()
    frame.loc[:5, "age"] = frame.loc[6:11, "height"] = 999
    for marks, words in [
        ({"age": 999}, r"'height' has '999'.*\{'age': \[999\], 'height': \[\]\}"),
        ([9999], "No cell of the table holds '9999'"),
        ({"edema": 999}, "No cell of 'edema' holds '999'"),
    ]:
        with pytest.raises(bs.InputError, match=words):
            study(frame, missing_values=marks)
    frame.to_csv(tmp_path / "t.csv", index=False)
    command = ["cox", str(tmp_path / "t.csv"), "--time", "time", "--event", "y", "--missing", "drop"]
    assert main([*command, "--missing-values", "age=999"]) == 2
    assert "give --missing-values age=999 height=." in " ".join(capsys.readouterr().err.split())
    assert main([*command, "--missing-values", "age=999", "height="]) == 0


def test_laboratory_limits_give_the_risk_of_the_exact_values(tmp_path):
    level = np.random.default_rng(1).lognormal(1, 1.2, N)
    exact = with_outcome(pd.DataFrame({"crp": level}), 0.6 * (np.log(level) - 1))
    limited = exact.assign(crp=np.select([level < 1.5, level > 15], ["< 1.5", ">15"], level.round(2).astype(str)))
    fits = [bs.cox(frame, **COX, terms="log(crp)", jobs=1) for frame in (exact, limited)]
    assert "laboratory's limit" in " ".join(fits[1].notes)
    fits[1].save(tmp_path / "fit")
    below = np.exp(np.log(level[level < 1.5]).mean())
    expected = fits[0].risk({"crp": [2, 10, below]}, times=[500])["risk"]
    for fit in (*fits, bs.load(tmp_path / "fit")):
        np.testing.assert_allclose(fit.risk({"crp": ["2", "10", "<1.5"]}, times=[500])["risk"], expected, atol=0.03)


@pytest.fixture(scope="module")
def fits(tmp_path_factory):
    frame = clinic()
    live = bs.cox(frame.assign(glucose=18 * frame.glucose), **COX, jobs=1)
    live.save(path := tmp_path_factory.mktemp("fit") / "fit")
    return live, bs.load(path)


@pytest.mark.filterwarnings("error")
def test_a_second_cohort_is_set_against_the_study(fits):
    in_mmol = clinic(seed=1)
    cohort = in_mmol.assign(glucose=18 * in_mmol.glucose)
    for fit in fits:
        fit.validate(data=cohort.assign(y=np.where(cohort.y, "yes", "no")))
        for table, words in [
            (in_mmol, "'glucose' is typically 6.*most values lie from"),
            (cohort.assign(time=cohort.time / 7), "'time' averages"),
            (cohort.assign(height=cohort.height / 2.54), "'height'"),
        ]:
            with pytest.warns(bs.InputWarning, match=words):
                assert "the study" in fit.validate(data=table).notes[0]
        with pytest.warns(bs.InputWarning, match="'glucose' has"):
            fit.predict(in_mmol[:1])
        for table, horizon, words in [
            (
                cohort.assign(y=cohort.y + 1),
                None,
                r"'1' .* and '2' .* in the cohort, and '0' .* and '1' .* in the study",
            ),
            (cohort.assign(edema=2 * cohort.edema), None, "'0', '0.5' or '1'|0, 0.5 or 1"),
            (cohort, np.sort(cohort.time)[-3], "down to 3 subjects"),
        ]:
            with pytest.raises(bs.InputError, match=words):
                fit.validate(data=table, horizon=horizon)


def test_a_saved_validation_quotes_no_cell_of_the_cohort(tmp_path):
    fit, cohort = bs.cox(clinic(), **COX, jobs=1), clinic(seed=1)
    with pytest.warns(bs.InputWarning, match="'543'"):
        fit.validate(data=cohort.assign(age=cohort.age.mask(cohort.index == 0, 543)))
    fit.save(tmp_path / "fit")
    note = bs.load(tmp_path / "fit").validations[0].notes[0]
    assert "'age'" in note and "543" not in note and "lie from" not in note


def test_a_cause_that_the_cohort_spells_otherwise():
    frame = clinic()
    frame["y"] = np.where(frame.y, np.where(frame.index % 3, "relapse", "died"), "censored")
    fit = bs.cox(frame, **COX, event_value="relapse", terms="age", jobs=1)
    with pytest.raises(bs.InputError, match=r"'death' .* in the cohort, and .*'died'"):
        fit.validate(data=frame.replace({"y": {"died": "death"}}))


@pytest.mark.filterwarnings("error")
def test_among_many_columns_only_a_far_value_that_moves_the_prediction_is_reported():
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 40))).add_prefix("g")
    fit = bs.glm(with_outcome(genes, genes.g0, "gaussian"), response="y", family="gaussian", jobs=1)
    fit.predict(genes[:1].assign(**{fit.inclusion["probability"].idxmin(): 20}))
    with pytest.warns(bs.InputWarning, match="'g0' has '20'"):
        fit.predict(genes[:1].assign(g0=20))


def test_a_shared_fit_keeps_no_code_that_one_patient_has(tmp_path):
    frame = clinic("gaussian").assign(patient=np.arange(N) // 10)
    frame["edema"] = np.where(frame.patient == 0, 0.5, frame.patient % 2)
    fit = bs.glm(frame, response="y", family="gaussian", cluster="patient", terms="edema", jobs=1)
    fit.save(tmp_path / "fit")
    assert (list(fit.encoder.ranges.codes), bs.load(tmp_path / "fit").encoder.ranges.codes) == (["edema"], {})


@pytest.mark.parametrize("family", FAMILIES)
def test_rows_that_a_join_has_copied(family):
    frame = clinic(family)
    assert "50% of the rows are exact copies" in opening(pd.concat([frame, frame]), family)
    assert "20% of the rows are exact copies" in opening(pd.concat([frame, frame[:125]]), family)
    if family == "binomial":
        flags = (frame > frame.mean()).astype(int).assign(odd=frame.index % 2)
        assert not opening(flags, family)
        assert "exact copies" in opening(pd.concat([flags, flags]), family)


def test_a_fate_that_is_copied_to_every_interval():
    frame = clinic().assign(id=range(N))
    halves = frame.assign(start=0, time=frame.time / 2), frame.assign(start=frame.time / 2)
    with pytest.raises(bs.InputError, match="on every one of their rows"):
        study(pd.concat(halves), entry="start", id="id")
    assert study(pd.concat(halves), entry="start", id="id", cluster="id").n_events == 2 * frame.y.sum()
    for family, options in [("cox", {"entry": "start"}), ("binomial", {"terms": "age + start"})]:
        assert "on every one of their rows" in opening(pd.concat(halves), family, cluster="id", **options)
    assert not opening(pd.concat([halves[0].assign(y=0), halves[1]]), entry="start", id="id")


def test_numbers_that_start_afresh_in_each_site():
    patients = clinic("gaussian").assign(unit=np.arange(N) // 100, no=np.arange(N) % 100)
    visits = pd.concat([patients.assign(visit=k, y=np.roll(patients.y, k)) for k in range(3)])
    for options in ({"cluster": "no"}, {}):
        table = visits if options else visits.rename(columns={"no": "patient"})
        assert "afresh in each 'unit'" in opening(table, "gaussian", **options)
    assert not opening(visits, "gaussian", cluster=["unit", "no"])
    assert not opening(visits.assign(no=visits.no + 100 * visits.unit), "gaussian", cluster="no")


@pytest.mark.parametrize(("unit", "decimals"), [(365.25, 2), (30.4375, 1), (7, 0), (1 / 24, 0)])
def test_another_endpoint_in_any_unit_and_rounding(unit, decimals):
    frame, relapse = clinic(), np.random.default_rng(5).exponential(2000, N)
    other = frame.assign(u=(np.minimum(frame.time, relapse) / unit).round(decimals), v=frame.y | (relapse < frame.time))
    assert "Left out 'u' and 'v': another endpoint" in opening(other)


def test_follow_up_among_the_candidates_of_a_logistic_model():
    frame = clinic()
    for name in ("time", "futime", "os_months", "FollowUp", "days_to_death"):
        assert f"'{name}' looks like the length of follow-up" in opening(
            frame.rename(columns={"time": name}), "binomial"
        )
    assert not opening(frame, "binomial", terms="age + time")
    assert not opening(frame.rename(columns={"time": "clotting_time"}), "binomial")


@pytest.mark.parametrize(
    ("others", "causes"),
    [
        (["alive"], ()),
        (["no relapse"], ()),
        (["censored", "died"], ("died",)),
        (["died"], None),
        (["other cause"], None),
        (["alive", "transferred"], None),
        (["alive", "lost to follow-up"], None),
        (["0", "2"], None),
    ],
)
def test_a_status_that_needs_a_decision(others, causes):
    frame = clinic()
    frame["y"] = np.where(frame.y, "relapse", np.resize(others, N))
    if causes is None:
        with pytest.raises(bs.InputError, match=f"whether '{others[-1]}' means censored"):
            study(frame, event_value="relapse")
        assert study(frame, event_value="relapse", competing=[]).coding.causes == ()
        assert study(frame, event_value="relapse", competing=others[-1]).coding.causes == (others[-1],)
    else:
        assert study(frame, event_value="relapse").coding.causes == causes


def test_fractional_weights_are_not_to_be_rounded():
    with pytest.raises(bs.InputError, match=r"not supported.*Do not round"):
        study(clinic().assign(w=1.5), weights="w")


@pytest.mark.parametrize("seed", range(24))
def test_honest_columns_are_kept_in_silence(seed):
    rng, family = np.random.default_rng(seed), FAMILIES[seed % len(FAMILIES)]
    some = rng.random(N) < 0.4
    frame = pd.DataFrame(
        {
            "ferritin": rng.lognormal(5, 1.5, N).round(),
            "pack_years": some * rng.gamma(2, 12, N).round(),
            "radiation": some * rng.normal(60, 5, N).round(),
            "visits": rng.negative_binomial(0.5, 0.1, N),
            "psa_dt": rng.lognormal(6, 1.1, N).round(),
            "arm_id": rng.integers(1, 5, N),
            "dose": rng.choice([1, 3, 9], N),
            "subtype": rng.choice(["1", "2", "3", "4ER+"], N),
            "age_at_entry": rng.normal(50, 8, N).round(),
            "stage": rng.choice(["Stage II", "Stage III", "Stage IIIA"], N, p=[0.5, 0.495, 0.005]),
        }
    )
    eta = 0.3 * (np.log(frame.ferritin + 1) - 5) + frame.pack_years / 50 - frame.radiation / 100
    table = with_outcome(frame, eta, family, seed)
    found = study(table.assign(time=table.time + 100) if family == "cox" else table, family)
    assert (found.terms.names, found.warnings, len(found.notes)) == (tuple(frame), (), family == "ordinal")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("family", ["cox", "binomial"])
def test_the_missing_value_of_r_is_an_ordinary_blank(family):
    """It is a signalling NaN, which must not make a column look empty."""
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=(2, N))
    eta = np.log(values[0]) / 2
    values.view(np.uint64)[:, rng.random(N) < 0.1] = 0x7FF00000000007A2
    table = with_outcome(pd.DataFrame({"a": values[0], "b": values[1]}), eta, family, 0)
    np.testing.assert_array_equal(study(table, family).x, study(table.mask(table.isna()), family).x)
