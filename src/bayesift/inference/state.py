"""A record, the analysis behind it if that is at hand, and whatever has been worked out from them so far."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from bayesift.arrays import Model
from bayesift.data.names import quote
from bayesift.errors import InputError
from bayesift.inference.record import Record
from bayesift.messages import Message
from bayesift.runtime.workers import Workers

if TYPE_CHECKING:
    from bayesift.search.analysis import Analysis

Using = str | Sequence[str]
"""One of "average", "best", "median" and "full", or a list of terms."""
Choice = Model | Literal["average"]
Value = TypeVar("Value")

STANDARD = ("average", "best", "median", "full")
MOST_FULL_COLUMNS = 1000
"""A wider full model is fitted only when it is asked for by name."""
_MOST_KEPT = 64


class State:
    """A loaded fit has no analysis, and starts with what was worked out before it was saved."""

    def __init__(self, record: Record, analysis: Analysis | None) -> None:
        self.record = record
        self.analysis = analysis
        self.kept: dict[Hashable, Any] = {}
        self.refused: dict[Hashable, Message] = {}
        """Why something could not be worked out before saving."""

    def data(self, purpose: str) -> Analysis:
        if self.analysis is None:
            raise InputError(
                "{purpose} needs the data, and a saved fit holds none of its rows. Repeat the analysis on the data.",
                purpose=purpose,
            )
        return self.analysis

    def once(self, key: Hashable, purpose: str, compute: Callable[[Analysis], Value]) -> Value:
        """What `compute` gives, from the first time that it was asked for."""
        if key in self.refused:
            raise InputError(self.refused[key])
        value = self.kept.get(key)
        if value is None:
            value = compute(self.data(purpose))
            if len(self.kept) >= _MOST_KEPT:
                self.kept.clear()
            self.kept[key] = value
        return value

    def choice(self, using: Using) -> Choice:
        record = self.record
        if isinstance(using, Iterable) and not isinstance(using, str):
            return record.model(using)
        if using not in STANDARD:
            raise InputError(
                "{@using} must be 'average', 'best', 'median', 'full' or a list of terms, not {given}.",
                given=quote(using),
            )
        if using == "full":
            return tuple(range(len(record.terms.names)))
        if using == "average":
            return "average"
        return record.found.models[0] if using == "best" else record.median_model

    def workers(self, label: str) -> Workers:
        """Threads on this machine, with the analysis's cores and its way of showing progress."""
        settings = None if self.analysis is None else self.analysis.settings
        jobs, progress = (None, None) if settings is None else (settings.jobs, settings.progress)
        return Workers(jobs, progress, label, local=True)
