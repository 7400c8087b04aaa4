"""The `light` set: normalised cepstra, and how they move over the surrounding 0.8 s."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from nonlex.arrays import Floats
from nonlex.features.functionals import shifted, stack

# The level and the first cepstra, which carry the rhythm of syllables.
_COARSE = 6


def _mean(frames: Floats, reach: int) -> Floats:
    """A running sum costs the same for any reach, which the papers' functionals do not."""
    return uniform_filter1d(frames, 2 * reach + 1, axis=0, mode="nearest")


def _log_variance(frames: Floats, reach: int) -> Floats:
    return np.log(np.maximum(_mean(frames**2, reach) - _mean(frames, reach) ** 2, 0) + 0.01)


def in_context(cepstra: Floats) -> Floats:
    """(frames, 91), each from the 39 frames on either side."""
    smooth = _mean(cepstra, 2)
    coarse = np.ascontiguousarray(smooth[:, :_COARSE])
    later, earlier = shifted(coarse, (2, -2))
    slope = later - earlier
    return np.hstack(
        [
            smooth,
            slope,
            _log_variance(cepstra, 7),
            stack(coarse, (-24, -15, -7, 7, 15, 24)),
            _mean(cepstra, 25),
            _log_variance(coarse, 30),
            np.log(_mean(np.abs(slope[:, :4]), 35) + 0.05),
        ]
    )
