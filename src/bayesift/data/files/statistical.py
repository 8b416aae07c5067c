"""Stata, SPSS and SAS files, with their value labels, dates and durations.

A date or a duration is stored as a number, whose display format says what it counts.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.data import limits
from bayesift.data.files import content
from bayesift.data.names import join, listing
from bayesift.data.provenance import annotated
from bayesift.data.values import cells
from bayesift.errors import InputError, needing
from bayesift.messages import Column, Message, quote, say

FORMATS = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
"""For each ending, the program that writes it and pyreadstat's reader."""
_SAS_PLAIN_FORMAT = re.compile(r"\$?(?:BESTD?|F|D|E|Z|COMMAX?|DOLLARX?|EUROX?|PERCENTN?|NUMX|NLNUM|CHAR|PVALUE)?[\d.]*")

_DAY = 86_400.0
_MONTH = _DAY * 365.2425 / 12
_MOST_SECONDS = 9e12
"""What a count of microseconds can hold, which is about 290,000 years."""


def read(path: Path, encoding: str | None) -> pd.DataFrame:
    """The table, with dates as dates and value labels as levels."""
    with needing("files", "A Stata, SPSS or SAS file"):
        import pyreadstat

    ending = path.suffix.lower()
    program, reader_name = FORMATS[ending]
    reader = getattr(pyreadstat, reader_name)
    notes: list[Message] = []
    try:
        if ending == ".xpt" and encoding is None:
            encoding = content.encoding_of(_transport_text(reader, path), notes)
        frame, facts = _read(reader, path, None if ending == ".por" else encoding)
        labels = facts.variable_value_labels
        if program == "SAS" and (catalogue := _catalogue(path)):
            formats = pyreadstat.read_sas7bcat(catalogue, encoding=encoding)[1].value_labels
            formats = {_format_name(key): meanings for key, meanings in formats.items()}
            keys = {name: _format_name(key) for name, key in facts.variable_to_label.items()}
            labels = {name: formats[key] for name, key in keys.items() if key in formats}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(
            "It is damaged, not a {ending} file, or in need of {@encoding} ({error}). Save it again.",
            ending=ending,
            error=error,
        ) from error
    without_labels = []
    for name, display in facts.original_variable_types.items():
        if not display:
            continue
        if (clock := _clock_of(program, display)) and frame[name].dtype.kind in "if":
            frame[name] = clock.read(frame[name].to_numpy(dtype=float))
            labels.pop(name, None)
        elif program == "SAS" and name not in labels and not _SAS_PLAIN_FORMAT.fullmatch(display.upper()):
            without_labels.append(name)
    if without_labels:
        notes.append(
            say(
                "The codes in {columns} have SAS formats that are in no catalogue beside the file, so they were read "
                "as they stand. Put formats.sas7bcat in the same folder, or name the columns in {@categorical}.",
                columns=listing(without_labels),
            )
        )
    return annotated(labelled(frame, labels), notes)


def _read(reader: Callable[..., Any], path: Path, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    options = {} if encoding is None else {"encoding": encoding}
    facts = reader(path, metadataonly=True, **options)[1]
    limits.check_shape(facts.number_rows or 0, facts.number_columns)
    return reader(path, disable_datetime_conversion=True, **options)


def _transport_text(reader: Callable[..., Any], path: Path) -> bytes:
    """The bytes of the text in a transport file, which does not state its encoding. Latin-1 keeps each byte."""
    frame, facts = _read(reader, path, "latin1")
    texts = [text for _, column in frame.select_dtypes(exclude="number").items() for text in column.dropna().unique()]
    return "\n".join([*texts, *frame.columns, *filter(None, facts.column_labels)]).encode("latin1")


def _format_name(display: str) -> str:
    """A SAS format without its width."""
    return display.upper().rstrip("0123456789.")


def _catalogue(path: Path) -> Path | None:
    """SAS keeps value labels in a file beside the table."""
    return next(filter(Path.is_file, (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))), None)


