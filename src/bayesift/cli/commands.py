"""The commands. Their signatures and docstrings are what `--help` shows."""

# The groups of options are frozen, so they are safe as defaults.
# ruff: noqa: B008

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter
from cyclopts.validators import Number

import bayesift
from bayesift.choices import GlmFamily, Ties, UtilitySearch
from bayesift.cli import analysis, prediction, saved_fits
from bayesift.cli.choices import posterior_keywords
from bayesift.cli.options import (
    COSTS,
    DATA,
    OUTCOME,
    SEARCH,
    Column,
    Competing,
    Data,
    Encoding,
    EventValue,
    File,
    Method,
    Names,
    Offered,
    Output,
    Prices,
    Running,
    SearchOptions,
    Sheet,
    Table,
    Times,
    Timing,
    Units,
)
from bayesift.errors import needing

program = App(
    name="bayesift",
    help="Which variables matter, how sure are we, and which are worth what they cost to collect?",
    version=bayesift.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)

Outcome = Annotated[Column, Parameter(group=OUTCOME)]
Role = Annotated[Column | None, Parameter(group=OUTCOME)]
Event = Annotated[EventValue, Parameter(group=OUTCOME)]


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
    time: Outcome,
    event: Outcome,
    event_value: Event = None,
    competing: Competing = None,
    strata: Annotated[Names | None, Parameter(group=OUTCOME, metavar="COLUMN")] = None,
    start: Role = None,
    entry: Role = None,
    id: Role = None,
    cluster: Role = None,
    censor_time: Role = None,
    ties: Annotated[Ties, Parameter(group=OUTCOME)] = "efron",
    varying: Annotated[Offered, Parameter(group=DATA)] = None,
    data: Data = Data(),
    prices: Prices = Prices(),
    method: Method = Method(),
    search: SearchOptions = SearchOptions(),
    output: Output = Output(),
    timing: Timing = Timing(),
    running: Running = Running(),
) -> int:
    """Select variables for the time to an event, by averaging Cox models.

    Parameters
    ----------
    time
        When follow-up ended.
    event
        Whether it ended in the event.
    strata
        Columns whose groups each have a baseline hazard of their own.
    start
        Where --time holds dates: the column of dates, or one date, from which follow-up runs.
    entry
        When follow-up began, for delayed entry or start-stop rows.
    id
        The subject, for start-stop rows. Subjects with repeated events are clusters.
    cluster
        The group whose rows share an effect, such as a centre, a family or a patient with two eyes.
    censor_time
        When each row would have been censored, if that is known.
    ties
        How tied event times are treated.
    varying
        Let hazard ratios change with time where the data ask for it: of the columns named or, with none, of all.
    """
    own = {
        "time": time,
        "event": event,
        "event_value": event_value,
        "competing": competing,
        "strata": strata,
        "start": start,
        "entry": entry,
        "id": id,
        "cluster": cluster,
    }
    own |= {"censor_time": censor_time, "ties": ties, "varying": varying, **posterior_keywords(method, search)}
    return analysis.run("cox", file, own, data, prices, output, running, timing)


@program.command(sort_key=2)
def glm(
    file: Table,
    /,
    *,
    response: Outcome,
    family: Annotated[GlmFamily, Parameter(group=OUTCOME)] = "binomial",
    event_value: Event = None,
    trials: Role = None,
    offset: Role = None,
    cluster: Role = None,
    matched: Role = None,
    data: Data = Data(),
    prices: Prices = Prices(),
    method: Method = Method(),
    search: SearchOptions = SearchOptions(),
    output: Output = Output(),
    running: Running = Running(),
) -> int:
    """Select variables for a yes/no outcome, a count or a measurement, by averaging GLMs.

    Parameters
    ----------
    response
        The outcome.
    family
        Binomial for yes/no, Poisson or negative binomial for counts, Gaussian for measurements.
    trials
        Binomial: how many trials each row's response counts the successes of.
    offset
        Added to the linear predictor, such as the log of the time at risk.
    cluster
        The group whose rows share an effect, such as a centre, a family or a patient with two eyes.
    matched
        The matched set of cases and controls, for conditional logistic regression.
    """
    own = {
        "response": response,
        "family": family,
        "event_value": event_value,
        "trials": trials,
        "offset": offset,
        "cluster": cluster,
        "matched": matched,
    }
    own |= posterior_keywords(method, search)
    return analysis.run("glm", file, own, data, prices, output, running)


