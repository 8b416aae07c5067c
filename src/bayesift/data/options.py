"""Checks on settings."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Literal, TypeVar, get_origin

import numpy as np

from bayesift.data.names import as_list, listing
from bayesift.errors import InputError
from bayesift.messages import Setting, quote
from bayesift.options import Keyword, declared

Chosen = TypeVar("Chosen")


def read_options(options: object) -> None:
    """Check each keyword that `options` holds against its declaration, and leave it in its plain form."""
    for name, keyword in declared(type(options)).items():
        setattr(options, name, _read(keyword, getattr(options, name)))


def _read(keyword: Keyword, value: object) -> object:
    """What can be checked only against the table is passed through."""
    option = keyword.option
    if option.takes == "offer":
        return read_offer(keyword.name, value)
    if value is None and keyword.default is None:
        return None
    if option.takes == "switch" and keyword.default == "auto":
        return _read_switch(keyword.name, value)
    if option.takes == "candidates":
        return tuple(as_list(value))
    if get_origin(keyword.annotation) is Literal:
        check_choice(keyword.name, value, keyword.choices)
    if option.at_least is not None:
        check_number(keyword.name, value, at_least=option.at_least, whole=option.takes == "integer")
    return value


def _read_switch(keyword: str, value: object) -> bool | str:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if not isinstance(value, str) or value != "auto":
        template = "{setting} must be True, False or 'auto', not {given}."
        raise InputError(template, setting=Setting(keyword), given=quote(value))
    return value


def read_offer(keyword: str, value: object) -> bool | tuple[str, ...]:
    """True for all the candidates, False for none, or the names of some."""
    if value is None or isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | float | dict):
        raise InputError(
            "{setting} must be True, False or a list of columns, not {given}.",
            setting=Setting(keyword),
            given=quote(value),
        )
    return tuple(as_list(value)) or False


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


def choose(name: str, value: object, kind: type, by_name: Mapping[str, type[Chosen]]) -> Chosen:
    """An option given as an object of its kind, or by name for its defaults."""
    if isinstance(value, type) and value in by_name.values():
        value = value()
    if isinstance(value, kind):
        return value  # type: ignore[return-value]
    check_choice(name, value, by_name)
    return by_name[str(value)]()
