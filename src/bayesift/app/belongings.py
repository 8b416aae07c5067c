"""What a visitor has brought and made. It outlasts a connection by a moment, so that a reload loses nothing."""

from __future__ import annotations

import asyncio
import gc
from collections.abc import Callable
from dataclasses import dataclass, field

from starlette.requests import HTTPConnection

from bayesift.app.form import Form
from bayesift.app.guard import COOKIE
from bayesift.app.result import AppResult
from bayesift.app.transfer import Desk, Locker

_GRACE_SECONDS = 15


@dataclass(eq=False)
class Belongings:
    locker: Locker
    form: Form | None = None
    result: AppResult | None = None
    sheets: list[str] = field(default_factory=list)
    """Of the latest upload, if it has several."""
    sheet: str = ""
    encoding: str = ""
    release: Callable[[], object] = lambda: None
    """Ends the connection that holds it, or the wait for one."""


class Cloakroom:
    """Holds each visitor's belongings against a token."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._open: dict[str, Belongings] = {}

    def take(self, token: str, connection: HTTPConnection, release: Callable[[], object]) -> Belongings:
        """The belongings with this token, if they are this browser's, or else new ones."""
        belongings = self._open.get(token)
        if belongings is None or belongings.locker.browser != connection.cookies.get(COOKIE):
            belongings = Belongings(self._desk.open(connection))
            self._open[belongings.locker.token] = belongings
        belongings.release()
        belongings.release = release
        return belongings

    def leave(self, belongings: Belongings, release: Callable[[], object]) -> None:
        """A connection has ended. Unless another has taken its place, or soon does, everything is deleted."""
        if belongings.release == release:
            belongings.release = asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._close, belongings).cancel

    def close_all(self) -> None:
        for belongings in list(self._open.values()):
            self._close(belongings)

    def _close(self, belongings: Belongings) -> None:
        if self._open.pop(belongings.locker.token, None):
            self._desk.close(belongings.locker)
        if belongings.form or belongings.result:
            belongings.form = belongings.result = None
            # The table is held in reference cycles, which an idle server would never collect.
            asyncio.get_running_loop().call_later(1, gc.collect)
