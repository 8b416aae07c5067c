"""Step 1: an upload, an example or a saved fit."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import bayesift as bs
from bayesift.app import source
from bayesift.app.form import Form
from bayesift.app.guesses import is_corrected_copy
from bayesift.app.page import fill
from bayesift.app.prices import PriceList
from bayesift.app.result import AppResult
from bayesift.app.transfer import Upload
from bayesift.app.visit import Edit, Signal, Value, Visit
from bayesift.data.files import reading
from bayesift.data.pricing import read_prices


def wire(visit: Visit) -> None:
    state, file_changed = visit.state, Signal()

    def adopt(form: Form) -> None:
        visit.adopt(form)
        visit.tell("arrived")

    def read() -> None:
        upload, earlier = visit.files.uploads["data"], visit.form()
        table = partial(source.uploaded, upload, state.sheet, state.encoding)
        start(lambda: earlier.moved_to(table()) if earlier else Form(table()), adopt)

    def start(work: Callable[[], Value], then: Callable[[Value], object]) -> None:
        """A file is read at once, even while an analysis runs."""
        visit.start("data", "Reading the file", work, then, lane="files")

    def list_sheets(earlier: Form | None, path: Path) -> tuple[list[str], str]:
        """A workbook of several sheets, and the one to read: that chosen before, if this is a corrected copy."""
        names = reading.sheets(path)
        if len(names) < 2:
            return [], ""
        usual = reading.default_sheet(path)
        if earlier and state.sheet in names and state.sheet != usual:
            with suppress(bs.InputError):
                if is_corrected_copy(bs.read_table(path, state.sheet), earlier.source.frame):
                    return names, state.sheet
        return names, usual

    @visit.on("data")
    def uploaded(choices: dict[str, str]) -> None:
        def listed(found: tuple[list[str], str]) -> None:
            state.sheets, state.sheet = found
            file_changed.send()
            read()

        upload = visit.files.uploads["data"]
        if upload.name.lower().endswith(".bayesift"):
            open_fit(upload, "data")
            return
        state.sheets = []
        state.encoding = choices["encoding"] if choices["encoding"] in source.ENCODINGS else ""
        file_changed.send()
        start(partial(upload.read, partial(list_sheets, visit.form()), keep=True), listed)

    @visit.on("sheet")
    def sheet(edit: Edit) -> None:
        if edit["value"] in state.sheets:
            state.sheet = edit["value"]
            read()

    @visit.on("example")
    def example(key: str) -> None:
        if upload := visit.files.uploads.pop("data", None):
            upload.path.unlink(missing_ok=True)
        file_changed.send()
        start(partial(_example, key), adopt)

    def open_fit(upload: Upload, control: str) -> None:
        code, basis = f"import bayesift as bs\n\nfit = bs.load({upload.name!r})\nprint(fit)\n", visit.basis()
        visit.start(
            control,
            "Opening the fit",
            lambda: AppResult.of_fit(upload.read(bs.load), upload.name, code, basis),
            visit.present,
        )

    @visit.on("fit")
    def saved(_: object) -> None:
        open_fit(visit.files.uploads["fit"], "fit")

    @visit.on("afresh")
    def afresh(_: object) -> None:
        if form := visit.form():
            visit.adopt(Form(form.source))

    def options() -> str:
        file_changed.listen()
        return fill("data.html", "options", state) if "data" in visit.files.uploads else ""

    def preview() -> str:
        form = visit.form()
        return fill("data.html", "preview", form.source) if form else ""

    visit.output("reading", options, eager=True)
    visit.output("preview", preview, eager=True)


def _example(key: str) -> Form:
    form = Form(source.example(key))
    form.entered |= source.EXAMPLES[key].values
    form.assign(list(source.EXAMPLES[key].left_out), "out")
    if source.EXAMPLES[key].priced:
        form.prices, _ = PriceList.read(read_prices(getattr(bs.datasets, f"{key}_costs")()), form.source.names)
    return form
