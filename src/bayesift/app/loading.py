"""Importing the library on first need, and noticing when it compiles."""

from __future__ import annotations

import functools
import importlib
import threading
import time
from typing import Any

NOTICE = "Compiling for this computer. That happens once, and can take a minute."
_LULL = 0.5
"""Seconds between two compiler passes that still count as compiling."""
_MODULES = ("api", "data.describe", "datasets", "present.report", "present.decision.report")
_importing = threading.Lock()


class _CompilerPasses:
    running = 0
    last_ended = -_LULL


def is_compiling() -> bool:
    return _CompilerPasses.running > 0 or time.monotonic() < _CompilerPasses.last_ended + _LULL


def load() -> None:
    """Import the library in one thread at a time: two that meet inside matplotlib can see half a module."""
    with _importing:
        _watch_the_compiler()
        for name in _MODULES:
            importlib.import_module(f"bayesift.{name}")


@functools.cache
def _watch_the_compiler() -> None:
    from numba.core import event

    class PassCounter(event.Listener):
        def on_start(self, _: Any) -> None:
            _CompilerPasses.running += 1

        def on_end(self, _: Any) -> None:
            _CompilerPasses.running = max(_CompilerPasses.running - 1, 0)
            _CompilerPasses.last_ended = time.monotonic()

    event.register("numba:run_pass", PassCounter())
