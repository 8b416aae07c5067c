"""A model's score as a table that can be applied by hand."""

from __future__ import annotations

import itertools

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesift.arrays import Floats, Model
from bayesift.data.names import join
from bayesift.data.outcomes.periods import Periods
from bayesift.data.terms.design import Bend, Piece
from bayesift.data.terms.encoder import Encoder
from bayesift.families.family import INTERCEPT_NAME
from bayesift.inference.draws import Draws
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.prediction.rows import check_times
from bayesift.inference.record import BaseRecord
from bayesift.present import causes, clusters
from bayesift.present.text import amount


def equation(predictor: Predictor, times: ArrayLike | None) -> pd.DataFrame:
    record, draws = predictor.record, predictor.event
    columns, mean = draws.columns, draws.mixture.draws.mean
    flat = len(mean) - len(columns)
    beta = mean[flat:] / record.sd[columns]
    changes = record.terms.varying[columns]
    start = mean[:flat].sum() - beta @ (record.centre[columns] * ~changes)
    ending = record.regression.from_score + (clusters.caveat_on_intercept(draws) if flat else "")
    nuisance = draws.mixture.draws.nuisance.mean(axis=1)
    constants = record.regression.constants(start, nuisance, record.coding.grade_labels)
    # Cutpoints take in the intercept, and a partial likelihood has only what centres the score.
    start = constants.pop(INTERCEPT_NAME, 0.0 if constants else start)
    rows = [(INTERCEPT_NAME, start, f"start the score here; in the end {ending}")]
    built, by_column = record.columns_of(draws.terms), np.zeros(len(record.sd))
    by_column[columns] = beta
    how = dict(zip(built.tolist(), instructions(record, draws.terms, by_column[built]), strict=True))
    for column in columns[changes]:
        mean_part = by_column[column] * record.centre[column]
        how[column] = (
            f"take {how[column].removeprefix('add ')}, less {mean_part:.6g}; add that times the period's trend"
        )
    rows += [(record.terms.columns[column], value, how[column]) for column, value in zip(columns, beta, strict=True)]
    if (offset := record.encoder.offset_column) is not None:
        rows.append((offset, 1.0, f"add this times {offset}"))
    if periods := draws.periods:
        rows += [
            (f"trend {span}", trend, "in this period")
            for span, trend in zip(_spans(periods), periods.trend, strict=True)
        ]
    rows += [(name, value, "use this in the end") for name, value in constants.items()]
    if record.regression.has_baseline or (times is not None and not record.regression.is_survival):
        rows += _baseline(predictor, round_times(predictor) if times is None else check_times(times))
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
    opening = f". By hand, for all the parts of {name} together, interpolate between: "
    if len(recipe) == 1 and recipe[0].bend:
        return opening + _along_bend(recipe[0].bend, coefficients)
    if len(recipe) != 1 or not (knots := recipe[0].knots) or not isinstance(column := recipe[0].expression, str):
        return ""
    points = np.interp(np.arange(4 * len(knots) - 3) / 4, np.arange(len(knots)), knots)
    points = np.unique(points.round(1 - int(np.floor(np.log10(np.diff(knots).min() * 2)))))
    values = coefficients @ record.encoder.encode(pd.DataFrame({column: points}), (term,))
    return opening + _at_points(points, values)


def _along_bend(bend: Bend, coefficients: Floats) -> str:
    """At round values near every other knot. Beyond the first and the last, the value stays as it is there."""
    knots = np.array(bend.knots[::2])
    digits = -np.floor(np.log10(np.minimum(np.diff(knots, prepend=-np.inf), np.diff(knots, append=np.inf)) / 2))
    points = np.unique([round(knot, int(digit)) for knot, digit in zip(knots.tolist(), digits, strict=True)])
    return f"{_at_points(points, coefficients @ bend.at(points))} and beyond"


def _at_points(points: Floats, values: Floats) -> str:
    return "; ".join(f"{value:z.3f} at {amount(point)}" for point, value in zip(points, values, strict=True))


def round_times(predictor: Predictor) -> Floats:
    times = predictor.default_times()
    quartiles = np.quantile(times[times > 0] if times[-1] else times, [0.25, 0.5, 0.75])
    return np.unique([float(f"{time:.2g}") for time in quartiles])


def _spans(periods: Periods) -> list[str]:
    return [*(f"up to {amount(cut)}" for cut in periods.cuts), f"after {amount(periods.cuts[-1])}"]


def _baseline(predictor: Predictor, times: Floats) -> list[tuple[str, float, str]]:
    """The rows that turn a score into survival."""
    draws, encoder, rows = predictor.event, predictor.record.encoder, []
    how = _from_baseline(draws)
    for stratum, label in enumerate(encoder.stratum_labels):
        where = f", {label}" if encoder.strata_columns else ""
        if draws.periods is None:
            values = _baseline_survival(predictor, stratum, times)
            rows += [
                (f"baseline survival at {amount(time)}{where}", value, how)
                for time, value in zip(times, values, strict=True)
            ]
            continue
        for time in times:
            ends = np.array([*(cut for cut in draws.periods.cuts if cut < time), time])
            parts = zip(_spans(draws.periods), np.diff(_typical_hazard(draws, stratum, ends), prepend=0), strict=False)
            rows += [(f"baseline hazard by {amount(time)}, period {span}{where}", part, how) for span, part in parts]
    return rows


def _from_baseline(draws: Draws) -> str:
    opening, formula = "", "survival = this to the power of exp(score)"
    if draws.periods:
        opening = "multiply by exp(score), with this period's trend; H is the sum of that over this time's periods; "
        formula = "survival = exp(-H)"
    return opening + (clusters.survival_formula(draws) or formula) + causes.caveat_on_equation(draws.record.coding)


def _baseline_survival(predictor: Predictor, stratum: int, times: Floats) -> Floats:
    draws = predictor.event
    if len(draws.mixture.exact_rows) and not draws.cluster_size:
        # The average patient is partly in any group without events, and so is known far less well than a real one.
        # Means on the scale of the log hazard still add up to a real patient's.
        return np.exp(-_typical_hazard(draws, stratum, times))
    return 1 - predictor.risks(predictor.average_rows(np.array([stratum])), times, None)[0, 0]


def _typical_hazard(draws: Draws, stratum: int, times: Floats) -> Floats:
    """The geometric mean of the cumulative baseline hazard. It is missing past the stratum's follow-up."""
    with np.errstate(divide="ignore"):
        hazard = np.exp(np.log(draws.baseline.clock(stratum, times, slice(None))).mean(axis=1))
    return np.where(draws.baseline.steps.is_late(stratum, times), np.nan, hazard)
