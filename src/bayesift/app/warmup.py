"""Loading, and the first time compiling, what an analysis needs while the visitor is still choosing a file."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import bayesift as bs
from bayesift.app.worker import import_library


@contextmanager
def running() -> Iterator[None]:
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
    from bayesift.app.patient import Patient
    from bayesift.app.result import AppResult
    from bayesift.app.tabs import tabs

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
