"""What every command that analyses a table does: check, read, run, print and write."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bayesift
from bayesift.cli import terminal
from bayesift.cli.options import FileReading, Output, Timing
from bayesift.cli.values import read_units, read_value
from bayesift.errors import InputError, needing
from bayesift.options import KEYWORDS

if TYPE_CHECKING:
    import pandas as pd

    from bayesift.present.render import Printable

_SCHEDULER_SECONDS = 10


def run(
    analysis: str,
    file: Path,
    typed: Mapping[str, object],
    reading: FileReading,
    output: Output,
    scheduler: str | None,
    timing: Timing | None = None,
) -> int:
    """Call one of the library's analyses with the options that were given."""
    check(output, [file, *(value for value in typed.values() if isinstance(value, Path))])
    frame = bayesift.read_table(file, reading.sheet, reading.encoding)
    keywords = {
        name: read_value(KEYWORDS[analysis][name].option.takes, value, frame)
        for name, value in typed.items()
        if value is not None
    }
    with _on_scheduler(scheduler):
        return deliver(getattr(bayesift, analysis)(frame, **keywords), output, timing)


@contextmanager
def _on_scheduler(address: str | None) -> Iterator[None]:
    """Run the work inside on the Dask cluster at `address`, if there is one."""
    if address is None:
        yield
        return
    with needing("dask", "--scheduler"):
        from distributed import Client
    from joblib import parallel_config

    try:
        client = Client(address, timeout=_SCHEDULER_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            "No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` printed.",
            address=repr(address),
            error=error,
        ) from None
    with client, parallel_config(backend="dask"):
        yield


def check(output: Output, inputs: list[Path]) -> None:
    """Find a path that cannot be written before the work, not after it."""
    from bayesift.data.files.output import check_writable

    read_units(output.units)
    if output.with_data and not output.save:
        raise InputError("--with-data says what --save writes. Give both.")
    if (output.effect_values or output.effect_by) and not output.effect:
        raise InputError("--effect-values and --effect-by are for the variable that --effect names. Give that too.")
    paths = [path for path in (output.report, output.save) if path]
    for path in paths:
        check_writable(path, inputs)
    if len({os.path.realpath(path.expanduser()) for path in paths}) < len(paths):
        raise InputError("--report and --save name the same file. Give each its own.")


def deliver(result: bayesift.Posterior | bayesift.Decision, output: Output, timing: Timing | None = None) -> int:
    """Save first and print next, so that a failure in the slower steps loses nothing."""
    from bayesift.cli import digest

    if output.save:
        result.save(output.save, with_data=output.with_data)
    if not output.json:
        terminal.show(digest.worded(result))
    checks = {}
    for name, found in _checks(result, output, timing):
        checks[name] = found
        if not output.json:
            terminal.show("\n" + digest.check_as_text(result, found))
    if output.save and checks:
        # The saved fit keeps the checks too.
        result.save(output.save, with_data=output.with_data)
    if output.report:
        times = {"times": timing.times} if timing else {}
        result.report(output.report, description=output.description, units=read_units(output.units), **times)
    if output.json:
        terminal.show(digest.as_json(result, checks))
    else:
        for what, path in (
            ("Private copy, with every row," if output.with_data else "Fit", output.save),
            ("Report", output.report),
        ):
            if path:
                terminal.tell(f"{what} written to {path}")
    return terminal.INTERRUPTED if result.interrupted else 0


def _checks(
    result: bayesift.Posterior | bayesift.Decision, output: Output, timing: Timing | None
) -> Iterator[tuple[str, Printable | pd.DataFrame]]:
    """Runs each check that was asked for in turn, and gives it under its key in the JSON."""
    if result.interrupted:
        return
    horizon: dict[str, Any] = {"horizon": timing.horizon, "landmark": timing.landmark} if timing else {}
    if output.effect:
        if not isinstance(result, bayesift.Posterior):
            raise InputError("A utility fit has no adjusted effects. Use --effect with cox, parametric or glm.")
        with terminal.telling_warnings():
            found = result.adjusted_effect(
                output.effect, output.effect_values, timing.times if timing else None, output.effect_by
            )
        yield "adjusted_effect", found
    if output.sensitivity:
        yield "sensitivity", result.sensitivity()
    if output.validate:
        yield "validation", result.validate(**horizon)
    if output.validate_by:
        yield "validation_by", result.validate(by=output.validate_by, **horizon)
