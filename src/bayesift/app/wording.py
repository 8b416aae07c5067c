"""The facts in a message as the page puts them: `missing="median"` is the choice of that meaning in its menu."""

from __future__ import annotations

from bayesift.app.fields import ASKED_OTHERWISE, CONTROLS, FIELDS
from bayesift.choices import FAMILY_LISTINGS
from bayesift.errors import InputError
from bayesift.messages import Fact, InPython, Member, Row, Setting

_REQUESTS = {
    "horizon": "the time",
    "times": "the times",
    "by": "“Rows to leave out in turn”",
    "data": "a second cohort",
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
