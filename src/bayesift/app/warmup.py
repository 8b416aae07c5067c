"""Loading, and the first time compiling, what an analysis needs while the visitor is still choosing a file."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import bayesift as bs
from bayesift.app.loading import load


@contextmanager
def running() -> Iterator[None]:
    stop = threading.Event()

    def check(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt

    def work() -> None:
        with suppress(KeyboardInterrupt):
            try:
                load()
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

    def shown(fit: Any) -> object:
        patient = Patient(fit, {})
        return tabs(AppResult(fit, "", ""))["findings"].html(), patient.predict(patient.typed)

    quiet: dict[str, Any] = {"progress": progress, "jobs": 1}
    survival: dict[str, Any] = {"time": "time", "event": "death", "terms": ["age", "bili", "edema"], **quiet}
    pbc, admissions = bs.datasets.pbc(), bs.datasets.admissions(200)
    yes_no: dict[str, Any] = {"response": "died", "terms": ["age", "urea"], **quiet}
    costs = bs.datasets.admissions_costs()
    yield (fit := bs.cox(pbc, **survival))
    yield shown(fit)
    yield (fit := bs.glm(admissions, costs=costs, budget=1, **yes_no))
    yield shown(fit)
    yield bs.cox(pbc, search="gibbs", **survival)
    yield bs.maximize_utility(admissions, costs=costs, payoffs=bs.Payoffs(30, -100, -50, 10), **yes_no)
