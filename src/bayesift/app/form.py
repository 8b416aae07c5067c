"""Everything that a visitor has entered in the set-up form, as it was typed."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterable
from typing import cast

import numpy as np

from bayesift.app import guesses
from bayesift.app.fields import COLUMN_FIELDS, FIELDS, ROLES, SETTING_FIELDS
from bayesift.app.likeness import is_corrected_copy
from bayesift.app.prices import PriceList
from bayesift.app.source import Source, TableColumn
from bayesift.choices import OutcomeKind, families_for
from bayesift.data.names import Lookup
from bayesift.data.outcomes.coding import Status
from bayesift.data.outcomes.competing import usual_levels
from bayesift.data.terms import formula
from bayesift.errors import InputError
from bayesift.options import KEYWORDS

_MOST_LEVELS = 20
"""Of a column whose values are offered as the event."""


class Form:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.guessed = guesses.outcome(source)
        self.entered: dict[str, str] = {}
        self.roles: dict[str, str] = {}
        """Only those that the visitor chose."""
        self.categorical: set[str] = set()
        self.prices = PriceList()
        self.is_carried_over = False
        self._read_outcome()

    def moved_to(self, source: Source) -> Form:
        """The form for another table. A corrected copy keeps what was entered, while guesses are made again."""
        form = Form(source)
        # An example's settings, such as its payoffs, must not pass for the visitor's own.
        if self.source.is_example or not is_corrected_copy(source.frame, self.source.frame):
            return form
        form.entered, form.roles, form.categorical = dict(self.entered), dict(self.roles), set(self.categorical)
        form.prices, form.is_carried_over = copy.deepcopy(self.prices), True
        form._read_outcome()
        if form["outcome"] == self["outcome"] and form.levels.keys() == self.levels.keys():
            form.events, form.competing = set(self.events), copy.copy(self.competing)
        return form

    def __getitem__(self, name: str) -> str:
        return self.entered.get(name, self.guessed.get(name, FIELDS[name].default))

    def _read_outcome(self) -> None:
        name = self["outcome"]
        column = self.source.columns.get(name)
        self.levels = self.source.levels(name) if column and 0 < column.distinct <= _MOST_LEVELS else {}
        self.events = guesses.event_values(name, self.levels)
        self.competing: set[str] | None = None
        """None until the visitor has said which values are other causes."""

    def other_levels(self) -> list[str]:
        """The values beside the event, if there are enough of them that one may be another cause."""
        others = [level for level in self.levels if level not in self.events]
        return others if self.events and len(others) > 1 else []

    def causes(self) -> set[str] | None:
        """The values that compete: as entered, or else as the library takes them. None if it would ask."""
        if self.competing is not None:
            return self.competing
        try:
            status = Status(self.source.frame[self["outcome"]], sorted(self.events), [], ends_follow_up=True)
            names = status.factor.levels
            return {names[level] for level in usual_levels(status, np.arange(len(names)))}
        except InputError:
            return None

    def enter(self, control: str, value: str, checked: bool = False) -> None:
        """Record what a control says. One of a list, such as "role:3", ends in its position."""
        name, _, position = control.partition(":")
        if name in FIELDS and (value in FIELDS[name].choices or not FIELDS[name].choices):
            self.entered[name] = value
            if name == "outcome":
                self._read_outcome()
        elif name == "event_value":
            _tick(self.events, list(self.levels)[int(position)], checked)
            self.competing = None
        elif name == "competing":
            causes = self.competing = set(self.causes() or ())
            _tick(causes, list(self.levels)[int(position)], checked)
        elif name == "no_competing":
            self.competing = set() if checked else None
        elif name == "shared_name":
            self.prices.shared[int(position)].name = value
        elif name == "shared_cost":
            self.prices.shared[int(position)].cost = value
        elif position:
            self._enter_for(self.source.names[int(position)], name, value, checked)

    def _enter_for(self, column: str, control: str, value: str, checked: bool) -> None:
        if control == "role":
            self.assign([column], value)
        elif control == "categorical":
            _tick(self.categorical, column, checked)
        elif control == "cost":
            self.prices.own[column] = value
        elif control == "shares":
            self.prices.shares.pop(column, None)
            if value and 0 <= int(value) < len(self.prices.shared):
                self.prices.shares[column] = int(value)

    def assign(self, names: Iterable[str], role: str) -> None:
        if role in ROLES:
            self.roles.update(dict.fromkeys(names, role))

    @property
    def function(self) -> str:
        """The library's analysis that the form asks for."""
        if self["pricing"] == "utility":
            return "maximize_utility"
        return "cox" if self["kind"] == "survival" else "glm"

    @property
    def family(self) -> str:
        menu = f"{self['kind']}_family"
        return self[menu] if menu in FIELDS else families_for(cast(OutcomeKind, self["kind"]))[0]

    def applies(self, name: str) -> bool:
        """Whether a field has a bearing on the analysis that the other answers ask for."""
        field = FIELDS[name]
        if field.keyword and field.keyword not in KEYWORDS[self.function]:
            return False
        if field.follows and not (self[field.follows] and self.applies(field.follows)):
            return False
        if name == "start" and not self["start"]:
            time = self.source.columns.get(self["time"])
            if time is None or time.kind != "date":
                return False
        return all(self[other] in answers and self.applies(other) for other, answers in field.only.items())

    @property
    def has_events(self) -> bool:
        """Whether some of the outcome's values must be named as the event."""
        return self["kind"] in ("survival", "binary") and not (self["trials"] and self.applies("trials"))

    def changed_settings(self) -> dict[str, str]:
        """Each setting of the closed panel that is not at its default, as the page words its value."""
        changed = []
        for name, field in SETTING_FIELDS.items():
            # A blank box means the default, whereas a menu may have a blank among its choices.
            typed = self[name].strip()
            if typed != field.default and (typed or field.choices):
                changed.append(name)
        return {name: FIELDS[name].choices.get(self[name], self[name]) for name in changed}

    def outcome_columns(self) -> dict[str, str]:
        """The controls that name a column and apply to this analysis, with that column."""
        return {name: self[name] for name in COLUMN_FIELDS if self[name] and self.applies(name)}

    def variables(self, containing: str = "") -> list[TableColumn]:
        """The columns that are not part of the outcome."""
        taken, wanted = set(self.outcome_columns().values()), containing.strip().casefold()
        columns = self.source.columns.values()
        return [column for column in columns if column.name not in taken and wanted in column.name.casefold()]

    def set_aside(self) -> dict[str, str]:
        """Columns that had a part in another kind of analysis, with its name. They do not become candidates unasked."""
        parts = {self[name]: FIELDS[name].label for name in COLUMN_FIELDS if self[name] and not self.applies(name)}
        parts = {column: label for column, label in parts.items() if self.roles.get(column) in (None, "strata")}
        if not self.takes_strata:
            parts |= {column: ROLES["strata"] for column, role in self.roles.items() if role == "strata"}
        return parts

    @property
    def takes_strata(self) -> bool:
        return "strata" in KEYWORDS[self.function]

    def roles_of(self, columns: Iterable[TableColumn]) -> dict[str, str]:
        aside = self.set_aside()
        return {
            column.name: "out"
            if column.name in aside
            else self.roles.get(column.name, "candidate" if column.usable else "out")
            for column in columns
        }

    def formula_columns(self) -> set[str]:
        """The columns that the extra terms read. None while they cannot be parsed, which a run then reports."""
        try:
            return formula.parse(self["formula"], Lookup(self.source.names, "column"), [], lambda *_: 0.0)[1]
        except InputError:
            return set()

    def tally(self) -> Counter[str]:
        return Counter(self.roles_of(self.variables()).values())


def _tick(ticked: set[str], name: str, checked: bool) -> None:
    (ticked.add if checked else ticked.discard)(name)
