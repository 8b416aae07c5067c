"""One patient's values, and what a result predicts from them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import bayesift as bs
from bayesift.app import worker
from bayesift.app.mistakes import Mistake, number
from bayesift.app.page import fill
from bayesift.app.question import Question, question_for
from bayesift.app.wording import in_words
from bayesift.choices import FAMILY_LISTINGS
from bayesift.data.names import quote
from bayesift.errors import InputError
from bayesift.present import text

_MOST_ASKED = 30
_MOST_FOR_FULL = 200
_CURVE_INCHES = {False: (6.2, 3.9), True: (3.8, 3.4)}
"""By whether the window is narrow."""


@dataclass(frozen=True)
class Prediction:
    html: str
    remarks: dict[str, str]
    """By control, what to say of a value that is far from the data."""


@dataclass(frozen=True)
class Estimate:
    model: str
    value: float
    lower: float
    upper: float

    def as_ratio(self) -> Estimate:
        return Estimate(self.model, *np.exp(np.clip([self.value, self.lower, self.upper], -700, 700)).tolist())


class Patient:
    """Asks for the columns that matter most, and holds any others at their typical values."""

    def __init__(self, fit: Any, entered: dict[str, str], codes: Mapping[str, Sequence[float]] | None = None) -> None:
        """`entered` has values typed earlier, by column, and is kept up to date. `codes` are those seen in the data."""
        self._entered = entered
        self.fit, self.is_decision = fit, not isinstance(fit, bs.Posterior)
        self.kind = FAMILY_LISTINGS[fit.family].outcome
        self.models: list[str] = []
        self.note = ""
        self._typical = fit.typical() if self.is_decision else self._choose_models()
        names = self._typical.columns.tolist() if self.is_decision else self._by_importance()
        self.unasked = len(self._typical.columns) - len(names)
        self.questions = [
            question_for(f"value:{k}", name, fit.encoder, (codes or {}).get(name, ())) for k, name in enumerate(names)
        ]
        self.typed = {question.control: self._opening(question) for question in self.questions}
        """What each control holds."""
        self.is_carried_over = any(name in entered for name in names)
        if not self.is_decision and self.kind == "survival":
            self.typed["time_asked"] = self._opening_time()

    def enter(self, control: str, value: str) -> None:
        if control in self.typed:
            self.typed[control] = value
            self._entered.update({question.name: value for question in self.questions if question.control == control})

    def _opening(self, question: Question) -> str:
        earlier = self._entered.get(question.name)
        if earlier is not None and (earlier in question.options or not question.levels):
            return earlier
        return question.shown(self._typical.at[0, question.name])

    def _opening_time(self) -> str:
        """A round time half way through the follow-up of the stratum that the page opens on."""
        strata = {q.name: self.typed[q.control] for q in self.questions if q.name in self.fit.encoder.strata_columns}
        last = self._last_time(self._typical.assign(**strata)) if strata else self.fit.follow_up
        return f"{float(f'{last / 2:.1g}'):.12g}"

    def _last_time(self, row: pd.DataFrame) -> float:
        known = self.fit.survival(row, using=self.models[0]).dropna()
        return float(known["time"].max()) if len(known) else 0.0

    def _choose_models(self) -> pd.DataFrame:
        """Sets `models`, whose first is the headline, and returns a typical row of the columns that they need."""
        if self.fit.default_using == "best":
            self.models = ["best"]
            return self.fit.typical("best")
        self.models = ["average", "best"]
        if len(self.fit.encoder.variables) > _MOST_FOR_FULL:
            self.note = "There are too many variables to compare with the full model."
        else:
            try:
                typical = self.fit.typical("full")
                self.models.append("full")
                return typical
            except InputError as error:
                self.note = f"The full model is not shown. {in_words(error)}"
        average, best = (self.fit.typical(using) for using in self.models)
        return average.join(best[best.columns.difference(average.columns)])

    def _by_importance(self) -> list[str]:
        encoder, probability = self.fit.encoder, self.fit.inclusion["probability"]
        needed = self._typical.columns
        own = [name for name in (*encoder.strata_columns, encoder.offset_column) if name in needed]
        # A column that enters only through a formula's terms has no probability of its own, and comes first.
        ranked = probability.reindex(needed.difference(own, sort=False)).fillna(1)
        return own + ranked.sort_values(ascending=False, kind="stable").index[:_MOST_ASKED].tolist()

    def row(self, typed: Mapping[str, str]) -> pd.DataFrame:
        values = self._typical.iloc[0].to_dict()
        for question in self.questions:
            given = typed[question.control]
            if question.optional and not given.strip():
                values[question.name] = math.nan
            else:
                values[question.name] = (
                    given if question.levels else number(given, question.control, quote(question.name))
                )
        return pd.DataFrame(values, index=["This patient"])

    def predict(self, typed: Mapping[str, str], narrow: bool = False) -> Prediction:
        row, fit = self.row(typed), self.fit
        far = [question for question in self.questions if question.is_far(row[question.name].iloc[0])]
        names = [question.name for question in far]
        if self.is_decision:
            html = fill("predict.html", "call", fit, names, fit.predict(row).iloc[0], _percent)
        elif self.kind == "survival":
            html = self._survival(row, names, typed["time_asked"], narrow)
        else:
            estimates = [self._estimate(using, fit.predict(row, using=using)) for using in self.models]
            if self.kind == "matched":
                estimates = [estimate.as_ratio() for estimate in estimates]
            write = _percent if self.kind == "binary" else lambda value: text.number(value, 3)
            html = fill("predict.html", "response", self, names, estimates, write)
        return Prediction(
            html, {question.control: "Far from the usual values. Check it and its unit." for question in far}
        )

    def _survival(self, row: pd.DataFrame, far: list[str], time: str, narrow: bool) -> str:
        fit, horizon = self.fit, number(time, "time_asked", "the time", thousands=True)
        # With competing causes, one minus survival would overstate the risk.
        curve_of, estimates = fit.risk if fit.coding.competing else fit.survival, []
        if horizon >= 0:
            estimates = [self._estimate(using, curve_of(row, times=[horizon], using=using)) for using in self.models]
        if not estimates or math.isnan(estimates[0].value):
            whose = " of this stratum" if fit.encoder.strata_columns else ""
            last = text.amount(self._last_time(row))
            raise Mistake("time_asked", f"Choose a time within the follow-up{whose}, from 0 to {last}.")

        from bayesift.present.plots.style import legend
        from bayesift.present.plots.svg import picture

        def draw() -> Any:
            axes = fit.plot.risk(row) if fit.coding.competing else fit.plot.survival(row, using=self.models)
            axes.figure.set_size_inches(_CURVE_INCHES[narrow])
            if narrow and not fit.coding.competing:
                key = axes.get_legend()
                handles, names = [axes.lines[0], *key.legend_handles[1:]], [name.get_text() for name in key.get_texts()]
                legend(axes, list(zip(handles, names, strict=True)), columns=2)
            return axes

        curve = picture(
            draw, f"This patient's {'risk of each cause' if fit.coding.competing else 'survival'} over time."
        )
        return fill("predict.html", "survival", self, far, estimates, _percent, horizon, curve)

    def _estimate(self, using: str, table: pd.DataFrame) -> Estimate:
        worker.check()
        from bayesift.present.plots.base import model_name

        return Estimate(model_name(using), *table.iloc[0, -3:].tolist())


def _percent(value: float) -> str:
    if pd.isna(value):
        return "unknown"
    return "<0.1%" if value < 0.0005 else ">99.9%" if 0.9995 <= value < 1 else f"{value:.1%}"
