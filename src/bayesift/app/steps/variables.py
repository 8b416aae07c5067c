"""Step 2's list of variables, with their costs. Only one page of it is in the browser, so wide tables stay quick."""

from __future__ import annotations

from functools import partial

import pandas as pd
from shiny import reactive

from bayesift.app.page import fill
from bayesift.app.prices import PriceList, SharedCost
from bayesift.app.visit import Edit, Signal, Visit
from bayesift.app.wording import Mistake
from bayesift.data.names import counted, listing
from bayesift.data.pricing import read_prices

PAGE = 50
"""Variables listed at a time."""


class VariableList:
    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._containing, self._start = "", 0
        self.listed, self._shared = Signal(), Signal()
        visit.output("rows", self._rows, eager=True)
        visit.output("shared", self._shared_costs, eager=True)
        visit.on("find")(self._find)
        visit.on("turn")(self._turn)
        visit.on("assign")(self._assign)
        visit.on("costs")(self._price)
        visit.on("share")(self._add_shared_cost)
        visit.on("unshare")(self._remove_shared_cost)

        @reactive.effect(priority=1)
        @reactive.event(visit.form)
        def reset() -> None:
            self._containing, self._start = "", 0

    def _rows(self) -> str:
        self.listed.listen()
        form = self._visit.open_form()
        found = form.variables(self._containing)
        self._start = min(max(self._start, 0), max(len(found) - 1, 0) // PAGE * PAGE)
        return fill("variables.html", "rows", form, found[self._start : self._start + PAGE], self._start, len(found))

    def _shared_costs(self) -> str:
        self._shared.listen()
        return fill("variables.html", "shared", self._visit.open_form().prices)

    def _find(self, edit: Edit) -> None:
        self._containing, self._start = str(edit["value"]), 0
        self.listed.send()

    def _turn(self, direction: str) -> None:
        self._start += PAGE if direction == "next" else -PAGE
        self.listed.send()

    def _assign(self, role: str) -> None:
        """Moves variables between candidate and left out. Those that were given a special part keep it."""
        form = self._visit.open_form()
        found, aside = form.variables(self._containing), form.set_aside()
        roles = form.roles_of(found)
        if role == "candidate":
            moved = [
                column.name
                for column in found
                if roles[column.name] == "out" and column.usable and column.name not in aside
            ]
        else:
            moved = [name for name in roles if roles[name] == "candidate"]
        form.assign(moved, role)
        self._changed()

    def _add_shared_cost(self, _: object) -> None:
        shared = self._visit.open_form().prices.shared
        shared.append(SharedCost(f"Shared cost {len(shared) + 1}"))
        self._shared.send()
        self._changed()

    def _remove_shared_cost(self, place: str) -> None:
        self._visit.open_form().prices.remove_shared(int(place))
        self._shared.send()
        self._changed()

    def _price(self, _: object) -> None:
        upload, form = self._visit.files.uploads["costs"], self._visit.open_form()

        def take(table: pd.DataFrame) -> None:
            prices, unmatched = PriceList.read(table, form.source.names)
            if not prices.own:
                self._visit.complain(Mistake("costs", "None of its variables is a column of your data."), "costs")
                return
            form.prices = prices
            self._shared.send()
            self._changed()
            text = (
                f"Filled in {counted(sum(map(bool, prices.own.values())), 'cost')} below, in place of any earlier ones."
            )
            if blank := [name for name, typed in prices.own.items() if not typed]:
                text += f" It gives no cost for {listing(blank)}."
            if unmatched:
                text += f" Your data have no column {listing(unmatched, word='or')}."
            self._visit.tell("remark", control="costs", text=text)

        read = partial(upload.read, partial(read_prices, keep_blank=True))
        self._visit.start("costs", "Reading the costs", read, take, lane="files")

    def _changed(self) -> None:
        self._visit.edited.send()
        self.listed.send()

    def reveal(self, control: str) -> None:
        """Turn to the page that holds a variable's control, such as "cost:3"."""
        name, _, position = control.partition(":")
        positions = [column.position for column in self._visit.open_form().variables()]
        if name in ("cost", "column") and int(position) in positions:
            self._containing, self._start = "", positions.index(int(position)) // PAGE * PAGE
            self.listed.send()
            self._visit.tell("clear", control="find")
