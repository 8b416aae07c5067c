"""What a saved posterior holds: the record, and everything that would otherwise need the rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesift.assess.diagnostics import Diagnostics, diagnose
from bayesift.assess.scoring import MANY_ROWS, SCORES, kept_scores
from bayesift.errors import InputError
from bayesift.inference import effects, joint, tables
from bayesift.inference.baseline import Baseline
from bayesift.inference.marginals import Marginals
from bayesift.inference.mixture import Mixture
from bayesift.inference.predictor import Predictor
from bayesift.inference.record import Record
from bayesift.inference.state import MOST_FULL_COLUMNS, STANDARD, State
from bayesift.storage.fields import Tree, array, model_from_saved

_PATH_SECONDS = 2.0
"""A sampled frontier takes many more searches, so it is saved only if one search is this quick, or it is at hand."""


def to_saved(state: State) -> Tree:
    record = state.record
    best = record.found.models[0]
    parts: list[Tree] = []

    def keep(name: str, model: Any, compute: Callable[..., Any]) -> bool:
        try:
            value = compute(state) if model is None else compute(state, model)
        except InputError as error:
            parts.append({"name": name, "model": model, "refused": str(error)})
            return False
        parts.append({"name": name, "model": model, "value": value.to_saved() if hasattr(value, "to_saved") else value})
        return True

    for choice in dict.fromkeys(map(state.choice, STANDARD)):
        wide = choice not in ("average", best, record.median_model) and len(record.sd) > MOST_FULL_COLUMNS
        if wide and ("mixture", choice) not in state.kept:
            reason = f"A full model of over {MOST_FULL_COLUMNS:,} columns is saved only if it was used before saving."
            parts.append({"name": "mixture", "model": choice, "refused": reason})
        elif keep("mixture", choice, lambda *given: Predictor(*given).mixture) and record.family == "cox":
            keep("baseline", choice, lambda *given: Predictor(*given).baseline)
    keep("rare", None, effects.rare_marginals)
    keep("stand_ins", None, joint.stand_ins)
    keep("diagnostics", best, diagnose)
    if record.pricing:
        for model in dict.fromkeys([best, record.pricing.free_best]):
            keep("scoring", model, kept_scores)
    elif ("scoring", best) in state.kept or record.counts.rows <= MANY_ROWS:
        keep("scoring", best, kept_scores)
    if record.pricing and _path_is_cheap(state):
        keep("frontier", None, tables.frontier_points)
        keep("cost_path", None, tables.cost_path_points)
    return {"record": record.to_saved(), "parts": parts}


def from_saved(saved: Tree) -> State:
    state = State(Record.from_saved(saved["record"]), None)
    p, width = len(state.record.terms.names), len(state.record.sd)

    def scored_models(value: Any) -> Any:
        return [(model_from_saved(model, p), float(figure)) for model, figure in value]

    readers: dict[str, Callable[[Any], Any]] = {
        "mixture": lambda value: Mixture.from_saved(value, width),
        "baseline": Baseline.from_saved,
        "rare": lambda value: Marginals.from_saved(value, width),
        "stand_ins": scored_models,
        "diagnostics": Diagnostics.from_saved,
        "scoring": lambda value: array(value, float, len(SCORES)),
        "frontier": scored_models,
        "cost_path": lambda value: (array(value[0], float, None), array(value[1], float, len(value[0]), p)),
    }
    for part in saved["parts"]:
        name, model = part["name"], part["model"]
        key = name if model is None else (name, model if model == "average" else model_from_saved(model, p))
        if "refused" in part:
            state.refused[key] = str(part["refused"])
        elif name in readers:
            state.kept[key] = readers[name](part["value"])
    return state


def _path_is_cheap(state: State) -> bool:
    found, analysis = state.record.found, state.analysis
    if analysis is None or "frontier" in state.kept or "cost_path" in state.kept:
        return True
    size = float(np.arange(len(found.sizes)) @ found.sizes)
    quick = not found.chains or found.n_scored * analysis.problem.seconds_per_fit(size + 1) < _PATH_SECONDS
    return quick and not state.record.interrupted
