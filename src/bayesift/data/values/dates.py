"""Dates, however they are held: typed as dates, written as text, or stored as numbers."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.data.names import words
from bayesift.data.values import cells, columns
from bayesift.errors import InputError
from bayesift.messages import Column

_NAMED = re.compile(r"\b(?:dates?|datum|fecha|dob|dod|dttm|datetime|timestamp)\b|[a-z](?:date|datum)\b|^date")
_ABBREVIATED = re.compile(r"^[A-Z0-9]{1,6}DTM?$|(?<![a-zA-Z])(?i:dt)(?![a-z])|[a-z]D[Tt]$")
_A_SPAN = re.compile(r"\b(?:days?|weeks?|months?|years?|age|since|from|to date|candidate|update|validate|mandate)\b")
_DAY_AND_MONTH = re.compile(r"(?P<first>\d\d?)(?P<sign>[-/.]) ?(?P<second>\d\d?)(?P=sign) ?(?P<rest>\d.*)")
_DAY = 86_400
_SPREADSHEET_DAYS = (36_526, 47_483)
"""The years 2000 to 2029, as a spreadsheet counts them."""
_PACKED_DAYS = (1850_01_01, 2100_01_01)
"""Dates written as 20240131."""
_LEAST_DAYS = 5000
"""A count of days from 1900, 1960 or 1970 passes this in any modern study."""
_LEAST_SECONDS = 1e8
_FEWEST_DISTINCT = 10


def may_be_dates(low: Floats, high: Floats) -> np.ndarray:
    """For columns with these extremes, whether their values alone could show them to be dates."""
    return np.logical_or.reduce([(low >= first) & (high <= last) for first, last in (_SPREADSHEET_DAYS, _PACKED_DAYS)])


def are_dates(name: str, values: Floats) -> bool:
    """Whether numbers are dates, by their name and size together, or by values that nothing else would have."""
    values = values[np.isfinite(values)]
    if not len(values):
        return False
    if _NAMED.search(words(name)) and not _A_SPAN.search(words(name)):
        return bool(np.abs(values).max() > _LEAST_DAYS)
    if _ABBREVIATED.search(name) and not _A_SPAN.search(words(name)):
        # A doubling time is `dt` too. A few of those may be as large as a date, but not most.
        return bool(np.median(np.abs(values)) > _LEAST_DAYS or values.min() < -_LEAST_DAYS)
    if not may_be_dates(values.min(), values.max()) or (values % 1).any():
        return False
    distinct = np.unique(values)
    if len(distinct) < _FEWEST_DISTINCT:
        return False
    if distinct[0] >= _PACKED_DAYS[0]:
        return bool(_unpacked(distinct).notna().all())
    return bool((distinct % 5).any()) and not _A_SPAN.search(words(name))


def holds_dates(column: pd.Series) -> bool:
    if columns.is_numeric(column.dtype):
        return are_dates(str(column.name), column.to_numpy(dtype=float, na_value=np.nan))
    if column.dtype.kind == "m":
        return False
    return columns.is_date(column) or columns.kind_of_text(columns.spellings(column)) == "date"


def as_days(dated: list[pd.Series]) -> list[Floats]:
    """Columns of dates as days on one calendar, NaN where missing. Text columns settle each other's day order."""
    texts = {
        k: columns.spellings(column)
        for k, column in enumerate(dated)
        if not (columns.is_numeric(column.dtype) or columns.is_date(column))
    }
    texts = {k: spelt for k, spelt in texts.items() if columns.kind_of_text(spelt) != "number"}
    day_first = _day_comes_first([(dated[k], spelt) for k, spelt in texts.items()])
    # Moments that all have a time zone are set on one clock. Beside a plain date, each keeps its local time.
    zone = "UTC" if all(columns.is_date(column) and getattr(column.dt, "tz", None) for column in dated) else None
    days, own_epoch = [], []
    for k, column in enumerate(dated):
        if k in texts:
            days.append(_text_days(column, texts[k], day_first))
        elif columns.is_date(column):
            days.append(_since_1970(column.dt.to_timestamp() if column.dtype.kind != "M" else column, zone))
        else:
            values = columns.numbers(column)
            known = values[~np.isnan(values)]
            if len(known) and known.min() >= _PACKED_DAYS[0] and known.max() <= 9999_12_31:
                days.append(_since_1970(_unpacked(values)))
                columns.reject(column, np.isnan(days[-1]) & ~np.isnan(values), "That is not a date. Correct it.")
            else:
                days.append(values / _seconds_or_days(column, known))
                own_epoch.append(column)
    if 0 < len(own_epoch) < len(dated):
        raise InputError(
            "Column {column} holds numbers, and programs count dates from different days, so it cannot be set against "
            "a calendar date. Store both columns as dates, or both as numbers.",
            column=Column(str(own_epoch[0].name)),
        )
    return days


