"""The rows analysed: a paper's first table, and the table of their gaps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesift.assess.gaps import gap_summary
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.names import counted
from bayesift.inference.state import State
from bayesift.inference.tables import term_index
from bayesift.present.document import Block, Paragraph, table
from bayesift.present.render import Printable
from bayesift.present.text import number, percent

if TYPE_CHECKING:
    from bayesift.assess.characteristics import Description


class Characteristics(Printable):
    """The rows analysed, as they were before any gap was filled. It prints as a paper would set it.

    Attributes:
        table: By `variable`, `level` and `group`: `n`, `missing`, and `count` and `percent` or `median`, `q1` and `q3`.
            `missing` also counts the rows that were dropped for lacking the variable.
        sizes: Of each group: "all", then "event", any "competing", and "censored" or "no event".
        median_follow_up: For Cox regression, by reverse Kaplan-Meier. None also if that curve stays above one half.
        notes: How to read the table.
    """

    def __init__(self, found: Description) -> None:
        self.table, self.sizes, self.median_follow_up = found.table, found.sizes, found.median_follow_up
        self.notes = tuple(_notes(found))

    def in_words(self) -> pd.DataFrame:
        """Each cell as "53 (46 to 61)" or "290 (42.3%)", with a column for each group and one for what is missing."""
        shown = {}
        for group, rows in self.table.groupby("group", sort=False):
            heading = f"{str(group)[0].upper()}{str(group)[1:]} (n = {self.sizes[str(group)]:,})"
            shown[heading] = [_cell(row) for _, row in rows.iterrows()]
        overall = self.table[self.table["group"] == "all"]
        shown["Missing"] = overall["missing"].map("{:,}".format).mask(overall["variable"].duplicated(), "").tolist()
        names = overall["variable"] + (": " + overall["level"]).where(overall["level"] != "", "")
        return pd.DataFrame(shown, pd.Index(names, name="variable"))

    def _blocks(self) -> list[Block]:
        words, caption = self.in_words(), "Median (quartiles), or count (percentage of those with a value)."
        return [table(words, caption, dict.fromkeys(words, str), index="Variable"), *map(Paragraph, self.notes)]


def _cell(row: pd.Series) -> str:
    if row["level"]:
        return f"{row['count']:,.0f} ({row['percent']:.1f}%)" if row["n"] and not np.isnan(row["count"]) else "–"
    if np.isnan(row["median"]):
        return "–"
    return f"{number(row['median'], 3)} ({number(row['q1'], 3)} to {number(row['q3'], 3)})"


def _notes(found: Description) -> Iterator[str]:
    if found.n_not_shown:
        others = counted(found.n_not_shown, "variable")
        yield f"These are the variables of the most probable terms. Not shown: {others}."
    if found.n_dropped:
        dropped = counted(found.n_dropped, "row")
        yield f"The missing values include those in the {dropped} dropped for them. All else is of the rows analysed."
    if found.table["count"][found.table["level"] != ""].isna().any() or found.hides_groups:
        yield f"Figures for fewer than {FEWEST_PATIENTS} patients are left out, with any that would give those away."
    if "censored" in found.sizes or found.median_follow_up is not None:
        length = "not reached" if found.median_follow_up is None else number(found.median_follow_up)
        yield f"The median follow-up, by reverse Kaplan-Meier, is {length}."
    if found.unit == "subject":
        yield "Each subject counts once, with the values of the first interval."
    if found.unit == "trial":
        yield "Each trial counts once."


def gaps_by_term(state: State) -> pd.DataFrame:
    """A term that reads several columns is given the one with the most gaps."""
    record, found = state.record, gap_summary(state)
    counts = {} if found is None else dict(zip(found.columns, found.counts.tolist(), strict=True))
    missing = np.array([max(counts.get(name, 0) for name in sources) for sources in record.terms.sources])
    lost = 0.0 if found is None else found.information_lost
    columns = {"missing": missing, "share": missing / record.counts.rows, "information_lost": lost}
    return pd.DataFrame(columns, term_index(record))[missing > 0]


def gap_blocks(state: State, most: int) -> list[Block]:
    """A table of the terms with the most gaps, or nothing where none were imputed."""
    found = gap_summary(state)
    if found is None:
        return []
    terms = gaps_by_term(state).drop(list(state.record.names(state.record.terms.kinds)), errors="ignore")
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
