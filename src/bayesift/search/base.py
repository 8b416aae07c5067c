"""What every search of the posterior takes and gives."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.data.names import counted
from bayesift.messages import Message, say
from bayesift.runtime.workers import Workers
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.found import Found
from bayesift.search.table import ModelTable


@dataclass(frozen=True)
class SearchResult:
    """The posterior over models, which is saved, and what a search learnt on the way, which is not."""

    found: Found
    best: ModelTable
    """The rows of `found.models`."""
    efficient: ModelTable | None
    """With costs: the models that no cheaper one that was scored beats."""
    interrupted: bool = False
    free: Found | None = None
    path: Sequence[Floats] = field(default=())
    """With costs, a search may give these at little extra work: the posterior at a cost weight of 0, and the
    inclusion probabilities at each of `Space.cost_weights`."""
    joint_terms: Sequence[Model] = ()
    """Sets of terms that a sampler found may matter only together."""


class Search(ABC):
    name: ClassVar[str]

    @abstractmethod
    def run(self, problem: Problem, space: Space, seed: int, workers: Workers) -> SearchResult:
        """On Ctrl-C, returns what it has if it has anything."""


def tail_allowances(problem: Problem) -> Floats:
    """For each term, by what share a score test may understate its gain in likelihood, as it does for heavy tails."""
    if problem.scorer.quadratic:
        return np.zeros(len(problem.widths))
    # These are third absolute moments in standard deviations, of which a normal column has 1.6.
    moments = problem.columns.skew * math.sqrt(problem.family.likelihood.prior_weight.sum())
    return np.clip((np.maximum.reduceat(moments, problem.study.terms.starts[:-1]) - 2) / 4, 0, 6)


def trouble(stalled: int, failed: int) -> tuple[Message, ...]:
    """Warnings about fits that did not converge."""
    cause = "Look for a column that gives the outcome away, wild values, or models with nearly a term per event."
    said = {
        "{fits} failed, and those models were given no probability. {cause}": failed,
        "{fits} stopped short of the mode, so their evidence is understated. {cause}": stalled,
    }
    return tuple(say(template, fits=counted(count, "fit"), cause=cause) for template, count in said.items() if count)
