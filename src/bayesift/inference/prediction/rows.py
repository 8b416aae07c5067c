"""The rows to predict for, and the checks on what users give."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.files.reading import read_table
from bayesift.data.names import resolve
from bayesift.data.outcomes.coding import Coding
from bayesift.data.values import cells, columns, dates
from bayesift.errors import InputError
from bayesift.inference.draws import Design
from bayesift.messages import Column, Setting, quote


@dataclass(frozen=True)
class Rows:
    """Each row is a subject or, with `subject`, one episode of a subject's path."""

    designs: tuple[Design, ...]
    """One for each cause."""
    stratum: Ints
    offset: Floats
    start: Floats | None = None
    """When each row's values begin to hold. Without it, they hold from the beginning of follow-up."""
    stop: Floats | None = None
    subject: Ints | None = None
    """Both are set by `as_paths`."""
    given: Floats | None = None
    """A time at which the row's subject is known to be free of every cause."""

    def __len__(self) -> int:
        return len(self.stratum)

    @property
    def is_known(self) -> NDArray[np.bool_]:
        """Whether each row has all that a prediction needs."""
        return ~np.isnan(sum((design.x.sum(axis=0) for design in self.designs), self.offset))

    def take(self, rows: Ints) -> Rows:
        arrays = {name: values[rows] for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        return replace(self, designs=tuple(design.take(rows) for design in self.designs), **arrays)

    def as_paths(self, subject: Ints, start: Floats) -> Rows:
        """By subject, with codes from 0, and then by time. Each row holds until the subject's next starts."""
        order = np.lexsort((start, subject))
        subject, start = subject[order], start[order]
        stop = np.where(np.diff(subject, append=-1) == 0, np.roll(start, -1), np.inf)
        return replace(self.take(order), start=start, stop=stop, subject=subject)

    def since(self, times: Floats) -> Rows:
        """For subjects who are each known to be free of every cause at their time."""
        start = np.zeros(len(self)) if self.start is None else self.start
        return replace(self, start=start, given=times if self.subject is None else times[self.subject])


def read_paths(frame: pd.DataFrame, id: str, coding: Coding) -> tuple[pd.Index, Ints, Floats]:
    """The subjects' labels, and each row's subject and start."""
    if (entry := coding.columns.get("entry")) is None:
        raise InputError("Survival along a path needs a fit to start-stop rows, with {@entry}.", about="id")
    subjects, starts = (_column(frame, name) for name in (id, entry))
    codes, labels = pd.factorize(subjects)
    columns.reject(subjects, codes < 0, "Every row of a path needs its subject. Fill it in.")
    start = _times_since_origin(frame, starts, coding.columns.get("start"))
    columns.reject(starts, ~(start >= 0), "Every row of a path needs the time at which it starts, 0 or more.")
    if pd.MultiIndex.from_arrays([codes, start]).has_duplicates:
        raise InputError("Two rows of one subject have the same {entry}. Keep one of them.", entry=Column(entry))
    return labels, codes, start


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    return frame.iloc[:, resolve([name], frame.columns.tolist(), "column")[0]]


def _times_since_origin(frame: pd.DataFrame, starts: pd.Series, origin: str | None) -> Floats:
    """Where the fit's follow-up runs from a date, a path may have dates too. `origin` is that date, or its column."""
    if origin is None or not dates.holds_dates(starts):
        return columns.numbers(starts)
    is_one_date = origin not in frame and cells.is_date(origin)
    origins = pd.Series(origin, frame.index, name=origin) if is_one_date else _column(frame, origin)
    first_days, days = dates.as_days([origins, starts])
    return days - first_days


def as_frame(new: object) -> pd.DataFrame:
    """Beside what `read_table` takes, one row may come as a series or as a mapping of single values."""
    if isinstance(new, pd.Series):
        new = new.to_frame().T.infer_objects()
    elif isinstance(new, Mapping) and all(np.ndim(value) == 0 for value in new.values()):
        new = pd.DataFrame([dict(new)])
    return read_table(new)


def check_level(level: float) -> float:
    if isinstance(level, bool) or not isinstance(level, Real) or not 0 < level < 1:
        raise InputError("{@level} must be between 0 and 1, such as 0.95, not {given}.", given=quote(level))
    return float(level)


def check_times(times: ArrayLike, keyword: str = "times") -> Floats:
    try:
        given = np.atleast_1d(np.asarray(times))
        checked = given.astype(float) if given.dtype.kind in "iufO" else None
    except (TypeError, ValueError):
        checked = None
    if checked is None or checked.ndim != 1:
        template = "{keyword} must be a list of numbers, in the unit of the time column, not {given}."
        raise InputError(template, keyword=Setting(keyword), given=quote(times))
    if len(bad := checked[~(checked >= 0)]):
        raise InputError("{keyword} must be 0 or more, not {given:g}.", keyword=Setting(keyword), given=bad[0])
    return checked
