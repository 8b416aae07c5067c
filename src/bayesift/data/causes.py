"""A study as seen from each of its competing causes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayesift.data.names import counted
from bayesift.data.study import Response, Study, Survival
from bayesift.messages import quote, say

_FEWEST_OF_A_CAUSE = 5
"""With fewer events, it has a baseline hazard and no effects, which would be guesses and would show its patients."""


def studies_of_causes(study: Study) -> dict[str, Study]:
    """For each competing cause that occurs, by label. In each, the study's own event competes."""
    competitors = study.outcome.competitors().items()
    return {study.coding.causes[number - 1]: _of_cause(study, outcome, number) for number, outcome in competitors}


def _of_cause(study: Study, outcome: Survival | Response, number: int) -> Study:
    coding = study.coding
    competing, label = list(coding.competing), coding.causes[number - 1]
    values, competing[number - 1] = competing[number - 1], coding.event_values
    study = replace(
        study,
        outcome=outcome,
        coding=replace(coding, event_label=label, event_values=values, competing=tuple(competing)),
        notes=(),
        warnings=(),
        dropped=None,
        children_asked=None,
    )
    if outcome.n_scarce >= _FEWEST_OF_A_CAUSE:
        return study
    note = say(
        "Cause {label} has only {events}, too few to estimate any effect, so its hazard is the same for everyone.",
        label=quote(label),
        events=counted(outcome.n_scarce, "event"),
    )
    return replace(study, x=np.zeros(study.x.shape), gaps=None, notes=(note,))
