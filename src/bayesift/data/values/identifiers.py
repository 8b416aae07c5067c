"""Telling identifiers from predictors, one column at a time."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from bayesift.arrays import Floats
from bayesift.data import limits
from bayesift.data.names import words
from bayesift.data.values.columns import Factor, Kind

_PERSON = r"(?:patient|pat|pt|subject|subj|participant|person|record|case|sample|study|row|obs)"
_IDENTIFIER = re.compile(rf"(?:.* )?id|id .*|(?:p|u|uu|usubj|{_PERSON})id|mrn|{_PERSON} ?(?:no|nr|num|number|code)")
_MAYBE_IDENTIFIER = re.compile(r"patient|subject|subj|participant|person|pid|uid")
_ROW_NAME = re.compile(r"(?:unnamed|column|level|index level) \d+|row ?names?|row|index|obs|case|record|no|nr")
_MEASURE = re.compile(
    r"\b(?:age|years?|yr|months?|weeks?|days?|time|t|period|wave|rank|order|dose|score|count|size|x)\d*\b"
)
"""Names under which evenly spread whole numbers are a design or a scale, and not a code."""
_WORTH_A_LOOK = re.compile(
    r"id|n[or]|num|cod|pat|sub|par|per|unn|col|lev|row|ind|obs|cas|rec|mrn|dat|do[bd]|fec|dt|stamp"
)
_NAMELESS = frozenset({"", "X", "...1"})
_FEWEST_ROWS = 30
_EXPECTED_TIES = 12
"""Whole numbers that should tie this often by chance, and never do, are serial numbers."""


def suspects(names: Sequence[str]) -> list[int]:
    """The few columns whose names could be those of an identifier or a date."""
    return [k for k, name in enumerate(names) if _WORTH_A_LOOK.search(name.lower()) or name in _NAMELESS]


def names_a_subject(name: str) -> bool:
    spelt = words(name)
    return bool(_IDENTIFIER.fullmatch(spelt) or _MAYBE_IDENTIFIER.fullmatch(spelt))


def names_a_measure(name: str) -> bool:
    return name not in _NAMELESS and bool(_MEASURE.search(words(name)))


def _is_named_identifier(name: str, distinct: int, rows: int, numeric: bool) -> bool:
    spelt = words(name)
    if _ROW_NAME.fullmatch(spelt) or name in _NAMELESS:
        return distinct == rows > 2
    if not names_a_subject(name) or distinct <= 2:
        return False
    # A few values, as in `arm_id`, name groups. Many numbers that are codes would be taken for a measurement.
    return spelt == "id" or distinct > min(rows / 4, 10 if numeric and not _MAYBE_IDENTIFIER.fullmatch(spelt) else 50)


def may_be_serial(low: Floats, high: Floats, n_rows: int) -> np.ndarray:
    """For columns with these extremes, whether they could hold a different whole number on most rows."""
    with np.errstate(invalid="ignore", over="ignore"):
        return (high - low >= max(n_rows / 2, _FEWEST_ROWS - 1)) & (low == np.round(low)) & (high == np.round(high))


def is_numeric_identifier(name: str, values: Floats) -> bool:
    """Whether whole numbers are named as an identifier, or are packed so closely without a tie that they are serial."""
    values = values[np.isfinite(values)]
    if not len(values) or (values != np.round(values)).any():
        return False
    rows, distinct = len(values), np.unique(values)
    if _is_named_identifier(name, len(distinct), rows, numeric=True):
        return True
    if len(distinct) < max(rows, _FEWEST_ROWS) or names_a_measure(name):
        return False
    # The typical step is used, and not the range, so that numbering that starts afresh at each site is caught too.
    return bool(rows / (2 * np.quantile(np.diff(distinct), 0.75)) > _EXPECTED_TIES)


def is_text_identifier(name: str, spelt: Factor, kind: Kind, asked: bool) -> bool:
    """Whether text is named as an identifier, or has a level for nearly every row."""
    distinct, rows = len(spelt.levels), int((spelt.codes >= 0).sum())
    if not asked and _is_named_identifier(name, distinct, rows, numeric=False):
        return True
    return kind == "category" and distinct > max(2, 0.9 * rows) and not (asked and distinct > limits.LEVELS)
