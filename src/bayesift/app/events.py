"""Which of the outcome's values mean the event, and which are competing causes, as the visitor ticks them."""

from __future__ import annotations

import numpy as np

from bayesift.app import guesses
from bayesift.app.source import Source
from bayesift.app.wording import Mistake
from bayesift.data.outcomes.coding import Status
from bayesift.data.outcomes.competing import usual_levels
from bayesift.errors import InputError
from bayesift.messages import quote

CONTROLS = ("event_value", "competing", "no_competing")
_MOST_LEVELS = 20
"""Of a column whose values are offered as the event."""


class OutcomeValues:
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
        """`control` is one of `CONTROLS`."""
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
        """The values beside the event, if there are enough of them that one may be another cause."""
        others = [level for level in self.levels if level not in self.events]
        return others if self.events and len(others) > 1 else []

    def causes(self) -> set[str] | None:
        """The values that compete: as entered, or else as the library takes them. None if it would ask."""
        if self._competing is not None:
            return self._competing
        try:
            status = Status(self._source.frame[self._name], sorted(self.events), [], ends_follow_up=True)
            names = status.factor.levels
            return {names[level] for level in usual_levels(status, np.arange(len(names)))}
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
