"""Step 4: a prediction that follows a patient's values as they are typed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from shiny import req

from bayesift.app.page import fill
from bayesift.app.patient import Patient, Prediction
from bayesift.app.visit import Edit, Signal, Visit
from bayesift.app.wording import Mistake


def wire(visit: Visit) -> None:
    typed = Signal()
    afresh = Signal()

    def prepare() -> Callable[[], Patient]:
        afresh.listen()
        result = visit.result()
        req(result)
        assert result is not None
        return partial(Patient, result.fit, result.patient, result.codes, result.asked_times)

    patient = visit.later("patient", "Preparing predictions", prepare)

    def plan() -> Callable[[], Prediction]:
        typed.listen()
        return partial(patient().predict, dict(patient().typed), bool(visit.session.input["narrow"]()))

    predicted = visit.later("prediction", "Predicting", plan)

    def questions() -> str:
        if result := visit.result():
            return fill("predict.html", "questions", patient(), result)
        return fill("notices.html", "needs_result")

    def prediction() -> str:
        try:
            found = predicted()
        except Mistake as mistake:
            visit.tell("problem", control=mistake.control, text=str(mistake), quietly=True)
            return fill("notices.html", "incomplete")
        for control, remark in found.remarks.items():
            visit.tell("remark", control=control, text=remark, kind="caution")
        return found.html

    @visit.on("answer")
    def answer(change: Edit) -> None:
        patient().enter(change["control"], str(change["value"]))
        typed.send()

    @visit.on("typical")
    def typical(_: object) -> None:
        if result := visit.result():
            result.patient.clear()
            afresh.send()

    visit.output("patient", questions)
    visit.output("prediction", prediction, steady=True)
