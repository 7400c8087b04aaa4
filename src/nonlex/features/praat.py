"""Praat's analyses, brought onto the frame grid."""

from collections.abc import Callable

import numpy as np
import parselmouth
import soxr

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.features.grid import centres
from nonlex.features.sliding import Sliding

# Praat refuses sounds shorter than its window, and leaves half a window unanalysed at each end.
_MARGIN_S = 0.1


def per_minute(measure: Callable[[Floats], Floats]) -> Sliding:
    """Praat decides over a whole sound. A minute at a time keeps memory flat."""
    return Sliding(measure, before=100, after=100, step=6000)


def sound(rows: Floats, rate_hz: float = RATE_HZ) -> parselmouth.Sound:
    samples = np.pad(rows.ravel(), round(_MARGIN_S * RATE_HZ))
    if rate_hz != RATE_HZ:
        samples = soxr.resample(samples, RATE_HZ, rate_hz)
    return parselmouth.Sound(samples.astype(np.float64), rate_hz, start_time=-_MARGIN_S)


def aligned(times_s: Floats, values: Floats, n_frames: int, default: float) -> Floats:
    """Values at the frames' centres. NaN gaps are interpolated; `default` stands in for all-NaN."""
    known = np.isfinite(values)
    if not known.any():
        return np.full(n_frames, default, np.float32)
    return np.interp(centres(n_frames), times_s[known], values[known]).astype(np.float32)
