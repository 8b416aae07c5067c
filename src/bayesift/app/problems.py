"""Mistakes: which control each concerns, and the library's advice in the page's words."""

from __future__ import annotations

import re
from collections.abc import Mapping

import pandas as pd

from bayesift.app.fields import FIELDS
from bayesift.data.names import quote
from bayesift.data.values import columns
from bayesift.errors import InputError

_CONTROLS = {name: (name, field.label) for name, field in FIELDS.items()} | {
    "event": ("outcome", FIELDS["outcome"].label),
    "response": ("outcome", FIELDS["outcome"].label),
    "event_value": ("event_value", "Which value means the event?"),
    "terms": ("formula", FIELDS["formula"].label),
    "always": ("variables", "Always in"),
    "strata": ("variables", "Strata"),
    "exclude": ("variables", "Leave out"),
    "categorical": ("variables", "Treat as categories"),
    "costs": ("variables", "Cost"),
    "sheet": ("data", "Sheet"),
    "Sparse": ("model_prior", "Model prior: Sparse"),
}
"""For each of the library's keywords, the control that sets it and that control's name on the page."""
_CHOICES = {
    (name, value): f"{field.label}: {label}" for name, field in FIELDS.items() for value, label in field.choices.items()
} | {("family", value): FIELDS["kind"].choices[value] for value in ("gaussian", "binomial")}
_KEYWORD = "|".join(_CONTROLS)
_QUOTED = r"(?<!\w)'[^\n]*?'(?!\w)"
_ADVICE = re.compile(
    rf"""(?:
        `(?:bs\.)?(?P<named>{_KEYWORD})(?:\([^`]*\))?`
      | (?P<tick>`?)\b(?P<keyword>{_KEYWORD})=(?P<value>["'][\w-]+["']|\[[^]]*\]|[\w.]*\w(?:\([^()]*\))?)(?P=tick)
    )(?:[ ]\(--[^()]*\))?
    | {_QUOTED}""",
    re.VERBOSE,
)
_TOPICS = {
    "budget": "budget",
    "payoff": "payoffs",
    "missing values": "missing",
    "formula": "formula",
    "cost": "variables",
    "enumerat": "search",
    "splits": "splits",
}


class Problem(InputError):
    """A mistake, and the control to show it beside."""

    def __init__(self, control: str, message: str) -> None:
        super().__init__(message)
        self.control = control


def plain(text: str) -> str:
    """Advice such as `missing="median"` as the choice on the page. Quoted text is the user's, and stays."""

    def reword(match: re.Match[str]) -> str:
        keyword = match["named"] or match["keyword"]
        if keyword is None:
            return match[0]
        value = (match["value"] or "").strip("\"'")
        label = _CONTROLS[keyword][1]
        if value and not value.startswith("["):
            label = _CHOICES.get((keyword, value), f"{label}: {value}")
        return f"“{label}”"

    return _ADVICE.sub(reword, text)


def locate(error: InputError, chosen: Mapping[str, str], formula: str = "") -> Problem:
    """The library's complaint, beside the control that it is about. `chosen` has the outcome's columns."""
    message = str(error)
    quoted, words = re.findall(_QUOTED, message), re.sub(_QUOTED, "", message)
    keywords = [k for match in _ADVICE.finditer(message) if (k := match["named"] or match["keyword"])]
    controls = [
        *(_CONTROLS[keyword][0] for keyword in keywords[:1] if message.startswith(f"`{keyword}`")),
        *(control for topic, control in _TOPICS.items() if topic in words.split(". ")[0].casefold()),
        *(control for control, column in chosen.items() if quote(column) in quoted[:1]),
        *(["formula"] if quoted and formula and quoted[0][1:-1] in formula else []),
        *(_CONTROLS[keyword][0] for keyword in keywords),
        *(["variables"] if words.startswith(("Column", "There is no column")) else []),
        "run",
    ]
    return Problem(controls[0], plain(message))


def number(text: str, control: str, what: str) -> float:
    """A typed number, read as a file's cell would be: 1.5 and 1,5 are alike."""
    try:
        plainly = text.isascii() and text.replace(".", "", 1).isdigit() and len(text) < 100
        value = float(text) if plainly else float(columns.numbers(pd.Series([text]))[0])
    except InputError:
        value = float("nan")
    if value != value:
        instead = f", not {quote(text)}. Write it like 1250 or 12.5" if text.strip() else ""
        raise Problem(control, f"Type a number for {what}{instead}.")
    return int(value) if value.is_integer() and abs(value) < 1e15 else value
