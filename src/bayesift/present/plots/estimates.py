"""Effects as readers quote them: ratios, or for a measurement differences, each for a stated step."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesift.data.options import check_choice
from bayesift.inference.state import Using
from bayesift.present.text import number
from bayesift.present.views import PosteriorView

_ENDS = ["mean", "lower", "upper"]


def estimates(
    fit: PosteriorView, terms: Sequence[str], using: Using = "average", per: str = "round", level: float = 0.95
) -> pd.DataFrame:
    """`probability`, `mean`, `lower` and `upper`, by contrast or else by design column and its step."""
    check_choice("per", per, ("round", "sd", "unit"))
    if per == "round":
        return fit.contrasts(using, level, terms=terms).drop(columns="term").rename(columns={"effect": "mean"})
    table = fit.coefficients(using, level, terms=terms)
    scales = fit.scales.loc[table.index]
    scaled = scales["continuous"] & (per == "sd")
    step = scales["sd"].where(scaled, 1.0)
    ends = table[_ENDS].mul(step, axis=0)
    with np.errstate(over="ignore"):
        shown = ends.apply(np.exp) if fit.ratio_name else ends
    labels = [f"{name}, per {number(step[name], 3)}" if scaled[name] else name for name in table.index]
    return shown.assign(probability=1 - table["p_zero"]).set_axis(labels).dropna()


def interval(table: pd.DataFrame) -> pd.Series:
    """Each row as "1.39 (1.15 to 1.68)", with the digits that tell its ends apart."""
    return pd.Series([_interval(*row) for row in table[_ENDS].itertuples(index=False)], table.index, dtype=str)


def _interval(mean: float, lower: float, upper: float) -> str:
    if not math.isfinite(upper):
        return "too large to show"
    width = min(upper - lower, lower) if lower > 0 else upper - lower
    decimals = 1 - math.floor(math.log10(width)) if width > 0 else 99
    if upper >= 1 and 0 < lower < 10:
        decimals = max(decimals, 2)
    if decimals > 7 or max(-lower, upper) >= 1e7:
        texts = [f"{value:.3g}" for value in (mean, lower, upper)]
    else:
        vague = 0 < 10 * lower < upper
        texts = [f"{v:z,.{0 if vague and v >= 100 else max(decimals, 0)}f}" for v in (mean, lower, upper)]
    return "{} ({} to {})".format(*texts).replace("-", "−")
