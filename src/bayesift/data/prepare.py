"""From a user's table and options to a Study."""

from __future__ import annotations

import datetime
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesift.data.assembly import assemble
from bayesift.data.files.reading import read_table
from bayesift.data.names import Lookup, as_list
from bayesift.data.options import read_options
from bayesift.data.outcomes.outcome import NESTED_CLUSTERS
from bayesift.data.outcomes.response import YesOrNoColumns
from bayesift.data.outcomes.survival import SurvivalColumns
from bayesift.data.provenance import annotated, file_notes
from bayesift.data.study import OutcomeRule, Study
from bayesift.data.terms.candidates import Candidates, choose
from bayesift.data.values import cells
from bayesift.data.values.marks import Marks
from bayesift.errors import InputError
from bayesift.messages import Column, Setting
from bayesift.options import ResponseOptions, SurvivalOptions, TableOptions, declared

_GROUPING_ROLES = ("id", "cluster", "matched")
_YES_OR_NO = OutcomeRule("binomial", "binary", YesOrNoColumns, log_offset=True)
_RISK_SETS = OutcomeRule("cox", "survival", SurvivalColumns)


def survival_study(data: object, *, family: OutcomeRule = _RISK_SETS, **keywords: Any) -> Study:
    """Validate and encode a table with a time to an event. The keywords are those of `SurvivalOptions`."""
    given = SurvivalOptions(data, **keywords)
    table = _UserTable(given)
    given.start = table.column_for_date(given.start)
    roles = table.roles()
    strata = tuple(dict.fromkeys(table.claim(name, "strata") for name in as_list(given.strata)))
    clusters = table.clusters(given.cluster)
    marks, candidates = table.blank(), table.candidates()
    notes = file_notes(table.frame)
    outcome = family.reader(table.frame, roles, strata, given.event_value, notes, given.competing, clusters)
    return assemble(outcome, candidates, given.missing, marks).under(family.family)


def response_study(data: object, *, family: OutcomeRule = _YES_OR_NO, **keywords: Any) -> Study:
    """Validate and encode a table for a generalised linear model. The keywords are those of `ResponseOptions`."""
    given = ResponseOptions(data, **keywords)
    table = _UserTable(given)
    roles, clusters = table.roles(), table.clusters(given.cluster)
    marks, candidates = table.blank(), table.candidates()
    if given.order is not None:
        family = replace(family, order=tuple((cells.label(value),) for value in cells.one_or_several(given.order)))
    outcome = family.reader(table.frame, roles, family, given.event_value, file_notes(table.frame), clusters)
    return assemble(outcome, candidates, given.missing, marks)


class _UserTable:
    """The user's table, and which keyword each of the outcome's columns was given for."""

    def __init__(self, given: TableOptions) -> None:
        read_options(given)
        self.given = given
        self.frame = read_table(given.data)
        if not len(self.frame):
            raise InputError("The table has no rows. Check that it is the right file, and the right sheet.")
        self.columns = Lookup(self.frame.columns.tolist(), "column")
        self.claimed: dict[str, str] = {}

    def claim(self, name: object, role: str) -> str:
        if not isinstance(name, str | int | np.integer):
            raise InputError(
                "{role} must be the name of a column, not a {kind}.", role=Setting(role), kind=type(name).__name__
            )
        column = self.columns.name(str(name), role)
        if (first := self.claimed.setdefault(column, role)) != role:
            raise InputError(
                "Column {column} is given as both {first} and {second}. Give it once.",
                about=role,
                column=Column(column),
                first=Setting(first),
                second=Setting(role),
            )
        return column

    def roles(self) -> dict[str, str]:
        """The column of each keyword that takes one, and was given or must be."""
        roles = {}
        for role, keyword in declared(type(self.given)).items():
            name = getattr(self.given, role)
            if keyword.option.takes == "column" and (keyword.required or name is not None):
                roles[role] = self.claim(name, role)
        return roles

    def clusters(self, names: object) -> tuple[str, ...]:
        """The columns whose combinations are the clusters.

        The subjects of start-stop rows may be among them. So may the strata, if another column divides those.
        """
        if isinstance(names, pd.Series | np.ndarray) and len(names) == len(self.frame):
            # These are a column's values, which `claim` refuses in the usual words.
            self.claim(names, "cluster")
        for name in as_list(names):
            if "/" in name and self.columns.find(name) is None:
                raise InputError(NESTED_CLUSTERS)
        columns = tuple(dict.fromkeys(self.columns.name(name, "cluster") for name in as_list(names)))
        shared_roles = ("id", "strata") if len(columns) > 1 else ("id",)
        for column in columns:
            if self.claimed.get(column) not in shared_roles:
                self.claim(column, "cluster")
        return columns

    def column_for_date(self, start: object) -> object:
        """One date for all rows becomes a column of that name. Anything else is passed through."""
        if isinstance(start, datetime.date | np.datetime64):
            start = pd.Timestamp(start).isoformat().removesuffix("T00:00:00")
        if isinstance(start, str) and self.columns.find(start) is None and cells.is_date(start):
            self.frame = self.frame.assign(**{start: start})
            self.columns = Lookup(self.frame.columns.tolist(), "column")
        return start

    def blank(self) -> Marks | None:
        """Empty the cells that `missing_values` marks. A subject may be numbered 999, so identifiers are spared."""
        if self.given.missing_values is None:
            return None
        marks = Marks.given(self.given.missing_values, self.columns)
        spare = [name for name, role in self.claimed.items() if role in _GROUPING_ROLES]
        self.frame, marks = marks.applied(self.frame, spare)
        return marks

    def candidates(self) -> Candidates:
        given, roles = self.given, dict(self.claimed)
        parts = [column for column, role in roles.items() if role == "cluster"]
        if len(parts) > 1:
            # As strata may, a part of the clusters' name may be asked for as a term: the centre of each patient.
            roles |= dict.fromkeys(parts, "strata")
        candidates = choose(
            self.frame, self.columns, roles, given.terms, given.always, given.exclude, given.categorical
        )
        if candidates.codebook:
            self.frame = annotated(self.frame, codes=candidates.codebook)
        return candidates
