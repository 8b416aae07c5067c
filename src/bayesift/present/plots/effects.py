"""How large the effects are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle, StepPatch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from bayesift.arrays import Floats
from bayesift.data.options import check_choice
from bayesift.errors import InputError
from bayesift.inference.state import Using
from bayesift.messages import Member
from bayesift.present.adjusted import AdjustedEffect
from bayesift.present.plots import style
from bayesift.present.plots.base import Names, Plots
from bayesift.present.plots.style import BLUE, GREY, SMALL
from bayesift.present.posterior import BasePosterior
from bayesift.present.text import interval, number

_DRAWS = 20_000
_MOST_PANELS, _MOST_ROWS = 36, 40
_TICK_CHARACTERS, _LONGEST_ROW = 16, 48
_WIDEST = 1000.0
_GUTTER = 0.24
"""The share of a panel's width that the bars take."""

_ENDS = ["mean", "lower", "upper"]


class EffectPlots(Plots):
    def coefficients(
        self,
        terms: Names = None,
        *,
        using: Using | Sequence[Using] = "average",
        top: int = 16,
        ax: Axes | Sequence[Axes] | None = None,
    ) -> Figure:
        """A panel for each coefficient: a bar for the probability of no effect, a histogram given one.

        `using=["average", "best"]` lays one over the other. `ax` needs one axes for each coefficient.
        """
        fit, models = self._fit, self._models(using)
        shown = self._pick(terms, top)
        columns = self._columns(shown)[: int(top) if terms is None else None]
        if len(columns) > _MOST_PANELS:
            raise InputError(
                "{count} coefficients need too many panels. Name fewer, or use {forest}.",
                count=len(columns),
                forest=Member("plot.forest"),
            )
        shown = list(dict.fromkeys(fit.columns[columns]))
        zero = [fit.coefficients(model, terms=shown)["p_zero"] for _, model in models]
        panels = dict(zip(columns, _panels(ax, len(columns)), strict=True))
        for term in shown:
            owned = [column for column in columns if fit.columns[column] == term]
            draws = [
                fit.effect_draws(term, _DRAWS, model) if using == "average" or p_zero[owned[0]] < 1 else None
                for (_, model), p_zero in zip(models, zero, strict=True)
            ]
            for column in owned:
                given = [np.empty(0) if frame is None else frame[column].dropna().to_numpy() for frame in draws]
                _posterior(panels[column], [p_zero[column] for p_zero in zero], given, len(columns) == 1 and ax is None)
                style.name_axes(panels[column], title=style.label(column, 18 if len(columns) > 2 else 36))
        first = panels[columns[0]]
        figure = style.figure_of(first)
        if len(models) > 1:
            key: list[style.Entry] = [(Patch(color=BLUE, alpha=0.6), models[0][0])]
            key += [(Line2D([], [], color=style.colour(m)), models[m][0]) for m in range(1, len(models))]
            style.legend(first, key, above=figure if ax is None else None)
        if ax is None:
            scale = f"log {fit.ratio_name}" if fit.ratio_name else "change in the mean"
            words = f"Bar: probability of no effect. Histogram: {scale} per unit, given an effect."
            if fit.evidence == "background":
                words = f"Bar: probability of not standing out. Histogram: {scale} per unit, if it does."
            figure.supxlabel(words, fontsize=style.SIZE, color=style.INK)
        return figure

    def forest(
        self,
        terms: Names = None,
        *,
        using: Using = "average",
        per: Literal["round", "sd", "unit"] = "round",
        level: float = 0.95,
        top: int = 20,
        ax: Axes | None = None,
    ) -> Axes:
        """Hazard, odds or rate ratios (for a measurement, differences) with intervals, given inclusion.

        By default they are the fit's `contrasts`. `per="sd"` gives each design column, with the continuous ones per
        standard deviation, and `per="unit"` gives them as they are.
        """
        fit = self._fit
        shown = self._pick(terms, top)
        every = estimates(fit, shown, using, per, level)
        table = every.head(_MOST_ROWS)
        if table.empty:
            raise InputError("That model holds none of these terms, so there is no effect to draw.")
        ax = _forest(table, (table["probability"] > 0.5).to_numpy(), fit.ratio_name is not None, level, ax)
        what = (fit.ratio_name or "difference in the mean").capitalize()
        unit = {"round": "", "sd": " per standard deviation or level", "unit": " per unit"}[per]
        more = f" ({len(every) - len(table):,} more not shown)" if len(every) > len(table) else ""
        style.name_axes(ax, f"{what}{unit}{more}")
        if using == "average":
            chances = ["always" if row.is_forced else style.chance(row.probability) for row in table.itertuples()]
            offset = 14 + 0.56 * SMALL * max(19, *map(len, intervals(table)))
            style.value_column(ax, chances, "Inclusion", offset)
        return ax

    def adjusted_effect(self, effect: AdjustedEffect, measure: str = "ratio", *, ax: Axes | None = None) -> Axes:
        """A forest plot of one measure of what `adjusted_effect()` returned, for each group, time and value."""
        if not isinstance(effect, AdjustedEffect):
            raise InputError("Give this plot what {method} returned.", method=Member("adjusted_effect()"))
        check_choice("measure", measure, tuple(effect.table["measure"].unique()))
        is_shown = effect.table["measure"] == measure
        table, labels = effect.table[is_shown].rename(columns={"estimate": "mean"}), effect.labels()[is_shown]
        differ = [name for name in labels.columns[::-1] if labels[name].nunique() > 1]
        table = table.set_axis([", ".join(row) or effect.column for row in labels[differ].to_numpy()]).head(_MOST_ROWS)
        is_ratio = measure == "ratio" and effect._record.regression.ratio is not None
        ax = _forest(table, np.ones(len(table), bool), is_ratio, effect.level, ax)
        time, comparison = ("" if name in differ else labels[name].iloc[0] for name in ("Time", "Comparison"))
        style.name_axes(
            ax, f"{effect.heading(measure)} {time}".strip() + f": {style.label(f'{effect.column} {comparison}', 44)}"
        )
        return ax

    def effect(
        self,
        variable: str,
        values: ArrayLike | None = None,
        *,
        reference: float | None = None,
        using: Using = "average",
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes:
        """The effect of a numeric column along its range, against `reference`, which by default is its median."""
        fit = self._fit
        table = fit.effect(variable, values, using, level, reference=reference).dropna().sort_index()
        if table.empty:
            raise InputError("There is nothing to draw: give some {@values}, or leave that out.")
        name, none = table.index.name, 1 if fit.ratio_name else 0
        typical = float(fit.encoder.variables[name].typical if reference is None else reference)
        if fit.ratio_name:
            table = table.clip(1 / _WIDEST, _WIDEST)
        ax = style.axes(ax, 3.2)
        ax.fill_between(table.index, table["lower"], table["upper"], fc=BLUE, alpha=0.17)
        ax.plot(table.index, table["effect"], color=BLUE, linewidth=1.7)
        ax.axhline(none, color=style.ink(ax), linewidth=0.8, zorder=1)
        ax.plot(typical, none, "o", color=BLUE, mfc="white", ms=5)
        ax.margins(x=0)
        if fit.ratio_name:
            style.log_axis(ax, table["lower"].min() / 1.05, table["upper"].max() * 1.05, "y")
        ax.xaxis.set_major_formatter(style.plain)
        what = (fit.ratio_name or "difference").capitalize()
        style.name_axes(ax, style.label(name, 60), f"{what} against {number(typical, 3)}\n({100 * level:g}% interval)")
        return ax

    def _columns(self, terms: Sequence[str]) -> list[str]:
        owned = self._fit.columns[self._fit.columns.isin(terms)]
        return [column for term in terms for column in owned.index[owned == term]]


def _shortened(contrast: str) -> str:
    """A long name gives way, so that the amount after it stays whole."""
    name, comma, change = contrast.rpartition(", ")
    if " × " in contrast or not comma or len(change) > _LONGEST_ROW // 2:
        return contrast
    return f"{style.label(name, _LONGEST_ROW - len(change) - len(comma) - 8)}{comma}{change}"


def _panels(ax: Axes | Sequence[Axes] | None, count: int) -> list[Axes]:
    if ax is not None:
        given = list(np.ravel(np.array(ax, dtype=object)))
        if len(given) < count:
            raise InputError(
                "{count} coefficients need {count} axes, not {given}. Name fewer {@terms}.",
                count=count,
                given=len(given),
            )
        return [style.dress(panel, None, own=False) for panel in given[:count]]
    across = count if count <= 3 else 3 if count in (5, 6, 9) else 4
    down = -(-count // across)
    figure = style.new_figure(0.4 + down * (2.6 if count == 1 else 1.35 if count > 3 else 1.9))
    grid = figure.add_gridspec(down, across, wspace=0.1, hspace=0.06)
    return [style.dress(figure.add_subplot(grid[k]), None) for k in range(count)]


def _posterior(ax: Axes, p_zero: Sequence[float], draws: Sequence[Floats], roomy: bool) -> None:
    """Bars in a gutter on the left, then histograms on one scale of density."""
    gutter = _GUTTER * (min(0.3 * len(draws), 2) if roomy else 1)
    _bars(ax, p_zero, 0.85 * gutter / len(draws), turned=len(draws) > 1 and not roomy)
    ends = [np.quantile(values, [0.0005, 0.9995]) for values in draws if len(values)]
    low, high = (np.min(ends), np.max(ends)) if ends else (-1.0, 1.0)
    edges, peak = np.linspace(low, high, 46), 0.0
    for m, values in enumerate(draws):
        if len(values):
            share = np.histogram(values, edges)[0] / len(values)
            peak = max(peak, share.max())
            look: dict[str, Any] = {"fill": False, "lw": 1.2} if m else {"alpha": 0.6, "lw": 0}
            ax.add_artist(StepPatch(share, edges, color=style.colour(m), **look))
    if low < 0 < high:
        ax.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
    ticks = _ticks(low, high, roomy) if ends else []
    ax.set_xticks(ticks, [style.plain(tick) for tick in ticks], fontsize=SMALL)
    ax.set(xlim=(low - (high - low) * gutter / (1 - gutter), high), ylim=(0, 1.05 * peak or 1))
    ax.yaxis.set_visible(False)
    ax.spines["left"].set_visible(False)
    ax.spines["bottom"].set_bounds(low, high)


def _bars(ax: Axes, p_zero: Sequence[float], width: float, turned: bool) -> None:
    """Each probability fills part of an outline, like a gauge."""
    full = 0.66 if turned else 0.84
    for m, chance in enumerate(p_zero):
        corner, colour = ((m + 0.2) * width, 0), style.colour(m) if len(p_zero) > 1 else GREY
        outline = Rectangle(corner, 0.6 * width, full, fill=False, ec=colour, lw=0.6, clip_on=False)
        for bar in (outline, Rectangle(corner, 0.6 * width, full * chance, fc=colour, lw=0)):
            bar.set_transform(ax.transAxes)
            ax.add_artist(bar)
        where: dict[str, Any] = {
            "xycoords": ax.transAxes,
            "ha": "center",
            "va": "bottom",
            "rotation": 90 if turned else 0,
        }
        style.write(ax, style.chance(chance), ((m + 0.5) * width, full), (0, 2), **where)


def _ticks(low: float, high: float, roomy: bool) -> list[float]:
    """Round numbers, fewer where their labels would touch. Zero stays."""
    found = MaxNLocator(7 if roomy else 3, min_n_ticks=2, steps=[1, 2, 5, 10]).tick_values(low, high)
    ticks = [tick for tick in found if low <= tick <= high]
    if roomy or len(ticks) <= 2 or sum(len(style.plain(tick)) + 1 for tick in ticks) <= _TICK_CHARACTERS:
        return ticks
    return ticks[1:] if len(ticks) == 3 and not ticks[1] else ticks[np.abs(ticks).argmin() % 2 :: 2]


def estimates(
    fit: BasePosterior, terms: Sequence[str], using: Using = "average", per: str = "round", level: float = 0.95
) -> pd.DataFrame:
    """Effects as readers quote them: ratios, or for a measurement differences, each for a stated step.

    The columns are `probability`, `is_forced`, `mean`, `lower` and `upper`, by contrast or else by design column.
    """
    check_choice("per", per, ("round", "sd", "unit"))
    if per == "round":
        table = fit.contrasts(using, level, terms=terms).rename(columns={"effect": "mean"})
        return table.assign(is_forced=table.pop("term").isin(fit.always))
    table = fit.coefficients(using, level, terms=terms)
    scales = fit.scales.loc[table.index]
    scaled = scales["continuous"] & (per == "sd")
    step = scales["sd"].where(scaled, 1.0)
    ends = table[_ENDS].mul(step, axis=0)
    with np.errstate(over="ignore"):
        shown = ends.apply(np.exp) if fit.ratio_name else ends
    labels = [f"{name}, per {number(step[name], 3)}" if scaled[name] else name for name in table.index]
    is_forced = fit.columns[table.index].isin(fit.always)
    return shown.assign(probability=1 - table["p_zero"], is_forced=is_forced).set_axis(labels).dropna()


def intervals(table: pd.DataFrame) -> list[str]:
    return [interval(*row) for row in table[_ENDS].to_numpy()]


def _forest(table: pd.DataFrame, is_bold: NDArray[np.bool_], is_ratio: bool, level: float, ax: Axes | None) -> Axes:
    """A line for each row's `mean`, `lower` and `upper`, and the same in words."""
    rows, ax = np.arange(len(table)), style.axes(ax, style.rows_height(len(table), 1.0), grid="x")
    # An interval that separation leaves boundless runs off the edge, and does not squeeze the others.
    bounds = (1 / _WIDEST, _WIDEST) if is_ratio else (-np.inf, np.inf)
    mean, lower, upper = (table[name].clip(*bounds).to_numpy() for name in _ENDS)
    ax.hlines(rows, lower, upper, color=np.where(is_bold, BLUE, GREY), linewidth=1.4)
    for end, clipped, arrow in ((lower, lower > table["lower"], "<"), (upper, upper < table["upper"], ">")):
        ax.plot(end[clipped], rows[clipped], arrow, color=GREY, ms=4, clip_on=False)
    ax.plot(mean[is_bold], rows[is_bold], "o", color=BLUE, ms=5.5, clip_on=False)
    ax.plot(mean[~is_bold], rows[~is_bold], "o", color=GREY, mfc="white", ms=5, clip_on=False)
    ax.axvline(1 if is_ratio else 0, color=style.ink(ax), linewidth=0.8, zorder=1)
    if is_ratio:
        low, high = min(lower.min(), 1), max(upper.max(), 1)
        pad = (high / low) ** 0.04
        style.log_axis(ax, max(low / pad, bounds[0]), min(high * pad, bounds[1]))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5))
        ax.xaxis.set_major_formatter(style.plain)
    style.name_rows(ax, [_shortened(name) for name in table.index], _LONGEST_ROW)
    style.value_column(ax, intervals(table), f"Estimate ({100 * level:g}% CrI)")
    return ax
