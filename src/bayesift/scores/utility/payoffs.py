"""What right and wrong calls are worth, and the probabilities above which a case may be called positive."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from bayesift.arrays import Floats
from bayesift.errors import InputError
from bayesift.messages import InPython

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


@dataclass(frozen=True)
class Payoffs:
    """Money per case for each outcome of a call, in the unit of the costs. Losses are negative.

    Attributes:
        true_positive: The event happens and was called.
        false_negative: The event happens and was missed.
        false_positive: The event was called and does not happen.
        true_negative: The event was not called and does not happen.
    """

    true_positive: float
    false_negative: float
    false_positive: float
    true_negative: float

    def __post_init__(self) -> None:
        for name in NAMES:
            value = getattr(self, name)
            if not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(
                    "The payoff {name} must be a finite number, not {value}.",
                    about="payoffs",
                    name=name,
                    value=repr(value),
                )
            object.__setattr__(self, name, float(value))
        for right, wrong in (("true_positive", "false_negative"), ("true_negative", "false_positive")):
            if getattr(self, wrong) > getattr(self, right):
                raise InputError(
                    "The payoffs reward an error above the right call: a {wrong} is worth {more:g} and a {right}"
                    " {less:g}. Write losses as negative numbers{order}.",
                    about="payoffs",
                    wrong=wrong.replace("_", " "),
                    more=getattr(self, wrong),
                    right=right.replace("_", " "),
                    less=getattr(self, right),
                    order=InPython(f", in the order {', '.join(NAMES)}"),
                )
        if self.true_positive == self.false_negative and self.true_negative == self.false_positive:
            raise InputError(
                "These payoffs are the same whatever is called. Make a right call worth more than a wrong one.",
                about="payoffs",
            )

    @property
    def break_even(self) -> float:
        """The probability of the event at which calling it and not calling it are worth the same."""
        loss = self.true_negative - self.false_positive
        return loss / (loss + self.true_positive - self.false_negative)


NAMES = tuple(field.name for field in fields(Payoffs))
CHANGES = tuple((name, factor) for name in NAMES for factor in (0.5, 2.0))
"""What a sensitivity analysis does to the payoffs, one at a time."""


def read_payoffs(payoffs: Any) -> Payoffs:
    """Accepts a Payoffs, its four numbers in order, or a mapping of its names."""
    if isinstance(payoffs, Payoffs):
        return payoffs
    try:
        return Payoffs(**payoffs) if hasattr(payoffs, "keys") else Payoffs(*payoffs)
    except TypeError:
        raise InputError(
            "{@payoffs} must be four amounts of money per case ({names}), not {given}.",
            names=", ".join(NAMES),
            given=repr(payoffs),
        ) from None


def scenarios(payoffs: Payoffs) -> list[tuple[float, ...]]:
    """The four payoffs as given, then under each of CHANGES."""
    given = astuple(payoffs)
    changed = [
        tuple(value * factor if name == target else value for name, value in zip(NAMES, given, strict=True))
        for target, factor in CHANGES
    ]
    return [given, *changed]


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
