"""A visit's slow work, done in turn on a thread of its own so that the page stays alive."""

from __future__ import annotations

import asyncio
import functools
import importlib
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from bayesift.errors import InputError

Value = TypeVar("Value")
Status = dict[str, str | float | None] | None

LANES = ("work", "files", "download")
"""Each has a thread, a progress bar and a Cancel of its own."""
_TICK = 0.2
_QUIET = 0.5
"""Seconds of work before the page mentions it."""
_PATIENCE = 2.0
"""Seconds to wait for what cancelled work has found so far."""
_current = threading.local()
_COMPILING = "Compiling for this computer. That happens once, and can take a minute."
_LULL = 0.5
"""Seconds between two compiler passes that still count as compiling."""
_MODULES = ("api", "data.describe", "datasets", "present.report", "present.report.decision")
_importing = threading.Lock()


class Failure(Exception):
    """Work came to nothing, through no mistake in the input. The message is fit for the page."""


class Stopped(Failure):
    def __init__(self) -> None:
        super().__init__("Cancelled.")


@dataclass(eq=False)
class _Task:
    title: str
    share: float | None = None
    detail: str = ""
    stopped_at: float | None = None

    def run(self, work: Callable[[], Value]) -> Value:
        _current.job = self
        try:
            import_library()
            check()
            return work()
        except KeyboardInterrupt:
            raise Stopped from None
        except InputError:
            raise
        except MemoryError:
            raise Failure("This computer ran out of memory. Try fewer rows or variables.") from None
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed.", self.title)
            raise Failure(
                "Something went wrong in bayesift. What you entered is kept; the details are in the terminal "
                "or the server's log."
            ) from error
        finally:
            _current.job = None

    def stop(self) -> None:
        self.stopped_at = self.stopped_at or time.monotonic()

    def status(self) -> Status:
        detail = _COMPILING if _is_compiling() else self.detail
        return {"title": "Stopping" if self.stopped_at else self.title, "detail": detail, "share": self.share}


def check() -> None:
    """Between steps of slow work: leave if it is no longer wanted."""
    job = getattr(_current, "job", None)
    if job and job.stopped_at:
        raise KeyboardInterrupt


def progress(share: float, label: str) -> None:
    """For `progress=`. A result keeps it for its later work, so it serves whichever job is calling."""
    check()
    if job := getattr(_current, "job", None):
        job.share, job.detail = share, label[:1].upper() + label[1:]


class Worker:
    def __init__(self, show: Callable[[Status], Awaitable[None]]) -> None:
        self._show = show
        self._thread = ThreadPoolExecutor(1, "bayesift-visit")
        self._jobs: list[_Task] = []

    async def do(self, title: str, work: Callable[[], Value], at_once: bool = False) -> Value:
        """What `work` returns. The page shows its progress, `at_once` or when it proves slow."""
        job, speak_at = _Task(title), time.monotonic() + (0 if at_once else _QUIET)
        self._jobs.append(job)
        future = asyncio.wrap_future(self._thread.submit(job.run, work))
        try:
            while not future.done():
                now = time.monotonic()
                if job.stopped_at and now > job.stopped_at + _PATIENCE:
                    raise Stopped
                if now >= speak_at:
                    await self._show(self._jobs[0].status())
                await asyncio.wait([future], timeout=_TICK)
            return future.result()
        finally:
            job.stop()
            future.cancel()
            self._jobs.remove(job)
            if not self._jobs:
                await self._show(None)

    def cancel(self) -> None:
        for job in self._jobs:
            job.stop()

    def close(self) -> None:
        self.cancel()
        self._thread.shutdown(wait=False, cancel_futures=True)


class _CompilerPasses:
    running = 0
    last_ended = -_LULL


def _is_compiling() -> bool:
    return _CompilerPasses.running > 0 or time.monotonic() < _CompilerPasses.last_ended + _LULL


def import_library() -> None:
    """Import the library in one thread at a time: two that meet inside matplotlib can see half a module."""
    with _importing:
        _watch_the_compiler()
        for name in _MODULES:
            importlib.import_module(f"bayesift.{name}")


@functools.cache
def _watch_the_compiler() -> None:
    from numba.core import event

    class PassCounter(event.Listener):
        def on_start(self, _: object) -> None:
            _CompilerPasses.running += 1

        def on_end(self, _: object) -> None:
            _CompilerPasses.running = max(_CompilerPasses.running - 1, 0)
            _CompilerPasses.last_ended = time.monotonic()

    event.register("numba:run_pass", PassCounter())
