"""From a user's table and options to a Study."""

from __future__ import annotations

import datetime

import numpy as np
import pandas as pd

from bayesift.data.assembly import assemble
from bayesift.data.checks.missing import RULES
from bayesift.data.files.reading import read_table
from bayesift.data.names import Lookup, as_list, join
from bayesift.data.options import check_choice
from bayesift.data.outcomes.response import ResponseColumns
from bayesift.data.outcomes.survival import SurvivalColumns
from bayesift.data.provenance import annotated, file_notes
from bayesift.data.study import OutcomeRule, Study
from bayesift.data.terms.candidates import Candidates, choose
from bayesift.data.values import cells
from bayesift.data.values.marks import Marks
from bayesift.errors import InputError
from bayesift.messages import Column, Setting, quote, say

_GROUPING_ROLES = ("id", "cluster", "matched")
_YES_OR_NO = OutcomeRule("binomial", "binary", log_offset=True)


def survival_study(
    data: object,
    *,
    time: object,
    event: object,
    event_value: object = None,
    competing: object = None,
    strata: object = None,
    start: object = None,
    entry: object = None,
    id: object = None,
    cluster: object = None,
    censor_time: object = None,
    terms: object = None,
    always: object = None,
    exclude: object = None,
    categorical: object = None,
    missing: str = "impute",
    missing_values: object = None,
    weights: object = None,
) -> Study:
    """Validate and encode a table for Cox regression."""
    check_choice("missing", missing, RULES)
    table = _UserTable(data)
    start = table.column_for_date(start)
    optional = {"start": start, "entry": entry, "id": id, "censor_time": censor_time, "weights": weights}
    roles = table.roles({"time": time, "event": event}, optional)
    if cluster is not None:
        # The subjects of start-stop rows may be named as the clusters too.
        roles["cluster"] = (
            roles["id"] if isinstance(cluster, str) and cluster == id else table.claim(cluster, "cluster")
        )
    layers = tuple(dict.fromkeys(table.claim(name, "strata") for name in as_list(strata)))
    marks = table.blank(missing_values)
    candidates = table.choose(terms, always, exclude, categorical)
    outcome = SurvivalColumns(table.frame, roles, layers, event_value, file_notes(table.frame), competing)
    return assemble(outcome, candidates, missing, marks)


def response_study(
    data: object,
    *,
    response: object,
    family: OutcomeRule = _YES_OR_NO,
    event_value: object = None,
    trials: object = None,
    offset: object = None,
    cluster: object = None,
    matched: object = None,
    terms: object = None,
    always: object = None,
    exclude: object = None,
    categorical: object = None,
    missing: str = "impute",
    missing_values: object = None,
    weights: object = None,
) -> Study:
    """Validate and encode a table for a generalised linear model."""
    check_choice("missing", missing, RULES)
    table = _UserTable(data)
    optional = {"trials": trials, "offset": offset, "cluster": cluster, "matched": matched, "weights": weights}
    roles = table.roles({"response": response}, optional)
    marks = table.blank(missing_values)
    candidates = table.choose(terms, always, exclude, categorical)
    outcome = ResponseColumns(table.frame, roles, family, event_value, file_notes(table.frame))
    return assemble(outcome, candidates, missing, marks)


class _UserTable:
    """The user's table, and which keyword each of the outcome's columns was given for."""

    def __init__(self, data: object) -> None:
        self.frame = read_table(data)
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

    def roles(self, required: dict[str, object], optional: dict[str, object]) -> dict[str, str]:
        given = required | {role: name for role, name in optional.items() if name is not None}
        return {role: self.claim(name, role) for role, name in given.items()}

    def column_for_date(self, start: object) -> object:
        """One date for all rows becomes a column of that name. Anything else is passed through."""
        if isinstance(start, datetime.date | np.datetime64):
            start = pd.Timestamp(start).isoformat().removesuffix("T00:00:00")
        if isinstance(start, str) and self.columns.find(start) is None and cells.is_date(start):
            self.frame = self.frame.assign(**{start: start})
            self.columns = Lookup(self.frame.columns.tolist(), "column")
        return start

    def blank(self, missing_values: object) -> Marks | None:
        """Empty the cells that `missing_values` marks. A subject may be numbered 999, so identifiers are spared."""
        if missing_values is None:
            return None
        marks = Marks.given(missing_values, self.columns)
        spare = [name for name, role in self.claimed.items() if role in _GROUPING_ROLES]
        self.frame, counts = marks.blank(self.frame, spare)
        if counts:
            where = join([f"{quote(name)} ({count:,})" for name, count in counts.items()], most=20)
            self.frame = annotated(self.frame, [say("{@missing_values} emptied cells in {where}.", where=where)])
        return marks

    def choose(self, terms: object, always: object, exclude: object, categorical: object) -> Candidates:
        candidates = choose(self.frame, self.columns, self.claimed, terms, always, exclude, categorical)
        if candidates.codebook:
            self.frame = annotated(self.frame, codes=candidates.codebook)
        return candidates
