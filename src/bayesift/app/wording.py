"""Messages as the page puts them, and the mistakes that belong beside one of its controls.

In a message, `missing="median"` becomes the choice of that meaning in its menu.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypedDict

import pandas as pd

from bayesift.app.fields import ASKED_OTHERWISE, CONTROLS, FIELDS, SETTING_FIELDS
from bayesift.choices import FAMILY_LISTINGS
from bayesift.data.values import columns
from bayesift.errors import InputError
from bayesift.messages import Fact, InPython, Member, Message, Row, Setting, quote

_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_REQUESTS = {
    "horizon": "the time",
    "times": "the times",
    "by": "the choice of groups",
    "data": "a second cohort",
    "values": "“Values to compare”",
}
"""The keywords of what is asked of a finished result."""
_MEMBERS = {
    "notes": "“Checks”",
    "validate()": "“Validation”",
    "equation()": "equation.csv, among the tables under “Download”",
}


def control_of(keyword: str) -> str:
    return CONTROLS.get(keyword, keyword)


def on_page(fact: Fact) -> str:
    match fact:
        case Setting():
            return _setting(fact)
        case Member(code):
            return _MEMBERS.get(code, f"{code} in Python")
        case Row(number):
            return f"row {number:,} below the column names"
        case InPython(otherwise=otherwise):
            return otherwise
    return str(fact)


def _setting(setting: Setting) -> str:
    keyword, value = setting.keyword, setting.value
    if keyword == "family" and (listing := FAMILY_LISTINGS.get(str(value))):
        menu = FIELDS.get(f"{listing.outcome}_family")
        kind = f"“{FIELDS['kind'].choices[listing.outcome]}”"
        return f"{kind} with “{menu.label}: {listing.label}”" if menu else kind
    if keyword == "expected_size" and value is not None:
        return _setting(Setting("model_prior", "sparse"))
    if keyword == "competing" and value == ():
        return "“None of them”"
    if keyword in _REQUESTS:
        return _REQUESTS[keyword]
    field = FIELDS.get(control_of(keyword))
    if field is None:
        return f"“{ASKED_OTHERWISE[keyword]}”" if keyword in ASKED_OTHERWISE else f"the {keyword.replace('_', ' ')}"
    if value is not None and field.takes in ("offer", "switch"):
        return f"“{field.label}: {field.choices['on']}”"
    if field.takes in ("marks", "candidates") and isinstance(value, tuple):
        return f"“{field.label}: {'; '.join(map(str, value)) or 'none'}”"
    if value is None or isinstance(value, tuple):
        return f"“{field.label}”"
    return f"“{field.label}: {field.choices.get(str(value), value)}”"


def in_words(error: Exception) -> str:
    text = error.message.worded(on_page) if isinstance(error, InputError) else str(error)
    return text[:1].upper() + text[1:]


class Cure(TypedDict):
    """A button beside an error, which enters the value that the message advises."""

    control: str
    value: str
    label: str


def cures(message: Message) -> list[Cure]:
    found = []
    for setting in message.parts():
        if isinstance(setting, Setting) and setting.value is not None:
            control, value = control_of(setting.keyword), setting.value
            typed = ("; ".join(map(str, value)) or "none") if isinstance(value, tuple) else str(value)
            if (field := SETTING_FIELDS.get(control)) and (typed in field.choices or not field.choices):
                found.append(Cure(control=control, value=typed, label=f"Set {_setting(setting)}"))
    return found


class Mistake(InputError):
    """`text` is in the page's words."""

    def __init__(self, control: str, text: str, cures: Sequence[Cure] = ()) -> None:
        super().__init__("{text}", text=text)
        self.control, self.cures = control, cures


def listed(typed: str) -> list[str]:
    """From text such as "999; age=0". "None" is the empty list, which may say more than a blank does."""
    if typed.strip().casefold() == "none":
        return []
    return [part.strip() for part in typed.split(";") if part.strip()]


def times(text: str, control: str, last: float) -> list[float]:
    """From a list such as "365; 1825" or "365,1825", none of which may pass the `last` time."""
    found = []
    for part in filter(None, re.split(r";|,?\s+", text)):
        if _THOUSANDS.fullmatch(part) and int(part.replace(",", "")) <= last:
            found.append(float(part.replace(",", "")))
        elif re.fullmatch(r"[1-9]\d*,\d\d?", part):
            raise Mistake(
                control, f"Write {part.replace(',', '.')} or {part.replace(',', '; ')}: {part} could be either."
            )
        else:
            found += [
                number(own, control, "each time") for own in ([part] if part[:2] == "0," else part.split(",")) if own
            ]
    if not all(0 < time <= last for time in found):
        raise Mistake(control, f"Choose times above 0 and within the follow-up, which ends at {last:,.10g}.")
    return sorted(set(found))


def number(text: str, control: str, what: str, thousands: bool = False) -> float:
    """A typed number or sum of money, read as a file's cell would be: 1.5 and 1,5 are alike.

    1,825 is unclear, unless `thousands` says so or it is in dollars or pounds. No one writes fifty as 50,000.
    """
    thousands = thousands or bool(re.search(r"[$£]|,000$", text.strip()))
    text = re.sub(r"\s*[$£€¥]\s*", "", text.strip()).replace("−", "-")
    if _THOUSANDS.fullmatch(text):
        if thousands:
            return int(text.replace(",", ""))
        raise Mistake(
            control, f"For {what}, write {text.replace(',', '')} or {text.replace(',', '.')}: {text} could be either."
        )
    try:
        plainly = text.isascii() and text.replace(".", "", 1).isdigit() and len(text) < 100
        value = float(text) if plainly else float(columns.numbers(pd.Series([text]))[0])
    except InputError:
        value = float("nan")
    if pd.isna(value):
        instead = f", not {quote(text)}. Write it like 1250 or 12.5" if text else ""
        raise Mistake(control, f"Type a number for {what}{instead}.")
    return int(value) if value.is_integer() and abs(value) < 1e15 else value
