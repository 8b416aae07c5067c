"""The columns of `curve(x)`: what a smooth effect of x has that a straight line lacks.

The values are first put on an even scale: a logarithm takes out their skew, and a hyperbolic tangent draws in their
tails. The columns are low powers of that scale, less their regression on x. So they suit a U, a threshold and a
logarithm alike, and the coefficient of x stays its average slope. Nothing here reads the outcome's values.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.children.child import Child, only_piece, own_columns
from bayesift.data.study import Study, Survival
from bayesift.data.terms.design import Bend
from bayesift.data.values.variables import quantiles

FEWEST_VALUES = 6
"""Distinct values that a column needs for a curve."""
_FEWEST_ROWS = 5
"""The ends of a curve never rest on fewer patients than this, unless they are rounded very coarsely."""
_KNOTS = 33
_SOFTNESS = 3.0
"""In standard deviations: where the even scale starts to flatten."""
_STRENGTHS = np.concatenate([[0.0], np.geomspace(0.25, 1024, 13)])
"""Of the logarithm, from none at all to one that spreads values near the end thousands of times as far."""
_MORE_COLUMNS_FROM = (200, 500, 1000, 3000)
"""A curve has two columns, and one more from each of these numbers of events."""
_MOST_ROWS = 2000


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
        ends = _ends(x, inner)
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
        # The knots are evenly spaced on the even scale, as far as it still rises.
        limits = np.tanh(np.clip((_logarithm(sign * (ends - origin) / unit, strength) - mean) / width, -5, 5))
        values = np.linspace(limits[0], limits[1], _KNOTS)
        knots = origin + sign * unit * _exponential(mean + width * np.arctanh(values), strength)
        knots[[0, -1]] = ends
        return cls(knots, sign * _SOFTNESS * values) if (np.diff(knots) > 0).all() else None

    def bend(self, columns: Floats) -> Bend:
        """`columns` are values at the knots."""
        return Bend(tuple(self.knots.tolist()), tuple(map(tuple, columns.tolist())))


def curve(study: Study, term: int, n_scarce: float) -> Child | None:
    """None if the term is no number with enough distinct values."""
    piece, x = only_piece(study, term), own_columns(study, term)[0]
    if piece is None or piece.levels or (scale := EvenScale.of(study, x)) is None:
        return None
    width = 2 + sum(n_scarce >= count for count in _MORE_COLUMNS_FROM)
    if len(np.unique(x[: 20 * FEWEST_VALUES])) < 3 * width:
        width = min(width, max(len(np.unique(x)) // 3, 2))
    line = (scale.knots - scale.knots.mean()) / scale.knots.std()
    at_knots = np.vstack([np.ones(_KNOTS), line, scale.values ** np.arange(1, width + 1)[:, None]])
    root = np.sqrt(study.outcome.weights / study.outcome.weights.sum())
    triangle = np.asarray(np.linalg.qr((scale.bend(at_knots).at(x) * root).T, mode="r"))
    size = triangle.diagonal()
    if len(size) < len(at_knots) or (np.abs(size) < 1e-7).any():
        return None
    columns = (np.sign(size)[:, None] * np.linalg.solve(triangle.T, at_knots))[2:]
    name = f"curve({study.terms.names[term]})"
    return Child(name, "curve", (term,), (replace(piece, label=name, bend=scale.bend(columns)),))


def _thinned(x: Floats, count: int) -> Floats:
    return np.sort(x)[np.linspace(0, len(x) - 1, count).round().astype(np.int64)]


def _inner_ends(study: Study, x: Floats) -> Floats:
    """The values of the fifth lowest patient and of the fifth highest."""
    subject = study.outcome.subject if isinstance(study.outcome, Survival) else None
    ends = []
    for sign in (1, -1):
        own = sign * x
        if subject is not None:
            own = np.full(subject.max() + 1, np.inf)
            np.minimum.at(own, subject, sign * x)
        place = min(_FEWEST_ROWS, len(own)) - 1
        ends.append(sign * np.partition(own, place)[place])
    return np.array(ends)


def _ends(x: Floats, inner: Floats) -> Floats:
    """Where the curve stops: within the data, and at no patient's extreme value, so that a saved fit may hold it."""
    extremes = np.array([x.min(), x.max()])
    middle, reach = inner.mean(), (inner[1] - inner[0]) / 2
    steps = np.floor(np.log2(np.abs(extremes - middle) / reach) * 4 * (1 - 1e-9))
    return np.where(steps > 0, middle + np.array([-1, 1]) * reach * 2 ** (np.minimum(steps, 12) / 4), inner)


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
