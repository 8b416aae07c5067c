"""Blanks that may be news: those that predict the outcome beyond what the values do.

That is so if a test is ordered only for the sick. It is also so if values go missing at random given the outcome, as
they do when the records of those who died are lost. The data cannot tell which, so the user is asked.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import special

from bayesift.data.completion import has_common_blanks
from bayesift.data.names import listing
from bayesift.data.study import Study
from bayesift.messages import Setting, say
from bayesift.scores.problem import Problem
from bayesift.search.pilot import Pilot

_FALSE_ALARMS = 0.001
"""The share of the tables that get a warning although their blanks say nothing."""
_MOST_TESTED = 200
"""Of a wider table's columns, those with the most blanks."""


def with_telling_blanks(study: Study, ties: str) -> Study:
    """The study with a warning on any such columns, and with them in its encoder. Its gaps must have been completed."""
    if not (names := _telling_blanks(study, ties)):
        return study
    warning = say(
        "A blank in {names} predicts the outcome beyond the model, and the data cannot say why. If the blank is itself"
        " news, as when a test is ordered only for the sick, repeat the analysis with {news}. If the outcome caused it,"
        " as when the records of the dead were lost, this analysis stands: say so with an empty"
        " {no_news}.",
        names=listing(names),
        news=Setting("informative", names[:10]),
        no_news=Setting("informative", ()),
    )
    return replace(study, warnings=(*study.warnings, warning), encoder=replace(study.encoder, telling_blanks=names))


def _telling_blanks(study: Study, ties: str) -> tuple[str, ...]:
    """By a score test of each column's blanks, against a model of as many terms as the data allow."""
    gaps, outcome = study.gaps, study.outcome
    assert gaps is not None
    most_blank = np.sort(np.argsort(-gaps.missing.sum(axis=1), kind="stable")[:_MOST_TESTED])
    tested = [k for k in most_blank if has_common_blanks(study, gaps.names[k])]
    if not tested:
        return ()
    pilot = Pilot.of(Problem(study, ties=ties))
    blank = pilot.unexplained(gaps.missing[tested].astype(float))
    # The residuals' own squares allow for overdispersion, and the model's variance for a few rows that fit by luck.
    variance = np.maximum(blank**2 @ pilot.weight, blank**2 @ (pilot.residual**2 / outcome.weights))
    statistic = (blank @ pilot.residual) ** 2 / (variance + 1e-6 * pilot.weight.sum())
    return tuple(gaps.names[k] for k in np.array(tested)[statistic > special.chdtri(1, _FALSE_ALARMS / len(tested))])
