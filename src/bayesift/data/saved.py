"""Checks on what comes back from a saved file.

The codec checks every field's type. Kernels do not check bounds, so a saved dataclass that holds indices, or arrays
whose shapes must agree, also has a method `check_saved(self, sizes)`, which is called once the file is read.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class DesignSizes(NamedTuple):
    """How many terms the saved result has, and how many design columns."""

    terms: int
    columns: int


def require(condition: object) -> None:
    if not condition:
        raise ValueError("The parts of the saved result do not belong together.")


def require_shape(shape: tuple[int, ...], *arrays: np.ndarray) -> None:
    require(all(array.shape == shape for array in arrays))


def require_indices(indices: ArrayLike, below: int) -> None:
    values = np.asarray(indices)
    require(((values >= 0) & (values < below)).all())


def require_starts(starts: np.ndarray, runs: int, total: int) -> None:
    """`starts` must cut `total` items into this many runs, each from one entry to the next."""
    require_shape((runs + 1,), starts)
    require(starts[0] == 0 and starts[-1] == total and (np.diff(starts) >= 0).all())
