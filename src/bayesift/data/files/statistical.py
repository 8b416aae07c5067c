"""Stata, SPSS and SAS files."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from bayesift.data import limits
from bayesift.data.files import clocks, content
from bayesift.data.files.labels import labelled
from bayesift.data.names import listing
from bayesift.data.provenance import annotated
from bayesift.errors import InputError, needing
from bayesift.messages import Message, say

FORMATS = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
"""For each ending, the program that writes it and pyreadstat's reader."""
_SAS_PLAIN_FORMAT = re.compile(r"\$?(?:BESTD?|F|D|E|Z|COMMAX?|DOLLARX?|EUROX?|PERCENTN?|NUMX|NLNUM|CHAR|PVALUE)?[\d.]*")


def read(path: Path, encoding: str | None) -> pd.DataFrame:
    """The table, with dates as dates and value labels as levels."""
    with needing("files", "A Stata, SPSS or SAS file"):
        import pyreadstat

    ending = path.suffix.lower()
    program, reader_name = FORMATS[ending]
    reader = getattr(pyreadstat, reader_name)
    notes: list[Message] = []
    try:
        if ending == ".xpt" and encoding is None:
            encoding = content.encoding_of(_transport_text(reader, path), notes)
        frame, facts = _read(reader, path, None if ending == ".por" else encoding)
        labels = facts.variable_value_labels
        if program == "SAS" and (catalogue := _catalogue(path)):
            formats = pyreadstat.read_sas7bcat(catalogue, encoding=encoding)[1].value_labels
            formats = {_format_name(key): meanings for key, meanings in formats.items()}
            keys = {name: _format_name(key) for name, key in facts.variable_to_label.items()}
            labels = {name: formats[key] for name, key in keys.items() if key in formats}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(
            "It is damaged, not a {ending} file, or in need of {@encoding} ({error}). Save it again.",
            ending=ending,
            error=error,
        ) from error
    without_labels = []
    for name, display in facts.original_variable_types.items():
        if not display or name in labels:
            continue
        if (clock := clocks.clock(program, display)) and frame[name].dtype.kind in "if":
            frame[name] = clock.read(frame[name].to_numpy(dtype=float))
        elif program == "SAS" and not _SAS_PLAIN_FORMAT.fullmatch(display.upper()):
            without_labels.append(name)
    if without_labels:
        notes.append(
            say(
                "The codes in {columns} have SAS formats that are in no catalogue beside the file, so they were read "
                "as they stand. Put formats.sas7bcat in the same folder, or name the columns in {@categorical}.",
                columns=listing(without_labels),
            )
        )
    return annotated(labelled(frame, labels), notes)


def _read(reader: Callable[..., Any], path: Path, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    options = {} if encoding is None else {"encoding": encoding}
    facts = reader(path, metadataonly=True, **options)[1]
    limits.check_shape(facts.number_rows or 0, facts.number_columns)
    return reader(path, disable_datetime_conversion=True, **options)


def _transport_text(reader: Callable[..., Any], path: Path) -> bytes:
    """The bytes of the text in a transport file, which does not state its encoding. Latin-1 keeps each byte."""
    frame, facts = _read(reader, path, "latin1")
    texts = [text for _, column in frame.select_dtypes(exclude="number").items() for text in column.dropna().unique()]
    return "\n".join([*texts, *frame.columns, *filter(None, facts.column_labels)]).encode("latin1")


def _format_name(display: str) -> str:
    """A SAS format without its width."""
    return display.upper().rstrip("0123456789.")


def _catalogue(path: Path) -> Path | None:
    """SAS keeps value labels in a file beside the table."""
    return next(filter(Path.is_file, (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))), None)
