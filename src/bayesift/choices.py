"""The values that each keyword of a choice takes. Nothing is imported here, so that `--help` can list them quickly."""

from typing import TYPE_CHECKING, Literal, NamedTuple

OutcomeKind = Literal["survival", "binary", "count", "measurement"]


class OutcomeListing(NamedTuple):
    """What the app and the command line need to know of a kind of outcome."""

    label: str
    example: str
    analysis: Literal["cox", "glm"]
    predicts: Literal["curve", "probability", "mean", "log ratio"]
    has_times: bool = False
    has_events: bool = False
    """Whether some of its values mean an event, whose risk is then predicted."""


OUTCOME_LISTINGS = {
    "survival": OutcomeListing(
        "Survival", "The time until an event, such as death", "cox", "curve", has_times=True, has_events=True
    ),
    "binary": OutcomeListing("Yes or no", "Whether something happened", "glm", "probability", has_events=True),
    "count": OutcomeListing("Count", "How many times it happened", "glm", "mean"),
    "measurement": OutcomeListing("Measurement", "A quantity, such as blood pressure", "glm", "mean"),
    "matched": OutcomeListing("Matched sets", "Who in each set is the case", "glm", "log ratio"),
}


class FamilyListing(NamedTuple):
    """What a menu needs to know of a family. All else is in the module of its name under `families/`."""

    outcome: OutcomeKind | Literal["matched"]
    label: str


FAMILY_LISTINGS = {
    "cox": FamilyListing("survival", "Cox"),
    "binomial": FamilyListing("binary", "Logistic"),
    "negative-binomial": FamilyListing("count", "Negative binomial"),
    "poisson": FamilyListing("count", "Poisson"),
    "gaussian": FamilyListing("measurement", "Gaussian"),
    "matched": FamilyListing("matched", "Conditional logistic"),
}
"""For each kind of outcome, the app chooses the first family unless told otherwise. No menu offers the last,
which the keyword of its name chooses."""


def outcome_of(family: str) -> OutcomeListing:
    return OUTCOME_LISTINGS[FAMILY_LISTINGS[family].outcome]


def families_for(*outcomes: OutcomeKind) -> tuple[str, ...]:
    return tuple(name for name, listing in FAMILY_LISTINGS.items() if listing.outcome in outcomes)


if TYPE_CHECKING:
    GlmFamily = str
else:
    GlmFamily = Literal[families_for("binary", "count", "measurement")]
Ties = Literal["efron", "breslow"]
MissingRule = Literal["impute", "drop", "median", "error"]
EvidenceName = Literal["auto", "conventional", "adaptive", "robust", "bic", "pimom"]
NullHazard = Literal["breslow", "weibull"]
ModelPriorName = Literal["auto", "scott-berger", "uniform", "bernoulli", "sparse"]
SearchName = Literal["auto", "enumerate", "gibbs", "mc3", "rjmcmc", "tempered", "two-step"]
UtilitySearch = Literal["auto", "enumerate", "annealing", "genetic", "tabu"]
ModelChoice = Literal["average", "best", "median", "full"]
