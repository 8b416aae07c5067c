"""Checks on settings."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TypeVar

from bayesift.data.names import listing
from bayesift.errors import InputError
from bayesift.messages import Setting, quote

Option = TypeVar("Option")


def check_number(
    name: str,
    value: object,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    below: float = math.inf,
    whole: bool = False,
) -> None:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (above < number < below and number >= at_least and (not whole or number.is_integer())):
        limits = {"above": above, "at least": at_least, "below": below}
        wanted = " and ".join(f"{word} {limit:,.15g}" for word, limit in limits.items() if math.isfinite(limit))
        raise InputError(
            "{setting} must be a {kind}, {wanted}, not {given}.",
            setting=Setting(name),
            kind="whole number" if whole else "number",
            wanted=wanted,
            given=quote(value),
        )


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(
            "{setting} must be {choices}, not {given}.",
            setting=Setting(name),
            choices=listing(choices, word="or"),
            given=quote(value),
        )


def choose(name: str, value: object, kind: type, by_name: Mapping[str, type[Option]]) -> Option:
    """An option given as an object of its kind, or by name for its defaults."""
    if isinstance(value, type) and value in by_name.values():
        value = value()
    if isinstance(value, kind):
        return value  # type: ignore[return-value]
    check_choice(name, value, by_name)
    return by_name[str(value)]()
