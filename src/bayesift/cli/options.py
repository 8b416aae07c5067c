"""The options of the commands that analyse a table. One left at None takes the library's default.

The library's keywords become options by their declarations. Those written out here are the command line's own.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from cyclopts import Group, Parameter

from bayesift.choices import NullHazard
from bayesift.cli.terminal import flag
from bayesift.options import KEYWORDS, Keyword, Topic, ValueKind

Class = TypeVar("Class")

_GROUPS = {name: Group(name, sort_key=place) for place, name in enumerate((*get_args(Topic), "Reading", "Output"))}

File = Annotated[Path, Parameter(metavar="FILE")]
Column = Annotated[str, Parameter(metavar="COLUMN")]
Names = Annotated[list[str], Parameter(consume_multiple=1, json_list=False, metavar="NAME")]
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
_TYPES: dict[ValueKind, tuple[object, str | None]] = {
    "column": (str, "COLUMN"),
    "groups": (list[str], "COLUMN"),
    "candidates": (list[str], "NAME"),
    "terms": (list[str], "NAME"),
    "offer": (list[str], "COLUMN"),
    "values": (list[str], "VALUE"),
    "marks": (list[str], "MARK"),
    "switch": (bool, None),
    "number": (float, None),
    "integer": (int, None),
    "table": (Path, "FILE"),
    "payoffs": (tuple[float, float, float, float], "TP FN FP TN"),
}
"""What each kind of value is parsed as, and what the help calls it."""


def _flags_of(analysis: str) -> Callable[[type[Class]], type[Class]]:
    """Gives a class a field, and so an option, for each keyword of one of the library's analyses."""

    def decorate(cls: type[Class]) -> type[Class]:
        keywords = KEYWORDS[analysis]
        cls.__annotations__ = {name: _annotation(keyword, analysis) for name, keyword in keywords.items()}
        for name, keyword in keywords.items():
            if not keyword.required:
                setattr(cls, name, None)
        return Parameter(name="*")(dataclass(frozen=True, kw_only=True)(cls))

    return decorate


def _annotation(keyword: Keyword, analysis: str) -> object:
    option = keyword.option
    parsed: Any
    parsed, metavar = (Literal[keyword.choices], None) if keyword.choices else _TYPES[option.takes]
    parameter = Parameter(
        group=_GROUPS[option.topic],
        help=_help(keyword, analysis),
        metavar=metavar,
        json_list=False,
        consume_multiple=_values_at_a_time(keyword),
        negative=flag(f"no_{keyword.name}") if option.takes == "switch" else (),
    )
    return Annotated[parsed if keyword.required else parsed | None, parameter]


def _values_at_a_time(keyword: Keyword) -> bool | int | None:
    """True for any number, 1 for one or more, and None where the type says how many."""
    if keyword.option.may_be_empty or keyword.option.takes == "offer":
        return True
    return 1 if keyword.option.takes in ("groups", "candidates", "terms") else None


def _help(keyword: Keyword, analysis: str) -> str:
    option, default = keyword.option, keyword.default

    def as_flag(quoted: re.Match[str]) -> str:
        return flag(quoted[1]) if quoted[1] in KEYWORDS[analysis] else quoted[1]

    sentences = [re.sub("`(.*?)`", as_flag, option.help)]
    if option.takes == "offer":
        sentences.append("Alone, it means all the candidates.")
    if option.takes == "marks":
        sentences.append("999 is for every column, and age=999 for one.")
    if option.takes == "values" and not option.may_be_empty:
        sentences.append("Repeat it for several.")
    if type(default) in (str, int, float):
        sentences.append(f"Default: {default:.3g}." if isinstance(default, float) else f"Default: {default}.")
    return " ".join(sentences)


@_flags_of("cox")
class CoxFlags:
    """The keywords of `cox`, as they were typed."""


@_flags_of("parametric")
class ParametricFlags:
    """The keywords of `parametric`, as they were typed."""


@_flags_of("glm")
class GlmFlags:
    """The keywords of `glm`, as they were typed."""


@_flags_of("maximize_utility")
class UtilityFlags:
    """The keywords of `maximize_utility`, as they were typed."""


@Parameter(name="*", group=_GROUPS["Reading"])
@dataclass(frozen=True, kw_only=True)
class FileReading:
    sheet: Sheet = None
    encoding: Encoding = None


@Parameter(name="*", group=_GROUPS["Method"])
@dataclass(frozen=True, kw_only=True)
class EvidenceParameters:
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


@Parameter(name="*", group=_GROUPS["Method"])
@dataclass(frozen=True, kw_only=True)
class PriorParameters:
    expected_size: float | None = None
    """Sparse: how many terms you expect to matter."""
    probability: Annotated[Names | None, Parameter(metavar="P")] = None
    """Bernoulli: one prior probability for every term, or TERM=P for each. Default: 0.5."""


@Parameter(name="*", group=_GROUPS["Search"])
@dataclass(frozen=True, kw_only=True)
class SearchParameters:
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


@Parameter(name="*", group=_GROUPS["Output"])
@dataclass(frozen=True, kw_only=True)
class Output:
    report: File | None = None
    """Write an HTML report."""
    save: File | None = None
    """Save the fit, for `bayesift predict`, `validate` and `points`. It holds no patient rows."""
    with_data: bool = False
    """With --save, write a PRIVATE copy instead, which holds every patient's row and loads as the very same fit."""
    json: bool = False
    """Print one JSON object in place of the summary."""
    validate: bool = False
    """Add cross-validation that repeats the selection in each fold."""
    validate_by: Column | None = None
    """Add validation that leaves out one group of this column, such as a centre, at a time."""
    effect: Column | None = None
    """Add the adjusted effect of this treatment or exposure: its ratio, its difference and any time gained."""
    effect_values: Annotated[Names | None, Parameter(metavar="VALUE")] = None
    """For --effect: the reference, and then the values to compare with it."""
    effect_by: Column | None = None
    """For --effect: also give it in each subgroup of this column."""
    sensitivity: bool = False
    """Add how the answer changes under other priors, or other payoffs."""
    description: Annotated[str | None, Parameter(metavar="TEXT")] = None
    """What the report says of the data."""
    units: Units = None


@Parameter(name="*", group=_GROUPS["Output"])
@dataclass(frozen=True, kw_only=True)
class Timing:
    times: Times = None
    """The times at which the report gives survival and risk, and --effect compares them. Default: round numbers."""
    horizon: Annotated[float | None, Parameter(metavar="TIME")] = None
    """The time by which validation judges risks. Default: about the median time of the events."""
    landmark: Annotated[float | None, Parameter(metavar="TIME")] = None
    """The time at which validation predicts, for those then at risk, from the values they then have. Default: entry."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class MethodParameters:
    """The settings of the objects that the keywords of these names may be given as."""

    evidence: EvidenceParameters = EvidenceParameters()
    model_prior: PriorParameters = PriorParameters()
    search: SearchParameters = SearchParameters()


Scheduler = Annotated[
    str | None,
    Parameter(group=_GROUPS["Running"], metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
]
