"""One score to stand for a risk that is no function of a single linear predictor.

That is so where causes compete, or effects change with time. The score is then the sum of terms that best follows the
risk on the complementary log-log scale, and a total is given the risk of the typical patient who has that score.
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
    """For each cause, how far each of its design columns typically moves with one unit of the score."""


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
    coefficients, score, profiles = np.zeros(len(record.sd)), x @ beta, []
    coefficients[columns] = beta / sd
    for cause, design in zip(risk.causes, designs_of(risk, rows), strict=True):
        profiles.append(slopes := np.zeros(len(cause.record.sd)))
        away = design - cause.record.centre[cause.columns, None]
        slopes[cause.columns] = away @ (weights * score) / max(weights @ score**2, 1e-300)
    return RiskScore(terms, coefficients, tuple(profiles))


def designs_of(risk: RiskPredictor, rows: Ints) -> list[Floats]:
    """Each cause's columns for some of the rows that were analysed."""
    return [cause.state.data("This chart").study.x[np.ix_(cause.columns, rows)] for cause in risk.causes]


def risks_of_scores(risk: RiskPredictor, profiles: tuple[Floats, ...], scores: Floats, times: Floats) -> Floats:
    """By scores, strata and times."""
    distinct, which = np.unique(scores, return_inverse=True)
    n_strata = len(risk.event.record.encoder.strata_levels)
    designs = [
        cause.record.centre[cause.columns, None] + np.outer(slopes[cause.columns], distinct.repeat(n_strata))
        for cause, slopes in zip(risk.causes, profiles, strict=True)
    ]
    found = risk.curves(designs, np.tile(np.arange(n_strata), len(distinct)), times, None)[0]
    return found.reshape(len(distinct), n_strata, len(times))[which]
