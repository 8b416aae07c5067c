"""CSV and its relatives, as spreadsheets and people save them."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesift.data import limits
from bayesift.data.files import content, grid
from bayesift.data.files.grid import Cells
from bayesift.data.names import counted
from bayesift.data.provenance import annotated
from bayesift.data.values import cells
from bayesift.data.values.identifiers import names_a_subject
from bayesift.errors import InputError
from bayesift.messages import Message, quote, say

if TYPE_CHECKING:
    from _csv import Reader

_DELIMITERS = "|\t;,"
_CORNER_LINES, _CORNER_WIDTH = 40, 500
"""The part of the file that the delimiter is judged by."""
_SAMPLE_LINES = 100
_SAMPLE_SIZE = 1 << 19
_MARKUP = re.compile(rb"\s*<(?:\?xml|!doctype|html|table|meta)", re.IGNORECASE)


def read(path: Path, encoding: str | None, short_rows: bool) -> pd.DataFrame:
    """The table in a text file. With `short_rows`, a line may leave off its last cells."""
    notes: list[Message] = []
    data = content.as_utf8(content.unpacked(path), encoding, notes)
    if _MARKUP.match(data):
        raise InputError("It is a web page or XML, whatever its ending. Open it in a spreadsheet and save it as xlsx.")
    comments, lines = _first_lines(data)
    delimiter = _delimiter(lines)
    limits.check_shape(0, max((line.count(delimiter) for line in lines), default=0))
    rows = [next(_reader(iter([comment]), delimiter)) for comment in comments]
    last_lines = list(range(1, len(comments) + 1))
    for row in (reader := _reader(iter(lines), delimiter)):
        rows.append(row)
        last_lines.append(len(comments) + reader.line_num)
    header = grid.find_header(rows)
    names, sample = rows[header], rows[header + 1 :]
    if _has_row_names(names, sample):
        names = ["", *names]
    above = "".join([*comments, *lines][: last_lines[header]])
    body = _Body(data, len(above.encode()), delimiter, len(names), last_lines[header], short_rows)
    first_rows = grid.FirstRows(names, sample, None if delimiter == ";" else ".")
    frame = body.read_if_regular(first_rows)
    if frame is None:
        frame = grid.from_rows(body.rows(), first_rows)
    return annotated(frame, notes + grid.skipped(rows[:header]))


def _lines(data: bytes) -> Iterator[str]:
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    while line := stream.readline(limits.LINE_LENGTH + 1):
        limits.check(len(line), limits.LINE_LENGTH, "A line has {} characters or more", "Check that it is a table.")
        yield line


def _reader(lines: Iterator[str], delimiter: str) -> Reader:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _first_lines(data: bytes) -> tuple[list[str], list[str]]:
    """The comment lines that open the file, and a sample of the lines after them."""
    comments: list[str] = []
    lines: list[str] = []
    size = 0
    for line in _lines(data):
        if not lines and (grid.is_comment(line.lstrip('"')) or line.isspace()):
            comments.append(line)
            continue
        lines.append(line)
        size += min(len(line), _SAMPLE_SIZE // 3)
        if len(lines) == _SAMPLE_LINES or size >= _SAMPLE_SIZE:
            break
    return comments, lines


def _delimiter(lines: list[str]) -> str:
    if lines and (declared := re.fullmatch(r'"?sep=([,;:|\t])"?\s*', lines[0])):
        return declared[1]
    corner = "\n".join(line[:_CORNER_WIDTH].rstrip("\r\n") for line in lines[:_CORNER_LINES])
    present = [delimiter for delimiter in _DELIMITERS if delimiter in corner]
    if len(present) > 1:
        import clevercsv  # Slow to import, and most files hold only one delimiter.

        dialect = clevercsv.Detector().detect(corner.replace("\0", ""), delimiters=present)
        return dialect.delimiter if dialect and dialect.delimiter else present[-1]
    if present:
        return present[0]
    return " " if all(" " in line for line in corner.splitlines() if line) else ","


def _has_row_names(names: Cells, sample: list[list[str]]) -> bool:
    """Whether each row starts with its number and that has no heading, as R's write.table leaves it."""
    rows = [row for row in sample if row]
    longer = all(len(row) == len(names) + 1 for row in rows) and any(row[-1].strip() for row in rows)
    numbered = [row[0] for row in rows] == [str(k + 1) for k in range(len(rows))]
    return longer and numbered and len(rows) > 2 and not names_a_subject(names[0])


