"""Searches that choose or chain other searches, and the names of them all."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayesift.data.names import counted
from bayesift.data.options import check_number
from bayesift.messages import say
from bayesift.runtime.workers import Workers
from bayesift.scores.evidence.scale_mixture import ScaleMixture
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.base import Search, SearchResult
from bayesift.search.enumerate import Enumerate, size_of
from bayesift.search.sampling.samplers import Gibbs, Mc3, RjMcmc, Sampler, Tempered

_ENUMERATION_SECONDS = 10.0
_WITH_CHILDREN_SECONDS, _MIXTURE_FITS = 0.25, 8
"""Nearly all the models with children are hopeless, so sampling pays much sooner, and sooner still if each model takes
several fits."""
_MANY_COLUMNS = 40
"""With children and more columns than this, drawing coefficients is quicker than averaging each fit over the scale."""
_CLUSTERED_ENUMERATION_SECONDS = 0.3
"""With clusters the fits are nearly all of the work, and a sampler needs only a few hundred of them."""


@dataclass(frozen=True)
class Auto(Gibbs):
    """Enumerate when the problem's size says that this takes seconds, and otherwise sample with these settings."""

    name = "auto"

    def run(self, problem: Problem, space: Space, seed: int, workers: Workers) -> SearchResult:
        most = _ENUMERATION_SECONDS if problem.study.outcome.cluster is None else _CLUSTERED_ENUMERATION_SECONDS
        if problem.study.terms.kinds:
            most = _WITH_CHILDREN_SECONDS / (_MIXTURE_FITS if _is_refitted(problem) else 1)
        affordable = min(most, self.max_seconds or most)
        quick = size_of(problem, space, affordable)[1] <= affordable
        sampler = _sampler_for(problem)
        search = Enumerate() if quick else sampler(self.tolerance, self.sweeps, self.chains, self.max_seconds)
        return search.run(problem, space, seed, workers)


def _sampler_for(problem: Problem) -> type[Sampler]:
    """Where models hold tens of weak terms, drawing their coefficients is far cheaper than fitting them."""
    has_large_models = problem.is_wide or (problem.study.terms.kinds and problem.widths.sum() > _MANY_COLUMNS)
    return RjMcmc if has_large_models and _is_refitted(problem) else Gibbs


def _is_refitted(problem: Problem) -> bool:
    return isinstance(problem.evidence, ScaleMixture) and not problem.scorer.quadratic


@dataclass(frozen=True)
class TwoStep(Search):
    """Sample, keep the terms above a threshold, and search those again. The result is conditional on that cut.

    Args:
        threshold: The inclusion probability that a term needs to be kept.
    """

    threshold: float = 0.3
    name = "two-step"

    def __post_init__(self) -> None:
        check_number("threshold", self.threshold, at_least=0, below=1)

    def run(self, problem: Problem, space: Space, seed: int, workers: Workers) -> SearchResult:
        first = _sampler_for(problem)().run(problem, space, seed, workers)
        if first.interrupted:
            return first
        kept = np.flatnonzero(first.found.inclusion > self.threshold).tolist()
        narrow = space.only([*kept, *(t for term in kept for t in problem.study.terms.parents.get(term, ()))])
        second = Auto().run(problem, narrow, seed, workers)
        cut = say(
            "The result is conditional on a first search, which kept {kept:,} of {terms}: those with a probability"
            " above {threshold:g}. The others show 0 because they were cut.",
            kept=narrow.rules.n_free,
            terms=counted(space.rules.n_free, "free term"),
            threshold=self.threshold,
        )
        found = replace(
            second.found,
            converged=first.found.converged and second.found.converged,
            warnings=(*first.found.warnings, *second.found.warnings, cut),
        )
        # The cut depends on the costs, so other cost weights need searches of their own.
        return SearchResult(found, second.best, second.efficient, second.interrupted, joint_terms=first.joint_terms)


SEARCHES: dict[str, type[Search]] = {
    kind.name: kind for kind in (Auto, Enumerate, Gibbs, Mc3, RjMcmc, Tempered, TwoStep)
}