@program.command(sort_key=3)
def utility(
    file: Table,
    /,
    *,
    response: Role = None,
    time: Role = None,
    event: Role = None,
    horizon: Annotated[float | None, Parameter(group=OUTCOME, metavar="TIME")] = None,
    start: Role = None,
    event_value: Event = None,
    competing: Competing = None,
    weights: Annotated[Column | None, Parameter(group=DATA)] = None,
    payoffs: Annotated[tuple[float, float, float, float], Parameter(group=COSTS, metavar="TP FN FP TN")],
    search: Annotated[UtilitySearch, Parameter(group=SEARCH)] = "auto",
    splits: Annotated[int | None, Parameter(group=SEARCH)] = None,
    validation_share: Annotated[float | None, Parameter(group=SEARCH)] = None,
    data: Data = Data(),
    prices: Prices = Prices(),
    output: Output = Output(),
    running: Running = Running(),
) -> int:
    """Find the variables that are worth the most money for a yes/no decision. Needs --costs.

    Parameters
    ----------
    response
        The yes/no outcome.
    time
        In place of --response: when follow-up ended.
    event
        With --time: whether it ended in the event.
    horizon
        With --time: the call is that the event happens by this time.
    start
        Where --time holds dates: the column of dates, or one date, from which follow-up runs.
    weights
        Whole-number frequency weights.
    payoffs
        Money per case, in the costs' unit, for a true positive, a false negative, a false positive and a true negative.
    search
        How to go through the models; auto enumerates when there are few.
    splits
        How many random splits score each model. Default: 100.
    validation_share
        The share of the rows that each split holds out. Default: a third.
    """
    if prices.costs is None:
        raise bayesift.InputError("Give --costs FILE, a table with the columns variable and cost.")
    own: dict[str, object] = {"response": response, "event_value": event_value, "payoffs": bayesift.Payoffs(*payoffs)}
    own |= {
        "time": time,
        "event": event,
        "horizon": horizon,
        "start": start,
        "weights": weights,
        "competing": competing,
    }
    own |= {"search": search, "splits": splits, "validation_share": validation_share}
    return analysis.run("maximize_utility", file, own, data, prices, output, running)


@program.command(sort_key=4)
def predict(
    fit: Path,
    new: Table,
    /,
    *,
    times: Times = None,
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
        Cox: give survival at these times, or the risk where causes compete, in place of the relative log hazard.
    using
        average, best, median or full. Default: average, or best if a budget cannot buy all that the average reads.
    level
        The intervals' coverage. Default: 0.95.
    keep
        Columns of the new table to copy to the output, such as an identifier.
    output
        Write the CSV to this file.
    """
    prediction.run(fit, new, sheet, encoding, keep or [], output, times=times, using=using, level=level)


@program.command(sort_key=5)
def validate(
    fit: Path,
    file: Table,
    /,
    *,
    horizon: Annotated[float | None, Parameter(metavar="TIME")] = None,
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
        Cox: the time by which risks are judged. Default: about the median time of the cohort's events.
    report
        Write the fit's HTML report, with this validation and its plots.
    json
        Print one JSON object in place of the summary.
    """
    saved_fits.validate(fit, file, {"sheet": sheet, "encoding": encoding}, horizon, report, json)


@program.command(sort_key=6)
def points(fit: Path, /, *, times: Times = None, units: Units = None, output: File | None = None) -> None:
    """Print a saved fit's best model as a chart of points, for use on paper.

    Parameters
    ----------
    fit
        A file written by --save.
    times
        Cox: give the risk by these times. Default: round numbers.
    output
        Also write the chart as an HTML page.
    """
    saved_fits.points(fit, times, analysis.units(units), output)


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
