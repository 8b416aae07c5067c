"""Telling identifiers, and dates stored as numbers, from predictors."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from bayesift.arrays import Floats
from bayesift.data import limits
from bayesift.data.values.columns import Factor, Kind

_PERSON = r"(?:patient|pat|pt|subject|subj|participant|person|record|case|sample|study|row|obs)"
_IDENTIFIER = re.compile(rf"(?:.* )?id|id .*|(?:p|u|uu|usubj|{_PERSON})id|mrn|{_PERSON} ?(?:no|nr|num|number|code)")
_MAYBE_IDENTIFIER = re.compile(r"patient|subject|subj|participant|person|pid|uid")
_ROW_NAME = re.compile(r"(?:unnamed|column|level|index level) \d+|row ?names?|row|index|obs|case|record|no|nr")
_DATE = re.compile(r"(?:.* )?(?:date|datum|dob|fecha)(?: .*)?")
_WORTH_A_LOOK = re.compile(r"id|n[or]|num|cod|pat|sub|par|per|unn|col|lev|row|ind|obs|cas|rec|mrn|dat|dob|fec")
_NAMELESS = frozenset({"", "X", "...1"})


def _words(name: str) -> str:
    """A name as lower-case words: `PatientID`, `patient_id` and `Patient ID` are alike."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def suspects(names: Sequence[str]) -> list[int]:
    """The few columns whose names call for a closer look."""
    return [k for k, name in enumerate(names) if _WORTH_A_LOOK.search(name.lower()) or name in _NAMELESS]


def names_a_subject(name: str) -> bool:
    words = _words(name)
    return bool(_IDENTIFIER.fullmatch(words) or _MAYBE_IDENTIFIER.fullmatch(words))


def _is_named_identifier(name: str, distinct: int, rows: int, numeric: bool) -> bool:
    words = _words(name)
    if _ROW_NAME.fullmatch(words) or name in _NAMELESS:
        return distinct == rows > 2
    if not names_a_subject(name) or distinct <= 2:
        return False
    sure = words == "id" or (numeric and not _MAYBE_IDENTIFIER.fullmatch(words))
    return sure or distinct > min(rows / 4, 50)


def kind_of_codes(name: str, values: Floats) -> Kind | None:
    """Whether whole numbers under this name are an identifier or a date."""
    words = _words(name)
    dated = _DATE.fullmatch(words)
    if not (dated or name in _NAMELESS or names_a_subject(name) or _ROW_NAME.fullmatch(words)):
        return None
    values = values[~np.isnan(values)]
    if not len(values) or (values != np.round(values)).any():
        return None
    if dated:
        spreadsheet_days = values.min() > 10_000 and values.max() < 60_000
        return "date" if spreadsheet_days or (values.min() > 1800_00_00 and values.max() < 2200_00_00) else None
    return "identifier" if _is_named_identifier(name, len(np.unique(values)), len(values), numeric=True) else None


def is_text_identifier(name: str, spelt: Factor, kind: Kind, asked: bool) -> bool:
    """Whether text is named as an identifier, or has a level for nearly every row."""
    distinct, rows = len(spelt.levels), int((spelt.codes >= 0).sum())
    if not asked and _is_named_identifier(name, distinct, rows, numeric=False):
        return True
    return kind == "category" and distinct > max(2, 0.9 * rows) and not (asked and distinct > limits.LEVELS)
