"""What the text in a cell means: a missing value, a number or a date."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from bayesift.data.names import tidy

Mark = Literal[".", ","]
"""A decimal mark."""

MISSING = frozenset(
    {"", ".", "?", "NA", "na", "N/A", "n/a", "N/a", "n.a.", "N.A.", "#N/A", "<NA>"}
    | {"NaN", "nan", "NAN", "NULL", "null"}
)
MISSING_PATTERN = (
    r"(?i)^(?:\.[a-z_]|'--|nat|\\n|err:\d{3}|#(?:nv|n/[abdv]|н/д)|#[^ ]{2,12}[!?]"
    r"|[\[<](?:not [a-z ]+|no data|unknown|missing|n/?a|discrepancy|pending|completed|redacted)[\]>])$"
)
"""Further marks: Stata's and SAS's `.a`, a spreadsheet's errors in any language, and the brackets of data portals."""
_MISSING = re.compile(MISSING_PATTERN)
_UNKNOWN = re.compile(
    r"[-–—]{1,3}|\?+|unk|unknown|missing|no data|not (?:available|applicable|reported|recorded|known|done|evaluated)",
    re.IGNORECASE,
)
TRUTH = {"false": 0.0, "true": 1.0}


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+\-−]?(?:(?:{digits})(?:e[+\-−]?\d+)?|inf(?:inity)?)", re.IGNORECASE)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("−", "-", ", '’"),
    ",": str.maketrans("−,", "-.", ". '’"),
}
_MEASUREMENT = re.compile(r"[<>≤≥~=$€£¥(]{0,2} ?[+\-−]?[$€£¥]?[.,]?\d[\d.,' ]*(?:[^\d\s-][^\s]{0,11})?")
_FULL_WIDTH_NUMBER = re.compile(r"[-－]?[0-9０-９.．]+")
_KEYED = re.compile(rf"[^\W\d][^:=]{{0,60}}[:=] ?{_MEASUREMENT.pattern}")
_LABELLED = re.compile(r"\(?(?P<code>-?\d{1,3})(?: ?[:=.,)-] ?| )(?P<label>[^\W\d].*)")
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[+-]\d\d(?::?\d\d)?)?"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.]) ?\d\d?\2 ?(?:\d{4}|\d\d)|(?:19|20)\d\d[-/](?:0\d|1[0-2])"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/, ]*\d{{2,4}}|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
    rf"|{_MONTH}[- ]\d{{4}}|\d{{4}}年\d\d?月\d\d?日)(?:[t:, ]+{_CLOCK})?",
    re.IGNORECASE,
)


def is_missing(text: str) -> bool:
    """Whether tidied text marks a missing value in any column."""
    return text in MISSING or bool(_MISSING.match(text))


def is_unknown(text: str) -> bool:
    """Whether tidied text is missing among numbers and in a status. Among words it is a level, as in +/-."""
    return bool(_UNKNOWN.fullmatch(text))


def number(text: str, mark: Mark = ".") -> float | None:
    """The number that tidied text spells under a decimal mark, with any thousands separators."""
    return float(text.translate(_PLAIN[mark])) if _NUMBER[mark].fullmatch(text) else None


def is_number(text: str) -> bool:
    """Whether tidied text is a number under either decimal mark."""
    return bool(_NUMBER["."].fullmatch(text) or _NUMBER[","].fullmatch(text))


def is_measurement(text: str) -> bool:
    """Whether tidied text is a number with a unit or a bound, such as `12 mg`, `$5` or `<5`."""
    return bool(_MEASUREMENT.fullmatch(text))


def is_keyed(text: str) -> bool:
    """Whether tidied text is a number after its own name, such as `age: 54`."""
    return bool(_KEYED.fullmatch(text))


def code_and_label(text: str) -> tuple[float, str] | None:
    """The two halves of tidied text such as `1:DECEASED` or `0 Censored`."""
    found = _LABELLED.fullmatch(text)
    return (float(found["code"]), found["label"]) if found else None


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def decimal_marks(texts: Iterable[str]) -> dict[Mark, str]:
    """The decimal marks that some cell proves, each with such a cell: `1,5` does and `1,500` does not."""
    proven: dict[Mark, str] = {}
    for text in texts:
        if "," in text or "." in text:
            point, comma = _NUMBER["."].fullmatch(text), _NUMBER[","].fullmatch(text)
            if bool(point) != bool(comma):
                proven.setdefault("." if point else ",", text)
    return proven


def label(value: object) -> str:
    """Any cell as tidied text. A whole number has no decimals, whatever its type."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    text = tidy(str(value))
    if not text.isascii() and _FULL_WIDTH_NUMBER.fullmatch(text):
        text = unicodedata.normalize("NFKC", text)
    return text if isinstance(value, str) else text.removesuffix(".0")


def one_or_several(given: object) -> list[object]:
    """The values of a keyword that takes a cell's value, or a list of them."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def key(text: str) -> str:
    """What spellings of one level have in common: not their case, their width or a full stop at the end."""
    return (text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold().removesuffix(".")
