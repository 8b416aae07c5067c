"""From rows of text cells to a frame: the row of names below any titles, and typed columns, which Arrow parses."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice, takewhile
from statistics import median_high

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesift.data.names import listing
from bayesift.data.values import cells, columns
from bayesift.data.values.cells import Mark
from bayesift.errors import InputError
from bayesift.messages import Message, say

Cells = Sequence[str]
"""The text of one row."""

_PLAIN_NUMBER = r"^[+-]?(\d{1,15}\.?|\d*\.\d+)([eE][+-]?\d+)?$"
_LONG_CODE = re.compile(r"\d{16,}")
"""More digits than a float holds. Such codes stay text, so that they stay distinct."""
_CELLS_JUDGED = 5000
_WIDE = 2000
_BLOCK_BYTES = 1 << 20
_SEPARATOR = "\x1f"

_COLUMNS_JUDGED = 200


class FirstRows:
    """What the first rows show of a table."""

    def __init__(self, names: Cells, sample: Sequence[Cells], usual: Mark | None) -> None:
        """`usual` is the decimal mark to assume if no cell proves one."""
        self.names, self.usual = list(names), usual
        self.proven = cells.decimal_marks(cell.strip() for cell in islice(chain.from_iterable(sample), _CELLS_JUDGED))
        self.mark = _mark(self.proven, usual)
        self._sample = [row for row in sample if len(row) >= len(names)]

    def text_columns(self) -> list[int]:
        """The columns that already show something other than plain numbers and marks of missing."""
        plain = re.compile(_PLAIN_NUMBER.replace(r"\.", re.escape(self.mark or _SEPARATOR)))
        spellings = ({row[k].strip() for row in self._sample} - cells.MISSING for k in range(len(self.names)))
        return [k for k, texts in enumerate(spellings) if not all(map(plain.match, texts))]


def _mark(proven: dict[Mark, str], usual: Mark | None) -> Mark | None:
    if not proven:
        return usual
    return next(iter(proven)) if len(proven) == 1 else None


def from_rows(rows: Iterable[Cells], first_rows: FirstRows) -> pd.DataFrame:
    """The table that rows of equal length make."""
    text = io.TextIOWrapper(buffer := io.BytesIO(), "utf-8", newline="")
    csv.writer(text, delimiter=_SEPARATOR, lineterminator="\n").writerows(map(str.strip, row) for row in rows)
    text.flush()
    if not buffer.tell():
        return pd.DataFrame(columns=first_rows.names, dtype=float)
    frame = from_text(buffer.getbuffer(), _SEPARATOR, first_rows)
    if frame is None:
        raise InputError("A row is too long to be read. Check that it is a table.")
    return frame


def from_text(data: memoryview, delimiter: str, first_rows: FirstRows) -> pd.DataFrame | None:
    """The table in UTF-8 text, or None if its rows are not all of the header's width."""
    try:
        if (
            len(first_rows.names) > _WIDE
            and first_rows.mark == "."
            and _lines_are_even(data, delimiter, len(first_rows.names))
        ):
            numbers, texts = _read_wide(bytes(data), delimiter, len(first_rows.names))
        else:
            numbers, texts = _read_narrow(data, delimiter, first_rows)
    except pa.ArrowInvalid:
        return None
    frame = numbers
    if texts:
        frame = pd.concat([numbers, _typed(texts, first_rows)], axis=1).sort_index(axis=1)
    return frame.set_axis(first_rows.names, axis=1)


