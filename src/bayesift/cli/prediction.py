"""`bayesift predict`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import bayesift
from bayesift.choices import FAMILY_LISTINGS
from bayesift.cli import terminal
from bayesift.cli.analysis import names
from bayesift.errors import InputError
from bayesift.messages import Setting


def run(
    path: Path, new: Path, sheet: str | None, encoding: str | None, keep: list[str], output: Path | None, **options: Any
) -> None:
    from bayesift.data.files.output import atomic, check_writable, to_csv
    from bayesift.data.names import resolve

    if output:
        check_writable(output, [path, new])
    fit, frame = bayesift.load(path), bayesift.read_table(new, sheet=sheet, encoding=encoding)
    kept = frame.iloc[:, resolve(names(keep, frame) or [], list(frame.columns), "column")]
    with terminal.telling_warnings():
        table = _predict(fit, frame, {name: value for name, value in options.items() if value is not None})
    blank = int(table.iloc[:, -1].isna().sum())
    for place, column in enumerate(kept.columns, start=1):
        table.insert(place, column, kept[column].loc[table["row"]].to_numpy(), allow_duplicates=True)
    text = to_csv(table, index=False)
    if output:
        with atomic(output) as file:
            file.write(text.encode())
    else:
        terminal.export(text)
    if blank:
        late = ", or the time is past the end of follow-up" if options["times"] else ""
        terminal.tell(
            f"Note: {blank:,} of {len(table):,} predictions are blank: a value that is needed is missing{late}."
        )


def _predict(fit: Any, frame: Any, options: dict[str, Any]) -> Any:
    """A table that starts with `row`."""
    from bayesift.inference.state import STANDARD

    if options and not isinstance(fit, bayesift.Posterior):
        raise InputError(
            "A utility fit predicts with its one chosen model. Leave out {option}.", option=Setting(next(iter(options)))
        )
    if "using" in options and " ".join(options["using"]) in STANDARD:
        options["using"] = options["using"][0]
    if "times" not in options:
        return fit.predict(frame, **options).reset_index(names="row")
    if FAMILY_LISTINGS[fit.family].outcome != "survival":
        raise InputError("{@times} needs a Cox fit, and this one is {family}. Leave it out.", family=fit.family)
    # Where causes compete, survival is that of a world without the others, and is no one's chance.
    return (fit.risk if fit.coding.competing else fit.survival)(frame, **options)
