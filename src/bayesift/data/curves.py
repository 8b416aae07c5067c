"""The columns of `curve(x)`: what a smooth effect of x has that a straight line lacks.

The values are first put on an even scale: a logarithm takes out their skew, and a hyperbolic tangent draws in their
tails. The columns are low powers of that scale, less their regression on x. So they suit a U, a threshold and a
logarithm alike, and the coefficient of x stays its average slope. Among the last few patients of a long tail they
cannot bend, but go on as they came. Nothing here reads the outcome's values, and every knot is a round number.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.children import Child, only_piece, own_columns
from bayesift.data.disclosure import FEWEST_PATIENTS, round_step_below, rounded
from bayesift.data.study import Study
from bayesift.data.terms.design import Bend
from bayesift.data.values.variables import quantiles

FEWEST_VALUES = 6
"""Distinct values that a column needs for a curve."""
_KNOTS = 33
_SOFTNESS = 3.0
"""In standard deviations: where the even scale starts to flatten."""
_STRENGTHS = np.concatenate([[0.0], np.geomspace(0.25, 1024, 13)])
"""Of the logarithm, from none at all to one that spreads values near the end thousands of times as far."""
_MORE_COLUMNS_FROM = (200, 500, 1000, 3000)
"""A curve has two columns, and one more from each of these numbers of events."""
_MOST_ROWS = 2000
_FEWEST_IN_TAIL, _APPROACH = 10, 6
"""A tail's slope is that of its approach, which starts so many times as many patients from the end."""
_FENCE = 1.5
"""A tail starts no nearer than Tukey's fence, so a column without a long one bends all the way."""
_DETACHED = 6.0
"""A curve does not cross a gap of this many times the reach from the middle to the fifth patient."""
_PRECISION = 1e-4
"""Of the values at the knots, which have about unit variance."""


@dataclass(frozen=True)
class EvenScale:
    """A rising function of a column, as its values at knots. Between them it is straight, and beyond them flat."""

    knots: Floats
    values: Floats

    @classmethod
    def of(cls, study: Study, x: Floats) -> EvenScale | None:
        """None if the column has too few distinct values."""
        weights = study.outcome.weights
        if len(np.unique(x[: 20 * FEWEST_VALUES])) < FEWEST_VALUES and len(np.unique(x)) < FEWEST_VALUES:
            return None
        count = int(min(weights.sum(), _MOST_ROWS))
        evenly = quantiles(x[None], weights, np.linspace(0, 1, count))[0] if weights.max() > 1 else _thinned(x, count)
        inner = _inner_ends(study, x)
        if not inner[0] < inner[1]:
            return None
        evenly = np.clip(evenly, *inner)
        # A long tail to the left is handled as its mirror image.
        sign = 1.0 if _skewness(evenly[None])[0] >= 0 else -1.0
        origin = inner[0] if sign > 0 else inner[1]
        distance = sign * (evenly - origin)
        if not (unit := float(distance.mean())) > 0:
            return None
        # On a count, a stronger logarithm would bend between the first value and the second.
        strengths = _STRENGTHS[: np.searchsorted(_STRENGTHS, unit / distance[distance > 0].min(initial=unit), "right")]
        strength = strengths[np.abs(_skewness(_logarithm(distance / unit, strengths[:, None]))).argmin()]
        logs = _logarithm(distance / unit, strength)
        mean, width = logs.mean(), _SOFTNESS * logs.std()
        if not width > 0:
            return None

        def squeezed(values: Floats) -> Floats:
            return np.tanh(np.clip((_logarithm(sign * (values - origin) / unit, strength) - mean) / width, -5, 5))

        # The knots are about evenly spaced on the even scale, as far as it still rises.
        ends = _ends(x, inner)
        low, high = squeezed(ends)
        spaced = np.linspace(low, high, _KNOTS)
        knots = origin + sign * unit * _exponential(mean + width * np.arctanh(spaced), strength)
        gaps = np.diff(knots)
        decimals = -np.floor(np.log10(np.maximum(np.minimum(gaps[:-1], gaps[1:]), 1e-300))).astype(np.int64)
        between = map(round, knots[1:-1].tolist(), decimals.tolist())
        knots = np.unique(np.clip([*ends, *between], *ends))
        return cls(knots, sign * _SOFTNESS * squeezed(knots))

    def bend(self, columns: Floats) -> Bend:
        """`columns` are values at the knots."""
        return Bend(tuple(self.knots.tolist()), tuple(map(tuple, rounded(columns, _PRECISION).tolist())))


