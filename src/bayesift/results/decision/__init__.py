"""The result of selection by expected utility."""

from bayesift.results.decision.decide import decide
from bayesift.results.decision.decision import Decision

__all__ = ["Decision", "decide"]
