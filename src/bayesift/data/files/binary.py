"""Files that carry their own types: Parquet, Stata, SPSS and SAS."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd

from bayesift.data import limits
from bayesift.data.files import NOTES
from bayesift.data.names import join, quote
from bayesift.data.values import cells
from bayesift.errors import InputError, needing

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    with path.open("rb") as file:
        try:
            table = pyarrow.parquet.ParquetFile(file)
            facts = table.metadata
            limits.check_shape(facts.num_rows, facts.num_columns)
            size = sum(facts.row_group(k).total_byte_size for k in range(facts.num_row_groups))
            limits.check_unpacked(size, path.stat().st_size)
            return table.read().to_pandas()
        except pyarrow.ArrowException as error:
            raise InputError(f"it is damaged, or not a Parquet file ({error}). Save it again") from error


def read_labelled(path: Path) -> pd.DataFrame:
    """A Stata, SPSS or SAS file, with value labels as levels. SAS keeps those in a catalogue beside the table."""
    with needing("files", "A Stata, SPSS or SAS file"):
        import pyreadstat

    reader = getattr(pyreadstat, READERS[path.suffix.lower()])
    try:
        facts = reader(path, metadataonly=True)[1]
        limits.check_shape(facts.number_rows or 0, facts.number_columns)
        frame, facts = reader(path)
        labels = facts.variable_value_labels
        catalogues = [c for c in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")) if c.is_file()]
        if path.suffix.lower() == ".sas7bdat" and catalogues:
            formats = pyreadstat.read_sas7bcat(catalogues[0])[1].value_labels
            labels = {name: formats[key] for name, key in facts.variable_to_label.items() if key in formats}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"it is damaged, or not a {path.suffix} file ({error}). Save it again") from error
    notes: list[str] = []
    for name, meanings in labels.items():
        frame[name] = _labelled(frame[name], meanings, notes)
    frame.attrs[NOTES] = notes
    return frame


def _labelled(column: pd.Series, meanings: dict[Any, str], notes: list[str]) -> pd.Series:
    """Labels in the order of their codes. A measurement with labels on only a few values stays a number."""
    present = sorted(value for value in column.dropna().unique().tolist() if value != "")
    named = [value for value in present if value in meanings]
    if len(named) <= len(present) / 2:
        if named:
            values = join([f"{cells.label(value)} ({quote(meanings[value])})" for value in named], 5)
            notes.append(
                f"{quote(column.name)} has labels on only some values, so {values} stayed as it is. "
                "If that means missing, declare it so in the file."
            )
        return column
    levels = {value: meanings.get(value) or cells.label(value) for value in present}
    return column.map(levels).astype(pd.CategoricalDtype(list(dict.fromkeys(levels.values()))))
