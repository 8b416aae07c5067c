"""What is said of the competing causes."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayesift.data.names import counted
from bayesift.inference.state import State
from bayesift.messages import say
from bayesift.present import findings
from bayesift.present.document import Block, Paragraph, table
from bayesift.present.text import NEARLY_ONE, probability
from bayesift.search.causes import RARE

_MOST_TERMS = 25


def inclusion_by_cause(state: State) -> list[Block]:
    """The event's leading terms beside those of each competing cause."""
    if not state.competing:
        return []
    records = [state.record, *(other.record for other in state.competing.values())]
    columns = {
        f"{findings.outcome(record.coding)} ({counted(record.counts.events or 0, 'event')})": pd.Series(
            np.minimum(record.found.inclusion, NEARLY_ONE), record.terms.names
        )
        for record in records
    }
    frame = pd.DataFrame(columns).drop(list(state.record.names(state.record.terms.forced))).fillna(0.0)
    frame = frame.loc[frame.max(axis=1).nlargest(_MOST_TERMS).index].sort_values(list(columns), ascending=False)
    caption = "The probability that each term acts on each cause's hazard. Risks depend on the hazards of all causes."
    blocks: list[Block] = [table(frame, caption, dict.fromkeys(frame, probability), index="Term")] if len(frame) else []
    for record in records[1:]:
        cause = findings.outcome(record.coding)
        blocks += [
            Paragraph(say("For {cause}: {warning}", cause=cause, warning=warning), "warning")
            for warning in record.warnings
        ]
        if (record.counts.events or 0) < RARE:
            blocks.append(Paragraph(record.notes[0]))
    return blocks