def _parse(
    data: bytes | memoryview, delimiter: str, width: int, types: Mapping[int, pa.DataType], mark: Mark | None
) -> pa.Table:
    # After an error, Arrow's threads may outlive the call. Releasing Python's memory then would abort it as it exits.
    own = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(own).write(data)
    return pyarrow.csv.read_csv(
        own,
        pyarrow.csv.ReadOptions(
            column_names=[str(k) for k in range(width)], block_size=_BLOCK_BYTES * max(1, width // 200)
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=delimiter == _SEPARATOR
        ),
        pyarrow.csv.ConvertOptions(
            column_types={str(k): kind for k, kind in types.items()},
            null_values=sorted(cells.MISSING),
            strings_can_be_null=True,
            # With no known mark only whole numbers are parsed here, and the rest is left to `_typed`.
            decimal_point=mark or _SEPARATOR,
            check_utf8=False,
        ),
    )


def _read_narrow(
    data: memoryview, delimiter: str, first_rows: FirstRows
) -> tuple[pd.DataFrame, dict[int, pa.ChunkedArray]]:
    """The columns of plain numbers, and the others as text. Both are labelled by position."""
    width, known_text = len(first_rows.names), dict.fromkeys(first_rows.text_columns(), pa.string())
    try:
        # Told every type, Arrow takes half the memory and time.
        table = _parse(data, delimiter, width, dict.fromkeys(range(width), pa.float64()) | known_text, first_rows.mark)
    except pa.ArrowInvalid:
        table = _parse(data, delimiter, width, known_text, first_rows.mark)
    if long := {k: pa.string() for k, column in enumerate(table.columns) if _has_long_numbers(column)}:
        types = {k: kind for k, kind in enumerate(table.schema.types) if kind == pa.float64()}
        table = _parse(data, delimiter, width, types | known_text | long, first_rows.mark)
    numbers, texts = {}, {}
    for k, column in enumerate(table.columns):
        if column.type in (pa.int64(), pa.float64()):
            numbers[k] = whole_if_possible(column.to_numpy())
        else:
            texts[k] = column.cast(pa.string())
    return pd.DataFrame(numbers, index=pd.RangeIndex(len(table)), copy=False), texts


def _has_long_numbers(column: pa.ChunkedArray) -> bool:
    """Whether any may be a code with more digits than a float holds."""
    return column.type in (pa.int64(), pa.float64()) and (pc.max(column).as_py() or 0) >= 1e15


def whole_if_possible(values: np.ndarray) -> np.ndarray:
    is_whole = all(((part == part.round()) & (np.abs(part) < 2**53)).all() for part in (values[:20], values))
    return values.astype(np.int64) if is_whole else np.require(values, requirements="W")


def _lines_are_even(data: memoryview, delimiter: str, width: int) -> bool:
    return all(line.count(delimiter.encode()) == width - 1 for line in io.BytesIO(data))


def _read_wide(data: bytes, delimiter: str, width: int) -> tuple[pd.DataFrame, dict[int, pa.ChunkedArray]]:
    """As `_read_narrow`. Arrow spends long on each column, so all the cells are read as one."""
    flat = _parse(data.replace(delimiter.encode(), b"\n"), delimiter, 1, {0: pa.string()}, ".").column(0)
    if len(flat) % width:
        flat = pa.chunked_array([*flat.chunks, pa.nulls(1, pa.string())])  # The last cell is empty, with no line end.
    is_text = np.zeros(width, dtype=bool)
    n_rows = len(flat) // width
    try:
        values = flat.cast(pa.float64())
    except pa.ArrowInvalid:
        values = None
    if values is None or _has_long_numbers(values):
        flat = _cleaned(flat.cast(pa.large_string()).combine_chunks())
        plain = pc.match_substring_regex(flat, _PLAIN_NUMBER).fill_null(True).to_numpy(zero_copy_only=False)
        is_text = ~plain.reshape(n_rows, width).all(axis=0)
        values = flat.filter(np.tile(~is_text, n_rows)).cast(pa.float64())
    block = np.asfortranarray(values.to_numpy(zero_copy_only=False).reshape(n_rows, -1))
    texts = {k: flat.take(np.arange(k, len(flat), width)) for k in np.flatnonzero(is_text).tolist()}
    return pd.DataFrame(block, columns=np.flatnonzero(~is_text), copy=False), texts


def _cleaned(text: pa.Array) -> pa.Array:
    """Without outer spaces, and with null for each mark of a missing value."""
    text = pc.utf8_trim_whitespace(text)
    listed = pc.is_in(text, pa.array(sorted(cells.MISSING), text.type))
    return pc.if_else(pc.or_(listed, pc.match_substring_regex(text, cells.MISSING_PATTERN)), None, text)


def _typed(texts: dict[int, pa.ChunkedArray], first_rows: FirstRows) -> pd.DataFrame:
    """The columns that are not plain numbers. Those that are numbers after all, or true and false, become so."""
    found, numeric, proven = {}, {}, first_rows.proven
    for position, text in texts.items():
        text = _cleaned(text)
        found[position] = column = text.to_pandas().rename(first_rows.names[position])
        first = [cells.label(cell) for cell in text.drop_null().slice(0, 20).to_pylist()]
        if not first:
            found[position] = text.cast(pa.float64()).to_pandas()
        elif all(cells.is_number(cell) or cells.is_unknown(cell) for cell in first):
            if first_rows.mark == "." and pc.all(pc.match_substring_regex(text, _PLAIN_NUMBER)).as_py():
                found[position] = text.cast(pa.float64()).to_pandas()
                continue
            spelt = columns.spellings(column)
            if columns.kind_of_text(spelt) == "number" and not any(map(_LONG_CODE.fullmatch, spelt.levels)):
                numeric[position] = spelt
                proven = proven | cells.decimal_marks(spelt.levels)
        elif first[0].casefold() in cells.TRUTH:
            lower = column.str.lower()
            if lower.dropna().isin(list(cells.TRUTH)).all():
                found[position] = (lower == "true").astype("boolean").mask(lower.isna())
    for position, spelt in numeric.items():
        if len(cells.decimal_marks(spelt.levels)) < 2:
            usual = None if any("," in level for level in spelt.levels) else first_rows.usual
            found[position] = pd.Series(columns.parse(found[position], spelt, _mark(proven, usual)))
    return pd.DataFrame(found, copy=False)


def is_comment(text: str) -> bool:
    return text.startswith(("#", "//", "!", "%", "* ", "/*", "-- "))


def find_header(rows: Sequence[Cells]) -> int:
    """Which of a file's first rows names the columns: the fullest row of words above the numbers."""
    trimmed = {k: [cell.strip() for cell in row[:_COLUMNS_JUDGED]] for k, row in enumerate(rows)}
    trimmed = {k: row for k, row in trimmed.items() if any(row) or any(rows[k][_COLUMNS_JUDGED:])}
    if not trimmed:
        raise InputError("It is empty.")
    comments = list(takewhile(lambda k: is_comment(trimmed[k][0]), trimmed))
    rest = list(trimmed)[len(comments) :]
    if not rest:
        return comments[0]
    body = [trimmed[k] for k in rest[len(rest) // 2 :]]
    width = median_high(sum(map(bool, row)) for row in body)
    numeric = _numeric_columns(body)

    def words(row: Cells) -> int:
        """How many of the numeric columns hold words in this row; 0 if any holds a number."""
        present = [cell for k, cell in enumerate(row) if k in numeric and not _is_blank(cell)]
        worded = sum(not cells.is_measurement(cell) for cell in present)
        return worded if worded > len(present) / 2 and not any(map(cells.is_number, present)) else 0

    wide = [k for k in rest if sum(map(bool, trimmed[k])) > width / 2] or rest
    header = wide[0]
    if comments and not words(trimmed[header]) and words(trimmed[comments[-1]]):
        return comments[-1]  # The header itself starts like a comment, as "# of nodes" does.
    for k in wide[1:]:
        if not words(trimmed[k]):
            break
        gain = len(set(trimmed[k]) - {""}) - len(set(trimmed[header]) - {""})
        if gain > 0 or (gain == 0 and any(gap not in trimmed for gap in range(header, k))):
            header = k
    below = next((k for k in trimmed if k > header), None)
    if below is not None and words(trimmed[below]) > 1:
        raise InputError(
            "Row {row} holds words ({examples}) where the rows below it hold numbers, like a row of units or a "
            "second header. Keep one row of column names.",
            row=below + 1,
            examples=listing([cell for cell in trimmed[below] if not _is_blank(cell)], 3),
        )
    return header


def _is_blank(cell: str) -> bool:
    return cells.is_missing(cell) or cells.is_unknown(cell)


def _numeric_columns(rows: Sequence[Cells]) -> set[int]:
    votes: Counter[int] = Counter()
    for row in rows:
        votes.update({k: 1 if cells.is_number(cell) else -1 for k, cell in enumerate(row) if not _is_blank(cell)})
    return {k for k, vote in votes.items() if vote > 0}


def skipped(above: Sequence[Cells]) -> list[Message]:
    """A note on the rows above the header, if any holds something."""
    titles = [next(filter(str.strip, row)).strip() for row in above if any(map(str.strip, row))]
    return [say("Skipped what stands above the column names: {titles}.", titles=listing(titles, 3))] if titles else []
