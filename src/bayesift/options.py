"""Every keyword of `cox`, `parametric`, `glm` and `maximize_utility`, declared once.

A keyword is a field of one of the classes below: its type, its `Option` and its default. It applies wherever its class
is inherited, and the code that uses it reads it as an attribute. Python's signatures and docstrings, the command
line's flags, the app's controls and the estimators' parameters are all made from these fields, and `KEYWORDS` lists
them. Nothing numerical is imported here, so that `--help` stays quick.
"""

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, Protocol, TypeVar, dataclass_transform, get_args, get_origin

from bayesift.choices import (
    Distribution,
    EvidenceName,
    GlmFamily,
    MissingRule,
    ModelPriorName,
    OutcomeKind,
    SearchName,
    Ties,
    UtilitySearch,
)

Topic = Literal["Outcome", "Candidates", "Effects", "Rows", "Costs", "Method", "Search", "Running"]
"""The headings under which keywords are listed, in their order."""

ValueKind = Literal[
    "column",  # One column, which is then no candidate.
    "groups",  # One or more columns, whose combinations are groups of rows.
    "candidates",  # The names of some candidates.
    "terms",  # Names, or a formula.
    "offer",  # All the candidates, none, or those named.
    "values",  # Values of the outcome's column.
    "marks",  # What stands for a missing cell.
    "choice",  # One of the names in the type's `Literal`.
    "switch",
    "number",
    "integer",
    "table",
    "payoffs",
]

Names = str | Sequence[str] | None
Class = TypeVar("Class")


class Configured(Protocol):
    """An evidence, a model prior or a search with settings of its own, such as `Bic(window=20)`."""

    @property
    def name(self) -> str: ...


@dataclass(frozen=True)
class Option:
    """What is said of a keyword, beside its type and its default."""

    topic: Topic
    takes: ValueKind
    help: str
    """For Python and the command line alike. Other keywords are named in backticks."""
    in_python: str = ""
    """What only Python's help adds."""
    label: str = ""
    hint: str = ""
    """The app's words above and below the control. Without a label, it uses the keyword and its help."""
    menu: Mapping[str, str | None] = field(default_factory=dict)
    """The app's words for those choices whose names will not do, or for "off" and "on". None hides a choice."""
    outcome: OutcomeKind | None = None
    """The one kind of outcome that it suits, if its analysis takes others too."""
    at_least: float | None = None
    may_be_empty: bool = False
    """Whether an empty list says something that leaving the keyword out does not."""
    place: int = field(default_factory=itertools.count().__next__)
    """Within a topic, keywords are listed in the order of their declarations."""


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def keywords(cls: type[Class]) -> type[Class]:
    """Makes a dataclass of keywords. It leaves printing and equality alone, since the estimators have their own."""
    return dataclass(kw_only=True, repr=False, eq=False)(cls)


@keywords
class CandidateOptions:
    """Which columns may explain the outcome, and how they are read. Every analysis and estimator takes these."""

    terms: Annotated[
        Names,
        Option(
            "Candidates",
            "terms",
            'The candidates: columns, or a formula such as "spline(age) + log(bili) + bili:sex". By default, every '
            "other column.",
        ),
    ] = None
    always: Annotated[Names, Option("Candidates", "candidates", "Terms that are in every model.")] = None
    exclude: Annotated[Names, Option("Candidates", "candidates", "Columns to leave out.")] = None
    categorical: Annotated[Names, Option("Candidates", "candidates", "Numeric columns to treat as factors.")] = None
    missing: Annotated[
        MissingRule,
        Option(
            "Rows",
            "choice",
            "Whether to impute gaps as unknowns of the posterior, drop incomplete rows, fill in the median or "
            "commonest level, or stop with an error.",
            label="Missing values",
            menu={
                "impute": "Allow for them",
                "drop": "Drop incomplete rows",
                "median": "Fill in the typical value",
                "error": None,
            },
        ),
    ] = "impute"
    missing_values: Annotated[
        object,
        Option(
            "Rows",
            "marks",
            "Further marks of a missing cell, such as 999. Giving it empty, or a column with no mark, says that values "
            "which stand apart are real.",
            in_python="A list for every column, or a mapping from a column to its list.",
            label="Codes for a missing value",
            hint="Such as 999, -9. For single columns, age=999; weight=0. For one whose values are all real, dose=.",
            may_be_empty=True,
        ),
    ] = None


