"""A finished search together with its rows. A saved decision has none of this."""

from __future__ import annotations

from dataclasses import dataclass

from bayesift.data.study import Study
from bayesift.messages import Message
from bayesift.runtime.progress import Progress
from bayesift.runtime.workers import Workers
from bayesift.scores.utility.cases import Cases
from bayesift.scores.utility.splits import Splits
from bayesift.search.utility.choice import Selection, UtilityPlan


@dataclass(frozen=True)
class Run:
    study: Study
    horizon: float | None
    """With a time to an event, the time by which it is to be called."""
    cases: Cases
    splits: Splits
    plan: UtilityPlan
    choice: Selection
    notes: tuple[Message | str, ...]
    jobs: int | None
    progress: Progress

    def workers(self, label: str) -> Workers:
        return Workers(self.jobs, self.progress, label)
