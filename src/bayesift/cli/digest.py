"""A result as JSON, and its optional sections as text."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesift.results.posterior import Posterior

_MODELS = 20
_TERMS = 30


def interrupted(result: Any) -> bool:
    return bool(result.search.interrupted if isinstance(result, Posterior) else result.interrupted)


def as_json(result: Any, extras: dict[str, Any]) -> Any:
    content = _posterior(result) if isinstance(result, Posterior) else _decision(result)
    names = {"validate": "validation", "sensitivity": "sensitivity"}
    return _plain({**content, "interrupted": interrupted(result), **{names[k]: v for k, v in extras.items()}})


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
        "converged": fit.converged,
        "warnings": fit.warnings,
        "notes": fit.notes,
        "settings": fit.settings,
    }


def _decision(decision: Any) -> dict[str, Any]:
    """A term's share of the best models stands in for its inclusion, so that every command has the same keys."""
    share = decision.importance
    return {**decision.to_dict(), "inclusion": share, "median_model": share.index[share > 0.5].tolist()}


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity: they become null."""
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records" if value.index.dtype.kind == "i" else "index"))
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping | pd.Series):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def extra_text(name: str, value: Any) -> str:
    if isinstance(value, pd.DataFrame):
        value = value.head(_TERMS).to_string(float_format="{:.3f}".format)
    return f"\n{'Cross-validation' if name == 'validate' else 'Sensitivity'}\n{value}"
