"""Files on their way in and out. The browser never names a path on the server."""

from __future__ import annotations

import re
import secrets
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response

from bayesift.app.guard import COOKIE
from bayesift.errors import InputError
from bayesift.messages import sentences

Value = TypeVar("Value")

SLOTS = ("data", "costs", "fit", "cohort")
_SUFFIX = re.compile(r"(?:\.[a-z0-9]{1,12})?(?:\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Upload:
    name: str
    """As the visitor knows it."""
    path: Path

    def read(self, reader: Callable[[Path], Value], keep: bool = False) -> Value:
        """What `reader` makes of the copy, which is then deleted. Its complaints name the visitor's own file."""
        try:
            return reader(self.path)
        except InputError as error:
            parts = (self._renamed(part) if isinstance(part, str) else part for part in error.message.parts())
            raise InputError(sentences(parts, between="")) from None
        finally:
            if not keep:
                self.path.unlink(missing_ok=True)

    def _renamed(self, text: str) -> str:
        for copy in (repr(str(self.path))[1:-1], str(self.path), self.path.name):
            text = text.replace(copy, self.name)
        return text


class VisitFiles:
    """One visit's files: the latest upload of each kind, in a private folder that ends with the visit."""

    def __init__(self, connection: HTTPConnection) -> None:
        self.token = secrets.token_urlsafe()
        self.browser = connection.cookies.get(COOKIE)
        self.uploads: dict[str, Upload] = {}
        self.downloads: dict[str, Callable[[], Awaitable[Response]]] = {}
        self._folder = tempfile.TemporaryDirectory(prefix="bayesift-", ignore_cleanup_errors=True)
        self.folder = Path(self._folder.name)

    def close(self) -> None:
        self._folder.cleanup()


class Transfers:
    """Finds each request's files, by a secret in its address and by the browser that sent it."""

    def __init__(self, megabytes: float) -> None:
        self.limit = int(megabytes * 1e6)
        self.too_large = f"That file is over the limit of {megabytes:,g} MB. Remove what you do not need from it."
        self._files: dict[str, VisitFiles] = {}

    def open(self, connection: HTTPConnection) -> VisitFiles:
        files = VisitFiles(connection)
        self._files[files.token] = files
        return files

    def close(self, files: VisitFiles) -> None:
        self._files.pop(files.token).close()

    def _files_of(self, request: Request) -> VisitFiles:
        files = self._files.get(request.path_params["token"])
        if files is None or files.browser != request.cookies.get(COOKIE):
            raise HTTPException(404, "This visit has ended. Reload the page.")
        return files

    async def download(self, request: Request) -> Response:
        answer = self._files_of(request).downloads.get(request.path_params["name"])
        if answer is None:
            raise HTTPException(404)
        return await answer()

    async def upload(self, request: Request) -> Response:
        files, slot = self._files_of(request), request.path_params["name"]
        if slot not in SLOTS:
            raise HTTPException(404)
        name = PureWindowsPath(request.query_params.get("name", "")[-255:]).name
        path = files.folder / (secrets.token_hex(8) + _SUFFIX.findall(name)[0])
        try:
            await self._receive(request, path)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        if earlier := files.uploads.get(slot):
            earlier.path.unlink(missing_ok=True)
        files.uploads[slot] = Upload(name, path)
        return Response(status_code=204)

    async def _receive(self, request: Request, path: Path) -> None:
        if int(request.headers.get("content-length", 0)) > self.limit:
            raise HTTPException(413, self.too_large)
        try:
            with path.open("xb") as file:
                async for chunk in request.stream():
                    if file.tell() + len(chunk) > self.limit:
                        raise HTTPException(413, self.too_large)
                    file.write(chunk)
        except ClientDisconnect:
            raise HTTPException(400) from None
        except OSError as error:
            raise HTTPException(507, f"The file could not be stored: {error.strerror}.") from None
