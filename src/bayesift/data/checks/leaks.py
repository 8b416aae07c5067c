"""Columns that belong to the outcome, or to the layout of the rows, though they are not named as such."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.checks.missing import RowsLacking
from bayesift.data.gaps.cells import Gaps
from bayesift.data.names import listing
from bayesift.data.outcomes.outcome import OutcomeColumns
from bayesift.data.study import Response, Survival, Terms
from bayesift.data.values.sources import Sources
from bayesift.errors import InputError
from bayesift.messages import Column, Message, Setting, say

_ENTRY = re.compile(
    r"(?:t|time|age)?[ ._]?(?:at[ ._])?(?:start|entry|enter|begin)[ ._]?(?:time|age)?|t0|time[01]", re.I
)
_ROWS_PROBED = 32
_FEWEST = 10
_MOST_INCOMPLETE = 200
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
                    "Column {column} looks like the start of each row's follow-up. If it is, give {entry}{and_id}. "
                    "If it is a predictor, name it in {@terms}; or leave it out with {@exclude}.",
                    about="entry",
                    column=Column(name),
                    entry=Setting("entry", name),
                    and_id=say(" and {id}", id=Setting("id", subject[0])) if subject else "",
                )


def recorded_after(gaps: RowsLacking, outcome: OutcomeColumns) -> list[str]:
    """The columns that are filled in only where the event happened, or only where it did not: a cause of death."""
    if outcome.status is None:
        return []
    known = outcome.counting & ~outcome.status.missing
    classes = known & outcome.status.event, known & ~outcome.status.event
    if min(rows.sum() for rows in classes) < _FEWEST:
        return []
    return [
        name
        for name, missing in gaps.items()
        if any(missing[one].all() and missing[other].mean() < 0.5 for one, other in (classes, classes[::-1]))
    ]


def restated_outcome(
    x: Floats, terms: Terms, outcome: Survival | Response, roles: Mapping[str, str], gaps: Gaps | None
) -> list[Message]:
    """A warning on the terms that put the rows in exactly the outcome's order, as birth weight does low weight."""
    warnings = []
    for role, y in outcome.by_role.items():
        found = terms.owners[_monotone(x, y)]
        names = [name for term in found for name in terms.sources[term]]
        if names := list(dict.fromkeys([*names, *_monotone_where_known(gaps, y)])):
            warnings.append(
                say(
                    "{columns} {follow} the outcome {outcome} exactly, as if one were derived from the other. "
                    "If so, this analysis means nothing: repeat it with {exclude}.",
                    columns=listing(names),
                    follow="follows" if len(names) == 1 else "follow",
                    outcome=Column(roles[role]),
                    exclude=Setting("exclude", tuple(names[:10])),
                )
            )
    return warnings


def _monotone_where_known(gaps: Gaps | None, y: Floats) -> list[str]:
    """The stand-ins in a column's gaps would hide that it follows the outcome."""
    if gaps is None:
        return []
    found = []
    for k in np.flatnonzero(gaps.missing.any(axis=1))[:_MOST_INCOMPLETE].tolist():
        known = ~gaps.missing[k]
        if known.sum() >= _FEWEST and _monotone(gaps.cells[k, known][None], y[known]):
            found.append(gaps.names[k])
    return found


def _monotone(x: Floats, y: Floats) -> list[int]:
    """The columns that never fall, or never rise, as y rises, more perfectly than chance allows."""
    probed = np.unique(np.r_[np.linspace(0, len(y) - 1, _ROWS_PROBED).astype(int), y.argmin(), y.argmax()])
    found = []
    for column in np.flatnonzero(_in_order(x[:, probed], y[probed], strict=False)).tolist():
        two_classes = ((y == y.min()) | (y == y.max())).all()
        if _in_order(x[column : column + 1], y, strict=two_classes)[0] and not _is_quiet_group(x[column], y):
            rarer = min(len(y) - np.unique(values, return_counts=True)[1].max() for values in (x[column], y))
            rarer = min(rarer, len(y) // 2)
            ways = math.lgamma(len(y) + 1) - math.lgamma(rarer + 1) - math.lgamma(len(y) - rarer + 1)
            if ways > math.log(len(x)) + _CHANCE:
                found.append(column)
    return found


def _is_quiet_group(x: Floats, y: Floats) -> bool:
    """Whether a column varies only among rows that share the outcome's least or greatest value.

    A group with no events does that when all are followed equally long, or when the outcome is a count. The outcome
    does not tell who is in such a group, so the column cannot have been derived from it.
    """
    for end in (y == y.min(), y == y.max()):
        others = x[~end]
        if np.ptp(others) == 0 and (x[end] == others[0]).any():
            return True
    return False


def _in_order(x: Floats, y: Floats, strict: bool) -> np.ndarray:
    order = np.argsort(y)
    starts = np.flatnonzero(np.diff(y[order], prepend=-np.inf))
    x = np.ascontiguousarray(x.T[order])
    low, high = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)
    below = np.less if strict else np.less_equal
    ordered = below(high[:-1], low[1:]).all(axis=0) | below(high[1:], low[:-1]).all(axis=0)
    return ordered & (high.max(axis=0) > low.min(axis=0)) & (len(starts) > 1)
