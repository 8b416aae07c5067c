"""Everything that a visitor has entered in the set-up form, as it was typed."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterable
from typing import cast

from bayesift.app import guesses
from bayesift.app.fields import COLUMN_FIELDS, FIELDS, ROLES, SETTING_FIELDS
from bayesift.app.prices import PriceList
from bayesift.app.source import Source, TableColumn
from bayesift.app.wording import Mistake
from bayesift.choices import FAMILY_LISTINGS, OUTCOME_LISTINGS, OutcomeKind, OutcomeListing, families_for
from bayesift.data.names import Lookup
from bayesift.data.outcomes.coding import Status, plain_causes
from bayesift.data.terms import formula
from bayesift.errors import InputError
from bayesift.messages import quote
from bayesift.options import KEYWORDS

VALUE_CONTROLS = ("event_value", "competing", "no_competing")
_MOST_LEVELS = 20
"""Of a column whose values are offered as the event."""


class OutcomeValues:
    """Which of the outcome's values mean the event, and which are competing causes, as the visitor ticks them."""

    def __init__(self, source: Source, name: str) -> None:
        self._source, self._name = source, name
        column = source.columns.get(name)
        self.levels = source.levels(name) if column and 0 < column.distinct <= _MOST_LEVELS else {}
        self.events = guesses.event_values(name, self.levels)
        self._competing: set[str] | None = None
        """None until the visitor has said which values are other causes."""

    def carry_over(self, earlier: OutcomeValues) -> None:
        """Keep what was ticked for an earlier table, if its column has the same name and values."""
        if self._name == earlier._name and self.levels.keys() == earlier.levels.keys():
            self.events, self._competing = earlier.events, earlier._competing

    def enter(self, control: str, position: str, checked: bool) -> None:
        """`control` is one of `VALUE_CONTROLS`."""
        if control == "no_competing":
            self._competing = set() if checked else None
            return
        level = {list(self.levels)[int(position)]}
        if control == "event_value":
            self.events = self.events | level if checked else self.events - level
            self._competing = None
        else:
            causes = self.causes() or set()
            self._competing = causes | level if checked else causes - level

    def other_levels(self) -> list[str]:
        """The values beside the event, if one of them may be another cause."""
        others = [level for level in self.levels if level not in self.events]
        return others if self.events and (len(others) > 1 or self._plain_causes() is None) else []

    def causes(self) -> set[str] | None:
        """The values that compete: as entered, or else as the library takes them. None if it would ask."""
        return self._plain_causes() if self._competing is None else self._competing

    def _plain_causes(self) -> set[str] | None:
        try:
            status = Status(self._source.frame[self._name], sorted(self.events), [], ends_follow_up=True)
            names = status.factor.levels
            return {names[level] for level in plain_causes(status, status.factor.codes[~status.missing])}
        except InputError:
            return None

    def keywords(self, has_times: bool) -> dict[str, object]:
        """What the library is told. Raises a Mistake if the event is not known."""
        if not self.levels:
            raise Mistake("outcome", f"Choose a column that says whether the event happened, not {quote(self._name)}.")
        events = [level for level in self.levels if level in self.events]
        if not events:
            raise Mistake("event_value", "Tick the value that means that the event happened.")
        keywords: dict[str, object] = {"event_value": events if len(events) > 1 else events[0]}
        if has_times and self.other_levels() and self._competing is not None:
            keywords["competing"] = [level for level in self.other_levels() if level in self._competing]
        return keywords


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
        self.outcome_values = OutcomeValues(source, self["outcome"])

    def moved_to(self, source: Source) -> Form:
        """The form for another table. A corrected copy keeps what was entered, while guesses are made again."""
        form = Form(source)
        # An example's settings, such as its payoffs, must not pass for the visitor's own.
        if self.source.is_example or not guesses.is_corrected_copy(source.frame, self.source.frame):
            return form
        form.entered, form.roles, form.categorical = dict(self.entered), dict(self.roles), set(self.categorical)
        form.prices, form.is_carried_over = copy.deepcopy(self.prices), True
        form.outcome_values = OutcomeValues(source, form["outcome"])
        form.outcome_values.carry_over(self.outcome_values)
        return form

    def __getitem__(self, name: str) -> str:
        return self.entered.get(name, self.guessed.get(name, FIELDS[name].default))

    def enter(self, control: str, value: str, checked: bool = False) -> None:
        """Record what a control says. One of a list, such as "role:3", ends in its position."""
        name, _, position = control.partition(":")
        if name in FIELDS and (value in FIELDS[name].choices or not FIELDS[name].choices):
            self.entered[name] = value
            if name == "outcome":
                self.outcome_values = OutcomeValues(self.source, value)
        elif name in VALUE_CONTROLS:
            self.outcome_values.enter(name, position, checked)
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
            self.categorical = self.categorical | {column} if checked else self.categorical - {column}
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
        return "maximize_utility" if self["pricing"] == "utility" else FAMILY_LISTINGS[self.family].analysis

    @property
    def kind(self) -> OutcomeListing:
        return OUTCOME_LISTINGS[self["kind"]]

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
        return self.kind.has_events and not (self["trials"] and self.applies("trials"))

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
        roles = {}
        for column in columns:
            usual = "candidate" if column.usable else "out"
            roles[column.name] = "out" if column.name in aside else self.roles.get(column.name, usual)
        return roles

    def formula_columns(self) -> set[str]:
        """The columns that the extra terms read. None while they cannot be parsed, which a run then reports."""
        try:
            return formula.parse(self["formula"], Lookup(self.source.names, "column"), [], lambda *_: 0.0)[1]
        except InputError:
            return set()

    def tally(self) -> Counter[str]:
        return Counter(self.roles_of(self.variables()).values())
