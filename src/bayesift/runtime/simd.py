"""Explicit vectors for kernels: four doubles or eight singles, with arithmetic, exp and log.

Numba has no vector exp or log without SVML, and LLVM's own vectoriser neither blocks registers nor scans. LLVM
lowers these vectors to whatever the processor has. Operators and most functions take a number in a vector's place.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

from bayesift.runtime.pointers import address

LANES = 4
"""Doubles in a vector."""
SINGLE_LANES = 2 * LANES

_INT = ir.IntType(32)
# An instruction with flags of its own escapes Numba's "reassoc", which would undo the rounding tricks below.
_FUSE = ("contract",)


def padded(count: int, lanes: int = LANES) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // lanes) * lanes


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, dtype=np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


class _VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = 64 * LANES // dtype.bitwidth
        super().__init__(f"vector({dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.dtype].get_value_type(), kind.lanes))


def _shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(order)), order))


def _like(vector: Any, number: float) -> Any:
    return ir.Constant(vector.type, [number] * vector.type.count)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, kind: Any) -> Any:
    if isinstance(given, _VectorType):
        return value
    empty = ir.Constant(context.get_value_type(kind), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, kind.dtype), _INT(0))
    return _shuffle(builder, first, empty, [0] * kind.lanes)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair, signature.return_type) for pair in pairs))

    return generate


def _common(*kinds: Any) -> Any:
    vectors = {kind for kind in kinds if not isinstance(kind, types.Number)}
    return vectors.pop() if len(vectors) == 1 and isinstance(next(iter(vectors)), _VectorType) else None


def _typed(emit: Callable[..., Any], *kinds: Any) -> Any:
    return _common(*kinds)(*kinds), _lanewise(emit)


def _define_operator(name: str, instruction: str) -> None:
    generate = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSE))
    for function in (getattr(operator, name), getattr(operator, "i" + name)):
        type_callable(function)(lambda context: lambda a, b: _common(a, b))
        for pair in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
            lower_builtin(function, *pair)(generate)


for _pair in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define_operator(*_pair)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = _VectorType(signature.args[0].dtype)
    start = address(context, builder, signature, arguments, vector.lanes)
    return builder.bitcast(start, context.get_value_type(vector).as_pointer())


@intrinsic
def load(typing: Any, memory: Any, index: Any) -> Any:
    """The vector that starts at a flat index of a pointer or contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _VectorType(memory.dtype)(memory, types.int64), generate


