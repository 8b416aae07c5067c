"""Excel workbooks."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from bayesift.data import limits
from bayesift.data.files import grid
from bayesift.data.names import Lookup, counted, join
from bayesift.data.provenance import annotated
from bayesift.errors import InputError
from bayesift.messages import Message, quote, say

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]{0,99}?\br="([A-Z]{1,3})(\d{1,9})"[^>/]{0,99}>')
_HIDDEN = re.compile(rb'<(?:\w+:)?(row|col) [^>]{0,300}?\bhidden="(?:1|true)"')
_SAMPLE_ROWS = 100


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        # Given bytes, calamine goes by their content and not by the file's ending.
        with CalamineWorkbook.from_filelike(_repacked(path)) as book:
            yield book
    except (CalamineError, ElementTree.ParseError) as error:
        raise InputError(
            "It is damaged, locked by a password, or not a workbook ({error}). Save it again.", error=error
        ) from error


def _repacked(path: Path) -> io.BytesIO:
    """Some programs write archives with small flaws, which Excel and Python accept and calamine does not."""
    if not zipfile.is_zipfile(path):
        return io.BytesIO(path.read_bytes())
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(repacked := io.BytesIO(), "w") as target:
        limits.check_unpacked(sum(member.file_size for member in source.infolist()), path.stat().st_size)
        for name in dict.fromkeys(source.namelist()):
            target.writestr(name, source.read(name))
    repacked.seek(0)
    return repacked


def _check_extent(path: Path) -> None:
    """A sheet is read as a full rectangle, so one cell in a far corner would take all memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if "sheet" in name.lower() and (filled := _FILLED_CELL.findall(archive.read(name))):
                last = max({column for column, _ in filled}, key=lambda column: (len(column), column))
                width = reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, last, 0)
                height = max(int(row) for _, row in filled)
                limits.check(
                    width * height,
                    limits.SHEET_CELLS,
                    "A sheet spans {} cells",
                    "Delete any stray cell out at column {column} or row {row}, or save it as CSV.",
                    column=last.decode(),
                    row=height,
                )


def sheet_names(path: Path) -> list[str]:
    with _opened(path) as book:
        return list(book.sheet_names)


def default_sheet(path: Path) -> str:
    with _opened(path) as book:
        _check_extent(path)
        return _choose(book, None).name


def read(path: Path, sheet: str | int | None) -> pd.DataFrame:
    """The table on a sheet, given by name or by number from 1. By default, the first visible one with a table."""
    with _opened(path) as book:
        _check_extent(path)
        chosen, n_sheets = _choose(book, sheet), len(book.sheet_names)
        values: list[list[Any]] = chosen.to_python(skip_empty_area=False)
        hidden = _hidden(path, chosen.name)
    header = grid.find_header([list(map(_text, row)) for row in values[:_SAMPLE_ROWS]])
    notes = grid.skipped([list(map(_text, row)) for row in values[:header]]) + hidden + _unmerge(chosen, values, header)
    names, body = list(map(_text, values[header])), values[header + 1 :]
    durations = [k for k in range(len(names)) if _holds_durations([row[k] for row in body])]
    for k in durations:
        # Some workbooks count their days from 1904.
        is_from_1904 = all(row[k].year >= 1904 for row in body if isinstance(row[k], date))
        for row in body:
            row[k] = _days(row[k], is_from_1904)
    frame = _table(names, body)
    for k in durations:
        if frame.dtypes.iloc[k].kind in "if":
            frame.isetitem(k, pd.to_timedelta(frame.iloc[:, k], unit="D").dt.round("ms"))
    if sheet is None and n_sheets > 1:
        notes.append(
            say("Read the sheet {name}, one of {n}; {@sheet} chooses another.", name=quote(chosen.name), n=n_sheets)
        )
    return annotated(frame, notes)


