"""The whole path, in a real browser. What is on screen is checked against the library called directly."""

import io
import re
import runpy
import zipfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import bayesift as bs
from bayesift.app.wording import on_page
from bayesift.present.findings import statements
from bayesift.present.render import worded
from bayesift.present.text import NEARLY_ONE, probability


def repeat(script, monkeypatch):
    """The result that a downloaded script makes."""
    monkeypatch.chdir(script.parent)
    return runpy.run_path(script)["fit"]


def probabilities(fit, forced=()):
    shown = fit.inclusion["probability"].items()
    return {term: probability(value if term in forced else min(value, NEARLY_ONE)) for term, value in shown}


def as_worded(fit):
    """The findings in the page's words."""
    return [worded(sentence, on_page) for sentence in statements(fit._state)]


def on_screen(visitor):
    return {term: cells[0] for term, cells in visitor.table("Variables", "variables").items()}


def test_cox_from_upload_to_saved_fit(arrive, tmp_path, monkeypatch):
    data = bs.datasets.gbsg().replace({"status": {0: "well", 1: "relapse"}})
    data.loc[:2, "age"] = np.nan
    data.to_csv(tmp_path / "trial.csv.gz", index=False)
    visitor = arrive()
    page = visitor.page
    visitor.upload(tmp_path / "trial.csv.gz")
    expect(page.locator("#preview th", has_text="age")).to_have_text("age number 3 missing")
    expect(page.get_by_label("Follow-up time")).to_have_value("rfstime")
    expect(visitor.variable("pid").get_by_label("Leave out")).to_be_checked()
    page.get_by_label("relapse").check()
    page.get_by_label("None of them").check()
    visitor.variable("hormon").get_by_label("Always in").check()
    visitor.variable("meno").get_by_label("Strata").check()
    visitor.variable("er").get_by_label("Leave out").check()
    visitor.variable("grade").get_by_label("Treat as categories").check()

    findings = visitor.run()
    options = {"always": "hormon", "strata": "meno", "exclude": "er", "categorical": "grade"}
    fit = bs.cox(data, time="rfstime", event="status", event_value="relapse", competing=[], **options)
    expect(findings.locator(".lead")).to_have_text([re.compile("^Adjusted for confounding"), *as_worded(fit)])
    assert on_screen(visitor) == probabilities(fit, forced=["hormon"])
    assert visitor.table("Models", "models")["1"][0] == ", ".join(fit.best_model)
    expect(visitor.tab("Effects", "effects")).to_contain_text("Hazard ratios")
    expect(visitor.tab("Checks", "checks")).to_contain_text(fit.search.sentence)

    figure = visitor.predict()
    curve = page.locator("#prediction img").get_attribute("src")
    page.get_by_label("Give survival at time").fill("1000")
    page.locator(".answers").get_by_label("nodes").fill("12")
    page.locator(".answers").get_by_label("grade").select_option("3")
    typical = fit.typical("full").assign(pgr=32)  # The page rounds the median of 32.5.
    patient = typical.assign(nodes=12, grade="3")
    expected = [f"{fit.survival(patient, [1000], using)['survival'][0]:.1%}" for using in ("average", "best", "full")]
    expect(page.locator(".estimates td:nth-of-type(1)")).to_have_text(expected)
    expect(figure).to_have_text(expected[0])
    assert page.locator("#prediction img").get_attribute("src") != curve

    assert fit.title in visitor.download("Report", tmp_path).read_text()
    with zipfile.ZipFile(visitor.download("Tables", tmp_path)) as tables:
        inclusion = pd.read_csv(io.BytesIO(tables.read("inclusion.csv")), index_col="term")
    assert inclusion["probability"].to_dict() == pytest.approx(fit.inclusion["probability"].to_dict())
    assert probabilities(repeat(visitor.download("Python code", tmp_path), monkeypatch)) == probabilities(fit)

    private = bs.load(visitor.download("Private copy", tmp_path))
    assert private.survival(patient, [1000]).equals(fit.survival(patient, [1000]))

    later, saved = arrive(), visitor.download("Saved fit", tmp_path)
    later.page.get_by_label("Open a saved fit").set_input_files(saved)
    expect(later.shown("findings").locator(".lead")).to_have_text(
        [re.compile("^Adjusted for confounding"), *as_worded(fit)]
    )
    assert on_screen(later) == probabilities(fit, forced=["hormon"])
    survival = bs.load(saved).survival(typical, [1000])["survival"][0]
    expect(later.predict()).to_have_text(f"{survival:.1%}")


