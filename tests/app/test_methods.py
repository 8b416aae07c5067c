"""Dates, codes for gaps, encodings, a second cohort and the chart, from the page. Numbers are the library's."""

import pandas as pd
import pytest
from playwright.sync_api import expect

import bayesift as bs

TRIAL = bs.datasets.gbsg()[["rfstime", "status", "age", "nodes", "grade"]]


def test_an_export_with_dates_codes_and_cyrillic(visitor, tmp_path):
    joined = pd.Timestamp("2001-01-01") + pd.to_timedelta(TRIAL.index, unit="D")
    export = TRIAL.assign(joined=joined, seen=joined + pd.to_timedelta(TRIAL["rfstime"], unit="D"))
    export = export.drop(columns="rfstime").rename(columns={"age": "возраст"})
    export.loc[:19, "возраст"] = 999
    export.to_csv(tmp_path / "export.csv", index=False, encoding="cp1251")
    page = visitor.page
    page.get_by_label("Choose a file").set_input_files(tmp_path / "export.csv")
    page.get_by_label("Text encoding").select_option("cp1251")
    expect(page.locator("#preview")).to_contain_text("возраст")
    visitor.step("Set up")
    page.get_by_label("Survival").check()
    expect(page.get_by_label("Start date")).to_be_hidden()
    page.get_by_label("Follow-up time").select_option("seen")
    page.get_by_label("Start date").select_option("joined")
    expect(visitor.refused("column:1")).to_contain_text("“Codes for a missing value: ")
    visitor.set("Codes for a missing value", "возраст=999")
    fit = bs.cox(export, time="seen", start="joined", event="status", missing_values={"возраст": [999]})
    expect(visitor.run().locator(".lead").first).to_have_text(fit.findings()[0])
    expect(page.locator("#results")).to_contain_text(fit.sample_size)


def test_a_second_cohort_and_the_chart(visitor, tmp_path):
    first, second = TRIAL[::2], TRIAL[1::2].copy()
    second.loc[1, "nodes"] = 900
    first.to_csv(tmp_path / "first.csv", index=False)
    second.to_csv(tmp_path / "second.csv", index=False)
    fit, page = bs.cox(first, time="rfstime", event="status"), visitor.page
    visitor.upload(tmp_path / "first.csv")
    visitor.run()
    visitor.step("Validation")
    page.get_by_text("on a second cohort").click()
    page.get_by_label("Judge the risk by time").fill("1,000")
    page.get_by_label("Upload a second cohort").set_input_files(tmp_path / "second.csv")
    expect(page.locator("#tab_validation")).to_contain_text("External validation on 'second.csv'")
    with pytest.warns(bs.InputWarning, match="'nodes' has '900'"):
        expected = fit.validate(data=second, horizon=1000).in_words()["Brier score"].tolist()
    expect(page.locator("#problem-cohort")).to_contain_text("'nodes' has '900'")
    assert visitor.table("Validation", "validation")["Brier score"] == expected
    page.get_by_label("Rows to leave out in turn").select_option("grade")
    visitor.press("Validate on these data")
    expect(page.locator("#tab_validation h3").first).to_have_text("Validation by grade")

    visitor.tab("Points chart", "chart")
    page.get_by_label("Give risks by these times").fill("730; 1,461")
    visitor.press("Update the chart")
    expect(page.locator("#tab_chart")).to_contain_text("1,461")
    assert "1,461" in visitor.download("Points chart", tmp_path).read_text()
    page.get_by_label("Description of the data").fill("Every other patient.")
    report = visitor.download("Report", tmp_path).read_text()
    assert all(words in report for words in ("From first.csv", "Every other patient.", "External validation"))


def test_competing_causes_curves_and_gaps(visitor, tmp_path):
    data = TRIAL.assign(status=TRIAL["status"].map({0: "A", 1: "relapse"}).mask(TRIAL.index % 5 == 0, "B"))
    data = data.drop(columns="grade")[::3].copy()
    data.loc[::27, "age"] = None
    data.to_csv(tmp_path / "causes.csv", index=False)
    page = visitor.page
    visitor.upload(tmp_path / "causes.csv")
    expect(page.locator("#field-competing")).to_have_count(0)
    page.get_by_label("relapse").check()
    expect(visitor.refused("competing")).to_contain_text("“None of them” if they all mean censored")
    page.locator("#field-competing").get_by_label("B", exact=True).click()
    visitor.set("Curves", "on")
    fit = bs.cox(data, time="rfstime", event="status", event_value="relapse", competing="B", curves=True)
    expect(visitor.run().locator(".lead").first).to_have_text(fit.findings()[0])
    expect(page.locator("#results")).to_contain_text("229 rows")
    expect(visitor.tab("Other causes", "causes")).to_contain_text(fit.causes["B"].title)

    figure, patient = visitor.predict(), fit.typical("full").assign(age=float("nan"))
    page.locator(".answers").get_by_label("age").fill("")
    expect(page.locator(".headline")).to_contain_text("Risk of the event (status = relapse) by time 1,000")
    expect(figure).to_have_text(f"{fit.risk(patient, [1000])['risk'][0]:.1%}")
