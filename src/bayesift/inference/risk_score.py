"""One score to stand for a risk that is no function of a single linear predictor.

That is so where causes compete, or effects change with time. The score is then the sum of terms that best follows the
risk on the complementary log-log scale, and a total is given the mean risk of a few typical patients with that score.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.study import Study, Survival
from bayesift.inference.risk import RiskPredictor


class RiskScore(NamedTuple):
    terms: Model
    coefficients: Floats
    """By the event's design columns."""
    profiles: tuple[Floats, ...]
    """For each cause, two rows: how far its design columns move with one unit of the score, and with one standard
    deviation of what most sets apart the hazards of patients who have the same score."""


def risk_score(risk: RiskPredictor, study: Study, rows: Ints, model: Floats) -> RiskScore:
    """`model` has the risks of these rows of the study at several times."""
    assert isinstance(study.outcome, Survival)
    record, weights, strata = risk.event.record, study.outcome.weights[rows], study.outcome.stratum[rows]
    read = {name for cause in risk.causes for name in cause.record.names(cause.terms)}
    names = enumerate(record.terms.names)
    terms = tuple(term for term, name in names if name in read and record.terms.kinds.get(term) != "varying")
    columns = record.columns_of(terms)
    sd = np.where(record.sd[columns] > 0, record.sd[columns], 1.0)
    x = (study.x[np.ix_(columns, rows)].T - record.centre[columns]) / sd
    products = np.zeros((len(columns) + 1, len(columns) + 1))
    for at_one_time in model.T:
        hazard = -np.log1p(-np.clip(np.nan_to_num(at_one_time), 1e-12, 1 - 1e-12))
        # Each row counts as much as an error in its score would move its risk.
        mass, both = weights * (hazard * np.exp(-hazard)) ** 2, np.column_stack([x, np.log(hazard)])
        for stratum in np.unique(strata):
            own = strata == stratum
            centred = both[own] - np.average(both[own], axis=0, weights=mass[own])
            products += (centred.T * mass[own]) @ centred
    beta = np.linalg.lstsq(products[:-1, :-1], products[:-1, -1], rcond=1e-10)[0]
    coefficients = np.zeros(len(record.sd))
    coefficients[columns] = beta / sd
    return RiskScore(terms, coefficients, _profiles(risk, designs_of(risk, rows), x @ beta, weights / weights.sum()))


def _profiles(risk: RiskPredictor, designs: list[Floats], score: Floats, shares: Floats) -> tuple[Floats, ...]:
    on_score, first_and_last = shares * score / max(float(shares @ score**2), 1e-300), (0.0, np.inf)
    hazards = np.array(
        [
            cause.standardised_at(x, np.array([time])) @ cause.mixture.draws.mean()
            for cause, x in zip(risk.causes, designs, strict=True)
            for time in first_and_last
        ]
    )
    left = hazards - np.outer(hazards @ on_score, score)
    variances, axes = np.linalg.eigh((left * shares) @ left.T)
    on_rest = shares * (axes[:, -1] @ left) / np.sqrt(max(variances[-1], 1e-12))
    profiles = tuple(np.zeros((2, len(cause.record.sd))) for cause in risk.causes)
    for cause, x, slopes in zip(risk.causes, designs, profiles, strict=True):
        slopes[:, cause.columns] = np.array([on_score, on_rest]) @ (x.T - cause.record.centre[cause.columns])
    return profiles


def designs_of(risk: RiskPredictor, rows: Ints) -> list[Floats]:
    """Each cause's columns for some of the rows that were analysed."""
    return [cause.state.data("This chart").study.x[np.ix_(cause.columns, rows)] for cause in risk.causes]


def risks_of_scores(risk: RiskPredictor, profiles: tuple[Floats, ...], scores: Floats, times: Floats) -> Floats:
    """By scores, strata and times."""
    distinct, which = np.unique(scores, return_inverse=True)
    n_strata = len(risk.event.record.encoder.strata_levels)
    nodes, weights = np.polynomial.hermite_e.hermegauss(3)
    score, stratum, rest = (axis.ravel() for axis in np.meshgrid(distinct, range(n_strata), nodes, indexing="ij"))
    designs = [
        cause.record.centre[cause.columns, None] + slopes[:, cause.columns].T @ np.array([score, rest])
        for cause, slopes in zip(risk.causes, profiles, strict=True)
    ]
    found = risk.curves(designs, stratum, times, None)[0].reshape(len(distinct), n_strata, len(nodes), len(times))
    return np.average(found, axis=2, weights=weights)[which]
