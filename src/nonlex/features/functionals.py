"""Functions of neighbouring frames. Each takes (frames, dimensions) and repeats the edge frames."""

from collections.abc import Iterable, Sequence

import numpy as np

from nonlex.arrays import Floats

# Krikke and Truong, section 4: functionals cover 9 frames.
REACH = 4


def shifted(frames: Floats, offsets: Iterable[int]) -> list[Floats]:
    """For each offset, the array whose row i is frame i + offset."""
    offsets = list(offsets)
    reach = max(map(abs, offsets))
    padded = np.concatenate([frames[:1]] * reach + [frames] + [frames[-1:]] * reach)
    return [padded[reach + offset : reach + offset + len(frames)] for offset in offsets]


def around(reach: int) -> range:
    return range(-reach, reach + 1)


def stack(frames: Floats, offsets: Iterable[int]) -> Floats:
    return np.hstack(shifted(frames, offsets))


def _weighted(frames: Floats, weights: Sequence[int], divisor: float) -> Floats:
    total = np.zeros_like(frames)
    for weight, neighbour in zip(weights, shifted(frames, around(len(weights) // 2)), strict=True):
        total += neighbour if weight == 1 else weight * neighbour
    return total / divisor


def delta(frames: Floats, reach: int = REACH) -> Floats:
    """The least-squares slope per frame. With a reach of 3 it is Savitzky and Golay's filter."""
    return _weighted(frames, around(reach), sum(k * k for k in around(reach)))


def curvature(frames: Floats) -> Floats:
    """Savitzky and Golay's second derivative of length 7 (Brandt et al., Table 2)."""
    return _weighted(frames, (5, 0, -3, -4, -3, 0, 5), 42)


def mean(frames: Floats, reach: int = REACH) -> Floats:
    return _weighted(frames, [1] * (2 * reach + 1), 2 * reach + 1)


def deviation(frames: Floats, reach: int = REACH) -> Floats:
    centre = mean(frames, reach)
    total = np.zeros_like(frames)
    for neighbour in shifted(frames, around(reach)):
        total += np.square(neighbour - centre)
    return np.sqrt(total / (2 * reach + 1))


def step_length(frames: Floats) -> Floats:
    """(frames, 1) Euclidean distances from the previous frame."""
    return np.linalg.norm(frames - shifted(frames, [-1])[0], axis=1, keepdims=True)


def with_deltas(frames: Floats) -> Floats:
    """Values, deltas and delta-deltas."""
    slope = delta(frames)
    return np.hstack([frames, slope, delta(slope)])


def described(frames: Floats) -> Floats:
    """Values, deltas, means and standard deviations."""
    return np.hstack([frames, delta(frames), mean(frames), deviation(frames)])
