"""CSV and its relatives, as spreadsheets and people save them."""

from __future__ import annotations

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import chardet
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bayesift.data import cells, limits
from bayesift.data.files import NOTES, grid
from bayesift.data.files.header import Row, find_header, skipped
from bayesift.data.names import counted, quote
from bayesift.errors import InputError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_DELIMITERS = "\t;,| "
_BATCH = 1 << 22
_SAMPLE_LINES = 100
_SAMPLE_SIZE = 1 << 18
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
    frame = grid.to_frame(names, text.batches, sample, None if text.delimiter == ";" else ".")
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
    lines, size = [], 0
    while len(lines) < _SAMPLE_LINES and size < 2 and (line := stream.readline(limits.LINE_LENGTH + 1)):
        _check_length(len(line))
        lines.append(line)
        size += len(line) / _SAMPLE_SIZE if len(line) < _SAMPLE_SIZE / 2 else 0.5
    return lines


def _check_length(length: int) -> None:
    limits.check(length, limits.LINE_LENGTH, "a line has {} characters or more", "Check that it is a table.")


def _delimiter(lines: list[str]) -> str:
    """The one that splits the most lines alike. Sniffing libraries are misled by titles and decimal commas."""
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return declared[1]

    def agreement(delimiter: str) -> tuple[int, bool]:
        limits.check_shape(0, max((line.count(delimiter) for line in lines if delimiter != " "), default=0))
        try:
            widths = Counter(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
        except csv.Error:
            return 0, False
        width = max(widths.keys() - {0}, key=lambda width: (widths[width], width), default=1)
        return (widths[width] if width > 1 else 0), delimiter != " "

    scores = {mark: agreement(mark) for mark in _DELIMITERS if any(mark in line for line in lines)}
    first = next((line for line in lines if line.strip()), "")
    if all(cells.is_number(line.strip()) or not line.strip() for line in lines[1:]) and "," not in first:
        return "\t" if "\t" in first else ";" if ";" in first or "," in scores else "\t"
    proper = {mark: score for mark, score in scores.items() if score[0] and score[1]}
    scores = proper or {mark: score for mark, score in scores.items() if score[0] >= len(lines) - 1 and " " in first}
    return max(scores, key=scores.__getitem__, default=",")


def _has_row_names(names: Row, sample: list[list[str]]) -> bool:
    """Whether each row starts with a name that has no heading, as R's write.table leaves it."""
    rows = [row for row in sample if row]
    if len(rows) < 2 or any(len(row) != len(names) + 1 for row in rows) or not any(row[-1].strip() for row in rows):
        return False
    labels = [row[0] for row in rows]
    counting = labels == [str(k + 1) for k in range(len(rows))]
    return (
        len(set(labels)) == len(labels) > 2
        and (counting or not any(map(cells.is_number, labels)))
        and (not re.search(r"(?i)id$|name|variable", names[0]))
    )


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

    def reader(self, lines: Iterator[str]) -> csv.Reader:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)

    def batches(self) -> Iterator[pa.Array]:
        stream = self.open()
        done = sum(1 for _ in islice(stream, self.skip))
        while lines := stream.readlines(_BATCH):
            _check_length(len(lines[-1]))
            batch = self._regular(lines)
            if batch is None:
                reader = self.reader(chain(lines, stream))
                batch = grid.flatten(self._rows(reader, len(lines), done))
                done += reader.line_num - len(lines)
            done += len(lines)
            yield batch

    def _regular(self, lines: list[str]) -> pa.Array | None:
        """Lines with every cell and no quoted delimiter, read as one long column, so that width costs nothing."""
        lines = [line for line in lines if line != "\n"]
        if not lines or any(line.count(self.delimiter) != self.width - 1 for line in lines):
            return None
        text = "".join(lines).replace(self.delimiter, "\n")
        if '"' in text and (text.count('"') % 2 or '\n "' in text):
            return None
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode() if lines[-1].endswith("\n") else f"{text}\n".encode()),
            pyarrow.csv.ReadOptions(column_names=["cell"], block_size=4 * len(text) + 1),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types={"cell": pa.string()},
                null_values=sorted(cells.MISSING),
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return table["cell"].combine_chunks() if len(table) == len(lines) * self.width else None

    def _rows(self, reader: csv.Reader, n_lines: int, done: int) -> Iterator[Row]:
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
