"""The score behind a chart, and the risk that goes with each of its values.

A model's risk is a mean over its draws, so it is not quite a function of the mean coefficients: where a coefficient is
very uncertain, it is far from one. Where causes compete or effects change with time, it is no function of any one
linear predictor. So the score is the sum of terms that follows the model's own risks most closely.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.inference.draws import Design
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.prediction.rows import Rows

_SCORES = np.linspace(-30, 30, 601)
"""A risk is turned back into a score by interpolating between these."""
_LEAST_SURVIVAL = 1e-12


@dataclass(frozen=True)
class RiskScale:
    """Turns a score, which is 0 for the average patient, into a risk."""

    uncertainty: float = 0.0
    """The typical standard deviation of a patient's score, with any GLM's clusters, over which the risk is averaged."""
    profiles: tuple[Floats, ...] = ()
    """Where no one linear predictor fixes the risk, a score has the mean risk of a few typical patients. For each cause
    there are then two rows: how far its design columns move with one unit of the score, and with one standard deviation
    of what most sets apart the hazards of patients who have the same score."""

    def risks(self, predictor: Predictor, scores: Floats, times: Floats | None) -> Floats:
        """By scores, strata and times. For a yes/no outcome there is one stratum and one time."""
        strata = np.arange(len(predictor.record.encoder.strata_levels))
        nodes, weights = np.polynomial.hermite_e.hermegauss(3 if self.profiles else 5)
        if self.profiles and times is not None:
            distinct, which = np.unique(scores, return_inverse=True)
            score, stratum, rest = (axis.ravel() for axis in np.meshgrid(distinct, strata, nodes, indexing="ij"))
            average = predictor.average_rows(stratum.astype(np.int64))
            designs = tuple(
                Design(design.x + slopes[:, cause.columns].T @ np.array([score, rest]))
                for design, cause, slopes in zip(average.designs, predictor.causes, self.profiles, strict=True)
            )
            found = predictor.risks(replace(average, designs=designs), times, None)[0]
            return np.average(found.reshape(len(distinct), len(strata), len(nodes), -1), 2, weights)[which]
        spread = scores[:, None, None, None] + self.uncertainty * nodes
        if times is None:
            risks = predictor.record.regression.link.inverse(predictor.event.mixture.draws.mean[0] + spread)
        else:
            survival = 1 - predictor.risks(predictor.average_rows(strata), times, None)[0, :, :, None]
            risks = 1 - _survival_at_ratio(survival, np.exp(np.minimum(spread, 300)), predictor.event.cluster_size)
        return risks @ weights / weights.sum()


def _survival_at_ratio(survival: Floats, hazard_ratio: Floats, frailty: float) -> Floats:
    """From a patient's survival, averaged over gamma frailties of this size, that of a patient with another hazard."""
    if not frailty:
        return survival**hazard_ratio
    return (1 + (np.maximum(survival, _LEAST_SURVIVAL) ** -(frailty**2) - 1) * hazard_ratio) ** -(frailty**-2)


class Score(NamedTuple):
    terms: Model
    coefficients: Floats
    """By the event's design columns."""
    at_centre: float
    """The score of a patient who has the mean of every column."""
    scale: RiskScale


def closest_score(
    predictor: Predictor, rows: Rows, x: Floats, weights: Floats, times: Floats | None
) -> tuple[Score, Floats]:
    """The score, and the model's risks by rows and times. `x` has all the event's design columns for the `rows`."""
    record, event = predictor.record, predictor.event
    read = {name for cause in predictor.causes for name in cause.record.names(cause.terms)}
    names = enumerate(record.terms.names)
    terms = tuple(term for term, name in names if name in read and record.terms.kinds.get(term) != "varying")
    columns = record.columns_of(terms)
    sd = np.where(record.sd[columns] > 0, record.sd[columns], 1.0)
    standard, start = (x[columns].T - record.centre[columns]) / sd, event.of_columns(columns).mean(axis=0) * sd

    risks = predictor.responses(rows, None)[0, :, None] if times is None else predictor.risks(rows, times, None)[0]
    scale, curves = RiskScale(), -np.expm1(-np.exp(_SCORES))[:, None, None]
    if predictor.is_proportional:
        variance = np.median(predictor.linear_predictor(rows).spread.var(axis=1))
        scale = RiskScale(float(np.sqrt(variance + (event.cluster_size**2 if times is None else 0))))
        curves = scale.risks(predictor, _SCORES, times)
    curves = np.broadcast_to(curves, (len(_SCORES), len(record.encoder.strata_levels), risks.shape[1]))

    # This is least squares within each stratum and time, on what the mean coefficients leave of the right score.
    products, means, masses = np.zeros((len(columns) + 1, len(columns) + 1)), [], []
    for stratum, time in np.ndindex(curves.shape[1:]):
        own, curve = (rows.stratum == stratum) & ~np.isnan(risks[:, time]), curves[:, stratum, time]
        target = np.interp(risks[own, time], curve, _SCORES)
        # Each row counts as much as an error in its score would move its risk.
        mass = weights[own] * np.interp(target, _SCORES, np.gradient(curve)) ** 2
        if mass.sum() > 0:
            both = np.column_stack([standard[own], target - standard[own] @ start])
            means.append(np.average(both, axis=0, weights=mass))
            masses.append(mass.sum())
            products += ((both - means[-1]).T * mass) @ (both - means[-1])
    correction = np.linalg.lstsq(products[:-1, :-1], products[:-1, -1], rcond=1e-10)[0]
    coefficients = np.zeros(len(record.sd))
    coefficients[columns] = (start + correction) / sd
    if not predictor.is_proportional:
        profiles = _profiles(predictor, rows, standard @ (start + correction), weights / weights.sum())
        return Score(terms, coefficients, 0.0, RiskScale(profiles=profiles)), risks
    at_centre = np.average(means, axis=0, weights=masses) @ np.append(-correction, 1) if masses else 0.0
    return Score(terms, coefficients, float(at_centre), scale), risks


def _profiles(predictor: Predictor, rows: Rows, score: Floats, shares: Floats) -> tuple[Floats, ...]:
    causes = list(zip(predictor.causes, (design.x for design in rows.designs), strict=True))
    on_score, first_and_last = shares * score / max(float(shares @ score**2), 1e-300), (0.0, np.inf)
    hazards = np.array([cause.mean_predictor(x, np.array([time])) for cause, x in causes for time in first_and_last])
    left = hazards - np.outer(hazards @ on_score, score)
    variances, axes = np.linalg.eigh((left * shares) @ left.T)
    on_rest = shares * (axes[:, -1] @ left) / np.sqrt(max(variances[-1], 1e-12))
    profiles = tuple(np.zeros((2, len(cause.record.sd))) for cause, _ in causes)
    for (cause, x), slopes in zip(causes, profiles, strict=True):
        slopes[:, cause.columns] = np.array([on_score, on_rest]) @ (x.T - cause.record.centre[cause.columns])
    return profiles
