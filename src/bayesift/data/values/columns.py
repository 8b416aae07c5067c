"""A table's columns as numbers or as levels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.disclosure import POOLED_LEVEL
from bayesift.data.names import listing
from bayesift.data.provenance import codebook
from bayesift.data.values import cells, levels
from bayesift.errors import InputError
from bayesift.messages import Column, InPython, Message, Row, quote, say, sentences

Kind = Literal["number", "category", "date", "identifier", "constant", "empty", "mixed"]

_NUMERIC = "biuf"
_SAMPLE = 500
_FEW_LEVELS = 12
_FEW_KEYED = 6
_UNSEEN = -2


class Factor(NamedTuple):
    """Each row's position among `levels`, or -1 where it is missing."""

    codes: Ints
    levels: tuple[str, ...]

    def counts(self, weights: Floats | None = None) -> NDArray[np.number]:
        return np.bincount(self.codes + 1, weights, len(self.levels) + 1)[1:]

    def take(self, rows: Ints | slice) -> Factor:
        """Some rows, without the levels that none of them has."""
        part = Factor(self.codes[rows], self.levels)
        return part.keeping(part.counts() > 0)

    def keeping(self, wanted: Sequence[bool] | NDArray[np.bool_]) -> Factor:
        """Only some levels. Rows at the others become missing."""
        kept = np.flatnonzero(wanted)
        if len(kept) == len(self.levels):
            return self
        position = np.full(len(self.levels), -1)
        position[kept] = np.arange(len(kept))
        return Factor(self.by_row(position, -1), tuple(self.levels[k] for k in kept))

    def by_row(self, values: Sequence[float] | np.ndarray, missing: float) -> np.ndarray:
        """Given a value for each level, the value on each row."""
        return np.append(np.asarray(values, dtype=type(missing)), missing)[self.codes]


def combined(parts: Iterable[Ints]) -> Ints:
    """Codes from 0 for the combinations of several columns' codes, in their order."""
    codes = np.zeros((), dtype=np.int64)
    for part in parts:
        codes = pd.factorize(codes * (part.max(initial=0) + 2) + part, sort=True)[0]
    return codes


def cross(factors: Sequence[Factor]) -> tuple[Ints, tuple[tuple[str, ...], ...]]:
    """Codes from 0 for the combinations of levels that occur, and those combinations."""
    codes = combined(factor.codes for factor in factors)
    example = np.zeros(codes.max() + 1, dtype=np.int64)
    example[codes] = np.arange(len(codes))
    names = ([factor.levels[code] for code in factor.codes[example].tolist()] for factor in factors)
    return codes, tuple(zip(*names, strict=True))


def place(index: pd.Index, row: int | np.integer) -> Row:
    """A row as a message names it: by its position from 1, and by its label if it has one of its own."""
    return Row(int(row) + 1, None if index.equals(pd.RangeIndex(len(index))) else str(index[row]))


def reject(column: pd.Series, bad: NDArray[np.bool_], advice: str, /, **facts: Any) -> None:
    """Raise for the first bad cell, if there is one. `advice` is a template, with its `facts`."""
    if bad.any():
        row, others = bad.argmax(), bad.sum() - 1
        raise InputError(
            "Column {column} has {cell} in {row}{more}. {advice}",
            column=Column(str(column.name)),
            cell="no value" if pd.isna(column.iloc[row]) is True else quote(cells.label(column.iloc[row])),
            row=place(column.index, row),
            more=f" ({others:,} more like it)" if others else "",
            advice=say(advice, **facts),
        )


def _distinct(column: pd.Series) -> tuple[Factor, list[object]]:
    """The column's distinct cells as tidied text, and as they stand."""
    try:
        codes, distinct = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    except (TypeError, NotImplementedError):
        raise InputError(
            "Column {column} holds lists or other objects, not single values. "
            "Split it into columns, or leave it out with {@exclude}.",
            column=Column(str(column.name)),
        ) from None
    raw = distinct.tolist()
    return Factor(codes, tuple(map(cells.label, raw))), raw


def spellings(column: pd.Series) -> Factor:
    """The column's distinct cells as tidied text. Marks of missing are left out."""
    spelt, _ = _distinct(column)
    return spelt.keeping([not cells.is_missing(text) for text in spelt.levels])


def factor(column: pd.Series, notes: list[Message] | None = None) -> Factor:
    """The column's levels, in a categorical's own order or else their natural one. Case and spacing do not count."""
    spelt, raw = _distinct(column)
    counts = spelt.counts().tolist()
    groups: dict[str, list[int]] = {}
    for k, text in enumerate(spelt.levels):
        if not cells.is_missing(text):
            groups.setdefault(cells.key(text), []).append(k)
    keys = list(groups) if isinstance(column.dtype, pd.CategoricalDtype) else levels.in_order(list(groups))
    position = [-1] * len(raw)
    names, merged = [], []
    for code, key in enumerate(keys):
        members = groups[key]
        for k in members:
            position[k] = code
        if len(members) > 1:
            members.sort(key=lambda k: (-counts[k], spelt.levels[k]))
            merged.append(members)
        names.append(spelt.levels[members[0]])
    if merged and notes is not None:
        notes.append(
            say(
                "In {column}, levels that differ only in case or spacing were merged: {examples}.",
                column=Column(str(column.name)),
                examples="; ".join(listing([raw[k] for k in members], 4) for members in merged[:3]),
            )
        )
    return Factor(spelt.by_row(position, -1), tuple(names))


