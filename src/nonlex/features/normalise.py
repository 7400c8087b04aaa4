"""Causal normalisation, which makes cepstra independent of gain and channel."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from nonlex.arrays import Floats
from nonlex.features.chain import Chain
from nonlex.features.extractors import mfcc as plain
from nonlex.features.sliding import Stage, spread

Settings = plain.Settings

MEMORY = 400
# In natural-log energy: about 26 dB and 60 dB under the recent peak.
_ACTIVE = 6.0
_DEPTH = 14.0


def running(mfcc: Floats) -> Floats:
    """Energy relative to its recent peak, and cepstra minus their mean over recent loud frames.

    It looks back 2 * MEMORY frames and never ahead.
    """
    peak = maximum_filter1d(mfcc[:, 0], MEMORY, mode="nearest", origin=(MEMORY - 1) // 2)
    level = np.maximum(mfcc[:, 0] - peak, -_DEPTH)
    weight = np.clip(1 + level / _ACTIVE, 0, 1)[:, None]
    sums = np.cumsum(np.hstack([weight, weight * mfcc[:, 1:]]), axis=0, dtype=np.float64)
    sums[MEMORY:] -= sums[:-MEMORY].copy()
    # A prior worth half a second keeps a lone sound from being normalised away.
    centre = sums[:, 1:] / (sums[:, :1] + 50)
    return np.hstack([level[:, None], mfcc[:, 1:] - centre], dtype=np.float32)


def stage(settings: Settings, live: bool) -> Stage:
    return Chain(plain.stage(settings, live), spread(running, live, before=2 * MEMORY))
