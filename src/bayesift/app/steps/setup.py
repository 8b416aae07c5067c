"""Step 2: the form, and running what it asks for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from shiny import reactive

from bayesift.app.call import Call
from bayesift.app.fields import COLUMN_FIELDS
from bayesift.app.outcome_values import VALUE_CONTROLS
from bayesift.app.page import fill
from bayesift.app.result import AppResult
from bayesift.app.steps.variables import PAGE, VariableList
from bayesift.app.visit import Edit, Signal, Visit
from bayesift.app.wording import Mistake

_SHAPE_THE_LIST = ("kind", "survival_family", "pricing", "formula", "shared_name", *COLUMN_FIELDS)


def wire(visit: Visit) -> None:
    variables, outcome, causes = VariableList(visit), Signal(), Signal()

    def whole() -> str:
        form = visit.form()
        return fill("setup.html", "whole", form, PAGE) if form else fill("notices.html", "needs_data")

    def part(macro: str, signal: Signal) -> str:
        signal.listen()
        return fill("setup.html", macro, visit.open_form())

    visit.output("form", whole, eager=True)
    visit.output("events", partial(part, "events", outcome), eager=True)
    visit.output("causes", partial(part, "causes", causes), eager=True)
    for name in ("applicable", "changed", "tally"):
        visit.output(name, partial(part, name, visit.edited), eager=True)

    @visit.on("edit")
    def edit(change: Edit) -> None:
        control = change["control"]
        visit.open_form().enter(control, str(change["value"]), bool(change["checked"]))
        visit.edited.send()
        if control in ("outcome", "missing_values"):
            outcome.send()
        if control.partition(":")[0] in ("outcome", "missing_values", *VALUE_CONTROLS):
            causes.send()
        if control.partition(":")[0] in _SHAPE_THE_LIST:
            variables.listed.send()

    _wire_run(visit, variables.reveal)


def _wire_run(visit: Visit, reveal: Callable[[str], None]) -> None:
    unfinished: reactive.Value[AppResult | None] = reactive.value(None)

    def refuse(error: Exception) -> None:
        if isinstance(error, Mistake):
            reveal(error.control)
        visit.complain(error, "run")

    def finish(result: AppResult) -> None:
        if result.fit.interrupted:
            unfinished.set(result)
        else:
            visit.present(result)

    @visit.on("run")
    def run(_: object) -> None:
        unfinished.set(None)
        try:
            call = Call.of(visit.open_form())
        except Mistake as mistake:
            refuse(mistake)
            return
        visit.open_form().confirm()
        visit.start("run", "Running", partial(AppResult.of_run, call, visit.basis()), finish, refuse, at_once=True)

    @visit.on("unfinished")
    def accept(_: object) -> None:
        if result := unfinished():
            unfinished.set(None)
            visit.present(result)

    def stopped() -> str:
        """What a cancelled run found is offered only while the form still asks its question."""
        result = unfinished()
        return fill("notices.html", "stopped") if result and result.basis == visit.basis() else ""

    visit.output("stopped", stopped, eager=True)