@dataclass
class _Body:
    """The text below the header."""

    data: bytes
    start: int
    """Where in `data` it begins."""
    delimiter: str
    width: int
    header_line: int
    short_rows: bool

    def read_if_regular(self, first_rows: grid.FirstRows) -> pd.DataFrame | None:
        """The table, if each line is one full row. Arrow then reads the text as it stands."""
        data, start = self.data, self.start
        n_lines = _count_line_ends(data, start) + int(not data.endswith(b"\n"))
        limits.check_shape(n_lines, self.width)
        has_quotes = data.find(b'"', start) >= 0
        loose_quotes = has_quotes and (data.count(b'"', start) % 2 or f'{self.delimiter} "'.encode() in data)
        if self.delimiter == " " or loose_quotes:
            return None
        frame = grid.from_text(memoryview(data)[start:], self.delimiter, first_rows)
        return frame if frame is not None and len(frame) == n_lines else None

    def rows(self) -> Iterator[Cells]:
        """Each row at full width, or an error that names the line."""
        reader = _reader(_lines(self.data[self.start :]), self.delimiter)
        while True:
            line = self.header_line + reader.line_num + 1
            try:
                row = next(reader, None)
            except csv.Error:
                raise _unclosed(line) from None
            if row is None:
                return
            spans_lines = self.header_line + reader.line_num > line
            if spans_lines and self._swallows_rows(row):
                raise _unclosed(line)
            if len(row) == self.width:
                yield row
            elif any(map(str.strip, row)):
                if any(map(str.strip, row[self.width :])) or (len(row) < self.width and not self.short_rows):
                    raise self._uneven(row, line)
                yield row[: self.width] + [""] * (self.width - len(row))

    def _swallows_rows(self, row: Cells) -> bool:
        """Whether a cell of several lines is no note: without its quotes, a later line is a row like the first."""
        first, *later = (line.split(self.delimiter) for line in self.delimiter.join(row).splitlines() or [""])

        def is_alike(line: Cells) -> bool:
            pairs = [(own.strip(), other.strip()) for own, other in zip(first, line, strict=False)]
            filled = [pair for pair in pairs if not any(map(cells.is_missing, pair))]
            return all(cells.is_number(own) == cells.is_number(other) for own, other in filled)

        rows = [line for line in later if len(line) == self.width and is_alike(line)]
        return len(first) >= self.width and len(rows) >= max(1, len(later) / 2)

    def _uneven(self, row: Cells, line: int) -> InputError:
        advice = say("Add the missing cells, even if empty, or delete the line if it is not data.")
        if len(row) > self.width:
            advice = say(
                "Look for a stray {delimiter}, such as a decimal comma or a thousands separator, and put that cell "
                "in double quotes.",
                delimiter=quote(self.delimiter),
            )
        return InputError(
            "Line {line:,} has {cells} but the header, on line {header}, has {width:,}: {text}. {advice}",
            line=line,
            cells=counted(len(row), "cell"),
            header=self.header_line,
            width=self.width,
            text=quote(self.delimiter.join(row[:80])),
            advice=advice,
        )


def _count_line_ends(data: bytes, start: int) -> int:
    """Several times as fast as `bytes.count`. The pieces are small enough to stay in the cache."""
    octets, piece = np.frombuffer(data, np.uint8), 1 << 16
    return sum(int(np.count_nonzero(octets[at : at + piece] == ord("\n"))) for at in range(start, len(data), piece))


def _unclosed(line: int) -> InputError:
    return InputError(
        "A double quote opens on line {line:,} and does not close, or a cell there is huge. Correct it.", line=line
    )
