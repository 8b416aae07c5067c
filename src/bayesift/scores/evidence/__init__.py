"""How a model's marginal likelihood is defined. Each evidence is one module here."""

from bayesift.scores.evidence.adaptive import Adaptive
from bayesift.scores.evidence.automatic import AutoEvidence
from bayesift.scores.evidence.base import Evidence
from bayesift.scores.evidence.bic import Bic
from bayesift.scores.evidence.conventional import Conventional, Expanding
from bayesift.scores.evidence.pimom import PiMom
from bayesift.scores.evidence.robust import Robust

EVIDENCES: dict[str, type[Evidence]] = {
    kind.name: kind for kind in (AutoEvidence, Conventional, Adaptive, Robust, Bic, PiMom, Expanding)
}

__all__ = ["EVIDENCES", "Adaptive", "AutoEvidence", "Bic", "Conventional", "Evidence", "Expanding", "PiMom", "Robust"]
