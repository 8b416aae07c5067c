"""How well one model fits its rows, and how well it predicts a row that was left out."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bayesift.arrays import Floats, Ints, Model
from bayesift.assess.folds import Folds, narrowed, partial_likelihood_gain, reweighted
from bayesift.data.outcomes.groups import shared_group
from bayesift.data.study import Response, Study, Survival
from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES, GLM_FAMILIES
from bayesift.inference.hazard import Deaths
from bayesift.inference.mixture import Mixture
from bayesift.inference.noise import DRAWS
from bayesift.inference.state import State
from bayesift.scores.problem import Problem

if TYPE_CHECKING:
    from bayesift.scores.modes import Mode

SCORES = ("min_deviance", "median_deviance", "log_score")
MANY_ROWS = 100_000
_GROUP_FOLDS = 5
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


def kept_scores(state: State, model: Model) -> Floats:
    return state.once(
        ("scoring", model), "Scoring this model", lambda analysis: scores(analysis.expected_problem, model)
    )


def scores(problem: Problem, model: Model) -> Floats:
    """The values named in SCORES. A deviance is -2 times the log likelihood."""
    study, modes = problem.study, problem.modes(model)
    columns, flat = modes[0].columns, int(FAMILIES[study.family].has_intercept)
    count = int(np.clip(2e8 // study.x.shape[1], 200, DRAWS))
    mixture = Mixture.of_model(problem, model)
    drawn = mixture.draws.values[:count]
    beta = drawn[:, flat:] / problem.sd[columns]
    deviance = -2 * problem.log_likelihood(columns, beta, drawn[:, 0] if flat else None, dispersion_of(modes))
    if isinstance(study.outcome, Response) and shared_group(study.outcome) is not None:
        log_score = _by_whole_groups(problem, model)
    elif flat:
        exact = np.column_stack([drawn[:, 0], beta]) if len(mixture.exact_rows) else None
        left_out = np.array([leave_one_out(problem, mode, exact) for mode in modes])
        # Over a mixture, leaving a row out takes the harmonic mean of its densities.
        by_row = -special.logsumexp(-left_out, b=np.array([[mode.weight] for mode in modes]), axis=0)
        log_score = float(np.average(by_row, weights=study.outcome.weights))
    else:
        log_score = _cross_validated(problem, model)
    return np.array([deviance.min(), np.median(deviance), log_score])


def dispersion_of(modes: list[Mode]) -> float | None:
    return None if modes[0].dispersion is None else sum(mode.weight * (mode.dispersion or 0) for mode in modes)


def leave_one_out(problem: Problem, mode: Mode, draws: Floats | None = None) -> Floats:
    """Each row's log predictive density given the others, by taking its share out of the Laplace approximation.

    That approximation fails for rows about which the posterior is loose and one-sided, such as a group without events.
    Given exact `draws`, they get the harmonic mean of their densities, unless one row alone holds the posterior in.
    """
    study, outcome = problem.study, problem.study.outcome
    assert isinstance(outcome, Response)
    x = np.vstack([np.ones(len(outcome.y)), study.x[mode.columns] - problem.centre[mode.columns, None]])
    eta = mode.mean @ x + (0 if outcome.offset is None else outcome.offset)
    variance = np.maximum(np.einsum("in,in->n", mode.covariance @ x, x), 1e-300)
    family, dispersion = GLM_FAMILIES[outcome.family], mode.dispersion or 1.0
    if (exact := family.exact_left_out(outcome, eta, variance, dispersion, mode.df)) is not None:
        return exact
    slope, curvature = family.derivatives(outcome, eta, dispersion)
    left = np.maximum(1 - curvature * variance, 1e-6)
    total = np.full(len(eta), -np.inf)
    # The nodes follow the posterior with the row in it, which is where the integrand lies.
    for node, weight in zip(_NODES, _NODE_WEIGHTS / _NODE_WEIGHTS.sum(), strict=True):
        away = node + np.sqrt(variance) * slope / left
        ratio = 0.5 * (np.log(left) + node**2 - left * away**2)
        density = family.log_density(outcome, eta + node * np.sqrt(variance), dispersion)
        total = np.logaddexp(total, np.log(weight) + ratio + density)
    if draws is not None and len(loose := np.flatnonzero((variance > 1) & (left > 0.5))):
        trials = None if outcome.trials is None else outcome.trials[loose]
        rows, inverse = replace(outcome, y=outcome.y[loose], trials=trials), np.full(len(loose), -np.inf)
        for some in np.array_split(draws - mode.mean, 20):
            density = family.log_density(rows, eta[loose] + some @ x[:, loose], dispersion)
            inverse = np.logaddexp(inverse, special.logsumexp(-density, axis=0))
        total[loose] = np.log(len(draws)) - inverse
    return total


def _by_whole_groups(problem: Problem, model: Model) -> float:
    """For clusters or matched sets: what those left out add to the log likelihood at the others' estimate, per row."""
    study = narrowed(problem.study, model or (0,))
    folds, terms, gain = Folds(study, _GROUP_FOLDS, seed=0), tuple(range(len(model))), 0.0
    whole = Problem(study, problem.evidence)
    for held in filter(np.any, map(folds.held_out, range(folds.count))):
        if (rest := reweighted(study, study.outcome.weights - held)).n_events == 0:
            return np.nan
        try:
            part = Problem(rest, problem.evidence)
            modes = part.modes(terms)
        except InputError:
            return np.nan
        columns, mean = modes[0].columns, np.sum([mode.weight * mode.mean for mode in modes], axis=0)
        beta = mean[len(mean) - len(columns) :]
        for sign, rows in ((1, whole), (-1, part)):
            moved = beta @ (rows.centre - part.centre)[columns]
            intercept = mean[:1] + moved if len(mean) > len(beta) else None
            gain += sign * rows.log_likelihood(columns, beta[None], intercept, dispersion_of(modes))[0]
    return gain / study.n_rows


