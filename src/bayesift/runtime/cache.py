"""Compiled kernels on disk.

Numba's own cache misses edits to the functions and constants that a kernel reads, and stops at a damaged file or a
full disk. Here each kernel has one file, named by a hash of everything that went into it. A file that cannot be read
or written costs only the time to compile again. Files that go unused, as after an upgrade, are deleted in time.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from bayesift\.?([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_KEPT_SECONDS = 60 * 24 * 3600
_STARTED = time.time()


class KernelCache(NullCache):
    """Takes the place of Numba's cache for one function. `options` are those that it is compiled with."""

    def __init__(self, function: Callable[..., Any], options: object) -> None:
        self._function, self._options = function, options

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            path = self._path(signature, context.codegen())
            saved = path.read_bytes()
        except OSError:
            return None
        checksum, payload = saved[:_CHECKSUM_BYTES], saved[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        with contextlib.suppress(OSError):
            # The file's time records its last use.
            os.utime(path)
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals or self._function.__closure__:
            # The code holds addresses that only this process can use, or values that are not in its source.
            return
        payload = dumps(compiled._reduce())
        with contextlib.suppress(OSError):
            path = self._path(signature, compiled.codegen)
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(path)
            _prune(path.parent)

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        # A kernel reads the fields of the structs that it is given, whether or not it imports them.
        structs = [kind.module for kind in getattr(signature, "args", signature) if hasattr(kind, "module")]
        files = [function.__code__.co_filename, *(getattr(sys.modules[name], "__file__", name) for name in structs)]
        source = [_source_digest(Path(file)) for file in files]
        compiler = (sys.version, numba.__version__, llvmlite.__version__, numba.config.OPT, numba.config.BOUNDSCHECK)
        name = (function.__module__, function.__code__.co_firstlineno)
        key = repr((name, source, str(signature), self._options, compiler, codegen.magic_tuple()))
        folder = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("bayesift")
        return Path(folder, f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel")


def _prune(folder: Path) -> None:
    for path in folder.glob("*.kernel"):
        if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
            path.unlink(missing_ok=True)


@functools.cache
def _source_digest(module: Path) -> str:
    """A hash of a module's source and of every module of this package that it imports, however indirectly."""
    found, waiting = {module}, [module]
    while waiting:
        new = _imports(waiting.pop()) - found
        found |= new
        waiting += new
    return hashlib.sha256(repr(sorted(_source(path) for path in found)).encode()).hexdigest()


@functools.cache
def _source(module: Path) -> str:
    if _STARTED < module.stat().st_mtime <= time.time():
        # An edit or an upgrade under a running session would otherwise file the old code under the new source's name.
        raise OSError(f"{module} may have changed since it was imported")
    return module.read_text(encoding="utf-8")


@functools.cache
def _imports(module: Path) -> frozenset[Path]:
    """Imports inside a function or under TYPE_CHECKING do not count: a kernel can read only its module's globals."""
    candidates = set()
    for package, names in _IMPORT.findall(_source(module)):
        place = _PACKAGE.joinpath(*package.split("."))
        for imported in (place, *(place / name for name in re.findall(r"\w+", names))):
            candidates |= {imported.with_suffix(".py"), imported / "__init__.py"}
    return frozenset(path for path in candidates if path.is_file())
