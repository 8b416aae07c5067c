"""A likelihood whose design changes while it is in use."""

from __future__ import annotations

import copy

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.study import Study
from bayesift.families.base import LEAST_SQUARES, BoundFamily, Likelihood, lay_out
from bayesift.families.columns import Columns
from bayesift.families.cox.periods import trend_by_row
from bayesift.families.family import LikelihoodOptions
from bayesift.families.registry import FAMILIES
from bayesift.families.row_gains import SingleRows
from bayesift.runtime.jit import routine
from bayesift.runtime.simd import LANES, aligned_zeros, load, splat, store, total
from bayesift.runtime.structs import Struct


class LiveDesign(Struct):
    """The entries of a likelihood's `x` that may change. Each mirrors one cell of the study's design."""

    rows: SingleRows
    n_columns: int
    columns: Ints
    starts: Ints
    """The entries from starts[j] to starts[j + 1] are in columns[j]."""
    place: Ints
    cell: Ints
    factor: Floats
    """By entry: its row of the likelihood, its cell, and how far it moves when that moves by 1."""
    n_blocks: int
    blocks: Ints


def live_design(study: Study, family: BoundFamily, facts: Columns, columns: Ints, rows: Ints) -> LiveDesign:
    """For the cells at these columns and rows, sorted by column. It may change the size of the family's likelihood."""
    likelihood, tie = family.likelihood, family.tie
    ones = _expand(study, family, facts) if tie == LEAST_SQUARES else likelihood.x[-1]
    if likelihood.has_indicators and likelihood.indicators.step[columns].any():
        likelihood.has_indicators = False
    # Where effects change with time a row has a place in each period, and some columns carry that period's trend.
    by_row = np.argsort(family.rows, kind="stable")
    first, last = (np.searchsorted(family.rows[by_row], rows, side) for side in ("left", "right"))
    cell = np.repeat(np.arange(len(rows)), last - first)
    place, column = by_row[first[cell] + np.arange(len(cell)) - np.searchsorted(cell, cell)], columns[cell]
    trend = np.where(study.terms.varying[column], trend_by_row(study, family)[place], 1.0)
    inverse_scale = np.divide(1.0, facts.scale, out=np.zeros(len(facts.scale)), where=facts.scale > 0)
    distinct, starts = np.unique(column, return_index=True)
    return LiveDesign(
        rows=SingleRows(likelihood=likelihood, row_gain=family.row_gain, tie=tie, n_units=family.n_units, ones=ones),
        n_columns=len(distinct),
        columns=distinct,
        starts=np.append(starts, len(cell)),
        place=place,
        cell=cell,
        factor=inverse_scale[column] * trend * ones[place],
        n_blocks=len(family.blocks) - 1,
        blocks=family.blocks,
    )


def private_copy(design: LiveDesign) -> LiveDesign:
    """One with a likelihood of its own, for a chain to rewrite."""
    design = copy.copy(design)
    design.rows = rows = copy.copy(design.rows)
    rows.likelihood = likelihood = copy.copy(rows.likelihood)
    x = aligned_zeros(*likelihood.x.shape)
    x[:] = likelihood.x
    likelihood.x, rows.by_cluster = x, np.zeros(likelihood.n + 1)
    return design


def _expand(study: Study, family: BoundFamily, facts: Columns) -> Floats:
    """Gives a least-squares likelihood its rows back, each times the root of its weight, which is returned."""
    likelihood, rows = family.likelihood, family.rows
    root = lay_out(np.sqrt(study.outcome.weights), rows)
    x = aligned_zeros(len(study.x) + 1, len(rows))
    for column in np.flatnonzero(facts.scale > 0):
        x[column] = lay_out(study.x[column] - facts.origin[column], rows) * root / facts.scale[column]
    x[-1] = FAMILIES[study.family].bind(study.outcome, LikelihoodOptions()).likelihood.y * root
    likelihood.x, likelihood.y, likelihood.n, likelihood.count = x, x[-1], len(rows), np.ones(len(rows))
    likelihood.offset, likelihood.prior_weight = np.zeros(len(rows)), np.full(len(rows), 1 / family.n_units)
    return root


@routine
def find_shifts(design: LiveDesign, change: Floats, beta: Floats, shifts: Floats) -> None:
    """What a change to each cell would do to each row's linear predictor. `beta` is by design column."""
    place, cell, factor = design.place, design.cell, design.factor
    for i in range(design.rows.likelihood.n):
        shifts[i] = 0.0
    for j in range(design.n_columns):
        coefficient = beta[design.columns[j]]
        if coefficient != 0:
            for entry in range(design.starts[j], design.starts[j + 1]):
                shifts[place[entry]] += coefficient * factor[entry] * change[cell[entry]]


@routine
def rewrite(design: LiveDesign, change: Floats) -> None:
    """Adds a change to each cell. The columns stay centred."""
    likelihood, place, cell, factor = design.rows.likelihood, design.place, design.cell, design.factor
    for j in range(design.n_columns):
        x = likelihood.x[design.columns[j]]
        for entry in range(design.starts[j], design.starts[j + 1]):
            x[place[entry]] += factor[entry] * change[cell[entry]]
        for block in range(design.n_blocks):
            _centre(likelihood, x, design.rows.ones, design.blocks[block], design.blocks[block + 1])


@routine
def _centre(likelihood: Likelihood, x: Floats, ones: Floats, start: int, stop: int) -> None:
    prior_weight, moment, mass = likelihood.prior_weight, splat(0.0), splat(0.0)
    for i in range(start, stop, LANES):
        weight = load(prior_weight, i) * load(ones, i)
        moment, mass = moment + weight * load(x, i), mass + weight * load(ones, i)
    mean = total(moment) / max(total(mass), 1e-300)
    for i in range(start, stop, LANES):
        store(x, i, load(x, i) - load(ones, i) * mean)
