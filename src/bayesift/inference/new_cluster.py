"""The effect of a cluster that the fit has not seen, which every prediction of a response or of survival includes."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesift.arrays import Floats
from bayesift.inference.noise import DRAWS, normals

_LEAST_FRAILTY = 1e-12


def intercepts(size: float) -> NDArray[np.float32]:
    """A normal effect with this standard deviation, for each draw."""
    return (size * special.ndtri(_shares())).astype(np.float32)


@functools.lru_cache(maxsize=16)
def log_frailties(size: float) -> NDArray[np.float32]:
    """The logarithm of a gamma variable with mean 1 and this standard deviation, for each draw."""
    return np.log(np.maximum(special.gammaincinv(size**-2, _shares()) * size**2, _LEAST_FRAILTY)).astype(np.float32)


def survival_at_ratio(survival: Floats, hazard_ratio: Floats, size: float) -> Floats:
    """From a patient's survival, averaged over frailties of this size, that of a patient with another hazard."""
    if not size:
        return survival**hazard_ratio
    return (1 + (np.maximum(survival, _LEAST_FRAILTY) ** -(size**2) - 1) * hazard_ratio) ** -(size**-2)


@functools.cache
def _shares() -> Floats:
    """Evenly spaced probabilities, in an order that is unrelated to the coefficients' noise.

    The order is that of the noise for a t distribution's scale, which no clustered fit has.
    """
    return (np.argsort(np.argsort(normals("scale", 1)[0], kind="stable")) + 0.5) / DRAWS
