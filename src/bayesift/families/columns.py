"""The design as the kernels want it: in the family's row order, centred, and scaled for the prior."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bayesift.arrays import Floats, Ints
from bayesift.data.study import Study
from bayesift.families.base import Family
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.simd import aligned_zeros
from bayesift.runtime.structs import Matrix, Struct, pointer

_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Columns:
    """Facts about each design column."""

    centre: Floats
    sd: Floats
    origin: Floats
    """The value that became 0, in the last stratum."""
    scale: Floats
    """What the column was divided by; 0 if it does not vary where the likelihood looks."""
    skew: Floats
    """The third absolute moment after scaling: how fast the information moves with the coefficient."""
    separates: Floats


class _Layout(Struct):
    n: int
    rows: Ints
    n_blocks: int
    blocks: Ints
    prior_weight: Floats
    frequency: Floats
    cases: Floats
    controls: Floats
    in_time: int
    x: Matrix
    facts: Matrix


@routine
def _separates(layout: _Layout, x: Floats, sign: float) -> bool:
    strictly = False
    for block in range(layout.n_blocks):
        start, stop = layout.blocks[block], layout.blocks[block + 1]
        high, low = -math.inf, math.inf
        for i in range(start, start if layout.in_time else stop):
            if layout.controls[i]:
                high, low = max(high, sign * x[i]), min(low, sign * x[i])
        for i in range(start, stop):
            if layout.controls[i]:
                high, low = max(high, sign * x[i]), min(low, sign * x[i])
            if layout.cases[i]:
                if sign * x[i] < high:
                    return False
                strictly |= sign * x[i] > low
    return strictly


@kernel
def _standardise(layout: _Layout, memory: Floats, first: int, last: int, column_step: int, row_step: int) -> None:
    n, rows, weight, frequency = layout.n, layout.rows, layout.prior_weight, layout.frequency
    for j in range(first, last):
        source, x, facts = pointer(memory)[j * column_step :], layout.x[j], layout.facts[j]
        # Measuring from a value of the column keeps the digits of one with a huge mean.
        anchor = source[rows[0] * row_step]
        for i in range(n):
            x[i] = source[rows[i] * row_step] - anchor if rows[i] >= 0 else 0.0
        units = first_moment = second_moment = 0.0
        for i in range(n):
            units, first_moment = units + frequency[i], first_moment + frequency[i] * x[i]
        for i in range(n):
            second_moment += frequency[i] * (x[i] - first_moment / units) ** 2
        facts[0], facts[1] = anchor + first_moment / units, math.sqrt(second_moment / (units - 1))
        facts[5] = _separates(layout, x, 1.0) or _separates(layout, x, -1.0)
        squares = cubes = 0.0
        for block in range(layout.n_blocks):
            start, stop = layout.blocks[block], layout.blocks[block + 1]
            mass = moment = 0.0
            for i in range(start, stop):
                mass, moment = mass + weight[i], moment + weight[i] * x[i]
            mean = moment / mass if mass > 0 else 0.0
            for i in range(start, stop):
                v = x[i] = x[i] - mean if frequency[i] > 0 and mass > 0 else 0.0
                squares, cubes = squares + weight[i] * v * v, cubes + weight[i] * v * v * abs(v)
            facts[2] = anchor + mean
        varies = squares > 1e-24 * second_moment / units
        inverse = 1 / math.sqrt(squares) if varies else 0.0
        for i in range(n):
            x[i] *= inverse
        facts[3], facts[4] = squares * inverse, cubes * inverse * inverse * inverse


def standardise(study: Study, family: Family) -> Columns:
    """Gives the family's likelihood its `x`."""
    likelihood, source = family.likelihood, study.x
    if min(source.strides) < 0:
        source = source.copy()
    likelihood.x = aligned_zeros(len(source) + 1, likelihood.n)
    likelihood.x[-1] = family.rows >= 0
    layout = _Layout(
        n=likelihood.n,
        rows=family.rows,
        n_blocks=len(family.blocks) - 1,
        blocks=family.blocks,
        prior_weight=likelihood.prior_weight,
        frequency=family.frequency,
        cases=family.cases,
        controls=family.controls,
        in_time=family.in_time,
        x=likelihood.x,
        facts=np.zeros((len(source), 6)),
    )
    # One type for the kernel, whatever the table's layout and whether or not it may be written to.
    memory = as_strided(source, (1,), (source.itemsize,), writeable=False)
    steps = [stride // source.itemsize for stride in source.strides]
    at_once = max(1, _CELLS_AT_ONCE // likelihood.n)
    for first in range(0, len(source), at_once):
        _standardise(layout, memory, first, min(first + at_once, len(source)), *steps)
    return Columns(*layout.facts.T.copy())
