"""The table under analysis: an upload or an example."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

import bayesift as bs
from bayesift.app.transfer import Upload
from bayesift.data import provenance
from bayesift.data.values import cells, columns
from bayesift.messages import Message, printable
from bayesift.runtime.lazy import cached_property

KINDS = {
    "number": "number",
    "category": "category",
    "mixed": "numbers and text",
    "date": "date",
    "identifier": "identifier",
    "constant": "one value only",
    "empty": "empty",
}
_UNUSABLE = ("date", "identifier", "constant", "empty")
_PREVIEW = (6, 50)
_MOST_IN_MENU, _MOST_MENUS = 5, 100
_FEW_CODES, _MOST_CODES = 12, 1000
ENCODINGS = {
    "": "Automatic",
    "utf-8": "Unicode (UTF-8)",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "gb18030": "Chinese, simplified",
    "big5": "Chinese, traditional",
    "cp932": "Japanese",
    "cp949": "Korean",
}


@dataclass(frozen=True)
class TableColumn:
    position: int
    name: str
    kind: str
    missing: int
    distinct: int

    @property
    def usable(self) -> bool:
        """Whether an analysis takes it as a candidate without being asked."""
        return self.kind not in _UNUSABLE


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    frame: pd.DataFrame
    code: str
    """The Python expression that gives the frame."""
    columns: dict[str, TableColumn]
    note: str = ""
    """What is known of an example's columns."""
    units: dict[str, str] = field(default_factory=dict)
    identity: object = field(default_factory=object)
    patient: dict[str, str] = field(default_factory=dict)
    """The values typed under Predict, which carry over to the next analysis of this table."""

    @classmethod
    def of(
        cls, name: str, frame: pd.DataFrame, code: str, note: str = "", units: Mapping[str, str] | None = None
    ) -> Source:
        facts = bs.describe(frame)
        described = facts[["kind", "missing", "distinct"]].itertuples(name=None)
        listed = [TableColumn(position, *row) for position, row in enumerate(described)]
        return cls(name, frame, code, {column.name: column for column in listed}, note, dict(units or {}))

    @property
    def is_example(self) -> bool:
        return bool(self.note)

    @cached_property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def file_notes(self) -> list[Message]:
        return provenance.file_notes(self.frame)

    def codes(self) -> dict[str, list[float]]:
        """The values of the numeric columns that have only a few."""
        few = [c.name for c in self.columns.values() if c.kind == "number" and c.distinct <= _MOST_IN_MENU]
        return {
            name: pd.Series(columns.numbers(self.frame[name])).dropna().sort_values().unique().tolist()
            for name in few[:_MOST_MENUS]
        }

    def may_be_codes(self, column: TableColumn) -> bool:
        """Whether its numbers could stand for categories, as with a stage from 1 to 4 or thirty hospitals."""
        if column.kind not in ("number", "mixed", "identifier") or column.distinct <= 2:
            return False
        if column.distinct <= _FEW_CODES:
            return True
        values = self.frame[column.name].dropna()
        repeated = column.distinct <= min(_MOST_CODES, len(values) / 2)
        return repeated and bool((pd.to_numeric(values, errors="coerce") % 1 == 0).all())

    def preview(self) -> tuple[list[TableColumn], list[list[str]]]:
        corner = self.frame.iloc[: _PREVIEW[0], : _PREVIEW[1]]
        rows = [[_cell(cell) for cell in row] for row in corner.itertuples(index=False)]
        return [self.columns[name] for name in self.names[: _PREVIEW[1]]], rows


def _cell(cell: object) -> str:
    if pd.isna(cell) is True:
        return ""
    return f"{cell:.5g}" if isinstance(cell, float) and abs(cell) < 1e4 else printable(cells.label(cell)[:80])


def read(upload: Upload, **options: str) -> pd.DataFrame:
    """The table, under the visitor's name for its file. A workbook's copy is kept, for choosing another sheet."""
    frame = upload.read(lambda path: bs.read_table(path, **options), keep="sheet" in options)
    return provenance.annotated(frame, name=upload.name)


def uploaded(upload: Upload, sheet: str = "", encoding: str = "") -> Source:
    options = {name: value for name, value in (("sheet", sheet), ("encoding", encoding)) if value}
    arguments = ", ".join([repr(upload.name), *(f"{name}={value!r}" for name, value in options.items())])
    title = f"{upload.name}, sheet {sheet}" if sheet else upload.name
    return Source.of(title, read(upload, **options), f"bs.read_table({arguments})")


@dataclass(frozen=True)
class Example:
    title: str
    question: str
    note: str
    values: dict[str, str] = field(default_factory=dict)
    """How it fills in the form."""
    priced: bool = False
    units: Mapping[str, str] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()
    options: dict[str, bool] = field(default_factory=dict)
    """The keywords of its function in `bs.datasets`."""


EXAMPLES = {
    "pbc": Example(
        "Liver disease",
        "Which of 15 measurements predict survival?",
        "The Mayo Clinic trial in primary biliary cirrhosis. Time is in days. bili (mg/dL), albumin (g/dL) and "
        "protime (seconds) are in laboratory units, and the extra terms take their logarithms.",
        {"formula": "log(bili) + log(albumin) + log(protime)"},
        left_out=("bili", "albumin", "protime"),
        options={"logged": False},
        units=bs.datasets.PBC_UNITS,
    ),
    "pima": Example(
        "Diabetes",
        "Which of 7 measurements predict a yes/no diagnosis?",
        "Women of Pima heritage, tested by the US National Institute of Diabetes and Digestive and Kidney Diseases.",
    ),
    "admissions": Example(
        "Pneumonia, with costs",
        "Which of 14 signs are worth what they cost to collect?",
        "Made-up patients: nothing found here says anything about pneumonia. Costs and payoffs are in dollars.",
        {
            "pricing": "budget",
            "budget": "3",
            "true_positive": "34.8",
            "false_negative": "-139.2",
            "false_positive": "-69.6",
            "true_negative": "8.7",
        },
        priced=True,
    ),
}


def example(key: str) -> Source:
    about = EXAMPLES[key]
    arguments = ", ".join(f"{name}={value}" for name, value in about.options.items())
    return Source.of(
        about.title,
        getattr(bs.datasets, key)(**about.options),
        f"bs.datasets.{key}({arguments})",
        about.note,
        about.units,
    )