def _table(names: list[str], body: list[list[Any]]) -> pd.DataFrame:
    """Only text cells are parsed, so that a decimal comma among them changes no cell that holds a number."""
    rows = [["" if type(cell) in (int, float) else str(cell) for cell in row] for row in body]
    frame = grid.from_rows(rows, grid.FirstRows(names, rows[:_SAMPLE_ROWS], "."))
    read = []
    for k, own in enumerate(zip(*body, strict=True)):
        numbers, column = pd.Series([cell if type(cell) in (int, float) else np.nan for cell in own]), frame.iloc[:, k]
        if column.dtype.kind in "if" and numbers.notna().any():
            column = pd.Series(grid.whole_if_possible(numbers.fillna(column).to_numpy(float)))
        elif numbers.notna().any():
            column = column.astype(object).mask(numbers.notna(), numbers.map(_text)).infer_objects()
        read.append(column)
    return pd.concat(read, axis=1).set_axis(names, axis=1) if read else frame


def _choose(book: CalamineWorkbook, sheet: str | int | None) -> CalamineSheet:
    names = list(book.sheet_names)
    if sheet is None:
        wanted = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    elif str(sheet) not in names and str(sheet) in map(str, range(1, len(names) + 1)):
        wanted = [names[int(sheet) - 1]]
    else:
        wanted = [Lookup(names, "sheet").name(str(sheet), about="sheet")]
    loaded = (book.get_sheet_by_name(name, load_merged_cells=True) for name in wanted or names)
    first = next(loaded)
    return next((s for s in chain([first], loaded) if min(s.height, s.width) > 1), first)


def _hidden(path: Path, sheet: str) -> list[Message]:
    """A note on rows and columns that are hidden or filtered out. calamine does not report them."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        try:
            sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            entry = next(entry for entry in sheets if entry.get("name") == sheet)
            key = next(value for name, value in entry.items() if name.endswith("}id"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
            found = _HIDDEN.findall(archive.read(target[1:] if target.startswith("/") else f"xl/{target}"))
        except (KeyError, StopIteration):
            return []
    parts = [counted(found.count(b"row"), "hidden row")] if b"row" in found else []
    if b"col" in found:
        parts.append("hidden columns")
    if not parts:
        return []
    return [say("The sheet has {hidden}. All were read: delete any that should not count.", hidden=join(parts))]


def _unmerge(sheet: CalamineSheet, values: list[list[Any]], header: int) -> list[Message]:
    """Give a merged cell's value to each row that it spans, as a reader of the sheet would."""
    merged_rows = []
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        if top >= len(values) or left >= len(values[top]):
            continue
        if top > header:
            merged_rows.append(top + 1)
            for row in values[top : bottom + 1]:
                row[left] = values[top][left]
        elif bottom >= header:
            values[header][left] = values[top][left]
    if not merged_rows:
        return []
    return [
        say(
            "The sheet has {merged}, first in row {row:,}. Each gave its value to every row that it spans, "
            "in its first column only.",
            merged=counted(len(merged_rows), "merged cell"),
            row=min(merged_rows),
        )
    ]


def _holds_durations(column: Sequence[object]) -> bool:
    """Under a format such as h:mm, calamine gives a time below 24 hours and an early date from there on."""
    kinds = set(map(type, column))
    dates = [cell for cell in column if isinstance(cell, date)] if kinds & {date, datetime} else []
    return bool(kinds & {time, timedelta, datetime}) and all(cell.year <= 1908 for cell in dates)


def _days(cell: object, is_from_1904: bool) -> object:
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell) - datetime.min
    elif isinstance(cell, date):
        # Excel counts a 29 February 1900, which never was.
        day_zero = datetime(1899, 12, 31 if (cell.year, cell.month) < (1900, 3) else 30)
        cell = pd.Timestamp(cell).to_pydatetime() - (datetime(1904, 1, 1) if is_from_1904 else day_zero)
    return cell / timedelta(days=1) if isinstance(cell, timedelta) else cell


def _text(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
