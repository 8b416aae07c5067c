"""A term's hazard ratio against time."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayesift.data.names import resolve
from bayesift.errors import InputError
from bayesift.inference.predictor import Predictor, check_level
from bayesift.messages import Setting, quote


def ratios_by_time(predictor: Predictor, name: str, level: float) -> pd.DataFrame:
    record, level = predictor.record, check_level(level)
    terms, (term,) = record.terms, resolve([name], record.terms.names, "term")
    child_of = {terms.parents[child][0]: child for child, kind in terms.kinds.items() if kind == "varying"}
    term = terms.parents[term][0] if term in child_of.values() else term
    if terms.periods is None or term not in child_of:
        raise InputError(
            "The effect of {name} is constant in this fit. For Cox regression, {offer} lets it change with time.",
            name=quote(terms.names[term]),
            offer=Setting("varying", (terms.names[term],)),
        )
    own, changes = record.columns_of([term]), record.columns_of([child_of[term]])
    drawn = np.zeros((2, len(own), len(predictor.mixture.picks)))
    for part, columns in zip(drawn, (own, changes), strict=True):
        used = np.isin(columns, predictor.columns)
        dense = predictor.mixture.draws.dense(np.searchsorted(predictor.columns, columns[used]))
        part[used] = (dense / record.sd[columns[used]]).T
    constant, change = drawn
    log_ratio = constant[:, None] + np.array(terms.periods.trend)[:, None] * change[:, None]
    ends = np.quantile(log_ratio, [(1 - level) / 2, (1 + level) / 2], axis=2)
    cuts = terms.periods.cuts
    table = {
        "column": np.repeat([terms.columns[column] for column in own], len(cuts) + 1),
        "start": np.tile([0.0, *cuts], len(own)),
        "end": np.tile([*cuts, max(record.counts.last_time or 0.0, cuts[-1])], len(own)),
    }
    ratios = np.exp(np.minimum([log_ratio.mean(axis=2), *ends], 700)).reshape(3, -1)
    return pd.DataFrame(table | dict(zip(("ratio", "lower", "upper"), ratios, strict=True)))
