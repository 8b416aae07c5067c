"""The set-up form's controls, in the words that the page and its messages use."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from bayesift import choices


@dataclass(frozen=True)
class Field:
    label: str
    hint: str = ""
    takes: Literal["number", "column", "text", "choice", "switch"] = "number"
    choices: Mapping[str, str] = field(default_factory=dict)
    default: str | None = None
    """None for the library's own default, or else the first choice."""
    only: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The answers to other controls under which this one applies."""
    is_keyword: bool = True
    """Whether it stands for the library's keyword of its name, and so applies only where that is taken."""


def _offered(names: Any, labels: Mapping[str, str], without: tuple[str, ...] = ()) -> dict[str, str]:
    """The library's choices, under the page's labels."""
    return {name: labels.get(name, name.capitalize()) for name in get_args(names) if name not in without}


def _switch(label: str, hint: str, off: str, on: str) -> Field:
    return Field(label, hint, "switch", {"": off, "on": on})


def _family_menu(kind: choices.OutcomeKind) -> Field:
    labels = {name: choices.FAMILY_LISTINGS[name].label for name in choices.families_for(kind)}
    hint = "The negative binomial allows for counts that vary more than Poisson counts do." if kind == "count" else ""
    return Field("Kind of regression", hint, "choice", labels, only={"kind": (kind,), **_POSTERIOR}, is_keyword=False)


_KINDS = _offered(choices.OutcomeKind, {"binary": "Yes or no"})
_PRICED = {"pricing": ("budget", "weigh", "utility")}
_UTILITY = {"pricing": ("utility",)}
_POSTERIOR = {"pricing": ("none", "budget", "weigh")}
_SURVIVAL = {"kind": ("survival",)}
_YES_OR_NO = {"kind": ("binary",)}

PAYOFFS = {
    "true_positive": "Event predicted, and it happens",
    "false_negative": "Event missed",
    "false_positive": "False alarm",
    "true_negative": "No event predicted, and none happens",
}
ROLES = {"candidate": "Candidate", "always": "Always in", "strata": "Strata", "out": "Leave out"}

_QUESTIONS = {
    "kind": Field(
        "What kind of outcome is it?",
        takes="choice",
        choices=_KINDS,
        is_keyword=False,
    ),
    "outcome": Field("Outcome column", takes="column", is_keyword=False),
    "time": Field(
        "Follow-up time",
        "How long each patient was followed, up to the event or the last contact.",
        "column",
        only=_SURVIVAL,
    ),
    "start": Field("Start date", "Follow-up is counted in days from this date.", "column", only=_SURVIVAL),
    "pricing": Field(
        "Should costs count?",
        takes="choice",
        choices={
            "none": "Ignore costs",
            "budget": "Keep to a budget",
            "weigh": "Weigh costs",
            "utility": "Use payoffs",
        },
        is_keyword=False,
    ),
    "budget": Field(
        "Budget", "The most that the chosen variables may cost, per patient.", only={"pricing": ("budget",)}
    ),
    "cap": Field(
        "Budget, if any",
        "Blank lets the payoffs alone decide what is worth collecting.",
        only=_UTILITY,
        is_keyword=False,
    ),
    "cost_weight": Field(
        "Cost weight",
        "1 is the published rule. Smaller lets dearer variables in.",
        default="1",
        only={"pricing": ("weigh",)},
    ),
    "other_cost": Field(
        "Cost of the rest", "For every variable whose own cost is left blank.", only=_PRICED, is_keyword=False
    ),
    "horizon": Field("Predict the event by time", "In the unit of the follow-up time.", only=_SURVIVAL),
    **{
        name: Field(label, f"A {name.replace('_', ' ')}.", only=_UTILITY, is_keyword=False)
        for name, label in PAYOFFS.items()
    },
}

