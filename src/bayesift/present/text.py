"""Numbers and models as they are written for a reader."""

from __future__ import annotations

import math
from collections.abc import Sequence

from bayesift.data.names import join

NEARLY_ONE = 1 - 1e-12
"""Only rounding makes a free term, or one of several models, certain."""
_CODE_WIDTH = 72


def model_in_words(terms: Sequence[str]) -> str:
    return join(terms, most=15) or "(no terms)"


def probability(value: float, decimals: int = 3) -> str:
    """Rounding never claims a certainty that is not there."""
    step = 10.0**-decimals
    if 0 < value < step / 2:
        return f"<{step:.{decimals}f}"
    return f">{1 - step:.{decimals}f}" if 1 - step / 2 <= value < 1 else f"{value:.{decimals}f}"


def percent(value: float) -> str:
    if 0 < value < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= value < 1 else f"{value:.0%}"


def number(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, and an exponent only at the extremes."""
    if not math.isfinite(value) or not 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.{digits}g}"
    return f"{value:,.0f}"


def amount(value: float) -> str:
    """A cost, with the digits that it was given."""
    return f"{value:,.10g}"


def amounts(values: Sequence[float]) -> list[str]:
    """A column of costs, with their decimal points in line."""
    texts = [amount(value) for value in values]
    decimals = max((len(text.partition(".")[2]) for text in texts), default=0)
    return texts if any("e" in text for text in texts) else [f"{value:,.{decimals}f}" for value in values]


def literal(value: object) -> str:
    """A keyword's value as Python source, inside a call. A long list or dict runs over several lines."""
    text = repr(value)
    if not isinstance(value, list | dict) or len(text) <= _CODE_WIDTH:
        return text
    lines = [""]
    for item in (f"{k!r}: {v!r}" for k, v in value.items()) if isinstance(value, dict) else map(repr, value):
        if lines[-1] and len(lines[-1]) + len(item) > _CODE_WIDTH:
            lines.append("")
        lines[-1] += f" {item},"
    return f"{text[0]}\n" + "".join(f"       {line}\n" for line in lines) + f"    {text[-1]}"


def interval(estimate: float, lower: float, upper: float) -> str:
    """As "1.39 (1.15 to 1.68)", with the digits that tell the three apart and no more."""
    if not math.isfinite(estimate + lower + upper):
        return "–" if math.isnan(estimate) else "too large to show"
    if lower > 0 and upper > 10 * lower:
        # Across several powers of ten, each number has its own two digits.
        texts = [_two_digits(value) for value in (estimate, lower, upper)]
    else:
        decimals = 1 - math.floor(math.log10(upper - lower)) if upper > lower else 2
        decimals = max(decimals, 2 if 0 < lower < 10 else 0)
        form = ".3g" if decimals > 7 or max(-lower, upper) >= 1e7 else f"z,.{decimals}f"
        texts = [f"{value:{form}}" for value in (estimate, lower, upper)]
    return "{} ({} to {})".format(*texts).replace("-", "−")


def _two_digits(value: float) -> str:
    if not 0.001 <= value <= 1000:
        return "<0.001" if value < 1 else ">1,000"
    return f"{value:,.{3 if value < 0.1 else 2 if value < 10 else 1 if value < 100 else 0}f}"