def _cross_validated(problem: Problem, model: Model) -> float:
    """The folds depend on the rows alone, so that fits of the same rows share them."""
    study, ties = narrowed(problem.study, model), problem.ties
    folds = Folds(study, 10 if study.x.shape[1] <= MANY_ROWS else 3, seed=0)
    pieces, rows = _in_periods(study)
    whole = Deaths(pieces, ties)

    def gain(fold: int) -> float:
        weights = study.outcome.weights - folds.held_out(fold)
        part, score = reweighted(study, weights), np.zeros(len(rows))
        if not part.n_events:
            return np.nan
        if model:
            try:
                score = _mean_score(Problem(part, problem.evidence, ties), study.x[:, rows], pieces.time)
            except InputError:
                return np.nan
        return partial_likelihood_gain(whole, Deaths(_in_periods(part)[0], ties), weights[rows] > 0, score)

    return sum(map(gain, range(folds.count))) / whole.sets.deaths.sum()


def _in_periods(study: Study) -> tuple[Survival, Ints]:
    """The follow-up, split wherever effects change, and the row of each piece."""
    assert isinstance(study.outcome, Survival)
    if study.terms.periods is None:
        return study.outcome, np.arange(study.x.shape[1])
    episodes = study.terms.periods.split(study.outcome)
    return episodes.outcome, episodes.row


def _mean_score(problem: Problem, x: Floats, times: Floats) -> Floats:
    """The posterior mean log hazard under the Cox model with every term, for the rows of `x` at these times."""
    terms = problem.study.terms
    modes = problem.modes(tuple(range(len(terms.names))))
    columns = modes[0].columns
    centred = x[columns] - problem.centre[columns, None]
    if terms.periods:
        centred[terms.varying[columns]] *= terms.periods.trend_at(times)
    return sum(mode.weight * mode.mean for mode in modes) @ centred
