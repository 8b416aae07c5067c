"""Accelerated failure times: the log time is the linear predictor plus a scale times an error of known shape.

With z the standardised log time, and H and h the error's cumulative hazard and hazard, a row's log likelihood is

    log h(z) - log scale, if it is an event at a known time;
    less H(z) at that time, at its censoring time, or at the start of the interval in which its event lies;
    plus H(z) at any delayed entry;
    plus log(1 - exp(-D)) for an interval, over which H rises by D.

The prior follows Castellanos, García-Donato and Cabras (2021): a row weighs as much as it is expected to say under the
null model, given how long it could have been followed. The weights add up to one row that is never censored.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from bayesift.arrays import Floats
from bayesift.data.outcomes.intervals import IntervalColumns
from bayesift.data.study import OutcomeRule, Survival
from bayesift.families.base import (
    RESIDUAL,
    SLOPES,
    VALUES,
    WEIGHT,
    BoundFamily,
    Likelihood,
    Point,
    lay_out,
    padded_rows,
)
from bayesift.families.family import INTERCEPT_NAME, Family, LikelihoodOptions, Real
from bayesift.families.glm import glm_family
from bayesift.families.links import LOG, bounded_exp
from bayesift.runtime import simd
from bayesift.runtime.jit import inline
from bayesift.runtime.simd import LANES, load, splat, store, total, where_above

_WEIBULL, _LOGNORMAL, _LOGLOGISTIC = range(3)
_FIRST, _EXACT, _REACHED, _UNTIL, _WITHIN, _ENTRY, _ENTERED, _FACTS = range(8)
"""Rows of the constants. There are three log times, each followed by whether the row has one. A first time may be that
of an event, and at 0 it is not reached. The last row has the facts below."""
_ERROR, _HAS_INTERVALS, _HAS_ENTRIES, _LEAST_LOG_SCALE = range(4)
_LEAST_SCALE = 0.02
"""A steep penalty keeps the scale from falling far below this share of the log times' spread. Without one, a model
that can fit all the events exactly would have no maximum."""
_FAR = 200.0
"""A standardised log time is cut off here."""
_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_GRID = np.linspace(-25, 12, 371)
"""Standardised log times, over which a row's information is summed."""


def _mills_polynomial() -> tuple[float, ...]:
    """Mills's ratio at x, over t = 4 / (4 + x), as a polynomial in 2t - 1. It is good to 1e-13 for any positive x."""
    t = (chebyshev.chebpts1(20) + 1) / 2
    ratio = math.sqrt(math.pi / 2) * special.erfcx((4 / t - 4) / math.sqrt(2)) / t
    return tuple(chebyshev.cheb2poly(chebyshev.chebfit(2 * t - 1, ratio, 19))[::-1].tolist())


_MILLS = _mills_polynomial()


@inline
def _normal_error(z: Any) -> tuple[Any, Any, Any, Any, Any]:
    t = 4.0 / (4.0 + simd.absolute(z))
    u, odd, even = 2.0 * t - 1.0, splat(0.0), splat(0.0)
    for j in range(0, len(_MILLS), 2):
        odd, even = odd * (u * u) + _MILLS[j], even * (u * u) + _MILLS[j + 1]
    mills, minus_log_density = t * (odd * u + even), 0.5 * z * z + _HALF_LOG_TWO_PI
    density = simd.exp(0.0 - minus_log_density)
    tail = density * mills
    left = where_above(z, 0.0, mills, 1.0 - tail)
    cumulative = where_above(z, 0.0, minus_log_density, 0.0) - simd.log(left)
    cumulative = where_above(z, -4.0, cumulative, tail * (1.0 + 0.5 * tail))
    hazard = where_above(z, 0.0, 1.0, density) / left
    return cumulative, hazard, cumulative - minus_log_density, hazard - z, hazard * (hazard - z) - 1.0


@inline
def _logistic_error(z: Any) -> tuple[Any, Any, Any, Any, Any]:
    odds = simd.exp(0.0 - simd.absolute(z))
    likelier = 1.0 / (1.0 + odds)
    cumulative = simd.maximum(z, 0.0) + where_above(odds, 1e-5, simd.log(1.0 + odds), odds * (1.0 - 0.5 * odds))
    hazard, survival = where_above(z, 0.0, likelier, odds * likelier), where_above(z, 0.0, odds * likelier, likelier)
    return cumulative, hazard, z - cumulative, survival, 0.0 - hazard * survival


