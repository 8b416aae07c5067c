"""Attributes that are worked out on first use."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar

Value = TypeVar("Value")


def cached_property(method: Callable[[Any], Value]) -> functools.cached_property[Value]:  # noqa: TID251
    """Without the lock that Python 3.11 shares between all instances of a class.

    That lock would make folds take turns, and keep every visitor to the app waiting for another's search.
    """
    unlocked = functools.cached_property(method)  # noqa: TID251
    vars(unlocked)["lock"] = contextlib.nullcontext()
    return unlocked
