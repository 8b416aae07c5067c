"""The commands. Their signatures and docstrings are what `--help` shows."""

# The groups of options are frozen, so they are safe as defaults.
# ruff: noqa: B008

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter
from cyclopts.validators import Number

import bayesift
from bayesift.cli import analysis, saved_fits
from bayesift.cli.options import (
    Column,
    CoxFlags,
    Encoding,
    File,
    FileReading,
    GlmFlags,
    MethodParameters,
    Names,
    Output,
    ParametricFlags,
    Scheduler,
    Sheet,
    Table,
    Times,
    Timing,
    Units,
    UtilityFlags,
)
from bayesift.cli.values import read_units, with_parameters
from bayesift.errors import needing

program = App(
    name="bayesift",
    help="Which variables matter, how sure are we, and which are worth what they cost to collect?",
    version=bayesift.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)


@program.command(sort_key=0)
def demo(*, output: Output = Output(), timing: Timing = Timing()) -> int:
    """Analyse the Mayo Clinic PBC trial: a summary on screen, and the report bayesift-demo.html."""
    from bayesift.datasets import PBC_DESCRIPTION, PBC_TERMS, PBC_UNITS, pbc

    output = replace(
        output,
        report=output.report or Path("bayesift-demo.html"),
        description=output.description or PBC_DESCRIPTION,
        units=[*map("=".join, PBC_UNITS.items()), *(output.units or [])],
    )
    analysis.check(output, inputs=[])
    fit = bayesift.cox(pbc(logged=False), time="time", event="death", terms=PBC_TERMS)
    return analysis.deliver(fit, output, replace(timing, times=timing.times or [1825, 3650]))


@program.command(sort_key=1)
def cox(
    file: Table,
    /,
    *,
    flags: CoxFlags,
    parameters: MethodParameters = MethodParameters(),
    reading: FileReading = FileReading(),
    output: Output = Output(),
    timing: Timing = Timing(),
    scheduler: Scheduler = None,
) -> int:
    """Select variables for the time to an event, by averaging Cox models."""
    typed = with_parameters(vars(flags), parameters)
    return analysis.run("cox", file, typed, reading, output, scheduler, timing)


@program.command(sort_key=1)
def parametric(
    file: Table,
    /,
    *,
    flags: ParametricFlags,
    parameters: MethodParameters = MethodParameters(),
    reading: FileReading = FileReading(),
    output: Output = Output(),
    timing: Timing = Timing(),
    scheduler: Scheduler = None,
) -> int:
    """The same with Weibull, lognormal or log-logistic times, which may be known only to lie between two visits."""
    typed = with_parameters(vars(flags), parameters)
    return analysis.run("parametric", file, typed, reading, output, scheduler, timing)


@program.command(sort_key=2)
def glm(
    file: Table,
    /,
    *,
    flags: GlmFlags,
    parameters: MethodParameters = MethodParameters(),
    reading: FileReading = FileReading(),
    output: Output = Output(),
    scheduler: Scheduler = None,
) -> int:
    """Select variables for a yes/no outcome, a grade, a count or a measurement, by averaging GLMs."""
    typed = with_parameters(vars(flags), parameters)
    return analysis.run("glm", file, typed, reading, output, scheduler)


@program.command(sort_key=3)
def utility(
    file: Table,
    /,
    *,
    flags: UtilityFlags,
    reading: FileReading = FileReading(),
    output: Output = Output(),
    scheduler: Scheduler = None,
) -> int:
    """Find the variables that are worth the most money for a yes/no decision."""
    return analysis.run("maximize_utility", file, vars(flags), reading, output, scheduler)


@program.command(sort_key=4)
def predict(
    fit: Path,
    new: Table,
    /,
    *,
    times: Times = None,
    given: Annotated[float | None, Parameter(metavar="TIME")] = None,
    survival_time: bool = False,
    horizon: Annotated[float | None, Parameter(metavar="TIME")] = None,
    using: Names | None = None,
    level: float | None = None,
    keep: Annotated[Names | None, Parameter(metavar="COLUMN")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    output: File | None = None,
) -> None:
    """Predict for new rows from a saved fit, as CSV on standard output.

    Parameters
    ----------
    fit
        A file written by --save.
    times
        For survival: give survival at these times, or the risk where causes compete.
    given
        With --times: for patients who are still free of the event at this time.
    survival_time
        For survival: give each row's median survival, and its mean up to --horizon.
    horizon
        With --survival-time: where the mean stops counting. Default: the end of follow-up.
    using
        average, best, median or full. Default: average, or best if a budget cannot buy all that the average reads.
    level
        The intervals' coverage. Default: 0.95.
    keep
        Columns of the new table to copy to the output, such as an identifier.
    output
        Write the CSV to this file.
    """
    asked = {"times": times, "given": given, "survival_time": survival_time or None, "horizon": horizon, "level": level}
    saved_fits.predict(fit, new, FileReading(sheet=sheet, encoding=encoding), keep or [], output, using, asked)


@program.command(sort_key=5)
def validate(
    fit: Path,
    file: Table,
    /,
    *,
    horizon: Annotated[float | None, Parameter(metavar="TIME")] = None,
    landmark: Annotated[float | None, Parameter(metavar="TIME")] = None,
    validate_by: Column | None = None,
    report: File | None = None,
    json: bool = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Score a saved fit on another cohort, which has the same columns.

    Parameters
    ----------
    fit
        A file written by --save.
    horizon
        For survival: the time by which risks are judged. Default: about the median time of the cohort's events.
    landmark
        For survival: the time at which to predict, from the values known by then. Default: each subject's entry.
    validate_by
        Also score each subgroup of the cohort by this column, such as sex or centre.
    report
        Write the fit's HTML report, with this validation and its plots.
    json
        Print one JSON object in place of the summary.
    """
    asked = {"horizon": horizon, "landmark": landmark, "by": validate_by}
    saved_fits.validate(fit, file, FileReading(sheet=sheet, encoding=encoding), asked, report, json)


@program.command(sort_key=6)
def points(fit: Path, /, *, times: Times = None, units: Units = None, output: File | None = None) -> None:
    """Print a saved fit's best model as a chart of points, for use on paper.

    Parameters
    ----------
    fit
        A file written by --save.
    times
        For survival: give the risk by these times. Default: round numbers.
    output
        Also write the chart as an HTML page.
    """
    saved_fits.points(fit, times, read_units(units), output)


@program.command(sort_key=7)
def app(
    *,
    port: Annotated[int, Parameter(validator=Number(gte=0, lte=65535))] = 8000,
    browser: Annotated[bool, Parameter(negative="--no-browser")] = True,
    host: str = "127.0.0.1",
) -> None:
    """Start the web app.

    Parameters
    ----------
    port
        The port to listen on.
    browser
        Open the app in a browser.
    host
        The address to listen on. By default only this machine can connect.
    """
    with needing("app", "The web app"):
        from bayesift.app import serve

        serve(port=port, browser=browser, host=host)
