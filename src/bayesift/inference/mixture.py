"""The posterior of the coefficients over a set of models, and draws from it.

Coefficients here are per standard deviation of their column, and the intercept is at the columns' means.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.saved import DesignSizes, require_indices, require_shape
from bayesift.errors import InputError
from bayesift.inference.noise import DRAWS, evenly, normals, places
from bayesift.runtime.workers import Workers

if TYPE_CHECKING:
    from bayesift.scores.modes import Modes
    from bayesift.scores.problem import Problem

INTERCEPT = -1
"""Its number among the design columns."""


@dataclass(frozen=True)
class Draws:
    """Draws of the coefficients, each a short list of those that are not zero."""

    columns: Ints
    """The design columns that any draw uses, in rising order."""
    place: Ints
    """Draws by slots: a position in `columns`, or their count in an unused slot."""
    values: Floats

    def mean(self) -> Floats:
        sums = np.bincount(self.place.ravel(), self.values.ravel(), len(self.columns) + 1)
        return sums[:-1] / len(self.place)

    def dense(self, positions: Ints | None = None) -> Floats:
        """Draws by all of `columns`, or by those at some positions."""
        positions = np.arange(len(self.columns)) if positions is None else positions
        target = np.full(len(self.columns) + 1, len(positions))
        target[positions] = np.arange(len(positions))
        dense = np.zeros((len(self.place), len(positions) + 1))
        np.put_along_axis(dense, target[self.place], self.values, axis=1)
        return dense[:, :-1]


@dataclass(frozen=True)
class Stack:
    """Normal or t distributions over equally many columns, along the first axis."""

    columns: Ints
    mean: Floats
    factor: NDArray[np.float32]
    """The lower Cholesky factor of the covariance or scale matrix."""
    df: Floats

    @classmethod
    def of(cls, modes: Modes, sd: Floats) -> Stack:
        flat = modes.mean.shape[1] - modes.columns.shape[1]
        columns = np.pad(modes.columns, ((0, 0), (flat, 0)), constant_values=INTERCEPT)
        unit = np.where(columns == INTERCEPT, 1.0, sd[columns])
        # The loading keeps a nearly singular covariance positive after rounding.
        covariance = modes.covariance * unit[:, :, None] * unit[:, None, :] * (1 + 1e-12 * np.eye(unit.shape[1]))
        factor = np.linalg.cholesky(covariance).astype(np.float32)
        return cls(columns, modes.mean * unit, factor, np.asarray(modes.df, dtype=float))

    def check_saved(self, sizes: DesignSizes) -> None:
        count, width = self.mean.shape
        require_shape((count, width), self.columns)
        require_shape((count, width, width), self.factor)
        require_shape((count,), self.df)
        require_indices(self.columns[self.columns != INTERCEPT], below=sizes.columns)

    def take(self, which: Ints) -> Stack:
        return Stack(*(values[which] for values in vars(self).values()))

    def spread(self, which: Ints, noise: Floats) -> Floats:
        """Each row of noise times the factor of the distribution that `which` names, in rising order."""
        if len(self.mean) > 32 and noise.shape[1] < 48:
            return np.einsum("dij,dj->di", self.factor[which], noise)
        parts = np.split(noise, np.searchsorted(which, np.arange(1, len(self.mean))))
        return np.concatenate([part @ factor.T for part, factor in zip(parts, self.factor, strict=True)])


@dataclass(frozen=True)
class Mixture:
    """DRAWS equally weighted picks among distributions, which are numbered through the stacks."""

    stacks: tuple[Stack, ...]
    picks: Ints

    @classmethod
    def of_model(cls, problem: Problem, model: Model) -> Mixture:
        """An InputError if the model cannot be fitted."""
        from bayesift.scores.modes import Modes

        modes = problem.modes(model)
        names = ("weight", "columns", "mean", "covariance", "df")
        fields = {name: np.array([getattr(mode, name) for mode in modes]) for name in names}
        together = Modes(model=np.zeros(len(modes), np.int64), dispersion=None, **fields)
        return cls._picking([together], problem.sd, np.zeros(DRAWS, np.int64))

    @classmethod
    def of_sample(cls, problem: Problem, sample: Sequence[Model], workers: Workers) -> Mixture:
        """Sorting puts like models side by side, so that mirrored draws cancel."""
        ordered = sorted(sample)
        numbers = {model: k for k, model in enumerate(dict.fromkeys(ordered))}
        picks = np.array([numbers[model] for model in ordered])[np.arange(DRAWS) * len(ordered) // DRAWS]
        return cls._picking(fit_all(problem, list(numbers), workers), problem.sd, picks[places()])

    @classmethod
    def _picking(cls, found: Sequence[Modes], sd: Floats, models: Ints) -> Mixture:
        """Each draw takes one of its model's modes. A model that could not be fitted yields to its neighbour."""
        if not found:
            raise InputError("None of the likely models can be fitted. Look for a column that gives the outcome away.")
        owner, weight = (np.concatenate([getattr(modes, name) for modes in found]) for name in ("model", "weight"))
        order, fitted = np.argsort(owner, kind="stable"), np.unique(owner)
        rank = np.minimum(np.searchsorted(fitted, models), len(fitted) - 1)
        along = rank + evenly(DRAWS // 2)[places() // 2] * (1 - 2e-9) + 1e-9
        picked = order[np.minimum(np.searchsorted(np.cumsum(weight[order]), along), len(order) - 1)]
        used, picks = np.unique(picked, return_inverse=True)
        ends = np.cumsum([len(modes.model) for modes in found])
        parts = np.split(used, np.searchsorted(used, ends[:-1]))
        stacks = [
            Stack.of(modes, sd).take(part - (end - len(modes.model)))
            for modes, part, end in zip(found, parts, ends, strict=True)
            if len(part)
        ]
        return cls(tuple(stacks), picks)

    @functools.cached_property
    def columns(self) -> Ints:
        return np.unique(np.concatenate([stack.columns.ravel() for stack in self.stacks]))

    @functools.cached_property
    def width(self) -> int:
        return max(stack.columns.shape[1] for stack in self.stacks)

    @functools.cached_property
    def draws(self) -> Draws:
        """The fixed draws behind every prediction."""
        # A pair shares its scale, so that it stays mirrored.
        scale = normals("scale", 1)[0] * (1 - 2.0 * (places() % 2))
        return self._draws(self.picks, normals("coefficients", self.width).T.astype(float), scale)

    def random_draws(self, n: int, seed: int) -> Draws:
        """Draws in random order, whose models are as evenly spread over the picks as `n` allows."""
        random = np.random.RandomState(seed % 2**32)
        picks = np.sort(self.picks)[((np.arange(n) + random.uniform()) * DRAWS / n).astype(np.int64) % DRAWS]
        return self._draws(
            random.permutation(picks), random.standard_normal((n, self.width)), random.standard_normal(n)
        )

    def _draws(self, picks: Ints, noise: Floats, scale_noise: Floats) -> Draws:
        place, values = np.full(noise.shape, len(self.columns)), np.zeros(noise.shape)
        order, first = np.argsort(picks, kind="stable"), 0
        ordered = picks[order]
        for stack in self.stacks:
            rows = order[slice(*np.searchsorted(ordered, [first, first + len(stack.mean)]))]
            which, k = picks[rows] - first, stack.columns.shape[1]
            spread, df = stack.spread(which, noise[rows, :k]), stack.df[which]
            if np.isfinite(df).any():
                spread *= np.sqrt(df / special.chdtri(df, special.ndtr(scale_noise[rows])))[:, None]
            place[rows, :k] = np.searchsorted(self.columns, stack.columns)[which]
            values[rows, :k] = stack.mean[which] + spread
            first += len(stack.mean)
        return Draws(self.columns, place, values)

    def check_saved(self, sizes: DesignSizes) -> None:
        require_shape((DRAWS,), self.picks)
        require_indices(self.picks, below=sum(len(stack.mean) for stack in self.stacks))


def fit_all(problem: Problem, models: Sequence[Model], workers: Workers) -> list[Modes]:
    """The modes of many models, in batches that take a fraction of a second each."""
    seconds = problem.seconds_per_fit(problem.width_of(models[len(models) // 2]))
    size = int(np.clip(0.2 / seconds, 1, np.clip(len(models) // 2 + 1, 16, 2000)))
    starts = range(0, len(models), size)
    found = []
    for start, batch in zip(starts, workers.map(problem.modes_of, [models[s : s + size] for s in starts]), strict=True):
        found += [replace(modes, model=modes.model + start) for modes in batch]
        workers.report(start / len(models))
    return found