@inline
def _error(error: float, z: Any) -> tuple[Any, Any, Any, Any, Any]:
    """For a vector: H, h, log h, and the first two derivatives of log h."""
    if error == _LOGNORMAL:
        return _normal_error(z)
    if error == _LOGLOGISTIC:
        return _logistic_error(z)
    hazard = simd.exp(z)
    return hazard, hazard, z, splat(1.0), splat(0.0)


@inline
def _standardised(log_time: Any, eta: Any, precision: float) -> Any:
    return simd.maximum(simd.minimum((log_time - eta) * precision, _FAR), -_FAR)


@inline
def _one_less_exp(rise: Any) -> Any:
    """1 - exp(-rise), with its digits kept where it is small."""
    series = rise * (1.0 - rise * (1 / 2 - rise * (1 / 6 - rise * (1 / 24))))
    return where_above(rise, 0.003, 1.0 - simd.exp(0.0 - rise), series)


@inline
def _in_eta_and_scale(z: Any, first: Any, second: Any) -> tuple[Any, Any, Any, Any, Any]:
    """From a term's two derivatives in z, minus its derivatives in eta and in the log scale, up to powers of the scale.

    They come as: in eta, twice in eta, in both, in the scale, and twice in the scale.
    """
    both = first + z * second
    return first, second, both, z * first, z * both


@inline
def _added(one: Any, other: Any) -> tuple[Any, Any, Any, Any, Any]:
    return one[0] + other[0], one[1] + other[1], one[2] + other[2], one[3] + other[3], one[4] + other[4]


@inline
def _terms(family: Likelihood, i: int, eta: Any, precision: float) -> tuple[Any, Any]:
    """For a vector of rows: one patient's log likelihood without the log scale, and its derivatives."""
    table, facts = family.constants, family.constants[_FACTS]
    z, exact = _standardised(load(table[_FIRST], i), eta, precision), load(table[_EXACT], i)
    cumulative, hazard, log_hazard, slope, bend = _error(facts[_ERROR], z)
    cumulative, hazard = cumulative * load(table[_REACHED], i), hazard * load(table[_REACHED], i)
    value = exact * log_hazard - cumulative
    parts = _in_eta_and_scale(z, exact * slope - hazard, exact * bend - hazard * slope)
    if facts[_HAS_INTERVALS]:
        until, within = _standardised(load(table[_UNTIL], i), eta, precision), load(table[_WITHIN], i)
        last_cumulative, last_hazard, _, last_slope, _ = _error(facts[_ERROR], until)
        rise = simd.maximum(last_cumulative - cumulative, 1e-200)
        chance = _one_less_exp(rise)
        value, pull = value + within * simd.log(chance), within * (1.0 - chance) / chance
        parts = _added(parts, _in_eta_and_scale(until, pull * last_hazard, pull * last_hazard * last_slope))
        parts = _added(parts, _in_eta_and_scale(z, 0.0 - pull * hazard, 0.0 - pull * hazard * slope))
        # The logarithm is concave in the rise, which adds the products of the rise's first derivatives.
        by_eta, by_scale, none = last_hazard - hazard, until * last_hazard - z * hazard, splat(0.0)
        on_eta, on_scale = (0.0 - pull * by_eta) / chance, (0.0 - pull * by_scale) / chance
        parts = _added(parts, (none, on_eta * by_eta, on_eta * by_scale, none, on_scale * by_scale))
    if facts[_HAS_ENTRIES]:
        z, entered = _standardised(load(table[_ENTRY], i), eta, precision), load(table[_ENTERED], i)
        cumulative, hazard, _, slope, _ = _error(facts[_ERROR], z)
        value += entered * cumulative
        parts = _added(parts, _in_eta_and_scale(z, entered * hazard, entered * hazard * slope))
    return value, parts


