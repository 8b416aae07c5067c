"""Cox regression: its risk sets, the kernels that sum over them, its prior's weights, and effects by period."""

from __future__ import annotations

import numpy as np
from scipy import special

from bayesift.arrays import Floats, Ints
from bayesift.data.outcomes.survival import SurvivalColumns
from bayesift.data.study import OutcomeRule, Survival
from bayesift.families import poisson
from bayesift.families.base import PARTIAL, BoundFamily, Likelihood, RiskTable, lay_out
from bayesift.families.cox import kernels
from bayesift.families.cox.risk_sets import RiskSets, tie_nodes
from bayesift.families.cox.weights import prior_weights
from bayesift.families.family import Family, LikelihoodOptions
from bayesift.families.links import IDENTITY
from bayesift.runtime.simd import LANES, padded

_LEAST_FRAILTY = 1e-12


class Cox(Family[Survival]):
    name = "cox"
    title = "Cox regression"
    models = "Cox proportional hazards models"
    link = IDENTITY
    ratio = "hazard ratio"
    from_score = "the score is the log hazard relative to the average patient"
    scarce = "events"
    has_baseline = True
    cluster_effect = "gamma frailty"

    @property
    def outcome_rule(self) -> OutcomeRule:
        return OutcomeRule(self.name, "survival", SurvivalColumns)

    def bind(self, outcome: Survival, options: LikelihoodOptions) -> BoundFamily:
        return partial_likelihood(outcome, options.ties, prior_weights(outcome, options.baseline))

    def cluster_effects(self, size: float, shares: Floats) -> Floats:
        """The logarithms of gamma frailties with a mean of 1."""
        return np.log(np.maximum(special.gammaincinv(size**-2, shares) * size**2, _LEAST_FRAILTY))


def partial_likelihood(outcome: Survival, ties: str, prior_weight: Floats) -> BoundFamily:
    """The outcome's risk sets, laid out as `cox/kernels.py` explains."""
    sets = RiskSets.of(outcome)
    sizes = np.diff(sets.starts)
    blocks = np.concatenate([[0], np.cumsum(-(-sizes // LANES) * LANES)])
    n = int(blocks[-1])
    place = np.arange(len(sets.order)) + np.repeat(blocks[:-1] - sets.starts[:-1], sizes)
    rows = np.full(n, -1)
    rows[place] = sets.order
    carry = np.ones(n // LANES + 1)
    carry[blocks // LANES] = 0.0
    by_entry = np.arange(n)
    if sets.by_entry is not None:
        place_of_row = np.empty_like(place)
        place_of_row[sets.order] = place
        by_entry[place] = place_of_row[sets.by_entry]

    def sum_before(stop: Ints) -> Ints:
        return np.where(stop > sets.starts[sets.stratum], place[stop - 1], n)

    last, not_entered = sum_before(sets.end), sum_before(sets.entered)
    grouped = (not_entered < n) | (sets.deaths > 1)
    lone_deaths = np.zeros(n)
    lone_deaths[last[~grouped]] = 1.0
    node_starts, (fractions, masses) = tie_nodes(sets.deaths[grouped], ties == "efron")
    before_deaths, delayed = sum_before(sets.first_death)[grouped], bool((not_entered < n).any())
    needed = np.zeros(2 * n + 1 if delayed else n + 1, dtype=bool)
    needed[np.concatenate([last, before_deaths, [n], n + 1 + not_entered[not_entered < n]])] = True
    # Rows past the last needed one write to one more slot, and the kernel takes slots in pairs.
    n_slots = padded(int(needed.sum()) + 1, 2)
    slot_rows = np.full(n_slots, n)
    slot_rows[: needed[:n].sum()] = np.flatnonzero(needed[:n])
    table = RiskTable(
        carry=carry,
        lone_deaths=lone_deaths,
        n_groups=grouped.sum(),
        last=last[grouped],
        before_deaths=before_deaths,
        not_entered=not_entered[grouped],
        node_starts=node_starts,
        fractions=fractions,
        masses=masses,
        delayed=delayed,
        by_entry=by_entry,
        slots=LANES * (np.cumsum(needed) - needed),
        n_slots=n_slots,
        slot_rows=slot_rows,
    )
    likelihood = Likelihood(
        n=n,
        prior_weight=lay_out(prior_weight / prior_weight.sum(), rows),
        offset=np.zeros(n),
        y=lay_out(outcome.weights * outcome.event, rows),
        count=lay_out(outcome.weights, rows),
        evaluate=kernels.evaluate,
        curve=kernels.curve,
        inform=kernels.inform,
        buffer_width=LANES * n_slots,
        risk_sets=table,
    )
    events, frequency = float(sets.deaths.sum()), lay_out(outcome.weights * _share_of_subject(outcome), rows)
    units = round(frequency.sum())
    return BoundFamily(
        likelihood,
        rows,
        blocks,
        frequency,
        cases=likelihood.y,
        controls=likelihood.count,
        n_units=units,
        n_bic=events,
        n_scarce=events,
        row_gain=poisson.row_gain,
        tie=PARTIAL,
        in_time=True,
    )


def _share_of_subject(outcome: Survival) -> Floats | float:
    """A subject counts once, however finely the follow-up is split."""
    if outcome.subject is None or outcome.entry is None:
        return 1.0
    length = outcome.time - outcome.entry
    return length / np.bincount(outcome.subject, length)[outcome.subject]
