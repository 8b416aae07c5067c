"""The values that each keyword of a choice takes. Nothing is imported here, so that `--help` can list them quickly."""

from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

OutcomeKind = Literal["survival", "binary", "grade", "count", "measurement"]


class OutcomeListing(NamedTuple):
    """What the app and the command line need to know of a kind of outcome."""

    label: str
    example: str
    predicts: Literal["curve", "probability", "grades", "mean", "log ratio"]
    has_times: bool = False
    has_events: bool = False
    """Whether some of its values mean an event, whose risk is then predicted."""
    on_families: str = ""
    """What helps to choose among its families."""


OUTCOME_LISTINGS = {
    "survival": OutcomeListing(
        "Survival",
        "The time until an event, such as death",
        "curve",
        has_times=True,
        has_events=True,
        on_families="Cox assumes no shape for the hazard. The others can extrapolate, and take intervals.",
    ),
    "binary": OutcomeListing("Yes or no", "Whether something happened", "probability", has_events=True),
    "grade": OutcomeListing("Grade", "A step on an ordered scale, such as a pain score", "grades"),
    "count": OutcomeListing(
        "Count",
        "How many times it happened",
        "mean",
        on_families="The negative binomial allows for counts that vary more than Poisson counts do.",
    ),
    "measurement": OutcomeListing(
        "Measurement",
        "A quantity, such as blood pressure",
        "mean",
        on_families="The gamma suits amounts above 0 whose spread grows with their mean, such as costs.",
    ),
    "matched": OutcomeListing("Matched sets", "Who in each set is the case", "log ratio"),
}


class FamilyListing(NamedTuple):
    """What a menu needs to know of a family. All else is in its class."""

    outcome: OutcomeKind | Literal["matched"]
    label: str
    source: str
    """The module under `families/`, and the class."""
    analysis: Literal["cox", "parametric", "glm"] = "glm"


FAMILY_LISTINGS = {
    "cox": FamilyListing("survival", "Cox", "cox.Cox", "cox"),
    "weibull": FamilyListing("survival", "Weibull", "parametric.Weibull", "parametric"),
    "lognormal": FamilyListing("survival", "Lognormal", "parametric.Lognormal", "parametric"),
    "loglogistic": FamilyListing("survival", "Log-logistic", "parametric.LogLogistic", "parametric"),
    "binomial": FamilyListing("binary", "Logistic", "binomial.Binomial"),
    "ordinal": FamilyListing("grade", "Proportional odds", "ordinal.Ordinal"),
    "negative-binomial": FamilyListing("count", "Negative binomial", "negative_binomial.NegativeBinomial"),
    "poisson": FamilyListing("count", "Poisson", "poisson.Poisson"),
    "gaussian": FamilyListing("measurement", "Gaussian", "gaussian.Gaussian"),
    "gamma": FamilyListing("measurement", "Gamma", "gamma.Gamma"),
    "matched": FamilyListing("matched", "Conditional logistic", "matched.Matched"),
}
"""For each kind of outcome, the app chooses the first family unless told otherwise. No menu offers the last,
which the keyword of its name chooses."""


def outcome_of(family: str) -> OutcomeListing:
    return OUTCOME_LISTINGS[FAMILY_LISTINGS[family].outcome]


def families_for(*outcomes: OutcomeKind) -> tuple[str, ...]:
    return tuple(name for name, listing in FAMILY_LISTINGS.items() if listing.outcome in outcomes)


def keyword_for(family: str) -> dict[str, str]:
    """What its analysis must be told in order to use a family."""
    listing = FAMILY_LISTINGS[family]
    keyword = {"glm": "family", "parametric": "distribution"}.get(listing.analysis)
    return {keyword: family} if keyword and listing.outcome in get_args(OutcomeKind) else {}


if TYPE_CHECKING:
    GlmFamily = str
    Distribution = str
else:
    GlmFamily = Literal[tuple(name for name in FAMILY_LISTINGS if "family" in keyword_for(name))]
    Distribution = Literal[tuple(name for name in FAMILY_LISTINGS if "distribution" in keyword_for(name))]
Ties = Literal["efron", "breslow"]
MissingRule = Literal["impute", "drop", "median", "error"]
EvidenceName = Literal["auto", "conventional", "adaptive", "robust", "bic", "pimom"]
NullHazard = Literal["breslow", "weibull"]
ModelPriorName = Literal["auto", "scott-berger", "uniform", "bernoulli", "sparse"]
SearchName = Literal["auto", "enumerate", "gibbs", "mc3", "rjmcmc", "tempered", "two-step"]
UtilitySearch = Literal["auto", "enumerate", "annealing", "genetic", "tabu"]
ModelChoice = Literal["average", "best", "median", "full"]
