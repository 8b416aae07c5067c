"""What a family gives the engine: a compiled likelihood, and the facts that priors and notes depend on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import inline, kernel
from bayesift.runtime.linalg import copy, gram
from bayesift.runtime.simd import LANES, aligned_zeros, load, padded, store
from bayesift.runtime.structs import Matrix, Struct, pointer

RESIDUAL, WEIGHT = 0, 1
"""The rows of `Point.rows` that every family fills. It may use the others as it likes."""
POINT_ROWS, SCRATCH_ROWS = 7, 5
VALUES, SLOPES, NUISANCE_ROWS = 0, 1, 7
"""Two rows of `Point.nuisance`, and how many it has."""
INDEPENDENT, LEAST_SQUARES, RANDOM_INTERCEPTS, PARTIAL, FRAILTY, MATCHED = range(6)
"""How a likelihood's rows are tied together, by what it leaves out. `row_gains.py` unties them."""


class Point(Struct):
    """A likelihood's derivatives with respect to the linear predictor, at one value of it."""

    rows: Matrix
    scratch: Matrix
    dispersion: float
    """A family that has one maximises over it at each evaluation, starting from this value, and leaves it here."""
    holds_dispersion: int
    """Whether to keep the dispersion as it is instead."""
    nuisance: Matrix
    information: Matrix
    factor: Matrix
    coupling: Matrix
    """These four are for the parameters that `profile.py` explains."""
    by_group: Matrix
    """Where rows come in groups, what the likelihood keeps for each."""
    inner: Point
    """For `RowGroups.inner`."""


class RiskTable(Struct):
    """Risk sets, as places in running sums over the rows. `cox/kernels.py` explains them."""

    carry: Floats
    """For each vector of rows: 0 if it starts a stratum, and otherwise 1."""
    lone_deaths: Floats
    n_groups: int
    last: Ints
    """For each group, the last row of its risk set, which is one of its deaths."""
    before_deaths: Ints
    not_entered: Ints
    """For each group, the last place in `by_entry` of the rows that have yet to enter."""
    node_starts: Ints
    fractions: Floats
    masses: Floats
    """These three give each group's sum over its tied deaths: see `cox/risk_sets.py`."""
    delayed: int
    """Whether any row enters after some death."""
    by_entry: Ints
    slots: Ints
    """Where `inform` writes each running sum: by row, then the zero cell, then by entry. Unneeded sums share a slot."""
    n_slots: int
    slot_rows: Ints


class Indicators(Struct):
    """The columns of `x` that belong to factors with many levels. `indicators.py` explains them."""

    step: Floats
    """For each column, how much higher it is at its level. 0 for a column that is no indicator."""
    starts: Ints
    rows: Ints
    """The rows at column j's level are rows[starts[j]:starts[j + 1]]."""
    n_blocks: int
    blocks: Ints
    floor: Matrix
    """For each column, its value in each stratum away from its level."""
    real: Floats
    """1 on each row, and 0 on padding."""


class RowGroups(Struct):
    """Rows that are not independent: clusters or matched sets. `clusters/` and `matched.py` explain them."""

    count: int
    of_row: Ints
    """Each row's group, or `count` for padding."""
    starts: Ints
    members: Ints
    """Matched set g has the rows members[starts[g]:starts[g + 1]], each once for every person that it stands for."""
    events: Floats
    copies: Floats
    """How many identical groups each one stands for."""
    inner: Likelihood
    """The likelihood given the clusters' effects."""
    n_nodes: int
    n_terms: int
    n_moments: int
    moments: Matrix
    n_slopes: int
    slopes: Matrix
    slope_masses: Floats
    """These are the tables of `random_intercepts.set_nodes`, with a column for each node."""
    n_kept: int
    width: int
    """`Point.by_group` has `n_kept` rows of this length."""


class Likelihood(Struct):
    """Rows are in the family's own order, padded to whole vectors with rows that count for nothing."""

    n: int
    x: Matrix
    """Design columns, centred and scaled so that the prior's matrix has a unit diagonal; then a column of ones."""
    prior_weight: Floats
    offset: Floats
    y: Floats
    """The outcome, in the form that the family's kernel wants."""
    count: Floats
    """Each row's weight, times its trials."""
    evaluate: Callable[[Likelihood, Floats, Point], float]
    """Fills the point for a linear predictor and returns the log likelihood."""
    curve: Callable[[Likelihood, Point, Floats, Floats], None]
    """Multiplies a vector by minus the second derivative at the point."""
    inform: Callable[[Likelihood, Point, Ints, int, Matrix, Matrix], None]
    """Writes the information for k columns to the first matrix. The second is a buffer to work in."""
    buffer_width: int
    """How long a row of that buffer is. It has one for every four columns, and one more."""
    risk_sets: RiskTable
    has_indicators: int
    indicators: Indicators
    n_constants: int
    constants: Matrix
    """Any further numbers that the family's kernel needs, in rows of length `n_constants`."""
    n_nuisance: int
    null_nuisance: Floats
    at_nuisance: Callable[[Likelihood, Floats, Point], float]
    """These three are for `profile.py`."""
    is_grouped: int
    groups: RowGroups
    n_inherited: int
    """An evaluation starts from this many leading rows of `Point.by_group`, so a fit takes them from its parent."""


