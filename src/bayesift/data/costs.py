"""The price of each source column."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesift.data import cells, columns, saved
from bayesift.data.names import Lookup, listing, quote, suggestion, tidy
from bayesift.data.reading import read_table
from bayesift.data.study import Floats, Ints, Model, Terms
from bayesift.errors import InputError

_ROUNDING = 1e-12
_LAYOUT = "A cost table has the columns `variable` and `cost`, and may have `group` and `group_cost`."


@dataclass(frozen=True)
class Costs:
    """Prices as items that a model pays for once each: the source columns, then the groups."""

    items: tuple[str, ...]
    prices: Floats
    n_columns: int
    """How many of the items are source columns."""
    starts: Ints
    needs: Ints
    """Term t needs the items needs[starts[t]:starts[t + 1]], each listed once."""

    def of(self, model: Model) -> float:
        """What a model costs, free of rounding noise: 0.1 and 0.2 make 0.3."""
        needed = {item for term in model for item in self.needs[self.starts[term] : self.starts[term + 1]]}
        return float(f"{math.fsum(self.prices[item] for item in needed):.15g}")

    def to_dict(self) -> dict[str, Any]:
        return {
            "items": list(self.items),
            "prices": self.prices.tolist(),
            "n_columns": self.n_columns,
            "starts": self.starts.tolist(),
            "needs": self.needs.tolist(),
        }

    @classmethod
    def from_dict(cls, record: Any) -> Costs:
        with saved.reading("cost table"):
            items, prices = saved.texts(record["items"]), saved.numbers(record["prices"])
            starts, needs = (saved.numbers(record[key]).astype(np.int64) for key in ("starts", "needs"))
            n_columns = int(record["n_columns"])
            saved.require(0 <= n_columns <= len(items) == len(prices) and (prices >= 0).all())
            saved.require(starts[0] == 0 and starts[-1] == len(needs) and (np.diff(starts) >= 0).all())
            saved.require(((needs >= 0) & (needs < len(items))).all())
            return cls(items, prices, n_columns, starts, needs)


def ceiling(budget: float) -> float:
    """What a summed cost is compared with, so that rounding never decides whether it is within budget."""
    return budget * (1 + _ROUNDING)


def check_budget(budget: object, costs: Costs | None, terms: Terms) -> None:
    """Refuse a budget that is no amount, has no costs to go with, or cannot pay for the forced terms."""
    if budget is None:
        return
    if costs is None:
        raise InputError("A `budget` needs `costs`: the price of each candidate.")
    if isinstance(budget, bool) or not isinstance(budget, Real) or not float(budget) >= 0:
        raise InputError(f"`budget` must be a number, 0 or more, not {quote(budget)}.")
    if (forced := costs.of(terms.forced)) > ceiling(float(budget)):
        raise InputError(
            f"The budget of {float(budget):.12g} is below {forced:.12g}, the cost of the terms in `always` "
            f"({listing(terms.names[term] for term in terms.forced)}). Raise the budget, or force fewer terms."
        )


def read_costs(costs: object, terms: Terms) -> Costs:
    """The prices of the terms' source columns, from a mapping, a frame or a path. Extra rows are ignored."""
    table = _cost_table(costs)
    used = list(dict.fromkeys(column for sources in terms.sources for column in sources))
    names = _labels(table["variable"])
    prices = _amounts(table["cost"], names)
    groups, group_prices = _groups(table, names)
    row_of: dict[str, int] = {}
    for row, name in enumerate(names):
        if name and not math.isnan(prices[row]):
            first = row_of.setdefault(name, row)
            if (prices[first], groups[first]) != (prices[row], groups[row]):
                raise InputError(f"The costs give {quote(name)} two different prices or groups. Keep one row.")
    priced, rows = Lookup(list(row_of), "variable"), list(row_of.values())
    found = [priced.find(name) for name in used]
    if absent := [name for name, k in zip(used, found, strict=True) if k is None]:
        near = suggestion(absent[0], sorted(row_of.keys() - set(used)))
        hint = f" The costs name {near.removeprefix('Did you mean ')[:-1]}." if near.startswith("Did") else ""
        raise InputError(
            f"There is no cost for {listing(absent)}. Every candidate needs one, and 0 is allowed: "
            f"add it to the costs, or leave the column out with `exclude`.{hint}"
        )
    rows = [rows[k] for k in found if k is not None]
    shared = list(dict.fromkeys(groups[row] for row in rows if groups[row]))
    group_item = {group: len(used) + k for k, group in enumerate(shared)}
    items = {
        name: (k, group_item[groups[row]]) if groups[row] else (k,)
        for k, (name, row) in enumerate(zip(used, rows, strict=True))
    }
    needs = [sorted({item for name in sources for item in items[name]}) for sources in terms.sources]
    return Costs(
        items=(*used, *shared),
        prices=np.array([prices[row] for row in rows] + [group_prices[group] for group in shared]),
        n_columns=len(used),
        starts=np.cumsum([0, *map(len, needs)], dtype=np.int64),
        needs=np.array([item for term in needs for item in term], dtype=np.int64),
    )


