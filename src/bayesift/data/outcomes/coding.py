"""Which values of the outcome are the event, which are competing causes, and which mean censored."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.names import counted, join, listing, words
from bayesift.data.saved import DesignSizes, require
from bayesift.data.values import cells, columns, levels
from bayesift.errors import InputError
from bayesift.messages import Column, Message, Setting, quote, say

_FEW = 3
_IF_GRADED = " If they are grades, use {ordinal}. Unordered classes are not supported."
_YES = frozenset({"1", "1.0", "true", "yes"})
_NO = frozenset({"0", "0.0", "false", "no"})
_UNEVENTFUL = _NO | {"censored", "censor", "alive", "living", "none", "no event", "survived", "n"}
_CENSORING_FLAG = re.compile(
    r"(?!.*\b(?:not|non) )(?:.* )?(?:(?:is)?cens(?:or|ored|oring|ure|ura)?|\w*cnsr|alive|living|survived|survivor|free)"
    r"(?: (?:flag|fl|ind|indicator|status|var|yn|os|[dpre]fs|at .*))?\d*"
)
"""The words of a name under which 1 may well mean that the event did not happen."""
_UNKNOWN_CODES = frozenset({"9", "99", "999", "9999", "-9", "-99", "-999"})

MOST_CAUSES = 7
"""Beyond so many competing causes, the rarest are analysed together."""

_DEATH = frozenset({"died", "dead", "death", "deceased"})
"""The one thing that rules out any other event, whatever the study."""


@dataclass(frozen=True)
class Coding:
    """How the outcome was read."""

    columns: dict[str, str]
    """The column given for each option, such as {"time": "days", "event": "status"}. Strata are not here."""
    event_label: str | None = None
    """The value that means the event; None where the outcome has no labels."""
    counts: dict[str, int] = field(default_factory=dict)
    """The rows used, by the outcome's label."""
    other_events: dict[str, int] = field(default_factory=dict)
    """Codes beside the plain one for "no event" that were treated as censored (or as no), with their rows."""
    event_values: tuple[str, ...] = ()
    """Each value that means the event. `event_label` joins them with "or"."""
    competing: tuple[tuple[str, ...], ...] = ()
    """The values of each competing cause."""
    cluster_columns: tuple[str, ...] = ()
    """The columns whose combinations are the clusters. `columns` has them as one label, such as "centre × ward"."""
    grades: tuple[tuple[str, ...], ...] = ()
    """For an ordinal outcome, the values of each grade, from the lowest."""
    size: tuple[float, ...] = ()
    """The mean and standard deviation of the time or the numeric response, rounded. They show another cohort's unit."""

    @property
    def identifiers(self) -> tuple[str, ...]:
        """The columns that name subjects, clusters or matched sets."""
        named = [self.columns[role] for role in ("id", "cluster", "matched") if role in self.columns]
        return (*named, *self.cluster_columns)

    @property
    def causes(self) -> tuple[str, ...]:
        """The competing causes' labels."""
        return tuple(map(" or ".join, self.competing))

    @property
    def grade_labels(self) -> tuple[str, ...]:
        return tuple(map(" or ".join, self.grades))

    @property
    def event_is_plain_yes(self) -> bool:
        """Whether the event's label goes without saying."""
        return self.event_label is None or self.event_label.casefold() in ("1", "true", "yes")

    @property
    def outcome(self) -> str:
        """The event's or the response's column."""
        return self.columns["event" if "event" in self.columns else "response"]

    def check_saved(self, sizes: DesignSizes) -> None:
        require("event" in self.columns or "response" in self.columns)
        require(len(self.size) in (0, 2))


