"""The quadratic that stands for a likelihood, and the way from it to the true mode."""

from __future__ import annotations

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.families.base import RESIDUAL, WEIGHT, Likelihood, Point, curve, evaluate, new_point
from bayesift.runtime.simd import LANES, aligned_zeros
from bayesift.scores.fitting import Scorer

_MOST_STEPS, _CONVERGED = 20, 0.02
_SURPRISING = 1.0
"""A row is so if a Newton step of its own would move its linear predictor by more than this."""


class ModeSearch:
    """For one model's coefficients followed by the coordinates, whose priors are given by their posterior variances."""

    def __init__(self, scorer: Scorer, offset: Floats, columns: Ints) -> None:
        self._expansion, self._likelihood = scorer.expansion, scorer.family
        self._x, self._offset = self._likelihood.x[columns], offset
        (self._coupling,), (self._information,), (self._prior,) = blocks(scorer, columns[None])
        self.point = new_point(self._likelihood)
        """At the last mode."""

    def mode(self, at: Floats, variance: Floats) -> tuple[Floats, float]:
        """With its log posterior. The steps keep the expansion's curvature, and are halved until they gain."""
        directions, k = self._expansion.directions, len(self._x)
        precision = np.maximum(1 / np.maximum(variance, 1e-12) - self._expansion.information, 0.0)

        def objective(at: Floats, eta: Floats) -> float:
            penalty = at[:k] @ self._prior @ at[:k] + precision @ at[k:] ** 2
            return evaluate(self._likelihood, eta, self.point) - penalty / 2

        eta = self._offset + at[:k] @ self._x + at[k:] @ directions
        value = objective(at, eta)
        for _ in range(_MOST_STEPS):
            residual = self.point.rows[RESIDUAL, : len(eta)]
            slopes = self._x @ residual - self._prior @ at[:k], directions @ residual - precision * at[k:]
            step = self._step(*slopes, variance)
            if not step @ np.concatenate(slopes) > _CONVERGED:
                break
            move, length = step[:k] @ self._x + step[k:] @ directions, 1.0
            while not (reached := objective(at + length * step, eta + length * move)) >= value and length:
                length = length / 2 if length > 1e-3 else 0.0
            at, eta, value = at + length * step, eta + length * move, reached
        return at, value

    def quadratic_peak(self, variance: Floats) -> float:
        """What the expansion makes of that log posterior, up to a constant."""
        slopes = self._x @ self._expansion.slope, self._expansion.pull
        return float(self._step(*slopes, variance) @ np.concatenate(slopes)) / 2

    def _step(self, by_column: Floats, by_direction: Floats, variance: Floats) -> Floats:
        follows = self._coupling * variance
        curvature = self._information + self._prior - follows @ self._coupling.T
        own = np.linalg.solve(curvature, by_column - follows @ by_direction)
        return np.concatenate([own, variance * by_direction - own @ follows])


def point_at(likelihood: Likelihood, eta: Floats) -> Point:
    point = new_point(likelihood)
    evaluate(likelihood, eta, point)
    return point


def stiffening_at(likelihood: Likelihood, point: Point, eta: Floats) -> Floats:
    """A surprising row, such as a very early death, has hardly any curvature where it stands.

    A quadratic would then promise far more from moving it than its likelihood can give. Such a row gets nearly its
    mean curvature over the way that it would move.
    """
    residual, weight = point.rows[[RESIDUAL, WEIGHT], : likelihood.n]
    newton = np.abs(residual) / np.maximum(weight, 1e-12)
    way = np.sign(residual) * np.log1p(newton) * (newton > _SURPRISING)
    fall = residual - point_at(likelihood, eta + way).rows[RESIDUAL, : likelihood.n]
    mean = np.divide(fall, way, out=np.zeros(len(way)), where=way != 0)
    return np.maximum(mean - weight, 0.0) * (1 - _SURPRISING / np.maximum(newton, _SURPRISING))


def times_curvature(likelihood: Likelihood, point: Point, stiffening: Floats, vectors: Floats) -> Floats:
    """Each vector times the quadratic's curvature."""
    found = aligned_zeros(len(vectors), likelihood.n + LANES)
    for vector, out in zip(np.ascontiguousarray(vectors), found, strict=True):
        curve(likelihood, point, vector, out)
    return found[:, : likelihood.n] + vectors * stiffening


def blocks(scorer: Scorer, columns: Ints) -> tuple[Floats, Floats, Floats]:
    """For models by columns: the couplings to the directions, the information, and the prior's precision."""
    likelihood, expansion = scorer.family, scorer.expansion
    distinct, place = np.unique(columns, return_inverse=True)
    x, place = likelihood.x[distinct], place.reshape(columns.shape)
    curved = times_curvature(likelihood, point_at(likelihood, expansion.eta), expansion.stiffening, x)
    prior = (x * likelihood.prior_weight)[place] @ x[place].mT * scorer.precision[0]
    prior[:, : scorer.flat], prior[:, :, : scorer.flat] = 0.0, 0.0
    return (x @ expansion.curved.T)[place], curved[place] @ x[place].mT, prior
