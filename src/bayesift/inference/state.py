"""A record, the analysis behind it if that is at hand, and whatever has been worked out from them so far."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Literal, TypeVar, get_args

from bayesift.arrays import Model
from bayesift.choices import ModelChoice
from bayesift.data.causes import studies_of_causes
from bayesift.data.names import quote
from bayesift.data.pricing.costs import ceiling
from bayesift.errors import InputError
from bayesift.inference.pooling import Pooling
from bayesift.inference.record import Record
from bayesift.messages import Message
from bayesift.runtime.workers import Workers
from bayesift.search.analysis import Analysis
from bayesift.search.causes import analyse_cause

Using = str | Sequence[str]
"""One of "average", "best", "median" and "full", or a list of terms."""
Choice = Model | Literal["average"]
Value = TypeVar("Value")

STANDARD: tuple[str, ...] = get_args(ModelChoice)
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
        self.checks: dict[Hashable, Any] = {}
        """The validations that were run, by their design, and the latest "sensitivity" analysis."""
        self.pooling: Pooling | None = None
        """The steps that baseline hazards must have, if this state is about to be saved or reported."""

    @property
    def original(self) -> State:
        """The state that this is the shareable form of, or else itself."""
        return self

    @functools.cached_property
    def competing(self) -> dict[str, State]:
        """Each competing cause's own state, by its label. They are analysed when first needed."""
        if self.analysis is None:
            return {}
        others = {}
        for label, study in studies_of_causes(self.analysis.study).items():
            analysis = analyse_cause(study, self.analysis.settings)
            others[label] = State(Record.of(analysis), analysis)
        return self.compete_with(others)

    def compete_with(self, others: dict[str, State]) -> dict[str, State]:
        """Makes these the competing causes, and each of them compete with the rest and with this one."""
        everyone = {self.record.coding.event_label or "": self} | others
        for label, state in everyone.items():
            state.competing = {name: other for name, other in everyone.items() if name != label}
        return self.competing

    def has(self, key: Hashable) -> bool:
        """Whether this has been worked out already."""
        return key in self.kept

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

    @functools.cached_property
    def default_using(self) -> str:
        """What predicts unless the user says otherwise: the average, if the budget buys all that it reads."""
        pricing = self.record.pricing
        if pricing is None or pricing.budget is None:
            return "average"
        read = tuple({term for model in self.record.found.sample for term in model})
        return "best" if pricing.costs.of(read) > ceiling(pricing.budget) else "average"

    def choice(self, using: Using | None) -> Choice:
        record = self.record
        using = self.default_using if using is None else using
        if isinstance(using, Iterable) and not isinstance(using, str):
            return record.model(using)
        if using not in STANDARD:
            raise InputError(
                "{@using} must be 'average', 'best', 'median', 'full' or a list of terms, not {given}.",
                given=quote(using),
            )
        if using == "full":
            return tuple(range(record.terms.n_candidates))
        if using == "average":
            return "average"
        return record.found.models[0] if using == "best" else record.median_model

    def workers(self, label: str) -> Workers:
        """Threads on this machine, with the analysis's cores and its way of showing progress."""
        settings = None if self.analysis is None else self.analysis.settings
        jobs, progress = (None, None) if settings is None else (settings.jobs, settings.progress)
        return Workers(jobs, progress, label, local=True)
