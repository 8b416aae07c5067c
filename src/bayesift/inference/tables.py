"""The search's results as frames, under the user's names."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Model
from bayesift.errors import InputError
from bayesift.inference.record import Pricing, Record
from bayesift.inference.state import State, kept


def term_index(record: Record) -> pd.Index:
    return pd.Index(record.terms.names, dtype=str, name="term")


def inclusion(record: Record) -> pd.DataFrame:
    columns = {"probability": record.found.inclusion, "mc_error": record.found.mc_error}
    if record.pricing:
        columns["cost"] = np.array([record.pricing.costs.of((term,)) for term in range(len(record.terms.names))])
        columns["benefit_only"] = record.pricing.free_inclusion
    return pd.DataFrame(columns, index=term_index(record))


def models(record: Record) -> pd.DataFrame:
    found = record.found
    columns = {
        "terms": _named(record, found.models),
        "probability": found.probability,
        "log_bayes_factor": found.log_bayes_factor,
        "size": [len(model) for model in found.models],
    }
    if record.pricing:
        columns["cost"] = [record.pricing.costs.of(model) for model in found.models]
    return pd.DataFrame(columns | {"mc_error": found.probability_error})


def trace(record: Record) -> pd.DataFrame | None:
    running = record.found.trace
    if running is None:
        return None
    levels = [range(1, len(running.inclusion) + 1), running.sweeps, record.names(running.terms)]
    index = pd.MultiIndex.from_product(levels, names=["chain", "sweep", "term"])
    return index.to_frame(index=False).assign(probability=running.inclusion.ravel())


def pricing(record: Record, purpose: str) -> Pricing:
    if record.pricing is None:
        raise InputError(
            "{purpose} needs costs. Repeat the analysis with {@costs}, the price of each column.", purpose=purpose
        )
    return record.pricing


@kept("frontier", "The frontier")
def frontier_points(state: State) -> list[tuple[Model, float]]:
    return state.analysis.frontier()


def frontier(state: State) -> pd.DataFrame:
    prices = pricing(state.record, "The frontier").costs
    chosen, scores = zip(*frontier_points(state), strict=True)
    costs = [prices.of(model) for model in chosen]
    return pd.DataFrame({"terms": _named(state.record, chosen), "cost": costs, "log_bayes_factor": scores})


@kept("cost_path", "The cost path")
def cost_path_points(state: State) -> tuple[Floats, Floats]:
    return state.analysis.cost_path()


def cost_path(state: State) -> pd.DataFrame:
    pricing(state.record, "The cost path")
    weights, values = cost_path_points(state)
    return pd.DataFrame(values, index=pd.Index(weights, name="cost_weight"), columns=term_index(state.record))


def _named(record: Record, chosen: Sequence[Model]) -> pd.Series:
    return pd.Series([record.names(model) for model in chosen], dtype=object)
