"""Which rows are used when cells are missing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from bayesift.choices import MissingRule
from bayesift.data.names import counted, join, quote
from bayesift.data.outcomes.outcome import OutcomeColumns
from bayesift.data.values.columns import place
from bayesift.errors import InputError

Gaps = Mapping[str, NDArray[np.bool_]]
"""For each column, the rows that lack it."""

RULES = get_args(MissingRule)
_FILL = 'missing="median"'


def complete_rows(
    outcome: OutcomeColumns, gaps: Gaps, rule: str, notes: list[str], warnings: list[str]
) -> NDArray[np.bool_]:
    """The rows that every model will see. A row with no outcome is never filled in."""
    weights = outcome.weights * outcome.counting
    everywhere = {**gaps, **outcome.gaps}
    dropping = outcome.gaps if rule == "median" else everywhere
    lost = _any(dropping, len(weights)) & outcome.counting
    n_lost, n_rows = weights[lost].sum(), weights.sum()
    if n_lost:
        where = tally(dropping, weights)
        if rule == "error":
            raise InputError(
                f"Values are missing in {where}, first in {place(outcome.frame.index, lost.argmax())}. Fill them "
                f'in, leave those columns out with `exclude`, or use missing="drop" or {_FILL}.'
            )
        if rule == "drop" and n_lost > n_rows / 2:
            raise InputError(
                f"Dropping rows with missing values would lose {n_lost:,.0f} of {n_rows:,.0f} rows. Values are "
                f"missing in {where}. Leave the worst columns out with `exclude`, or fill the gaps with {_FILL}."
            )
        share, sentence = n_lost / n_rows, f"Dropped {n_lost:,.0f} of {n_rows:,.0f} rows ({n_lost / n_rows:.0%})"
        if outcome.events is not None and (n_events := (events := np.nan_to_num(outcome.events) * weights).sum()):
            share = max(share, events[lost].sum() / n_events)
            sentence += f", with {events[lost].sum():,.0f} of {counted(n_events, 'event')},"
        sentence += f" for missing values in {where}."
        if share > 0.1:
            warnings.append(sentence + (_remedy(gaps, outcome, weights) if rule == "drop" else ""))
        else:
            notes.append(sentence)
    kept = outcome.counting & ~lost
    if rule == "median" and (_any(gaps, len(kept)) & kept).any():
        where = tally(gaps, weights * kept)
        notes.append(f"Missing values took the column's median, or its commonest level, in {where}.")
    return kept


def _remedy(gaps: Gaps, outcome: OutcomeColumns, weights: NDArray[np.float64]) -> str:
    """How to keep more rows. The worst column is the one that loses most rows by itself."""
    weights = weights * ~_any(outcome.gaps, len(weights))
    lacking = sum(gaps.values(), np.zeros(len(weights), dtype=np.int64))
    if not weights[lacking > 0].any():
        return ""
    alone = weights * (lacking == 1)
    worst = max(gaps, key=lambda name: alone @ gaps[name])
    if not (regained := alone @ gaps[worst]):
        return f" Filling the gaps with {_FILL} would keep {counted(weights.sum(), 'row')}."
    kept = weights[lacking == 0].sum() + regained
    return (
        f" Leaving {quote(worst)} out with `exclude` would keep {counted(kept, 'row')},"
        f" and filling the gaps with {_FILL} would keep {weights.sum():,.0f}."
    )


def _any(gaps: Gaps, n_rows: int) -> NDArray[np.bool_]:
    rows = np.zeros(n_rows, dtype=bool)
    for missing in gaps.values():
        rows |= missing
    return rows


def tally(gaps: Gaps, weights: NDArray[np.float64]) -> str:
    """The columns with gaps, worst first, each with its count."""
    counts = {name: weights @ missing for name, missing in gaps.items()}
    worst = sorted((name for name in counts if counts[name]), key=lambda name: -counts[name])
    return join([f"{quote(name)} ({counts[name]:,.0f})" for name in worst], most=20)
