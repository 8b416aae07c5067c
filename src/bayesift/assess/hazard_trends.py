"""Grambsch and Therneau's score tests for effects that change with Kaplan-Meier time, as in R's `cox.zph`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.names import resolve
from bayesift.errors import InputError
from bayesift.families.base import lay_out
from bayesift.families.cox import partial_likelihood
from bayesift.inference.hazards.deaths import Deaths
from bayesift.scores.modes import maximum_likelihood
from bayesift.scores.problem import Problem

TEST_COLUMNS = ["chisq", "df", "p"]

_TERMS_AT_ONCE = 16
_REFITTED, _SUSPECT = 5, 0.01
"""So many of the absent terms with a p below this are tested again, at the maximum of the model with them."""


class Residuals(NamedTuple):
    """One design column's scaled Schoenfeld residuals, by event, on the scale of its `coefficient`."""

    column: str
    coefficient: float
    time: Floats
    residual: Floats
    weight: Floats


class HazardTrends:
    """The tests for one Cox model, at the maximum of its likelihood with every effect held constant."""

    def __init__(self, problem: Problem, model: Model) -> None:
        model = constant_part(problem, model)
        self._problem, self._model, self._owners = problem, model, problem.study.terms.owners
        modes = problem.posterior_of(model)
        self._columns = modes.columns[0]
        start = modes.weight @ modes.mean * problem.sd[self._columns]
        # As in R, any frailties are held at their estimates.
        self._offset = problem.family.effects_at(self._standardised(self._columns) @ start).by_row
        self._deaths = deaths = Deaths(problem.study.follow_up, problem.ties, self._offset)
        time = 1 - deaths.outcome.kaplan_meier().before(deaths.sets.time)
        self._time = time - np.average(time, weights=deaths.sets.deaths)
        self._beta = self._maximum(self._standardised(self._columns))

    def of_model(self) -> pd.DataFrame:
        """By term, and then "GLOBAL"."""
        moments, owners = self._moments(self._standardised(self._columns), self._beta), self._owners[self._columns]
        blocks = [*(owners == term for term in self._model), owners >= 0]
        return table_of_tests(
            [*self._names(self._model), "GLOBAL"], [_test(*moments, owners >= 0, block) for block in blocks]
        )

    def residuals(self, name: str | None) -> Residuals:
        """For a design column, for a term's first, or by default for that of the term with the smallest p."""
        terms, deaths = self._problem.study.terms, self._deaths
        if not len(self._columns):
            raise InputError("This model has no terms, so it has no residuals. Name some terms in {@using}.")
        places = {
            terms.names[self._owners[column]]: place for place, column in reversed(list(enumerate(self._columns)))
        }
        places |= {terms.columns[column]: place for place, column in enumerate(self._columns)}
        name = str(self.of_model()["p"].iloc[:-1].idxmin()) if name is None else name
        place = list(places.values())[resolve([name], list(places), "term of this model")[0]]
        x, sets, sd = self._standardised(self._columns), deaths.sets, self._problem.sd[self._columns[place]]
        information = self._moments(x, self._beta, powers=1)[1][0]
        scaled = x @ np.linalg.pinv(information, 1e-10, hermitian=True)[place] * sets.deaths.sum()
        risks = deaths.risks(x @ self._beta)
        means = deaths.by_group(deaths.at_risk((risks * scaled)[:, None])[:, 0] / deaths.rates(risks)) / sets.deaths
        dead = sets.order[deaths.outcome.event[sets.order]]
        residual = self._beta[place] + scaled[dead] - np.repeat(means, sets.end - sets.first_death)
        time, weight = deaths.outcome.time[dead], deaths.outcome.weights[dead]
        return Residuals(terms.columns[self._columns[place]], self._beta[place] / sd, time, residual / sd, weight)

    def of_absent(self, terms: Sequence[int]) -> pd.DataFrame | None:
        """Each term as if it alone were added. One step towards that model's maximum serves unless p is small."""
        if not terms:
            return None
        batches = (terms[first : first + _TERMS_AT_ONCE] for first in range(0, len(terms), _TERMS_AT_ONCE))
        tests = np.array([test for batch in batches for test in self._added(batch, refit=False)])
        p = tests[:, TEST_COLUMNS.index("p")]
        for suspect in np.argsort(p)[: min(_REFITTED, (p < _SUSPECT).sum())]:
            (tests[suspect],) = self._added([terms[suspect]], refit=True)
        return table_of_tests(self._names(terms), tests)

    def _added(self, terms: Sequence[int], refit: bool) -> list[tuple[float, int, float]]:
        added = np.flatnonzero(np.isin(self._owners, terms) & self._problem.usable)
        columns = np.concatenate([self._columns, added])
        x, beta, owners = self._standardised(columns), np.pad(self._beta, (0, len(added))), self._owners[columns]
        moments, in_model = self._moments(x, self._maximum(x) if refit else beta), np.isin(owners, self._model)
        return [_test(*moments, in_model | (owners == term), owners == term) for term in terms]

    def _names(self, terms: Sequence[int]) -> list[str]:
        return [self._problem.study.terms.names[term] for term in terms]

    def _standardised(self, columns: Ints) -> Floats:
        problem = self._problem
        return (problem.study.x[columns].T - problem.centre[columns]) / problem.sd[columns]

    def _maximum(self, x: Floats) -> Floats:
        """Under separation there is none, and coefficients that are far out stand for it."""
        outcome = self._deaths.outcome
        family = partial_likelihood(outcome, self._problem.ties, outcome.weights)
        family.likelihood.offset = lay_out(self._offset, family.rows)
        return maximum_likelihood(family, x.T).beta if x.shape[1] else np.zeros(0)

    def _moments(self, x: Floats, beta: Floats, powers: int = 3) -> tuple[Floats, Floats]:
        """The score and the information, with each death weighted by time to the power 0, 1 and 2."""
        deaths = self._deaths
        risks = deaths.risks(x @ beta)
        rates = deaths.rates(risks)
        means = deaths.at_risk(risks[:, None] * x) / rates[:, None]
        by_group = self._time ** np.arange(powers)[:, None]
        by_piece = by_group[:, deaths.group] * deaths.count
        score = by_group @ deaths.among_dead(deaths.outcome.weights[:, None] * x) - by_piece @ means
        information = [
            (x.T * (risks * deaths.exposure(weights / rates))) @ x - (means.T * weights) @ means for weights in by_piece
        ]
        return score, np.array(information)


