"""One patient's values, and what a result predicts from them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

import bayesift as bs
from bayesift.app import worker
from bayesift.app.page import fill
from bayesift.app.wording import Mistake, in_words, number
from bayesift.choices import outcome_of
from bayesift.errors import InputError
from bayesift.messages import quote
from bayesift.present import text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bayesift.data.terms.encoder import Encoder

_LARGEST_EXPONENT = 700
_MOST_ASKED = 30
_MOST_FOR_FULL = 200
_CURVE_POINTS = 200
_CURVE_INCHES = {False: (6.2, 3.9), True: (3.8, 3.4)}
"""By whether the window is narrow."""


@dataclass(frozen=True)
class Question:
    control: str
    name: str
    levels: tuple[str, ...] = ()
    """A menu's choices: a factor's levels, or the codes of a number that has few."""
    usual: tuple[float, float] | None = None
    """The 10th and 90th percentiles of any other number."""
    bounds: tuple[float, float] | None = None
    """Past these, its value is far from the data."""
    optional: bool = False
    """Whether a blank, for unknown, gets an answer."""

    @property
    def options(self) -> dict[str, str]:
        options = dict(zip(self.levels, self.levels, strict=True))
        return options | {"": "Unknown"} if options and self.optional else options

    @property
    def hint(self) -> str:
        if self.usual is None:
            return "" if self.levels else "the offset"
        return "usually " + " to ".join(dict.fromkeys(map(self.shown, self.usual)))

    def shown(self, value: str | float) -> str:
        """A number is rounded to under a hundredth of its column's spread."""
        if isinstance(value, str):
            return value
        if self.usual is not None and (spread := self.usual[1] - self.usual[0]) > 0:
            value = round(value, max(2 - math.floor(math.log10(spread)), 0))
        elif self.levels:
            return min(self.levels, key=lambda code: abs(float(code) - value))
        return f"{value:z.12g}"

    def is_far(self, value: float) -> bool:
        return self.bounds is not None and bool(value < self.bounds[0] or value > self.bounds[1])


