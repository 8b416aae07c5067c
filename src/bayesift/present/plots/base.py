"""What the figures of a posterior have in common: which terms and which models they show."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bayesift.data.names import as_list, resolve
from bayesift.data.options import check_number
from bayesift.errors import InputError
from bayesift.inference.state import Using
from bayesift.present.posterior import BasePosterior
from bayesift.present.shapes import unlikely_children

Names = str | Sequence[str] | None

_MODELS = {"average": "Model average", "best": "Best model", "median": "Median model", "full": "Full model"}
_COLLECTED = {"chosen": "Chosen variables", "everything": "All variables", "chart": "Chart", "model": "Its model"}


class Plots:
    def __init__(self, fit: BasePosterior) -> None:
        self._fit = fit

    def _pick(self, terms: Names, top: int, scores: pd.DataFrame | None = None) -> list[str]:
        """The terms asked for, or else the `top` by `scores`, which by default are inclusion."""
        if terms is not None:
            known = self._fit.inclusion.index.tolist()
            picked = [known[t] for t in dict.fromkeys(resolve(terms, known, "term"))]
        else:
            scores = self._fit.inclusion[["probability"]] if scores is None else scores
            picked = foremost(without_unlikely_children(self._fit, scores), how_many("top", top))
        if not picked:
            raise InputError("There is nothing to draw: name a term in {@terms}, or set {@top} to 1 or more.")
        return picked

    def _among(self, shown: Sequence[str], terms: Names = None) -> str:
        """The end of an axis label that admits to leaving terms out."""
        total = len(self._fit.inclusion)
        return f" (top {len(shown):,} of {total:,} terms)" if terms is None and len(shown) < total else ""

    def _time_name(self) -> str:
        name = self._fit.coding.columns["time"]
        return "Time" if name.lower() == "time" else f"Time ({name})"

    def _models(self, using: Using | Sequence[Using]) -> list[tuple[str, Using]]:
        """Labelled models. A list is one model if it holds only terms, and otherwise a list of models."""
        known = self._fit.inclusion.index
        items: list[Any] = list(using) if isinstance(using, list | tuple) else []
        one = all(isinstance(item, str) and (item in known or item not in _MODELS) for item in items)
        models: list[Any] = [using] if one else items
        return [(model_name(model), model) for model in models]


def without_unlikely_children(fit: BasePosterior, scores: pd.DataFrame) -> pd.DataFrame:
    return scores.drop(list(fit._record.names(unlikely_children(fit._record))), errors="ignore")


def how_many(name: str, value: int) -> int:
    check_number(name, value, at_least=0, whole=True)
    return int(value)


def model_name(using: Using) -> str:
    if isinstance(using, str):
        return (_MODELS | _COLLECTED).get(using, using)
    return " + ".join(as_list(using)) or "No terms"


def foremost(scores: pd.DataFrame, top: int) -> list[str]:
    """The terms that score highest in any column, in the order of the first column as far as that shows."""
    shown = scores.loc[scores.max(axis=1).sort_values(ascending=False, kind="stable").index[:top]]
    return shown.iloc[:, 0].round(3).sort_values(ascending=False, kind="stable").index.tolist()


def likely(scores: pd.DataFrame) -> pd.DataFrame:
    """Without the terms that stay under 1%, unless that would leave fewer than three."""
    best = scores.max(axis=1)
    return scores[(best >= 0.01) | best.index.isin(best.nlargest(3).index)]
