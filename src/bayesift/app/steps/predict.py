"""Step 4: a prediction that follows a patient's values as they are typed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from shiny import req

from bayesift.app.page import fill
from bayesift.app.patient import Patient
from bayesift.app.problems import Problem
from bayesift.app.visit import Signal, Visit


def wire(visit: Visit) -> None:
    typed = Signal()
    entered: dict[str, dict[str, str]] = {}
    """By the data's name: what the visitor typed, which carries over to another analysis of the same data."""

    def prepare() -> Callable[[], Patient]:
        result = visit.result()
        req(result)
        assert result is not None
        return partial(Patient, result.fit, entered.setdefault(result.origin, {}))

    patient = visit.later("patient", "Preparing predictions", prepare)

    def plan() -> Callable[[], str]:
        typed.listen()
        return partial(patient().predict, dict(patient().typed), bool(visit.session.input["narrow"]()))

    predicted = visit.later("prediction", "Predicting", plan)

    def questions() -> str:
        if result := visit.result():
            return fill("predict.html", "questions", patient(), result)
        return fill("notices.html", "needs_result")

    def prediction() -> str:
        try:
            return predicted()
        except Problem as problem:
            visit.tell("problem", control=problem.control, text=str(problem), quietly=True)
            return fill("notices.html", "incomplete")

    @visit.on("answer")
    def answer(change: dict[str, Any]) -> None:
        patient().enter(change["control"], str(change["value"]))
        typed.send()

    visit.output("patient", questions)
    visit.output("prediction", prediction, steady=True)
