"""The design as the kernels want it: in the family's row order, centred, and scaled for the prior."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.values.variables import wild_values
from bayesift.families import indicators
from bayesift.families.base import BoundFamily, lay_out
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
    farthest: Floats
    """How many standard deviations the farthest value lies from the centre."""
    wild: NDArray[np.bool_]
    """Whether the column has a wild value. A score test then sees little else of it, so searches must fit it."""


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
    centre: Floats
    sd: Floats
    origin: Floats
    scale: Floats
    skew: Floats
    separates: Floats
    farthest: Floats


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
        source, x = pointer(memory)[j * column_step :], layout.x[j]
        # Measuring from a value of the column keeps the digits of one with a huge mean.
        anchor = source[rows[0] * row_step]
        for i in range(n):
            x[i] = source[rows[i] * row_step] - anchor if rows[i] >= 0 else 0.0
        units = first_moment = second_moment = largest = 0.0
        for i in range(n):
            units, first_moment = units + frequency[i], first_moment + frequency[i] * x[i]
        for i in range(n):
            square = (x[i] - first_moment / units) ** 2
            second_moment += frequency[i] * square
            largest = max(largest, square)
        layout.centre[j], layout.sd[j] = anchor + first_moment / units, math.sqrt(second_moment / (units - 1))
        layout.farthest[j] = math.sqrt(largest) / layout.sd[j]
        layout.separates[j] = _separates(layout, x, 1.0) or _separates(layout, x, -1.0)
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
            layout.origin[j] = anchor + mean
        varies = squares > 1e-24 * second_moment / units
        inverse = 1 / math.sqrt(squares) if varies else 0.0
        for i in range(n):
            x[i] *= inverse
        layout.scale[j], layout.skew[j] = squares * inverse, cubes * inverse * inverse * inverse


def standardise(x: Floats, family: BoundFamily, ones: Ints) -> Columns:
    """Gives the family's likelihood these columns, of which `ones` are the indicators of factors with many levels.

    One wild value would set its column's scale, and so shrink the prior for that effect to nothing. Its row therefore
    weighs so little in scales and in the prior that the value counts as an ordinary one. The likelihood keeps it whole.
    """
    facts = _lay_out_columns(x, family, family.frequency)
    farthest = facts.farthest.copy()
    farthest[ones] = 0.0  # A rare level is far from its column's mean, but it is not wild.
    if family.discounts_wild_rows and (found := wild_values(x, farthest)):
        discount, wild = lay_out(found.discount, family.rows), found.columns
        family.likelihood.prior_weight = family.likelihood.prior_weight * discount
        facts = replace(_lay_out_columns(x, family, family.frequency * discount), wild=wild)
    if len(ones):
        indicators.index(family, ones, facts.scale)
    family.condense()
    return facts


def _lay_out_columns(source: Floats, family: BoundFamily, frequency: Floats) -> Columns:
    likelihood = family.likelihood
    facts = {field.name: np.zeros(len(source)) for field in fields(Columns) if field.name != "wild"}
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
        frequency=frequency,
        cases=family.cases,
        controls=family.controls,
        in_time=family.in_time,
        x=likelihood.x,
        **facts,
    )
    # One type for the kernel, whatever the table's layout and whether or not it may be written to.
    steps = [stride // source.itemsize for stride in source.strides]
    span = 1 + sum((size - 1) * step for size, step in zip(source.shape, steps, strict=True))
    memory = as_strided(source, (span,), (source.itemsize,), writeable=False)
    at_once = max(1, _CELLS_AT_ONCE // likelihood.n)
    for first in range(0, len(source), at_once):
        _standardise(layout, memory, first, min(first + at_once, len(source)), *steps)
    return Columns(**facts, wild=np.zeros(len(source), dtype=bool))
