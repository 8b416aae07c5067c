"""What a search of the posterior returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bayesift.arrays import Floats, Ints, Model
from bayesift.messages import Message

KEPT_MODELS = 10_000
SAMPLED_MODELS = 4_000


@dataclass(frozen=True)
class Trace:
    """Each chain's running inclusion probabilities, for the leading terms."""

    terms: Ints
    sweeps: Ints
    inclusion: Floats
    """Chains by checkpoints by terms."""


@dataclass(frozen=True)
class Found:
    """The posterior over models. Terms are numbered as in the study."""

    method: str
    inclusion: Floats
    mc_error: Floats
    models: Sequence[Model]
    """The best models, best first."""
    probability: Floats
    """Of each of `models`, out of the whole posterior."""
    probability_error: Floats
    log_bayes_factor: Floats
    sizes: Floats
    """The probability that a model has 0, 1, 2, ... free terms."""
    sample: Sequence[Model]
    """SAMPLED_MODELS equally weighted draws from the whole posterior."""
    n_scored: int
    """How many models were fitted."""
    converged: bool = True
    chains: int = 0
    sweeps: int = 0
    """Per chain, warm-up included."""
    trace: Trace | None = None
    notes: tuple[Message, ...] = ()
    warnings: tuple[Message, ...] = ()
    """Sentences that a summary must open with."""
