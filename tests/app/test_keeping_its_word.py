"""What the page says of the set-up is what the run does, and no step is a dead end."""

import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from app.test_form import UTILITY, filled
from app.test_state import TRIAL, written
from playwright.sync_api import expect
from support import shared

import bayesift as bs
from bayesift.app import wording
from bayesift.app.call import Call
from bayesift.app.fields import FIELDS
from bayesift.app.page import fill
from bayesift.app.patient import Patient
from bayesift.app.result import AppResult, Basis
from bayesift.app.source import Source
from bayesift.app.wording import Mistake


def moved(form, frame):
    return form.moved_to(Source.of("corrected", frame, "frame"))


@pytest.mark.parametrize("budget", [0.5, 5, 30, 80, 110])
def test_predict_asks_only_for_what_the_budget_buys(budget):
    costs = shared("costs/cleveland_costs.csv")
    fit = bs.glm(shared("costs/cleveland.csv"), response="disease", costs=costs, budget=budget, missing="drop")
    patient = Patient(fit, {})
    assert fit._record.pricing.costs.of(fit._record.model([question.name for question in patient.questions])) <= budget
    assert "Full model" not in patient.predict(patient.typed).html


def test_a_corrected_table_keeps_the_question():
    form = filled(TRIAL.assign(status=TRIAL.status.astype(str).mask(TRIAL.index == 3, "o")))
    form.enter(f"event_value:{list(form.outcome_values.levels).index('0')}", "", True)
    form.assign(["meno"], "always")
    form.assign(["grade"], "strata")
    form.confirm()
    mended = TRIAL.assign(death=TRIAL.nodes > 3).rename(columns={"meno": "menopause", "rfstime": "length"})
    keywords = Call.of(form := moved(form, mended.drop(columns="grade"))).keywords
    assert keywords == {"time": "length", "event": "status", "event_value": "0", "always": ["menopause"]}
    assert form.lost == ["'grade' as “Strata”"]
    assert not moved(form, mended.drop(columns=["status", "length"])).is_carried_over


def test_an_earlier_outcome_is_set_aside_and_a_baseline_age_is_no_outcome():
    form = filled(TRIAL.assign(relapse_seen=TRIAL.meno))
    form.enter("outcome", "relapse_seen")
    assert form.set_aside() == {"status": "Outcome column"} and Call.of(form).keywords["exclude"] == ["status"]
    dates = {
        name: pd.date_range("2001", periods=len(TRIAL), freq=step) for name, step in {"In": "D", "Out": "2D"}.items()
    }
    sheet = pd.DataFrame({"Age at diagnosis": TRIAL.age, "Vital status": TRIAL.status, **dates})
    assert filled(sheet).guessed == {"kind": "survival", "outcome": "Vital status"}


@pytest.mark.parametrize(
    ("typed", "times"),
    [("365,1825", [365, 1825]), ("1,825; 365", [365, 1825]), ("365,730", [365, 730]), ("0,5 2.5", [0.5, 2.5])],
)
def test_lists_of_times(typed, times):
    assert wording.times(typed, "times", 2000) == times


@pytest.mark.parametrize("typed", ["1,5", "2001"])
def test_unclear_and_late_times_are_refused(typed):
    with pytest.raises(Mistake):
        wording.times(typed, "times", 2000)


def test_sums_of_money_and_faults_in_extra_terms():
    assert [wording.number(typed, "", "") for typed in ("$100", "-50,000", "£1,250", "12,5 €")] == [
        100,
        -50000,
        1250,
        12.5,
    ]
    with pytest.raises(Mistake, match="Change the term") as refusal:
        Call.of(filled(formula="log(meno)")).run()
    assert refusal.value.control == "formula"


def test_a_probability_near_the_cutoff_shows_on_which_side_it_is():
    decision = Call.of(filled(**UTILITY | {"false_negative": "-3", "false_positive": "-2"})).run()
    grid = decision.typical().iloc[[0] * 4001].assign(nodes=np.linspace(-20, 20, 4001)).reset_index(drop=True)
    with pytest.warns(bs.InputWarning):
        crossing = np.flatnonzero(np.diff(decision.predict(grid).call.to_numpy(int)))[0]
    patient = Patient(decision, {})
    control = next(question.control for question in patient.questions if question.name == "nodes")
    pages = [
        patient.predict(patient.typed | {control: f"{grid.nodes[row]:.2f}"}).html for row in (crossing, crossing + 1)
    ]
    below, above = (float(re.search(r"<strong>([\d.]+)%", page)[1]) for page in pages)
    assert below <= 100 * decision.cutoff <= above and below < above


@pytest.mark.parametrize("centres", [4, 60])
def test_validation_suits_the_number_of_centres(centres):
    form = filled(
        TRIAL.assign(centre=TRIAL.index % centres)[["rfstime", "status", "nodes", "centre"]], cluster="centre"
    )
    result = AppResult.of_run(Call.of(form), Basis.of(form))
    assert "centre" in result.groupings and result.may_be_shared == (centres > 4)
    assert result.validations()[0].folds == min(centres, 5)
    patient = Patient(result.fit, {})
    assert "for a new centre" in fill("predict.html", "questions", patient, result)


