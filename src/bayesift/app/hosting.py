"""Putting the app together, and serving it."""

from __future__ import annotations

import asyncio
import ipaddress
import logging
import signal
import socket
import sys
import threading
import warnings
import webbrowser
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import shiny
import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

import bayesift as bs
from bayesift.app import steps
from bayesift.app.guard import Guard
from bayesift.app.page import page
from bayesift.app.patient import Patient
from bayesift.app.result import AppResult
from bayesift.app.tabs import tabs
from bayesift.app.transfer import Transfers
from bayesift.app.visit import OpenVisits, Visit
from bayesift.app.worker import import_library
from bayesift.data.names import as_list
from bayesift.data.options import check_number
from bayesift.errors import InputError, InputWarning

UPLOAD_MEGABYTES = 500
_LONGEST_MESSAGE = 1 << 20
"""Bytes from the browser over the websocket."""


def create_app(allowed_hosts: str | Iterable[str], *, upload_megabytes: float = UPLOAD_MEGABYTES) -> ASGIApp:
    """The app, for any ASGI server. It has no login, so put it behind a proxy that has one.

    Args:
        allowed_hosts: The names that visitors type, without scheme or port, such as "stats.example.org".
        upload_megabytes: The largest file that is accepted.
    """
    return Guard(_assemble(upload_megabytes), as_list(allowed_hosts))


def serve(port: int = 8000, browser: bool = True, host: str = "127.0.0.1") -> None:
    """Run the app until Ctrl-C, or in a notebook until the cell is interrupted.

    Args:
        port: The port to listen on; 0 takes a free one.
        browser: Whether to open the app in a browser.
        host: The address to listen on. By default only this machine can connect.
    """
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        listening = ipaddress.ip_address(address)
        names = ["localhost"] if listening.is_loopback else ["localhost", socket.gethostname()]
        shown = "localhost" if listening.is_unspecified else host
        app = Guard(_assemble(UPLOAD_MEGABYTES), [shown, *names], own_address=True)
        url = f"http://[{shown}]:{port}/" if ":" in shown else f"http://{shown}:{port}/"
        if not listening.is_loopback:
            print("Other machines can reach this app, with no login and no encryption.", file=sys.stderr)
        print(f"bayesift is at {url} (Ctrl-C stops it)", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        config = uvicorn.Config(
            app, log_level="warning", ws_max_size=_LONGEST_MESSAGE, ws_ping_timeout=300, proxy_headers=False
        )
        server = uvicorn.Server(config)
        _stop_on_hangup(server)
        with suppress(KeyboardInterrupt):
            _run(server, listener)


def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    if not _has_event_loop():
        server.run([listener])
        return
    # A notebook's own event loop occupies this thread, so the server gets another.
    with ThreadPoolExecutor(1) as pool:
        try:
            serving = pool.submit(server.run, [listener])
            while not wait([serving], timeout=0.2).done:
                pass
            serving.result()
        finally:
            server.should_exit = True


def _has_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _stop_on_hangup(server: uvicorn.Server) -> None:
    """Closing the terminal ends the visits in order, as Ctrl-C does, so that their files are deleted."""
    in_charge = hasattr(signal, "SIGHUP") and threading.current_thread() is threading.main_thread()
    if in_charge and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: setattr(server, "should_exit", True))


def _listen(host: str, port: int) -> socket.socket:
    check_number("port", port, at_least=0, below=1 << 16, whole=True)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            "Cannot listen on {host}, port {port}: {reason}. Choose another with {@port}.",
            host=host,
            port=port,
            reason=error.strerror,
        ) from None
    # Connections inherit this. Without it, the second of two small messages waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _assemble(upload_megabytes: float) -> ASGIApp:
    check_number("upload_megabytes", upload_megabytes, above=0)
    transfers = Transfers(upload_megabytes)
    open_visits = OpenVisits(transfers)

    def server(input: shiny.Inputs, output: shiny.Outputs, session: shiny.Session) -> None:
        steps.wire(Visit(session, open_visits))

    pages = shiny.App(page(transfers), server, static_assets={"/static": Path(__file__).parent / "static"})
    pages.sanitize_errors = True

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        # The page shows these itself, and they would put a patient's values in the server's log.
        with warnings.catch_warnings(action="ignore", category=InputWarning), _warming_up():
            yield
            await pages.stop()
            open_visits.close_all()

    # Shiny's own upload route has no limit on size, and `Transfers` does its work.
    closed = Mount("/session", Response(status_code=404))
    visits = [
        Route("/visit/{token}/{name}", transfers.download, methods=["GET"]),
        Route("/visit/{token}/{name}", transfers.upload, methods=["POST"]),
    ]
    return Starlette(routes=[*visits, closed, Mount("/", pages)], lifespan=lifespan)


@contextmanager
def _warming_up() -> Iterator[None]:
    """Loads, and the first time compiles, what an analysis needs while the visitor is still choosing a file."""
    stop = threading.Event()

    def check(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt

    def work() -> None:
        with suppress(KeyboardInterrupt):
            try:
                import_library()
                for _ in _rehearse(check):
                    check()
            except Exception:
                if not stop.is_set():
                    logging.getLogger(__name__).exception("Warming up failed.")

    threading.Thread(target=work, name="bayesift-warmup", daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _rehearse(progress: Callable[..., None]) -> Iterator[object]:
    """Tiny analyses, the likeliest first."""

    def shown(fit: bs.Posterior) -> object:
        patient = Patient(fit, {})
        return tabs(AppResult(fit, "", ""))["findings"].html(), patient.predict(patient.typed)

    costs, payoffs = bs.datasets.admissions_costs(), bs.Payoffs(30, -100, -50, 10)
    pbc = bs.datasets.pbc()[["time", "death", "age", "bili", "edema"]]
    admissions = bs.datasets.admissions(200)[["died", "age", "urea"]]
    yield (fit := bs.cox(pbc, time="time", event="death", progress=progress, jobs=1))
    yield shown(fit)
    yield (fit := bs.glm(admissions, response="died", costs=costs, budget=1, progress=progress, jobs=1))
    yield shown(fit)
    yield bs.cox(pbc, time="time", event="death", search="gibbs", progress=progress, jobs=1)
    yield bs.maximize_utility(admissions, response="died", costs=costs, payoffs=payoffs, progress=progress, jobs=1)
