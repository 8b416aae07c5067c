"""Which value of the outcome is the event."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.names import counted, join, listing, quote
from bayesift.data.saved import DesignSizes, require
from bayesift.data.values import cells, columns
from bayesift.errors import InputError

_FEW = 3
_YES = frozenset({"1", "1.0", "true", "yes"})
_NO = frozenset({"0", "0.0", "false", "no"})
_UNEVENTFUL = _NO | {"censored", "censor", "alive", "none"}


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

    @property
    def outcome(self) -> str:
        """The event's or the response's column."""
        return self.columns["event" if "event" in self.columns else "response"]

    def check_saved(self, sizes: DesignSizes) -> None:
        require("event" in self.columns or "response" in self.columns)


class Status:
    """A column of labels, of which some mean the event."""

    def __init__(self, column: pd.Series, event_value: object, notes: list[str], if_numeric: str = "") -> None:
        """`if_numeric` is advice for a column that holds many different numbers."""
        self.name = str(column.name)
        self.factor = columns.factor(column, notes)
        levels = self.factor.levels
        if not levels:
            raise InputError(f"Column {quote(self.name)} is empty, so it cannot be the outcome.")
        folded = [level.casefold() for level in levels]
        if event_value is None:
            if not set(folded) <= _YES | _NO:
                numeric = len(levels) > _FEW and cells.is_number(levels[0])
                raise InputError(
                    f"Column {quote(self.name)} holds {self._tally()}, so it is not clear which value is the "
                    "event. Say which with `event_value`; the others then count as no event."
                    + (if_numeric if numeric else "")
                )
            self.means_event = np.array([level in _YES for level in folded])
            return
        several = isinstance(event_value, Iterable) and not isinstance(event_value, str | bytes)
        wanted = [cells.label(value) for value in (event_value if several else [event_value])]  # type: ignore[attr-defined]
        found = columns.match(wanted, levels)
        if absent := [text for text, k in zip(wanted, found, strict=True) if k is None]:
            raise InputError(
                f"No row has the `event_value` {listing(absent, word='or')}, so there are no such events: "
                f"column {quote(self.name)} holds {self._tally()}. Choose one of those."
            )
        self.means_event = np.array([k in found for k in range(len(levels))])

    def _tally(self) -> str:
        counts = self.factor.counts().tolist()
        return join(
            [f"{quote(level)} ({counted(n, 'row')})" for level, n in zip(self.factor.levels, counts, strict=True)]
        )

    @property
    def missing(self) -> NDArray[np.bool_]:
        return self.factor.codes < 0

    @property
    def event(self) -> NDArray[np.bool_]:
        return np.append(self.means_event, False)[self.factor.codes]

    def coding(self, roles: dict[str, str], rows: Ints | slice, weights: Floats) -> Coding:
        levels = self.factor.levels
        totals = columns.Factor(self.factor.codes[rows], levels).counts(weights).tolist()
        counts = {level: int(n) for level, n in zip(levels, totals, strict=True) if n}
        events = [level for level, flag in zip(levels, self.means_event, strict=True) if flag]
        rest = {level: n for level, n in counts.items() if level not in events}
        plain = [level for level in rest if level.casefold() in _UNEVENTFUL]
        if not plain and rest:
            plain = [next(iter(rest)) if all(map(cells.is_number, rest)) else max(rest, key=rest.__getitem__)]
        others = {level: n for level, n in rest.items() if level not in plain}
        return Coding(roles, " or ".join(events), counts, others, tuple(events))
