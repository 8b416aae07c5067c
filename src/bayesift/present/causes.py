"""What competing causes add to a summary, a report and the app. Without them, each function adds nothing.

They are read in `data/outcomes/`, searched in `search/causes.py`, and combined in `inference/prediction/incidence.py`.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from bayesift.data.disclosure import RARE_VALUE
from bayesift.data.names import counted, join, listing
from bayesift.data.outcomes.coding import Coding, is_uneventful
from bayesift.inference import tables
from bayesift.inference.record import Record
from bayesift.inference.state import State
from bayesift.messages import say
from bayesift.present.document import Block, Paragraph, table
from bayesift.present.text import NEARLY_ONE, probability
from bayesift.search.causes import RARE

_MOST_TERMS = 25


class CurveWords(NamedTuple):
    """The curve over time that a patient is given, and what it is called."""

    method: Literal["survival", "risk"]
    """Its name among the methods of a posterior and of its plots."""
    name: str
    at_time: str
    question: str
    answer: str


def curve_words(coding: Coding) -> CurveWords:
    """Where causes compete, survival is that of a world without the others, and is no one's chance."""
    if not coding.competing:
        return CurveWords("survival", "Survival", "Survival at", "Give survival at time", "Chance of no event")
    answer = f"Risk of the event ({event_name(coding)})"
    return CurveWords("risk", "The risk of each cause", "Risk by", "Give the risk by time", answer)


def event_name(coding: Coding) -> str:
    """The outcome's column, with the event's label unless that goes without saying."""
    if coding.event_is_plain_yes and not coding.competing:
        return coding.outcome
    return f"{coding.outcome} = {coding.event_label}"


def tally(record: Record) -> list[str]:
    """For the sample size, between the events and the censored."""
    return [f"{record.counts.competing:,} competing"] if record.counts.competing else []


def methods_sentences(coding: Coding) -> str:
    if not coding.competing:
        return ""
    return (
        f" Hazards were cause-specific. Each competing cause ({join(coding.causes)} in {coding.outcome}) had its own"
        " model average, and risks are cumulative incidences from independent draws of every cause."
    )


def notes_on_checks(coding: Coding) -> list[str]:
    if not coding.competing:
        return []
    return [f"These checks are of the cause-specific hazard, and not of the competing {listing(coding.causes)}."]


def caveat_on_equation(coding: Coding) -> str:
    """It follows the formula for survival."""
    if not coding.competing:
        return ""
    return (
        ". That is cause-specific survival: one minus it overstates the risk, which depends on other causes too."
        " For the risk by hand, use the chart of points"
    )


def keywords(record: Record) -> dict[str, list[str]]:
    """For repeating an analysis whose outcome has values to spare. A cause whose name is withheld cannot be given."""
    coding = record.coding
    others = [label for label in coding.counts if label not in coding.event_values]
    has_choice = record.regression.is_survival and not all(map(is_uneventful, others))
    if not has_choice or any(cause.startswith(RARE_VALUE) for cause in coding.causes):
        return {}
    return {"competing": [value for cause in coding.competing for value in cause]}


def differing_settings(state: State) -> list[str]:
    """The keywords for which each cause made the automatic choice for itself, with different results."""
    own, others = state.record.settings, [cause.record.settings for cause in state.competing.values()]
    names = ("evidence", "model_prior")
    return [name for name in names if any(getattr(other, name) != getattr(own, name) for other in others)]


def inclusion_table(state: State) -> pd.DataFrame | None:
    """The inclusion tables of the competing causes, end to end."""
    by_cause = {label: tables.inclusion(cause.record) for label, cause in state.competing.items()}
    return pd.concat(by_cause, names=["cause"]).reset_index() if by_cause else None


def inclusion_blocks(state: State) -> list[Block]:
    """The event's leading terms beside those of each competing cause."""
    if not state.competing:
        return []
    records = [state.record, *(other.record for other in state.competing.values())]
    columns = {
        f"{event_name(record.coding)} ({counted(record.counts.events or 0, 'event')})": pd.Series(
            np.minimum(record.found.inclusion, NEARLY_ONE), record.terms.names
        )
        for record in records
    }
    frame = pd.DataFrame(columns).drop(list(state.record.names(state.record.terms.forced))).fillna(0.0)
    frame = frame.loc[frame.max(axis=1).nlargest(_MOST_TERMS).index].sort_values(list(columns), ascending=False)
    caption = "The probability that each term acts on each cause's hazard. Risks depend on the hazards of all causes."
    blocks: list[Block] = [table(frame, caption, dict.fromkeys(frame, probability), index="Term")] if len(frame) else []
    for record in records[1:]:
        cause = event_name(record.coding)
        blocks += [
            Paragraph(say("For {cause}: {warning}", cause=cause, warning=warning), "warning")
            for warning in record.warnings
        ]
        if (record.counts.events or 0) < RARE:
            blocks.append(Paragraph(record.notes[0]))
    return blocks
