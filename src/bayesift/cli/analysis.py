"""What every command that analyses a table does: check, read, run, print and write."""

from __future__ import annotations

import json
import os
from collections.abc import Container
from pathlib import Path
from typing import Any

import bayesift
from bayesift.cli import terminal
from bayesift.cli.extras import cluster
from bayesift.cli.options import Data, Output, Prices, Running, Timing
from bayesift.errors import InputError


def run(
    function: str,
    file: Path,
    own: dict[str, Any],
    data: Data,
    prices: Prices,
    output: Output,
    running: Running,
    timing: Timing | None = None,
) -> int:
    """Call the library's `function` with its `own` keywords and the shared ones."""
    from bayesift.data.values.marks import typed_marks

    check(output, [path for path in (file, prices.costs) if path])
    frame = bayesift.read_table(file, sheet=data.sheet, encoding=data.encoding)
    keywords = {
        **own,
        **vars(prices),
        **{name: names(getattr(data, name), frame) for name in ("always", "exclude", "categorical")},
        "strata": names(own.get("strata"), frame),
        **{name: offer(getattr(data, name), frame) for name in ("curves", "interactions")},
        "varying": offer(own.get("varying"), frame),
        "terms": _terms(data.terms, frame),
        "missing": data.missing,
        "missing_values": None if data.missing_values is None else typed_marks(data.missing_values, frame),
        "seed": running.seed,
        "jobs": running.jobs,
        "progress": running.progress,
    }
    given = {keyword: value for keyword, value in keywords.items() if value is not None}
    with cluster(running.scheduler):
        return deliver(getattr(bayesift, function)(frame, **given), output, timing)


def check(output: Output, inputs: list[Path]) -> None:
    """Find a path that cannot be written before the work, not after it."""
    from bayesift.data.files.output import check_writable

    units(output.units)
    paths = [path for path in (output.report, output.save) if path]
    for path in paths:
        check_writable(path, inputs)
    if len({os.path.realpath(path.expanduser()) for path in paths}) < len(paths):
        raise InputError("--report and --save name the same file. Give each its own.")


def names(words: list[str] | None, columns: Container[str]) -> list[str] | None:
    """`age,sex` is two names, unless a column is called that or the comma is inside a term's brackets."""
    if words is None:
        return None
    parts = [[word] if word in columns or "(" in word else map(str.strip, word.split(",")) for word in words]
    return [name for part in parts for name in part if name]


def offer(words: list[str] | None, columns: Container[str]) -> list[str] | bool | None:
    return True if words == [] else names(words, columns)


def _terms(words: list[str] | None, columns: Container[str]) -> list[str] | str | None:
    """Names of columns, or else a formula, whether or not the shell has split it at its spaces."""
    listed = names(words, columns)
    if words is None or listed is None or not any(set(name) & set("+*:(~") for name in listed if name not in columns):
        return listed
    if len(words) == 1 or {"+", "*", "-"} & set(words):
        return " ".join(words)
    return " + ".join(f"`{name}`" if name in columns else name for name in listed)


def units(words: list[str] | None) -> dict[str, str]:
    pairs = [word.partition("=") for word in words or []]
    if not all(name and unit for name, _, unit in pairs):
        raise InputError("Give each of {@units} as COLUMN=UNIT, such as age=years.")
    return {name: unit for name, _, unit in pairs}


def deliver(result: Any, output: Output, timing: Timing | None = None) -> int:
    """Save first and print next, so that a failure in the slower steps loses nothing."""
    from bayesift.cli import digest

    if output.save:
        result.save(output.save)
    if not output.json:
        terminal.show(digest.summary(result))
    interrupted = digest.interrupted(result)
    extras: dict[str, Any] = {}
    horizon = {"horizon": timing.horizon} if timing else {}
    checks = {
        "sensitivity": result.sensitivity,
        "validate": lambda: result.validate(**horizon),
        "validate_by": lambda: result.validate(by=output.validate_by, **horizon),
    }
    for name, run_check in checks.items():
        if getattr(output, name) and not interrupted:
            extras[name] = run_check()
            if not output.json:
                terminal.show(digest.extra_text(result, name, extras[name]))
    if output.save and extras:
        # The saved fit keeps the checks too.
        result.save(output.save)
    if output.report:
        times = {"times": timing.times} if timing else {}
        result.report(output.report, description=output.description, units=units(output.units), **times)
    if output.json:
        terminal.show(json.dumps(digest.as_json(result, extras), allow_nan=False, indent=2))
    else:
        for what, path in (("Fit", output.save), ("Report", output.report)):
            if path:
                terminal.tell(f"{what} written to {path}")
    return terminal.INTERRUPTED if interrupted else 0
