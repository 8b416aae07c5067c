"""Prior probabilities of models, before constraints and costs."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.names import Lookup
from bayesift.data.options import check_number
from bayesift.errors import InputError
from bayesift.scores.evidence import Adaptive, Background
from bayesift.scores.problem import Problem

_MOST_EXPECTED = 12
_RISING_UNTIL = 5
_STANDING_OUT, _EVENTS_FOR_EACH = 3, 25
"""How many terms are expected to stand out from a wide table's background, if there are so many events for each."""


class ModelPrior(ABC):
    """A model's log prior is, up to a constant, a part for its size plus a part for each of its free terms."""

    name: ClassVar[str]

    def chosen_for(self, problem: Problem) -> ModelPrior:
        """The prior to use. Only an automatic choice gives another than itself."""
        return self

    @abstractmethod
    def by_size(self, p: int, largest: int) -> Floats:
        """For 0 to `largest` of p free terms."""

    def by_term(self, names: Sequence[str]) -> Floats:
        return np.zeros(len(names))


def _beta_binomial(b: float, p: int, largest: int) -> Floats:
    """One model's log prior by size, against the empty model's, when the rate of inclusion is Beta(1, b)."""
    k = np.arange(largest)
    return np.concatenate([[0.0], np.cumsum(np.log((k + 1) / (b + p - k - 1)))])


@dataclass(frozen=True)
class ScottBerger(ModelPrior):
    """Every size is equally likely, which corrects for the number of candidates."""

    name = "scott-berger"

    def by_size(self, p: int, largest: int) -> Floats:
        return _beta_binomial(1.0, p, largest)


@dataclass(frozen=True)
class Uniform(ModelPrior):
    """Every model is equally likely."""

    name = "uniform"

    def by_size(self, p: int, largest: int) -> Floats:
        return np.zeros(largest + 1)


@dataclass(frozen=True)
class Bernoulli(ModelPrior):
    """Terms are in the model independently.

    Args:
        probability: One for all terms, or a mapping from term to probability. A term left out of it gets 0.5.
    """

    probability: float | Mapping[str, float] = 0.5
    name = "bernoulli"

    def __post_init__(self) -> None:
        if hasattr(self.probability, "items"):
            object.__setattr__(self, "probability", dict(self.probability.items()))
        for value in self.probability.values() if isinstance(self.probability, Mapping) else [self.probability]:
            if isinstance(value, int | float) and value in (0, 1):
                raise InputError("A prior probability of 1 or 0 is a constraint: use {@always} or {@exclude} for it.")
            check_number("probability", value, above=0, below=1)

    def by_size(self, p: int, largest: int) -> Floats:
        return np.zeros(largest + 1)

    def by_term(self, names: Sequence[str]) -> Floats:
        if not isinstance(self.probability, Mapping):
            return np.full(len(names), math.log(self.probability / (1 - self.probability)))
        odds, lookup = np.zeros(len(names)), Lookup(names, "term")
        for name, value in self.probability.items():
            odds[lookup.position(str(name))] = math.log(value / (1 - value))
        return odds


@dataclass(frozen=True)
class Sparse(ModelPrior):
    """A beta-binomial prior under which few of very many candidates matter.

    Args:
        expected_size: The prior mean of the number of free terms in the model.
    """

    expected_size: float
    name = "sparse"

    def __post_init__(self) -> None:
        check_number("expected_size", self.expected_size, above=0)

    def by_size(self, p: int, largest: int) -> Floats:
        if self.expected_size >= p:
            raise InputError("{@expected_size} must be below {p:,}, the number of free terms.", p=p)
        return _beta_binomial((p - self.expected_size) / self.expected_size, p, largest)


@dataclass(frozen=True)
class ThinTailed(Sparse):
    """The sparse prior, except that the odds of one more term stop rising at twice the expected size, or at five.

    Among thousands of columns, very many models of some twenty noise terms fit almost perfectly. This keeps them out.
    """

    def by_size(self, p: int, largest: int) -> Floats:
        k = np.arange(largest)
        held_back = np.log((k + 1) / (np.minimum(k, max(2 * self.expected_size, _RISING_UNTIL)) + 1))
        return super().by_size(p, largest) - np.append(0.0, np.cumsum(held_back))


@dataclass(frozen=True)
class AutoPrior(ModelPrior):
    """Scott-Berger, except on a table with more free terms than events, under a background or the adaptive evidence.

    There many tiny effects look like none, so only the model prior keeps noise out. It is then sparse.
    """

    name = "auto"

    def chosen_for(self, problem: Problem) -> ModelPrior:
        n_free, wide = problem.n_free, problem.breadth
        if wide and isinstance(problem.evidence, Background):
            # Scott-Berger is the sparse prior that expects half of the terms.
            few = min(_STANDING_OUT, problem.family.n_scarce / _EVENTS_FOR_EACH)
            expected = few**wide * (n_free / 2) ** (1 - wide)
            return ThinTailed(float(f"{expected:.3g}"))
        if wide and isinstance(problem.evidence, Adaptive) and n_free > 1:
            return Sparse(min(max(round(math.sqrt(n_free) / 2), 1), _MOST_EXPECTED))
        return ScottBerger()

    def by_size(self, p: int, largest: int) -> Floats:
        raise NotImplementedError("The prior that `chosen_for` gives has the sizes.")


MODEL_PRIORS: dict[str, type[ModelPrior]] = {kind.name: kind for kind in (AutoPrior, ScottBerger, Uniform)}
"""Those that a name alone specifies."""
