"""Rows in clusters that share an effect: any family's likelihood, with those effects integrated out.

The standard deviation of the effects, their size, is maximised at every value of the linear predictor. So each model
has its own, and one that lacks a true term between clusters pays for the larger size that it needs.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import sparse

from bayesift.arrays import Floats, Ints
from bayesift.data.outcomes.base import Outcome
from bayesift.errors import InputError
from bayesift.families.base import (
    FRAILTY,
    PARTIAL,
    RANDOM_INTERCEPTS,
    WEIGHT,
    BoundFamily,
    ClusterEffects,
    Dispersion,
    Estimates,
    Likelihood,
    Point,
    RowGroups,
    evaluate,
    lay_out,
    new_point,
)
from bayesift.families.clusters import frailty, newton, random_intercepts
from bayesift.families.family import Family, LikelihoodOptions, three_digits
from bayesift.messages import Message, say
from bayesift.runtime.simd import LANES, padded

_QUADRATIC, _NEARLY_NORMAL, _LOPSIDED = (2, 2), (2, 5), (4, 9)
"""The terms and nodes that random intercepts need, by the form of their posteriors."""
_LOPSIDED_FROM = 0.75
"""The effects' typical posterior standard deviation in the null model, from which a normal shape biases estimates."""
_MANY_CLUSTERS = 300
"""With more that are well known, doubt about their size widens no interval by as much as 1%."""
_COLUMNS_AT_ONCE = 256
_MOST_LOST = 0.9
"""The share of a coefficient's information that doubt about the family's own parameters may take."""


