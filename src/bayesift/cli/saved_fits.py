"""`bayesift predict`, `bayesift validate` and `bayesift points`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import bayesift
from bayesift.choices import ModelChoice, outcome_of
from bayesift.cli import terminal
from bayesift.cli.options import FileReading
from bayesift.cli.values import read_names
from bayesift.errors import InputError
from bayesift.messages import Setting

if TYPE_CHECKING:
    import pandas as pd


def predict(
    path: Path,
    new: Path,
    reading: FileReading,
    keep: list[str],
    output: Path | None,
    using: list[str] | None,
    asked: Mapping[str, object],
) -> None:
    from bayesift.data.files.output import atomic, check_writable, to_csv
    from bayesift.data.names import resolve

    if output:
        check_writable(output, [path, new])
    fit, frame = bayesift.load(path), bayesift.read_table(new, reading.sheet, reading.encoding)
    kept = frame.iloc[:, resolve(read_names(keep, frame), list(frame.columns), "column")]
    asked = {**asked, "using": using[0] if using and " ".join(using) in get_args(ModelChoice) else using}
    with terminal.telling_warnings():
        table = _predictions(fit, frame, {name: value for name, value in asked.items() if value is not None})
    blank = int(table.get("restricted_mean", table.iloc[:, -1]).isna().sum())
    for place, column in enumerate(kept.columns, start=1):
        table.insert(place, column, kept[column].loc[table["row"]].to_numpy(), allow_duplicates=True)
    text = to_csv(table, index=False)
    if output:
        with atomic(output) as file:
            file.write(text.encode())
    else:
        terminal.export(text)
    if blank:
        late = ", or the time is past the end of follow-up" if asked["times"] else ""
        terminal.tell(
            f"Note: {blank:,} of {len(table):,} predictions are blank: a value that is needed is missing{late}."
        )


def _predictions(
    fit: bayesift.Posterior | bayesift.Decision, frame: pd.DataFrame, options: dict[str, Any]
) -> pd.DataFrame:
    """A table that starts with `row`."""
    from bayesift.present.causes import curve_words

    if not isinstance(fit, bayesift.Posterior):
        if options:
            raise InputError(
                "A utility fit predicts with its one chosen model. Leave out {option}.",
                option=Setting(next(iter(options))),
            )
        return fit.predict(frame).reset_index(names="row")
    wants_time = options.pop("survival_time", False)
    for name, is_allowed in {"given": "times" in options, "horizon": wants_time, "times": not wants_time}.items():
        if name in options and not is_allowed:
            raise InputError("--given goes with --times, and --horizon with --survival-time. Give one pair or neither.")
    if wants_time:
        return fit.survival_time(frame, **options).reset_index(names="row")
    if "times" not in options:
        table = fit.predict(frame, **options)
        return table if "row" in table else table.reset_index(names="row")
    if not outcome_of(fit.family).has_times:
        raise InputError(
            "{@times} needs a fit of a time to an event, and this one is {family}. Leave it out.", family=fit.family
        )
    return getattr(fit, curve_words(fit.coding).method)(frame, **options)


def validate(
    path: Path, file: Path, reading: FileReading, asked: Mapping[str, object], report: Path | None, as_json: bool
) -> None:
    from bayesift.cli import digest
    from bayesift.data.files.output import check_writable

    if report:
        check_writable(report, [path, file])
    fit = bayesift.load(path)
    cohort = bayesift.read_table(file, reading.sheet, reading.encoding)
    judged_by: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
    if judged_by and not isinstance(fit, bayesift.Posterior):
        raise InputError(
            "A utility fit is judged on the whole cohort, at the horizon that it was made for. Leave out {given}.",
            given=Setting(next(iter(judged_by))),
        )
    with terminal.telling_warnings():
        found = fit.validate(data=cohort, **judged_by)
    terminal.show(digest.json_text(found) if as_json else digest.worded(found))
    if report:
        terminal.tell(f"Report written to {fit.report(report)}")


def points(path: Path, times: list[float] | None, units: dict[str, str] | None, output: Path | None) -> None:
    from bayesift.cli import digest
    from bayesift.data.files.output import check_writable

    if output:
        check_writable(output, [path])
    fit = bayesift.load(path)
    if not isinstance(fit, bayesift.Posterior):
        raise InputError("A utility fit has no chart of points. Its report gives the rule to apply by hand.")
    chart = fit.points(times=times, units=units)
    terminal.show(digest.worded(chart))
    if output:
        terminal.tell(f"Chart written to {chart.write(output)}")