def _cost_table(costs: object) -> pd.DataFrame:
    if isinstance(costs, Mapping | pd.Series):
        names = [str(name) for name in list(costs.keys())]
        return pd.DataFrame({"variable": names, "cost": pd.Series([price for _, price in costs.items()])})
    table = read_table(costs)
    if str(table.index.name).casefold() == "variable":
        table = table.reset_index(allow_duplicates=True)
    table = table.rename(columns=lambda name: tidy(name).casefold().replace(" ", "_"))
    table = table.loc[:, ~table.columns.duplicated()]
    if absent := [name for name in ("variable", "cost") if name not in table]:
        raise InputError(f"The costs have no column {listing(absent, word='or')}, only {listing(table)}. {_LAYOUT}")
    if "group_cost" in table and "group" not in table:
        raise InputError(f"The costs have a `group_cost` but no `group`. {_LAYOUT}")
    return table


def _labels(column: pd.Series) -> list[str]:
    """Names as they stand: a variable may be called NA."""
    return ["" if gap else cells.label(cell) for cell, gap in zip(column.tolist(), column.isna().tolist(), strict=True)]


def _amounts(column: pd.Series, names: list[str]) -> list[float]:
    values = columns.numbers(column)
    for row in np.flatnonzero(values < 0)[:1]:
        raise InputError(
            f"The {column.name} of {quote(names[row])} is negative ({values[row]:g}). Costs must be 0 or more."
        )
    return values.tolist()


def _groups(table: pd.DataFrame, names: list[str]) -> tuple[list[str], dict[str, float]]:
    """Each row's group ("" for none), and each group's price."""
    if "group_cost" not in table:
        if "group" in table and table["group"].notna().any():
            raise InputError(f"The costs have a `group` but no `group_cost`. {_LAYOUT}")
        return [""] * len(names), {}
    factor = columns.factor(table["group"])
    groups = [factor.levels[code] if code >= 0 else "" for code in factor.codes.tolist()]
    prices: dict[str, float] = {}
    for name, group, price in zip(names, groups, _amounts(table["group_cost"], names), strict=True):
        if not group and price > 0:
            raise InputError(f"{quote(name)} has a group_cost but no group. Name its group, or add it to its cost.")
        if group and not math.isnan(price) and prices.setdefault(group, price) != price:
            raise InputError(
                f"The group {quote(group)} has two group costs, {prices[group]:g} and {price:g}. "
                "It is paid once, so give the same on each of its rows."
            )
    if unpriced := [group for group in factor.levels if group not in prices]:
        raise InputError(f"There is no group_cost for the group {listing(unpriced)}. Give one; 0 is allowed.")
    return groups, prices
