"""The rule for all that is shared, and the round numbers that stand in for patients' own values."""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Floats

FEWEST_PATIENTS = 5
"""A saved fit or a report holds nothing that describes fewer."""
POOLED_LEVEL = "(rare levels)"
"""There, it stands for the levels of a factor that fewer patients have."""
RARE_VALUE = "rare value"
"""With a number, it stands for such a value of the outcome."""


def round_step_below(length: float) -> float:
    """The largest of 1, 2, 5, 10, 20 and so on that is no more than this."""
    power = 10.0 ** math.floor(math.log10(length))
    return power * max(digit for digit in (1, 2, 5) if digit == 1 or digit * power <= length)


def round_multiples(step: float, low: float, high: float) -> Floats:
    """Those strictly between two numbers, as they would be typed."""
    multiples = rounded(step * np.arange(math.floor(low / step), math.ceil(high / step) + 1.0), step)
    return multiples[(multiples > low) & (multiples < high)]


def rounded(values: Floats, precision: Floats | float) -> Floats:
    """To the largest power of ten that is within the precision. Where that is 0, the values stay as they are."""
    with np.errstate(divide="ignore", invalid="ignore"):
        decimals = -np.floor(np.log10(precision))
        up, down = 10.0 ** np.maximum(decimals, 0), 10.0 ** np.maximum(-decimals, 0)
        return np.where(np.isfinite(decimals), np.round(values * up / down) * down / up, values)
