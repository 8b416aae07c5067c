"""Columns that belong to the outcome, or to the layout of the rows, though they are not named as such."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.data.checks.missing import Gaps
from bayesift.data.names import counted, listing, quote
from bayesift.data.outcomes.outcome import OutcomeColumns
from bayesift.data.study import Response, Survival, Terms
from bayesift.data.values import columns, identifiers
from bayesift.data.values.sources import Sources
from bayesift.errors import InputError

_ENTRY = re.compile(
    r"(?:t|time|age)?[ ._]?(?:at[ ._])?(?:start|entry|enter|begin)[ ._]?(?:time|age)?|t0|time[01]", re.I
)
_ROWS_PROBED = 32
_FEWEST = 10
_CHANCE = math.log(1e4)
"""A pattern is reported only if, among all the columns, it would arise by chance once in this many tables."""


def refuse_unnamed_entry(sources: Sources, time: Floats, names: Collection[str], asked: Collection[str]) -> None:
    """Start-stop rows read as if each began at 0 give a wrong answer that looks right."""
    for name in filter(_ENTRY.fullmatch, names):
        if name in sources.position and name not in asked:
            start = sources.numbers[sources.position[name]]
            if not ((start < 0) | (start >= time)).any():
                subject = [other for other, kind in sources.unusable.items() if kind == "identifier"]
                raise InputError(
                    f"Column {quote(name)} looks like the start of each row's follow-up. If it is, give "
                    f"entry={name!r}{f' and id={subject[0]!r}' if subject else ''}. "
                    "If it is a predictor, name it in `terms`; or leave it out with `exclude`."
                )


def recorded_after(gaps: Gaps, outcome: OutcomeColumns) -> list[str]:
    """The columns that are filled in only where the event happened, or only where it did not: a cause of death."""
    if outcome.status is None:
        return []
    classes = outcome.status.event, ~outcome.status.event & ~outcome.status.missing
    if min(rows.sum() for rows in classes) < _FEWEST:
        return []
    return [
        name
        for name, missing in gaps.items()
        if any(missing[one].all() and missing[other].mean() < 0.5 for one, other in (classes, classes[::-1]))
    ]


def repeated_subjects(frame: pd.DataFrame, names: Sequence[str], has_entry: bool) -> list[str]:
    """A sentence if a column that names subjects has the same one on several rows."""
    for name in [names[k] for k in identifiers.suspects(names) if identifiers.names_a_subject(names[k])][:5]:
        column = frame[name]
        if columns.is_numeric(column.dtype):
            if identifiers.kind_of_codes(name, column.to_numpy(float, na_value=np.nan)) != "identifier":
                continue
        elif not pd.api.types.is_string_dtype(column.dropna().astype(object).infer_objects()):
            continue
        codes, subjects = pd.factorize(column)
        rows = int((codes >= 0).sum())
        if max(2, min(rows / 20, _FEWEST)) < len(subjects) < rows:
            opening = f"{quote(name)} repeats ({counted(len(subjects), 'value')} in {rows:,} rows)"
            if has_entry:
                return [f"{opening}, so rows are not independent. If they are a subject's intervals, give id={name!r}."]
            kinds = _record_kinds(frame, [other for other in names[:200] if other != name], codes)
            advice = f"only the rows with one value of {quote(kinds[0])}" if kinds else "one row per subject"
            return [f"{opening}, so the rows are not independent and the evidence is overstated. Keep {advice}."]
    return []


def _record_kinds(frame: pd.DataFrame, names: Sequence[str], subject: np.ndarray) -> list[str]:
    """Columns of which every subject has each value once, such as the kind of event that a row records."""
    repeats = np.bincount(subject + 1)[1:]
    if repeats.min() != repeats.max():
        return []
    first = frame.iloc[np.flatnonzero(subject == 0)]
    found = []
    for name in names:
        if frame[name].dtype != object and first[name].is_unique:
            codes, values = pd.factorize(frame[name])
            if len(values) == repeats[0] and pd.Index(subject * len(values) + codes).is_unique:
                found.append(name)
    return found


def restated_outcome(x: Floats, terms: Terms, outcome: Survival | Response, roles: Mapping[str, str]) -> list[str]:
    """A sentence on the terms that put the rows in exactly the outcome's order, as birth weight does low weight."""
    if isinstance(outcome, Survival):
        targets = {roles["event"]: outcome.event.astype(float), roles["time"]: outcome.time}
    else:
        targets = {roles["response"]: outcome.y if outcome.trials is None else outcome.y / outcome.trials}
    sentences = []
    for target, y in targets.items():
        found = terms.owners[_monotone(x, y)]
        if names := list(dict.fromkeys(name for term in found for name in terms.sources[term])):
            sentences.append(
                f"{listing(names)} {'follows' if len(names) == 1 else 'follow'} the outcome {quote(target)} exactly, "
                "as if one were derived from the other. If so, this analysis means nothing: "
                f"repeat it with exclude={names[:10]!r}."
            )
    return sentences


def _monotone(x: Floats, y: Floats) -> list[int]:
    """The columns that never fall, or never rise, as y rises, more perfectly than chance allows."""
    probed = np.unique(np.r_[np.linspace(0, len(y) - 1, _ROWS_PROBED).astype(int), y.argmin(), y.argmax()])
    found = []
    for column in np.flatnonzero(_in_order(x[:, probed], y[probed], strict=False)).tolist():
        two_classes = ((y == y.min()) | (y == y.max())).all()
        if _in_order(x[column : column + 1], y, strict=two_classes)[0]:
            rarer = min(len(y) - np.unique(values, return_counts=True)[1].max() for values in (x[column], y))
            rarer = min(rarer, len(y) // 2)
            ways = math.lgamma(len(y) + 1) - math.lgamma(rarer + 1) - math.lgamma(len(y) - rarer + 1)
            if ways > math.log(len(x)) + _CHANCE:
                found.append(column)
    return found


def _in_order(x: Floats, y: Floats, strict: bool) -> np.ndarray:
    order = np.argsort(y)
    starts = np.flatnonzero(np.diff(y[order], prepend=-np.inf))
    x = np.ascontiguousarray(x.T[order])
    low, high = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)
    below = np.less if strict else np.less_equal
    ordered = below(high[:-1], low[1:]).all(axis=0) | below(high[1:], low[:-1]).all(axis=0)
    return ordered & (high.max(axis=0) > low.min(axis=0)) & (len(starts) > 1)
