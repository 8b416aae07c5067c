"""Draws of the coefficients where the table has gaps. Each draw goes with one of several completed tables."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, joined
from bayesift.inference.coefficients.background import SmallEffects
from bayesift.inference.coefficients.mixture import Mixture, Stack
from bayesift.inference.coefficients.noise import DRAWS, draws_by_table
from bayesift.inference.record import Record
from bayesift.inference.state import Choice
from bayesift.runtime.workers import Workers
from bayesift.scores.modes import Modes
from bayesift.scores.problem import Problem
from bayesift.search.analysis import Analysis


class CompletedTables:
    """The gaps as one choice of models would have them."""

    def __init__(self, analysis: Analysis, record: Record, choice: Choice, workers: Workers) -> None:
        imputation = analysis.imputation
        assert imputation
        self._analysis, self._settings, self._record, self._choice = analysis, analysis.settings, record, choice
        self._refiller = imputation.refiller
        self._tables = imputation.tables if choice == "average" else imputation.tables_given(choice, workers)
        self._draws = draws_by_table(len(self._tables))

    def __len__(self) -> int:
        return len(self._tables)

    def problem(self, table: int) -> Problem:
        return Problem(self._refiller.filled(self._tables[table]), self._settings.evidence, self._settings.ties)

    def mixture(self, workers: Workers) -> Mixture:
        parts = []
        for part in workers.map(self._part, range(len(self._tables))):
            parts.append(part)
            workers.report(len(parts) / len(self._tables))
        return _joined(parts, self._draws)

    def standardised(self, columns: Ints, order: Ints) -> NDArray[np.float32]:
        """The tables by these rows by these design columns."""
        centre, sd = self._record.centre[columns], self._record.sd[columns]
        x = np.empty((len(self._tables), len(order), len(columns)), np.float32)
        for table, stand_ins in enumerate(self._tables):
            x[table] = (self._refiller.filled(stand_ins).x[np.ix_(columns, order)].T - centre) / sd
        return x

    def _part(self, table: int) -> Mixture:
        record, draws, each = self._record, self._draws[table], DRAWS // len(self._tables)
        problem = self.problem(table)
        if self._choice == "average":
            problem, sample = self._analysis.on_table(problem), record.found.sample[table * each : (table + 1) * each]
            numbers = {model: k for k, model in enumerate(dict.fromkeys(sample))}
            found, models = problem.modes_of(list(numbers)), np.array([numbers[model] for model in sample])
        else:
            sample, found, models = [], [problem.posterior_of(self._choice)], np.zeros(each, np.int64)
        found = [_recentred(modes, record.centre - problem.centre) for modes in found]
        problem.sd = record.sd
        with Workers(1, False, local=True) as one_thread:
            part = Mixture.picking(problem, found, models, one_thread, draws)
        return part.with_background(problem, sample, record.centre)


def _recentred(modes: Modes, move: Floats) -> Modes:
    """The intercept is at the columns' means, which differ from table to table."""
    if modes.mean.shape[1] == modes.columns.shape[1]:
        return modes
    mean, root = modes.mean.copy(), modes.root.copy()
    mean[:, 0] += np.einsum("mk,mk->m", move[modes.columns], mean[:, 1:])
    root[:, 0] += np.einsum("mk,mkj->mj", move[modes.columns], root[:, 1:])
    return replace(modes, mean=mean, root=root, covariance=root @ root.swapaxes(1, 2))


def _joined(parts: list[Mixture], draws: Ints) -> Mixture:
    """One mixture, with a stack for each width, from those that each give a row of `draws`."""
    by_width: dict[int, list[tuple[Stack, Ints, Ints]]] = defaultdict(list)
    is_exact = np.zeros(DRAWS, dtype=bool)
    exact_values = np.zeros((DRAWS, max(part.width for part in parts)), np.float32)
    for part, own_draws in zip(parts, draws, strict=True):
        for stack, (rows, which) in zip(part.stacks, part.by_stack(part.picks), strict=True):
            by_width[stack.columns.shape[1]].append((stack, own_draws[rows], which))
        exact_draws = own_draws[part.exact_rows]
        is_exact[exact_draws] = True
        exact_values[exact_draws, : part.exact_values.shape[1]] = part.exact_values

    # The distributions are numbered afresh, through the joined stacks.
    picks = np.zeros(DRAWS, np.int64)
    stacks = []
    numbered = 0
    for width in sorted(by_width):
        for stack, stack_draws, which in by_width[width]:
            picks[stack_draws] = numbered + which
            numbered += len(stack.mean)
        stacks.append(joined([stack for stack, _, _ in by_width[width]]))
    backgrounds = [part.background for part in parts if part.background]
    background = SmallEffects.averaged(backgrounds) if backgrounds else None
    return Mixture(tuple(stacks), picks, np.flatnonzero(is_exact), exact_values[is_exact], background)