@keywords
class ModelOptions:
    """What a model may hold beside the candidates, and may cost. Every analysis and estimator takes these."""

    curves: Annotated[
        bool | Names,
        Option(
            "Effects",
            "offer",
            "Offer `curve(x)`, the part of a numeric candidate's effect that a straight line misses.",
            label="Curves",
            hint="Whether an effect may bend.",
            menu={"off": "Straight lines only", "on": "Look for curves"},
        ),
    ] = False
    interactions: Annotated[
        bool | Names,
        Option(
            "Effects",
            "offer",
            "Offer `a:b` for pairs of candidates. One name is paired with all the others.",
            label="Interactions",
            hint="Whether one variable may change another's effect.",
            menu={"off": "None", "on": "Look for interactions"},
        ),
    ] = False
    costs: Annotated[
        object,
        Option(
            "Costs",
            "table",
            "Each column's cost: a table with the columns variable and cost, and optionally group and group_cost.",
            in_python="A mapping from columns to costs will do.",
        ),
    ] = None
    budget: Annotated[
        float | None,
        Option(
            "Costs",
            "number",
            "The most that a model may cost.",
            label="Budget",
            hint="The most that the chosen variables may cost, per patient.",
        ),
    ] = None


@keywords
class HazardOptions:
    """For `cox` and its estimator."""

    varying: Annotated[
        bool | Names,
        Option(
            "Effects",
            "offer",
            "Offer `varying(x)`, a hazard ratio that changes with time.",
            label="Effects that change with time",
            hint="Whether a hazard ratio may grow or fade.",
            menu={"off": "None", "on": "Look for changes"},
        ),
    ] = False
    ties: Annotated[Ties, Option("Method", "choice", "How tied event times are treated.", label="Tied times")] = "efron"


@keywords
class PosteriorOptions:
    """The priors and the search, for every posterior."""

    informative: Annotated[
        Names,
        Option(
            "Effects",
            "candidates",
            "Columns whose blank may itself be news. Each is offered `missing(x)`. Giving it, even empty, also says "
            "that any other blank is merely unknown.",
            label="Blanks that are news",
            hint="Such as a test that is ordered only for the sick.",
            may_be_empty=True,
        ),
    ] = None
    evidence: Annotated[
        EvidenceName | Configured,
        Option(
            "Method",
            "choice",
            "The prior on coefficients. The automatic one is conventional or, where the free terms outnumber the "
            "events and there is no `background`, adaptive.",
            in_python="Or one of their classes with its settings, such as `Bic(window=20)`.",
            label="Evidence",
            hint="How fit is weighed against complexity.",
            menu={"auto": "Automatic", "bic": "BIC", "pimom": "piMOM"},
        ),
    ] = "auto"
    background: Annotated[
        bool | Literal["auto"],
        Option(
            "Method",
            "switch",
            "Whether every candidate also has a small effect, as in ridge regression. A term's probability is then "
            "that it stands out. Unless you say, there is one where the free terms outnumber the events.",
            in_python='Give True, False or "auto".',
            label="Background of small effects",
            hint="Automatic has one if there are more variables than events.",
        ),
    ] = "auto"
    model_prior: Annotated[
        ModelPriorName | Configured,
        Option(
            "Method",
            "choice",
            "The prior on models. The automatic one is Scott-Berger, or sparse where the free terms outnumber the "
            "events, under a `background` or the adaptive evidence.",
            in_python="The last two take a number, so give them as `Bernoulli(0.2)` or `Sparse(5)`.",
            label="Model prior",
            hint="Automatic and Scott–Berger allow for how many variables are tried.",
            menu={"auto": "Automatic", "scott-berger": "Scott–Berger", "bernoulli": None},
        ),
    ] = "auto"
    max_size: Annotated[
        int | None,
        Option(
            "Method",
            "integer",
            "The most free terms in a model.",
            label="Most variables in a model",
            hint="Blank leaves it to the data.",
            at_least=0,
        ),
    ] = None
    cost_weight: Annotated[
        float | None,
        Option(
            "Costs",
            "number",
            "How much costs count against a model. 1 by default, or 0 with a budget.",
            label="Cost weight",
            hint="1 is the published rule. Smaller lets dearer variables in.",
            at_least=0,
        ),
    ] = None
    search: Annotated[
        SearchName | Configured,
        Option(
            "Search",
            "choice",
            "How to go through the models. The automatic search enumerates when that takes seconds.",
            in_python="Or a class with its settings, such as `Gibbs(tolerance=0.005)`.",
            label="Search",
            hint="Automatic tries every model if that is quick, and otherwise samples.",
            menu={
                "auto": "Automatic",
                "enumerate": "Every model",
                "gibbs": "Gibbs sampling",
                "tempered": "Tempered sampling",
                **dict.fromkeys(("mc3", "rjmcmc", "two-step")),
            },
        ),
    ] = "auto"


