"""CSV and its relatives, as spreadsheets and people save them."""

from __future__ import annotations

import csv
import gzip
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bayesift.data import limits
from bayesift.data.files import NOTES, grid
from bayesift.data.files.header import Row, find_header, skipped
from bayesift.data.names import counted, quote
from bayesift.data.values import cells
from bayesift.data.values.identifiers import names_a_subject
from bayesift.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_DELIMITERS = "|\t;,"
_CORNER_LINES, _CORNER_WIDTH = 40, 500
"""The part of the file that the delimiter is judged by."""
_NARROW = 500
_BATCH = 1 << 22
_SAMPLE_LINES = 100
_SAMPLE_SIZE = 1 << 19
_GZIP = b"\x1f\x8b"


def read(path: Path, short_rows: bool) -> pd.DataFrame:
    """The table in a text file. With `short_rows`, a line may leave off its last cells."""
    data = _unpacked(path)
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("it is not text. Save it as CSV (UTF-8), or give it the ending of its format, such as .xlsx")
    text = _Text(data, encoding, short_rows)
    lines = _first_lines(text.open())
    text.delimiter = _delimiter(lines)
    limits.check_shape(0, max((line.count(text.delimiter) for line in lines), default=0))
    reader = text.reader(iter(lines))
    rows, ends = [], []
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    header = find_header(rows)
    names, sample = rows[header], rows[header + 1 :]
    if _has_row_names(names, sample):
        names = ["", *names]
    text.skip, text.width = ends[header], len(names)
    limits.check_shape(data.count(b"\n") - text.skip, len(names))
    table = grid.Grid(names, text.batches, sample, None if text.delimiter == ";" else ".")
    del data, text
    frame = table.into_frame()
    frame.attrs[NOTES] = skipped(rows[:header])
    return frame


def _unpacked(path: Path) -> bytes:
    advice = "Keep fewer rows or columns, or save it as Parquet."
    limits.check(path.stat().st_size, limits.FILE_BYTES, "it has {} bytes", advice)
    packed = path.read_bytes()
    if not packed.startswith(_GZIP):
        return packed
    source, unpacked = io.BytesIO(packed), io.BytesIO()
    with gzip.open(source) as file:
        while unpacked.write(file.read(_BATCH)):
            limits.check_unpacked(unpacked.tell(), source.tell())
    return unpacked.getvalue()


def _first_lines(stream: io.TextIOWrapper) -> list[str]:
    lines: list[str] = []
    size = 0
    while len(lines) < _SAMPLE_LINES and size < _SAMPLE_SIZE and (line := stream.readline(limits.LINE_LENGTH + 1)):
        _check_length(len(line))
        lines.append(line)
        size += min(len(line), _SAMPLE_SIZE // 3)
    return lines


def _check_length(length: int) -> None:
    limits.check(length, limits.LINE_LENGTH, "a line has {} characters or more", "Check that it is a table.")


def _delimiter(lines: list[str]) -> str:
    if lines and (declared := re.fullmatch(r'"?sep=([,;:|\t])"?\s*', lines[0])):
        return declared[1]
    corner = "\n".join(line[:_CORNER_WIDTH].removesuffix("\n") for line in lines[:_CORNER_LINES])
    present = [delimiter for delimiter in _DELIMITERS if delimiter in corner]
    if len(present) > 1:
        import clevercsv  # Slow to import, and most files hold only one delimiter.

        dialect = clevercsv.Detector().detect(corner.replace("\0", ""), delimiters=present)
        return dialect.delimiter if dialect and dialect.delimiter else present[-1]
    if present:
        return present[0]
    return " " if all(" " in line for line in corner.splitlines() if line) else ","


def _has_row_names(names: Row, sample: list[list[str]]) -> bool:
    """Whether each row starts with its number and that has no heading, as R's write.table leaves it."""
    rows = [row for row in sample if row]
    longer = all(len(row) == len(names) + 1 for row in rows) and any(row[-1].strip() for row in rows)
    numbered = [row[0] for row in rows] == [str(k + 1) for k in range(len(rows))]
    return longer and numbered and len(rows) > 2 and not names_a_subject(names[0])


@dataclass
class _Text:
    """A file's text and layout."""

    data: bytes
    encoding: str
    short_rows: bool
    delimiter: str = ","
    skip: int = 0
    width: int = 0

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self.data), self.encoding)

    def reader(self, lines: Iterator[str]) -> Reader:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)

    def batches(self) -> Iterator[grid.Batch]:
        stream = self.open()
        done = sum(1 for _ in islice(stream, self.skip))
        while text := stream.read(_BATCH):
            text += (rest := stream.readline(limits.LINE_LENGTH + 1))
            _check_length(len(rest))
            text += "" if text.endswith("\n") else "\n"
            n_lines = text.count("\n")
            batch = self._regular(text, n_lines)
            if batch is None:
                reader = self.reader(chain(io.StringIO(text), stream))
                batch = grid.flatten(self._rows(reader, n_lines, done))
                n_lines = reader.line_num
            done += n_lines
            yield batch

    def _regular(self, text: str, n_lines: int) -> grid.Batch | None:
        """Read with Arrow if each line is one full row. A wide table is read as one long column, so width is free."""
        if self.delimiter == " ":
            return None
        if '"' in text and (text.count('"') % 2 or f'{self.delimiter} "' in text):
            return None
        data, wide = text.encode(), self.width > _NARROW
        if wide:
            octets = np.frombuffer(data, np.uint8)
            cuts = octets == ord(self.delimiter)
            ends = [0, *np.flatnonzero(octets == ord("\n")).tolist()]
            if any(np.count_nonzero(cuts[start:end]) != self.width - 1 for start, end in pairwise(ends)):
                return None
            data = data.translate(bytes.maketrans(self.delimiter.encode(), b"\n"))
        names = [str(k) for k in range(1 if wide else self.width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=sorted(cells.MISSING),
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        flat = pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])
        return grid.Batch(flat, "C" if wide else "F") if len(flat) == n_lines * self.width else None

    def _rows(self, reader: Reader, n_lines: int, done: int) -> Iterator[Row]:
        while (line := reader.line_num + 1) <= n_lines:
            try:
                row = next(reader)
            except csv.Error:
                raise _unclosed(done + line) from None
            swallowed = reader.line_num > line and any(
                "\n" in cell and cell.count(self.delimiter) >= self.width - 1 for cell in row
            )
            if swallowed:
                raise _unclosed(done + line)
            if len(row) == self.width:
                yield row
            elif any(map(str.strip, row)):
                if any(map(str.strip, row[self.width :])) or (len(row) < self.width and not self.short_rows):
                    raise self._uneven(row, done + line)
                yield (row + [""] * self.width)[: self.width]

    def _uneven(self, row: Row, line: int) -> InputError:
        advice = (
            f"Look for a stray {quote(self.delimiter)}, such as a decimal comma or a thousands separator, and put "
            "that cell in double quotes"
            if len(row) > self.width
            else "Add the missing cells, even if empty, or delete the line if it is not data"
        )
        return InputError(
            f"line {line:,} has {counted(len(row), 'cell')} but the header, on line {self.skip}, has {self.width:,}: "
            f"{quote(self.delimiter.join(row[:80]))}. {advice}"
        )


def _unclosed(line: int) -> InputError:
    return InputError(f"a double quote opens on line {line:,} and does not close, or a cell there is huge. Correct it")
