"""Cells that stand apart from the rest of their column: a code for unknown, another unit, an open end, a typo."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats
from bayesift.data.association import Slopes, batches
from bayesift.data.findings import Finding
from bayesift.data.names import counted, listing
from bayesift.data.outcomes.outcome import OutcomeColumns
from bayesift.data.terms import expressions
from bayesift.data.terms.candidates import Candidates
from bayesift.data.values import cells, columns
from bayesift.data.values.marks import Marks
from bayesift.data.values.sources import Extremes, Sources
from bayesift.messages import Column, Setting, say

Groups = Iterator[tuple[str, NDArray[np.bool_]]]
"""Columns, each with its detached rows."""

_NINES = [10**digits - 1 for digits in range(1, 10)] + [9.9, 9.99, 99.9, 99.99, 999.9, 999.99, 9999.9]
_CODES = np.array([*_NINES, 97, 98, 996, 997, 998, 9997, 9998, 66, 77, 88, 666, 777, 888, 7777, 8888, *range(1, 9)])
"""Beside the nines, surveys have codes for "refused" and "does not apply". Any of them may be negative."""
_FEWEST_DISTINCT = 10
_SURPRISE = 12.0
"""How many times a gap must exceed what the tail below it would lead one to expect."""
_DILUTED = 0.6
"""Cells change the answer if they leave less than this share of a slope that the other cells clearly show."""
_GENERATION = 25 * 365.25
_FAR = "far outside its other values, "


def detached_values(
    given: OutcomeColumns, sources: Sources, candidates: Candidates, marks: Marks | None
) -> Iterator[Finding]:
    """The outcome's columns, and those of the candidates, unless `marks` says that their values are real."""
    misspelt = dict(_misspelt(sources))
    kinds = {
        _FAR + "like a code for unknown": _codes(given, sources, set(candidates.columns())),
        _FAR + "like an open end or another unit, and that changes the answer": _in_outcome(given, sources),
        _FAR + "like another unit or a stand-in, and that hides its effect": _in_numbers(given, sources, candidates),
        "which looks like a misspelt level, and that changes the answer": (
            (name, rows) for name, rows in misspelt.items() if _is_in_doubt(sources.factors[name], given)
        ),
    }
    for why, groups in kinds.items():
        if found := {name: rows for name, rows in groups if not (marks and marks.vouches_for(name))}:
            yield _question(given, found, why, marks or Marks())
    if misspelt:
        yield Finding("note", say("A rare level is spelt nearly as a common one in {names}.", names=listing(misspelt)))


def _question(given: OutcomeColumns, found: dict[str, NDArray[np.bool_]], why: str, marks: Marks) -> Finding:
    first, *others = found
    held = {name: tuple(dict.fromkeys(map(cells.label, given.frame[name][rows]))) for name, rows in found.items()}
    is_short = len(held) <= 20
    can_mark = is_short and max(map(len, held.values())) <= 3
    message = say(
        "Column {column} has {values} on {rows}, first in {row}, {why}.{others} Correct such cells. "
        "If they are unknown, {as_missing}. If they are real, give {as_real}.",
        column=Column(first),
        values=listing((text if (value := cells.number(text)) is None else f"{value:.10g}" for text in held[first]), 5),
        rows=counted(found[first].sum(), "row"),
        row=columns.place(given.frame.index, found[first].argmax()),
        why=why,
        others=f" So it is with {listing(others)}." if others else "",
        as_missing=say("give {marks}", marks=marks.setting_with(held)) if can_mark else "empty them",
        as_real=marks.setting_with(dict.fromkeys(held, ())) if is_short else Setting("missing_values", ()),
    )
    return Finding("ask", message)