@keywords
class ClusterOptions:
    """For every posterior."""

    cluster: Annotated[
        Names,
        Option(
            "Rows",
            "groups",
            "The column whose rows share an effect, such as a centre, a family or a patient with two eyes. With "
            "several columns, each combination is a cluster.",
            label="Cluster",
            hint="If rows come in groups, such as centres, families or two eyes.",
        ),
    ] = None


@keywords
class RunOptions:
    """For every analysis. The estimators have scikit-learn's names for these."""

    seed: Annotated[
        int,
        Option(
            "Running",
            "integer",
            "Fixes the answer, whatever `jobs` is.",
            label="Random seed",
            hint="The same seed gives the same answer.",
            at_least=0,
        ),
    ] = 0
    jobs: Annotated[int | None, Option("Running", "integer", "How many cores to use. By default, all.")] = None
    progress: Annotated[
        bool | Callable[[float, str], object] | None,
        Option(
            "Running",
            "switch",
            "Whether to show a progress bar on long work. By default, where someone can see it.",
            in_python="Or a function of the share done and a label.",
        ),
    ] = None


@keywords
class _FollowUpOptions:
    """For `cox` and `parametric`, and for `maximize_utility` with a time to an event."""

    competing: Annotated[
        object,
        Option(
            "Outcome",
            "values",
            "The values of `event` that are other causes, which rule the event out. An empty list makes them "
            "censoring. Needed unless the values beside the event plainly mean censored or dead.",
            outcome="survival",
            may_be_empty=True,
        ),
    ] = None
    start: Annotated[
        object,
        Option(
            "Outcome",
            "column",
            "Where `time` holds dates: the column of dates, or one date, from which follow-up runs, in days.",
            label="Start date",
            hint="Follow-up is counted in days from this date.",
            outcome="survival",
        ),
    ] = None


@keywords
class _SurvivalOnlyOptions:
    time: Annotated[
        str,
        Option(
            "Outcome",
            "column",
            "The column of follow-up times.",
            label="Follow-up time",
            hint="How long each patient was followed, up to the event or the last contact.",
            outcome="survival",
        ),
    ]
    event: Annotated[str, Option("Outcome", "column", "The column that says whether follow-up ended in the event.")]
    entry: Annotated[
        str | None,
        Option(
            "Rows",
            "column",
            "The column of entry times, for delayed entry or start-stop rows.",
            label="Entry time",
            hint="If patients came under observation after time 0.",
        ),
    ] = None
    censor_time: Annotated[
        str | None,
        Option(
            "Rows",
            "column",
            "The column of times at which follow-up would have ended without the event.",
            label="Planned end of follow-up",
            hint="If it is known for those who had the event.",
        ),
    ] = None


