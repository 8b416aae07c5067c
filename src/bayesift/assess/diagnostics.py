"""Checks of one model's assumptions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesift.arrays import Model
from bayesift.assess.hazard_trends import TEST_COLUMNS, HazardTrends, constant_part
from bayesift.data.saved import DesignSizes, require
from bayesift.inference.draws import dispersion
from bayesift.inference.state import State, kept
from bayesift.messages import Message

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

    def check_saved(self, sizes: DesignSizes) -> None:
        for table in (self.proportional_hazards, self.absent_terms):
            require(table is None or (list(table) == TEST_COLUMNS and len(table) > 0 and (table["df"] >= 0).all()))


@kept("diagnostics", "Checking this model")
def diagnose(state: State, model: Model) -> AssumptionChecks:
    analysis, family = state.analysis, state.record.regression
    problem, study = analysis.problem, analysis.study
    if not family.has_baseline:
        fitted = dispersion(state, model) if family.has_dispersion else None
        remedy = family.overdispersion_remedy(study.outcome)
        return AssumptionChecks(None, problem.dispersion(model), fitted_dispersion=fitted, remedy=remedy)
    trends = HazardTrends(problem, model)
    present, absent = trends.of_model() if model else None, trends.of_absent(_absent_terms(analysis, model))
    tests = [table for table in (None if present is None else present.iloc[:-1], absent) if table is not None]
    changing: tuple[str, ...] = ()
    if tests:
        every = pd.concat(tests).sort_values("p", kind="stable")
        large = every["chisq"] - every["df"] > _CLEAR_SIZE * (study.n_events or 0)
        changing = tuple(every.index[large & (every["p"] * len(every) < _CLEAR_P)])
        changing = tuple(name for name in changing if f"varying({name})" not in study.terms.names)
    return AssumptionChecks(present, None, absent, changing)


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
