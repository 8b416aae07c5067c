"""Price lists, and what a model costs."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.files import reading
from bayesift.data.names import Lookup, join, listing, nearest, tidy
from bayesift.data.saved import DesignSizes, require, require_indices, require_shape, require_starts
from bayesift.data.study import Terms
from bayesift.data.values import cells, columns
from bayesift.errors import InputError
from bayesift.messages import quote

_ROUNDING = 1e-12

_LAYOUT = "A cost table has the columns 'variable' and 'cost', and may have 'group' and 'group_cost'."
_CURRENCY = re.compile("[$€£¥₹]")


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

    def with_children(self, terms: Terms) -> Costs:
        """The same prices for terms with the same candidates. A child needs what its parents do."""
        starts = self.starts[: terms.n_candidates + 1]
        added = [
            np.unique(
                np.concatenate([self.needs[starts[parent] : starts[parent + 1]] for parent in terms.parents[child]])
            )
            for child in terms.kinds
        ]
        needs = np.concatenate([self.needs[: starts[-1]], *added])
        ends = starts[-1] + np.cumsum(list(map(len, added)), dtype=np.int64)
        return replace(self, starts=np.append(starts, ends), needs=needs)

    def check_saved(self, sizes: DesignSizes) -> None:
        require_shape((len(self.items),), self.prices)
        require(0 <= self.n_columns <= len(self.items) and (np.isfinite(self.prices) & (self.prices >= 0)).all())
        require_starts(self.starts, sizes.terms, len(self.needs))
        require_indices(self.needs, below=len(self.items))


def ceiling(budget: float) -> float:
    """What a summed cost is compared with, so that rounding never decides whether it is within budget."""
    return budget * (1 + _ROUNDING)


def check_budget(budget: object, costs: Costs | None, terms: Terms) -> None:
    """Refuse a budget that is no amount, has no costs to go with, or cannot pay for the forced terms."""
    if budget is None:
        return
    if costs is None:
        raise InputError("A {@budget} needs {@costs}: the price of each candidate.")
    if isinstance(budget, bool) or not isinstance(budget, Real) or not float(budget) >= 0:
        raise InputError("{@budget} must be a number, 0 or more, not {given}.", given=quote(budget))
    if (forced := costs.of(terms.forced)) > ceiling(float(budget)):
        raise InputError(
            "The budget of {budget:.12g} is below {forced:.12g}, the cost of the terms in {@always} ({terms}). "
            "Raise the budget, or force fewer terms.",
            about="budget",
            budget=float(budget),
            forced=forced,
            terms=listing(terms.names[term] for term in terms.forced),
        )


def read_costs(costs: object, terms: Terms) -> Costs:
    """The prices of the terms' source columns, from a mapping, a frame or a path. Extra rows are ignored."""
    table = read_prices(costs)
    used = list(dict.fromkeys(column for sources in terms.sources for column in sources))
    priced = Lookup(table["variable"].tolist(), "variable")
    prices, groups = table["cost"].tolist(), table["group"].fillna("").tolist()
    group_prices = dict(zip(groups, table["group_cost"].tolist(), strict=True))
    found = priced.find_each(used)
    if absent := [name for name, row in zip(used, found, strict=True) if row is None]:
        near = nearest(absent[0], sorted(set(priced.known) - set(used)))
        raise InputError(
            "There is no cost for {absent}{near}. "
            "Every candidate needs one, and 0 is allowed: add it, or leave the column out with {@exclude}.",
            about="costs",
            absent=listing(absent),
            near=f", though there is for {quote(near[0])}" if near else "",
        )
    rows = [row for row in found if row is not None]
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


def price_list(costs: Costs, terms: Terms, strata: Sequence[str]) -> pd.DataFrame:
    """By `item`: its `cost`, and a `note` on the costs that are shared and on the columns that are not charged."""
    term_of_need = np.repeat(np.arange(len(terms.names)), np.diff(costs.starts))
    notes = [""] * costs.n_columns
    for group in range(costs.n_columns, len(costs.items)):
        sharing = [terms.names[term] for term in term_of_need[costs.needs == group]]
        notes.append(f"shared: paid once by a model with any of {join(sharing, most=30)}")
    rows = list(zip(costs.items, costs.prices.tolist(), notes, strict=True))
    rows += [(name, 0.0, "strata are not charged") for name in strata]
    return pd.DataFrame(rows, columns=["item", "cost", "note"]).set_index("item")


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