RowGain = Callable[[Likelihood, int, float, float, Point], float]
"""What a row's log likelihood gains when its linear predictor shifts. The arguments are the likelihood, the row, the
linear predictor, the shift, and the point with the family's own parameters. Rows must be independent given those: see
`row_gains.py`."""


class Estimates(NamedTuple):
    """Several modes of equal width, one to each leading index. `root` times its transpose is the covariance."""

    mean: Floats
    root: Floats
    dispersion: Floats | None
    df: Floats


Dispersion = Floats | float | None
"""One for each draw, one for all, or None for the likeliest."""


class ClusterEffects(NamedTuple):
    """On the scale of the user's linear predictor."""

    size: float
    """Their standard deviation; for Cox regression, that of the frailty, whose mean is 1."""
    by_row: Floats
    """The estimate for each of the study's rows."""


@dataclass(frozen=True)
class BoundFamily:
    """A family with one study's outcome laid out for its kernels."""

    likelihood: Likelihood
    rows: Ints
    """The study's row at each of the likelihood's, or -1 for padding."""
    blocks: Ints
    """Where each stratum starts, and the last ends. Columns are centred within these."""
    frequency: Floats
    """Each row's part in a column's mean and standard deviation."""
    cases: Floats
    controls: Floats
    """A column separates the outcome when its cases are all at or beyond all its controls."""
    n_units: float
    """Independent observations."""
    n_bic: float
    """The sample size in BIC's penalty."""
    n_scarce: float
    """The events, the rarer class or the rows: whichever limits how many terms the data can carry."""
    row_gain: RowGain
    tie: int = INDEPENDENT
    intercept: float | None = None
    """The null model's, which the offset includes. None where no intercept is fitted."""
    constant: float = 0.0
    """What the compiled log likelihood leaves out."""
    in_time: bool = False
    """Whether a case is compared only with the controls before it in its block."""
    has_dispersion: bool = False
    quadratic: bool = False
    """Whether the compiled log likelihood is minus half a sum of squares."""
    discounts_wild_rows: bool = True
    """Whether the prior's weights may differ from the likelihood's, as `columns.standardise` explains."""

    @property
    def unit_of_score(self) -> float:
        """What 1 in the kernels' linear predictor is in the user's."""
        return 1.0

    def condense(self) -> None:
        """Once the likelihood has its `x`, a family may replace the rows by fewer that give the same likelihood."""

    def effects_at(self, score: Floats, by_period: Floats | float = 0.0) -> ClusterEffects:
        """Given each of the study's rows' linear predictor, with any intercept but no offset. Without clusters, zeros.

        `by_period` is what changing effects add to each of the likelihood's rows.
        """
        return ClusterEffects(0.0, np.zeros(len(score)))

    def log_design_effects(self, pilot: Callable[[], tuple[Ints, Floats]], precision: float) -> Floats:
        """By design column: its information were the rows independent, over its information as they are.

        `pilot` gives the columns and coefficients of a typical model, and `precision` is the prior's own information.
        """
        return np.zeros(len(self.likelihood.x) - 1)

    def widened(self, columns: Ints, beta: Floats, root: Floats) -> Floats:
        """The roots of some modes' covariances, with any doubt that the curvature at a mode does not show."""
        return root

    def most_columns(self) -> float:
        """How many a model may have, beside any intercept."""
        return self.n_units - 2

    def separating(self, x: Floats, found: Floats) -> Floats:
        """Whether each design column separates the outcome, given whether it does so for the cases and controls."""
        return found

    def nuisance_given(self, columns: Ints, beta: Floats, root: Floats) -> tuple[Floats, Floats]:
        """For some modes: the roots again, and the family's own parameters as `Modes.nuisance` has them."""
        likelihood, count = self.likelihood, self.likelihood.n_nuisance
        maps = np.zeros((len(beta), count, 1 + beta.shape[1] + count))
        if not count:
            return root, maps
        point, root = new_point(likelihood), root.copy()
        for mode, x in enumerate(map(likelihood.x.__getitem__, columns)):
            evaluate(likelihood, likelihood.offset + beta[mode] @ x, point)
            coupling, information = self._coupling(point)
            own = np.linalg.inv(np.linalg.cholesky(information)).T
            pull = own.T @ (coupling @ x.T)
            root[mode] = self._with_doubt(root[mode], pull)
            maps[mode] = np.column_stack([point.nuisance[VALUES, :count], -own @ pull @ root[mode], own])
        return root, maps

    def _coupling(self, point: Point) -> tuple[Floats, Floats]:
        """`Point.coupling` and the lower triangle of `Point.information`."""
        count = self.likelihood.n_nuisance
        return point.coupling[:, : self.likelihood.n], point.information[:, :count]

    def _with_doubt(self, root: Floats, pull: Floats) -> Floats:
        """The likelihood's information allows for the doubt about those parameters already."""
        return root

    def complete(self, found: Estimates, loglik: Floats, precision: Floats) -> Estimates:
        """Adds to the engine's modes whatever the compiled likelihood left out. `precision` is each one's 1/g."""
        return found if self.has_dispersion else found._replace(dispersion=None)

    def log_likelihood(self, columns: Ints, beta: Floats, intercept: Floats, dispersion: Dispersion) -> Floats:
        """With all constants, for each row of `beta`, which multiplies columns of the likelihood's `x`."""
        likelihood, levels = self.likelihood, intercept - (self.intercept or 0.0)
        x, point, values = likelihood.x[columns], new_point(likelihood), np.empty(len(beta))
        point.holds_dispersion = dispersion is not None
        for i, theta in enumerate(np.broadcast_to(1.0 if dispersion is None else dispersion, len(beta))):
            point.dispersion = theta
            values[i] = evaluate(likelihood, likelihood.offset + levels[i] + beta[i] @ x, point)
        return values + self.constant


