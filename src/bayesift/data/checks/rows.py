"""Rows that are not what they claim: several for one subject, copies, or subjects that share a number."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.data import limits
from bayesift.data.findings import Finding
from bayesift.data.names import counted, words
from bayesift.data.outcomes.outcome import OutcomeColumns
from bayesift.data.values import columns, identifiers
from bayesift.data.values.sources import Sources
from bayesift.messages import Column, Message, Setting, say

_PLACE = re.compile(r"\b(?:cent(?:re|er)|site|hospital|clinic|inst(?:itution)?|school|ward|region|countr?y|city)\d*\b")
_CLASS = re.compile(r"\b(?:state|zip|district|batch|plate|icd|diagnosis|drug|type|group|level|class|category)\d*\b")
"""Both name factors that may have many small levels and still be meant as predictors."""
_RECORD_KIND = re.compile(r"type|event|endpoint|outcome|param")
_COLUMNS_SEARCHED, _ROWS_SEARCHED = 100, 20_000
_FEWEST_SUBJECTS = 20
_FEW_ROWS, _MOST_ROWS = 10, 50
"""Of one subject. Past the first, the evidence must be stronger."""
_SURPRISE = 20.0
"""The log odds against columns agreeing by chance."""
_SUSPECT_WEIGHT = 50
"""A mean weight of this or more is likelier a sampling weight than a count."""


def _ranks(column: pd.Series) -> Ints:
    return pd.factorize(column if columns.is_numeric(column.dtype) else column.astype(str), sort=True)[0] + 1


class _Excerpt:
    """Some columns of some rows, as codes that rise with the values."""

    def __init__(self, frame: pd.DataFrame, names: Sequence[str], rows: Ints) -> None:
        if len(rows) > _ROWS_SEARCHED:
            rows = np.sort(np.random.default_rng(0).choice(rows, _ROWS_SEARCHED, replace=False))
        codes = [_ranks(frame[name].iloc[rows]) for name in names]
        self.table, self.codes = np.array(codes).reshape(len(names), len(rows)), dict(zip(names, codes, strict=True))
        self.chance = np.array([np.sum((np.bincount(own) / len(rows)) ** 2) for own in codes])

    def key(self, names: Sequence[str]) -> Ints:
        return columns.combined([self.codes[name] for name in names])

    def traits(self, names: Sequence[str]) -> int:
        """How many columns stay the same within each combination of these, as a subject's age and sex do.

        One that only rises or falls with the last of them is derived from it, as an age group is, and is no trait.
        """
        key = self.key(names)
        order = np.argsort(key, kind="stable")
        same = np.flatnonzero(np.diff(key[order]) == 0)
        agree = (self.table[:, order[same]] == self.table[:, order[same + 1]]).all(axis=1)
        agree &= (-len(same) * np.log(self.chance) > _SURPRISE) & ~np.isin(list(self.codes), names)
        steps = (own[own != 0] for own in np.diff(self.table[agree][:, order]))
        turns = np.array([np.count_nonzero(np.diff(np.sign(own))) for own in steps])
        return int((turns > max(5, key.max() / 10)).sum())


def doubtful_rows(
    given: OutcomeColumns, sources: Sources, used: Sequence[str], asked: Collection[str]
) -> Iterator[Finding]:
    """`used` are the candidates' columns, and `asked` those of them that the user named."""
    claimed = [name for name in (*given.roles.values(), *given.cluster_columns) if name in given.frame]
    others = given.frame.columns.difference(claimed, sort=False).tolist()
    groupings = {role: given.roles[role] for role in ("id", "matched", "cluster") if given.roles.get(role) in claimed}
    near = list(dict.fromkeys([*others[:_COLUMNS_SEARCHED], *others[-10:], *_named_as_subjects(others)]))
    rows = np.flatnonzero(given.counting)
    excerpt = _Excerpt(given.frame, list(dict.fromkeys([*near, *groupings.values()])), rows)
    for role, name in groupings.items():
        if site := _restarts_in(excerpt, name, near):
            yield Finding("ask" if role == "id" else "warn", _restarting(name, site, role))
    if not groupings and not given.cluster_columns:
        free = [name for name in near if name not in given.strata_columns]
        if subject := _find_subjects(given.frame.iloc[rows], excerpt, free, sources, asked):
            message = _repeating(given, excerpt, subject, near)
            yield Finding("warn", message)
            if subject in used and subject not in asked:
                yield Finding(
                    "note", say("Left out {name}: taken for an identifier.", name=Column(subject)), (subject,)
                )
    yield from _copied_flags(given)
    yield from _copies(given.frame[name].iloc[rows] for name in [*claimed, *used[:_COLUMNS_SEARCHED]])
    if len(rows) and given.weights[rows].mean() >= _SUSPECT_WEIGHT:
        template = (
            "The weights in {column} claim {subjects:,.0f} subjects from {rows:,} rows. That is right only if they"
            " count identical subjects: sampling weights overstate all the evidence."
        )
        column = Column(given.roles["weights"])
        yield Finding("warn", say(template, column=column, subjects=given.weights[rows].sum(), rows=len(rows)))


