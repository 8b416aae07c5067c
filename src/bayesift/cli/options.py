"""The options that commands share, each defined once. One left at None takes the library's default."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from bayesift.choices import EvidenceName, MissingRule, ModelPriorName, NullHazard, SearchName

OUTCOME, DATA, COSTS, METHOD, SEARCH, OUTPUT, RUNNING = (
    Group(name, sort_key=place)
    for place, name in enumerate(("Outcome", "Data", "Costs", "Method", "Search", "Output", "Running"))
)

File = Annotated[Path, Parameter(metavar="FILE")]
Column = Annotated[str, Parameter(metavar="COLUMN")]
Names = Annotated[list[str], Parameter(consume_multiple=1, json_list=False, metavar="NAME")]
Offered = Annotated[list[str] | None, Parameter(consume_multiple=True, json_list=False, metavar="COLUMN")]
"""The option alone means all the candidates."""
Table = Annotated[
    Path, Parameter(help="The table: CSV, TSV, their .gz, xlsx, Parquet, .rds, Stata, SPSS or SAS.", metavar="FILE")
]
Sheet = Annotated[str | None, Parameter(metavar="NAME", help="The sheet of a workbook to read.")]
Encoding = Annotated[
    str | None, Parameter(metavar="NAME", help="The encoding of the file's text, such as cp1250. Default: a guess.")
]
Times = Annotated[list[float] | None, Parameter(consume_multiple=1, metavar="TIME")]
Units = Annotated[
    list[str] | None,
    Parameter(consume_multiple=1, json_list=False, metavar="COLUMN=UNIT", help="Units to print, such as age=years."),
]
EventValue = Annotated[
    list[str] | None,
    Parameter(
        json_list=False,
        metavar="VALUE",
        help="The value that means the event; not needed for 0/1, true/false or yes/no. Repeat it for several.",
    ),
]
Competing = Annotated[
    list[str] | None,
    Parameter(
        group=OUTCOME,
        consume_multiple=True,
        json_list=False,
        metavar="VALUE",
        help="Values of --event that are other causes. Default: all beside censoring. With none, they are censored.",
    ),
]


@Parameter(name="*", group=DATA)
@dataclass(frozen=True, kw_only=True)
class Data:
    terms: Names | None = None
    """The candidates: columns, or one formula such as "spline(age) + bili:sex". Default: every other column."""
    always: Names | None = None
    """Terms to put in every model."""
    exclude: Names | None = None
    """Columns to leave out."""
    categorical: Names | None = None
    """Numeric columns to treat as factors."""
    curves: Offered = None
    """Let effects bend where the data ask for it: of the columns named or, with none, of all numeric candidates."""
    interactions: Offered = None
    """Let pairs interact where the data ask for it: pairs of the columns named or, with none, of all candidates."""
    missing: MissingRule = "impute"
    """What to do about missing cells: drop the rows, fill in the median or commonest level, or stop."""
    missing_values: Annotated[list[str] | None, Parameter(consume_multiple=True, json_list=False, metavar="MARK")] = (
        None
    )
    """Further marks of a missing cell: 999 for every column, or age=999 for one. With none, such codes are real."""
    sheet: Sheet = None
    encoding: Encoding = None


@Parameter(name="*", group=COSTS)
@dataclass(frozen=True, kw_only=True)
class Prices:
    costs: File | None = None
    """A table with the columns variable and cost, and optionally group and group_cost."""
    budget: float | None = None
    """The most that a model may cost."""


@Parameter(name="*", group=METHOD)
@dataclass(frozen=True, kw_only=True)
class Method:
    weights: Annotated[Column | None, Parameter(group=DATA)] = None
    """Whole-number frequency weights."""
    cost_weight: Annotated[float | None, Parameter(group=COSTS)] = None
    """How heavily costs count against a model. Default: 1, or 0 with a budget."""
    evidence: EvidenceName | None = None
    """The prior on coefficients. Default: auto, which is conventional, or adaptive with more terms than events."""
    g: float | None = None
    """Conventional: the scale of the prior's variance. Default: 1."""
    baseline: NullHazard | None = None
    """Conventional, for Cox: the null hazard behind the prior. Default: breslow."""
    window: float | None = None
    """BIC: keep the models within this factor of the best (Occam's window)."""
    tau: float | None = None
    """piMOM: the prior's scale. Default: 0.25."""
    r: float | None = None
    """piMOM: the prior's shape. Default: 1."""
    model_prior: ModelPriorName | None = None
    """The prior on models. Default: auto, which is Scott-Berger, or sparse with the adaptive evidence on wide data."""
    expected_size: float | None = None
    """Sparse: how many terms you expect to matter."""
    probability: Annotated[Names | None, Parameter(metavar="P")] = None
    """Bernoulli: one prior probability for every term, or TERM=P for each. Default: 0.5."""
    max_size: int | None = None
    """The most free terms in a model."""


@Parameter(name="*", group=SEARCH)
@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    search: SearchName | None = None
    """How to go through the models. Default: auto, which enumerates when that takes seconds."""
    tolerance: float | None = None
    """Sample until every inclusion probability's standard error is under this. Default: 0.01."""
    max_seconds: float | None = None
    """Stop sampling after this long, converged or not. Default: 600."""
    sweeps: int | None = None
    """Run about this many sweeps in each chain, in place of a tolerance."""
    chains: int | None = None
    """How many chains. Default: 4."""
    threshold: float | None = None
    """Two-step: keep the terms above this probability for the second step. Default: 0.3."""


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Output:
    report: File | None = None
    """Write an HTML report."""
    save: File | None = None
    """Save the fit, for `bayesift predict`, `validate` and `points`. It holds no patient rows."""
    json: bool = False
    """Print one JSON object in place of the summary."""
    validate: bool = False
    """Add cross-validation that repeats the selection in each fold."""
    validate_by: Column | None = None
    """Add validation that leaves out one group of this column, such as a centre, at a time."""
    sensitivity: bool = False
    """Add how the answer changes under other priors, or other payoffs."""
    description: Annotated[str | None, Parameter(metavar="TEXT")] = None
    """What the report says of the data."""
    units: Units = None


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Timing:
    times: Times = None
    """The times at which the report gives survival and risk. Default: round numbers."""
    horizon: Annotated[float | None, Parameter(metavar="TIME")] = None
    """The time by which validation judges risks. Default: about the median time of the events."""


@Parameter(name="*", group=RUNNING)
@dataclass(frozen=True, kw_only=True)
class Running:
    seed: int = 0
    """Fixes the answer, whatever the number of jobs."""
    jobs: int | None = None
    """How many cores to use. Default: all."""
    progress: Annotated[bool | None, Parameter(negative="--no-progress")] = None
    """Show a progress bar on long work. Default: on a terminal."""
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None
    """Run on the Dask cluster with this scheduler."""
