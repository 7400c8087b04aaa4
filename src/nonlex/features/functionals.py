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


def _running_mean(frames: Floats, reach: int) -> Floats:
    """A running sum costs the same for any reach, which the papers' functionals do not."""
    from scipy.ndimage import uniform_filter1d

    return uniform_filter1d(frames, 2 * reach + 1, axis=0, mode="nearest")


def _log_variance(frames: Floats, reach: int) -> Floats:
    return np.log(
        np.maximum(_running_mean(frames**2, reach) - _running_mean(frames, reach) ** 2, 0) + 0.01
    )


def in_context(cepstra: Floats) -> Floats:
    """The `light` set, (frames, 91): cepstra, and how they move in 39 frames on either side."""
    smooth = _running_mean(cepstra, 2)
    # The level and the first cepstra carry the rhythm of syllables.
    coarse = np.ascontiguousarray(smooth[:, :6])
    later, earlier = shifted(coarse, (2, -2))
    slope = later - earlier
    return np.hstack(
        [
            smooth,
            slope,
            _log_variance(cepstra, 7),
            stack(coarse, (-24, -15, -7, 7, 15, 24)),
            _running_mean(cepstra, 25),
            _log_variance(coarse, 30),
            np.log(_running_mean(np.abs(slope[:, :4]), 35) + 0.05),
        ]
    )
