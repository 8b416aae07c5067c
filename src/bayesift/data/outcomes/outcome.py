"""What reading any outcome involves: its columns, its weights, the rows that count, and their clusters or sets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.choices import OutcomeKind
from bayesift.data import limits
from bayesift.data.association import Slopes
from bayesift.data.disclosure import rounded
from bayesift.data.names import counted, join
from bayesift.data.outcomes.base import lies_within
from bayesift.data.outcomes.coding import Coding, Status
from bayesift.data.outcomes.records import Response, Survival
from bayesift.data.values import columns
from bayesift.data.values.columns import reject
from bayesift.errors import InputError
from bayesift.messages import Column, Message, Setting, quote, say

_MOST_COUNT = 1e15

_STRONGEST, _STRONG = 5, 4.0
"""How many columns a guard allows for, and the score that they need."""
_FEW_CLUSTERS = 5
NESTED_CLUSTERS = (
    "Nested clusters are not supported: there is one level of them. Give {@cluster} the level within which rows are"
    " most alike, such as the patient, and adjust for a few centres with {@always}."
)


@dataclass(frozen=True)
class OutcomeRule:
    """What a family requires of its outcome."""

    family: str
    kind: OutcomeKind
    reader: Callable[..., OutcomeColumns]
    """A subclass of `SurvivalColumns` for a time to an event, and otherwise of `ResponseColumns`."""
    log_offset: bool = False
    """Whether an offset is a logarithm, so that a large one must be a mistake."""
    above: float | None = None
    """A limit that every response must exceed."""
    order: tuple[tuple[str, ...], ...] | None = None
    """The values of each grade, where the user or an earlier fit has given them."""
    is_earlier_order: bool = False


class OutcomeColumns:
    """The outcome on every row of the table, before any is dropped."""

    def __init__(
        self, frame: pd.DataFrame, roles: Mapping[str, str], notes: list[Message], clusters: Sequence[str] = ()
    ) -> None:
        """`roles` gives the column for each keyword, such as {"time": "days"}. Strata and clusters may have several."""
        self.frame = frame
        self.roles = dict(roles)
        self.notes = notes
        self.gaps: dict[str, NDArray[np.bool_]] = {}
        """For each column read, the rows that lack it."""
        self.status: Status | None = None
        self.competing: tuple[tuple[str, ...], ...] = ()
        """The status's values for each competing cause, once the rows are taken."""
        self.events: Floats | None = None
        """Events on each row, for the families that have them."""
        self.measured: dict[str, Floats] = {}
        """The follow-up or the numeric response, by its column's name."""
        self.calendar: dict[str, Floats] = {}
        """The columns of dates from which follow-up was worked out, in days."""
        self.strata_columns: tuple[str, ...] = ()
        self.strata_levels: tuple[tuple[str, ...], ...] = ((),)
        self.weights = np.ones(len(frame))
        self.counting = np.ones(len(frame), dtype=bool)
        """The rows that stand for somebody."""
        if "weights" in roles:
            advice = (
                "Weights are counts of identical rows, so none is a fraction or negative. Sampling and propensity"
                " weights are not supported, since each unit would count as a subject. Do not round or rescale them:"
                " that overstates the evidence, and can make standard errors several times too small."
            )
            self.weights = np.nan_to_num(self._counts("weights", advice), nan=1.0)
            self._skip(self.weights == 0, "weights")
        self.cluster_columns = tuple(clusters)
        self.cluster = None
        if clusters:
            self.roles["cluster"] = " × ".join(clusters)
            if len(clusters) > 1:
                notes.append(say("Each combination of the columns in {@cluster} is one cluster. " + NESTED_CLUSTERS))
            self.cluster = columns.combined(map(self._codes, clusters))

    def _column(self, role: str) -> pd.Series:
        return self.frame[self.roles[role]]

    def _named(self, role: str) -> Column:
        return Column(self.roles[role])

    def _numbers(self, role: str) -> Floats:
        values = columns.numbers(self._column(role))
        reject(self._column(role), np.abs(values) > limits.LARGEST, "That is too large to compute with. Rescale it.")
        self.gaps[self.roles[role]] = np.isnan(values)
        return values

    def _counts(self, role: str, advice: str, **facts: object) -> Floats:
        values = self._numbers(role)
        whole = np.round(values)
        reject(self._column(role), (values < 0) | (np.abs(values - whole) > 1e-9 * values), advice, **facts)
        reject(self._column(role), values > _MOST_COUNT, "That is too large for a count. Correct the cell.")
        return whole

    def _identifiers(self, role: str) -> Ints | None:
        return self._codes(self.roles[role]) if role in self.roles else None

    def _codes(self, name: str) -> Ints:
        """A code for each row, or -1. Case counts in an identifier, though spacing does not."""
        column = self.frame[name]
        if columns.is_numeric(column.dtype) or column.dtype.kind in "bM":
            codes = pd.factorize(column)[0]
        else:
            spelt = columns.spellings(column)
            codes = spelt.by_row(pd.factorize(np.array(spelt.levels, dtype=object))[0], -1)
        self.gaps[name] = codes < 0
        return codes

    def _clusters(self, rows: Ints | slice, sizes: Floats) -> Ints | None:
        if self.cluster is None:
            return None
        cluster = pd.factorize(self.cluster[rows])[0]
        _check_clusters(cluster, sizes, self.roles["cluster"], self.notes)
        return cluster

    def _skip(self, zero: NDArray[np.bool_], role: str) -> None:
        if zero.any():
            self.counting &= ~zero
            rows = counted(zero.sum(), "row")
            self.notes.append(say("Dropped {rows} where {column} is 0.", rows=rows, column=self._named(role)))

    def _status(self, role: str, event_value: object, if_numeric: Message | str = "") -> Status:
        self.status = Status(self._column(role), event_value, self.notes, role == "event", if_numeric)
        self.gaps[self.roles[role]] = self.status.missing
        self.events = self.status.event.astype(float)
        return self.status

    @property
    def name(self) -> str:
        """The event's or the response's column."""
        return self.roles["event" if "event" in self.roles else "response"]

    def absent(self) -> NDArray[np.bool_]:
        """The rows that have no part of the outcome."""
        parts = [self.gaps[self.roles[role]] for role in ("time", "event", "response") if role in self.roles]
        return np.logical_and.reduce(parts)

    def coded_status(self) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        """The status's column and its rows with a code such as 9, if it has any."""
        if self.status is not None and (rows := self.status.unknown_codes()).any():
            yield self.name, rows

    def subjects_of_intervals(self) -> Ints | None:
        """Whom each row belongs to, if rows may be stretches of follow-up of which only the last has the event."""
        return self.cluster

    def residuals(self) -> Floats:
        """How far each row's outcome exceeds what no predictor would lead one to expect. NaN where it is unknown."""
        raise NotImplementedError

    def is_at_limit(self, rows: NDArray[np.bool_], is_high: NDArray[np.bool_]) -> bool:
        """Whether these rows have what an ever higher, or lower, predictor foretells: an event at once, or none.

        However far out their values are, they then cost a model nothing.
        """
        residuals = self.residuals()[rows]
        if self.events is None:
            return bool(np.all(~is_high & (residuals == 0)))
        return bool(np.where(is_high, residuals > 0.99, self.events[rows] == 0).all())

    def residuals_beside(self, x: Floats, spared: Ints) -> Iterator[Floats]:
        """The residuals, and then what is left of them by the strongest columns, which may drown a weaker one."""
        yield (residuals := self.residuals())
        z = np.abs(Slopes.of(x, residuals, self.weights).z)
        z[spared] = 0
        if strongest := [k for k in np.argsort(-z)[:_STRONGEST] if z[k] > _STRONG]:
            design = np.nan_to_num(x[strongest] - np.nanmean(x[strongest], axis=1, keepdims=True)).T
            yield residuals - design @ np.linalg.lstsq(design, np.nan_to_num(residuals - np.nanmean(residuals)))[0]

    def _size(self, rows: Ints | slice) -> tuple[float, ...]:
        for values in self.measured.values():
            sd = values[rows].std()
            return tuple(rounded(np.array([values[rows].mean(), sd]), sd / 3).tolist())
        return ()

    def coding(self, rows: Ints | slice) -> Coding:
        if self.status is None:
            return Coding(self.roles, cluster_columns=self.cluster_columns, size=self._size(rows))
        coding = self.status.coding(self.roles, rows, self.weights[rows], self.competing)
        coding = replace(coding, cluster_columns=self.cluster_columns, size=self._size(rows))
        if causes := [value for values in coding.competing for value in values]:
            self.notes.append(
                say(
                    "In {column}, {others} counted as competing with the event. Probabilities, effects and survival are"
                    " cause-specific, and risks allow for the other causes.",
                    column=Column(self.name),
                    others=join([f"{quote(label)} ({counted(coding.counts[label], 'row')})" for label in causes]),
                )
            )
        if coding.other_events:
            self.notes.append(
                say(
                    "In {column}, {others} counted as {fate}.",
                    column=Column(self.name),
                    others=join([f"{quote(label)} ({counted(n, 'row')})" for label, n in coding.other_events.items()]),
                    fate="censored, so results are cause-specific" if "time" in self.roles else "no event",
                )
            )
        return coding

    def _refuse_uniform(self, what: str, rows: Ints | slice) -> InputError:
        used = len(self.weights[rows])
        return InputError(
            "Column {column} has {what}{among}, so there is nothing to explain. "
            "Check that it is the right column and that {@event_value}, if any, is right.",
            column=Column(self.name),
            what=what,
            among=f" among the {counted(used, 'row')} left after dropping others" if used < len(self.frame) else "",
        )

    def take(self, rows: Ints | slice) -> Survival | Response:
        """The outcome on the rows that are used."""
        raise NotImplementedError


