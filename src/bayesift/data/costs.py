"""The price of each source column."""

from __future__ import annotations

from dataclasses import dataclass

from bayesift.data.study import Floats, Ints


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
