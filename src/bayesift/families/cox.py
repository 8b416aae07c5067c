"""The Cox partial likelihood, in O(n) for a value and for each product with the second derivative.

Rows run from the latest time to the earliest within a stratum, so a risk set's total is a running sum, and the
hazard that a row has accumulated is a running sum in the other direction. Strata are padded to whole vectors,
and `carry` is 0 on the vector that starts one. Most deaths need only the running sum at their own row: those are
`lone_deaths`, and stay vectorised. Deaths that are tied under Efron's rule, or that some rows have yet to enter,
form groups, each with places in the running sums; the cell just past the rows always reads 0.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from bayesift.data.study import Survival
from bayesift.families.base import RESIDUAL, WEIGHT, Family, Likelihood, Point, RiskTable, lay_out
from bayesift.families.risk_sets import RiskSets
from bayesift.runtime import simd
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.simd import LANES, load, padded, pick, splat, store, total
from bayesift.runtime.structs import Floats, Ints

_RISK, _LONE, _RISK_RISK, _RISK_DEATH, _DEATH_DEATH = range(2, 7)
_SUMS, _LATE_SUMS, _MARKS, _LATE_MARKS = range(4)
# Past this, a risk set's squared total leaves the range of doubles.
_LARGEST_PREDICTOR = 330.0
_GAUSS_POINTS = 6


@routine
def _scan(values: Floats, carry: Floats, n: int, out: Floats) -> None:
    running = splat(0.0)
    for i in range(0, n, LANES):
        v = load(values, i)
        v += pick(v, 4, 0, 1, 2)
        v += pick(v, 4, 4, 0, 1)
        kept = carry[i >> 2]
        store(out, i, running * kept + v)
        running = running * kept + pick(v, 3, 3, 3, 3)


@routine
def _scan_back(values: Floats, carry: Floats, n: int) -> None:
    running = splat(0.0)
    for i in range(n - LANES, -1, -LANES):
        v = load(values, i)
        v += pick(v, 1, 2, 3, 4)
        v += pick(v, 2, 3, 4, 4)
        kept = carry[(i >> 2) + 1]
        store(values, i, running * kept + v)
        running = running * kept + pick(v, 0, 0, 0, 0)


@routine
def _sum_over_risk_sets(sets: RiskTable, n: int, values: Floats, point: Point) -> None:
    _scan(values, sets.carry, n, point.scratch[_SUMS])
    if sets.delayed:
        late, marks, by_entry = point.scratch[_LATE_SUMS], point.scratch[_LATE_MARKS], sets.by_entry
        for i in range(n):
            late[i], marks[i] = values[by_entry[i]], 0.0
        _scan(late, sets.carry, n, late)


@routine
def _spread_marks(sets: RiskTable, n: int, point: Point) -> None:
    """The transpose of summing: each row gets the marks of the risk sets that it belongs to."""
    marks, late, by_entry = point.scratch[_MARKS], point.scratch[_LATE_MARKS], sets.by_entry
    _scan_back(marks, sets.carry, n)
    if sets.delayed:
        _scan_back(late, sets.carry, n)
        for i in range(n):
            marks[by_entry[i]] -= late[i]


@inline
def _group_sums(sets: RiskTable, point: Point, g: int) -> tuple[float, float]:
    sums = point.scratch[_SUMS]
    through = sums[sets.last[g]]
    return through - point.scratch[_LATE_SUMS][sets.not_entered[g]], through - sums[sets.before_deaths[g]]


@inline
def _mark_group(sets: RiskTable, point: Point, g: int, at_risk: float, less_for_deaths: float) -> None:
    marks = point.scratch[_MARKS]
    marks[sets.last[g]] += at_risk - less_for_deaths
    marks[sets.before_deaths[g]] += less_for_deaths
    if sets.delayed:
        point.scratch[_LATE_MARKS][sets.not_entered[g]] += at_risk


def _evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    n, sets, rows, events, count = family.n, family.risk_sets, point.rows, family.y, family.count
    risk, lone, sums, marks = rows[_RISK], rows[_LONE], point.scratch[_SUMS], point.scratch[_MARKS]
    loglik = reach = splat(0.0)
    for i in range(0, n, LANES):
        v = load(eta, i)
        store(risk, i, simd.exp(v) * load(count, i))
        loglik += v * load(events, i)
        reach = simd.maximum(reach, simd.absolute(v))
    if total(simd.where_above(reach, _LARGEST_PREDICTOR, 1.0, 0.0)):
        return -math.inf
    _sum_over_risk_sets(sets, n, risk, point)
    lone_deaths = sets.lone_deaths
    for i in range(0, n, LANES):
        at_risk, deaths = load(sums, i), load(lone_deaths, i)
        inverse = 1.0 / at_risk
        loglik -= deaths * simd.log(at_risk)
        store(marks, i, deaths * inverse)
        store(lone, i, deaths * inverse * inverse)
    for g in range(sets.n_groups):
        everyone, dying = _group_sums(sets, point, g)
        everyone = max(everyone, dying, 1e-150)
        hazard = spared = rr = rd = dd = splat(0.0)
        for node in range(sets.node_starts[g], sets.node_starts[g + 1], LANES):
            fraction, mass = load(sets.fractions, node), load(sets.masses, node)
            left = everyone - fraction * dying
            inverse = 1.0 / left
            loglik -= mass * simd.log(left)
            once = mass * inverse
            twice = once * inverse
            hazard, spared = hazard + once, spared + once * fraction
            rr, rd, dd = rr + twice, rd + twice * fraction, dd + twice * fraction * fraction
        _mark_group(sets, point, g, total(hazard), total(spared))
        rows[_RISK_RISK][g], rows[_RISK_DEATH][g], rows[_DEATH_DEATH][g] = total(rr), total(rd), total(dd)
    _spread_marks(sets, n, point)
    residual, weight = rows[RESIDUAL], rows[WEIGHT]
    for i in range(0, n, LANES):
        expected = load(risk, i) * load(marks, i)
        store(weight, i, expected)
        store(residual, i, load(events, i) - expected)
    return total(loglik)


def _curve(family: Likelihood, point: Point, z: Floats, out: Floats) -> None:
    n, sets, rows = family.n, family.risk_sets, point.rows
    risk, lone, weight = rows[_RISK], rows[_LONE], rows[WEIGHT]
    sums, marks = point.scratch[_SUMS], point.scratch[_MARKS]
    for i in range(0, n, LANES):
        store(out, i, load(risk, i) * load(z, i))
    _sum_over_risk_sets(sets, n, out, point)
    for i in range(0, n, LANES):
        store(marks, i, load(lone, i) * load(sums, i))
    rr, rd, dd = rows[_RISK_RISK], rows[_RISK_DEATH], rows[_DEATH_DEATH]
    for g in range(sets.n_groups):
        everyone, dying = _group_sums(sets, point, g)
        _mark_group(sets, point, g, rr[g] * everyone - rd[g] * dying, rd[g] * everyone - dd[g] * dying)
    _spread_marks(sets, n, point)
    for i in range(0, n, LANES):
        store(out, i, load(weight, i) * load(z, i) - load(risk, i) * load(marks, i))


@functools.lru_cache(maxsize=4096)
def _gauss_rule(length: int) -> Floats:
    """Points and masses that sum a smooth function over 0, 1, ..., length - 1."""
    if length <= _GAUSS_POINTS:
        return np.array([np.arange(length), np.ones(length)])
    j = np.arange(1.0, _GAUSS_POINTS)
    points, vectors = np.linalg.eigh(np.diag(j / 2 * np.sqrt((length**2 - j**2) / (4 * j**2 - 1)), -1))
    return np.array([points + (length - 1) / 2, length * vectors[0] ** 2])


def _tie_nodes(deaths: int, efron: bool) -> Floats:
    """Fractions r/d and masses that stand for the sum over r = 0 ... d - 1, padded to whole vectors.

    Efron's sum takes O(log d) terms: its only singularity lies past r = d - 1, so a run of r that is no longer
    than its distance from there is summed to about ten digits by a six-point Gauss rule.
    """
    runs = [] if efron else [np.array([[0.0], [deaths]])]
    left = deaths if efron else 0
    while left:
        length = min(left, max(deaths - left, _GAUSS_POINTS))
        left -= length
        points, masses = _gauss_rule(length)
        runs.append(np.array([(left + points) / deaths, masses]))
    count = sum(run.shape[1] for run in runs)
    return np.concatenate([*runs, np.zeros((2, padded(count) - count))], axis=1)


def _all_nodes(deaths: Floats, efron: bool) -> tuple[Ints, Floats]:
    sizes, kind = np.unique(deaths, return_inverse=True)
    rules = [_tie_nodes(int(size), efron) for size in sizes]
    lengths = np.array([rule.shape[1] for rule in rules], dtype=np.int64)
    starts = np.concatenate([[0], np.cumsum(lengths[kind])])
    shift = (np.cumsum(lengths) - lengths)[kind] - starts[:-1]
    table = np.concatenate([np.zeros((2, 0)), *rules], axis=1)
    return starts, table.take(np.arange(starts[-1]) + np.repeat(shift, lengths[kind]), axis=1)


def cox(outcome: Survival, ties: str, prior_weight: Floats) -> Family:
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
    grouped = (not_entered < n) | ((sets.deaths > 1) & (ties == "efron"))
    lone_deaths = np.zeros(n)
    lone_deaths[last[~grouped]] = sets.deaths[~grouped]
    node_starts, (fractions, masses) = _all_nodes(sets.deaths[grouped], ties == "efron")
    table = RiskTable(
        carry=carry,
        lone_deaths=lone_deaths,
        n_groups=grouped.sum(),
        last=last[grouped],
        before_deaths=sum_before(sets.first_death)[grouped],
        not_entered=not_entered[grouped],
        node_starts=node_starts,
        fractions=fractions,
        masses=masses,
        delayed=(not_entered < n).any(),
        by_entry=by_entry,
    )
    likelihood = Likelihood(
        n=n,
        prior_weight=lay_out(prior_weight / prior_weight.sum(), rows),
        offset=np.zeros(n),
        y=lay_out(outcome.weights * outcome.event, rows),
        count=lay_out(outcome.weights, rows),
        evaluate=_evaluate,
        curve=_curve,
        risk_sets=table,
    )
    events = float(sets.deaths.sum())
    firsts = slice(None) if outcome.subject is None else np.unique(outcome.subject, return_index=True)[1]
    units = float(outcome.weights[firsts].sum())
    return Family(
        likelihood, rows, blocks, likelihood.y, likelihood.count, units, events, events, in_time=True
    )
