"""Going: import from `registry.py`."""

from bayesift.arrays import Floats
from bayesift.data.study import Response
from bayesift.families.registry import FAMILIES, GLM_FAMILIES

__all__ = ["FAMILIES"]


def log_density(outcome: Response, eta: Floats, dispersion: float | None) -> Floats:
    return GLM_FAMILIES[outcome.family].log_density(outcome, eta, dispersion or 1.0)


def slope_and_curvature(outcome: Response, eta: Floats, dispersion: float | None) -> tuple[Floats, Floats]:
    return GLM_FAMILIES[outcome.family].derivatives(outcome, eta, dispersion or 1.0)
