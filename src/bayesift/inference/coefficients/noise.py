"""The fixed random numbers behind every estimate and band.

A saved fit holds distributions, not draws, and gets its numbers back through these. Changing them is a change of
file format.
"""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesift.arrays import Floats, Ints

DRAWS = 4000
"""They come in mirrored pairs. Each half of them is a balanced sample by itself, in shuffled order."""

_BALANCED = 128
_FIRST_ROW = {"scale": 0, "coefficients": 1, "baseline": 40, "end": _BALANCED}
_NODES = np.polynomial.chebyshev.chebpts1(9) * 4.5


def normals(purpose: str, rows: int) -> NDArray[np.float32]:
    """Standard normals, rows by draws. Each purpose has its own, and a row does not depend on how many follow."""
    first = _FIRST_ROW[purpose]
    table = _balanced()[first : min(row for row in _FIRST_ROW.values() if row > first)][:rows]
    if rows == len(table):
        return table
    # RandomState, unlike Generator, is promised to give the same stream in every NumPy.
    more = np.random.RandomState(1 + first).standard_normal((rows - len(table), DRAWS // 2))
    return np.concatenate([table, _mirrored(more)])


@functools.cache
def shared_normals(rows: int) -> NDArray[np.float32]:
    """For the background, whose many columns share them."""
    return _mirrored(np.random.RandomState(1 + _BALANCED).standard_normal((rows, DRAWS // 2)))


def gammas(shape: Floats, normal: NDArray[np.float32]) -> NDArray[np.float32]:
    """Turns each row of standard normals into gamma variables with that row's shape and mean 1."""
    lower = special.gammaincinv(shape, special.ndtr(_NODES)[:, None]) / shape
    # The cube root of a gamma quantile is nearly linear in the normal's, so a short polynomial is exact enough.
    powers = _interpolation() @ np.cbrt(lower)
    bounded = np.clip(normal, -4.4, 4.4)
    root = np.zeros_like(bounded)
    for power in powers.astype(np.float32):
        root *= bounded
        root += power[:, None]
    return np.maximum(root * root * root, 1e-9)


def evenly(count: int) -> Floats:
    """Numbers in [0, 1) of which every run is evenly spread."""
    return (0.5 + np.arange(count) * (np.sqrt(5) - 1) / 2) % 1


@functools.cache
def even_shares() -> Floats:
    """For each draw, one of a set of evenly spaced probabilities, in an order unrelated to the coefficients' noise.

    The order is that of the noise for a t distribution's scale, which no fit that uses these has.
    """
    return (np.argsort(np.argsort(normals("scale", 1)[0], kind="stable")) + 0.5) / DRAWS


@functools.cache
def places() -> Ints:
    """Each draw's place in a list of which neighbours are pairs. The pairs go to the two halves in turn."""
    halves = np.arange(DRAWS).reshape(-1, 2, 2).transpose(1, 0, 2).reshape(2, -1)
    random = np.random.RandomState(0)
    return np.concatenate([random.permutation(half) for half in halves])


def draws_by_table(count: int) -> Ints:
    """Where a table has gaps, a row for each of its completions, with the draws that go with it in the list's order."""
    return np.argsort(places()).reshape(count, -1)


@functools.cache
def _interpolation() -> Floats:
    return np.linalg.inv(np.vander(_NODES)).astype(np.float64)


@functools.cache
def _balanced() -> NDArray[np.float32]:
    """Rows with exactly unit variance and no correlation, within each half of the draws."""
    halves = np.random.RandomState(0).standard_normal((2, _BALANCED, DRAWS // 4))
    factors = np.linalg.cholesky(halves @ halves.transpose(0, 2, 1) / (DRAWS // 4))
    return _mirrored(np.stack(list(np.linalg.inv(factors) @ halves), axis=2).reshape(_BALANCED, -1))


def _mirrored(pairs: Floats) -> NDArray[np.float32]:
    return pairs.astype(np.float32).take(places() // 2, axis=1) * (1 - 2 * (places() % 2)).astype(np.float32)
