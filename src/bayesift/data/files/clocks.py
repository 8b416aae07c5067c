"""Dates and durations as Stata, SPSS and SAS store them: a number, whose display format says what it counts."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats

_DAY = 86_400.0
_MONTH = _DAY * 365.2425 / 12
_MOST_SECONDS = 9e12
"""What a count of microseconds can hold, which is about 290,000 years."""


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
_FORMATS = {"Stata": _STATA, "SPSS": _SPSS, "SAS": _SAS}


def clock(program: str, display: str) -> Clock | None:
    """What a display format says that its numbers count. None for ordinary numbers."""
    if program != "Stata":
        display = display.upper()
    return next((clock for pattern, clock in _FORMATS[program].items() if re.fullmatch(pattern, display)), None)
