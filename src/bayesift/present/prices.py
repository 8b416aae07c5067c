"""The prices that an analysis used, as a table."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayesift.data.names import join
from bayesift.data.pricing.costs import Costs
from bayesift.inference.record import BaseRecord


def price_list(record: BaseRecord, costs: Costs) -> pd.DataFrame:
    """By `item`: its `cost`, and a `note` on the costs that are shared and on the columns that are not charged."""
    term_of_need = np.repeat(np.arange(len(record.terms.names)), np.diff(costs.starts))
    notes = [""] * costs.n_columns
    for group in range(costs.n_columns, len(costs.items)):
        sharing = record.names(term_of_need[costs.needs == group])
        notes.append(f"shared: paid once by a model with any of {join(sharing, most=30)}")
    rows = list(zip(costs.items, costs.prices.tolist(), notes, strict=True))
    rows += [(name, 0.0, "strata are not charged") for name in record.encoder.strata_columns]
    return pd.DataFrame(rows, columns=["item", "cost", "note"]).set_index("item")