def _at_scale(family: Likelihood, eta: Floats, point: Point) -> float:
    log_scale = point.nuisance[VALUES][0]
    precision = math.exp(-log_scale)
    values = events = slopes = curvatures = splat(0.0)
    for i in range(0, family.n, LANES):
        value, parts = _terms(family, i, load(eta, i), precision)
        count = load(family.count, i)
        store(point.rows[RESIDUAL], i, count * parts[0] * -precision)
        store(point.rows[WEIGHT], i, count * parts[1] * -(precision**2))
        store(point.coupling[0], i, count * parts[2] * -precision)
        values, events = values + count * value, events + count * load(family.constants[_EXACT], i)
        slopes, curvatures = slopes - count * parts[3], curvatures - count * parts[4]
    penalty = math.exp(4 * (family.constants[_FACTS][_LEAST_LOG_SCALE] - log_scale))
    point.nuisance[SLOPES][0] = total(slopes - events) + 4 * penalty
    point.information[0][0] = total(curvatures) + 16 * penalty
    return total(values - events * log_scale) - penalty


def _row_gain(family: Likelihood, row: int, eta: float, shift: float, point: Point) -> float:
    """The row is the first of a vector, whose other rows go unused."""
    precision, gains = math.exp(-point.nuisance[VALUES][0]), point.scratch[0]
    store(
        gains, 0, _terms(family, row, splat(eta + shift), precision)[0] - _terms(family, row, splat(eta), precision)[0]
    )
    return family.count[row] * gains[0]


def _times(outcome: Survival) -> tuple[Floats, Floats, Floats]:
    """Each row's first time, the end of its interval and its entry. Each is 0 where the row has none."""
    entry = np.zeros(len(outcome.time)) if outcome.entry is None else np.maximum(outcome.entry, 0)
    if outcome.after is None or outcome.until is None:
        return outcome.time, np.zeros(len(entry)), entry
    within = outcome.event & (outcome.after < outcome.until)
    return np.where(within, np.maximum(outcome.after, entry), outcome.time), outcome.until * within, entry


def _log(times: Real) -> Real:
    return np.log(times, out=np.full(times.shape, -np.inf, times.dtype), where=times > 0)


@dataclass(frozen=True, kw_only=True)
class _Timed(BoundFamily):
    def most_columns(self) -> float:
        """A model with a column for every event could fit them all exactly."""
        return max(self.n_scarce - 2, 1)