SETTINGS = {
    "Effects": {
        "curves": _switch("Curves", "Whether an effect may bend.", "Straight lines only", "Look for curves"),
        "interactions": _switch(
            "Interactions", "Whether one variable may change another's effect.", "None", "Look for interactions"
        ),
        "varying": _switch(
            "Effects that change with time", "Whether a hazard ratio may grow or fade.", "None", "Look for changes"
        ),
        "formula": Field(
            "Extra terms", "Your own, such as spline(age) + log(bili) + age:sex", "text", is_keyword=False
        ),
    },
    "Rows and missing values": {
        "missing": Field(
            "Missing values",
            takes="choice",
            choices=_offered(
                choices.MissingRule,
                {"impute": "Allow for them", "drop": "Drop incomplete rows", "median": "Fill in the typical value"},
                without=("error",),
            ),
        ),
        "missing_values": Field(
            "Codes for a missing value", "Such as 999, -9. For single columns, age=999; weight=0.", "text"
        ),
        "cluster": Field("Cluster", "If rows come in groups, such as centres, families or two eyes.", "column"),
        "matched": Field("Matched set", "If cases and controls were matched.", "column", only=_YES_OR_NO),
        "entry": Field("Entry time", "If patients came under observation after time 0.", "column"),
        "id": Field("Patient identifier", "If a patient has several rows, one for each period.", "column"),
        "censor_time": Field("Planned end of follow-up", "If it is known for those who had the event.", "column"),
        "trials": Field(
            "Number of trials", "If the outcome counts successes out of several.", "column", only=_YES_OR_NO
        ),
        "offset": Field("Offset", "Such as the logarithm of the time at risk.", "column"),
        "weights": Field("Row counts", "If each row stands for several identical patients.", "column"),
    },
    "Method": {
        **{
            f"{kind}_family": _family_menu(kind)
            for kind in get_args(choices.OutcomeKind)
            if len(choices.families_for(kind)) > 1
        },
        "ties": Field("Tied times", takes="choice", choices=_offered(choices.Ties, {})),
        "evidence": Field(
            "Evidence",
            "How fit is weighed against complexity.",
            "choice",
            _offered(choices.EvidenceName, {"auto": "Automatic", "bic": "BIC", "pimom": "piMOM"}),
        ),
        "model_prior": Field(
            "Model prior",
            "Automatic and Scott–Berger allow for how many variables are tried.",
            "choice",
            _offered(
                choices.ModelPriorName, {"auto": "Automatic", "scott-berger": "Scott–Berger"}, without=("bernoulli",)
            ),
        ),
        "expected_size": Field(
            "Expected number of variables",
            "How many you expect to matter, under the Sparse model prior.",
            default="5",
            only={"model_prior": ("sparse",)},
            is_keyword=False,
        ),
        "max_size": Field("Most variables in a model", "Blank leaves it to the data."),
        "search": Field(
            "Search",
            "Automatic tries every model if that is quick, and otherwise samples.",
            "choice",
            _offered(
                choices.SearchName,
                {
                    "auto": "Automatic",
                    "enumerate": "Every model",
                    "gibbs": "Gibbs sampling",
                    "tempered": "Tempered sampling",
                },
                without=("mc3", "rjmcmc", "two-step"),
            ),
            only=_POSTERIOR,
        ),
        "max_seconds": Field(
            "Time limit, in seconds",
            "Sampling stops then, converged or not. Blank means ten minutes.",
            only={"search": ("auto", "gibbs", "tempered")},
            is_keyword=False,
        ),
        "splits": Field("Random splits", "How many times each model is tested on held-out rows."),
        "seed": Field("Random seed", "The same seed gives the same answer."),
    },
}
"""What the closed panel holds, by heading."""

SETTING_FIELDS = {name: setting for group in SETTINGS.values() for name, setting in group.items()}
FIELDS = _QUESTIONS | SETTING_FIELDS
COLUMN_FIELDS = tuple(name for name, control in FIELDS.items() if control.takes == "column")
