"""Running tasks on all cores, or on the joblib backend that the user has chosen, with the same answer."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from bayesift.errors import InputError
from bayesift.runtime.progress import Meter, Progress

Task = TypeVar("Task")
Result = TypeVar("Result")

_TICK = 0.1
_local = threading.local()


def stop_flag() -> NDArray[np.int64]:
    """Inside a task: a one-cell array that turns 1 when its result is no longer wanted. Kernels poll it."""
    return _local.stop if is_nested() else np.zeros(1, dtype=np.int64)


def is_nested() -> bool:
    """Whether this runs inside a task, where an interrupt must travel up, not give a partial result."""
    return getattr(_local, "stop", None) is not None


def _run(function: Callable[[Task], Result], task: Task, stop: NDArray[np.int64] | None = None) -> Result:
    _local.stop = np.zeros(1, dtype=np.int64) if stop is None else stop
    try:
        return function(task)
    finally:
        _local.stop = None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _backend_chosen() -> bool:
    """Whether we are inside `joblib.parallel_config(backend=...)`. Nobody is, unless joblib is imported.

    A backend that cannot hand back results as they come, such as "multiprocessing", leaves the work to our threads.
    """
    if "joblib" not in sys.modules:
        return False
    from joblib.parallel import get_active_backend

    backend = get_active_backend(prefer="threads")[0]
    return backend.supports_return_generator and not getattr(backend, "uses_threads", False)


class _OneBlasThread:
    """Keeps BLAS to one thread while any pool is open: its idle threads spin on the cores that tasks need."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._libraries: Any = None

    def hold(self) -> None:
        with self._lock:
            if not self._holders:
                self._libraries = self._libraries or ThreadpoolController()
                self._limit = self._libraries.limit(limits=1, user_api="blas")
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


_blas = _OneBlasThread()


class Workers:
    """A pool for one piece of work. Inside another pool's task it runs tasks in turn and shows nothing.

    Threads serve by default: kernels release the GIL, and joblib's polling would cost a sampler 10 ms a round.
    A `local` pool uses them whatever backend is chosen.
    """

    def __init__(
        self, jobs: int | None = None, progress: Progress = None, label: str = "", local: bool = False
    ) -> None:
        if jobs is not None and (not isinstance(jobs, int | np.integer) or (jobs < 1 and jobs != -1)):
            raise InputError("{@jobs} must be a whole number from 1, or -1 for all cores, not {jobs}.", jobs=repr(jobs))
        self._nested = is_nested()
        self._remote = not (local or self._nested) and _backend_chosen()
        self._jobs = -1 if jobs is None else int(jobs)
        self._threads = _cores() if self._jobs == -1 else self._jobs
        self._pool = ThreadPoolExecutor(self._threads)
        self._meter = Meter(False if self._nested else progress)
        self._stop = stop_flag()
        self._status = (0.0, label)

    def __enter__(self) -> Self:
        _blas.hold()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._nested:
            self._stop[0] = 1
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._meter.close()
        _blas.release()

    def report(self, share: float, label: str | None = None) -> None:
        """Record the share of the work that is done."""
        self._status = (min(share, 1.0), label or self._status[1])
        self._meter.show(*self._status)

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Yield results in the tasks' order, holding few at a time.

        A task may run in another process, and twice, so it must pickle and leave its arguments unchanged.
        """
        if self._nested:
            return self._in_turn(function, tasks)
        return self._on_backend(function, tasks) if self._remote else self._on_threads(function, tasks)

    def _in_turn(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        for task in tasks:
            result = function(task)
            if self._stop[0]:
                raise KeyboardInterrupt
            yield result

    def _on_threads(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        for task in tasks:
            pending.append(self._pool.submit(_run, function, task, self._stop))
            if len(pending) > 2 * self._threads:
                yield self._await(pending.popleft())
        while pending:
            yield self._await(pending.popleft())

    def _on_backend(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        from joblib import Parallel, delayed

        parallel = Parallel(n_jobs=self._jobs, return_as="generator", batch_size=1)
        # Bound arguments travel with their task. Dask would scatter loose ones, and lose them with a worker.
        results = parallel(delayed(functools.partial(_run, function, task))() for task in tasks)
        done: Any = object()
        while (result := self._await(self._pool.submit(next, results, done))) is not done:
            yield result

    def _await(self, future: Future[Result]) -> Result:
        while not wait([future], timeout=_TICK).done:
            self._meter.show(*self._status)
        return future.result()
