"""Telling the user how far long work has come."""

from __future__ import annotations

import html
import sys
import time
from collections.abc import Callable

Progress = bool | Callable[[float, str], object] | None
"""None shows a bar on a terminal or in a notebook. A function gets the share done and a label several times a
second, and may raise KeyboardInterrupt to stop the work."""

_DELAY = 1.0
_NOTEBOOK_INTERVAL = 0.25


class Meter:
    """Passes progress to a callback, or to a bar that appears once the work has taken a second."""

    def __init__(self, progress: Progress) -> None:
        self._callback = progress if callable(progress) else None
        watched = sys.stderr is not None and (sys.stderr.isatty() or _in_notebook())
        self._wanted = watched if progress is None else progress is True
        self._started = time.monotonic()
        self._bar: _NotebookBar | _TerminalBar | None = None

    def show(self, share: float, label: str) -> None:
        if self._callback:
            self._callback(share, label)
        elif self._wanted and time.monotonic() - self._started > _DELAY:
            if self._bar is None:
                self._bar = _NotebookBar() if _in_notebook() else _TerminalBar()
            self._bar.show(share, label)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class _TerminalBar:
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=1.0)
        self._bar.start()

    def show(self, share: float, label: str) -> None:
        self._bar.update(self._task, completed=share, description=label)

    def close(self) -> None:
        self._bar.stop()


class _NotebookBar:
    """One output that is redrawn in place. Rich's bar would need ipywidgets to do that."""

    def __init__(self) -> None:
        self._output = sys.modules["IPython"].display.display({"text/plain": ""}, raw=True, display_id=True)
        self._next = 0.0

    def show(self, share: float, label: str) -> None:
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + _NOTEBOOK_INTERVAL
            bar = f'{html.escape(label)} <progress value="{share:.3f}"></progress> {share:.0%}'
            self._output.update({"text/plain": f"{label} {share:.0%}", "text/html": bar}, raw=True)

    def close(self) -> None:
        self._output.update({"text/plain": ""}, raw=True)
