"""Names for the plain types that every layer passes around."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]

Model = tuple[int, ...]
"""Term numbers in rising order, forced terms included."""

Table = TypeVar("Table")


def joined(parts: Sequence[Table]) -> Table:
    """For dataclasses whose arrays all run over the same items: one that has the items of all the parts."""
    fields = dict(vars(parts[0]))
    for name in (name for name, value in fields.items() if isinstance(value, np.ndarray)):
        fields[name] = np.concatenate([getattr(part, name) for part in parts])
    return type(parts[0])(**fields)
