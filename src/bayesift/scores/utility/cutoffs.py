"""The probabilities above which a case may be called positive."""

from __future__ import annotations

import numpy as np
from scipy import special

from bayesift.arrays import Floats
from bayesift.scores.utility.payoffs import Payoffs

PERCENTAGES = np.arange(1, 100) / 100
"""The cutoffs of the published method."""

_TIE = 1e-7
"""Log odds that are within rounding of a cutoff's do not exceed it."""
_LOPSIDED = 0.05
_ROUND_NUMBERS = np.array(
    [
        float(f"{digits}e-{power}")
        for power in range(3, 14)
        for digits in (10, 12, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90)
    ]
)


def cutoffs_for(payoffs: Payoffs) -> Floats:
    """In rising order. The first, 0, calls every case positive, and the last, 1, calls none.

    Payoffs that break even near 0 or 1 get more cutoffs at that end, which go ten times as far out as they need.
    """
    distance = min(payoffs.break_even, 1 - payoffs.break_even)
    tail = np.zeros(0)
    if 0 < distance < _LOPSIDED:
        tail = _ROUND_NUMBERS[(_ROUND_NUMBERS < 0.03) & (distance / 10 <= _ROUND_NUMBERS)]
    return np.unique([0.0, *PERCENTAGES, *(tail if payoffs.break_even < 0.5 else (1 - tail).round(15)), 1.0])


def log_odds_to_exceed(cutoffs: Floats | float) -> Floats:
    return special.logit(cutoffs) + _TIE
