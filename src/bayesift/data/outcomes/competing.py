"""Which of a status column's other values are competing causes, and which mean censored."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from bayesift.arrays import Ints
from bayesift.data.names import listing, words
from bayesift.data.outcomes.coding import Status, is_uneventful, may_mark_censoring
from bayesift.data.values import cells, levels
from bayesift.errors import InputError
from bayesift.messages import Column, Setting, quote

MOST_CAUSES = 7
"""Beyond so many competing causes, the rarest are analysed together."""

_STILL_AT_RISK = re.compile(
    r"\b(?:alive|living|censor\w*|lost|loss|ltfu?|withdr[ae]w\w*|emigrat\w*|moved|drop(?:ped)? ?out|ongoing|ned|awd"
    r"|end of (?:study|follow.*)|study end\w*|(?:event|disease) free)\b"
)
"""Words for the ways in which follow-up ends while the event can still happen."""


def named_levels(status: Status, competing: object) -> list[int]:
    """The positions, among the status's levels, of the values that the user says compete."""
    several = isinstance(competing, Iterable) and not isinstance(competing, str | bytes)
    wanted = [cells.label(value) for value in (competing if several else [competing])]  # type: ignore[attr-defined]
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


def usual_levels(status: Status, present: Ints) -> list[int]:
    """The levels that compete by default, among those `present` on the rows that end a subject's follow-up."""
    names = status.factor.levels
    rest = [level for level in present.tolist() if not status.means_event[level]]
    # A flag such as CNSR numbers the reasons for censoring, and none of them is another event.
    if len(rest) < 2 or (may_mark_censoring(status.name) and names[status.means_event.argmax()] == "0"):
        return []
    causes = [
        level for level in rest if not (is_uneventful(names[level]) or _STILL_AT_RISK.search(words(names[level])))
    ]
    if causes == rest:
        causes = [level for level in rest if status.codes.get(names[level]) != 0]
    if causes == rest:
        raise InputError(
            "Beside the event, column {column} holds {others}, and it is not clear which means censored. List those"
            " that are other causes in {@competing}, or give {none} if they all mean censored.",
            about="competing",
            column=Column(status.name),
            others=listing([names[level] for level in rest]),
            none=Setting("competing", (), python="competing=[]"),
        )
    return causes


def grouped(competing: list[int], codes: Ints) -> list[list[int]]:
    """The levels of each cause that occurs among `codes`."""
    counts = np.bincount(codes, minlength=max(competing, default=0) + 1)
    present = [level for level in competing if counts[level]]
    if len(present) <= MOST_CAUSES:
        return [[level] for level in present]
    by_size = sorted(present, key=lambda level: -counts[level])
    return [*([level] for level in sorted(by_size[: MOST_CAUSES - 1])), sorted(by_size[MOST_CAUSES - 1 :])]
