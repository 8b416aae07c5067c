"""One patient's values, and what a result predicts from them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

import bayesift as bs
from bayesift.app import worker
from bayesift.app.page import fill
from bayesift.app.problems import Problem, number, plain
from bayesift.data.names import quote
from bayesift.errors import InputError
from bayesift.present import text
from bayesift.present.plots.base import model_name
from bayesift.present.plots.style import legend
from bayesift.present.plots.svg import picture

_MOST_ASKED = 30
_MOST_FOR_FULL = 200
_CURVE_INCHES = {False: (6.2, 3.9), True: (3.8, 3.4)}
"""By whether the window is narrow."""


@dataclass(frozen=True)
class Question:
    control: str
    name: str
    levels: tuple[str, ...]
    hint: str
    spread: float = 0.0


@dataclass(frozen=True)
class Estimate:
    model: str
    value: float
    lower: float
    upper: float


class Patient:
    """Asks for the columns that matter most, and holds any others at their typical values."""

    def __init__(self, fit: Any, entered: dict[str, str]) -> None:
        """`entered` has values typed earlier, by column, and is kept up to date."""
        self._entered = entered
        self.fit, self.is_decision = fit, not isinstance(fit, bs.Posterior)
        self.models, self.note = ["average", "best"], ""
        self._typical = fit.typical() if self.is_decision else self._compare_with_full()
        names = self._typical.columns.tolist() if self.is_decision else self._by_importance()
        self.unasked = len(self._typical.columns) - len(names)
        self.questions = [self._question(f"value:{k}", name) for k, name in enumerate(names)]
        self.typed = {question.control: self._opening(question) for question in self.questions}
        """What each control holds."""
        if fit.family == "cox":
            self.typed["horizon"] = _shown(float(f"{fit.follow_up / 2:.1g}"))

    def enter(self, control: str, value: str) -> None:
        if control in self.typed:
            self.typed[control] = value
            self._entered.update({question.name: value for question in self.questions if question.control == control})

    def _opening(self, question: Question) -> str:
        earlier = self._entered.get(question.name)
        if earlier is not None and (earlier in question.levels or not question.levels):
            return earlier
        return _shown(self._typical.at[0, question.name], question.spread)

    def _compare_with_full(self) -> pd.DataFrame:
        if len(self.fit.inclusion) > _MOST_FOR_FULL:
            self.note = "There are too many variables to compare with the full model."
        else:
            try:
                typical = self.fit.typical("full")
                self.models.append("full")
                return typical
            except InputError as error:
                self.note = f"The full model is not shown. {plain(str(error))}"
        average, best = (self.fit.typical(using) for using in self.models)
        return average.join(best[best.columns.difference(average.columns)])

    def _by_importance(self) -> list[str]:
        encoder, probability = self.fit.encoder, self.fit.inclusion["probability"]
        needed = self._typical.columns
        own = [name for name in (*encoder.strata_columns, encoder.offset_column) if name in needed]
        # A column that enters only through a formula's terms has no probability of its own, and comes first.
        ranked = probability.reindex(needed.difference(own, sort=False)).fillna(1)
        return own + ranked.sort_values(ascending=False, kind="stable").index[:_MOST_ASKED].tolist()

    def _question(self, control: str, name: str) -> Question:
        encoder = self.fit.encoder
        if name in encoder.strata_columns:
            place = encoder.strata_columns.index(name)
            return Question(control, name, tuple(dict.fromkeys(levels[place] for levels in encoder.strata_levels)), "")
        if name not in encoder.variables:
            return Question(control, name, (), "the offset")
        variable = encoder.variables[name]
        if not variable.numeric:
            return Question(control, name, variable.levels, "")
        spread = variable.high - variable.low
        low, high = _shown(variable.low, spread), _shown(variable.high, spread)
        return Question(control, name, (), f"usually {low}" + f" to {high}" * (low != high), spread)

    def row(self, typed: Mapping[str, str]) -> pd.DataFrame:
        values = self._typical.iloc[0].to_dict()
        for question in self.questions:
            given = typed[question.control]
            values[question.name] = given if question.levels else number(given, question.control, quote(question.name))
        return pd.DataFrame(values, index=["This patient"])

    def predict(self, typed: Mapping[str, str], narrow: bool = False) -> str:
        """The prediction, as HTML."""
        row, fit = self.row(typed), self.fit
        if self.is_decision:
            return fill("predict.html", "call", fit, fit.predict(row).iloc[0], _percent)
        if fit.family != "cox":
            estimates = [self._estimate(using, fit.predict(row, using=using)) for using in self.models]
            write = _percent if fit.family == "binomial" else lambda value: text.number(value, 3)
            return fill("predict.html", "response", self, estimates, write)
        horizon = number(typed["horizon"], "horizon", "the time")
        if not 0 <= horizon <= fit.follow_up:
            raise Problem("horizon", f"Choose a time within the follow-up, from 0 to {fit.follow_up:g}.")
        estimates = [self._estimate(using, fit.survival(row, times=[horizon], using=using)) for using in self.models]

        def draw() -> Any:
            axes = fit.plot.survival(row, using=self.models)
            axes.figure.set_size_inches(_CURVE_INCHES[narrow])
            if narrow:
                key = axes.get_legend()
                handles, names = [axes.lines[0], *key.legend_handles[1:]], [name.get_text() for name in key.get_texts()]
                legend(axes, list(zip(handles, names, strict=True)), columns=2)
            return axes

        curve = picture(draw, "This patient's survival curve under each model, with its 95% interval.")
        return fill("predict.html", "survival", self, estimates, _percent, horizon, curve)

    def _estimate(self, using: str, table: pd.DataFrame) -> Estimate:
        worker.check()
        return Estimate(model_name(using), *table.iloc[0, -3:].tolist())


def _shown(value: Any, spread: float = 0.0) -> str:
    """A number is rounded to under a hundredth of its column's spread."""
    if isinstance(value, str):
        return value
    return f"{round(value, max(2 - math.floor(math.log10(spread)), 0)) if spread > 0 else value:z.12g}"


def _percent(value: float) -> str:
    if pd.isna(value):
        return "unknown"
    return "<0.1%" if value < 0.0005 else ">99.9%" if 0.9995 <= value < 1 else f"{value:.1%}"
