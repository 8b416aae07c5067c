"""Checks of one model's assumptions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesift.arrays import Model
from bayesift.assess.hazard_trends import TEST_COLUMNS, HazardTrends, constant_part, score_test, table_of_tests
from bayesift.data.children import WIDEST_VARYING
from bayesift.data.saved import DesignSizes, require
from bayesift.inference.draws import dispersion
from bayesift.inference.state import State, kept
from bayesift.messages import Message
from bayesift.scores.problem import Problem

if TYPE_CHECKING:
    from bayesift.search.analysis import Analysis

QUICK_COLUMNS = 200
"""A wider model is slow to test, so that waits until it is asked for, and the terms that it lacks are not tested."""
_CLEAR_P = 0.001
"""After Bonferroni's correction."""
_CLEAR_SIZE = 0.005
"""Chi-squared per event, which is about the variance over time of the log hazard ratio per standard deviation."""
_MOST_ABSENT_COLUMNS, _MOST_ABSENT_CELLS = 300, 20_000_000


@dataclass(frozen=True)
class AssumptionChecks:
    proportional_hazards: pd.DataFrame | None
    """For a Cox model with terms: `chisq`, `df` and `p`, by term and then "GLOBAL"."""
    dispersion: float | None
    """For Poisson and grouped binomial outcomes: Pearson's statistic over its degrees of freedom."""
    absent_terms: pd.DataFrame | None = None
    """The same test for the terms that the Cox model lacks, each as if it alone were added."""
    changing: tuple[str, ...] = ()
    """The terms, in the model or not, whose effect changes with time beyond doubt and by enough to matter.

    Those that were allowed to change are not listed.
    """
    fitted_dispersion: float | None = None
    """For a family that estimates one, such as the residual variance."""
    remedy: Message | None = None
    """What to do if `dispersion` is too high."""
    proportional_odds: pd.DataFrame | None = None
    """For an ordinal model with terms, a table like that of proportional hazards."""
    deviances: dict[str, float] = field(default_factory=dict)
    """Where other families suit the same outcome: the model's -2 log likelihood under each."""
    too_wide: tuple[str, ...] = ()
    """The terms with too many columns for their effects to be let change with time."""

    def check_saved(self, sizes: DesignSizes) -> None:
        for table in (self.proportional_hazards, self.absent_terms, self.proportional_odds):
            require(table is None or (list(table) == TEST_COLUMNS and len(table) > 0 and (table["df"] >= 0).all()))


@kept("diagnostics", "Checking this model")
def diagnose(state: State, model: Model) -> AssumptionChecks:
    analysis, family = state.analysis, state.record.regression
    problem, study = analysis.problem, analysis.study
    if not family.has_baseline:
        fitted = dispersion(state, model) if family.has_dispersion else None
        remedy = family.overdispersion_remedy(study.outcome)
        checks = AssumptionChecks(None, problem.dispersion(model), fitted_dispersion=fitted, remedy=remedy)
        if not family.has_nuisance:
            return checks
        others = (Problem(study.under(name), problem.evidence) for name in family.alternatives)
        deviances = {other.study.family: _deviance(other, model) for other in others}
        return replace(checks, proportional_odds=_proportional_odds(state, model), deviances=deviances)
    trends = HazardTrends(problem, model)
    present, absent = trends.of_model() if model else None, trends.of_absent(_absent_terms(analysis, model))
    tests = [table for table in (None if present is None else present.iloc[:-1], absent) if table is not None]
    changing: tuple[str, ...] = ()
    if tests:
        every = pd.concat(tests).sort_values("p", kind="stable")
        large = every["chisq"] - every["df"] > _CLEAR_SIZE * (study.n_events or 0)
        changing = tuple(every.index[large & (every["p"] * len(every) < _CLEAR_P)])
        changing = tuple(name for name in changing if f"varying({name})" not in study.terms.names)
    too_wide = [study.terms.names[term] for term in np.flatnonzero(np.diff(study.terms.starts) > WIDEST_VARYING)]
    return AssumptionChecks(present, None, absent, changing, too_wide=tuple(too_wide))


def _deviance(problem: Problem, model: Model) -> float:
    modes = problem.posterior_of(model)
    mean = modes.weight @ modes.mean
    return -2 * float(problem.log_likelihood(modes.columns[0], mean[None, 1:], mean[:1])[0])


def _proportional_odds(state: State, model: Model) -> pd.DataFrame | None:
    problem, study = state.analysis.problem, state.analysis.study
    modes, eta = problem.posterior_of(model), problem.score(model)
    if not len(columns := modes.columns[0]):
        return None
    x = (study.x[columns] - problem.centre[columns, None]) / problem.sd[columns, None]
    # Rows in clusters are taken with their clusters' effects.
    eta += problem.family.effects_at(eta).by_row + (0 if study.outcome.offset is None else study.outcome.offset)
    found = state.record.regression.departures(study.outcome, eta, modes.weight @ modes.nuisance[:, :, 0], x)
    if found is None:
        return None
    score, variance, owners = found[0].ravel(), found[1], np.tile(study.terms.owners[columns], len(found[0]))
    terms = np.unique(owners)
    tested = [*(owners == term for term in terms), np.ones(len(owners), bool)]
    tests = [score_test(score[own], variance[np.ix_(own, own)]) for own in tested]
    return table_of_tests([*state.record.names(terms), "GLOBAL"], tests)


def _absent_terms(analysis: Analysis, model: Model) -> list[int]:
    """Those that could be added to the model. On a large table, only the most probable of them."""
    problem, parents = analysis.problem, analysis.study.terms.parents
    if problem.width_of(model) > QUICK_COLUMNS:
        return []
    likeliest = np.argsort(-analysis.found.inclusion[: analysis.study.terms.n_candidates], kind="stable")
    likeliest = likeliest[~np.isin(likeliest, model) & (problem.widths[likeliest] > 0)]
    most = min(_MOST_ABSENT_COLUMNS, _MOST_ABSENT_CELLS // analysis.study.x.shape[1])
    affordable = likeliest[np.cumsum(problem.widths[likeliest]) <= most].tolist()
    return sorted(term for term in constant_part(problem, affordable) if set(parents.get(term, ())) <= set(model))
