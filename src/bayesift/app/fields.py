"""The set-up form's controls, in the words that the page and its messages use.

Each of the library's keywords gets a control in the closed panel from its declaration, unless the page asks for it in
another way.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import get_args

from bayesift import choices
from bayesift.options import KEYWORDS, Keyword, Topic, ValueKind


@dataclass(frozen=True)
class Field:
    label: str
    hint: str = ""
    takes: ValueKind = "number"
    choices: Mapping[str, str] = field(default_factory=dict)
    default: str = ""
    """What it holds until something is guessed or entered."""
    only: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The answers to other controls under which this one applies."""
    keyword: str | None = None
    """The library's keyword that it stands for. It then applies only where that is taken."""
    follows: str | None = None
    """The control that must be filled in before this one applies."""


def _menu(label: str, labels: Mapping[str, str], hint: str = "") -> Field:
    return Field(label, hint, "choice", labels, default=next(iter(labels)))


def _declared() -> dict[str, Keyword]:
    """Where two analyses have a keyword of one name, the page uses the words of the first."""
    found: dict[str, Keyword] = {}
    for keywords in KEYWORDS.values():
        found = keywords | found
    return found


_DECLARED = _declared()


def _field(name: str) -> Field:
    """The control of one of the library's keywords."""
    keyword = _DECLARED[name]
    option = keyword.option
    labels = {choice: option.menu.get(choice, choice.capitalize()) for choice in keyword.choices}
    default = str(keyword.default) if type(keyword.default) in (str, int, float) else ""
    if option.takes in ("offer", "switch"):
        labels = {"": option.menu.get("off", "No"), "on": option.menu.get("on", "Yes")}
        labels = {"auto": "Automatic", **labels} if default == "auto" else labels
        default = "on" if keyword.default is True else default
    hint = option.hint if option.label else option.help
    if option.takes in ("candidates", "values"):
        hint += " Put semicolons between several, or type none."
    return Field(
        label=option.label or name.replace("_", " ").capitalize(),
        hint=hint,
        takes="column" if option.takes == "groups" else option.takes,
        choices={choice: label for choice, label in labels.items() if label is not None},
        default=default,
        only={"kind": (option.outcome,)} if option.outcome else {},
        keyword=name,
    )


def _family_menu(kind: choices.OutcomeKind) -> Field:
    labels = {name: choices.FAMILY_LISTINGS[name].label for name in choices.families_for(kind)}
    hint = choices.OUTCOME_LISTINGS[kind].on_families
    return replace(_menu("Kind of regression", labels, hint), only={"kind": (kind,), **_POSTERIOR})


_KINDS = {kind: choices.OUTCOME_LISTINGS[kind].label for kind in get_args(choices.OutcomeKind)}
_PRICINGS = {"none": "Ignore costs", "budget": "Keep to a budget", "weigh": "Weigh costs", "utility": "Use payoffs"}
_PRICED = {"pricing": ("budget", "weigh", "utility")}
_UTILITY = {"pricing": ("utility",)}
_POSTERIOR = {"pricing": ("none", "budget", "weigh")}

PAYOFFS = {
    "true_positive": "Event predicted, and it happens",
    "false_negative": "Event missed",
    "false_positive": "False alarm",
    "true_negative": "No event predicted, and none happens",
}
ROLES = {"candidate": "Candidate", "always": "Always in", "strata": "Strata", "out": "Leave out"}

_QUESTIONS = {
    "kind": _menu("What kind of outcome is it?", _KINDS),
    "outcome": Field("Outcome column", takes="column"),
    "time": _field("time"),
    "start": _field("start"),
    "order": replace(_field("order"), hint="If they are words. Put semicolons between them."),
    "pricing": _menu("Should costs count?", _PRICINGS),
    "budget": replace(_field("budget"), only={"pricing": ("budget",)}),
    "cap": Field("Budget, if any", "Blank lets the payoffs alone decide what is worth collecting.", only=_UTILITY),
    "cost_weight": replace(_field("cost_weight"), default="1", only={"pricing": ("weigh",)}),
    "other_cost": Field("Cost of the rest", "For every variable whose own cost is left blank.", only=_PRICED),
    "horizon": _field("horizon"),
    **{name: Field(label, f"A {name.replace('_', ' ')}.", only=_UTILITY) for name, label in PAYOFFS.items()},
}

