"""What a report says of its table: the file, the user's description, the variables' units, and the prices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from bayesift.data.names import counted
from bayesift.data.pricing.costs import Costs
from bayesift.data.values.variables import Variable
from bayesift.errors import InputError
from bayesift.inference.record import BaseRecord
from bayesift.present.document import Block, Facts, Paragraph, table
from bayesift.present.prices import price_list
from bayesift.present.report.parts import MOST_TERMS
from bayesift.present.text import amount, number

_MOST_PRICES = 200


@dataclass(frozen=True)
class DataDescription:
    """What only the user knows."""

    text: str | None = None
    units: Mapping[str, str] | None = None
    """By column."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str | None):
            raise InputError("{@description} must be text.")
        if not isinstance(self.units, Mapping | None):
            raise InputError("{@units} must give a unit for each of some columns.")

    def blocks(self, record: BaseRecord, leading: Sequence[str]) -> list[Block]:
        """`leading` are the variables that matter most, which are listed with any that have a unit."""
        units, variables = {str(name): str(unit) for name, unit in (self.units or {}).items()}, record.encoder.variables
        blocks: list[Block] = [Paragraph(self.text)] if self.text else []
        if record.data_file:
            blocks.append(Facts({"File": record.data_file}))
        if names := list(dict.fromkeys([*units, *leading[:MOST_TERMS]])):
            values = [_values(variables[name]) if name in variables else "" for name in names]
            frame = pd.DataFrame({"Unit": [units.get(name, "") for name in names], "Values": values}, names)
            caption = "New patients must be in these units. Numbers have their median (10th to 90th percentile)."
            blocks.append(table(frame if units else frame[["Values"]], caption, {}, index="Variable"))
        return blocks


def _values(variable: Variable) -> str:
    if variable.levels:
        return ", ".join(variable.levels) if len(variable.levels) <= 8 else counted(len(variable.levels), "level")
    typical, low, high = (number(float(value or 0), 3) for value in (variable.typical, variable.low, variable.high))
    return f"{typical} ({low} to {high})"


def prices(record: BaseRecord, costs: Costs) -> list[Block]:
    listed = price_list(record, costs).rename(columns=str.capitalize)
    caption = "Prices per case. A model pays once for each column that it reads. Strata are not charged."
    if len(listed) > _MOST_PRICES:
        caption += f" Not shown: {counted(len(listed) - _MOST_PRICES, 'item')}."
        listed = listed.sort_values("Note", ascending=False, kind="stable").head(_MOST_PRICES)
    return [table(listed if listed["Note"].ne("").any() else listed[["Cost"]], caption, {"Cost": amount}, index="Item")]