def _copies(compared: Iterable[pd.Series]) -> Iterator[Finding]:
    """A table of a few categories has many identical rows by right, though never all in multiples of one number."""
    table: list[Ints] = []
    key: list[Ints] = []
    for column in compared:
        table.append(_ranks(column))
        key = [columns.combined([*key, table[-1]])]
        times, n_rows = np.bincount(key[0]), len(column)
        if n_rows - len(times) < max(_FEWEST_SUBJECTS, n_rows / 7):
            return
    # Chance is judged by the three most varied columns alone, since the others may follow from those.
    varied = np.random.default_rng(0).permuted(sorted(table, key=np.max)[-3:], axis=1)
    by_chance = n_rows - columns.combined(varied).max() - 1
    if n_rows - len(times) > 20 * by_chance or (np.gcd.reduce(times) > 1 and len(times) >= _FEWEST_SUBJECTS):
        template = (
            "{share:.0%} of the rows are exact copies of others, as a join of two tables leaves them. Each counts as"
            " another subject, which overstates the evidence. Unless they are, remove the copies."
        )
        yield Finding("warn", say(template, share=1 - len(times) / n_rows))


def _copied_flags(given: OutcomeColumns) -> Iterator[Finding]:
    """A subject's fate on each of their rows. Where events do repeat, most subjects also have a row without one."""
    if given.status is None or (subject := given.subjects_of_intervals()) is None:
        return
    known = given.counting & (subject >= 0) & ~given.status.missing
    sizes = np.bincount(subject[known])
    shares = np.bincount(subject[known], given.status.event[known])[sizes > 1] / sizes[sizes > 1]
    always, name = (shares == 1).sum(), given.roles.get("id")
    if always >= (5 if name and 0 in shares else _FEWEST_SUBJECTS) and always >= 0.95 * (shares > 0).sum():
        message = say(
            "{subjects:,} subjects have the event in {column} on every one of their rows, as if their fate had been"
            " copied to each. Keep it on the last row alone.{otherwise}",
            subjects=always,
            column=Column(given.name),
            otherwise=say(" If the events do repeat, give {cluster}.", cluster=Setting("cluster", name))
            if name
            else "",
        )
        yield Finding("ask" if name else "warn", message)


def _named_as_subjects(names: Sequence[str]) -> list[str]:
    return [names[k] for k in identifiers.suspects(names) if identifiers.names_a_subject(names[k])][:5]


def _find_subjects(
    frame: pd.DataFrame, excerpt: _Excerpt, names: Sequence[str], sources: Sources, asked: Collection[str]
) -> str | None:
    """The column that most clearly names subjects and repeats. A name such as `id` needs no other evidence."""
    for name in _named_as_subjects(names):
        column = frame[name].dropna()
        is_code = not columns.is_numeric(column.dtype) or identifiers.is_numeric_identifier(
            name, column.to_numpy(float)
        )
        if is_code and max(2, min(len(column) / 20, 10)) < column.nunique() < len(column):
            return name
    for name in sorted(names, key=lambda name: name in sources.position):
        is_meant = name in asked or _PLACE.search(words(name)) or _CLASS.search(words(name))
        if is_meant or excerpt.codes[name].max(initial=0) < _FEWEST_SUBJECTS or sources.unusable.get(name) == "date":
            continue
        is_numeric = columns.is_numeric(frame[name].dtype)
        if not (_is_numbered(frame[name]) if is_numeric else name in sources.factors or name in sources.unusable):
            continue
        subject = pd.factorize(frame[name].dropna().astype(float if is_numeric else str))[0]
        if not 1.02 < (sizes := np.bincount(subject)).mean() <= _MOST_ROWS:
            continue
        in_equal_blocks = sizes.min() == sizes.max() and (np.diff(subject) >= 0).all()
        # Past the limit on levels, the error for too many of them says more than a guess would.
        is_sparse_text = not is_numeric and sizes.mean() <= 4 and 2 * _FEWEST_SUBJECTS <= len(sizes) <= limits.LEVELS
        is_plain = (in_equal_blocks or is_sparse_text) and sizes.max() <= _FEW_ROWS
        if is_plain or excerpt.traits([name]) > (sizes.mean() > _FEW_ROWS):
            return name
    return None


