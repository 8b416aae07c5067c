"""The posterior of the coefficients over a set of models, and draws from it.

Coefficients here are per standard deviation of their column, and the intercept is at the columns' means.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.saved import DesignSizes, require, require_indices, require_shape
from bayesift.errors import InputError
from bayesift.inference.coefficients import exact
from bayesift.inference.coefficients.background import SmallEffects
from bayesift.inference.coefficients.noise import DRAWS, evenly, normals, places
from bayesift.inference.coefficients.sparse import INTERCEPT, CoefficientDraws
from bayesift.runtime.lazy import cached_property
from bayesift.runtime.workers import Workers
from bayesift.scores.background.problem import BackgroundProblem

if TYPE_CHECKING:
    from bayesift.scores.modes import Modes
    from bayesift.scores.problem import Problem

_ALL = slice(None)
_REPEATS = 5
"""Where only means will be read, one exact draw serves for so many."""


@dataclass(frozen=True)
class Stack:
    """Normal or t distributions over equally many columns, along the first axis."""

    columns: Ints
    mean: Floats
    factor: NDArray[np.float32]
    """The lower Cholesky factor of the covariance or scale matrix."""
    df: Floats
    nuisance: Floats | None = None
    """By the family's own parameters: the value, its slope on each coefficient, and a root of the rest's covariance."""

    @classmethod
    def of(cls, modes: Modes, sd: Floats) -> Stack:
        columns, unit = _columns_and_units(modes, sd)
        # A slightly larger diagonal keeps a nearly singular covariance positive after rounding.
        covariance = modes.covariance * unit[:, :, None] * unit[:, None, :] * (1 + 1e-12 * np.eye(unit.shape[1]))
        factor = np.linalg.cholesky(covariance).astype(np.float32)
        nuisance = None
        if modes.nuisance.shape[1]:
            nuisance, by_z = modes.nuisance.copy(), slice(1, 1 + unit.shape[1])
            nuisance[:, :, by_z] = nuisance[:, :, by_z] @ np.linalg.inv(modes.root * unit[:, :, None])
        return cls(columns, modes.mean * unit, factor, np.asarray(modes.df, dtype=float), nuisance)

    @property
    def n_nuisance(self) -> int:
        return 0 if self.nuisance is None else self.nuisance.shape[1]

    def check_saved(self, sizes: DesignSizes) -> None:
        count, width = self.mean.shape
        require_shape((count, width), self.columns)
        require_shape((count, width, width), self.factor)
        require_shape((count,), self.df)
        require(self.nuisance is None or self.nuisance.shape == (count, self.n_nuisance, 1 + width + self.n_nuisance))
        require_indices(self.columns[self.columns != INTERCEPT], below=sizes.columns)


@dataclass(frozen=True)
class Mixture:
    """DRAWS equally weighted picks among distributions, which are numbered through the stacks.

    Where a distribution is too far from its model's true posterior, all its picks have draws from the latter.
    """

    stacks: tuple[Stack, ...]
    picks: Ints
    exact_rows: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """The places in `picks` that have such draws, in rising order."""
    exact_values: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """Those draws, less their distribution's mean, and padded with zeros to one width."""
    background: SmallEffects | None = None
    """The effects of the columns that a draw's model lacks."""

    @classmethod
    def of_model(cls, problem: Problem, model: Model, workers: Workers | None = None) -> Mixture:
        """An InputError if the model cannot be fitted."""
        if workers is None:
            with Workers(1, False, local=True) as one_thread:
                return cls.of_model(problem, model, one_thread)
        return cls.picking(problem, [problem.posterior_of(model)], np.zeros(DRAWS, np.int64), workers)

    @classmethod
    def of_sample(cls, problem: Problem, sample: Sequence[Model], workers: Workers) -> Mixture:
        """The models are sorted, so that a mirrored pair of draws shares a model or has like ones, and cancels."""
        ordered = sorted(sample)
        numbers = {model: k for k, model in enumerate(dict.fromkeys(ordered))}
        picks = np.array([numbers[model] for model in ordered])[np.arange(DRAWS) * len(ordered) // DRAWS]
        # Where nearly every draw has a model of its own, one scale for each model spreads the scales as well as many.
        shares = evenly(len(numbers)) if problem.is_wide and np.bincount(picks).max() <= DRAWS // 100 else None
        found = cls.picking(problem, fit_all(problem, list(numbers), workers, shares), picks[places()], workers)
        return found.with_background(problem, sample, problem.centre)

    def with_background(self, problem: Problem, sample: Sequence[Model], centre: Floats) -> Mixture:
        """With that of the problem, if it has one. The intercepts are to stay at the columns' `centre`."""
        if not isinstance(problem, BackgroundProblem):
            return self
        background, stacks = SmallEffects.of(problem, sample), []
        level = np.zeros(len(centre) + 1)
        level[background.columns] = background.mean / problem.sd[background.columns]
        level[:-1] *= centre - problem.columns.origin
        for stack in self.stacks:
            of_absent = level.sum() - level[stack.columns].sum(axis=1, keepdims=True)
            stacks.append(replace(stack, mean=stack.mean + (stack.columns == INTERCEPT) * of_absent))
        return replace(self, stacks=tuple(stacks), background=background)

    @classmethod
    def picking(
        cls, problem: Problem, found: Sequence[Modes], models: Ints, workers: Workers, draws: Ints | slice = _ALL
    ) -> Mixture:
        """Each draw takes one of its model's modes. A model that could not be fitted is replaced by the next.

        With only some of the `draws`, the result is a part that is to be joined with others.
        """
        if not found:
            raise InputError("None of the likely models can be fitted. Look for a column that gives the outcome away.")
        owner, weight = (np.concatenate([getattr(modes, name) for modes in found]) for name in ("model", "weight"))
        order, fitted = np.argsort(owner, kind="stable"), np.unique(owner)
        rank = np.minimum(np.searchsorted(fitted, models), len(fitted) - 1)
        along = rank + evenly(DRAWS // 2)[places()[draws] // 2] * (1 - 2e-9) + 1e-9
        picked = order[np.minimum(np.searchsorted(np.cumsum(weight[order]), along), len(order) - 1)]
        ends = np.cumsum([len(modes.model) for modes in found])
        counts = np.split(np.bincount(picked, minlength=len(owner)), ends[:-1])
        groups = [
            exact.Wanted(modes, own).take(np.flatnonzero(own))
            for modes, own in zip(found, counts, strict=True)
            if own.any()
        ]
        stacks = tuple(Stack.of(group.modes, problem.sd) for group in groups)
        normal = cls(stacks, np.unique(picked, return_inverse=True)[1])
        return normal if problem.scorer.has_background else normal._corrected(problem, groups, workers, draws)

    def _corrected(
        self, problem: Problem, groups: Sequence[exact.Wanted], workers: Workers, draws: Ints | slice
    ) -> Mixture:
        """With exact draws wherever they are needed. There is a group for each stack."""
        misleading = exact.misleading(problem, groups, workers)
        if not any(flags.any() for flags in misleading):
            return self
        noise, wanted, rows = normals("coefficients", self.width).T[draws].astype(float), [], []
        for group, flags, (own, which) in zip(groups, misleading, self.by_stack(self.picks), strict=True):
            if flags.any():
                wanted.append(group.take(np.flatnonzero(flags)))
                rows.append(own[flags[which]])
        noises = [noise[own, : group.modes.mean.shape[1]] for own, group in zip(rows, wanted, strict=True)]
        values = np.zeros(noise.shape, np.float32)
        departures = exact.departures_from_modes(
            problem, wanted, noises, workers, _REPEATS if problem.is_for_means else 1
        )
        for own, group, away in zip(rows, wanted, departures, strict=True):
            unit = np.repeat(_columns_and_units(group.modes, problem.sd)[1], group.counts, axis=0)
            values[own, : away.shape[1]] = away * unit
        exact_rows = np.sort(np.concatenate(rows))
        return replace(self, exact_rows=exact_rows, exact_values=values[exact_rows])

    def by_stack(self, picks: Ints) -> Iterator[tuple[Ints, Ints]]:
        """For each stack, the places in `picks` that name it, and the distribution in it, by which they are sorted."""
        order, first = np.argsort(picks, kind="stable"), 0
        ordered = picks[order]
        for stack in self.stacks:
            rows = order[slice(*np.searchsorted(ordered, [first, first + len(stack.mean)]))]
            yield rows, picks[rows] - first
            first += len(stack.mean)

    @cached_property
    def columns(self) -> Ints:
        small = [self.background.columns] if self.background else []
        return np.unique(np.concatenate([*(stack.columns.ravel() for stack in self.stacks), *small]))

    @cached_property
    def width(self) -> int:
        return max(stack.columns.shape[1] for stack in self.stacks)

    @cached_property
    def draws(self) -> CoefficientDraws:
        """The fixed draws behind every prediction."""
        # A pair shares its scale, so that it stays mirrored.
        scale = normals("scale", 1)[0] * (1 - 2.0 * (places() % 2))
        # No family has both a baseline hazard and parameters of its own, so one noise serves for either.
        own_noise = normals("baseline", self.stacks[0].n_nuisance).T
        return self._draws(np.arange(DRAWS), normals("coefficients", self.width).T.astype(float), scale, own_noise)

    def random_draws(self, n: int, seed: int) -> CoefficientDraws:
        """Draws in random order, whose models are as evenly spread over the picks as `n` allows.

        Normal draws are fresh. Exact ones are those that are kept, so past DRAWS they repeat.
        """
        random = np.random.RandomState(seed % 2**32)
        spaced = ((np.arange(n) + random.uniform()) * DRAWS / n).astype(np.int64) % DRAWS
        chosen = random.permutation(np.argsort(self.picks, kind="stable")[spaced])
        noise, scale_noise = random.standard_normal((n, self.width)), random.standard_normal(n)
        return self._draws(chosen, noise, scale_noise, random.standard_normal((n, self.stacks[0].n_nuisance)))

    def _draws(
        self, chosen: Ints, noise: Floats, scale_noise: Floats, own_noise: NDArray[np.floating]
    ) -> CoefficientDraws:
        """A draw for each chosen place in `picks`."""
        place, values = np.full(noise.shape, len(self.columns)), np.zeros(noise.shape)
        nuisance = np.zeros(own_noise.shape)
        is_exact, kept_at = np.isin(chosen, self.exact_rows), np.searchsorted(self.exact_rows, chosen)
        for stack, (rows, which) in zip(self.stacks, self.by_stack(self.picks[chosen]), strict=True):
            k = stack.columns.shape[1]
            spread, df = exact.products(stack.factor, which, noise[rows, :k]), stack.df[which]
            if np.isfinite(df).any():
                spread *= np.sqrt(df / special.chdtri(df, special.ndtr(scale_noise[rows])))[:, None]
            if (replaced := is_exact[rows]).any():
                spread[replaced] = self.exact_values[kept_at[rows[replaced]], :k]
            place[rows, :k] = np.searchsorted(self.columns, stack.columns)[which]
            values[rows, :k] = stack.mean[which] + spread
            if self.background:
                values[rows, :k] -= self.background.at(stack.columns[which])[0]
            if stack.nuisance is not None:
                given = np.column_stack([np.ones(len(rows)), spread, own_noise[rows]])
                nuisance[rows] = exact.products(stack.nuisance, which, given)
        return CoefficientDraws(self.columns, place, values, nuisance.T, self.background)

    def check_saved(self, sizes: DesignSizes) -> None:
        require_shape((DRAWS,), self.picks)
        require_indices(self.picks, below=sum(len(stack.mean) for stack in self.stacks))
        require(len({stack.n_nuisance for stack in self.stacks}) == 1)
        require_indices(self.exact_rows, below=DRAWS)
        require(not len(self.exact_rows) or self.exact_values.shape == (len(self.exact_rows), self.width))


def _columns_and_units(modes: Modes, sd: Floats) -> tuple[Ints, Floats]:
    """Each coefficient's design column, with the intercept among them, and that column's standard deviation."""
    flat = modes.mean.shape[1] - modes.columns.shape[1]
    columns = np.pad(modes.columns, ((0, 0), (flat, 0)), constant_values=INTERCEPT)
    return columns, np.append(sd, 1.0)[columns]


def batch_size(problem: Problem, models: Sequence[Model]) -> int:
    """How many of these models take a fraction of a second to fit."""
    seconds = problem.seconds_per_fit(problem.width_of(models[len(models) // 2]))
    return int(np.clip(0.2 / seconds, 1, np.clip(len(models) // 2 + 1, 16, 2000)))


def fit_all(problem: Problem, models: Sequence[Model], workers: Workers, shares: Floats | None = None) -> list[Modes]:
    """The modes of many models. `Problem.modes_of` has `shares`."""
    size = batch_size(problem, models)
    starts = range(0, len(models), size)
    batches = [(models[s : s + size], None if shares is None else shares[s : s + size]) for s in starts]
    found = []
    for start, batch in zip(starts, workers.map(functools.partial(_fit_batch, problem), batches), strict=True):
        found += [replace(modes, model=modes.model + start) for modes in batch]
        workers.report(start / len(models))
    return found


def _fit_batch(problem: Problem, batch: tuple[Sequence[Model], Floats | None]) -> list[Modes]:
    return problem.modes_of(batch[0], shares=batch[1])
