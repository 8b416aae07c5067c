"""The costs on the page, as they were typed: each variable's own, and those that several share."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from bayesift.app.fields import FIELDS
from bayesift.app.source import TableColumn
from bayesift.app.wording import Mistake, number
from bayesift.data.names import Lookup, listing
from bayesift.messages import quote


@dataclass
class SharedCost:
    name: str
    cost: str = ""


@dataclass
class PriceList:
    own: dict[str, str] = field(default_factory=dict)
    shared: list[SharedCost] = field(default_factory=list)
    shares: dict[str, int] = field(default_factory=dict)
    """For each variable that needs a shared cost, the place of that in `shared`."""

    @classmethod
    def read(cls, table: pd.DataFrame, names: Sequence[str]) -> tuple[PriceList, list[str]]:
        """The prices that a table gives to these columns, and its variables that are not among them."""
        prices, columns, unmatched = cls(), Lookup(names, "column"), []
        places: dict[str, int] = {}
        for row in table.itertuples():
            if (position := columns.find(row.variable)) is None:
                unmatched.append(row.variable)
                continue
            prices.own[names[position]] = _typed(row.cost)
            if isinstance(row.group, str):
                if row.group not in places:
                    places[row.group] = len(prices.shared)
                    prices.shared.append(SharedCost(row.group, _typed(row.group_cost)))
                prices.shares[names[position]] = places[row.group]
        return prices, unmatched

    def renamed(self, names: Mapping[str, str]) -> PriceList:
        """For a corrected table, given each old column's name in it."""
        own = {names[name]: typed for name, typed in self.own.items() if name in names}
        shares = {names[name]: place for name, place in self.shares.items() if name in names}
        return PriceList(own, [replace(group) for group in self.shared], shares)

    def remove_shared(self, place: int) -> None:
        del self.shared[place]
        self.shares = {name: own - (own > place) for name, own in self.shares.items() if own != place}

    def for_library(self, paid: Sequence[TableColumn], rest: float | None) -> dict[str, float] | pd.DataFrame:
        """The `costs` of these columns. `rest` is the cost of each that has none of its own."""
        costs, blank = {}, []
        for column in paid:
            if typed := self.own.get(column.name, "").strip():
                costs[column.name] = cost(typed, f"cost:{column.position}", f"the cost of {quote(column.name)}")
            elif rest is not None:
                costs[column.name] = rest
            else:
                blank.append(column)
        if blank:
            raise Mistake(
                f"cost:{blank[0].position}",
                f"Type a cost for {listing((column.name for column in blank), most=5)}; 0 is allowed. "
                f"Or fill in “{FIELDS['other_cost'].label}”.",
            )
        groups = {place: self._group(place) for place in {self.shares[name] for name in costs if name in self.shares}}
        if not groups:
            return costs
        rows = [
            (name, own, *(groups[self.shares[name]] if name in self.shares else ("", 0))) for name, own in costs.items()
        ]
        return pd.DataFrame(rows, columns=["variable", "cost", "group", "group_cost"], dtype=object)

    def _group(self, place: int) -> tuple[str, float]:
        name = self.shared[place].name.strip()
        if not name or sum(other.name.strip().casefold() == name.casefold() for other in self.shared) > 1:
            raise Mistake(f"shared_name:{place}", "Give each shared cost a name of its own.")
        return name, cost(self.shared[place].cost, f"shared_cost:{place}", f"the shared cost {quote(name)}")


def cost(text: str, control: str, what: str) -> float:
    amount = number(text, control, what)
    if amount < 0:
        raise Mistake(control, "A cost must be 0 or more.")
    return amount


def _typed(amount: float) -> str:
    return "" if math.isnan(amount) else repr(float(amount)).removesuffix(".0")
