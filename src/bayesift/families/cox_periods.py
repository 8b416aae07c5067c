"""The Cox likelihood where effects change with time.

Each row is repeated for the periods that it lives through, and each period is a stratum of its own, so no row enters
late that did not already. The repeats share their row's weight in the prior, and columns are still centred within the
user's strata. So a model without a changing effect has exactly the evidence that it has without the periods.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.outcomes.follow_up import ProductLimit
from bayesift.data.outcomes.periods import Episodes, Periods
from bayesift.data.study import Survival
from bayesift.families.base import BoundFamily, lay_out


def by_period(
    outcome: Survival,
    periods: Periods,
    prior_weight: Floats,
    frequency: Floats,
    bind: Callable[[Survival, Floats, Floats], BoundFamily],
) -> BoundFamily:
    """`bind` lays out an outcome, given its rows' weights in the prior and in the columns' means."""
    episodes, count = periods.split(outcome), len(periods.trend)
    row, share = episodes.row, _shares(outcome, episodes)
    # Within a stratum, the likelihood's rows run from the latest time to the earliest.
    stratum = outcome.stratum[row] * count + (count - 1 - episodes.period)
    layered = replace(episodes.outcome, stratum=stratum, entry=None if outcome.entry is None else outcome.entry[row])
    family = bind(layered, prior_weight[row] * share, frequency[row] * share)
    return replace(
        family,
        rows=np.append(row, -1)[family.rows],
        blocks=np.append(family.blocks[:-1:count], family.blocks[-1]),
        trend=lay_out(np.array(periods.trend)[episodes.period], family.rows),
    )


def _shares(outcome: Survival, episodes: Episodes) -> Floats:
    """Each episode's part of its row's hazard under the null model."""
    curve, parts = ProductLimit.of_events(outcome), episodes.outcome
    assert parts.entry is not None
    hazard = np.append(0.0, np.cumsum(curve.leaving / np.maximum(curve.at_risk, 1)))
    start, end = hazard[np.searchsorted(curve.times, [parts.entry, parts.time], side="right")]
    own = end - start + 1e-12
    return own / np.bincount(episodes.row, own)[episodes.row]