@keywords
class _RiskSetOptions:
    strata: Annotated[
        Names, Option("Rows", "groups", "Columns whose combinations each have their own baseline hazard.")
    ] = None
    id: Annotated[
        str | None,
        Option(
            "Rows",
            "column",
            "The column that names the subject of start-stop rows. Subjects with repeated events are clusters.",
            label="Patient identifier",
            hint="If a patient has several rows, one for each period.",
        ),
    ] = None


@keywords
class _IntervalOptions:
    after: Annotated[
        str | None,
        Option(
            "Outcome",
            "column",
            "For events that are seen only at visits: the column of times at which each row was last known to be free "
            "of the event, which then lies between that and `time`. A blank means an exact time.",
            label="Last seen free of the event",
            hint="If the event is only known to lie between this time and the follow-up time.",
        ),
    ] = None


@keywords
class _ResponseOnlyOptions:
    response: Annotated[str, Option("Outcome", "column", "The column of outcomes.")]
    order: Annotated[
        object,
        Option(
            "Outcome",
            "values",
            "The grades of an ordinal response, from the lowest to the highest. Numbers, labelled codes and ordered "
            "categories have an order already.",
            label="Grades, from lowest to highest",
            hint="If they are words.",
            outcome="grade",
        ),
    ] = None
    matched: Annotated[
        str | None,
        Option(
            "Rows",
            "column",
            "The column that names each matched set of cases and controls, for conditional logistic regression.",
            label="Matched set",
            hint="If cases and controls were matched.",
            outcome="binary",
        ),
    ] = None
    trials: Annotated[
        str | None,
        Option(
            "Rows",
            "column",
            "The column of trials, where a binomial response counts successes.",
            label="Number of trials",
            hint="If the outcome counts successes out of several.",
            outcome="binary",
        ),
    ] = None
    offset: Annotated[
        str | None,
        Option(
            "Rows",
            "column",
            "A column that is added to the linear predictor, such as the log of exposure.",
            label="Offset",
            hint="Such as the logarithm of the time at risk.",
        ),
    ] = None


@keywords
class TableOptions(CandidateOptions):
    """The table, and what every analysis is told of it."""

    data: object = field(kw_only=False)
    event_value: Annotated[
        object,
        Option(
            "Outcome",
            "values",
            "The value, or values, that mean the event, unless the column is 0/1, true/false or yes/no.",
        ),
    ] = None
    weights: Annotated[
        str | None,
        Option(
            "Rows",
            "column",
            "A column of whole-number frequency weights.",
            label="Row counts",
            hint="If each row stands for several identical patients.",
        ),
    ] = None


@keywords
class _TimeOptions(_SurvivalOnlyOptions, _FollowUpOptions, ClusterOptions, TableOptions):
    """What every analysis of a time to an event is told of its table."""


@keywords
class SurvivalOptions(_TimeOptions, _RiskSetOptions, _IntervalOptions):
    """How a table with a time to an event is read."""


@keywords
class ResponseOptions(_ResponseOnlyOptions, ClusterOptions, TableOptions):
    """How a table with the response of a GLM is read."""


@keywords
class CoxOptions(_TimeOptions, _RiskSetOptions, ModelOptions, HazardOptions, PosteriorOptions, RunOptions):
    """The arguments of `cox`."""


@keywords
class ParametricOptions(_TimeOptions, _IntervalOptions, ModelOptions, PosteriorOptions, RunOptions):
    """The arguments of `parametric`."""

    distribution: Annotated[Distribution, Option("Outcome", "choice", "The distribution of the times.")] = "weibull"


