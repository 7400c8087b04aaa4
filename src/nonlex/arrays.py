"""Names for the array types in signatures."""

from typing import Any

import numpy as np

# Not NDArray, which newer NumPy makes an alias that the check of model files cannot see through.
Array = np.ndarray[Any, np.dtype[Any]]
Floats = np.ndarray[Any, np.dtype[np.floating[Any]]]
