"""Everything that a visitor has entered in the set-up form, as it was typed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from bayesift.app import guesses
from bayesift.app.fields import COLUMN_FIELDS, FIELDS, ROLES
from bayesift.app.source import Column, Source
from bayesift.data.names import Lookup

_MOST_LEVELS = 20
"""Of a column whose values are offered as the event."""


class Form:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.values = {name: field.first for name, field in FIELDS.items()} | guesses.outcome(source)
        self.roles: dict[str, str] = {}
        """Only those that the visitor chose."""
        self.categorical: set[str] = set()
        self.costs: dict[str, str] = {}
        self.groups: dict[str, tuple[str, float]] = {}
        """The group that a column shares a cost with, and that cost."""
        self._read_outcome()

    def moved_to(self, source: Source) -> Form:
        """The form for another table. One with the same outcome, such as a corrected file, keeps the entries."""
        form = Form(source)
        if self.values["outcome"] in source.columns:
            lost = {name: "" for name in COLUMN_FIELDS if self.values[name] not in source.columns}
            form.values = self.values | lost
            form.roles, form.categorical, form.costs = self.roles, self.categorical, self.costs
            form.groups = self.groups
            form._read_outcome()
            if form.levels.keys() == self.levels.keys():
                form.events = self.events
        return form

    def _read_outcome(self) -> None:
        name = self.values["outcome"]
        column = self.source.columns.get(name)
        self.levels = self.source.levels(name) if column and 0 < column.distinct <= _MOST_LEVELS else {}
        self.events = guesses.event_values(name, self.levels)

    def enter(self, control: str, value: str, checked: bool = False) -> None:
        """Record what a control says. One of a list, such as "role:3", ends in its position."""
        name, _, position = control.partition(":")
        if name in FIELDS and (value in FIELDS[name].choices or not FIELDS[name].choices):
            self.values[name] = value
            if name == "outcome":
                self._read_outcome()
        elif name == "event_value":
            _tick(self.events, list(self.levels)[int(position)], checked)
        elif name == "role":
            self.assign([self.source.names[int(position)]], value)
        elif name == "categorical":
            _tick(self.categorical, self.source.names[int(position)], checked)
        elif name == "cost":
            self.costs[self.source.names[int(position)]] = value

    def assign(self, names: Iterable[str], role: str) -> None:
        if role in ROLES:
            self.roles.update(dict.fromkeys(names, role))

    def take_prices(self, prices: pd.DataFrame) -> int:
        """Fill in costs from a table of them, and return how many of its rows name a column."""
        columns, count = Lookup(self.source.names, "column"), 0
        for row in prices.itertuples():
            if (position := columns.find(row.variable)) is not None:
                name, count = self.source.names[position], count + 1
                self.costs[name] = repr(float(row.cost)).removesuffix(".0")
                self.groups.pop(name, None)
                if isinstance(row.group, str):
                    self.groups[name] = (row.group, float(row.group_cost))
        return count

    @property
    def kind(self) -> str:
        return self.values["kind"]

    @property
    def pricing(self) -> str:
        return self.values["pricing"]

    def outcome_columns(self) -> dict[str, str]:
        """The controls that name a column and apply to this analysis, with that column."""
        if self.kind == "cox":
            own: tuple[str, ...] = ("time", "entry", "id", "censor_time", "weights")
        elif self.pricing == "utility":
            own = ()
        else:
            own = ("offset", "weights", *(["trials"] if self.kind == "binomial" else []))
        return {name: self.values[name] for name in ("outcome", *own) if self.values[name]}

    def variables(self, containing: str = "") -> list[Column]:
        """The columns that are not part of the outcome."""
        taken, wanted = set(self.outcome_columns().values()), containing.strip().casefold()
        columns = self.source.columns.values()
        return [column for column in columns if column.name not in taken and wanted in column.name.casefold()]

    def role(self, column: Column) -> str:
        role = self.roles.get(column.name)
        if role is None or (role == "strata" and self.kind != "cox"):
            return "candidate" if column.usable else "out"
        return role

    def tally(self) -> Counter[str]:
        return Counter(map(self.role, self.variables()))


def _tick(ticked: set[str], name: str, checked: bool) -> None:
    (ticked.add if checked else ticked.discard)(name)
