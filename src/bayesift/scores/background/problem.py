"""A problem whose models all have a background."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints, Model
from bayesift.families.base import RESIDUAL, WEIGHT, Likelihood, Point, curve, evaluate, new_point
from bayesift.families.holding import holding, likeliest_parameters
from bayesift.runtime.simd import LANES, aligned_zeros, padded
from bayesift.scores.background import kernels
from bayesift.scores.background.basis import Basis
from bayesift.scores.background.expansion import Expansion
from bayesift.scores.evidence import Background
from bayesift.scores.problem import Problem
from bayesift.scores.workspace import SEARCH_TOLERANCE, Batch, Fitter

_MOST_EXPANSIONS, _MOST_STEPS = 8, 20
_CONVERGED, _NEGLIGIBLE = 0.02, 15.0
"""Both are in log probability."""
_SETTLED, _SETTLED_PARAMETERS = 0.2, 0.03
"""An expansion serves once the mode is this near it, as a root mean square of the linear predictor, and once the
family's own parameters change the log of the information by this little."""
_SURPRISING = 1.0
"""A row is so if a Newton step of its own would move its linear predictor by more than this."""
_CELLS_AT_ONCE = 2_000_000
_MOST_STRONG_DIRECTIONS = 64


class Centre(NamedTuple):
    """Where a likelihood is expanded."""

    terms: Floats
    """The terms' part of each row's linear predictor."""
    coordinates: Floats
    """The background, on the basis."""
    parameters: Floats
    """The family's own."""
    spent: float = 0.0
    """The degrees of freedom that the background takes."""


class Conditional(NamedTuple):
    """The background given each of some models of one width. Every array has the models on its first axis."""

    coordinates: Floats
    variance: Floats
    """Both are by direction, and the variance is given the terms' coefficients."""
    shares: Floats
    """By the model's columns: what the background adds to their coefficients."""
    doubt: Floats
    """What it adds to the covariance of those sums."""


def with_background(problem: Problem, model: Model, improve: Callable[[Problem, Model], Model] | None = None) -> Problem:
    """The problem itself, unless its evidence has a background. That is expanded about the mode of a typical model.

    `improve` gives a more typical model than the last, under the background so far.
    """
    if not isinstance(problem.evidence, Background) or not problem.n_free:
        return problem
    model = improve(problem, model) if improve else model
    basis, likelihood = Basis(problem), problem.family.likelihood
    batch, _ = problem.fit_models([model], SEARCH_TOLERANCE, lenient=True)
    terms = np.nan_to_num(batch.beta) @ likelihood.x[batch.columns]
    parameters = likeliest_parameters(problem.family, likelihood.offset + terms)
    centre: Centre | None = Centre(terms, np.zeros(len(basis.vectors)), parameters)
    for _ in range(_MOST_EXPANSIONS):
        if centre is not None:
            expanded = BackgroundProblem(problem, basis, centre, model)
            expanded.typical_model = model = improve(expanded, model) if improve else model
            centre = expanded.better_centre()
    return expanded


class BackgroundProblem(Problem):
    """Its Bayes factors are against the forced terms with the background, and its modes are of whole effects.

    The whole effect of a model's column is its own coefficient plus its share of the background.
    """

    def __init__(self, plain: Problem, basis: Basis, centre: Centre, typical_model: Model) -> None:
        vars(self).update(vars(plain))
        self.plain, self.basis, self._centre, self.typical_model = plain, basis, centre, typical_model
        likelihood = holding(plain.family.likelihood, centre.parameters)
        self.family = replace(plain.family, likelihood=likelihood)
        self._expand()
        likelihood.offset = likelihood.offset + centre.coordinates @ basis.vectors
        self.scorer = scorer = copy.copy(plain.scorer)
        scorer.family, scorer.expansion, scorer.has_background = likelihood, self.expansion, True
        scorer.converge, scorer.guess, scorer.reference = kernels.converge, kernels.guess, 0.0
        self.fitter = Fitter(scorer)
        self._calibrate()
        scorer.reference = self.log_bayes_factor(())

    def __reduce__(self) -> tuple[Callable[..., Problem], tuple[object, ...]]:
        return with_background, (self.plain, self.typical_model)

    def _expand(self) -> None:
        likelihood, centre, vectors = self.family.likelihood, self._centre, self.basis.vectors
        assert isinstance(self.evidence, Background)
        score = centre.terms + centre.coordinates @ vectors
        point, eta = _point_at(likelihood, likelihood.offset + score), likelihood.offset + score
        stiffening = _stiffening(likelihood, point, eta)
        curved = _curved(likelihood, point, stiffening, vectors)
        values, axes = np.linalg.eigh(curved @ vectors.T)
        rank, residual = padded(len(values)), point.rows[RESIDUAL, : likelihood.n]
        self._axes = np.pad(axes, ((0, 0), (0, rank - len(values))))
        information, slope = np.zeros(rank), residual + _curved(likelihood, point, stiffening, score[None])[0]
        information[: len(values)] = np.maximum(values, 0.0)
        variances, log_prior = self.evidence.variances()
        strength, directions = 1 + np.outer(variances, information), self._axes.T @ vectors
        self._weight = point.rows[WEIGHT, : likelihood.n]
        self.expansion = Expansion(
            rank=rank,
            numbers=np.arange(max(rank, len(variances))),
            eta=eta,
            stiffening=stiffening,
            slope=slope,
            directions=directions,
            curved=self._axes.T @ curved,
            information=information,
            pull=directions @ slope,
            typical=centre.coordinates @ self._axes,
            n_variances=len(variances),
            variances=variances,
            posterior=variances[:, None] / strength,
            log_weights=log_prior - np.log(strength).sum(axis=1) / 2,
            misfit=np.zeros(len(variances)),
            df=self.family.n_bic * self.family.has_dispersion,
            level=((residual + slope) @ score - centre.spent) / 2,
        )

    def _calibrate(self) -> None:
        """Gives each V the evidence that it has at its own mode, in the typical model.

        The information falls as a larger V fits the rows more closely, above all for a yes/no outcome. One quadratic
        misses that, and would make V far too small.
        """
        batch, expansion = self.fitted([self.typical_model]), self.expansion
        if not math.isfinite(batch.log_bayes_factor[0]):
            return
        columns, squares, n = batch.columns, expansion.directions**2, self.family.likelihood.n
        at_centre = np.maximum(squares @ (self._weight + expansion.stiffening), 1e-300)
        search, start, peak = _ModeSearch(self, columns), np.pad(batch.beta, (0, expansion.rank)), -math.inf
        log_posterior = np.log(np.maximum(batch.variances[0], 1e-300))
        for v, variance in enumerate(expansion.variances):
            start, value = search.mode(start, expansion.posterior[v])
            information = expansion.information * (squares @ search.point.rows[WEIGHT, :n]) / at_centre
            relief = np.sum(np.log1p(variance * expansion.information) - np.log1p(variance * information)) / 2
            expansion.misfit[v:] = value - search.quadratic_peak(expansion.posterior[v])
            expansion.log_weights[v] += relief
            peak = max(peak, evidence := log_posterior[v] + expansion.misfit[v] + relief)
            if evidence < peak - _NEGLIGIBLE:
                break
        expansion.misfit -= expansion.misfit[0]

    def better_centre(self) -> Centre | None:
        """The typical model's mode. None if that is near enough to the present centre."""
        batch, _ = self.fit_models([self.typical_model], SEARCH_TOLERANCE, lenient=True)
        if not math.isfinite(batch.log_bayes_factor[0]):
            return None
        expansion, likelihood = self.expansion, self.family.likelihood
        variance = batch.variances[0] @ expansion.posterior
        mode, _ = _ModeSearch(self, batch.columns).mode(np.append(batch.beta, expansion.typical), variance)
        terms, coordinates = mode[: len(batch.beta)] @ likelihood.x[batch.columns], mode[len(batch.beta) :]
        eta = self.plain.family.likelihood.offset + terms + coordinates @ expansion.directions
        # The family's parameters take a step of EM. One standard deviation along every direction stands for the doubt.
        doubt = np.sqrt(variance) @ expansion.directions
        parameters = np.mean([likeliest_parameters(self.plain.family, eta + sign * doubt) for sign in (1, -1)], axis=0)
        weight = _point_at(holding(self.plain.family.likelihood, parameters), expansion.eta).rows[WEIGHT]
        change = abs(math.log(weight[: likelihood.n].sum() / self._weight.sum()))
        distance = math.sqrt(np.average((eta - expansion.eta) ** 2, weights=likelihood.prior_weight))
        if distance * math.sqrt(likelihood.prior_weight.sum()) < _SETTLED and change < _SETTLED_PARAMETERS:
            return None
        return Centre(terms, self._axes @ coordinates, parameters, variance @ expansion.information)

    def quadratic(self, columns: Ints) -> tuple[Floats, Floats, Floats]:
        """For models by columns: the couplings to the directions, the information, and the prior's precision."""
        likelihood, flat = self.family.likelihood, self.scorer.flat
        distinct, place = np.unique(columns, return_inverse=True)
        x, place = likelihood.x[distinct], place.reshape(columns.shape)
        curved = _curved(likelihood, _point_at(likelihood, self.expansion.eta), self.expansion.stiffening, x)
        prior = (x * likelihood.prior_weight)[place] @ x[place].mT * self.scorer.precision[0]
        prior[:, :flat], prior[:, :, :flat] = 0.0, 0.0
        return (x @ self.expansion.curved.T)[place], curved[place] @ x[place].mT, prior

    def given(self, columns: Ints, variances: Floats) -> Conditional:
        """For models by columns, with each model's posterior of V."""
        size = max(1, _CELLS_AT_ONCE // (self.family.likelihood.n * (columns.shape[1] + 1)))
        parts = [self._given(columns[at : at + size], variances[at : at + size]) for at in range(0, len(columns), size)]
        return Conditional(*map(np.concatenate, zip(*parts, strict=True)))

    def _given(self, columns: Ints, variances: Floats) -> Conditional:
        expansion, variance = self.expansion, variances @ self.expansion.posterior
        coupling, information, prior = self.quadratic(columns)
        follows = coupling * variance[:, None]
        covariance = np.linalg.inv(information + prior - follows @ coupling.mT)
        slopes = self.family.likelihood.x[columns] @ expansion.slope - follows @ expansion.pull
        coordinates = variance * expansion.pull - ((covariance @ slopes[..., None]).mT @ follows)[:, 0]
        distinct, place = np.unique(columns, return_inverse=True)
        loadings = self.basis.coefficients(self._axes, distinct)[place.reshape(columns.shape)]
        kept = np.eye(columns.shape[1]) - loadings @ follows.mT
        whole = kept @ covariance @ kept.mT + (loadings * variance[:, None]) @ loadings.mT
        shares = (loadings @ coordinates[..., None])[..., 0]
        return Conditional(coordinates, variance, shares, whole - np.linalg.inv(information + prior))

    def whole_effects(self, columns: Ints, beta: Floats, root: Floats, variances: Floats) -> tuple[Floats, Floats]:
        found = self.given(columns, variances)
        return beta + found.shares, np.linalg.cholesky(root @ root.mT + found.doubt)

    def coefficients(self, coordinates: Floats) -> Floats:
        """Of every column of the likelihood, for a background with these coordinates on the directions."""
        return self.basis.coefficients((self._axes @ coordinates)[:, None])[:, 0]

    def score(self, model: Model, changing: bool = False) -> Floats:
        if changing:
            return super().score(model, changing)
        batch, _ = self.fit_models([model], SEARCH_TOLERANCE, lenient=True)
        beta = self.coefficients(self.given(batch.columns[None], batch.variances).coordinates[0])
        beta[batch.columns] = 0.0
        beta = self.family.unit_of_score * beta[:-1] / np.where(self.usable, self.columns.scale, 1.0)
        return super().score(model) + beta @ self.study.x - beta @ self.columns.origin

    def absorbed_shares(self) -> Floats:
        """Only the directions that the data know better than the prior does are counted."""
        batch, _ = self.fit_models([self.typical_model], SEARCH_TOLERANCE, lenient=True)
        expansion, x = self.expansion, self.family.likelihood.x[:-1]
        variance = batch.variances[0] @ expansion.posterior
        strong = np.flatnonzero(variance * expansion.information > 0.5)[-_MOST_STRONG_DIRECTIONS:]
        if not len(strong):
            return super().absorbed_shares()
        absorbed = (x @ expansion.curved[strong].T) ** 2 @ variance[strong]
        return absorbed / np.maximum(np.einsum("jn,jn,n->j", x, x, self._weight), 1e-300)

    def fitted(self, models: Sequence[Model]) -> Batch:
        return self.fit_models(models, SEARCH_TOLERANCE)[0]


class _ModeSearch:
    """For one model's coefficients followed by the coordinates, whose priors are given by their posterior variances."""

    def __init__(self, problem: BackgroundProblem, columns: Ints) -> None:
        self._expansion, self._likelihood = problem.expansion, problem.family.likelihood
        self._x, self._offset = self._likelihood.x[columns], problem.plain.family.likelihood.offset
        (self._coupling,), (self._information,), (self._prior,) = problem.quadratic(columns[None])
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


def _point_at(likelihood: Likelihood, eta: Floats) -> Point:
    point = new_point(likelihood)
    evaluate(likelihood, eta, point)
    return point


def _stiffening(likelihood: Likelihood, point: Point, eta: Floats) -> Floats:
    """A surprising row, such as a very early death, has hardly any curvature where it stands.

    A quadratic would then promise far more from moving it than its likelihood can give. Such a row gets nearly its
    mean curvature over the way that it would move.
    """
    residual, weight = point.rows[[RESIDUAL, WEIGHT], : likelihood.n]
    newton = np.abs(residual) / np.maximum(weight, 1e-12)
    way = np.sign(residual) * np.log1p(newton) * (newton > _SURPRISING)
    fall = residual - _point_at(likelihood, eta + way).rows[RESIDUAL, : likelihood.n]
    mean = np.divide(fall, way, out=np.zeros(len(way)), where=way != 0)
    return np.maximum(mean - weight, 0.0) * (1 - _SURPRISING / np.maximum(newton, _SURPRISING))


def _curved(likelihood: Likelihood, point: Point, stiffening: Floats, vectors: Floats) -> Floats:
    """Each vector times the quadratic's curvature."""
    found = aligned_zeros(len(vectors), likelihood.n + LANES)
    for vector, out in zip(np.ascontiguousarray(vectors), found, strict=True):
        curve(likelihood, point, vector, out)
    return found[:, : likelihood.n] + vectors * stiffening
