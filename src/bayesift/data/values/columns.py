"""A table's columns as numbers or as levels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.names import listing, quote
from bayesift.data.values import cells
from bayesift.errors import InputError

Kind = Literal["number", "category", "date", "identifier", "constant", "empty", "mixed"]

_NUMERIC = "biuf"
_SAMPLE = 500
_FEW_LEVELS = 12


class Factor(NamedTuple):
    """Each row's position among `levels`, or -1 where it is missing."""

    codes: Ints
    levels: tuple[str, ...]

    def counts(self, weights: Floats | None = None) -> NDArray[np.number]:
        return np.bincount(self.codes + 1, weights, len(self.levels) + 1)[1:]

    def take(self, rows: Ints | slice) -> Factor:
        """Some rows, without the levels that none of them has."""
        part = Factor(self.codes[rows], self.levels)
        used = np.flatnonzero(part.counts())
        if len(used) == len(self.levels):
            return part
        position = np.full(len(self.levels), -1)
        position[used] = np.arange(len(used))
        return Factor(_spread(position, part.codes, -1), tuple(self.levels[k] for k in used))


def _spread(values: Sequence[float] | np.ndarray, codes: Ints, missing: float) -> np.ndarray:
    return np.append(np.asarray(values, dtype=type(missing)), missing)[codes]


def place(index: pd.Index, row: int | np.integer) -> str:
    """A row as a message names it: by its position from 1, and by its label if it has one of its own."""
    own = "" if index.equals(pd.RangeIndex(len(index))) else f" (index {quote(index[row])})"
    return f"data row {row + 1:,}{own}"


def reject(column: pd.Series, bad: NDArray[np.bool_], advice: str) -> None:
    """Raise for the first bad cell, if there is one."""
    if bad.any():
        row, others = bad.argmax(), bad.sum() - 1
        cell = "no value" if pd.isna(column.iloc[row]) is True else quote(cells.label(column.iloc[row]))
        more = f" ({others:,} more like it)" if others else ""
        raise InputError(f"Column {quote(column.name)} has {cell} in {place(column.index, row)}{more}. {advice}")


def spellings(column: pd.Series) -> tuple[Factor, list[object]]:
    """The column's distinct cells as tidied text, and as they stand. Marks of missing are left out."""
    try:
        codes, distinct = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    except (TypeError, NotImplementedError):
        raise InputError(
            f"Column {quote(column.name)} holds lists or other objects, not single values. "
            "Split it into columns, or leave it out with `exclude`."
        ) from None
    raw = distinct.tolist()
    texts = [cells.label(value) for value in raw]
    kept = [k for k, text in enumerate(texts) if text not in cells.MISSING]
    if len(kept) < len(texts):
        position = np.full(len(texts), -1)
        position[kept] = np.arange(len(kept))
        codes, texts, raw = _spread(position, codes, -1), [texts[k] for k in kept], [raw[k] for k in kept]
    return Factor(codes, tuple(texts)), raw


def factor(column: pd.Series, notes: list[str] | None = None) -> Factor:
    """The column's levels, in a categorical's own order or else sorted. Case and spacing do not count."""
    spelt, raw = spellings(column)
    counts = spelt.counts().tolist()
    groups: dict[str, list[int]] = {}
    for k, text in enumerate(spelt.levels):
        groups.setdefault(cells.key(text), []).append(k)
    keys = list(groups)
    if not isinstance(column.dtype, pd.CategoricalDtype):
        keys.sort()
        if all(cells.number(key) is not None for key in keys):
            keys.sort(key=lambda key: cells.number(key) or 0.0)
    position = [0] * len(raw)
    levels, merged = [], []
    for code, key in enumerate(keys):
        members = groups[key]
        for k in members:
            position[k] = code
        if len(members) > 1:
            members.sort(key=lambda k: (-counts[k], spelt.levels[k]))
            merged.append(members)
        levels.append(spelt.levels[members[0]])
    if merged and notes is not None:
        examples = "; ".join(listing([raw[k] for k in members], 4) for members in merged[:3])
        notes.append(f"In {quote(column.name)}, levels that differ only in case or spacing were merged: {examples}.")
    return Factor(_spread(position, spelt.codes, -1), tuple(levels))


def match(texts: Sequence[str], levels: Sequence[str]) -> list[int | None]:
    """Each text's position among known levels. `01`, `1` and `1.0` match where that leaves no doubt."""
    by_text = {cells.key(level): k for k, level in enumerate(levels)}
    found = [by_text.get(cells.key(text)) for text in texts]
    if None not in found:
        return found
    by_value = _by_value(levels)
    alike = [by_value.get(_value(text), []) for text in texts]
    return [ks[0] if k is None and len(ks) == 1 else k for k, ks in zip(found, alike, strict=True)]


def _by_value(levels: Sequence[str]) -> dict[float | None, list[int]]:
    groups: dict[float | None, list[int]] = {}
    for k, level in enumerate(levels):
        if (value := _value(level)) is not None:
            groups.setdefault(value, []).append(k)
    return groups


def _value(text: str) -> float | None:
    value = cells.number(text)
    return cells.TRUTH.get(text.casefold()) if value is None else value


