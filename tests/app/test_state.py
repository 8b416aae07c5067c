"""Nothing that a visitor entered or found outlives its data unannounced, and nothing vanishes unannounced."""

import re
import zipfile

import pandas as pd
from playwright.sync_api import expect

import bayesift as bs

TRIAL = bs.datasets.gbsg()[["rfstime", "status", "age", "nodes", "meno", "grade"]]


def written(frame, path):
    path.parent.mkdir(exist_ok=True)
    frame.to_csv(path, index=False)
    return path


def test_settings_stay_with_their_table_and_old_results_say_so(visitor, tmp_path):
    page, summary = visitor.page, visitor.page.locator("#changed")
    visitor.upload(written(TRIAL[:300], tmp_path / "first.csv"))
    visitor.set("Evidence", "bic")
    visitor.set("Most variables in a model", "1")
    expect(summary).to_contain_text("Evidence: BIC. Most variables in a model: 1.")
    visitor.run()
    notice = page.locator(".tab-pane.active .outdated")

    visitor.step("Set up")
    visitor.variable("age").get_by_label("Leave out").check()
    for step in ("Results", "Predict", "Download"):
        visitor.step(step)
        expect(notice).to_contain_text("The set-up has changed")
    visitor.step("Set up")
    visitor.variable("age").get_by_label("Candidate").check()
    expect(page.locator(".outdated")).to_have_count(0)

    visitor.upload(written(TRIAL[:300].assign(age=TRIAL["age"] + 1), tmp_path / "mended.csv"))
    expect(page.locator("#setup")).to_contain_text("what you entered is kept")
    expect(summary).to_contain_text("Evidence: BIC")
    visitor.upload(written(TRIAL[300:], tmp_path / "second.csv"))
    expect(summary).to_contain_text("The defaults suit")
    visitor.predict()
    expect(notice).to_contain_text("These results are from first.csv, not second.csv")
    assert visitor.download("Python code", tmp_path).name == "first-analysis.py"
    with zipfile.ZipFile(visitor.download("Tables", tmp_path)) as tables:
        assert {"characteristics.csv", "proportional_hazards.csv", "equation.csv"} <= set(tables.namelist())


def test_predict_checks_values_and_keeps_them_to_their_fit(visitor, tmp_path):
    data = TRIAL.assign(meno=TRIAL["meno"] + 1, site=["short", "short", "long"] * 228 + ["long"] * 2)
    data.loc[data["site"] == "short", "rfstime"] //= 8
    for folder, options in (("a", {}), ("b", {"strata": "site"})):
        (tmp_path / folder).mkdir()
        bs.cox(data, time="rfstime", event="status", **options).save(tmp_path / folder / "fit.bayesift")
    page, answers = visitor.page, visitor.page.locator(".answers")
    page.get_by_label("Choose a file").set_input_files(tmp_path / "a" / "fit.bayesift")
    visitor.shown("findings")
    visitor.predict()
    expect(answers.get_by_label("meno").locator("option").first).to_have_text("1")
    answers.get_by_label("Give survival at time").fill("1,825")
    expect(page.locator(".headline")).to_contain_text("by time 1,825")
    answers.get_by_label("age").fill("600")
    expect(page.locator(".headline .far")).to_contain_text("age is far from")
    expect(answers.locator(".caution:not(:empty)")).to_have_count(1)

    visitor.step("Data")
    page.get_by_label("Open a saved fit").set_input_files(tmp_path / "b" / "fit.bayesift")
    expect(page.locator("#results")).to_contain_text("2 strata")
    visitor.predict()
    expect(answers.get_by_label("age")).to_have_value("53")
    expect(answers.get_by_label("site")).to_have_value("short")
    expect(page.locator(".headline strong")).to_have_text(re.compile(r"\d%"))
    answers.get_by_label("Give survival at time").fill("1000")
    expect(page.locator("#problem-time_asked")).to_contain_text("follow-up of this stratum")


def test_shared_costs_are_kept_shown_and_replaced(visitor, tmp_path):
    page = visitor.page
    (tmp_path / "a.csv").write_text("variable,cost,group,group_cost\nglu,,lab,100\nbmi,1,,\nweight,2,,\n")
    (tmp_path / "b.csv").write_text("variable,cost\nage,3\n")
    visitor.example("Diabetes")
    page.get_by_label("Keep to a budget").check()
    page.get_by_label("Budget", exact=True).fill("20")
    page.get_by_label("Cost of the rest").fill("1")
    page.get_by_label("Upload costs").set_input_files(tmp_path / "a.csv")
    expect(page.locator("#problem-costs")).to_contain_text("no cost for 'glu'. Your data have no column 'weight'")
    page.get_by_label("Cost of glu").fill("0")
    expect(visitor.run()).to_contain_text("Costs removed npreg and glu")
    assert visitor.table("Variables", "variables")["glu"][:3:2] == ["0.000", "100"]

    visitor.step("Set up")
    page.get_by_label("Amount of shared cost 1").fill("7")
    page.get_by_label("Shared cost that bmi needs").select_option("0")
    visitor.run()
    costs = {name: cells[2] for name, cells in visitor.table("Variables", "variables").items()}
    assert (costs["glu"], costs["bmi"]) == ("7", "8")

    visitor.step("Set up")
    page.get_by_label("Upload costs").set_input_files(tmp_path / "b.csv")
    expect(page.get_by_label("Cost of glu")).to_have_value("")
    expect(page.get_by_label("Amount of shared cost 1")).to_have_count(0)
    page.get_by_label("Budget", exact=True).fill("0.5")
    expect(visitor.run()).to_contain_text("No candidate is affordable")


