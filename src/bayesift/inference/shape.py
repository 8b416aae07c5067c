"""Curves: the effect of one numeric variable along its range, and the survival of the average patient."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.data import limits
from bayesift.data.names import resolve
from bayesift.data.options import check_number
from bayesift.data.terms.encoder import Encoder
from bayesift.data.values.columns import numbers
from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES
from bayesift.inference.noise import DRAWS
from bayesift.inference.predictor import Predictor, check_level
from bayesift.messages import Column, Member

_POINTS = 101


def effect(
    predictor: Predictor, variable: str, values: Any, level: float, reference: float | None = None
) -> pd.DataFrame:
    """Against the reference or the typical value, whatever curves, splines, transforms and interactions carry it."""
    record, level = predictor.record, check_level(level)
    known = list(record.encoder.variables)
    name = known[resolve([variable], known, "variable")[0]]
    if not (about := record.encoder.variables[name]).numeric:
        raise InputError(
            "{column} is a factor, so its effect has no curve. Use {instead}.",
            column=Column(name),
            instead=Member("coefficients"),
        )
    given = _span(record.encoder, name) if values is None else np.array(values, dtype=object).ravel()
    frame = pd.DataFrame({name: numbers(pd.Series(given, name=name).infer_objects())})
    limits.check(len(frame) * DRAWS, limits.CELLS // 10, "That takes {} numbers", "Ask for fewer {@values}.")
    if reference is not None:
        check_number("reference", reference)
    typical = predictor.typical().assign(**{name: about.typical if reference is None else reference})
    x = predictor.standardised(predictor.encode(frame.join(typical.drop(columns=name), how="cross")))
    x -= predictor.standardised(predictor.encode(typical))
    moved = np.flatnonzero((x != 0).any(axis=0))
    drawn = x[:, moved] @ predictor.mixture.draws.dense(moved).T
    table = np.column_stack([drawn.mean(axis=1), *np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=1)])
    if FAMILIES[record.family].ratio:
        table = np.exp(np.minimum(table, 700))
    return pd.DataFrame(table, pd.Index(frame[name]), ["effect", "lower", "upper"])


def baseline_survival(predictor: Predictor, n_strata: int, times: Floats) -> Floats:
    """By strata and times: what a score to apply by hand raises to the power of its exponential."""
    average = np.repeat(predictor.record.centre[predictor.columns, None], n_strata, axis=1)
    curves = predictor.curves(average, np.arange(n_strata), times, 0.95)[0]
    if len(predictor.mixture.exact_rows) and not predictor.cluster_size:
        # The average patient is partly in any group without events, and so is known far less well than a real one.
        # Means on the scale of the log hazard still add up to a real patient's.
        for stratum, curve in enumerate(curves):
            steps = predictor.baseline.steps_at(stratum, times)
            if (known := steps >= 0).any():
                log_hazard = predictor.baseline.log_hazard(stratum, steps[known]).mean(axis=1, dtype=float)
                curve[known] = np.exp(-np.exp(log_hazard))
    return curves


def _span(encoder: Encoder, name: str) -> Floats:
    """Between the outer knots of the variable's spline, or its 10th and 90th percentiles (wider for a curve)."""
    pieces = [piece for recipe in encoder.recipes.values() for piece in recipe if piece.expression == name]
    about = encoder.variables[name]
    ends = np.array([about.low, about.high, *(knot for piece in pieces for knot in piece.knots)], dtype=float)
    for bend in (piece.bend for piece in pieces if piece.bend):
        ends = np.append(
            ends, np.clip(ends[:2] + np.array([-0.5, 0.5]) * (ends[1] - ends[0]), bend.knots[0], bend.knots[-1])
        )
    return np.unique(np.append(np.linspace(ends.min(), ends.max(), _POINTS), about.typical))
