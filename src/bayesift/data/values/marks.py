"""The user's own marks of a missing cell, as `missing_values` gives them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bayesift.data.names import Lookup, join, listing
from bayesift.data.provenance import annotated, codebook
from bayesift.data.values import cells, columns
from bayesift.errors import InputError
from bayesift.messages import Setting, quote, say


@dataclass(frozen=True)
class Marks:
    """Marks as tidied text, so that 999, 999.0 and "999" are one."""

    everywhere: tuple[str, ...] = ()
    by_column: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """No mark, or an empty one, says that the column's other values are all real."""
    found_in: tuple[str, ...] = ()
    """The columns of the study that had marked cells."""

    def vouches_for(self, name: str) -> bool:
        if name in self.by_column:
            return not self.by_column[name] or "" in self.by_column[name]
        return not self.everywhere and not self.by_column

    def setting_with(self, more: Mapping[str, tuple[str, ...]]) -> Setting:
        """What to give for these marks and some more."""
        marks = dict.fromkeys(self.found_in, self.everywhere) | self.by_column
        marks |= {name: (*marks[name], *(own or ("",))) if marks.get(name) else own for name, own in more.items()}
        typed = tuple(f"{name}={mark}" for name, own in marks.items() for mark in own or ("",))
        plain = {name: [int(mark) if re.fullmatch(r"-?\d+", mark) else mark for mark in marks[name]] for name in marks}
        return Setting("missing_values", typed, python=f"missing_values={plain!r}")

    def as_keyword(self) -> list[str] | dict[str, list[str]]:
        """A value of `missing_values` that gives these marks."""
        return {name: list(marks) for name, marks in self.by_column.items()} or list(self.everywhere)

    @classmethod
    def given(cls, missing_values: object, known: Lookup) -> Marks:
        """From a mark, a list of marks, or a mapping from a column to either."""
        if isinstance(missing_values, Mapping):
            named = missing_values.items()
            return cls(by_column={known.name(str(name), "missing_values"): _texts(marks) for name, marks in named})
        return cls(() if missing_values is None else _texts(missing_values))

    def applied(self, frame: pd.DataFrame, spare: Collection[str]) -> tuple[pd.DataFrame, Marks]:
        """As `blank`, for the study's own table, in which a mark that matches no cell must be a mistake."""
        blanked, counts = self.blank(frame, spare)
        for mark in dict.fromkeys(sum(self.by_column.values(), self.everywhere)):
            holders = (_marked(frame[name], (mark,), codebook(frame).get(name, {})).any() for name in counts)
            if not (cells.is_missing(mark) or cells.is_unknown(mark) or any(holders)):
                where = listing((name for name, own in self.by_column.items() if mark in own), word="or")
                template = "No cell of {where} holds {mark}. Correct it in {@missing_values}, or take it out."
                raise InputError(template, where=where or "the table", mark=quote(mark))
        where = join([f"{quote(name)} ({count:,})" for name, count in counts.items()], most=20)
        notes = [say("{@missing_values} emptied cells in {where}.", where=where)] if counts else []
        return annotated(blanked, notes), replace(self, found_in=tuple(counts))

    def blank(self, frame: pd.DataFrame, spare: Collection[str] = ()) -> tuple[pd.DataFrame, dict[str, int]]:
        """The table with its marked cells emptied, and how many there were in each column.

        The marks for every column do not apply to those in `spare`.
        """
        if not self.everywhere and not self.by_column:
            return frame, {}
        names = frame.columns.tolist()
        found = Lookup(names, "column").find_each(list(self.by_column))
        marks = {k: texts for k, texts in zip(found, self.by_column.values(), strict=True) if k is not None}
        if self.everywhere:
            numeric = np.flatnonzero(columns.typed_as_numbers(frame))
            clean = numeric[~np.isin(columns.block(frame, numeric), _numbers(self.everywhere)).any(axis=1)]
            others = np.setdiff1d(np.arange(len(names)), clean).tolist()
            marks |= {k: self.everywhere for k in others if names[k] not in spare}
        emptied, counts = {}, {}
        for k, texts in marks.items():
            column = frame.iloc[:, k]
            if (marked := _marked(column, texts, codebook(frame).get(names[k], {}))).any():
                emptied[k], counts[names[k]] = column.mask(marked), int(marked.sum())
        if not emptied:
            return frame, {}
        rest = np.setdiff1d(np.arange(len(names)), list(emptied))
        whole = pd.concat([frame.iloc[:, rest], *emptied.values()], axis=1)
        whole = whole.iloc[:, np.argsort([*rest, *emptied])]
        whole.attrs = frame.attrs
        return whole, counts


def typed_marks(entries: Iterable[str], frame: pd.DataFrame) -> list[str] | dict[str, list[str]]:
    """`missing_values` from what people type: `999` for every column and `age=999` for one. `99,999` is two marks."""
    everywhere: list[str] = []
    by_column: dict[str, list[str]] = {}
    known = Lookup(frame.columns.tolist(), "column")
    for entry in entries:
        name, _, marks = entry.rpartition("=")
        target = by_column.setdefault(known.name(name, "missing_values"), []) if name else everywhere
        target += [mark.strip() for mark in marks.split(",") if mark.strip()] or [""] * bool(name)
    if not by_column:
        return everywhere
    return {name: everywhere + by_column.get(name, []) for name in (known.known if everywhere else by_column)}


def _texts(marks: object) -> tuple[str, ...]:
    listed = cells.one_or_several(marks)
    if not all(pd.api.types.is_scalar(mark) for mark in listed):
        raise InputError(
            "{@missing_values} must be a list of marks, or a mapping from a column to such a list, not {given}.",
            given=quote(marks),
        )
    return tuple(map(cells.label, listed))


def _numbers(texts: Iterable[str]) -> list[float]:
    return [number for number in map(cells.number, texts) if number is not None]


def _marked(column: pd.Series, texts: tuple[str, ...], codes: Mapping[str, float]) -> np.ndarray:
    numbers = _numbers(texts)
    if columns.is_numeric(column.dtype):
        # In single precision 99.9 is not quite 99.9, so the marks are rounded as the column is.
        precision = np.float32 if column.dtype.kind == "f" and column.dtype.itemsize == 4 else np.float64
        return np.isin(column.to_numpy(dtype=precision, na_value=np.nan), np.array(numbers, dtype=precision))
    try:
        spelt = columns.spellings(column)
    except InputError:
        return np.zeros(len(column), dtype=bool)  # A column of lists is refused later, and only if it is used.
    keys = set(map(cells.key, texts))
    marked = [cells.key(text) in keys or codes.get(text, cells.number(text)) in numbers for text in spelt.levels]
    return spelt.by_row(marked, False)
