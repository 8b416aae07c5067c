"""The table under analysis: an upload or an example."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

import bayesift as bs
from bayesift.app.transfer import Upload
from bayesift.data.files import reading
from bayesift.data.names import printable
from bayesift.data.values import cells, columns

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
_MOST_CODES = 12


@dataclass(frozen=True)
class Column:
    position: int
    name: str
    kind: str
    missing: int
    distinct: int

    @property
    def usable(self) -> bool:
        """Whether an analysis takes it as a candidate without being asked."""
        return self.kind not in _UNUSABLE

    @property
    def may_be_codes(self) -> bool:
        """Whether its numbers could stand for categories, as with a stage from 1 to 4."""
        return self.kind in ("number", "mixed") and 2 < self.distinct <= _MOST_CODES


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    frame: pd.DataFrame
    code: str
    """The Python expression that gives the frame."""
    columns: dict[str, Column]
    note: str = ""

    @classmethod
    def of(cls, name: str, frame: pd.DataFrame, code: str, note: str = "") -> Source:
        facts = bs.describe(frame)
        described = facts[["kind", "missing", "distinct"]].itertuples(name=None)
        return cls(name, frame, code, {c[0]: Column(k, *c) for k, c in enumerate(described)}, note)

    @cached_property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def file_notes(self) -> list[str]:
        return reading.file_notes(self.frame)

    def levels(self, name: str) -> dict[str, int]:
        """A column's values, as an analysis would read them, with their rows."""
        factor = columns.factor(self.frame[name])
        return dict(zip(factor.levels, factor.counts().tolist(), strict=True))

    def preview(self) -> tuple[list[Column], list[list[str]]]:
        corner = self.frame.iloc[: _PREVIEW[0], : _PREVIEW[1]]
        rows = [[_cell(cell) for cell in row] for row in corner.itertuples(index=False)]
        return [self.columns[name] for name in self.names[: _PREVIEW[1]]], rows


def _cell(cell: object) -> str:
    if pd.isna(cell) is True:
        return ""
    return f"{cell:.5g}" if isinstance(cell, float) and abs(cell) < 1e4 else printable(cells.label(cell)[:80])


def uploaded(upload: Upload, sheet: str | None = None, keep: bool = False) -> Source:
    code = f"bs.read_table({upload.name!r}{'' if sheet is None else f', sheet={sheet!r}'})"
    return upload.read(lambda path: Source.of(upload.name, bs.read_table(path, sheet), code), keep)


@dataclass(frozen=True)
class Example:
    title: str
    question: str
    note: str
    values: dict[str, str] = field(default_factory=dict)
    """How it fills in the form."""
    priced: bool = False


EXAMPLES = {
    "pbc": Example(
        "Liver disease",
        "Which of 15 measurements predict survival?",
        "The Mayo Clinic trial in primary biliary cirrhosis. Time is in days; bili, albumin and protime are "
        "natural logarithms.",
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
    return Source.of(about.title, getattr(bs.datasets, key)(), f"bs.datasets.{key}()", about.note)
