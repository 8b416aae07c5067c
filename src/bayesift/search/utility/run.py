"""A finished search together with its rows. A saved decision has none of this."""

from __future__ import annotations

from dataclasses import dataclass

from bayesift.data.study import Study
from bayesift.runtime.progress import Progress
from bayesift.runtime.workers import Workers
from bayesift.scores.utility.splits import Splits
from bayesift.search.utility.choice import Choice, Plan


@dataclass(frozen=True)
class Run:
    study: Study
    splits: Splits
    plan: Plan
    choice: Choice
    jobs: int | None
    progress: Progress

    def workers(self, label: str) -> Workers:
        return Workers(self.jobs, self.progress, label)
