"""Telling the user how far long work has come."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any

Progress = bool | Callable[[float, str], object] | None
"""None shows a bar on a terminal or in a notebook. A function gets the share done and a label several times a
second, and may raise KeyboardInterrupt to stop the work."""

_DELAY = 1.0


class Meter:
    """Passes progress to a callback, or to a bar that appears once the work has taken a second."""

    def __init__(self, progress: Progress) -> None:
        self._callback = progress if callable(progress) else None
        watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._wanted = progress is True or (progress is None and watched)
        self._started = time.monotonic()
        self._bar: Any = None

    def show(self, share: float, label: str) -> None:
        if self._callback:
            self._callback(share, label)
        elif self._wanted and time.monotonic() - self._started > _DELAY:
            if self._bar is None:
                self._bar = _open_bar()
            self._bar.update(self._bar.task_ids[0], completed=share, description=label)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()


def _open_bar() -> Any:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=1.0)
    bar.start()
    return bar
