"""The fixed random numbers behind every estimate and band.

A saved fit holds distributions, not draws, and gets its numbers back through these. Changing them is a change of
file format.
"""

from __future__ import annotations

import functools

import numpy as np
from scipy import special

from bayesift.data.study import Floats

DRAWS = 4000
"""Neighbouring draws are mirror images, and the first half is a balanced sample by itself."""

_BALANCED = 128
_FIRST_ROW = {"scale": 0, "coefficients": 1, "baseline": 56, "end": _BALANCED}
_NODES = np.polynomial.chebyshev.chebpts1(9) * 4.5


def normals(purpose: str, rows: int) -> Floats:
    """Standard normals, rows by draws. Each purpose has its own, and a row does not depend on how many follow."""
    first = _FIRST_ROW[purpose]
    last = min(first + rows, min(row for row in _FIRST_ROW.values() if row > first))
    # RandomState, unlike Generator, is promised to give the same stream in every NumPy.
    more = np.random.RandomState(1 + first).standard_normal((rows - (last - first), DRAWS // 2))
    half = np.concatenate([_balanced()[first:last], more])
    return np.stack([half, -half], axis=2).reshape(rows, DRAWS)


def gammas(shape: Floats, normal: Floats) -> Floats:
    """Turns each row of standard normals into gamma variables with that row's shape and mean 1."""
    lower = special.gammaincinv(shape, special.ndtr(_NODES)[:, None]) / shape
    # The cube root of a gamma quantile is nearly linear in the normal's, so a short polynomial is exact enough.
    powers = _interpolation() @ np.cbrt(lower)
    normal = np.clip(normal, -4.4, 4.4)
    root = np.zeros_like(normal)
    for power in powers:
        root *= normal
        root += power[:, None]
    return root * root * root


def evenly(count: int) -> Floats:
    """Numbers in [0, 1) of which every run is evenly spread."""
    return (0.5 + np.arange(count) * (np.sqrt(5) - 1) / 2) % 1


@functools.cache
def _interpolation() -> Floats:
    return np.linalg.inv(np.vander(_NODES))


@functools.cache
def _balanced() -> Floats:
    """Rows with exactly unit variance and no correlation, within each half of the draws."""
    halves = np.random.RandomState(0).standard_normal((2, _BALANCED, DRAWS // 4))
    factors = np.linalg.cholesky(halves @ halves.transpose(0, 2, 1) / (DRAWS // 4))
    return np.concatenate(np.linalg.inv(factors) @ halves, axis=1)