CONTROLS = {
    "event": "outcome",
    "response": "outcome",
    "terms": "formula",
    "family": "kind",
    "distribution": "survival_family",
}
"""The keywords whose control has another name."""
ASKED_OTHERWISE = {
    "event_value": "Which value means the event?",
    "competing": "Which values are other causes?",
    "always": ROLES["always"],
    "strata": ROLES["strata"],
    "exclude": ROLES["out"],
    "categorical": "Treat as categories",
    "costs": "Cost",
    "payoffs": "Use payoffs",
    "sheet": "Sheet",
    "encoding": "Text encoding",
}
"""The keywords that are set by something other than a field, with the page's words for that."""
_NOT_ASKED = ("validation_share", "jobs", "progress")

_ROWS = "Rows and missing values"
_HEADINGS: dict[Topic, str] = {"Effects": "Effects", "Outcome": _ROWS, "Candidates": _ROWS, "Rows": _ROWS}
"""All other topics are under "Method"."""
_PARAMETERS = {
    "model_prior": {
        "expected_size": Field(
            "Expected number of variables",
            "How many you expect to matter, under the Sparse model prior.",
            default="5",
            only={"model_prior": ("sparse",)},
        )
    },
    "search": {
        "max_seconds": Field(
            "Time limit, in seconds",
            "Sampling stops then, converged or not. Blank means ten minutes.",
            only={"search": ("auto", "gibbs", "tempered")},
        )
    },
}
"""The settings of some choices, each of which is shown after its keyword."""


def _controls(keyword: Keyword) -> Iterator[tuple[str, Field]]:
    """A keyword's own control, and those that go with it."""
    name, first = keyword.name, _field(keyword.name)
    # Payoffs have searches of their own, which the page does not offer.
    yield name, replace(first, only=_POSTERIOR) if name == "search" else first
    yield from _PARAMETERS.get(name, {}).items()
    if keyword.option.takes == "groups":
        hint, previous = "If it takes several columns to tell the groups apart.", name
        for ordinal in ("second", "third"):
            control = f"{name}_{ordinal}"
            yield control, replace(first, label=f"{first.label}, {ordinal} column", hint=hint, follows=previous)
            previous = control


def _panel() -> dict[str, dict[str, Field]]:
    kinds = [kind for kind in get_args(choices.OutcomeKind) if len(choices.families_for(kind)) > 1]
    panel: dict[str, dict[str, Field]] = {
        "Effects": {},
        _ROWS: {},
        "Method": {f"{kind}_family": _family_menu(kind) for kind in kinds},
    }
    elsewhere = {*_QUESTIONS, *CONTROLS, *ASKED_OTHERWISE, *_NOT_ASKED}
    for keyword in sorted(_DECLARED.values(), key=lambda keyword: keyword.order):
        if keyword.name not in elsewhere:
            panel[_HEADINGS.get(keyword.option.topic, "Method")].update(_controls(keyword))
    panel["Effects"]["formula"] = Field("Extra terms", "Your own, such as spline(age) + log(bili) + age:sex", "terms")
    return panel


SETTINGS = _panel()
"""What the closed panel holds, by heading."""
SETTING_FIELDS = {name: setting for group in SETTINGS.values() for name, setting in group.items()}
FIELDS = _QUESTIONS | SETTING_FIELDS
COLUMN_FIELDS = tuple(name for name, control in FIELDS.items() if control.takes == "column")
