"""Reading and checking the response of a generalised linear model, with a class for each kind."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.data.outcomes.outcome import OutcomeColumns, OutcomeRule, check_matched
from bayesift.data.outcomes.records import Response
from bayesift.data.values.columns import reject
from bayesift.errors import InputError
from bayesift.messages import Message, Setting, say

_MOST_OFFSET = 300
_GAUSSIAN = Setting("family", "gaussian")
_ONLY_FOR = {
    "matched": "{@matched} is for cases and controls, with the binomial family. Use {@cluster} instead.",
    "trials": "{@trials} is only for the binomial family. For exposure, give its log as {@offset}.",
    "event_value": "{@event_value} is only for a binomial response without {@trials}. Leave it out.",
    "order": "{@order} is only for the ordinal family. Leave it out.",
}


class ResponseColumns(OutcomeColumns):
    takes: ClassVar[tuple[str, ...]] = ()
    """Those of the keywords in `_ONLY_FOR` that suit it."""

    def __init__(
        self,
        frame: pd.DataFrame,
        roles: Mapping[str, str],
        rule: OutcomeRule,
        event_value: object,
        notes: list[Message],
        clusters: Sequence[str] = (),
    ) -> None:
        super().__init__(frame, roles, notes, clusters)
        self.rule = rule
        given = {**roles, "event_value": event_value, "order": rule.order}
        for keyword, refusal in _ONLY_FOR.items():
            if given.get(keyword) is not None and keyword not in self.takes:
                raise InputError(refusal)
        self.trials: Floats | None = None
        self.y = self._read(event_value)
        self.offset = self._numbers("offset") if "offset" in roles else None
        if self.offset is not None and rule.log_offset:
            advice = "An offset is on the link scale: give the logarithm of an exposure, not the exposure."
            reject(self._column("offset"), np.abs(self.offset) > _MOST_OFFSET, advice)

    def _read(self, event_value: object) -> Floats:
        raise NotImplementedError

    def _uniformity(self, outcome: Response) -> str | None:
        """In what way the rows leave nothing to explain, if they do."""
        raise NotImplementedError

    def residuals(self) -> Floats:
        """No guard needs them centred. The roots of counts have about the same variance at every mean."""
        y = np.sqrt(self.y) if self.rule.kind == "count" else self.y
        y = y if self.trials is None else y / np.maximum(self.trials, 1)
        return np.where(self.counting & ~self.gaps[self.name], y, np.nan)

    def take(self, rows: Ints | slice) -> Response:
        trials, offset = (None if values is None else values[rows].copy() for values in (self.trials, self.offset))
        outcome = Response(self.rule.family, self.rule.kind, self.y[rows].copy(), self.weights[rows], trials, offset)
        if what := self._uniformity(outcome):
            raise self._refuse_uniform(what, rows)
        return replace(outcome, cluster=self._clusters(rows, outcome.people))


class MeasurementColumns(ResponseColumns):
    def _read(self, event_value: object) -> Floats:
        y = self.measured[self.name] = self._numbers("response")
        if (limit := self.rule.above) is not None:
            advice = "The {family} family needs values above {limit:g}. Where those are real, use {gaussian}."
            facts = {"family": self.rule.family, "limit": limit, "gaussian": _GAUSSIAN}
            reject(self._column("response"), (y <= limit) & self.counting, advice, **facts)
        return y

    def _uniformity(self, outcome: Response) -> str | None:
        left = outcome.y if outcome.offset is None or self.rule.log_offset else outcome.y - outcome.offset
        if np.ptp(left) > 4 * np.finfo(float).eps * np.abs(outcome.y).max():
            return None
        return "only one value" + ("" if left is outcome.y else " beyond the offset")


class CountColumns(ResponseColumns):
    def _read(self, event_value: object) -> Floats:
        advice = (
            "The {family} family needs counts: whole numbers, 0 or more. For a rate, give the count and the log of the"
            " exposure as {@offset}; for a measurement, use {gaussian}."
        )
        y = self.measured[self.name] = self._counts("response", advice, family=self.rule.family, gaussian=_GAUSSIAN)
        return y

    def _uniformity(self, outcome: Response) -> str | None:
        return None if outcome.y.any() else "only zeros"


class YesOrNoColumns(ResponseColumns):
    takes = ("matched", "trials", "event_value")

    def _read(self, event_value: object) -> Floats:
        self.matched = self._identifiers("matched")
        if self.matched is not None and self.cluster is not None:
            raise InputError("Matching removes whatever a set's rows share, so {@cluster} adds nothing. Leave it out.")
        if "trials" not in self.roles:
            if_numeric = say(
                " For a count use {poisson}, for a measurement {gaussian}, and for successes {@trials}.",
                poisson=Setting("family", "poisson"),
                gaussian=_GAUSSIAN,
            )
            return self._status("response", event_value, if_numeric).event.astype(float)
        if event_value is not None:
            raise InputError(_ONLY_FOR["event_value"])
        self.trials = self._counts("trials", "Trials are counts, so each must be a whole number, 0 or more.")
        advice = "With {@trials}, the response is the number of successes: a whole number, not a proportion."
        self.events = self._counts("response", advice)
        advice = "That is more successes than the trials in {trials}. Correct one of them."
        reject(self._column("response"), self.events > self.trials, advice, trials=self._named("trials"))
        self._skip(self.trials == 0, "trials")
        return self.events

    def _uniformity(self, outcome: Response) -> str | None:
        if outcome.n_scarce:
            return None
        return "only events (one class)" if outcome.n_events else "no events"

    def take(self, rows: Ints | slice) -> Response:
        outcome = super().take(rows)
        if self.matched is not None:
            outcome = replace(outcome, family="matched", matched=pd.factorize(self.matched[rows])[0])
            check_matched(outcome, self.roles["matched"], self.notes)
        return outcome
