"""Another cohort, with its outcome read as that of an earlier analysis was."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Ints
from bayesift.data.files.reading import read_table
from bayesift.data.names import Lookup, counted, listing
from bayesift.data.outcomes.coding import Coding
from bayesift.data.outcomes.outcome import OutcomeColumns
from bayesift.data.provenance import file_name, file_notes
from bayesift.data.study import OutcomeRule, Response, Survival
from bayesift.data.terms.encoder import Encoder
from bayesift.data.values import cells, columns, levels
from bayesift.errors import InputError
from bayesift.messages import say

_OPTIONAL_ROLES = ("weights", "id", "entry", "after")
"""A cohort without these has one row for each patient, who is followed from time 0 to an exact time."""
_OUTCOME_ROLES = ("time", "event", "start", "response", "trials", "offset", "matched", *_OPTIONAL_ROLES)


class Cohort:
    def __init__(self, data: object, coding: Coding, encoder: Encoder, rule: OutcomeRule) -> None:
        frame = read_table(data)
        if not len(frame):
            raise InputError("The cohort has no rows. Check that it is the right file and sheet.", about="data")
        self.name, self.notes, self._encoder = file_name(frame) or "", file_notes(frame), encoder
        frame, start = encoder.read(frame), coding.columns.get("start")
        if start is not None and start not in frame and cells.is_date(start):
            # Follow-up ran from one date for everyone.
            frame = frame.assign(**{start: start})
        self.frame = frame
        self._columns = Lookup(frame.columns.tolist(), "column")
        roles = {role: name for role, name in coding.columns.items() if role in _OUTCOME_ROLES}
        roles = {role: name for role, name in roles.items() if role not in _OPTIONAL_ROLES or not self.lacks([name])}
        self.require([*roles.values(), *encoder.strata_columns])
        roles = {role: self._columns.name(name) for role, name in roles.items()}
        status = frame[self._columns.name(coding.outcome)]
        event_value = _event_values(status, coding)
        self._given: OutcomeColumns
        if rule.kind == "survival":
            strata = [self._columns.name(name) for name in encoder.strata_columns]
            competing = _present([value for cause in coding.competing for value in cause], status)
            self._given = rule.reader(frame, roles, strata, event_value, self.notes, competing)
        else:
            rule = replace(rule, order=coding.grades or None, is_earlier_order=True)
            self._given = rule.reader(frame, roles, rule, event_value, self.notes)

    def lacks(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self._columns.find(name) is None]

    def require(self, names: Iterable[str]) -> None:
        if absent := self.lacks(names):
            raise InputError(
                "The cohort has no column {absent}. It needs the outcome and the predictors under the names, and in"
                " the units, that the fit has.",
                about="data",
                absent=listing(absent, word="or"),
            )

    def take(self, has_predictors: NDArray[np.bool_]) -> tuple[Ints, Survival | Response]:
        """The positions of the rows that can be scored, and their outcome."""
        given = self._given
        complete = has_predictors & ~np.any(list(given.gaps.values()), axis=0)
        if lost := given.weights[given.counting & ~complete].sum():
            self.notes.append(say("Left out {rows} of the cohort with missing values.", rows=counted(lost, "row")))
        if not len(rows := np.flatnonzero(given.counting & complete)):
            raise InputError("Every row of the cohort lacks a value that the fit needs.", about="data")
        outcome = given.take(rows)
        # Reading the coding adds a note on any other codes that count as no event.
        given.coding(rows)
        return rows, outcome

    def strata_of_fit(self, outcome: Survival | Response) -> Ints:
        """Each taken row's position among the fit's strata, or their count if the fit has no such stratum."""
        known = {tuple(map(str.casefold, labels)): place for place, labels in enumerate(self._encoder.strata_levels)}
        own = [known.get(tuple(map(str.casefold, labels)), len(known)) for labels in self._given.strata_levels]
        return np.array(own, dtype=np.int64)[outcome.stratum]


def _event_values(column: pd.Series, coding: Coding) -> list[str] | None:
    """Those of the fit's labels for the event that occur here. A plain yes may be spelt in any usual way."""
    if coding.event_label is None:
        return None
    labels = list(coding.event_values or [coding.event_label])
    return _present(labels, column) or (None if coding.event_is_plain_yes else labels)


def _present(labels: list[str], column: pd.Series) -> list[str]:
    found = levels.match(labels, columns.factor(column).levels, columns.labelled_codes(column))
    return [label for label, place in zip(labels, found, strict=True) if place is not None]
