"""Blanks that are no unknowns: a value that was typed once for a subject, and a question that did not apply."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.names import Lookup, join, listing
from bayesift.data.values import cells, columns, levels
from bayesift.data.values.sources import Sources
from bayesift.messages import Column, Message, quote, say

_CHANCE = 1e-3
"""A pattern counts only if blanks that fell at random would make it less often than this."""
_MOST_LEVELS = 6
"""A column that decides where another applies has no more than this, unless it decides by being zero."""
_MOST_COLUMNS = 500
"""In a wider table, only factors are tried as deciding columns."""
_PLACES = {"site", "centre", "center", "hospital", "clinic", "study", "cohort", "wave", "year", "batch", "lab"}
"""A value that one such place or time never recorded exists all the same."""
_ZERO_WITHIN = 4.0
"""A number whose mean is within this many standard deviations of zero is an amount, of which there can be none."""

Owners = dict[str, tuple[str, ...]]
"""For each column that is typed once for a subject, the columns that name the subjects."""


@dataclass(frozen=True)
class Exemption:
    """A column does not apply where the `decider` has one of some values. Its blanks there all take `stand_in`."""

    column: str
    decider: str
    values: tuple[float | str, ...]
    stand_in: float | str
    """Both are levels for a factor, and otherwise numbers."""

    def note(self) -> Message:
        return say(
            "{column} is blank wherever {decider} is {values}, so it is taken not to apply there, and is not imputed."
            " Its effect acts only where it applies: the other rows all count as {stand_in}.",
            column=Column(self.column),
            decider=Column(self.decider),
            values=join([quote(cells.label(value)) for value in self.values], word="or"),
            stand_in=quote(cells.label(self.stand_in)),
        )

    def holds(self, decider: pd.Series) -> NDArray[np.bool_]:
        if not isinstance(self.values[0], str):
            return np.isin(columns.numbers(decider), self.values)
        spelt = columns.spellings(decider)
        found = levels.match(spelt.levels, list(map(str, self.values)), columns.labelled_codes(decider))
        return spelt.by_row([place is not None for place in found], False)


def with_stand_ins(frame: pd.DataFrame, exemptions: Sequence[Exemption]) -> pd.DataFrame:
    """The table with the blanks that do not apply filled in. Without the deciding column, they stay unknown."""
    if not exemptions:
        return frame
    filled, lookup = frame.copy(deep=False), Lookup(list(map(str, frame.columns)), "column")
    for exemption in exemptions:
        own, decider = lookup.find_each([exemption.column, exemption.decider])
        if own is not None and decider is not None:
            column = filled.iloc[:, own]
            is_exempt = (codes_of(column) < 0) & exemption.holds(frame.iloc[:, decider])
            if not isinstance(exemption.stand_in, str):
                column = pd.Series(columns.numbers(column), column.index)
            elif exemption.stand_in not in getattr(column.dtype, "categories", ()):
                column = column.astype(object)
            filled.isetitem(own, column.mask(is_exempt, exemption.stand_in).array)
    return filled


def filled_within(frame: pd.DataFrame, owners: Owners) -> pd.DataFrame:
    """The table with each subject's value on all their rows."""
    if not owners:
        return frame
    filled, lookup = frame.copy(deep=False), Lookup(list(map(str, frame.columns)), "column")
    for name, grouping in owners.items():
        own, *parts = lookup.find_each([name, *grouping])
        if own is not None and None not in parts:
            column, rows = frame.iloc[:, own], np.arange(len(frame))
            subject = _subjects([frame.iloc[:, part] for part in parts if part is not None])
            is_known = codes_of(column) >= 0
            source = pd.Series(np.where(is_known & (subject >= 0), rows, np.nan)).groupby(subject).transform("first")
            rows = np.where(is_known | source.isna(), rows, source).astype(np.int64)
            filled.isetitem(own, column.iloc[rows].array)
    return filled


def find_owners(frame: pd.DataFrame, names: Collection[str], groupings: Sequence[tuple[str, ...]]) -> Owners:
    """For each column with blanks whose values clearly belong to whole subjects, the first grouping that has them."""
    owners: Owners = {}
    for grouping in groupings:
        subject = _subjects([frame[name] for name in grouping])
        rows_each = np.bincount(subject[subject >= 0])
        may_have_blanks = frame.columns[frame.isna().any().to_numpy() | ~columns.typed_as_numbers(frame)]
        for name in may_have_blanks.intersection(list(names)).difference(list(owners), sort=False):
            codes = codes_of(frame[name])[subject >= 0]
            if _never_differs(codes, subject[subject >= 0], rows_each):
                owners[name] = grouping
    return owners


def owners_note(owners: Owners) -> Message:
    return say(
        "Rows that share {groupings} never differ in {names}, so a value that is typed once stands for all of them.",
        groupings=join([listing(grouping) for grouping in dict.fromkeys(owners.values())], word="or"),
        names=listing(owners),
    )


def _subjects(parts: Sequence[pd.Series]) -> Ints:
    """A code for each combination of these columns, or -1 where one is blank."""
    codes = np.array([codes_of(part, exactly=True) for part in parts])
    return np.where((codes < 0).any(axis=0), -1, columns.combined(codes))