def _is_numbered(column: pd.Series) -> bool:
    """Whether numbers were handed out and not measured: evenly spaced, in the table's order, or long and alike."""
    if (column.iloc[:100] % 1).any() or identifiers.names_a_measure(str(column.name)):
        return False
    as_met: Floats = pd.unique(column.dropna().to_numpy(float))
    distinct = np.sort(as_met)
    evenly_spaced = np.mean(np.diff(distinct) == np.diff(distinct).min()) > 0.7
    long = distinct[0] >= 10_000 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}") and (distinct % 5).any()
    return bool(distinct[0] >= 0 and (evenly_spaced or long or (as_met == distinct).all()))


def _restarts_in(excerpt: _Excerpt, name: str, others: Sequence[str]) -> str | None:
    """A column such as the site, within which alone a number means one subject."""
    numbers = excerpt.codes[name].max(initial=0)
    if numbers < _FEW_ROWS or identifiers.names_a_measure(name) or excerpt.traits([name]):
        return None
    for site in others:
        if (
            1 < excerpt.codes[site].max() <= _MOST_ROWS
            and (subjects := excerpt.key([site, name]).max() + 1) > 1.3 * numbers
        ):
            # Where each subject has one row there are no traits to go by, and a site is known from a visit by name.
            is_named, is_single = bool(_PLACE.search(words(site))), subjects == len(excerpt.codes[name])
            if (is_named and is_single) or excerpt.traits([site, name]) > (not is_named):
                return site
    return None


def _restarting(name: str, site: str, role: str) -> Message:
    advice = say("Give {both}.", both=Setting("cluster", (site, name)))
    return say(
        "The numbers in {column} seem to start afresh in each {site}, so different subjects share one. {advice}",
        column=Column(name),
        site=Column(site),
        advice=advice if role == "cluster" else say("Join the two in one column, for {role}.", role=Setting(role)),
    )


def _repeating(given: OutcomeColumns, excerpt: _Excerpt, name: str, others: Sequence[str]) -> Message:
    subject = pd.factorize(given.frame[name].where(given.counting))[0] + 1
    sizes, cluster = np.bincount(subject)[1:], Setting("cluster", name)
    if site := _restarts_in(excerpt, name, others):
        if excerpt.key([site, name]).max() + 1 < len(excerpt.codes[name]):
            return _restarting(name, site, "id" if "entry" in given.roles else "cluster")
        template = "The numbers in {column} seem to start afresh in each {site}, so each row counts as another subject."
        return say(template, column=Column(name), site=Column(site))
    kinds = [other for other in others if _RECORD_KIND.search(other.casefold())]
    kinds = [kind for kind in kinds if excerpt.codes[kind].max() == sizes.max()]
    advice = say("Give {cluster} to allow for that.", cluster=cluster)
    if "entry" in given.roles:
        advice = say("If they are a subject's intervals, give {id}.", id=Setting("id", name))
    elif given.status and "response" in given.roles and _is_matched(sizes, np.bincount(subject, given.events)[1:]):
        advice = say("If these are matched sets of cases and controls, give {sets}.", sets=Setting("matched", name))
    elif kinds and np.bincount(excerpt.key([kinds[0], name])).max() == 1:
        template = "If the rows record different kinds of event, keep only those with one value of {kind}. {otherwise}"
        advice = say(template, kind=Column(kinds[0]), otherwise=say("Otherwise give {cluster}.", cluster=cluster))
    return say(
        "{column} repeats ({subjects} in {rows:,} rows), so the rows are not independent and the evidence is "
        "overstated. {advice}",
        column=Column(name),
        subjects=counted(len(sizes), "value"),
        rows=sizes.sum(),
        advice=advice,
    )


def _is_matched(sizes: Ints, n_cases: np.ndarray) -> bool:
    """Whether nearly every group has both cases and controls, in numbers too alike for chance."""
    mixed, share = (n_cases > 0) & (n_cases < sizes), n_cases.sum() / sizes.sum()
    mixed_by_chance = 1 - share**sizes - (1 - share) ** sizes
    return bool(mixed.mean() > 0.95 and (mixed_by_chance.mean() < 0.9 or np.ptp(n_cases) == 0))