def labelled_codes(column: pd.Series) -> Mapping[str, float]:
    """The code behind each of the column's labels, where its file gave them."""
    return codebook(column).get(str(column.name), {})


def codes(column: pd.Series, known: Sequence[str]) -> Ints:
    """New rows' positions among the levels that a fit has seen."""
    spelt = spellings(column)
    if is_numeric(column.dtype):
        unclear = spelt.by_row(levels.spelt_twice(spelt.levels, known), False)
        reject(column, unclear, "The fit has several levels that spell that number. Give the column as text.")
    found = levels.match(spelt.levels, known, labelled_codes(column))
    # A shared fit cannot tell a level that it has pooled from one that it has not seen.
    otherwise = known.index(POOLED_LEVEL) if POOLED_LEVEL in known else _UNSEEN
    position = spelt.by_row([otherwise if k is None else k for k in found], -1)
    advice = "The fit has not seen that level. Use {levels}."
    reject(column, position == _UNSEEN, advice, levels=listing(known, 20, "or"))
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
    sample = {k: spelt.levels[k] for k in common if not cells.is_unknown(spelt.levels[k])}
    half = counts[list(sample)].sum() / 2
    if counts[[k for k, text in sample.items() if cells.is_date(text)]].sum() > half:
        return "date"
    plain = [k for k, text in sample.items() if cells.is_number(text)]
    if plain and all(cells.is_number(text) or cells.is_unknown(text) for text in spelt.levels):
        return "number"
    # A few values that recur, such as 1, 2, 3a and 4ER+, are labels.
    coded = [k for k, text in sample.items() if k not in plain and any(map(str.isdigit, text))]
    if (
        len(sample) <= _FEW_LEVELS
        and len(plain) + len(coded) == len(sample)
        and counts[coded].sum() >= max(3, half / 20)
    ):
        return "category"
    serial = [text for text in sample.values() if len(text) > 4 and text.isalnum() and text.isupper()]
    if len(serial) == len(sample) and len(set(map(len, serial))) == 1:
        return "category"  # Codes such as 1042A, which would pass for a number with a unit.
    if sum(map(cells.is_keyed, sample.values())) > max(_FEW_KEYED, len(sample) / 2):
        return "mixed"
    measured = sum(cells.is_number(text) or cells.is_measurement(text) for text in sample.values())
    mostly_numbers = counts[plain].sum() > half or len(plain) > max(4, len(sample) / 2)
    return "mixed" if mostly_numbers or measured > max(_FEW_LEVELS, len(sample) / 2) else "category"


def is_date(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def refuse_date(name: object) -> InputError:
    return InputError(
        "Column {column} holds dates, which cannot be analysed as they stand. Make it a duration by subtracting a "
        "starting date, in a spreadsheet{python}.",
        column=Column(str(name)),
        python=InPython(f" or with `(pd.to_datetime(data[{quote(name)}]) - start).dt.days`"),
    )


def parse(column: pd.Series, spelt: Factor, mark: cells.Mark | None = None, advice: Message | str = "") -> Floats:
    """Text as numbers. `mark` is the decimal mark to assume where the column itself does not show it."""
    proven = cells.decimal_marks(spelt.levels)
    if len(proven) == 2:
        raise InputError(
            "Column {column} mixes decimal points and decimal commas, as in {point} and {comma}. "
            "Write all its numbers one way.",
            column=Column(str(column.name)),
            point=quote(proven["."]),
            comma=quote(proven[","]),
        )
    mark = next(iter(proven), mark)
    if mark is None:
        reject(
            column,
            spelt.by_row([cells.is_number(text) and ("," in text or "." in text) for text in spelt.levels], False),
            "That could be a decimal or a whole number with a thousands separator. "
            "Write the numbers with decimal points, separated by commas, and with no thousands separators.",
        )
    named = cells.TRUTH | {cells.key(label): code for label, code in labelled_codes(column).items()}

    def value_of(text: str) -> float | None:
        if (value := named.get(cells.key(text), cells.number(text, mark or "."))) is not None:
            return value
        return np.nan if cells.is_unknown(text) else None

    values = [value_of(text) for text in spelt.levels]
    remedy = say("Correct the cell, or empty it if the value is unknown; {@missing_values} can name such marks.")
    unread = spelt.by_row([value is None for value in values], False)
    reject(column, unread, "That is not a number. {remedy}", remedy=sentences([remedy, advice]))
    return spelt.by_row(np.array(values, dtype=float), np.nan)


def numbers(column: pd.Series, advice: Message | str = "") -> Floats:
    """The column as finite numbers, NaN where missing. A duration is in days, and a label gives its code."""
    if is_numeric(column.dtype):
        values = column.to_numpy(dtype=float, na_value=np.nan)
    elif column.dtype.kind == "m":
        values = (column.astype("timedelta64[us]") / pd.Timedelta(days=1)).to_numpy(dtype=float)
    else:
        if is_date(column) or kind_of_text(spelt := spellings(column)) == "date":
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