def _check_clusters(cluster: Ints, sizes: Floats, name: str, notes: list[Message]) -> None:
    """`sizes` is how many observations each row stands for."""
    count = cluster.max() + 1
    if count == 1 or count == sizes.sum():
        raise InputError(
            "{column} has {what}, so it makes no clusters. Give {@cluster} the column that rows of one group share,"
            " such as the centre or the patient, or leave it out.",
            about="cluster",
            column=Column(name),
            what="one value" if count == 1 else "a different value on every row",
        )
    if count < _FEW_CLUSTERS:
        notes.append(
            say(
                "{n} clusters say little about how clusters differ. To adjust for these alone, use {always}.",
                n=int(count),
                always=Setting("always", (name,)),
            )
        )


def clusters_of_subjects(
    subject: Ints, events: Floats, cluster: Ints | None, roles: Mapping[str, str], notes: list[Message]
) -> Ints | None:
    """The clusters that were given or, if subjects have repeated events, the subjects."""
    repeats = np.bincount(subject, events).max() > 1 and subject.any()
    if cluster is None:
        if repeats:
            notes.append(
                say("Subjects have repeated events, so each {column} is a cluster.", column=Column(roles["id"]))
            )
        return subject if repeats else None
    if not lies_within(subject, cluster):
        raise InputError(
            "Some subjects in {id} have rows in more than one {column}. Give each subject one, such as the first.",
            about="cluster",
            id=Column(roles["id"]),
            column=Column(roles["cluster"]),
        )
    if repeats and not lies_within(cluster, subject):
        notes.append(
            say(
                "There is one level of clusters, so within each {column} a subject's repeated events count as"
                " independent. Without {@cluster}, the subjects are the clusters.",
                column=Column(roles["cluster"]),
            )
        )
    return cluster


def check_matched(outcome: Response, name: str, notes: list[Message]) -> None:
    assert outcome.matched is not None
    size = np.bincount(outcome.matched, outcome.people)
    cases = np.bincount(outcome.matched, outcome.weights * outcome.y)
    idle = int(((cases == 0) | (cases == size)).sum())
    if idle == len(size):
        raise InputError(
            "No value of {column} has both a case and a control. Give {@matched} the column that a case shares with"
            " its controls.",
            about="matched",
            column=Column(name),
        )
    if idle:
        notes.append(
            say("The fit learns nothing from {sets} with only cases or only controls.", sets=counted(idle, "set"))
        )
