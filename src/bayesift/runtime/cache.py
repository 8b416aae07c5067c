"""Compiled kernels on disk.

Numba's own cache, whatever its locator, misses edits to the functions, constants and structs that a kernel reads, and
stops at a damaged file or a full disk. So Numba only packs and unpacks the compiled code here. Each kernel has one
file, named by a hash of all that went into it. That is read from the objects in memory, so it is true even if the
source changes under a running program. A file that cannot be read or written costs only the time to compile again.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps
from numba.extending import is_jitted

from bayesift.runtime.bounds import CHECKED

_EXTENSIONS = ("bounds", "compilers", "jit", "pointers", "simd", "structs")
"""The modules that set Numba's options or extend it. Any kernel may depend on them without naming them."""
_COMPILER = (
    (sys.version, numba.__version__, llvmlite.__version__, np.__version__, numba.config.OPT, numba.config.BOUNDSCHECK),
    [hashlib.sha256(Path(__file__).with_stem(name).read_bytes()).hexdigest() for name in _EXTENSIONS],
)
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_KEPT_SECONDS = 60 * 24 * 3600


class _Packer(CompileResultCacheImpl):
    def __init__(self) -> None:
        """It needs no folder of Numba's."""


class KernelCache(NullCache):
    """Takes the place of Numba's cache for one function. `options` are those that it is compiled with."""

    def __init__(self, function: Callable[..., object], options: object) -> None:
        self._function, self._options = function, options

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        path = self._path(signature, context.codegen())
        try:
            saved = path.read_bytes()
        except OSError:
            return None
        checksum, payload = saved[:_CHECKSUM_BYTES], saved[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # This keeps it from being pruned.
        return _Packer().rebuild(context, pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return  # The code holds addresses that only this process can use.
        path, payload = self._path(signature, compiled.codegen), dumps(_Packer().reduce(compiled))
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(path)
            for other in path.parent.glob("*.kernel"):
                if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    other.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        layouts = [getattr(kind, "layouts", "") for kind in getattr(signature, "args", signature)]
        code = list(_ingredients(self._function, set()))
        key = repr((code, str(signature), layouts, self._options, _COMPILER, codegen.magic_tuple()))
        folder = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("bayesift")
        return Path(folder, f"{self._function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel")


def _ingredients(function: Any, seen: set[object]) -> Iterator[object]:
    """A function's instructions, and those of the functions that it calls, with every constant that they read."""
    seen.add(function)
    code = function.__code__
    yield function.__module__, function.__qualname__, code.co_argcount
    if CHECKED:
        yield code.co_filename, code.co_firstlineno, code.co_linetable  # An overrun's message names its line.
    names = code.co_names
    scopes = [function.__globals__]
    scopes += [vars(scopes[0][name]) for name in names if _is_source_module(scopes[0].get(name))]
    values = [scope[name] for scope in scopes for name in names if name in scope]
    values += [code, function.__defaults__, *(cell.cell_contents for cell in function.__closure__ or ())]
    for value in values:
        if is_jitted(value) and value.py_func not in seen:
            yield value.targetoptions.get("forceinline"), list(_ingredients(value.py_func, seen))
        else:
            yield _described(value)


def _is_source_module(value: object) -> bool:
    """Whether it is a module whose contents no version number vouches for."""
    return isinstance(value, ModuleType) and value.__name__ not in ("math", "numpy")


def _described(value: object) -> object:
    """A constant in full, and anything else by its name, in a form that is the same in every process."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _described(value.co_consts)
    if isinstance(value, tuple):
        return [_described(part) for part in value]
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if hasattr(value, "__name__"):
        return getattr(value, "__module__", ""), value.__name__, getattr(value, "_fields", ())
    return repr(value)
