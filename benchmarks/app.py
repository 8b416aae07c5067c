"""The web app's waits, as a visitor in a real browser has them: python benchmarks/app.py [pbc] [wide]"""

import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import harness

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "app"))
import driving

_CHANGED = """([selector, before]) => new Promise((done) => {
    const look = () => {
        const element = document.querySelector(selector);
        element && element.outerHTML !== before && element.complete !== false ? done() : requestAnimationFrame(look);
    };
    look();
})"""


@contextmanager
def visitor():
    with tempfile.TemporaryDirectory() as folder, driving.served(folder) as url, driving.chromium() as browser:
        yield driving.Visitor(browser, url)


def wait(page, selector, action):
    """Seconds from an action until an element has appeared or changed and, if a picture, has loaded."""
    before = page.evaluate("selector => document.querySelector(selector)?.outerHTML", selector)
    start = time.perf_counter()
    action()
    page.evaluate(_CHANGED, [selector, before])
    return time.perf_counter() - start


def report(name, seconds):
    harness.row(name, statistics.median(seconds), max(seconds))


def pbc():
    with visitor() as user:
        page = user.page
        user.example("Liver disease")
        user.run()
        user.predict()
        runs, first_curves, curves = [], [], []
        for _ in range(5):
            user.step("Set up")
            page.evaluate("document.querySelectorAll('#tab_findings img, #prediction img').forEach(e => e.remove())")
            runs.append(wait(page, "#tab_findings img", page.locator("#field-run").click))
            first_curves.append(wait(page, "#prediction img", lambda: user.step("Predict")))
        age = page.locator(".answers").get_by_label("age", exact=True)
        for years in range(35, 75, 4):
            curves.append(wait(page, "#prediction img", lambda years=years: age.fill(str(years))))
    harness.heading("PBC, warm", "Median s", "Longest s")
    report("Run, to the findings and their figure", runs)
    report("Opening Predict, to the first curves", first_curves)
    report("A changed value, to the new curves", curves)


def wide():
    with tempfile.TemporaryDirectory() as folder, visitor() as user:
        page, file = user.page, Path(folder, "wide.csv")
        harness.workloads().wide_cox(n=240, p=7000).data.round(3).to_csv(file, index=False)
        user.example("Liver disease")
        user.run()
        user.step("Data")
        choose, find = page.get_by_label("Choose a file"), page.get_by_label("Find variables")
        harness.heading("240 rows, 7,000 columns", "Seconds")
        harness.row("Upload, to the preview", wait(page, "#preview h2", lambda: choose.set_input_files(file)))
        user.step("Set up")
        harness.row("The next page of variables", wait(page, "#rows li", lambda: user.press("Next 50")))
        harness.row("Finding a variable", wait(page, "#rows li", lambda: find.fill("6999")))
        harness.row("Run, to the findings", wait(page, "#tab_findings img", page.locator("#field-run").click))


if __name__ == "__main__":
    harness.main(pbc, wide)