def curve(study: Study, term: int, n_scarce: float) -> Child | None:
    """None if the term is no number with enough distinct values."""
    piece, x = only_piece(study, term), own_columns(study, term)[0]
    if piece is None or piece.levels or (scale := EvenScale.of(study, x)) is None:
        return None
    width = 2 + sum(n_scarce >= count for count in _MORE_COLUMNS_FROM)
    if len(np.unique(x[: 20 * FEWEST_VALUES])) < 3 * width:
        width = min(width, max(len(np.unique(x)) // 3, 2))
    knots = scale.knots
    powers = _with_straight_tails(study, x, knots, scale.values ** np.arange(1, width + 1)[:, None])
    at_knots = np.vstack([np.ones(len(knots)), (knots - knots.mean()) / knots.std(), powers])
    root = np.sqrt(study.outcome.weights / study.outcome.weights.sum())
    at_rows = np.array([np.interp(x, knots, values) for values in at_knots])
    triangle = np.asarray(np.linalg.qr((at_rows * root).T, mode="r"))
    size = triangle.diagonal()
    if len(size) < len(at_knots) or (np.abs(size) < 1e-7).any():
        return None
    columns = (np.sign(size)[:, None] * np.linalg.solve(triangle.T, at_knots))[2:]
    name = f"curve({study.terms.names[term]})"
    return Child(name, "curve", (term,), (replace(piece, label=name, bend=scale.bend(columns)),))


def _with_straight_tails(study: Study, x: Floats, knots: Floats, columns: Floats) -> Floats:
    """In each tail, every column goes on at its mean slope over the approach.

    So does x itself, and therefore any effect that is fitted: it falls in a tail only if it fell on the way there.
    """
    straightened = columns.copy()
    for sign in (1, -1):
        values, counts = _from_the_end(study, sign * x)
        patients = counts[-1]
        in_tail = min(max(_FEWEST_IN_TAIL, math.sqrt(patients) / 2), patients / (4 * _APPROACH))
        places = np.searchsorted(counts, [in_tail, _APPROACH * in_tail, patients / 4, 3 * patients / 4])
        edge, start, upper, lower = values[places]
        # A count with few common values must keep enough of them to tell the columns apart.
        distinct = np.unique(values)
        edge = max(edge, upper + _FENCE * (upper - lower), distinct[min(len(columns) + 1, len(distinct) - 1)])
        outwards, own = sign * knots[::sign], straightened[:, ::sign]
        last = int(np.searchsorted(outwards, edge))
        if 0 < last < len(knots):
            first = int(np.clip(np.searchsorted(outwards, start, "right") - 1, 0, last - 1))
            slope = (own[:, last] - own[:, first]) / (outwards[last] - outwards[first])
            own[:, last:] = own[:, last, None] + np.outer(slope, outwards[last:] - outwards[last])
    return straightened


def _thinned(x: Floats, count: int) -> Floats:
    return np.sort(x)[np.linspace(0, len(x) - 1, count).round().astype(np.int64)]


def _from_the_end(study: Study, x: Floats) -> tuple[Floats, Floats]:
    """Each patient's highest value, from the highest down, and how many patients reach it."""
    patient = study.outcome.patient
    highest, weights = np.full(patient.max() + 1, -np.inf), np.zeros(patient.max() + 1)
    np.maximum.at(highest, patient, x)
    weights[patient] = study.outcome.weights
    order = np.argsort(-highest)[: np.count_nonzero(weights)]
    return highest[order], np.cumsum(weights[order])


def _inner_ends(study: Study, x: Floats) -> Floats:
    """Round numbers just inside the fifth lowest patient and the fifth highest."""
    ends = []
    for sign in (-1, 1):
        values, counts = _from_the_end(study, sign * x)
        place = min(int(np.searchsorted(counts, FEWEST_PATIENTS)), len(values) - 1)
        end = values[place]
        # A value that so many patients share describes none of them.
        if study.outcome.weights[sign * x == end].sum() < FEWEST_PATIENTS:
            further = values[values < end][: min(_FEWEST_IN_TAIL, len(values) // FEWEST_PATIENTS)]
            end = _rounded_down(end, (end - further.min(initial=end)) / 2)
        ends.append(sign * end)
    return np.array(ends)


def _ends(x: Floats, inner: Floats) -> Floats:
    """Where the curve stops: within the data, on a ladder of round numbers that tells little of the extreme values."""
    middle, reach = inner.mean(), (inner[1] - inner[0]) / 2
    ends = inner.copy()
    for side, sign in enumerate((-1, 1)):
        distances = sign * (x - middle) / reach
        beyond = np.append(1.0, np.sort(distances[distances > 1]))
        farthest = beyond[np.argmax(np.diff(beyond, append=np.inf) > _DETACHED)]
        steps = min(math.floor(math.log2(farthest) * 4 * (1 - 1e-9)), 12)
        if steps > 0:
            ends[side] = sign * _rounded_down(sign * middle + reach * 2 ** (steps / 4), reach / 8)
    return ends


def _rounded_down(value: float, precision: float) -> float:
    if not precision > 0:
        return value
    step = round_step_below(precision)
    return float(rounded(np.floor(value / step) * step, step))


def _logarithm(distance: Floats, strength: Floats | float) -> Floats:
    """A logarithm that starts as the identity, and goes on straight below zero."""
    gentle = np.maximum(strength, 1e-9)
    return np.log1p(gentle * np.maximum(distance, 0)) / gentle + np.minimum(distance, 0)


def _exponential(logs: Floats, strength: float) -> Floats:
    gentle = max(strength, 1e-9)
    return np.expm1(gentle * np.maximum(logs, 0)) / gentle + np.minimum(logs, 0)


def _skewness(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    squares = centred * centred
    return (squares * centred).mean(axis=1) / np.maximum(squares.mean(axis=1) ** 1.5, math.ulp(0))
