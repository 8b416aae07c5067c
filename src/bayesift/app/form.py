"""Everything that a visitor has entered in the set-up form, as it was typed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import cast

from bayesift.app import guesses
from bayesift.app.fields import COLUMN_FIELDS, FIELDS, ROLES, SETTING_FIELDS
from bayesift.app.outcome_values import VALUE_CONTROLS, OutcomeValues
from bayesift.app.prices import PriceList
from bayesift.app.source import Source, TableColumn
from bayesift.app.wording import listed
from bayesift.choices import FAMILY_LISTINGS, OUTCOME_LISTINGS, OutcomeKind, OutcomeListing, families_for
from bayesift.data.names import Lookup
from bayesift.data.terms import formula
from bayesift.errors import InputError
from bayesift.messages import quote
from bayesift.options import KEYWORDS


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
        self.lost: list[str] = []
        """What was entered for the last table and has no place in this one."""
        self._settled_outcome = {self.guessed.get("outcome", "")} if self.kind.has_events else set[str]()
        """The columns that have been taken for the outcome, by a guess of an event or by a run."""
        self.outcome_values = self._read_outcome()

    def _read_outcome(self) -> OutcomeValues:
        return OutcomeValues(self.source, self["outcome"], listed(self["missing_values"]))

    def confirm(self) -> None:
        """An outcome that is run counts as entered, so that no later guess takes its place."""
        self.entered = self.guessed | self.entered
        self._settled_outcome.add(self["outcome"])

    def moved_to(self, source: Source) -> Form:
        """The form for another table. A corrected copy keeps what was entered, under any new names of its columns."""
        form = Form(source)
        # An example's settings, such as its payoffs, must not pass for the visitor's own.
        if self.source.is_example or not guesses.is_corrected_copy(source.frame, self.source.frame):
            return form
        names = guesses.new_names(source.frame, self.source.frame)
        outcome = [self[control] for control in ("outcome", "time") if self[control] and self.applies(control)]
        if outcome and not names.keys() & outcome:
            return form
        for control, value in self.entered.items():
            is_column = control in COLUMN_FIELDS and value in self.source.columns
            form.entered[control] = names.get(value, "") if is_column else value
            if is_column and value not in names:
                form.lost.append(f"{quote(value)} as “{FIELDS[control].label}”")
        form.lost += [
            f"{quote(name)} as “{ROLES[role]}”"
            for name, role in self.roles.items()
            if name not in names and role != "out"
        ]
        form.roles = {names[name]: role for name, role in self.roles.items() if name in names}
        form.categorical = {names[name] for name in self.categorical if name in names}
        form._settled_outcome = {names[name] for name in self._settled_outcome if name in names}
        form.prices, form.is_carried_over = self.prices.renamed(names), True
        # Ticks are for one column, so where the visitor has ticked, its guess stands too.
        if self.outcome_values.events and self["outcome"] in names:
            form.entered = {control: names.get(value, value) for control, value in self.guessed.items()} | form.entered
        form.outcome_values = form._read_outcome()
        if form["outcome"] == names.get(self["outcome"]):
            form.lost += [
                f"the tick on {quote(level)}" for level in form.outcome_values.carry_over(self.outcome_values)
            ]
        return form

    def __getitem__(self, name: str) -> str:
        return self.entered.get(name, self.guessed.get(name, FIELDS[name].default))

    def enter(self, control: str, value: str, checked: bool = False) -> None:
        """Record what a control says. One of a list, such as "role:3", ends in its position."""
        name, _, position = control.partition(":")
        if name in FIELDS and (value in FIELDS[name].choices or not FIELDS[name].choices):
            self.entered[name] = value
            if name == "outcome":
                self.outcome_values = self._read_outcome()
            elif name == "missing_values":
                earlier, self.outcome_values = self.outcome_values, self._read_outcome()
                self.outcome_values.carry_over(earlier)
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
        parts = dict.fromkeys(self._settled_outcome - {"", *self.outcome_columns().values()}, FIELDS["outcome"].label)
        parts |= {self[name]: FIELDS[name].label for name in COLUMN_FIELDS if self[name] and not self.applies(name)}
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
