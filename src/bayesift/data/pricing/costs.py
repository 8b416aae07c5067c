"""The price of each source column."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.names import Lookup, listing, nearest
from bayesift.data.pricing.prices import read_prices
from bayesift.data.saved import DesignSizes, require, require_indices, require_shape, require_starts
from bayesift.data.study import Terms
from bayesift.errors import InputError
from bayesift.messages import quote

_ROUNDING = 1e-12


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
