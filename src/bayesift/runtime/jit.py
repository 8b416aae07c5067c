"""How kernels are compiled and cached.

Kernels run without the GIL and without Numba's allocator: the caller passes every array they write to.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.ccallback import CFunc

from bayesift.runtime.bounds import CHECKED
from bayesift.runtime.cache import KernelCache
from bayesift.runtime.compilers import KernelCompiler, RoutineCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# No "nnan" or "ninf": minus infinity marks a model that is not allowed.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "nsz"},
    "error_model": "numpy",
    "_nrt": False,
    "boundscheck": CHECKED,
}
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": RoutineCompiler}


def kernel(function: Function, **options: bool) -> Function:
    """Compile a function that Python calls, and keep it on disk."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, pipeline_class=KernelCompiler, **_OPTIONS | options)(
        function
    )
    compiled._cache = KernelCache(function, ("kernel", options))
    return compiled


def random_kernel(function: Function) -> Function:
    """Compile a kernel that takes a NumPy Generator. It must count references, or it would never release that."""
    return kernel(function, _nrt=True)


def routine(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call."""
    compiled = numba.njit(**_INNER, **_OPTIONS, **options)(function)
    # Numba would compile it again for each constant that a caller passes.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: resolve(tuple(map(numba.types.unliteral, kinds)), named)
    return compiled


def inline(function: Function) -> Function:
    """Compile a small function into each kernel that calls it."""
    return routine(function, forceinline=True)


@functools.cache
def linked(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that kernels reach through a pointer, so that neither side recompiles for the other."""
    compiled: Any = CFunc(function, (signature.args, signature.return_type), {}, dict(_OPTIONS), KernelCompiler)
    compiled._cache = KernelCache(function, "linked")
    compiled.compile()
    return compiled


class _Announcer(event.Listener):
    """Explains the wait, once, when a kernel is not on disk yet."""

    said = False

    def on_start(self, started: Any) -> None:
        if sys.stderr and not self.said and str(started.data["module"]).startswith("bayesift."):
            self.said = True
            print("bayesift is compiling for this machine. Later runs skip this step.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:run_pass", _Announcer())