def new_point(likelihood: Likelihood, scratch: Floats | None = None) -> Point:
    """Points that one thread uses may share their scratch."""
    groups = getattr(likelihood, "groups", None)
    inner = getattr(groups, "inner", likelihood)
    scratch = aligned_zeros(SCRATCH_ROWS, inner.n + LANES) if scratch is None else scratch
    n_rows = POINT_ROWS + (0 if groups is None else groups.n_moments)
    point = Point(rows=aligned_zeros(n_rows, likelihood.n + LANES), scratch=scratch)
    if groups is not None:
        point.by_group = aligned_zeros(groups.n_kept, groups.width)
    if inner is not likelihood:
        point.inner = new_point(inner)
    if count := likelihood.n_nuisance:
        if inner is likelihood:
            point.nuisance = aligned_zeros(NUISANCE_ROWS, padded(count + 2))
            point.information, point.factor = aligned_zeros(2, count, padded(count))
            point.nuisance[VALUES, :count] = likelihood.null_nuisance
            point.coupling = aligned_zeros(count, likelihood.n + LANES)
        else:
            point.nuisance = point.inner.nuisance
    return point


@inline
def start_from(family: Likelihood, source: Point, point: Point) -> None:
    """The point's next evaluation starts from another's values of the family's own parameters."""
    point.dispersion = source.dispersion
    if family.n_nuisance:
        copy(source.nuisance[VALUES], point.nuisance[VALUES], family.n_nuisance)


def lay_out(values: Floats, rows: Ints) -> Floats:
    """Values in the likelihood's row order, with zeros for padding."""
    laid = aligned_zeros(len(rows))
    laid[:] = np.append(values, 0.0)[rows]
    return laid


def padded_rows(n: int) -> Ints:
    return np.concatenate([np.arange(n), np.full(padded(n) - n, -1)])


def diagonal_curve(family: Likelihood, point: Point, z: Floats, out: Floats) -> None:
    weight = point.rows[WEIGHT]
    for i in range(0, family.n, LANES):
        store(out, i, load(weight, i) * load(z, i))


def diagonal_inform(family: Likelihood, point: Point, columns: Ints, k: int, out: Matrix, buffer: Matrix) -> None:
    gram(family.x, columns, k, family.n, point.rows[WEIGHT], out)


@kernel
def evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    """The log likelihood, less the family's constant."""
    return family.evaluate(family, pointer(eta), point)


@kernel
def curve(family: Likelihood, point: Point, z: Floats, out: Floats) -> None:
    family.curve(family, point, pointer(z), pointer(out))
