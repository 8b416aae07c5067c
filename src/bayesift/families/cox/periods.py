"""The Cox likelihood where effects change with time.

Each row is repeated for the periods that it lives through, and each period is a stratum of its own, so no row enters
late that did not already. The repeats share their row's weight in the prior, and columns are still centred within the
user's strata. So a model without a changing effect has exactly the evidence that it has without the periods.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.data.outcomes.periods import Episodes, Periods
from bayesift.data.study import Study, Survival
from bayesift.families.base import BoundFamily, lay_out
from bayesift.families.columns import Columns
from bayesift.families.cox import Cox, partial_likelihood
from bayesift.families.family import LikelihoodOptions


class CoxByPeriod(Cox):
    def __init__(self, periods: Periods) -> None:
        self.periods = periods

    def bind(self, outcome: Survival, options: LikelihoodOptions) -> BoundFamily:
        whole, episodes, count = super().bind(outcome, options), self.periods.split(outcome), len(self.periods.trend)
        row, share = episodes.row, _shares(outcome, episodes)
        # Within a stratum, the likelihood's rows run from the latest time to the earliest.
        stratum = outcome.stratum[row] * count + (count - 1 - episodes.period)
        entry = None if outcome.entry is None else outcome.entry[row]
        layered = replace(episodes.outcome, stratum=stratum, entry=entry, subject=None)
        prior_weight, frequency = np.zeros((2, len(outcome.time) + 1))
        prior_weight[whole.rows], frequency[whole.rows] = whole.likelihood.prior_weight, whole.frequency
        family = partial_likelihood(layered, options.ties, prior_weight[row] * share)
        return replace(
            family,
            rows=np.append(row, -1)[family.rows],
            blocks=np.append(family.blocks[:-1:count], family.blocks[-1]),
            frequency=lay_out(frequency[row] * share, family.rows),
            n_units=whole.n_units,
        )


def trend_by_row(study: Study, family: BoundFamily) -> Floats:
    """For each of the likelihood's rows. A row's first repeat is its last period, and the others go back from there."""
    periods, rows = study.terms.periods, family.rows
    if periods is None:
        return np.zeros(len(rows))
    last_period = np.searchsorted(periods.cuts, study.follow_up.time)[rows]
    period = last_period - pd.Series(rows).groupby(rows).cumcount().to_numpy()
    return np.array(periods.trend)[np.maximum(period, 0)] * (rows >= 0)


def with_trend(study: Study, family: BoundFamily, facts: Columns) -> Columns:
    """Multiplies the changing effects' columns of the likelihood by the trend, and standardises them again."""
    likelihood, trend, blocks = family.likelihood, trend_by_row(study, family), family.blocks
    weight, block = likelihood.prior_weight, np.repeat(np.arange(len(blocks) - 1), np.diff(blocks))
    for column in np.flatnonzero(study.terms.varying):
        x = likelihood.x[column] * trend
        means = np.bincount(block, weight * x) / np.maximum(np.bincount(block, weight), 1e-300)
        x -= means[block] * (family.rows >= 0)
        size = np.sqrt(weight @ x**2)
        likelihood.x[column] = x = x / (size or 1.0)
        facts.scale[column] *= size
        facts.skew[column], facts.separates[column] = weight @ np.abs(x * x * x), 0.0
    return facts


def _shares(outcome: Survival, episodes: Episodes) -> Floats:
    """Each episode's part of its row's hazard under the null model."""
    curve, parts = outcome.kaplan_meier(), episodes.outcome
    assert parts.entry is not None
    hazard = np.append(0.0, np.cumsum(curve.leaving / np.maximum(curve.at_risk, 1)))
    start, end = hazard[np.searchsorted(curve.times, [parts.entry, parts.time], side="right")]
    own = end - start + 1e-12
    return own / np.bincount(episodes.row, own)[episodes.row]