class _FailureTime(Family[Survival]):
    error: ClassVar[int]
    median: ClassVar[float] = 0.0
    """Of the error."""
    link = LOG
    ratio = "time ratio"
    scarce = "events"
    has_intercept = has_nuisance = True
    alternatives = ("weibull", "lognormal", "loglogistic")

    def _cumulative(self, z: Real) -> Real:
        raise NotImplementedError

    def _log_hazard(self, z: Floats) -> Floats:
        raise NotImplementedError

    @property
    def outcome_rule(self) -> OutcomeRule:
        return OutcomeRule(self.name, "survival", IntervalColumns)

    def bind(self, outcome: Survival, options: LikelihoodOptions) -> BoundFamily:
        (first, until, entry), weights = _times(outcome), outcome.weights
        is_exact, is_known = outcome.event & (until == 0), outcome.time > 0
        log_times = np.log(outcome.time[is_known])
        centre = float(np.average(log_times, weights=weights[is_known]))
        spread = math.sqrt(np.average((log_times - centre) ** 2, weights=weights[is_known])) or 1.0
        logs = [np.where(times > 0, _log(times), centre) for times in (first, until, entry)]
        # One more vector of padding lets a single row be read as the first of a vector.
        rows = np.append(padded_rows(len(weights)), np.full(LANES, -1))
        by_row = [logs[0], is_exact, first > 0, logs[1], until > 0, logs[2], entry > 0]
        facts = np.zeros(len(rows))
        facts[:4] = self.error, until.any(), entry.any(), math.log(_LEAST_SCALE * spread)
        bound = glm_family(
            outcome,
            _at_scale,
            _row_gain,
            y=(first > 0).astype(float),
            count=weights,
            controls=outcome.event.astype(float),
            start=centre,
            nuisance=np.array([math.log(spread)]),
            constants=np.array([*(lay_out(values.astype(float), rows) for values in by_row), facts]),
            constant=-float(weights @ (is_exact * logs[0])),
            working_weight=lambda eta, point: lay_out(self._prior_weights(outcome, eta[0], point), rows[:-LANES]),
        )
        return _Timed(**vars(replace(bound, n_bic=outcome.n_scarce, has_dispersion=False)))

    def _prior_weights(self, outcome: Survival, intercept: float, point: Point) -> Floats:
        """A time says the square of the slope of its log hazard, if it is seen.

        An event hides how long its row could have been followed, so that is averaged over the reverse Kaplan-Meier
        estimate.
        """
        log_scale, middles = point.nuisance[VALUES, :1], (_GRID[1:] + _GRID[:-1]) / 2
        masses = -np.diff(np.exp(-self._cumulative(_GRID)))
        seen_by = np.cumsum(np.append(0.0, masses * np.gradient(self._log_hazard(middles), middles) ** 2))

        def information(times: Floats) -> Floats:
            return np.interp((_log(times) - intercept) / np.exp(log_scale), _GRID, seen_by)

        if outcome.censor_time is not None:
            own = information(outcome.censor_time)
        else:
            followed = outcome.censoring()
            still, at = followed.before(followed.times), np.searchsorted(followed.times, outcome.time)
            later = np.cumsum((-np.diff(still, append=0.0) * information(followed.times))[::-1])[::-1]
            averaged = np.divide(later[at], still[at], out=information(outcome.time), where=still[at] > 1e-12)
            own = np.where(outcome.event, averaged, information(outcome.time))
        entry = _times(outcome)[2]
        reached = np.exp(-self.cumulative_hazard(entry, np.array(intercept), log_scale))
        own = np.clip((own - information(entry)) / np.maximum(reached, 1e-6), 1e-9, 3.0)
        return own / np.average(own, weights=outcome.weights) * seen_by[-1] * np.exp(-2 * log_scale)

    def cumulative_hazard(self, time: Real, eta: Real, nuisance: Real) -> Real:
        return self._cumulative((_log(time) - eta) * np.exp(-nuisance[0]))

    def response(self, eta: Floats, nuisance: Floats) -> Floats:
        """The median time."""
        return bounded_exp(eta + self.median * np.exp(nuisance[0]))

    def log_density(self, outcome: Survival, eta: Floats, nuisance: Floats) -> Floats:
        first, until, entry = _times(outcome)
        at_first, at_end, at_entry = (self.cumulative_hazard(time, eta, nuisance) for time in (first, until, entry))
        log_time = np.log(np.maximum(first, 1e-300))
        log_hazard = self._log_hazard((log_time - eta) * np.exp(-nuisance[0])) - nuisance[0] - log_time
        of_interval = np.log(np.maximum(-np.expm1(np.minimum(at_first - at_end, 0)), 1e-300))
        return at_entry - at_first + np.where(outcome.event, np.where(until > 0, of_interval, log_hazard), 0.0)

    def constants(self, intercept: Floats, nuisance: Floats, grades: Sequence[str]) -> dict[str, Floats]:
        return {INTERCEPT_NAME: intercept, "(scale)": np.exp(nuisance[0])}


_Z = "with z = (log(time) - score) / scale, survival = "


class Weibull(_FailureTime):
    name = "weibull"
    title = "Weibull regression"
    models = "Weibull accelerated failure time models, each with its own scale,"
    from_score = _Z + "exp(-exp(z))"
    error, median = _WEIBULL, math.log(math.log(2))

    def _cumulative(self, z: Real) -> Real:
        return np.exp(np.minimum(z, 60))

    def _log_hazard(self, z: Floats) -> Floats:
        return z


class Lognormal(_FailureTime):
    name = "lognormal"
    title = "Lognormal regression"
    models = "lognormal accelerated failure time models, each with its own scale,"
    from_score = _Z + "the standard normal's probability above z"
    error = _LOGNORMAL

    def _cumulative(self, z: Real) -> Real:
        return -special.log_ndtr(-z)

    def _log_hazard(self, z: Floats) -> Floats:
        return self._cumulative(z) - z**2 / 2 - _HALF_LOG_TWO_PI


class LogLogistic(_FailureTime):
    name = "loglogistic"
    title = "Log-logistic regression"
    models = "log-logistic accelerated failure time models, each with its own scale,"
    from_score = _Z + "1 / (1 + exp(z))"
    error = _LOGLOGISTIC

    def _cumulative(self, z: Real) -> Real:
        return -special.log_expit(-z)

    def _log_hazard(self, z: Floats) -> Floats:
        return special.log_expit(z)
