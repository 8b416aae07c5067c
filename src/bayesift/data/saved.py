"""Checks on the JSON that comes back from a saved file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bayesift.arrays import Floats
from bayesift.errors import InputError


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn whatever a malformed record raises into one clear error."""
    try:
        yield
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"The saved file is damaged: its {what} cannot be read. Save the fit again.") from error


def require(condition: object) -> None:
    if not condition:
        raise ValueError("inconsistent record")


def texts(values: object) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise TypeError("not a list of text")
    return tuple(values)


def numbers(values: object) -> Floats:
    array = np.array(values, dtype=float)
    require(array.ndim == 1 and np.isfinite(array).all())
    return array
