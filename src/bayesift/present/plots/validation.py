"""The figures of a validation, which posteriors and decisions share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from bayesift.data.options import check_choice
from bayesift.errors import InputError
from bayesift.messages import Member
from bayesift.present.plots import style
from bayesift.present.plots.base import model_name
from bayesift.present.plots.style import BLUE, GREY
from bayesift.present.validation import HEADINGS, BaseValidation

_IDEALS = {"calibration_slope": 1.0, "observed_expected": 1.0, "gain": 0.0}
_MOST_GROUPS = 60
_STRIP = 0.14


class ValidationPlots:
    """Each method takes what `validate()` returned. Without it, the result is cross-validated first."""

    _validate: Callable[[], BaseValidation]

    def calibration(self, validation: BaseValidation | None = None, *, ax: Axes | None = None) -> Axes:
        """Observed against predicted: each model's smooth curve, with the first one's band and its groups."""
        found = self._checked(validation)
        if found.calibration.empty:
            raise InputError("This validation has no predicted risks to draw.")
        ax, key = style.axes(ax, 5.0, grid=None, width=4.8), list[style.Entry]()
        first = found.calibration["using"].iloc[0]
        for place, (using, curve) in enumerate(found.calibration_curve.groupby("using", sort=False)):
            line = _model_line(ax, curve["predicted"], curve["observed"], place)
            if using == first:
                ax.fill_between(curve["predicted"], curve["lower"], curve["upper"], fc=BLUE, alpha=0.15)
            key.append(((Patch(fc=BLUE, alpha=0.15), line) if using == first else line, model_name(using)))
        groups = found.calibration[found.calibration["using"] == first]
        ax.vlines(groups["predicted"], groups["lower"], groups["upper"], color=BLUE, alpha=0.45, lw=1)
        (points,) = ax.plot(groups["predicted"], groups["observed"], "o", color=BLUE, mec="white", ms=5.5, zorder=4)
        low, high = min(ax.dataLim.min), max(ax.dataLim.max)
        limits = (low - 0.03 * (high - low or 1), high + 0.03 * (high - low or 1))
        ax.plot(limits, limits, color=GREY, linewidth=0.8, zorder=1)
        ax.set(xlim=limits, ylim=limits, aspect="equal")
        if found.spread is not None and len(found.spread):
            key.append((_spread_below(ax, found.spread), "Spread of predictions"))
        what = "mean" if found.net_benefit is None else _risk(found)
        style.name_axes(ax, f"Predicted {what}", f"Observed {what}")
        style.legend(ax, [*key, (points, "In groups")], columns=3)
        return ax

    def net_benefit(self, validation: BaseValidation | None = None, *, ax: Axes | None = None) -> Axes:
        """The decision curve: the net benefit of treating those at or above each risk, against treating all or none."""
        found = self._checked(validation)
        if (benefit := found.net_benefit) is None:
            raise InputError("Net benefit needs predicted risks, as survival models and logistic regression give.")
        ax, key = style.axes(ax), list[style.Entry]()
        models = benefit.drop(columns=["all", "none"])
        for place, using in enumerate(models):
            key.append((_model_line(ax, benefit.index, benefit[using], place), model_name(using)))
        key.append((ax.plot(benefit.index, benefit["all"], color=GREY, lw=1.1)[0], "Treat all"))
        key.append((ax.plot(benefit.index, benefit["none"], color=style.ink(ax), lw=0.8)[0], "Treat none"))
        top = max(float(benefit.to_numpy().max()), 0.01)
        useful = benefit.index[models.max(axis=1) > 0.02 * top]
        ax.set(xlim=(0, min(1.2 * max(useful, default=0.5) + 0.02, 1)), ylim=(-0.2 * top, 1.05 * top))
        ax.yaxis.set_major_formatter(style.plain)
        style.name_axes(ax, f"Threshold: the {_risk(found)} at which to treat", "Net benefit per patient")
        style.legend(ax, key, columns=5)
        return ax

    def groups(self, validation: BaseValidation, score: str | None = None, *, ax: Axes | None = None) -> Axes:
        """A forest plot of one score, with 95% intervals, for each group of `validate(by=...)` and for all of them."""
        found = self._checked(validation)
        if found.groups is None:
            raise InputError(
                "This plot needs a validation by groups: give {validate} a column as {@by}.",
                validate=Member("validate()"),
            )
        overall = found.with_errors().loc[found.headline]
        score = found.group_scores[0] if score is None else score
        check_choice("score", score, found.group_scores)
        rows = found.groups[found.groups["using"] == found.headline].nlargest(_MOST_GROUPS, "n").sort_index()
        values, errors = (np.append(rows[name], overall[name]) for name in (score, f"{score}_se"))
        ax, places = style.axes(ax, style.rows_height(len(values)), grid="x"), np.arange(len(values))
        ax.axvline(_IDEALS.get(score, values[-1]), color=GREY, lw=0.8)
        ax.hlines(places, values - 1.96 * errors, values + 1.96 * errors, color=BLUE, lw=1.2)
        ax.scatter(values[:-1], places[:-1], 12 + 40 * rows["n"] / rows["n"].max(), color=BLUE, marker="s", zorder=3)
        ax.plot(values[-1], places[-1], "D", color=style.RED, ms=7, zorder=3)
        style.name_rows(ax, [*(f"{found.design.by} {group}" for group in rows["group"]), "All groups"])
        style.value_column(ax, [f"{n:,}" for n in (*rows["n"], found.design.n_rows)], "Rows")
        ax.xaxis.set_major_formatter(style.plain)
        left_out = ", with the group left out of the analysis" if found.design.cohort is None else ""
        style.name_axes(ax, f"{HEADINGS[score]} (95% interval){left_out}")
        return ax

    def _checked(self, validation: object) -> BaseValidation:
        validation = self._validate() if validation is None else validation
        if not isinstance(validation, BaseValidation):
            raise InputError(
                "{@validation} must be what {validate} returned, not a {kind}.",
                validate=Member("validate()"),
                kind=type(validation).__name__,
            )
        return validation


def _spread_below(ax: Axes, spread: pd.DataFrame) -> Patch:
    """A histogram in a strip that is added under the plot, and that has no ticks."""
    (low, high), ticks = ax.get_ylim(), ax.get_yticks()
    floor = low - _STRIP * (high - low)
    heights = 0.9 * (low - floor) * spread["n"] / spread["n"].max()
    look: dict[str, Any] = {"color": GREY, "alpha": 0.55}
    ax.bar(spread["start"], heights, spread["end"] - spread["start"], floor, align="edge", ec="white", lw=0.4, **look)
    ax.set(yticks=ticks[(ticks >= low) & (ticks <= high)], ylim=(floor, high))
    return Patch(lw=0, **look)


def _model_line(ax: Axes, x: ArrayLike, y: ArrayLike, place: int) -> Line2D:
    """The first model's is the boldest, and lies on top."""
    width = 1.1 if place else 1.7
    return ax.plot(x, y, color=style.colour(place), ls=style.dash(place), lw=width, zorder=3 - place / 10)[0]


def _risk(validation: BaseValidation) -> str:
    return "risk" if validation.horizon is None else f"risk by time {style.plain(validation.horizon)}"
