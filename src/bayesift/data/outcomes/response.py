"""Reading and checking the response of a generalised linear model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesift.arrays import Ints
from bayesift.data.outcomes.outcome import OutcomeColumns, check_matched
from bayesift.data.outcomes.records import OutcomeRule, Response
from bayesift.data.values.columns import reject
from bayesift.errors import InputError
from bayesift.messages import Message, Setting, say

_MOST_OFFSET = 300
_GAUSSIAN = Setting("family", "gaussian")


class ResponseColumns(OutcomeColumns):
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
        self.trials = None
        self.matched = self._identifiers("matched")
        if "matched" in roles and rule.kind != "binary":
            raise InputError("{@matched} is for cases and controls, with the binomial family. Use {@cluster} instead.")
        if "matched" in roles and clusters:
            raise InputError("Matching removes whatever a set's rows share, so {@cluster} adds nothing. Leave it out.")
        if "trials" in roles and rule.kind != "binary":
            raise InputError("{@trials} is only for the binomial family. For exposure, give its log as {@offset}.")
        if event_value is not None and (rule.kind != "binary" or "trials" in roles):
            raise InputError("{@event_value} is only for a binomial response without {@trials}. Leave it out.")
        if "trials" in roles:
            self.trials = self._counts("trials", "Trials are counts, so each must be a whole number, 0 or more.")
            advice = "With {@trials}, the response is the number of successes: a whole number, not a proportion."
            self.y = self.events = self._counts("response", advice)
            advice = "That is more successes than the trials in {trials}. Correct one of them."
            reject(self._column("response"), self.y > self.trials, advice, trials=self._named("trials"))
            self._skip(self.trials == 0, "trials")
        elif rule.kind == "binary":
            if_numeric = say(
                " For a count use {poisson}, for a measurement {gaussian}, and for successes {@trials}.",
                poisson=Setting("family", "poisson"),
                gaussian=_GAUSSIAN,
            )
            self.y = self._status("response", event_value, if_numeric).event.astype(float)
        elif rule.kind == "measurement":
            self.y = self._numbers("response")
        else:
            self.y = self._counts(
                "response",
                "The {family} family needs counts: whole numbers, 0 or more. For a rate, give the count and the log "
                "of the exposure as {@offset}; for a measurement, use {gaussian}.",
                family=rule.family,
                gaussian=_GAUSSIAN,
            )
        if rule.kind != "binary":
            self.measured[roles["response"]] = self.y
        if rule.above is not None:
            advice = "The {family} family needs values above {limit:g}."
            reject(self._column("response"), self.y <= rule.above, advice, family=rule.family, limit=rule.above)
        self.offset = self._numbers("offset") if "offset" in roles else None
        if self.offset is not None and rule.log_offset:
            advice = "An offset is on the link scale: give the logarithm of an exposure, not the exposure."
            reject(self._column("offset"), np.abs(self.offset) > _MOST_OFFSET, advice)

    def take(self, rows: Ints | slice) -> Response:
        y = self.y[rows].copy()
        trials = None if self.trials is None else self.trials[rows]
        offset = None if self.offset is None else self.offset[rows].copy()
        if self.rule.kind == "measurement":
            left = y if offset is None else y - offset
            if np.ptp(left) <= 4 * np.finfo(float).eps * np.abs(y).max():
                raise self._refuse_uniform("only one value" + ("" if offset is None else " beyond the offset"), rows)
        elif not y.any():
            raise self._refuse_uniform("no events" if self.rule.kind == "binary" else "only zeros", rows)
        elif self.rule.kind == "binary" and (y == (1 if trials is None else trials)).all():
            raise self._refuse_uniform("only events (one class)", rows)
        weights = self.weights[rows]
        cluster = self._clusters(rows, weights if trials is None else weights * trials)
        outcome = Response(self.rule.family, self.rule.kind, y, weights, trials, offset, cluster)
        if self.matched is not None:
            outcome = replace(outcome, family="matched", matched=pd.factorize(self.matched[rows])[0])
            check_matched(outcome, self.roles["matched"], self.notes)
        return outcome
