"""A result as text for a terminal, and as JSON."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesift.cli.wording import in_options
from bayesift.data.names import counted
from bayesift.posterior import Posterior
from bayesift.present.decision.summary import summary as decision_summary
from bayesift.present.document import Block, Paragraph, Table
from bayesift.present.plain import as_text
from bayesift.present.text import amount, model_in_words, number, probability
from bayesift.present.validation import BaseValidation

_VALIDATION = (
    "scores",
    "errors",
    "choices",
    "calibration",
    "calibration_curve",
    "net_benefit",
    "groups",
    "horizon",
    "folds",
    "notes",
    "full_is_over_budget",
)
_MODELS = 20
_TERMS = 25


def summary(result: Any) -> str:
    """The result's own summary, with the advice in its warnings and notes put as options."""
    blocks = (
        result._blocks()
        if isinstance(result, Posterior)
        else decision_summary(result.record, result.quoted_validation())
    )
    return as_text(blocks, in_options)


def interrupted(result: Any) -> bool:
    return bool(result.search.interrupted if isinstance(result, Posterior) else result.interrupted)


def as_json(result: Any, extras: dict[str, Any]) -> Any:
    content = _posterior(result) if isinstance(result, Posterior) else _decision(result)
    names = {"validate": "validation", "validate_by": "validation_by", "sensitivity": "sensitivity"}
    return plain({**content, "interrupted": interrupted(result), **{names[k]: v for k, v in extras.items()}})


def _posterior(fit: Posterior) -> dict[str, Any]:
    by_term = fit.inclusion.rename(columns={"probability": "inclusion"})
    return {
        "family": fit.family,
        "n_rows": fit.n_rows,
        "n_events": fit.n_events,
        **{name: by_term[name] for name in by_term},
        "best_model": fit.best_model,
        "median_model": fit.median_model,
        "models": fit.models.head(_MODELS),
        **(
            {"causes": {label: cause.inclusion["probability"] for label, cause in fit.causes.items()}}
            if fit.causes
            else {}
        ),
        "converged": fit.converged,
        "warnings": fit.warnings,
        "notes": fit.notes,
        "settings": fit.settings,
        **({"prices": fit.prices()} if fit.has_costs else {}),
    }


def _decision(decision: Any) -> dict[str, Any]:
    """A term's share of the best models stands in for its inclusion, so that every command has the same keys."""
    share = decision.importance
    return {
        **decision.to_dict(),
        "prices": decision.prices(),
        "inclusion": share,
        "median_model": share.index[share > 0.5].tolist(),
    }


def plain(value: Any) -> Any:
    """JSON has no NaN or infinity: they become null."""
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("records" if value.index.dtype.kind == "i" else "index"))
    if isinstance(value, BaseValidation):
        return plain({name: getattr(value, name) for name in _VALIDATION if hasattr(value, name)})
    if isinstance(value, Mapping | pd.Series):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def extra_text(result: Any, name: str, value: Any) -> str:
    """The text for `--validate`, `--validate-by` or `--sensitivity`."""
    if name != "sensitivity":
        return "\n" + as_text(value._blocks(), in_options)
    return "\n" + as_text(_other_priors(value) if isinstance(result, Posterior) else _other_payoffs(value))


def _other_priors(table: pd.DataFrame) -> list[Block]:
    shown = table.loc[table.max(axis=1).nlargest(_TERMS).index]
    shown = shown.sort_values(table.columns[0], ascending=False, kind="stable")
    numbers = [f"({k})" for k in range(1, table.shape[1] + 1)]
    key = "; ".join(map(" ".join, zip(numbers, table.columns, strict=True)))
    more = f" Use --json for {counted(len(table) - _TERMS, 'more term')}." if len(table) > _TERMS else ""
    rows = [(term, *map(probability, values)) for term, *values in shown.itertuples()]
    return [
        Paragraph("Inclusion under other priors; (1) is this analysis", "title"),
        Table(["Term", *numbers], rows, "<" + ">" * len(numbers), f"{key}.{more}"),
    ]


def _other_payoffs(table: pd.DataFrame) -> list[Block]:
    rows = [
        (
            row.payoff.replace("_", " "),
            amount(row.value),
            number(row.utility),
            number(row.regret, 3),
            model_in_words(row.terms),
        )
        for row in table.itertuples()
        if row.value
    ]
    footer = "The regret is what keeping the chosen variables would lose per case."
    return [
        Paragraph("The best model as each payoff is halved and doubled", "title"),
        Table(["Payoff", "Value", "Utility", "Regret", "Best model"], rows, "<>>><", footer),
    ]