def codes(column: pd.Series, levels: Sequence[str]) -> Ints:
    """New rows' positions among the levels that a fit has seen."""
    spelt, _ = spellings(column)
    if is_numeric(column.dtype):
        by_value = _by_value(levels)
        unclear = _spread([len(by_value.get(_value(text), [])) > 1 for text in spelt.levels], spelt.codes, False)
        reject(column, unclear, "The fit has several levels that spell that number. Give the column as text.")
    found = match(spelt.levels, levels)
    position = _spread([-2 if k is None else k for k in found], spelt.codes, -1)
    reject(column, position == -2, f"The fit has not seen that level. Use {listing(levels, 20, 'or')}.")
    return position


def is_numeric(dtype: object) -> bool:
    """Whether a column's type alone says that it holds numbers."""
    return getattr(dtype, "kind", "O") in _NUMERIC


def kind_of_text(spelt: Factor) -> Kind:
    """What text holds, judged by its commonest cells: numbers, numbers mixed with text, dates or words."""
    if not spelt.levels:
        return "empty"
    counts = spelt.counts()
    common = np.argsort(-counts, kind="stable")[:_SAMPLE].tolist()
    sample = {k: spelt.levels[k] for k in common if spelt.levels[k] not in cells.DASHES}
    half = counts[list(sample)].sum() / 2
    if counts[[k for k, text in sample.items() if cells.is_date(text)]].sum() > half:
        return "date"
    plain = [k for k, text in sample.items() if cells.is_number(text)]
    if plain and all(text in cells.DASHES or cells.is_number(text) for text in spelt.levels):
        return "number"
    coded = [k for k, text in sample.items() if cells.is_code(text)]
    if len(plain) + len(coded) == len(sample) <= _FEW_LEVELS and counts[coded].sum() >= max(3, half / 5):
        return "category"
    measured = sum(cells.is_number(text) or cells.is_measurement(text) for text in sample.values())
    mostly_numbers = counts[plain].sum() > half or len(plain) > max(4, len(sample) / 2)
    return "mixed" if mostly_numbers or measured > max(_FEW_LEVELS, len(sample) / 2) else "category"


def is_date(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def refuse_date(name: object) -> InputError:
    return InputError(
        f"Column {quote(name)} holds dates, which cannot be analysed as they stand. Make it a duration by "
        "subtracting a starting date, in a spreadsheet or with "
        f"`(pd.to_datetime(data[{quote(name)}]) - start).dt.days`."
    )


def parse(column: pd.Series, spelt: Factor, mark: cells.Mark | None = None, advice: str = "") -> Floats:
    """Text as numbers. `mark` is the decimal mark to assume where the column itself does not show it."""
    proven = cells.decimal_marks(spelt.levels)
    if len(proven) == 2:
        raise InputError(
            f"Column {quote(column.name)} mixes decimal points and decimal commas, as in "
            f"{quote(proven['.'])} and {quote(proven[','])}. Write all its numbers one way."
        )
    mark = next(iter(proven), mark)
    if mark is None:
        reject(
            column,
            _spread([cells.is_number(t) and ("," in t or "." in t) for t in spelt.levels], spelt.codes, False),
            "That could be a decimal or a whole number with a thousands separator. "
            "Write the numbers with decimal points, separated by commas, and with no thousands separators.",
        )
    values = [np.nan if text in cells.DASHES else cells.number(text, mark or ".") for text in spelt.levels]
    values = [cells.TRUTH.get(t.casefold()) if v is None else v for t, v in zip(spelt.levels, values, strict=True)]
    reject(
        column,
        _spread([value is None for value in values], spelt.codes, False),
        f"That is not a number. Correct the cell, or empty it if the value is unknown.{advice}",
    )
    return _spread(np.array(values, dtype=float), spelt.codes, np.nan)


def numbers(column: pd.Series, advice: str = "") -> Floats:
    """The column as finite numbers, NaN where missing. A duration is in days."""
    if is_numeric(column.dtype):
        values = column.to_numpy(dtype=float, na_value=np.nan)
    elif column.dtype.kind == "m":
        values = (column.astype("timedelta64[ns]") / pd.Timedelta(days=1)).to_numpy(dtype=float)
    else:
        spelt, _ = spellings(column)
        if is_date(column) or kind_of_text(spelt) == "date":
            raise refuse_date(column.name)
        values = parse(column, spelt, None if any("," in text for text in spelt.levels) else ".", advice)
    reject_infinite(column, values)
    return values


def reject_infinite(column: pd.Series, values: Floats) -> None:
    reject(column, np.isinf(values), "Infinite values cannot be analysed. Correct the cell, or empty it.")


def typed_as_numbers(frame: pd.DataFrame) -> NDArray[np.bool_]:
    """For each column, whether its type is numeric."""
    return np.array([dtype.kind in _NUMERIC for dtype in frame.dtypes.tolist()], dtype=bool)


def block(frame: pd.DataFrame, positions: Sequence[int] | Ints) -> Floats:
    """Columns by rows, as numbers: a view of the table where it can be. Infinite values are let through."""
    positions = np.asarray(positions, dtype=np.int64)
    if not len(positions):
        return np.empty((0, len(frame)))
    in_a_run = (np.diff(positions) == 1).all()
    part = frame.iloc[:, slice(positions[0], positions[-1] + 1) if in_a_run else positions]
    typed = typed_as_numbers(part)
    if typed.all():
        return np.ascontiguousarray(part.to_numpy(dtype=float).T)
    values = np.empty((len(positions), len(frame)))
    values[typed] = block(frame, positions[typed])
    for k in np.flatnonzero(~typed):
        values[k] = numbers(part.iloc[:, k])
    return values