@keywords
class GlmOptions(ResponseOptions, ModelOptions, PosteriorOptions, RunOptions):
    """The arguments of `glm`."""

    family: Annotated[GlmFamily, Option("Outcome", "choice", "The distribution of the response.")] = "binomial"


@keywords
class UtilityOptions(TableOptions, _FollowUpOptions, ModelOptions, RunOptions):
    """The arguments of `maximize_utility`. A name that `cox` or `glm` has too is here only if its meaning differs."""

    response: Annotated[str | None, Option("Outcome", "column", "The column of yes/no outcomes.")] = None
    time: Annotated[
        str | None, Option("Outcome", "column", "In place of `response`, the column of follow-up times.")
    ] = None
    event: Annotated[
        str | None, Option("Outcome", "column", "With `time`, the column that says whether it ended in the event.")
    ] = None
    horizon: Annotated[
        float | None,
        Option(
            "Outcome",
            "number",
            "With `time`, the call is that the event happens by this time.",
            label="Predict the event by time",
            hint="In the unit of the follow-up time.",
            outcome="survival",
        ),
    ] = None
    # An explicit field is what undoes the inherited default.
    costs: object = field()
    payoffs: Annotated[
        object,
        Option(
            "Costs",
            "payoffs",
            "What a true positive, a false negative, a false positive and a true negative are worth, in the costs' "
            "unit.",
            in_python="Give them as `Payoffs`.",
        ),
    ]
    search: Annotated[
        UtilitySearch,
        Option("Search", "choice", "How to go through the models. The automatic search enumerates when they are few."),
    ] = "auto"
    splits: Annotated[
        int | Iterable[Iterable[bool]],
        Option(
            "Search",
            "integer",
            "How many random splits score each model.",
            in_python="Or a boolean array of splits by rows, true for validation.",
            label="Random splits",
            hint="How many times each model is tested on held-out rows.",
        ),
    ] = 100
    validation_share: Annotated[
        float, Option("Search", "number", "The share of the rows that a random split holds out.")
    ] = 1 / 3


class Keyword(NamedTuple):
    """One declaration, as the interfaces read it."""

    name: str
    annotation: object
    default: object
    """`dataclasses.MISSING` if it must be given."""
    option: Option

    @property
    def required(self) -> bool:
        return self.default is MISSING

    @property
    def choices(self) -> tuple[str, ...]:
        """The names in its type's `Literal`, if it has one. A switch is on or off, though its default may be "auto"."""
        parts = () if self.option.takes == "switch" else (self.annotation, *get_args(self.annotation))
        return next((get_args(part) for part in parts if get_origin(part) is Literal), ())

    @property
    def order(self) -> tuple[int, int]:
        return get_args(Topic).index(self.option.topic), self.option.place


def declared(options: type) -> dict[str, Keyword]:
    """The keywords of one of the classes above, or of a subclass: those that are required first, and then by topic."""
    fields = vars(options)["__dataclass_fields__"]
    found = {}
    for base in reversed(options.__mro__):
        for name, annotated in inspect.get_annotations(base).items():
            if get_origin(annotated) is Annotated:
                annotation, option = get_args(annotated)
                found[name] = Keyword(name, annotation, fields[name].default, option)
    listed = sorted(found.values(), key=lambda keyword: (not keyword.required, keyword.order))
    return {keyword.name: keyword for keyword in listed}


def values_for(options: type, given: object) -> dict[str, Any]:
    """What `given` holds for the keywords of another class, to be passed on to it."""
    wanted = declared(options)
    return {name: value for name, value in vars(given).items() if name in wanted}


KEYWORDS = {
    "cox": declared(CoxOptions),
    "parametric": declared(ParametricOptions),
    "glm": declared(GlmOptions),
    "maximize_utility": declared(UtilityOptions),
}
"""For each analysis, its keywords by name."""
