"""Short-time spectra of 25 ms windows, in float32."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.fft import rfft

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.features.grid import HOP
from nonlex.features.sliding import Sliding, spread

WINDOW = 400
N_FFT = 512
BIN_HZ = np.fft.rfftfreq(N_FFT, 1 / RATE_HZ)
# -160 dB: far below any recording's noise, so that only digital silence meets it.
POWER_FLOOR = 1e-16
_COSINES = {
    "hamming": (0.54, -0.46),
    "hann": (0.5, -0.5),
    "blackmanharris": (0.35875, -0.48829, 0.14128, -0.01168),
}


def per_window(fn: Callable[[Floats], Floats], live: bool) -> Sliding:
    """A stage for a measure of single windows, each of which reaches into both neighbours."""
    # Larger blocks of spectra come fresh from the system each time, which doubles a clip's cost.
    return spread(fn, live, before=1, after=1, block=126)


@cache
def taper(name: str) -> Floats:
    phase = np.linspace(0, 2 * np.pi, WINDOW)
    return np.sum([a * np.cos(k * phase) for k, a in enumerate(_COSINES[name])], 0, np.float32)


def windows(rows: Floats, preemphasis: float = 0.0) -> Floats:
    """A (frames, WINDOW) view, one window centred on each of the (frames, HOP) rows."""
    margin = (WINDOW - HOP) // 2
    samples = rows.ravel()
    padded = np.zeros(len(samples) + 2 * margin, np.float32)
    padded[margin:-margin] = samples
    if preemphasis:
        padded[margin + 1 : -margin] -= np.float32(preemphasis) * samples[:-1]
    return as_strided(padded, (len(rows), WINDOW), (HOP * padded.itemsize, padded.itemsize))


def power(frames: Floats, window: str, n_fft: int = N_FFT) -> Floats:
    """(frames, n_fft / 2 + 1) squared magnitudes, divided by `n_fft`."""
    padded = np.zeros((len(frames), n_fft), np.float32)
    np.multiply(frames, taper(window) / np.float32(np.sqrt(n_fft)), out=padded[:, :WINDOW])
    parts = rfft(padded).view(np.float32)
    np.square(parts, out=parts)
    return parts[:, 0::2] + parts[:, 1::2]
