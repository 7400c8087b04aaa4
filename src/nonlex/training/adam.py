"""Adam with decoupled weight decay, and a rate that rises briefly and then falls to zero."""

from collections.abc import Sequence

import numpy as np

from nonlex.arrays import Floats


class Adam:
    """Changes `arrays` in place, over `steps` steps. Only matrices decay."""

    def __init__(self, arrays: Sequence[Floats], steps: int, rate: float, decay: float = 0) -> None:
        self._state = [(array, np.zeros_like(array), np.zeros_like(array)) for array in arrays]
        self._steps, self._rate, self._decay, self._taken = steps, rate, decay, 0

    def step(self, gradients: Sequence[Floats]) -> None:
        self._taken += 1
        done = self._taken / self._steps
        rate = self._rate * min(10 * done, 1.1 - 1.1 * done, 1)
        for (array, mean, square), gradient in zip(self._state, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            array *= 1 - rate * self._decay * (array.ndim > 1)
            array -= rate * mean / (np.sqrt(square / (1 - 0.99**self._taken)) + 1e-8)
