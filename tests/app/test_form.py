"""From a form to a call and to its messages, without a browser."""

import io
import zipfile

import pandas as pd
import pytest

import bayesift as bs
from bayesift.app.call import Call
from bayesift.app.form import Form
from bayesift.app.patient import Patient
from bayesift.app.result import AppResult, Basis
from bayesift.app.source import Source
from bayesift.app.steps.download import _zipped_tables
from bayesift.app.tabs import tabs
from bayesift.app.wording import Mistake, on_page
from bayesift.messages import Column, Row, Setting, say

PAYOFFS = {"true_positive": "1", "false_negative": "-5", "false_positive": "-1", "true_negative": "1"}
UTILITY = {"kind": "binary", "pricing": "utility", "other_cost": "0.01", **PAYOFFS}


def filled(frame=None, **entries):
    frame = bs.datasets.gbsg()[["rfstime", "status", "age", "nodes", "meno"]] if frame is None else frame
    form = Form(Source.of("table", frame, "frame"))
    for control, value in entries.items():
        form.enter(control, value)
    return form


@pytest.mark.parametrize(
    ("names", "codes", "guess", "events"),
    [
        (("OS months", "Death"), (0, 1), "survival", {"1"}),
        (("futime", "status"), ("alive", "dead"), "survival", {"dead"}),
        (("time", "status"), (1, 2), "survival", set()),
        (("time", "status"), (0, 1, 2), "survival", set()),
        (("time", "censored"), (0, 1), "survival", set()),
        (("protime", "died"), ("no", "yes"), "binary", {"yes"}),
    ],
)
def test_only_safe_guesses_are_made(names, codes, guess, events):
    form = filled(pd.DataFrame(dict(zip(names, (range(1, 1 + 6 * len(codes)), codes * 6), strict=True))))
    assert (form["kind"], form["outcome"], form.outcome_values.events) == (guess, names[1], events)


def test_the_event_is_asked_again_when_a_new_file_codes_it_otherwise():
    recoded = bs.datasets.gbsg().assign(status=lambda frame: frame["status"] + 1)
    form = filled(seed="5").moved_to(Source.of("other", recoded, ""))
    assert (form["seed"], form.outcome_values.events) == ("5", set())


@pytest.mark.parametrize(
    ("entries", "control"),
    [
        ({"outcome": ""}, "outcome"),
        ({"outcome": "age"}, "outcome"),
        ({"time": ""}, "time"),
        ({"entry": "age"}, "entry"),
        ({"formula": "spline(agee)"}, "formula"),
        ({"max_size": "-1"}, "max_size"),
        ({"model_prior": "sparse", "expected_size": "50"}, "expected_size"),
        ({"pricing": "weigh", "other_cost": "1", "cost_weight": "-1"}, "cost_weight"),
        ({"pricing": "budget", "other_cost": "1", "budget": "1,250"}, "budget"),
        ({"pricing": "weigh", "other_cost": "1", "cost:3": "-2"}, "cost:3"),
        ({**UTILITY, "kind": "count"}, "pricing"),
        ({**UTILITY, "kind": "survival"}, "horizon"),
        ({**UTILITY, "offset": "meno"}, "pricing"),
        ({**UTILITY, "false_negative": "5"}, "payoffs"),
        ({**UTILITY, "splits": "0"}, "splits"),
        ({**UTILITY, "cap": "-1"}, "cap"),
    ],
)
def test_a_mistake_finds_its_control(entries, control):
    with pytest.raises(Mistake) as caught:
        Call.of(filled(**entries)).run()
    assert caught.value.control == control
    assert "`" not in str(caught.value)


def test_advice_names_the_pages_controls_and_leaves_quoted_names_alone():
    advice = say(
        "Column {column} has gaps from {row}. Use {@exclude}, or {fill}.",
        column=Column("seed=1"),
        row=Row(1),
        fill=Setting("missing", "median"),
    )
    expected = "Column 'seed=1' has gaps from row 1 below the column names. Use “Leave out”, or "
    expected += "“Missing values: Fill in the typical value”."
    assert advice.worded(on_page) == expected


