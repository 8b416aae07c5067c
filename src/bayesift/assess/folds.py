"""The one cross-validation, and the parts of a study that it takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.names import resolve
from bayesift.data.outcomes.base import lies_within
from bayesift.data.outcomes.coding import Coding
from bayesift.data.study import Study
from bayesift.data.values.columns import factor, reject
from bayesift.errors import InputError
from bayesift.messages import Column, Message, say
from bayesift.runtime.workers import Workers

Split = TypeVar("Split")
Scored = TypeVar("Scored")

_MOST_GROUPS = 200


def cross_validate(
    refit_and_score: Callable[[Split], Scored], splits: Sequence[Split], workers: Workers
) -> list[Scored]:
    """Each split says what is left out. The function may run in another process."""
    results = []
    with workers:
        for result in workers.map(refit_and_score, splits):
            results.append(result)
            workers.report(len(results) / len(splits))
    return results


def deal(is_case: NDArray[np.bool_], count: int, seed: int) -> Ints:
    """A random fold for each unit, with the cases spread evenly."""
    shuffled = np.random.RandomState(seed % 2**32).permutation(len(is_case))
    fold = np.empty(len(is_case), np.int64)
    fold[np.lexsort((shuffled, is_case))] = np.arange(len(is_case)) % count
    return fold


class Folds:
    """Subjects, clusters and sets stay whole, events are spread evenly, and a row of weight 3 is three rows."""

    def __init__(self, study: Study, count: int, seed: int) -> None:
        outcome = study.outcome
        self.count, self._weights = count, outcome.weights
        self._unit = np.unique(outcome.unit, return_inverse=True)[1]
        is_case = np.bincount(self._unit, outcome.is_case) > 0
        copies = np.full(len(is_case), np.inf)
        np.minimum.at(copies, self._unit, outcome.weights)
        if outcome.shared_group is not None and not outcome.subjects_are_clusters:
            copies[:] = 1
        self.n_units = int(copies.sum())
        self._fold = deal(is_case, count, seed)
        # One copy of each unit is dealt out in turn, and its other copies fall at random.
        self._copies, self._several = copies, np.flatnonzero(copies > 1)
        generator = np.random.default_rng(seed)
        self._others = generator.multinomial(copies[self._several].astype(np.int64) - 1, np.full(count, 1 / count))

    def held_out(self, fold: int) -> Floats:
        """How much of each row's weight is left out of this fold's fit."""
        held = 1.0 * (self._fold == fold)
        held[self._several] += self._others[:, fold]
        return np.floor(self._weights * held[self._unit] / self._copies[self._unit] + 0.5)


@dataclass(frozen=True)
class Groups:
    """The rows by their value in one column, such as the centre."""

    column: str
    codes: Ints
    labels: tuple[str, ...]

    @classmethod
    def of(cls, study: Study, by: object) -> Groups:
        """Each can be left out whole."""
        return cls.among(study.frame, by, study.outcome.unit, study.coding)

    @classmethod
    def among(cls, frame: pd.DataFrame, by: object, unit: Ints, coding: Coding) -> Groups:
        """The rows that share a `unit` must be in one group."""
        known = frame.columns.tolist()
        if not isinstance(by, str):
            raise InputError("{@by} must be the name of a column, such as that of the centre.")
        name = known[resolve([by], known, "column")[0]]
        levels = factor(frame[name])
        reject(frame[name], levels.codes < 0, "Every row needs its group. Fill it in, or drop the row.")
        used, codes = np.unique(levels.codes, return_inverse=True)
        if not 2 <= len(used) <= _MOST_GROUPS:
            raise InputError(
                "{@by} needs from 2 to {most} groups, and {column} has {n:,}.",
                most=_MOST_GROUPS,
                column=Column(name),
                n=len(used),
            )
        if not lies_within(unit, codes):
            roles = coding.columns
            what = "cluster" if "cluster" in roles else "set" if "matched" in roles else "subject"
            raise InputError(
                "{@by} must keep each {unit}'s rows together, and {column} does not.", unit=what, column=Column(name)
            )
        return cls(name, codes, tuple(levels.levels[code] for code in used))

    def held_out(self, study: Study) -> list[Floats]:
        """For each group, the weight of each row in it."""
        return [study.outcome.weights * (self.codes == code) for code in range(len(self.labels))]

    def hidden_in(self, study: Study) -> Study:
        """The study with the groups' own effects made constant, since a fit learns nothing of a group left out."""
        if not (terms := self._own_terms(study)):
            return study
        return replace(study, x=np.where(np.isin(study.terms.owners, terms)[:, None], 0.0, study.x))

    def notes(self, study: Study) -> list[Message]:
        template = "The folds' models do without {column}, since the effect of a group that is left out is unknown."
        return [say(template, column=Column(self.column))] if self._own_terms(study) else []

    def _own_terms(self, study: Study) -> list[int]:
        is_label = self.column in study.encoder.variables.factors or len(self.labels) == 2
        return [term for term, sources in enumerate(study.terms.sources) if is_label and self.column in sources]


def reweighted(study: Study, weights: Floats) -> Study:
    """The rows whose new weight is above zero. The table's own columns are left behind."""
    return replace(study, frame=study.frame.iloc[:, :0]).reweighted(weights)
