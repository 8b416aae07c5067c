"""The settings of an analysis, checked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, get_args

from bayesift.choices import Ties
from bayesift.data.options import check_choice, check_number, choose
from bayesift.data.pricing.costs import Costs
from bayesift.errors import InputError
from bayesift.messages import Setting
from bayesift.runtime.progress import Progress
from bayesift.scores.evidence import EVIDENCES, Evidence
from bayesift.scores.priors import MODEL_PRIORS, ModelPrior
from bayesift.search.base import Search
from bayesift.search.offers import read_offer
from bayesift.search.strategies import SEARCHES


@dataclass(frozen=True)
class Settings:
    """`evidence`, `model_prior` and `search` may be given by name, and are kept as objects."""

    curves: Any = False
    interactions: Any = False
    varying: Any = False
    evidence: Any = "auto"
    model_prior: Any = "auto"
    max_size: int | None = None
    costs: Costs | None = None
    cost_weight: float | None = None
    budget: float | None = None
    search: Any = "auto"
    ties: str = "efron"
    seed: int = 0
    jobs: int | None = None
    progress: Progress = None
    as_given: Settings | None = None
    """These settings before the automatic choices were made, which a competing cause makes for itself."""

    def __post_init__(self) -> None:
        if isinstance(self.model_prior, str) and self.model_prior in ("sparse", "bernoulli"):
            example = "bs.Sparse(5)" if self.model_prior == "sparse" else "bs.Bernoulli(0.2)"
            raise InputError(
                "That model prior takes a number, as in {example}.",
                example=Setting("model_prior", python=f"model_prior={example}"),
            )
        kinds: Any = {"evidence": (Evidence, EVIDENCES), "model_prior": (ModelPrior, MODEL_PRIORS)}
        for name, (kind, by_name) in {**kinds, "search": (Search, SEARCHES)}.items():
            object.__setattr__(self, name, choose(name, getattr(self, name), kind, by_name))
        for name in ("curves", "interactions", "varying"):
            object.__setattr__(self, name, read_offer(name, getattr(self, name)))
        check_choice("ties", self.ties, get_args(Ties))
        check_number("seed", self.seed, at_least=0, whole=True)
        if self.max_size is not None:
            check_number("max_size", self.max_size, at_least=0, whole=True)
        if self.cost_weight is not None:
            check_number("cost_weight", self.cost_weight, at_least=0)
            if self.costs is None:
                raise InputError("A {@cost_weight} needs {@costs}: the price of each candidate.")
