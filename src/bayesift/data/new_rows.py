"""New rows against the study, column by column."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from bayesift.arrays import Model
from bayesift.data.disclosure import POOLED_LEVEL
from bayesift.data.findings import Finding, answerable
from bayesift.data.names import Lookup, counted, listing
from bayesift.data.terms.encoder import Encoder, positions_in
from bayesift.data.values import blanks, cells, columns
from bayesift.errors import InputWarning
from bayesift.messages import Column, Setting, quote, say, sentences

_MOST_WARNINGS = 5
_FEW_COLUMNS = 30
_NOTICEABLE = 0.25
"""Among more columns, a far value is reported only if it moves the linear predictor by this much."""
_FEWEST_ROWS = 20


def warn_of(findings: Iterable[Finding], stacklevel: int) -> None:
    """`stacklevel` counts from the caller, as in `warnings.warn`."""
    if messages := [finding.message for finding in answerable(findings) if finding.verdict == "warn"]:
        warnings.warn(InputWarning(sentences(messages)), stacklevel=stacklevel + 1)


def unlike_study(
    encoder: Encoder, frame: pd.DataFrame, terms: Model, slopes: Mapping[str, float] | None = None, cohort: bool = False
) -> Iterator[Finding]:
    """Far values, unseen codes and levels, and telling blanks, in the columns that these terms read.

    Args:
        encoder: The study's.
        frame: The new rows.
        terms: Those of the models that will predict.
        slopes: How much a unit of a column moves the linear predictor, where that is known.
        cohort: Whether the rows are a sample like the study, and not a choice of patients.
    """
    numeric, factors = encoder.sources(terms)
    frame, numeric = encoder.read(frame), [name for name in numeric if name not in encoder.variables.factors]
    slopes = slopes if slopes and len(encoder.variables) > _FEW_COLUMNS else {}
    yield from list(_far_numbers(encoder, frame, numeric, slopes, cohort))[:_MOST_WARNINGS]
    yield from _pooled_levels(encoder, frame, factors)
    yield from _blanks_that_may_be_news(encoder, frame)


def _far_numbers(
    encoder: Encoder, frame: pd.DataFrame, names: list[str], slopes: Mapping[str, float], cohort: bool
) -> Iterator[Finding]:
    if (ranges := encoder.ranges) is None or not names:
        return
    positions, known = positions_in(frame, names), encoder.variables.positions(names)
    numbers = columns.block(frame, positions)
    far = (numbers < ranges.low[known, None]) | (numbers > ranges.high[known, None])
    for k, name in enumerate(names):
        if name in ranges.codes:
            far[k] = ranges.codes[name].unseen(frame.iloc[:, positions[k]], numbers[k])
    for k in range(len(names)) if cohort else np.flatnonzero(far.any(axis=1)).tolist():
        values, slope = numbers[k][~np.isnan(numbers[k])], slopes.get(names[k], 1e100)
        if not len(values) or slope == 0:
            continue
        ((typical, low, high),), median = encoder.variables.summaries([names[k]]), np.median(values)
        usual = say("most values lie {values}", values=f"from {low:,.4g} to {high:,.4g}")
        # A unit that is only a few times larger or smaller leaves each value possible, but not all of them together.
        is_scaled = low > 0 and not 1 / 2 < median / typical < 2
        is_shifted = not low <= median <= high and (is_scaled or abs(median - typical) > 1.5 * (high - low) > 0)
        is_sample = cohort and len(values) >= _FEWEST_ROWS and names[k] not in ranges.codes
        if is_sample and is_shifted and slope * abs(median - typical) > _NOTICEABLE:
            template = "In the cohort, {column} is typically {median:,.2g}, where in the study {usual}. Check its unit."
            yield Finding("warn", say(template, column=Column(names[k]), median=float(f"{median:.2g}"), usual=usual))
        elif (rows := far[k] & (np.abs(numbers[k] - typical) > _NOTICEABLE / slope)).any():
            message = say(
                "Column {column} has {example} in {row}{more}, outside the data that the fit has seen, where {usual}."
                " Check the value and its unit: that prediction is an extrapolation.",
                column=Column(names[k]),
                example=quote(cells.label(frame.iloc[int(rows.argmax()), positions[k]])),
                row=columns.place(frame.index, rows.argmax()),
                more=f" (and {counted(rows.sum() - 1, 'more row')} like it)" if rows.sum() > 1 else "",
                usual=usual,
            )
            yield Finding("warn", message)


def _pooled_levels(encoder: Encoder, frame: pd.DataFrame, factors: list[str]) -> Iterator[Finding]:
    pooling = [name for name in factors if POOLED_LEVEL in encoder.variables[name].levels]
    for name, position in zip(pooling, positions_in(frame, pooling), strict=True):
        column, known = frame.iloc[:, position], encoder.variables[name].levels
        is_pooled = columns.codes(column, known) == known.index(POOLED_LEVEL)
        if (is_pooled := is_pooled & (column.astype(str) != POOLED_LEVEL).to_numpy()).any():
            message = say(
                "Column {column} has {example} in {row}, which this saved fit does not name. It is taken for one of"
                " the levels that too few patients had. Check its spelling.",
                column=Column(name),
                example=quote(column.iloc[is_pooled.argmax()]),
                row=columns.place(column.index, is_pooled.argmax()),
            )
            yield Finding("warn", message)


def _blanks_that_may_be_news(encoder: Encoder, frame: pd.DataFrame) -> Iterator[Finding]:
    """A model that lacks the column takes no account of its blanks either, so every model warns."""
    if not (telling := encoder.telling_blanks):
        return
    found = zip(telling, Lookup(frame.columns.tolist(), "column").find_each(telling), strict=True)
    if names := [name for name, k in found if k is not None and (blanks.codes_of(frame.iloc[:, k]) < 0).any()]:
        template = (
            "A new row has a blank in {names}, and is predicted as if the value were merely unknown. In the study such"
            " a blank itself foretold the outcome. If it means the same here, repeat the analysis with {news}; if not,"
            " with an empty {no_news}."
        )
        news, no_news = Setting("informative", tuple(names)), Setting("informative", ())
        yield Finding("warn", say(template, names=listing(names), news=news, no_news=no_news))
