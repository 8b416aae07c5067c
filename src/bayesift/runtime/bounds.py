"""The bounds-checked mode, for finding faults in kernels. Set BAYESIFT_BOUNDSCHECK=1 before starting Python.

Every read and write of a kernel is then checked. An overrun prints its file and line and aborts the process, because
an exception cannot travel back through a function pointer. When the mode is off, none of this is compiled in.
"""

from __future__ import annotations

import os
from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors

CHECKED = os.environ.get("BAYESIFT_BOUNDSCHECK") == "1"

_WORD = ir.IntType(64)
_MESSAGE = "out of bounds at %s: %lld cell(s) from index %lld, of %lld"


def check(context: Any, builder: Any, index: Any, size: Any, count: int = 1) -> None:
    """Emit a check that `count` cells from `index` lie within `size` cells."""
    line = errors.loc_info["loc"]  # type: ignore[attr-defined]
    place = context.insert_const_string(builder.module, f"{line.filename}:{line.line}")
    builder.call(_checker(builder.module), [place, _WORD(count), index, size])


def _checker(module: Any) -> Any:
    """The function that makes the check. It is never inlined, so that checked kernels compile quickly."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _WORD, _WORD, _WORD])
    checker = cgutils.get_or_insert_function(module, kind, "bayesift_check_bounds")
    if checker.is_declaration:
        checker.linkage = "internal"
        checker.attributes.add("noinline")
        builder = ir.IRBuilder(checker.append_basic_block())
        _, count, index, size = checker.args
        before = builder.icmp_signed("<", index, _WORD(0))
        after = builder.icmp_signed(">", index, builder.sub(size, count))
        with cgutils.if_unlikely(builder, builder.or_(before, after)):
            message = cgutils.snprintf_stackbuffer(builder, 1000, _MESSAGE, *checker.args)
            takes_text = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
            builder.call(cgutils.get_or_insert_function(module, takes_text, "Py_FatalError"), [message])
        builder.ret_void()
    return checker


if CHECKED:
    # Numba's own check of a plain array raises an exception, which a linked function would drop.
    cgutils.do_boundscheck = lambda context, builder, index, size, axis=None: check(context, builder, index, size)
