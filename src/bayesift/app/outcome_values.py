"""Which of the outcome's values mean the event, and which are competing causes, as the visitor ticks them."""

from __future__ import annotations

from contextlib import suppress

import pandas as pd

from bayesift.app import guesses
from bayesift.app.source import Source
from bayesift.app.wording import Mistake
from bayesift.data.names import Lookup
from bayesift.data.outcomes.coding import Status, plain_causes, without_unknown
from bayesift.data.values import columns
from bayesift.data.values.marks import Marks, typed_marks
from bayesift.errors import InputError
from bayesift.messages import quote

VALUE_CONTROLS = ("event_value", "competing", "no_competing")
_RECODED = 0.3
"""A column whose values' shares have changed by more than this in all has been coded afresh."""
_MOST_LEVELS = 20
"""Of a column whose values are offered as the event."""


class OutcomeValues:
    def __init__(self, source: Source, name: str, typed: list[str]) -> None:
        """`typed` are the codes for missing that the visitor has entered."""
        self._rows, self._name, self._vouched = source.identity, name, False
        self.levels: dict[str, int] = {}
        if (about := source.columns.get(name)) and 0 < about.distinct <= _MOST_LEVELS:
            self._column = source.frame[name]
            with suppress(InputError):
                marks = Marks.given(typed_marks(typed, source.frame) if typed else None, Lookup(source.names, "column"))
                self._column, self._vouched = (
                    marks.blank(source.frame[[name]])[0][name],
                    bool(typed) and marks.vouches_for(name),
                )
            known = without_unknown(columns.factor(self._column), [])
            self.levels = dict(zip(known.levels, known.counts().tolist(), strict=True))
        self.n_unknown = len(source.frame) - sum(self.levels.values())
        """The rows whose outcome is not known, which the run drops."""
        self.events = guesses.event_values(name, self.levels)
        self._competing: set[str] | None = None
        """None until the visitor has said which values are other causes."""

    def carry_over(self, earlier: OutcomeValues) -> list[str]:
        """Keep what was ticked before, and make no fresh guess. Gives the ticked values that are gone."""
        shares = [pd.Series(own.levels, dtype=float) / sum(own.levels.values()) for own in (self, earlier)]
        if self._rows is not earlier._rows and shares[0].sub(shares[1], fill_value=0).abs().sum() > _RECODED:
            # The same value may now mean something else.
            self.events = set() if earlier.events else self.events
            return sorted(earlier.events)
        if earlier.events:
            self.events = earlier.events & self.levels.keys()
        # A value that is new has not been decided.
        if earlier._competing is not None and self.levels.keys() <= earlier.levels.keys():
            self._competing = earlier._competing & self.levels.keys()
        return sorted((earlier.events | (earlier._competing or set())) - self.levels.keys())

    def enter(self, control: str, position: str, checked: bool) -> None:
        """`control` is one of `VALUE_CONTROLS`."""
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

    def _status(self) -> Status:
        return Status(self._column, sorted(self.events), [], ends_follow_up=True)

    def doubtful_codes(self) -> list[str]:
        """Values such as 999, about which the run will ask."""
        if not self.events or self._vouched:
            return []
        status = self._status()
        return [status.factor.levels[code] for code in sorted(set(status.factor.codes[status.unknown_codes()]))]

    def other_levels(self) -> list[str]:
        """The values beside the event, if one of them may be another cause."""
        others = [level for level in self.levels if level not in (*self.events, *self.doubtful_codes())]
        return others if self.events and (len(others) > 1 or self._plain_causes() is None) else []

    def causes(self) -> set[str] | None:
        """The values that compete: as entered, or else as the library takes them. None if it would ask."""
        return self._plain_causes() if self._competing is None else self._competing

    def _plain_causes(self) -> set[str] | None:
        try:
            status = self._status()
            is_known = ~status.missing & (self._vouched | ~status.unknown_codes())
            return {status.factor.levels[level] for level in plain_causes(status, status.factor.codes[is_known])}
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
        if has_times and self.other_levels() and self._competing is not None and not self.doubtful_codes():
            keywords["competing"] = [level for level in self.other_levels() if level in self._competing]
        return keywords