def test_choices_do_not_vanish(visitor, tmp_path):
    page = visitor.page
    visitor.upload(written(TRIAL.assign(tstart=TRIAL["rfstime"] // 2), tmp_path / "trial.csv"))
    visitor.variable("meno").get_by_label("Strata").check()
    visitor.variable("grade").get_by_label("Always in").check()
    visitor.press("Leave all out")
    visitor.press("Use all")
    expect(page.locator("#tally")).to_have_text("3 candidates, 1 always in, 1 as strata")
    visitor.variable("age").get_by_label("Leave out").check()
    visitor.set("Extra terms", "log(age)")
    expect(visitor.refused("entry")).to_contain_text("start of each row's follow-up")

    page.get_by_label("Yes or no").check()
    expect(page.locator(".problem:not(:empty)")).to_have_count(0)
    for name, part in (("rfstime", "Follow-up time"), ("meno", "Strata")):
        expect(visitor.variable(name)).to_contain_text(f"left out because it was “{part}”")
    visitor.set("Offset", "nodes")
    page.get_by_label("Use payoffs").check()
    expect(page.get_by_label("Cost of age")).to_be_visible()
    expect(visitor.refused("pricing")).to_contain_text("Payoffs cannot allow for “Offset”")
    expect(page.get_by_label("Offset", exact=True)).to_be_visible()


def test_a_corrected_workbook_keeps_its_sheet_and_its_kind(visitor, tmp_path):
    page, typo = visitor.page, TRIAL.astype({"rfstime": object})
    typo.loc[5, "rfstime"] = "lost to follow-up"
    for name, table in (("typo", typo), ("mended", TRIAL)):
        with pd.ExcelWriter(tmp_path / f"{name}.xlsx") as book:
            bs.datasets.pima().head(40).to_excel(book, sheet_name="pilot", index=False)
            table.to_excel(book, sheet_name="main", index=False)
    page.get_by_label("Choose a file").set_input_files(tmp_path / "typo.xlsx")
    expect(page.locator("#preview h2")).to_have_text("typo.xlsx, sheet pilot")
    expect(page.get_by_label("Sheet")).to_be_in_viewport()
    page.get_by_label("Sheet").select_option("main")
    expect(page.locator("#preview")).to_contain_text("686 rows")
    visitor.step("Set up")
    expect(visitor.refused("time")).to_contain_text("'lost to follow-up' in row 6 below the column names")
    visitor.upload(tmp_path / "mended.xlsx", "mended.xlsx, sheet main")
    visitor.run()
    expect(page.locator("#results h2")).to_contain_text("Cox regression")


def test_back_and_reload_return_to_the_step(visitor):
    page, step = visitor.page, visitor.page.locator("#step .active")
    visitor.example("Diabetes")
    visitor.variable("bp").get_by_label("Leave out").check()
    findings = visitor.run().locator(".lead").all_inner_texts()
    page.reload()
    expect(step).to_contain_text("Results")
    expect(visitor.shown("findings").locator(".lead")).to_have_text(findings)
    page.get_by_role("tab", name="Findings").press("ArrowRight")
    expect(visitor.shown("variables")).to_be_visible()
    page.go_back()
    expect(step).to_contain_text("Set up")
    expect(visitor.variable("bp").get_by_label("Leave out")).to_be_checked()


def test_a_proxy_page_is_not_printed(visitor, tmp_path):
    page = visitor.page
    page.route("**/visit/**", lambda route: route.fulfill(content_type="text/html", body="<h1>Sign in</h1>"))
    page.get_by_label("Choose a file").set_input_files(written(TRIAL, tmp_path / "trial.csv"))
    expect(page.locator("#problem-data")).to_contain_text("did not reach bayesift")


def test_a_phone_gets_whole_figures_that_can_be_read(arrive):
    visitor = arrive(width=390, height=800)
    visitor.example("Diabetes")
    figure = visitor.run().locator("figure")
    assert figure.evaluate("figure => figure.scrollWidth <= figure.clientWidth")
    # The smallest text is 8 points, and the browser counts 4 pixels to 3 points.
    assert figure.locator("img").evaluate("image => image.width / image.naturalWidth") * 8 * 4 / 3 >= 7.5
    assert visitor.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
