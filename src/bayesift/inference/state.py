"""A record, the analysis behind it if that is at hand, and whatever has been worked out from them so far."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, get_args

import pandas as pd

from bayesift.arrays import Model
from bayesift.choices import ModelChoice
from bayesift.data.causes import studies_of_causes
from bayesift.data.pricing import ceiling
from bayesift.errors import InputError
from bayesift.inference.record import Record
from bayesift.messages import Message, quote
from bayesift.runtime.lazy import cached_property
from bayesift.runtime.workers import Workers
from bayesift.search.analysis import Analysis
from bayesift.search.causes import analyse_cause

Using = str | Sequence[str]
"""One of "average", "best", "median" and "full", or a list of terms."""
Choice = Model | Literal["average"]
Key = tuple[Any, ...]
"""The name of something that is worked out once, and then what it is for, such as a choice of models."""
Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

STANDARD: tuple[str, ...] = get_args(ModelChoice)
MOST_FULL_COLUMNS = 1000
"""A wider full model is fitted only when it is asked for by name."""

_MOST_NAMED_MODELS = 32
"""How much is remembered of the models that the user named, of which a loop could name thousands."""


class State:
    """A loaded fit has no analysis, and starts with what was worked out before it was saved."""

    def __init__(
        self, record: Record, analysis: Analysis | None, source: State | None = None, own: Collection[str] = ()
    ) -> None:
        """A variant of a `source` takes from it all that is worked out, but for what has one of its `own` names."""
        self.record, self._analysis, self._source, self._own = record, analysis, source, own
        self.kept: dict[Key, Any] = {}
        self.refused: dict[Key, Message] = {}
        """Why something could not be worked out before saving."""
        self.validations: dict[Any, Any] = {}
        """Those that were run, by their design."""
        self.effects: dict[Any, Any] = {}
        """The adjusted effects that were worked out, by their request."""
        self.sensitivity: pd.DataFrame | None = None
        """The latest."""
        self.shareable: State | None = None
        """The variant behind reports and saved files, once there has been one. They share what it works out."""
        self.event = self
        """Among competing causes, the one that the user asked about."""

    @classmethod
    def of(cls, analysis: Analysis) -> State:
        return cls(Record.of(analysis), analysis)

    @property
    def has_data(self) -> bool:
        return self._analysis is not None

    @property
    def analysis(self) -> Analysis:
        return self.data("This")

    def data(self, purpose: str) -> Analysis:
        if self._analysis is None:
            raise InputError(
                "{purpose} needs the data, and a saved fit holds none of its rows. Repeat the analysis on the data.",
                purpose=purpose,
            )
        return self._analysis

    def owner(self, name: str) -> State:
        """The state that works out what has this name."""
        return self if self._source is None or name in self._own else self._source.owner(name)

    def has(self, *key: Any) -> bool:
        """Whether this has been worked out already."""
        return key in self.kept or (self._source is not None and self._source.has(*key))

    def recall(self, key: Key, purpose: str) -> Any:
        """What has been worked out, or else the reason why a loaded fit does not have it."""
        if key in self.refused:
            raise InputError(self.refused[key])
        if key not in self.kept:
            self.data(purpose)
        return self.kept[key]

    def keep(self, key: Key, value: object) -> None:
        standard = [self.choice(using) for using in STANDARD]
        named = [other for other in self.kept if len(other) > 1 and other[1] not in standard]
        if len(named) >= _MOST_NAMED_MODELS:
            del self.kept[named[0]]
        self.kept[key] = value

    @cached_property
    def competing(self) -> dict[str, State]:
        """Each competing cause's own state, by its label. They are analysed when first needed."""
        if not self.has_data:
            return {}
        studies = studies_of_causes(self.analysis.study).values()
        others = [analyse_cause(study, self.analysis.settings) for study in studies]
        return self.compete_with([State.of(other) for other in others])

    def compete_with(self, others: Sequence[State], event: State | None = None) -> dict[str, State]:
        """Makes these the competing causes, and each of them compete with the rest and with this one."""
        everyone = [self, *others]
        for state in everyone:
            state.event = event or self
            state.competing = {other.label: other for other in everyone if other is not state}
        return self.competing

    @property
    def label(self) -> str:
        return self.record.coding.event_label or ""

    @cached_property
    def default_using(self) -> str:
        """What predicts unless the user says otherwise: the average, if the budget buys all that it reads."""
        record = self.event.record
        if record.pricing is None or record.pricing.budget is None:
            return "average"
        # Between them, the averages of several causes may read any column.
        models = [range(len(record.terms.names))] if record.coding.competing else record.found.sample
        read = tuple({term for model in models for term in model})
        return "best" if record.pricing.costs.of(read) > ceiling(record.pricing.budget) else "average"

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
        if not self.has_data:
            return Workers(None, None, label, local=True)
        return Workers(self.analysis.settings.jobs, self.analysis.settings.progress, label, local=True)


def kept(
    name: str, purpose: str
) -> Callable[[Callable[Concatenate[State, Arguments], Value]], Callable[Concatenate[State, Arguments], Value]]:
    """For a function of a state that needs the data: its answer is worked out once, and a saved fit may hold it.

    `purpose` opens the error that a loaded fit gives if it does not.
    """

    def decorate(compute: Callable[Concatenate[State, Arguments], Value]) -> Any:
        @functools.wraps(compute)
        def once(state: State, /, *arguments: Arguments.args, **unused: Arguments.kwargs) -> Value:
            state, key = state.owner(name), (name, *arguments)
            if state.has_data and key not in state.kept:
                state.keep(key, compute(state, *arguments, **unused))
            return state.recall(key, purpose)

        return once

    return decorate
