"""What the steps share while a page is connected. Nothing here is seen by another visitor."""

from __future__ import annotations

import asyncio
import gc
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypedDict, TypeVar

from shiny import Session, reactive, render, req, ui
from shiny.session import session_context
from shiny.types import SilentException
from starlette.requests import HTTPConnection

from bayesift.app.form import Form
from bayesift.app.guard import COOKIE
from bayesift.app.page import fill
from bayesift.app.result import AppResult, Basis
from bayesift.app.transfer import Transfers, VisitFiles
from bayesift.app.wording import Mistake, in_words
from bayesift.app.worker import LANES, Failure, Status, Stopped, Worker
from bayesift.errors import InputError

Value = TypeVar("Value")
Work = Callable[[], Value]

_GRACE_SECONDS = 15


class Edit(TypedDict):
    """What static/app.js sends when a control changes."""

    control: str
    value: str
    checked: bool


@dataclass(eq=False)
class VisitState:
    """What a visitor has brought and made. It outlasts a connection by a moment, so that a reload loses nothing."""

    files: VisitFiles
    form: Form | None = None
    result: AppResult | None = None
    sheets: list[str] = field(default_factory=list)
    """Of the latest upload, if it has several."""
    sheet: str = ""
    encoding: str = ""
    release: Callable[[], object] = lambda: None
    """Ends the connection that holds it, or the wait for one."""


class OpenVisits:
    """The state of each visit that has not ended, by its token."""

    def __init__(self, transfers: Transfers) -> None:
        self._transfers = transfers
        self._open: dict[str, VisitState] = {}

    def take(self, token: str, connection: HTTPConnection, release: Callable[[], object]) -> VisitState:
        """The state with this token, if it is this browser's, or else a new one."""
        state = self._open.get(token)
        if state is None or state.files.browser != connection.cookies.get(COOKIE):
            state = VisitState(self._transfers.open(connection))
            self._open[state.files.token] = state
        state.release()
        state.release = release
        return state

    def leave(self, state: VisitState, release: Callable[[], object]) -> None:
        """A connection has ended. Unless another has taken its place, or soon does, everything is deleted."""
        if state.release == release:
            state.release = asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._close, state).cancel

    def close_all(self) -> None:
        for state in list(self._open.values()):
            self._close(state)

    def _close(self, state: VisitState) -> None:
        if self._open.pop(state.files.token, None):
            self._transfers.close(state.files)
        if state.form or state.result:
            state.form = state.result = None
            # The table is held in reference cycles, which an idle server would never collect.
            asyncio.get_running_loop().call_later(1, gc.collect)


class Signal:
    """Tells outputs that something mutable has changed."""

    def __init__(self) -> None:
        self._token = reactive.value(object())

    def listen(self) -> None:
        self._token()

    def send(self) -> None:
        self._token.set(object())


class Waiting(SilentException):
    """An output's work is under way."""


def _survive(handle: Callable[[Any], object], value: object) -> None:
    """Shiny ends a visit at any error, such as a click on a control that has just been replaced. This does not."""
    try:
        handle(value)
    except SilentException:
        pass
    except Exception:
        logging.getLogger(__name__).exception("An action on the page failed.")