class Clock(NamedTuple):
    seconds: float
    """The length of one unit."""
    epoch: str | None = None
    """The date of zero, or None for a duration."""
    months: int = 0
    """The length of one unit, where it follows the calendar."""

    def read(self, counts: Floats) -> np.ndarray:
        """Dates or durations. A count beyond any calendar is missing."""
        counts = np.where(np.abs(counts) < _MOST_SECONDS / self.seconds, counts, np.nan)
        if self.months:
            return (np.datetime64(self.epoch, "M") + (counts * self.months).astype("m8[M]")).astype("M8[us]")
        elapsed = np.round(counts * self.seconds * 1e6).astype("m8[us]")
        return elapsed if self.epoch is None else np.datetime64(self.epoch, "us") + elapsed


_STATA = {
    r"%-?tc[^CYyJjNnDdM]*(?:[Hh]{1,2}|MM)(?:MM|[^CYyJjNnDdM])*": Clock(0.001),
    r"%-?t[cC].*": Clock(0.001, "1960-01-01"),
    r"%-?(?:t?d|tb).*": Clock(_DAY, "1960-01-01"),
    r"%-?tw.*": Clock(_MONTH * 12 / 52, "1960-01-01"),
    r"%-?tm.*": Clock(_MONTH, "1960-01-01", months=1),
    r"%-?tq.*": Clock(_MONTH * 3, "1960-01-01", months=3),
    r"%-?th.*": Clock(_MONTH * 6, "1960-01-01", months=6),
}
_SPSS = {
    r"[DM]?TIME[\d.]*": Clock(1),
    r"(?:[AEJS]?DATE|QYR|MOYR|WKYR|DATETIME|YMDHMS)[\d.]*": Clock(1, "1582-10-14"),
}
_SAS_LANGUAGE = "(?:EUR|AFR|CAT|CRO|CSY|DAN|DES|DEU|ENG|ESP|FIN|FRA|FRS|HUN|ITA|MAC|NLD|NOR|POL|PTG|RUS|SLO|SVE)"
_SAS = {
    r"(?:TIME|TIMEAMPM|HHMM|HOUR|MMSS|NLTIM[A-Z]*|(?:[BE]|IS)8601(?:TM|TX|TZ|LZ))[\d.]*": Clock(1),
    r"(?:DATETIME|DATEAMPM|MDYAMPM|TOD|DT(?:DATE|MONYY|WKDATX|WEEKV|YEAR|YYQC)|NLDATM[A-Z]*"
    rf"|(?:[BE]|IS)8601(?:D[NTXZ]|LX)|{_SAS_LANGUAGE}DFDT)[\d.]*": Clock(1, "1960-01-01"),
    r"(?:DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|WEEKDAY|(?:WEEK|WORD)DAT[EX]"
    r"|(?:YY)?WEEK[UVW]|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|NLDATE[A-Z]*|(?:[BE]|IS)8601DA"
    rf"|NENGO|MINGUO|HDATE|HEBDATE|{_SAS_LANGUAGE}DF[A-Z]+)[\d.]*": Clock(_DAY, "1960-01-01"),
}
_CLOCKS = {"Stata": _STATA, "SPSS": _SPSS, "SAS": _SAS}


def _clock_of(program: str, display: str) -> Clock | None:
    """What a display format says that its numbers count. None for ordinary numbers."""
    if program != "Stata":
        display = display.upper()
    return next((clock for pattern, clock in _CLOCKS[program].items() if re.fullmatch(pattern, display)), None)


def labelled(frame: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]]) -> pd.DataFrame:
    """Labels become levels in the order of their codes. A measurement with only a few labels stays a number."""
    notes, codebook = [], {}
    for name, meanings in labels.items():
        present = sorted(value for value in frame[name].dropna().unique().tolist() if value != "")
        named = [value for value in present if value in meanings]
        if len(named) > len(present) / 2:
            levels = {value: cells.label(meanings.get(value) or value) for value in present}
            frame[name] = frame[name].map(levels).astype(pd.CategoricalDtype(list(dict.fromkeys(levels.values()))))
            if len(set(levels.values())) == len(levels) and isinstance(present[0], Real):
                codebook[name] = {label: float(code) for code, label in levels.items()}
        elif named:
            notes.append(
                say(
                    "{column} has labels on only some values, so {values} stayed as it is. "
                    "If that means missing, give it in {@missing_values}.",
                    column=Column(name),
                    values=join([f"{cells.label(value)} ({quote(meanings[value])})" for value in named], 5),
                )
            )
    return annotated(frame, notes, codebook)
