"""Dataclasses to plain values and back, by their type annotations.

A plain value is JSON, with NumPy arrays of numbers allowed anywhere. A file chooses no class, except among the
subclasses or the members of a union that an annotation names. A field that a file lacks takes its default.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import itertools
import re
import types
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import cattrs
import numpy as np
import pandas as pd
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn
from cattrs.strategies import configure_union_passthrough

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.saved import DesignSizes, require, require_shape, require_starts
from bayesift.data.terms import expressions
from bayesift.data.values.variables import Variable, Variables
from bayesift.inference.record import BaseRecord
from bayesift.inference.state import Choice
from bayesift.messages import Message, sentences

Saved = TypeVar("Saved")

CLASS_KEY = "$class"
_CHOICES = (Choice, Choice | None)
_LONGEST_MESSAGE = 1_000_000
_MOST_MODELS = 1_000_000


def encode(value: object, kind: Any = None) -> Any:
    """The plain form of a dataclass, or of any value whose annotation is `kind`."""
    return _converter().unstructure(value, kind)


def decode(plain: Any, kind: type[Saved]) -> Saved:
    """The inverse of `encode`. A malformed value raises a ValueError, a TypeError or a LookupError."""
    return _converter().structure(plain, kind)


def check(value: object, sizes: DesignSizes) -> None:
    """Call `check_saved` on everything in a decoded value that has that method, from the inside out."""
    if isinstance(record := getattr(value, "record", None), BaseRecord):
        # Each competing cause has its own terms.
        sizes = DesignSizes(len(record.terms.names), len(record.terms.columns))
    for part in _parts(value):
        check(part, sizes)
    if isinstance(value, Message):
        _check_length(value)
    if hasattr(type(value), "check_saved"):
        value.check_saved(sizes)  # type: ignore[attr-defined]


def classes_in(value: object) -> set[type]:
    """The dataclasses that saving a value would write."""
    own = {type(value)} if dataclasses.is_dataclass(value) else set()
    return own.union(*map(classes_in, _parts(value)))


def _parts(value: object) -> list[object]:
    """What a value holds, other than plain numbers and text."""
    parts: Iterable[object] = ()
    if dataclasses.is_dataclass(value):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, dict):
        parts = value.values()
    elif isinstance(value, tuple | list):
        parts = value
    return [part for part in parts if not isinstance(part, str | int | float)]


def _check_length(message: Message) -> None:
    """A short template could ask for vast text, by a wide format or by repeating a message inside it."""
    require(not re.search(r":[^{}]*\d{3}[^{}]*\}", message.template))
    length = 0
    for part in message.parts():
        length += len(str(part)) + 1
        require(length <= _LONGEST_MESSAGE)


@functools.cache
def _converter() -> cattrs.Converter:
    lists: dict[type, Any] = {Sequence: list, set: sorted, frozenset: sorted}
    converter = cattrs.Converter(detailed_validation=False, unstruct_collection_overrides=lists)
    for kind in (str, bool, int, float):
        converter.register_structure_hook(kind, _scalar)
    converter.register_structure_hook_func(lambda kind: kind is types.NoneType, lambda plain, _: require(plain is None))
    configure_union_passthrough(str | bool | int | float | None, converter)
    converter.register_structure_hook_func(lambda kind: typing.get_origin(kind) is np.ndarray, _array)
    _register_mappings(converter)
    _register_alternatives(converter)
    converter.register_structure_hook_func(
        lambda kind: kind == expressions.Expression, lambda plain, _: expressions.checked(plain)
    )
    converter.register_unstructure_hook_func(lambda kind: kind == expressions.Expression, lambda value: value)
    converter.register_unstructure_hook_func(lambda kind: kind in _CHOICES, lambda value: value)
    converter.register_structure_hook_func(lambda kind: kind in _CHOICES, _choice)
    _register_messages(converter)
    _register_stand_in(converter, list[Model], _PackedModels)
    _register_stand_in(converter, Sequence[Model], _PackedModels)
    _register_stand_in(converter, Variables, _VariableTable)
    _register_stand_in(converter, pd.DataFrame, _Frame)
    return converter


def _scalar(plain: Any, kind: type) -> Any:
    """By itself cattrs would make text of anything, and a number of text."""
    if not isinstance(plain, int | float if kind is float else kind) and not issubclass(kind, enum.Enum):
        raise TypeError(f"A {type(plain).__name__} stands where a {kind.__name__} belongs.")
    return plain if kind is float else kind(plain)


def _choice(plain: Any, kind: Any) -> Choice | None:
    return plain if plain is None or plain == "average" else decode(plain, Model)


def _array(plain: Any, kind: Any) -> np.ndarray:
    (dtype,) = typing.get_args(typing.get_args(kind)[1])
    array = np.asarray(plain)
    return array.astype(dtype, order="C", casting="same_kind" if array.size else "unsafe", copy=False)


def _register_mappings(converter: cattrs.Converter) -> None:
    """JSON has only text for keys, so any other mapping is saved as a list of pairs."""

    def has_other_keys(kind: Any) -> bool:
        return typing.get_origin(kind) in (dict, Mapping) and typing.get_args(kind)[0] is not str

    def pairs(kind: Any) -> Any:
        return list[tuple[typing.get_args(kind)]]  # type: ignore[misc]

    converter.register_unstructure_hook_factory(
        has_other_keys, lambda kind: lambda value: converter.unstructure(value.items(), pairs(kind))
    )
    converter.register_structure_hook_func(
        has_other_keys, lambda plain, kind: dict(converter.structure(plain, pairs(kind)))
    )


def _register_alternatives(converter: cattrs.Converter) -> None:
    """Where an annotation allows several dataclasses, as a union or as a base class, the class's name is saved."""
    unstructurer: Any = functools.cache(lambda kind: make_dict_unstructure_fn(kind, converter))
    structurer = functools.cache(lambda kind: make_dict_structure_fn(kind, converter))

    def unstructure(value: Any) -> Any:
        if not dataclasses.is_dataclass(value):
            return value
        return {CLASS_KEY: type(value).__name__, **unstructurer(type(value))(value)}

    def structure(plain: Any, kind: Any) -> Any:
        if isinstance(plain, dict):
            known = {found.__name__: found for found in _dataclasses_of(kind)}
            # A class that has since gained a subclass was saved without its name.
            return structurer(known[plain.get(CLASS_KEY) or kind.__name__])(plain)
        others = [member for member in _members(kind) if not any(_dataclasses_of(member))]
        return converter.structure(plain, typing.Union[tuple(others)])  # type: ignore[arg-type]  # noqa: UP007

    def has_alternatives(kind: Any) -> bool:
        members = [member for member in _members(kind) if member is not types.NoneType]
        found = list(_dataclasses_of(kind))
        return bool(found) and (len(members) > 1 or found != members)

    converter.register_unstructure_hook_func(has_alternatives, unstructure)
    converter.register_structure_hook_func(has_alternatives, structure)


