"""Links between a linear predictor and the mean response.

Draws of a linear predictor come as each row's `level`, in double precision, and their `spread` about it, in single.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesift.arrays import Floats, Singles
from bayesift.runtime.jit import kernel
from bayesift.runtime.simd import SINGLE_LANES, exp, load, maximum, minimum, splat, total

LARGEST_LOG = 700.0
"""The exponential of anything much larger overflows."""


class Link(NamedTuple):
    inverse: Callable[[Floats], Floats]
    """The response for each linear predictor. It must rise with it."""
    mean: Callable[[Floats, Singles], Floats]
    """Each row's mean response over the draws, given their level and their spread by rows and draws."""


def bounded_exp(values: Floats) -> Floats:
    return np.exp(np.minimum(values, LARGEST_LOG))


def _mean_of_identity(level: Floats, spread: Singles) -> Floats:
    return level + spread.mean(axis=1)


def _mean_of_logistic(level: Floats, spread: Singles) -> Floats:
    _logistic_means(level, spread, means := np.empty(len(level)))
    return means


def _mean_of_exponential(level: Floats, spread: Singles) -> Floats:
    _log_mean_exponentials(spread, logs := np.empty(len(level)))
    return bounded_exp(level + logs)


@kernel
def _logistic_means(level: Floats, spread: Singles, out: Floats) -> None:
    n = spread.shape[1]
    for row in range(len(out)):
        sums, own = splat(np.float32(0)), np.float32(level[row])
        for draw in range(0, n, SINGLE_LANES):
            sums += 1.0 / (1.0 + exp(-own - load(spread[row], draw)))
        out[row] = total(sums) / n


@kernel
def _log_mean_exponentials(spread: Singles, out: Floats) -> None:
    n = spread.shape[1]
    for row in range(len(out)):
        # A one-sided posterior puts the draws that matter far above their mean, so they are measured from the top.
        greatest = splat(np.float32(-np.inf))
        for draw in range(0, n, SINGLE_LANES):
            greatest = maximum(greatest, load(spread[row], draw))
        sums, top = splat(np.float32(0)), np.float32(total(greatest) / SINGLE_LANES)
        for draw in range(0, n, SINGLE_LANES):
            sums += exp(minimum(load(spread[row], draw) - top, 70.0))
        out[row] = top + np.log(total(sums) / n)


IDENTITY = Link(np.asarray, _mean_of_identity)
LOGIT = Link(special.expit, _mean_of_logistic)
LOG = Link(bounded_exp, _mean_of_exponential)
