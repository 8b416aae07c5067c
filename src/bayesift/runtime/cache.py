"""Compiled kernels on disk.

Numba's own cache misses edits to the functions and constants that a kernel reads, and stops at a damaged file or a
full disk. Here each kernel has one file, named by a hash of everything that went into it. A file that cannot be read
or written costs only the time to compile again.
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
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from bayesift\.?([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(NullCache):
    """Takes the place of Numba's cache for one function. `options` are those that it is compiled with."""

    def __init__(self, function: Callable[..., Any], options: object) -> None:
        self._function, self._options = function, options

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            saved = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = saved[:_CHECKSUM_BYTES], saved[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            # The code holds addresses that only this process can use.
            return
        path, payload = self._path(signature, compiled.codegen), dumps(compiled._reduce())
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(path)

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        source = source_digest(Path(function.__code__.co_filename))
        machine = (sys.version, numba.__version__, codegen.magic_tuple())
        key = repr((function.__module__, source, str(signature), self._options, machine))
        folder = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("bayesift")
        return Path(folder, f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel")


@functools.cache
def source_digest(module: Path) -> str:
    """A hash of a module's source and of every module of this package that it imports, however indirectly."""
    found, waiting = {module}, [module]
    while waiting:
        new = _imports(waiting.pop()) - found
        found |= new
        waiting += new
    return hashlib.sha256(repr(sorted(_source(path) for path in found)).encode()).hexdigest()


@functools.cache
def _source(module: Path) -> str:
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
