"""The numbers that labels stand for in a formula, so that I(stage > 2) and I(stage == "III") both work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import pandas as pd

from bayesift.data.names import listing
from bayesift.data.values import cells, columns, levels
from bayesift.errors import InputError
from bayesift.messages import Column, quote


class LabelCodes:
    """A file's own codes where it has them. Other labels are numbered from 1, once a formula names one of them."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self._numbered: dict[str, Mapping[str, float]] = {}

    def _own_codes(self, name: str) -> Mapping[str, float]:
        column = self._frame[name]
        if columns.is_numeric(column.dtype):
            return {}
        return columns.labelled_codes(column) or levels.spelt_codes(columns.factor(column).levels)

    def code_of(self, name: str, label: str, needs_order: bool) -> float:
        column = self._frame[name]
        known, codes = columns.factor(column).levels, self._own_codes(name)
        (position,) = levels.match([cells.label(label)], known, codes)
        if position is None:
            raise InputError(
                "Column {column} has no level {label}. Use {levels}.",
                about="terms",
                column=Column(name),
                label=quote(label),
                levels=listing(known, word="or"),
            )
        if codes:
            return codes[known[position]]
        if columns.is_numeric(column.dtype) or all(map(cells.is_number, known)):
            return float(columns.numbers(pd.Series([known[position]]))[0])
        if needs_order and not getattr(column.dtype, "ordered", False):
            raise InputError(
                "The levels of {column} have no order, so a formula can compare them only with == or !=.",
                about="terms",
                column=Column(name),
            )
        self._numbered[name] = {level: k + 1.0 for k, level in enumerate(known)}
        return position + 1.0

    def of_columns(self, names: Iterable[str]) -> dict[str, Mapping[str, float]]:
        """The codes of those of these columns that have labels."""
        return {name: codes for name in names if (codes := self._numbered.get(name) or self._own_codes(name))}