def _register_messages(converter: cattrs.Converter) -> None:
    """Plain text is read as a message without facts."""
    structure, unstructure = make_dict_structure_fn(Message, converter), make_dict_unstructure_fn(Message, converter)
    converter.register_structure_hook_func(
        lambda kind: kind is Message,
        lambda plain, _: sentences([plain]) if isinstance(plain, str) else structure(plain, Message),
    )
    converter.register_unstructure_hook_func(
        lambda kind: kind is Message, lambda value: value if isinstance(value, str) else unstructure(value)
    )


def _members(kind: Any) -> tuple[Any, ...]:
    return typing.get_args(kind) if typing.get_origin(kind) in (types.UnionType, typing.Union) else (kind,)


def _dataclasses_of(kind: Any) -> Iterator[type]:
    """This package's dataclasses that an annotation allows."""
    for member in _members(kind):
        if isinstance(member, type) and member.__module__.startswith("bayesift."):
            if dataclasses.is_dataclass(member):
                yield member
            subclasses: list[type] = member.__subclasses__()
            for subclass in subclasses:
                yield from _dataclasses_of(subclass)


def _register_stand_in(converter: cattrs.Converter, kind: Any, stand_in: Any) -> None:
    """Save a type that is no dataclass through one that is, and that has `of` and `restore`."""
    converter.register_unstructure_hook_func(
        lambda given: given == kind, lambda value: converter.unstructure(stand_in.of(value))
    )
    converter.register_structure_hook_func(
        lambda given: given == kind, lambda plain, _: converter.structure(plain, stand_in).restore()
    )


@dataclass(frozen=True)
class _PackedModels:
    """Many models, end to end."""

    sizes: Ints
    terms: Ints

    @classmethod
    def of(cls, models: Sequence[Model]) -> _PackedModels:
        terms = np.fromiter(itertools.chain.from_iterable(models), np.int64)
        return cls(np.array([len(model) for model in models], np.int64), terms)

    def restore(self) -> list[Model]:
        require(len(self.sizes) <= _MOST_MODELS and self.terms.ndim == 1)
        starts, terms = np.append(0, np.cumsum(self.sizes)), self.terms.tolist()
        require_starts(starts, len(self.sizes), len(terms))
        return [tuple(terms[start:end]) for start, end in itertools.pairwise(starts.tolist())]


@dataclass(frozen=True)
class _VariableTable:
    """The source columns' summaries, without the rows that they are worked out from."""

    names: tuple[str, ...]
    factors: dict[str, Variable]
    summaries: Floats

    @classmethod
    def of(cls, variables: Variables) -> _VariableTable:
        names = tuple(variables)
        return cls(names, variables.factors, variables.summaries(names))

    def restore(self) -> Variables:
        require_shape((len(set(self.names)), 3), self.summaries)
        require(len(self.names) == len(self.summaries))
        require(all(factor.typical in factor.levels for factor in self.factors.values()))
        require(np.isfinite(self.summaries[[name not in self.factors for name in self.names]]).all())
        return Variables(self.names, self.factors, self.summaries)


@dataclass(frozen=True)
class _Frame:
    """A table whose cells and labels are numbers, text or tuples of text."""

    index_name: str | None
    index: Any
    """None for rows that are only numbered."""
    columns: dict[str, Any]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> _Frame:
        def plain(values: pd.Series | pd.Index) -> Any:
            return values.to_numpy() if values.dtype.kind in "biuf" else values.tolist()

        index = None if frame.index.equals(pd.RangeIndex(len(frame))) else plain(frame.index)
        return cls(frame.index.name, index, {name: plain(column) for name, column in frame.items()})

    def restore(self) -> pd.DataFrame:
        def cells(plain: Any) -> Any:
            if isinstance(plain, np.ndarray):
                return plain
            return [decode(cell, tuple[str, ...]) if isinstance(cell, list) else _scalar(cell, str) for cell in plain]

        frame = pd.DataFrame({name: cells(values) for name, values in self.columns.items()})
        return (frame if self.index is None else frame.set_axis(cells(self.index))).rename_axis(self.index_name)
