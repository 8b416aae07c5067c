"""Draws of the coefficients, and of the linear predictor that they give any row.

Coefficients here are per standard deviation of their column, and the intercept is at the columns' means.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints, Singles
from bayesift.inference.coefficients.background import STREAMS, SmallEffects
from bayesift.inference.coefficients.noise import DRAWS, shared_normals
from bayesift.runtime.jit import kernel
from bayesift.runtime.lazy import cached_property
from bayesift.runtime.simd import SINGLE_LANES, aligned_zeros, load, splat, store

INTERCEPT = -1
"""Its number among the design columns."""

_RUN = 4 * SINGLE_LANES
"""The draws are worked through in runs of this many."""
_COMMON = DRAWS // 16
"""A column that is in more of the draws than this is stored in full."""
_HUGE = 1e15
"""A standardised value is cut off here, so that single precision can square it."""


class LinearPredictor(NamedTuple):
    """Each draw is the row's level plus its spread. Only the level needs double precision."""

    level: Floats
    spread: Singles
    """Rows by draws."""

    def values(self, draws: Ints | slice = slice(None)) -> Singles:
        return self.spread[:, draws] + self.level.astype(np.float32)[:, None]


@dataclass(frozen=True)
class CoefficientDraws:
    """Each draw is a short list of the coefficients that are not zero or, with a background, that stand out."""

    columns: Ints
    """The design columns that any draw uses, in rising order."""
    place: Ints
    """Draws by slots: a position in `columns`, or their count in an unused slot."""
    values: Floats
    nuisance: Floats
    """The family's own parameters, such as cutpoints, by draws."""
    background: SmallEffects | None = None
    """It adds to `values`, and to the zeros."""

    def without_background(self) -> CoefficientDraws:
        """Only the lists, over the columns that they use."""
        is_used = self.counts > 0
        place = np.append(np.cumsum(is_used) - 1, is_used.sum())[self.place]
        return replace(self, columns=self.columns[is_used], place=place, background=None)

    @cached_property
    def mean(self) -> Floats:
        return self._listed_mean + (self.background.at(self.columns)[0] if self.background else 0.0)

    @cached_property
    def _listed_mean(self) -> Floats:
        sums = np.bincount(self.place.ravel(), self.values.ravel(), len(self.columns) + 1)
        return sums[:-1] / len(self.place)

    @cached_property
    def counts(self) -> Ints:
        """How many of the draws hold each column."""
        return np.bincount(self.place.ravel(), minlength=len(self.columns) + 1)[:-1]

    def dense(self, positions: Ints | None = None) -> Floats:
        """Draws by all of `columns`, or by those at some positions."""
        positions = np.arange(len(self.columns)) if positions is None else positions
        listed, columns = self._listed(positions), self.columns[positions]
        return listed + self.background.at(columns)[0] + self.background.noise(columns) if self.background else listed

    def _listed(self, positions: Ints) -> Floats:
        target = np.full(len(self.columns) + 1, len(positions))
        target[positions] = np.arange(len(positions))
        dense = np.zeros((len(self.place), len(positions) + 1))
        np.put_along_axis(dense, target[self.place], self.values, axis=1)
        return dense[:, :-1]

    def times(self, x: Floats) -> LinearPredictor:
        """For standardised rows by `columns`. A row's answer owes nothing to the other rows, not even its rounding."""
        x = np.clip(x, -_HUGE, _HUGE, order="C")
        found = LinearPredictor(np.zeros(len(x)), np.empty((len(x), DRAWS), np.float32))
        if self.background:
            found.level[:] = np.einsum("rc,c->r", x, self.background.at(self.columns)[0])
            x = np.hstack([x, self.background.loadings(x, self.columns)])
        _multiply(x, self._packed, found.level, found.spread)
        return found

    @cached_property
    def _packed(self) -> _Packed:
        is_common = self.counts > _COMMON
        common = np.flatnonzero(is_common)
        mean = self._listed_mean[common]
        spread = self._listed(common) - mean
        if self.background:
            # The streams of its noise are further columns, which `times` puts after the others.
            common, mean = np.append(common, len(self.columns) + np.arange(STREAMS)), np.pad(mean, (0, STREAMS))
            spread = np.hstack([spread, shared_normals(STREAMS).T])
        runs = aligned_zeros(DRAWS // _RUN, len(common), _RUN, dtype=np.float32)
        runs[:] = spread.reshape(len(runs), _RUN, len(common)).transpose(0, 2, 1)
        draw, slot = np.nonzero(np.append(~is_common, False)[self.place])
        rare_values = self.values[draw, slot].astype(np.float32)
        return _Packed(common, mean, runs, self.place[draw, slot], draw.copy(), rare_values)


class _Packed(NamedTuple):
    """The draws as the kernel wants them: in full for the common columns, and as lists for the rare."""

    common: Ints
    mean: Floats
    runs: Singles
    """Runs of draws, by common columns, by draws in the run. Each column's mean is taken out."""
    rare_column: Ints
    rare_draw: Ints
    rare_value: Singles


@kernel
def _multiply(x: Floats, packed: _Packed, level: Floats, spread: Singles) -> None:
    common, runs, lanes = packed.common, packed.runs, SINGLE_LANES
    for row in range(len(x)):
        own, out = x[row], spread[row]
        for j in range(len(common)):
            level[row] += own[common[j]] * packed.mean[j]
        for run in range(DRAWS // _RUN):
            a = b = c = d = splat(np.float32(0))
            for j in range(len(common)):
                value, i = splat(np.float32(own[np.uint64(common[j])])), (run * len(common) + j) * _RUN
                a, b = a + value * load(runs, i), b + value * load(runs, i + lanes)
                c, d = c + value * load(runs, i + 2 * lanes), d + value * load(runs, i + 3 * lanes)
            at = run * _RUN
            for part in (a, b, c, d):
                store(out, at, part)
                at += lanes
        for entry in range(len(packed.rare_value)):
            cell = np.float32(own[np.uint64(packed.rare_column[entry])])
            out[np.uint64(packed.rare_draw[entry])] += cell * packed.rare_value[entry]