class Status:
    """A column of labels, of which some mean the event."""

    def __init__(
        self,
        column: pd.Series,
        event_value: object,
        notes: list[Message],
        ends_follow_up: bool,
        if_numeric: Message | str = "",
    ) -> None:
        """`if_numeric` is advice for a column that holds many different numbers."""
        self.name = str(column.name)
        self.codes = columns.labelled_codes(column)
        """The code behind each label, where the file gave both."""
        wanted = list(map(cells.label, cells.one_or_several(event_value)))
        self.factor = without_unknown(columns.factor(column, notes), wanted)
        if not self.factor.levels:
            raise InputError("Column {column} is empty, so it cannot be the outcome.", column=Column(self.name))
        if event_value is None:
            self.means_event = self._as_it_stands(ends_follow_up, if_numeric)
            return
        found = levels.match(wanted, self.factor.levels, self.codes)
        if absent := [text for text, k in zip(wanted, found, strict=True) if k is None]:
            raise InputError(
                "No row has the {@event_value} {absent}, so there are no such events: column {column} holds {tally}. "
                "Choose one of those.",
                absent=listing(absent, word="or"),
                column=Column(self.name),
                tally=self.tally(),
            )
        self.means_event = np.array([k in found for k in range(len(self.factor.levels))])

    def _as_it_stands(self, ends_follow_up: bool, if_numeric: Message | str) -> NDArray[np.bool_]:
        """Which levels are the event, where the column leaves no doubt."""
        names = self.factor.levels
        folded = [level.casefold() for level in names]
        if not set(folded) <= _YES | _NO:
            if [(self.codes.get(level), is_uneventful(level)) for level in names] == [(0, True), (1, False)]:
                return np.array([False, True])
            raise InputError(
                "Column {column} holds {tally}, so it is not clear which value is the event. "
                "Say which with {@event_value}; the others then count as no event.{graded}{if_numeric}",
                about="event_value",
                column=Column(self.name),
                tally=self.tally(),
                graded=say(_IF_GRADED, ordinal=Setting("family", "ordinal"))
                if len(names) > 2 and not ends_follow_up
                else "",
                if_numeric=if_numeric if len(names) > _FEW and cells.is_number(names[0]) else "",
            )
        means_event = np.array([level in _YES for level in folded])
        if ends_follow_up and may_mark_censoring(self.name):
            yes = next((level for level in names if level.casefold() in _YES), "1")
            no = next((level for level in names if level.casefold() in _NO), "0")
            raise InputError(
                "Column {column} holds {tally}, and by its name {yes} may mean censored. If so, give {as_censoring}. "
                "If it means the event, give {as_event}.",
                about="event_value",
                column=Column(self.name),
                tally=self.tally(),
                yes=quote(yes),
                as_censoring=Setting("event_value", int(no) if no.isdigit() else no),
                as_event=Setting("event_value", int(yes) if yes.isdigit() else yes),
            )
        return means_event

    def unknown_codes(self) -> NDArray[np.bool_]:
        """The rows with a code such as 9 beside a few small ones, which would otherwise count as no event."""
        is_code = np.isin(self.factor.levels, list(_UNKNOWN_CODES)) & ~self.means_event
        return self.factor.by_row(is_code & (2 <= (~is_code).sum() <= 5), False)

    def tally(self) -> str:
        return tally(dict(zip(self.factor.levels, self.factor.counts().tolist(), strict=True)))

    @property
    def missing(self) -> NDArray[np.bool_]:
        return self.factor.codes < 0

    @property
    def event(self) -> NDArray[np.bool_]:
        return np.append(self.means_event, False)[self.factor.codes]

    def coding(
        self, roles: dict[str, str], rows: Ints | slice, weights: Floats, competing: tuple[tuple[str, ...], ...] = ()
    ) -> Coding:
        names = self.factor.levels
        totals = columns.Factor(self.factor.codes[rows], names).counts(weights).tolist()
        counts = {level: int(n) for level, n in zip(names, totals, strict=True) if n}
        events = [level for level, flag in zip(names, self.means_event, strict=True) if flag]
        rest = {level: n for level, n in counts.items() if level not in sum(competing, tuple(events))}
        plain = [level for level in rest if is_uneventful(level)]
        if not plain and rest:
            plain = [next(iter(rest)) if all(map(cells.is_number, rest)) else max(rest, key=rest.__getitem__)]
        others = {level: n for level, n in rest.items() if level not in plain}
        if "event" in roles and may_mark_censoring(self.name) and events == ["0"]:
            others = {}  # Such a flag numbers the reasons for censoring, and none of them is another event.
        return Coding(roles, " or ".join(events), counts, others, tuple(events), competing)


def may_mark_censoring(name: str) -> bool:
    """Whether a column is named as CDISC's CNSR is, where 1 means censored."""
    return bool(_CENSORING_FLAG.fullmatch(words(name)))


