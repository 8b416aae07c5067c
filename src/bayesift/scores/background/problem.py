"""A problem whose models all have a background."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints, Model
from bayesift.families.base import RESIDUAL, WEIGHT, evaluate, new_point
from bayesift.families.holding import dispersion_ratio, holding, likeliest_parameters, total_weight
from bayesift.runtime.simd import padded
from bayesift.scores.background import kernels
from bayesift.scores.background.basis import BackgroundBasis
from bayesift.scores.background.curvature import ModeSearch, blocks, stiffening_at, times_curvature
from bayesift.scores.evidence import Background
from bayesift.scores.expansion import N_VARIANCES, Expansion
from bayesift.scores.problem import Problem, Width
from bayesift.scores.workspace import SEARCH_TOLERANCE, Batch, Fitter

_SHARES_OF_THE_WAY = (1, 1, 1 / 2, 1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 6)
"""From each centre to the mode that it gives. The shares fall, since the mode may swing from side to side."""
_NEGLIGIBLE = 1e-6
"""A V with only this share of a smaller one's probability ends the calibration."""
_SETTLED, _SETTLED_PARAMETERS = 0.2, 0.03
"""An expansion serves once the mode is this near it, as a root mean square of the linear predictor, and once the
family's own parameters change the log of the information by this little."""
_MOST_SPENT = 0.8
"""The share of the rows' degrees of freedom that a background may take from a family's own parameters."""
_SECONDS_PER_CELL = 3e-10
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


class Conditional(NamedTuple):
    """The background given each of some models of one width. Every array has the models on its first axis."""

    coordinates: Floats
    variance: Floats
    """Both are by direction, and the variance is given the terms' coefficients."""
    shares: Floats
    """By the model's columns: what the background adds to their coefficients."""
    doubt: Floats
    """What it adds to the covariance of those sums."""


def with_background(
    problem: Problem, model: Model, improve: Callable[[Problem, Model], Model] | None = None
) -> Problem:
    """The problem itself, unless its evidence has a background. That is expanded about the mode of a typical model.

    `improve` gives a more typical model than the last, under the background so far.
    """
    if not isinstance(problem.evidence, Background) or not problem.n_free:
        return problem
    model = improve(problem, model) if improve else model
    family, likelihood = problem.family, problem.family.likelihood
    batch, _ = problem.fit_models([model], SEARCH_TOLERANCE, lenient=True)
    terms = np.nan_to_num(batch.beta) @ likelihood.x[batch.columns]
    eta = likelihood.offset + terms
    # One dominant term must not make every possible background huge beside the noise that it leaves.
    basis = BackgroundBasis(problem, dispersion_ratio(family, likeliest_parameters(family, likelihood.offset), eta))
    centre = Centre(terms, np.zeros(len(basis.vectors)), likeliest_parameters(family, eta))
    for share in _SHARES_OF_THE_WAY:
        expanded = BackgroundProblem(problem, basis, centre, model)
        expanded.typical_model = model = improve(expanded, model) if improve else model
        if (better := expanded.better_centre()) is None:
            break
        centre = Centre(*(old + share * (new - old) for old, new in zip(centre, better, strict=True)))
    return expanded


