"""The settings of an analysis, checked."""

from __future__ import annotations

from dataclasses import dataclass, replace

from bayesift.data.options import choose, read_options
from bayesift.data.pricing import Costs
from bayesift.data.study import Wanted
from bayesift.errors import InputError
from bayesift.messages import Setting
from bayesift.options import HazardOptions, ModelOptions, PosteriorOptions, RunOptions
from bayesift.scores.evidence import EVIDENCES, Conventional, Evidence
from bayesift.scores.priors import MODEL_PRIORS, ModelPrior, Uniform
from bayesift.search.base import Search
from bayesift.search.strategies import SEARCHES, Auto

_PRIORS_WITH_A_NUMBER = {"sparse": "bs.Sparse(5)", "bernoulli": "bs.Bernoulli(0.2)"}


@dataclass(kw_only=True)
class Settings(ModelOptions, HazardOptions, PosteriorOptions, RunOptions):
    """The options that the engine reads. Each may be given in any of its declared forms, and has its declared default.

    A field is repeated here only to say what it is kept as.
    """

    curves: Wanted
    interactions: Wanted
    varying: Wanted
    informative: tuple[str, ...] | None
    evidence: Evidence
    model_prior: ModelPrior
    search: Search
    costs: Costs | None
    for_prediction: bool = False
    """Whether only predictions will be read, as in a fold. With gaps, they need less precision than the rest."""
    as_given: Settings | None = None
    """These settings before the automatic choices were made, which a competing cause makes for itself."""

    def __post_init__(self) -> None:
        if isinstance(self.model_prior, str) and self.model_prior in _PRIORS_WITH_A_NUMBER:
            raise InputError(
                "That model prior takes a number, as in {example}.",
                example=Setting("model_prior", python=f"model_prior={_PRIORS_WITH_A_NUMBER[self.model_prior]}"),
            )
        self.evidence = choose("evidence", self.evidence, Evidence, EVIDENCES)
        self.model_prior = choose("model_prior", self.model_prior, ModelPrior, MODEL_PRIORS)
        self.search = choose("search", self.search, Search, SEARCHES)
        read_options(self)
        if self.cost_weight is not None and self.costs is None:
            raise InputError("A {@cost_weight} needs {@costs}: the price of each candidate.")

    def for_named_models(self) -> Settings:
        """With nothing to search for, and the prior under which a model's effects are nearly unshrunk."""
        unpriced = replace(self, costs=None, budget=None, cost_weight=None, background=False)
        return replace(unpriced, max_size=0, evidence=Conventional(), model_prior=Uniform(), search=Auto())
