"""An effect along the range of its variable, and against time."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesift.arrays import Floats
from bayesift.data import limits
from bayesift.data.names import resolve
from bayesift.data.options import check_number
from bayesift.data.terms.encoder import Encoder
from bayesift.data.values.columns import numbers
from bayesift.errors import InputError
from bayesift.families.links import bounded_exp
from bayesift.inference.coefficients.noise import DRAWS
from bayesift.inference.draws import Draws
from bayesift.inference.prediction.bands import summary
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.prediction.rows import check_level
from bayesift.messages import Column, Member, Setting, quote

_POINTS = 101


def effect(
    draws: Draws, variable: str, values: ArrayLike | None, level: float, reference: float | None = None
) -> pd.DataFrame:
    """Against the reference or the typical value, whatever curves, splines, transforms and interactions carry it."""
    record, level = draws.record, check_level(level)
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
    typical = Predictor([draws]).typical().assign(**{name: about.typical if reference is None else reference})
    changed = frame.join(typical.drop(columns=name), how="cross")
    away = draws.design(changed).x - draws.design(typical).x
    is_moved = (away != 0).any(axis=1) & ~draws.varies
    table = summary(away[is_moved].T @ draws.of_columns(draws.columns[is_moved]).T, level).T
    table = bounded_exp(table) if record.regression.ratio else table
    return pd.DataFrame(table, pd.Index(frame[name]), ["effect", "lower", "upper"])


def ratios_by_time(draws: Draws, name: str, level: float) -> pd.DataFrame:
    record, level = draws.record, check_level(level)
    terms, (term,) = record.terms, resolve([name], record.terms.names, "term")
    child_of = {terms.parents[child][0]: child for child, kind in terms.kinds.items() if kind == "varying"}
    term = terms.parents[term][0] if term in child_of.values() else term
    if terms.periods is None or term not in child_of:
        raise InputError(
            "The effect of {name} is constant in this fit. For Cox regression, {offer} lets it change with time.",
            name=quote(terms.names[term]),
            offer=Setting("varying", (terms.names[term],)),
        )
    own, cuts = record.columns_of([term]), terms.periods.cuts
    steady, change = (draws.of_columns(columns).T[:, None] for columns in (own, record.columns_of([child_of[term]])))
    ratios = bounded_exp(summary(steady + np.array(terms.periods.trend)[:, None] * change, level))
    table = {
        "column": np.repeat([terms.columns[column] for column in own], len(cuts) + 1),
        "start": np.tile([0.0, *cuts], len(own)),
        "end": np.tile([*cuts, max(record.counts.last_time or 0.0, cuts[-1])], len(own)),
    }
    return pd.DataFrame(table | dict(zip(("ratio", "lower", "upper"), ratios.reshape(3, -1), strict=True)))


def _span(encoder: Encoder, name: str) -> Floats:
    """Between the outer knots of the variable's spline or curve, or else its 10th and 90th percentiles."""
    pieces = [piece for recipe in encoder.recipes.values() for piece in recipe if piece.expression == name]
    knots = [knot for piece in pieces for knot in (piece.bend.knots if piece.bend else piece.knots)]
    about = encoder.variables[name]
    ends = np.array([about.low, about.high, *knots], dtype=float)
    return np.unique(np.append(np.linspace(ends.min(), ends.max(), _POINTS), about.typical))
