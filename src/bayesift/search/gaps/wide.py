"""The gaps of a very wide table. Its search has them filled once, and those of the likely terms are drawn afterwards.

Filling a gap once weakens an effect in proportion to its size, and takes no account of the doubt. That matters little
to whether a term is in, or to a weak term's interval, but a strong term's interval would miss.
"""

from __future__ import annotations

import copy
import math
from dataclasses import replace

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.data.completion import MOST_MODELLED_COLUMNS
from bayesift.data.gaps.cells import Gaps
from bayesift.runtime.workers import Workers
from bayesift.scores.evidence import Background
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.gaps.imputation import ColumnsInUse, Imputation
from bayesift.search.settings import Settings

_LEAST_SHARE = 0.02
"""Of the rows. Fewer gaps than this widen an interval by no more than 1%."""
_MOST_NEIGHBOURS, _SHARE_FOR_NEIGHBOURS = 3, 0.1
"""Each neighbour's slope adds noise to the draws, which weakens the effect. So only a column with many gaps has any."""
_WITH_BACKGROUND = 10
"""Each table needs a background of its own, so they are only this many."""


def imputation_under(
    model: Model, inclusion: Floats, problem: Problem, space: Space, settings: Settings
) -> Imputation | None:
    """With tables in which the gaps of the model's columns are drawn. None if it has too few to matter."""
    study, gaps = problem.study, problem.study.gaps
    assert gaps is not None
    own = {name for term in model for name in study.terms.sources[term]}
    shares = gaps.missing.mean(axis=1)
    is_drawn = np.isin(gaps.names, list(own)) & gaps.are_drawn & (shares >= _LEAST_SHARE)
    if not is_drawn.any():
        return None
    # With costs, a gap is told only by columns that the model pays for.
    needy = np.flatnonzero(is_drawn & (shares >= _SHARE_FOR_NEIGHBOURS))
    neighbours = set() if space.priced else _neighbours(gaps, needy.tolist())
    ranked = np.argsort(-inclusion, kind="stable")[:MOST_MODELLED_COLUMNS].tolist()
    likeliest = list(dict.fromkeys(name for term in ranked for name in study.terms.sources[term]))
    in_use = ColumnsInUse(frozenset(own | neighbours), likeliest[:MOST_MODELLED_COLUMNS])
    narrowed = copy.copy(problem)
    narrowed.study = replace(study, gaps=replace(gaps, missing=gaps.missing & is_drawn[:, None]))
    imputation = Imputation(narrowed, space, int(settings.seed), settings.for_prediction, in_use)
    with Workers(settings.jobs, False, local=True) as workers:
        imputation.tables = imputation.tables_given(model, workers)
    if isinstance(problem.evidence, Background):
        imputation.tables = [
            imputation.tables[at * len(imputation.tables) // _WITH_BACKGROUND] for at in range(_WITH_BACKGROUND)
        ]
    return imputation


def _neighbours(gaps: Gaps, drawn: list[int]) -> set[str]:
    """For each of these columns, a few that tell of it, by forward selection. Each is better than chance would give."""
    found = set()
    for k in drawn:
        cells = gaps.cells[:, ~gaps.missing[k]]
        cells -= cells.mean(axis=1, keepdims=True)
        least = 1e-9 * np.einsum("cr,cr->c", cells, cells) + math.ulp(0)
        for _ in range(_MOST_NEIGHBOURS):
            squares = np.einsum("cr,cr->c", cells, cells) + least
            strength = cells.shape[1] * (cells @ cells[k]) ** 2 / squares / squares[k]
            strength[k] = 0.0
            if strength[best := strength.argmax()] <= 2 * math.log(len(cells)):
                break
            found.add(gaps.names[best])
            cells -= np.outer(cells @ cells[best] / squares[best], cells[best])
    return found