def _label(level: str) -> str:
    """A level without any code in front of it."""
    _, label = cells.code_and_label(level) or (None, level)
    return label


def tally(counts: Mapping[str, float]) -> str:
    return join([f"{quote(label)} ({counted(n, 'row')})" for label, n in counts.items()])


def is_yes(level: str) -> bool:
    return level.casefold() in _YES


def is_uneventful(level: str) -> bool:
    return _label(level).casefold() in _UNEVENTFUL


def without_unknown(factor: columns.Factor, wanted: list[str]) -> columns.Factor:
    """A status of "unknown" is missing, and must not count as censored. Beside a plus sign, a dash means no."""
    keep = {*map(cells.key, wanted), *(["-"] if "+" in factor.levels else [])}
    return factor.keeping([cells.key(level) in keep or not cells.is_unknown(_label(level)) for level in factor.levels])


def named_levels(status: Status, competing: object) -> list[int]:
    """The positions, among the status's levels, of the values that the user says compete."""
    wanted = list(map(cells.label, cells.one_or_several(competing)))
    named = []
    for text, level in zip(wanted, levels.match(wanted, status.factor.levels, status.codes), strict=True):
        if level is None:
            raise InputError(
                "No row has the {@competing} value {value}: column {column} holds {tally}. Choose among those.",
                value=quote(text),
                column=Column(status.name),
                tally=status.tally(),
            )
        if status.means_event[level]:
            raise InputError("{value} is the event, so leave it out of {@competing}.", value=quote(text))
        named.append(level)
    return sorted(set(named))


def plain_causes(status: Status, codes: Ints, passing: Collection[int] = ()) -> list[int]:
    """Among the rows' `codes`, the levels that compete, where that needs no decision.

    A `passing` level, such as a transplant, is one that a subject's rows go on after, so it cannot compete.
    Whether "transferred" or 2 rules the event out or only ends the watch for it, no list of words can know.
    """
    names, counts = status.factor.levels, np.bincount(codes)
    events = [names[level] for level in np.flatnonzero(status.means_event)]
    rest = [level for level in np.flatnonzero(counts).tolist() if not status.means_event[level]]
    # A flag such as CNSR numbers the reasons for censoring, and none of them is another event.
    if may_mark_censoring(status.name) and events == ["0"]:
        return []
    causes = [level for level in rest if level not in passing and not _is_censoring(status, names[level], events)]
    # So few rows change no risk, whichever way they count.
    is_negligible = counts < min(FEWEST_PATIENTS, len(codes) / 100)
    unclear = [level for level in causes if _label(names[level]).casefold() not in _DEATH and not is_negligible[level]]
    if unclear or (causes and causes == rest and not is_negligible[causes].all()):
        raise InputError(
            "Column {column} holds {tally}, and it is not clear whether {others} means censored or is another cause,"
            " which rules the event out. List the other causes in {@competing}, or give {none} if they all mean"
            " censored.",
            about="competing",
            column=Column(status.name),
            tally=status.tally(),
            others=listing([names[level] for level in unclear or causes], word="or"),
            none=Setting("competing", (), python="competing=[]"),
        )
    return causes


def _is_censoring(status: Status, level: str, events: list[str]) -> bool:
    """By its word, as the event denied, by the code 0, or as the other half of a flag or of R's coding 1 and 2."""
    codes = status.codes or levels.spelt_codes(status.factor.levels)
    is_denial = re.sub(r"^(?:not?|non) ?", "", words(_label(level))) in [words(_label(event)) for event in events]
    is_other_half = len(status.factor.levels) == 2 and (is_uneventful(events[0]) or (level, *events) == ("1", "2"))
    return is_uneventful(level) or is_denial or codes.get(level) == 0 or is_other_half


def grouped(competing: list[int], codes: Ints) -> list[list[int]]:
    """The levels of each cause that occurs among `codes`."""
    counts = np.bincount(codes, minlength=max(competing, default=0) + 1)
    present = [level for level in competing if counts[level]]
    if len(present) <= MOST_CAUSES:
        return [[level] for level in present]
    by_size = sorted(present, key=lambda level: -counts[level])
    return [*([level] for level in sorted(by_size[: MOST_CAUSES - 1])), sorted(by_size[MOST_CAUSES - 1 :])]
