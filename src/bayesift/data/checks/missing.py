"""Which rows are used when cells are missing."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats
from bayesift.data.names import counted, join
from bayesift.data.outcomes.outcome import OutcomeColumns
from bayesift.data.values.columns import place
from bayesift.errors import InputError
from bayesift.messages import Column, Message, Setting, quote, say, sentences

RowsLacking = Mapping[str, NDArray[np.bool_]]
"""For each column, the rows that lack it."""

_FILL = Setting("missing", "impute")
_NOTICEABLE = 0.1
"""Losing more than this share of the rows or events is a warning, and not a note."""


def drop_rows_without_outcome(outcome: OutcomeColumns, notes: list[Message], warnings: list[Message]) -> None:
    """Stop counting the rows that have no outcome at all, such as those that a repeating form adds to an export."""
    absent = outcome.absent() & outcome.counting
    if not absent.any() or not (outcome.counting & ~absent).any():
        return
    n_absent, n_rows = outcome.weights[absent].sum(), outcome.weights[outcome.counting].sum()
    outcome.counting &= ~absent
    message = say(
        "Dropped {lost:,.0f} of {rows:,.0f} rows ({share:.0%}) that have no outcome in {column}.",
        lost=n_absent,
        rows=n_rows,
        share=n_absent / n_rows,
        column=Column(outcome.name),
    )
    filled = outcome.frame.iloc[:, :200].notna().to_numpy()
    usual = filled[outcome.counting].mean(axis=0) > 0.5
    look_like_patients = filled[absent][:, usual].mean() > 0.4
    (warnings if look_like_patients and n_absent > _NOTICEABLE * n_rows else notes).append(message)


def complete_rows(
    outcome: OutcomeColumns, gaps: RowsLacking, rule: str, notes: list[Message], warnings: list[Message]
) -> NDArray[np.bool_]:
    """The rows that every model will see. A row with no outcome is never filled in."""
    weights = outcome.weights * outcome.counting
    everywhere = {**gaps, **outcome.gaps}
    dropping = outcome.gaps if rule in ("impute", "median") else everywhere
    lost = _any(dropping, len(weights)) & outcome.counting
    n_lost, n_rows = weights[lost].sum(), weights.sum()
    if n_lost:
        where = tally(dropping, weights)
        if rule == "error":
            raise InputError(
                "Values are missing in {where}, first in {row}. Fill them in, leave those columns out with "
                "{@exclude}, or use {drop} or {fill}.",
                about="missing",
                where=where,
                row=place(outcome.frame.index, lost.argmax()),
                drop=Setting("missing", "drop"),
                fill=_FILL,
            )
        if rule == "drop" and n_lost > n_rows / 2:
            raise InputError(
                "Dropping rows with missing values would lose {lost:,.0f} of {rows:,.0f} rows. Values are missing in "
                "{where}. Leave the worst columns out with {@exclude}, or fill the gaps with {fill}.",
                about="missing",
                lost=n_lost,
                rows=n_rows,
                where=where,
                fill=_FILL,
            )
        share, with_events = n_lost / n_rows, ""
        events = np.zeros(len(weights)) if outcome.events is None else np.nan_to_num(outcome.events) * weights
        if n_events := events.sum():
            share = max(share, events[lost].sum() / n_events)
            with_events = f", with {events[lost].sum():,.0f} of {counted(n_events, 'event')},"
        message = say(
            "Dropped {lost:,.0f} of {rows:,.0f} rows ({share:.0%}){with_events} for missing values in {where}.",
            lost=n_lost,
            rows=n_rows,
            share=n_lost / n_rows,
            with_events=with_events,
            where=where,
        )
        if share > _NOTICEABLE:
            warnings.append(sentences([message, _remedy(gaps, outcome, weights) if rule == "drop" else ""]))
        else:
            notes.append(message)
    kept = outcome.counting & ~lost
    if rule == "median" and (_any(gaps, len(kept)) & kept).any():
        where = tally(gaps, weights * kept)
        notes.append(say("Missing values took the column's median, or its commonest level, in {where}.", where=where))
    if rule == "impute" and (incomplete := _any(gaps, len(kept)) & kept).any():
        notes.append(
            say(
                "Missing values were imputed, so that {incomplete:,.0f} of {rows:,.0f} rows could be kept, in {where}.",
                incomplete=weights[incomplete].sum(),
                rows=weights[kept].sum(),
                where=tally(gaps, weights * kept),
            )
        )
    return kept


def _remedy(gaps: RowsLacking, outcome: OutcomeColumns, weights: Floats) -> Message | str:
    """How to keep more rows. The worst column is the one that loses most rows by itself."""
    weights = weights * ~_any(outcome.gaps, len(weights))
    lacking = sum(gaps.values(), np.zeros(len(weights), dtype=np.int64))
    if not weights[lacking > 0].any():
        return ""
    alone = weights * (lacking == 1)
    worst = max(gaps, key=lambda name: alone @ gaps[name])
    if not (regained := alone @ gaps[worst]):
        return say("Filling the gaps with {fill} would keep {rows}.", fill=_FILL, rows=counted(weights.sum(), "row"))
    return say(
        "Leaving {column} out with {@exclude} would keep {rows}, "
        "and filling the gaps with {fill} would keep {all:,.0f}.",
        column=Column(worst),
        rows=counted(weights[lacking == 0].sum() + regained, "row"),
        fill=_FILL,
        all=weights.sum(),
    )


def _any(gaps: RowsLacking, n_rows: int) -> NDArray[np.bool_]:
    rows = np.zeros(n_rows, dtype=bool)
    for missing in gaps.values():
        rows |= missing
    return rows


def tally(gaps: RowsLacking, weights: Floats) -> str:
    """The columns with gaps, worst first, each with its count."""
    counts = {name: weights @ missing for name, missing in gaps.items()}
    worst = sorted((name for name in counts if counts[name]), key=lambda name: -counts[name])
    return join([f"{quote(name)} ({counts[name]:,.0f})" for name in worst], most=20)
