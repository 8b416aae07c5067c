"""Names for the plain types that every layer passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

Model = tuple[int, ...]
"""Term numbers in rising order, forced terms included."""
