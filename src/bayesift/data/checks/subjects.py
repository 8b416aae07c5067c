"""Finding a code per patient that repeats, whatever it is called. The rows are then not independent."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.data import limits
from bayesift.data.names import counted, words
from bayesift.data.values import columns, dates, identifiers
from bayesift.errors import InputError
from bayesift.messages import Column, Message, Setting, say

_PLACE = re.compile(
    r"\b(?:cent(?:re|er)|site|hospital|clinic|inst(?:itution)?|school|ward|region|state|county|country|city|zip"
    r"|district|batch|plate|icd|diagnosis|drug|type|group|level|class|category)\d*\b"
)
"""Names of factors that may have many small levels and still be meant as predictors."""
_RECORD_KIND = re.compile(r"type|event|endpoint|outcome|param")
_COLUMNS_SEARCHED = 100
_FEWEST_SUBJECTS = 20
_FEW_ROWS, _MOST_ROWS = 10, 50
"""Of one subject. Past the first, the evidence must be stronger."""
_SURPRISE = 20.0
"""The log odds against a column being constant within every subject by chance."""


class Repeated(NamedTuple):
    """A column of subjects, some of whom have several rows."""

    name: str
    subject: Ints
    """Codes from 0, and -1 where the cell is missing."""

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.subject + 1)[1:]


def find_repeated(frame: pd.DataFrame, names: Sequence[str], asked: Collection[str]) -> Repeated | None:
    """The column among `names` that most clearly names subjects and repeats. `asked` are meant as predictors."""
    named = [names[k] for k in identifiers.suspects(names) if identifiers.names_a_subject(names[k])][:5]
    for column in _coded(frame, named):
        found = Repeated(str(column.name), pd.factorize(column)[0])
        rows = found.sizes.sum()
        is_code = not columns.is_numeric(column.dtype) or identifiers.is_numeric_identifier(
            found.name, column.to_numpy(float, na_value=np.nan)
        )
        if is_code and max(2, min(rows / 20, 10)) < len(found.sizes) < rows:
            return found
    near = list(dict.fromkeys([*names[:_COLUMNS_SEARCHED], *names[-10:]]))
    unnamed = [name for name in near if name not in asked and not _PLACE.search(words(name))]
    for column in sorted(_coded(frame, unnamed), key=lambda column: columns.is_numeric(column.dtype)):
        found = Repeated(str(column.name), pd.factorize(column)[0])
        if _is_code(column, found, frame, near):
            return found
    return None


def _coded(frame: pd.DataFrame, names: Sequence[str]) -> Iterator[pd.Series]:
    """The columns whose first cells are text or whole numbers."""
    for name in names:
        column = frame[name]
        first = column.iloc[:100].dropna()
        if columns.is_numeric(column.dtype):
            if not (first.to_numpy(float) % 1).any() and column.dtype.kind != "b":
                yield column
        elif len(first) and pd.api.types.infer_dtype(first.astype(object)) == "string":
            yield column


def _is_code(column: pd.Series, found: Repeated, frame: pd.DataFrame, others: Sequence[str]) -> bool:
    sizes = found.sizes
    if len(sizes) < _FEWEST_SUBJECTS or not 1.02 < sizes.mean() <= _MOST_ROWS:
        return False
    in_equal_blocks = sizes.min() == sizes.max() <= _FEW_ROWS and (np.diff(found.subject) >= 0).all()
    needed = 1 if sizes.mean() <= _FEW_ROWS else 2
    if columns.is_numeric(column.dtype):
        values = column.to_numpy(float, na_value=np.nan)
        if identifiers.names_a_measure(found.name) or dates.are_dates(found.name, values) or not _numbered(values):
            return False
        return bool(in_equal_blocks) or _count_traits(found, frame, others, values) >= needed
    try:
        spelt = columns.spellings(column)
    except InputError:
        return False
    if columns.kind_of_text(spelt) != "category":
        return False
    # Past the limit on levels, the error for too many of them says more than a guess would.
    serial = len(sizes) <= limits.LEVELS and all(re.search(r"\d", level) for level in spelt.levels)
    if serial and sizes.mean() <= 4 and sizes.max() <= _FEW_ROWS and len(sizes) >= 2 * _FEWEST_SUBJECTS:
        return True
    return _count_traits(found, frame, others, None) >= needed


def _numbered(values: Floats) -> bool:
    """Whether numbers were handed out and not measured: evenly spaced, in the table's order, or long and alike."""
    as_met = pd.unique(values[~np.isnan(values)])
    distinct = np.sort(as_met)
    if (distinct % 1).any() or distinct[0] < 0:
        return False
    steps = np.diff(distinct)
    evenly_spaced = np.mean(steps == steps.min()) > 0.7
    long = distinct[0] >= 10_000 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}") and (distinct % 5).any()
    return bool(evenly_spaced or long or (as_met == distinct).all())


