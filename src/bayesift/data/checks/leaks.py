"""Columns that know the outcome, though they are not named as a part of it."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats
from bayesift.data.association import Slopes
from bayesift.data.findings import Finding
from bayesift.data.names import listing, words
from bayesift.data.outcomes.outcome import OutcomeColumns
from bayesift.data.outcomes.response import ResponseColumns
from bayesift.data.outcomes.survival import SurvivalColumns
from bayesift.data.study import Terms
from bayesift.data.values.sources import Sources
from bayesift.messages import Column, Message, Setting, say

_ENTRY = re.compile(
    r"(?:t|time|age)?[ ._]?(?:at[ ._])?(?:start|entry|enter|begin)[ ._]?(?:time|age)?|t0|time[01]", re.I
)
_ENDING = r"status|event|dea(?:th|d)|died|recur(?:rence|red)?|relapsed?|progress(?:ion|ed)|os|[dpre]fs|dss|pfi|dfi"
_FOLLOW_UP = rf"follow(?:ed)?[\W_]?(?:up)?|fu|surv(?:ival)?|overall|observation|{_ENDING}|to|in|of|[\W_]"
_TIME = re.compile(
    rf"(?:{_FOLLOW_UP})*(?:time|days|weeks|months|years|follow[\W_]?up|^fu|^t$)(?:{_FOLLOW_UP}|days|months|years)*",
    re.I,
)
"""Only names made wholly of such words, so that a prothrombin time is not one."""
_UNITS = (1, 7, 12, 24, 30, 30.4375, 365.25)
"""Days in a week, a month or a year, months in a year, and hours in a day."""
_ROWS_PROBED, _ROWS_JUDGED, _COLUMNS_JUDGED = 32, 2000, 100
_FEWEST = 10
_SLIPS = 0.03
"""The share of rows that may break a rule, as some do in any real export."""
_CHANCE = math.log(1e4)
"""A pattern is reported only if, among all the columns, it would arise by chance once in this many tables."""


def knowing_columns(given: OutcomeColumns, sources: Sources, names: Collection[str], rule: str) -> Iterator[Finding]:
    """`names` are the candidates' columns that the user did not name. `rule` is that for missing cells."""
    if isinstance(given, SurvivalColumns):
        yield from _entry_times(given, sources, names)
        yield from _other_endpoints(given, sources, names)
    elif isinstance(given, ResponseColumns) and given.rule.kind in ("binary", "count") and given.offset is None:
        yield from _follow_up_times(given, sources, names)
    yield from _recorded_after(given, sources, names, rule)


def _left_out(names: list[str], reason: Message | str) -> Finding:
    template = "Left out {names}: {reason}. To use such a column all the same, name it in {@terms}."
    return Finding("warn", say(template, names=listing(names), reason=reason), tuple(names))


def _entry_times(given: SurvivalColumns, sources: Sources, names: Collection[str]) -> Iterator[Finding]:
    """Start-stop rows read as if each began at 0 give a wrong answer that looks right.

    An entry comes before its own row's exit, and after that of some others. Otherwise it changes no risk set.
    """
    for name in filter(_ENTRY.fullmatch, sources.position if given.entry is None else ()):
        start = sources.numbers[sources.position[name]]
        overlaps = np.searchsorted(np.sort(given.time), start[~np.isnan(start)], side="right").sum() / len(start)
        if name in names and overlaps > 3 and not ((start < 0) | (start >= given.time)).any():
            subject = [other for other, kind in sources.unusable.items() if kind == "identifier"]
            message = say(
                "Column {column} looks like the start of each row's follow-up. If it is, give {entry}{and_id}. "
                "If it is a predictor, name it in {@terms}; or leave it out with {@exclude}.",
                about="entry",
                column=Column(name),
                entry=Setting("entry", name),
                and_id=say(" and {id}", id=Setting("id", subject[0])) if subject else "",
            )
            yield Finding("ask", message)


