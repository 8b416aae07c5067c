"""Step 2: the form, and running what it asks for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pandas as pd
from shiny import reactive, req

from bayesift.app.call import Call
from bayesift.app.fields import COLUMN_FIELDS
from bayesift.app.form import Form
from bayesift.app.page import fill
from bayesift.app.problems import Problem
from bayesift.app.visit import Result, Signal, Visit
from bayesift.data.names import counted
from bayesift.data.pricing.prices import read_prices

PAGE = 50
"""Variables listed at a time."""


def wire(visit: Visit) -> None:
    variables = _Variables(visit)
    outcome = Signal()

    def whole() -> str:
        form = visit.form()
        return fill("setup.html", "whole", form, PAGE) if form else fill("notices.html", "needs_data")

    def events() -> str:
        outcome.listen()
        return fill("setup.html", "events", _form(visit))

    visit.output("form", whole, eager=True)
    visit.output("events", events, eager=True)

    @visit.on("edit")
    def edit(change: dict[str, Any]) -> None:
        control = change["control"]
        _form(visit).enter(control, str(change["value"]), bool(change["checked"]))
        visit.note_edit()
        if control == "outcome":
            outcome.send()
        if control in ("kind", "pricing", *COLUMN_FIELDS):
            variables.listed.send()
        variables.counted.send()

    _wire_run(visit, variables.reveal)


def _form(visit: Visit) -> Form:
    form = visit.form()
    req(form)
    assert form is not None
    return form


class _Variables:
    """The list of variables. Only one page of it is in the browser, so that very wide tables stay quick."""

    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._containing, self._start = "", 0
        self.listed, self.counted = Signal(), Signal()
        visit.output("rows", self._rows, eager=True)
        visit.output("tally", self._tally, eager=True)
        visit.on("find")(self._find)
        visit.on("turn")(self._turn)
        visit.on("assign")(self._assign)
        visit.on("costs")(self._price)

        @reactive.effect(priority=1)
        @reactive.event(visit.form)
        def reset() -> None:
            self._containing, self._start = "", 0

    def _rows(self) -> str:
        self.listed.listen()
        form = _form(self._visit)
        found = form.variables(self._containing)
        self._start = min(max(self._start, 0), max(len(found) - 1, 0) // PAGE * PAGE)
        return fill("setup.html", "rows", form, found[self._start : self._start + PAGE], self._start, len(found))

    def _tally(self) -> str:
        self.counted.listen()
        return fill("setup.html", "tally", _form(self._visit))

    def _find(self, edit: dict[str, Any]) -> None:
        self._containing, self._start = str(edit["value"]), 0
        self.listed.send()

    def _turn(self, direction: str) -> None:
        self._start += PAGE if direction == "next" else -PAGE
        self.listed.send()

    def _assign(self, role: str) -> None:
        form = _form(self._visit)
        found = form.variables(self._containing)
        if role == "candidate":
            found = [column for column in found if column.usable and form.role(column) == "out"]
        form.assign((column.name for column in found), role)
        self._changed()

    def _price(self, _: object) -> None:
        upload = self._visit.locker.uploads["costs"]

        def take(prices: pd.DataFrame) -> None:
            count = _form(self._visit).take_prices(prices)
            self._changed()
            if count:
                self._visit.tell("remark", control="costs", text=f"Filled in {counted(count, 'cost')} below.")
            else:
                self._visit.complain(Problem("costs", "None of its variables is a column of your data."), "costs")

        self._visit.start("costs", "Reading the costs", lambda: upload.read(read_prices), take)

    def _changed(self) -> None:
        self._visit.note_edit()
        self.listed.send()
        self.counted.send()

    def reveal(self, control: str) -> None:
        """Turn to the page that holds a control such as "cost:3"."""
        if position := control.partition(":")[2]:
            self._containing = ""
            self._start = [column.position for column in _form(self._visit).variables()].index(int(position))
            self._start -= self._start % PAGE
            self.listed.send()
            self._visit.tell("clear", control="find")


def _wire_run(visit: Visit, reveal: Callable[[str], None]) -> None:
    unfinished: reactive.Value[Result | None] = reactive.value(None)

    @visit.on("run")
    def run(_: object) -> None:
        unfinished.set(None)
        try:
            call = Call.of(_form(visit))
        except Problem as problem:
            reveal(problem.control)
            visit.complain(problem, "run")
            return
        edits = visit.edits

        def finish(result: Result) -> None:
            if _was_stopped(result.fit):
                unfinished.set(result)
            else:
                visit.present(result, outdated=visit.edits != edits)

        visit.start(
            "run",
            "Running",
            lambda: Result(call.run(), call.source.name, call.code(), call.source.note),
            finish,
            at_once=True,
        )

    @visit.on("unfinished")
    def accept(_: object) -> None:
        if result := unfinished():
            unfinished.set(None)
            visit.present(result)

    visit.output("stopped", lambda: fill("notices.html", "stopped") if unfinished() else "", eager=True)


def _was_stopped(fit: Any) -> bool:
    return bool(getattr(fit, "interrupted", False) or getattr(fit.search, "interrupted", False))
