"""Another cohort, with its outcome read as that of an earlier analysis was."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Ints, Model
from bayesift.data.disclosure import RARE_VALUE
from bayesift.data.files.reading import read_table
from bayesift.data.findings import Finding, answerable
from bayesift.data.names import Lookup, counted, listing
from bayesift.data.new_rows import unlike_study, warn_of
from bayesift.data.outcomes.coding import Coding, is_uneventful, is_yes, tally, without_unknown
from bayesift.data.outcomes.outcome import OutcomeColumns
from bayesift.data.provenance import file_name, file_notes
from bayesift.data.study import OutcomeRule, Response, Survival
from bayesift.data.terms.encoder import Encoder
from bayesift.data.values import cells, columns, levels
from bayesift.errors import InputError
from bayesift.messages import Column, say

_OPTIONAL_ROLES = ("weights", "id", "entry", "after")
"""A cohort without these has one row for each patient, who is followed from time 0 to an exact time."""
_OUTCOME_ROLES = ("time", "event", "start", "response", "trials", "offset", "matched", *_OPTIONAL_ROLES)
_OTHER_UNIT = 4
"""Units of time differ by a factor of 7 or more, and populations seldom by this much."""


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
        self._coding, self._findings = coding, answerable(_other_codes(status, coding))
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

    def compare(self, terms: Model, slopes: Mapping[str, float] | None = None) -> None:
        """Warn of whatever is unlike the study, in the outcome or in these terms' columns, and note it too."""
        found = [*self._findings, *self._other_scale(), *unlike_study(self._encoder, self.frame, terms, slopes, True)]
        self.notes[:0] = [say("{warning}", about="data", warning=finding.message) for finding in found]
        warn_of(found, stacklevel=4)

    def _other_scale(self) -> Iterator[Finding]:
        given, coding = self._given, self._coding
        for name, values in given.measured.items() if coding.size else ():
            (mean, sd), known = coding.size, given.counting & ~np.isnan(values)
            if known.sum() < 10:
                continue
            own_mean, own_sd = values[known].mean(), values[known].std()
            if given.events is None:
                is_other = abs(own_mean - mean) > _OTHER_UNIT * sd or not sd / _OTHER_UNIT <= own_sd <= sd * _OTHER_UNIT
            else:
                # Follow-up that is only shorter has fewer events too, so the time for each event stays.
                share = sum(coding.counts.get(label, 0) for label in coding.event_values) / sum(coding.counts.values())
                ratios = own_mean / mean * np.array([1, share / max(given.events[known].mean(), 1e-9)]) if mean else [1]
                is_other = min(ratios) > _OTHER_UNIT or max(ratios) < 1 / _OTHER_UNIT
            if is_other:
                template = (
                    "{column} averages {own:,.6g} in the cohort and {mean:,.6g} in the study. If it is in another unit,"
                    " these scores mean nothing: convert it."
                )
                yield Finding("warn", say(template, column=Column(name), own=float(f"{own_mean:.2g}"), mean=mean))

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


def _other_codes(column: pd.Series, coding: Coding) -> Iterator[Finding]:
    """A value of the outcome that the study lacks would count as no event, and one of the study's may have gone."""
    if not coding.counts:
        return
    own, known, codes = (
        without_unknown(columns.factor(column), list(coding.counts)),
        list(coding.counts),
        columns.labelled_codes(column),
    )
    places, counts = levels.match(known, own.levels, codes), own.counts()

    def is_alike(label: str, other: str) -> bool:
        is_event = other in coding.event_values
        return (is_yes(label) and is_yes(other) and is_event) or (is_uneventful(label) and not is_event)

    unseen = [k for k, label in enumerate(own.levels) if k not in places and not any(is_alike(label, o) for o in known)]
    expected = counts.sum() / sum(coding.counts.values())
    gone = [
        label
        for label, place in zip(known, places, strict=True)
        if place is None and coding.counts[label] * expected >= 10 and not label.startswith(RARE_VALUE)
        if not any(is_alike(other, label) and is_uneventful(other) == is_uneventful(label) for other in own.levels)
    ]
    if unseen or gone:
        stops = counts[unseen].sum() > counts.sum() / 50
        message = say(
            "Column {column} holds {own} in the cohort, and {known} in the study. {advice}",
            about="data",
            column=Column(str(column.name)),
            own=tally(dict(zip(own.levels, counts.tolist(), strict=True))),
            known=tally(coding.counts),
            advice="Code the cohort as the study is." if stops else "Check that they are coded alike.",
        )
        yield Finding("ask" if stops else "warn", message)


def _event_values(column: pd.Series, coding: Coding) -> list[str] | None:
    """Those of the fit's labels for the event that occur here. A plain yes may be spelt in any usual way."""
    if coding.event_label is None:
        return None
    labels = list(coding.event_values or [coding.event_label])
    return _present(labels, column) or (None if coding.event_is_plain_yes else labels)


def _present(labels: list[str], column: pd.Series) -> list[str]:
    found = levels.match(labels, columns.factor(column).levels, columns.labelled_codes(column))
    return [label for label, place in zip(labels, found, strict=True) if place is not None]
