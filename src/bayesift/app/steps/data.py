"""Step 1: an upload, an example or a saved fit."""

from __future__ import annotations

from functools import partial
from typing import Any

from shiny import reactive

import bayesift as bs
from bayesift.app import source
from bayesift.app.form import Form
from bayesift.app.page import fill
from bayesift.app.visit import Result, Visit
from bayesift.data.files import reading
from bayesift.data.pricing.prices import read_prices


def wire(visit: Visit) -> None:
    sheets: reactive.Value[list[str]] = reactive.value([])

    def adopt(form: Form) -> None:
        visit.form.set(form)
        visit.note_edit()
        visit.tell("arrived", target="preview")

    def read(sheet: str | None) -> None:
        upload, earlier, has_sheets = visit.locker.uploads["data"], visit.form(), bool(sheets())

        def work() -> Form:
            table = source.uploaded(upload, sheet, keep=has_sheets)
            # An example's settings, such as its payoffs, must not pass for the visitor's own.
            return earlier.moved_to(table) if earlier and not earlier.source.note else Form(table)

        visit.start("data", "Reading the file", work, adopt)

    @visit.on("data")
    def uploaded(_: object) -> None:
        def listed(names: list[str]) -> None:
            sheets.set(names if len(names) > 1 else [])
            read(None)

        sheets.set([])
        upload = visit.locker.uploads["data"]
        visit.start("data", "Reading the file", lambda: upload.read(reading.sheets, keep=True), listed)

    @visit.on("sheet")
    def sheet(edit: dict[str, Any]) -> None:
        read(edit["value"] if edit["value"] in sheets() else None)

    @visit.on("example")
    def example(key: str) -> None:
        sheets.set([])
        visit.start("data", "Opening the example", partial(_example, key), adopt)

    @visit.on("fit")
    def saved(_: object) -> None:
        upload = visit.locker.uploads["fit"]
        code = f"import bayesift as bs\n\nfit = bs.load({upload.name!r})\nprint(fit)\n"
        visit.start("fit", "Opening the fit", lambda: Result(upload.read(bs.load), upload.name, code), visit.present)

    def preview() -> str:
        form = visit.form()
        return fill("data.html", "preview", form.source) if form else ""

    visit.output("sheets", lambda: fill("data.html", "sheets", sheets()), eager=True)
    visit.output("preview", preview, eager=True)


def _example(key: str) -> Form:
    form = Form(source.example(key))
    form.values |= source.EXAMPLES[key].values
    if source.EXAMPLES[key].priced:
        form.take_prices(read_prices(getattr(bs.datasets, f"{key}_costs")()))
    return form