def _never_differs(codes: Ints, subject: Ints, rows_each: Ints) -> bool:
    """Whether no subject has two values, where a column that varied and had gaps at random would have shown some."""
    known = codes >= 0
    subjects, values = np.unique([subject[known], codes[known]], axis=1)
    if not known.any() or not np.diff(subjects).all() or not np.isin(subject[~known], subjects).any():
        return False
    sizes = rows_each[subjects]
    alike = np.sum((np.bincount(values) / len(values)) ** 2)
    # A subject that has one value would have another in each further row, with this chance.
    differs = known.mean() * (1 - alike)
    return bool((sizes - 1).sum() * math.log1p(-differs) < math.log(_CHANCE))


def codes_of(column: pd.Series, exactly: bool = False) -> Ints:
    """Equal for equal cells, and -1 for a blank. Case counts only if they are read `exactly`, as identifiers are."""
    if columns.is_numeric(column.dtype):
        return pd.factorize(column)[0]
    return (columns.spellings(column) if exactly else columns.factor(column)).codes


class _Decider(NamedTuple):
    name: str
    values: Sequence[float | str]
    """Those that may exempt a row. They have the first codes."""
    codes: Ints


def find_exemptions(
    sources: Sources, names: Sequence[str], patient: Ints, needs_value: Collection[str]
) -> list[Exemption]:
    """Where a column is blank throughout some levels of another, and is mostly known at each of the other levels.

    Args:
        sources: The table's columns, as read.
        names: The candidates' columns.
        patient: Each row's, or -1 for a row that does not count.
        needs_value: The columns of which some term is undefined at zero.
    """
    if not (gaps := sources.gaps(names)) or not (deciders := list(_deciders(sources, names))):
        return []
    counts, found = patient >= 0, []
    # Some who need not have answered type 0.
    blank = np.array([missing | _is_zero(sources, name) for name, missing in gaps.items()]) | ~counts
    suspects: dict[int, list[tuple[_Decider, int]]] = {}
    for decider in deciders:
        for code in range(len(decider.values)):
            rows = np.flatnonzero(decider.codes == code)
            likely = np.flatnonzero(blank[:, rows[: 4 * FEWEST_PATIENTS]].all(axis=1))
            for k in likely[blank[np.ix_(likely, rows)].all(axis=1)].tolist():
                suspects.setdefault(k, []).append((decider, code))
    chance = _CHANCE / (len(gaps) * sum(len(decider.values) for decider in deciders))
    for k, (name, missing) in enumerate(gaps.items()):
        exempting = _beyond_chance(suspects.get(k, []), missing, blank[k], patient, chance)
        for decider_name, values in exempting.items():
            found.append(Exemption(name, decider_name, tuple(values), _stand_in(sources, name, name in needs_value)))
    return found


def _deciders(sources: Sources, names: Sequence[str]) -> Iterator[_Decider]:
    for name in names:
        if name in sources.factors:
            factor = sources.factors[name]
            decider = _Decider(name, factor.levels, factor.codes)
        elif len(names) <= _MOST_COLUMNS:
            numbers = sources.numbers[sources.position[name]]
            is_many = len(np.unique(numbers[:100])) > _MOST_LEVELS + 1 or len(pd.unique(numbers)) > _MOST_LEVELS + 1
            if is_many:
                decider = _Decider(name, [0.0], np.where(np.isnan(numbers), -1, numbers != 0))
            else:
                codes, values = pd.factorize(numbers)
                decider = _Decider(name, list(map(float, values)), codes)
        else:
            continue
        if len(decider.values) <= _MOST_LEVELS and _PLACES.isdisjoint(re.findall("[a-z]+", name.lower())):
            yield decider


def _is_zero(sources: Sources, name: str) -> NDArray[np.bool_] | bool:
    return name not in sources.factors and sources.numbers[sources.position[name]] == 0


def _beyond_chance(
    suspects: list[tuple[_Decider, int]],
    missing: NDArray[np.bool_],
    missing_or_zero: NDArray[np.bool_],
    patient: Ints,
    chance: float,
) -> dict[str, list[float | str]]:
    """Of the levels at which a column is never known, those that its blanks elsewhere cannot explain."""
    settled, found = patient < 0, dict[str, list[float | str]]()
    rest = ~np.any([settled, *(decider.codes == code for decider, code in suspects)], axis=0)
    for decider, code in sorted(suspects, key=lambda suspect: -missing[suspect[0].codes == suspect[1]].sum()):
        rows, others = (decider.codes == code) & ~settled, rest & (decider.codes >= 0)
        blank = missing if missing[rows].all() else missing_or_zero
        # Blanks that merely grow commoner from level to level are common at some other level too.
        shares = np.bincount(decider.codes[others], blank[others]) / (np.bincount(decider.codes[others]) + 2)
        worst, patients = shares.max(initial=1 / (others.sum() + 1)), len(np.unique(patient[rows & missing]))
        is_unlikely = patients >= FEWEST_PATIENTS and worst < 1 / 2 and worst**patients < chance
        if is_unlikely and missing[rows].mean() > 1 / 2:
            found.setdefault(decider.name, []).append(decider.values[code])
            settled |= rows
    return found


def _stand_in(sources: Sources, name: str, needs_value: bool) -> float | str:
    """Zero for an amount. Any other column takes a typical value, or else it would be a copy of the deciding one."""
    if name in sources.factors:
        factor = sources.factors[name]
        return factor.levels[factor.counts().argmax()]
    numbers: Floats = sources.numbers[sources.position[name]]
    median, sd = float(np.nanmedian(numbers)), float(np.nanstd(numbers))
    if abs(np.nanmean(numbers)) < _ZERO_WITHIN * sd and not needs_value:
        return 0.0
    return round(median, 1 - math.floor(math.log10(min(sd, abs(median) or sd))))
