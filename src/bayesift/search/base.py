"""What every search of the posterior takes and gives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from bayesift.arrays import Floats
from bayesift.data.names import counted
from bayesift.runtime.workers import Workers
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.found import Found
from bayesift.search.table import ModelTable


@dataclass(frozen=True)
class Survey:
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


class Search(ABC):
    name: ClassVar[str]

    @abstractmethod
    def run(self, problem: Problem, space: Space, seed: int, workers: Workers) -> Survey:
        """On Ctrl-C, returns what it has if it has anything."""


def trouble(stalled: int, failed: int) -> tuple[str, ...]:
    """Warnings about fits that did not converge."""
    cause = "Look for a column that gives the outcome away, wild values, or models with nearly a term per event."
    said = {
        f"{counted(failed, 'fit')} failed, and those models were given no probability. {cause}": failed,
        f"{counted(stalled, 'fit')} stopped short of the mode, so their evidence is understated. {cause}": stalled,
    }
    return tuple(sentence for sentence, count in said.items() if count)
