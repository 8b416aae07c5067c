"""Whether a table is a corrected copy of an earlier one, or another study."""

from __future__ import annotations

import pandas as pd

_MOST_COMPARED = 30


def is_corrected_copy(new: pd.DataFrame, old: pd.DataFrame) -> bool:
    """It has most of the columns, most of those hold the same values, and most rows agree in them, in any order."""
    shared = old.columns.intersection(new.columns, sort=False)
    if len(shared) < 0.7 * min(old.shape[1], new.shape[1]) or shared.empty:
        return False
    compared = shared[:_MOST_COMPARED]
    before, after = (pd.DataFrame({name: _cells(frame[name]) for name in compared}) for frame in (old, new))
    steady = [name for name in compared if _overlap(before[[name]], after[[name]]) >= 0.9]
    return len(steady) > len(compared) / 2 and _overlap(before[steady], after[steady]) >= 0.7


def _cells(column: pd.Series) -> pd.Series:
    """Numbers where there are any, since one stray word makes text of a whole column."""
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    return numbers if numbers.notna().any() else column.astype(str)


def _overlap(one: pd.DataFrame, other: pd.DataFrame) -> float:
    """The share of the shorter table's rows that the other has too."""
    counts = [pd.util.hash_pandas_object(frame, index=False).value_counts() for frame in (one, other)]
    return float(pd.concat(counts, axis=1, join="inner").min(axis=1).sum() / max(min(len(one), len(other)), 1))
