"""Starting the app and a browser, and the moves that a visitor makes. The benchmark uses these too."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

COMPILING = 240_000
"""Milliseconds to wait for a result, since the first may need compiling."""
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def find_chromium():
    return os.environ.get("BAYESIFT_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def served(temporary, errors=None):
    """The address of `bayesift app`, which keeps its temporary files in the given folder."""
    command = [sys.executable, "-m", "bayesift", "app", "--port", "0", "--no-browser"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True, env=environment) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)
            try:
                server.wait(30)
            finally:
                server.kill()


class Visitor:
    """A person with a browser of their own."""

    def __init__(self, browser, url, width=1200, height=900, **options):
        self.context = browser.new_context(viewport={"width": width, "height": height}, **options)
        self.page = page = self.context.new_page()
        self.requests, self.errors = [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.goto(url)

    def step(self, name):
        self.page.get_by_role("tab", name=name, exact=True).click()

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def example(self, title):
        self.press(title)
        self._set_up(title)

    def upload(self, path, heading=None):
        self.step("Data")
        self.page.evaluate("document.querySelector('#preview h2')?.remove()")
        self.page.get_by_label("Choose a file").set_input_files(path)
        self._set_up(heading or Path(path).name)

    def _set_up(self, name):
        expect(self.page.locator("#preview h2")).to_have_text(name, timeout=60_000)
        self.press("Next: set up")
        expect(self.page.locator("#rows li").first).to_be_visible()

    def set(self, label, value):
        """Give a value to one of the statistical settings."""
        self.page.locator("#setup details").evaluate("panel => panel.open = true")
        control = self.page.get_by_label(label, exact=True)
        (control.select_option if control.evaluate("c => c.tagName") == "SELECT" else control.fill)(value)

    def refused(self, control):
        """Run, and return the element of the message that is expected beside a control."""
        self.page.locator("#field-run").click()
        return self.page.locator(f"[id='problem-{control}']")

    def variable(self, name):
        return self.page.locator("#rows").get_by_role("group", name=name, exact=True)

    def run(self):
        """Run, and return the findings' element. A key cannot miss the button while the form is still being drawn."""
        self.page.get_by_role("button", name="Run", exact=True).press("Enter")
        return self.shown("findings")

    def shown(self, key):
        content = self.page.locator(f"#tab_{key}")
        content.locator("> :not(.waiting)").first.wait_for(timeout=COMPILING)
        return content

    def tab(self, title, key):
        self.step(title)
        return self.shown(key)

    def table(self, title, key):
        """The first table of a result's tab, as lists of cells by their first."""
        rows = self.tab(title, key).locator("tbody").first.locator("tr").all_inner_texts()
        return {first: rest for first, *rest in (row.replace("\n", " ").split("\t") for row in rows)}

    def predict(self):
        """Open the prediction, and return its headline figure's element."""
        self.step("Predict")
        figure = self.page.locator(".headline strong")
        figure.wait_for(timeout=COMPILING)
        return figure

    def download(self, title, folder):
        self.step("Download")
        with self.page.expect_download(timeout=COMPILING) as download:
            self.page.get_by_role("link", name=re.compile(f"^{title}")).click()
        path = Path(folder, download.value.suggested_filename)
        download.value.save_as(path)
        return path
