"""The Cox partial likelihood and its derivatives, in O(n).

Rows run from the latest time to the earliest within a stratum, so a risk set's total is a running sum, and the
hazard that a row has accumulated is a running sum in the other direction. Strata are padded to whole vectors,
and `carry` is 0 on the vector that starts one. A death that is alone at its time needs only the running sum at its
own row: those are `lone_deaths`, and stay vectorised. Deaths that are tied, or that some rows have yet to enter,
form groups, each with places in the running sums; the cell just past the rows always reads 0.
"""

from __future__ import annotations

import math

from numpy.random import Generator

from bayesift.arrays import Floats, Ints
from bayesift.families.base import RESIDUAL, WEIGHT, Likelihood, Point, RiskTable
from bayesift.runtime import simd
from bayesift.runtime.jit import inline, routine
from bayesift.runtime.linalg import copy, four, gram
from bayesift.runtime.simd import LANES, load, pick, splat, store, total
from bayesift.runtime.structs import Matrix

# Rows of the point. Each row's risk; a lone death's squared hazard; and for each group, the weights that the
# information gives to the products of its sums over the risk set and over the deaths.
_RISK, _LONE, _RISK_RISK, _RISK_DEATH, _DEATH_DEATH = range(2, 7)
# Rows of the scratch. A mark is an amount, left at a risk set's last row, that a backward sum spreads over the set.
# The late ones are for the rows that have yet to enter, in order of entry.
_SUMS, _LATE_SUMS, _MARKS, _LATE_MARKS, _NARROWED = range(5)
# Past this, a risk set's squared total leaves the range of doubles.
_LARGEST_PREDICTOR = 330.0
# A row this far above the others outweighs them all, to the last digit.
_WIDEST_GAP = 50.0
# With delayed entry a row's risk is added and later taken off again, which must leave the others some digits.
_WIDEST_DELAYED_GAP = 20.0
# With less of a running sum than this left once the rows yet to enter are taken off, too few digits remain.
_LEAST_LEFT = 1e-11
# A product of this many rows' factors near 1 stays finite in every lane.
_RUN = 4096


@inline
def _onward(v: Floats, running: Floats) -> tuple[Floats, Floats]:
    """The running sums through each lane, and through the last in every lane."""
    v += pick(v, 4, 0, 4, 2)
    v += pick(v, 4, 4, 1, 1)
    return running + v, running + pick(v, 3, 3, 3, 3)


@inline
def _backward(v: Floats, running: Floats) -> tuple[Floats, Floats]:
    v += pick(v, 1, 4, 3, 4)
    v += pick(v, 2, 2, 4, 4)
    return running + v, running + pick(v, 0, 0, 0, 0)


@routine
def _sum_by_entry(sets: RiskTable, n: int, values: Floats, point: Point) -> None:
    late, marks, by_entry, carry = point.scratch[_LATE_SUMS], point.scratch[_LATE_MARKS], sets.by_entry, sets.carry
    for i in range(n):
        late[i], marks[i] = values[by_entry[i]], 0.0
    running = splat(0.0)
    for i in range(0, n, LANES):
        sums, running = _onward(load(late, i), running * carry[i >> 2])
        store(late, i, sums)


@routine
def _spread_by_entry(sets: RiskTable, n: int, point: Point) -> Floats:
    """For each row, the marks of the risk sets that came before it entered."""
    marks, out, by_entry, carry = point.scratch[_LATE_MARKS], point.scratch[_LATE_SUMS], sets.by_entry, sets.carry
    running = splat(0.0)
    for i in range(n - LANES, -1, -LANES):
        sums, running = _backward(load(marks, i), running * carry[(i >> 2) + 1])
        store(marks, i, sums)
    for i in range(n):
        out[by_entry[i]] = marks[i]
    return out


