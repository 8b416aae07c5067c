"""Arrays as kernels see them in a `Struct`.

A pointer can be indexed and sliced from a start (`x[3:]`), but has no length. A matrix gives its rows as pointers.
In the bounds-checked mode both also carry their extent.
"""

from __future__ import annotations

import operator
from typing import Any

from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from bayesift.runtime.bounds import CHECKED, check

_ROWS_MEMBERS = ("stride", "n_rows", "width") if CHECKED else ("stride",)
MOST_WORDS = 1 + len(_ROWS_MEMBERS)
"""The 64-bit words that a matrix takes. No other field of a struct takes more."""


class _SizedPointer(types.CPointer):
    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype)
        self.name = f"sized({dtype})"


class RowsType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"rows({dtype})")


pointer_type = _SizedPointer if CHECKED else types.CPointer


@register_model(_SizedPointer)
class _SizedPointerModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("data", types.CPointer(kind.dtype)), ("size", types.int64)])


@register_model(RowsType)
class _RowsModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        extent = [(name, types.int64) for name in _ROWS_MEMBERS]
        super().__init__(manager, kind, [("data", types.CPointer(kind.dtype)), *extent])


def words_of(array: NDArray[Any], kind: Any) -> tuple[int, ...]:
    """An array's place in memory, laid out as the models above expect it."""
    # This runs for every array of every struct, and isinstance is slow on Numba's types.
    if type(kind) is RowsType:
        return (array.ctypes.data, array.strides[0] // array.itemsize, len(array), array.shape[-1])[:MOST_WORDS]
    return array.ctypes.data, array.size if array.flags.c_contiguous else array.shape[-1]


def make_pointer(context: Any, builder: Any, dtype: Any, data: Any, size: Any) -> Any:
    if not CHECKED:
        return data
    sized = context.make_helper(builder, _SizedPointer(dtype))
    sized.data, sized.size = data, size
    return sized._getvalue()


def address(context: Any, builder: Any, signature: Any, arguments: Any, count: int = 1) -> Any:
    """Where `count` cells start, for a call whose first arguments are a pointer or contiguous array, and an index."""
    kind, start = signature.args[0], arguments[0]
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    if isinstance(kind, types.Array | _SizedPointer):
        memory = context.make_helper(builder, kind, start)
        start = memory.data
        if CHECKED:
            check(context, builder, index, memory.nitems if isinstance(kind, types.Array) else memory.size, count)
    return builder.gep(start, [index])


@type_callable(operator.getitem)
def _type_part(context: Any) -> Any:
    def part(whole, index):  # type: ignore[no-untyped-def]
        if isinstance(whole, RowsType) and isinstance(index, types.Integer):
            return pointer_type(whole.dtype)
        return whole if isinstance(whole, types.CPointer) and isinstance(index, types.SliceType) else None

    return part


@lower_builtin(operator.getitem, RowsType, types.Integer)
def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A row that does not exist has no cells, so naming it is allowed and using it is not."""
    rows = context.make_helper(builder, signature.args[0], arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    start = builder.gep(rows.data, [builder.mul(index, rows.stride)])
    if not CHECKED:
        return start
    size = builder.select(builder.icmp_unsigned("<", index, rows.n_rows), rows.width, index.type(0))
    return make_pointer(context, builder, signature.args[0].dtype, start, size)


@lower_builtin(operator.getitem, types.CPointer, types.SliceType)
def _tail(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Likewise, a slice that starts outside its array has no cells."""
    first = context.make_helper(builder, signature.args[1], arguments[1]).start
    if not CHECKED:
        return builder.gep(arguments[0], [first])
    whole = context.make_helper(builder, signature.args[0], arguments[0])
    size = builder.select(builder.icmp_unsigned("<", first, whole.size), builder.sub(whole.size, first), first.type(0))
    return make_pointer(context, builder, signature.args[0].dtype, builder.gep(whole.data, [first]), size)


@lower_builtin(operator.getitem, _SizedPointer, types.Integer)
def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(address(context, builder, signature, arguments))


@lower_builtin(operator.setitem, _SizedPointer, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    builder.store(arguments[2], address(context, builder, signature, arguments))
