"""Real tables, with only the outcome named: an answer, or one step from it."""

import numpy as np
import pandas as pd
import pytest
from support import run_r, shared

import bayesift as bs
from bayesift.data.new_rows import unlike_study
from bayesift.data.prepare import response_study, survival_study
from bayesift.families.registry import GLM_FAMILIES

GAUSSIAN, POISSON = (GLM_FAMILIES[name].outcome_rule for name in ("gaussian", "poisson"))

# File, outcome, what the first message must offer, that step, then rows, terms and a phrase of the notes.
TABLES = [
    (
        "survival/pbc.csv",
        "time status",
        "`event_value`",
        {"event_value": 2, "competing": 1},
        418,
        17,
        "'1' (25 rows) counted as",
    ),
    ("survival/lung.csv", "time status", "'2' (165 rows)", {"event_value": 2}, 228, 8, "'meal.cal' (47)"),
    ("survival/veteran.csv", "time status", None, {}, 137, 6, ""),
    ("survival/colon.csv", "time status", None, {}, 1858, 12, "one value of 'etype'"),
    ("survival/gbsg.csv", "rfstime status", None, {}, 686, 8, "'pid'"),
    ("survival/heart.csv", "stop event", 'entry="start" and id="id"', {"entry": "start", "id": "id"}, 172, 4, ""),
    ("survival/flchain.csv", "futime death", "exclude=['chapter']", {"exclude": ["chapter"]}, 7874, 8, "creatinine"),
    ("survival/nki70.csv", "time event", None, {}, 144, 75, ""),
    ("survival/dlbcl.csv.gz", "time event", None, {}, 240, 7399, ""),
    ("glm/pima532.csv", "type", None, {}, 532, 7, ""),
    ("glm/birthwt.csv", "low", None, {}, 189, 9, "exclude=['bwt']"),
    ("glm/uscrime.csv", "y", 'family="gaussian"', {"family": GAUSSIAN}, 47, 15, ""),
    ("glm/quine.csv", "Days", 'family="poisson"', {"family": POISSON}, 146, 4, ""),
    ("glm/spambase.csv.gz", "type", "'spam' (1,813 rows)", {"event_value": "spam"}, 4601, 57, ""),
    ("costs/cleveland.csv", "disease", None, {}, 303, 13, "'ca' (4)"),
    ("costs/hepatitis.csv", "died", None, {}, 155, 19, "'protime' (67)"),
    ("costs/thyroid.csv", "hypothyroid", None, {}, 7200, 20, ""),
]


@pytest.mark.parametrize("case", TABLES, ids=[case[0] for case in TABLES])
def test_naming_only_the_outcome(case):
    name, outcome, offer, step, rows, terms, phrase = case
    make, roles = (survival_study, ["time", "event"]) if " " in outcome else (response_study, ["response"])
    options = dict(zip(roles, outcome.split(), strict=True))
    if offer:
        with pytest.raises(bs.InputError) as caught:
            make(shared(name), **options)
        assert offer in str(caught.value)
    study = make(shared(name), **options, **step)
    said = " ".join(map(str, study.warnings + study.notes))
    assert (study.n_rows, len(study.terms.names)) == (rows, terms)
    assert phrase in said if phrase else not said


def test_a_cause_of_death_is_never_filled_in():
    study = survival_study(shared("survival/flchain.csv"), time="futime", event="death", missing="median")
    assert "chapter" not in study.terms.names
    assert "'chapter'" in str(study.warnings[0])


def alarms(study):
    """The warnings, and the columns that were left out, when no row is lost to a gap."""
    notes = [str(note) for note in study.notes]
    return [*map(str, study.warnings), *(note for note in notes if "Left out" in note and "constant" not in note)]


def test_no_false_alarm_in_the_league():
    paths = sorted(shared("league").glob("*.csv.gz"))
    assert paths
    for path in paths:
        study = survival_study(path, time="time", event="status", missing="median")
        assert not alarms(study), path.name
        assert not list(unlike_study(study.encoder, study.frame, tuple(range(len(study.terms.names))), cohort=True)), (
            path.name
        )


# Of the tables in R's survival and MASS, these hold a real identifier, date, entry time or stray word.
RIGHT_ALARMS = {
    "Cars93", "OME", "Sitka", "Sitka89", "bacteria", "biopsy", "cpus", "epil", "gehan",
    "bladder", "bladder1", "bladder2", "capacitor", "cgd", "cgd0", "colon", "diabetic", "gbsg", "heart", "jasa",
    "jasa1", "kidney", "mgus", "mgus1", "mgus2", "myeloid", "myeloma", "nafld1", "nwtco", "pbc", "pbcseq", "rats",
    "rats2", "retinopathy", "rhDNase", "rotterdam", "stanford2", "udca", "udca1", "udca2", "valveSeat",
}  # fmt: skip


def test_no_false_alarm_in_the_tables_of_r(tmp_path):
    code = f"""e <- new.env()
    for (p in c("survival", "MASS")) data(list = sub(".*[(](.*)[)]", "\\\\1", data(package = p)$results[, "Item"]),
                                          package = p, envir = e)
    for (n in ls(e)) if (is.data.frame(e[[n]]) && nrow(e[[n]]) < 20000)
        write.csv(e[[n]], file.path("{tmp_path}", paste0(n, ".csv")), row.names = FALSE)
    1"""
    run_r(code, pd.DataFrame({"x": [1]}))
    paths = [path for path in tmp_path.glob("*.csv") if path.stem not in RIGHT_ALARMS]
    assert len(paths) > 70
    for path in paths:
        frame = bs.read_table(path)
        if {"time", "status"} <= set(frame):
            study = survival_study(
                frame, time="time", event="status", event_value=frame["status"].max(), competing=[], missing="median"
            )
        else:
            coin = np.random.default_rng(0).permutation(len(frame)) % 2
            study = response_study(frame.assign(coin=coin), response="coin", missing="median")
        assert not alarms(study), path.name


def test_the_example_tables():
    pbc, admissions, costs = bs.datasets.pbc(), bs.datasets.admissions(), bs.datasets.admissions_costs()
    assert (pbc.shape, pbc["death"].sum(), pbc.isna().sum().sum()) == ((312, 17), 125, 0)
    assert (bs.datasets.gbsg()["status"].sum(), (bs.datasets.pima()["type"] == "Yes").sum()) == (299, 177)
    pd.testing.assert_frame_equal(admissions, bs.datasets.admissions())
    assert costs["variable"].tolist() == admissions.columns[1:].tolist()
    assert costs["cost"].sum() == pytest.approx(31 / 3, abs=0.02)
