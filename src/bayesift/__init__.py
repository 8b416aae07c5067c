"""Bayesian variable selection and model averaging for survival times and GLMs, with or without costs.

Names are imported when first used, so that the command line starts quickly.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from bayesift.version import __version__ as __version__

_HOMES = {
    "api": ("cox", "glm", "maximize_utility", "parametric"),
    "data.describe": ("describe",),
    "data.files.reading": ("read_table",),
    "errors": ("InputError", "InputWarning"),
    "assess.compare": ("compare",),
    "decision": ("Decision",),
    "posterior": ("Posterior",),
    "loading": ("load",),
    "scores.evidence": ("Adaptive", "Background", "Bic", "Conventional", "PiMom", "Robust"),
    "scores.priors": ("Bernoulli", "Sparse", "ThinTailed"),
    "scores.utility.payoffs": ("Payoffs",),
    "search.sampling.samplers": ("Gibbs", "Mc3", "RjMcmc", "Tempered"),
    "search.strategies": ("Auto", "TwoStep"),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = ["datasets", *_HOME_OF]

if TYPE_CHECKING:
    from bayesift import datasets as datasets
    from bayesift.api import cox as cox
    from bayesift.api import glm as glm
    from bayesift.api import maximize_utility as maximize_utility
    from bayesift.api import parametric as parametric
    from bayesift.assess.compare import compare as compare
    from bayesift.data.describe import describe as describe
    from bayesift.data.files.reading import read_table as read_table
    from bayesift.decision import Decision as Decision
    from bayesift.errors import InputError as InputError
    from bayesift.errors import InputWarning as InputWarning
    from bayesift.loading import load as load
    from bayesift.posterior import Posterior as Posterior
    from bayesift.scores.evidence import Adaptive as Adaptive
    from bayesift.scores.evidence import Background as Background
    from bayesift.scores.evidence import Bic as Bic
    from bayesift.scores.evidence import Conventional as Conventional
    from bayesift.scores.evidence import PiMom as PiMom
    from bayesift.scores.evidence import Robust as Robust
    from bayesift.scores.priors import Bernoulli as Bernoulli
    from bayesift.scores.priors import Sparse as Sparse
    from bayesift.scores.priors import ThinTailed as ThinTailed
    from bayesift.scores.utility.payoffs import Payoffs as Payoffs
    from bayesift.search.sampling.samplers import Gibbs as Gibbs
    from bayesift.search.sampling.samplers import Mc3 as Mc3
    from bayesift.search.sampling.samplers import RjMcmc as RjMcmc
    from bayesift.search.sampling.samplers import Tempered as Tempered
    from bayesift.search.strategies import Auto as Auto
    from bayesift.search.strategies import TwoStep as TwoStep
else:

    def __getattr__(name: str) -> object:
        if name == "datasets":
            return importlib.import_module("bayesift.datasets")
        if name not in _HOME_OF:
            raise AttributeError(f"module 'bayesift' has no attribute {name!r}")
        return getattr(importlib.import_module(f"bayesift.{_HOME_OF[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
