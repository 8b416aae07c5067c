"""Excel workbooks."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import reduce
from itertools import chain
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from bayesift.data import limits
from bayesift.data.files import NOTES, grid
from bayesift.data.files.header import find_header, skipped
from bayesift.data.names import Lookup, quote
from bayesift.errors import InputError

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]{0,99}?\br="([A-Z]{1,3})(\d{1,9})"[^>/]{0,99}>')
_SAMPLE_ROWS = 100


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.check_unpacked(sum(member.file_size for member in archive.infolist()), path.stat().st_size)
    try:
        with CalamineWorkbook.from_path(path) as book:
            yield book
    except CalamineError as error:
        raise InputError(f"it is damaged, locked by a password, or not a workbook ({error}). Save it again") from error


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
                advice = f"Delete any stray cell out at column {last.decode()} or row {height}, or save it as CSV."
                limits.check(width * height, limits.SHEET_CELLS, "a sheet spans {} cells", advice)


def sheet_names(path: Path) -> list[str]:
    with _opened(path) as book:
        return list(book.sheet_names)


def read(path: Path, sheet: str | int | None) -> pd.DataFrame:
    """The table on a sheet, given by name or by number from 1. By default, the first visible one with a table."""
    with _opened(path) as book:
        _check_extent(path)
        names = list(book.sheet_names)
        if sheet is None:
            wanted = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        elif str(sheet) not in names and str(sheet) in map(str, range(1, len(names) + 1)):
            wanted = [names[int(sheet) - 1]]
        else:
            wanted = [Lookup(names, "sheet").name(str(sheet))]
        loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted or names)
        first = next(loaded)
        chosen = next((s for s in chain([first], loaded) if min(s.height, s.width) > 1), first)
        name, values = chosen.name, chosen.to_python(skip_empty_area=False)
    rows = [list(map(_text, row)) for row in values]
    header = find_header(rows[:_SAMPLE_ROWS])
    body = rows[header + 1 :]
    frame = grid.Grid(rows[header], lambda: [grid.flatten(body)], body, ".").into_frame()
    frame.attrs[NOTES] = skipped(rows[:header])
    if sheet is None and len(names) > 1:
        frame.attrs[NOTES].append(f"Read the sheet {quote(name)}, one of {len(names)}; `sheet` chooses another.")
    return frame


def _text(value: object) -> str:
    if isinstance(value, timedelta):
        value = value / timedelta(days=1)
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
