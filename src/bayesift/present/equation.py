"""A model's score as a table that can be applied by hand."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Model
from bayesift.data.names import join
from bayesift.data.terms.design import Bend, Piece
from bayesift.data.terms.encoder import Encoder
from bayesift.families.registry import FAMILIES
from bayesift.inference.predictor import Predictor, check_times
from bayesift.inference.record import BaseRecord
from bayesift.inference.shape import baseline_survival
from bayesift.present.text import amount


def equation(predictor: Predictor, times: Any) -> pd.DataFrame:
    record, columns = predictor.record, predictor.columns
    mean = predictor.mixture.draws.mean()
    flat = len(mean) - len(columns)
    beta = mean[flat:] / record.sd[columns]
    changes = record.terms.varying[columns]
    start = mean[:flat].sum() - beta @ (record.centre[columns] * ~changes)
    ending = FAMILIES[record.family].from_score
    if predictor.cluster_size and flat:
        ending += ", in a cluster whose own effect is zero"
    rows = [("(intercept)", start, f"start the score here; in the end {ending}")]
    built, by_column = record.columns_of(predictor.terms), np.zeros(len(record.sd))
    by_column[columns] = beta
    how = dict(zip(built.tolist(), instructions(record, predictor.terms, by_column[built]), strict=True))
    for column in columns[changes]:
        mean_part = by_column[column] * record.centre[column]
        how[column] = (
            f"take {how[column].removeprefix('add ')}, less {mean_part:.6g}; add that times the period's trend"
        )
    rows += [(record.terms.columns[column], value, how[column]) for column, value in zip(columns, beta, strict=True)]
    if (offset := record.encoder.offset_column) is not None:
        rows.append((offset, 1.0, f"add this times {offset}"))
    if periods := predictor.periods:
        # Survival is no power of one baseline when the score changes with time.
        spans = [*(f"up to {amount(cut)}" for cut in periods.cuts), f"after {amount(periods.cuts[-1])}"]
        rows += [(f"trend {span}", trend, "in this period") for span, trend in zip(spans, periods.trend, strict=True)]
    elif FAMILIES[record.family].is_survival or times is not None:
        rows += _baseline_survival(predictor, round_times(predictor) if times is None else check_times(times))
    return pd.DataFrame(rows, columns=["item", "value", "how"]).set_index("item")


def instructions(record: BaseRecord, terms: Model, coefficients: Floats) -> list[str]:
    """What to do with each of the coefficients, which are those of the terms' design columns."""
    texts: list[str] = []
    for term in terms:
        first = len(texts)
        read = record.terms.parents[term][0] if record.terms.kinds.get(term) == "varying" else term
        texts += _term_instructions(record.encoder, record.terms.names[read])
        texts[-1] += _spline_values(record, term, coefficients[first : len(texts)])
    return texts


def _term_instructions(encoder: Encoder, name: str) -> list[str]:
    """In an interaction the first piece's columns vary fastest."""
    pieces = [_parts(piece) for piece in encoder.recipes.get(name, ())] or [[(name, "")]]
    texts = []
    for parts in itertools.product(*reversed(pieces)):
        factors = "".join(f" times {factor}" for factor, _ in reversed(parts) if factor)
        conditions = join([condition for _, condition in reversed(parts) if condition])
        texts.append(f"add this{factors}{f' if {conditions}' if conditions else ''}")
    return texts


def _parts(piece: Piece) -> list[tuple[str, str]]:
    """What each of the piece's columns multiplies by, or else requires."""
    if piece.shares:
        levels = zip(piece.levels[piece.first :], piece.shares, strict=True)
        return [(f"({1 - share:.3g} if {piece.label} is {level}, else {-share:.3g})", "") for level, share in levels]
    if piece.levels:
        return [("", f"{piece.label} is {level}") for level in piece.levels[piece.first :]]
    if piece.bend and piece.width > 1:
        return [(f"part {part} of {piece.label}", "") for part in range(1, piece.width + 1)]
    if piece.bend:
        return [(f"{piece.label} (interpolate between: {_along_bend(piece.bend, np.ones(1))})", "")]
    if piece.knots:
        knots = join([f"{knot:.6g}" for knot in piece.knots], most=len(piece.knots))
        return [(f"part {part} of {piece.label}, whose knots are {knots}", "") for part in range(1, len(piece.knots))]
    return [(piece.names()[0], "")]


def _spline_values(record: BaseRecord, term: int, coefficients: Floats) -> str:
    """A spline of one column at round values, four to each span between knots, since its basis is hard to work out."""
    name = record.terms.names[term]
    recipe = record.encoder.recipes.get(name, ())
    if len(recipe) == 1 and recipe[0].bend:
        listed = _along_bend(recipe[0].bend, coefficients)
        return f". By hand, for all the parts of {name} together, interpolate between: {listed}"
    if len(recipe) != 1 or not (knots := recipe[0].knots) or not isinstance(column := recipe[0].expression, str):
        return ""
    points = np.interp(np.arange(4 * len(knots) - 3) / 4, np.arange(len(knots)), knots)
    points = np.unique(points.round(1 - int(np.floor(np.log10(np.diff(knots).min() * 2)))))
    values = coefficients @ record.encoder.encode(pd.DataFrame({column: points}), (term,))
    listed = "; ".join(f"{value:z.3f} at {amount(point)}" for point, value in zip(points, values, strict=True))
    return f". By hand, for all the parts of {name} together, interpolate between: {listed}"


def _along_bend(bend: Bend, coefficients: Floats) -> str:
    """At round values near every other knot. Beyond the first and the last, the value stays as it is there."""
    knots = np.array(bend.knots[::2])
    digits = -np.floor(np.log10(np.minimum(np.diff(knots, prepend=-np.inf), np.diff(knots, append=np.inf)) / 2))
    points = np.unique([round(knot, int(digit)) for knot, digit in zip(knots.tolist(), digits, strict=True)])
    values = coefficients @ bend.at(points)
    listed = "; ".join(f"{value:z.3f} at {amount(point)}" for point, value in zip(points, values, strict=True))
    return f"{listed} and beyond"


def round_times(predictor: Predictor) -> Floats:
    times = predictor.default_times()
    quartiles = np.quantile(times[times > 0] if times[-1] else times, [0.25, 0.5, 0.75])
    return np.unique([float(f"{time:.2g}") for time in quartiles])


def _baseline_survival(predictor: Predictor, times: Floats) -> list[tuple[str, float, str]]:
    encoder = predictor.record.encoder
    how = "survival = this to the power of exp(score)"
    if predictor.record.coding.competing:
        how = f"cause-specific {how}; one minus that overstates the risk"
    labels = [f", {label}" if encoder.strata_columns else "" for label in encoder.stratum_labels]
    curves = baseline_survival(predictor, len(labels), times)
    how = "survival = this to the power of exp(score)"
    if variance := predictor.cluster_size**2:
        how = f"survival in a new cluster = (1 + (this^-v - 1) exp(score))^(-1/v), where v = {variance:.4g}"
    return [
        (f"baseline survival at {amount(time)}{label}", value, how)
        for label, curve in zip(labels, curves, strict=True)
        for time, value in zip(times, curve, strict=True)
    ]