@intrinsic
def store(typing: Any, memory: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _as_vector(context, builder, arguments[2], signature.args[2], _VectorType(memory.dtype))
        builder.store(vector, _address(context, builder, signature, arguments), align=4)

    return types.void(memory, types.int64, value), generate


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """A double or a single in every lane."""
    return _VectorType(number)(number), _lanewise(lambda builder, vector: vector)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (v,) = arguments
        while (half := v.type.count // 2) > 0:
            low, high = (_shuffle(builder, v, v, list(range(at, at + half))) for at in (0, half))
            v = builder.fadd(low, high)
        return builder.extract_element(v, _INT(0))

    return vector.dtype(vector), generate


@intrinsic
def totals(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sums of four vectors of doubles, as one vector."""

    def emit(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
        def fold(u: Any, v: Any, one: list[int], other: list[int]) -> Any:
            return builder.fadd(_shuffle(builder, u, v, one), _shuffle(builder, u, v, other))

        ab, cd = (fold(u, v, [0, 4, 2, 6], [1, 5, 3, 7]) for u, v in ((a, b), (c, d)))
        return fold(ab, cd, [0, 1, 4, 5], [2, 3, 6, 7])

    return _typed(emit, a, b, c, d)


@intrinsic(prefer_literal=True)
def pick(typing: Any, vector: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Four doubles chosen by constant lane numbers. Lane 4 is zero."""
    order = [lane.literal_value for lane in (a, b, c, d)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, arguments[0], _like(arguments[0], 0.0), order)

    return vector(vector, a, b, c, d), generate


@intrinsic
def transpose(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Four vectors of doubles as the rows of a matrix; returns its columns."""
    result = types.UniTuple(a, 4)

    def generate(context: Any, builder: Any, signature: Any, rows: Any) -> Any:
        halves = [
            [_shuffle(builder, rows[i], rows[i + 2], order) for i in (0, 1)] for order in ([0, 1, 4, 5], [2, 3, 6, 7])
        ]
        columns = [_shuffle(builder, u, v, order) for u, v in halves for order in ([0, 4, 2, 6], [1, 5, 3, 7])]
        return context.make_tuple(builder, result, columns)

    return result(a, b, c, d), generate


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    return _typed(_larger, a, b)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    return _typed(_smaller, a, b)


@intrinsic
def where_above(typing: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    """`yes` in the lanes where a > b, and `no` in the others."""
    return _typed(lambda ir, a, b, yes, no: ir.select(ir.fcmp_ordered(">", a, b), yes, no), a, b, yes, no)


@intrinsic
def absolute(typing: Any, vector: Any) -> Any:
    def emit(builder: Any, v: Any) -> Any:
        name = f"llvm.fabs.v{v.type.count}{v.type.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(v.type, [v.type]), name)
        return builder.call(function, [v])

    return _typed(emit, vector)


def _format(builder: Any, v: Any) -> tuple[Any, int, int]:
    """A vector's bits, the width of its fraction and its exponent's bias."""
    width, fraction, bias = (64, 52, 1023) if v.type.count == LANES else (32, 23, 127)
    return builder.bitcast(v, ir.VectorType(ir.IntType(width), v.type.count)), fraction, bias


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=_FUSE), c, flags=_FUSE)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Estrin's scheme: Horner's has a chain of dependencies too long for the processor to overlap."""
    parts = [_like(x, c) for c in coefficients]
    while len(parts) > 1:
        pairs = [_multiply_add(builder, parts[i + 1], x, parts[i]) for i in range(0, len(parts) - 1, 2)]
        parts = pairs + parts[2 * len(pairs) :]
        x = builder.fmul(x, x)
    return parts[0]


@intrinsic
def exp(typing: Any, vector: Any) -> Any:
    """Good to 1e-13 in doubles and 1e-6 in singles. It saturates near the ends of the type's range."""

    def emit(builder: Any, x: Any) -> Any:
        _, fraction, bias = _format(builder, x)
        limit = (bias - 2) * math.log(2)
        x = _smaller(builder, _larger(builder, x, _like(x, -limit)), _like(x, limit))
        # Adding this rounds to a whole number and leaves it, biased, in the low bits.
        magic = _like(x, 1.5 * 2.0**fraction + bias)
        rounded = _multiply_add(builder, x, _like(x, 1 / math.log(2)), magic)
        whole = builder.fsub(rounded, magic, flags=_FUSE)
        rest = _multiply_add(builder, whole, _like(x, -math.log(2)), x)
        series = [1 / math.factorial(i) for i in range(12 if fraction > 23 else 7)]
        bits = _format(builder, rounded)[0]
        power = builder.bitcast(builder.shl(bits, _like(bits, fraction)), x.type)
        return builder.fmul(_polynomial(builder, rest, series), power)

    return _typed(emit, vector)


def _split(builder: Any, x: Any) -> tuple[Any, Any]:
    """x = m * 2**e, with m between 1/sqrt(2) and sqrt(2)."""
    bits, fraction, bias = _format(builder, x)
    shift = _like(bits, fraction)
    biased = builder.lshr(_format(builder, builder.fmul(x, _like(x, math.sqrt(2))))[0], shift)
    scale = builder.shl(builder.sub(biased, _like(bits, bias)), shift)
    offset = builder.or_(biased, _like(bits, (bias + fraction) << fraction))
    e = builder.fsub(builder.bitcast(offset, x.type), _like(x, 2.0**fraction + bias), flags=_FUSE)
    return builder.bitcast(builder.sub(bits, scale), x.type), e


@intrinsic
def frexp(typing: Any, vector: Any) -> Any:
    """A factor near 1 and a power of 2, so that many logs can become the log of one product."""
    result = types.UniTuple(vector, 2)
    return result(vector), lambda context, ir, _, given: context.make_tuple(ir, result, _split(ir, given[0]))


@intrinsic
def log(typing: Any, vector: Any) -> Any:
    """For positive, normal numbers only."""

    def emit(builder: Any, x: Any) -> Any:
        (m, e), one = _split(builder, x), _like(x, 1.0)
        s = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
        series = [2 / (2 * i + 1) for i in range(9 if x.type.count == LANES else 4)]
        log_m = builder.fmul(s, _polynomial(builder, builder.fmul(s, s), series))
        return _multiply_add(builder, e, _like(x, math.log(2)), log_m)

    return _typed(emit, vector)