@inline
def _group_sums(sets: RiskTable, point: Point, g: int) -> tuple[float, float]:
    """Over the risk set, and over the deaths."""
    sums = point.scratch[_SUMS]
    through = sums[sets.last[g]]
    return through - point.scratch[_LATE_SUMS][sets.not_entered[g]], through - sums[sets.before_deaths[g]]


@inline
def _mark_group(sets: RiskTable, point: Point, g: int, at_risk: float, less_for_deaths: float) -> None:
    """The transpose of `_group_sums`: once spread, every row in the risk set has the mark."""
    marks = point.scratch[_MARKS]
    marks[sets.last[g]] += at_risk - less_for_deaths
    marks[sets.before_deaths[g]] += less_for_deaths
    if sets.delayed:
        point.scratch[_LATE_MARKS][sets.not_entered[g]] += at_risk


@routine
def _narrow_gaps(eta: Floats, n: int, widest: float, sign: float, out: Floats) -> None:
    """Copies the predictors on one side of zero, moving them towards it until no gap between them is over `widest`."""
    edge = shift = 0.0
    while edge - shift <= _LARGEST_PREDICTOR:
        nearest, farthest = math.inf, edge
        for i in range(n):
            v = sign * eta[i]
            if v > edge:
                out[i], nearest = sign * (v - shift), min(nearest, v)
                farthest = max(farthest, v) if v <= edge + widest else farthest
        if nearest == math.inf:
            return
        if farthest == edge:
            shift, farthest = shift + (nearest - edge - widest), nearest
            for i in range(n):
                out[i] = sign * (nearest - shift) if sign * eta[i] == nearest else out[i]
        edge = farthest


def evaluate(family: Likelihood, eta: Floats, point: Point) -> float:
    """A wild value can put a row's risk beyond what doubles hold, so wide gaps between the predictors are narrowed.

    The log likelihood is linear in the width of such a gap, and its derivatives do not depend on it.
    """
    widest = _WIDEST_DELAYED_GAP if family.risk_sets.delayed else _WIDEST_GAP
    loglik = _partial_likelihood(family, eta, point, widest)
    if loglik > -math.inf:
        return loglik
    narrowed = point.scratch[_NARROWED]
    copy(eta, narrowed, family.n)
    _narrow_gaps(eta, family.n, widest, 1.0, narrowed)
    _narrow_gaps(eta, family.n, widest, -1.0, narrowed)
    loglik = _partial_likelihood(family, narrowed, point, _LARGEST_PREDICTOR)
    if loglik > -math.inf:
        for i in range(family.n):
            loglik += point.rows[RESIDUAL][i] * (eta[i] - narrowed[i])
    return loglik


@routine
def _partial_likelihood(family: Likelihood, eta: Floats, point: Point, largest: float) -> float:
    """Minus infinity if a predictor is farther from zero than `largest`, or if rounding would spoil the sums."""
    n, sets, rows, events, count = family.n, family.risk_sets, point.rows, family.y, family.count
    risk, lone, sums, marks = rows[_RISK], rows[_LONE], point.scratch[_SUMS], point.scratch[_MARKS]
    carry, lone_deaths = sets.carry, sets.lone_deaths
    loglik = reach = running = splat(0.0)
    for i in range(0, n, LANES):
        v = load(eta, i)
        store(risk, i, simd.exp(v) * load(count, i))
        loglik += v * load(events, i)
        reach = simd.maximum(reach, simd.absolute(v))
    if total(simd.where_above(reach, largest, 1.0, 0.0)):
        return -math.inf
    for start in range(0, n, _RUN):
        product, powers = splat(1.0), splat(0.0)
        for i in range(start, min(start + _RUN, n), LANES):
            at_risk, running = _onward(load(risk, i), running * carry[i >> 2])
            deaths = load(lone_deaths, i)
            hazard = deaths / at_risk
            factor, power = simd.frexp(simd.where_above(deaths, 0.0, at_risk, 1.0))
            product, powers = product * factor, powers + power
            store(sums, i, at_risk)
            store(marks, i, hazard)
            store(lone, i, hazard * hazard)
        loglik -= simd.log(product) + powers * math.log(2.0)
    if sets.delayed:
        _sum_by_entry(sets, n, risk, point)
    for g in range(sets.n_groups):
        everyone, dying = _group_sums(sets, point, g)
        if everyone < _LEAST_LEFT * sums[sets.last[g]]:
            return -math.inf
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
    _spread_hazards(family, point)
    return total(loglik)