def _other_endpoints(given: SurvivalColumns, sources: Sources, names: Collection[str]) -> Iterator[Finding]:
    """Both endpoints are censored on the same day, so their times agree on many censored rows, in some unit.

    Elsewhere one always comes first. A length of stay too never passes follow-up, but equals it only for the dead.
    """
    rows = np.flatnonzero(given.counting & ~np.isnan(given.time) & ~given.gaps[given.name])
    rows = rows[:: 1 + len(rows) // _ROWS_JUDGED]
    if len(rows) < _FEWEST:
        return
    time, event, numeric, found = given.time[rows], given.event[rows], list(sources.position), []
    probed = slice(None, None, 1 + len(rows) // 100)
    likeness = Slopes.of(sources.numbers[:, rows[probed]], time[probed], np.ones(len(time[probed]))).z
    for k in np.argsort(-likeness)[:_COLUMNS_JUDGED]:
        is_suspect = numeric[k] in names and likeness[k] > 0 and sources.extremes.low[k] >= 0
        if is_suspect and (order := _order(sources.numbers[k, rows], time, event)) is not None:
            few_valued = {name: factor.codes[rows] for name, factor in sources.factors.items()}
            is_small = sources.extremes.high - sources.extremes.low <= 3
            few_valued |= {numeric[j]: sources.numbers[j, rows] for j in np.flatnonzero(is_small)[:1000]}
            statuses = [name for name, codes in few_valued.items() if _is_status(name, codes, order, event)]
            found += [name for name in (numeric[k], *statuses) if name in names]
    if found:
        template = "another endpoint, which often ends with {time} and is known only after follow-up"
        yield _left_out(list(dict.fromkeys(found)), say(template, time=Column(given.roles["time"])))


def _order(values: Floats, time: Floats, event: NDArray[np.bool_]) -> Floats | None:
    """For another endpoint's times: -1, 0 or 1 on each row, for before, with or after `time`. Otherwise None."""
    known = ~np.isnan(values)
    # Where nearly all are censored on one day, agreeing on that day says nothing.
    telling = known & ~event if len(np.unique(time[known & ~event])) > max(_FEWEST, np.sqrt(len(time))) else known
    if len(np.unique(values[telling])) < 4:
        return None
    own_digit, digit = _last_digit(values[known]), _last_digit(time)
    others = np.random.default_rng(0).permutation(time[telling])
    for ratio in (*_UNITS, *(1 / unit for unit in _UNITS[1:])):
        # Either may have been rounded up or down, to any number of decimals.
        slack = max(ratio * own_digit, digit) * 0.999 + (1e-6 if ratio == 1 else 0.004) * time
        order = np.sign(ratio * values - time) * (np.abs(ratio * values - time) > slack)
        n, equal = telling.sum(), (order == 0)[telling].sum()
        by_chance = (np.abs(ratio * values[telling] - others) <= slack[telling]).sum()
        before, after = (order < 0).sum(), (order > 0).sum()
        is_often = equal - by_chance > max((n - by_chance) / 4, 5, 4 * math.sqrt(by_chance * (n - by_chance) / (n + 1)))
        if is_often and min(before, after) <= _SLIPS * max(before + after, (order == 0).sum() / 2):
            return order
    return None


def _last_digit(values: Floats) -> float:
    """What the values are rounded to."""
    return next((10.0**-places for places in range(6) if np.allclose(values, values.round(places), 0, 1e-7)), 0.0)


def _is_status(name: str, codes: np.ndarray, order: Floats, event: NDArray[np.bool_]) -> bool:
    """Whether one value means censored on both endpoints, and is far from the rule where either has happened."""
    together = codes[(order == 0) & ~event]
    values, counts = np.unique(together, return_counts=True)
    if len(np.unique(codes)) > 5 or len(together) < _FEWEST:
        return False
    shares = [np.mean(codes[rows] != values[counts.argmax()]) for rows in (order < 0, event) if rows.sum() >= _FEWEST]
    is_named = re.fullmatch(f"(?:vital )?(?:{_ENDING})(?: status| event)?", words(name))
    return bool(is_named or (counts.max() > 0.9 * len(together) and max(shares, default=0) > 0.6))


def _follow_up_times(given: OutcomeColumns, sources: Sources, names: Collection[str]) -> Iterator[Finding]:
    """Follow-up ends with a yes, so it is shorter for those who have one. A count grows with it."""
    for name in [name for name in filter(_TIME.fullmatch, names) if name in sources.position]:
        time = sources.numbers[sources.position[name]]
        (z,) = Slopes.of(time[None], given.residuals(), given.weights).z
        is_telling = z < -3 if given.status else z > 3 and re.search("follow|^fu", name, re.I)
        if is_telling and np.nanmin(time) >= 0 and len(np.unique(time)) >= 2 * _FEWEST:
            message = say(
                "{column} looks like the length of follow-up, which is known only once the outcome is. If so, this"
                " analysis misleads: {advice}, or repeat it with {exclude}. If not, name it in {@terms}.",
                column=Column(name),
                advice="make it the time of a Cox regression" if given.status else say("give its log as {@offset}"),
                exclude=Setting("exclude", (name,)),
            )
            yield Finding("warn", message)


def _recorded_after(given: OutcomeColumns, sources: Sources, names: Collection[str], rule: str) -> Iterator[Finding]:
    """The columns that are filled in only where the event happened, or only where it did not: a cause of death."""
    if given.status is None:
        return
    known = given.counting & ~given.status.missing
    classes = known & given.status.event, known & ~given.status.event
    late = [
        name
        for name, missing in (sources.gaps(names) if min(map(np.sum, classes)) >= _FEWEST else {}).items()
        if any(missing[one].all() and missing[other].mean() < 0.5 for one, other in (classes, classes[::-1]))
    ]
    reason = "filled in for only one class of the outcome, so known only once the outcome is"
    if late and rule == "median":
        yield _left_out(late, reason)
    elif late:
        template = "Values are missing in {column}: {reason}. Give {exclude}. No {@missing} rule can fill it in."
        exclude = Setting("exclude", tuple(late))
        yield Finding("ask", say(template, column=Column(late[0]), reason=reason, exclude=exclude))


def restated_outcome(x: Floats, terms: Terms, sources: Sources, outcome: Mapping[str, Floats]) -> Iterator[Finding]:
    """The terms that put the rows in exactly the order of one of the outcome's columns, as weight does low weight."""
    for column, y in outcome.items():
        names: list[str] = []
        some = slice(None, None, 1 + len(y) // (10 * _ROWS_JUDGED))
        likeness = np.abs(Slopes.of(x[:, some], y[some], np.ones(len(y[some]))).z)
        for k in np.sort(np.argsort(-likeness)[: 2 * _FEWEST]):
            # The stand-ins in a column's gaps would hide that it follows the outcome.
            read = terms.sources[np.searchsorted(terms.starts, k, side="right") - 1]
            known = ~np.any([*gaps.values()], axis=0) if (gaps := sources.gaps(read)) else slice(None)
            names += read if _follows(x[k, known], y[known], len(x)) else ()
        if names := list(dict.fromkeys(names)):
            message = say(
                "{columns} {follow} the outcome {outcome} exactly, as if one were derived from the other. "
                "If so, this analysis means nothing: repeat it with {exclude}.",
                columns=listing(names),
                follow="follows" if len(names) == 1 else "follow",
                outcome=Column(column),
                exclude=Setting("exclude", tuple(names[:10])),
            )
            yield Finding("warn", message)


def _follows(x: Floats, y: Floats, n_columns: int) -> bool:
    """Whether a column never falls, or never rises, as y rises, more perfectly than chance allows."""
    for rows in (slice(None, None, 1 + len(y) // _ROWS_PROBED), slice(None)):
        if not any((np.diff(own[np.lexsort((own, y[rows]))]) >= 0).all() for own in (x[rows], -x[rows])):
            return False
    # A group with no events varies only among rows that share the outcome's least or greatest value. The outcome does
    # not tell who is in such a group, so the column cannot have been derived from it.
    for end in (y == y.min(), y == y.max()):
        if end.all() or ((np.ptp(x[~end]) == 0 or np.ptp(y[~end]) == 0) and np.isin(x[end], x[~end]).any()):
            return False
    rarer = min(len(y) // 2, *(len(y) - np.unique(values, return_counts=True)[1].max() for values in (x, y)))
    return (
        math.lgamma(len(y) + 1) - math.lgamma(rarer + 1) - math.lgamma(len(y) - rarer + 1)
        > math.log(n_columns) + _CHANCE
    )