def constant_part(problem: Problem, model: Model) -> Model:
    return tuple(term for term in model if problem.study.terms.kinds.get(term) != "varying")


def _test(score: Floats, information: Floats, fitted: np.ndarray, tested: np.ndarray) -> tuple[float, int, float]:
    """For a trend in the `tested` columns' effects, allowing for the constant effects of the `fitted` ones."""
    constant, crossed, trend = information
    crossed = crossed[np.ix_(tested, fitted)]
    carried = crossed @ np.linalg.pinv(constant[np.ix_(fitted, fitted)], 1e-10, hermitian=True)
    slope = score[1, tested] - carried @ score[0, fitted]
    return score_test(slope, trend[np.ix_(tested, tested)] - carried @ crossed.T)


def score_test(score: Floats, variance: Floats) -> tuple[float, int, float]:
    values, axes = np.linalg.eigh(variance)
    known = values > 1e-9 * max(values.max(initial=0), 1)
    statistic, df = float(np.sum((score @ axes[:, known]) ** 2 / values[known])), int(known.sum())
    return statistic, df, special.chdtrc(df, statistic) if df else 1.0


def table_of_tests(terms: Sequence[str], tests: Floats | Sequence[tuple[float, int, float]]) -> pd.DataFrame:
    return pd.DataFrame(tests, pd.Index(terms, name="term"), TEST_COLUMNS).astype({"df": int})