def test_logistic_with_a_budget(visitor, tmp_path, monkeypatch):
    page = visitor.page
    prices = "variable;cost;group;group_cost\nglu;4,5;blood;2\nped;3;blood;2\nbmi;1;;\nskin;2;;\n"
    (tmp_path / "prices.csv").write_text(prices)
    visitor.example("Diabetes")
    page.get_by_label("Keep to a budget").check()
    page.get_by_label("Upload costs").set_input_files(tmp_path / "prices.csv")
    expect(page.get_by_label("Cost of glu")).to_have_value("4.5")
    page.get_by_label("Cost of bp").fill("0,75")
    page.get_by_label("Cost of the rest").fill("0.25")
    page.get_by_label("Budget", exact=True).fill("8")

    findings = visitor.run()
    others = {"bmi": 1, "skin": 2, "bp": 0.75, "npreg": 0.25, "age": 0.25}
    costs = pd.DataFrame(
        [("glu", 4.5, "blood", 2), ("ped", 3, "blood", 2)]
        + [(name, cost, None, None) for name, cost in others.items()],
        columns=["variable", "cost", "group", "group_cost"],
    )
    fit = bs.glm(bs.datasets.pima(), response="type", costs=costs, budget=8)
    expect(findings.locator(".lead")).to_have_text(as_worded(fit))
    shown = on_screen(visitor)
    assert shown == probabilities(fit)
    expect(visitor.tab("Costs", "costs")).to_contain_text("The models that no cheaper one beats")
    expect(page.locator("#tab_costs")).to_contain_text("With and without costs")

    figure = visitor.predict()
    page.locator(".answers").get_by_label("glu").fill("180")
    patient = fit.typical("full").assign(glu=180)
    expect(figure).to_have_text(f"{fit.predict(patient)['mean'][0]:.1%}")
    assert probabilities(repeat(visitor.download("Python code", tmp_path), monkeypatch)) == shown
    with zipfile.ZipFile(visitor.download("Tables", tmp_path)) as tables:
        assert {"frontier.csv", "comparison.csv"} <= set(tables.namelist())


def test_utility(visitor, tmp_path, monkeypatch):
    page, kept = visitor.page, ["systolic_bp", "age", "urea", "coma", "apache"]
    visitor.example("Pneumonia, with costs")
    page.get_by_label("Use payoffs").check()
    visitor.press("Leave all out")
    expect(page.locator("#tally")).to_contain_text("0 candidates")
    for name in kept:
        visitor.variable(name).get_by_label("Candidate").check()
    page.get_by_label("False alarm").fill("-50")

    findings = visitor.run()
    options = {"costs": bs.datasets.admissions_costs(), "payoffs": bs.Payoffs(34.8, -139.2, -50, 8.7)}
    decision = bs.maximize_utility(bs.datasets.admissions(), response="died", terms=kept, **options)
    expect(findings.locator("p")).to_have_text(decision.findings())
    assert next(iter(visitor.table("Models", "models"))) == ", ".join(decision.best_model)
    for title, key in (("The rule", "rule"), ("Validation", "validation"), ("Other payoffs", "priors")):
        expect(visitor.tab(title, key).locator("table").first).to_be_visible()

    figure = visitor.predict()
    page.locator(".answers").get_by_label("urea").fill("150")
    expect(figure).to_have_text(f"{decision.predict(decision.typical().assign(urea=150))['probability'][0]:.1%}")
    expect(page.locator(".headline b")).to_have_text("positive")
    assert repeat(visitor.download("Python code", tmp_path), monkeypatch).findings() == decision.findings()
    assert bs.load(visitor.download("Saved fit", tmp_path)).best_model == decision.best_model
    with zipfile.ZipFile(visitor.download("Tables", tmp_path)) as tables:
        assert pd.read_csv(io.BytesIO(tables.read("models.csv")))["utility"][0] == pytest.approx(decision.utility)


def test_keyboard_alone_on_a_narrow_window(arrive):
    visitor = arrive(width=340, height=640)
    page = visitor.page

    def reach(target):
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("element => element === document.activeElement"):
                assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
                return
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reached {target}")

    for name in ("Diabetes", "Next: set up"):
        reach(page.get_by_role("button", name=name))
        page.keyboard.press("Enter")
    reach(visitor.variable("npreg").get_by_label("Candidate"))
    page.keyboard.press("ArrowRight")
    reach(page.get_by_role("button", name="Run", exact=True))
    page.keyboard.press("Enter")
    expect(visitor.shown("findings")).to_contain_text("Kept in every model, and so not tested: npreg")
    reach(page.get_by_role("tab", name="Results"))
    page.keyboard.press("ArrowRight")
    figure = page.locator(".headline strong")
    before = figure.inner_text()
    reach(page.locator(".answers").get_by_label("glu"))
    page.keyboard.type("190")
    expect(figure).not_to_have_text(before)
