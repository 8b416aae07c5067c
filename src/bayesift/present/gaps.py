"""What the summary and the report say of imputed gaps."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayesift.assess.gaps import gap_summary
from bayesift.data.names import counted
from bayesift.inference.state import State
from bayesift.inference.tables import term_index
from bayesift.present.document import Block, table
from bayesift.present.text import percent


def by_term(state: State) -> pd.DataFrame:
    """A term that reads several columns is given the one with the most gaps."""
    record, found = state.record, gap_summary(state)
    counts = {} if found is None else dict(zip(found.columns, found.counts.tolist(), strict=True))
    missing = np.array([max(counts.get(name, 0) for name in sources) for sources in record.terms.sources])
    lost = 0.0 if found is None else found.information_lost
    columns = {"missing": missing, "share": missing / record.counts.rows, "information_lost": lost}
    return pd.DataFrame(columns, term_index(record))[missing > 0]


def blocks(state: State, most: int) -> list[Block]:
    """A table of the terms with the most gaps, or nothing where none were imputed."""
    found = gap_summary(state)
    if found is None:
        return []
    terms = by_term(state).drop(list(state.record.names(state.record.terms.kinds)), errors="ignore")
    shown = terms.sort_values("missing", ascending=False, kind="stable").head(most)
    caption = (
        f"Gaps, in {found.incomplete_rows:,} of {state.record.counts.rows:,} rows. The information lost is about the"
        " share of what complete data would have said of the term's effect."
    )
    if len(terms) > most:
        caption += f" Not shown: {counted(len(terms) - most, 'term')} with fewer."
    if not found.drawn:
        caption += " In so wide a table the gaps are filled once for the search, and drawn only for the likely terms."
    frame = shown.set_axis(["Missing", "Share", "Information lost"], axis=1)
    formats = {"Missing": "{:,}".format, "Share": percent, "Information lost": percent}
    return [table(frame, caption, formats, index="Term")]
