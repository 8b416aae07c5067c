"""A first look at a table."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayesift.data.files.reading import read_table
from bayesift.data.values import columns, detection, sources
from bayesift.data.values.columns import Kind
from bayesift.errors import InputError

_BATCH_CELLS = 1 << 22


def describe(data: object) -> pd.DataFrame:
    """What an analysis would make of each column of a frame or a file.

    Returns:
        A frame indexed by column, with the counts of `missing` cells and `distinct` values, and the `kind`:
        "number" or "category"; "identifier", "date", "constant" or "empty", which are left out; or "mixed",
        for numbers with stray text or infinite values, which must be corrected first.
    """
    frame = read_table(data)
    names = frame.columns.tolist()
    frame = detection.within_limits(frame, detection.find_limits(frame, names))
    facts: dict[str, tuple[Kind, int, int]] = dict.fromkeys(names, ("empty", 0, 0))
    typed = columns.typed_as_numbers(frame)
    if len(frame):
        numeric, step = np.flatnonzero(typed), max(1, _BATCH_CELLS // len(frame))
        for start in range(0, len(numeric), step):
            batch = numeric[start : start + step]
            facts |= _numeric_facts([names[k] for k in batch], columns.block(frame, batch))
        facts |= {names[k]: _other_facts(frame.iloc[:, k]) for k in np.flatnonzero(~typed)}
    index = pd.Index(names, name="column")
    return pd.DataFrame(list(facts.values()), index=index, columns=["kind", "missing", "distinct"])


def _numeric_facts(names: list[str], numbers: np.ndarray) -> dict[str, tuple[Kind, int, int]]:
    kinds = sources.numeric_kinds(names, numbers, sources.Extremes.of(numbers), asked=())
    ordered = np.sort(numbers, axis=1)
    missing = np.isnan(ordered).sum(axis=1)
    distinct = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) + ~np.isnan(ordered[:, 0])
    counts = zip(names, missing.tolist(), distinct.tolist(), strict=True)
    return {name: (kinds.get(name, "number"), gaps, values) for name, gaps, values in counts}


def _other_facts(column: pd.Series) -> tuple[Kind, int, int]:
    try:
        kind = sources.kind_of(column)
        if kind == "number":
            return _numeric_facts([str(column.name)], columns.numbers(column)[None])[str(column.name)]
        factor = columns.factor(column) if kind == "category" else columns.spellings(column)
    except InputError:
        return "mixed", int(column.isna().sum()), 0
    kind = "constant" if kind == "category" and len(factor.levels) == 1 else kind
    return kind, int((factor.codes < 0).sum()), len(factor.levels)