def _codes(given: OutcomeColumns, sources: Sources, names: set[str]) -> Groups:
    """A code is wrong whatever it does to this answer, since it would be taken for a value in new rows too."""
    yield from given.coded_status()
    own = np.array([*given.measured.values()]).reshape(-1, len(given.frame))
    # Among very many columns of counts, some have a few 9s by chance.
    fewest = 2 + int(math.log10(1 + len(names) // 20))
    for labels, x, ends in (
        (given.measured, own, Extremes.of(own)),
        (sources.position, sources.numbers, sources.extremes),
    ):
        is_suspect = (np.isin(ends.high.round(4), _CODES) & (ends.high >= 9)) | np.isin(-ends.low.round(4), _CODES)
        for k, name in enumerate(labels):
            if is_suspect[k] and (name in names or name in given.measured):
                distinct, counts = np.unique(x[k][~np.isnan(x[k])].round(4), return_counts=True)
                high, low = (_outer_codes(sign * distinct[::sign], counts[::sign], sign, fewest) for sign in (1, -1))
                if len(high) or len(low):
                    yield name, np.isin(x[k].round(4), [*high, *-low])


def _outer_codes(distinct: Floats, counts: np.ndarray, sign: int, fewest: int) -> Floats:
    """The greatest values, if they are codes. For the least, the values come negated and `sign` is -1."""
    for n_codes in range(min(3, len(distinct) - 2), 0, -1):
        codes, rest, repeats = distinct[-n_codes:], distinct[:-n_codes], counts[-n_codes:].max()
        gap, span, step = codes[0] - rest[-1], rest[-1] - rest[0], np.diff(rest[-5:]).max()
        if not np.isin(codes, _CODES).all() or gap <= 2 * step or repeats < fewest + (codes[-1] < 9.5):
            continue
        is_only_negative = sign < 0 and rest[-1] <= 0 and gap > 4 * step
        is_heap = codes[-1] > 90 and repeats > 4 * counts[:-n_codes][-5:].max()
        # Answers are numbered one by one. Doses such as 1, 3 and 9 have wide steps of their own.
        is_plain = np.isin(codes, _NINES).any() and (len(rest) >= _FEWEST_DISTINCT or step <= 1)
        if is_only_negative or is_heap or (codes[-1] >= 9 and gap > (span / 2 if is_plain else 4 * span)):
            return codes
    return distinct[:0]


def _bulk_ends(ordered: Floats) -> Floats:
    """For each sorted column, the value above which it has a gap of half the range below. NaN if there is none."""
    gaps, spans = np.diff(ordered), ordered[:, :-1] - ordered[:, :1]
    is_bulk = np.arange(1, ordered.shape[1]) >= (~np.isnan(ordered)).sum(axis=1, keepdims=True) / 4
    distinct = np.cumsum(gaps > 0, axis=1)
    # Only a very wide gap can part a bulk from more different values than it has itself.
    is_bulk &= distinct > np.maximum(_FEWEST_DISTINCT, distinct[:, -1:] / np.where(gaps > 3 * spans, 4, 2))
    # Below a column that keeps away from zero there is little room, so a gap counts there by its ratio too.
    edge, beyond = ordered[:, :-1], ordered[:, 1:]
    is_bulk &= (gaps > spans / 2) | ((edge / 3 < beyond) & (beyond < 0) & (spans < -15 * edge))
    widest = np.divide(gaps, spans, out=np.zeros(gaps.shape), where=is_bulk).argmax(axis=1)
    return np.where(is_bulk.any(axis=1), ordered[np.arange(len(ordered)), widest], np.nan)


def _gaps(x: Floats) -> Iterator[tuple[np.ndarray, Floats]]:
    """In batches: the positions of columns that have a wide gap, and their values with NaN beyond it."""
    for batch in batches(x) if x.shape[1] > _FEWEST_DISTINCT else ():
        ordered = np.sort(x[batch], axis=1)
        widest, span = np.fmax.reduce(np.diff(ordered), axis=1), np.fmax.reduce(ordered, axis=1) - ordered[:, 0]
        some = batch.start + np.flatnonzero(widest > span / 20)
        for sign in (1, -1):
            ends = _bulk_ends(ordered[some - batch.start] if sign > 0 else np.sort(-x[some], axis=1))
            found, ends = some[~np.isnan(ends)], ends[~np.isnan(ends), None]
            yield found, np.where(sign * x[found] > ends, np.nan, x[found])


def _beyond_tail(values: Floats, bulk: Floats) -> NDArray[np.bool_] | None:
    """The rows beyond the gap, unless a tail as heavy as the bulk's own would reach them.

    The logarithms of a heavy tail's k greatest values are about 1/k of their mean excess apart (Hill 1975).
    """
    rows, rest = np.isnan(bulk) & ~np.isnan(values), bulk[~np.isnan(bulk)]
    sign = np.sign(values[rows][0] - rest[0])
    distinct, nearest = np.unique(sign * rest), (sign * values[rows]).min()
    # Two groups of patients may lie apart, but only another unit or a stand-in is of another size.
    if nearest - distinct[-1] <= min(abs(nearest), abs(distinct[-1]), 2 * np.ptp(distinct)):
        return None
    outer = np.append(distinct[-1 - np.clip(len(distinct) // 5, 3, 20) :], nearest)
    if sign > 0 and outer[0] > 0:
        logs = np.log(outer)
    elif rest.min() > 0:
        logs = -np.log(np.maximum(-outer, rest.min() / 1e9))
    else:
        logs = np.log(outer - min(np.median(sign * rest), np.median(distinct)))
    return rows if min(rows.sum(), 3) * (logs[-1] - logs[-2]) > _SURPRISE * (logs[1:-1] - logs[0]).mean() else None


def _in_outcome(given: OutcomeColumns, sources: Sources) -> Groups:
    for name, values in (given.calendar or given.measured).items():
        values = np.where(given.counting, values, np.nan)
        for bulk in (bulk for _, bulks in _gaps(values[None]) for bulk in bulks):
            if (rows := _beyond_tail(values, bulk)) is None:
                continue
            if given.calendar:
                matters = np.abs(values[rows] - np.nanmean(bulk)).min() > _GENERATION
            elif given.events is not None:
                # Those without the event may all be censored on one late day.
                is_planned = np.ptp(values[rows]) == 0 and not given.events[rows].any()
                matters = rows.sum() > 1 and values[rows].min() > (1000 if is_planned else 10) * np.nanmax(bulk)
            else:
                whole, rest = (np.abs(Slopes.of(sources.numbers, y, given.weights).z) for y in (values, bulk))
                is_few = rows.sum() <= len(rows) / 10 and "offset" not in given.roles
                matters = is_few and rest.max(initial=0) > max(_clear(len(rest)), whole.max(initial=0) / _DILUTED)
            if matters:
                yield name, rows


def _clear(tests: int) -> float:
    """The score at which the best of so many terms begins to earn its place in a model."""
    return math.sqrt(6 + 2 * math.log(max(tests, 1)))


def _in_numbers(given: OutcomeColumns, sources: Sources, candidates: Candidates) -> Groups:
    """A column is judged as the models see it: as it stands, or through a transform such as its logarithm."""
    names = [name if name in candidates.terms else None for name in sources.position]
    yield from _diluting(given, sources, names, sources.numbers)
    for term, (part, *others) in candidates.formulas().items():
        if not others and part.kind != "factor" and len(read := candidates.sources(term)) == 1:
            x = expressions.evaluate(part.expression, lambda name: sources.numbers[sources.position[name]])
            yield from _diluting(given, sources, read, np.where(np.isfinite(x), x, np.nan)[None])


def _diluting(given: OutcomeColumns, sources: Sources, names: Sequence[str | None], x: Floats) -> Groups:
    suspects = [(found, bulks) for found, bulks in _gaps(x) if len(found)]
    if not suspects:
        return
    clear, weights = _clear(sum(len(found) for found, _ in suspects)), given.weights
    for residuals in given.residuals_beside(sources.numbers, np.concatenate([found for found, _ in suspects])):
        for found, bulks in suspects:
            whole, rest = Slopes.of(x[found], residuals, weights), Slopes.of(bulks, residuals, weights)
            is_lost = whole.slope * np.sign(rest.slope) < np.abs(rest.slope) * _DILUTED
            # Zeros for the unexposed may flatten a slope too, but they add to the evidence for it. Many zeros are an
            # ordinary sight, so the slope beside them must be clearer.
            zeros = ((x[found] == 0) & np.isnan(bulks)).mean(axis=1)
            is_lost &= (zeros == 0) | (whole.z * np.sign(rest.z) < np.abs(rest.z) * math.sqrt(_DILUTED))
            for k in np.flatnonzero(is_lost & (np.abs(rest.z) > clear + 0.8 * (zeros > 0.25))):
                if (name := names[found[k]]) and (rows := _beyond_tail(x[found[k]], bulks[k])) is not None:
                    is_high = rest.slope[k] * (x[found[k], rows] - np.nanmean(bulks[k])) > 0
                    if not given.is_at_limit(rows, is_high):
                        yield name, rows


def _misspelt(sources: Sources) -> Groups:
    for name, factor in sources.factors.items():
        counts = factor.counts()
        rare, common = np.flatnonzero(counts <= max(2, counts.sum() / 100)), np.argsort(-counts)[:20]
        pairs = ((k, other) for k in rare for other in common if counts[other] >= 5 * counts[k])
        if slips := [k for k, other in pairs if _is_slip(factor.levels[k], factor.levels[other])]:
            yield name, np.isin(factor.codes, slips)


def _is_slip(typed: str, meant: str) -> bool:
    """Whether two levels differ by a slip of the finger within a word. Stages IIA and IIB are no such pair."""
    own, other = (re.findall(r"[^\W\d_]+|\d+|[+<>]", text.casefold()) for text in (typed, meant))
    if len(own) != len(other):
        return "".join(own) == "".join(other)
    differing = [pair for pair in zip(own, other, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1 or not re.fullmatch(r"(?![ivx]+.?$)\D{4,}", differing[0][1]):
        return False
    one, two = differing[0]
    return one[0] == two[0] and abs(len(one) - len(two)) < 2 and difflib.SequenceMatcher(None, one, two).ratio() >= 0.75


def _is_in_doubt(factor: columns.Factor, given: OutcomeColumns) -> bool:
    """Whether a factor is neither hopeless nor certain, so that the price of one more level decides its fate."""
    residuals = given.residuals()
    codes = np.where(np.isnan(residuals), -1, factor.codes)
    known, counts = residuals[codes >= 0], factor._replace(codes=codes).counts()
    totals = np.bincount(codes[codes >= 0], known - known.mean(), len(counts))
    with np.errstate(all="ignore"):
        chi_square = np.nansum(totals**2 / counts) / known.var()
    return bool(-8 < chi_square - (len(counts) - 2) * np.log(len(known)) < 30)
