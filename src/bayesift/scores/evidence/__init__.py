"""How a model's marginal likelihood is defined. Each evidence is one module here."""

from bayesift.scores.evidence.base import Evidence
from bayesift.scores.evidence.bic import Bic
from bayesift.scores.evidence.conventional import Conventional
from bayesift.scores.evidence.pimom import PiMom
from bayesift.scores.evidence.robust import Robust

EVIDENCES: dict[str, type[Evidence]] = {kind.name: kind for kind in (Conventional, Robust, Bic, PiMom)}

__all__ = ["EVIDENCES", "Bic", "Conventional", "Evidence", "PiMom", "Robust"]
