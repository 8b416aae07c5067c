"""From a path or any frame to a pandas frame with distinct names."""

from __future__ import annotations

import csv
import lzma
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
from bayesift.data.files import content, output, rds, statistical
from bayesift.data.names import listing, suggestion
from bayesift.data.provenance import annotated
from bayesift.data.values import cells
from bayesift.errors import InputError
from bayesift.messages import printable, quote

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = (".parquet", ".pq")
_FOREIGN = (".zip", ".json", ".rda", ".rdata", ".pkl", ".pickle", ".ods", ".numbers", ".feather", ".bayesift")
_URL = re.compile(r"[a-z][a-z0-9+.-]+:/", re.IGNORECASE)
_SUMMARY_ROW = re.compile(r"(?:grand )?totals?:?|sum|summe|gesamt|mean|average", re.IGNORECASE)


def read_table(data: object, sheet: str | int | None = None, encoding: str | None = None) -> pd.DataFrame:
    """Read a table as every analysis does.

    Args:
        data: A pandas or Polars frame, which is never changed, or the path of a CSV or TSV file (or their .gz),
            an Excel workbook, or a Parquet, R (.rds), Stata, SPSS or SAS file.
        sheet: A workbook's sheet, by name or by number from 1. By default, the first that holds a table.
        encoding: The encoding of the file's text, such as "cp1250" or "gbk". By default, the one that the file
            states, or else a guess.
    """
    return read(data, sheet, encoding, is_list=False)


def read(data: object, sheet: str | int | None = None, encoding: str | None = None, *, is_list: bool) -> pd.DataFrame:
    """`is_list` is for a typed list such as costs, whose lines may stop short and may end with a total."""
    path = _path(data) if isinstance(data, str | os.PathLike) else None
    if sheet is not None and (path is None or not _is_workbook(path)):
        raise InputError("{@sheet} is only for an Excel workbook. Leave it out.")
    if encoding is not None:
        content.check_encoding(encoding)
        if path is None or _is_workbook(path) or path.suffix.lower() in (*_PARQUET, ".por"):
            raise InputError("{@encoding} is not for a frame, a workbook, or a Parquet or .por file. Leave it out.")
    if path is None:
        return _named(_as_pandas(data))
    with _reading(path):
        frame = _named(_read_file(path, sheet, encoding, is_list))
    output.protect(path)
    return annotated(frame, name=path.name)


def sheets(path: str | os.PathLike[str]) -> list[str]:
    """The names of a workbook's sheets; none for any other file."""
    path = _path(path)
    if not _is_workbook(path):
        return []
    from bayesift.data.files import workbook

    with _reading(path):
        return workbook.sheet_names(path)


def default_sheet(path: Path) -> str:
    """The sheet of a workbook that is read when none is named."""
    from bayesift.data.files import workbook

    with _reading(path):
        return workbook.default_sheet(path)


def _is_workbook(path: Path) -> bool:
    """Many systems export text under the ending .xls, so the first bytes decide."""
    if not path.is_file() or path.suffix.lower() in _FOREIGN:
        return False
    with _reading(path), path.open("rb") as file:
        return file.read(4) in _WORKBOOK_SIGNATURES


