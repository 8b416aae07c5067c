"""Bad files, mistakes, Cancel, awkward names and very wide tables, in a real browser."""

import io
import runpy
import zipfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import bayesift as bs


def test_a_bad_file_is_named_and_loses_nothing(visitor, storage):
    page = visitor.page
    visitor.example("Diabetes")
    visitor.variable("bp").get_by_label("Leave out").check()
    visitor.step("Data")
    junk = {"name": "scan.xlsx", "mimeType": "text/plain", "buffer": bytes(range(256))}
    for label, control in (("Choose a file", "data"), ("Open a saved fit", "fit")):
        page.get_by_label(label).set_input_files(junk)
        expect(page.locator(f"#problem-{control}")).to_contain_text("scan.xlsx")
        expect(page.locator(f"#problem-{control}")).not_to_contain_text(storage.name)
    visitor.step("Set up")
    expect(visitor.variable("bp").get_by_label("Leave out")).to_be_checked()
    visitor.run()
    expect(page.locator("#results")).to_contain_text("6 candidate terms")


def test_each_mistake_appears_beside_its_control(visitor, tmp_path):
    page, data = visitor.page, bs.datasets.pima().replace({"type": {"No": 1, "Yes": 2}})
    data.astype({"bp": str}).replace({"bp": {"68": "70 kg"}}).to_csv(tmp_path / "typo.csv", index=False)
    data.to_csv(tmp_path / "mended.csv", index=False)

    def refused(control, words):
        page.locator("#field-run").click()
        message = page.locator(f"[id='problem-{control}']")
        expect(message).to_contain_text(words)
        expect(message).to_be_in_viewport()
        expect(page.locator(".problem:not(:empty)")).to_have_count(1)

    visitor.upload(tmp_path / "typo.csv")
    page.get_by_label("Keep to a budget").check()
    visitor.variable("age").get_by_label("Always in").check()
    page.get_by_text("Statistical settings").click()
    page.get_by_label("Random seed").fill("seven")
    page.get_by_text("Statistical settings").click()
    refused("event_value", "Tick the value")
    page.get_by_label("2 (177 rows)").check()
    refused("budget", "Type a number")
    page.keyboard.type("0.5")
    refused("cost:0", "Type a cost for 'npreg'")
    page.get_by_label("Cost of the rest").fill("1")
    refused("seed", "not 'seven'")
    page.get_by_label("Random seed").fill("7")
    refused("column:2", "'70 kg'")
    visitor.upload(tmp_path / "mended.csv")
    refused("budget", "is below 1, the cost of the terms in “Always in”")
    page.get_by_label("Budget", exact=True).fill("3")
    expect(visitor.run()).to_contain_text("Kept in every model, and so not tested: age")

    visitor.predict()
    page.locator(".answers").get_by_label("glu").fill("high")
    expect(page.locator(".answers .problem:not(:empty)")).to_contain_text("'glu', not 'high'")
    expect(page.locator(".headline")).to_have_count(0)
    page.locator(".answers").get_by_label("glu").fill("150")
    expect(page.locator(".headline")).to_be_visible()
    expect(page.locator(".problem:not(:empty)")).to_have_count(0)


def test_cancel_stops_a_long_run_and_the_page_stays_alive(arrive, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(2000, 27)).round(2)).add_prefix("x").assign(died=rng.integers(2, size=2000))
    data.to_csv(tmp_path / "long.csv", index=False)
    visitor = arrive()
    page = visitor.page
    visitor.upload(tmp_path / "long.csv")
    page.get_by_text("Statistical settings").click()
    page.get_by_label("Search").select_option("enumerate")
    page.locator("#field-run").click()
    page.locator("#status-work progress[value]").wait_for(timeout=240_000)

    arrive().example("Diabetes")
    page.get_by_label("Find variables").fill("x2")
    expect(page.locator("#rows li")).to_have_count(8)
    visitor.press("Cancel")
    expect(page.locator("#status-work")).to_be_hidden()
    offer = page.get_by_role("button", name="See what was found so far")
    expect(offer).to_be_visible()
    visitor.variable("x2").get_by_label("Leave out").check()
    expect(offer).to_have_count(0)
    visitor.variable("x2").get_by_label("Candidate").check()
    offer.click()
    expect(visitor.shown("findings").locator(".warning").first).to_contain_text("Not converged")

    # A slow tab gives way to another, starts again when it is reopened, and can be cancelled too.
    visitor.step("Validation")
    expect(page.locator("#status-work")).to_be_visible()
    assert len(visitor.table("Variables", "variables")) == 27
    visitor.step("Validation")
    visitor.press("Cancel")
    visitor.press("Try again")
    expect(page.locator("#tab_validation")).to_have_text("Working…")
    assert visitor.download("Python code", tmp_path).name == "long-analysis.py"
    expect(page.locator("#status-work")).to_be_visible()

    visitor.step("Set up")
    expect(page.get_by_label("Search")).to_have_value("enumerate")
    page.get_by_label("Find variables").fill("x")
    expect(page.locator("#rows li")).to_have_count(27)
    visitor.press("Leave all out")
    expect(page.locator("#tally")).to_contain_text("0 candidates")
    visitor.variable("x3").get_by_label("Candidate").check()
    page.locator("#field-run").dispatch_event("click")
    expect(page.locator("#results")).to_contain_text("1 candidate term")
    expect(visitor.shown("findings").locator(".warning")).to_have_count(0)


def test_awkward_names_stay_text(visitor, tmp_path, monkeypatch):
    names = ["<b id=loose>x</b>", "=1+1", "$x_1$", 'it\'s "so"\\', "{{ 7 * 7 }}", "'); raise SystemExit #", "größe"]
    data = bs.datasets.pima().set_axis([*names, "outcome"], axis=1)
    data = data.replace({"outcome": {"Yes": "<i id=loose>ill"}})
    file = tmp_path / "<u id=loose>'; raise SystemExit #.csv"
    data.to_csv(file, index=False)
    page = visitor.page
    visitor.upload(file)
    page.get_by_label("<i id=loose>ill").check()
    page.get_by_label("Weigh cost").check()
    page.get_by_label("Cost of the rest").fill("1")
    visitor.variable(names[5]).get_by_label("Always in").check()
    visitor.run()
    shown = visitor.table("Variables", "variables")
    assert set(shown) == set(names)
    visitor.predict()
    assert set(page.locator(".answers label").all_inner_texts()) == set(names)
    script = visitor.download("Python code", tmp_path)
    expect(page.locator("#loose")).to_have_count(0)

    monkeypatch.chdir(tmp_path)
    fit = runpy.run_path(script)["fit"]
    assert (list(fit.inclusion.index), fit.always) == (names, (names[5],))
    with zipfile.ZipFile(visitor.download("Tables", tmp_path)) as tables:
        assert "'=1+1" in pd.read_csv(io.BytesIO(tables.read("inclusion.csv")))["term"].tolist()


@pytest.mark.long
def test_seven_thousand_columns(visitor, tmp_path):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(60, 7000)).round(1)).add_prefix("gene")
    data["level"] = (3 * data["gene6999"] + rng.normal(size=60)).round(2)
    data.to_csv(tmp_path / "wide.csv", index=False)
    page = visitor.page
    visitor.upload(tmp_path / "wide.csv")
    page.get_by_label("Measurement").check()
    page.get_by_label("Outcome column").fill("levl")
    page.locator("#field-run").click()
    expect(page.locator("#problem-outcome")).to_contain_text("Did you mean 'level'?")
    page.get_by_label("Outcome column").fill("level")
    visitor.press("Next 50")
    expect(page.locator("#rows")).to_contain_text("51–100 of 7,000")
    visitor.variable("gene50").get_by_label("Always in").check()
    page.get_by_label("Find variables").fill("gene1")
    visitor.press("Leave all out")
    expect(page.locator("#tally")).to_have_text("5,888 candidates, 1 always in, 1,111 left out")
    expect(visitor.run().locator(".lead").nth(1)).to_contain_text("gene6999")
    visitor.predict()
    assert page.locator(".answers input").count() <= 30
    expect(page.locator(".answers").get_by_label("gene6999")).to_be_visible()
