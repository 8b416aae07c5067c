"""Records that Python builds and kernels take by reference.

A `Struct` subclass lists its fields as annotations. In a kernel an array field is a bare pointer (see `pointers.py`).
A `Callable` field is a function pointer, which is how families and evidences plug in. Against tuples of arrays this
costs one register per argument and no reference counts, and it compiles several times faster.
"""

from __future__ import annotations

import collections.abc
import ctypes
import functools
import inspect
import sys
import typing
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import linked
from bayesift.runtime.pointers import MOST_WORDS, RowsType, make_pointer, pointer_type, words_of

Matrix = Annotated[Floats, "rows"]
IntMatrix = Annotated[Ints, "rows"]

_WORD = ir.IntType(64)


class _StructType(types.Type):
    def __init__(self, module: str, title: str) -> None:
        self.module, self.title = module, title
        super().__init__(f"{module}.{title}")

    def field(self, name: str) -> _StructField:
        return _layout(getattr(sys.modules[self.module], self.title))[name]

    @property
    def layouts(self) -> dict[str, list[str]]:
        """The fields of this struct and of all that a kernel can reach through it, for the key of the disk cache."""
        found: dict[str, list[str]] = {}
        waiting: list[types.Type] = [self]
        while waiting:
            kind = waiting.pop()
            if isinstance(kind, _StructType) and kind.name not in found:
                fields = _layout(getattr(sys.modules[kind.module], kind.title))
                found[kind.name] = [f"{name}: {field.kind}" for name, field in fields.items()]
                waiting += [field.kind for field in fields.values() if field.role in ("struct", "structs", "function")]
            elif isinstance(kind, types.ExternalFunctionPointer):
                waiting.append(kind.sig.return_type)
            elif isinstance(kind, types.CPointer):
                waiting.append(kind.dtype)
        return found


def _numba_type(hint: Any) -> Any:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return RowsType(_numba_type(parts[0]).dtype)
    if origin is list:
        return pointer_type(_numba_type(parts[0]))
    if origin is collections.abc.Callable:
        return types.ExternalFunctionPointer(_numba_type(parts[1])(*map(_numba_type, parts[0])), None)
    if origin is not None:
        (scalar,) = typing.get_args(parts[-1]) or parts[-1:]
        return pointer_type(getattr(types, np.dtype(scalar).name))
    plain = {int: types.int64, float: types.float64, None: types.void, type(None): types.void}
    return plain.get(hint) or hint._numba_type_


class _StructField(NamedTuple):
    """Where a field lies and how it is stored. This is worked out once, since isinstance is slow on Numba's types."""

    word: int
    """The first of the struct's 64-bit words that it takes."""
    kind: Any
    role: Literal["number", "struct", "function", "structs", "array"]
    dtype: np.dtype[Any] | None = None

    @classmethod
    def at(cls, word: int, kind: Any) -> _StructField:
        if isinstance(kind, types.Number):
            return cls(word, kind, "number", np.dtype(kind.name))
        if isinstance(kind, _StructType):
            return cls(word, kind, "struct")
        if isinstance(kind, types.ExternalFunctionPointer):
            return cls(word, kind, "function")
        if isinstance(kind.dtype, _StructType):
            return cls(word, kind, "structs")
        return cls(word, kind, "array", np.dtype(kind.dtype.name))


def _fields(cls: type) -> dict[str, _StructField]:
    hints = typing.get_type_hints(cls, include_extras=True)
    fields = [name for name in hints if not name.startswith("_")]
    return {name: _StructField.at(MOST_WORDS * i, _numba_type(hints[name])) for i, name in enumerate(fields)}


# Read on first use, since structs may name each other and themselves.
_layout: collections.abc.Callable[[type], dict[str, _StructField]] = functools.cache(_fields)


class Struct:
    """Numbers default to zero and are shared with kernels both ways. Only kernels see a pointer they move."""

    _numba_type_: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        cls._numba_type_ = _StructType(cls.__module__, cls.__name__)

    def __init__(self, **fields: Any) -> None:
        words = np.zeros(MOST_WORDS * len(_layout(type(self))), dtype=np.int64)
        vars(self).update(_words=words, _address=words.ctypes.data, _held={})
        for name, value in fields.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        word, kind, role, dtype = _layout(type(self))[name]
        if role == "number":
            self._words.view(dtype)[word] = value
            return
        vars(self)[name] = value
        if role == "struct":
            self._words[word] = value._address
        elif role == "function":
            native = not inspect.isfunction(value)
            self._words[word] = ctypes.cast(value, ctypes.c_void_p).value if native else linked(value, kind.sig).address
        elif role == "structs":
            self._held[name] = np.array([item._address for item in value], dtype=np.int64)
            self._point(word, self._held[name], kind)
        else:
            if value.dtype != dtype or (value.size > 1 and value.strides[-1] != value.itemsize):
                raise TypeError(f"{type(self).__name__}.{name} takes contiguous rows of {kind.dtype}")
            self._point(word, value, kind)

    def _point(self, word: int, array: Any, kind: Any) -> None:
        words = words_of(array, kind)
        self._words[word : word + len(words)] = words

    def __getattr__(self, name: str) -> Any:
        field = _layout(type(self)).get(name)
        if field is None or field.role != "number":
            raise AttributeError(name)
        return self._words.view(field.dtype).item(field.word)

    def __getstate__(self) -> dict[str, Any]:
        fields = _layout(type(self)).items()
        return {name: getattr(self, name) for name, field in fields if field.role == "number" or name in vars(self)}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        Struct.__init__(self, **fields)


@register_model(_StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(_StructType)
def _unbox(kind: Any, instance: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(instance, "_address")
    pointer = c.builder.inttoptr(c.pyapi.long_as_longlong(address), _WORD.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind.field(name).kind


def _field_pointer(context: Any, builder: Any, kind: Any, struct: Any, name: str) -> Any:
    field = kind.field(name)
    if field.role == "function":
        stored = context.get_function_pointer_type(field.kind)
    else:
        stored = context.get_value_type(field.kind)
    return builder.bitcast(builder.gep(struct, [_WORD(field.word)]), stored.as_pointer())


@lower_getattr_generic(_StructType)
def _get(context: Any, builder: Any, kind: Any, struct: Any, name: str) -> Any:
    value = builder.load(_field_pointer(context, builder, kind, struct, name))
    return builder.bitcast(value, context.get_value_type(kind.field(name).kind))


@lower_setattr_generic(_StructType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, given = signature.args
    value = context.cast(builder, arguments[1], given, kind.field(name).kind)
    builder.store(value, _field_pointer(context, builder, kind, arguments[0], name))


@intrinsic
def pointer(typing_context: Any, array: Any) -> Any:
    """A contiguous array as the bare pointer that struct fields and linked functions use."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.make_helper(builder, array, arguments[0])
        return make_pointer(context, builder, array.dtype, whole.data, whole.nitems)

    return pointer_type(array.dtype)(array), generate
