"""Keeping other sites away from the app, and the app's page away from other sites."""

from __future__ import annotations

import re
import secrets
from collections.abc import Sequence

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from bayesift.errors import InputError
from bayesift.messages import quote

COOKIE = "bayesift_browser"
"""Tells browsers apart, so that a link to a download is of no use in another."""

_NAME = re.compile(r"[\w.-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*")
_HOST = re.compile(r"(?:([\w.-]+)|\[([0-9a-f:.]+)\])(?::\d+)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; object-src 'none'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Guard:
    """Lets in requests for a known host that come from that host's own page."""

    def __init__(self, app: ASGIApp, hosts: Sequence[str], own_address: bool = False) -> None:
        """`own_address` also admits the numeric address that a connection arrived at."""
        self._app, self._own_address = app, own_address
        self._hosts = {host.lower().strip("[]") for host in hosts}
        if wrong := [host for host in self._hosts or {""} if not _NAME.fullmatch(host)]:
            raise InputError(
                "{@allowed_hosts} takes names such as 'stats.example.org', with no scheme, port or wildcard, "
                "not {host}.",
                host=quote(wrong[0]),
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if COOKIE not in request.cookies and headers.get("content-type", "").startswith("text/html"):
                    headers.append("Set-Cookie", f"{COOKIE}={secrets.token_urlsafe()}; HttpOnly; SameSite=Lax")
            await send(message)

        app = self._app
        if reason := self._objection(request):
            app = PlainTextResponse(reason, 403) if scope["type"] == "http" else WebSocketClose(1008)
        await app(scope, receive, send_with_headers)

    def _objection(self, request: HTTPConnection) -> str | None:
        host = request.headers.get("host", "").lower()
        parts = _HOST.fullmatch(host)
        own = request.scope.get("server", ())[:1] if self._own_address else ()
        if not parts or (parts[1] or parts[2]) not in {*self._hosts, *own}:
            return "This app is not served under that host name."
        # The port counts: another program on the same machine is another site.
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return "This app does not take requests from other sites."
        return None