@inline
def _spread_hazards(family: Likelihood, point: Point) -> None:
    """Turns the marks, which are steps of the baseline hazard, into each row's expected events and residual."""
    n, sets, marks, risk = family.n, family.risk_sets, point.scratch[_MARKS], point.rows[_RISK]
    residual, weight, events, carry = point.rows[RESIDUAL], point.rows[WEIGHT], family.y, sets.carry
    delayed, running = sets.delayed, splat(0.0)
    early = _spread_by_entry(sets, n, point) if delayed else marks
    for i in range(n - LANES, -1, -LANES):
        hazard, running = _backward(load(marks, i), running * carry[(i >> 2) + 1])
        expected = load(risk, i) * (hazard - load(early, i) if delayed else hazard)
        store(weight, i, expected)
        store(residual, i, load(events, i) - expected)


@routine
def draw_baseline(family: Likelihood, point: Point, power: float, rng: Generator) -> None:
    """After `evaluate`: gives the point the expected events under a draw of the baseline hazard.

    Each death divides the partial likelihood by a sum of risks, and 1/sum is the integral of exp(-step * sum) over the
    hazard's step. So the steps are gamma variables, and given them the rows are independent Poisson counts.
    """
    n, sets, risk = family.n, family.risk_sets, point.rows[_RISK]
    sums, marks = point.scratch[_SUMS], point.scratch[_MARKS]
    at_risk = 0.0
    for i in range(n):
        sums[i] = at_risk = risk[i] + at_risk * (1.0 if i & 3 else sets.carry[i >> 2])
        marks[i] = rng.standard_gamma(power) / (power * at_risk) if sets.lone_deaths[i] else 0.0
    if sets.delayed:
        _sum_by_entry(sets, n, risk, point)
    for g in range(sets.n_groups):
        everyone, dying = _group_sums(sets, point, g)
        hazard = spared = 0.0
        for node in range(sets.node_starts[g], sets.node_starts[g + 1]):
            step = rng.standard_gamma(power * sets.masses[node]) / (power * (everyone - sets.fractions[node] * dying))
            hazard, spared = hazard + step, spared + step * sets.fractions[node]
        _mark_group(sets, point, g, hazard, spared)
    _spread_hazards(family, point)


def curve(family: Likelihood, point: Point, z: Floats, out: Floats) -> None:
    n, sets, rows = family.n, family.risk_sets, point.rows
    risk, lone, weight, carry, delayed = rows[_RISK], rows[_LONE], rows[WEIGHT], sets.carry, sets.delayed
    sums, marks, running = point.scratch[_SUMS], point.scratch[_MARKS], splat(0.0)
    for i in range(0, n, LANES):
        v = load(risk, i) * load(z, i)
        through, running = _onward(v, running * carry[i >> 2])
        store(out, i, v)
        store(sums, i, through)
        store(marks, i, load(lone, i) * through)
    if delayed:
        _sum_by_entry(sets, n, out, point)
    rr, rd, dd = rows[_RISK_RISK], rows[_RISK_DEATH], rows[_DEATH_DEATH]
    for g in range(sets.n_groups):
        everyone, dying = _group_sums(sets, point, g)
        _mark_group(sets, point, g, rr[g] * everyone - rd[g] * dying, rd[g] * everyone - dd[g] * dying)
    early, running = _spread_by_entry(sets, n, point) if delayed else marks, splat(0.0)
    for i in range(n - LANES, -1, -LANES):
        mark, running = _backward(load(marks, i), running * carry[(i >> 2) + 1])
        store(out, i, load(weight, i) * load(z, i) - load(risk, i) * (mark - load(early, i) if delayed else mark))


