"""A study seen from one of its competing causes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayesift.data.names import counted
from bayesift.data.study import Study, Survival
from bayesift.messages import quote, say

FEWEST_EVENTS = 5
"""A cause with fewer has a baseline hazard and no effects, which would be guesses and would show its patients."""


def studies_of_causes(study: Study) -> dict[str, Study]:
    """By label, for each competing cause that occurs. In each, the study's own event competes."""
    outcome = study.outcome
    if not isinstance(outcome, Survival) or outcome.cause is None:
        return {}
    labels = enumerate(study.coding.causes, start=1)
    return {label: _of_cause(study, outcome, number) for number, label in labels if number in outcome.cause}


def _of_cause(study: Study, outcome: Survival, number: int) -> Study:
    assert outcome.cause is not None
    event, coding = outcome.cause == number, study.coding
    # The event and this cause change places.
    competing, label = list(coding.competing), coding.causes[number - 1]
    values, competing[number - 1] = competing[number - 1], coding.event_values
    cause = np.where(outcome.event, number, np.where(event, 0, outcome.cause))
    study = replace(
        study,
        outcome=replace(outcome, event=event, cause=cause, censor_time=None),
        coding=replace(coding, event_label=label, event_values=values, competing=tuple(competing)),
        notes=(),
        warnings=(),
        dropped=None,
        children_asked=None,
    )
    if (n_events := outcome.weights @ event) >= FEWEST_EVENTS:
        return study
    note = say(
        "Cause {label} has only {events}, too few to estimate any effect, so its hazard is the same for everyone.",
        label=quote(label),
        events=counted(n_events, "event"),
    )
    return replace(study, x=np.zeros(study.x.shape), gaps=None, notes=(note,))
