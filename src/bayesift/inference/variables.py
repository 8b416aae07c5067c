"""The posterior by variable, whatever terms carry each."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayesift.data.study import ChildKind
from bayesift.inference.joint import any_and_all
from bayesift.inference.record import Record

_HEADINGS: dict[ChildKind, str] = {"curve": "bends", "pair": "interacts", "varying": "varies"}


def terms_by_variable(record: Record) -> dict[str, list[int]]:
    """For each of the table's columns, the terms that read it."""
    found: dict[str, list[int]] = {}
    for term, sources in enumerate(record.terms.sources):
        for name in sources:
            found.setdefault(name, []).append(term)
    return found


def variables(record: Record) -> pd.DataFrame:
    """A child's column is there if that kind was offered, and is missing for a variable that could have none."""
    terms, reading = record.terms, terms_by_variable(record)

    def chance(chosen: list[int]) -> float:
        # A term that needs another of these adds nothing to the chance that any is in.
        chosen = [term for term in chosen if set(chosen).isdisjoint(terms.parents.get(term, ()))]
        if len(chosen) > 1:
            return any_and_all(record, chosen)[0]
        return float(record.found.inclusion[chosen[0]]) if chosen else np.nan

    table = pd.DataFrame(
        {"probability": list(map(chance, reading.values()))}, pd.Index(reading, dtype=str, name="variable")
    )
    for kind, heading in _HEADINGS.items():
        if kind in terms.kinds.values():
            table[heading] = [
                chance([term for term in own if terms.kinds.get(term) == kind]) for own in reading.values()
            ]
    if screened := list(dict.fromkeys(name for term in terms.screened for name in terms.sources[term])):
        table.loc[screened, _HEADINGS["pair"]] = table.loc[screened, _HEADINGS["pair"]].fillna(0.0)
    return table
