"""The main path in Firefox. Playwright drives only its own build of that, so this uses Selenium."""

import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from support import lacking

import bayesift as bs


@pytest.fixture
def firefox(tmp_path):
    if not (shutil.which("firefox") and shutil.which("geckodriver")):
        # .ci/run installs them wherever it has micromamba.
        (lacking if shutil.which("micromamba") else pytest.skip)("Firefox and geckodriver are not on PATH")
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as browser:
        browser.set_window_size(1200, 900)
        yield browser


def test_the_main_path(firefox, url, tmp_path):
    wait = WebDriverWait(firefox, 120, 0.1, [StaleElementReferenceException])

    def shown(selector):
        return wait.until(
            lambda _: next((e for e in firefox.find_elements(By.CSS_SELECTOR, selector) if e.is_displayed()), None)
        )

    data = bs.datasets.gbsg()
    data.to_csv(tmp_path / "trial.csv", index=False)
    fit = bs.cox(data, time="rfstime", event="status")
    firefox.get(url)
    firefox.find_element(By.ID, "field-data").send_keys(str(tmp_path / "trial.csv"))
    shown("#preview h2")
    shown("#table button").click()
    shown("#rows li")
    assert not firefox.find_element(By.ID, "field-budget").is_displayed()
    shown("#field-run").click()
    assert shown("#tab_findings .lead").text == fit.findings()[0]
    assert wait.until(lambda _: shown("#tab_findings img").get_property("naturalWidth"))

    firefox.refresh()
    assert shown("#tab_findings .lead").text == fit.findings()[0]
    shown("#step [data-value=predict]").click()
    assert shown(".headline strong").text == f"{fit.survival(fit.typical('full'), [1000])['survival'][0]:.1%}"
    shown("#step [data-value=download]").click()
    shown("a[href$='report.html']").click()
    report = tmp_path / "trial-report.html"
    assert wait.until(lambda _: report.exists() and fit.title in report.read_text())
    firefox.back()
    assert "Predict" in shown("#step .active").text
