"""`bayesift validate` and `bayesift points`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import bayesift
from bayesift.cli import terminal
from bayesift.cli.wording import in_options
from bayesift.errors import InputError


def validate(
    path: Path, file: Path, reading: dict[str, Any], horizon: float | None, report: Path | None, as_json: bool
) -> None:
    """`reading` has the keywords of `read_table`."""
    from bayesift.cli import digest
    from bayesift.data.files.output import check_writable

    if report:
        check_writable(report, [path, file])
    fit: Any = bayesift.load(path)
    cohort = bayesift.read_table(file, **reading)
    if horizon is not None and not isinstance(fit, bayesift.Posterior):
        raise InputError("A utility fit is judged at the horizon that it was made for. Leave out {@horizon}.")
    with terminal.telling_warnings():
        found = fit.validate(data=cohort, **({} if horizon is None else {"horizon": horizon}))
    terminal.show(json.dumps(digest.plain(found), allow_nan=False, indent=2) if as_json else _worded(found))
    if report:
        terminal.tell(f"Report written to {fit.report(report)}")


def points(path: Path, times: list[float] | None, units: dict[str, str] | None, output: Path | None) -> None:
    from bayesift.data.files.output import check_writable

    if output:
        check_writable(output, [path])
    fit = bayesift.load(path)
    if not isinstance(fit, bayesift.Posterior):
        raise InputError("A utility fit has no chart of points. Its report gives the rule to apply by hand.")
    chart = fit.points(times=times, units=units)
    terminal.show(_worded(chart))
    if output:
        terminal.tell(f"Chart written to {chart.write(output)}")


def _worded(result: Any) -> str:
    from bayesift.present.plain import as_text

    return as_text(result._blocks(), in_options)