def _count_traits(found: Repeated, frame: pd.DataFrame, names: Sequence[str], values: Floats | None) -> int:
    """How many columns stay the same within each subject, as age and sex do.

    One that only rises or falls with the numbers in `values` is derived from them, as an age group is, and is no trait.
    """
    rows = np.flatnonzero(found.subject >= 0)
    leader = np.zeros(len(found.sizes), dtype=np.int64)
    leader[found.subject[rows]] = rows
    followers = rows[leader[found.subject[rows]] != rows][:2000]
    leaders = leader[found.subject[followers]]
    count = 0
    for name in names:
        column = frame[name]
        if name == found.name or (column.dtype == object and not pd.api.types.is_scalar(column.iloc[0])):
            continue
        codes = pd.factorize(column.iloc[np.r_[followers, leaders]], use_na_sentinel=False)[0]
        own, shared = np.split(codes, 2)
        agreement_by_chance = ((np.bincount(codes) / len(codes)) ** 2).sum()
        if (own != shared).any() or -len(own) * np.log(agreement_by_chance) < _SURPRISE:
            continue
        if values is not None:
            in_order = column.iloc[leader[np.argsort(values[leader])]]
            runs = np.count_nonzero(np.diff(pd.factorize(in_order)[0])) + 1
            if runs <= 3 or (runs == in_order.nunique(dropna=False) and _is_smooth(in_order)):
                continue
        count += 1
    return count


def _is_smooth(column: pd.Series) -> bool:
    """Whether a column changes direction no more than a function of another would."""
    if not columns.is_numeric(column.dtype):
        return True
    steps = np.diff(column.dropna().to_numpy(float))
    return bool(np.count_nonzero(np.diff(np.sign(steps[steps != 0]))) <= 2)


def warning(found: Repeated, frame: pd.DataFrame, has_entry: bool, cases: Floats | None) -> Message:
    """What to do about it. `cases` is a yes/no response on each row, where there is one."""
    sizes, name = found.sizes, found.name
    if has_entry:
        advice = say("If they are a subject's intervals, give {id}.", id=Setting("id", name))
    elif cases is not None and _is_matched(found, cases):
        advice = say("If these are matched sets of cases and controls, give {sets}.", sets=Setting("matched", name))
    else:
        advice = say("Give {cluster} to allow for that.", cluster=Setting("cluster", name))
        if kind := _record_kind(found, frame):
            advice = say(
                "If the rows record different kinds of event, keep only those with one value of {kind}. "
                "Otherwise give {cluster}.",
                kind=Column(kind),
                cluster=Setting("cluster", name),
            )
    return say(
        "{column} repeats ({subjects} in {rows:,} rows), so the rows are not independent and the evidence is "
        "overstated. {advice}",
        column=Column(name),
        subjects=counted(len(sizes), "value"),
        rows=sizes.sum(),
        advice=advice,
    )


def _is_matched(found: Repeated, cases: Floats) -> bool:
    """Whether nearly every group has both cases and controls, in numbers too alike for chance."""
    sizes = found.sizes
    n_cases = np.bincount(found.subject + 1, cases)[1:]
    mixed = (n_cases > 0) & (n_cases < sizes)
    share = n_cases.sum() / sizes.sum()
    mixed_by_chance = 1 - share**sizes - (1 - share) ** sizes
    return bool(mixed.mean() > 0.95 and (mixed_by_chance.mean() < 0.9 or np.ptp(n_cases) == 0))


def _record_kind(found: Repeated, frame: pd.DataFrame) -> str | None:
    """A column such as `etype` or `PARAMCD`, of which no subject has a value twice."""
    most = found.sizes.max()
    for name in frame.columns[:_COLUMNS_SEARCHED].tolist():
        if _RECORD_KIND.search(name.casefold()):
            for column in _coded(frame, [name]):
                codes, kinds = pd.factorize(column)
                if len(kinds) == most and pd.Index(found.subject * most + codes).is_unique:
                    return str(name)
    return None