class BackgroundProblem(Problem):
    """Its Bayes factors are against the forced terms with the background, and its modes are of whole effects.

    The whole effect of a model's column is its own coefficient plus its share of the background.
    """

    def __init__(self, plain: Problem, basis: BackgroundBasis, centre: Centre, typical_model: Model) -> None:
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

    def seconds_per_fit(self, k: Width) -> Width:
        return super().seconds_per_fit(k) + _SECONDS_PER_CELL * self.expansion.directions.size

    def _expand(self) -> None:
        likelihood, centre, vectors = self.family.likelihood, self._centre, self.basis.vectors
        assert isinstance(self.evidence, Background)
        score = centre.terms + centre.coordinates @ vectors
        point, eta = new_point(likelihood), likelihood.offset + score
        loglik = evaluate(likelihood, eta, point)
        stiffening = stiffening_at(likelihood, point, eta)
        curved = times_curvature(likelihood, point, stiffening, vectors)
        values, axes = np.linalg.eigh(curved @ vectors.T)
        rank, residual = padded(len(values)), point.rows[RESIDUAL, : likelihood.n]
        self._axes = np.pad(axes, ((0, 0), (0, rank - len(values))))
        information, slope = np.zeros(rank), residual + times_curvature(likelihood, point, stiffening, score[None])[0]
        information[: len(values)] = np.maximum(values, 0.0)
        variances, log_prior = self.evidence.variances()
        assert len(variances) == N_VARIANCES
        strength, directions = 1 + np.outer(variances, information), self._axes.T @ vectors
        self._weight = point.rows[WEIGHT, : likelihood.n]
        df, at_centre = self.family.n_bic * self.family.has_dispersion, (residual + slope) @ score / 2
        if len(centre.parameters):
            # Repeated rows would otherwise be taken to show that there is no noise at all.
            log_prior[(1 - 1 / strength).sum(axis=1) > _MOST_SPENT * len(self.study.outcome.weights)] = -np.inf
        self.expansion = Expansion(
            rank=rank,
            numbers=np.arange(max(rank, len(variances))),
            eta=eta,
            constant=loglik - at_centre,
            stiffening=stiffening,
            slope=slope,
            directions=directions,
            curved=self._axes.T @ curved,
            information=information,
            pull=directions @ slope,
            typical=centre.coordinates @ self._axes,
            variances=variances,
            posterior=variances[:, None] / strength,
            gain=(variances[:, None] / strength) @ (directions @ slope) ** 2 / 2,
            log_weights=log_prior - np.log(strength).sum(axis=1) / 2,
            misfit=np.zeros(len(variances)),
            df=df,
            level=at_centre - df * (1 - dispersion_ratio(self.plain.family, centre.parameters, eta)) / 2,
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
        search = ModeSearch(self.scorer, self.plain.family.likelihood.offset, columns)
        start = np.pad(batch.beta, (0, expansion.rank))
        for v, variance in enumerate(expansion.variances):
            start, value = search.mode(start, expansion.posterior[v])
            expansion.misfit[v:] = value - expansion.constant - search.quadratic_peak(expansion.posterior[v])
            information = expansion.information * (squares @ search.point.rows[WEIGHT, :n]) / at_centre
            relief = np.log1p(variance * expansion.information) - np.log1p(variance * information)
            expansion.log_weights[v] += relief.sum() / 2
            chances = self.fitted([self.typical_model]).variances[0, : v + 1]
            if chances[-1] < _NEGLIGIBLE * chances.max():
                break

    def better_centre(self) -> Centre | None:
        """The typical model's mode. None if that is near enough to the present centre."""
        batch, _ = self.fit_models([self.typical_model], SEARCH_TOLERANCE, lenient=True)
        if not math.isfinite(batch.log_bayes_factor[0]):
            return None
        expansion, likelihood = self.expansion, self.family.likelihood
        variance = batch.variances[0] @ expansion.posterior
        search = ModeSearch(self.scorer, self.plain.family.likelihood.offset, batch.columns)
        mode, _ = search.mode(np.append(batch.beta, expansion.typical), variance)
        terms, coordinates = mode[: len(batch.beta)] @ likelihood.x[batch.columns], mode[len(batch.beta) :]
        eta = self.plain.family.likelihood.offset + terms + coordinates @ expansion.directions
        parameters = self._better_parameters(eta, variance)
        change = abs(math.log(total_weight(self.plain.family, parameters, expansion.eta) / self._weight.sum()))
        distance = math.sqrt(np.average((eta - expansion.eta) ** 2, weights=likelihood.prior_weight))
        if distance * math.sqrt(likelihood.prior_weight.sum()) < _SETTLED and change < _SETTLED_PARAMETERS:
            return None
        return Centre(terms, self._axes @ coordinates, parameters)

    def _better_parameters(self, eta: Floats, variance: Floats) -> Floats:
        """By a step of EM, in which one standard deviation along every direction stands for the background's doubt.

        That doubt shrinks with a scale that is still too large, and allowing for it saves most of the steps.
        """
        left = 1 - min(float(variance @ self.expansion.information) / self.family.n_bic, _MOST_SPENT)
        ratio = dispersion_ratio(self.plain.family, self._centre.parameters, eta)
        doubt = np.sqrt(variance * min(ratio / left, 1.0)) @ self.expansion.directions
        return np.mean([likeliest_parameters(self.plain.family, eta + sign * doubt) for sign in (1, -1)], axis=0)

    def given(self, columns: Ints, variances: Floats) -> Conditional:
        """For models by columns, with each model's posterior of V."""
        size = max(1, _CELLS_AT_ONCE // (self.family.likelihood.n * (columns.shape[1] + 1)))
        parts = [self._given(columns[at : at + size], variances[at : at + size]) for at in range(0, len(columns), size)]
        return Conditional(*map(np.concatenate, zip(*parts, strict=True)))

    def _given(self, columns: Ints, variances: Floats) -> Conditional:
        expansion, variance = self.expansion, variances @ self.expansion.posterior
        coupling, information, prior = blocks(self.scorer, columns)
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
        return beta + found.shares, np.linalg.cholesky(root @ root.mT + found.doubt).astype(float)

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