def _path(data: str | os.PathLike[str]) -> Path:
    shown = printable(data)[:300]
    if _URL.match(os.fspath(data)):
        raise InputError(
            "{given} is an address, and nothing is ever fetched. Download it and give its path.", given=quote(data)
        )
    path = Path(os.path.expanduser(data))
    if os.path.isdir(path):
        raise InputError("'{path}' is a folder. Give the path of a file in it.", path=shown)
    if not os.path.exists(path):
        beside = os.listdir(path.parent) if os.path.isdir(path.parent) and os.access(path.parent, os.R_OK) else []
        hint = suggestion(path.name, beside, otherwise="Check the path.")
        raise InputError("There is no file '{path}'. {hint}", path=shown, hint=hint)
    if not (path.is_file() or path.is_fifo()):
        raise InputError("'{path}' is not an ordinary file. Give the path of a table.", path=shown)
    return path


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong."""
    try:
        yield
    except (InputError, UnicodeError) as error:
        reason = error if isinstance(error, InputError) else content.undecodable()
        raise InputError("Cannot read '{path}'. {reason}", path=printable(path), reason=reason.message) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error) as error:
        raise InputError(
            "Cannot read '{path}': {reason}. Check the file, or save it again.",
            path=printable(path),
            reason=getattr(error, "strerror", None) or f"it is damaged or cut short ({error})",
        ) from error


def _read_file(path: Path, sheet: str | int | None, encoding: str | None, is_list: bool) -> pd.DataFrame:
    ending = path.suffix.lower()
    if ending in _PARQUET:
        return _read_parquet(path)
    if ending in statistical.FORMATS:
        return statistical.read(path, encoding)
    if ending == ".rds":
        return rds.read(path, encoding)
    if ending in _FOREIGN:
        raise InputError(
            "Files that end in {ending} are not read. Save it as CSV, xlsx, Parquet, .rds, Stata, SPSS or SAS.",
            ending=ending,
        )
    if _is_workbook(path):
        from bayesift.data.files import workbook

        frame = workbook.read(path, sheet)
    else:
        from bayesift.data.files import delimited

        frame = delimited.read(path, encoding, short_rows=is_list)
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
            raise InputError("Its last row, {last}, looks like a summary of the others. Delete it.", last=quote(last))


def _as_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        try:
            return pd.DataFrame(dict(data))
        except ValueError as error:
            raise InputError("A mapping must hold columns of one length ({error}).", error=error) from error
    import narwhals

    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(
            "Give a pandas or Polars frame, or the path of a file, not a {kind}.", kind=type(data).__name__
        )
    limits.check_shape(*frame.shape)
    for name, kind in frame.schema.items():
        if kind in (narwhals.Int128, narwhals.UInt128):
            # Arrow has no such type. Codes that are too long for a float stay distinct as text.
            is_long = (frame[name].cast(narwhals.Float64).abs() >= 2**53).any()
            frame = frame.with_columns(frame[name].cast(narwhals.String if is_long else narwhals.Int64))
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
        raise InputError("More than one column is called {names}. {advice}", names=listing(twice), advice=advice)
    # pandas cannot select rows from big-endian columns, which FITS and some HDF5 files give.
    swapped = {dtype for dtype in set(frame.dtypes.tolist()) if isinstance(dtype, np.dtype) and not dtype.isnative}
    frame = frame.set_axis(names, axis=1)
    if swapped:
        frame = frame.astype({name: kind.newbyteorder("=") for name, kind in frame.dtypes.items() if kind in swapped})
    if arrow := {dtype for dtype in set(frame.dtypes.tolist()) if _needs_pandas_type(dtype)}:
        frame = frame.copy(deep=False)
        for k in np.flatnonzero([kind in arrow for kind in frame.dtypes.tolist()]).tolist():
            frame.isetitem(k, frame.iloc[:, k].array.__arrow_array__().to_pandas(date_as_object=False).array)
    return _with_quiet_gaps(frame)


def _with_quiet_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    """R's NA is a signalling NaN. Arithmetic warns of those, and `fmin` and `fmax` do not pass over them."""
    gaps = frame.isna().to_numpy(dtype=bool) & np.array([kind.kind == "f" for kind in frame.dtypes.tolist()], bool)
    return frame.mask(gaps) if gaps.any() else frame


def _needs_pandas_type(dtype: object) -> bool:
    """Arrow's dates and dictionaries keep their time zone and their order only as pandas' own types."""
    return isinstance(dtype, pd.ArrowDtype) and (dtype.kind == "M" or hasattr(dtype.pyarrow_dtype, "ordered"))


def _read_parquet(path: Path) -> pd.DataFrame:
    """The table, with any named index that pandas stored as ordinary columns."""
    import pyarrow.parquet

    with path.open("rb") as file:
        try:
            table = pyarrow.parquet.ParquetFile(file)
            facts = table.metadata
            limits.check_shape(facts.num_rows, facts.num_columns)
            size = sum(facts.row_group(k).total_byte_size for k in range(facts.num_row_groups))
            limits.check_unpacked(size, path.stat().st_size)
            frame = table.read().to_pandas()
        except pyarrow.ArrowException as error:
            raise InputError("It is damaged, or not a Parquet file ({error}). Save it again.", error=error) from error
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame
