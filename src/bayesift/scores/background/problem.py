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

_MOST_EXPANSIONS, _MOST_STEPS = 8, 12
_SETTLED, _SETTLED_PARAMETERS = 0.2, 0.03
"""An expansion serves once the mode is this near it, as a root mean square of the linear predictor, and once the
family's own parameters change the log of the information by this little."""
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
            expanded = BackgroundProblem(problem, basis, centre)
            expanded.typical_model = model = improve(expanded, model) if improve else model
            centre = expanded.better_centre()
    return expanded


class BackgroundProblem(Problem):
    """Its Bayes factors are against the forced terms with the background, and its modes are of whole effects.

    The whole effect of a model's column is its own coefficient plus its share of the background.
    """

    typical_model: Model = ()

    def __init__(self, plain: Problem, basis: Basis, centre: Centre) -> None:
        vars(self).update(vars(plain))
        self.plain, self.basis, self._centre = plain, basis, centre
        likelihood = holding(plain.family.likelihood, centre.parameters)
        self.family = replace(plain.family, likelihood=likelihood)
        self._expand()
        likelihood.offset = likelihood.offset + centre.coordinates @ basis.vectors
        self.scorer = scorer = copy.copy(plain.scorer)
        scorer.family, scorer.expansion, scorer.has_background = likelihood, self.expansion, True
        scorer.converge, scorer.guess, scorer.reference = kernels.converge, kernels.guess, 0.0
        self.fitter = Fitter(scorer)
        scorer.reference = self.log_bayes_factor(())

    def __reduce__(self) -> tuple[Callable[..., Problem], tuple[object, ...]]:
        return with_background, (self.plain, self.typical_model)

    def _expand(self) -> None:
        likelihood, centre, vectors = self.family.likelihood, self._centre, self.basis.vectors
        assert isinstance(self.evidence, Background)
        score = centre.terms + centre.coordinates @ vectors
        point, eta = _point_at(likelihood, likelihood.offset + score), likelihood.offset + score
        curved = _curved(likelihood, point, vectors)
        values, axes = np.linalg.eigh(curved @ vectors.T)
        rank, residual = padded(len(values)), point.rows[RESIDUAL, : likelihood.n]
        self._axes = np.pad(axes, ((0, 0), (0, rank - len(values))))
        information, slope = np.zeros(rank), residual + _curved(likelihood, point, score[None])[0]
        information[: len(values)] = np.maximum(values, 0.0)
        variances, log_prior = self.evidence.variances()
        strength, directions = 1 + np.outer(variances, information), self._axes.T @ vectors
        self._weight = point.rows[WEIGHT, : likelihood.n]
        self.expansion = Expansion(
            rank=rank,
            numbers=np.arange(max(rank, len(variances))),
            eta=eta,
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
            df=self.family.n_bic * self.family.has_dispersion,
            level=((residual + slope) @ score - centre.spent) / 2,
        )

    def better_centre(self) -> Centre | None:
        """The typical model's mode. None if that is near enough to the present centre."""
        batch, _ = self.fit_models([self.typical_model], SEARCH_TOLERANCE, lenient=True)
        if not math.isfinite(batch.log_bayes_factor[0]):
            return None
        expansion, likelihood = self.expansion, self.family.likelihood
        variance = batch.variances[0] @ expansion.posterior
        terms, coordinates = self._mode(batch.columns, batch.beta, variance)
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

    def _mode(self, columns: Ints, beta: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The terms' linear predictor and the coordinates, by damped steps that keep the expansion's curvature."""
        expansion, likelihood, k = self.expansion, self.family.likelihood, len(columns)
        x, offset, point = likelihood.x[columns], self.plain.family.likelihood.offset, new_point(likelihood)
        (coupling,), (information,), (prior,) = self._quadratic(columns[None])
        curvature = information + prior - (coupling * variance) @ coupling.T
        precision = np.maximum(1 / np.maximum(variance, 1e-12) - expansion.information, 0.0)

        def objective(at: Floats) -> float:
            value = evaluate(likelihood, offset + at[:k] @ x + at[k:] @ expansion.directions, point)
            return value - (at[:k] @ prior @ at[:k] + precision @ at[k:] ** 2) / 2

        at = np.concatenate([beta, expansion.typical])
        value = objective(at)
        for _ in range(_MOST_STEPS):
            residual = point.rows[RESIDUAL, : likelihood.n]
            alone = variance * (expansion.directions @ residual - precision * at[k:])
            own = np.linalg.solve(curvature, x @ residual - prior @ at[:k] - coupling @ alone)
            step, before = np.concatenate([own, alone - variance * (own @ coupling)]), value
            for length in 0.5 ** np.arange(12):
                if (value := objective(at + length * step)) > before:
                    at = at + length * step
                    break
            if not value > before + 0.01:
                break
        return at[:k] @ x, at[k:]

    def _quadratic(self, columns: Ints) -> tuple[Floats, Floats, Floats]:
        """For models by columns: the couplings to the directions, the information, and the prior's precision."""
        likelihood, flat = self.family.likelihood, self.scorer.flat
        distinct, place = np.unique(columns, return_inverse=True)
        x, place = likelihood.x[distinct], place.reshape(columns.shape)
        curved = _curved(likelihood, _point_at(likelihood, self.expansion.eta), x)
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
        coupling, information, prior = self._quadratic(columns)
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


def _point_at(likelihood: Likelihood, eta: Floats) -> Point:
    point = new_point(likelihood)
    evaluate(likelihood, eta, point)
    return point


def _curved(likelihood: Likelihood, point: Point, vectors: Floats) -> Floats:
    """Each vector times minus the second derivative."""
    found = aligned_zeros(len(vectors), likelihood.n + LANES)
    for vector, out in zip(np.ascontiguousarray(vectors), found, strict=True):
        curve(likelihood, point, vector, out)
    return found[:, : likelihood.n]
