"""Tasks spread over the cores, each kept on disk so that a stopped study resumes."""

import hashlib
import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from threadpoolctl import threadpool_limits


def run(tasks, cache, jobs=None, seconds=None):
    """A result for each task (a function and its arguments) that is cached or starts within `seconds`."""
    cache.mkdir(parents=True, exist_ok=True)
    deadline = float("inf") if seconds is None else time.time() + seconds
    if missing := [task for task in tasks if not _file(cache, task).exists()]:
        with ProcessPoolExecutor(jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
            for done, _ in enumerate(pool.map(partial(_compute, cache, deadline), missing), 1):
                if sys.stderr.isatty():
                    print(f"\r{done} of {len(missing)}", end="", file=sys.stderr)
    return {task: json.loads(file.read_text()) for task in tasks if (file := _file(cache, task)).exists()}


def _file(cache, task):
    function, *arguments = task
    return cache / f"{function.__name__}-{hashlib.sha256(repr(arguments).encode()).hexdigest()[:16]}.json"


def _compute(cache, deadline, task):
    if time.time() < deadline:
        function, *arguments = task
        start, file = time.process_time(), _file(cache, task)
        result = function(*arguments) | {"seconds": time.process_time() - start}
        unfinished = file.with_suffix(".part")
        unfinished.write_text(json.dumps(result, default=lambda value: value.tolist()))
        unfinished.replace(file)
