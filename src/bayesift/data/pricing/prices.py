"""Reading a price list."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesift.data.files import reading
from bayesift.data.names import listing, quote, tidy
from bayesift.data.values import cells, columns
from bayesift.errors import InputError

_LAYOUT = "A cost table has the columns 'variable' and 'cost', and may have 'group' and 'group_cost'."
_CURRENCY = re.compile("[$€£¥₹]")


def read_prices(costs: object, keep_blank: bool = False) -> pd.DataFrame:
    """A mapping, frame or file of costs, checked: `variable`, `cost`, `group`, `group_cost`, a row per variable.

    With `keep_blank`, a variable that is listed without a cost stays, with its group.
    """
    table = _cost_table(costs)
    names = _labels(table["variable"])
    prices = _amounts(table["cost"], names)
    groups, group_prices = _groups(table, names)
    rows: dict[str, tuple[float, str]] = {}
    for name, price, group in zip(names, prices, groups, strict=True):
        if name and not math.isnan(price) and rows.setdefault(name, (price, group)) != (price, group):
            raise _refusal("The costs give {name} two different prices or groups. Keep one row.", name=quote(name))
    if keep_blank:
        rows |= {
            name: (math.nan, group) for name, group in zip(names, groups, strict=True) if name and name not in rows
        }
    return pd.DataFrame(
        [(name, price, group or None, group_prices.get(group, np.nan)) for name, (price, group) in rows.items()],
        columns=["variable", "cost", "group", "group_cost"],
    ).astype({"cost": float, "group_cost": float})


def _refusal(template: str, /, **facts: object) -> InputError:
    return InputError(template, about="costs", layout=_LAYOUT, **facts)


def _cost_table(costs: object) -> pd.DataFrame:
    if isinstance(costs, Mapping | pd.Series):
        names = [str(name) for name in list(costs.keys())]
        return pd.DataFrame({"variable": names, "cost": pd.Series([price for _, price in costs.items()])})
    table = reading.read(costs, None, is_list=True)
    if str(table.index.name).casefold() == "variable":
        table = table.reset_index(allow_duplicates=True)
    table = table.rename(columns=lambda name: tidy(name).casefold().replace(" ", "_"))
    table = table.loc[:, ~table.columns.duplicated()]
    if absent := [name for name in ("variable", "cost") if name not in table]:
        raise _refusal(
            "The costs have no column {absent}, only {present}. {layout}",
            absent=listing(absent, word="or"),
            present=listing(table),
        )
    if "group_cost" in table and "group" not in table:
        raise _refusal("The costs have a 'group_cost' but no 'group'. {layout}")
    return table


def _labels(column: pd.Series) -> list[str]:
    """Names as they stand: a variable may be called NA."""
    return ["" if gap else cells.label(cell) for cell, gap in zip(column.tolist(), column.isna().tolist(), strict=True)]


def _amounts(column: pd.Series, names: list[str]) -> list[float]:
    """Amounts of money, which may all bear one currency's sign."""
    if not columns.is_numeric(column.dtype):
        texts = _labels(column)
        if len(signs := sorted(set(_CURRENCY.findall("".join(texts))))) > 1:
            raise _refusal("The costs are in several currencies, {signs}. Convert them to one.", signs=listing(signs))
        texts = [_CURRENCY.sub("", text).strip() for text in texts]
        column = pd.Series(texts, name=column.name, dtype="str")
    values = columns.numbers(column.set_axis(names))
    for row in np.flatnonzero(values < 0)[:1]:
        raise _refusal(
            "The {what} of {name} is negative ({value:g}). Give 0 or more.",
            what=column.name,
            name=quote(names[row]),
            value=values[row],
        )
    return values.tolist()


def _groups(table: pd.DataFrame, names: list[str]) -> tuple[list[str], dict[str, float]]:
    """Each row's group ("" for none), and each group's price."""
    if "group_cost" not in table:
        if "group" in table and table["group"].notna().any():
            raise _refusal("The costs have a 'group' but no 'group_cost'. {layout}")
        return [""] * len(names), {}
    factor = columns.factor(table["group"])
    groups = [factor.levels[code] if code >= 0 else "" for code in factor.codes.tolist()]
    prices: dict[str, float] = {}
    for name, group, price in zip(names, groups, _amounts(table["group_cost"], names), strict=True):
        if not group and price > 0 and name.casefold() != "total":
            raise _refusal(
                "{name} has a group_cost but no group. Name its group, or add it to its cost.", name=quote(name)
            )
        if group and not math.isnan(price) and prices.setdefault(group, price) != price:
            raise _refusal(
                "The group {group} has two group costs, {first:g} and {second:g}. "
                "It is paid once, so give the same on each of its rows.",
                group=quote(group),
                first=prices[group],
                second=price,
            )
    if unpriced := [group for group in factor.levels if group not in prices]:
        raise _refusal(
            "There is no group_cost for the group {groups}. Give one; 0 is allowed.", groups=listing(unpriced)
        )
    return groups, prices