def _seconds_or_days(column: pd.Series, values: Floats) -> int:
    """How many of a column's units make a day."""
    size = np.abs(values).max()
    if size > 1000 * _LEAST_SECONDS:
        columns.reject(column, column.notna().to_numpy(), "That is too large for days or seconds. Store it as a date.")
    return _DAY if size > _LEAST_SECONDS else 1


def _unpacked(values: Floats) -> pd.Series:
    digits = [None if np.isnan(value) else f"{value:.0f}" for value in values.tolist()]
    return pd.to_datetime(pd.Series(digits, dtype=object), format="%Y%m%d", errors="coerce")


def _since_1970(moments: pd.Series, zone: str | None = None) -> Floats:
    if moments.dt.tz is not None:
        moments = (moments.dt.tz_convert(zone) if zone else moments).dt.tz_localize(None)
    return (moments.astype("datetime64[ms]").to_numpy() - np.datetime64(0, "ms")) / np.timedelta64(1, "D")


def _day_comes_first(texts: list[tuple[pd.Series, columns.Factor]]) -> bool:
    """Whether 01/02/2024 is in February. Some cell must show it, unless all are written with full stops."""
    found = [(column, spelt, list(map(_DAY_AND_MONTH.fullmatch, spelt.levels))) for column, spelt in texts]
    parts = [part for _, _, matches in found for part in matches if part]
    if any(int(part["first"]) > 12 for part in parts):
        return True
    if any(int(part["second"]) > 12 for part in parts):
        return False
    for column, spelt, matches in found:
        unclear = [bool(part and part["sign"] != "." and int(part["first"]) != int(part["second"])) for part in matches]
        advice = "No date shows whether the day or the month comes first. Write the dates as 2024-01-31."
        columns.reject(column, spelt.by_row(unclear, False), advice)
    return True


def _text_days(column: pd.Series, spelt: columns.Factor, day_first: bool) -> Floats:
    spelt = spelt.keeping([not cells.is_unknown(text) for text in spelt.levels])
    if any(re.match(r"\d{4}-", text) for text in spelt.levels):
        # A spreadsheet turns the dates that it can read into cells, perhaps with day and month swapped.
        advice = "Other cells are dates proper, and may have day and month swapped. Write all of them as 2024-01-31."
        columns.reject(column, spelt.by_row([bool(_DAY_AND_MONTH.match(text)) for text in spelt.levels], False), advice)
    written = [_month_first(text, day_first) for text in spelt.levels]
    moments = pd.to_datetime(pd.Series(written, dtype=object), format="mixed", errors="coerce", utc=True)
    days = spelt.by_row(_since_1970(moments), np.nan)
    advice = "That is not a whole date, written as the others are. Write the dates as 2024-01-31."
    columns.reject(column, np.isnan(days) & (spelt.codes >= 0), advice)
    return days


def _month_first(text: str, day_first: bool) -> str | None:
    """The date in a form that pandas cannot misread, or None if it is not a whole date in the column's order."""
    if not cells.is_date(text) or re.fullmatch(r"\d{4}[-/]\d\d|[^\W\d]+\.?[- ]\d{4}", text):
        return None
    if part := _DAY_AND_MONTH.fullmatch(text):
        month, day = (part["second"], part["first"]) if day_first else (part["first"], part["second"])
        return f"{month}/{day}/{part['rest']}" if int(month) <= 12 else None
    text = re.sub(r"(?<=[a-zA-Z]\d{4}):", " ", text)
    return re.sub("[年月]", "-", text).replace("日", "")
