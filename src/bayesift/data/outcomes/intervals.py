"""Reading times for a model that has a distribution for them, so that an event may be known only within an interval."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayesift.arrays import Ints
from bayesift.data.names import counted
from bayesift.data.outcomes.records import Survival
from bayesift.data.outcomes.survival import SurvivalColumns
from bayesift.data.values.columns import reject
from bayesift.errors import InputError
from bayesift.messages import Setting, say


class IntervalColumns(SurvivalColumns):
    def _complete_times(self) -> None:
        """A censored row may have its last visit in `after` alone."""
        self.after = np.full(len(self.time), np.nan)
        if "after" in self.roles:
            self.after = self._times("after")
            del self.gaps[self.roles["after"]]
            self.time = np.where(np.isnan(self.time) & ~self.event, self.after, self.time)
            self.gaps[self.roles["time"]] = np.isnan(self.time)
            advice = "That is later than the time in {time}, by which the event had happened. Correct one of them."
            reject(self._column("after"), self.event & (self.after > self.time), advice, time=self._named("time"))

    def take(self, rows: Ints | slice) -> Survival:
        outcome, after = super().take(rows), self.after[rows]
        if not outcome.time.any():
            raise self._refuse_uniform("no time above 0", rows)
        is_within = outcome.event & (after < outcome.time * (1 - 1e-6))
        if is_within.any() and outcome.cause is not None:
            raise InputError(
                "{@after} cannot be used where causes compete, since the causes could then not be analysed one by one."
                " To count the others as censoring, give {none}.",
                none=Setting("competing", (), python="competing=[]"),
            )
        until, first = outcome.time, outcome.time[outcome.time > 0].min()
        if (at_once := (outcome.event | outcome.competed) & (outcome.time == 0)).any():
            # No such distribution has an event at 0 itself.
            template = "Counted {events} at time 0 as before {first:g}, the earliest other time."
            self.notes.append(
                say(template, events=counted(outcome.weights @ at_once, "event"), first=float(f"{first:.1g}"))
            )
            until, after, is_within = np.where(at_once, first, until), np.where(at_once, 0, after), is_within | at_once
        if not is_within.any():
            return outcome
        after = np.where(is_within, after if outcome.entry is None else np.maximum(after, outcome.entry), until)
        return replace(outcome, time=(after + until) / 2, after=after, until=until)
