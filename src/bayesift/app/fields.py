"""The set-up form's controls, in the words that the page and its messages use.

A control that stands for one of the library's keywords has that keyword's name.
"""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Field:
    label: str
    hint: str = ""
    choices: dict[str, str] = field(default_factory=dict)
    """The first is the default."""
    default: str = ""

    @property
    def first(self) -> str:
        return next(iter(self.choices), self.default)


FIELDS = {
    "kind": Field(
        "What kind of outcome is it?",
        choices={"cox": "Survival", "binomial": "Yes or no", "count": "Count", "gaussian": "Measurement"},
    ),
    "outcome": Field("Outcome column"),
    "time": Field("Follow-up time", "How long each patient was followed, up to the event or the last contact."),
    "pricing": Field(
        "Should costs count?",
        choices={
            "none": "Ignore costs",
            "budget": "Keep to a budget",
            "weigh": "Weigh costs",
            "utility": "Use payoffs",
        },
    ),
    "budget": Field("Budget", "The most that the chosen variables may cost, per patient."),
    "cap": Field("Budget, if any", "Blank lets the payoffs alone decide what is worth collecting."),
    "cost_weight": Field("Cost weight", "1 is the published rule. Smaller lets dearer variables in.", default="1"),
    "other_cost": Field("Cost of the rest", "For every variable whose own cost is left blank."),
    "true_positive": Field("Event predicted, and it happens"),
    "false_negative": Field("Event missed"),
    "false_positive": Field("False alarm"),
    "true_negative": Field("No event predicted, and none happens"),
    "missing": Field("Missing values", choices={"drop": "Drop incomplete rows", "median": "Fill in the typical value"}),
    "formula": Field("Extra terms", "Curves and interactions, such as spline(age) + log(bili) + age:sex"),
    "family": Field(
        "Model for counts",
        "The negative binomial allows for counts that vary more than Poisson counts do.",
        {"negative-binomial": "Negative binomial", "poisson": "Poisson"},
    ),
    "entry": Field("Entry time", "If patients came under observation after time 0."),
    "id": Field("Patient identifier", "If a patient has several rows, one for each period."),
    "censor_time": Field("Planned end of follow-up", "If it is known for those who had the event."),
    "trials": Field("Number of trials", "If the outcome counts successes out of several."),
    "offset": Field("Offset", "Such as the logarithm of the time at risk."),
    "weights": Field("Row counts", "If each row stands for several identical patients."),
    "ties": Field("Tied times", choices={"efron": "Efron", "breslow": "Breslow"}),
    "evidence": Field(
        "Evidence",
        "How fit is weighed against complexity.",
        {"conventional": "Conventional", "robust": "Robust", "bic": "BIC", "pimom": "piMOM"},
    ),
    "model_prior": Field(
        "Model prior",
        "Scott–Berger allows for how many variables are tried.",
        {"scott-berger": "Scott–Berger", "uniform": "Uniform", "sparse": "Sparse"},
    ),
    "expected_size": Field("Expected number of variables", "How many you expect to matter.", default="5"),
    "max_size": Field("Most variables in a model", "Blank leaves it to the data."),
    "search": Field(
        "Search",
        "Automatic tries every model if that is quick, and otherwise samples.",
        {"auto": "Automatic", "enumerate": "Every model", "gibbs": "Gibbs sampling", "tempered": "Tempered sampling"},
    ),
    "splits": Field("Random splits", "How many times each model is tested on held-out rows.", default="100"),
    "seed": Field("Random seed", "The same seed gives the same answer.", default="0"),
}
PAYOFFS = ("true_positive", "false_negative", "false_positive", "true_negative")
COLUMN_FIELDS = ("outcome", "time", "entry", "id", "censor_time", "trials", "offset", "weights")
ROLES = {"candidate": "Candidate", "always": "Always in", "strata": "Strata", "out": "Leave out"}
