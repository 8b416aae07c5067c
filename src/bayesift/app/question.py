"""How Predict asks for one of a patient's values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesift.data.terms.encoder import Encoder


@dataclass(frozen=True)
class Question:
    control: str
    name: str
    levels: tuple[str, ...] = ()
    """A menu's choices: a factor's levels, or the codes of a number that has few."""
    usual: tuple[float, float] | None = None
    """The 10th and 90th percentiles of any other number."""
    bounds: tuple[float, float] | None = None
    """Past these, its value is far from the data."""
    optional: bool = False
    """Whether a blank, for unknown, gets an answer."""

    @property
    def options(self) -> dict[str, str]:
        options = dict(zip(self.levels, self.levels, strict=True))
        return options | {"": "Unknown"} if options and self.optional else options

    @property
    def hint(self) -> str:
        if self.usual is None:
            return "" if self.levels else "the offset"
        return "usually " + " to ".join(dict.fromkeys(map(self.shown, self.usual)))

    def shown(self, value: Any) -> str:
        """A number is rounded to under a hundredth of its column's spread."""
        if isinstance(value, str):
            return value
        if self.usual is not None and (spread := self.usual[1] - self.usual[0]) > 0:
            value = round(value, max(2 - math.floor(math.log10(spread)), 0))
        elif self.levels:
            return min(self.levels, key=lambda code: abs(float(code) - value))
        return f"{value:z.12g}"

    def is_far(self, value: Any) -> bool:
        return self.bounds is not None and bool(value < self.bounds[0] or value > self.bounds[1])


def question_for(control: str, name: str, encoder: Encoder, codes: Sequence[float]) -> Question:
    """`codes` are the column's values in the data, if it has only a few."""
    if name in encoder.strata_columns:
        place = encoder.strata_columns.index(name)
        return Question(control, name, tuple(dict.fromkeys(levels[place] for levels in encoder.strata_levels)))
    if name not in encoder.variables:
        return Question(control, name)
    asked = Question(control, name, optional=encoder.draws_gaps)
    variable, ranges = encoder.variables[name], encoder.ranges
    if variable.low is None or variable.high is None:
        return replace(asked, levels=variable.levels)
    low, high = variable.low, variable.high
    if ranges is None:
        # A fit saved in format 1 knows only the usual range.
        reach = (high - low) or 1
        return replace(asked, usual=(low, high), bounds=(low - reach, high + reach))
    (position,) = encoder.variables.positions([name])
    least, most = ranges.low[position], ranges.high[position]
    codes = ranges.codes[name].values if name in ranges.codes else codes
    # A value past the bounds was in the file only as a code for a missing one.
    if menu := tuple(f"{code:.12g}" for code in codes if least <= code <= most):
        return replace(asked, levels=menu)
    return replace(asked, usual=(low, high), bounds=(least, most))
