"""What to adjust one variable's effect for: the terms that predict the outcome, and those that predict the variable.

Selection by the outcome alone drops a confounder that drives the treatment strongly and the outcome weakly, and the
treatment then takes its effect. Keeping both kinds is the double selection of Belloni, Chernozhukov and Hansen (2014).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, special

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.completion import with_expected_values
from bayesift.data.saved import DesignSizes, require_indices
from bayesift.data.study import Study, Terms
from bayesift.inference.record import Record
from bayesift.inference.state import Choice, State, kept

LIKELY = 0.25
"""A term with this probability counts as predicting the outcome."""

_LEVEL, _FALSE_TERMS = 0.05, 0.5
"""A predictor of the variable must pass a test at this level, or at one that lets in only so many others by chance."""
_EVENTS_PER_COLUMN = 4
"""Predictors of the variable stop joining the model when it is down to this."""
_COLLINEAR = 1e-8
_NEARLY_DETERMINED = 0.8
_TAILS = (0.01, 0.99)


@dataclass(frozen=True)
class Adjustment:
    """The model that gives the effects of some terms, and why it holds each of its other terms."""

    model: Model
    for_outcome: Model
    for_exposure: Model
    is_complete: bool
    """Whether there were enough events for every predictor of the variable."""
    unmatched: float
    """The share of the rows whose confounders are beyond those of nearly all the rows that they are compared with."""

    def check_saved(self, sizes: DesignSizes) -> None:
        require_indices([*self.model, *self.for_outcome, *self.for_exposure], below=sizes.terms)


def exposure_of(terms: Terms, column: str) -> Model:
    """The terms whose effects are adjusted together: those of a column, and any that `always` ties to them."""
    readers = [term for term in range(terms.n_candidates) if column in terms.sources[term]]
    exposure = {term for term in readers if term in terms.forced} or {readers[0]}
    while True:
        read = {name for term in exposure for name in terms.sources[term]}
        tied = {term for term in terms.forced if read.intersection(terms.sources[term])}
        if tied <= exposure:
            return tuple(sorted(exposure))
        exposure |= tied


def adjusted_terms(state: State) -> dict[int, Model]:
    """Each `always` term with its exposure, unless the fit was saved without their adjustments."""
    terms = state.record.terms
    exposures = {term: exposure_of(terms, terms.sources[term][0]) for term in terms.forced}
    return {term: own for term, own in exposures.items() if state.has_data or state.has("adjustment", own)}


def quoted_from(state: State, choice: Choice, terms: Iterable[int]) -> dict[Choice, list[int]]:
    """The terms, by what their effects are quoted from: the choice, or for an `always` term its adjusted model.

    Only the average is adjusted. A single model gives its own effects.
    """
    exposures = adjusted_terms(state) if choice == "average" else {}
    by_choice: dict[Choice, list[int]] = defaultdict(list)
    for term in terms:
        by_choice[adjustment(state, exposures[term]).model if term in exposures else choice].append(term)
    return by_choice


@kept("adjustment", "An adjusted effect")
def adjustment(state: State, exposure: Model) -> Adjustment:
    record, problem, terms = state.record, state.analysis.problem, state.record.terms
    for_outcome = _outcome_predictors(record)
    model = _with_parents(terms, [*terms.forced, *exposure, *for_outcome])
    room = min(int(problem.family.n_scarce / _EVENTS_PER_COLUMN), problem.most_columns)

    read = {name for term in exposure for name in terms.sources[term]}
    others = [term for term, sources in enumerate(terms.sources) if read.isdisjoint(sources)]
    regression = _Regression(state.analysis.given, record.columns_of(exposure))
    regression.add(record.columns_of([term for term in others if term in terms.forced]))
    offered = [term for term in others if term not in terms.forced and terms.kinds.get(term) != "varying"]
    level = min(_LEVEL, _FALSE_TERMS / max(len(offered), 1))
    for_exposure: Model = ()
    while (term := regression.strongest(offered, level)) is not None:
        larger = _with_parents(terms, [*model, term])
        if larger != model and problem.width_of(larger) > room:
            break
        joining = [new for new in _with_parents(terms, [term]) if new in offered]
        regression.add(record.columns_of(joining))
        model, for_exposure = larger, (*for_exposure, *joining)
        offered = [other for other in offered if other not in joining]
    return Adjustment(model, for_outcome, for_exposure, term is None, round(regression.unmatched(), 2))


def _outcome_predictors(record: Record) -> Model:
    """The best model stands for correlated terms that share one probability. What a confounder costs is no matter."""
    inclusion, best = record.found.inclusion, record.found.models[0]
    if (pricing := record.pricing) and not np.isnan(pricing.free_log_bayes_factor):
        inclusion, best = pricing.free_inclusion, pricing.free_best
    return tuple(sorted({*best, *np.flatnonzero(inclusion > LIKELY).tolist()} - set(record.terms.forced)))


def _with_parents(terms: Terms, chosen: Iterable[int]) -> Model:
    return tuple(sorted({relative for term in chosen for relative in (term, *terms.parents.get(term, ()))}))


class _Regression:
    """Least squares of some design columns on others, which join one term at a time.

    It is within strata or matched sets. Every subject counts once, however its follow-up is cut into rows.
    """

    def __init__(self, study: Study, responses: Ints) -> None:
        outcome, self._starts = study.outcome, study.terms.starts
        self._weights = outcome.patient_shares
        x, groups = with_expected_values(study).x, np.unique(outcome.compared_within, return_inverse=True)[1]
        shares = self._weights / np.bincount(groups, self._weights)[groups]
        means = x @ sparse.csr_array((shares, (np.arange(len(groups)), groups)))
        self._x = x - means[:, groups] if means.shape[1] > 1 else x - means
        self._x *= np.sqrt(self._weights)
        lengths = np.sqrt(np.einsum("cr,cr->c", self._x, self._x))
        self._x /= np.where(lengths > 0, lengths, 1.0)[:, None]
        self._given, self._responses = x[responses], self._x[responses]
        self._is_level = [len(np.unique(values)) <= 2 for values in study.x[responses]]
        self._basis, self._loadings = np.zeros((0, len(groups))), np.zeros((len(x), 0))
        self._degrees = self._weights.sum() - groups.max() - 1

    def add(self, columns: Ints) -> None:
        added = _orthonormal(self._residuals(self._x[columns]))
        self._basis, self._loadings = np.vstack([self._basis, added]), np.hstack([self._loadings, self._x @ added.T])

    def strongest(self, terms: list[int], level: float) -> int | None:
        """The term that explains most of what is left, if its score test passes at this level."""
        left = _orthonormal(self._residuals(self._responses))
        offered, products = np.array(terms, np.int64), self._x @ left.T
        widths, log_p = np.diff(self._starts)[offered], np.zeros(len(offered))
        for width in np.unique(widths).tolist() if len(left) else ():
            columns = self._starts[offered[widths == width], None] + np.arange(width)
            grams = self._x[columns] @ self._x[columns].swapaxes(1, 2) if width > 1 else 1.0
            grams = grams - self._loadings[columns] @ self._loadings[columns].swapaxes(1, 2)
            slopes = np.linalg.solve(grams + _COLLINEAR * np.eye(width), products[columns])
            statistic = (self._degrees - len(self._basis)) * (slopes * products[columns]).sum(axis=(1, 2))
            log_p[widths == width] = _log_tail(np.maximum(statistic, 0), width * len(left))
        return int(offered[log_p.argmin()]) if log_p.min(initial=0) < np.log(level) else None

    def unmatched(self) -> float:
        """For the worst response, whose rows are split into those above its median and the rest."""
        fitted, worst = (self._responses - self._residuals(self._responses)) / np.sqrt(self._weights), 0.0
        for given, index, is_level in zip(self._given, fitted.round(10), self._is_level, strict=True):
            median = np.median(given)
            is_high = given > median if median < given.max() else given == median
            # A number's slope needs only that it varies enough beside the others.
            if not is_high.all() and (is_level or self._weights @ index**2 > _NEARLY_DETERMINED):
                low, high = (np.quantile(index[side], _TAILS) for side in (~is_high, is_high))
                least, most = np.where(is_high, low[:, None], high[:, None])
                worst = max(worst, float(np.average((index < least) | (index > most), weights=self._weights)))
        return worst

    def _residuals(self, columns: Floats) -> Floats:
        return columns - columns @ self._basis.T @ self._basis


def _orthonormal(columns: Floats) -> Floats:
    """A basis for columns of length 1 or less, without the directions in which they hardly extend."""
    if not len(columns):
        return columns
    _, lengths, directions = linalg.svd(columns, full_matrices=False)
    return directions[lengths**2 > _COLLINEAR]


def _log_tail(statistic: Floats, degrees: int) -> Floats:
    """Of the chi-squared distribution, by Wilson and Hilferty's cube root, which does not underflow."""
    variance = 2 / (9 * degrees)
    return special.log_ndtr((1 - variance - np.cbrt(statistic / degrees)) / np.sqrt(variance))
