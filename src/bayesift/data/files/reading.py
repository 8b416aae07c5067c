"""From a path or any frame to a pandas frame with distinct names."""

from __future__ import annotations

import csv
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesift.data import limits
from bayesift.data.files import NOTES, binary, output
from bayesift.data.names import listing, printable, quote, suggestion
from bayesift.data.values import cells
from bayesift.errors import InputError

_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_PARQUET = (".parquet", ".pq")
_FOREIGN = (".zip", ".json", ".rds", ".rda", ".rdata", ".pkl", ".pickle", ".ods", ".numbers", ".feather", ".bayesift")
_URL = re.compile(r"[a-z][a-z0-9+.-]+:/", re.IGNORECASE)
_SUMMARY_ROW = re.compile(r"(?:grand )?totals?:?|sum|summe|gesamt|mean|average", re.IGNORECASE)


def read_table(data: object, sheet: str | int | None = None) -> pd.DataFrame:
    """Read a table as every analysis does.

    Args:
        data: A pandas or Polars frame, which is never changed, or the path of a CSV or TSV file (or their .gz),
            an Excel workbook, or a Parquet, Stata, SPSS or SAS file.
        sheet: A workbook's sheet, by name or by number from 1. By default, the first that holds a table.
    """
    return read(data, sheet, is_list=False)


def read(data: object, sheet: str | int | None, is_list: bool) -> pd.DataFrame:
    """`is_list` is for a typed list such as costs, whose lines may stop short and may end with a total."""
    path = _path(data) if isinstance(data, str | os.PathLike) else None
    if sheet is not None and (path is None or path.suffix.lower() not in _WORKBOOKS):
        raise InputError("`sheet` is only for an Excel workbook. Leave it out.")
    if path is None:
        return _named(_as_pandas(data))
    with _reading(path):
        frame = _named(_read_file(path, sheet, is_list))
    output.protect(path)
    return frame


def sheets(path: str | os.PathLike[str]) -> list[str]:
    """The names of a workbook's sheets; none for any other file."""
    path = _path(path)
    if path.suffix.lower() not in _WORKBOOKS:
        return []
    from bayesift.data.files import workbook

    with _reading(path):
        return workbook.sheet_names(path)


def file_notes(frame: pd.DataFrame) -> list[str]:
    """Sentences on how the frame's file was read."""
    return list(frame.attrs.get(NOTES, ()))


def _path(data: str | os.PathLike[str]) -> Path:
    if _URL.match(os.fspath(data)):
        raise InputError(f"{quote(data)} is an address, and nothing is ever fetched. Download it and give its path.")
    path = Path(os.path.expanduser(data))
    if os.path.isdir(path):
        raise InputError(f"'{printable(data)}' is a folder. Give the path of a file in it.")
    if not os.path.exists(path):
        beside = os.listdir(path.parent) if os.path.isdir(path.parent) and os.access(path.parent, os.R_OK) else []
        hint = suggestion(path.name, beside, otherwise="Check the path.")
        raise InputError(f"There is no file '{printable(data)[:300]}'. {hint}")
    if not (path.is_file() or path.is_fifo()):
        raise InputError(f"'{printable(data)}' is not an ordinary file. Give the path of a table.")
    return path


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong."""
    opening = f"Cannot read '{printable(path)}'"
    try:
        yield
    except InputError as error:
        reason = str(error)
        raise InputError(f"{opening}: {reason[0].lower()}{reason[1:]}{'' if reason[-1] in '.?' else '.'}") from None
    except UnicodeError as error:
        raise InputError(f"{opening}: its text is in an unknown encoding. Save it as CSV (UTF-8).") from error
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, csv.Error) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"{opening}: {reason}. Check the file, or save it again.") from error


def _read_file(path: Path, sheet: str | int | None, is_list: bool) -> pd.DataFrame:
    ending = path.suffix.lower()
    if ending in _PARQUET:
        return binary.read_parquet(path)
    if ending in binary.READERS:
        return binary.read_labelled(path)
    if ending in _FOREIGN:
        raise InputError(f"{ending} files are not read as tables. Save it as CSV, xlsx, Parquet, Stata, SPSS or SAS")
    if ending in _WORKBOOKS:
        from bayesift.data.files import workbook

        frame = workbook.read(path, sheet)
    else:
        from bayesift.data.files import delimited

        frame = delimited.read(path, short_rows=is_list)
    frame = _without_blanks(frame)
    if not is_list:
        _refuse_total(frame)
    return frame


def _without_blanks(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the empty rows, and the empty columns that have no name."""
    names = [name.strip().lstrip("\ufeff") for name in frame.columns.tolist()]
    blank = {k for k, name in enumerate(names) if not name and frame.iloc[:, k].isna().all()}
    frame = frame.set_axis([name or f"Unnamed: {k}" for k, name in enumerate(names)], axis=1)
    if blank:
        frame = frame.iloc[:, [k for k in range(len(names)) if k not in blank]]
    doubtful = np.flatnonzero(frame.iloc[:, :3].isna().all(axis=1))
    if len(doubtful) and len(empty := doubtful[frame.iloc[doubtful].isna().all(axis=1)]):
        frame = frame.drop(index=empty).reset_index(drop=True)
    return frame


def _refuse_total(frame: pd.DataFrame) -> None:
    if len(frame) > 2 and not pd.api.types.is_numeric_dtype(first := frame.iloc[:, 0]):
        last = str(first.iloc[-1])
        if _SUMMARY_ROW.fullmatch(last) and (first == last).sum() == 1:
            raise InputError(f"its last row, {quote(last)}, looks like a summary of the others. Delete it")


def _as_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        try:
            return pd.DataFrame(dict(data))
        except ValueError as error:
            raise InputError(f"A mapping must hold columns of one length ({error}).") from error
    import narwhals

    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(f"Give a pandas or Polars frame, or the path of a file, not a {type(data).__name__}.")
    limits.check_shape(*frame.shape)
    return frame.to_pandas()


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    limits.check_shape(*frame.shape)
    names = frame.columns
    if names.inferred_type != "string" or names.hasnans:
        names = pd.Index(
            [" ".join(map(str, n)).strip() if isinstance(n, tuple) else str(n) for n in names], dtype="str"
        )
    if not names.is_unique:
        twice = names[names.duplicated()].unique().tolist()
        headless = all(cells.is_number(name) for name in twice)
        advice = "Add a first row that names the columns." if headless else "Give each column its own name."
        raise InputError(f"More than one column is called {listing(twice)}. {advice}")
    return frame.set_axis(names, axis=1)