@dataclass(frozen=True, kw_only=True)
class ClusteredFamily(BoundFamily):
    plain: BoundFamily
    level: float = 0.0
    unit: float = 1.0
    """The kernels see a Gaussian response less `level`, over `unit`."""

    @property
    def unit_of_score(self) -> float:
        return self.unit

    def effects_at(self, score: Floats, by_period: Floats | float = 0.0) -> ClusterEffects:
        point = self._point(lay_out((score - self.level) / self.unit - (self.intercept or 0.0), self.rows) + by_period)
        real, by_row = self.rows >= 0, np.empty(len(score))
        by_row[self.rows[real]] = point.by_group[newton.EFFECT, self.likelihood.groups.of_row[real]]
        return ClusterEffects(self.unit * float(point.by_group[newton.SIZE, 0]), self.unit * by_row)

    def log_design_effects(self, pilot: Callable[[], tuple[Ints, Floats]], precision: float) -> Floats:
        columns, beta = pilot()
        x, point = self.likelihood.x[:-1], self._point(beta @ self.likelihood.x[columns])
        weight, (own, trust) = point.rows[WEIGHT, : self.likelihood.n], self._information_and_trust(point)
        parts = []
        for block in np.array_split(x, 1 + len(x) // _COLUMNS_AT_ONCE):
            means = self._means(point, block)
            within = np.maximum(np.einsum("jn,jn,n->j", block, block, weight) - own @ means**2, 0)
            parts.append([within + mass @ _centred(means, mass) ** 2 for mass in (own, own * (1 - trust))])
        independent, clustered = np.hstack(parts)
        return np.log((precision + independent) / (precision + clustered))

    def widened(self, columns: Ints, beta: Floats, root: Floats) -> Floats:
        """A few clusters leave their size in doubt, and terms that vary between them use up degrees of freedom.

        The part of the covariance that comes from the clusters grows to the variance of the t distribution.
        """
        root = root.copy()
        for mode in range(len(root) if root.size else 0):
            x = self.likelihood.x[columns[mode]]
            point = self._point(beta[mode] @ x)
            trust = self._information_and_trust(point)[1]
            if trust @ trust > _MANY_CLUSTERS or not trust.any():
                break
            means = self._means(point, x)
            if self.intercept is None:
                means = _centred(means, trust)
            between = (means * (trust / point.by_group[newton.SIZE, 0])[:, None]) @ root[mode]
            shares = between.T @ between
            spent = np.trace(shares) + (self.intercept is None)
            growth = (spent + 2) / max(trust @ trust - spent - 3, 2)
            root[mode] = root[mode] @ np.linalg.cholesky(np.eye(len(x)) + growth * shares)
        return root

    def _coupling(self, point: Point) -> tuple[Floats, Floats]:
        """The inner likelihood's, summed over the nodes, less what the clusters' effects take up by following."""
        n, groups, count = self.likelihood.n, self.likelihood.groups, self.likelihood.n_nuisance
        coupling = point.inner.coupling[:, : groups.inner.n].reshape(count, -1, n).sum(axis=1)
        totals = np.array([np.bincount(groups.of_row, row, groups.count + 1)[:-1] for row in coupling])
        own, trust = self._information_and_trust(point)
        follows = totals * trust / own
        coupling -= point.rows[WEIGHT, :n] * np.pad(follows, ((0, 0), (0, 1)))[:, groups.of_row]
        return coupling, point.inner.information[:, :count] - follows @ totals.T

    def _with_doubt(self, root: Floats, pull: Floats) -> Floats:
        """The clusters' information takes the family's own parameters as known."""
        shares, axes = np.linalg.eigh((pull @ root).T @ (pull @ root))
        return root @ (axes / np.sqrt(1 - np.minimum(shares, _MOST_LOST))) @ axes.T

    def most_columns(self) -> float:
        return self.plain.most_columns()

    def separating(self, x: Floats, found: Floats) -> Floats:
        return self.plain.separating(x, found)

    def complete(self, found: Estimates, loglik: Floats, precision: Floats) -> Estimates:
        mean, root, dispersion, df = super().complete(found, loglik, precision)
        mean = mean * self.unit
        mean[:, :1] += self.level
        return Estimates(mean, root * self.unit, None if dispersion is None else dispersion * self.unit**2, df)

    def log_likelihood(self, columns: Ints, beta: Floats, intercept: Floats, dispersion: Dispersion) -> Floats:
        dispersion = None if dispersion is None else dispersion / self.unit**2
        values = super().log_likelihood(columns, beta / self.unit, (intercept - self.level) / self.unit, dispersion)
        return values - self.n_units * math.log(self.unit)

    def _point(self, score: Floats) -> Point:
        point = new_point(self.likelihood)
        evaluate(self.likelihood, self.likelihood.offset + score, point)
        return point

    def _information_and_trust(self, point: Point) -> tuple[Floats, Floats]:
        """For each cluster, the information in its rows about its effect, and that as a share of all that is known."""
        groups = self.likelihood.groups
        own = np.maximum(point.by_group[newton.INFORMATION, : groups.count], 1e-300)
        relative = own / groups.copies * point.by_group[newton.SIZE, 0] ** 2
        return own, relative / (1 + relative)

    def _means(self, point: Point, x: Floats) -> Floats:
        """Clusters by columns, with the rows weighted by their information."""
        n, groups = self.likelihood.n, self.likelihood.groups
        members = sparse.csc_array((point.rows[WEIGHT, :n], groups.of_row, np.arange(n + 1)), (groups.count + 1, n))
        return (members @ x.T)[:-1] / self._information_and_trust(point)[0][:, None]


def _centred(means: Floats, mass: Floats) -> Floats:
    return means - mass @ means / mass.sum()


def bind(family: Family[Any], outcome: Outcome, options: LikelihoodOptions) -> BoundFamily:
    """The family's own likelihood, within the outcome's clusters if it has any."""
    if outcome.cluster is None:
        return family.bind(outcome, options)
    cluster = np.unique(outcome.cluster, return_inverse=True)[1]
    outcome, level, unit = family.standardised(outcome)
    plain = family.bind(outcome, options)
    facts = {field.name: getattr(plain, field.name) for field in fields(BoundFamily)}
    if plain.tie == PARTIAL:
        facts |= {"tie": FRAILTY, "likelihood": _with_frailties(plain, outcome, cluster)}
    else:
        facts |= {"tie": RANDOM_INTERCEPTS, "likelihood": _with_intercepts(plain, family, outcome, options, cluster)}
    return ClusteredFamily(**facts, plain=plain, level=level, unit=unit)


def _grouped(plain: BoundFamily, cluster: Ints) -> Likelihood:
    """A copy of the plain likelihood, which knows each row's cluster."""
    likelihood, count = copy.copy(plain.likelihood), int(cluster.max()) + 1
    of_row = np.append(cluster, count)[plain.rows]
    likelihood.groups = RowGroups(count=count, of_row=of_row, copies=np.ones(count), width=padded(count) + LANES)
    likelihood.is_grouped, likelihood.inform, likelihood.buffer_width = True, newton.inform, likelihood.n + LANES
    return likelihood


def _null_point(likelihood: Likelihood) -> Point:
    point = new_point(likelihood)
    if not math.isfinite(evaluate(likelihood, likelihood.offset, point)):
        raise InputError("The clusters' effects cannot be estimated: {@cluster} all but gives the outcome away.")
    return point


def _with_frailties(plain: BoundFamily, outcome: Outcome, cluster: Ints) -> Likelihood:
    likelihood = _grouped(plain, cluster)
    groups = likelihood.groups
    if outcome.subjects_are_clusters:
        groups.copies[cluster] = outcome.weights
    by_cluster = np.bincount(cluster, outcome.weights * outcome.is_case) / groups.copies
    events, kind = np.unique(by_cluster, return_inverse=True)
    likelihood.constants, likelihood.n_constants = np.array([events, np.bincount(kind, groups.copies)]), len(events)
    groups.inner, groups.n_kept = plain.likelihood, frailty.KEPT_ROWS
    likelihood.evaluate, likelihood.curve, likelihood.n_inherited = frailty.evaluate, frailty.curve, newton.EFFECT + 1
    _null_point(likelihood)
    return likelihood


def _with_intercepts(
    plain: BoundFamily, family: Family[Any], outcome: Outcome, options: LikelihoodOptions, cluster: Ints
) -> Likelihood:
    """The rule is chosen once, so that every model has the same likelihood."""
    likelihood = _grouped(plain, cluster)
    likelihood.evaluate, likelihood.curve = random_intercepts.evaluate, random_intercepts.curve
    groups = likelihood.groups
    for n_terms, n_nodes in [_QUADRATIC] if family.closed_form else [_NEARLY_NORMAL, _LOPSIDED]:
        masses = random_intercepts.set_nodes(groups, n_terms, n_nodes)
        groups.inner = family.bind(_at_nodes(outcome, plain.rows, masses), options).likelihood
        likelihood.n_inherited = newton.EFFECT + n_terms
        doubts = _null_point(likelihood).by_group[newton.DOUBT, : groups.count]
        if math.sqrt(np.mean(doubts**2)) < _LOPSIDED_FROM:
            break
    return likelihood


def _at_nodes(outcome: Outcome, rows: Ints, masses: Floats) -> Outcome:
    """A copy of the laid-out rows for each node, weighted by the node's mass. Padding has no weight."""
    weights = np.outer(masses, lay_out(outcome.weights, rows)).ravel()
    return outcome.take(np.tile(rows, len(masses))).changed(weights=weights)


def size_note(family: Family[Any], size: float) -> Message:
    """What the clusters' effects in the best model come to, and what that means for the results."""
    if family.has_baseline:
        spread = f"frailties, which multiply the hazard, have a variance of {three_digits(size**2)}"
    else:
        scale = f" on the scale of the log {family.ratio}" if family.ratio else ""
        spread = f"own effects have a standard deviation of {three_digits(size)}{scale}"
    return say(
        "In the best model, the clusters' {spread}. Effects compare rows of one cluster, or of clusters that are"
        " otherwise alike. Predictions and their intervals are for a new cluster.",
        spread=spread,
    )