def _question_for(control: str, name: str, encoder: Encoder, codes: Sequence[float]) -> Question:
    """`codes` are the column's values in the data, if it has only a few."""
    if name in encoder.strata_columns:
        place = encoder.strata_columns.index(name)
        return Question(control, name, tuple(dict.fromkeys(levels[place] for levels in encoder.strata_levels)))
    if name not in encoder.variables:
        return Question(control, name)
    asked = Question(control, name, optional=encoder.draws_gaps)
    variable, ranges = encoder.variables[name], encoder.ranges
    if variable.low is None or variable.high is None:
        return replace(asked, levels=variable.levels)
    low, high = variable.low, variable.high
    if ranges is None:
        # A fit saved in format 1 knows only the usual range.
        reach = (high - low) or 1
        return replace(asked, usual=(low, high), bounds=(low - reach, high + reach))
    (position,) = encoder.variables.positions([name])
    least, most = ranges.low[position], ranges.high[position]
    codes = ranges.codes[name].values if name in ranges.codes else codes
    # A value past the bounds was in the file only as a code for a missing one.
    if menu := tuple(f"{code:.12g}" for code in codes if least <= code <= most):
        return replace(asked, levels=menu)
    return replace(asked, usual=(low, high), bounds=(least, most))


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
        logarithms = np.clip([self.value, self.lower, self.upper], -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
        return Estimate(self.model, *np.exp(logarithms).tolist())


class Patient:
    """Asks for the columns that matter most, and holds any others at their typical values."""

    def __init__(
        self,
        fit: bs.Posterior | bs.Decision,
        entered: dict[str, str],
        codes: Mapping[str, Sequence[float]] | None = None,
        times: dict[str, str] | None = None,
    ) -> None:
        """`entered` and `times` have what was typed earlier, and are kept up to date. `codes` are seen in the data."""
        from bayesift.present.causes import curve_words

        self._entered, self._times = entered, {} if times is None else times
        self.fit, self.is_decision = fit, not isinstance(fit, bs.Posterior)
        self.kind = outcome_of(fit.family)
        self.curve = curve_words(fit.coding)
        self.models: list[str] = []
        self.note = ""
        if isinstance(fit, bs.Posterior):
            self._typical = self._choose_models(fit)
            names = self._by_importance(fit)
        else:
            self._typical = fit.typical()
            names = self._typical.columns.tolist()
        self.unasked = len(self._typical.columns) - len(names)
        self.questions = [
            _question_for(f"value:{k}", name, fit.encoder, (codes or {}).get(name, ())) for k, name in enumerate(names)
        ]
        self.typed = {question.control: self._opening(question) for question in self.questions}
        """What each control holds."""
        self.is_carried_over = any(name in entered for name in names)
        if isinstance(fit, bs.Posterior) and self.kind.has_times:
            self.typed |= {"time_asked": self._opening_time(fit), "time_given": ""} | self._times

    def enter(self, control: str, value: str) -> None:
        if control in self.typed:
            self.typed[control] = value
            if control.startswith("time_"):
                self._times[control] = value
            self._entered.update({question.name: value for question in self.questions if question.control == control})

    def _opening(self, question: Question) -> str:
        earlier = self._entered.get(question.name)
        if earlier is not None and (earlier in question.options or not question.levels):
            return earlier
        return question.shown(self._typical.at[0, question.name])

    def _opening_time(self, fit: bs.Posterior) -> str:
        """A round time half way through the follow-up of the stratum that the page opens on."""
        strata = {q.name: self.typed[q.control] for q in self.questions if q.name in fit.encoder.strata_columns}
        last = self._last_time(fit, self._typical.assign(**strata)) if strata else fit.follow_up or 0.0
        to_one_digit = float(f"{last / 2:.1g}")
        return f"{to_one_digit:.12g}"

    def _last_time(self, fit: bs.Posterior, row: pd.DataFrame) -> float:
        known = fit.survival(row, using=self.models[0]).dropna()
        return float(known["time"].max()) if len(known) else 0.0

    def _choose_models(self, fit: bs.Posterior) -> pd.DataFrame:
        """Sets `models`, whose first is the headline, and returns a typical row of the columns that they need."""
        if fit.default_using == "best":
            self.models = ["best"]
            return fit.typical("best")
        self.models = ["average", "best"]
        if (pricing := fit._record.pricing) and pricing.full_is_over_budget:
            self.note = "The full model is over the budget, so it is not shown."
        elif len(fit.encoder.variables) > _MOST_FOR_FULL:
            self.note = "There are too many variables to compare with the full model."
        else:
            try:
                typical = fit.typical("full")
                self.models.append("full")
                return typical
            except InputError as error:
                self.note = f"The full model is not shown. {in_words(error)}"
        average, best = (fit.typical(using) for using in self.models)
        return average.join(best[best.columns.difference(average.columns)])

    def _by_importance(self, fit: bs.Posterior) -> list[str]:
        encoder, probability = fit.encoder, fit.inclusion["probability"]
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
            elif question.levels:
                values[question.name] = given
            else:
                values[question.name] = number(given, question.control, quote(question.name))
        return pd.DataFrame(values, index=["This patient"])

    def predict(self, typed: Mapping[str, str], narrow: bool = False) -> Prediction:
        row, fit = self.row(typed), self.fit
        far = [question for question in self.questions if question.is_far(row[question.name].iloc[0])]
        names = [question.name for question in far]
        if not isinstance(fit, bs.Posterior):
            html = fill("predict.html", "call", fit, names, *_called(fit, row))
        elif self.kind.predicts == "curve":
            html = self._survival(fit, row, names, typed, narrow)
        elif self.kind.predicts == "grades":
            chances = fit.predict(row, using=self.models[0]).iloc[:, 1:].itertuples(index=False)
            html = fill("predict.html", "grades", self, names, [Estimate(*grade) for grade in chances], _percent)
        else:
            estimates = [self._estimate(using, fit.predict(row, using=using)) for using in self.models]
            if self.kind.predicts == "log ratio":
                estimates = [estimate.as_ratio() for estimate in estimates]
            write = _percent if self.kind.predicts == "probability" else lambda value: text.number(value, 3)
            html = fill("predict.html", "response", self, names, estimates, write)
        return Prediction(
            html, {question.control: "Far from the usual values. Check it and its unit." for question in far}
        )

    def _survival(
        self, fit: bs.Posterior, row: pd.DataFrame, far: list[str], typed: Mapping[str, str], narrow: bool
    ) -> str:
        horizon = number(typed["time_asked"], "time_asked", "the time", thousands=True)
        since = typed.get("time_given", "").strip()
        given = number(since, "time_given", "the time", thousands=True) if since else None
        if given is not None and not 0 <= given <= horizon:
            raise Mistake("time_given", "Choose a time from 0 to the one that the answer is for.")
        curve_of, is_risk = partial(getattr(fit, self.curve.method), given=given), self.curve.method == "risk"
        estimates = []
        if horizon >= 0:
            estimates = [self._estimate(using, curve_of(row, times=[horizon], using=using)) for using in self.models]
        if not estimates or math.isnan(estimates[0].value):
            whose = " of this stratum" if fit.encoder.strata_columns else ""
            last = text.amount(self._last_time(fit, row))
            raise Mistake("time_asked", f"Choose a time within the follow-up{whose}, from 0 to {last}.")

        from bayesift.present.plots.style import legend
        from bayesift.present.plots.svg import picture

        def draw() -> Axes:
            times = np.linspace(0, horizon, _CURVE_POINTS) if horizon > (fit.follow_up or 0) else None
            drawn = fit.plot.risk(row, times) if is_risk else fit.plot.survival(row, times, using=self.models)
            # One row is drawn on a single pair of axes, in a figure of its own.
            axes = cast("Axes", drawn)
            cast("Figure", axes.figure).set_size_inches(_CURVE_INCHES[narrow])
            if narrow and not is_risk and (key := axes.get_legend()):
                handles = [axes.lines[0], *filter(None, key.legend_handles[1:])]
                names = [name.get_text() for name in key.get_texts()]
                legend(axes, list(zip(handles, names, strict=True)), columns=2)
            return axes

        curve = picture(draw, f"This patient's {'risk of each cause' if is_risk else 'survival'} over time.")
        lasting = None if is_risk else fit.survival_time(row, using=self.models[0]).iloc[0]
        return fill(
            "predict.html", "survival", self, far, estimates, _percent, horizon, curve, given, _lasting(lasting)
        )

    def _estimate(self, using: str, table: pd.DataFrame) -> Estimate:
        worker.check()
        from bayesift.present.plots.base import model_name

        return Estimate(model_name(using), *table.iloc[0, -3:].tolist())


def _called(decision: bs.Decision, row: pd.DataFrame) -> tuple[pd.Series, str]:
    """The prediction, and its probability with enough digits to tell it from the cutoff."""
    predicted = decision.predict(row).iloc[0]
    chance, distance = predicted["probability"], abs(predicted["probability"] - decision.cutoff)
    if not 0 < distance < 0.001:
        return predicted, _percent(chance)
    return predicted, f"{chance:.{min(-math.floor(math.log10(100 * distance)), 8)}%}"


def _lasting(times: pd.Series | None) -> str:
    """A row of `survival_time` in words."""
    if times is None or math.isnan(times["restricted_mean"]):
        return ""
    mean = text.interval(*times[["restricted_mean", "restricted_mean_lower", "restricted_mean_upper"]])
    ends = [
        "beyond follow-up" if math.isnan(times[name]) else text.number(times[name], 3)
        for name in ("median", "median_lower", "median_upper")
    ]
    median = "{} ({} to {})".format(*ends) if not math.isnan(times["median"]) else ends[0]
    horizon = text.number(times["horizon"])
    return f"From the start, the median time to the event is {median}. The mean free of it, up to {horizon}, is {mean}."


def _percent(value: float) -> str:
    if pd.isna(value):
        return "unknown"
    if value < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= value < 1 else f"{value:.1%}"