@pytest.mark.parametrize(
    ("entries", "terms"),
    [
        ({"formula": "age:meno"}, ["age", "nodes", "meno", "age:meno"]),
        ({"formula": "log(nodes)", "role:3": "out"}, ["age", "meno", "log(nodes)"]),
        (
            {"model_prior": "sparse", "expected_size": "1,5", "evidence": "bic", "ties": "breslow", "role:4": "out"},
            ["age", "nodes"],
        ),
        ({"interactions": "on", "evidence": "adaptive", "role:4": "out"}, ["age", "nodes", "age:nodes"]),
        ({"kind": "count", "outcome": "nodes", "role:0": "out", "role:1": "out"}, ["age", "meno"]),
        ({"kind": "measurement", "outcome": "age", "offset": "meno", "role:0": "out"}, ["nodes"]),
    ],
)
def test_the_code_repeats_the_call_and_the_result_can_be_shown(entries, terms):
    form = filled(**entries)
    call, script = Call.of(form), {"frame": form.source.frame}
    fit = call.run()
    exec(call.code(), script)
    assert fit.inclusion.index.tolist() == terms
    pd.testing.assert_frame_equal(script["fit"].inclusion, fit.inclusion)
    assert all(term in tabs(AppResult(fit, "", ""))["variables"].html() for term in terms[:2])
    patient = Patient(fit, {})
    assert "Full model" in patient.predict(patient.typed).html


def test_a_patient_carries_over_to_the_next_analysis():
    entered = {}
    first = Patient(Call.of(filled()).run(), entered)
    first.enter(next(question.control for question in first.questions if question.name == "age"), "71")
    second = Patient(Call.of(filled(**{"role:3": "out"})).run(), entered)
    assert second.row(second.typed).to_dict("records") == [{"age": 71, "meno": "1"}]


def test_slow_checks_are_kept_for_the_report():
    result = AppResult.of_run(Call.of(filled()), Basis())
    found = tabs(result)
    assert "Concordance" in found["validation"].html()
    assert "prior" in found["priors"].html()
    assert all(title in result.report_html() for title in ("Concordance", "Other priors"))
    with zipfile.ZipFile(io.BytesIO(_zipped_tables(result))) as tables:
        saved = pd.read_csv(tables.open("validation.csv"), index_col="using")
    assert saved["brier_se"].tolist() == pytest.approx(result.fit.validate().errors["brier"].tolist())


@pytest.mark.parametrize(
    ("entries", "keywords", "headline"),
    [
        ({"varying": "on", "role:4": "out"}, {"varying": True}, "Chance of no event"),
        ({"cluster": "site"}, {"cluster": "site"}, "Chance of no event"),
        ({"kind": "binary", "matched": "site"}, {"matched": "site"}, "Odds ratio against the average person"),
        (
            {"missing": "median", "max_seconds": "30"},
            {"missing": "median", "search": bs.Auto(max_seconds=30)},
            "Chance",
        ),
    ],
)
def test_a_setting_reaches_the_library_and_its_result_is_shown(entries, keywords, headline):
    frame = bs.datasets.gbsg()[["rfstime", "status", "age", "nodes"]].assign(site=lambda rows: rows.index % 100)
    call = Call.of(filled(frame, **entries))
    assert keywords.items() <= call.keywords.items()
    result = AppResult.of_run(call, Basis())
    patient = Patient(result.fit, {})
    assert headline in patient.predict(patient.typed).html
    assert all("nodes" in tabs(result)[key].html() for key in ("findings", "effects"))
    with zipfile.ZipFile(io.BytesIO(_zipped_tables(result))) as tables:
        assert "contrasts.csv" in tables.namelist()


def test_ticked_causes_reach_the_library_and_outlast_a_corrected_file():
    frame = bs.datasets.gbsg()[["rfstime", "age"]].assign(status=lambda rows: rows.index % 4)
    form = filled(frame)
    form.enter("event_value:1", "on", checked=True)
    assert "competing" not in Call.of(form).keywords
    form.enter("competing:2", "on", checked=True)
    corrected = form.moved_to(Source.of("corrected", frame.iloc[1:], "frame"))
    assert {"event_value": "1", "competing": ["2"]}.items() <= Call.of(corrected).keywords.items()
    corrected.enter("no_competing", "on", checked=True)
    assert (Call.of(corrected).keywords["competing"], Call.of(form).keywords["competing"]) == ([], ["2"])


def test_a_lone_other_value_that_may_be_a_cause_is_asked_about():
    frame = bs.datasets.gbsg()[["rfstime", "age"]].assign(status=["cancer", "heart"] * 343)
    form = filled(frame)
    form.enter("event_value:0", "on", checked=True)
    assert (form.outcome_values.other_levels(), form.outcome_values.causes()) == (["heart"], None)
    form.enter("competing:1", "on", checked=True)
    assert Call.of(form).run().coding.causes == ("heart",)


def test_many_whole_numbers_may_be_codes():
    source = filled(bs.datasets.pima().assign(site=lambda rows: rows.index % 30)).source
    assert [source.may_be_codes(source.columns[name]) for name in ("site", "ped")] == [True, False]


def test_payoffs_say_when_nothing_is_affordable():
    decision = Call.of(filled(**UTILITY, cap="0.001")).run()
    assert "Collect nothing. No candidate is affordable" in " ".join(decision.findings())
