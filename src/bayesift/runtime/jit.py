"""How kernels are compiled and cached.

Kernels run without the GIL and without Numba's allocator: the caller passes every array they write to.
"""

from __future__ import annotations

import functools
import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# No "nnan" or "ninf": minus infinity marks a model that is not allowed.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy", "_nrt": False}
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[1]
_lock = threading.RLock()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep it on disk."""
    return _cached(functools.partial(numba.njit, nogil=True, no_cfunc_wrapper=True, **_OPTIONS), function)


def routine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return numba.njit(**_INNER, **_OPTIONS)(function)


def inline(function: Function) -> Function:
    """Compile a small function into each kernel that calls it."""
    return numba.njit(forceinline=True, **_INNER, **_OPTIONS)(function)


@functools.cache
def linked(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that kernels reach through a pointer, so that neither side recompiles for the other."""
    return _cached(functools.partial(numba.cfunc, signature, **_OPTIONS), function)


def _cached(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Point Numba at a folder named by the source, since its own check misses edits to callees."""
    with _lock:
        chosen = numba.config.CACHE_DIR
        root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("bayesift")
        numba.config.CACHE_DIR = str(Path(root, _digest(Path(function.__code__.co_filename))))
        try:
            return decorator(cache=True)(function)
        except RuntimeError:
            # Numba found no folder that it can write to.
            return decorator()(function)
        finally:
            numba.config.CACHE_DIR = chosen


@functools.cache
def _digest(path: Path) -> str:
    """A hash of a module's source and of the compiled modules that it imports."""
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    for name in re.findall(rb"^from bayesift\.([\w.]+) import", source, re.MULTILINE):
        imported = _PACKAGE.joinpath(*name.decode().split("."))
        files = sorted(imported.glob("*.py")) if imported.is_dir() else [imported.with_suffix(".py")]
        for file in files:
            if file != path and re.search(rb"numba|runtime\.(jit|structs)", file.read_bytes()):
                digest.update(_digest(file).encode())
    return digest.hexdigest()[:16]


class _Announcer(event.Listener):
    """Explains the wait, once, when a kernel is not on disk yet."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and str(started.data["module"]).startswith("bayesift."):
            self.said = True
            print("bayesift is compiling for this machine. Later runs skip this step.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:run_pass", _Announcer())
