"""Step 3: what was found."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from shiny import reactive, req, ui

from bayesift.app.page import fill
from bayesift.app.tabs import KEYS, Tab, tabs
from bayesift.app.visit import Visit, Waiting


def wire(visit: Visit) -> None:
    @reactive.calc
    def current() -> dict[str, Tab]:
        result = visit.result()
        return tabs(result.fit, result.checks) if result else {}

    def frame() -> str:
        result = visit.result()
        if result is None:
            return fill("notices.html", "needs_result")
        panels = [
            ui.nav_panel(tab.title, ui.output_ui(f"tab_{key}", class_="report")) for key, tab in current().items()
        ]
        return fill("notices.html", "heading", result) + str(ui.div(ui.navset_underline(*panels)))

    def plan(key: str) -> Callable[[], str]:
        req(key in current())
        return current()[key].html

    def content(key: str, finished: Callable[[], str]) -> str:
        try:
            return finished()
        except Waiting:
            if meanwhile := current()[key].meanwhile:
                return f'<div class="waiting">{meanwhile.html()}</div>'
            raise

    def outdated() -> str:
        result, form = visit.result(), visit.form()
        if result is None or form is None or result.basis == visit.basis():
            return ""
        return fill("notices.html", "outdated", result, form.source, result.basis.table is not form.source.identity)

    visit.output("results", frame, eager=True)
    for step in ("results", "predict", "download"):
        visit.output(f"outdated_{step}", outdated, eager=True)
    for key in KEYS:
        finished = visit.later(f"tab_{key}", "Preparing the results", partial(plan, key))
        visit.output(f"tab_{key}", partial(content, key, finished))
