"""The report's predictions: for made-up profiles, since it shows no real rows, and as a score to apply by hand."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from bayesift.arrays import Floats
from bayesift.data.disclosure import POOLED_LEVEL
from bayesift.data.names import join
from bayesift.inference.hazards.steps import curve_limit
from bayesift.inference.prediction.predictor import Predictor
from bayesift.present import causes
from bayesift.present.document import Block, Paragraph, Section, table
from bayesift.present.plots import PosteriorPlots
from bayesift.present.plots.svg import picture
from bayesift.present.posterior import BasePosterior
from bayesift.present.report.parts import MOST_TERMS, attempt
from bayesift.present.text import amount, number, probability

_VARIED = 3
_MOST_LEVELS = 20


def predictions(fit: BasePosterior, times: Floats | None) -> Section:
    return Section("Predictions", [*attempt(_examples, fit, times), *causes.inclusion_blocks(fit._state)])


def equation(fit: BasePosterior, times: Floats | None) -> Section:
    # A score gives survival, and no risk among several causes can be worked out by hand from that alone.
    is_of_use = causes.curve_words(fit.coding).method == "survival"
    return Section("The equation", attempt(_equation, fit, times) if is_of_use else [])


def chart(fit: BasePosterior, times: ArrayLike | None, units: Mapping[str, str] | None) -> Section:
    title = "A chart of points"
    if not fit.best_model or not fit._record.regression.predicts_risk:
        return Section(title, [])
    opening = Paragraph("The best model, for use on paper. Unlike the average, it takes that one model as certain.")
    return Section(title, attempt(lambda: [opening, *fit.points(times=times, units=units).tables()]))


def profiles(fit: BasePosterior) -> tuple[pd.DataFrame, list[str]]:
    """A typical row between one of low and one of high prediction, and the columns in which they differ."""
    variables, typical = fit.encoder.variables, fit.typical().iloc[0].to_dict()
    used = [name for name in fit.needs("best") if name in variables and name not in fit.encoder.strata_columns]
    changes = [
        (name, value)
        for name in used[:MOST_TERMS]
        for value in variables[name].levels[:_MOST_LEVELS] or (variables[name].low, variables[name].high)
        if value != POOLED_LEVEL
    ]
    low, high, varied = dict(typical), dict(typical), []
    if changes:
        base = fit.typical("best").iloc[0].to_dict()
        rows = pd.DataFrame([{**base, name: value} for name, value in changes])
        best = Predictor.of(fit._state, "best", competing=False)
        predicted = pd.Series(best.responses(best.rows(rows), None)[0])
        # A longer time to the event is a lower risk.
        predicted *= -1 if fit._record.regression.is_survival and fit._record.regression.has_intercept else 1
        by_name = predicted.groupby([name for name, _ in changes], sort=False)
        swing = by_name.max() - by_name.min()
        varied = swing[swing > 0].nlargest(_VARIED).index.tolist()
        for row, ends in ((low, by_name.idxmin()), (high, by_name.idxmax())):
            row.update(changes[k] for k in ends[varied])
    what = " risk" if fit._record.regression.predicts_risk else ""
    named = {f"Lower{what}": low, "Typical": typical, f"Higher{what}": high} if varied else {"Typical": typical}
    return pd.DataFrame(list(named.values()), index=list(named)), varied


def _examples(fit: BasePosterior, times: Floats | None) -> list[Block]:
    family = fit._record.regression
    rows, varied = profiles(fit)
    shown = [*varied, *fit.encoder.strata_columns, fit.encoder.offset_column]
    lines = {name: [_value(value) for value in rows[name]] for name in shown if name is not None}
    answers, blocks = [], []
    if fit.follow_up is not None:
        ticks = [time for time in MaxNLocator(4).tick_values(0, fit.follow_up) if 0 < time < fit.follow_up]
        chosen = (ticks or [fit.follow_up]) if times is None else times
        words = causes.curve_words(fit.coding)
        for time, found in getattr(fit, words.method)(rows, times=chosen).groupby("time"):
            mark = " (extrapolated)" if np.any(found.get("extrapolated")) else ""
            answers.append((f"{words.at_time} {amount(time)}{mark}", found.iloc[:, -3:]))
        # Survival curves share their axes, and the typical one comes first for the boldest line.
        drawn = rows.iloc[[1, 2, 0]] if varied and words.method == "survival" else rows
        draw = functools.partial(getattr(PosteriorPlots(fit), words.method), drawn)
        caption = (
            f"{words.name} for the profiles in the table below. The bands allow for not knowing the model, its"
            " coefficients or the shape of the hazard."
        )
        if fit._record.has_round_curves:
            caption += f" {curve_limit(fit.follow_up)}"
        blocks.append(picture(draw, caption))
    elif fit.coding.grades:
        for grade, found in fit.predict(rows).groupby("grade", sort=False):
            answers.append((f"Probability of {grade}", found.iloc[:, -3:]))
    else:
        what = "Probability" if family.is_binary else "Relative log odds" if family.is_matched else "Mean"
        answers.append((what, fit.predict(rows)))
    write = probability if family.predicts_risk or fit.coding.grades else _value
    texts = [(name, [_interval(*map(write, row)) for row in ends.to_numpy()]) for name, ends in answers]
    names, cells = zip(*lines.items(), *texts, strict=True)
    moved = f" The outer two move {join(varied)} to the 10th or 90th percentile, or to another level." if varied else ""
    whose = "Averaged predictions" if fit.default_using == "average" else "The best affordable model's predictions"
    caption = (
        f"{whose} with 95% credible intervals for made-up profiles. The typical one has every variable at"
        f" its median or commonest level.{moved}"
    )
    frame = pd.DataFrame(cells, index=names, columns=rows.index)
    return [*blocks, table(frame, caption, dict.fromkeys(frame.columns, str), index="Profile")]


def _value(value: object) -> str:
    return number(value, 3).replace("-", "−") if isinstance(value, int | float) else str(value)


def _interval(estimate: str, lower: str, upper: str) -> str:
    return "–" if estimate == "nan" else f"{estimate} ({lower} to {upper})"


def _equation(fit: BasePosterior, times: Floats | None) -> list[Block]:
    equation = fit.equation(times=times).rename(columns={"value": "Value", "how": "How to use it"})
    if not fit.best_model or len(equation) > 2 * MOST_TERMS:
        return []
    caption = "The best model as a score to apply by hand. Unlike the average, it takes that one model as certain."
    return [table(equation, caption, {"Value": lambda value: number(value, 6).replace("-", "−")}, index="Item")]