class Visit:
    def __init__(self, session: Session, open_visits: OpenVisits) -> None:
        self.session, self._open_visits = session, open_visits
        with reactive.isolate():
            token = session.input["resume"]() if "resume" in session.input else ""
        self.state = open_visits.take(str(token), session.http_conn, self._give_way)  # type: ignore[attr-defined]
        self.files = self.state.files
        self.workers = {lane: Worker(partial(self._show_status, lane)) for lane in LANES}
        self.form = reactive.value(self.state.form)
        self.result = reactive.value(self.state.result)
        self.edited = Signal()
        self._again: dict[str, Signal] = {}
        """For each output with slow work, what makes it start that work afresh."""
        self._tasks: dict[str, asyncio.Task[None]] = {}
        session.on_ended(self._end)
        self.tell("visit", token=self.files.token)

        @reactive.calc
        def basis() -> Basis:
            self.edited.listen()
            return Basis.of(self.form())

        self.basis = basis

        @self.on("cancel")
        def cancel(lane: str) -> None:
            self.workers[lane].cancel()

        self.on("retry")(self.redo)

    def redo(self, name: str) -> None:
        """Start an output's slow work afresh."""
        if name in self._again:
            self._again[name].send()

    @property
    def address(self) -> str:
        return f"visit/{self.files.token}/"

    def _give_way(self) -> None:
        """Another page has taken up the visit, as a duplicate of this tab does."""

        async def close() -> None:
            await self.session.send_custom_message("replaced", {})
            await self.session.close()

        self._closing = asyncio.create_task(close())

    def _end(self) -> None:
        self._open_visits.leave(self.state, self._give_way)
        for worker in self.workers.values():
            worker.close()
        for task in self._tasks.values():
            task.cancel()
        self._tasks.clear()

    def tell(self, kind: str, /, **content: object) -> None:
        """Send a message to static/app.js, after the outputs that have changed, as it may be about them."""

        async def send() -> None:
            await self.session.send_custom_message(kind, content)

        self.session.on_flushed(send)

    def open_form(self) -> Form:
        """For what has nothing to do, or to show, until there is a table."""
        form = self.form()
        if form is None:
            raise SilentException
        return form

    def adopt(self, form: Form) -> None:
        self.state.form = form
        self.form.set(form)

    def present(self, result: AppResult) -> None:
        self.state.result = result
        self.result.set(result)
        self.tell("step", name="results")

    async def _show_status(self, lane: str, status: Status) -> None:
        await self.session.send_custom_message("status", {"lane": lane, **(status or {})})

    def complain(self, error: Exception, control: str) -> None:
        """Show an error beside its own control if it has one, and otherwise beside `control`."""
        control, cures = (error.control, error.cures) if isinstance(error, Mistake) else (control, ())
        self.tell(
            "remark" if isinstance(error, Stopped) else "problem", control=control, text=in_words(error), cures=cures
        )

    def on(self, name: str) -> Callable[[Callable[[Any], None]], object]:
        """Decorates what happens when the page sends the input `name`."""

        def register(handle: Callable[[Any], None]) -> object:
            @reactive.effect
            @reactive.event(self.session.input[name])
            def effect() -> None:
                _survive(handle, self.session.input[name]())

            return effect

        return register

    def start(
        self,
        key: str,
        title: str,
        work: Work[Value],
        then: Callable[[Value], object],
        otherwise: Callable[[Exception], object] | None = None,
        at_once: bool = False,
        lane: str = "work",
    ) -> None:
        """Do slow work, in place of any earlier work under this key. By default errors go beside control `key`."""

        async def task() -> None:
            try:
                outcome: Any = await self.workers[lane].do(title, work, at_once)
                follow: Callable[[Any], object] = then
            except (InputError, Failure) as error:
                outcome, follow = error, otherwise or (lambda error: self.complain(error, key))
            async with reactive.lock():
                # Flushing serves every visit, so from here on this must not be cancelled.
                del self._tasks[key]
                with session_context(self.session), reactive.isolate():
                    _survive(follow, outcome)
                await reactive.flush()

        for other in list(self._tasks):
            if other == key:
                self._tasks.pop(other).cancel()
            elif other in self._again and self._is_hidden(other):
                # Nobody is looking at it, so it gives way, and starts again when somebody does.
                self._tasks.pop(other).cancel()
                self._again[other].send()
        self._tasks[key] = asyncio.create_task(task())

    def _is_hidden(self, name: str) -> bool:
        with reactive.isolate():
            return self.session.clientdata.output_hidden(name) is not False

    def later(self, key: str, title: str, plan: Callable[[], Work[Value]]) -> Callable[[], Value]:
        """For output `key`: the value of the work that `plan` gives, begun when it is wanted and when it changes."""
        again = self._again[key] = Signal()

        @reactive.calc
        def pending() -> reactive.Value[Any]:
            again.listen()
            box: reactive.Value[Any] = reactive.value(Waiting())

            self.start(key, title, plan(), box.set, box.set)
            return box

        def value() -> Value:
            if isinstance(outcome := pending()(), Exception):
                raise outcome
            return outcome

        return value

    def output(self, name: str, make: Callable[[], str], eager: bool = False, steady: bool = False) -> None:
        """Fill the page's output `name` with HTML. Unless `eager`, a change while it is hidden only empties it.

        So nothing of an earlier result is in it when it is shown again. While its work is under way, a `steady` output
        keeps what it showed, dimmed.
        """

        @self.session.output(id=name, suspend_when_hidden=False)
        @render.ui
        def content() -> ui.HTML:
            if not eager and self._is_hidden(name):
                self.session.clientdata.output_hidden(name)  # Reading this is what runs it again once it is shown.
                return ui.HTML("")
            try:
                return ui.HTML(make())
            except Waiting:
                req(not steady, cancel_output="progress")
                return ui.HTML(fill("notices.html", "waiting"))
            except (InputError, Failure) as error:
                return ui.HTML(fill("notices.html", "failure", in_words(error), isinstance(error, Failure) and name))
