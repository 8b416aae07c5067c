"""Which terms matter: inclusion, the best models, their size, and what that rests on: chains, gaps and priors."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bayesift.assess.gaps import gap_summary
from bayesift.data.names import counted
from bayesift.errors import InputError
from bayesift.messages import Member, Setting, quote
from bayesift.present.plots import style
from bayesift.present.plots.base import Names, Plots, how_many, likely
from bayesift.present.plots.margin import Name, name_in_margin
from bayesift.present.plots.style import BLUE, GREY, PALE, RED, SMALL, axes, name_axes, name_rows, rows_height
from bayesift.present.text import percent

_VISIBLE = 0.002
"""A smaller Monte Carlo error would be a speck."""
_PROBABILITY = "Inclusion probability"

_MOST_PATTERNS = 12


class SelectionPlots(Plots):
    def inclusion(self, terms: Names = None, *, top: int = 25, ax: Axes | None = None) -> Axes:
        """Each term's probability of being in the model; with costs, beside what it would be were all free."""
        fit = self._fit
        shown = self._pick(terms, top, fit.inclusion.filter(["probability", "benefit_only"]))
        table, rows = fit.inclusion.loc[shown], np.arange(len(shown))
        forced = table.index.isin(fit.always)
        ax = axes(ax, rows_height(len(shown)), grid="x")
        ax.barh(rows, table["probability"], height=0.66, color=np.where(forced, GREY, BLUE))
        key: list[style.Entry] = []
        if fit.has_costs:
            (free,) = ax.plot(table["benefit_only"], rows, "D", color=RED, mec="white", ms=6, clip_on=False)
            key += [(Patch(color=BLUE), "With costs"), (free, "Were everything free")]
        if forced.any():
            key.append((Patch(color=GREY), "In every model"))
        if table["mc_error"].max() > _VISIBLE:
            ends = [(table["probability"] + sign * 2 * table["mc_error"]).clip(0, 1) for sign in (-1, 1)]
            key.append((ax.hlines(rows, *ends, color=style.ink(ax), linewidth=1.1), "±2 Monte Carlo errors"))
        ax.axvline(0.5, color=GREY, linewidth=0.8, linestyle="--", zorder=0.8)
        ax.set_xlim(0, 1)
        style.value_column(ax, [style.chance(p) for p in table["probability"]])
        name_rows(ax, shown)
        name_axes(ax, _PROBABILITY + self._among(shown, terms))
        style.legend(ax, key, columns=4)
        return ax

    def models(self, top: int = 10, *, terms: Names = None, ax: Axes | None = None) -> Axes:
        """Which terms are in the `top` most probable models."""
        best = self._fit.models.head(max(how_many("top", top), 1))
        members = [set(model) for model in best["terms"]]
        probability = self._fit.inclusion[["probability"]]
        used = probability[probability.index.isin(set().union(*members))]
        shown = self._pick(terms, 30, used if len(used) else probability)
        ax = axes(ax, rows_height(len(shown), 1.1), grid=None)
        ax.pcolormesh(
            np.arange(len(best) + 1) + 0.5,
            np.arange(len(shown) + 1) - 0.5,
            [[term in model for model in members] for term in shown],
            cmap=ListedColormap([PALE, BLUE]),
            vmin=0,
            vmax=1,
            edgecolors="white",
            linewidth=1.5 if len(best) <= 40 else 0,
        )
        ranks = range(1, len(best) + 1, -(-len(best) // 10))
        shares = best["probability"].to_numpy()
        ax.set_xticks(ranks, [f"{rank}\n{_percent(shares[rank - 1])}" for rank in ranks], fontsize=SMALL)
        ax.set_xlim(0.5, max(len(best), 4) + 0.5)
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        name_rows(ax, shown)
        hidden = len(used) - len(shown) if terms is None else 0
        more = f" ({counted(hidden, 'rarer term')} not shown)" if hidden > 0 else ""
        name_axes(ax, f"Model: rank and probability in %{more}")
        style.legend(ax, [(Patch(color=BLUE), "In the model"), (Patch(color=PALE), "Out")])
        return ax

    def size(self, *, ax: Axes | None = None) -> Axes:
        """The probability of each number of terms."""
        sizes = self._fit.sizes
        seen = sizes.index[sizes > sizes.max() / 200]
        sizes = sizes.loc[seen.min() - 1 : seen.max() + 1]
        ax = axes(ax, 2.4)
        ax.bar(sizes.index, sizes, width=0.75, color=BLUE)
        ax.xaxis.set_major_locator(MaxNLocator(16, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        ax.set_xlim(sizes.index[0] - 0.6, sizes.index[-1] + 0.6)
        besides = ", besides those in every model" if self._fit.always else ""
        name_axes(ax, f"Number of terms{besides}", "Posterior probability")
        return ax

    def trace(self, terms: Names = None, *, top: int = 15, ax: Axes | None = None) -> Axes:
        """Running inclusion probabilities as the sampler went on. A band spans the chains."""
        trace = self._fit.trace
        if trace is None:
            raise InputError(
                "These models were enumerated, so there is no trace. Fit with {gibbs} to sample.",
                gibbs=Setting("search", "gibbs"),
            )
        paths = trace.groupby(["term", "sweep"], observed=True)["probability"].agg(["mean", "min", "max"])
        probability = self._fit.inclusion[["probability"]]
        traced = probability[probability.index.isin(trace["term"])]
        shown = self._pick(terms, top, traced)
        if absent := [term for term in shown if term not in traced.index]:
            raise InputError(
                "Only the {count} leading terms were traced, and {term} is not one.",
                count=len(traced),
                term=quote(absent[0]),
            )
        ax = axes(ax, 3.6)
        names = []
        for number, term in enumerate(shown):
            path, colour, dash = paths.loc[term], style.colour(number), style.dash(number // len(style.COLOURS))
            ax.fill_between(path.index, path["min"], path["max"], color=colour, alpha=0.13, linewidth=0)
            ax.plot(path.index, path["mean"], color=colour, linestyle=dash, linewidth=1.2)
            names.append(Name(path.index[-1], path["mean"].iloc[-1], style.label(term, 28), colour))
        ax.set(xlim=(0, trace["sweep"].max()), ylim=(-0.02, 1.02))
        ax.xaxis.set_major_formatter(style.plain)
        name_axes(ax, "Sweeps of each chain, after its warm-up", "Running inclusion probability")
        name_in_margin(ax, names)
        return ax

    def gaps(self, *, ax: Axes | None = None) -> Axes:
        """The commonest patterns of missing cells, with how many rows have each, and each column's share of gaps."""
        found, n_rows = gap_summary(self._fit._state), self._fit.n_rows
        if found is None or not len(found.patterns):
            raise InputError("There is no pattern to draw: no gaps were imputed, or no five patients share theirs.")
        patterns, counts = found.patterns[:_MOST_PATTERNS].T, found.pattern_counts[:_MOST_PATTERNS]
        ax = axes(ax, rows_height(len(patterns), 1.2), grid=None, width=min(style.WIDTH, 3.6 + 0.5 * len(counts)))
        edges = (np.arange(size + 1) - 0.5 for size in patterns.shape[::-1])
        ax.pcolormesh(*edges, patterns, cmap=ListedColormap([PALE, RED]), vmin=0, vmax=1, edgecolors="white")
        ax.set_xticks(range(len(counts)), [f"{count:,}" for count in counts])
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        name_rows(ax, found.columns[: len(patterns)])
        style.value_column(ax, [percent(count / n_rows) for count in found.counts[: len(patterns)]])
        others = n_rows - counts.sum()
        name_axes(ax, "Rows with each pattern" + (f" ({others:,} more have rarer ones)" if others else ""))
        style.legend(ax, [(Patch(color=RED), "Missing"), (Patch(color=PALE), "Known")])
        return ax

    def sensitivity(
        self, table: pd.DataFrame | None = None, *, terms: Names = None, top: int = 20, ax: Axes | None = None
    ) -> Axes:
        """Inclusion under other priors. Pass the `table` of `fit.sensitivity()` if you have it already."""
        table = self._fit.sensitivity() if table is None else table
        numbers = isinstance(table, pd.DataFrame) and not table.empty and all(t.kind == "f" for t in table.dtypes)
        if not numbers or not table.index.isin(self._fit.inclusion.index).all():
            raise InputError("{@table} must be what this fit's {method} returned.", method=Member("sensitivity()"))
        shown = self._pick(terms, top, likely(table))
        table, rows = table.loc[shown], np.arange(len(shown))
        ax = axes(ax, 1.2 + 0.3 * max(len(shown), 3), grid="x")
        ax.barh(rows, np.ptp(table, axis=1), left=table.min(axis=1), height=0.78, color=GREY, alpha=0.18)
        shifts = np.linspace(-0.24, 0.24, table.shape[1])
        key: list[style.Entry] = []
        for number, (setting, probability) in enumerate(table.items()):
            (line,) = ax.plot(probability, rows + shifts[number], style.MARKERS[number % len(style.MARKERS)])
            line.set(color=style.colour(number), fillstyle="none" if number else "full", ms=4.5, clip_on=False)
            key.append((line, f"{setting} (this fit)" if number == 0 else setting))
        ax.set_xlim(-0.015, 1.015)
        name_rows(ax, shown)
        name_axes(ax, _PROBABILITY + self._among(shown, terms))
        style.legend(ax, key, columns=2)
        return ax


def _percent(share: float) -> str:
    value = 100 * share
    return "<0.01" if value < 0.005 else f"{value:.{2 if value < 1 else 1 if value < 10 else 0}f}"
