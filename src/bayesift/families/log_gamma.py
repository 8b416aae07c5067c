"""The log gamma function, for kernels that need its derivatives and its differences at huge arguments."""

from __future__ import annotations

import math

from bayesift.runtime.jit import routine

_STIRLING_FROM = 10.0


@routine
def reduced_log_gamma(z: float) -> tuple[float, float, float]:
    """log Gamma(z) - z log z + z, up to a constant, and its first two derivatives."""
    far, product, first, second = z, 1.0, 0.0, 0.0
    while far < _STIRLING_FROM:
        inverse = 1 / far
        far, product, first, second = far + 1, product * far, first - inverse, second + inverse * inverse
    a, log_far = 1 / far, math.log(far)
    a2 = a * a
    value = -0.5 * log_far + a * (1 / 12 - a2 * (1 / 360 - a2 * (1 / 1260 - a2 / 1680)))
    first -= a / 2 + a2 * (1 / 12 - a2 * (1 / 120 - a2 * (1 / 252 - a2 / 240)))
    second += a2 / 2 + a * a2 * (1 / 6 - a2 * (1 / 30 - a2 / 42))
    if far > z:
        log_z = math.log(z)
        value += far * (log_far - 1) - z * (log_z - 1) - math.log(product)
        first, second = first + log_far - log_z, second + a - 1 / z
    return value, first, second