@routine
def _sum_four(family: Likelihood, point: Point, columns: Ints, j: int, k: int, sums: Floats) -> None:
    """The running sums of four columns at once, a lane each. A slot is overwritten until its own row comes."""
    n, sets, risk, running = family.n, family.risk_sets, point.rows[_RISK], splat(0.0)
    (a, b, c, d), slots, carry = four(family.x, columns, j, k), sets.slots, sets.carry
    for i in range(0, n, LANES):
        r0, r1, r2, r3 = simd.transpose(load(a, i), load(b, i), load(c, i), load(d, i))
        r0 = r0 * risk[i]
        r1 = r0 + r1 * risk[i + 1]
        r2 = r1 + r2 * risk[i + 2]
        r3 = r2 + r3 * risk[i + 3]
        kept = carry[i >> 2]
        store(sums, slots[i], running * kept + r0)
        store(sums, slots[i + 1], running * kept + r1)
        store(sums, slots[i + 2], running * kept + r2)
        running = running * kept + r3
        store(sums, slots[i + 3], running)
    store(sums, slots[n], 0.0)
    lanes = point.scratch[_MARKS]
    for i in range(n if sets.delayed else 0):
        row = sets.by_entry[i]
        lanes[0], lanes[1], lanes[2], lanes[3] = a[row], b[row], c[row], d[row]
        running = running * (1.0 if i & 3 else carry[i >> 2]) + load(lanes, 0) * risk[row]
        store(sums, slots[n + 1 + i], running)


def inform(family: Likelihood, point: Point, columns: Ints, k: int, out: Matrix, buffer: Matrix) -> None:
    """The weighted products of the columns, less those of their means over the risk sets."""
    n, sets, rows = family.n, family.risk_sets, point.rows
    gram(family.x, columns, k, n, rows[WEIGHT], out)
    slots, slot_rows, lone, marks, end = sets.slots, sets.slot_rows, rows[_LONE], buffer[0], LANES * sets.n_slots
    for j in range(0, k, LANES):
        sums = buffer[1 + (j >> 2)]
        _sum_four(family, point, columns, j, k, sums)
        for slot in range(sets.n_slots):
            store(marks, LANES * slot, load(sums, LANES * slot) * lone[slot_rows[slot]])
        for g in range(sets.n_groups):
            last, before = slots[sets.last[g]], slots[sets.before_deaths[g]]
            late = slots[n + 1 + sets.not_entered[g]] if sets.not_entered[g] < n else slots[n]
            everyone, dying = load(sums, last) - load(sums, late), load(sums, last) - load(sums, before)
            at_risk = everyone * rows[_RISK_RISK][g] - dying * rows[_RISK_DEATH][g]
            less = everyone * rows[_RISK_DEATH][g] - dying * rows[_DEATH_DEATH][g]
            store(marks, last, load(marks, last) + at_risk - less)
            store(marks, before, load(marks, before) + less)
            store(marks, late, load(marks, late) - at_risk)
        for h in range(0, j + 1, LANES):
            other = buffer[1 + (h >> 2)]
            a = b = c = d = e = f = p = q = splat(0.0)
            for at in range(0, end, 2 * LANES):
                u, v, m = load(other, at), load(other, at + LANES), marks[at:]
                a, b, c, d = a + u * m[0], b + u * m[1], c + u * m[2], d + u * m[3]
                e, f, p, q = e + v * m[4], f + v * m[5], p + v * m[6], q + v * m[7]
            products = (a + e, b + f, c + p, d + q)
            for i in range(min(LANES, k - j)):
                store(out[j + i], h, load(out[j + i], h) - products[i])
