"""Step 3: what was found."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from shiny import reactive, req, ui

from bayesift.app import source
from bayesift.app.page import fill
from bayesift.app.result import AppResult
from bayesift.app.tabs import KEYS, Tab, tabs
from bayesift.app.transfer import Upload
from bayesift.app.visit import Edit, Signal, Visit, Waiting
from bayesift.app.wording import on_page
from bayesift.messages import Setting, sentences

if TYPE_CHECKING:
    from bayesift.present.validation import BaseValidation


def wire(visit: Visit) -> None:
    @reactive.calc
    def current() -> dict[str, Tab]:
        result = visit.result()
        return tabs(result) if result else {}

    def frame() -> str:
        result = visit.result()
        if result is None:
            return fill("notices.html", "needs_result")
        panels = []
        for key, tab in current().items():
            controls = fill("requests.html", key, result) if key in ("validation", "chart", "treatment") else ""
            panels.append(ui.nav_panel(tab.title, ui.HTML(controls), ui.output_ui(f"tab_{key}", class_="report")))
        return fill("notices.html", "heading", result) + str(ui.div(ui.navset_underline(*panels)))

    def plan(key: str) -> Callable[[], str]:
        req(key in current())
        return partial(current()[key].html, bool(visit.session.input["narrow"]()))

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
    _wire_requests(visit)


def _wire_requests(visit: Visit) -> None:
    cohorts_changed = Signal()

    @visit.on("request")
    def request(edit: Edit) -> None:
        if (result := visit.result()) and edit["control"] in result.requests:
            result.requests[edit["control"]] = str(edit["value"])

    @visit.on("validate")
    def validate(_: object) -> None:
        if result := visit.result():
            result.cohort_validation = None
            visit.redo("tab_validation")

    def score(result: AppResult, upload: Upload | None) -> None:
        def work() -> BaseValidation:
            if upload is not None:
                result.cohort = source.read(upload)
            return result.score_cohort()

        def show(found: BaseValidation) -> None:
            result.cohort_validation = found
            far = [message for message in found.messages if getattr(message, "about", None) == Setting("data")]
            visit.tell("remark", control="cohort", text=sentences(far).worded(on_page), kind="caution")
            cohorts_changed.send()
            visit.redo("tab_validation")

        # A cross-validation that is still under way would keep the cohort waiting.
        visit.workers["work"].cancel()
        visit.start("cohort", "Scoring the cohort", work, show)

    @visit.on("cohort")
    def cohort(_: object) -> None:
        if result := visit.result():
            score(result, visit.files.uploads["cohort"])

    @visit.on("rescore")
    def rescore(_: object) -> None:
        if (result := visit.result()) and result.cohort is not None:
            score(result, None)

    @visit.on("forget")
    def forget(_: object) -> None:
        if result := visit.result():
            result.forget_cohorts()
            result.cohort = result.cohort_validation = None
            visit.tell("remark", control="cohort", text="")
            cohorts_changed.send()
            visit.redo("tab_validation")

    def cohort_buttons() -> str:
        cohorts_changed.listen()
        result = visit.result()
        return fill("requests.html", "cohort_buttons", result) if result and result.has_cohorts else ""

    visit.output("cohort_buttons", cohort_buttons, eager=True)
