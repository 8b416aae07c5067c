"""Guesses for the visitor to confirm: the outcome, and whether a table is a corrected copy of the last one.

Where a wrong guess could pass unseen, there is none.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

import pandas as pd

from bayesift.app.source import Source
from bayesift.data.names import words

_TIME = re.compile(
    r"(?=.*(?:time|days|weeks|months|follow|surv|duration|stop)|fu|os|[dpr]fs)"
    r"(?:time|days|weeks|months|years|follow|up|fu|surv|survival|overall|duration|stop|os|[dpr]fs|to|in|event|death"
    r"|[\W_])+$"
)
"""Only names made wholly of such words, so that a prothrombin time is not one."""
_EVENT = re.compile(r"status|event|death|dead|died|censor|relapse|recurrence|fustat")
_RESPONSE = re.compile(r"outcome|response|disease|diagnosis|target|^(?:y|class|label|type)$")
_WHEN = re.compile(r"\b(?:age|at|since|year|date|duration)\b")
"""Age at diagnosis is no outcome."""
_REVERSED = re.compile(r"cens|cnsr|alive|surviv|free")
_YES = {"1", "true", "yes", "dead", "death", "died", "deceased", "event", "positive"}
_MOST_STATES = 4
_MOST_COMPARED = 30
_MOSTLY, _NEARLY_ALL = 0.7, 0.9
"""The shares of columns or rows that a corrected copy keeps, and of the values in a column that it left alone."""


def outcome(source: Source) -> dict[str, str]:
    """Values for the form's `kind`, `outcome` and `time`."""

    def named(test: Callable[[str], object]) -> list[str]:
        found = [c.name for c in source.columns.values() if c.usable and test(c.name.casefold())]
        return sorted(found, key=len)

    def states(name: str) -> int:
        return source.columns[name].distinct

    events = [name for name in named(_EVENT.search) if states(name) <= _MOST_STATES]
    # A stray word among the times must not turn survival into yes or no. The run will point it out.
    times = [name for name in named(_TIME.match) if source.columns[name].kind == "mixed" or states(name) > _MOST_STATES]
    if events and times:
        return {"kind": "survival", "outcome": events[0], "time": times[0]}
    if events and sum(column.kind == "date" for column in source.columns.values()) > 1:
        return {"kind": "survival", "outcome": events[0]}
    responses = [name for name in named(_RESPONSE.search) if not _WHEN.search(words(name))]
    for name in [*responses, *events]:
        if states(name) <= _MOST_STATES:
            return {"kind": "binary", "outcome": name}
        if source.columns[name].kind == "number":
            return {"kind": "measurement", "outcome": name}
    return {"kind": "binary"}


def event_values(name: str, levels: Collection[str]) -> set[str]:
    """Codes such as 1/2 or 0/1/2 are left to the visitor, and so is a column that may mark survivors."""
    folded = {level.casefold() for level in levels}
    if len(levels) != 2 or ("1" in folded and "0" not in folded) or _REVERSED.search(name.casefold()):
        return set()
    chosen = {level for level in levels if level.casefold() in _YES}
    return chosen if len(chosen) == 1 else set()


def is_corrected_copy(new: pd.DataFrame, old: pd.DataFrame) -> bool:
    """It has most of the columns, most of those hold the same values, and most rows agree in them, in any order."""
    new = new.rename(columns={now: before for before, now in new_names(new, old).items()})
    shared = old.columns.intersection(new.columns, sort=False)
    if len(shared) < _MOSTLY * min(old.shape[1], new.shape[1]) or shared.empty:
        return False
    compared = shared[:_MOST_COMPARED]
    before, after = (pd.DataFrame({name: _cells(frame[name]) for name in compared}) for frame in (old, new))
    steady = [name for name in compared if _overlap(before[[name]], after[[name]]) >= _NEARLY_ALL]
    return len(steady) > len(compared) / 2 and _overlap(before[steady], after[steady]) >= _MOSTLY


def new_names(new: pd.DataFrame, old: pd.DataFrame) -> dict[str, str]:
    """For each old column that is still there, its name now. One that is renamed is known by its values."""
    names = {name: name for name in old.columns.intersection(new.columns, sort=False)}
    gone, come = (
        one.columns.difference(other.columns, sort=False)[:_MOST_COMPARED] for one, other in ((old, new), (new, old))
    )
    # Beside a varied column that has stayed, the same values must also be in the same rows.
    anchor = sorted(list(names)[:_MOST_COMPARED], key=lambda name: old[name].nunique())[-1:]

    def beside_anchor(frame: pd.DataFrame, name: str) -> pd.DataFrame:
        return pd.DataFrame({place: _cells(frame[own]) for place, own in enumerate([name, *anchor])})

    for name in gone:
        alike = [now for now in come if _overlap(beside_anchor(old, name), beside_anchor(new, now)) >= _NEARLY_ALL]
        if len(alike) == 1 and alike[0] not in names.values():
            names[name] = alike[0]
    return names


def _cells(column: pd.Series) -> pd.Series:
    """Numbers where there are any, since one stray word makes text of a whole column."""
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    return numbers if numbers.notna().any() else column.astype(str)


def _overlap(one: pd.DataFrame, other: pd.DataFrame) -> float:
    """The share of the shorter table's rows that the other has too."""
    counts = [pd.util.hash_pandas_object(frame, index=False).value_counts() for frame in (one, other)]
    return float(pd.concat(counts, axis=1, join="inner").min(axis=1).sum() / max(min(len(one), len(other)), 1))
