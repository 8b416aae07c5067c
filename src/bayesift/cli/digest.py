"""A result as text for a terminal, and as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesift.cli.terminal import in_options
from bayesift.data.names import counted
from bayesift.decision import Decision
from bayesift.posterior import Posterior
from bayesift.present.adjusted import AdjustedEffect
from bayesift.present.document import Block, Paragraph, Table
from bayesift.present.render import Printable, as_text
from bayesift.present.text import amount, model_in_words, number, probability
from bayesift.present.validation import BaseValidation, Validation

_VALIDATION = (
    "scores",
    "errors",
    "choices",
    "calibration",
    "calibration_curve",
    "net_benefit",
    "groups",
    "cohorts",
    "horizon",
    "folds",
    "notes",
    "full_is_over_budget",
)
_MODELS = 20
_TERMS = 25


def worded(printable: Printable) -> str:
    """What Python would print, with the advice in its warnings and notes put as options."""
    return as_text(printable._blocks(), in_options)


def as_json(result: Posterior | Decision, checks: Mapping[str, object]) -> str:
    content = _posterior(result) if isinstance(result, Posterior) else _decision(result)
    return json_text({**content, "interrupted": result.interrupted, **checks})


def json_text(value: object) -> str:
    return json.dumps(_plain(value), allow_nan=False, indent=2)


def _posterior(fit: Posterior) -> dict[str, object]:
    by_term = fit.inclusion.rename(columns={"probability": "inclusion"})
    causes = {label: cause.inclusion["probability"] for label, cause in fit.causes.items()}
    return {
        "family": fit.family,
        "n_rows": fit.n_rows,
        "n_events": fit.n_events,
        **{name: by_term[name] for name in by_term},
        "best_model": fit.best_model,
        "median_model": fit.median_model,
        "models": fit.models.head(_MODELS),
        **({"causes": causes} if causes else {}),
        "converged": fit.converged,
        "warnings": fit.warnings,
        "notes": fit.notes,
        "settings": fit.settings,
        **({"prices": fit.prices()} if fit.has_costs else {}),
    }


def _decision(decision: Decision) -> dict[str, object]:
    """A term's share of the best models stands in for its inclusion, so that every command has the same keys."""
    share = decision.importance
    return {
        **decision.to_dict(),
        "prices": decision.prices(),
        "inclusion": share,
        "median_model": share.index[share > 0.5].tolist(),
    }


def _plain(value: object) -> object:
    """JSON has no NaN or infinity: they become null."""
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records" if value.index.dtype.kind == "i" else "index"))
    if isinstance(value, BaseValidation):
        intervals = {"intervals": value.intervals.reset_index()} if isinstance(value, Validation) else {}
        return _plain({name: getattr(value, name) for name in _VALIDATION if hasattr(value, name)} | intervals)
    if isinstance(value, AdjustedEffect):
        return _plain({"table": value.table, "confounders": value.confounders["reason"], "warnings": value.warnings})
    if isinstance(value, Mapping | pd.Series):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def check_as_text(result: Posterior | Decision, check: Printable | pd.DataFrame) -> str:
    """The text for a validation or an effect, or for the table of `--sensitivity`."""
    if isinstance(check, Printable):
        return worded(check)
    return as_text(_other_priors(check) if isinstance(result, Posterior) else _other_payoffs(check))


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