def test_unknown_outcomes_are_named_and_a_code_has_its_cure_beside_it(visitor, tmp_path):
    status = TRIAL.status.astype(object).mask(TRIAL.index < 8, "Unknown").mask(TRIAL.index > 675, 999)
    visitor.upload(written(TRIAL.assign(status=status), tmp_path / "trial.csv"))
    page = visitor.page
    page.get_by_role("checkbox", name=re.compile("^1 ")).check()
    expect(page.locator("#events")).to_contain_text("blank or unknown: 8 rows")
    expect(page.locator("#causes")).to_contain_text("999 looks like a code for unknown")
    visitor.refused("outcome").get_by_role("button", name=re.compile("status=999")).click()
    expect(page.locator("#events")).to_contain_text("blank or unknown: 18 rows")
    visitor.run()
    expect(page.locator("#results")).to_contain_text("668 rows")


def test_a_cohort_is_scored_again_or_removed_and_work_is_resumed(visitor, tmp_path):
    visitor.upload(written(TRIAL[:400], tmp_path / "trial.csv"))
    page = visitor.page
    visitor.run()
    content = visitor.tab("Validation", "validation")
    page.get_by_text("on a second cohort").click()
    page.get_by_label("Upload a second cohort").set_input_files(written(TRIAL[400:], tmp_path / "other.csv"))
    expect(content).to_contain_text("External validation")
    page.get_by_label("Judge the risk by time").fill("1234")
    visitor.press("Score the cohort again")
    expect(content).to_contain_text("by time 1,234")
    expect(content.get_by_role("heading", name="External validation")).to_have_count(1)
    visitor.press("Remove the second cohort")
    expect(content).not_to_contain_text("External validation")
    private = visitor.download("Private copy", tmp_path)
    assert all(found.design.cohort is None for found in bs.load(private).validations)

    visitor.step("Data")
    page.get_by_label("Open a saved fit").set_input_files(private)
    expect(page.locator("#results")).to_contain_text(private.name)
    visitor.tab("Treatment effect", "treatment")
    page.get_by_label("Treatment or exposure").select_option("meno")
    page.get_by_label("Subgroups").select_option("grade")
    visitor.press("Estimate the effect")
    ratio = bs.cox(TRIAL[:400], time="rfstime", event="status").adjusted_effect("meno").table.estimate[0]
    expect(page.locator("#tab_treatment")).to_contain_text(re.compile(rf"All\s*{ratio:.2f}.*grade 2", re.DOTALL))


def test_a_break_in_the_connection_loses_nothing(visitor, tmp_path):
    visitor.upload(written(TRIAL, tmp_path / "trial.csv"))
    page = visitor.page
    visitor.run()
    visitor.predict()
    page.get_by_label("Survival at time").fill("777")
    page.get_by_label("Still free of the event at time").fill("100")
    expect(page.locator(".headline")).to_contain_text("by time 777, if free of it at 100")
    with page.expect_event("load"):
        page.evaluate("Shiny.shinyapp.$socket.close()")
    expect(page.locator(".headline")).to_contain_text("by time 777, if free of it at 100")
    expect(page.locator("#prediction")).to_contain_text("the median time to the event is")


def test_a_file_is_read_during_a_run_and_a_shared_cost_is_removed(visitor, tmp_path):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(TRIAL), 26))).add_prefix("x")
    visitor.upload(written(TRIAL.join(noise), tmp_path / "slow.csv"))
    page = visitor.page
    visitor.set("Search", "enumerate")
    visitor.set("Most variables in a model", "7")
    page.get_by_role("button", name="Run", exact=True).click()
    visitor.upload(written(TRIAL[:200], tmp_path / "next.csv"))
    page.locator("#status-work").get_by_role("button", name="Cancel").click()
    page.get_by_label("Keep to a budget").check()
    visitor.press("Add a shared cost")
    visitor.press("Remove shared cost 1")
    expect(page.get_by_label("Name of shared cost 1")).to_have_count(0)


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt", "parquet"])
def test_a_statistical_package_s_file(visitor, tmp_path, suffix):
    path = tmp_path / f"trial.{suffix}"
    writers = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}
    writers.get(suffix, pd.DataFrame.to_parquet)(TRIAL, str(path))
    visitor.upload(path)
    expect(visitor.run().locator(".lead")).to_have_text(bs.cox(TRIAL, time="rfstime", event="status").findings())


def test_start_stop_rows_offsets_and_grades(visitor, tmp_path):
    page, whole = visitor.page, TRIAL.assign(begin=0.0, who=TRIAL.index + 1)
    halves = pd.concat([whole.assign(rfstime=whole.rfstime / 2, status=0), whole.assign(begin=whole.rfstime / 2)])
    visitor.upload(written(halves, tmp_path / "intervals.csv"))
    for name, column in {"entry": "begin", "id": "who"}.items():
        visitor.set(FIELDS[name].label, column)
    expect(visitor.run().locator(".lead")).to_have_text(bs.cox(TRIAL, time="rfstime", event="status").findings())

    counts = TRIAL[["status", "nodes", "grade"]].assign(log_days=np.log(TRIAL.rfstime))
    visitor.upload(written(counts, tmp_path / "counts.csv"))
    page.locator("[name=kind][value=count]").check()
    visitor.set(FIELDS["offset"].label, "log_days")
    page.locator("#field-count_family").select_option("poisson")
    fit = bs.glm(counts, response="status", family="poisson", offset="log_days")
    expect(visitor.run().locator(".lead")).to_have_text(fit.findings())

    visitor.step("Set up")
    page.locator("[name=kind][value=grade]").check()
    page.get_by_label("Outcome column").select_option("grade")
    visitor.set(FIELDS["offset"].label, "")
    visitor.run()
    visitor.predict()
    expect(page.locator(".headline")).to_contain_text("the likeliest grade (grade = 2)")
